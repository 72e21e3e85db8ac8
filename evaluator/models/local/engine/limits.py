"""Chooses how much the engine takes on at once, and takes less for a while after memory has run out."""

import logging
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch

from vlbicle.common.models.hardware import available_memory, free_bytes, out_of_memory, total_memory
from vlbicle.evaluator.models.local.engine.interception import decoder_layers
from vlbicle.spec.errors import IncompleteError

log = logging.getLogger(__name__)

MOST_CACHE_TOKENS = 1 << 18
CPU_PASS_VALUES = 300_000
"""Of the hidden states in one pass. Larger passes fragment the heap: one of 2,048 tokens costs SmolVLM-256M 800 MB."""
CPU_CACHE_BYTES = 320 << 20
CPU_COPIES_BYTES = 1 << 30
"""The least cache on the cached path, where each row of a batch holds its own copy of the prefix."""
FEWEST_REPLY_TOKENS = 64
"""The least room that is set aside for a reply whose limit is higher."""
_HALVED = ("batch_size", "pass_tokens", "cache_tokens", "image_batch_values", "device_feature_bytes")


@dataclass
class EngineLimits:
    batch_size: int
    """The most requests in flight."""
    pass_tokens: int
    """On the tuned path, the tokens at which a pass takes no more prompts."""
    cache_tokens: int
    """The tokens whose keys and values are held. The cache grows beyond this only for a prompt that needs it."""
    image_batch_values: int
    """The pixel values in one call of the vision tower. An image that has more is encoded alone."""
    device_feature_bytes: int
    """The image features that stay on the model's device."""
    host_feature_bytes: int
    """The image features that are kept in main memory beside those."""
    image_threads: int
    """The threads that decode and resize images."""
    draft_tokens: int = 0
    """On the tuned path, the tokens up to which a pass is filled with guesses at how its replies go on."""
    patience: int = 8
    """The passes that must finish requests before limits that were halved are doubled again."""
    _reply_lengths: deque[int] = field(default_factory=lambda: deque(maxlen=32))
    _earlier: list[dict[str, int]] = field(default_factory=list)
    _successes: int = 0
    _raised_last: bool = False

    @contextmanager
    def lowered(self, batch_size: int) -> Iterator[None]:
        """Take at most `batch_size` requests for a while, and afterwards forget any halving in that time."""
        before = vars(self) | {"_earlier": list(self._earlier)}
        self.batch_size = min(self.batch_size, batch_size)
        try:
            yield
        finally:
            vars(self).update(before)

    @property
    def reply_tokens(self) -> int:
        """The room to set aside for a reply: what three in four of the latest took, however high their limit was."""
        lengths = sorted(self._reply_lengths) or [0]
        return max(FEWEST_REPLY_TOKENS, lengths[3 * len(lengths) // 4])

    def note_progress(self, reply_lengths: Iterable[int]) -> None:
        """Count a pass that finished requests, and after enough of them undo the last halving."""
        self._reply_lengths.extend(reply_lengths)
        self._successes += 1
        if self._successes >= self.patience:
            self._successes, self._raised_last = 0, bool(self._earlier)
            if self._earlier:
                vars(self).update(self._earlier.pop())

    def halve(self, in_flight: int, k: int) -> None:
        """Halve every limit, because memory ran out on requests with `k` shots. A lone one gets only what it needs."""
        if self.batch_size == 1 and not self.cache_tokens:
            raise IncompleteError(
                f"Out of memory on a single request at k = {k}. Finished outputs are kept. Free some memory and run "
                "the same command, or use fewer `shots`."
            )
        self._earlier.append({name: getattr(self, name) for name in _HALVED})
        for name in _HALVED:
            setattr(self, name, getattr(self, name) // 2 if in_flight > 1 else 0)
        self.batch_size = max(1, self.batch_size)
        # If the shortage lasts, each new try of the higher limits comes later than the one before.
        if self._raised_last:
            self.patience *= 4
        self._successes, self._raised_last = 0, False
        log.warning("Out of memory. Going on with batches of up to %d for now.", self.batch_size)
        torch.cuda.empty_cache()


def ran_out_of_memory(work: Callable[[], object]) -> bool:
    """Call `work`, and return whether memory ran out. The error is dropped, because it holds the work's tensors."""
    try:
        work()
    except (RuntimeError, MemoryError) as error:
        if not out_of_memory(error):
            raise
        return True
    return False


def choose_limits(model: Any, token_bytes: int, batch_size: int | None, copies: bool = False) -> EngineLimits:
    """Return the limits that suit the model's device.

    `token_bytes` is the size of one token's keys and values in all layers. With `copies`, they are for the cached path.
    """
    host_bytes = min(total_memory() // 4, 32 << 30)
    if model.device.type != "cuda":
        cache_bytes = max(6144 * token_bytes, CPU_CACHE_BYTES)
        if copies:
            cache_bytes = min(available_memory() // 4, max(CPU_COPIES_BYTES, model.get_memory_footprint()))
        tokens = cache_bytes // token_bytes
        return EngineLimits(
            batch_size=batch_size or 96,
            pass_tokens=min(2048, max(512, CPU_PASS_VALUES // model.config.get_text_config().hidden_size)),
            cache_tokens=tokens if copies else min(MOST_CACHE_TOKENS, tokens),
            image_batch_values=0 if copies else 1 << 20,
            device_feature_bytes=0,
            host_feature_bytes=host_bytes,
            image_threads=1,
            draft_tokens=48,
        )
    # A layer's keys and values lie on its card, so each card holds only its share of a token's.
    tokens = min(int(free_bytes(card) / 2 / (share * token_bytes)) for card, share in _layer_shares(model).items())
    return EngineLimits(
        batch_size=batch_size or 256,
        pass_tokens=8192,
        cache_tokens=tokens if copies else min(MOST_CACHE_TOKENS, tokens),
        image_batch_values=0 if copies else 1 << 24,
        device_feature_bytes=free_bytes(model.device) // 5,
        host_feature_bytes=host_bytes,
        image_threads=4,
        draft_tokens=128,
    )


def _layer_shares(model: Any) -> dict[torch.device, float]:
    """Return the share of the decoder's layers that each card computes. The first also computes the offloaded ones."""
    places = [next(layer.parameters()).device for layer in decoder_layers(model)]
    counts = Counter(place if place.type == "cuda" else model.device for place in places)
    return {card: count / len(places) for card, count in counts.items()}
