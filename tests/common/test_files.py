import errno
import os

import pytest
from filelock import FileLock, Timeout

from vlbicle import InputError
from vlbicle.common.files import locked, read_text


def test_a_lock_is_held_for_the_body_only(tmp_path):
    other = FileLock(tmp_path / ".lock", blocking=False)
    with locked(tmp_path / ".lock"), pytest.raises(Timeout):
        other.acquire()
    with other:
        assert other.is_locked


@pytest.mark.parametrize(("code", "remedy"), [(errno.EROFS, "Make it writable"), (errno.ENOSPC, "Free some space")])
def test_a_lock_that_cannot_be_made_names_the_folder(tmp_path, monkeypatch, code, remedy):
    def refuse(*args, **kwargs):
        raise OSError(code, os.strerror(code))

    with monkeypatch.context() as patch, pytest.raises(InputError, match=f"{tmp_path}: cannot write .*{remedy}"):
        patch.setattr(os, "open", refuse)
        with locked(tmp_path / ".lock"):
            pass


def test_an_error_in_the_body_is_not_called_a_write_error(tmp_path):
    with pytest.raises(FileNotFoundError), locked(tmp_path / ".lock"):
        (tmp_path / "absent").read_text()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_is_read_in_any_common_encoding(tmp_path, encoding):
    (tmp_path / "words").write_bytes("fiancée".encode(encoding))
    assert read_text(tmp_path / "words") == "fiancée"


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match="absent: No such file"):
        read_text(tmp_path / "absent")
