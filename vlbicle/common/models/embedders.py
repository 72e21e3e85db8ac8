"""Contrastive image and text models, for retrieval and for CLIPScore."""

import copy
import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from vlbicle.common.collector import importing
from vlbicle.common.images import decode
from vlbicle.common.models.adapters import load_model, load_processor, pin_model, pinned_identity
from vlbicle.common.models.weights import file_sha256, loading, pin
from vlbicle.common.packages import explain_missing_packages
from vlbicle.common.progress import progress
from vlbicle.spec.errors import InputError
from vlbicle.spec.formats.runs import ModelIdentity

log = logging.getLogger(__name__)

T = TypeVar("T")
Features = NDArray[np.float32]

OPEN_CLIP = "open_clip:"
OPEN_CLIP_CONFIG = "open_clip_config.json"
BATCH_SIZE = 32


@dataclass(frozen=True)
class Embedder:
    """A loaded model that maps images and texts into one space."""

    identity: ModelIdentity
    encode_images: Callable[[list[Any]], Any]
    encode_texts: Callable[[list[str]], Any]

    def images(self, hashes: Sequence[str], read: Callable[[str], bytes]) -> Features:
        with progress("Embedding images", len(hashes)) as advance:
            return _batched(hashes, lambda part: self.encode_images([decode(read(key)) for key in part]), advance)

    def texts(self, texts: Sequence[str]) -> Features:
        distinct = sorted(set(texts), key=by_length)
        places = {text: at for at, text in enumerate(distinct)}
        return _batched(distinct, self.encode_texts, lambda count: None)[[places[text] for text in texts]]


def by_length(text: str) -> tuple[int, str]:
    """Return a key that sorts texts of about as many tokens together, so that a batch of them needs little padding."""
    return len(re.findall(r"\w+|\S", text)), text


def _batched(items: Sequence[T], encode: Callable[[list[T]], Any], advance: Callable[[int], None]) -> Features:
    import torch

    from vlbicle.common.models.products import FastestLinears

    parts = []
    with torch.inference_mode(), FastestLinears():
        for start in range(0, len(items), BATCH_SIZE):
            parts.append(encode(list(items[start : start + BATCH_SIZE])).float().cpu().numpy())
            advance(len(parts[-1]))
    features: Features = np.concatenate(parts)
    if not np.isfinite(features).all():
        raise InputError("The embedder's features are not numbers. Try `device` cpu, or another `embedder`.")
    return features


def unit(features: Features) -> Features:
    """Scale each row to length one."""
    return np.asarray(features / np.maximum(np.linalg.norm(features, axis=-1, keepdims=True), 1e-12))


@explain_missing_packages()
def load_embedder(name: str, device: str | None = None) -> Embedder:
    """Load `open_clip:ARCHITECTURE:WEIGHTS`, a folder that open_clip saved, or a transformers Hub id or folder."""
    with importing("torch"):
        import torch

        from vlbicle.common.models.hardware import pick_device

    target = pick_device(device)
    dtype = torch.float16 if target.type == "cuda" else torch.float32
    is_open_clip = name.startswith(OPEN_CLIP) or Path(name, OPEN_CLIP_CONFIG).is_file()
    with loading(name, "a contrastive image and text model"):
        return (_open_clip if is_open_clip else _transformers)(name, target, dtype)


def _open_clip(name: str, device: Any, dtype: Any) -> Embedder:
    with importing("open_clip"):
        import open_clip
        import torch

    if name.startswith(OPEN_CLIP):
        architecture, _, weights = name.removeprefix(OPEN_CLIP).partition(":")
        identity = _pin_open_clip(architecture, weights)
    else:
        pinned = pin(name, OPEN_CLIP_CONFIG)
        architecture, weights = f"local-dir:{name}", ""
        identity = ModelIdentity(name=pinned.name, revision=pinned.revision)
    precision = "fp16" if dtype == torch.float16 else "fp32"
    model, prepare = open_clip.create_model_from_pretrained(architecture, weights or None, precision, device)
    tokenizer = open_clip.get_tokenizer(architecture)
    model.eval()
    return Embedder(
        identity,
        lambda images: model.encode_image(torch.stack([prepare(image) for image in images]).to(device, dtype)),
        lambda texts: _encode_without_padding(model, tokenizer(texts).to(device)),
    )


def _encode_without_padding(model: Any, tokens: Any) -> Any:
    """Encode only as far as the longest text, if the model reads each at its end and no token sees a later one."""
    import open_clip

    if type(model) is not open_clip.CLIP or model.attn_mask is None or model.text_pool_type != "argmax":
        return model.encode_text(tokens)
    length = int(tokens.argmax(-1).max()) + 1
    shortened = copy.copy(model)
    vars(shortened).update(
        positional_embedding=model.positional_embedding[:length], attn_mask=model.attn_mask[:length, :length]
    )
    return shortened.encode_text(tokens[:, :length])


def _pin_open_clip(architecture: str, weights: str) -> ModelIdentity:
    import open_clip

    if Path(weights).is_file():
        return ModelIdentity(name=f"{architecture}/{Path(weights).name}", revision=file_sha256(Path(weights)))
    if not (config := open_clip.get_pretrained_cfg(architecture, weights)):
        tags = ", ".join(open_clip.list_pretrained_tags_by_model(architecture)) or "none, so check that name"
        raise InputError(f'{OPEN_CLIP}{architecture}: "{weights}" is no file and no tag. Its tags are: {tags}.')
    if config.get("quick_gelu") and not open_clip.get_model_config(architecture).get("quick_gelu"):
        raise InputError(
            f"{OPEN_CLIP}{architecture}: the weights {weights} were trained with another activation, and would give "
            f"wrong features. Use {OPEN_CLIP}{architecture}-quickgelu:{weights}."
        )
    log.info("Fetching (unless cached) and hashing the weights %s of %s.", weights, architecture)
    path = Path(open_clip.download_pretrained(config))
    return ModelIdentity(name=f"{architecture}/{weights}", revision=file_sha256(path))


def _transformers(name: str, device: Any, dtype: Any) -> Embedder:
    pinned = pin_model(name)
    from transformers import AutoModel

    model = load_model(AutoModel, pinned, dtype=dtype, device_map=device, trust_remote_code=False)
    if not (hasattr(model, "get_image_features") and hasattr(model, "get_text_features")):
        raise ValueError("it does not embed both images and texts")
    processor = load_processor(pinned, trust_remote_code=False)
    # CLIP never looks past a text's end. SigLIP reads its last position, and was trained on texts of full length.
    ignores_padding = model.config.model_type == "clip" and processor.tokenizer.padding_side == "right"
    padding = "longest" if ignores_padding else "max_length"
    lengths = {"padding": padding, "truncation": True, "max_length": model.config.text_config.max_position_embeddings}
    return Embedder(
        pinned_identity(pinned),
        lambda images: (
            model.get_image_features(**processor(images=images, return_tensors="pt").to(device, dtype)).pooler_output
        ),
        lambda texts: (
            model.get_text_features(**processor(text=texts, return_tensors="pt", **lengths).to(device)).pooler_output
        ),
    )
