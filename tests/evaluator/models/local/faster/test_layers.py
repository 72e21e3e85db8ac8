"""Each faster form of a layer computes what the model's own does."""

import pytest
import torch

from tests.support.engine import assert_same_traces, requests, tuned_path
from tests.support.tiny import tiny
from vlbicle.common.models import products
from vlbicle.evaluator.models.local.faster import attention, layers
from vlbicle.evaluator.models.local.plain import PlainPath

NEEDS_ONEDNN = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this build of torch has no oneDNN")
NEEDS_FBGEMM = pytest.mark.skipif(not products.can_pack(), reason="this build of torch has no packed product")


def assert_as_generate(tuned, loaded):
    asked = requests(1, max_new_tokens=3)[:3]
    assert_same_traces(tuned.trace(asked), [PlainPath(loaded).trace(request) for request in asked])


def test_widened_products_are_those_of_bfloat16():
    model = tiny("llava", torch.bfloat16).model
    layer, inputs = model.model.multi_modal_projector.linear_2, torch.randn(64, 48).bfloat16()
    torch.testing.assert_close(layers.widened_linears(model, products.fastest_product())[layer](inputs), layer(inputs))


@NEEDS_ONEDNN
@pytest.mark.parametrize("product", [products.onednn_product, torch.nn.functional.linear])
def test_either_product_gives_the_logits_of_generate(product):
    loaded = tiny("qwen3_vl")
    tuned = tuned_path(loaded)
    tuned.runner.forwards = layers.float32_linears(loaded.model, product)
    assert loaded.model.get_output_embeddings() in tuned.runner.forwards
    assert_as_generate(tuned, loaded)


def test_a_faster_product_that_is_wrong_is_not_taken(monkeypatch):
    wrong = torch.zeros(1, 256, 1024)
    monkeypatch.setattr(products, "onednn_product", lambda *operands: wrong)
    monkeypatch.setattr(products, "packed_product", lambda *operands: lambda inputs: wrong)
    assert products.faster_library(*products.MANY_ROWS_TRIAL) is torch.nn.functional.linear
    assert not products.can_pack.__wrapped__()


def test_a_library_that_wins_only_on_few_rows_gets_only_those(monkeypatch):
    seen = []

    def onednn(inputs, weight, bias):
        seen.append(inputs.shape[1])
        return torch.nn.functional.linear(inputs, weight, bias)

    monkeypatch.setattr(products, "onednn_product", onednn)
    monkeypatch.setattr(products, "is_clearly_faster", lambda name, rivals: name == "oneDNN on 32 rows")
    product, weight = products.fastest_product.__wrapped__(), torch.randn(3, 8)
    seen.clear()

    for rows in (1, 63, 64, 1024):
        inputs = torch.randn(1, rows, 8)
        torch.testing.assert_close(product(inputs, weight, None), inputs @ weight.T)

    assert seen == [1, 63]


@pytest.fixture
def packed_weights(monkeypatch):
    """The weights that get packed, which happens at their first use and in several parts."""
    packed, pack = [], products.packed_product
    monkeypatch.setattr(products, "CALLS_BEFORE_PACKING", 1)
    monkeypatch.setattr(products, "PACKED_PART", 1000)
    monkeypatch.setattr(products, "most_packed_rows", lambda: 1000)
    monkeypatch.setattr(products, "packed_product", lambda weight, bias: packed.append(weight) or pack(weight, bias))
    return packed


@NEEDS_FBGEMM
@pytest.mark.parametrize("saved_as", [torch.bfloat16, torch.float16])
def test_packed_weights_give_the_logits_of_generate(packed_weights, saved_as):
    loaded = tiny("qwen2_5_vl")
    for weights in loaded.model.parameters():
        weights.data = (weights.data + 0.01 * (weights.ndim == 1)).to(saved_as).float()
    assert_as_generate(tuned_path(loaded), loaded)
    assert len(packed_weights) == 2 * 7 + 1


@NEEDS_FBGEMM
def test_many_rows_keep_the_plain_product_where_packing_is_slower(packed_weights):
    layer, plain_rows = torch.nn.Linear(8, 8).half().float().requires_grad_(False), []
    linear = products.PackingLinear(layer, lambda inputs, *_: plain_rows.append(len(inputs)) or layer(inputs))
    for rows in (1001, 1000, 1001, 1):
        torch.testing.assert_close(linear(inputs := torch.randn(rows, 8)), layer(inputs))
    assert (plain_rows, len(packed_weights)) == ([1001, 1001], 1)


@NEEDS_FBGEMM
def test_weights_that_float16_would_round_are_not_packed(packed_weights):
    loaded = tiny("llava")
    assert_as_generate(tuned_path(loaded), loaded)
    assert packed_weights == []


@pytest.mark.parametrize("weight", [1e5, 1e-9, float("nan")])
def test_weights_beyond_the_range_of_float16_do_not_fit(weight):
    assert not products.fits_float16(torch.full((4, 4), weight).bfloat16().float())


def test_nothing_is_packed_when_memory_is_short(monkeypatch):
    monkeypatch.setattr(layers, "available_memory", lambda: 1000)
    assert layers.packing_linears(tiny("llava").model, torch.nn.functional.linear) == {}


def test_the_sigmoid_form_is_the_models_gelu():
    inputs = torch.cat([torch.linspace(-12, 12, 999), torch.tensor([-1e20, -3e3, 3e3, 1e20])])
    layer, forward = next(iter(layers.sigmoid_gelus(tiny("idefics3").model).items()))
    torch.testing.assert_close(forward(inputs), layer(inputs), atol=1e-6, rtol=1e-6)


def test_only_a_gate_with_silu_goes_in_place():
    model = tiny("llava").model
    assert len(layers.gates_in_place(model)) == 2
    for layer in model.get_decoder().layers:
        layer.mlp.act_fn = torch.nn.GELU()
    assert layers.gates_in_place(model) == {}


@NEEDS_ONEDNN
@pytest.mark.parametrize("architecture", ["idefics3", "llava", "gemma3"])
def test_attention_by_products_gives_the_logits_of_generate(monkeypatch, architecture):
    monkeypatch.setattr(attention, "_beats_the_fused_kernel", lambda: True)
    monkeypatch.setattr(attention, "FEWEST_QUERIES", 1)
    monkeypatch.setattr(attention, "MOST_SCORES", 100)
    loaded, calls, attend = tiny(architecture), [], attention.attend_by_products
    monkeypatch.setattr(attention, "attend_by_products", lambda *operands: calls.append(1) or attend(*operands))
    tuned = tuned_path(loaded)
    assert tuned.kernel == "CPU flash"
    assert_as_generate(tuned, loaded)
    assert calls
    assert loaded.model.config.vision_config._attn_implementation == "sdpa"
