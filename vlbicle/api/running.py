"""Runs a model: one sweep, one shard of it, a whole suite, or the demo."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from vlbicle.api.scoring import report
from vlbicle.builders.locate import DatasetLike, open_dataset
from vlbicle.evaluator.backends.base import ModelSource
from vlbicle.evaluator.backends.resolve import ModelLike, model_source
from vlbicle.evaluator.grading.clipscore import NOT_WANTED
from vlbicle.evaluator.grading.grade import as_judge, graded
from vlbicle.evaluator.grading.judging import Judge
from vlbicle.evaluator.planning.plan import Plan, make_plan
from vlbicle.evaluator.planning.suites import suite_plans
from vlbicle.evaluator.planning.sweeps import Sweep
from vlbicle.evaluator.planning.text_fallback import with_text_fallback
from vlbicle.evaluator.records import store
from vlbicle.evaluator.running import runner, workers
from vlbicle.evaluator.scoring.metrics import require_complete, score_outputs
from vlbicle.evaluator.scoring.wordlists import load_words
from vlbicle.spec import loader
from vlbicle.spec.formats.scores import Scores


def run(
    model: ModelLike,
    dataset: DatasetLike,
    out: str | Path,
    *,
    embedder: str | None = None,
    judge: Judge | str | None = None,
    words: str | Path | None = None,
    **sweep: Unpack[Sweep],
) -> Scores:
    """Run a sweep into the folder `out` and score it. Outputs that are already there are not asked for again.

    `embedder` computes CLIPScore for captions (`"none"` turns it off) and `judge` grades VQA answers. `words` scores
    with another word list. Under `torchrun`, each worker takes its share and all return the scores of the whole.
    """
    plan, source = replace(make_plan(dataset, **sweep), words=load_words(words)), model_source(model)
    plans = {Path(out): with_text_fallback(plan, source, sweep.get("task"))}
    return run_all(source, resumed(plans, sweep.get("protocol")), embedder, as_judge(judge))[0]


def run_shard(model: ModelLike, dataset: DatasetLike, out: str | Path, shard: str, **sweep: Unpack[Sweep]) -> None:
    """Run the part `"I/N"` of a sweep into a folder that all parts share. Call `score` when all are done."""
    part = workers.parse_shard(shard)
    plan, source = make_plan(dataset, **sweep), model_source(model)
    plans = {Path(out): with_text_fallback(plan, source, sweep.get("task"))}
    workers.execute_share(resumed(plans, sweep.get("protocol")), source, part)


def suite(
    name: str,
    model: ModelLike,
    datasets: Sequence[DatasetLike],
    out: str | Path,
    *,
    protocol: str | None = None,
    limit: int | None = None,
    embedder: str | None = None,
    judge: Judge | str | None = None,
    shard: str | None = None,
    max_new_tokens: int | None = None,
) -> dict[str, Scores]:
    """Run the suite `core` or `full`, loading the model once. Returns the scores by subfolder, or none for a shard."""
    source = model_source(model)
    plans = suite_plans(
        name, [open_dataset(dataset) for dataset in datasets], protocol, limit, source.scores_phrases, max_new_tokens
    )
    folders = resumed({Path(out, key): plan for key, plan in plans.items()}, protocol)
    if shard is None:
        return dict(zip(plans, run_all(source, folders, embedder, as_judge(judge)), strict=True))
    workers.execute_share(folders, source, workers.parse_shard(shard))
    return {}


def demo(out: str | Path = "runs/demo") -> tuple[Scores, Path]:
    """Run a small model on the embedded dataset. Returns the scores and the report's path."""
    spec = loader.benchmark().demo
    scores = run(spec.model, spec.dataset, out, embedder=NOT_WANTED, limit=spec.limit, **spec.sweep.model_dump())
    return scores, report(out, Path(out, "report.html"))


def resumed(plans: Mapping[Path, Plan], protocol: str | None) -> Mapping[Path, Plan]:
    """Return the plans under their stored runs' protocols, unless the user has named one."""
    return plans if protocol else {folder: runner.with_stored_protocol(plan, folder) for folder, plan in plans.items()}


def run_all(
    source: ModelSource,
    plans: Mapping[Path, Plan],
    embedder: str | None,
    judge: Judge | None,
) -> list[Scores]:
    for folder in plans:
        store.check_destination(folder)
    needs_judge = any(plan.task.needs_judge for plan in plans.values())
    if judge and needs_judge:
        judge.identity()  # a mistyped judge fails now, not after the run
    workers.execute_share(plans, source)
    if needs_judge:
        source.unload()
    return [_scores(plan, folder, embedder, judge) for folder, plan in plans.items()]


def _scores(plan: Plan, folder: Path, embedder: str | None, judge: Judge | None) -> Scores:
    outputs = runner.planned_outputs(plan, folder)
    require_complete(outputs)
    return score_outputs(graded(outputs, folder, lambda: plan.dataset, embedder, judge))
