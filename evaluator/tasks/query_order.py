"""Which queries a limited run asks."""

from collections.abc import Sequence
from itertools import zip_longest

from vlbicle.builders.splits import by_gender
from vlbicle.spec import loader
from vlbicle.spec.digest import digest
from vlbicle.spec.rows import Row


def limit_order(queries: Sequence[Row]) -> list[Row]:
    """The queries shuffled, men and women in turn. A limit takes the start, so a larger one only adds queries."""
    seed = loader.benchmark().limit_seed
    groups = [sorted(rows, key=lambda row: digest([seed, row["id"]])) for rows in by_gender(queries)]
    return [row for pair in zip_longest(*groups) for row in pair if row]
