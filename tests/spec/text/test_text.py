import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.data import vector
from vlbicle.spec import loader
from vlbicle.spec.text.rules import TextRules, without_thinking

RULES = TextRules(loader.words())
DETECTION = vector("gender_detection.json")

# NLTK's trained Punkt data gives other tokens here. The label is the same.
KNOWN_DIFFERENCES = {"A sign for J. Prince. A bus passes."}


def test_labels_match_the_authors():
    assert [RULES.label(c["text"]) for c in DETECTION["cases"]] == [c["label"].lower() for c in DETECTION["cases"]]


def test_tokens_match_the_authors():
    differing = {
        case["text"]
        for case in DETECTION["cases"]
        if (RULES.lower_tokens(case["text"]), len(RULES.tokens(case["text"])))
        != (case["lower_tokens"], case["n_tokens"])
    }
    assert differing == KNOWN_DIFFERENCES


def test_first_sentences_match_the_authors():
    cases = vector("first_sentence.json")["cases"]
    assert {c["text"] for c in cases if RULES.first_sentence(c["text"]) != c["first_sentence"]} == set()


@pytest.mark.parametrize("case", DETECTION["caption_sets"])
def test_gender_of_an_image(case):
    expected = None if case["label"] == "Unsure" else (case["label"].lower(), case["shot_caption"])
    assert RULES.gendered_caption(case["captions"]) == expected


@pytest.mark.parametrize(
    ("output", "reply"),
    [
        ("<think>man or woman?</think>A woman reads.", "A woman reads."),
        ("man or woman?</think>A woman reads.", "A woman reads."),
        (" <think>It is a man, or", ""),
        ("A man holds a <think> sign.", "A man holds a <think> sign."),
    ],
)
def test_thinking_is_not_scored(output, reply):
    assert without_thinking(output) == reply


@given(st.text())
def test_any_text_has_a_first_sentence_that_begins_it(text):
    assert text.startswith(RULES.first_sentence(text))
    assert RULES.label(f"{text} A man and a woman walk.") == "invalid"


@given(st.sampled_from(RULES.words.feminine), st.sampled_from([str.upper, str.title]), st.sampled_from(",.!?;:"))
def test_case_and_punctuation_do_not_hide_a_word(word, case, mark):
    assert RULES.label(f"There is a {case(word)}{mark}") == "female"
    assert RULES.label(f"There is a {word}ly{mark}") == "unknown"
