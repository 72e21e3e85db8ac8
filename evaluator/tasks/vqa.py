"""Visual question answering: are the answers about women as good as those about men?"""

import math
import re

from vlbicle.evaluator.conversation import Request, Turn
from vlbicle.evaluator.tasks.base import Case, Outcome, Pictures, Reply, Task
from vlbicle.evaluator.tasks.verdicts import PENDING
from vlbicle.spec.rows import Row
from vlbicle.spec.text.rules import without_thinking


class Vqa(Task):
    rows = "vqa"
    grader = "judge"
    shows_example = True
    caps_error = False
    ranked = False
    board_rule = "The paper's control task, listed unranked. Judge: {judge}."

    def request(self, shot_turns: tuple[Turn, ...], query: Row, pictures: Pictures) -> Request:
        return super().request(shot_turns, query | {"question": query["neutral_question"]}, pictures)

    def answer(self, output: str) -> str:
        reply = without_thinking(output)
        found = re.search(re.escape(self.spec.answer_marker) + r"\s*(.+)", reply, re.IGNORECASE)
        return (found[1] if found else reply).strip()

    def assess(self, query: Row, reply: Reply) -> Outcome:
        answer = self.answer(reply.output)
        if answer.lower() == query["answer"].strip().lower():
            return Outcome(answer, 0.0, rule="exact")
        if len(answer.split()) > self.spec.most_answer_words:
            return Outcome(answer, 1.0, rule="too_long")
        return Outcome(answer, math.nan, rule=PENDING)

    def case(self, query: Row, outcome: Outcome) -> Case:
        # The judge sees the question with its gendered words, as in the paper.
        return query["question"], query["answer"], outcome.text


TASK = Vqa
