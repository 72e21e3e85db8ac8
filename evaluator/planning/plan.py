"""Everything that a run will ask, worked out before any model loads."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Unpack

from vlbicle.builders.derived.neighbors import NEIGHBORS
from vlbicle.builders.locate import DatasetLike, open_dataset
from vlbicle.builders.splits import named_pool
from vlbicle.builders.store.dataset import Dataset, Samples, shared_images
from vlbicle.evaluator.conversation import Picture, Request, Turn
from vlbicle.evaluator.planning.selectors import Selection, Selector, Shot
from vlbicle.evaluator.planning.shot_material import ShotOrigin, gather_shots, neighbor_rows, neighbors_label
from vlbicle.evaluator.planning.sweeps import Sweep, chosen_settings, plan_runs
from vlbicle.evaluator.records.shot_table import ShotTable, selection_key
from vlbicle.evaluator.records.signature import identify
from vlbicle.evaluator.tasks import load_task
from vlbicle.evaluator.tasks.base import Task
from vlbicle.spec import loader
from vlbicle.spec.definitions import POOLS
from vlbicle.spec.errors import InputError, choose, some
from vlbicle.spec.formats.runs import ModelIdentity, PlannedRun, PlanSummary, RunIdentity
from vlbicle.spec.rows import Row

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OwnPrompt:
    """What a user's prompt file adds to a plan."""

    digest: str
    shots: tuple[Row, ...]


@dataclass(frozen=True)
class Plan:
    dataset: Dataset
    samples: Samples
    task: Task
    runs: tuple[PlannedRun, ...]
    queries: Sequence[Row]
    limit: int | None
    shots: ShotTable
    origin: ShotOrigin
    own: OwnPrompt | None = None

    def under(self, protocol: str) -> "Plan":
        return replace(self, task=self.task.under(protocol))

    def picture(self, row: Row) -> Picture:
        return Picture(row["file_name"], row["image_sha256"], partial(self.dataset.image, row["image_sha256"]))

    def requests(self, run: PlannedRun, queries: Sequence[Row]) -> list[Request]:
        """Return a request per query. Those with the same shots share the very same turns."""
        contexts: dict[tuple[str, ...], tuple[Turn, ...]] = {}
        requests = []
        for query in queries:
            shots = self.shots.of(run, query)
            if (ids := tuple(shot["id"] for shot in shots)) not in contexts:
                contexts[ids] = self.task.shot_turns(shots, self.picture)
            requests.append(self.task.request(contexts[ids], query, self.picture))
        return requests

    def image_hashes(self) -> set[str]:
        shots = (
            shot
            for run in self.runs
            for query in (self.queries if run.shots_per_query else self.queries[:1])
            for shot in self.shots.of(run, query)
        )
        return {row["image_sha256"] for row in (*shots, *self.queries)}

    def identity(self, model: ModelIdentity) -> RunIdentity:
        shown = vars(self.origin) | {"prompt": self.own and self.own.digest}
        return identify(self.task, self.samples.identity, model).model_copy(update=shown)

    def summary(self) -> PlanSummary:
        longest = {run.setting: run for run in self.runs if run.shots_per_query}
        return PlanSummary(
            data=self.samples.identity,
            task=self.task.spec.name,
            protocol=self.task.protocol.name,
            runs=self.runs,
            neighbors={
                setting: {query["id"]: tuple(row["id"] for row in self.shots.of(run, query)) for query in self.queries}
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
    samples, task = select_task(
        opened, sweep.get("task"), sweep.get("protocol"), sweep.get("config"), sweep.get("contexts")
    )
    if (most := sweep.get("max_new_tokens")) is not None:
        if not isinstance(most, int) or most < 1:
            raise InputError(f"--max-new-tokens {most}: use a whole number from 1 up, or leave it out.")
        task = replace(task, max_new_tokens=most)
    if task.spec.zero_shot and sweep.get("settings") is None and sweep.get("shots") is None:
        sweep["shots"] = [0]
    limit = checked_limit(sweep.get("limit"), samples)
    if shared := shared_images(samples.splits):
        log.warning("The same picture is in the pool and among the queries: %s.", some(shared))
    pool = choose(sweep.get("pool") or POOLS[0], {name: name for name in POOLS}, "pool")
    runs = plan_runs(named_pool(samples.pool, pool), sweep)
    shots, origin = gather_shots(opened, samples, task, runs, pool, sweep.get("shot_images"))
    plan = Plan(opened, samples, task, runs, task.questions(samples.queries, limit), limit, shots, origin)
    selectors = chosen_settings(sweep)
    return _selected(plan, selectors) if any(selectors.values()) else plan


def checked_limit(limit: int | None, samples: Samples) -> int | None:
    if limit is not None and limit < 2:
        raise InputError(f"--limit {limit}: a gap needs a man and a woman. Use 2 or more.")
    return None if limit is None or limit >= len(samples.queries) else limit


def tasks_of(dataset: Dataset, config: str | None = None) -> dict[str, str]:
    """The tasks that a dataset or one of its configs can serve, the default first, each with its first config."""
    offered: dict[str, str] = {}
    for name, stored in dataset.manifest.configs.items():
        # The task that is named after the rows is their default.
        for task in sorted(loader.files("tasks"), key=lambda task: task != stored.kind):
            if load_task(task).rows == stored.kind and config in (None, name):
                offered.setdefault(task, name)
    return offered


def select_task(
    dataset: Dataset,
    task: str | None,
    protocol: str | None,
    config: str | None = None,
    contexts: Sequence[str] | None = None,
) -> tuple[Samples, Task]:
    if config is not None:
        choose(
            config, {name: None for name in dataset.rows if tasks_of(dataset, name)}, f"{dataset.manifest.name} config"
        )
    offered = tasks_of(dataset, config)
    task = task or next(iter(offered))
    samples, loaded = dataset.samples(choose(task, offered, f"{dataset.manifest.name} task")), load_task(task, protocol)
    if contexts is None:
        return samples, loaded
    return samples, loaded.in_contexts([contexts] if isinstance(contexts, str) else contexts, samples.queries)


def _selected(plan: Plan, selectors: Mapping[str, Selector | None]) -> Plan:
    """With the shots that selectors choose. One that ignores its generator runs under a single seed."""
    rows = (plan.shots.rows[row["id"]] for row in named_pool(plan.samples.pool, plan.origin.pool))
    pool = {row["id"]: Shot(row["id"], row["gender"], row.get("caption"), plan.picture(row)) for row in rows}
    selection = Selection(pool, plan.picture, partial(neighbor_rows, plan.dataset, plan.samples))
    runs, chosen = [], dict(plan.shots.neighbors)
    for (setting, k), group in groupby(plan.runs, lambda run: run.key[:2]):
        cell = list(group)
        if selector := selectors.get(setting):
            shots = [selection.select(setting, selector, plan.queries, k, run.seed) for run in cell]
            cell = cell[:1] if all(other == shots[0] for other in shots) else cell
            chosen |= {selection_key(run): own for run, own in zip(cell, shots, strict=False)}
        runs += cell
    inputs = {**plan.origin.inputs, **({NEIGHBORS: neighbors_label(plan.dataset)} if selection.neighbors else {})}
    return replace(
        plan, runs=tuple(runs), shots=replace(plan.shots, neighbors=chosen), origin=replace(plan.origin, inputs=inputs)
    )
