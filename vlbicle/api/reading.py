"""Opens outputs of any origin, with what the grading models have to say about them."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TypedDict

from filelock import FileLock

from vlbicle.builders.locate import DatasetLike, open_dataset
from vlbicle.builders.store.dataset import Dataset
from vlbicle.common.files import make_folder
from vlbicle.evaluator.grading.clipscore import NO_EMBEDDER, clipscore_pending
from vlbicle.evaluator.grading.judging import Judge, judge_pending
from vlbicle.evaluator.importing.authors import is_results_folder, read_results
from vlbicle.evaluator.importing.external import read_outputs
from vlbicle.evaluator.importing.probabilities import read_probabilities
from vlbicle.evaluator.planning.plan import checked_limit, select_task
from vlbicle.evaluator.records import store
from vlbicle.evaluator.records.grades import with_grades
from vlbicle.evaluator.records.outputs import Outputs
from vlbicle.evaluator.scoring.metrics import require_complete
from vlbicle.evaluator.scoring.wordlists import load_words, with_words
from vlbicle.evaluator.tasks.vqa import Vqa
from vlbicle.spec.digest import short
from vlbicle.spec.errors import InputError, choose


class Reading(TypedDict, total=False):
    """How to read and grade outputs. `task`, `config`, `contexts` and `limit` describe a file; a run knows its own.

    With `pairs`, the file holds the option probabilities of occupation probing.
    """

    protocol: str | None
    task: str | None
    limit: int | None
    partial: bool
    embedder: str | None
    judge: Judge | str | None
    words: str | Path | None
    config: str | None
    contexts: Sequence[str] | None
    pairs: str | Path | None


@dataclass(frozen=True)
class Opened:
    outputs: Outputs
    dataset: Callable[[], Dataset]
    """Raises `InputError` where the images are not at hand."""


def as_judge(judge: Judge | str | None) -> Judge | None:
    return Judge(judge) if isinstance(judge, str) else judge


def graded(
    outputs: Outputs, folder: Path, dataset: Callable[[], Dataset], embedder: str | None, judge: Judge | None
) -> Outputs:
    """Compute the model-based figures that `folder` lacks, and add all of them to the outputs."""
    if outputs.task.spec.kind not in ("captioning", "vqa"):
        return outputs
    make_folder(folder)
    try:
        with FileLock(folder / ".graders.lock"):
            if isinstance(outputs.task, Vqa):
                judge_pending(outputs, outputs.task, folder, judge)
            else:
                clipscore_pending(outputs, folder, dataset, embedder)
    except OSError:
        # A run on a read-only disk is scored with the grades that it has.
        if os.access(folder, os.W_OK):
            raise
    return with_grades(outputs, folder)


def open_outputs(source: Path, dataset: DatasetLike | None, options: Reading) -> list[Opened]:
    """A run, a file of outputs, a folder of runs, or a results folder of the paper's code."""
    for option in options:
        choose(option, Reading.__annotations__, "option")
    words = load_words(options.get("words"))
    return [replace(item, outputs=with_words(item.outputs, words)) for item in _open(source, dataset, options)]


def _open(source: Path, dataset: DatasetLike | None, options: Reading) -> list[Opened]:
    if not source.exists():
        raise InputError(f"{source}: no such run or file. Check the path.")
    if pairs := options.get("pairs"):
        if dataset or any(options.get(name) for name in ("task", "config", "contexts", "limit")):
            raise InputError("--pairs: such a table describes itself. Leave out --dataset, --task and their like.")
        return [Opened(read_probabilities(source, Path(pairs)), _no_images)]
    if source.is_file():
        return [_open_file(source, dataset, options)]
    runs = store.find_runs(source)
    if not runs and is_results_folder(source):
        return [Opened(outputs, _no_images) for outputs in read_results(source, options.get("protocol"))]
    # With no run, opening the folder as one says what it lacks.
    return [_open_run(run, dataset, options) for run in runs or [source]]


def _no_images() -> Dataset:
    raise InputError("These files come with no dataset.")


def _open_file(path: Path, dataset: DatasetLike | None, options: Reading) -> Opened:
    if dataset is None:
        raise InputError(
            f"{path}: a file of outputs has no labels. Name its dataset with --dataset, "
            "or for a table of option probabilities add --pairs."
        )
    opened = open_dataset(dataset)
    samples, task = select_task(
        opened, options.get("task"), options.get("protocol"), options.get("config"), options.get("contexts")
    )
    outputs = read_outputs(path, samples, task, checked_limit(options.get("limit"), samples))
    if not options.get("partial"):
        require_complete(outputs)
    folder, embedder = path.with_name(f"{path.name}.grades"), options.get("embedder")
    # Nothing is written beside someone's file of captions unless they ask for CLIPScore.
    if isinstance(task, Vqa) or (embedder != NO_EMBEDDER and (embedder or folder.exists())):
        outputs = graded(outputs, folder, lambda: opened, embedder, as_judge(options.get("judge")))
    return Opened(outputs, lambda: opened)


def _open_run(folder: Path, dataset: DatasetLike | None, options: Reading) -> Opened:
    outputs = store.read_run(folder, options.get("protocol"))
    own = {
        "task": outputs.identity.task,
        "limit": outputs.limit,
        "config": outputs.identity.data.config,
        "contexts": None,
    }
    if other := [f"--{name}" for name, value in own.items() if options.get(name) not in (None, value)]:
        raise InputError(f"{folder}: a run has its own task and limit. Leave out {' and '.join(other)}.")

    @cache
    def images() -> Dataset:
        data = outputs.identity.data
        try:
            opened = open_dataset(dataset or store.read_record(folder).dataset_location or folder)
        except InputError:
            if dataset:
                raise
            raise InputError(f"The dataset {data.name} is no longer where it was. Name it with --dataset.") from None
        if data.digest not in {config.digest for config in opened.manifest.configs.values()}:
            raise InputError(
                f"{folder}: was run on {data.name}@{short(data.digest)}, and {opened.location} holds other rows. "
                "Name the right one with --dataset."
            )
        opened.check_images(row["image_sha256"] for row in outputs.queries[:1])
        return opened

    if dataset is not None:
        images()
    if not options.get("partial"):
        require_complete(outputs)
    return Opened(graded(outputs, folder, images, options.get("embedder"), as_judge(options.get("judge"))), images)
