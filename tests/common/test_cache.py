"""The cache on disk: bounded, private, and never the cause of a wrong value or of an error."""

import errno
import os
import shutil
import sqlite3
import stat
import sys
import time
from types import SimpleNamespace

import diskcache
import pytest

from vlbicle import InputError
from vlbicle.common import cache
from vlbicle.common.cache import DiskCache, computing_afresh, disk_cache
from vlbicle.common.models import weights

LARGE = bytes(range(256)) * 400


def reopened(folder, most_bytes=10**8):
    return DiskCache(folder, most_bytes)


def test_a_value_outlasts_its_process(cache_folder):
    disk_cache().set(["a", 1], b"small")
    disk_cache().set(["a", 2], LARGE)
    assert [reopened(cache_folder).get(["a", at]) for at in (1, 2, 3)] == [b"small", LARGE, None]


def test_only_its_owner_can_open_it(cache_folder):
    cache_folder.mkdir(parents=True, mode=0o755)
    disk_cache().set("key", LARGE)
    assert stat.S_IMODE(cache_folder.stat().st_mode) == 0o700


def test_a_folder_that_others_can_write_is_not_trusted(cache_folder):
    disk_cache().set("key", b"value")
    cache_folder.chmod(0o777)
    assert reopened(cache_folder).get("key") is None


def test_another_users_folder_is_not_trusted(cache_folder, monkeypatch):
    disk_cache().set("key", b"value")
    monkeypatch.setattr(os, "getuid", lambda: 54321)
    assert reopened(cache_folder).get("key") is None


def test_what_was_unused_for_longest_gives_way(tmp_path):
    small = reopened(tmp_path, 40 * len(LARGE))
    for at in range(100):
        small.set(at, LARGE)
        assert small.get(0) == LARGE
    assert (small.get(1), small.get(99)) == (None, LARGE)
    assert sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()) <= 41 * len(LARGE)


def test_a_size_of_zero_keeps_nothing(cache_folder, monkeypatch):
    monkeypatch.setenv("VLBICLE_CACHE_GB", "0")
    disk_cache().set("key", b"value")
    assert disk_cache().get("key") is None
    assert not cache_folder.parent.exists()


@pytest.mark.parametrize("size", ["5GB", "-1", "nan", "inf"])
def test_a_size_that_is_none_is_refused(cache_folder, monkeypatch, size):
    monkeypatch.setenv("VLBICLE_CACHE_GB", size)
    with pytest.raises(InputError, match="VLBICLE_CACHE_GB"):
        disk_cache()


def test_computing_afresh_finds_nothing(cache_folder):
    disk_cache().set("key", b"value")
    with computing_afresh():
        assert disk_cache().get("key") is None
    assert disk_cache().get("key") == b"value"


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-1]),
        lambda path: path.write_bytes(path.read_bytes()[:999] + b"?" + path.read_bytes()[1000:]),
        lambda path: path.unlink(),
    ],
    ids=["emptied", "cut", "one byte", "deleted"],
)
def test_a_damaged_entry_misses_and_can_be_stored_again(cache_folder, damage):
    disk_cache().set("key", LARGE)
    damage(*cache_folder.rglob("*.val"))
    assert disk_cache().get("key") is None
    disk_cache().set("key", LARGE)
    assert disk_cache().get("key") == LARGE


def test_entries_that_changed_places_miss(cache_folder):
    disk_cache().set("one", LARGE)
    disk_cache().set("other", LARGE[::-1])
    first, second = cache_folder.rglob("*.val")
    held = first.read_bytes()
    first.write_bytes(second.read_bytes())
    second.write_bytes(held)
    assert [disk_cache().get("one"), disk_cache().get("other")] == [None, None]


def test_a_damaged_index_is_replaced(tmp_path):
    reopened(tmp_path / "kept").set("key", LARGE)
    (tmp_path / "kept" / "cache.db").write_bytes(b"no database" * 999)
    assert reopened(tmp_path / "kept").get("key") is None
    reopened(tmp_path / "kept").set("key", LARGE)
    assert reopened(tmp_path / "kept").get("key") == LARGE


def test_a_write_that_fails_raises_nothing(cache_folder, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(diskcache.Disk, "_write", full)
    disk_cache().set("key", LARGE)
    assert reopened(cache_folder).get("key") is None


def test_the_last_room_on_a_disk_is_left_alone(cache_folder, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=10**8))
    disk_cache().set("key", LARGE)
    assert disk_cache().get("key") is None


def test_a_place_that_is_no_folder_raises_nothing(tmp_path):
    (tmp_path / "file").write_text("mine")
    broken = reopened(tmp_path / "file" / "computed")
    broken.set("key", b"value")
    assert broken.get("key") is None


def test_a_process_that_holds_the_index_stops_nobody(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "WAIT_SECONDS", 0.01)
    kept = reopened(tmp_path)
    kept.set("key", b"value")
    other = sqlite3.connect(tmp_path / "cache.db", isolation_level=None)
    other.execute("BEGIN EXCLUSIVE")
    kept.set("new", b"value")
    assert kept.get("key") is None
    other.close()
    assert reopened(tmp_path).get("key") == b"value"


def test_another_version_of_any_package_misses(cache_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "software_digest", cache.software_digest.__wrapped__)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    (tmp_path / "decoder-1.0.dist-info").mkdir()
    disk_cache().set("key", b"value")
    assert disk_cache().get("key") == b"value"
    (tmp_path / "decoder-1.0.dist-info").rename(tmp_path / "decoder-1.1.dist-info")
    assert disk_cache().get("key") is None


def test_a_change_to_our_own_files_misses(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "__file__", str(tmp_path / "common" / "cache.py"))
    (tmp_path / "words.yaml").write_text("man")
    before = cache.software_digest.__wrapped__()
    (tmp_path / "words.yaml").write_text("men")
    assert cache.software_digest.__wrapped__() != before


def test_large_weights_are_hashed_once_until_they_change(cache_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "LARGE_FILE_BYTES", 1)
    monkeypatch.setattr(weights, "SETTLING_SECONDS", 0)
    path = tmp_path / "model.safetensors"
    path.write_bytes(b"before")
    before, status = weights.file_sha256(path), path.stat()
    with monkeypatch.context() as unread:
        unread.delattr("hashlib.file_digest")
        assert weights.file_sha256(path) == before
    time.sleep(0.02)
    path.write_bytes(b"after!")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert weights.file_sha256(path) != before
