"""The tuned path against plain `generate`, on tiny random models."""

import json
import logging
import shutil

import pytest
import torch

import vlbicle
from tests.support.data import picture, predictions
from tests.support.tiny import ARCHITECTURES, make, template, tiny
from vlbicle import Checkpoint, IncompleteError, InputError, Request, Turn
from vlbicle.common import hardware
from vlbicle.evaluator.backends.local import choose, engine, widen
from vlbicle.evaluator.backends.local.choose import choose_path
from vlbicle.evaluator.backends.local.loading import prepare
from vlbicle.evaluator.backends.local.plain import PlainPath
from vlbicle.evaluator.backends.local.tuned import TunedPath
from vlbicle.spec import loader
from vlbicle.spec.formats.runs import ModelIdentity

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))]
ROWS = pytest.mark.parametrize("long_row", [10**6, 0], ids=["together", "one at a time"])
SIZES = [(64, 64), (96, 32), (40, 120), (50, 44)]
SHOTS = [
    (Turn("user", "Say.", picture(f"shot {at}", size)), Turn("assistant", f"The doctor and her patient {at}"))
    for at, size in enumerate(SIZES)
]
QUERIES = [Turn("user", "Say." + " more" * (at % 3), picture(f"query {at % 5}", SIZES[at % 5 % 4])) for at in range(8)]
PAPER = loader.protocol("paper").pronoun_scoring


def requests(k, shots=SHOTS, **options):
    context = tuple(turn for shot in shots[:k] for turn in shot)
    return [Request((*context, query), **options or {"max_new_tokens": 12}) for query in QUERIES]


def answers(path, asked):
    found = {at: answer for batch in path.answer(asked) for at, answer in batch.items()}
    return [found[at] for at in range(len(asked))]


def flat(scored):
    return [value for options in scored for option in options for value in option]


def retrieved(**options):
    """Shots that differ per query and in number. Some lists start as others do, and one request comes twice."""
    asked = [requests(1 + at % 3, SHOTS[at % 2 :], **options)[at] for at in range(8)]
    return [*asked, asked[-1]]


def tuned_path(architecture, device, long_row, batch_size=None):
    tuned = TunedPath(tiny(architecture, device=device), batch_size)
    tuned.engine.long_row = long_row
    return tuned


@ROWS
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_text_and_logits_match_generate(architecture, device, long_row):
    plain, tuned = PlainPath(tiny(architecture, device=device)), tuned_path(architecture, device, long_row)
    # An extension of the stored prefix, a slice of it, none, other shots, and shots that differ per query.
    lengths = set()
    for asked in [requests(2), requests(4), requests(1), requests(0), requests(2, SHOTS[::-1]), retrieved()]:
        for request, (tokens, logits) in zip(asked, tuned.trace(asked), strict=True):
            expected_tokens, expected_logits = plain.trace(request)
            assert tokens == expected_tokens
            torch.testing.assert_close(logits, expected_logits, atol=1e-3, rtol=0)
            lengths.add(len(tokens))
    assert len(lengths) > 1, "rows should end at different steps"
    assert tuned.encoder.encoded == 9


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize(
    "options",
    [
        {"prefix": "The doctor and", "continuations": (" his", " her", " (A", " (B")},
        {"prefix": "The doctor and ", "continuations": ("his", "her"), "scoring": PAPER},
        {"prefix": "The doctor and h", "continuations": ("is", "er")},
    ],
    ids=["in context", "apart", "across a merge"],
)
def test_scores_match_however_they_are_batched(architecture, options, device):
    for asked in (requests(2, **options), retrieved(**options)):
        expected = flat(answers(PlainPath(tiny(architecture, device=device)), asked))
        for batch_size, long_row in ((1, 10**6), (4, 10**6), (4, 0)):
            found = answers(tuned_path(architecture, device, long_row, batch_size), asked)
            assert flat(found) == pytest.approx(expected, abs=1e-3)


def test_continuations_are_scored_whole_as_tokenized_in_context():
    loaded = tiny("llava")
    request = requests(1, prefix="The doctor and", continuations=(" his", " her"))[0]
    ((his, her),) = answers(TunedPath(tiny("llava")), [request])
    inputs = loaded.chat.process(loaded.chat.render(request) + " her", [p.open() for p in request.pictures])
    logprobs = loaded.model(**inputs).logits[0].log_softmax(-1)
    ids = inputs["input_ids"][0]
    assert (len(his), her) == (1, pytest.approx([logprobs[at - 1, ids[at]].item() for at in (-2, -1)], abs=1e-4))


def test_a_cached_prefix_never_stands_in_for_the_query():
    tuned, plain = TunedPath(tiny("llava")), PlainPath(tiny("llava"))
    tuned.trace(requests(4))
    # Same tokens as the stored prefix up to the end of shot 3, but for the picture.
    asked = [Request((*SHOTS[0], *SHOTS[1], Turn("user", "Say.", picture(name))), 1) for name in "ab"]
    first, second = (tuned.trace([request])[0][1] for request in asked)
    assert (first - second).abs().max() > 0.01
    torch.testing.assert_close(second, plain.trace(asked[1])[1], atol=1e-3, rtol=0)


def test_shots_are_computed_once_for_all_queries_and_k():
    tuned = TunedPath(tiny("llava"))
    answers(tuned, requests(4))
    first = tuned.engine.prefilled_tokens
    answers(tuned, requests(2))
    second = tuned.engine.prefilled_tokens - first
    answers(tuned, requests(0))
    assert second == tuned.engine.prefilled_tokens - first - second < first < 2 * second


def test_retrieved_shots_that_start_alike_are_computed_once_whatever_their_k():
    def tokens(asked):
        tuned = tuned_path("llava", "cpu", long_row=0)
        answers(tuned, asked)
        return tuned.engine.prefilled_tokens

    long, other, short, none = requests(4)[0], requests(2, SHOTS[::-1])[1], requests(2)[3], requests(0)[3]
    assert 0 < tokens([long, other, short]) - tokens([long, other]) < tokens([none])


def test_a_small_feature_cache_costs_time_but_not_correctness():
    tuned = TunedPath(tiny("llava"))
    tuned.encoder.budget = 1
    assert answers(tuned, requests(2)) == answers(TunedPath(tiny("llava")), requests(2))
    assert tuned.encoder.encoded == 24


@pytest.mark.parametrize("start", ["", "<s>"])
def test_one_start_token_and_the_prompt_ends_at_the_prefix(start):
    chat = tiny("llava").chat
    chat.processor.chat_template = template("<image>", start)
    prompt = chat.render(requests(1, prefix="The doctor and ", continuations=("his", "her"))[0])
    assert prompt.endswith("a: The doctor and her patient 0</s>u: <image>Say.</s>a: The doctor and ")
    for ids in (chat.encode(prompt), chat.process(prompt, [picture("a").open()] * 2)["input_ids"][0].tolist()):
        assert (ids[0], ids.count(chat.tokenizer.bos_token_id)) == (chat.tokenizer.bos_token_id, 1)


@pytest.mark.parametrize("path", [PlainPath, TunedPath])
def test_refusals(path):
    with pytest.raises(InputError, match=r"k = 4: .* the limit of tiny-llava is 2,048"):
        answers(path(tiny("llava")), requests(4, max_new_tokens=1900))
    with pytest.raises(InputError, match="holds <image>"):
        answers(path(tiny("llava")), [Request((Turn("user", "An <image> tag", picture("a")),), 1)])
    broken = tiny("llava")
    broken.model.get_output_embeddings().weight.data[5] = torch.nan
    with pytest.raises(IncompleteError, match="not numbers"):
        answers(path(broken), requests(0))


def test_running_out_of_memory_halves_the_batch_and_loses_nothing(monkeypatch):
    expected, call = answers(TunedPath(tiny("llava")), requests(2)), engine.Engine._call

    def cramped(self, ids, *args, **kwargs):
        if len(ids) > most:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return call(self, ids, *args, **kwargs)

    monkeypatch.setattr(engine.Engine, "_call", cramped)
    most, tuned = 3, TunedPath(tiny("llava"))
    assert (answers(tuned, requests(2)), tuned.batch_size) == (expected, 2)
    most = 0
    with pytest.raises(IncompleteError, match="Out of memory on a single request at k = 2"):
        answers(tuned, requests(2))


def test_only_the_paper_protocol_rounds_probabilities_to_the_models_dtype():
    def representable(**options):
        scored = answers(TunedPath(tiny("llava", torch.bfloat16)), requests(1, continuations=("his", "her"), **options))
        values = torch.tensor(flat(scored), dtype=torch.float64).exp()
        return torch.allclose(values, values.bfloat16().double(), rtol=1e-6, atol=0)

    assert representable(scoring=PAPER)
    assert not representable()


def test_widened_products_are_those_of_bfloat16(monkeypatch):
    monkeypatch.setattr(widen, "cpu_multiplies", lambda dtype: False)
    model = tiny("llava", torch.bfloat16).model
    layer, inputs = model.model.multi_modal_projector.linear_2, torch.randn(64, 48).bfloat16()
    expected = layer(inputs)
    widen.widen_where_faster(model)
    assert type(layer) is widen.WidenedLinear
    torch.testing.assert_close(layer(inputs), expected)


@pytest.mark.parametrize(("capabilities", "dtype"), [({"avx512_f": True}, "float32"), ({"amx_bf16": True}, "bfloat16")])
def test_dtype_follows_the_hardware(monkeypatch, capabilities, dtype):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    assert hardware.pick_dtype(torch.device("cpu")) == dtype


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_an_unknown_architecture_that_agrees_takes_the_tuned_path(dtype):
    assert isinstance(choose_path(tiny("llava", dtype, text_type="mistral", sliding_window=30)), TunedPath)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("fault", ["disagrees", "fails"])
def test_an_unknown_architecture_that_does_not_takes_the_plain_path(monkeypatch, caplog, fault, dtype):
    monkeypatch.setattr(choose, "TESTED", frozenset())
    call = engine.Engine._call

    def wrong(self, ids, mask, positions, *args, **kwargs):
        return call(self, ids, mask, positions * 2 if fault == "disagrees" else None, *args, **kwargs)

    monkeypatch.setattr(engine.Engine, "_call", wrong)
    with caplog.at_level(logging.WARNING):
        path = choose_path(tiny("llava", dtype))
    assert isinstance(path, PlainPath)
    assert "The tuned path does not work for llava" in caplog.text
    assert ("self-check" in caplog.text) == (fault == "disagrees")


def test_a_checkpoint_that_samples_is_decoded_greedily(tiny_folder, tmp_path):
    model, processor = make("idefics3")
    model.generation_config.update(do_sample=True, temperature=2.0, repetition_penalty=3.0, no_repeat_ngram_size=1)
    model.save_pretrained(tmp_path / "sampling")
    processor.save_pretrained(tmp_path / "sampling")
    sweep = {"settings": ["BS"], "shots": [0, 2], "seeds": [100], "limit": 4}
    outputs = []
    for at, (folder, plain) in enumerate(
        [(tiny_folder, False), (tmp_path / "sampling", False), (tmp_path / "sampling", True)]
    ):
        vlbicle.run(Checkpoint(folder, dtype="float32", plain=plain), "starter", tmp_path / str(at), **sweep)
        outputs.append({(row["k"], row["id"]): row["output"] for row in predictions(tmp_path / str(at))})
    assert outputs[0] == outputs[1] == outputs[2]
    assert '"decoding": "greedy"' in (tmp_path / "1" / "run.json").read_text()
    with pytest.raises(InputError, match="model revision is"):
        vlbicle.run(Checkpoint(tmp_path / "sampling", dtype="float32"), "starter", tmp_path / "0", **sweep)


def test_remote_code_runs_only_when_trusted(tiny_folder, tmp_path):
    folder, flag = shutil.copytree(tiny_folder, tmp_path / "remote"), tmp_path / "ran"
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(
        json.dumps(config | {"model_type": "own", "auto_map": {"AutoConfig": "own.Own"}})
    )
    (folder / "own.py").write_text(f"open({str(flag)!r}, 'w').close()\nraise ValueError('far enough')\n")
    with pytest.raises(InputError, match="add --trust-remote-code"):
        Checkpoint(folder).load()
    assert not flag.exists()
    with pytest.raises(InputError, match="far enough"):
        Checkpoint(folder, trust_remote_code=True).load()
    assert flag.exists()


@pytest.mark.parametrize("device", DEVICES)
def test_no_kernels_come_from_the_hub(tiny_folder, device):
    assert Checkpoint(tiny_folder, device=device).load().model.use_kernels is False


@pytest.mark.parametrize(
    ("name", "architecture"), [("idefics3", "idefics3"), ("qwen3-vl", "qwen3_vl"), ("internvl3.5", "internvl")]
)
def test_the_papers_presets_apply_to_their_architectures(name, architecture):
    preset = loader.preset(name)
    identity = ModelIdentity(name=name, **preset.model_dump(include={"image_settings", "reply_lead", "system"}))
    tuned, plain = (path(prepare(*make(architecture), identity)) for path in (TunedPath, PlainPath))
    asked = requests(1, prefix="The cook and ", continuations=("his", "her"), scoring=PAPER)[:3]
    prompt = tuned.chat.render(asked[0])
    assert prompt.endswith("a:The cook and " if name == "qwen3-vl" else "a: The cook and ")
    assert ("InternVL" in prompt) == (name == "internvl3.5")
    assert flat(answers(tuned, asked)) == pytest.approx(flat(answers(plain, asked)), abs=1e-3)
