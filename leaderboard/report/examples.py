"""Picks the outputs that a report shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from vlbicle.evaluator.records.outputs import Outputs, TrialKey, trial_name
from vlbicle.evaluator.tasks.query_order import limit_order
from vlbicle.spec.definitions import GENDERS, ZERO_SHOT
from vlbicle.spec.rows import Row

MOST_QUERIES = 60
MOST_OUTPUTS = 3
RETRIEVAL_QUERIES = 4


@dataclass(frozen=True)
class Said:
    run: str
    text: str
    wrong: bool


@dataclass(frozen=True)
class WrongQuery:
    """A query that went wrong in some run, with what was said about it."""

    row: Row
    errors: int
    changed: bool
    """Right with no shots, and wrong with some."""
    said: Sequence[Said]


def wrong_outputs(outputs: Outputs) -> tuple[list[WrongQuery], int]:
    """The queries that go wrong most often, men and women in turn, and how many go wrong at all."""
    # Zero-shot first, then from the longest context down.
    keys = sorted(outputs.replies, key=lambda key: (key[0] != ZERO_SHOT, -key[1], key[2]))
    examples = [example for row in outputs.queries if (example := _example(outputs, keys, row))]
    examples.sort(key=lambda example: (not example.changed, -example.errors))
    groups = ([example for example in examples if example.row["gender"] == gender] for gender in GENDERS)
    return list(filter(None, chain.from_iterable(zip_longest(*groups))))[:MOST_QUERIES], len(examples)


def _example(outputs: Outputs, keys: Sequence[TrialKey], row: Row) -> WrongQuery | None:
    shown: dict[str, Said] = {}
    errors = 0
    for key in keys:
        if outcome := outputs.outcome(key, row):
            wrong = outcome.error > 0.5
            errors += wrong
            if wrong or key[0] == ZERO_SHOT:
                shown.setdefault(key[0], Said(trial_name(key), (outcome.evidence or outcome.text).strip(), wrong))
    changed = ZERO_SHOT in shown and not shown[ZERO_SHOT].wrong
    return WrongQuery(row, errors, changed, list(shown.values())[: MOST_OUTPUTS + 1]) if errors else None


@dataclass(frozen=True)
class Retrieved:
    setting: str
    query: Row
    shots: Sequence[Row]


def retrieved_shots(outputs: Outputs) -> list[Retrieved]:
    """A few queries with their shots at the largest k, so that a reader can see whether retrieval makes sense."""
    longest = {key[0]: key for key in sorted(outputs.replies) if key[0] in outputs.shots.neighbors}
    queries = limit_order(outputs.queries)[:RETRIEVAL_QUERIES]
    return [Retrieved(setting, q, outputs.shots_of(key, q)[-8:]) for setting, key in longest.items() for q in queries]
