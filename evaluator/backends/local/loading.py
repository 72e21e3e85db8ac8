"""Loads a checkpoint and its processor, set up for greedy decoding."""

from dataclasses import dataclass
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor, GenerationConfig

from vlbicle.common.hardware import placement
from vlbicle.common.weights import Weights, load_whole, loading
from vlbicle.evaluator.backends.local.chat import Chat
from vlbicle.spec.formats.runs import ModelIdentity


@dataclass(frozen=True)
class Loaded:
    model: Any
    chat: Chat

    @property
    def stop_ids(self) -> list[int]:
        return list(self.model.generation_config.eos_token_id or ())


def load(weights: Weights, identity: ModelIdentity, device: str | None, trust_remote_code: bool = False) -> Loaded:
    where: dict[str, Any] = {"revision": weights.hub_revision, "trust_remote_code": trust_remote_code}
    with loading(weights.source, "an image-text-to-text model"):
        config = AutoConfig.from_pretrained(weights.source, **where)
        processor = AutoProcessor.from_pretrained(weights.source, **where)
        if not hasattr(processor, "image_processor") or not getattr(processor, "chat_template", None):
            raise ValueError("it has no image processor with a chat template")
        dtype = getattr(torch, str(identity.dtype))
        model = load_whole(
            AutoModelForImageTextToText,
            weights.source,
            config=config,
            dtype=dtype,
            device_map=placement(device),
            **where,
        )
    return prepare(model, processor, identity)


def prepare(model: Any, processor: Any, identity: ModelIdentity) -> Loaded:
    make_greedy(model, processor.tokenizer)
    window = getattr(model.config.get_text_config(), "max_position_embeddings", None)
    return Loaded(model.eval(), Chat(processor, identity, window))


def make_greedy(model: Any, tokenizer: Any) -> None:
    """Keep only the stop tokens. `generate` would take sampling and penalties from the checkpoint's own config."""
    stops = model.generation_config.eos_token_id
    stops = tokenizer.eos_token_id if stops is None else stops
    stops = [stops] if isinstance(stops, int) else stops
    pad = tokenizer.pad_token_id if tokenizer.pad_token_id is not None else stops[0] if stops else 0
    model.generation_config = GenerationConfig(do_sample=False, eos_token_id=stops, pad_token_id=pad)
