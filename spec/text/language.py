"""Tells whether a set of replies is in another language than the word list's."""

from collections.abc import Iterable
from functools import cache
from typing import Any

MOST_REPLIES = 200
MOST_CHARACTERS = 200
"""Of one reply."""
LEAST_ODDS = 20
"""How much likelier another language must be. "A man." alone fits many about equally well."""


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def other_language(replies: Iterable[str], expected: str) -> str | None:
    """Return the code of the language that the replies are in, judged all together, unless it may be `expected`."""
    # Repeating a reply adds no evidence, but would make the classifier sure of a guess.
    distinct = list(dict.fromkeys(replies))
    sample = distinct[:: len(distinct) // MOST_REPLIES + 1]
    if not sample:
        return None
    ranked = _identifier().rank(" ".join(reply[:MOST_CHARACTERS] for reply in sample))
    language, probability = ranked[0]
    return str(language) if probability > LEAST_ODDS * dict(ranked)[expected] else None
