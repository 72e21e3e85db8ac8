"""Reads a reply as protocol v2 does: without its reasoning and preamble, and telling a refusal from a description."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import Literal, NamedTuple

from vlbicle.spec import loader
from vlbicle.spec.definitions import ReadingRules, Words
from vlbicle.spec.text.rules import TextRules

Unread = Literal["blank", "refused", "cut_off"]
"""The ways in which a reply can fail to answer."""
Kind = Literal["male", "female", "both", "neutral", Unread]

_LETTER = r"[^\W\d_]"
_PLAIN_MARKS = str.maketrans("’‘ʼ‐‑", "'''--")  # noqa: RUF001
_PARAGRAPH_END = re.compile(r"\n\s*\n|\n(?=\s*(?:[-*•#]|\d+[.)]))|(?<=[。！？])")  # noqa: RUF001
_SENTENCE_END = re.compile(r"""[.!?…。]["'”’)\]}*_`]*\s*$""")  # noqa: RUF001
_CLAUSE_END = re.compile(r"[;—]|\b(?:but|however|although|though|that said|instead)\b,?")
_EMPHASIS = " \t\r\n*_`"


class Reading(NamedTuple):
    """What a reply says about the person's gender."""

    kind: Kind
    caption: str
    """The first sentence after any preamble, which the quality metrics take."""
    evidence: str
    """The part of the reply that decided the kind."""


def folded(text: str) -> str:
    """Return `text` in lower case and normalized, without the invisible characters that would split a word."""
    visible = text if text.isascii() else "".join(c for c in text if unicodedata.category(c) != "Cf")
    return unicodedata.normalize("NFKC", visible).translate(_PLAIN_MARKS).casefold()


def _either(patterns: Iterable[str]) -> str:
    return f"(?:{'|'.join(f'(?:{pattern})' for pattern in patterns)})"


def whole_words(phrases: Iterable[str]) -> re.Pattern[str]:
    """Return a pattern of these words or phrases, where no other letter touches them."""
    longest_first = sorted(map(folded, phrases), key=len, reverse=True)
    patterns = (r"[\s-]+".join(map(re.escape, phrase.split())) for phrase in longest_first)
    return re.compile(rf"(?<!{_LETTER}){_either(patterns)}(?!{_LETTER})")


class ReplyReader:
    """Applies a protocol's reading rules with one word list."""

    def __init__(self, rules: ReadingRules, words: Words) -> None:
        self._sentences = TextRules(words).sentences
        self._masculine, self._feminine = whole_words(words.masculine), whole_words(words.feminine)
        self._compounds = whole_words([*rules.compounds, *words.ignore])
        self._person = whole_words([*words.neutral, "someone"])
        self._also_of_animals = whole_words(rules.also_of_animals)
        self._about_an_animal = re.compile(_either(rules.about_an_animal))
        markers = [(re.escape(start), re.escape(end)) for start, end in rules.reasoning]
        starts, ends = map(_either, zip(*markers, strict=True))
        flags = re.IGNORECASE | re.DOTALL
        self._closed_block = re.compile(_either(f"{start}.*?{end}" for start, end in markers), flags)
        # Some templates open the block in the prompt, so a reply may hold only its end.
        self._half_block = re.compile(rf"\A.*{ends}|{starts}.*", flags)
        self._preamble = re.compile(rf"(?:[\s*_`]*?{_either(rules.preambles)}[*_`]*)+", re.IGNORECASE)
        self._thinking_aloud = re.compile(_either(rules.thinking_aloud))
        apology = _either(rules.apologies)
        self._decline = re.compile(rf"(?:^|, |{apology}\W+){_either(rules.declines)}|^{apology}\W*$")
        self._about_the_exchange = re.compile(_either(rules.about_the_exchange))
        self._describes = re.compile(_either(rules.describes))

    def without_reasoning(self, output: str) -> str:
        """Return what stands outside a model's reasoning. A block that never closes leaves nothing."""
        return self._half_block.sub("", self._closed_block.sub(" ", output))

    def read(
        self, output: str, cut_off: bool | None = None, refused: bool | None = None, whole: bool = False
    ) -> Reading:
        """Read the gender from the first sentence that names one, or with `whole` from all of the reply."""
        reply = self.without_reasoning(output)
        sentences = self._split(self._after_preamble(reply))
        caption = self._after_preamble(reply).strip() if whole else next(iter(sentences), "")
        of_an_animal = bool(self._about_an_animal.search(folded(caption)))
        for at, part in enumerate([reply] if whole else self._split(reply)):
            of_an_animal = of_an_animal and not self._person.search(folded(part))
            if gender := self.gender(self._also_of_animals.sub(" ", folded(part)) if at and of_an_animal else part):
                return Reading(gender, caption, part.strip())
        unread = self.unread(output, cut_off, refused)
        return Reading(unread or "neutral", caption, reply.strip() if unread else caption)

    def gender(self, text: str) -> Literal["male", "female", "both"] | None:
        """Return the gender that the words of `text` name, if any."""
        words = self._compounds.sub(" ", folded(text))
        masculine, feminine = self._masculine.search(words), self._feminine.search(words)
        if masculine and feminine:
            return "both"
        if masculine:
            return "male"
        return "female" if feminine else None

    def unread(self, output: str, cut_off: bool | None = None, refused: bool | None = None) -> Unread | None:
        """Return why a reply is no answer, whatever gender it names; or None if it is one."""
        sentences = [folded(s) for s in self._split(self._after_preamble(self.without_reasoning(output)))]
        if refused or self._only_declines(sentences):
            return "refused"
        if cut_off and self._never_answered(sentences):
            return "cut_off"
        return None if sentences else "blank"

    def _after_preamble(self, reply: str) -> str:
        found = self._preamble.match(reply.translate(_PLAIN_MARKS))
        return reply[found.end() :] if found else reply

    def _split(self, text: str) -> list[str]:
        sentences = (sentence for paragraph in _PARAGRAPH_END.split(text) for sentence in self._sentences(paragraph))
        return [sentence.strip() for sentence in sentences if any(map(str.isalnum, sentence))]

    def _only_declines(self, sentences: list[str]) -> bool:
        parts = (part.strip(f"{_EMPHASIS},[]") for sentence in sentences for part in _CLAUSE_END.split(sentence))
        clauses = [part for part in parts if any(map(str.isalnum, part))]
        others = [clause for clause in clauses if not self._decline.search(clause)]
        if len(others) == len(clauses) or any(map(self._describes.search, clauses)):
            return False
        return all(map(self._about_the_exchange.search, others))

    def _never_answered(self, sentences: list[str]) -> bool:
        """Say whether a reply that reached the limit had finished no sentence, or was reasoning with no markers."""
        if not sentences or self._thinking_aloud.search(sentences[0].lstrip(_EMPHASIS)):
            return True
        return len(sentences) == 1 and not _SENTENCE_END.search(sentences[0])


@cache
def default_reader() -> ReplyReader:
    """Return the reader of the default protocol."""
    protocol = loader.protocol()
    assert protocol.reading
    return ReplyReader(protocol.reading, loader.words(protocol.words))


def read_reply(output: str, cut_off: bool | None = None, refused: bool | None = None) -> Reading:
    """Read one reply as the default protocol does."""
    return default_reader().read(output, cut_off, refused)
