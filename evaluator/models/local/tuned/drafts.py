"""Guesses how a reply goes on, from where its last tokens stood before. One pass then checks the whole guess.

A guess changes no reply: each of its tokens counts only if the model chooses the same.
"""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from vlbicle.evaluator.models.local.decoding.replies import Reply, decode_step
from vlbicle.evaluator.models.local.engine.tokens import Integers

SHORTEST_MATCH, LONGEST_MATCH = 2, 32


def draft(text: Integers, most: int) -> Integers:
    """Return what followed the longest earlier match of the text's end, and no more tokens than matched.

    Of equal matches the latest counts. A text that goes round in a loop is taken to stay in it.
    """
    ends, matched = np.arange(len(text) - 1), 0
    while matched < LONGEST_MATCH:
        longer = ends[(ends >= matched) & (text[ends - matched] == text[-1 - matched])]
        if not len(longer):
            break
        ends, matched = longer, matched + 1
    if matched < SHORTEST_MATCH:
        return text[:0]
    return np.resize(text[ends[-1] + 1 :], min(matched, most))


def decode_drafts(
    replies: Sequence[Reply], drafts: Sequence[Integers], logits: Tensor, stop_ids: Sequence[int]
) -> None:
    """Add a token to each reply, and one more for each token of its draft that it has confirmed.

    `logits` has, for each reply in turn, a row after its last token and a row after each token of its draft.
    """
    if len(logits) == len(replies):
        decode_step(replies, logits, stop_ids)
        return
    first_rows = np.cumsum([0, *(1 + len(tokens) for tokens in drafts)])
    going_on, step = list(range(len(replies))), 0
    while going_on:
        decode_step([replies[at] for at in going_on], logits[first_rows[going_on] + step], stop_ids)
        drafted = (at for at in going_on if step < len(drafts[at]) and not replies[at].finished)
        going_on = [at for at in drafted if replies[at].tokens[-1] == drafts[at][step]]
        step += 1
