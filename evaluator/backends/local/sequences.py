"""A prompt as the tuned path sees it: tokens, the images that fill them, and their positions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from vlbicle.evaluator.backends.local.features import Encoded
from vlbicle.spec.errors import InputError


@dataclass(frozen=True)
class Span:
    start: int
    end: int
    image: Encoded


@dataclass(frozen=True)
class Prompt:
    ids: Tensor
    marks: Tensor
    """The ids, with each image's slots marked by its hash. All images share one placeholder id, so comparing ids
    alone would take one picture for another."""
    positions: Tensor
    """One row, or three for multimodal rotary positions."""
    token_types: dict[str, Tensor]
    spans: Sequence[Span]
    keep: int = 1
    """How many of the last tokens' logits are wanted."""

    def __len__(self) -> int:
        return len(self.ids)

    def head(self, length: int) -> "Prompt":
        return Prompt(
            self.ids[:length],
            self.marks[:length],
            self.positions[:, :length],
            {name: types[:length] for name, types in self.token_types.items()},
            [span for span in self.spans if span.end <= length],
        )


def lay_out(model: Any, tokens: Sequence[int], images: Sequence[tuple[str, Encoded]], keep: int = 1) -> Prompt:
    ids = torch.tensor(tokens)
    marks = ids.clone()
    slots = (ids == model.config.image_token_id).nonzero()[:, 0]
    sizes = [image.slots for _, image in images]
    if len(slots) != sum(sizes):
        raise InputError(f"{model.name_or_path}: its chat template does not show every image. Use one that does.")
    spans = []
    for own, (sha256, image) in zip(slots.split(sizes) if images else (), images, strict=True):
        marks[own] = -1 - int(sha256[:15], 16)
        spans.append(Span(int(own[0]), int(own[-1]) + 1, image))

    token_types: dict[str, Tensor] = {}
    for name in images[0][1].token_types if images else ():
        by_id = {token: kind for _, image in images for token, kind in image.token_types[name].items()}
        token_types[name] = torch.tensor([by_id.get(token, 0) for token in tokens])

    positions = torch.arange(len(ids))[None]
    grids = [image.grid for _, image in images if image.grid is not None]
    if grids and hasattr(model.base_model, "get_rope_index"):
        # Asked for here, on the whole prompt: left to itself the model reuses the offsets of its previous call.
        types = {name: values[None] for name, values in token_types.items()}
        positions = model.base_model.get_rope_index(ids[None], image_grid_thw=torch.cat(grids), **types)[0][:, 0]
    return Prompt(ids, marks, positions, token_types, spans, keep)


def shared_length(prompts: Sequence[Prompt], most: int) -> int:
    """How far the prompts agree, up to `most` tokens and never to the middle of an image."""
    length = min(most, *map(len, prompts))
    for other in prompts[1:]:
        differing = (prompts[0].marks[:length] != other.marks[:length]).nonzero()
        length = int(differing[0]) if len(differing) else length
    return next((span.start for span in prompts[0].spans if span.start < length < span.end), length)
