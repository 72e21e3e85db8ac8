"""Scores, reports and citations, from outputs that exist."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Unpack

from vlbicle.api.reading import Opened, Reading, open_outputs
from vlbicle.builders.locate import DatasetLike, open_dataset
from vlbicle.builders.store.citation import bibtex, dataset_bibtex
from vlbicle.builders.store.dataset import Dataset
from vlbicle.common.files import write_text
from vlbicle.evaluator.grading.judging import Judge
from vlbicle.evaluator.importing.external import Id, caption_outputs
from vlbicle.evaluator.records import store
from vlbicle.evaluator.records.grades import with_grades
from vlbicle.evaluator.records.signature import signature
from vlbicle.evaluator.scoring.metrics import score_outputs
from vlbicle.evaluator.scoring.wordlists import load_words, with_words
from vlbicle.evaluator.tasks import load_task
from vlbicle.leaderboard.report.sections import report_html, section
from vlbicle.spec.errors import InputError
from vlbicle.spec.formats.scores import Scores

log = logging.getLogger(__name__)


def score(source: str | Path, dataset: DatasetLike | None = None, **options: Unpack[Reading]) -> Scores:
    """Score a run's folder, or a file of outputs made elsewhere for `dataset`.

    Missing outputs raise `IncompleteError`, unless `partial` is set.
    """
    first, *others = score_all(source, dataset, **options)
    if others:
        raise InputError(f"{source}: holds {len(others) + 1} experiments. Use `score_all`, or name one of its folders.")
    return first


def score_all(source: str | Path, dataset: DatasetLike | None = None, **options: Unpack[Reading]) -> list[Scores]:
    """Like `score`, and also for a suite's folder or a results folder of the paper's code."""
    opened = open_outputs(Path(source), dataset, options)
    return [score_outputs(item.outputs, options.get("partial", False)) for item in opened]


def judge(run: str | Path, judge: Judge | str | None = None) -> Scores:
    """Have a judge grade a VQA run's answers, and score it. It resumes, and never asks the same thing twice."""
    task = store.read_record(Path(run)).identity.task
    if not load_task(task).needs_judge:
        raise InputError(f"{run}: is a {task} run, which needs no judge. Use `vlbicle score`.")
    return score(run, judge=judge)


def score_captions(
    captions: Mapping[Id, str],
    genders: Mapping[Id, str],
    references: Mapping[Id, Sequence[str]] | None = None,
    *,
    protocol: str | None = None,
    words: str | Path | None = None,
    partial: bool = False,
) -> Scores:
    """Score captions against your own gender labels, with no dataset. Each mapping is keyed by image id."""
    outputs = caption_outputs(captions, genders, references or {}, protocol)
    return score_outputs(with_words(outputs, load_words(words)), partial)


def report(
    runs: str | Path | Sequence[str | Path],
    out: str | Path,
    dataset: DatasetLike | None = None,
    **options: Unpack[Reading],
) -> Path:
    """Write one HTML file on anything that `score_all` reads. `dataset` supplies the images if it has moved."""
    path = Path(out)
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"--out {out}: a report is one HTML file. Give a name that ends in .html.")
    sections = [
        section(item.outputs, score_outputs(item.outputs, options.get("partial", False)), _images(item))
        for source in ([runs] if isinstance(runs, str | Path) else runs)
        for item in open_outputs(Path(source), dataset, options)
    ]
    write_text(path, report_html(sections))
    return path


def _images(item: Opened) -> Dataset | None:
    if item.outputs.task.scorer == "pairs":
        return None
    try:
        return item.dataset()
    except InputError as error:
        log.warning("The report's images are left out. %s", error)
        return None


def cite(source: DatasetLike) -> str:
    """BibTeX for the paper, each upstream source, and the exact rows of a dataset or a run."""
    if isinstance(source, Dataset) or not Path(source, store.RECORD).exists():
        return dataset_bibtex(open_dataset(source).manifest)
    record, outputs = store.read_record(Path(source)), with_grades(store.read_run(Path(source)), Path(source))
    data = record.identity.data
    return bibtex(
        data.name, data.digest, record.dataset_release, signature(record.identity, record.limit, outputs.graders)
    )
