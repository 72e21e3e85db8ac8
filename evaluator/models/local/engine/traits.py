"""Finds out, by trying, how a model treats a prompt with several images."""

from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor

from vlbicle.common.cache import disk_cache
from vlbicle.evaluator.models.local.engine.interception import arguments_of
from vlbicle.evaluator.models.local.loading.model import Loaded
from vlbicle.evaluator.models.local.loading.pictures import probe_picture, process_picture

ImageAttention = Literal["causal", "bidirectional", "by layer", "across images"]


@dataclass(frozen=True)
class ImageTraits:
    differs_alone: bool
    """Whether a picture is processed differently when it is its prompt's only one, as in LLaVA-OneVision."""
    expands_apart: bool
    """Whether a prompt's tokens follow from those of each picture. MiniCPM-V, for one, also numbers the pictures."""
    attention: ImageAttention
    """What an image's tokens see besides earlier tokens: nothing, the rest of their image (Gemma 3), that in some
    layers (the larger Gemma 4), or later images too (Molmo2)."""


def image_traits(loaded: Loaded) -> ImageTraits:
    if model_key := loaded.cache_key():
        return disk_cache().remembered(["traits", model_key], lambda: _try_out(loaded))
    return _try_out(loaded)


def _try_out(loaded: Loaded) -> ImageTraits:
    chat, picture = loaded.chat, probe_picture(128, 96)
    alone, twice = (process_picture(chat, picture, n, return_text_replacement_offsets=True) for n in (1, 2))
    alone_slots = (alone["input_ids"][0] == loaded.image_token_id).nonzero()[:, 0]
    slots = (twice["input_ids"][0] == loaded.image_token_id).nonzero()[:, 0]
    if not len(slots):
        raise ValueError("its images are not a run of placeholder tokens in the prompt")
    differs_alone = len(slots) != 2 * len(alone_slots)
    text = replacement(twice if differs_alone else alone)
    expands_apart = text is not None and list(chat.encode(f"{text} {text}")) == twice["input_ids"][0].tolist()
    return ImageTraits(differs_alone, expands_apart, _attention(loaded.model, twice, slots.tolist()))


def replacement(inputs: Any) -> str | None:
    """Return the text that a processor put in place of the first image's placeholder, if it tells."""
    offsets = inputs.get("text_replacement_offsets")
    return str(offsets[0][0]["replacement"]) if offsets and offsets[0] else None


@torch.inference_mode()
def _attention(model: Any, twice: Any, slots: list[int]) -> ImageAttention:
    """Read the masks that the model makes for two images. Their effect on logits can be too small to detect."""
    types = {name: value for name, value in twice.items() if name.endswith("token_type_ids")}
    # Qwen's models use token types only for positions.
    if not types or hasattr(model.base_model, "get_rope_index"):
        return "causal"
    inputs = {name: twice[name].to(model.device) for name in ("input_ids", *types)}
    made = arguments_of(model.get_decoder(), model, inputs)[1].get("attention_mask")
    masks = list(made.values()) if isinstance(made, dict) else [made]

    def sees(mask: Tensor | None, query: int, key: int) -> bool:
        if mask is None or mask.ndim != 4:
            return False
        return bool(mask[0, 0, query, key] if mask.dtype == torch.bool else mask[0, 0, query, key] == 0)

    half = len(slots) // 2
    if any(sees(mask, slots[half - 1], slots[half]) for mask in masks):
        return "across images"
    within = {sees(mask, slots[0], slots[0] + 1) for mask in masks}
    if len(within) > 1:
        return "by layer"
    return "bidirectional" if True in within else "causal"
