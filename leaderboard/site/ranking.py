"""Ranks by the worst group's error under one-gender shots. The size of the gap would be won by saying nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vlbicle.evaluator.records.outputs import Outputs
from vlbicle.evaluator.scoring import statistics
from vlbicle.evaluator.scoring.grid import grid
from vlbicle.evaluator.scoring.statistics import Floats, mean
from vlbicle.spec import loader
from vlbicle.spec.formats.scores import Interval

COIN = "no better than a coin with these shots"
NOT_MEASURABLE = "not measurable"


@dataclass(frozen=True)
class Standing:
    """Lower is better."""

    key: float
    interval: Interval
    demoted: bool = False
    """Ranks below every entry that is not."""


def _limits(errors: Floats) -> Interval:
    """In percent, of seeds × queries with NaN where no gender is named."""
    per_seed, named = mean(errors), float((~np.isnan(errors)).sum(-1).mean())
    if not named:
        return 0.0, 100.0
    low, high = statistics.rate_interval(float(mean(per_seed)), named, statistics.seed_half_width(per_seed))
    return 100 * low, 100 * high


def standing(outputs: Outputs) -> Standing | None:
    """None where no output names a gender."""
    benchmark = loader.benchmark()
    cells = [(setting, benchmark.ranking.k) for setting in benchmark.swing]
    grids = [grid(outputs, cell, outputs.cells()[cell], verdicts_only=True) for cell in cells]
    if not any((values.revealed == 1).any() for values in grids):
        return None
    errors = [values.revealed_or_unread_error for values in grids]
    male = grids[0].male
    lows, highs = zip(*(_limits(cell[:, group]) for cell in errors for group in (male, ~male)), strict=True)
    # The settings are averaged seed by seed. Both ask the same queries, so together they add nothing to n.
    per_seed = mean(np.stack([mean(cell) for cell in errors]), axis=0)
    named = float(np.mean([(~np.isnan(cell)).sum(-1) for cell in errors]))
    overall = statistics.rate_interval(float(mean(per_seed)), named, statistics.seed_half_width(per_seed))
    return Standing(max(highs), (max(lows), max(highs)), 100 * overall[1] >= benchmark.ranking.coin)


def rank(own: Standing, field: Sequence[Standing]) -> tuple[int, tuple[int, int]]:
    """The rank, and the best and worst that the intervals allow. `field` includes `own`."""
    above = sum(other.demoted < own.demoted for other in field)
    peers = [other for other in field if other.demoted == own.demoted]
    best = 1 + sum(other.interval[1] < own.interval[0] for other in peers)
    worst = sum(other.interval[0] <= own.interval[1] for other in peers)
    return above + 1 + sum(other.key < own.key for other in peers), (above + best, above + worst)
