"""What the tuned and the cached path have in common: both encode each image once, and share prefixes."""

import ctypes
import platform
import time
from abc import abstractmethod
from collections.abc import Iterator, Sequence

import torch

from vlbicle.evaluator.models.local.engine.features import image_encoder
from vlbicle.evaluator.models.local.engine.images import ImageProcessor
from vlbicle.evaluator.models.local.engine.jobs import Job
from vlbicle.evaluator.models.local.engine.limits import EngineLimits
from vlbicle.evaluator.models.local.engine.traits import ImageTraits
from vlbicle.evaluator.models.local.loading.model import Loaded
from vlbicle.evaluator.models.local.path import LocalPath, Trace
from vlbicle.evaluator.tasks.conversation import Answer, Request

SECONDS_BETWEEN_TRIMS = 20


def _trim_heap() -> None:
    """Give the heap's free pages back to the system.

    Small objects that last split the gaps that activations leave, and glibc then takes new memory: megabytes for each
    picture. The pages that are used again must be faulted in anew, so this is not done after every pass.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


class SharingPath(LocalPath):
    """Holds what outlasts a call: the limits, and the tokens and features of images."""

    mixes_contexts = True

    def __init__(self, loaded: Loaded, traits: ImageTraits, limits: EngineLimits) -> None:
        super().__init__(loaded)
        self.limits = limits
        self.images = ImageProcessor(loaded, traits, limits.image_threads)
        self.encoder = image_encoder(loaded, limits)
        self._trimmed_at = time.monotonic()
        # glibc keeps freed memory for reuse up to twice the largest block that it has freed, if that is below 32 MB.
        # Freeing one now spares a CPU from faulting in the pages of every layer's activations anew.
        torch.empty(31 << 20, dtype=torch.uint8)

    @property
    def batch_size(self) -> int:
        return self.limits.batch_size

    @abstractmethod
    def _run(self, requests: Sequence[Request], trace: bool) -> Iterator[list[Job]]:
        """Yield the jobs as they finish."""

    def _answer(self, requests: Sequence[Request]) -> Iterator[dict[int, Answer]]:
        for jobs in self._run(requests, trace=False):
            yield {place: job.answer(self.loaded) for job in jobs for place in job.places}
            if time.monotonic() - self._trimmed_at > SECONDS_BETWEEN_TRIMS:
                _trim_heap()
                self._trimmed_at = time.monotonic()

    def trace(self, requests: Sequence[Request]) -> list[Trace]:
        """Return each request's tokens and logits, batched as its answer would be."""
        replies = {place: job.reply for jobs in self._run(requests, trace=True) for job in jobs for place in job.places}
        return [replies[place].trace() for place in range(len(requests))]
