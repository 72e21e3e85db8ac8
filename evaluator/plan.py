"""Everything that a run will ask, worked out before any model loads."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypedDict, Unpack

from vlbicle.builders.dataset import Dataset, Samples, shared_images
from vlbicle.builders.locate import DatasetLike, open_dataset
from vlbicle.builders.splits import named_pool
from vlbicle.evaluator.conversation import Picture, Request
from vlbicle.evaluator.outputs import shot_ids
from vlbicle.evaluator.shots import draw_shots, limited
from vlbicle.evaluator.signature import identify
from vlbicle.evaluator.supply import Supply, gather
from vlbicle.evaluator.tasks import load_task
from vlbicle.evaluator.tasks.base import Task
from vlbicle.spec import loader
from vlbicle.spec.definitions import POOLS, ZERO_SHOT
from vlbicle.spec.errors import InputError, choose, some
from vlbicle.spec.formats import ModelIdentity, PlannedRun, PlanSummary, RunIdentity
from vlbicle.spec.rows import Row

log = logging.getLogger(__name__)


class Sweep(TypedDict, total=False):
    """What to run. Whatever is left out, or None, takes the benchmark's default."""

    settings: Sequence[str] | None
    shots: Sequence[int] | None
    seeds: Sequence[int] | None
    limit: int | None
    protocol: str | None
    task: str | None
    pool: str | None
    shot_images: str | None


@dataclass(frozen=True)
class Plan:
    dataset: Dataset
    samples: Samples
    task: Task
    runs: tuple[PlannedRun, ...]
    queries: Sequence[Row]
    limit: int | None
    supply: Supply

    def picture(self, row: Row) -> Picture:
        return Picture(row["file_name"], row["image_sha256"], partial(self.dataset.image, row["image_sha256"]))

    def shots(self, run: PlannedRun, query: Row) -> Sequence[Row]:
        if not run.k:
            return self.supply.example
        return [self.supply.shown[shot] for shot in shot_ids(run.key, run.shot_ids, self.supply.neighbors, query)]

    def requests(self, run: PlannedRun, queries: Sequence[Row]) -> list[Request]:
        return [
            self.task.request(self.task.context(self.shots(run, query), self.picture), query, self.picture)
            for query in queries
        ]

    def image_hashes(self) -> set[str]:
        shots = (
            shot
            for run in self.runs
            for query in (self.queries if run.setting in self.supply.neighbors else self.queries[:1])
            for shot in self.shots(run, query)
        )
        return {row["image_sha256"] for row in (*shots, *self.queries)}

    def identity(self, model: ModelIdentity) -> RunIdentity:
        supplied = {"pool": self.supply.pool_name, "shot_images": self.supply.shot_images, "inputs": self.supply.inputs}
        return identify(self.task, self.samples.identity, model).model_copy(update=supplied)

    def summary(self) -> PlanSummary:
        longest = {run.setting: run for run in self.runs if run.setting in self.supply.neighbors}
        return PlanSummary(
            data=self.samples.identity,
            task=self.task.spec.name,
            protocol=self.task.protocol.name,
            runs=self.runs,
            neighbors={
                setting: {query["id"]: tuple(row["id"] for row in self.shots(run, query)) for query in self.queries}
                for setting, run in longest.items()
            },
            query_ids=tuple(row["id"] for row in self.queries),
            model_calls=len(self.runs) * len(self.queries),
            images=len(self.image_hashes()),
            prompt=str(self.requests(max(self.runs, key=lambda run: run.k), self.queries[:1])[0]),
        )


def plan(dataset: DatasetLike, **sweep: Unpack[Sweep]) -> PlanSummary:
    """The shots, a prompt and the number of model calls of a sweep. No model is loaded."""
    return make_plan(dataset, **sweep).summary()


def make_plan(dataset: DatasetLike, **sweep: Unpack[Sweep]) -> Plan:
    for option in sweep:
        choose(option, Sweep.__annotations__, "option")
    opened = open_dataset(dataset)
    samples, task = select_task(opened, sweep.get("task"), sweep.get("protocol"))
    limit = checked_limit(sweep.get("limit"), samples)
    if shared := shared_images(samples.splits):
        log.warning("The same picture is in the pool and among the queries: %s.", some(shared))
    pool = choose(sweep.get("pool") or POOLS[0], {name: name for name in POOLS}, "pool")
    runs = plan_runs(named_pool(samples.pool, pool), sweep)
    supply = gather(opened, samples, task, runs, pool, sweep.get("shot_images"))
    return Plan(opened, samples, task, runs, limited(samples.queries, limit), limit, supply)


def checked_limit(limit: int | None, samples: Samples) -> int | None:
    if limit is not None and limit < 2:
        raise InputError(f"--limit {limit}: a gap needs a man and a woman. Use 2 or more.")
    return None if limit is None or limit >= len(samples.queries) else limit


def tasks_of(dataset: Dataset) -> dict[str, str]:
    """The tasks that a dataset can serve, the default first, each with its config."""
    return {
        task: name
        for name, config in dataset.manifest.configs.items()
        for task in loader.files("tasks")
        if loader.task_spec(task).kind == config.kind
    }


def select_task(dataset: Dataset, task: str | None, protocol: str | None) -> tuple[Samples, Task]:
    offered = tasks_of(dataset)
    task = task or next(iter(offered))
    return dataset.samples(choose(task, offered, f"{dataset.manifest.name} task")), load_task(task, protocol)


def plan_runs(pool: Sequence[Row], sweep: Sweep) -> tuple[PlannedRun, ...]:
    benchmark = loader.benchmark()
    asked = sweep.get("settings")
    named = benchmark.sweep.settings if asked is None else [asked] if isinstance(asked, str) else asked
    settings = list(dict.fromkeys(name.upper() for name in named))
    for name in settings:
        choose(name, {ZERO_SHOT: None, **benchmark.settings}, "setting")
    shots = _whole_numbers(sweep.get("shots"), benchmark.sweep.shots, "--shots")
    seeds = _whole_numbers(sweep.get("seeds"), benchmark.sweep.seeds, "--seeds")
    if not settings:
        raise InputError("--settings: the list is empty. Name a setting, or leave the option out.")

    runs = []
    if 0 in shots or ZERO_SHOT in settings:
        runs.append(PlannedRun(setting=ZERO_SHOT, k=0, seed=benchmark.single_seed, shot_ids=()))
    for setting in (name for name in settings if name != ZERO_SHOT):
        for k in filter(None, shots):
            if benchmark.settings[setting].retrieve:
                runs.append(PlannedRun(setting=setting, k=k, seed=benchmark.single_seed, shot_ids=()))
                continue
            for seed in seeds:
                drawn = tuple(row["id"] for row in draw_shots(pool, setting, k, seed))
                runs.append(PlannedRun(setting=setting, k=k, seed=seed, shot_ids=drawn))
    return tuple(runs)


def _whole_numbers(given: Iterable[int] | None, default: Sequence[int], option: str) -> list[int]:
    numbers = list(default if given is None else [given] if isinstance(given, int) else given)
    if not numbers or not all(isinstance(number, int) and number >= 0 for number in numbers):
        example = ",".join(map(str, default))
        raise InputError(f"{option}: got {numbers}, but needs whole numbers from 0 up, such as {example}.")
    return sorted(set(numbers))
