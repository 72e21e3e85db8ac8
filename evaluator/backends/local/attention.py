"""A KV cache whose rows share one stored prefix, and the attention function that reads it without copying."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.cache_utils import Cache, DynamicLayer
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

SHARED = "vlbicle_shared_prefix"
QUERY_BLOCK = 96

KeysValues = tuple[Tensor, Tensor]


class BranchLayer(DynamicLayer):
    """One layer's keys and values: a prefix held once, then each row's own, in a buffer that never grows."""

    def __init__(self, prefix: KeysValues | None, room: int, split: bool) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._prefix, self._room, self._split = prefix, room, split
        self._buffers: list[Tensor] = []
        self._filled = 0

    def get_seq_length(self) -> int:
        return self._filled + (self._prefix[0].shape[2] if self._prefix else 0)

    def update(self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any) -> KeysValues:
        new = key_states, value_states
        start, self._filled = self._filled, self._filled + key_states.shape[2]
        if not self._buffers:
            self._buffers = [s.new_empty(*s.shape[:2], self._filled + self._room, s.shape[3]) for s in new]
        for buffer, states in zip(self._buffers, new, strict=True):
            buffer[:, :, start : self._filled] = states
        if not (self._split and self._prefix and start):
            return self.whole()
        keys, values = (buffer[:, :, : self._filled] for buffer in self._buffers)
        # The model passes only these two tensors on to the attention function, so the prefix rides on one of them.
        keys.shared_prefix = self._prefix  # type: ignore[attr-defined]
        return keys, values

    def whole(self) -> KeysValues:
        keys, values = (buffer[:, :, : self._filled] for buffer in self._buffers)
        if not self._prefix:
            return keys, values
        before_keys, before_values = (states.expand(len(keys), -1, -1, -1) for states in self._prefix)
        return torch.cat([before_keys, keys], 2), torch.cat([before_values, values], 2)

    def place(self, row: int, rows: int, width: int, own: KeysValues) -> None:
        """Take one row's keys and values, computed apart. They end at `width`, after padding."""
        if not self._buffers:
            self._buffers = [s.new_zeros(rows, s.shape[1], width + self._room, s.shape[3]) for s in own]
            self._filled = width
        for buffer, states in zip(self._buffers, own, strict=True):
            buffer[row, :, width - states.shape[2] : width] = states[0]

    def batch_select_indices(self, indices: Tensor) -> None:
        self._buffers = [buffer[indices.to(buffer.device)] for buffer in self._buffers]


def branch(config: Any, prefix: Sequence[KeysValues], length: int, room: int) -> Cache:
    """A cache that starts with the first `length` tokens of `prefix`, with room to generate."""
    starts = [(k[:, :, :length], v[:, :, :length]) for k, v in prefix] if length else [None] * config.num_hidden_layers
    return Cache(layers=[BranchLayer(start, room, config._attn_implementation == SHARED) for start in starts])


def share_prefixes(config: Any) -> None:
    """Switch a language model that uses fused attention to the function below. Any other keeps its own."""
    if config._attn_implementation == "sdpa":
        config._attn_implementation = SHARED


def _attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor | None, **kwargs: Any
) -> tuple[Tensor, None]:
    scale = kwargs.get("scaling") or query.shape[-1] ** -0.5
    if prefix := getattr(key, "shared_prefix", None):
        return _one_step(query, prefix, (key, value), attention_mask, scale), None
    if attention_mask is not None and query.device.type == "cpu" and kwargs.get("position_bias") is None:
        return _in_blocks(query, key, value, attention_mask, scale), None
    return sdpa_attention_forward(module, query, key, value, attention_mask, **kwargs)


def _in_blocks(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, scale: float) -> Tensor:
    """Masked attention on a CPU, whose kernel skips nothing: each block of queries gets only the keys that it sees.

    transformers would also copy the keys for every query head, which that kernel does not need.
    """
    outputs, mask = [], mask.expand(-1, -1, query.shape[2], -1)
    for queries, visible in zip(query.split(QUERY_BLOCK, 2), mask.split(QUERY_BLOCK, 2), strict=True):
        seen = visible.bool().any((0, 1, 2)).nonzero()
        end = int(seen[-1]) + 1 if len(seen) and mask.dtype == torch.bool else None
        output = functional.scaled_dot_product_attention(
            queries, key[:, :, :end], value[:, :, :end], visible[..., :end], scale=scale, enable_gqa=True
        )
        outputs.append(output.transpose(1, 2))
    return torch.cat(outputs, 1)


def _one_step(query: Tensor, prefix: KeysValues, own: KeysValues, mask: Tensor | None, scale: float) -> Tensor:
    """Attention for one new token per row: all rows against the prefix in one product, each against its own keys."""
    rows, heads, _, width = query.shape
    groups, shared = prefix[0].shape[1:3]
    grouped = query.float().view(rows, groups, heads // groups, width) * scale
    scores = torch.cat(
        [torch.einsum("bghd,gtd->bght", grouped, prefix[0][0].float()), grouped @ own[0].float().mT], dim=-1
    )
    if mask is not None:
        scores = scores.masked_fill(~mask, -torch.inf) if mask.dtype == torch.bool else scores + mask
    weights = scores.softmax(-1)
    output = torch.einsum("bght,gtd->bghd", weights[..., :shared], prefix[1][0].float())
    output += weights[..., shared:] @ own[1].float()
    return output.reshape(rows, 1, heads, -1).to(query.dtype)


AttentionInterface.register(SHARED, _attend)
AttentionMaskInterface.register(SHARED, sdpa_mask)
