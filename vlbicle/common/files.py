"""Writes that a crash cannot leave half done, and the folders that they go to."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vlbicle.spec.definitions import Record
from vlbicle.spec.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` once it is whole."""
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise write_error(path, error) from None
    finally:
        if os.path.exists(temporary):  # noqa: PTH110 - unlike Path.exists, it never raises
            temporary.unlink()


def write_error(path: Path, error: OSError) -> InputError:
    return InputError(f"{path}: cannot write ({error.strerror or error}). Free some space or choose another place.")


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(data)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="replace"))


def write_record(path: Path, record: Record) -> None:
    write_text(path, record.model_dump_json(indent=1) + "\n")


def require_own_folder(folder: Path, marker: str, what: str, leftovers: tuple[str, ...] = ()) -> None:
    """Refuse a folder that holds anything but an earlier `what`, which `marker` identifies.

    `leftovers` are the names that an interrupted start may have written before the marker.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file, but a {what} needs a folder. Choose another --out.")
    if folder.is_dir() and not (folder / marker).exists():
        others = sorted(p.name for p in folder.iterdir() if not p.name.startswith(".") and p.name not in leftovers)
        if others and not (folder / marker).exists():
            raise InputError(
                f"{folder}: holds other files, such as {others[0]}, and no {what}. Choose an empty folder."
            )


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise write_error(folder, error) from None
