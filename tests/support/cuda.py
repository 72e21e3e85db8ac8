"""A CUDA card on a machine that has none: stand-ins for its two attention operators, and simulated devices."""

from contextlib import contextmanager
from itertools import pairwise

import torch

from vlbicle.common.models import torch_install
from vlbicle.evaluator.models.local.faster import layers
from vlbicle.evaluator.models.local.tuned import forward, kernels
from vlbicle.evaluator.models.local.tuned.cache import KeyValueCache

CUDA = torch.device("cuda", 0)


def _attend(queries, keys, values, bias, scale):
    scores = queries.float() @ keys.float().mT * scale + bias
    return (scores.softmax(-1) @ values.float()).to(queries.dtype), scores.logsumexp(-1)


def _later(queries, keys, offset):
    return torch.full((queries, keys), -torch.inf).triu(1 + offset)


def _flash(queries, keys, values, query_starts, key_starts, most_queries, most_keys, dropout, causal, debug, **options):
    """Follow `_flash_attention_forward` for uneven lengths, whose causal mask is aligned to the last key."""
    lengths = options["seqused_k"]
    assert {query_starts.dtype, key_starts.dtype, lengths.dtype} == {torch.int32}
    assert len(query_starts) == len(key_starts) == len(lengths) + 1
    assert {part.stride(-1) for part in (queries, keys, values)} == {1}
    assert query_starts.diff().max() <= most_queries
    assert lengths.max() <= most_keys
    outputs, sums = [], []
    for (first, last), start, length in zip(
        pairwise(query_starts.tolist()), key_starts, lengths.tolist(), strict=False
    ):
        sharing = queries.shape[1] // keys.shape[1]
        own = [part[start : start + length].repeat_interleave(sharing, 1).transpose(0, 1) for part in (keys, values)]
        bias = _later(last - first, length, length - (last - first)) if causal else 0
        output, log_sum = _attend(queries[first:last].transpose(0, 1), *own, bias, options["scale"])
        outputs.append(output)
        sums.append(log_sum)
    return torch.cat(outputs, 1).transpose(0, 1), torch.cat(sums, 1), *3 * [torch.empty(0)]


def _efficient(queries, keys, values, bias, log_sum_wanted, dropout=0.0, causal=False, *, scale):
    """Follow `_scaled_dot_product_efficient_attention`, which takes no grouped heads and pads its log-sum-exp."""
    assert queries.shape[:2] == keys.shape[:2]
    assert {part.stride(-1) for part in (queries, keys, values)} == {1}
    if bias is not None:
        assert bias.dtype == queries.dtype
        assert bias.shape == (*queries.shape[:3], keys.shape[2])
        assert bias.stride(-1) == 1
        assert all(stride % 8 == 0 for stride in bias.stride()[:-1])
    bias = _later(queries.shape[2], keys.shape[2], 0) if causal else 0 if bias is None else bias
    output, log_sum = _attend(queries, keys, values, bias, scale)
    padded = torch.nn.functional.pad(log_sum, (0, -log_sum.shape[2] % 32), value=torch.inf)
    return output, padded, torch.empty(0), torch.empty(0)


@contextmanager
def cuda_branch(monkeypatch, kernel):
    """Make the tuned path run the code that it has for CUDA, with this one of its kernels, on CPU tensors."""
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))
    offered, buffer = kernels.candidates(CUDA, torch.bfloat16), KeyValueCache._buffer
    monkeypatch.setattr(kernels, "candidates", lambda device, dtype: {kernel: offered[kernel]})
    monkeypatch.setattr(forward, "faster_forwards", layers.fused_norms)
    # On a card, slots that were never written can hold anything.
    monkeypatch.setattr(KeyValueCache, "_buffer", lambda *arguments: buffer(*arguments).fill_(torch.nan))
    monkeypatch.setattr("vlbicle.evaluator.models.local.engine.limits.MOST_CACHE_TOKENS", 4096)
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("_flash_attention_forward", _flash, "CPU")
        library.impl("_scaled_dot_product_efficient_attention", _efficient, "CPU")
        yield


def simulate_cards(monkeypatch, *free_gigabytes, name="NVIDIA H100", capability=(9, 0), driver="580.1", usable=True):
    """Make torch and the driver report these cards, to a build of torch for CUDA 13."""
    card = torch_install.Card(name, 10 * capability[0] + capability[1], driver)
    monkeypatch.setattr(torch_install, "listed_cards", lambda: len(free_gigabytes) * (card,))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    answers = {
        "is_available": usable,
        "device_count": len(free_gigabytes) * usable,
        "get_arch_list": ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"],
        "get_device_capability": capability,
        "get_device_name": name,
        "memory_reserved": 0,
        "memory_allocated": 0,
    }
    for function, answer in answers.items():
        monkeypatch.setattr(torch.cuda, function, lambda *_, answer=answer: answer)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda card: (int(free_gigabytes[card.index] * 1e9), 0))
    # This is how a named device is tried out.
    zeros = torch.zeros
    monkeypatch.setattr(torch, "zeros", lambda *size, device=None, **options: zeros(*size, **options))
