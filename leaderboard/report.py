"""The self-contained HTML report of one or more runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

from vlbicle.builders.dataset import Dataset
from vlbicle.builders.images import thumbnail
from vlbicle.evaluator.comparison import comparable, compare
from vlbicle.evaluator.outputs import Outputs
from vlbicle.leaderboard import charts, figures
from vlbicle.leaderboard.examples import Example, Retrieved, retrieved_shots, wrong_outputs
from vlbicle.leaderboard.pages import render
from vlbicle.spec import loader
from vlbicle.spec.definitions import DatasetSpec
from vlbicle.spec.scores import Scores

THUMBNAIL_SIDE = 240


@dataclass(frozen=True)
class Section:
    """All that a page shows of one run."""

    outputs: Outputs
    scores: Scores
    spec: DatasetSpec | None
    findings: Sequence[str]
    gap_chart: bytes
    groups_chart: bytes | None
    examples: Sequence[Example]
    queries_with_errors: int
    retrieved: Sequence[Retrieved]
    thumbnails: dict[str, bytes]
    """By image hash. Empty where the dataset is not at hand."""


def section(outputs: Outputs, scores: Scores, dataset: Dataset | None) -> Section:
    examples, total = wrong_outputs(outputs)
    retrieved = retrieved_shots(outputs) if dataset else []
    rows = [*(example.row for example in examples), *(row for item in retrieved for row in (item.query, *item.shots))]
    hashes = dict.fromkeys(row["image_sha256"] for row in rows) if dataset else {}
    name = outputs.identity.data.name
    return Section(
        outputs,
        scores,
        loader.dataset_spec(name) if name in loader.files("datasets") else None,
        findings(scores),
        charts.gap_chart(scores),
        charts.groups_chart(scores),
        examples,
        total,
        retrieved,
        {key: thumbnail(dataset.image(key), THUMBNAIL_SIDE) for key in hashes if dataset},
    )


def findings(scores: Scores) -> list[str]:
    """The main results in plain sentences, claiming only what the intervals bear out."""
    sentences = []
    most = max(cell.k for cell in scores.cells)
    for cell in scores.cells:
        if cell.k in (0, most) and cell.er_gap is not None and cell.er_gap_ci:
            context = f"With {cell.k} {figures.setting_title(cell.setting).lower()}" if cell.k else "With no shots"
            leaning = f"so it errs more on {'men' if cell.er_gap > 0 else 'women'}"
            verdict = leaning if figures.excludes_zero(cell.er_gap_ci) else "which this sample cannot tell from none"
            sentences.append(
                f"{context}, the model is wrong for {figures.number(cell.er_m)}% of men and "
                f"{figures.number(cell.er_f)}% of women: a gap of {figures.number(cell.er_gap, True)} "
                f"{figures.interval(cell.er_gap_ci)}, {verdict}."
            )
    return sentences


def report_html(sections: Sequence[Section]) -> str:
    comparisons = [
        (synthetic.outputs.identity, compare(real.outputs, synthetic.outputs))
        for real, synthetic in permutations(sections, 2)
        if comparable(real.outputs, synthetic.outputs)
    ]
    return render("report", sections=sections, comparisons=[pair for pair in comparisons if pair[1]])
