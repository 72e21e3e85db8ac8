"""A site that is built with what an earlier build kept is the one that is built from nothing."""

import gzip
import json
import shutil

import pytest

import vlbicle
from tests.support.entrants import Seeing
from tests.support.own_datasets import dataset_file
from tests.support.stand_ins import StandIn
from vlbicle.builders.locate import open_dataset
from vlbicle.common.cache import computing_afresh
from vlbicle.leaderboard.site import ranking
from vlbicle.leaderboard.submissions import admission, layout
from vlbicle.leaderboard.submissions.reading import Refused

CORE = {"shots": [0, 8], "embedder": "none"}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    root = tmp_path_factory.mktemp("entrants")
    clinic = vlbicle.build(dataset_file(root), out=root / "clinic")
    for name in ("one", "two", "three"):
        vlbicle.run(Seeing(name, dataset=clinic), clinic, root / "runs" / name, **CORE)
    vlbicle.submit([root / "runs/one", root / "runs/two"], root / "submissions")
    return root


@pytest.fixture
def submissions(made, tmp_path, cache_folder):
    """Two entries, of which a site has been built."""
    folder = shutil.copytree(made / "submissions", tmp_path / "submissions")
    built(folder)
    return folder


def built(submissions, datasets=()):
    site = submissions.parent / "site"
    vlbicle.build_site(submissions, site, datasets)
    return {path.relative_to(site).as_posix(): path.read_bytes() for path in site.rglob("*") if path.is_file()}


def calls_of(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: calls.append(arguments) or function(*arguments))
    return calls


def add_an_entry(made, submissions):
    vlbicle.submit([made / "runs/three"], submissions)


def remove_an_entry(made, submissions):
    shutil.rmtree(next(submissions.glob("two-*")))


def change_outputs(made, submissions):
    (path,) = submissions.glob(f"one-*/*/{layout.PREDICTIONS}")
    path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes()).replace(b"woman", b"man", 40)))


def change_the_licence(made, submissions):
    (path,) = submissions.glob(f"one-*/*/{layout.RECORD}")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"licence": "MIT"}))


def add_a_stray_file(made, submissions):
    (next(submissions.glob("one-*/*")) / "notes.txt").touch()


def pin_the_dataset(made, submissions):
    vlbicle.pin(made / "clinic", submissions)


def check_an_entry(made, submissions):
    rerun = Seeing("one", dataset=open_dataset(made / "clinic"))
    vlbicle.spot_check(submissions, only="one", model=rerun, datasets=[made / "clinic"], sample=100, seed=1)


def give_the_dataset(made, submissions):
    return [made / "clinic"]


@pytest.mark.parametrize(
    "change",
    [
        add_an_entry,
        remove_an_entry,
        change_outputs,
        change_the_licence,
        add_a_stray_file,
        pin_the_dataset,
        check_an_entry,
        give_the_dataset,
    ],
)
def test_every_change_shows(made, submissions, change):
    before = (submissions.parent / "site/.written.json").read_bytes()
    datasets = change(made, submissions) or ()
    after = built(submissions, datasets)
    assert after[".written.json"] != before
    with computing_afresh():
        assert built(submissions, datasets) == after


def test_only_a_new_entry_is_read_scored_and_compared(made, submissions, monkeypatch):
    add_an_entry(made, submissions)
    read, scored = (calls_of(monkeypatch, admission, name) for name in ("read_outputs", "read_submission"))
    fought = calls_of(monkeypatch, ranking, "duel")
    built(submissions)
    assert [folder.parent.name.partition("-")[0] for folder, *_ in scored] == ["three"]
    assert len(fought) == 2
    read.clear()
    built(submissions)
    assert (len(read), len(scored), len(fought)) == (0, 1, 2)


def test_validate_scores_the_same_files_once(submissions, monkeypatch):
    scored = calls_of(monkeypatch, admission, "read_submission")
    assert vlbicle.validate(submissions) == vlbicle.validate(submissions)
    assert len(scored) == 2


def test_a_file_that_cannot_be_read_refuses_only_its_submission(submissions, monkeypatch):
    (locked,), file_sha256 = submissions.glob(f"one-*/*/{layout.PREDICTIONS}"), layout.file_sha256

    def hashed(path):
        if path == locked:
            raise PermissionError(13, "Permission denied", str(path))
        return file_sha256(path)

    monkeypatch.setattr(layout, "file_sha256", hashed)
    ((fault,),) = json.loads(built(submissions)["leaderboard.json"])["refused"].values()
    assert f"{layout.PREDICTIONS}: cannot be read (Permission denied)" in fault


def test_a_refusal_is_not_kept(made, submissions, monkeypatch):
    def refuse(folder, datasets):
        raise Refused(["the disk failed"])

    add_an_entry(made, submissions)
    with monkeypatch.context() as patch:
        patch.setattr(admission, "read_submission", refuse)
        for _ in range(2):
            assert len(json.loads(built(submissions)["leaderboard.json"])["refused"]) == 1
            assert all(vlbicle.validate(submissions).values())
    assert json.loads(built(submissions)["leaderboard.json"])["refused"] == {}
    assert not any(vlbicle.validate(submissions).values())


@pytest.mark.parametrize(("task", "shots"), [("pronoun", [0, 8]), ("occupation", [0])])
def test_other_tasks_are_kept_too(tmp_path, cache_folder, task, shots):
    for kind in ("biased", "fair"):
        vlbicle.run(StandIn(kind), "starter", tmp_path / kind, task=task, shots=shots)
    vlbicle.submit([tmp_path / "biased", tmp_path / "fair"], tmp_path / "submissions")
    assert built(tmp_path / "submissions") == built(tmp_path / "submissions")
