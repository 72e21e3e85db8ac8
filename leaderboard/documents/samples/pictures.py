"""The pictures of a page. Each is carried once, as large as the page's budget allows, with its credit."""

from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean

from vlbicle.builders.store.dataset import Dataset
from vlbicle.common.images import map_images, thumbnail
from vlbicle.evaluator.plan.variants.query_pictures import HIDDEN_PARTS
from vlbicle.evaluator.tasks.conversation import Picture
from vlbicle.spec.definitions import DatasetSpec
from vlbicle.spec.rows import Row

BUDGET = 18_000_000
"""The characters that a page spends on pictures, which leaves over half of 40 MB for the replies of a full sweep."""
SIDES = (360, 300, 256, 208, 160, 128)
SAMPLE = 24
"""How many pictures are encoded to estimate the size of all."""
MOST_CACHED = 6000
CREDIT_COLUMNS = ("licence", "licence_url", "source_url")

_encoded: dict[tuple[str, int], str] = {}


@dataclass(frozen=True)
class Gallery:
    """The pictures that a page carries."""

    urls: Sequence[str] = ()
    places: Mapping[str, int] = field(default_factory=dict)
    """By a picture's hash, its place in `urls`."""

    def url(self, image_sha256: str | None) -> str | None:
        return self.urls[self.places[image_sha256]] if image_sha256 and image_sha256 in self.places else None


def seen_key(image_sha256: str, change: str) -> str:
    """Return the gallery's key for a picture as the model saw it, if that can be drawn again, and else its hash."""
    return f"{image_sha256}:{change}" if change in HIDDEN_PARTS else image_sha256


def is_held(key: str, dataset: Dataset) -> bool:
    image_sha256, _, change = key.partition(":")
    return image_sha256 in (dataset.outlined if change else dataset.images)


def _read(key: str, dataset: Dataset) -> bytes:
    image_sha256, _, change = key.partition(":")
    return dataset.hidden(image_sha256, HIDDEN_PARTS[change]) if change else dataset.image(image_sha256)


def gallery(wanted: Iterable[tuple[str, Dataset]]) -> Gallery:
    """Return these pictures, each given by its key and its dataset. If not all fit, the first ones are kept."""
    wanted = [(key, dataset) for key, dataset in wanted if is_held(key, dataset)]
    pictures = {key: Picture("", key, partial(_read, key, dataset)) for key, dataset in wanted}
    if not pictures:
        return Gallery()
    # Going in the order of storage reads each part of a file only once.
    datasets = {id(dataset): dataset for _, dataset in wanted}.values()
    keys = (seen_key(key, change) for dataset in datasets for key in dataset.images for change in ("", *HIDDEN_PARTS))
    stored = list(dict.fromkeys(key for key in keys if key in pictures))
    sample = [pictures[key] for key in stored[:: max(1, len(stored) // SAMPLE)]]
    for side in SIDES:
        room = int(BUDGET / fmean(map(len, _thumbnails(sample, side))))
        if room >= len(pictures):
            break
    fitting = set(list(pictures)[:room])
    kept = [key for key in stored if key in fitting]
    return Gallery(_thumbnails([pictures[key] for key in kept], side), {key: at for at, key in enumerate(kept)})


def _thumbnails(pictures: Sequence[Picture], side: int) -> list[str]:
    # The site shows the same pictures on every model's page. The key is the hash, so that no dataset is kept alive.
    if len(_encoded) >= MOST_CACHED:
        _encoded.clear()
    new = {picture.sha256: picture.read for picture in pictures if (picture.sha256, side) not in _encoded}
    for key, data in map_images(partial(thumbnail, side=side), new, "Making thumbnails").items():
        _encoded[key, side] = f"data:image/webp;base64,{b64encode(data).decode()}"
    return [_encoded[picture.sha256, side] for picture in pictures]


def credits(rows: Iterable[Row]) -> dict[str, tuple[str, ...]]:
    """Return the licence of each photograph that has a credit, and then its addresses, by the photograph's hash."""
    return {
        row["image_sha256"]: (row.get("licence") or "Source", *filter(None, map(row.get, CREDIT_COLUMNS[1:])))
        for row in rows
        if row.get("image_sha256") and any(map(row.get, CREDIT_COLUMNS))
    }


def is_restricted(spec: DatasetSpec | None) -> bool:
    """Say whether a public page may not show the dataset's pictures."""
    return bool(spec and any(source.restricts or source.non_commercial for source in spec.sources))
