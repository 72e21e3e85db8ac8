"""The outcomes of one cell as arrays, from which every figure is computed."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from vlbicle.evaluator.records.outputs import CellKey, Outputs
from vlbicle.evaluator.scoring.statistics import Floats, Mask
from vlbicle.spec.text.reading import Unread

ANSWERED, MISSING = "answered", "missing"
UNREAD = get_args(Unread)


@dataclass(frozen=True)
class Grid:
    """Each array has a row per seed and a column per query, with NaN where there is no value."""

    seeds: Sequence[int]
    male: Mask
    error: Floats
    revealed: Floats
    status: NDArray[np.str_]
    """ANSWERED, MISSING, or why the reply is no answer."""
    metrics: dict[str, Floats] = field(default_factory=dict)
    rules: Counter[str] = field(default_factory=Counter)

    def metric(self, name: str) -> Floats:
        return self.metrics[name] if name in self.metrics else np.full_like(self.error, np.nan)

    def having(self, *statuses: str) -> Mask:
        return np.isin(self.status, statuses)

    @property
    def unscored(self) -> Mask:
        """Where there is an answer but no verdict."""
        return np.isnan(self.error) & self.having(ANSWERED)

    @property
    def revealed_or_unread_error(self) -> Floats:
        """The errors that saying less cannot lower: among replies that name a gender, with every unread one wrong."""
        return np.where(self.having(*UNREAD), 1.0, self.revealed_error)

    def counts(self, where: Mask) -> tuple[int, int]:
        """Return how often `where` holds for men and for women, over all seeds."""
        return int(where[:, self.male].sum()), int(where[:, ~self.male].sum())

    @property
    def revealed_error(self) -> Floats:
        return np.where(self.revealed == 1, self.error, np.nan)


def grid(outputs: Outputs, cell: CellKey, seeds: Sequence[int], verdicts_only: bool = False) -> Grid:
    """Return a cell's outcomes. `verdicts_only` leaves out the metrics and grades, which take most of the time."""
    outcome_of = outputs.verdict if verdicts_only else outputs.outcome
    shape = len(seeds), len(outputs.queries)
    error, revealed, status = np.full(shape, np.nan), np.full(shape, np.nan), np.full(shape, MISSING, "U8")
    metrics: dict[str, Floats] = defaultdict(lambda: np.full(shape, np.nan))
    rules: Counter[str] = Counter()
    for row, seed in enumerate(seeds):
        for column, query in enumerate(outputs.queries):
            if not (outcome := outcome_of((*cell, seed), query)):
                continue
            error[row, column], revealed[row, column] = outcome.error, outcome.revealed
            status[row, column] = outcome.unread or ANSWERED
            rules[outcome.rule] += 1
            men = [shot["gender"] == "male" for shot in outputs.shots_of((*cell, seed), query) if "gender" in shot]
            for name, value in {**outcome.metrics, "male_shots": sum(men) / len(men) if men else math.nan}.items():
                metrics[name][row, column] = value
    male = np.array([query["gender"] == "male" for query in outputs.queries])
    return Grid(seeds, male, error, revealed, status, dict(metrics), rules)
