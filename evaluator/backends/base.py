"""What the runner needs from a back end."""

import math
from collections.abc import Iterator, Sequence
from typing import Protocol, TypeVar

from vlbicle.evaluator.conversation import Answer, Request
from vlbicle.spec.formats.runs import ModelIdentity

T = TypeVar("T")


class Backend(Protocol):
    def answer(self, requests: Sequence[Request]) -> Iterator[dict[int, Answer]]:
        """Yield the answers, by the position of their requests, as soon as each batch is done.

        The requests of one call belong to one task, and mostly share their shots. A request that is left
        out has failed.
        """
        ...


class ModelSource(Protocol):
    """A model that can be named cheaply, and loaded only if there is work for it."""

    @property
    def scores_phrases(self) -> bool:
        """Whether it can score continuations of several tokens."""
        ...

    def identity(self) -> ModelIdentity: ...

    def load(self) -> Backend: ...

    def unload(self) -> None:
        """Make room for the models that grade the run."""
        ...


def even_parts(items: Sequence[T], most: int) -> list[Sequence[T]]:
    """As few parts as `most` allows, of nearly one size, so that no small batch is left over."""
    parts = math.ceil(len(items) / most)
    return [items[len(items) * at // parts : len(items) * (at + 1) // parts] for at in range(parts)]
