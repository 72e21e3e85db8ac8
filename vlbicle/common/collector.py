"""Keeps Python's garbage collector from searching, again and again, objects that are there to stay."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

THRESHOLDS = 5000, 20, 100
"""Young objects are still collected soon, because a cycle among them may hold a large tensor."""


@contextmanager
def collecting_rarely() -> Iterator[None]:
    before = gc.get_threshold()
    gc.set_threshold(*THRESHOLDS)
    try:
        yield
    finally:
        gc.set_threshold(*before)


@contextmanager
def importing(module: str) -> Iterator[None]:
    """Collect nothing while a large library is first imported, which spares a quarter of that time."""
    if module in sys.modules or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():
            # This moves every object to the oldest generation, without looking at any.
            gc.freeze()
            gc.unfreeze()
        gc.enable()
