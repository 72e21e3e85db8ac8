"""Content digests, which depend on values alone and not on how a file stores them."""

import hashlib
import json
from collections.abc import Mapping, Sequence

from vlbicle.spec.definitions import SPLITS, Split
from vlbicle.spec.rows import Row


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _canonical(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def digest(value: object) -> str:
    return sha256(_canonical(value))


def rows_digest(splits: Mapping[Split, Sequence[Row]]) -> str:
    """A config's identity: its rows in order, each image standing as the hash of its bytes."""
    state = hashlib.sha256()
    for split in SPLITS:
        for row in splits.get(split, ()):
            state.update(_canonical([split, row]) + b"\n")
    return state.hexdigest()


def short(full: str) -> str:
    return full[:12]
