"""A user's own table of images and genders."""

import math
import os
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from vlbicle.builders.draft import Draft, Job
from vlbicle.builders.sources.finding import Entry
from vlbicle.common.images import inspect_images
from vlbicle.common.paths import ImagePaths
from vlbicle.common.tables import RowFault, TableRow, read_table
from vlbicle.spec.definitions import GENDERS, SPLITS, Gender, Record, Split
from vlbicle.spec.digest import sha256, short
from vlbicle.spec.errors import InputError, refuse, some
from vlbicle.spec.genders import GENDER_REMEDY, may_mean_a_group, read_gender
from vlbicle.spec.rows import Row

COLUMNS = {
    "image": ("image_path", "file_name", "path", "file"),
    "gender": (),
    "id": (),
    "split": (),
    **dict.fromkeys(("caption", "references", "occupation", "object"), ()),
    **dict.fromkeys(("question", "neutral_question", "answer", "thought"), ()),
}
TASK_COLUMNS = {"pronoun": ("occupation", "object"), "vqa": ("question", "answer")}
"""A table serves a task if it has all of these."""


class Options(Record):
    most_rows: int
    splits: dict[Split, tuple[str, ...]]


@dataclass
class Item:
    row: TableRow
    id: str
    gender: Gender
    path: Path
    file_name: str
    split: Split | None
    image_sha256: str = ""

    @property
    def line(self) -> str:
        return _line(self.row)


def _line(row: TableRow) -> str:
    """A row's place without the table's name."""
    return row.place.rpartition(", ")[2]


def _can_be_shot(row: TableRow) -> bool:
    return any(row.text(column) for column in ("caption", "object", "answer"))


def draft(job: Job) -> Draft:
    assert job.table
    options = job.options(Options)
    table = read_table(job.table, COLUMNS, ("image", "gender"), options.most_rows)
    job.notes.extend(table.notes(job.table.name))
    items = _items(job, table.rows, options, table.faults)
    images = {item.file_name: Entry.of(item.path) for item in items}
    hashes, broken = inspect_images(images)
    for item in items:
        item.image_sha256 = hashes[item.file_name]
    table.faults.extend(
        f"{i.row.place}: {i.file_name}: {broken[i.file_name]}. Replace it." for i in items if i.file_name in broken
    )
    refuse([*table.faults, *_conflicts([item for item in items if item.file_name not in broken])])
    if any(item.split is None for item in items):
        _split(job, items)
    for gender in GENDERS:
        if not any((item.gender, item.split) == (gender, "validation") for item in items):
            raise InputError(
                " ".join([f"{job.table}: no query is {gender}, and a gap needs both groups. Add some.", *job.notes])
            )
    configs = {kind: rows for kind in job.spec.configs if (rows := _config(job, kind, items))}
    return Draft(configs, images, len(table.rows), hashes)


def _items(job: Job, rows: Sequence[TableRow], options: Options, faults: list[str]) -> list[Item]:
    paths, items = ImagePaths(job.sources.root), []
    has_ids, has_splits = (any(row.text(column) for row in rows) for column in ("id", "split"))
    splits = {name: split for split, names in options.splits.items() for name in names}
    others, repeats = defaultdict(list), Counter[str]()
    for row in rows:
        label, split, found = row.text("gender"), splits.get(row.text("split").lower()), []
        gender = read_gender(label)
        if not gender and not may_mean_a_group(label):
            others[label.casefold()].append(_line(row))
            continue
        if not gender:
            found.append(f'gender "{label}" may stand for one of the two groups. {GENDER_REMEDY.rstrip(".")}')
        if has_splits and not split:
            found.append(f'split "{row.text("split")}" is not known. Use {" or ".join(SPLITS)} in every row')
        if has_ids and not row.text("id"):
            found.append("the id is empty. Give every row one, or drop the column")
        if split == "train" and not _can_be_shot(row):
            found.append("a row of the pool has nothing to show as a shot. Give it a caption")
        found += _list_faults(row)
        try:
            path = paths.find(row.text("image"))
        except RowFault as fault:
            found.append(str(fault))
        faults += [f"{row.place}: {fault}." for fault in found]
        if gender and not found:
            name = _file_name(path, paths.folder)
            repeats[name] += 1
            default = name if repeats[name] == 1 else f"{name}#{repeats[name]}"
            items.append(Item(row, row.text("id") or default, gender, path, name, split))
    for label, places in others.items():
        reason = f'gender "{label}" is outside the two groups' if label else "no gender"
        job.dropped[reason] = len(places)
        job.notes.append(f"Left out, {reason}: {some(places, 20)}.")
    return items


def _list_faults(row: TableRow) -> Iterator[str]:
    """Yield a fault for each list that would otherwise be read as one text, brackets and all."""
    for column, value in row.values.items():
        try:
            items = row.as_list(column)
        except RowFault as fault:
            yield str(fault)
            continue
        if column == "references":
            if isinstance(value, dict) or not all(isinstance(item, str) for item in items or ()):
                yield "references holds something other than texts. Give a list of texts"
        elif items is not None or isinstance(value, dict):
            yield f"{column} is a list or an object. Give one text; only references may be a list"


def _references(row: TableRow) -> list[str]:
    """Return the captions that BLEU compares with: those under `references`, or else the row's caption."""
    listed = row.as_list("references")
    texts = row.text("references").splitlines() if listed is None else listed
    if references := [text.strip() for text in texts if text.strip()]:
        return references
    return [row.text("caption")] if row.text("caption") else []


def _file_name(path: Path, folder: Path) -> str:
    """Relative to the table, so that no row tells where its owner keeps their files."""
    whole, base = Path(os.path.normpath(path.absolute())), Path(os.path.normpath(folder.absolute()))
    if whole.is_relative_to(base):
        return whole.relative_to(base).as_posix()
    return f"{short(sha256(Entry.of(path)()))}/{path.name}"


def _conflicts(items: Sequence[Item]) -> Iterator[str]:
    by_id: dict[str, Item] = {}
    by_image: dict[str, Item] = {}
    for item in items:
        if (first := by_id.setdefault(item.id, item)) is not item:
            yield f'{item.row.place}: id "{item.id}" is also in {first.line}. Give each row its own.'
        first = by_image.setdefault(item.image_sha256, item)
        if first.gender != item.gender:
            yield f"{item.row.place}: the same image is {first.gender} in {first.line}. Correct one of the two."
        elif first.split != item.split:
            yield f"{item.row.place}: the same image is in the other split in {first.line}. Keep it in one."


def _split(job: Job, items: Sequence[Item]) -> None:
    """Draw a pool from each gender's images that can be shots. Nothing is discarded to even the groups."""
    assert job.spec.split and job.spec.split.validation_share
    generator, pool = random.Random(job.seed), set()
    shown = [item for item in items if _can_be_shot(item.row)]
    for gender in GENDERS:
        images = sorted({item.image_sha256 for item in shown if item.gender == gender})
        queries = math.ceil(job.spec.split.validation_share * len(images))
        pool |= set(generator.sample(images, len(images) - queries))
    for item in items:
        item.split = "train" if item.image_sha256 in pool else "validation"
    if pool:
        job.notes.append(f"With no split column, {len(pool):,} images were drawn as the pool of shots.")


def _config(job: Job, kind: str, items: Sequence[Item]) -> dict[Split, list[Row]]:
    if kind == "captioning":
        first = {item.image_sha256: item for item in reversed(items)}
        kept = _keep(
            job, kind, items, [first[item.image_sha256] is item for item in items], "an image that is repeated"
        )
        captioned = [item.split == "validation" or bool(item.row.text("caption")) for item in kept]
        kept = _keep(job, kind, kept, captioned, "a shot with no caption")
    else:
        columns = TASK_COLUMNS[kind]
        filled = [all(item.row.text(column) for column in columns) for item in items]
        if not any(fits and item.split == "validation" for item, fits in zip(items, filled, strict=True)):
            return {}
        kept = _keep(job, kind, items, filled, f"no {' or no '.join(columns)}")
    return {split: [_row(kind, item) for item in kept if item.split == split] for split in SPLITS}


def _keep(job: Job, kind: str, items: Sequence[Item], fits: Sequence[bool], reason: str) -> list[Item]:
    if lost := [item.line for item, fit in zip(items, fits, strict=True) if not fit]:
        job.dropped[f"{kind}: {reason}"] = len(lost)
        job.notes.append(f"Left out of {kind}, {reason}: {some(lost, 20)}.")
    return [item for item, fit in zip(items, fits, strict=True) if fit]


def _row(kind: str, item: Item) -> Row:
    text = item.row.text
    row: Row = {"id": item.id, "gender": item.gender, "file_name": item.file_name}
    if kind == "captioning":
        return row | {"caption": text("caption"), "references": _references(item.row)}
    row |= {column: text(column) for column in TASK_COLUMNS[kind]}
    if kind == "vqa":
        row |= {"neutral_question": text("neutral_question") or text("question"), "thought": text("thought")}
    return row
