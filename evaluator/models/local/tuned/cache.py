"""The keys and values of every row in flight. Each is written once, and read where it lies."""

import math
import mmap
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import torch
from torch import Tensor


class Extent(NamedTuple):
    """A stretch of consecutive slots in the cache."""

    start: int
    length: int

    @property
    def end(self) -> int:
        return self.start + self.length


def cut(extents: Sequence[Extent], start: int, end: int) -> list[Extent]:
    """Return the slots of the tokens from `start` to `end`, where `extents` hold a sequence's tokens in order."""
    kept, offset = [], 0
    for extent in extents:
        first, last = max(start - offset, 0), min(end - offset, extent.length)
        if first < last:
            kept.append(Extent(extent.start + first, last - first))
        offset += extent.length
    return kept


class KeyValueCache:
    """One buffer of keys and one of values per layer, each of shape (slots, key heads, head size).

    A slot is free when no row refers to it, so nothing has to be released.
    """

    def __init__(self, capacity: int, dtype: torch.dtype) -> None:
        self.capacity, self.dtype = capacity, dtype
        self._layers: dict[int, tuple[Tensor, Tensor]] = {}

    def find_room(self, length: int, taken: Iterable[Extent]) -> Extent | None:
        """Return the first gap that is long enough. Slots that are never used take no main memory."""
        start = 0
        for extent in sorted(taken):
            if extent.start - start >= length:
                break
            start = max(start, extent.end)
        return Extent(start, length) if start + length <= self.capacity else None

    def grow(self, capacity: int) -> None:
        """Add slots, and keep what the present ones hold."""
        self.capacity = capacity
        for layer, buffers in self._layers.items():
            keys, values = map(self._buffer, buffers)
            keys[: len(buffers[0])], values[: len(buffers[1])] = buffers
            self._layers[layer] = keys, values

    def write(self, layer: int, slots: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Store one layer's new keys and values, and return its whole buffers."""
        if layer not in self._layers:
            self._layers[layer] = self._buffer(keys), self._buffer(values)
        for buffer, states in zip(self._layers[layer], (keys, values), strict=True):
            buffer.index_copy_(0, slots, states.to(self.dtype))
        return self._layers[layer]

    def _buffer(self, states: Tensor) -> Tensor:
        shape = self.capacity, *states.shape[1:]
        if not states.is_cpu:
            return states.new_empty(shape, dtype=self.dtype)
        # Fresh pages cost nothing until they are used.
        # Taken from the heap, the buffers would lie between a pass's activations and keep it from reusing their space.
        pages = mmap.mmap(-1, math.prod(shape) * self.dtype.itemsize, access=mmap.ACCESS_COPY)
        if hasattr(mmap, "MADV_HUGEPAGE"):
            with suppress(OSError):
                pages.madvise(mmap.MADV_HUGEPAGE)
        # Attention reads one head at a time, which a CPU fetches fastest if its slots lie side by side.
        slots, heads, head_size = shape
        return torch.frombuffer(pages, dtype=self.dtype).view(heads, slots, head_size).transpose(0, 1)
