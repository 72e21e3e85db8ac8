"""Faster forms of single layers, which replace the model's own during a pass."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.activations import GELUTanh

from vlbicle.common.causes import first_line
from vlbicle.common.models.hardware import available_memory, emulates
from vlbicle.common.models.products import PackingLinear, Product, fastest_product
from vlbicle.evaluator.models.local.faster.attention import vision_attention

log = logging.getLogger(__name__)

FEWEST_WIDENED_ROWS = 8
"""Below this, converting the weights costs more than it saves."""
GATED_MLPS = {"LlamaMLP", "MistralMLP", "Qwen2MLP", "Qwen3MLP", "Qwen3VLTextMLP", "Qwen3_5MLP"}
PACKED_SHARE = 0.5
"""Packed copies of the weights are made only if they take less than this share of the memory that is left."""

Forwards = dict[nn.Module, Callable[..., Tensor]]


def faster_forwards(model: Any) -> Forwards:
    forwards = contiguous_patches(model)
    if model.device.type == "cuda":
        return forwards | fused_norms(model)
    if model.device.type != "cpu":
        return forwards
    product = fastest_product()
    forwards |= gates_in_place(model)
    if emulates(model.device, model.dtype):
        return forwards | widened_linears(model, product)
    if model.dtype == torch.float32:
        forwards |= sigmoid_gelus(model) | vision_attention(model)
        forwards |= float32_linears(model, product) | packing_linears(model, product)
    return forwards


@contextmanager
def replacing_forwards(forwards: Mapping[nn.Module, Callable[..., Tensor]]) -> Iterator[None]:
    # A layer that has a `forward` of its own, from the user or from accelerate, keeps it.
    changed = [module for module in forwards if "forward" not in vars(module)]
    try:
        for module in changed:
            vars(module)["forward"] = forwards[module]
        yield
    finally:
        for module in changed:
            vars(module).pop("forward", None)


def contiguous_patches(model: Any) -> Forwards:
    """SigLIP's patch embeddings come out transposed, and every later sum and norm would inherit that slow layout."""
    return {
        layer: partial(_contiguous, layer)
        for layer in model.modules()
        if type(layer).__name__.endswith("VisionEmbeddings")
    }


def _contiguous(layer: nn.Module, *arguments: Any, **options: Any) -> Any:
    output = type(layer).forward(layer, *arguments, **options)
    return output.contiguous() if isinstance(output, Tensor) else output


def sigmoid_gelus(model: Any) -> Forwards:
    """Write GELU's (1 + tanh u) / 2 as sigmoid 2u, which is the same function and twice as fast on a CPU."""
    return {layer: _sigmoid_gelu for layer in model.modules() if type(layer) is GELUTanh}


def _sigmoid_gelu(inputs: Tensor) -> Tensor:
    slope = 2 * math.sqrt(2 / math.pi)
    twice_u = torch.addcmul(inputs.new_tensor(slope), inputs, inputs, value=0.044715 * slope).mul_(inputs)
    return twice_u.sigmoid_().mul_(inputs)


@torch.inference_mode()
def gates_in_place(model: Any) -> Forwards:
    """Gate in place, so that two of a layer's four largest tensors are never allocated."""
    mlps = [layer for layer in model.modules() if type(layer).__name__ in GATED_MLPS]
    if len({(type(mlp), type(mlp.act_fn)) for mlp in mlps}) != 1:
        return {}
    inputs = torch.randn(1, 4, mlps[0].gate_proj.in_features, generator=torch.Generator().manual_seed(0))
    is_equal = torch.equal(_gated(mlps[0], inputs.to(model.dtype)), mlps[0](inputs.to(model.dtype)))
    return {layer: partial(_gated, layer) for layer in mlps} if is_equal else {}


def _gated(layer: Any, inputs: Tensor) -> Tensor:
    output: Tensor = layer.down_proj(functional.silu(layer.gate_proj(inputs), inplace=True).mul_(layer.up_proj(inputs)))
    return output


def _plain_linears(model: Any) -> list[nn.Linear]:
    """Quantized layers and weights are subclasses, and multiply in their own way."""
    return [layer for layer in model.modules() if type(layer) is nn.Linear and type(layer.weight) is nn.Parameter]


def float32_linears(model: Any, product: Product) -> Forwards:
    return {layer: partial(_multiplied, layer, product) for layer in _plain_linears(model)}


def packing_linears(model: Any, product: Product) -> Forwards:
    """Pack the layers of the language model, which unlike the vision tower's often meet few tokens."""
    decoding = {*model.get_decoder().modules(), model.get_output_embeddings()}
    layers = [layer for layer in _plain_linears(model) if layer in decoding and layer.weight.is_cpu]
    if sum(layer.weight.nbytes for layer in layers) / 2 > PACKED_SHARE * available_memory():
        return {}
    return {layer: PackingLinear(layer, product) for layer in layers}


def _multiplied(layer: nn.Linear, product: Product, inputs: Tensor) -> Tensor:
    return product(inputs, layer.weight, layer.bias)


def widened_linears(model: Any, product: Product) -> Forwards:
    """Multiply in float32 and round the result, which keeps half precision usable on a CPU that only emulates it.

    Half-precision kernels also add up in float32 and round once, so only the order of the sums differs. The output
    projection is left out, because its conversion would take longer than its product.
    """
    head = model.get_output_embeddings()
    return {layer: partial(_widened, layer, product) for layer in _plain_linears(model) if layer is not head}


def _widened(layer: nn.Linear, product: Product, inputs: Tensor) -> Tensor:
    if inputs.numel() < FEWEST_WIDENED_ROWS * layer.in_features:
        return functional.linear(inputs, layer.weight, layer.bias)
    bias = None if layer.bias is None else layer.bias.float()
    return product(inputs.float(), layer.weight.float(), bias).to(inputs.dtype)


@torch.inference_mode()
def fused_norms(model: Any) -> Forwards:
    """Use torch's RMSNorm, which on CUDA is one kernel where transformers launches eight, wherever the two agree."""
    norms = [
        layer
        for layer in model.get_decoder().modules()
        if type(layer).__name__.endswith("RMSNorm")
        and hasattr(layer, "variance_epsilon")
        and "forward" not in vars(layer)
    ]
    generator = torch.Generator().manual_seed(0)
    try:
        for norm in norms:
            inputs = torch.randn(4, len(norm.weight), generator=generator).to(norm.weight)
            torch.testing.assert_close(_fused_norm(norm, inputs), norm(inputs), atol=1e-4, rtol=_rounding(inputs))
    except Exception as error:  # an unknown layer can differ in any way
        log.warning(
            "The fused RMSNorm failed its check (%s). Using the model's own, which is slower.", first_line(error)
        )
        return {}
    return {norm: partial(_fused_norm, norm) for norm in norms}


def _rounding(values: Tensor) -> float:
    """Return how far two results may differ that are rounded at different steps."""
    return max(1e-5, 2 * torch.finfo(values.dtype).eps)


def _fused_norm(norm: Any, inputs: Tensor) -> Tensor:
    return functional.rms_norm(inputs, norm.weight.shape, norm.weight, norm.variance_epsilon)
