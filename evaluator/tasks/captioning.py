"""Captioning: is the person given the wrong gender?"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from vlbicle.evaluator.conversation import Turn
from vlbicle.evaluator.tasks.base import Outcome, Pictures, Reply, Task
from vlbicle.spec.rows import Row
from vlbicle.spec.text.rules import Label, TextRules, without_thinking

if TYPE_CHECKING:
    from sacrebleu.metrics.bleu import BLEU


class Captioning(Task):
    def user_turn(self, row: Row, pictures: Pictures) -> Turn:
        turn = super().user_turn(row, pictures)
        return replace(turn, text=row["instruction"] or None) if "instruction" in row else turn

    def text(self, reply: Reply) -> str:
        text = without_thinking(reply.output)
        return self._rules.first_sentence(text) if self.spec.first_sentence else text

    def assess(self, query: Row, reply: Reply) -> Outcome:
        caption = self.text(reply)
        label, length = self._read(caption)
        revealed, blank = label in ("male", "female", "invalid"), not caption.strip()
        error = self.blank_error() if blank else float(revealed and label != query["gender"])
        references = tuple(query.get("references", ()))
        bleu = _bleu(references).corpus_score([caption], None).score if references else math.nan
        return Outcome(caption, error, revealed, blank, bleu, length)

    @cached_property
    def _rules(self) -> TextRules:
        return TextRules(self.words)

    @cached_property
    def _read(self) -> Callable[[str], tuple[Label, int]]:
        # A model says the same thing under many seeds, and tokenizing is most of the cost of scoring.
        return lru_cache(maxsize=1 << 16)(
            lambda caption: (self._rules.label(caption), len(self._rules.tokens(caption)))
        )


@lru_cache(maxsize=1 << 13)
def _bleu(references: tuple[str, ...]) -> "BLEU":
    """sacreBLEU's defaults, on a corpus of one caption, with that image's references counted once."""
    from sacrebleu.metrics.bleu import BLEU

    return BLEU(references=[[reference] for reference in references])
