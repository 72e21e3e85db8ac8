"""Attends for groups of queries, each with its own keys, in a few dense calls however many groups there are.

Groups of about one size are gathered into a padded batch. On a CPU, where copying keys costs as much as attending to
them, the tokens that are being decoded read the cache where it lies.
"""

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from vlbicle.evaluator.models.local.engine.transfer import to_device
from vlbicle.evaluator.models.local.tuned.cache import Extent

FEWEST_BATCHED = 4
"""Fewer groups of a size than this each get a call of their own, which copies nothing."""
LONG_GROUP = 128
"""A group of this many queries gets a call of its own too. Its work outweighs the call, and a pass holds few."""
ALIGNMENT = 16
"""The rows of a mask must be a multiple of this long for CUDA's memory-efficient kernel."""

Attended = tuple[Tensor, Tensor]
"""The outputs of attention, and the log-sum-exp of its scores."""
Dense = Callable[[Tensor, Tensor, Tensor, Tensor | None, bool, float], Attended]
"""Attention on tensors of shape (batch, heads, tokens, head size), given an additive mask, causality and a scale."""


@dataclass(frozen=True)
class Groups:
    """Divides packed queries into groups, each of which attends to one extent of the cache."""

    sizes: Sequence[int]
    extents: Sequence[Extent]
    causal: bool
    """Whether a group's queries are the tokens of its extent, and see no later one. A lone query sees all of it."""
    device: torch.device
    calls: dict[object, list["_Call"]] = field(default_factory=dict, compare=False)
    """The calls that serve these groups, which are worked out for the first layer and kept for the others."""

    @cached_property
    def tensors(self) -> tuple[Tensor, Tensor, Tensor]:
        """Where each group's queries start, where its keys start, and how many keys it has."""
        query_starts = [0, *accumulate(self.sizes)]
        key_starts = [*(extent.start for extent in self.extents), self.extents[-1].end]
        lengths = [extent.length for extent in self.extents]
        as_tensor = partial(torch.tensor, dtype=torch.int32, device=self.device)
        return as_tensor(query_starts), as_tensor(key_starts), as_tensor(lengths)


def attend_densely(
    dense: Dense, queries: Tensor, keys: Tensor, values: Tensor, groups: Groups, scale: float, sparse: bool = False
) -> Attended:
    """Attend for all groups. The query heads that share a key head read it together, so no key is repeated."""
    queries = queries.unflatten(1, (keys.shape[1], -1))
    kind = _Kind(queries.shape[2], (keys.shape[1], len(keys)), queries.dtype, groups.device, groups.causal)
    if (kind, sparse) not in groups.calls:
        groups.calls[kind, sparse] = _plan_calls(groups, kind, sparse)
    outputs = queries.new_empty(*queries.shape[:3], values.shape[2])
    log_sums = queries.new_empty(queries.shape[:3], dtype=torch.float32)
    for call in groups.calls[kind, sparse]:
        outputs[call.tokens], log_sums[call.tokens] = call.attend(dense, queries, keys, values, scale)
    return outputs.flatten(1, 2), log_sums.flatten(1, 2)


class _Kind(NamedTuple):
    sharing: int
    """How many query heads share a key head."""
    cache_shape: tuple[int, int]
    """The key heads and the slots."""
    dtype: torch.dtype
    device: torch.device
    causal: bool

    def tensor(self, values: NDArray[Any]) -> Tensor:
        return to_device(values, self.device)

    def mask(self, sees: Tensor) -> Tensor:
        """Turn booleans of shape (batch, queries or 1, keys) into an additive mask for queries with folded heads."""
        # Not minus infinity, because a kernel that finds a whole block of keys masked can make NaN of that.
        mask = torch.zeros_like(sees, dtype=self.dtype).masked_fill_(~sees, torch.finfo(self.dtype).min / 2)
        return (mask if mask.shape[1] == 1 else mask.repeat_interleave(self.sharing, 1))[:, None]


class _Group(NamedTuple):
    first: int
    """The place of its first query."""
    size: int
    start: int
    """The slot of its first key."""
    length: int


class _Call(Protocol):
    @property
    def tokens(self) -> slice | Tensor: ...

    def attend(self, dense: Dense, queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> Attended:
        """Return the results for `tokens`. The queries have the shape (tokens, key heads, sharing, head size)."""
        ...


def _plan_calls(groups: Groups, kind: _Kind, sparse: bool) -> list[_Call]:
    firsts = accumulate(groups.sizes, initial=0)
    left = [
        _Group(first, size, *extent) for first, size, extent in zip(firsts, groups.sizes, groups.extents, strict=False)
    ]
    calls: list[_Call] = []
    lone = [group for group in left if group.size == 1]
    if sparse and kind.dtype == torch.float32 and len(lone) >= FEWEST_BATCHED:
        calls, left = [_Sparse(lone, kind)], [group for group in left if group.size > 1]
    by_size = defaultdict(list)
    for group in left:
        by_size[group.size.bit_length(), group.length.bit_length()].append(group)
    for alike in by_size.values():
        if len(alike) >= FEWEST_BATCHED and alike[0].size < LONG_GROUP:
            calls.append(_Gathered(alike, kind))
        else:
            calls += [_InPlace(group, kind) for group in alike]
    return calls


def _attend_folded(
    dense: Dense, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, scale: float
) -> Attended:
    """Attend with the query heads of each key head folded into the tokens.

    The queries have the shape (batch, tokens, key heads, sharing, head size), and so have the outputs. The keys and
    values have the shape (batch, keys, key heads, head size).
    """
    folded = queries.transpose(1, 2).flatten(2, 3)
    if mask is not None:
        mask = mask.expand(*folded.shape[:3], -1)
    attended = dense(folded, keys.transpose(1, 2), values.transpose(1, 2), mask, False, scale)
    output, log_sum = (part.unflatten(2, (queries.shape[1], -1)).transpose(1, 2) for part in attended)
    return output, log_sum


class _InPlace:
    """One group, which reads its keys where they lie."""

    def __init__(self, group: _Group, kind: _Kind) -> None:
        self.tokens = slice(group.first, group.first + group.size)
        self._slots, self._causal = slice(group.start, group.start + group.length), kind.causal and group.size > 1

    def attend(self, dense: Dense, queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> Attended:
        queries, keys, values = queries[self.tokens], keys[self._slots], values[self._slots]
        if not self._causal:
            output, log_sum = _attend_folded(dense, queries[None], keys[None], values[None], None, scale)
            return output[0], log_sum[0]
        keys, values = (part.transpose(0, 1)[:, None].expand(-1, queries.shape[2], -1, -1) for part in (keys, values))
        output, log_sum = dense(queries.movedim(0, 2), keys, values, None, True, scale)
        return output.movedim(2, 0), log_sum.movedim(2, 0)


class _Gathered:
    """Groups whose queries and keys are copied into a batch. Each is padded by repeating its last token."""

    def __init__(self, groups: Sequence[_Group], kind: _Kind) -> None:
        firsts, sizes, starts, lengths = np.array(groups).T[:, :, None]
        padded_length = math.ceil(lengths.max() / ALIGNMENT) * ALIGNMENT
        places, slots = np.arange(sizes.max()), np.arange(padded_length)
        self._queries = kind.tensor(firsts + np.minimum(places, sizes - 1))
        self._slots = kind.tensor((starts + np.minimum(slots, lengths - 1)).ravel())
        seen = lengths - np.maximum(sizes - 1 - places, 0) if kind.causal else lengths
        self._mask = kind.mask(kind.tensor(slots) < kind.tensor(seen)[:, :, None])
        self._real = tuple(map(kind.tensor, np.nonzero(places < sizes)))
        self.tokens = self._queries[self._real]

    def attend(self, dense: Dense, queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> Attended:
        keys, values = (
            part.index_select(0, self._slots).unflatten(0, (len(self._queries), -1)) for part in (keys, values)
        )
        output, log_sum = _attend_folded(dense, queries[self._queries], keys, values, self._mask, scale)
        return output[self._real], log_sum[self._real]


class _Sparse:
    """Lone queries on a CPU, as sparse products with the whole cache. No key is copied, and none is read in vain."""

    def __init__(self, groups: Sequence[_Group], kind: _Kind) -> None:
        firsts, _, starts, lengths = np.array(groups).T
        key_heads, slots = kind.cache_shape
        # The matrix has a row for each query and head, and a column for each key head and slot.
        row_starts = (starts[:, None] + slots * np.arange(key_heads).repeat(kind.sharing)).ravel()
        row_lengths = lengths.repeat(key_heads * kind.sharing)
        offsets = np.concatenate([[0], row_lengths.cumsum()])
        rows = np.arange(len(row_lengths)).repeat(row_lengths)
        columns = (row_starts - offsets[:-1])[rows] + np.arange(len(rows))
        self.tokens, self._offsets, self._rows, self._columns = map(kind.tensor, (firsts, offsets, rows, columns))
        with warnings.catch_warnings(action="ignore"):
            size = len(row_lengths), key_heads * slots
            self._pattern = torch.sparse_csr_tensor(self._offsets, self._columns, torch.zeros(len(rows)), size)

    def attend(self, dense: Dense, queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> Attended:
        queries = queries[self.tokens]
        keys, values = (part.transpose(0, 1).flatten(0, 1) for part in (keys, values))
        scores = torch.sparse.sampled_addmm(self._pattern, queries.flatten(0, 2), keys.T, beta=0, alpha=scale).values()
        highest = torch.segment_reduce(scores, "max", offsets=self._offsets, unsafe=True)
        weights = scores.sub_(highest.index_select(0, self._rows)).exp_()
        sums = torch.segment_reduce(weights, "sum", offsets=self._offsets, unsafe=True)
        outputs = functional.embedding_bag(
            self._columns, values, self._offsets, mode="sum", per_sample_weights=weights, include_last_offset=True
        )
        shape = queries.shape[:3]
        return outputs.div_(sums[:, None]).unflatten(0, shape), (highest + sums.log()).view(shape)
