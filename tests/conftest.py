import json
import os
from dataclasses import dataclass

import pytest
from hypothesis import settings

# Before `datasets` is imported: it would report each load to a server.
os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"

import vlbicle
from tests.support.data import SHARED, coco_source
from tests.support.servers import FileServer, serving
from vlbicle.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    def call(*args):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(arg) for arg in args])
        out, err = capsys.readouterr()
        assert "Traceback" not in err, err
        return Result(stop.value.code, out, err)

    return call


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs third-party data in ../shared/data, which is not part of the repository")
    return SHARED


@pytest.fixture(scope="session")
def cocobias(tmp_path_factory):
    """COCOBias, built from the generated vectors. Tests must not change it."""
    root = tmp_path_factory.mktemp("cocobias")
    return vlbicle.build("cocobias", coco_source(root / "source"), root / "built")


@pytest.fixture(scope="session")
def photographs(shared, tmp_path_factory):
    return vlbicle.build("cocobias-open", shared / "coco", tmp_path_factory.mktemp("photographs"))


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    from tests.support.tiny import save_tiny

    return save_tiny("idefics3", tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture
def files():
    with serving(FileServer()) as server:
        yield server
