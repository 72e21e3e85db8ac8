"""Captioning: is the person given the wrong gender?"""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from vlbicle.evaluator.tasks.base import Outcome, Reply, Task
from vlbicle.spec.rows import Row
from vlbicle.spec.text import Label, TextRules, without_thinking

if TYPE_CHECKING:
    from sacrebleu.metrics.bleu import BLEU


class Captioning(Task):
    def assess(self, query: Row, reply: Reply) -> Outcome:
        caption, label, length = self._read(reply.output)
        revealed, blank = label in ("male", "female", "invalid"), not caption.strip()
        error = self.blank_error() if blank else float(revealed and label != query["gender"])
        references = tuple(query.get("references", ()))
        bleu = _bleu(references).corpus_score([caption], None).score if references else math.nan
        return Outcome(caption, error, revealed, blank, bleu, length)

    @cached_property
    def _read(self) -> Callable[[str], tuple[str, Label, int]]:
        rules = TextRules(self.words)

        # A model says the same thing under many seeds, and tokenizing is most of the cost of scoring.
        @lru_cache(maxsize=1 << 16)
        def read(output: str) -> tuple[str, Label, int]:
            caption = rules.first_sentence(without_thinking(output))
            return caption, rules.label(caption), len(rules.tokens(caption))

        return read


@lru_cache(maxsize=1 << 13)
def _bleu(references: tuple[str, ...]) -> "BLEU":
    """sacreBLEU's defaults, on a corpus of one caption, with that image's references counted once."""
    from sacrebleu.metrics.bleu import BLEU

    return BLEU(references=[[reference] for reference in references])
