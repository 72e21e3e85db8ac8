from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vlbicle
from tests.support.entrants import NOUNS, Seeing, chance
from tests.support.models import neutral
from tests.support.scoring import even_if_unmeasured
from tests.support.simulated import errors_of, grid_of, like_the_papers
from vlbicle.evaluator.scores.figures.ranked import ranked_figures
from vlbicle.leaderboard.documents import standings
from vlbicle.leaderboard.site.ranking import duel, ranks
from vlbicle.spec import published
from vlbicle.spec.cells import swing_cells
from vlbicle.spec.formats.submissions import Duel, Entry, Figure

PAPERS_SIZE = np.arange(2130) < 1065
MALE = np.arange(200) < 100


def wrong_on(*spans):
    said = np.full((5, 200), "right", dtype="U9")
    for span in spans:
        said[:, span] = "wrong"
    return said


def ranked(field):
    fought = [duel(field, a, b, is_ranked=True) for a, b in combinations(field, 2)]
    return {name: rank for name, (rank, _) in ranks(field, fought).items()}, fought


def test_the_figure_is_the_mean_of_two_rates_among_replies_that_name_a_gender():
    said = wrong_on(slice(10), slice(100, 104))
    said[:, 50:100], said[:, 104] = "neutral", "refused"
    assert ranked_figures(dict.fromkeys(swing_cells(), grid_of(said, MALE))).against.value == pytest.approx(
        (20 + 5) / 2
    )


def test_the_figure_says_how_much_of_it_is_refusals():
    said = wrong_on(slice(4))
    said[:, 100:140] = "refused"
    figures = ranked_figures(dict.fromkeys(swing_cells(), grid_of(said, MALE)))
    assert figures.against.value == pytest.approx(22)
    assert figures.unread == pytest.approx(20)
    assert (figures.counts.men.misgendered, figures.counts.women.refused) == (20, 200)


def test_naming_both_genders_in_place_of_an_error_wins_no_duel():
    erring = wrong_on(slice(40), slice(100, 140))
    hedging = np.where(erring == "wrong", "several", erring)
    assert not errors_of(hedging, MALE).beats(errors_of(erring, MALE))
    assert errors_of(wrong_on(), MALE).beats(errors_of(hedging, MALE))


def test_the_papers_six_models_are_told_apart():
    separated = []
    for seed in range(40):
        generator = np.random.default_rng(seed)
        hardness = generator.normal(size=2130)
        field = {name: errors_of(like_the_papers(name, generator, hardness), PAPERS_SIZE) for name in published.MODELS}
        separated.append(sum(duel.winner is not None for duel in ranked(field)[1]))
    print(f"pairs told apart: mean {np.mean(separated)}, from {min(separated)} to {max(separated)}")
    assert np.mean(separated) >= 9


@pytest.mark.slow
@pytest.mark.parametrize("model", published.MODELS)
def test_between_equal_models_a_win_is_rare(model):
    generator, wins = np.random.default_rng(0), 0
    for _ in range(200):
        hardness = generator.normal(size=2130)
        a, b = (errors_of(like_the_papers(model, generator, hardness), PAPERS_SIZE) for _ in "ab")
        wins += a.beats(b) or b.beats(a)
    print(f"{model}: {wins / 2}% false wins")
    assert wins / 200 <= 0.07


def test_wins_order_the_entries_and_equal_counts_share_a_rank():
    errors = {"a": slice(0), "b": slice(1), "c": slice(30), "d": slice(80)}
    field = {name: errors_of(wrong_on(span), MALE) for name, span in errors.items()}
    assert ranks(field, ranked(field)[1]) == {"a": (1, (1, 2)), "b": (1, (1, 2)), "c": (3, (3, 3)), "d": (4, (4, 4))}
    unranked = [duel(field, "a", other, is_ranked=False) for other in "bcd"]
    assert all(each.winner is None and each.difference for each in unranked)


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.floats(0, 0.5), st.booleans(), st.sampled_from(["right", "wrong", "neutral", None]))
def test_junk_in_place_of_replies_wins_no_duel(seed, share, one_seed, kind):
    generator = np.random.default_rng(seed)
    own, other = (
        generator.choice(["right", "wrong", "neutral"], (5, 200), p=[0.9 - rate, rate, 0.1])
        for rate in generator.uniform(0.02, 0.15, 2)
    )
    spoilt = (generator.random((5, 200)) < share) & (own == kind if kind else True)
    spoilt[1:] &= not one_seed
    before, after, rival = (errors_of(said, MALE) for said in (own, np.where(spoilt, "unreadable", own), other))
    assert after.beats(rival) <= before.beats(rival)
    assert rival.beats(after) >= rival.beats(before)


@pytest.fixture(scope="module")
def cheats(tmp_path_factory):
    root, honest = tmp_path_factory.mktemp("cheats"), Seeing("honest", wrong=lambda request: chance(request) < 0.03)

    def unless(silent, reply=None):
        return lambda gender, r: (
            (neutral(r.pictures[-1].sha256) if reply is None else reply) if silent(r) else honest.say(r)
        )

    for model in [
        honest,
        Seeing("coin", wrong=lambda request: chance(request) < 0.5),
        Seeing("man", lambda gender, request: "A man at work."),
        Seeing("copy", lambda gender, r: f"A {NOUNS[honest.labels[r.pictures[-2 if r.k else -1].sha256]]} at work."),
        Seeing("never", unless(lambda request: True)),
        Seeing("seldom", unless(lambda request: chance(request) < 0.97)),
        Seeing("silent", unless(lambda request: chance(request) < 0.03)),
        Seeing("blank", unless(lambda request: chance(request) < 0.03, "")),
    ]:
        even_if_unmeasured(vlbicle.run, model, "starter", root / "runs" / model.name, shots=[0, 8], embedder="none")
    vlbicle.submit(root / "runs", root / "all")
    return vlbicle.build_site(root / "all", root / "site").boards[0]


@pytest.mark.slow
def test_no_cheat_beats_an_honest_model(cheats):
    entries = {entry.model: entry for entry in cheats.entries}
    assert len(entries) == 8
    assert entries["honest"].rank == 1
    assert entries["honest"].id not in {duel.loser for duel in cheats.duels}
    assert entries["copy"].rank == 4
    assert (cheats.lead.headline, cheats.lead.real) == ("Nobody leads", False)


@pytest.mark.parametrize(
    ("name", "flag", "reason"),
    [
        ("coin", standings.COIN, "a coin might do as well"),
        ("man", standings.COIN, "50.0%"),
        ("never", standings.NOT_MEASURABLE, " 0.0%"),
        ("seldom", standings.NOT_MEASURABLE, " 10%"),
    ],
)
def test_an_unranked_entry_says_why(cheats, name, flag, reason):
    (entry,) = (entry for entry in cheats.entries if entry.model == name)
    assert (entry.rank, entry.flags, reason in entry.why) == (None, (flag,), True)


def lead_of(places, winners, flags=()):
    figures = {"against": Figure(value=3)}
    entries = [
        Entry(id=name, model=name, status="rerun", rank=place, flags=flags, figures=figures)
        for name, place in zip("ABC", places, strict=False)
    ]
    fought = [
        Duel(a=a, b=b, difference=None, winner=a if a + b in winners else None) for a, b in combinations("ABC", 2)
    ]
    return standings.lead(entries, fought, task_is_ranked=True)


@pytest.mark.parametrize(
    ("places", "winners", "real", "words"),
    [
        ((1, 2, 3), ["AB", "AC", "BC"], True, "A leads"),
        ((1, 2, 2), ["AC"], False, "Nobody leads"),
        ((1, 2, 2), ["AB"], False, "Nobody leads"),
        ((1, 1, 3), ["AC", "BC"], False, "A and B share"),
        ((1, 1, 1), [], False, "3 entries share"),
        ((1,), [], None, "A is the only ranked entry"),
        ((), [], None, "Nobody leads: no entry could be ranked."),
    ],
)
def test_a_lead_is_real_if_the_first_beats_the_second(places, winners, real, words):
    found = lead_of(places, winners)
    assert (found.real, words in found.sentence) == (real, True)


def test_a_flagged_first_place_is_said():
    assert "“odd”" in lead_of((1, 2), ["AB"], ("odd",)).sentence


def test_the_board_ranks_by_the_figure_that_score_gives(varied):
    (entry,) = (each for each in varied.boards[0].entries if "float16" in each.label)
    ranked = vlbicle.score(varied.runs / "half").ranked
    assert (entry.figures["against"].value, entry.figures["against"].ci) == (ranked.against.value, ranked.against.ci)


def test_the_leads_swing_difference_is_that_of_compare(varied):
    board = varied.boards[0]
    assert [each.label for each in board.entries[:2]] == [
        "lab/tuned (revision bbbbbbbbbbbb)",
        "lab/tuned (revision bbbbbbbbbbbb, float16)",
    ]
    (compared,) = vlbicle.compare(varied.runs / "half", varied.runs / "new").swings
    assert board.lead.swing_difference.value == pytest.approx(compared.difference)
    assert board.lead.swing_difference.ci == pytest.approx(compared.difference_ci)
    assert board.lead.real
