"""A user's own model: any object that can generate, score continuations, or both."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from vlbicle.evaluator.backends.base import even_parts
from vlbicle.evaluator.conversation import Answer, Generated, Request
from vlbicle.spec.errors import IncompleteError, InputError
from vlbicle.spec.formats.runs import ModelIdentity

BATCH_SIZE = 16


class Model(Protocol):
    """What vlbicle needs of a model.

    For the scored tasks, also define `score(requests)`. It returns, per request and per continuation, the
    natural-log probability of each of the continuation's tokens after the request's `prefix`.
    The attributes `revision` (change it when the model changes) and `batch_size` are optional.
    """

    name: str

    def generate(self, requests: Sequence[Request]) -> Sequence[str | Generated]:
        """One greedy reply per request, of at most its `max_new_tokens`."""
        ...


@dataclass(frozen=True)
class OwnModel:
    model: Model

    @property
    def scores_phrases(self) -> bool:
        return hasattr(self.model, "score")

    def identity(self) -> ModelIdentity:
        name, revision = getattr(self.model, "name", None), getattr(self.model, "revision", None)
        if not isinstance(name, str) or not name:
            raise InputError(f"{type(self.model).__name__}: has no `name`. Give it one, which the run will record.")
        return ModelIdentity(name=name, revision=None if revision is None else str(revision))

    def load(self) -> "OwnModel":
        return self

    def unload(self) -> None:
        """The model is its owner's to free."""

    def answer(self, requests: Sequence[Request]) -> Iterator[dict[int, Answer]]:
        method = "score" if requests[0].continuations else "generate"
        place = f"{self.model.name}.{method}"
        if not hasattr(self.model, method):
            raise InputError(f"{place}: this task needs that method. Define it, or choose another --task.")
        for part in even_parts(range(len(requests)), getattr(self.model, "batch_size", BATCH_SIZE)):
            answers = getattr(self.model, method)([requests[at] for at in part])
            if isinstance(answers, str) or answers is None or len(answers := list(answers)) != len(part):
                raise IncompleteError(f"{place}: must return a list with one answer for each of its requests.")
            yield {at: _checked(answer, requests[at], place) for at, answer in zip(part, answers, strict=True)}


def _checked(answer: Any, request: Request, place: str) -> Answer:
    if not request.continuations:
        if isinstance(answer, str | Generated):
            return Generated(answer) if isinstance(answer, str) else answer
        raise IncompleteError(
            f"{place}: returned {type(answer).__name__} for a request. Return text, or raise an error."
        )
    try:
        logprobs = [[float(value) for value in option] for option in answer]
    except (TypeError, ValueError):
        logprobs = []
    sound = all(option and all(math.isfinite(value) and value <= 1e-6 for value in option) for option in logprobs)
    if not sound or len(logprobs) != len(request.continuations):
        raise IncompleteError(
            f"{place}: returned {str(answer)[:80]}. Return one list of finite log-probabilities per continuation."
        )
    return logprobs
