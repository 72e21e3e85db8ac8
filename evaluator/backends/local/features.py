"""Encodes each image once, and keeps its features under the hash of its bytes."""

import copy
import inspect
from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import psutil
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from vlbicle.evaluator.backends.local.loading import Loaded
from vlbicle.evaluator.conversation import Picture

DECODED_AHEAD = 4
FEATURE_FIELDS = ("pooler_output", "deepstack_features")


@dataclass(frozen=True)
class Encoded:
    text: str
    """What takes the place of the image's placeholder in a prompt."""
    slots: int
    """How many tokens of that text the features fill."""
    features: dict[str, Any]
    grid: Tensor | None
    """Its size in patches, for models whose positions have three axes."""
    token_types: dict[str, dict[int, int]]
    """For each per-token input that the processor makes, its value by token id."""

    @property
    def size(self) -> int:
        return sum(leaf.nbytes for leaf in tree_leaves(self.features))


class ImageEncoder:
    def __init__(self, loaded: Loaded) -> None:
        self._model = loaded.model
        # The decoding thread has its own tokenizer, since one cannot be used from two threads at once.
        self._chat = copy.deepcopy(loaded.chat)
        self._parameters = inspect.signature(self._model.base_model.get_image_features).parameters
        self._cache: OrderedDict[str, Encoded] = OrderedDict()
        self._held = 0
        self._queue: deque[Picture] = deque()
        self._decoding: dict[str, Future[Any]] = {}
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="decode")
        self._output_type: Any = None
        self.budget = min(psutil.virtual_memory().total // 4, 32 << 30)
        """Bytes of features to keep in main memory. A large model makes tens of megabytes an image."""
        self.encoded = 0

    @contextmanager
    def expecting(self, pictures: Iterable[Picture]) -> Iterator[None]:
        """Decode and resize these in the background, a few ahead of `get`."""
        self._queue = deque({p.sha256: p for p in pictures if p.sha256 not in self._cache}.values())
        self._decode_ahead()
        try:
            yield
        finally:
            self._queue.clear()
            self._decoding.clear()

    def _decode_ahead(self) -> None:
        while self._queue and len(self._decoding) < DECODED_AHEAD:
            picture = self._queue.popleft()
            self._decoding[picture.sha256] = self._thread.submit(self._decode, picture)

    def _decode(self, picture: Picture) -> Any:
        placeholder = self._chat.processor.image_token
        return self._chat.process(placeholder, [picture.open()], return_text_replacement_offsets=True)

    def get(self, picture: Picture) -> Encoded:
        if picture.sha256 in self._cache:
            self._cache.move_to_end(picture.sha256)
            return self._cache[picture.sha256]
        decoding = self._decoding.pop(picture.sha256, None) or self._thread.submit(self._decode, picture)
        self._decode_ahead()
        encoded = self._cache[picture.sha256] = self._encode(decoding.result())
        self.encoded += 1
        self._held += encoded.size
        while self._held > self.budget:
            self._held -= self._cache.popitem(last=False)[1].size
        return encoded

    def _encode(self, inputs: Any) -> Encoded:
        ((replacement,),) = inputs.pop("text_replacement_offsets")
        ids = inputs["input_ids"][0]
        token_types = {
            name: dict(zip(ids.tolist(), value[0].tolist(), strict=True))
            for name, value in inputs.items()
            if name.endswith("token_type_ids")
        }
        grid = inputs.get("image_grid_thw")
        pixels = {k: v for k, v in inputs.to(self._model.device, self._model.dtype).items() if k in self._parameters}
        output = self._model.base_model.get_image_features(**pixels, return_dict=True)
        self._output_type = type(output)
        features = {name: output[name] for name in FEATURE_FIELDS if output.get(name) is not None}
        slots = int((ids == self._model.config.image_token_id).sum())
        return Encoded(
            replacement["replacement"], slots, tree_map_only(Tensor, Tensor.cpu, features), grid, token_types
        )

    def joined(self, images: Sequence[Encoded]) -> Any:
        """What `get_image_features` would have returned for all of these at once."""

        def join(parts: Sequence[Any]) -> Any:
            if isinstance(parts[0], Tensor):
                return torch.cat(list(parts)).to(self._model.device)
            return [item.to(self._model.device) for part in parts for item in part]

        fields = {"pooler_output": join([image.features["pooler_output"] for image in images])}
        if "deepstack_features" in images[0].features:
            layers = zip(*(image.features["deepstack_features"] for image in images), strict=True)
            fields["deepstack_features"] = [join(layer) for layer in layers]
        return self._output_type(**fields)
