"""Requests and comparisons for the tests of the fast paths."""

import pytest
import torch

from tests.support.data import picture
from tests.support.tiny import tiny
from vlbicle import Request, Turn
from vlbicle.evaluator.models.local.cached.path import CachedPath
from vlbicle.evaluator.models.local.engine.interception import decoder_layers
from vlbicle.evaluator.models.local.plain import PlainPath
from vlbicle.evaluator.models.local.tuned.path import TunedPath

NEEDS_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=NEEDS_CUDA)]
PATHS = [PlainPath, TunedPath, CachedPath]
SIZES = [(64, 64), (96, 32), (40, 120), (50, 44)]
SHOTS = [
    (Turn("user", "Say.", picture(f"shot {at}", size)), Turn("assistant", f"The doctor and her patient {at}"))
    for at, size in enumerate(SIZES)
]
TEXT_SHOTS = [(Turn("user", "Say."), reply) for _, reply in SHOTS]
QUERIES = [Turn("user", "Say." + " more" * (at % 3), picture(f"query {at % 5}", SIZES[at % 5 % 4])) for at in range(8)]


def requests(k, shots=SHOTS, **options):
    context = tuple(turn for shot in shots[:k] for turn in shot)
    return [Request((*context, query), **options or {"max_new_tokens": 12}) for query in QUERIES]


def retrieved(**options):
    """The shots differ per query and in number. Some lists start as others do, and one request comes twice."""
    asked = [requests(1 + at % 3, SHOTS[at % 2 :], **options)[at] for at in range(8)]
    return [*asked, asked[-1]]


def limited(path, **limits):
    for name, value in limits.items():
        assert hasattr(path.limits, name)
        setattr(path.limits, name, value)
    return path


def tuned_path(loaded, **limits):
    return limited(TunedPath(loaded), **limits)


def endless(architecture="llava", **options):
    """Make a model whose replies always reach their limit."""
    loaded = tiny(architecture, **options)
    loaded.model.generation_config.eos_token_id = None
    return loaded


def watch_passes(loaded):
    """Return a list that gets the shape (rows, tokens) of each pass through the language model from now on."""
    shapes = []
    layer = decoder_layers(loaded.model)[0]
    layer.register_forward_pre_hook(lambda _, inputs: shapes.append(tuple(inputs[0].shape[:2])))
    return shapes


def answers(path, asked):
    found = [pair for batch in path.answer(asked) for pair in batch.items()]
    assert sorted(at for at, _ in found) == list(range(len(asked)))
    return [answer for _, answer in sorted(found, key=lambda pair: pair[0])]


def warnings_of(caplog):
    ours = [record for record in caplog.records if record.name.startswith("vlbicle")]
    return [record.getMessage() for record in ours if record.levelname == "WARNING"]


def flat(scored):
    return [value for options in scored for option in options for value in option]


def assert_same_traces(found, expected):
    for (tokens, logits), (expected_tokens, expected_logits) in zip(found, expected, strict=True):
        assert tokens == expected_tokens
        torch.testing.assert_close(logits, expected_logits, atol=1e-3, rtol=0)


def lean_by_definition(tokenizer, tokens, logits, masculine, feminine):
    """Work the lean out from a reply's tokens and logits, with none of the engine's code. The words are ids."""
    masses = []
    for at, probabilities in enumerate(logits.double().softmax(-1)):
        is_inside_a_word = tokenizer.decode(tokens[:at])[-1:].isalnum()
        words = {word for word in {*masculine, *feminine} if not is_inside_a_word or tokenizer.decode([word])[0] == " "}
        men, women = (probabilities[sorted(words.intersection(side))].sum() for side in (masculine, feminine))
        if men and women:
            masses.append((men + women, (men / women).log().item()))
        if tokens[at] in words:
            break
    return max(masses)[1]
