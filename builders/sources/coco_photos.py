"""Keeps photographs of COCO's val2017 in the user's cache, and fills it from COCO, a mirror or a local copy."""

import logging
import os
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from vlbicle.builders.sources.download import DownloadError, fetch
from vlbicle.builders.sources.finding import Sources
from vlbicle.common.cache import cache_root
from vlbicle.common.files import locked, make_folder, read_bytes, write_bytes, writing_to
from vlbicle.common.paths import public_address
from vlbicle.common.progress import progress
from vlbicle.spec import loader
from vlbicle.spec.digest import sha256
from vlbicle.spec.errors import InputError, abridged

log = logging.getLogger(__name__)

COCO_MINI = "coco-mini"
ADDRESS = "http://images.cocodataset.org/val2017"
SOURCE_VARIABLE = "VLBICLE_COCO_SOURCE"
WORKERS = 4
REMEDY = (
    f"The others are kept. Run the same command to go on, or name a mirror's address or a copy of val2017, in "
    f"{SOURCE_VARIABLE} or with `source` in `vlbicle build {COCO_MINI}`."
)


def cache_folder() -> Path:
    return cache_root() / COCO_MINI


def cached_photos(hashes: Mapping[str, str]) -> dict[str, Path]:
    """Return the photographs that are in the cache and have the right hash. `hashes` gives that by file name."""
    paths = {name: cache_folder() / name for name in hashes}
    return {name: path for name, path in paths.items() if path.is_file() and sha256(read_bytes(path)) == hashes[name]}


def fill_cache(hashes: Mapping[str, str], source: str | Path | None = None) -> Path:
    """Fetch the photographs that the cache lacks, and return its folder. Only a file with the right hash gets in."""
    folder = cache_folder()
    if len(cached_photos(hashes)) == len(hashes):
        return folder
    origin = str(source or os.environ.get(SOURCE_VARIABLE) or ADDRESS)
    make_folder(folder)
    with locked(folder / ".lock"):
        with writing_to(folder):
            for unfinished in folder.glob(".*.tmp"):
                unfinished.unlink()
        # The cache is read again, because another process may have filled it while this one waited for the lock.
        wanted = {name: hashes[name] for name in sorted(hashes.keys() - cached_photos(hashes).keys())}
        log.info("Fetching %d photographs from %s into %s.", len(wanted), public_address(origin), folder)
        if "://" in origin:
            _store(wanted, lambda name: _download(origin, name), origin)
        else:
            with Sources(loader.dataset_spec(COCO_MINI), _local_folder(origin)) as sources:
                _store(wanted, _local_reader(sources, wanted), origin)
    return folder


def _store(hashes: Mapping[str, str], read: Callable[[str], bytes | None], origin: str) -> None:
    """Put each photograph into the cache, and then refuse those that `read` lacks or gives with another hash."""

    def store(name: str) -> str | None:
        if (data := read(name)) is None:
            return "Not found"
        if sha256(data) != hashes[name]:
            return "Not the original file, by its hash"
        write_bytes(cache_folder() / name, data)
        return None

    faults: dict[str, list[str]] = {}
    with ThreadPoolExecutor(WORKERS) as pool, progress("Fetching photographs", len(hashes)) as advance:
        for name, fault in zip(hashes, pool.map(store, hashes), strict=True):
            if fault:
                faults.setdefault(fault, []).append(name)
            advance(1)
    if faults:
        causes = " ".join(f"{fault}: {abridged(names, 10)}." for fault, names in faults.items())
        raise InputError(f"{public_address(origin)}: does not have all of {COCO_MINI}'s photographs. {causes} {REMEDY}")


def _download(address: str, name: str) -> bytes | None:
    url = f"{address.rstrip('/')}/{name}"
    try:
        return fetch(url)
    except DownloadError as error:
        if error.status == 404:
            return None
        # Any other failure would meet the remaining photographs too, so it ends the fetch.
        raise InputError(f"{public_address(url)}: the download failed ({error}). {REMEDY}") from None


def _local_folder(origin: str) -> Path:
    path = Path(origin).expanduser()
    if not path.exists():
        raise InputError(
            f"{public_address(origin)}: is no address and no folder. Correct `source` or {SOURCE_VARIABLE}."
        )
    return path if path.is_dir() else path.parent


def _local_reader(sources: Sources, names: Collection[str]) -> Callable[[str], bytes | None]:
    """Return a reader of loose or zipped photographs. Those of val2017 are also in val2014, under longer names."""
    files = sources.find(names)
    older = sources.find([f"COCO_val2014_{name}" for name in names if name not in files])
    files |= {name.removeprefix("COCO_val2014_"): file for name, file in older.items()}
    return lambda name: files[name]() if name in files else None
