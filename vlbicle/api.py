"""The steps that span several packages, as the functions that users call."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Unpack

from vlbicle.builders.dataset import Dataset
from vlbicle.builders.files import write_text
from vlbicle.builders.locate import DatasetLike, open_dataset
from vlbicle.evaluator import runner, store
from vlbicle.evaluator.backends.resolve import ModelLike, model_source
from vlbicle.evaluator.external import Id, caption_outputs, read_outputs
from vlbicle.evaluator.metrics import score_outputs
from vlbicle.evaluator.outputs import Outputs
from vlbicle.evaluator.plan import Sweep, checked_limit, make_plan, select_task
from vlbicle.leaderboard.report import report_html, section
from vlbicle.spec import loader
from vlbicle.spec.digest import short
from vlbicle.spec.errors import InputError
from vlbicle.spec.formats import DataIdentity
from vlbicle.spec.scores import Scores

log = logging.getLogger(__name__)


def run(model: ModelLike, dataset: DatasetLike, out: str | Path, **sweep: Unpack[Sweep]) -> Scores:
    """Run a sweep into the folder `out` and score it. Outputs that are already there are not asked for again."""
    plan = make_plan(dataset, **sweep)
    runner.execute(plan, model_source(model), Path(out))
    return score_outputs(runner.planned_outputs(plan, Path(out)))


def score(
    source: str | Path,
    dataset: DatasetLike | None = None,
    *,
    protocol: str | None = None,
    task: str | None = None,
    limit: int | None = None,
    partial: bool = False,
) -> Scores:
    """Score a run's folder, or a file of outputs made elsewhere for `dataset`.

    Missing outputs raise `IncompleteError`, unless `partial` is set. `task` and `limit` describe a file.
    """
    return score_outputs(_read(Path(source), dataset, protocol, task, limit), partial)


def score_captions(
    captions: Mapping[Id, str],
    genders: Mapping[Id, str],
    references: Mapping[Id, Sequence[str]] | None = None,
    *,
    protocol: str | None = None,
    partial: bool = False,
) -> Scores:
    """Score captions against your own gender labels, with no dataset. Each mapping is keyed by image id."""
    return score_outputs(caption_outputs(captions, genders, references or {}, protocol), partial)


def report(
    runs: str | Path | Sequence[str | Path],
    out: str | Path,
    dataset: DatasetLike | None = None,
    *,
    protocol: str | None = None,
    task: str | None = None,
    partial: bool = False,
) -> Path:
    """Write one HTML file on runs, or on files of outputs. `dataset` supplies the images if it has moved."""
    path = Path(out)
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"--out {out}: a report is one HTML file. Give a name that ends in .html.")
    given = None if dataset is None else open_dataset(dataset)
    sections = []
    for source in map(Path, [runs] if isinstance(runs, str | Path) else runs):
        outputs = _read(source, given, protocol, task)
        sections.append(section(outputs, score_outputs(outputs, partial), given or _dataset_of(source)))
    write_text(path, report_html(sections))
    return path


def demo(out: str | Path = "runs/demo") -> tuple[Scores, Path]:
    """Run a small model on the embedded dataset. Returns the scores and the report's path."""
    spec = loader.benchmark().demo
    scores = run(spec.model, spec.dataset, out, limit=spec.limit, **spec.sweep.model_dump())
    return scores, report(out, Path(out, "report.html"))


def _read(
    source: Path, dataset: DatasetLike | None, protocol: str | None, task: str | None, limit: int | None = None
) -> Outputs:
    if not source.exists():
        raise InputError(f"{source}: no such run or file. Check the path.")
    if source.is_file():
        if dataset is None:
            raise InputError(f"{source}: a file of outputs has no labels. Name its dataset with --dataset.")
        samples, chosen = select_task(open_dataset(dataset), task, protocol)
        return read_outputs(source, samples, chosen, checked_limit(limit, samples))
    outputs = store.read_run(source, protocol)
    if task not in (None, outputs.identity.task) or limit not in (None, outputs.limit):
        raise InputError(f"{source}: a run has its own task and limit. Leave out --task and --limit.")
    if dataset is not None:
        _require_same_data(source, outputs.identity.data, open_dataset(dataset))
    return outputs


def _require_same_data(source: Path, data: DataIdentity, dataset: Dataset) -> Dataset:
    if data.digest not in {config.digest for config in dataset.manifest.configs.values()}:
        raise InputError(
            f"{source}: was run on {data.name}@{short(data.digest)}, and {dataset.location} holds other rows. "
            "Give that dataset, or none."
        )
    return dataset


def _dataset_of(source: Path) -> Dataset | None:
    record = store.read_record(source)
    try:
        return _require_same_data(source, record.identity.data, open_dataset(record.dataset_location or "."))
    except InputError:
        log.warning(
            "%s: its dataset is no longer where it was, so images are left out. Name it with --dataset.", source
        )
        return None
