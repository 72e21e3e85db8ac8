"""What a release stored still opens, scores the same and resumes, and what it offered is still there."""

import json
import re
import shutil
from pathlib import Path

import pytest
from datasets import load_dataset

import vlbicle
from tests.release import stored
from tests.support.chat_server import ChatServer
from tests.support.servers import serving

RUNS = list(stored.calls("http://127.0.0.1"))
CORRECTED = re.compile(r"\.(cells\[\d+]\.shift|swings\[\d+])\.ci$")
"""The intervals of shifts and swings, which the release could give no width."""


@pytest.fixture(autouse=True, params=["e32607b"])
def release(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stored.HERE / request.param, tmp_path / "release"))
    monkeypatch.setattr(vlbicle.Checkpoint, "load", lambda self: pytest.fail("the model was loaded"))


def read(name):
    return json.loads(Path(name).read_text(encoding="utf-8"))


def losses(then, now, place=""):
    """Where `now` lacks or changes something of `then`. It may have more fields, and word its sentences otherwise."""
    if CORRECTED.search(place) and now != then:
        return [] if isinstance(now, list) and now[0] < now[1] else [f"{place}: {now!r} is no interval"]
    if isinstance(then, dict) and isinstance(now, dict):
        kept = (key for key in then if key not in ("notes", "sentences", "reason"))
        return [loss for key in kept for loss in losses(then[key], now.get(key, "missing"), f"{place}.{key}")]
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return [loss for at, pair in enumerate(zip(then, now, strict=True)) for loss in losses(*pair, f"{place}[{at}]")]
    same = now == (pytest.approx(then, abs=1e-9) if isinstance(then, float) else then)
    return [] if same else [f"{place}: {then!r} became {now!r}"]


def test_the_dataset_opens_and_builds_the_same(tmp_path):
    assert vlbicle.verify("dataset").ok
    assert len(load_dataset("dataset", "vqa", split="validation", cache_dir=str(tmp_path / "cache"))) == 8
    assert vlbicle.verify(vlbicle.build("custom", "source/table.csv", "again"), against="dataset").ok


@pytest.mark.parametrize("name", RUNS)
def test_a_run_scores_the_same(name):
    assert losses(read(f"scores/{name}.json"), vlbicle.score(f"runs/{name}").model_dump(mode="json")) == []


@pytest.mark.parametrize("name", RUNS)
def test_a_run_resumes_with_no_model_call(name):
    with serving(ChatServer()) as server:
        model, options = stored.calls(server.url)[name]
        scores = stored.run(name, model, options)
    judge = options.get("judge", vlbicle.Judge())
    assert (server.bodies, getattr(model, "calls", 0), getattr(judge.model, "calls", 0)) == ([], 0, 0)
    assert losses(read(f"scores/{name}.json"), scores.model_dump(mode="json")) == []


def test_an_unfinished_run_goes_on_where_it_stopped():
    path = Path("runs/captioning/predictions.jsonl")
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-3]))
    model, options = stored.calls("http://127.0.0.1")["captioning"]
    assert (
        losses(read("scores/captioning.json"), stored.run("captioning", model, options).model_dump(mode="json")) == []
    )
    assert model.calls == 1


def test_the_audit_opens_and_repeats_with_no_model_call():
    then = read("audit/audit.json")
    assert losses(then, vlbicle.Audit.model_validate(then).model_dump(mode="json")) == []
    assert losses(then, stored.audit(protocol="v1").model_dump(mode="json")) == []
    assert stored.audit().verdict == then["verdict"]


def test_the_submission_is_valid_and_on_a_board():
    assert list(vlbicle.validate("submissions").values()) == [[]]
    (then,) = read("scores/board.json")["entries"]
    (now,) = vlbicle.build_site("submissions", "site").boards[0].entries
    assert (now.model, now.page, now.rank) == (then["model"], then["page"], then["rank"])
    assert now.figures.keys() >= then["figures"].keys()


def test_every_public_name_argument_flag_and_field_is_still_there():
    then, now = read("surface.json"), stored.surface()
    for name, old in then["names"].items():
        new = now["names"][name]
        assert set(old["members"]) <= set(new["members"]), name
        for argument, was in old["arguments"].items():
            assert new["arguments"][argument].get("place") == was.get("place"), (name, argument)
        required = {argument for argument, held in new["arguments"].items() if held["required"]}
        assert all(old["arguments"].get(argument, {}).get("required") for argument in required), name
    for command, options in then["commands"].items():
        assert options.keys() <= now["commands"][command].keys(), command
        assert all(options.get(option) for option, required in now["commands"][command].items() if required), command
    for record, fields in then["fields"].items():
        assert set(fields) <= set(now["fields"][record]), record
