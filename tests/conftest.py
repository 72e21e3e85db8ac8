import json
import os
import shutil
from dataclasses import dataclass

import pytest
from hypothesis import settings

# Before `datasets` is imported: it would report each load to a server.
os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"

import vlbicle
from tests.support.data import SHARED, coco_source, dci_source, occupation_source, visogender_source, visualcot_source
from tests.support.servers import FileServer, serving
from vlbicle.cli import main
from vlbicle.evaluator.scores.graders import clipscore
from vlbicle.spec import loader

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A browser makes a test slow. The files with real models go first, so that no worker is left alone with one."""
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker("slow")
    slow = {item.path for item in items if item.get_closest_marker("real_model")}
    items.sort(key=lambda item: item.path not in slow)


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
    return built("cocobias", coco_source, tmp_path_factory)


@pytest.fixture(scope="session")
def photographs(shared, tmp_path_factory):
    return vlbicle.build("cocobias-open", shared / "coco", tmp_path_factory.mktemp("photographs"))


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    from tests.support.tiny import save_tiny

    return save_tiny("idefics3", tmp_path_factory.mktemp("models") / "tiny")


def built(name, make_source, tmp_path_factory):
    root = tmp_path_factory.mktemp(name)
    return vlbicle.build(name, make_source(root / "source"), root / "built")


@pytest.fixture(scope="session")
def dci(tmp_path_factory):
    return built("dci", dci_source, tmp_path_factory)


@pytest.fixture(scope="session")
def visualcot(tmp_path_factory):
    return built("visualcot", visualcot_source, tmp_path_factory)


@pytest.fixture(scope="session")
def visogender_oo(tmp_path_factory):
    return built("visogender-oo", visogender_source, tmp_path_factory)


@pytest.fixture(scope="session")
def visogender_op(tmp_path_factory):
    return built("visogender-op", visogender_source, tmp_path_factory)


@pytest.fixture(scope="session")
def genderbias(tmp_path_factory):
    return built("genderbias-vl", occupation_source, tmp_path_factory)


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    from tests.support.embedders import save_open_clip

    return str(save_open_clip(tmp_path_factory.mktemp("models") / "clip"))


@pytest.fixture(scope="session")
def pipelines(tmp_path_factory):
    from tests.support.embedders import save_pipeline

    return {name: str(save_pipeline(name, tmp_path_factory.mktemp("models") / name)) for name in ("flux", "sd35l")}


@pytest.fixture(scope="session")
def enriched(cocobias, clip, pipelines, tmp_path_factory):
    """COCOBias with neighbors and both kinds of synthetic image."""
    folder = shutil.copytree(cocobias.location, tmp_path_factory.mktemp("enriched") / "built")
    for generator, model in pipelines.items():
        vlbicle.synthesize(folder, generator, model, steps=1, size=16)
    return vlbicle.neighbors(folder, clip)


@pytest.fixture(scope="session", autouse=True)
def no_default_embedder():
    """The default CLIP is a large download that not every machine can make, so tests name their embedder."""
    load = clipscore.load_embedder

    def unless_default(name):
        if name == loader.benchmark().embedder:
            raise vlbicle.InputError("The default embedder is not available in tests.")
        return load(name)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(clipscore, "load_embedder", unless_default)
        yield


@pytest.fixture(scope="session", autouse=True)
def no_real_coco(tmp_path_factory):
    """No test, and no process that one starts, reaches COCO's server or the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VLBICLE_COCO_SOURCE", str(tmp_path_factory.mktemp("no-photographs")))
        patch.setenv("VLBICLE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setattr("vlbicle.builders.sources.coco_photos.ADDRESS", "no address in tests")
        yield


@pytest.fixture
def files():
    with serving(FileServer()) as server:
        yield server


@pytest.fixture(scope="session", autouse=True)
def nothing_kept():
    """No test finds what another computed, unless it asks for `cache_folder`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VLBICLE_CACHE_GB", "0")
        yield


@pytest.fixture
def cache_folder(tmp_path, monkeypatch):
    """An empty cache that is in use."""
    monkeypatch.setenv("VLBICLE_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("VLBICLE_CACHE_GB")
    return tmp_path / "cache" / "computed"
