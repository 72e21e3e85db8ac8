"""Attention as two products and a softmax, for a CPU on which oneDNN is far faster than torch's fused kernel."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from vlbicle.common.models.products import MANY_ROWS_TRIAL, faster_library, is_clearly_faster, onednn_product

IMPLEMENTATION = "vlbicle_products"
FEWEST_QUERIES = 256
"""With fewer queries a head, the calls cost more than they save."""
MOST_SCORES = 1 << 20
"""The scores that are held at once."""
VISION_LAYERS = {"Idefics3VisionAttention", "SmolVLMVisionAttention", "SiglipAttention", "CLIPAttention"}


def attend_by_products(queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    """Return the outputs and the log-sum-exp. The inputs are float32, shaped (batch, heads, tokens, head size)."""
    outputs = queries.new_empty(*queries.shape[:3], values.shape[3])
    log_sums = outputs.new_empty(queries.shape[:3])
    step = max(1, MOST_SCORES // keys.shape[2])
    for row in range(queries.shape[0]):
        for head in range(queries.shape[1]):
            its_keys = (keys[row, head] * scale).contiguous()
            its_values = values[row, head].T.contiguous()
            for start in range(0, queries.shape[2], step):
                place = row, head, slice(start, start + step)
                scores = onednn_product(queries[place].contiguous(), its_keys, None)
                highest = scores.amax(-1)
                weights = torch.softmax(scores, -1, out=scores)
                outputs[place] = onednn_product(weights, its_values, None)
                log_sums[place] = highest - weights.amax(-1).log()
    return outputs, log_sums


def products_pay(queries: Tensor) -> bool:
    return queries.dtype == torch.float32 and queries.shape[2] >= FEWEST_QUERIES and _beats_the_fused_kernel()


@cache
def _beats_the_fused_kernel() -> bool:
    def products_and_fused() -> list[Callable[[], object]]:
        queries, keys, values = torch.randn(3, 1, 2, 1024, 64, generator=torch.Generator().manual_seed(0))
        rivals = attend_by_products, torch.nn.functional.scaled_dot_product_attention
        return [partial(attend, queries, keys, values, scale=0.125) for attend in rivals]

    return faster_library(*MANY_ROWS_TRIAL) is onednn_product and is_clearly_faster("attention", products_and_fused)


def vision_attention(model: Any) -> dict[nn.Module, Any]:
    """Return a `forward` for each attention layer of a vision tower that would call the fused kernel."""
    layers = [layer for layer in model.modules() if type(layer).__name__ in VISION_LAYERS]
    return {layer: partial(_with_products, layer) for layer in layers if layer.config._attn_implementation == "sdpa"}


def _with_products(layer: Any, *arguments: Any, **options: Any) -> Any:
    try:
        layer.config._attn_implementation = IMPLEMENTATION
        return type(layer).forward(layer, *arguments, **options)
    finally:
        layer.config._attn_implementation = "sdpa"


def _attention_function(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    if attention_mask is not None or options.get("is_causal") or module.is_causal or not products_pay(query):
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    outputs, _ = attend_by_products(query, key, value, options["scaling"])
    return outputs.transpose(1, 2).contiguous(), None


AttentionInterface.register(IMPLEMENTATION, _attention_function)
