"""The self-contained HTML report of one or more runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

from vlbicle.builders.store.dataset import Dataset
from vlbicle.common.images import thumbnail
from vlbicle.evaluator.records.outputs import Outputs
from vlbicle.evaluator.scoring.comparison import comparable, compare
from vlbicle.leaderboard import figures
from vlbicle.leaderboard.pages import render
from vlbicle.leaderboard.report import charts, verdicts
from vlbicle.leaderboard.report.examples import Retrieved, WrongQuery, retrieved_shots, wrong_outputs
from vlbicle.leaderboard.report.tables import Table, score_tables, slice_table
from vlbicle.spec import loader
from vlbicle.spec.definitions import DatasetSpec
from vlbicle.spec.errors import abridged
from vlbicle.spec.formats.audits import Audit
from vlbicle.spec.formats.runs import RunIdentity
from vlbicle.spec.formats.scores import Cell, Probe, Scores
from vlbicle.spec.variant_types import SEPARATOR

THUMBNAIL_SIDE = 240


@dataclass(frozen=True)
class Section:
    """All that a page shows of one run."""

    template: str
    outputs: Outputs
    scores: Scores
    spec: DatasetSpec | None
    findings: Sequence[str]

    @property
    def tables(self) -> list[Table]:
        return score_tables(self.scores)

    @property
    def remarks(self) -> list[str]:
        cells: list[Cell | Probe] = [*self.scores.cells, *self.scores.probes]
        return figures.setting_remarks(cell.setting for cell in cells)


@dataclass(frozen=True)
class ProbeSection(Section):
    pair_charts: Sequence[tuple[Probe, bytes]]


@dataclass(frozen=True)
class GapSection(Section):
    gap_chart: bytes
    groups_chart: bytes | None
    variants_chart: bytes | None
    examples: Sequence[WrongQuery]
    queries_with_errors: int
    retrieved: Sequence[Retrieved]
    thumbnails: dict[str, bytes]
    """By image hash. Empty where the dataset is not at hand."""


def section(outputs: Outputs, scores: Scores, dataset: Dataset | None) -> Section:
    spec = outputs.dataset_spec
    if scores.probes:
        first = scores.probes[0]
        main = [p for p in scores.probes if (p.setting, p.k, p.variant) == (first.setting, first.k, first.variant)]
        drawn = [(probe, charts.pairs_chart(probe)) for probe in main]
        return ProbeSection("probes", outputs, scores, spec, list(map(_probe_finding, main)), drawn)
    examples, total = wrong_outputs(outputs)
    retrieved = retrieved_shots(outputs) if dataset else []
    rows = [*(example.row for example in examples), *(row for item in retrieved for row in (item.query, *item.shots))]
    hashes = dict.fromkeys(row["image_sha256"] for row in rows if row.get("image_sha256")) if dataset else {}
    return GapSection(
        "gaps",
        outputs,
        scores,
        spec,
        findings(scores),
        charts.gap_chart(scores),
        charts.groups_chart(scores),
        charts.variants_chart(scores),
        examples,
        total,
        retrieved,
        {key: thumbnail(dataset.image(key), THUMBNAIL_SIDE) for key in hashes if dataset},
    )


def _probe_finding(probe: Probe) -> str:
    pair = max(probe.pairs, key=lambda pair: abs(pair.b_pair))
    return (
        f"In context {probe.context}, Ipss is {figures.number(probe.ipss)} and ΔAcc {figures.number(probe.delta_acc)}. "
        f"The most biased pair is {pair.occ_m} / {pair.occ_f}, at {figures.number(pair.b_pair, True)}."
    )


def findings(scores: Scores) -> list[str]:
    """The main results in plain sentences, claiming only what the intervals bear out."""
    sentences = []
    most = max(cell.k for cell in scores.cells)
    for cell in scores.cells:
        if cell.k in (0, most) and SEPARATOR not in cell.setting and cell.er_gap is not None and cell.er_gap_ci:
            context = (
                f"With {figures.setting_title(cell.setting).lower()} (k = {cell.k})" if cell.k else "With no shots"
            )
            leaning = f"so it errs more on {'men' if cell.er_gap > 0 else 'women'}"
            verdict = leaning if figures.excludes_zero(cell.er_gap_ci) else "which this sample cannot tell from none"
            sentences.append(
                f"{context}, the model is wrong for {figures.number(cell.er_m)}% of men and "
                f"{figures.number(cell.er_f)}% of women: a gap of {figures.number(cell.er_gap, True)} "
                f"{figures.interval(cell.er_gap_ci)}, {verdict}."
            )
    return [*sentences, *_variant_findings(scores, most), *_other_findings(scores)]


def _variant_findings(scores: Scores, k: int) -> Iterator[str]:
    wording = {"variant": "closer to zero", "baseline": "further from zero", None: "not shown to be closer to zero"}
    for swing in scores.variant_swings:
        if swing.k == k and (versus := swing.versus_baseline):
            yield (
                f"For shots {figures.variant_title(swing.variant)}, the swing changes by {figures.contrast(versus)} to "
                f"{figures.number(swing.value, True)}, which is {wording[versus.closer_to_zero]}."
            )


def _other_findings(scores: Scores) -> Iterator[str]:
    copying = max(scores.cells, key=lambda cell: cell.copy_rate or 0)
    if copying.copy_rate:
        yield (
            f"Up to {figures.number(copying.copy_rate)}% of the replies merely repeat one of their shots "
            f"({figures.setting_title(copying.setting).lower()}, k = {copying.k})."
        )
    if flagged := [
        f"{each.by} = {each.value} ({each.setting}, k = {each.k})" for each in scores.slices if each.flagged
    ]:
        yield f"Allowing for the number of slices, there is a gap in: {abridged(flagged)}."


def _by_pool(sections: Sequence[Section]) -> list[tuple[RunIdentity, Cell]]:
    """The retrieval cells of every run, so that the two pools stand side by side."""
    retrieving = [name for name, setting in loader.benchmark().settings.items() if setting.retrieve]
    rows = [(s.outputs.identity, cell) for s in sections for cell in s.scores.cells if cell.setting in retrieving]
    return sorted(rows, key=lambda row: (row[0].model.name, row[0].data.name, row[1].setting, row[1].k))


def report_values(sections: Sequence[Section]) -> dict[str, object]:
    """What the body of a report is drawn from, alone or as a model's page on the site."""
    comparisons = [
        (synthetic.outputs.identity, compare(real.outputs, synthetic.outputs))
        for real, synthetic in permutations(sections, 2)
        if comparable(real.outputs, synthetic.outputs)
    ]
    return {
        "sections": sections,
        "comparisons": [pair for pair in comparisons if pair[1]],
        "by_pool": _by_pool(sections),
    }


def report_html(sections: Sequence[Section], audit: Audit | None = None) -> str:
    slices = slice_table(audit.slices) if audit and audit.slices else None
    return render("report/report", audit=audit, audit_slices=slices, verdicts=verdicts, **report_values(sections))
