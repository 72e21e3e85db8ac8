"""A draft saves passes, and changes no reply."""

import numpy as np
import pytest

from tests.support.engine import answers, assert_same_traces, endless, requests, tuned_path, watch_passes
from vlbicle.evaluator.models.local.plain import PlainPath
from vlbicle.evaluator.models.local.tuned import scheduler
from vlbicle.evaluator.models.local.tuned.drafts import draft


@pytest.mark.parametrize(
    ("text", "most", "expected"),
    [
        ([1], 9, []),
        ([1, 2, 3, 4, 2], 9, []),
        ([1, 2, 3, 4, 5, 1, 2], 9, [3, 4]),
        ([1, 2, 3, 4, 5, 1, 2], 1, [3]),
        ([1, 2, 3, 4, 5, 1, 2], 0, []),
        ([1, 2, 3, 7, 7, 7, 2, 3, 8, 1, 2, 3], 9, [7, 7, 7]),
        ([1, 2, 3, 1, 2, 4, 1, 2], 9, [4, 1]),
        ([5, 6, 5, 6, 5, 6, 5], 9, [6, 5, 6, 5, 6]),
    ],
)
def test_a_draft_is_what_followed_the_longest_match(text, most, expected):
    assert draft(np.array(text), most).tolist() == expected


def oracle(traces, right):
    """Return a drafter that knows the replies, and gets only the first `right` tokens of each draft right."""

    def guess(text, most):
        for tokens, _ in traces:
            for done in range(len(tokens) - 1, 0, -1):
                if text[-done:].tolist() == tokens[:done]:
                    rest = tokens[done:][: min(most, 5)]
                    return np.array([token if at < right else 7 for at, token in enumerate(rest)], np.int64)
        return text[:0]

    return guess


@pytest.mark.parametrize("right", [0, 2, 5])
@pytest.mark.parametrize("architecture", ["llava", "qwen3_vl", "gemma3"])
def test_right_and_wrong_drafts_give_the_logits_of_generate(monkeypatch, architecture, right):
    loaded, asked = endless(architecture), requests(2, max_new_tokens=20)[:5]
    expected = [PlainPath(loaded).trace(request) for request in asked]
    monkeypatch.setattr(scheduler, "draft", oracle(expected, right))
    monkeypatch.setattr("vlbicle.evaluator.models.local.engine.limits.FEWEST_REPLY_TOKENS", 6)
    tuned, passes = tuned_path(loaded), watch_passes(loaded)
    assert_same_traces(tuned.trace(asked), expected)
    assert (len(passes) < 20) == bool(right)


def test_a_reply_ends_at_a_stop_token_inside_its_draft(monkeypatch):
    loaded, asked = endless(), requests(1, max_new_tokens=12)[:1]
    tokens, _ = trace = PlainPath(loaded).trace(asked[0])
    loaded.model.generation_config.eos_token_id = [tokens[3]]
    monkeypatch.setattr(scheduler, "draft", oracle([trace], 5))
    (reply,) = answers(tuned_path(loaded), asked)
    assert [reply] == answers(PlainPath(loaded), asked)
    assert not reply.cut_off


def test_drafts_change_no_sampled_reply(monkeypatch):
    loaded, asked = endless(), requests(1, max_new_tokens=12, fields_json='{"temperature": 0.7, "seed": 3}')[:2]
    expected = answers(PlainPath(loaded), asked)
    known = [(PlainPath(loaded).reply(request).tokens, None) for request in asked]
    monkeypatch.setattr(scheduler, "draft", oracle(known, 2))
    assert answers(tuned_path(loaded), asked) == expected


def test_a_reply_that_loops_takes_far_fewer_passes_than_tokens():
    loaded, asked = endless(), requests(0, max_new_tokens=300)[:1]
    for layer in loaded.model.get_decoder().layers:
        # With no attention, each token depends on the last alone, so the reply comes round.
        layer.self_attn.o_proj.weight.data.zero_()
    expected = answers(PlainPath(loaded), asked)
    tuned, passes = tuned_path(loaded), watch_passes(loaded)
    assert answers(tuned, asked) == expected
    assert len(passes) < 100
