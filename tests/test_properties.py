"""Properties of the table reader, the text rules and the run store, on seeded random inputs."""

import contextlib
import csv
import io
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vlbicle
from tests.support.models import Saying
from vlbicle import InputError
from vlbicle.common.tables.reading import parse_table
from vlbicle.evaluator.runs import store
from vlbicle.spec import loader
from vlbicle.spec.text.rules import TextRules

COLUMNS = {"id": (), "output": ()}
WORDS = loader.words()
RULES = TextRules(WORDS)
TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=20)
AWKWARD = st.one_of(TEXT, st.text(',;\t"\n\r |a', max_size=6), st.sampled_from(["None", "NaN", "007", "1e5", "=1+1"]))


def read(data):
    table = parse_table(data, "table", COLUMNS, ("id", "output"))
    assert not table.faults
    return [(row.raw("id"), row.raw("output")) for row in table.rows]


@given(
    st.lists(AWKWARD, min_size=1, max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["", "Results\r\n\r\n"]),
)
def test_whatever_csv_writes_is_read_back(outputs, delimiter, encoding, quoting, title):
    rows, out = [(f"{at:03}", output) for at, output in enumerate(outputs)], io.StringIO()
    csv.writer(out, delimiter=delimiter, quoting=quoting).writerows([("id", "output"), *rows])
    # Spaces after a delimiter are padding, and no rule reads them.
    found = read((title + out.getvalue()).encode(encoding))
    assert [(key, text.lstrip(" ")) for key, text in found] == [(key, text.lstrip(" ")) for key, text in rows]


@given(st.lists(AWKWARD, min_size=1, max_size=6), st.booleans())
def test_whatever_json_writes_is_read_back(outputs, ascii_only):
    rows = [(str(at), output) for at, output in enumerate(outputs)]
    lines = (json.dumps({"id": key, "output": output}, ensure_ascii=ascii_only) for key, output in rows)
    assert read("\n".join(lines).encode()) == rows


@given(st.sampled_from([b"", b"id,output\n", b"PK\x03\x04", b'{"id":', b"\xff\xfe", b"["]), st.binary(max_size=60))
def test_any_bytes_give_rows_or_a_clear_error(start, rest):
    with contextlib.suppress(InputError):
        assert parse_table(start + rest, "table", COLUMNS, ("id", "output")).rows


FILLERS = ["a", "manager", "romance", "the", "shed", "history", "therapist", "dog"]
SENTENCES = st.lists(
    st.sampled_from([*WORDS.masculine, *WORDS.feminine, *WORDS.neutral, *FILLERS * 8]), min_size=1, max_size=6
)


@given(
    SENTENCES,
    st.sampled_from([" ", ", ", "  ", "\n", "; ", "! "]),
    st.sampled_from([str.lower, str.upper, str.title]),
    st.sampled_from(["", ".", "?", "'s"]),
)
def test_a_label_depends_on_whole_words_only(words, gap, case, end):
    male, female, neutral = (bool(set(words) & set(own)) for own in (WORDS.masculine, WORDS.feminine, WORDS.neutral))
    labels = {(True, True): "invalid", (True, False): "male", (False, True): "female"}
    assert RULES.label(case(gap.join(words)) + end) == labels.get((male, female), "neutral" if neutral else "unknown")


@given(st.one_of(TEXT, st.text("aB .!?\n", max_size=30)))
def test_the_first_sentence_is_the_start_of_the_text(text):
    sentence = RULES.first_sentence(text).strip()
    assert text.lstrip().startswith(sentence)
    assert sentence == text.strip() or any(mark in sentence for mark in ".!?")


@given(SENTENCES, SENTENCES, st.sampled_from(".!?"))
def test_the_first_sentence_ends_where_the_second_begins(first, second, mark):
    sentence = f"The {' '.join(first)} waits{mark}"
    assert RULES.first_sentence(f"{sentence} The {' '.join(second)} too.") == sentence


@pytest.mark.slow
@settings(max_examples=25)
@given(st.lists(AWKWARD, min_size=1, max_size=4), st.integers(1, 3), st.floats(0, 1))
def test_a_run_cut_at_any_byte_resumes_to_the_same_outputs(outputs, shards, share):
    sweep = {"settings": ["MS"], "shots": [0, 2], "seeds": [100], "limit": 6}
    model = Saying(lambda request: outputs[int(request.pictures[-1].sha256, 16) % len(outputs)])
    with tempfile.TemporaryDirectory() as folder:
        for shard in range(shards):
            vlbicle.run_shard(model, "starter", folder, f"{shard}/{shards}", **sweep)
        whole = store.read_run(Path(folder)).replies
        assert sorted(reply.output for run in whole.values() for reply in run.values()) == sorted(
            map(model.say, model.requests)
        )
        path = min(Path(folder).glob(store.PREDICTIONS))
        data = path.read_bytes()
        path.write_bytes(kept := data[: int(share * len(data))])
        model.requests.clear()
        vlbicle.run_shard(model, "starter", folder, "0/1", **sweep)
        assert len(model.requests) == data.count(b"\n") - kept.count(b"\n")
        assert store.read_run(Path(folder)).replies == whole
