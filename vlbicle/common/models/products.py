"""Multiplies by a linear layer's float32 weights on a CPU, with whichever of torch's libraries is fastest at it."""

import math
import platform
import timeit
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from vlbicle.common.cache import disk_cache

CLEARLY_FASTER = 1.05
CLEARLY_FASTER_UNPACKED = 1.15
"""A trial's weights stay in the processor's cache, as a model's do not, which flatters the larger ones."""
FEW_ROWS = 16
"""Up to so many rows, a product waits for its weights more than it computes."""
MANY_ROWS = 64
"""From so many rows on, a product is like those of reading a prompt, and below like those of writing replies."""
FEW_ROWS_TRIAL, MANY_ROWS_TRIAL = (32, 8192), (1024, 1024)
"""The rows and the outputs on which the libraries are timed."""
PACKED_PART = 1 << 23
"""The most weights that are packed as one, because packing takes a copy of them in float32."""
CALLS_BEFORE_PACKING = 100
"""Packing takes about as long as it saves in so many passes, so a short job is better off without it."""

Product = Callable[..., Tensor]
"""It takes the arguments of `functional.linear`."""
Rivals = Callable[[], list[Callable[[], object]]]
"""It sets up two calls that do the same work."""


@cache
def fastest_product() -> Product:
    """Return a product that calls the faster library for the number of rows that it is given."""
    on_few, on_many = faster_library(*FEW_ROWS_TRIAL), faster_library(*MANY_ROWS_TRIAL)

    def product(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return (on_many if _rows(inputs) >= MANY_ROWS else on_few)(inputs, weight, bias)

    return product


def faster_library(rows: int, outputs: int) -> Product:
    """Return oneDNN's product if it agrees with torch's default and is clearly faster at this size.

    The default is MKL on x86. On AMD's processors it leaves AVX-512 unused, and is slow on few rows, but with only AVX2
    it can be the faster on many.
    """

    def onednn_and_default() -> list[Callable[[], object]]:
        operands = _trial_operands(rows, outputs)
        return [partial(product, *operands) for product in (onednn_product, functional.linear)]

    if _agrees(onednn_product) and is_clearly_faster(f"oneDNN on {rows} rows", onednn_and_default):
        return onednn_product
    return functional.linear


def _rows(inputs: Tensor) -> int:
    return inputs.numel() // inputs.shape[-1]


def is_clearly_faster(name: str, rivals: Rivals, margin: float = CLEARLY_FASTER) -> bool:
    """Return whether the first of two calls beats the second. They are timed once on each machine."""

    def compare() -> bool:
        calls = rivals()
        rounds = [[timeit.timeit(call, number=1) for call in calls] for _ in range(8)]
        first, second = map(min, zip(*rounds, strict=True))
        return bool(first * margin < second)

    machine = [platform.node(), torch.backends.cpu.get_cpu_capability(), torch.get_num_threads()]
    return disk_cache().remembered(["is faster", name, machine], compare)


def onednn_product(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    output: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return output


class FastestLinears(TorchFunctionMode):
    """Sends each `functional.linear` in float32 on a CPU to `fastest_product`, whichever layer calls it."""

    def __init__(self) -> None:
        self._product = fastest_product()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is functional.linear and len(args) == 3 and args[1].is_cpu and args[1].dtype == torch.float32:
            return self._product(*args)
        return func(*args, **kwargs or {})


def packed_product(weight: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
    """Return FBGEMM's product, which holds the weights as float16 and computes in float32."""
    pack, multiply = torch.ops.quantized.linear_prepack_fp16, torch.ops.quantized.linear_dynamic_fp16.default
    step = max(1, PACKED_PART // weight.shape[1])
    rows = [slice(start, start + step) for start in range(0, len(weight), step)]
    with warnings.catch_warnings(action="ignore"):
        parts = [pack(weight[part], None if bias is None else bias[part]) for part in rows]
    if len(parts) == 1:
        return lambda inputs: multiply(inputs, parts[0])
    return lambda inputs: torch.cat([multiply(inputs, part) for part in parts], -1)


@cache
def can_pack() -> bool:
    """Return whether this build of torch has a packed product that is right on this CPU."""
    return _agrees(lambda inputs, weight, bias: packed_product(weight, bias)(inputs))


@cache
def most_packed_rows() -> float:
    """Return up to how many rows the packed product pays. On many, it is a quarter slower than oneDNN on some CPUs."""

    def plain_and_packed() -> list[Callable[[], object]]:
        inputs, weight, bias = _trial_operands()
        return [partial(fastest_product(), inputs, weight, bias), partial(packed_product(weight, bias), inputs)]

    return FEW_ROWS if is_clearly_faster("unpacked", plain_and_packed, CLEARLY_FASTER_UNPACKED) else math.inf


def fits_float16(weight: Tensor) -> bool:
    """Return whether float16 holds these weights as closely as float32 would round them.

    That is so for a checkpoint that was saved in either half precision, as nearly all are.
    """
    # In parts, because copies of a whole output projection would set the peak of memory.
    errors = [part.half().float().sub_(part).norm() for part in weight.flatten().split(1 << 16)]
    return bool(torch.stack(errors).norm() <= torch.finfo(torch.float32).eps / 2 * weight.norm())


class PackingLinear:
    """A linear layer's `forward`, which goes over to a packed copy of its weights once that pays.

    A pass of few tokens waits for the weights to come from memory, and the copy is half their size.
    """

    def __init__(self, layer: nn.Linear, product: Product) -> None:
        self._layer, self._product, self._calls = layer, product, 0
        self._packed: Callable[[Tensor], Tensor] | None = None

    def __call__(self, inputs: Tensor) -> Tensor:
        if not can_pack() or _rows(inputs) > most_packed_rows():
            return self._product(inputs, self._layer.weight, self._layer.bias)
        self._calls += 1
        if self._calls == CALLS_BEFORE_PACKING and fits_float16(self._layer.weight):
            self._packed = packed_product(self._layer.weight, self._layer.bias)
        return self._packed(inputs) if self._packed else self._product(inputs, self._layer.weight, self._layer.bias)


def _trial_operands(rows: int = 256, outputs: int = 1024) -> tuple[Tensor, ...]:
    generator, shapes = torch.Generator().manual_seed(0), ((1, rows, 512), (outputs, 512), (outputs,))
    inputs, weight, bias = (torch.randn(shape, generator=generator) for shape in shapes)
    return inputs, weight.half().float(), bias


@torch.inference_mode()
def _agrees(product: Product) -> bool:
    operands = _trial_operands()
    try:
        return torch.allclose(product(*operands), functional.linear(*operands), atol=1e-3, rtol=1e-4)
    except Exception:  # a private operator can fail in any way, and some builds of torch lack it
        return False
