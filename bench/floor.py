"""The floor: the arithmetic that exact sharing leaves, at the best rate at which the device multiplies matrices.

It is counted from the requests and their replies, not by the engine, so no waste of the engine can raise it.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from inspect import signature
from itertools import cycle
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from vlbicle.common.models.products import can_pack, onednn_product, packed_product
from vlbicle.evaluator.tasks.conversation import Picture, Request

CPU_SECONDS, GPU_SECONDS = 20, 0.2
"""For how long the best rate is sought."""


@dataclass(frozen=True)
class Floor:
    operations: float
    """Those of the vision tower, and of the language model's weights."""
    attention: float
    """The operations of the language model's attention. Targets leave them out, which makes the targets harder."""
    rate: float

    def compare(self, seconds: float) -> tuple[float, str]:
        """Return the ratio of `seconds` to the floor, and a line that reports it."""
        least = self.operations / self.rate
        with_attention = (self.operations + self.attention) / self.rate
        return seconds / least, (
            f"floor: {least:,.1f} s ({self.operations / 1e12:,.1f} TFLOP at {self.rate / 1e9:,.0f} GFLOP/s); the "
            f"run takes {seconds / least:.2f} times that, or {seconds / with_attention:.2f} if attention is counted"
        )


def measure_floor(model: Any, chat: Any, requests: Sequence[Request], reply_lengths: Sequence[int]) -> Floor:
    """`reply_lengths` holds the tokens that were generated for each request, its stop token included."""
    pictures = {picture.sha256: picture for request in requests for picture in request.pictures}
    texts, vision = _images(model, chat, list(pictures.values()))
    prompts, tokens, pairs, choices = [], 0, 0, sum(reply_lengths)
    for request, length in zip(requests, reply_lengths, strict=True):
        ids = _marked_ids(model, chat, request, texts)
        if request.continuations:
            options = chat.options(chat.render(request), request)
            context = ids[: len(ids) - options.overlap]
            prompts += [np.array([*context, *tail], dtype=np.int32) for tail in options.tails]
            choices += sum(len(tail) + 1 for tail in options.tails)
        else:
            prompts.append(ids)
            tokens += length - 1
            pairs += _pairs(len(ids), len(ids) + length - 1)
    for start, end in _unshared_stretches(prompts):
        tokens += end - start
        pairs += _pairs(start, end)
    per_token, per_choice, per_pair = _operation_counts(model)
    return Floor(vision + tokens * per_token + choices * per_choice, pairs * per_pair, best_rate(model))


def _marked_ids(model: Any, chat: Any, request: Request, texts: dict[str, tuple[str, int]]) -> NDArray[np.int32]:
    """Return a prompt's ids, with a number of its own in the slots of each picture, which all share one id."""
    hashes, known = [picture.sha256 for picture in request.pictures], list(texts)
    replacements, slots = [texts[sha256][0] for sha256 in hashes], [texts[sha256][1] for sha256 in hashes]
    (text,), _ = chat.processor.get_text_with_replacements([chat.render(request)], replacements)
    ids = np.array(chat.encode(text), dtype=np.int32)
    ids[ids == model.config.image_token_id] = np.repeat([-1 - known.index(sha256) for sha256 in hashes], slots)
    return ids


def _unshared_stretches(prompts: Sequence[NDArray[np.int32]]) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of the part of each prompt that no earlier one has."""
    previous = np.empty(0, dtype=np.int32)
    for ids in sorted(prompts, key=np.ndarray.tobytes):
        most = min(len(ids), len(previous))
        differences = np.flatnonzero(ids[:most] != previous[:most])
        yield int(differences[0]) if len(differences) else most, len(ids)
        previous = ids


def _operation_counts(model: Any) -> tuple[int, int, int]:
    """Return the operations for one token's layers, for one choice of a token, and for one query on one key."""
    config = model.config.get_text_config()
    per_token = 2 * sum(weights.numel() for weights in model.get_decoder().layers.parameters())
    per_choice = 2 * model.get_output_embeddings().weight.numel()
    head_size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    return per_token, per_choice, 4 * config.num_hidden_layers * config.num_attention_heads * head_size


def _pairs(start: int, end: int) -> int:
    """Count the keys that the tokens from `start` to `end` attend to."""
    return (end * (end + 1) - start * (start + 1)) // 2


def _images(model: Any, chat: Any, pictures: Sequence[Picture]) -> tuple[dict[str, tuple[str, int]], int]:
    """Return each picture's text and number of tokens, and the operations that encode them all."""
    parameters = signature(model.base_model.get_image_features).parameters
    texts, by_shape, total = {}, {}, 0
    for picture in pictures:
        inputs = chat.process(chat.processor.image_token, [picture.open()], return_text_replacement_offsets=True)
        ((offsets,),) = inputs.pop("text_replacement_offsets")
        texts[picture.sha256] = offsets["replacement"], int((inputs["input_ids"] == model.config.image_token_id).sum())
        shape = inputs["pixel_values"].shape
        if shape not in by_shape:
            pixels = {name: value for name, value in inputs.to(model.device, model.dtype).items() if name in parameters}
            with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
                model.base_model.get_image_features(**pixels)
            by_shape[shape] = counter.get_total_flops()
        total += by_shape[shape]
    return texts, total


def best_rate(model: Any) -> float:
    """Return the operations per second of the fastest of several large matrix products."""
    side = 2048 if model.device.type == "cpu" else 8192
    matrix, fastest = torch.randn(side, side, device=model.device, dtype=model.dtype), float("inf")
    products: list[Callable[[Tensor], Tensor]] = [partial(torch.nn.functional.linear, weight=matrix)]
    if matrix.is_cpu and matrix.dtype == torch.float32:
        # The floor must fall as far as any library that the engine may choose speeds it up.
        if torch.backends.mkldnn.is_available():
            products.append(partial(onednn_product, weight=matrix, bias=None))
        if can_pack():
            products.append(packed_product(matrix, None))
    # A shared CPU is slow for seconds at a time, and a rate from such a stretch would flatter every ratio.
    end = time.perf_counter() + (CPU_SECONDS if matrix.is_cpu else GPU_SECONDS)
    for product in cycle(products):
        matrix[0, 0].item()  # waits for a GPU
        start = time.perf_counter()
        product(matrix)[0, 0].item()
        fastest = min(fastest, time.perf_counter() - start)
        if start > end:
            break
    return 2 * side**3 / fastest
