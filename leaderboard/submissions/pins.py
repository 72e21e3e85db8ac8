"""The datasets that the maintainer of a folder of submissions has made official."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

from vlbicle.builders.locate import DatasetLike, open_dataset
from vlbicle.builders.release.verify import verify
from vlbicle.builders.store.definition import CUSTOM, built_in_names, definition_faults
from vlbicle.common.files import make_folder, write_record
from vlbicle.evaluator.plan.making import tasks_of
from vlbicle.evaluator.plan.variants.query_pictures import OUTLINES
from vlbicle.leaderboard.submissions import layout
from vlbicle.leaderboard.submissions.withholding.rows import must_withhold, outline_digest
from vlbicle.spec import loader
from vlbicle.spec.digest import short
from vlbicle.spec.errors import InputError, refuse
from vlbicle.spec.formats.datasets import DataIdentity
from vlbicle.spec.formats.own_datasets import Pin, Pins

log = logging.getLogger(__name__)


def pin(dataset: DatasetLike, submissions: str | Path) -> Path:
    """Make a version of a dataset official on the boards of a folder of submissions.

    The boards of its rows then show the credit and citation that it has now, whatever a submission says. Pinning the
    same rows again replaces that credit, and versions with other rows stay official.

    Args:
        dataset: A dataset, its folder, or `"ORG/NAME@X.Y.Z"` on the Hub.
        submissions: The folder of submissions. It is made if it does not exist.

    Returns:
        The file `official.json` in that folder, to be committed with the submissions.

    Raises:
        InputError: If the dataset fails its checks, has no name of its own, or contradicts a frozen benchmark version.

    Example:
        >>> vlbicle.pin("my-lab/clinic@1.0.0", "submissions")
    """
    opened, root = open_dataset(dataset), Path(submissions)
    manifest = opened.manifest
    served = tasks_of(opened).values() if must_withhold(opened.spec) else ()
    outlines = {config: outline_digest(opened.rows[config]) for config in served}
    new = Pin(
        name=manifest.name,
        digests=opened.digests,
        outlines=outlines,
        release=manifest.release,
        definition=manifest.definition,
    )
    refuse([*_faults(new)] or verify(opened).faults, f"{opened.location}: cannot be pinned:")
    held = read_pins(root).datasets
    kept = [old for old in held if (old.name, _row_digests(old)) != (new.name, _row_digests(new))]
    if len(kept) < len(held):
        log.info("Replacing the earlier pin of these rows.")
    pins = Pins(datasets=(*kept, new))
    if len(pins.model_dump_json(indent=2).encode()) >= layout.MOST_RECORD_BYTES:
        raise InputError(f"{root / layout.PINS}: would be over its size limit. Delete the pins that no board needs.")
    make_folder(root)
    write_record(root / layout.PINS, pins)
    return root / layout.PINS


def _row_digests(pinned: Pin) -> dict[str, str]:
    return {config: digest for config, digest in pinned.digests.items() if config != OUTLINES}


def read_pins(root: Path) -> Pins:
    """Return the checked pins of a folder of submissions, which may have none."""
    path = root / layout.PINS
    if not os.path.lexists(path):
        return Pins()
    pins = layout.read_small(Pins, path)
    refuse([f"{path}, {pinned.name}: {fault}" for pinned in pins.datasets for fault in _faults(pinned)])
    return pins


def pin_faults(root: Path) -> dict[str, list[str]]:
    """Return the faults of the folder's pins under the file's path, or nothing if it has no such file."""
    path = root / layout.PINS
    try:
        read_pins(root)
    except InputError as error:
        return {str(path): [str(error)]}
    return {str(path): []} if path.exists() else {}


def pin_of(data: DataIdentity, pins: Pins) -> Pin | None:
    """Return the latest pin that has these rows under this name."""
    matching = (pinned for pinned in reversed(pins.datasets) if pinned.name == data.name)
    return next((pinned for pinned in matching if pinned.digests.get(data.config) == data.digest), None)


def outline_faults(data: DataIdentity, used: str | None, pins: Pins) -> list[str]:
    """Return a fault if people were hidden by other outlines than those of the official dataset."""
    pinned = pin_of(data, pins)
    official = pinned and pinned.digests.get(OUTLINES)
    if not (official and used) or used == short(official):
        return []
    return [f"hides people by other outlines than those of the official {data.name}. Run it again on that."]


def _faults(pinned: Pin) -> Iterator[str]:
    if pinned.definition:
        yield from definition_faults(pinned.definition, pinned.name)
    elif pinned.name == CUSTOM or pinned.name not in built_in_names():
        yield "it has no name and credit of its own. Build it from a DATASET.yaml, and pin that with `vlbicle pin`."
    frozen = [loader.frozen(version).datasets.get(pinned.name) or {} for version in loader.files("frozen")]
    for config, digest in pinned.digests.items():
        known = {digests[config] for digests in frozen if config in digests}
        if known and digest not in known:
            yield f"the benchmark pins other rows for its config {config}. Give these rows a name of their own."
