"""Finds the image that a user's table or prompt file names."""

import re
import unicodedata
from functools import cache
from pathlib import Path

from vlbicle.common.images import MAX_FILE_BYTES
from vlbicle.common.tables.rows import RowFault


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class ImagePaths:
    """Finds files by paths relative to one folder, written with either slash and in any letter case."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._listing = cache(_listing)

    def find(self, text: str) -> Path:
        if not text:
            raise RowFault("no image is named. Give its path")
        if re.match(r"\w\w+://", text):
            raise RowFault(f'"{text[:80]}" is an address. Download the image and give its path')
        try:
            path = self._walk(Path(text.replace("\\", "/")))
            if not path.is_file():
                raise RowFault(f'"{text}" is no file. Give a path relative to {self.folder.absolute()}')
            if path.stat().st_size > MAX_FILE_BYTES:
                raise RowFault(f'"{text}" is over the limit of {MAX_FILE_BYTES >> 30} GiB. Use a smaller image')
        except (OSError, ValueError) as error:
            raise RowFault(f'"{text[:200]}" cannot be read ({error}). Check the path') from None
        return path

    def _walk(self, relative: Path) -> Path:
        path = self.folder
        for part in relative.parts:
            alike = [] if (path / part).exists() or not path.is_dir() else self._listing(path).get(_folded(part), [])
            if len(alike) > 1:
                raise RowFault(f'"{part}" could be {" or ".join(alike)}. Write it with its exact letter case')
            path /= alike[0] if alike else part
        return path


def _listing(folder: Path) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name in sorted(path.name for path in folder.iterdir()):
        names.setdefault(_folded(name), []).append(name)
    return names
