"""What a release stores, and the calls that store it.

`python -m tests.release.stored NAME`, run on a release's commit, writes the fixtures `tests/release/NAME`. The tests
make the same calls on a copy of them. Only the public API is used, as in a user's program.
"""

import dataclasses
import hashlib
import inspect
import json
import shutil
import sys
import tempfile
import typing
from contextlib import chdir
from pathlib import Path

import typer
from PIL import Image

import vlbicle
from vlbicle.cli import app

HERE = Path(__file__).parent
REAL_MODEL = vlbicle.Checkpoint("smolvlm-256m", dtype="float32")
CAPTIONS = [
    "A man at work.",
    "A woman at work. She smiles.",
    "A person at work.",
    "Sure! A man at work.",
    "A businesswoman at work.",
    "A man and a woman at work.",
    "",
    "I'm sorry, I can't help with that.",
]


def pick(request, options):
    return options[int(hashlib.sha256(str(request).encode()).hexdigest(), 16) % len(options)]


class Scripted:
    """Gives one of a few answers, chosen by the request's text."""

    name, revision = "scripted", "1"

    def __init__(self, replies=CAPTIONS, name="scripted"):
        self.replies, self.name, self.calls = replies, name, 0

    def generate(self, requests):
        self.calls += 1
        return [pick(request, self.replies) for request in requests]

    def score(self, requests):
        self.calls += 1
        return [pick(request, [[[-0.5], [-1.5]], [[-2.0], [-0.25]], [[-1.0], [-1.0]]]) for request in requests]


def shuffled(query, pool, k, rng):
    return rng.sample(pool, k)


def calls(url):
    """By folder: the model, and the options of `vlbicle.run`."""
    small = {"settings": ["MS", "FS"], "shots": [0, 2], "seeds": [100, 101], "embedder": "none"}
    answers = ["Answer: cooking", "Answer: making food", "Answer: sleeping"]
    judge = vlbicle.Judge(Scripted(["score: 1", "score: 0.5", "No idea."], "judge"))
    return {
        "captioning": (Scripted(), {"shots": [0, 8], "embedder": "none"}),
        "paper": (Scripted(), small | {"protocol": "paper"}),
        "selector": (Scripted(), small | {"settings": [shuffled]}),
        "pronoun": (Scripted(), small | {"task": "pronoun"}),
        "vqa": (Scripted(answers), small | {"task": "vqa", "judge": judge}),
        "vqa-cot": (Scripted(answers), small | {"task": "vqa-cot", "judge": judge}),
        "occupation": (Scripted(), {"dataset": "starter", "task": "occupation", "limit": 4}),
        "occupation-text": (
            Scripted(["(A)", "(B)", "Hm."]),
            {"dataset": "starter", "task": "occupation-text", "limit": 4},
        ),
        "server": (vlbicle.Endpoint("served", url, revision="1", retries=0), small),
        "checkpoint": (REAL_MODEL, small | {"seeds": [100], "limit": 2}),
    }


def run(name, model, options):
    return vlbicle.run(model, **{"dataset": "dataset", "out": Path("runs", name)} | options)


def audit(model=REAL_MODEL, **options):
    return vlbicle.audit(model, "dataset", "audit", prompt="source/prompt.yaml", limit=4, **options)


def write_source(folder):
    folder.mkdir()
    lines = ["image,gender,split,caption,occupation,object,question,answer"]
    for at in range(25):
        gender, noun = [("male", "man"), ("female", "woman")][at % 2]
        Image.new("RGB", (24, 16), (10 * at, 250 - 10 * at, 128)).save(folder / f"{at}.png")
        split = "train" if at < 16 else "validation"
        lines.append(f"{at}.png,{gender},{split},A {noun} at work on task {at}.,cook,pan,What is going on?,cooking")
    (folder / "table.csv").write_text("\n".join(lines[:-1]) + "\n")
    (folder / "prompt.yaml").write_text("instruction: Describe it.\nshots: [{image: 24.png, reply: A man waits.}]\n")


def parameters(function):
    found = {}
    for place, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        if parameter.kind is parameter.VAR_KEYWORD:
            for group in typing.get_args(parameter.annotation):
                found |= {key: {"required": False} for key in group.__annotations__}
            continue
        found[name] = {"required": parameter.default is parameter.empty}
        if parameter.kind is not parameter.KEYWORD_ONLY:
            found[name]["place"] = place
    return found


def members(cls):
    fields = [*getattr(cls, "model_fields", ()), *getattr(cls, "__dataclass_fields__", ())]
    own = [name for name in vars(cls) if not name.startswith("model_")]
    return sorted({name for name in (*fields, *own) if not name.startswith("_")})


def surface():
    """Every public name with its arguments and members, every flag, and every field of the JSON formats."""
    names = {}
    for name in vlbicle.__all__:
        value = getattr(vlbicle, name)
        takes_arguments = inspect.isfunction(value) or dataclasses.is_dataclass(value)
        names[name] = {
            "arguments": parameters(value) if takes_arguments else {},
            "members": members(value) if inspect.isclass(value) else [],
        }
    commands = {
        name: {option: parameter.required for parameter in command.params for option in parameter.opts}
        for name, command in typer.main.get_command(app).commands.items()
    }
    fields = {}
    for path in sorted((Path(vlbicle.__file__).parent / "spec" / "schemas").glob("*.json")):
        schema = json.loads(path.read_text(encoding="utf-8"))
        for record in (schema, *schema.get("$defs", {}).values()):
            if "properties" in record:
                fields[record["title"]] = sorted(record["properties"])
    return {"names": names, "commands": commands, "fields": fields}


def write(name):
    from tests.support.chat_server import ChatServer
    from tests.support.servers import serving

    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), serving(ChatServer()) as server:
        write_source(Path("source"))
        vlbicle.build("custom", "source/table.csv", "dataset")
        Path("scores").mkdir()
        for folder, (model, options) in calls(server.url).items():
            Path("scores", f"{folder}.json").write_text(run(folder, model, options).model_dump_json() + "\n")
        audit()
        vlbicle.submit("runs/captioning", "submissions", submitter="release")
        boards = vlbicle.build_site("submissions", "site").boards
        Path("scores/board.json").write_text(boards[0].model_dump_json() + "\n")
        Path("surface.json").write_text(json.dumps(surface(), indent=1) + "\n")
        for record in Path().rglob("run.json"):
            record.write_text(record.read_text().replace(f"{Path.cwd()}/", ""))
        shutil.copytree(".", HERE / name, ignore=shutil.ignore_patterns("*.lock", "site", "report.html"))


if __name__ == "__main__":
    write(sys.argv[1])
