"""A prompt as tokens, the images that fill some of them, and their positions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from vlbicle.evaluator.tasks.conversation import Picture

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class ImageTokens:
    """What an image becomes in a prompt."""

    text: str | None
    """The text that takes the place of its placeholder, if the processor tells."""
    slots: int
    """How many tokens of that text the features fill."""
    grid: Tensor | None
    """Its size in patches, for models whose positions have three axes."""
    token_types: dict[str, dict[int, int]]
    """For each per-token input that the processor makes, its value by token id."""


class Span(NamedTuple):
    """The tokens from an image's first slot to its last."""

    start: int
    end: int
    picture: Picture

    def moved(self, offset: int) -> "Span":
        return Span(self.start + offset, self.end + offset, self.picture)


@dataclass(frozen=True, eq=False)
class Prompt:
    ids: Integers
    marks: Integers
    """The ids, with each image's slots marked by its hash. All images share one placeholder id, so comparing ids
    alone would take one picture for another."""
    positions: Integers
    """One row, or three for multimodal rotary positions."""
    types: Mapping[str, NDArray[np.int8]]
    """The per-token inputs with which the processor tells an image's tokens from text, which is 0."""
    spans: Sequence[Span]

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def next_position(self) -> int:
        return int(self.positions.max(initial=-1)) + 1

    @property
    def image_tokens(self) -> NDArray[np.bool_]:
        """Whether the processor marks each token as an image's."""
        marked = np.zeros(len(self), np.bool_)
        for kinds in self.types.values():
            marked |= kinds == 1
        return marked

    def pictures_between(self, start: int, end: int) -> list[Picture]:
        return [span.picture for span in self.spans if start <= span.start < end]

    def part(self, start: int, end: int) -> "Prompt":
        """Return the tokens from `start` to `end`, with positions from 0. Neither end may lie inside an image."""
        positions = self.positions[:, start:end]
        return Prompt(
            self.ids[start:end],
            self.marks[start:end],
            positions - positions[:1, :1],
            {name: kinds[start:end] for name, kinds in self.types.items()},
            [span.moved(-start) for span in self.spans if start <= span.start < end],
        )

    def followed_by(self, other: "Prompt") -> "Prompt":
        return Prompt(
            np.concatenate([self.ids, other.ids]),
            np.concatenate([self.marks, other.marks]),
            np.concatenate([self.positions, other.positions + self.next_position], axis=1),
            {name: np.concatenate([self.kinds(name), other.kinds(name)]) for name in {*self.types, *other.types}},
            [*self.spans, *(span.moved(len(self)) for span in other.spans)],
        )

    def followed_by_text(self, tokens: Sequence[int]) -> "Prompt":
        ids = np.array(tokens, dtype=np.int64)
        return self.followed_by(Prompt(ids, ids, np.tile(np.arange(len(ids)), (len(self.positions), 1)), {}, []))

    def kinds(self, name: str) -> NDArray[np.int8]:
        """Return one of the per-token inputs, which a prompt with no image does not hold."""
        return self.types[name] if name in self.types else np.zeros(len(self), np.int8)

    def same_as(self, other: "Prompt") -> bool:
        return np.array_equal(self.marks, other.marks) and np.array_equal(self.positions, other.positions)

    def shared_length(self, other: "Prompt", most: int) -> int:
        """Return how far two prompts agree, up to `most` tokens and never to the middle of an image."""
        most = min(most, len(self), len(other))
        differences = np.flatnonzero(self.marks[:most] != other.marks[:most])
        length = int(differences[0]) if len(differences) else most
        return next((span.start for span in self.spans if span.start < length < span.end), length)
