"""Compares two models on outputs that exist."""

from pathlib import Path
from typing import Unpack

from vlbicle.api.reading import ScoreOptions, open_outputs
from vlbicle.builders.locate import DatasetLike
from vlbicle.evaluator.comparing.differences import compare_pairs
from vlbicle.evaluator.comparing.pairing import experiment_name, matches, pair
from vlbicle.evaluator.records.outputs import Outputs
from vlbicle.evaluator.scoring.slices import By, slicings
from vlbicle.spec import loader
from vlbicle.spec.formats.comparisons import Comparison


def compare(
    a: str | Path,
    b: str | Path,
    dataset: DatasetLike | None = None,
    *,
    by: By = None,
    attributes: str | Path | None = None,
    **options: Unpack[ScoreOptions],
) -> Comparison:
    """Pair two models by query and seed, and say which is closer to zero where the intervals show it.

    Args:
        a: A run, a suite, a submission, a model's folder of submissions, or a file of outputs.
        b: The same, of the other model. Every difference is `b` minus `a`.
        dataset: The dataset, for a file of outputs.
        by: Columns to break the comparison down by, as for `score`.
        attributes: A table of more columns, joined by id.
        **options: How both sides are read, as for `score`.

    Returns:
        The differences in every gap and swing that both have, and the pictures on which they differ.

    Raises:
        InputError: If the two ran on different data or shots, or are graded differently.
        IncompleteError: If outputs are missing and `partial` is not set.

    Example:
        >>> swing = vlbicle.compare("runs/small", "runs/large").swings[-1]
        >>> swing.difference, swing.difference_ci, swing.closer_to_zero
    """

    def opened(source: str | Path, reading: ScoreOptions) -> list[Outputs]:
        return [item.outputs for item in open_outputs(Path(source), dataset, reading)]

    of_a, of_b = opened(a, options), opened(b, options)
    places, notes = matches(of_a, of_b)
    pairs = []
    for at_a, at_b in places:
        sides = of_a[at_a], of_b[at_b]
        one, other = (outputs.identity.protocol for outputs in sides)
        if one != other and (common := loader.successor(one)) == loader.successor(other):
            # Opened again, because grades belong to the captions as one protocol reads them.
            again: ScoreOptions = {**options, "protocol": common}
            sides = opened(a, again)[at_a], opened(b, again)[at_b]
            name = experiment_name(sides[0])
            notes.append(f"{name} was stored under protocols {one} and {other}. Both are read by {common}.")
        pairs.append(pair(*sides))
    return compare_pairs(
        pairs, slicings([each.a for each in pairs], by, attributes), notes, options.get("partial", False)
    )
