from types import SimpleNamespace

import pytest

import vlbicle
from tests.support.models import register
from vlbicle import IncompleteError, InputError


def run(folder, task, **methods):
    return vlbicle.run(SimpleNamespace(name="mine", **methods), "starter", folder, shots=[0], limit=4, task=task)


@pytest.mark.parametrize(
    ("task", "methods", "error", "message"),
    [
        ("pronoun", {"generate": list}, InputError, r"mine\.score: this task needs that method"),
        ("captioning", {"generate": lambda rs: ["A man."]}, IncompleteError, "one answer for each"),
        ("captioning", {"generate": lambda rs: "four"}, IncompleteError, "one answer for each"),
        ("pronoun", {"score": lambda rs: [[-1.0, -2.0]] * 4}, IncompleteError, "one list of finite"),
        ("pronoun", {"score": lambda rs: [[[0.7], [0.3]]] * 4}, IncompleteError, "one list of finite"),
        ("pronoun", {"score": lambda rs: [[[float("nan")], [-1]]] * 4}, IncompleteError, "one list of finite"),
    ],
)
def test_a_wrong_answer_is_never_stored(tmp_path, task, methods, error, message):
    with pytest.raises(error, match=message):
        run(tmp_path, task, **methods)
    assert (tmp_path / "predictions.jsonl").read_text() == ""


def test_a_model_registered_by_entry_point(cli, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(register(tmp_path))
    command = ["run", "--model", "parrot", "--dataset", "starter", "--out", tmp_path / "run", "--shots", "0"]
    assert "model:parrot" in cli(*command, "--json").json["signature"]
    assert "--dtype: does not apply to parrot" in cli(*command, "--dtype", "float32").err
