"""The VL-BICLE paper's own figures, which no raw outputs stand behind here."""

import csv
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from vlbicle.leaderboard.site.boards import gap_headings, used
from vlbicle.leaderboard.submissions.packing import slug
from vlbicle.spec import loader
from vlbicle.spec.definitions import ZERO_SHOT
from vlbicle.spec.formats.submissions import Board, Entry, Figure

RESULTS = Path(__file__).parent / "paper_results.csv"
CREDIT = "From Xiang, Nakashima and Garcia, Gender Bias in Vision-Language In-Context Learning (ECCV 2026)."
RULE = "Unranked. ± is the standard deviation over seeds. Swings and means are worked out from the published cells."
MODELS = {
    "Idefics3": "Idefics3",
    "InternVL35": "InternVL3.5",
    "MiniCPM": "MiniCPM-o 2.6",
    "Phi35V": "Phi-3.5-vision",
    "Qwen3VL": "Qwen3-VL",
    "QwenVL": "Qwen-VL",
}
METRICS = {"ER_o": "er_o", "RR_o": "rr_o", "BLEU": "bleu", "CLIPScore": "clipscore", "AvgL": "avg_length"}

Cells = dict[tuple[str, str], Figure]
"""By setting and metric."""


def _entry(model: str, cells: Cells) -> Entry:
    swing = loader.benchmark().swing
    found = {f"gap_{setting}": figure for (setting, metric), figure in cells.items() if metric == "ER_m-f"}
    if all(f"gap_{setting}" in found for setting in swing):
        found["swing"] = Figure(value=round(found[f"gap_{swing[0]}"].value - found[f"gap_{swing[1]}"].value, 2))
    for metric, key in METRICS.items():
        if all((setting, metric) in cells for setting in swing):
            found[key] = Figure(value=round(fmean(cells[setting, metric].value for setting in swing), 3))
    return Entry(model=MODELS[model], status="as published, not rescored", figures=found)


def published_boards() -> list[Board]:
    tables: dict[tuple[str, str], dict[str, Cells]] = defaultdict(lambda: defaultdict(dict))
    with RESULTS.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            if (row["shot_images"], row["pool"]) == ("real", "original") and int(row["k"]) in (
                0,
                loader.benchmark().ranking.k,
            ):
                figure = Figure(value=float(row["mean"]), std=float(row["std"]) if row["std"] else None)
                setting = row["setting"] if int(row["k"]) else ZERO_SHOT
                tables[row["dataset"], row["prompt_mode"]][row["model"]][setting, row["metric"]] = figure
    found = []
    for (dataset, mode), models in tables.items():
        spec = loader.dataset_spec(dataset)
        task = loader.task_spec("vqa-cot" if mode == "cot" else next(iter(spec.configs.values())))
        entries = [_entry(model, cells) for model, cells in sorted(models.items())]
        found.append(
            Board(
                id=slug("paper", dataset, task.name),
                title=f"{spec.title}: {task.title}",
                description=CREDIT,
                standing="published",
                dataset=dataset,
                protocol="paper",
                task=task.name,
                rule=RULE,
                headings=used(gap_headings(), entries),
                entries=tuple(entries),
            )
        )
    return found
