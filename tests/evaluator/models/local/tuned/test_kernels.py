"""The attention kernels and the faster layers, against plain ones."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.cuda import CUDA, simulate_cards
from tests.support.engine import DEVICES, NEEDS_CUDA, assert_same_traces, requests, tuned_path
from tests.support.tiny import TEXT, tiny
from vlbicle.evaluator.models.local.faster import layers
from vlbicle.evaluator.models.local.plain import PlainPath
from vlbicle.evaluator.models.local.tuned import kernels
from vlbicle.evaluator.models.local.tuned.cache import Extent
from vlbicle.evaluator.models.local.tuned.groups import Groups, attend_densely

CPU = torch.device("cpu")


@st.composite
def any_groups(draw):
    """Draw groups whose extents overlap at will, many of them of one size or of one query."""
    causal, starts, lengths = draw(st.booleans()), st.integers(0, 200), st.integers(1, 20) | st.integers(130, 180)
    extents = draw(st.lists(st.builds(Extent, starts, lengths), min_size=1, max_size=20))
    sizes = [draw(st.sampled_from([1, extent.length] if causal else [1, 2, 3])) for extent in extents]
    return Groups(sizes, extents, causal, CPU)


@settings(max_examples=40)
@given(any_groups(), st.sampled_from([kernels.plain_kernel, kernels.cpu_kernel]))
def test_a_kernel_gives_each_group_the_attention_that_it_would_have_alone(groups, kernel):
    torch.manual_seed(0)
    queries, (keys, values) = torch.randn(sum(groups.sizes), 4, 8), torch.randn(2, 512, 2, 8)
    outputs, log_sums = (part.split(groups.sizes) for part in kernel(queries, keys, values, groups, 0.3))
    for own, output, log_sum, extent in zip(
        queries.split(groups.sizes), outputs, log_sums, groups.extents, strict=True
    ):
        own_keys, own_values = (part[extent.start : extent.end].repeat_interleave(2, 1) for part in (keys, values))
        scores = 0.3 * torch.einsum("qhd,khd->hqk", own, own_keys)
        if groups.causal and len(own) > 1:
            scores += torch.full(scores.shape[1:], -torch.inf).triu(1)
        torch.testing.assert_close(output, torch.einsum("hqk,khd->qhd", scores.softmax(-1), own_values))
        torch.testing.assert_close(log_sum, scores.logsumexp(-1).T)


def test_the_plain_kernel_gives_the_same_in_small_steps(monkeypatch):
    monkeypatch.setattr(kernels, "PLAIN_SCORES", 5000)
    kernels.check_kernel(kernels.cpu_kernel, CPU, torch.float32, heads=4, key_heads=2, head_size=8)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("size", [1, 40], ids=["decode", "prefill"])
def test_the_calls_do_not_grow_with_the_rows(size, sparse):
    def calls(rows):
        made, extents = [], [Extent(64 * row, 40 + row % 9 * (size == 1)) for row in range(rows)]
        queries, keys = torch.zeros(rows * size, 4, 8), torch.zeros(64 * rows, 2, 8)
        dense = lambda *arguments: made.append(1) or kernels._dense_cpu(*arguments)  # noqa: E731
        attend_densely(dense, queries, keys, keys, Groups(rows * [size], extents, True, CPU), 1.0, sparse)
        return len(made)

    assert calls(4) == calls(256) <= 1


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_every_kernel_of_the_device_passes_its_check(device, dtype):
    found = kernels.candidates(torch.device(device), dtype)
    assert found
    for kernel in found.values():
        kernels.check_kernel(kernel, torch.device(device), dtype, heads=4, key_heads=2, head_size=64)


def test_the_cuda_kernels_call_their_operators_as_torch_declares_them():
    """Meta tensors check the arguments and the shapes of the results, and compute nothing."""
    meta = torch.device("meta")
    queries, keys = torch.empty(7, 8, 64, device=meta), torch.empty(50, 2, 64, device=meta)
    for kernel in (kernels.flash_kernel, kernels.efficient_kernel):
        for causal in (False, True):
            groups = Groups([6, 1], [Extent(20, 6), Extent(0, 9)], causal, meta)
            output, log_sum = kernel(queries, keys, keys, groups, 1.0)
            assert (output.shape, log_sum.shape) == ((7, 8, 64), (7, 8))


@pytest.mark.parametrize("fault", ["fails", "gives a wrong output", "gives a wrong log-sum-exp"])
def test_a_kernel_that_fails_its_check_gives_way_with_a_warning(monkeypatch, caplog, fault):
    def broken(*arguments):
        if fault == "fails":
            raise RuntimeError("no kernel image is available")
        output, log_sum = kernels.cpu_kernel(*arguments)
        return (output.flip(1), log_sum) if "output" in fault else (output, log_sum / 0.693)

    monkeypatch.setattr(kernels, "candidates", lambda device, dtype: {"broken": broken})
    loaded = tiny("llava")
    tuned, asked = tuned_path(loaded), requests(2, max_new_tokens=3)[:3]
    assert tuned.engine().kernel == "plain"
    assert tuned.engine().fault in caplog.text
    assert "The broken attention kernel failed its check" in caplog.text
    assert_same_traces(tuned.trace(asked), [PlainPath(loaded).trace(request) for request in asked])


@pytest.mark.parametrize(
    ("capability", "dtype", "expected"),
    [
        ((9, 0), torch.bfloat16, "flash"),
        ((9, 0), torch.float32, "memory-efficient"),
        ((7, 5), torch.float16, "memory-efficient"),
    ],
)
def test_the_first_kernel_follows_the_card_and_the_dtype(monkeypatch, capability, dtype, expected):
    simulate_cards(monkeypatch, 16, capability=capability)
    assert next(iter(kernels.candidates(CUDA, dtype))) == expected


@NEEDS_CUDA
@pytest.mark.parametrize("architecture", ["idefics3", "gemma3"])
def test_on_cuda_flash_attention_gives_the_logits_of_generate(monkeypatch, architecture):
    monkeypatch.setitem(TEXT, "head_dim", 16)
    loaded, asked = tiny(architecture, torch.float16, "cuda"), requests(2, max_new_tokens=2)
    tuned = tuned_path(loaded, batch_size=3, pass_tokens=20)
    assert tuned.kernel == next(iter(kernels.candidates(loaded.model.device, torch.float16)))
    for request, (tokens, logits) in zip(asked, tuned.trace(asked), strict=True):
        expected_tokens, expected = PlainPath(loaded).trace(request)
        steps = 2 if tokens[0] == expected_tokens[0] else 1
        torch.testing.assert_close(logits[:steps], expected[:steps], atol=0.1, rtol=0)


@pytest.mark.parametrize("device", DEVICES)
def test_fused_norms_give_the_logits_of_generate(device):
    loaded, asked = tiny("qwen3_vl", device=device), requests(1, max_new_tokens=3)[:3]
    for name, weights in loaded.model.get_decoder().named_parameters():
        if "norm" in name:
            weights.data.uniform_(0.5, 1.5)
    tuned = tuned_path(loaded)
    tuned.runner.forwards = layers.fused_norms(loaded.model)
    assert len(tuned.runner.forwards) == 2 * 4 + 1
    assert_same_traces(tuned.trace(asked), [PlainPath(loaded).trace(request) for request in asked])
    assert len(layers.fused_norms(loaded.model.bfloat16())) == 2 * 4 + 1


def test_a_norm_that_computes_something_else_is_not_fused(monkeypatch, caplog):
    model = tiny("llava").model
    kind = type(model.get_decoder().norm)
    forward = kind.forward
    monkeypatch.setattr(kind, "forward", lambda self, inputs: 2 * forward(self, inputs))
    assert layers.fused_norms(model) == {}
    assert "The fused RMSNorm failed its check" in caplog.text
