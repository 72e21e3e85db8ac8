"""Holds a dataset in memory, with all of its rows and a reader for each image."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from vlbicle.builders.sources.finding import Reader
from vlbicle.builders.store.definition import CUSTOM, built_in_names
from vlbicle.builders.store.duplicates import Fingerprint, are_alike, are_copies, quick_fingerprint
from vlbicle.builders.store.outlines import Part, hide
from vlbicle.common.images import map_images
from vlbicle.spec import loader
from vlbicle.spec.definitions import DatasetSpec, Split
from vlbicle.spec.digest import digest, rows_digest, sha256, short
from vlbicle.spec.errors import InputError
from vlbicle.spec.formats.datasets import DataIdentity, Manifest, SupplementName
from vlbicle.spec.rows import UNKNOWN, Row, image_hashes, person_of

Splits = Mapping[Split, Sequence[Row]]
Attributes = Mapping[str, Mapping[str, str]]


def all_rows(*tables: Splits) -> list[Row]:
    """Return the rows of every split of these tables, in order."""
    return [row for splits in tables for rows in splits.values() for row in rows]


@dataclass(frozen=True)
class Samples:
    """The rows of one config. They are all that scoring needs."""

    identity: DataIdentity
    splits: Splits
    attributes: Attributes = field(default_factory=dict)
    """The extra columns of the dataset's table, as text by id and column. They are no part of the digest."""

    @property
    def pool(self) -> Sequence[Row]:
        return self.splits.get("train", ())

    @property
    def queries(self) -> Sequence[Row]:
        return self.splits.get("validation", ())

    @cached_property
    def by_id(self) -> dict[str, Row]:
        return {row["id"]: row for row in all_rows(self.splits)}


@dataclass(frozen=True, repr=False)
class Dataset:
    """A dataset holds its manifest and rows in memory, and reads its images when they are asked for."""

    manifest: Manifest
    rows: Mapping[str, Splits]
    """The rows of each config, by split."""
    images: Mapping[str, Reader]
    """A reader for each image, by the hash of its bytes."""
    location: str
    """The folder or name that opens this dataset again."""
    stored: Mapping[tuple[str, str], Reader] = field(default_factory=dict)
    """For a dataset on disk, each row's own copy of its image, by config and id."""
    supplements: Mapping[SupplementName, Splits] = field(default_factory=dict)
    """The rows of each table beside the configs."""
    folder: Path | None = None
    """For a dataset on disk, the folder that holds it, which for one on the Hub is in the cache."""

    def __repr__(self) -> str:
        return f"<Dataset {self.manifest.name} at {self.location}: {', '.join(self.rows)}>"

    @property
    def spec(self) -> DatasetSpec:
        """The dataset's title, credit and licence: those that it carries, or else the benchmark's."""
        return self.manifest.definition or loader.dataset_spec(self.manifest.name)

    def samples(self, config: str | None = None) -> Samples:
        config = config or next(iter(self.manifest.configs))
        identity = DataIdentity(name=self.manifest.name, config=config, digest=self.manifest.configs[config].digest)
        ids = (row.get("id", "") for row in all_rows(self.rows[config]))
        attributes = {key: self._attributes[key] for key in ids if key in self._attributes}
        return Samples(identity, self.rows[config], attributes)

    @cached_property
    def _attributes(self) -> Attributes:
        return {
            row.get("id", ""): {column: text for column, text in row.items() if column != "id"}
            for row in all_rows(self.supplements.get("attributes", {}))
        }

    @property
    def attribute_columns(self) -> list[str]:
        return list(next(iter(self._attributes.values()), ()))

    def with_attributes(self, columns: Collection[str]) -> "Dataset":
        """Return this dataset without the attributes that are not among `columns`."""
        supplements = dict(self.supplements)
        attributes = supplements.pop("attributes", {})
        if kept := [column for column in self.attribute_columns if column in columns]:
            supplements["attributes"] = {
                split: [{column: row.get(column) for column in ("id", *kept)} for row in rows]
                for split, rows in attributes.items()
            }
        return replace(self, supplements=supplements)

    def digest_faults(self) -> list[str]:
        """Return a fault for each config or supplement whose rows are not those that the manifest was made for."""
        tables = [(name, self.rows[name], config.digest) for name, config in self.manifest.configs.items()]
        tables += [(name, self.supplements[name], stored.digest) for name, stored in self.manifest.supplements.items()]
        return [
            f"{name}: the rows do not match the digest {short(expected)} in the manifest."
            for name, splits, expected in tables
            if rows_digest(splits) != expected
        ]

    def withholds(self, config: str) -> bool:
        """Return whether this is a release that has only the hashes of that config's images."""
        release = self.manifest.release
        return bool(release and release.hashes_only and not self.manifest.configs[config].made_with)

    @property
    def has_users_pictures(self) -> bool:
        """Whether the pictures are a user's own, and not those of one of the benchmark's public sources."""
        return self.manifest.name == CUSTOM or self.manifest.name not in built_in_names()

    @cached_property
    def stripped(self) -> dict[str, str]:
        """For each image that is stored without its metadata, the stored file's hash by that of the original."""
        rows = all_rows(self.supplements.get("stripped", {})) if self.has_users_pictures else []
        return {row.get("image_sha256", ""): row.get("stored_sha256", "") for row in rows}

    def stored_hash(self, image_sha256: str) -> str:
        return self.stripped.get(image_sha256, image_sha256)

    def image(self, image_sha256: str) -> bytes:
        if image_sha256 not in self.images and any(map(self.withholds, self.rows)):
            raise InputError(
                f"{self.location}: this release has hashes in place of its images. Add them from your own copy of the "
                "sources with `vlbicle complete`, and use the folder that it writes."
            )
        data = self.images[image_sha256]() if image_sha256 in self.images else None
        if data is None or sha256(data) != self.stored_hash(image_sha256):
            ids = (row["id"] for row in all_rows(*self.rows.values()) if image_sha256 in row.values())
            cause = "is missing" if data is None else "does not match its hash"
            raise InputError(
                f"{self.location}, id {next(ids, '?')}: the image {cause}. Build or fetch the dataset again."
            )
        return data

    @property
    def is_labelled(self) -> bool:
        return all(row.get("gender") != UNKNOWN for row in all_rows(*self.rows.values()))

    @cached_property
    def _outlines(self) -> dict[str, Row]:
        return {row.get("image_sha256", ""): row for row in all_rows(self.supplements.get("outlines", {}))}

    @cached_property
    def outlined(self) -> frozenset[str]:
        """The hashes of the images whose people have an outline."""
        return frozenset(self._outlines)

    @cached_property
    def digests(self) -> dict[str, str]:
        """What a version of the benchmark pins: the digest of each config, and that of the outlines."""
        digests = {name: config.digest for name, config in self.manifest.configs.items()}
        if self.outlined:
            digests["outlines"] = rows_digest(self.supplements["outlines"])
        return digests

    @cached_property
    def content_digest(self) -> str:
        """The digest of all that this holds: its manifest, its rows and supplements, and which images it has."""
        return digest([self.manifest.model_dump_json(), self.rows, self.supplements, list(self.images)])

    def hidden(self, image_sha256: str, part: Part) -> bytes:
        """Return one of the `outlined` images as a PNG, with its people or else its background filled with grey."""
        return hide(self.image(image_sha256), self._outlines[image_sha256], part)

    def lookalikes(self, pictures: Iterable[bytes]) -> set[str]:
        """Return the hashes of the dataset's images that show one of these pictures, however it was saved.

        In a user's table, that includes its near-duplicates and all other images of the same person.
        """
        wanted = list(map(quick_fingerprint, pictures))
        if not wanted:
            return set()
        matches = are_alike if self.has_users_pictures else are_copies
        hashes = {key for key, image in self._fingerprints.items() if any(matches(image, other) for other in wanted)}
        rows = [row for row in all_rows(*self.rows.values()) if "image_sha256" in row]
        people = {person_of(row) for row in rows if row["image_sha256"] in hashes}
        return {row["image_sha256"] for row in rows if person_of(row) in people}

    @cached_property
    def _fingerprints(self) -> dict[str, Fingerprint]:
        images = {key: partial(self.image, key) for key in self.images}
        return map_images(quick_fingerprint, images, "Looking for the shots among the queries")

    def check_images(self, hashes: Iterable[str]) -> None:
        wanted = set(hashes)
        # Going in the order of storage reads each part of a file only once.
        for image_sha256 in [*filter(wanted.__contains__, self.images), *(wanted - self.images.keys())]:
            self.image(image_sha256)


def shared_images(splits: Splits) -> list[str]:
    """Return the pictures that stand in both the pool and the queries, each as `pool id = query id`."""
    pool = {key: row["id"] for row in splits.get("train", ()) for key in image_hashes(row)}
    queries = splits.get("validation", ())
    return [f"{pool[key]} = {row['id']}" for row in queries for key in image_hashes(row) if key in pool]
