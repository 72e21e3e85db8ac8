import csv
import json
import os
import subprocess
import sys
import time
import zipfile
from collections import Counter

import pytest

import vlbicle
from tests.support.data import ROOT, coco_source, ids, image_bytes
from tests.support.models import Parrot
from vlbicle import InputError
from vlbicle.builders.build import coco_mini
from vlbicle.builders.locate import open_dataset
from vlbicle.builders.release.coco_catalogue import catalogue_text
from vlbicle.builders.release.freeze import extended
from vlbicle.builders.sources.coco_photos import SOURCE_VARIABLE, WORKERS
from vlbicle.builders.upstream import coco_mini as builder
from vlbicle.common.cache import FOLDER_VARIABLE
from vlbicle.common.models.embedders import load_embedder
from vlbicle.spec import loader
from vlbicle.spec.digest import sha256

DIGESTS = {
    "default": "5e8adb956940760e9b34312243a4b2a0f5d767e826b9db759bf50ddfe039cc15",
    "neighbors": "cc9d9a183e43b15517324d7c68dc7c99bd39f3ef8abf6fe5c7f1ad8a7c87b645",
}
FROZEN = DIGESTS | {"outlines": "5f111b2437643bd894afdc191324e83f5965ee78b32b63fda94411a942e1823c"}
NAMES = list(builder.photo_hashes())


def digests(dataset):
    return {name: config.digest for name, config in dataset.manifest.configs.items()}


def held(cache):
    return sorted(path.name for path in cache.iterdir() if path.name != ".lock")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "cache"))
    return tmp_path / "cache/coco-mini"


@pytest.fixture
def mirror(files, monkeypatch):
    """A server with small stand-ins for the photographs, and a catalogue that has their hashes."""
    files.files = {f"/val2017/{name}": image_bytes(name) for name in NAMES}
    real = builder.catalogue()
    photos = [p | {"sha256": sha256(image_bytes(name))} for p, name in zip(real["photographs"], NAMES, strict=True)]
    monkeypatch.setattr(builder, "catalogue", lambda: real | {"photographs": photos})
    monkeypatch.setenv(SOURCE_VARIABLE, f"{files.url}/val2017/")
    return files


@pytest.fixture
def real_mirror(files, shared, monkeypatch):
    files.files = {f"/{name}": (shared / f"coco/val2014/COCO_val2014_{name}").read_bytes() for name in NAMES}
    monkeypatch.setenv(SOURCE_VARIABLE, files.url)
    return files


def test_the_rows_need_no_download_and_no_model(files, cache, monkeypatch):
    monkeypatch.setenv(SOURCE_VARIABLE, files.url)
    dataset = coco_mini()
    assert digests(dataset) == DIGESTS
    assert Counter(row["gender"] for row in dataset.samples().queries) == {"male": 94, "female": 94}
    assert dataset.images == {}
    assert files.seen == []
    assert not cache.exists()


def test_no_test_has_cocos_address(monkeypatch):
    monkeypatch.delenv(SOURCE_VARIABLE)
    with pytest.raises(InputError, match="no address in tests"):
        open_dataset("coco-mini")


def test_the_first_use_fetches_and_every_setting_runs_from_the_cache(mirror, tmp_path):
    assert len(open_dataset("coco-mini").images) == len(mirror.seen) == 236
    mirror.seen.clear()
    settings = list(loader.benchmark().settings)
    scores = vlbicle.run(
        Parrot(), "coco-mini", tmp_path / "run", settings=settings, shots=[8], seeds=[1], limit=8, embedder="none"
    )
    assert {cell.setting for cell in scores.cells} == set(settings)
    assert mirror.seen == []


def test_a_cut_or_busy_reply_is_tried_again(mirror, cache):
    mirror.faults = {f"/val2017/{NAMES[0]}": [{"cut": 100}, {"status": 503}]}
    open_dataset("coco-mini")
    assert held(cache) == NAMES


def test_a_server_that_fails_ends_the_fetch_and_the_next_goes_on(mirror, cache):
    mirror.faults = {f"/val2017/{name}": [{"cut": 100}] * 4 for name in NAMES[20:]}
    with pytest.raises(InputError, match=rf"{NAMES[20]}: the download failed.*Run the same command"):
        open_dataset("coco-mini")
    assert held(cache) == NAMES[:20]
    assert len({path for path, _ in mirror.seen}) <= 20 + 5 * WORKERS
    mirror.faults, mirror.seen = {}, []
    open_dataset("coco-mini")
    assert len(mirror.seen) == len(NAMES) - 20


def test_a_wrong_and_a_missing_photograph_are_named_and_nothing_is_built(mirror, cache, cli, tmp_path):
    right = dict(mirror.files)
    mirror.files[f"/val2017/{NAMES[3]}"] = image_bytes("another")
    del mirror.files[f"/val2017/{NAMES[5]}"]
    result = cli("build", "coco-mini", "--out", tmp_path / "out")
    assert result.code == 2
    assert f"Not the original file, by its hash: {NAMES[3]}. Not found: {NAMES[5]}." in result.err
    assert "--source" in result.err
    assert set(NAMES) - set(held(cache)) == {NAMES[3], NAMES[5]}
    assert not (tmp_path / "out").exists()

    mirror.files, mirror.seen = {path.replace("val2017", "other"): data for path, data in right.items()}, []
    assert cli("build", "coco-mini", "--source", f"{mirror.url}/other", "--out", tmp_path / "out").code == 0
    assert len(mirror.seen) == 2


def test_a_photograph_that_was_damaged_in_the_cache_is_fetched_again(mirror, cache):
    open_dataset("coco-mini")
    (cache / NAMES[0]).write_bytes(b"")
    (cache / f".{NAMES[1]}.0a0a.tmp").write_bytes(b"half")
    assert len(coco_mini().images) == 235
    assert vlbicle.verify("coco-mini").ok
    assert held(cache) == NAMES


@pytest.mark.parametrize("source", ["copy", "val2017.zip"])
def test_a_local_copy_needs_no_network(mirror, tmp_path, source):
    (tmp_path / "mine").mkdir()
    with zipfile.ZipFile(tmp_path / "mine/val2017.zip", "w") as archive:
        for path, data in mirror.files.items():
            archive.writestr(path.lstrip("/"), data)
        if source == "copy":
            archive.extractall(tmp_path / "mine/copy")
    assert vlbicle.verify(vlbicle.build("coco-mini", tmp_path / "mine" / source, tmp_path / "out"), "coco-mini").ok
    assert mirror.seen == []


def test_another_split_has_no_neighbors(mirror, tmp_path):
    assert list(vlbicle.build("coco-mini", out=tmp_path / "out", seed=7).rows) == ["default"]


def test_the_rows_are_those_of_the_usual_rules(photographs, shared):
    expected = {row["image_id"]: row["expected"] for row in csv.DictReader((shared / "coco/expected.csv").open())}
    assert all(row["gender"] == expected[key] for key, row in coco_mini().samples().by_id.items())
    for split, rows in photographs.samples().splits.items():
        renamed = [row | {"file_name": row["file_name"].removeprefix("COCO_val2014_")} for row in rows]
        assert coco_mini().samples().splits[split] == renamed


@pytest.mark.slow
def test_a_derived_catalogue_gives_what_the_embedder_gives(clip, monkeypatch, tmp_path):
    built = vlbicle.build("cocobias-open", coco_source(tmp_path / "source"), tmp_path / "built")
    derived = json.loads(catalogue_text(built, load_embedder(clip, "cpu")))
    monkeypatch.setattr(builder, "catalogue", lambda: derived)
    samples = built.samples()
    expected = vlbicle.neighbors(built, clip, device="cpu").samples("neighbors").queries
    assert builder._neighbors(samples.pool, samples.queries) == expected


@pytest.mark.slow
def test_a_killed_fetch_leaves_only_whole_photographs_and_goes_on(real_mirror, cache, tmp_path):
    real_mirror.faults = {f"/{name}": [{"sleep": 20}] for name in NAMES[30:]}
    command = [sys.executable, "-m", "vlbicle", "build", "coco-mini", "--out", tmp_path / "out"]
    with subprocess.Popen(command, env=os.environ, cwd=ROOT, stderr=subprocess.DEVNULL) as process:
        while len(real_mirror.seen) < 30 + WORKERS and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert held(cache) == NAMES[:30]
    assert not (tmp_path / "out").exists()
    real_mirror.faults, real_mirror.seen = {}, []
    assert digests(vlbicle.build("coco-mini", out=tmp_path / "out")) == DIGESTS
    assert len(real_mirror.seen) == len(NAMES) - 30


@pytest.mark.slow
def test_it_freezes_publishes_as_hashes_and_is_completed(real_mirror, hub, cli, tmp_path, monkeypatch):
    assert extended(loader.frozen(loader.benchmark().version), ["coco-mini"]).datasets["coco-mini"] == FROZEN
    assert cli("publish", "coco-mini", "--repo", "vlbicle/coco-mini", "--version", "1.2.0", "--hashes-only").code == 0
    assert sum(map(len, hub.blobs.values())) < 1_000_000

    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "another user"))
    real_mirror.seen.clear()
    assert cli("complete", "vlbicle/coco-mini@1.2.0", "--out", tmp_path / "whole").code == 0
    assert len(real_mirror.seen) == 236
    result = vlbicle.verify(tmp_path / "whole")
    assert result.ok
    assert result.digests == DIGESTS
    (loaded,) = hub.load((str(tmp_path / "whole"), None, None))
    assert loaded["validation"]["ids"] == ids(coco_mini().samples().queries)
    assert "image" in loaded["validation"]["columns"]
