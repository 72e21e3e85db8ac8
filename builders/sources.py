"""Finds upstream's files under a folder, at any depth, loose or still inside upstream's archives."""

import filecmp
import os
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from vlbicle.builders.download import download
from vlbicle.spec.definitions import DatasetSpec, Source, SourceFile
from vlbicle.spec.errors import InputError, some

Reader = Callable[[], bytes]
Opener = Callable[[], IO[bytes]]

_ARCHIVE_FAULTS = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError)


class Sources(ExitStack):
    """The files of one build. Nothing is ever unpacked under a name that an archive chose."""

    def __init__(self, spec: DatasetSpec, root: Path, may_download: bool = False) -> None:
        super().__init__()
        if not root.is_dir() and (root.exists() or not may_download):
            raise InputError(f"{root}: no such folder. Give --source the folder that holds the files of {spec.name}.")
        self.spec, self.root, self.may_download = spec, root, may_download
        self._loose = _index(root)

    def read(self, name: str) -> bytes:
        return self.require([name])[name]()

    def require(self, names: Collection[str]) -> dict[str, Reader]:
        found = self.find(names)
        if missing := [name for name in names if name not in found]:
            raise self.missing(missing)
        return found

    def find(self, names: Collection[str]) -> dict[str, Reader]:
        """Readers for those of the named files that are there."""
        found: dict[str, Reader] = {name: partial(_read, path) for name in names if (path := self.loose(name))}
        for _, file in self._suppliers([name for name in names if name not in found]):
            path = self._fetch(file)
            if path and file.holds:
                found |= self._members(path, {name for name in names if name not in found})
            elif path:
                found[file.name] = partial(_read, path)
        return found

    def loose(self, name: str) -> Path | None:
        paths = self._loose.get(name, [])
        for other in paths[1:]:
            if not filecmp.cmp(paths[0], other, shallow=False):
                raise InputError(f"{paths[0]} and {other} share a name but differ. Keep one of them under {self.root}.")
        return paths[0] if paths else None

    def missing(self, names: list[str]) -> InputError:
        lines = [f"{self.root}: {some(names)} not found."]
        for source, file in self._suppliers(names):
            if file.url and not self.loose(file.name):
                lines.append(f"Add --download, or fetch {file.url} and put it anywhere under that folder.")
            elif file.url:
                lines.append(f"{self.loose(file.name)} should hold that but does not. Delete it and add --download.")
            else:
                lines.append(f"Get {file.name} from {source.homepage} and put it anywhere under that folder.")
                lines.append(source.access or "")
        return InputError(" ".join(lines).strip())

    def _suppliers(self, names: Collection[str]) -> list[tuple[Source, SourceFile]]:
        return [
            (source, file)
            for source in self.spec.sources
            for file in source.files
            if any(fnmatchcase(name, pattern) for name in names for pattern in file.holds or (file.name,))
        ]

    def _fetch(self, file: SourceFile) -> Path | None:
        if not self.loose(file.name) and file.url and self.may_download:
            download(file.url, self.root / file.name)
            self._loose[file.name] = [self.root / file.name]
        return self.loose(file.name)

    def _members(self, archive: Path, names: set[str]) -> dict[str, Reader]:
        found: dict[str, Reader] = {}
        for name, opener in self._entries(archive):
            if name not in names:
                continue
            if archive.suffix == ".zip":
                found[name] = partial(_read_member, archive, opener)
                continue
            # A tar can only be read in order, so the members that are wanted wait in a temporary folder.
            if not found:
                spool = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="vlbicle-")))
            copy = spool / str(len(found))
            with _unpacking(archive), opener() as member, copy.open("wb") as out:
                shutil.copyfileobj(member, out)
            found.setdefault(name, partial(_read, copy))
        return found

    def _entries(self, archive: Path) -> Iterator[tuple[str, Opener]]:
        with _unpacking(archive):
            if archive.suffix == ".zip":
                packed = self.enter_context(zipfile.ZipFile(archive))
                for info in packed.infolist():
                    yield PurePosixPath(info.filename).name, partial(packed.open, info)
                return
            with tarfile.open(archive, "r|*") as stream:
                for member in stream:
                    if member.isfile():
                        yield PurePosixPath(member.name).name, partial(stream.extractfile, member)  # type: ignore[misc]


def _index(root: Path) -> dict[str, list[Path]]:
    by_name: dict[str, list[Path]] = defaultdict(list)
    visited = set()
    # Large corpora are often linked in, so links are followed, each folder once.
    for folder, subfolders, names in os.walk(root, followlinks=True):
        real = os.path.realpath(folder)
        subfolders[:] = [] if real in visited else sorted(name for name in subfolders if not name.startswith("."))
        if real not in visited:
            visited.add(real)
            for name in names:
                by_name[name].append(Path(folder, name))
    return by_name


@contextmanager
def _unpacking(archive: Path) -> Iterator[None]:
    try:
        yield
    except _ARCHIVE_FAULTS as error:
        raise InputError(f"{archive}: the archive is damaged ({error}). Delete it and fetch it again.") from None


def _read_member(archive: Path, opener: Opener) -> bytes:
    with _unpacking(archive), opener() as member:
        return member.read()


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the file and its permissions.") from None
