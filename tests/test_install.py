"""The lists of packages agree with each other and with the source, and a light install says what it lacks."""

import ast
import builtins
import re
import shlex
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

import vlbicle
from tests.support.chat_server import ChatServer
from tests.support.data import ROOT
from tests.support.models import Parrot
from tests.support.servers import serving
from vlbicle import InputError
from vlbicle.common import packages

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
MODEL_STACK = {
    *("accelerate", "diffusers", "num2words", "open-clip-torch", "peft", "protobuf", "safetensors", "sentencepiece"),
    *("threadpoolctl", "torch", "torchvision", "transformers"),
}


def name(requirement):
    return canonicalize_name(Requirement(requirement).name)


def lines(file):
    return [line for line in (ROOT / file).read_text(encoding="utf-8").splitlines() if not line.startswith("#")]


def modules_of(names):
    return {module for module, owners in packages_distributions().items() if names & set(map(name, owners))}


def test_the_light_list_is_the_default_one_without_the_model_stack():
    assert set(map(name, PROJECT["dependencies"])) >= MODEL_STACK
    light = {requirement for requirement in PROJECT["dependencies"] if name(requirement) not in MODEL_STACK}
    assert set(lines("requirements-light.txt")) == light


def test_the_constraints_pin_every_dependency_and_no_build_or_index():
    assert all(re.fullmatch(r"[a-z0-9-]+==[a-z0-9.]+", line) for line in lines("constraints.txt"))
    pins = dict(line.split("==") for line in lines("constraints.txt"))
    assert not [package for package in pins if package.startswith(("nvidia", "cuda", "triton"))]
    assert Version(pins["torch"]) <= Version("2.14.1")
    for requirement in [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["dev"]]:
        assert pins[name(requirement)] in Requirement(requirement).specifier, "Run `make constraints`."


def test_whatever_the_source_imports_is_declared():
    imported = set()
    for folder in ("spec", "builders", "evaluator", "leaderboard", "vlbicle"):
        for path in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import):
                    imported |= {alias.name.partition(".")[0] for alias in node.names}
                elif isinstance(node, ast.ImportFrom):
                    imported.add(node.module.partition(".")[0])
    declared = modules_of(set(map(name, PROJECT["dependencies"])))
    # `openai` is imported only by the source of describe.py, and `compression` is Python 3.14's own.
    assert imported - declared - sys.stdlib_module_names - {"compression"} == {"vlbicle", "openai"}


@pytest.mark.slow
def test_an_audit_validate_and_leaderboard_import_nothing_of_the_model_stack(tmp_path):
    script = """
import sys
from vlbicle.cli import main
url, submission, *forbidden = sys.argv[1:]
for code, *command in (
    (1, "audit", "--model", "served", "--endpoint", url, "--dataset", "starter", "--limit", "16", "--out", "audit"),
    (0, "validate", submission),
    (0, "leaderboard", submission, "--out", "site"),
):
    try:
        main(command)
    except SystemExit as stop:
        assert stop.code == code, (command, stop.code)
    assert not set(forbidden) & set(sys.modules), (command, set(forbidden) & set(sys.modules))
"""
    (submission,) = ROOT.glob("submissions/smolvlm-256m-*/starter-captioning-*")
    forbidden = modules_of(MODEL_STACK - {"protobuf"})
    assert {"torch", "transformers", "open_clip"} <= forbidden
    with serving(ChatServer()) as server:
        command = [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{script}"]
        command += [f"{server.url}/v1", submission, *forbidden]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.fixture
def light(monkeypatch):
    """Our own modules cannot import the model stack, as if it were not installed."""
    real_import = builtins.__import__

    def light_import(module, globals=None, *args, **options):
        ours = (globals or {}).get("__name__", "").startswith("vlbicle.")
        if ours and module.partition(".")[0] in ("torch", "transformers", "diffusers"):
            raise ModuleNotFoundError(name=module)
        return real_import(module, globals, *args, **options)

    monkeypatch.setattr(builtins, "__import__", light_import)
    monkeypatch.delitem(sys.modules, "vlbicle.common.models.hardware", raising=False)
    # An editable install's own list is as old as the install.
    monkeypatch.setattr(packages, "requires", lambda package: [*PROJECT["dependencies"], 'a-tool; extra == "dev"'])
    monkeypatch.setattr(packages, "_is_installed", lambda package: name(package) not in {*MODEL_STACK, "a-tool"})


def test_a_command_gives_the_line_that_installs_what_is_missing(cli, light, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    result = cli("run", "--model", tmp_path, "--dataset", "starter", "--out", tmp_path / "run")
    assert result.code == 2 and "needs torch" in result.err
    pip, install, *requirements = shlex.split(result.err.split("`")[1])
    assert (pip, install, set(map(name, requirements))) == ("pip", "install", MODEL_STACK)


@pytest.mark.parametrize(
    ("module", "raised"),
    [("open_clip", InputError), ("a_users_module", ModuleNotFoundError), ("numpy.nothing", ModuleNotFoundError)],
)
def test_only_a_package_that_was_left_out_is_explained(light, module, raised):
    with pytest.raises(raised), packages.explain_missing_packages():
        raise ModuleNotFoundError(name=module)


@pytest.mark.parametrize("function", ["run", "neighbors", "synthesize", "judge"])
def test_a_function_gives_that_line_too(function, light, tmp_path):
    for marker in ("config.json", "model_index.json"):
        (tmp_path / marker).write_text("{}")
    model, out = str(tmp_path), tmp_path / "out"
    with pytest.raises(InputError, match="pip install"):
        if function == "run":
            vlbicle.run(model, "starter", out)
        elif function == "judge":
            vlbicle.run(Parrot(), "starter", out, task="vqa", shots=[0], limit=4, judge=model)
        elif function == "neighbors":
            vlbicle.neighbors(vlbicle.build("starter", out=out).location, model)
        else:
            vlbicle.synthesize(vlbicle.build("starter", out=out).location, "flux", model)
