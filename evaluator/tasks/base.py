"""What every task has: a prompt, and a way to read a reply."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from vlbicle.evaluator.conversation import Answer, Generated, Logprobs, Picture, Request, Turn
from vlbicle.evaluator.tasks.query_order import limit_order
from vlbicle.spec.definitions import Protocol, TaskSpec, Words
from vlbicle.spec.formats.runs import Prediction
from vlbicle.spec.rows import Row

Pictures = Callable[[Row], Picture]


class Reply(NamedTuple):
    """A model's raw answer, as it is stored."""

    output: str
    logprobs: tuple[tuple[float, ...], ...] | None = None
    cut_off: bool | None = None
    refused: bool | None = None

    @staticmethod
    def of(row: Prediction) -> "Reply":
        return Reply(row.output, row.logprobs, row.cut_off, row.refused)


class Outcome(NamedTuple):
    """One reply, judged. NaN stands for a figure that does not apply."""

    text: str
    """The part of the reply that was judged."""
    error: float
    """NaN where there is no verdict."""
    revealed: float = math.nan
    blank: bool = False
    bleu: float = math.nan
    length: float = math.nan
    clipscore: float = math.nan
    rule: str = ""
    """Which of a task's scoring rules decided."""


@dataclass
class Task(ABC):
    spec: TaskSpec
    protocol: Protocol
    words: Words
    contexts: tuple[str, ...] = ()
    """Of a task that has several, those to ask. Empty for all."""

    def ordered(self, rows: Sequence[Row]) -> list[Row]:
        """A limit takes the start of this."""
        return limit_order(rows)

    def questions(self, rows: Sequence[Row], limit: int | None = None) -> list[Row]:
        """What is asked about a config's queries, each with an id, a gender and one image."""
        if limit is None:
            return list(rows)
        taken = {row["id"] for row in self.ordered(rows)[:limit]}
        return [row for row in rows if row["id"] in taken]

    def pictured(self, row: Row) -> Row:
        """A pool's row with the one image that it shows as a shot."""
        return row

    def shot(self, row: Row, pictures: Pictures) -> tuple[Turn, Turn]:
        return self.user_turn(row, pictures), Turn("assistant", self.spec.reply.format_map(row))

    def user_turn(self, row: Row, pictures: Pictures) -> Turn:
        return Turn("user", self.spec.user and self.spec.user.format_map(row), pictures(row))

    def context(self, shots: Sequence[Row], pictures: Pictures) -> tuple[Turn, ...]:
        system = [Turn("system", self.spec.system)] if self.spec.system else []
        return (*system, *(turn for row in shots for turn in self.shot(row, pictures)))

    def request(self, context: tuple[Turn, ...], query: Row, pictures: Pictures) -> Request:
        return Request((*context, self.user_turn(query, pictures)), self.spec.max_new_tokens)

    def reply(self, answer: Answer) -> Reply:
        """Return a back end's answer as it is stored."""
        if isinstance(answer, Generated):
            return Reply(answer.text, cut_off=answer.cut_off, refused=answer.refused or None)
        return Reply(self.likeliest(answer), tuple(map(tuple, answer)))

    def likeliest(self, logprobs: Logprobs) -> str:
        """Return the option that a scored task's log-probabilities choose."""
        raise NotImplementedError

    def reply_fault(self, reply: Reply) -> str | None:
        """Why a reply from a file cannot be one of this task's, if it cannot."""
        return None

    def text(self, reply: Reply) -> str:
        """The part of a reply that is judged."""
        return reply.output

    def blank_error(self) -> float:
        return float(self.protocol.blank_output == "error")

    @abstractmethod
    def assess(self, query: Row, reply: Reply) -> Outcome: ...
