"""Keeps what was computed between commands. Whatever goes wrong with the disk, the result is a miss."""

import hashlib
import logging
import math
import os
import pickle
import shutil
import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import TypeVar, cast

from diskcache import Cache, Timeout

from vlbicle.common.causes import first_line
from vlbicle.spec.digest import digest, sha256
from vlbicle.spec.errors import InputError

log = logging.getLogger(__name__)

T = TypeVar("T")

FOLDER_VARIABLE = "VLBICLE_CACHE"
SIZE_VARIABLE = "VLBICLE_CACHE_GB"
DEFAULT_GIGABYTES = 5
COMPUTED = "computed"
LEAST_FREE_BYTES = 1 << 30
"""Nothing is stored on a disk with less room than this, because a run's replies need it more."""
WAIT_SECONDS = 2
_AFRESH = ContextVar("afresh", default=False)
_SEAL_BYTES = hashlib.sha256().digest_size
_PACKAGE_SUFFIXES = {".py", ".yaml", ".json", ".jinja", ".css", ".js", ".txt", ".csv", ".webp"}


def cache_root() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "vlbicle")
    return Path(os.environ.get(FOLDER_VARIABLE) or default).expanduser().absolute()


class DiskCache:
    """Bytes by key, up to a size, in a folder that only its owner can open. Those unused for longest give way.

    A key is any JSON value. It need not name the software: an entry is only ever found by the code that stored it.
    """

    def __init__(self, folder: Path, most_bytes: int) -> None:
        self._folder, self._most_bytes = folder, most_bytes
        self._entries: Cache | None = None
        if most_bytes:
            with self._giving_up_on_faults():
                self._entries = _open(folder, most_bytes)

    def get(self, key: object) -> bytes | None:
        if (entries := self._entries) is None:
            return None
        name = _name(key)
        with self._giving_up_on_faults():
            sealed = entries.get(name)
            if isinstance(sealed, bytes) and sealed.startswith(_seal(name, value := sealed[_SEAL_BYTES:])):
                return value
        return None

    def set(self, key: object, value: bytes) -> None:
        if (entries := self._entries) is None or len(value) > self._most_bytes:
            return
        name = _name(key)
        with self._giving_up_on_faults():
            if shutil.disk_usage(self._folder).free - len(value) >= LEAST_FREE_BYTES:
                entries.set(name, _seal(name, value) + value)
                if entries.volume() > self._most_bytes:
                    entries.cull()

    def remembered(self, key: object, compute: Callable[[], T], holds: Callable[[], bool] = lambda: True) -> T:
        """Return what `compute` returned under this key before, or else call it.

        Its result is kept if `holds` then says that it is the whole answer for the key.
        """
        if stored := self.get(key):
            return cast(T, pickle.loads(stored))
        value = compute()
        if self._entries is not None and holds():
            self.set(key, pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
        return value

    @contextmanager
    def _giving_up_on_faults(self) -> Iterator[None]:
        try:
            yield
        except Timeout:
            log.debug("Another process is using %s.", self._folder)
        except Exception as error:  # a damaged index can fail in any way
            self._entries = None
            log.info("Going on without the cache in %s (%s).", self._folder, first_line(error))
            # An operational error is one of the disk or of a lock. The others say that the index is damaged.
            if isinstance(error, sqlite3.DatabaseError) and not isinstance(error, sqlite3.OperationalError):
                shutil.rmtree(self._folder, ignore_errors=True)


def disk_cache() -> DiskCache:
    """Return the user's cache, as the environment describes it now."""
    if _AFRESH.get():
        return DiskCache(Path(), 0)
    text = os.environ.get(SIZE_VARIABLE, "").strip() or str(DEFAULT_GIGABYTES)
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return _opened_once(cache_root() / COMPUTED, int(float(text) * 1e9))
    raise InputError(f"{SIZE_VARIABLE}={text}: is no size. Give a number of gigabytes, or 0 to keep nothing.")


@contextmanager
def computing_afresh() -> Iterator[None]:
    """Neither read nor write the cache for a while."""
    token = _AFRESH.set(True)
    try:
        yield
    finally:
        _AFRESH.reset(token)


@cache
def _opened_once(folder: Path, most_bytes: int) -> DiskCache:
    return DiskCache(folder, most_bytes)


def _open(folder: Path, most_bytes: int) -> Cache:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if sys.platform != "win32":
        status = folder.stat()
        if status.st_uid != os.getuid() or status.st_mode & 0o022:
            raise PermissionError("other users can write there")
        folder.chmod(0o700)
    # SQLite's write-ahead log and its memory map need one machine, and a cluster's workers share a home folder.
    return Cache(
        str(folder),
        timeout=WAIT_SECONDS,
        size_limit=most_bytes,
        eviction_policy="least-recently-used",
        sqlite_journal_mode="truncate",
        sqlite_mmap_size=0,
        sqlite_synchronous=0,
    )


def _name(key: object) -> str:
    return digest([software_digest(), key])


def _seal(name: str, value: bytes) -> bytes:
    """Return what shows that a value is whole, and belongs to this name."""
    state = hashlib.sha256(name.encode())
    state.update(value)
    return state.digest()


@cache
def software_digest() -> str:
    """Digest Python's version, that of every installed package, and each of vlbicle's own files."""
    folders = [Path(entry) for entry in sys.path if Path(entry).is_dir()]
    packages = [path.name for folder in folders for path in sorted(folder.glob("*.dist-info"))]
    root, files = Path(__file__).parents[1], {}
    for folder, subfolders, names in os.walk(root, followlinks=True):
        subfolders[:] = [name for name in subfolders if name != "__pycache__"]
        for path in (Path(folder, name) for name in names):
            if path.suffix in _PACKAGE_SUFFIXES:
                files[path.relative_to(root).as_posix()] = sha256(path.read_bytes())
    return digest([sys.version, packages, files])
