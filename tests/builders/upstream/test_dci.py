import shutil
import tarfile

import pytest

import vlbicle
from tests.support.data import assert_matches, dci_source, vector
from vlbicle import InputError


def test_matches_the_authors_id_for_id(dci):
    assert_matches(dci, vector("dci/expected.json"))
    assert all(row["references"] == [row["caption"]] for row in dci.samples().queries)
    assert sum(map(len, dci.manifest.missing.values())) == dci.manifest.dropped["no photograph"] > 0


def test_packed_and_unpacked_sources_agree(dci, tmp_path):
    source = dci_source(tmp_path / "source")
    with tarfile.open(source / "dci.tar.gz") as archive:
        archive.extractall(source, filter="data")
    (source / "dci.tar.gz").unlink()
    with tarfile.open(source / "sa_000138.tar", "w:gz") as archive:
        archive.add(source / "photos", "../outside")
    shutil.rmtree(source / "photos")
    assert vlbicle.build("dci", source, tmp_path / "out").manifest == dci.manifest
    assert not (tmp_path / "outside").exists()


def test_without_photographs_the_error_says_where_to_get_them(tmp_path):
    shutil.rmtree(dci_source(tmp_path / "source") / "photos")
    with pytest.raises(InputError, match=r"Get sa_000138\.tar from https://ai\.meta\.com.*accept the licence"):
        vlbicle.build("dci", tmp_path / "source", tmp_path / "out")


def test_a_cut_archive_is_an_error_not_a_smaller_dataset(tmp_path):
    archive = dci_source(tmp_path / "source") / "dci.tar.gz"
    archive.write_bytes(archive.read_bytes()[:4000])
    with pytest.raises(InputError, match="the archive is damaged"):
        vlbicle.build("dci", tmp_path / "source", tmp_path / "out")
