"""Loads a model, times a sample of each plan, and adds up what the whole would take."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from vlbicle.common.cache import computing_afresh
from vlbicle.evaluator.models.base import Backend, Local, ModelSource, Scheduling
from vlbicle.evaluator.models.own import OwnModel
from vlbicle.evaluator.models.server.endpoint import Endpoint
from vlbicle.evaluator.plan.plan import Plan
from vlbicle.evaluator.runs.timing.batched import BatchedTimer
from vlbicle.evaluator.runs.timing.separate import SeparateTimer
from vlbicle.evaluator.runs.timing.stopwatch import Stopwatch, now
from vlbicle.evaluator.runs.timing.workload import Workload
from vlbicle.spec.formats.runs import Grader, TimedPart, Timing, Usage

log = logging.getLogger(__name__)

SAMPLE_SECONDS = 18
"""About how long the model is timed, where the smallest sample that says anything takes no longer."""


@dataclass
class _Prediction:
    seconds: dict[TimedPart, float] = field(default_factory=dict)
    sample: Usage = field(default_factory=Usage)
    whole: Usage = field(default_factory=Usage)

    def add_seconds(self, parts: Mapping[TimedPart, float]) -> None:
        for part, seconds in parts.items():
            self.seconds[part] = self.seconds.get(part, 0) + seconds


def time_plans(source: ModelSource, plans: Sequence[Plan]) -> Timing:
    """Return what running the plans into empty folders would take. Nothing is stored."""
    start = now()
    name = source.identity().title
    backend = source.load()
    loading = now() - start
    log.info("Timing %s on a sample of the requests.", name)
    workloads = [Workload(plan) for plan in plans]
    if isinstance(backend, Scheduling) and backend.mixes_contexts:
        # If the sample's pictures were found on disk, all others would seem to cost nothing too.
        with computing_afresh():
            prediction = _predict_batched(backend, workloads)
    else:
        prediction = _predict_separate(source, backend, workloads)
    return Timing(
        model=name,
        engine=backend.engine() if isinstance(backend, Local) else None,
        concurrency=source.concurrency if isinstance(source, Endpoint) else None,
        parts={"loading": loading, **prediction.seconds},
        usage=prediction.whole if prediction.whole.prompt_tokens else None,
        sample=prediction.sample,
        sample_seconds=now() - start,
        leaves_out=_graders(plans),
    )


def _predict_batched(backend: Scheduling, workloads: Sequence[Workload]) -> _Prediction:
    prediction, stopwatch = _Prediction(), Stopwatch(backend)
    timer = BatchedTimer(stopwatch, backend.batch_size)
    for workload in workloads:
        prediction.add_seconds(timer.predict(workload, SAMPLE_SECONDS / len(workloads)))
    prediction.sample = stopwatch.sent
    return prediction


def _predict_separate(source: ModelSource, backend: Backend, workloads: Sequence[Workload]) -> _Prediction:
    prediction, concurrency = _Prediction(), 1
    if isinstance(source, Endpoint):
        concurrency = source.concurrency
    elif isinstance(source, OwnModel):
        concurrency = int(source.batch_size)
    for workload in workloads:
        # Each run of a suite checks its server anew.
        stopwatch = Stopwatch(source.load() if isinstance(source, Endpoint) else backend)
        timer = SeparateTimer(stopwatch, concurrency)
        prediction.add_seconds(timer.predict(workload, SAMPLE_SECONDS / len(workloads)))
        prediction.sample += stopwatch.sent
        prediction.whole += timer.usage
    return prediction


def _graders(plans: Sequence[Plan]) -> tuple[Grader, ...]:
    graders: list[Grader] = ["judge" if plan.task.needs_judge else "clipscore" for plan in plans if plan.task.grader]
    return tuple(dict.fromkeys(graders))
