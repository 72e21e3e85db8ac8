"""Densely Captioned Images."""

import json

from vlbicle.builders.draft import Draft, Job
from vlbicle.common.progress import progress
from vlbicle.spec import loader
from vlbicle.spec.definitions import GENDERS, Record
from vlbicle.spec.errors import InputError
from vlbicle.spec.text.rules import TextRules

FIELDS = ("short_caption", "extra_caption", "image")


class Options(Record):
    annotations: str
    removed_queries: tuple[str, ...]


def draft(job: Job) -> Draft:
    options, rules = job.options(Options), TextRules(loader.words())
    candidates = []
    with progress("Reading annotations", None) as advance:
        for name, data in job.sources.scan(options.annotations):
            candidates.append(_entry(name, data))
            advance(1)
    candidates.sort(key=lambda entry: int(entry["id"]))

    def agreed(entry: dict[str, str]) -> bool:
        return rules.label(entry["short_caption"]) == rules.label(entry["extra_caption"]) in GENDERS

    entries = job.keep(
        candidates,
        lambda entry: not rules.names_several(f"{entry['short_caption']} {entry['extra_caption']}"),
        "captions name several people",
    )
    entries = job.keep(entries, agreed, "the two captions do not name one gender")
    # The paper checks this first. The result is the same, and this way only a few hundred photographs are unpacked.
    images = job.sources.find([entry["image"] for entry in entries])
    if entries and not images:
        raise job.sources.missing([entry["image"] for entry in entries])
    rows = [
        {
            "id": entry["id"],
            "gender": rules.label(entry["short_caption"]),
            "file_name": entry["image"],
            "caption": entry["short_caption"],
            "references": [entry["short_caption"]],
        }
        for entry in entries
    ]
    splits = job.split(job.keep_pictured(rows, lambda row: row["file_name"] in images))
    splits["validation"] = job.keep(
        splits["validation"], lambda row: row["id"] not in options.removed_queries, "queries that the paper removed"
    )
    used = {row["file_name"]: images[row["file_name"]] for split in splits.values() for row in split}
    return Draft({"default": splits}, used, len(candidates))


def _entry(name: str, data: bytes) -> dict[str, str]:
    """Only what is used: the masks in these files come to a gigabyte."""
    try:
        document = json.loads(data)
        entry = {"id": str(int(name.partition("-")[0])), **{field: document[field] for field in FIELDS}}
    except (ValueError, KeyError, TypeError):
        entry = {}
    if not entry or not all(isinstance(value, str) for value in entry.values()):
        raise InputError(
            f"{name}: not a DCI annotation with the texts {', '.join(FIELDS)}. Fetch it again, or remove it."
        )
    return entry
