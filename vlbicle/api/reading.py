"""Opens outputs of any origin, with what the grading models have to say about them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TypedDict

from vlbicle.builders.locate import DatasetLike, open_dataset
from vlbicle.builders.store.dataset import Dataset
from vlbicle.evaluator.grading.clipscore import NO_EMBEDDER
from vlbicle.evaluator.grading.grade import graded
from vlbicle.evaluator.grading.judging import Judge
from vlbicle.evaluator.importing.authors import is_results_folder, read_results
from vlbicle.evaluator.importing.external import read_outputs
from vlbicle.evaluator.importing.probabilities import read_probabilities
from vlbicle.evaluator.planning.plan import checked_limit, select_task
from vlbicle.evaluator.records import store
from vlbicle.evaluator.records.outputs import Outputs
from vlbicle.evaluator.scoring.metrics import require_complete
from vlbicle.evaluator.scoring.wordlists import load_words, with_words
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
    if task.needs_judge or (embedder != NO_EMBEDDER and (embedder or folder.exists())):
        outputs = graded(outputs, folder, lambda: opened, embedder, options.get("judge"))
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
    return Opened(graded(outputs, folder, images, options.get("embedder"), options.get("judge")), images)
