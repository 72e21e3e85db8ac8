import errno
import os
import shutil
from dataclasses import replace

import pytest

from tests.support.data import coco_source, snapshot
from vlbicle.builders.store.folder import write_folder
from vlbicle.spec.formats.datasets import Release


@pytest.fixture
def read_only(monkeypatch):
    """Make a folder refuse new files. Permissions would not do, because they do not bind the root user."""

    def protect(folder):
        def guarded(call, writes):
            def guard(path, *args, **kwargs):
                if str(path).startswith(str(folder)) and writes(path, *args):
                    raise OSError(errno.EROFS, os.strerror(errno.EROFS))
                return call(path, *args, **kwargs)

            return guard

        monkeypatch.setattr(os, "open", guarded(os.open, lambda path, flags, *_: flags & (os.O_WRONLY | os.O_RDWR)))
        monkeypatch.setattr(os, "mkdir", guarded(os.mkdir, lambda *_: True))

    return protect


@pytest.mark.parametrize("command", ["build", "build below", "neighbors", "synthesize", "complete"])
def test_a_read_only_folder_gives_one_message_before_any_model_loads(cli, cocobias, read_only, tmp_path, command):
    folder, source = shutil.copytree(cocobias.location, tmp_path / "locked"), coco_source(tmp_path / "source")
    release = Release(repo="a/b", version="1.0.0", hashes_only=True)
    hashes_only = replace(cocobias, manifest=cocobias.manifest.model_copy(update={"release": release}))
    write_folder(hashes_only, tmp_path / "release")
    (tmp_path / "model").mkdir()
    (tmp_path / "model/model_index.json").write_text("{}")
    arguments = {
        "build": ["build", "cocobias", "--source", source, "--out", folder],
        "build below": ["build", "starter", "--out", folder / "a/b"],
        "neighbors": ["neighbors", folder, "--embedder", tmp_path / "model"],
        "synthesize": ["synthesize", folder, "--generator", "flux", "--model", tmp_path / "model"],
        "complete": ["complete", tmp_path / "release", "--source", source, "--out", folder],
    }
    before = snapshot(folder)
    read_only(folder)
    result = cli(*arguments[command])
    assert result.code == 2
    assert "cannot write (Read-only file system). Make it writable" in result.err
    assert snapshot(folder) == before
