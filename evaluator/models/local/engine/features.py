"""Encodes images in batches, and keeps their features under the hash of their bytes."""

import inspect
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only
from transformers.utils.generic import ModelOutput

from vlbicle.evaluator.models.local.engine.images import ImageQueue, Pixels
from vlbicle.evaluator.models.local.engine.interception import arguments_of, decoder_layers
from vlbicle.evaluator.models.local.engine.limits import EngineLimits
from vlbicle.evaluator.models.local.engine.stored import Encoded, Features, Part
from vlbicle.evaluator.models.local.loading.model import Loaded
from vlbicle.evaluator.tasks.conversation import Picture


class _Store:
    """Features in the order of their last use."""

    def __init__(self) -> None:
        self.entries: OrderedDict[str, Features] = OrderedDict()
        self._bytes = 0

    def add(self, sha256: str, features: Features) -> None:
        self.entries[sha256] = features
        self._bytes += _size(features)

    def trim(self, most_bytes: int) -> list[tuple[str, Features]]:
        """Remove and return the entries that were used longest ago, until the rest fit."""
        removed = []
        while self._bytes > most_bytes:
            removed.append(self.entries.popitem(last=False))
            self._bytes -= _size(removed[-1][1])
        return removed


def _size(features: Features) -> int:
    return sum(leaf.nbytes for leaf in tree_leaves(features))


class ImageEncoder:
    """Encodes images with the model's `get_image_features`.

    Features stay on the device as far as they fit, then go to main memory, and then are dropped.
    """

    def __init__(self, loaded: Loaded, limits: EngineLimits) -> None:
        self._model, self._image_token_id, self._limits = loaded.model, loaded.image_token_id, limits
        self._device, self._host = _Store(), _Store()
        self.encoded = 0

    def holds(self, picture: Picture) -> bool:
        return picture.sha256 in self._device.entries or picture.sha256 in self._host.entries

    def model_inputs(self, ids: Tensor, pictures: Sequence[Picture], queue: ImageQueue) -> dict[str, Any]:
        """Return the arguments of the model's `forward` for tokens whose slots these pictures fill, in order."""
        if not pictures:
            return {"input_ids": ids}
        self.encode_missing(pictures, queue)
        features = []
        for picture in pictures:
            store = self._device if picture.sha256 in self._device.entries else self._host
            store.entries.move_to_end(picture.sha256)
            features.append(store.entries[picture.sha256])
        joined = [self._join(parts) for parts in zip(*features, strict=True)]
        self.trim()
        return self._with_features(ids, joined)

    def encode_missing(self, pictures: Sequence[Picture], queue: ImageQueue) -> None:
        batches: dict[object, list[tuple[Picture, Pixels]]] = {}
        missing = {picture.sha256: picture for picture in pictures if not self.holds(picture)}
        for picture in missing.values():
            prepared = queue.take(picture)
            if isinstance(prepared, Encoded):
                on_device = tree_map_only(Tensor, lambda part: part.to(self._model.device), prepared.features)
                self._device.add(picture.sha256, on_device)
                continue
            pixels = self._arguments(prepared)
            batch = batches.setdefault(_batch_key(picture, pixels), [])
            values = _values(pixels) + sum(_values(held) for _, held in batch)
            if batch and values > self._limits.image_batch_values:
                self._encode_batch(batch, queue)
                batch.clear()
            batch.append((picture, pixels))
        for batch in batches.values():
            self._encode_batch(batch, queue)

    def trim(self) -> None:
        for sha256, features in self._device.trim(self._limits.device_feature_bytes):
            self._host.add(sha256, tree_map_only(Tensor, Tensor.cpu, features))
        self._host.trim(self._limits.host_feature_bytes)

    def _join(self, parts: Sequence[Part]) -> Part:
        tensors = [tensor.to(self._model.device) for tensor in tree_leaves(parts)]
        return torch.cat(tensors) if isinstance(parts[0], Tensor) else tensors

    def _encode_batch(self, batch: Sequence[tuple[Picture, Pixels]], queue: ImageQueue) -> None:
        inputs = {}
        for name in batch[0][1]:
            joined = torch.cat([pixels[name].to(self._model.device) for _, pixels in batch])
            inputs[name] = joined.to(self._model.dtype) if joined.is_floating_point() else joined
        slots = [queue.tokens(picture).slots for picture, _ in batch]
        parts = [_split(part, slots) for part in self._encode(inputs)]
        for (picture, _), *features in zip(batch, *parts, strict=True):
            # A view would keep the whole batch's memory for as long as any one image is held.
            copied = tree_map_only(Tensor, Tensor.clone, features)
            self._device.add(picture.sha256, copied)
            queue.stored.save(picture, Encoded(queue.tokens(picture), copied))
        self.encoded += len(batch)

    def _arguments(self, pixels: Pixels) -> Pixels:
        accepted = inspect.signature(type(self._model.base_model).get_image_features).parameters
        return {name: value for name, value in pixels.items() if name in accepted}

    def _encode(self, inputs: Pixels) -> Features:
        output = self._model.base_model.get_image_features(**inputs, return_dict=True)
        return [output.pooler_output, *(output.get("deepstack_features") or ())]

    def _with_features(self, ids: Tensor, features: Features) -> dict[str, Any]:
        embeddings, *deepstack = features
        output = ModelOutput(pooler_output=embeddings, deepstack_features=deepstack or None)
        return {"input_ids": ids, "mm_encoder_outputs": {"image": output}}


class _EmbeddingEncoder(ImageEncoder):
    """Encodes for a model that cannot be handed features, such as Phi-4-multimodal.

    An image's features are then what reaches the first decoder layer in its slots, and they go back as embeddings.
    """

    def _arguments(self, pixels: Pixels) -> Pixels:
        return pixels

    def _encode(self, inputs: Pixels) -> Features:
        (hidden, *_), _ = arguments_of(decoder_layers(self._model)[0], self._model, inputs)
        return [hidden[(inputs["input_ids"] == self._image_token_id).to(hidden.device)]]

    def _with_features(self, ids: Tensor, features: Features) -> dict[str, Any]:
        embeddings = self._model.get_input_embeddings()(ids)
        embeddings[ids == self._image_token_id] = features[0]
        return {"inputs_embeds": embeddings}


def image_encoder(loaded: Loaded, limits: EngineLimits) -> ImageEncoder:
    model = loaded.model
    takes_features = "mm_encoder_outputs" in inspect.signature(type(model).forward).parameters
    gives_features = hasattr(model.base_model, "get_image_features")
    if takes_features and gives_features:
        return ImageEncoder(loaded, limits)
    return _EmbeddingEncoder(loaded, limits)


def _values(pixels: Pixels) -> int:
    return max(value.numel() for value in pixels.values())


def _batch_key(picture: Picture, pixels: Pixels) -> object:
    """Images with equal keys can be joined along the first axis."""
    if "image_sizes" in pixels:
        # Pixtral attends over a whole batch under a mask, so the cost grows with the square of its size.
        return picture.sha256
    return tuple(value.shape[1:] for value in pixels.values())


def _split(part: Tensor | Sequence[Tensor], slots: Sequence[int]) -> Sequence[Part]:
    """Divide a batch's features among its images. A tensor has a row per tile or token, and a list one per image."""
    if isinstance(part, Tensor):
        return torch.split(part, [count * len(part) // sum(slots) for count in slots])
    if len(slots) == 1:
        return [list(part)]
    return [[item] for item in part]
