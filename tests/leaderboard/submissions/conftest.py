import shutil

import pytest


@pytest.fixture
def packed(field, tmp_path):
    (folder,) = field.glob("submissions/good-*/*")
    return shutil.copytree(folder, tmp_path / "all" / folder.parent.name / folder.name)


@pytest.fixture
def root(packed):
    return packed.parents[1]
