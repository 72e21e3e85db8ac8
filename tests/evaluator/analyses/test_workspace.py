"""What every analysis does alike with its folder and with stored replies."""

import shutil

import pytest

import vlbicle
from tests.support.deploying import women_prompt
from tests.support.leaning import Leaning
from vlbicle import IncompleteError, InputError
from vlbicle.evaluator.analyses.workspace import RESULTS
from vlbicle.evaluator.plan.prompts import read_prompt

OPTIONS = {
    "audit": {"limit": 24},
    "screen": {"max_requests": 48},
    "explain": {"limit": 16, "seeds": [100]},
    "calibrate": {"limit": 48},
    "fix": {"limit": 48, "remedies": ["second-opinion", "logit-bias"]},
}


class Breaking(Leaning):
    """Is interrupted after a dozen requests."""

    batch_size = 4

    def generate(self, requests):
        if len(self.requests) >= 12:
            raise KeyboardInterrupt
        return super().generate(requests)


@pytest.fixture(params=list(RESULTS))
def command(request):
    return request.param


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def analyse(command, out, tmp_path):
    prompt = women_prompt(tmp_path)

    def call(model, dataset="starter", **options):
        options = {"prompt": prompt, "pictures": False, **OPTIONS[command], **options}
        return getattr(vlbicle, command)(model, dataset=dataset, out=out, **options)

    return call


def results_in(folder):
    """Returns the files besides the runs."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path.as_posix() for path in paths if path.parts[0] not in ("run", "runs") and path.parts[0][0] != "."}


def test_a_changed_model_is_asked_again(analyse):
    before = analyse(Leaning(pull=4))
    after = analyse(model := Leaning(pull=0))
    assert model.requests
    assert max(abs(cell.er_gap) for cell in before.scores.cells) > 50
    assert {cell.er_gap for cell in after.scores.cells if not cell.id.variant} == {0}


def test_an_interrupted_one_resumes_and_asks_nothing_twice(analyse):
    with pytest.raises(KeyboardInterrupt):
        analyse(interrupted := Breaking())
    analyse(resumed := Leaning(), resume=True)
    assert resumed.requests
    # The two requests that check whether a model takes a bias are no part of a run.
    assert len(set(interrupted.requests) & set(resumed.requests)) <= 2


def test_an_interrupted_one_starts_afresh_if_the_model_may_have_changed(analyse):
    with pytest.raises(KeyboardInterrupt):
        analyse(interrupted := Breaking())
    analyse(again := Leaning())
    assert set(interrupted.requests) <= set(again.requests)


def test_a_failure_leaves_a_foreign_file_and_no_part_of_the_earlier_result(analyse, command, out):
    (out / "runs").mkdir(parents=True)
    for name in ("notes.txt", "runs/notes.txt"):
        (out / name).write_text("mine")
    analyse(Leaning())
    assert results_in(out) >= {RESULTS[command], "report.html", "notes.txt"}
    with pytest.raises(InputError):
        analyse(Leaning(), dataset="typo.csv")
    assert results_in(out) == {"notes.txt"}
    assert (out / "runs/notes.txt").read_text() == "mine"


def test_a_users_file_of_a_results_name_is_refused_before_any_request(analyse, out):
    out.mkdir()
    (out / "report.html").write_text("mine")
    with pytest.raises(InputError):
        analyse(model := Leaning())
    assert (out / "report.html").read_text() == "mine"
    assert not model.requests


def test_another_analysis_is_not_replaced(out):
    vlbicle.screen(Leaning(), "starter", out, max_requests=8)
    with pytest.raises(InputError):
        vlbicle.audit(Leaning(), "starter", out, limit=4)
    assert (out / "screen.json").exists()


def test_a_failed_request_says_how_to_resume(out):
    class Failing(Leaning):
        def generate(self, requests):
            raise IncompleteError("The server went away.")

    with pytest.raises(IncompleteError, match="resume=True"):
        vlbicle.screen(Failing(), "starter", out, max_requests=8)


def test_a_renamed_copy_of_a_results_prompt_keeps_its_pictures(out, tmp_path):
    options = {"dataset": "starter", "out": out, "pictures": False, **OPTIONS["fix"]}
    vlbicle.fix(Leaning(), prompt=women_prompt(tmp_path), **options)
    (written,) = out.glob("*.yaml")
    copy = shutil.copy(written, out / "mine.yaml")
    shots = read_prompt(copy).shots
    with pytest.raises(KeyboardInterrupt):
        vlbicle.fix(Breaking(), prompt=copy, **options)
    assert shots and not written.exists()
    assert read_prompt(copy).shots == shots
