"""Decodes and resizes images in the background, ahead of the model."""

import copy
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue

import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from vlbicle.evaluator.models.local.engine.stored import Encoded, StoredFeatures
from vlbicle.evaluator.models.local.engine.tokens import ImageTokens
from vlbicle.evaluator.models.local.engine.traits import ImageTraits, replacement
from vlbicle.evaluator.models.local.loading.chat import Chat
from vlbicle.evaluator.models.local.loading.model import Loaded
from vlbicle.evaluator.models.local.loading.pictures import process_picture
from vlbicle.evaluator.tasks.conversation import Picture, Request
from vlbicle.spec.digest import sha256

AHEAD_PER_THREAD = 8

Pixels = dict[str, Tensor]
"""What the processor makes of a prompt that holds only one image."""


class _AmongOthers(Picture):
    """A picture as a model sees it in a prompt with others. It has a hash of its own, because its features differ."""


class ImageProcessor:
    """Runs the model's processor on one image at a time, from several threads, and remembers each image's tokens."""

    def __init__(self, loaded: Loaded, traits: ImageTraits, threads: int) -> None:
        self.traits, self.threads = traits, threads
        self.known: dict[str, ImageTokens] = {}
        self._image_token_id = loaded.image_token_id
        # Each thread takes a copy, because a tokenizer cannot be used from two threads at once.
        self._chats: SimpleQueue[Chat] = SimpleQueue()
        for _ in range(threads):
            self._chats.put(copy.deepcopy(loaded.chat))

    def shown(self, request: Request) -> list[Picture]:
        """Return a request's pictures, each under a hash that is equal only where its features are."""
        pictures = request.pictures
        if len(pictures) == 1 or not self.traits.differs_alone:
            return pictures
        return [_AmongOthers(each.name, sha256(each.sha256.encode()), each.read) for each in pictures]

    def process(self, picture: Picture) -> Pixels:
        times = 2 if isinstance(picture, _AmongOthers) else 1
        chat = self._chats.get()
        try:
            inputs = process_picture(chat, picture, times, return_text_replacement_offsets=True)
        finally:
            self._chats.put(chat)
        # Of a picture that was processed twice over, the first half is kept.
        tensors = {name: value for name, value in inputs.items() if isinstance(value, Tensor)}
        pixels = {name: tensor[: max(1, len(tensor) // times)] for name, tensor in tensors.items()}
        ids = pixels["input_ids"][0].tolist()
        token_types = {
            name: dict(zip(ids, value[0].tolist(), strict=True))
            for name, value in pixels.items()
            if name.endswith("token_type_ids")
        }
        slots = ids.count(self._image_token_id) // times
        self.known[picture.sha256] = ImageTokens(replacement(inputs), slots, pixels.get("image_grid_thw"), token_types)
        return pixels


def _compute_alone() -> None:
    """Keep the calling thread from starting OpenMP threads of its own.

    Once a process has more of those than cores, they all sleep between operations, and each of the model's waits for
    them to wake. `torch.set_num_threads` would change the number for every later thread too.
    """
    torch.get_num_threads()  # torch sets a thread's number at the first call, which would undo the limit
    threadpool_limits(1, "openmp")


class ImageQueue:
    """The images that one call will need, each read from disk or else processed, a few ahead of their use."""

    def __init__(self, processor: ImageProcessor, stored: StoredFeatures, pictures: Iterable[Picture]) -> None:
        self._processor, self.stored = processor, stored
        self._threads = ThreadPoolExecutor(processor.threads, thread_name_prefix="images", initializer=_compute_alone)
        self._waiting = {picture.sha256: picture for picture in pictures}
        self._started: dict[str, Future[Pixels | Encoded]] = {}
        self._unseen: set[str] = set()
        """The images that were started ahead, and that nobody has asked for yet."""
        self._work_ahead()

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    def tokens(self, picture: Picture) -> ImageTokens:
        self._unseen.discard(picture.sha256)
        if picture.sha256 in self._waiting or picture.sha256 not in self._processor.known:
            self._start(picture)
        self._work_ahead()
        if picture.sha256 not in self._processor.known:
            self._started[picture.sha256].result()
        return self._processor.known[picture.sha256]

    def take(self, picture: Picture) -> Pixels | Encoded:
        self._start(picture)
        return self._started.pop(picture.sha256).result()

    def _start(self, picture: Picture) -> None:
        self._waiting.pop(picture.sha256, None)
        if picture.sha256 not in self._started:
            self._started[picture.sha256] = self._threads.submit(self._prepare, picture)

    def _prepare(self, picture: Picture) -> Pixels | Encoded:
        encoded = self.stored.load(picture)
        if encoded is None:
            return self._processor.process(picture)
        self._processor.known[picture.sha256] = encoded.tokens
        return encoded

    def _work_ahead(self) -> None:
        while self._waiting and len(self._unseen) < AHEAD_PER_THREAD * self._processor.threads:
            picture = next(iter(self._waiting.values()))
            self._unseen.add(picture.sha256)
            self._start(picture)
