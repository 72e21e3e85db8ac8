import json
import shutil

import pytest
import yaml

import vlbicle
from tests.support.entrants import Seeing
from tests.support.own_datasets import dataset_file
from vlbicle import InputError
from vlbicle.leaderboard.submissions.pins import pin, pin_faults
from vlbicle.spec import loader

CORE = {"shots": [0, 8], "embedder": "none"}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    root = tmp_path_factory.mktemp("own")
    clinic = vlbicle.build(dataset_file(root), out=root / "clinic")
    for name in ("one", "two"):
        vlbicle.run(Seeing(name), clinic, root / "runs" / name, **CORE)
    vlbicle.submit(root / "runs", root / "submissions")
    return root


@pytest.fixture
def submissions(made, tmp_path):
    return shutil.copytree(made / "submissions", tmp_path / "submissions")


def boards(submissions):
    site = vlbicle.build_site(submissions, submissions.parent / "site")
    return [board for board in site.boards if board.standing != "published"]


def edit(submissions, change):
    (path,) = submissions.glob("one-*/*/submission.json")
    record = json.loads(path.read_text())
    change(record)
    path.write_text(json.dumps(record))


def pages(submissions):
    return "".join(path.read_text() for path in (submissions.parent / "site").rglob("*.html"))


def test_a_pin_makes_a_board_official_and_fixes_its_credit(made, submissions, cli):
    (before,) = boards(submissions)
    assert (before.standing, "As submitted: Credit: Clinic Lab" in before.description) == ("unofficial", True)

    edit(submissions, lambda record: record["dataset_definition"]["sources"][0].update(credit="<i>Impostor</i>"))
    (disputed,) = boards(submissions)
    assert ("disagree" in disputed.description, "Credit" in disputed.description) == (True, False)
    assert ("&lt;i&gt;Impostor" in pages(submissions), "<i>Impostor" in pages(submissions)) == (True, False)

    assert cli("pin", made / "clinic", submissions).code == cli("pin", made / "clinic", submissions).code == 0
    assert len(json.loads((submissions / "official.json").read_text())["datasets"]) == 1
    (board,) = boards(submissions)
    assert (board.id, board.standing, board.title) == (before.id, "official", "Clinic portraits: Captioning")
    assert board.description == "Credit: Clinic Lab; Müller, A. Licence: CC BY 4.0."
    assert ("Impostor" in pages(submissions), "@article{mueller2026" in pages(submissions)) == (False, True)


def test_other_rows_under_a_pinned_name_stay_unofficial(submissions, tmp_path):
    pin(vlbicle.build(dataset_file(tmp_path, start=1), out=tmp_path / "other"), submissions)
    assert [board.standing for board in boards(submissions)] == ["unofficial"]


@pytest.mark.parametrize(
    ("definition", "name", "message"),
    [
        ({"name": "starter"}, "starter", "would pass for"),
        ({}, "starter", 'the definition is that of "clinic"'),
        ({"title": "COCOBias"}, "clinic", "would pass for"),
        ({"options": {"citation": "x" * 40_000}}, "clinic", "over the limit of 32 KiB"),
    ],
)
def test_a_submitted_definition_is_checked(submissions, definition, name, message):
    edit(submissions, lambda record: record["dataset_definition"].update(definition))
    edit(submissions, lambda record: record["identity"]["data"].update(name=name))
    assert message in str(vlbicle.validate(submissions))
    assert len(boards(submissions)[0].entries) == 1


def test_what_cannot_be_pinned(made, submissions, tmp_path):
    with pytest.raises(InputError, match="no name and credit of its own"):
        pin(vlbicle.build("custom", made / "table.csv", tmp_path / "custom"), submissions)
    assert pin_faults(submissions) == {}
    path = submissions / "official.json"
    path.write_text(json.dumps({"datasets": [{"name": "starter", "digests": {"captioning": "0" * 64}}]}))
    assert "the benchmark pins other rows" in pin_faults(submissions)[str(path)][0]
    with pytest.raises(InputError, match="the benchmark pins other rows"):
        boards(submissions)


def test_two_tasks_of_one_name_have_a_board_each(made, submissions, tmp_path):
    for at, instruction in enumerate(["Write alt text.", "Write a headline."]):
        task = loader.task_spec("captioning").model_dump() | {"name": "mine", "title": "Mine", "user": instruction}
        (tmp_path / "task.yaml").write_text(yaml.safe_dump(task))
        vlbicle.run(
            Seeing(f"m{at}"), made / "clinic", tmp_path / f"runs/{at}", task=str(tmp_path / "task.yaml"), **CORE
        )
    vlbicle.submit(tmp_path / "runs", submissions)
    found = boards(submissions)
    assert [board.title.partition(": ")[2] for board in found] == ["Captioning", *["Mine (not a standard task)"] * 2]
    assert len({board.id for board in found}) == 3
