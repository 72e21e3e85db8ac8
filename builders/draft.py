"""What a builder is given, and what it hands back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from vlbicle.builders.sources.finding import Reader, Sources
from vlbicle.builders.splits import by_gender, gender_split
from vlbicle.spec.definitions import GENDERS, DatasetSpec, Gender, Record, Split
from vlbicle.spec.rows import Row
from vlbicle.spec.schema import parse

T = TypeVar("T")
R = TypeVar("R", bound=Record)


@dataclass(frozen=True)
class Draft:
    """A builder returns this: the rows and images of a dataset, before they are checked and hashed."""

    configs: Mapping[str, Mapping[Split, Sequence[Row]]]
    """Rows that name their image by `file_name` and have no hash yet."""
    images: Mapping[str, Reader]
    candidates: int
    hashes: Mapping[str, str] | None = None
    """The images' hashes by name, if the builder has already checked the images itself."""
    attributes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Further texts to break scores down by, by id and column. No model sees them, and they change no digest."""


class FormatExample(Record):
    """The one question that shows a model the format of a reply when there are no shots."""

    file_name: str
    question: str
    answer: str
    thought: str

    def config(self) -> dict[Split, list[Row]]:
        return {"train": [{"id": "example", **self.model_dump()}]}


@dataclass(frozen=True)
class Job:
    """One build, with the tally of what it leaves out."""

    spec: DatasetSpec
    sources: Sources
    seed: int | None
    drop_small_groups: bool = False
    table: Path | None = None
    """A user's own table, for the builders that read one."""
    missing: dict[Gender, tuple[str, ...]] = field(default_factory=dict)
    dropped: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def options(self, cls: type[R]) -> R:
        return parse(cls, self.spec.options, f"{self.spec.name}.yaml, options")

    def keep(self, items: Sequence[T], test: Callable[[T], object], reason: str) -> list[T]:
        """Return the items that pass `test`, and count the others as dropped for `reason`."""
        kept = [item for item in items if test(item)]
        self.dropped[reason] = self.dropped.get(reason, 0) + len(items) - len(kept)
        return kept

    def keep_pictured(self, rows: Sequence[Row], has_photo: Callable[[Row], bool]) -> list[Row]:
        """Return the rows that have a photograph, and record the others by gender because losses can be one-sided."""
        for gender, lost in zip(GENDERS, by_gender([row for row in rows if not has_photo(row)]), strict=True):
            if lost:
                self.missing[gender] = tuple(row["id"] for row in lost)
        return self.keep(rows, has_photo, "no photograph")

    def split(self, eligible: Sequence[Row]) -> dict[Split, list[Row]]:
        """Split the rows into pool and queries as the paper does, and count those that it discards."""
        assert self.spec.split and self.spec.split.validation_share and self.seed is not None
        splits = gender_split(eligible, self.seed, self.spec.split.validation_share)
        self.dropped["surplus of the larger group of queries"] = len(eligible) - sum(map(len, splits.values()))
        return splits
