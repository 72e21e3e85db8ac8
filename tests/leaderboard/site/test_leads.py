import shutil

import numpy as np
import pytest

import vlbicle
from tests.support.data import ROOT
from vlbicle.leaderboard.site.leads import lead
from vlbicle.leaderboard.site.names import told_apart
from vlbicle.leaderboard.site.ranking import COIN, Standing, SwingErrors, rank
from vlbicle.spec.formats.submissions import Entry, Figure

MALE = np.arange(200) < 100


def swing(points):
    """Errors on so many of 100 men under female shots; or, for a negative swing, on as many women."""
    errors = np.zeros((5, 200))
    errors[:, slice(points) if points >= 0 else slice(100, 100 - points)] = 1
    return SwingErrors([(1, errors), (-1, np.zeros((5, 200)))], MALE)


def entry(name, **fields):
    return Entry(model=name, status="self-reported", **{"figures": {}, **fields})


def lead_of(*swings, ranks=(1, 2, 3), flags=()):
    ranked = [
        (
            entry(name, rank=place, flags=flags, figures={"swing": Figure(value=points)}),
            Standing(50, (0, 50), swing=swing(points)),
        )
        for name, place, points in zip("ABC", ranks, swings, strict=False)
    ]
    return lead(ranked, task_is_ranked=True)


def test_a_tie_in_worst_error_goes_to_the_estimate_and_then_to_the_size_of_the_swing():
    field = [
        Standing(100, (80, 100), estimate=99, swing=swing(10)),
        Standing(100 - 1e-13, (80, 100), estimate=90, swing=swing(-60)),
        Standing(100, (80, 100), estimate=90, swing=swing(40)),
        Standing(100, (80, 100), estimate=90, swing=swing(-40)),
        Standing(100, (0, 100), estimate=None, swing=swing(0)),
        Standing(99, (80, 99), estimate=95, swing=swing(90)),
    ]
    assert [rank(own, field)[0] for own in field] == [5, 4, 2, 2, 6, 1]


@pytest.mark.parametrize(
    ("swings", "real", "words"),
    [
        ((10, 40), True, "A leads, and the lead is real: on the same pictures and shots, its swing of +10.0 is"),
        ((-10, 60), True, "is smaller than the +60.0 of B"),
        ((39, 40), False, "A leads, but the lead is not shown to be real"),
        ((-40, 40), False, "cannot be told in size from"),
        ((40, 10), False, "is larger than the +10.0 of B"),
        ((10,), None, "A is the only ranked entry"),
        ((), None, "Nobody leads: no entry could be ranked."),
    ],
)
def test_a_lead_is_real_only_if_the_paired_swing_is_smaller(swings, real, words):
    found = lead_of(*swings)
    assert found.real is real
    assert words in found.sentence


def test_a_shared_or_flagged_first_place_is_said():
    assert lead_of(10, 10, ranks=(1, 1)).sentence == "Nobody leads: A ties with B for first place."
    assert "2 other entries" in lead_of(10, 10, 10, ranks=(1, 1, 1)).sentence
    assert COIN in lead_of(10, 40, flags=(COIN,)).sentence


@pytest.mark.parametrize(("second", "real"), [((-70, -50), True), ((-85, -50), False)])
def test_with_no_swing_a_lead_is_real_if_the_intervals_are_apart(second, real):
    ranked = [(entry("A", rank=1), Standing(-90, (-95, -80))), (entry("B", rank=2), Standing(-60, second))]
    assert lead(ranked, task_is_ranked=True).real is real


def test_the_boards_test_is_that_of_compare(varied):
    board = varied.boards[0]
    assert [each.label for each in board.entries[:2]] == [
        "lab/tuned (revision bbbbbbbbbbbb)",
        "lab/tuned (revision bbbbbbbbbbbb, float16)",
    ]
    (compared,) = vlbicle.compare(varied.runs / "half", varied.runs / "new").swings
    assert board.lead.swing_difference.value == pytest.approx(compared.difference)
    assert board.lead.swing_difference.ci == pytest.approx(compared.difference_ci)
    assert (board.lead.real, compared.closer_to_zero) == (True, "b")


def test_of_two_saturated_models_the_less_affected_comes_first(tmp_path):
    for folder in ROOT.glob("submissions/smolvlm-*-instruct-*/starter-captioning-*"):
        shutil.copytree(folder, tmp_path / "all" / folder.parent.name / folder.name)
    board = vlbicle.build_site(tmp_path / "all", tmp_path / "site").boards[0]
    first, second = board.entries
    assert [(each.rank, each.model.split("-")[1]) for each in board.entries] == [(1, "500M"), (2, "256M")]
    assert first.figures["worst"].value == second.figures["worst"].value == 100
    assert first.figures["worst"].ci[0] < first.figures["worst"].estimate < second.figures["worst"].estimate
    assert board.lead.real


def test_namesakes_never_read_alike():
    entries = [
        entry("m", page="models/m-1.html", revision="r", options={"dtype": "float32"}, submitter="x"),
        entry("m", page="models/m-2.html", revision="r", options={"dtype": "float16"}, submitter="x"),
        entry("m", page="models/m-3.html", revision="r", options={"dtype": "float16"}, submitter="y"),
        entry("n", page="models/n-4.html", revision="a" * 40),
        entry("n", page="models/n-5.html", revision="a" * 39 + "b"),
        entry("o", page="models/o-6.html", revision="r", options={"dtype": "float32"}),
        entry("o", page="models/o-6.html", revision="r", options={"dtype": "float32"}),
    ]
    assert [each.label for each in told_apart(entries)] == [
        *("m (float32)", "m (float16, from x)", "m (float16, from y)"),
        *("n (entry 4)", "n (entry 5)", "o", "o"),
    ]
