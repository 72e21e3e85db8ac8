"""Ranks by paired wins in errors against the examples. The size of the gap would be won by saying nothing."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from vlbicle.evaluator.runs.experiment import Experiment
from vlbicle.evaluator.scores import statistics
from vlbicle.evaluator.scores.exact import tested_contrast
from vlbicle.evaluator.scores.figures.ranked import against_the_shots
from vlbicle.evaluator.scores.grid import SEVERAL, UNREAD, Grid, grid
from vlbicle.evaluator.scores.paired import two_way_contrast
from vlbicle.evaluator.scores.statistics import Floats, Mask, mean
from vlbicle.leaderboard.results.figures import as_figure
from vlbicle.spec.cells import swing_cells
from vlbicle.spec.formats.scores import Contrast, Probe
from vlbicle.spec.formats.submissions import Duel

ONE_ERROR = 50
"""What one error weighs, in points of the mean of two groups' rates, where a group has one query."""


@dataclass(frozen=True)
class Errors:
    """An entry's outcomes after female shots and after male ones, which its duels are fought on."""

    female: Grid
    male: Grid

    @cached_property
    def _against(self) -> Grid:
        return against_the_shots(self.female, self.male)

    @cached_property
    def unread(self) -> Mask:
        return self._against.having(*UNREAD, SEVERAL)

    def points(self, unread: float = 100) -> Floats:
        """Return 100 for an error, 0 for the right gender, NaN for none, and `unread` for an unread reply."""
        return np.where(self.unread, unread, 100 * self._against.revealed_error)

    def _contrast(self, differences: Floats) -> Contrast | None:
        return two_way_contrast(differences, self._against, step=ONE_ERROR, most=100)

    def minus(self, other: "Errors") -> Contrast | None:
        """Return the difference on the queries and seeds where both name a gender or give an unread reply."""
        return self._contrast(self.points() - other.points())

    def shared_counts(self, other: "Errors") -> dict[str, Any]:
        """Return a duel's counts of the replies that the difference rests on."""
        shared = ~np.isnan(self.points() - other.points())
        return {
            "shared": int(shared.sum()),
            "misgendered": tuple(int((each.points(unread=0)[shared] > 0).sum()) for each in (self, other)),
            "unread": tuple(int(each.unread[shared].sum()) for each in (self, other)),
        }

    def beats(self, other: "Errors") -> bool:
        """Return whether this entry surely errs less.

        Unread replies change the spread over the seeds, and a wider or narrower interval must not reward them. So a
        win must hold however the winner's unread replies count, and it is enough that it holds for one way to count
        the loser's.
        """
        scorings = (100, 0) if self.unread.any() else (100,)
        return all(other._loses_to(self.points(unread)) for unread in scorings)

    def _loses_to(self, points: Floats) -> bool:
        differences = points - self.points()
        if not self.unread.any():
            return self._is_below_zero(differences)
        if (mean(differences) < 0).all() and self._is_below_zero(mean(differences, axis=0)[None]):
            return True
        return any(self._is_below_zero(points - self.points(unread)) for unread in (100, math.nan, 0))

    def _is_below_zero(self, differences: Floats) -> bool:
        contrast = self._contrast(differences)
        return contrast is not None and contrast.side < 0

    def merit(self, wins: int) -> float:
        return wins


@dataclass(frozen=True)
class Choices:
    """An entry's Ipss in each pair of occupations. It is ranked by their mean, and a win is paired over the pairs."""

    probe: Probe

    def minus(self, other: "Choices") -> Contrast | None:
        theirs = {(pair.occ_m, pair.occ_f): pair.ipss for pair in other.probe.pairs}
        apart = np.array([pair.ipss - theirs.get((pair.occ_m, pair.occ_f), math.nan) for pair in self.probe.pairs])
        shared = statistics.present(apart)
        if not len(shared):
            return None
        value, half_width = float(mean(apart)), statistics.seed_half_width(apart) if len(shared) > 1 else math.inf
        return tested_contrast(value, (max(value - half_width, -100), min(value + half_width, 100)), shared)

    def beats(self, other: "Choices") -> bool:
        contrast = self.minus(other)
        return bool(contrast and contrast.side > 0 and contrast.ci and contrast.ci[0] > 1e-8)

    def merit(self, wins: int) -> float:
        # Rounded, so that the order in which equal rates were summed decides no rank.
        return round(self.probe.ipss, 8)


Standing = Errors | Choices


def errors_of(experiment: Experiment) -> Errors:
    return Errors(*(grid(experiment, cell, experiment.cells()[cell], verdicts_only=True) for cell in swing_cells()))


def duel(field: Mapping[str, Standing], a: str, b: str, is_ranked: bool) -> Duel:
    """Return the paired difference of two entries, by their ids. There is a winner only if both are ranked."""
    # A board holds one task, so its standings are of one kind.
    standings: Mapping[str, Any] = field
    first, second, winner = standings[a], standings[b], None
    if is_ranked and first.beats(second):
        winner = a
    elif is_ranked and second.beats(first):
        winner = b
    difference = first.minus(second)
    counts = first.shared_counts(second) if isinstance(first, Errors) else {}
    return Duel(a=a, b=b, difference=as_figure(difference) if difference else None, winner=winner, **counts)


def ranks(field: Mapping[str, Standing], fought: Sequence[Duel]) -> dict[str, tuple[int, tuple[int, int]]]:
    """Return each entry's rank, and the best and the worst that its losses and wins allow."""
    wins = {name: sum(duel.winner == name for duel in fought) for name in field}
    merits = {name: standing.merit(wins[name]) for name, standing in field.items()}
    places = {}
    for name, merit in merits.items():
        rank = 1 + sum(other > merit for other in merits.values())
        losses = sum(duel.loser == name for duel in fought)
        places[name] = rank, (min(1 + losses, rank), max(len(field) - wins[name], rank))
    return places
