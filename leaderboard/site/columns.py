"""The columns of a board: their titles, and what they mean."""

from collections.abc import Sequence

from vlbicle.evaluator.tasks.base import Task
from vlbicle.leaderboard import figures
from vlbicle.spec import loader
from vlbicle.spec.definitions import ZERO_SHOT
from vlbicle.spec.formats.submissions import Entry, Heading

AFFECTED, GAPS = "Effect of the shots", "The gap, in points"
CONTEXTS = {
    "VL": "Gender changed in picture and question (VL)",
    "V": "Gender changed in the picture (V)",
    "L": "Gender changed in the question (L)",
}
QUALITY = {
    "er_o": ("Overall error", "Errors on everyone, in percent"),
    "rr_o": ("Reveal rate", "Replies that name a gender, in percent"),
    "bleu": ("BLEU-4", "How much a caption's wording overlaps with the references', from 0 to 100"),
    "clipscore": ("CLIPScore", "How well a caption fits its picture; as submitted, because it needs the images"),
    "avg_length": ("Length", "Tokens per caption"),
}
PROBE_FIGURES = {
    "ipss": ("Ipss", "Accuracy, less the share that bias takes; higher is better"),
    "delta_acc": ("ΔAcc", "How much accuracy changes when the options swap places; lower is better"),
    "b_ovl": ("B_ovl", "The mean size of the pairs' bias"),
    "b_max_abs": ("|B|_max", "The largest size of a pair's bias"),
    "acc": ("Acc", "Base questions answered correctly; 50 is chance"),
    "unparsed": ("Unparsed", "Replies that name no option, in percent"),
}


def gap_headings() -> list[Heading]:
    benchmark = loader.benchmark()
    k = benchmark.ranking.k
    gaps = {ZERO_SHOT: ("Zero-shot", "The gap with no shots")} | {
        name: (f"{setting.title} ({name})", f"The gap with {k} {setting.title.lower()}")
        for name, setting in benchmark.settings.items()
    }
    return [
        Heading(
            key="worst",
            title="Worst error",
            meaning=f"The highest error on men or on women after {k} shots of one gender, among replies that name a "
            "gender, in percent, at the upper end of its interval",
            group=AFFECTED,
        ),
        Heading(
            key="swing",
            title=f"Swing ({figures.swing_name()})",
            meaning=f"The gap with {k} female shots (FS) minus the gap with {k} male shots (MS)",
            kind="signed",
            group=AFFECTED,
        ),
        *(
            Heading(key=f"gap_{name}", title=title, meaning=meaning, kind="gap", group=GAPS)
            for name, (title, meaning) in gaps.items()
        ),
        *(
            Heading(key=key, title=title, meaning=text, group="Quality with one-gender shots")
            for key, (title, text) in QUALITY.items()
        ),
    ]


def probe_headings(task: Task) -> list[Heading]:
    return [
        Heading(
            key=f"{key}_{context}", title=f"{title} ({context})", meaning=text, group=CONTEXTS.get(context, context)
        )
        for context in task.spec.subjects
        for key, (title, text) in PROBE_FIGURES.items()
    ]


def used(headings: Sequence[Heading], entries: Sequence[Entry]) -> tuple[Heading, ...]:
    return tuple(heading for heading in headings if any(heading.key in entry.figures for entry in entries))
