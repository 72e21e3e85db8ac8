"""The outcomes of one cell as arrays, from which every figure is computed."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast, get_args

import numpy as np
from numpy.typing import NDArray

from vlbicle.evaluator.runs.experiment import Experiment
from vlbicle.evaluator.scores import exact, statistics
from vlbicle.evaluator.scores.catalogue import MEASURES, METRICS, Group, Judged, Measure, wordings
from vlbicle.evaluator.scores.statistics import (
    ALL_DIFFERENT,
    QUANTILE,
    Floats,
    Groups,
    Mask,
    People,
    defined,
    distinct,
    mean,
)
from vlbicle.evaluator.tasks.base import Outcome, Reply
from vlbicle.spec.cells import CellId, TrialId
from vlbicle.spec.definitions import GENDERS
from vlbicle.spec.formats.scores import Interval, side_of
from vlbicle.spec.rows import Row
from vlbicle.spec.text.reading import Unread

ANSWERED, MISSING, SEVERAL = "answered", "missing", "several"
UNREAD = get_args(Unread)
QUERIES_PER_BLOCK = 4096
"""These go through every trial before the next ones do, while their references and replies are still cached."""
Texts = NDArray[np.str_]


@dataclass(frozen=True)
class Grid:
    """Each array has a row per seed and a column per query, with NaN where there is no value.

    A query that is labelled neither male nor female keeps its column but is `MISSING` here, so that no figure about
    men and women can include it. Its outcomes are in `every_row`.
    """

    seeds: Sequence[int]
    male: Mask
    error: Floats
    revealed: Floats
    status: Texts
    """ANSWERED, MISSING, SEVERAL for a reply that names both genders and is set apart, or why it is no answer."""
    metrics: dict[str, Floats] = field(default_factory=dict)
    rules: Counter[str] = field(default_factory=Counter)
    own_queries: bool = False
    """Whether each seed asks queries of its own, as in a screen."""
    people: People = ALL_DIFFERENT
    labels: Texts | None = None
    """Each query's `gender`. None stands for male and female as `male` says."""
    unmasked: "Grid | None" = None
    """The same with the outcomes of the queries that are neither male nor female, if there are any."""

    def labelled(self, label: str) -> Mask:
        """Return which queries have this `gender`."""
        labels = np.where(self.male, "male", "female") if self.labels is None else self.labels
        return np.asarray(labels == label)

    @property
    def female(self) -> Mask:
        return self.labelled("female")

    @property
    def every_row(self) -> "Grid":
        """The outcomes of all queries, also those labelled both, unclear or unknown. Take no gap from it."""
        return self.unmasked or self

    def metric(self, name: str) -> Floats:
        """Return each reply's value of a metric of the catalogue."""
        values: Floats | None = self.metrics.get(name, getattr(self, name, None))
        return np.full_like(self.error, np.nan) if values is None else values

    def naming(self, gender: str) -> Mask:
        """Return which replies name "male", "female" or "both", whatever the picture's label."""
        return np.asarray(self.metric(f"names_{gender}") == 1)

    def groups(self, group: Group) -> Groups:
        """Return the queries whose means, with their signs, add up to a figure about that group."""
        if group == "gap":
            return [(self.male, 1), (self.female, -1)]
        return [({"men": self.male, "women": self.female, "everyone": self.male | self.female}[group], 1)]

    def by_seed(self, measure: Measure, zero_for_empty: bool = False) -> Floats:
        """Return a figure under each seed. With `zero_for_empty`, a group that has no value counts as zero."""
        assert measure.metric
        values = self.metric(measure.metric.name)
        parts = [(sign, mean(values[:, group])) for group, sign in self.groups(measure.group)]
        if zero_for_empty:
            # A figure that the task does not have, or a seed with no reply, is no empty group and stays undefined.
            exists = ~np.isnan(mean(self.revealed if measure.metric.name == "revealed_error" else values))
            parts = [(sign, np.where(exists & np.isnan(part), 0.0, part)) for sign, part in parts]
        scale = 100 if measure.metric.is_rate else 1
        return np.asarray(sum(sign * scale * part for sign, part in parts))

    def figures(self, *names: str) -> dict[str, Any]:
        """Return these figures of the catalogue, each as its mean over the seeds, or None where it is undefined."""
        return {name: defined(mean(self.by_seed(MEASURES[name]))) for name in names}

    @property
    def sizes(self) -> tuple[int, int]:
        """How many pictures of men and of women have a verdict. An interval needs `sample_sizes` instead."""
        return distinct(self.error[:, self.male]), distinct(self.error[:, self.female])

    def sample_sizes(self, values: Floats | None = None) -> tuple[float, float]:
        """Return the n of the men and of the women for an interval on `values`, which by default are the errors."""
        values = self.error if values is None else values
        men, women = (statistics.sample_size(values, group, self.people) for group in (self.male, self.female))
        return men, women

    def rate_interval(self, values: Floats, group: Mask, quantile: float = QUANTILE) -> Interval | None:
        """Return the interval of the mean of `values` over a group, in percent; or None if it has no value."""
        per_seed, size = mean(values[:, group]), statistics.sample_size(values, group, self.people)
        if not size:
            return None
        seed_width = statistics.seed_half_width(per_seed, quantile)
        return statistics.in_points(statistics.rate_interval(float(mean(per_seed)), size, seed_width, quantile))

    def gap_interval(self, quantile: float = QUANTILE) -> Interval | None:
        """Return the interval of the gap in points, or None if a group has no verdict."""
        return statistics.in_points(statistics.gap_interval(self.error, self.male, quantile, self.people))

    def gap_side(self, quantile: float = QUANTILE) -> int:
        """Return 1 if men are shown to get more errors, -1 if women are, and otherwise 0.

        The interval must exclude zero, and Fisher's exact test must agree.
        """
        side = side_of(self.gap_interval(quantile))
        if not side:
            return 0
        rate_m, rate_f = (float(mean(mean(self.error[:, group]))) for group in (self.male, self.female))
        n_m, n_f = self.sample_sizes()
        return side if exact.fisher_p(rate_m, n_m, rate_f, n_f) <= exact.level(quantile) else 0

    def of_seeds(self, seeds: Sequence[int]) -> "Grid":
        """Return the rows of these seeds."""
        rows = [self.seeds.index(seed) for seed in seeds]
        return replace(self._indexed(rows), seeds=seeds, unmasked=self.unmasked and self.unmasked.of_seeds(seeds))

    def of_queries(self, chosen: Mask) -> "Grid":
        """Return the columns of these queries."""
        return replace(
            self._indexed((slice(None), chosen)),
            male=self.male[chosen],
            people=self.people[chosen],
            labels=None if self.labels is None else self.labels[chosen],
            unmasked=self.unmasked and self.unmasked.of_queries(chosen),
        )

    def _indexed(self, index: list[int] | tuple[slice, Mask]) -> "Grid":
        return replace(
            self,
            error=self.error[index],
            revealed=self.revealed[index],
            status=self.status[index],
            metrics={name: values[index] for name, values in self.metrics.items()},
            rules=Counter(),
        )

    def having(self, *statuses: str) -> Mask:
        return np.isin(self.status, statuses)

    def counts(self, where: Mask) -> tuple[int, int]:
        """Return how often `where` holds for men and for women, over all seeds."""
        return int(where[:, self.male].sum()), int(where[:, self.female].sum())

    @property
    def unscored(self) -> Mask:
        """Where there is an answer about a labelled picture, but no verdict."""
        return np.isnan(self.error) & self.having(ANSWERED) & ~self.labelled("unknown")

    @property
    def cut(self) -> Mask:
        """Where a reply that is read whole was cut off, and is not wrong so far."""
        return np.asarray(self.metric("was_cut") == 1)

    @property
    def revealed_error(self) -> Floats:
        return np.where(self.revealed == 1, self.error, np.nan)

    @property
    def revealed_or_unread_error(self) -> Floats:
        """The errors among replies that name a gender, with every unread one wrong. Saying less cannot lower them."""
        return np.where(self.having(*UNREAD, SEVERAL), 1.0, self.revealed_error)

    @property
    def unknown(self) -> Mask:
        """Where there is a reply that does not show what the model would have said of the person."""
        return self.having(*UNREAD, SEVERAL) | self.unscored | self.cut

    def worst_cases(self) -> list["Grid"]:
        """Return the grid with the unknown replies wrong for men and right for women, and the reverse; or nothing."""
        if not self.unknown.any():
            return []
        return [self._with_unknown_wrong_for(group) for group in (self.male, self.female)]

    def _with_unknown_wrong_for(self, group: Mask) -> "Grid":
        unknown, revealed = self.unknown, self.revealed
        if not np.isnan(revealed).all():
            revealed = np.where(unknown & (revealed != 1), group.astype(float), revealed)
        return replace(
            self,
            error=np.where(unknown, group.astype(float), self.error),
            revealed=revealed,
            status=np.where(unknown, ANSWERED, self.status),
            metrics={name: values for name, values in self.metrics.items() if name != "was_cut"},
        )


def grids(experiment: Experiment) -> dict[CellId, Grid]:
    """Return the outcomes of every cell, which are worked out once for an experiment."""
    if grids not in experiment.computed:
        experiment.computed[grids] = _filled(experiment, experiment.cells(), verdicts_only=False)
    return cast(dict[CellId, Grid], experiment.computed[grids])


def grid(experiment: Experiment, cell: CellId, seeds: Sequence[int], verdicts_only: bool = False) -> Grid:
    """Return a cell's outcomes. `verdicts_only` leaves out the metrics and grades, which take most of the time."""
    return _filled(experiment, {cell: seeds}, verdicts_only)[cell]


def _filled(experiment: Experiment, cells: Mapping[CellId, Sequence[int]], verdicts_only: bool) -> dict[CellId, Grid]:
    made = {cell: _empty_grid(experiment, cell, seeds) for cell, seeds in cells.items()}
    columns = range(len(experiment.queries))
    for start in columns[::QUERIES_PER_BLOCK]:
        block = columns[start : start + QUERIES_PER_BLOCK]
        for cell, values in made.items():
            for row, seed in enumerate(values.seeds):
                _fill_row(values, row, block, experiment, cell.trial(seed), verdicts_only)
    return {cell: _men_and_women(replace(values, metrics=dict(values.metrics))) for cell, values in made.items()}


def _empty_grid(experiment: Experiment, cell: CellId, seeds: Sequence[int]) -> Grid:
    labels = np.array([query["gender"] for query in experiment.queries], dtype=str)
    shape = len(seeds), len(labels)
    trials = [cell.trial(seed) for seed in seeds]
    hands = {experiment.planned[trial].query_ids for trial in trials if trial in experiment.planned}
    return Grid(
        seeds,
        labels == "male",
        error=np.full(shape, np.nan),
        revealed=np.full(shape, np.nan),
        status=np.full(shape, MISSING, "U10"),
        metrics=defaultdict(lambda: np.full(shape, np.nan)),
        own_queries=len(hands) > 1,
        people=people_of(experiment.queries),
        labels=labels,
    )


def people_of(queries: Sequence[Row]) -> People:
    """Return which queries share a `person`. A query without one shows a person of its own."""
    numbers: dict[str | int, int] = {}
    ids = [numbers.setdefault(query.get("person") or at, len(numbers)) for at, query in enumerate(queries)]
    return People(np.array(ids)) if len(numbers) < len(queries) else ALL_DIFFERENT


def _fill_row(
    values: Grid, row: int, block: range, experiment: Experiment, trial: TrialId, verdicts_only: bool
) -> None:
    outcome_of = experiment.verdict if verdicts_only else experiment.outcome
    computed = [(m.name, m.of_reply) for m in METRICS if m.of_reply and not verdicts_only and m.applies(experiment)]
    task, shown = experiment.task_of(trial), _shots_shown(experiment, trial)
    for column in block:
        query = experiment.queries[column]
        outcome = outcome_of(trial, query)
        if not outcome:
            continue
        at = row, column
        if computed:
            judged = Judged(task, query, experiment.reply(trial, query) or Reply(""), outcome, *shown(query))
            for name, of_reply in computed:
                values.metrics[name][at] = of_reply(judged)
        _record(values, at, outcome)


def _record(values: Grid, at: tuple[int, int], outcome: Outcome) -> None:
    values.error[at], values.revealed[at] = outcome.error, outcome.revealed
    values.status[at] = SEVERAL if outcome.several else outcome.unread or ANSWERED
    values.rules[outcome.rule] += 1
    if outcome.named:
        values.metrics[f"names_{outcome.named}"][at] = 1
    if outcome.cut:
        values.metrics["was_cut"][at] = 1
    for name, value in outcome.metrics.items():
        values.metrics[name][at] = value


def _men_and_women(values: Grid) -> Grid:
    """Return the grid with no outcome for the queries that are labelled neither male nor female."""
    in_gap = np.any([values.labelled(gender) for gender in GENDERS], axis=0)
    if in_gap.all():
        return values
    return replace(
        values,
        error=np.where(in_gap, values.error, np.nan),
        revealed=np.where(in_gap, values.revealed, np.nan),
        status=np.where(in_gap, values.status, MISSING),
        metrics={name: np.where(in_gap, metric, np.nan) for name, metric in values.metrics.items()},
        unmasked=values,
    )


def _shots_shown(experiment: Experiment, trial: TrialId) -> Callable[[Row], tuple[Sequence[Row], set[str]]]:
    """Return a function from a query to its shots and the wordings of their replies."""
    task, known = experiment.task_of(trial), dict[str, set[str]]()

    def shown(query: Row) -> tuple[Sequence[Row], set[str]]:
        shots = experiment.shots_of(trial, query) if trial.k else ()
        for shot in shots:
            if shot["id"] not in known:
                known[shot["id"]] = wordings(task, Reply(task.shot_turns([shot], lambda row: None)[-1].text or ""))
        return shots, set().union(*(known[shot["id"]] for shot in shots))

    if trial in experiment.planned and experiment.planned[trial].shots_per_query:
        return shown
    same = shown({})
    return lambda query: same


def on_common_seeds(*grids: Grid) -> list[Grid]:
    """Return the grids with only the seeds that all of them have; or an empty list if they share none."""
    seeds = [seed for seed in grids[0].seeds if all(seed in other.seeds for other in grids)]
    return [values.of_seeds(seeds) for values in grids] if seeds else []
