"""Keeps each picture's tokens and features on disk, so that no later command encodes it again."""

from dataclasses import asdict
from io import BytesIO
from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from vlbicle.common.cache import disk_cache
from vlbicle.evaluator.models.local.engine.tokens import ImageTokens
from vlbicle.evaluator.tasks.conversation import Picture
from vlbicle.spec.digest import sha256

Part = Tensor | list[Tensor]
Features = list[Part]
"""An image's embeddings, then its deepstack features, if the model has any. Each is in the form that the model uses."""


class Encoded(NamedTuple):
    tokens: ImageTokens
    features: Features


class StoredFeatures:
    """The pictures that one model has encoded. `model_key` is `Loaded.cache_key`, and with None nothing is kept."""

    def __init__(self, model_key: str | None) -> None:
        self._model_key, self._cache = model_key, disk_cache()

    def load(self, picture: Picture) -> Encoded | None:
        data = self._cache.get(self._key(picture)) if self._model_key else None
        if data is None:
            return None
        tokens, features = torch.load(BytesIO(data), weights_only=True)
        return Encoded(ImageTokens(**tokens), features)

    def save(self, picture: Picture, encoded: Encoded) -> None:
        if self._model_key:
            file = BytesIO()
            torch.save(tree_map_only(Tensor, Tensor.cpu, [asdict(encoded.tokens), encoded.features]), file)
            self._cache.set(self._key(picture), file.getvalue())

    def _key(self, picture: Picture) -> list[str | None]:
        # The bytes are hashed anew, so that a dataset with a wrong hash cannot stand in for another's picture.
        return ["features", self._model_key, picture.sha256, sha256(picture.read())]
