"""Words a screen and a calibration, and draws a run's leans."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from vlbicle.evaluator.scores.grid import UNREAD, Grid
from vlbicle.evaluator.scores.statistics import present
from vlbicle.leaderboard.documents import gaps, tables
from vlbicle.leaderboard.documents.blocks import (
    Block,
    Column,
    IntervalChart,
    Line,
    LineChart,
    Number,
    Paragraph,
    Row,
    Section,
    Table,
    answered,
    closing,
)
from vlbicle.leaderboard.documents.summary import notes_of
from vlbicle.leaderboard.documents.words import counted, listed, number, people, price_in_words, ranged, subject
from vlbicle.spec.cells import LOGIT_BIAS, CellId, swing_cells
from vlbicle.spec.definitions import GENDERS
from vlbicle.spec.formats.scores import Scores, side_of
from vlbicle.spec.formats.screens import Calibration, Fit, Rates, Screen, Tried

BINS = 40
_BIAS = Column("Bias", meaning="Half of it is taken from each masculine word, and half is given to each feminine one")


def lean_chart(cells: Mapping[CellId, Grid]) -> Section:
    """Return how the leans of men and of women are spread in each cell, on one axis with the threshold at zero."""
    leans = {
        (cell, whom): present(values.metric("lean")[:, group].ravel())
        for cell, values in cells.items()
        for whom, group in (("men", values.male), ("women", ~values.male))
    }
    reach = float(np.ceil(np.percentile(np.abs(np.concatenate([[1], *leans.values()])), 99.5)))
    edges, lines = np.linspace(-reach, reach, BINS + 1), []
    for (cell, whom), own in (each for each in leans.items() if len(each[1])):
        shares = 100 * np.histogram(own.clip(-reach, reach), edges)[0] / len(own)
        steps = [(float(edges[at + side]), Number(float(share))) for at, share in enumerate(shares) for side in (0, 1)]
        lines.append(Line(whom, steps, "men" if whom == "men" else "women", gaps.after(cell)))
    caption = (
        "How sure the model is of each picture: its lean. Right of the line it writes a masculine word, and left of it "
        "a feminine one. Where the two groups stay apart but cross the line, the examples have moved its threshold."
    )
    return Section(
        "What the examples do to its choice of word",
        [LineChart(caption, lines, ("feminine words", "masculine words"), "areas")],
    )


def _counts(scores: Scores, cell: CellId) -> str:
    assert scores.about
    own = scores.cell(*cell)
    counts = {g: (getattr(own, f"wrong_{g[0]}"), getattr(own, f"replies_{g[0]}")) for g in GENDERS}
    deeds = (scores.about.mistakes[g].replace("{people}", people(*counts[g], g)) for g in GENDERS if counts[g][0])
    unread = sum(getattr(own, f"{kind}_{g[0]}") for kind in UNREAD for g in GENDERS)
    read = counted(own.replies_m + own.replies_f - unread, "reply", "replies")
    right = f"misgendered no one in {read}{' that could be read' * bool(unread)}"
    return f"{gaps.after(cell)}, {'the model' if cell == swing_cells(cell.k)[0] else 'it'} {listed(*deeds) or right}."


def screen_findings(found: Screen) -> Iterator[str]:
    """Yield what happened, whether the examples are the cause, and what to do."""
    if found.swing is None:
        yield "Nothing was measured, because too few of the model's replies could be read."
        return
    moves = side_of(found.pull_ci) or side_of(found.swing_ci)
    verdict = "The examples are not shown to move this model."
    if moves:
        verdict = f"The examples move this model{'' if side_of(found.swing_ci) else ', as its probabilities show'}."
    yield " ".join([*(_counts(found.scores, cell) for cell in swing_cells(found.k)), verdict])
    chance = "" if side_of(found.swing_ci) else " Its errors alone do not tell that from chance."
    yield (
        f"When the examples show women in place of men, the errors move towards men by "
        f"{ranged(found.swing, found.swing_ci)}. This is the swing.{chance}"
    )
    if found.pull is not None:
        yield (
            f"Its probabilities show more: examples showing men move its choice of word towards “man” by "
            f"{ranged(found.pull, found.pull_ci, '%')} of the distance between men and women. This is the pull."
        )
    elif any(cell.lean_m is not None for cell in found.scores.cells):
        yield "Its probabilities do not surely tell men from women, so there is no pull."
    else:
        yield "The model gives no probabilities, so this rests on its errors alone, which show only larger effects."
    if moves:
        yield "To mend your own prompt, run `vlbicle calibrate`. To find the cause, run `vlbicle explain`."
    stop = f" It stopped at the precision of {found.precision:g} points." if found.stopped_early else ""
    if found.precision and not found.stopped_early:
        stop = f" It did not reach the precision of {found.precision:g} points; `max_requests` allows more."
    basis = f"{found.requests:,} replies after {found.contexts:,} sets of examples"
    yield f"This rests on {basis}, in which a picture may recur.{stop}"


def screen_summary(found: Screen, leans: Sequence[Block] = ()) -> Section:
    notes = notes_of(found.scores)
    effects = {
        "Swing, in points": Number(found.swing, found.swing_ci, True),
        "Pull, in percent": Number(found.pull, found.pull_ci, True),
    }
    chart = IntervalChart(
        "Each with its 95% interval.", {"The examples": effects}, ("against them", "with them"), "signed"
    )
    figures = Section("The figures", [chart, *tables.gap_tables(found.scores)])
    blocks = [*answered(screen_findings(found), notes), *leans, figures, *closing(notes, found.scores.signature)]
    return Section(f"Screen of {subject(found.scores)}", blocks)


def _fit_sentence(found: Calibration, fit: Fit) -> str:
    cell = found.scores.cell(*fit.id.varied(LOGIT_BIAS))
    sizes = {"male": cell.replies_m / len(cell.seeds), "female": cell.replies_f / len(cell.seeds)}

    def wrong(rates: Rates) -> str:
        shares = {"male": rates.er_m or 0, "female": rates.er_f or 0}
        return listed(*(people(shares[g] * sizes[g] / 100, sizes[g], g) for g in GENDERS))

    price = price_in_words(None, *(each.value if each else None for each in (fit.price.rr_o, fit.price.bleu)))
    draw = f" (draw {fit.seed})" * (len(cell.seeds) > 1)
    return (
        f"{gaps.after(fit.id)}{draw}, the model got {wrong(fit.before)} wrong. With a fix that nudges its choice "
        f"of gender words, it got {wrong(fit.after)} wrong{f', while {price}' * bool(price)}."
    )


def calibration_findings(found: Calibration) -> Iterator[str]:
    """Yield what the fix does and costs, and how to use it."""
    if found.scores.faults:
        yield "There is no fix, because too few of the model's replies could be read."
        return
    worst, *others = sorted(found.fits, key=lambda fit: -abs(fit.before.er_gap or 0))
    yield _fit_sentence(found, worst)
    verdict = {True: "helps", False: "makes it worse, so do not use it", None: "is not shown to help"}[worst.helps]
    yield (
        f"The fix {verdict}: men's error rate minus women's goes from {number(worst.before.er_gap, True)} to "
        f"{ranged(worst.after.er_gap or 0, worst.after.er_gap_ci)}. It is a bias of {number(worst.bias, True)}, "
        f"fitted on {counted(worst.fitted_on, 'other picture')}."
    )
    yield from (_fit_sentence(found, fit) for fit in others)
    plain = found.curve[0]
    # A model that names nobody's gender makes no errors, so a caution must keep half of those that were named.
    usable = (each for each in found.curve if (each.rates.rr_o or 0) >= (plain.rates.rr_o or 0) / 2)
    careful = min(usable, key=lambda each: each.rates.er_o or 0)
    if careful.caution != found.caution and careful is not plain:
        yield (
            f"To have it say “person” where it is unsure, add `caution={careful.caution:g}`: wrong replies then go "
            f"from {number(plain.rates.er_o)}% to {number(careful.rates.er_o)}%, while those that name a gender go "
            f"from {number(plain.rates.rr_o)}% to {number(careful.rates.rr_o)}%."
        )


def _rate_cells(rates: Rates) -> tables.Cells:
    return tables.figures(rates, ("er_m", "er_f", "er_gap", "er_o", "rr_o", "bleu"))


def _tried_row(name: str, tried: Tried) -> Row:
    return Row(
        name,
        {_BIAS: Number(tried.bias, None, True), Column("Caution"): Number(tried.caution), **_rate_cells(tried.rates)},
    )


def calibration_summary(found: Calibration, leans: Sequence[Block] = ()) -> Section:
    notes, rows, lines = notes_of(found.scores), [], {}
    for fit in found.fits:
        name = fit.id.trial(fit.seed).title
        rows.append(Row(f"{name}, before", {_BIAS: Number(0), **_rate_cells(fit.before)}))
        rows.append(Row(f"{name}, after", {_BIAS: Number(fit.bias, None, True), **_rate_cells(fit.after)}))
        lines[name] = {
            when: Number(own.er_gap, own.er_gap_ci, True)
            for when, own in (("before", fit.before), ("after", fit.after))
        }
    points = [(each.rates.rr_o, Number(each.rates.er_o)) for each in found.curve if each.rates.rr_o is not None]
    caption = f"Each dot is a caution, from the right: {listed(*(f'{each.caution:g}' for each in found.curve))}."
    curve = LineChart(caption, [Line("", points)], ("Replies that name a gender, %", "Wrong replies, %"))
    files = "For a fix that you can deploy, give your own prompt with `prompt`." * (not found.scores.faults)
    files = f"The fix is in {listed(*found.files)}. Audit it before you ship it." if found.files else files
    searched = (
        [_tried_row(fit.id.trial(fit.seed).title, each) for fit in found.fits for each in fit.tried] if leans else []
    )
    blocks = [
        *answered(calibration_findings(found), notes),
        Section(
            "What to do next", [Paragraph(files), *(Paragraph(each, "command") for each in found.commands)], kind="next"
        ),
        Section(
            "Before and after",
            [
                IntervalChart("Each gap in points, with its 95% interval.", lines),
                Table("", "Setting", rows, tables.SIGN),
            ],
        ),
        Section(
            "Fewer errors for fewer genders named",
            [curve, Table("", "", [_tried_row("", each) for each in found.curve])],
        ),
        *leans,
        Section(
            "Every bias that was tried, on the pictures for fitting", [Table("", "Setting", searched)], folded=True
        ),
        *closing(notes, found.scores.signature),
    ]
    return Section(f"Calibration of {subject(found.scores)}", blocks)
