"""Attention kernels. Each also returns the log-sum-exp of its scores, so that results over separate keys can merge.

A kernel takes packed queries (tokens, heads, head size), a layer's buffers of keys and values, and `Groups`. It
returns outputs in the shape of the queries, and a log-sum-exp of shape (tokens, heads).
"""

import logging
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from vlbicle.common.causes import first_line
from vlbicle.evaluator.models.local.faster.attention import attend_by_products, products_pay
from vlbicle.evaluator.models.local.tuned.cache import Extent
from vlbicle.evaluator.models.local.tuned.groups import Attended, Groups, attend_densely

log = logging.getLogger(__name__)

PLAIN_SCORES = 1 << 24
"""The most attention scores that the plain kernel holds at once."""
TOLERANCE = {torch.float32: 1e-3, torch.float16: 1e-2, torch.bfloat16: 4e-2}


Kernel = Callable[[Tensor, Tensor, Tensor, Groups, float], Attended]


def _dense_plain(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, causal: bool, scale: float
) -> Attended:
    step = max(1, PLAIN_SCORES // keys.shape[:3].numel())
    keys, values = keys.float(), values.float()
    outputs, sums = [], []
    for start in range(0, queries.shape[2], step):
        scores = queries[:, :, start : start + step].float() @ keys.mT * scale
        if mask is not None:
            scores += mask[:, :, start : start + step]
        if causal:
            later = torch.ones(scores.shape[2:], dtype=torch.bool, device=scores.device).triu(start + 1)
            scores = scores.masked_fill(later, -torch.inf)
        outputs.append(scores.softmax(-1) @ values)
        sums.append(scores.logsumexp(-1))
    return torch.cat(outputs, 2).to(queries.dtype), torch.cat(sums, 2)


def _dense_cpu(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, causal: bool, scale: float
) -> Attended:
    if mask is None and not causal and products_pay(queries):
        return attend_by_products(queries, keys, values, scale)
    return torch._scaled_dot_product_flash_attention_for_cpu(
        queries, keys, values, is_causal=causal, attn_mask=mask, scale=scale
    )


def _dense_efficient(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, causal: bool, scale: float
) -> Attended:
    output, log_sum, *_ = torch.ops.aten._scaled_dot_product_efficient_attention(
        queries, keys, values, mask, True, is_causal=causal, scale=scale
    )
    # The kernel pads the log-sum-exp to a multiple of 32 queries.
    return output, log_sum[:, :, : queries.shape[2]]


def flash_kernel(queries: Tensor, keys: Tensor, values: Tensor, groups: Groups, scale: float) -> Attended:
    """Attend for all groups in one launch of FlashAttention, which needs half precision and Ampere or later.

    This is the operator beneath `torch.nn.attention.varlen`. Given `seqused_k`, it reads each group's keys from their
    own start, so extents may lie anywhere and overlap.
    """
    query_starts, key_starts, lengths = groups.tensors
    # Any upper bound is right, and at 1 the kernel takes a path that rearranges the heads and the log-sum-exp.
    most_queries = max(2, *groups.sizes)
    most_keys = max(extent.length for extent in groups.extents)
    output, log_sum, *_ = torch.ops.aten._flash_attention_forward(
        queries,
        keys,
        values,
        query_starts,
        key_starts,
        most_queries,
        most_keys,
        0.0,
        groups.causal,
        False,
        scale=scale,
        seqused_k=lengths,
    )
    return output, log_sum.T


plain_kernel: Kernel = partial(attend_densely, _dense_plain)
cpu_kernel: Kernel = partial(attend_densely, _dense_cpu, sparse=True)
efficient_kernel: Kernel = partial(attend_densely, _dense_efficient)


def candidates(device: torch.device, dtype: torch.dtype) -> dict[str, Kernel]:
    """Return the fused kernels that should work here, fastest first."""
    if device.type == "cpu":
        return {"CPU flash": cpu_kernel}
    if device.type != "cuda":
        return {}
    if dtype == torch.float32 or torch.cuda.get_device_capability(device) < (8, 0):
        return {"memory-efficient": efficient_kernel}
    return {"flash": flash_kernel, "memory-efficient": efficient_kernel}


class Choice(NamedTuple):
    name: str
    kernel: Kernel
    fault: str | None
    """Why a faster kernel was passed over."""


def choose_kernel(device: torch.device, dtype: torch.dtype, heads: int, key_heads: int, head_size: int) -> Choice:
    """Return the fastest kernel that agrees with the plain one, on heads of the model's shape."""
    fault = None
    for name, kernel in candidates(device, dtype).items():
        try:
            check_kernel(kernel, device, dtype, heads, key_heads, head_size)
        except Exception as error:  # a private operator can fail in any way
            fault = (
                f"The {name} attention kernel failed its check on {device} ({first_line(error)}), so a slower one is "
                "used. Report this with the output of `vlbicle doctor`."
            )
            log.warning("%s", fault)
        else:
            return Choice(name, kernel, fault)
    return Choice("plain", plain_kernel, fault)


def check_kernel(
    kernel: Kernel, device: torch.device, dtype: torch.dtype, heads: int, key_heads: int, head_size: int
) -> None:
    """Raise an error unless `kernel` agrees with the plain one on each kind of group that the engine makes."""
    generator = torch.Generator().manual_seed(0)

    def noise(tokens: int, heads: int) -> Tensor:
        return torch.randn(tokens, heads, head_size, generator=generator).to(device, dtype)

    extents = [Extent(301, 150), Extent(7, 33), Extent(60, 200), Extent(290, 1)]
    alike = [Extent(start, 17 + start % 9) for start in (460, 120, 20, 250, 380)]
    # Slots that no extent covers must never reach a result.
    keys, values = torch.full((2, 512, key_heads, head_size), torch.nan, device=device, dtype=dtype)
    for start, length in (*extents, *alike):
        keys[start : start + length], values[start : start + length] = noise(2 * length, key_heads).chunk(2)
    for groups in (
        Groups([1, 33, 200, 1], extents, True, device),
        Groups(9 * [1], [*extents, *alike], True, device),
        Groups([extent.length for extent in alike], alike, True, device),
        Groups([2, 3, 3, 2, 3], alike, False, device),
        Groups([140, 1, 5], [extents[2], Extent(60, 90), extents[0]], False, device),
    ):
        arguments = noise(sum(groups.sizes), heads), keys, values, groups, 0.8 * head_size**-0.5
        tolerance = TOLERANCE[dtype]
        torch.testing.assert_close(kernel(*arguments), plain_kernel(*arguments), atol=tolerance, rtol=tolerance)
