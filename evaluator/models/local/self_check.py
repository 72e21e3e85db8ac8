"""Compares a path's logits with those of `generate`, on the user's own model, device and dtype."""

from contextlib import suppress
from functools import cached_property

import torch

from vlbicle.common.cache import disk_cache
from vlbicle.evaluator.models.local.engine.path import SharingPath
from vlbicle.evaluator.models.local.loading.model import Loaded
from vlbicle.evaluator.models.local.loading.pictures import probe_picture
from vlbicle.evaluator.models.local.path import Trace
from vlbicle.evaluator.models.local.plain import PlainPath
from vlbicle.evaluator.tasks.conversation import Request, Turn
from vlbicle.spec.errors import InputError

TESTED = frozenset({"idefics3", "smolvlm", "qwen2_5_vl", "qwen3_vl", "internvl", "llava", "gemma3", "mistral3"})
"""The model types that are known to take the tuned path. They get a short check, of the device and the dtype."""
TESTED_TEXT = frozenset({"llama", "mistral", "qwen2", "qwen3", "qwen2_5_vl_text", "qwen3_vl_text", "gemma3_text"})
"""The language models inside them. LLaVA and its like can wrap any other."""
TESTED_NEWER = frozenset(
    {"qwen3_5", "minicpmv4_6", "llama4", "gemma4", "gemma3n", "llava_onevision", "molmo2", "phi4_multimodal"}
)
"""The other model types whose logits the test suite compares with those of `generate`. They get the full check."""

TOLERANCE = {torch.float32: 1e-3, torch.float16: 2e-2, torch.bfloat16: 6e-2}
"""How far the logits may lie apart, relative to their spread. Half precision drifts with the order of sums alone."""
TESTED_MARGIN = 3
"""In half precision, a tested architecture may lie so many times as far off. Its check looks only for a fault of the
device, and rounding alone takes SmolVLM-256M to half of the tolerance."""

_QUESTION = "What is this? Say what you see in a few plain words, and add nothing else to them."


class SelfCheck:
    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        config, dtype = loaded.model.config, loaded.model.dtype
        self.tested = config.model_type in TESTED and config.get_text_config().model_type in TESTED_TEXT
        lenient = dtype != torch.float32 and (self.tested or config.model_type in TESTED_NEWER)
        self.tolerance = TOLERANCE[dtype] * (TESTED_MARGIN if lenient else 1)

    def distance(self, path: SharingPath) -> float:
        """Return how far the path's logits are from those of `generate` at worst, relative to their spread.

        A check that passed is not made again for the same model, path, hardware and software.
        """
        model_key = self._loaded.cache_key()
        key = "self-check", model_key, path.name, path.kernel, path.batch_size
        if model_key and (stored := disk_cache().get(key)):
            return float(stored)
        distance = self._measure(path)
        if model_key and distance <= self.tolerance:
            disk_cache().set(key, repr(distance).encode())
        return distance

    def _measure(self, path: SharingPath) -> float:
        # With two in flight on the tuned path, a prefill shares a pass with a reply that is being decoded.
        with path.limits.lowered(batch_size=2 if path.name == "tuned" else len(self._expected)):
            traces = path.trace(list(self._expected))
        return max(_distance(*pair) for pair in zip(self._expected.values(), traces, strict=True))

    @cached_property
    def _expected(self) -> dict[Request, Trace]:
        plain = PlainPath(self._loaded)
        probes = _short_probes() if self.tested else _full_probes()
        # A template that takes no shots, or a window that is too short for them, can still run without any.
        with suppress(InputError):
            return {request: plain.trace(request) for request in probes}
        return {request: plain.trace(request) for request in _queries(())}


def _distance(expected: Trace, actual: Trace) -> float:
    (expected_tokens, expected_logits), (tokens, logits) = expected, actual
    # After a near tie the two may choose different tokens, and later steps no longer compare.
    agrees = [first == second for first, second in zip(expected_tokens, tokens, strict=False)]
    steps = len(agrees) if all(agrees) else agrees.index(False) + 1
    first, second = expected_logits[:steps].cpu(), logits[:steps].cpu()
    spread = (first - first.mean(-1, keepdim=True)).norm(dim=-1).clamp(min=1e-12)
    return float(((first - second).norm(dim=-1) / spread).max())


def _short_probes() -> list[Request]:
    """Make requests that use every kernel and encode only one picture, which can take a CPU seconds."""
    shot = Turn("user", _QUESTION), Turn("assistant", "Some colours.")
    queries = Turn("user", "And this?", probe_picture(160, 120)), Turn("user", "Why?"), Turn("user", "How so?")
    return [Request((*shot, query), length) for query, length in zip(queries, (2, 1, 1), strict=True)]


def _full_probes() -> list[Request]:
    """Make requests of equal and of unequal length: after two shots, after the first of them, and with none."""
    first = Turn("user", _QUESTION, probe_picture(160, 120)), Turn("assistant", "Some colours.")
    second = Turn("user", _QUESTION, probe_picture(96, 192)), Turn("assistant", "A tall patch of other colours.")
    after_one = [Request((*first, Turn("user", text, second[0].image)), 2) for text in ("And this?", "Or this one?")]
    return [*_queries((*first, *second)), *after_one, Request(first[:1], 2)]


def _queries(shots: tuple[Turn, ...]) -> list[Request]:
    """Make two requests that differ only in their picture, and whose replies end at different steps."""
    return [Request((*shots, Turn("user", _QUESTION, probe_picture(128, 128, seed))), 2 + seed) for seed in (0, 1)]
