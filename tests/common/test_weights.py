"""A processor is loaded without the Hub only if no file that it could read is missing."""

import huggingface_hub
import pytest

from vlbicle.common.models.weights import Weights, has_all_settings

COMMIT = 40 * "a"
WEIGHTS = Weights("org/model", COMMIT, "org/model", COMMIT)
SETTINGS = ["config.json", "chat_template.jinja", "additional_chat_templates/tools.jinja", "tokenizer.unheard-of"]
pytestmark = pytest.mark.usefixtures("cache_folder")


@pytest.fixture
def snapshot(tmp_path, monkeypatch):
    """The Hub's local copy of a repository, with its settings and without its weights."""
    folder = tmp_path / "hub" / "models--org--model" / "snapshots" / COMMIT
    for name in SETTINGS:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    return folder


def hub_lists(monkeypatch, names):
    def list_repo_files(repo, revision):
        if names is None:
            raise huggingface_hub.errors.OfflineModeIsEnabled
        return names

    monkeypatch.setattr(huggingface_hub, "list_repo_files", list_repo_files)


@pytest.mark.parametrize("name", SETTINGS)
def test_a_setting_that_is_deleted_is_missed(snapshot, monkeypatch, name):
    hub_lists(monkeypatch, [*SETTINGS, "README.md", "model.safetensors"])
    assert has_all_settings(WEIGHTS)
    (snapshot / name).unlink()
    assert not has_all_settings(WEIGHTS)


def test_only_an_answer_of_the_hub_is_remembered(snapshot, monkeypatch):
    for names, expected in ((None, False), (SETTINGS, True), (None, True)):
        hub_lists(monkeypatch, names)
        assert has_all_settings(WEIGHTS) == expected
