"""Loads a checkpoint and its processor, set up for greedy decoding."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor, GenerationConfig
from transformers.utils.logging import disable_progress_bar

from vlbicle.builders.hardware import pick_device
from vlbicle.builders.weights import Weights, hub_errors
from vlbicle.evaluator.backends.local.chat import Chat
from vlbicle.spec.errors import InputError, some
from vlbicle.spec.formats import ModelIdentity


@dataclass(frozen=True)
class Loaded:
    model: Any
    chat: Chat

    @property
    def stop_ids(self) -> list[int]:
        return list(self.model.generation_config.eos_token_id or ())


@contextmanager
def loading(weights: Weights, what: str) -> Iterator[None]:
    if not sys.stderr.isatty():
        disable_progress_bar()
    try:
        with hub_errors(weights.source):
            yield
    except (OSError, ValueError, KeyError, ImportError, SafetensorError) as error:
        cause = str(error).strip().splitlines()[0][:300]
        raise InputError(
            f"{weights.source}: transformers cannot load it as {what} ({cause}). Check the model."
        ) from None


def load(weights: Weights, identity: ModelIdentity, device: str | None) -> Loaded:
    where: dict[str, Any] = {"revision": weights.hub_revision, "trust_remote_code": False}
    target = pick_device(device)
    # Without a card named, a model that outgrows the first is spread over the others.
    placement = "sequential" if target.type == "cuda" and target.index is None else target
    with loading(weights, "an image-text-to-text model"):
        config = AutoConfig.from_pretrained(weights.source, **where)
        processor = AutoProcessor.from_pretrained(weights.source, **where)
        if not hasattr(processor, "image_processor") or not getattr(processor, "chat_template", None):
            raise ValueError("it has no image processor with a chat template")
        loaded: Any = AutoModelForImageTextToText.from_pretrained(
            weights.source,
            config=config,
            dtype=getattr(torch, str(identity.dtype)),
            device_map=placement,
            output_loading_info=True,
            **where,
        )
        model, report = loaded
        if missing := sorted(report["missing_keys"]):
            raise ValueError(f"it lacks the weights {some(missing, 3)}, which would be filled in at random")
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
