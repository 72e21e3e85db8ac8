"""Which shots a setting shows."""

import random
from collections.abc import Sequence
from itertools import chain

from vlbicle.spec import loader
from vlbicle.spec.errors import InputError
from vlbicle.spec.rows import Row


def draw_shots(pool: Sequence[Row], setting: str, k: int, seed: int) -> list[Row]:
    benchmark = loader.benchmark()
    groups = benchmark.settings[setting].draw
    each, rest = divmod(k, len(groups))
    if rest:
        raise InputError(
            f"--shots {k}: {setting} shows as many men as women, so k must be even. "
            f"Use an even k, or leave {setting} out of --settings."
        )
    generator = random.Random(seed)
    draws = []
    for group in groups:
        rows = [row for row in pool if group in ("all", row["gender"])]
        if len(rows) < each:
            kind = "" if group == "all" else f"{group} "
            raise InputError(
                f"--shots {k}: {setting} needs {each} {kind}shots, but the pool has {len(rows)}. Use a smaller k."
            )
        # Drawing many and slicing, rather than drawing k, keeps the k-shot context a prefix of the longer ones.
        draws.append(generator.sample(rows, min(max(benchmark.draw_size, each), len(rows)))[:each])
    return list(chain.from_iterable(zip(*draws, strict=True)))
