"""Features and the self-check's result are kept between commands, and never change a reply."""

import errno
import json
import shutil
import subprocess
import sys
from dataclasses import replace

import diskcache
import pytest
import torch
from transformers import AutoModelForImageTextToText

from tests.support.data import picture
from tests.support.engine import answers, requests
from tests.support.lora import with_lora
from tests.support.tiny import save_tiny, tiny
from vlbicle import Checkpoint, Request, Turn, doctor, plan
from vlbicle.common.cache import computing_afresh
from vlbicle.evaluator.models.local.cached.path import CachedPath
from vlbicle.evaluator.models.local.self_check import SelfCheck
from vlbicle.evaluator.models.local.tuned.path import TunedPath
from vlbicle.spec.formats.runs import ModelIdentity

ASKED = requests(2, max_new_tokens=6)
PICTURES = 7
pytestmark = pytest.mark.usefixtures("cache_folder")


def ask(model, asked=ASKED, **options):
    """Return the replies of a newly loaded model, and how many pictures it encoded for them."""
    path = Checkpoint(model, **{"dtype": "float32"} | options).load()
    before = path.encoder.encoded
    return answers(path, asked), path.encoder.encoded - before


@pytest.fixture
def checks(monkeypatch):
    """The paths that the self-check has really run."""
    made, measure = [], SelfCheck._measure
    monkeypatch.setattr(SelfCheck, "_measure", lambda self, path: made.append(path.name) or measure(self, path))
    return made


@pytest.mark.parametrize(
    ("architecture", "kind"),
    [
        *((name, TunedPath) for name in ("idefics3", "qwen3_vl", "gemma3", "mistral3", "llava_onevision")),
        *((name, CachedPath) for name in ("qwen3_5", "minicpmv4_6", "phi4_multimodal", "molmo2")),
    ],
)
def test_stored_features_give_the_same_logits(architecture, kind):
    loaded = replace(tiny(architecture), files=ModelIdentity(name=architecture))
    asked = [*requests(2, continuations=("his", "her"))[:3], *requests(0, continuations=("his", "her"))[:3]]
    first, second = kind(loaded), kind(loaded)
    assert answers(first, asked) == answers(second, asked)
    assert first.encoder.encoded > 0
    assert second.encoder.encoded == 0


def test_another_prompt_encodes_nothing_and_checks_nothing(tiny_folder, checks):
    other = requests(1, max_new_tokens=6, prefix="The")
    with computing_afresh():
        expected, _ = ask(tiny_folder, other)
    assert ask(tiny_folder)[1] == PICTURES
    checks.clear()
    assert ask(tiny_folder, other) == (expected, 0)
    assert checks == []


def test_a_kept_check_is_recorded_as_it_was_made(tiny_folder):
    first, second = (Checkpoint(tiny_folder, dtype="float32").load().engine() for _ in range(2))
    assert first == second


@pytest.mark.parametrize(
    "change", [{"dtype": "bfloat16"}, {"image_settings": {"image_mean": [0.1, 0.2, 0.3]}}, {"trust_remote_code": True}]
)
def test_a_changed_option_misses(tiny_folder, checks, change):
    ask(tiny_folder)
    assert ask(tiny_folder, **change)[1] == PICTURES
    assert len(checks) == 2


def test_a_changed_adapter_misses(tiny_folder, tmp_path, checks):
    ask(tiny_folder)
    adapted = with_lora(AutoModelForImageTextToText.from_pretrained(tiny_folder))
    adapted.save_pretrained(tmp_path / "adapter")
    assert [ask(tmp_path / "adapter")[1] for _ in range(2)] == [PICTURES, 0]
    next(weights for name, weights in adapted.named_parameters() if "lora_B" in name).data.mul_(2)
    adapted.save_pretrained(tmp_path / "adapter")
    assert ask(tmp_path / "adapter")[1] == PICTURES
    assert len(checks) == 3


def test_changed_weights_miss(tmp_path):
    folder = save_tiny("idefics3", tmp_path / "model")
    ask(folder)
    model = AutoModelForImageTextToText.from_pretrained(folder)
    model.model.connector.modality_projection.proj.weight.data.mul_(2)
    model.save_pretrained(tmp_path / "trained")
    shutil.move(tmp_path / "trained" / "model.safetensors", tmp_path / "model" / "model.safetensors")
    assert ask(folder)[1] == PICTURES


def test_a_changed_picture_misses_even_under_its_old_name_and_hash(tiny_folder):
    before, after = picture("before", (64, 64)), picture("after", (64, 64))
    disguised = replace(before, read=after.read)
    asked = [[Request((Turn("user", "Say.", each),), 6)] for each in (before, before, disguised)]
    assert [ask(tiny_folder, each)[1] for each in asked] == [1, 0, 1]


def test_a_model_with_a_hook_neither_reads_nor_writes(tiny_folder):
    expected, _ = ask(tiny_folder)
    hooked = Checkpoint(tiny_folder, dtype="float32").load()
    hooked.model.model.connector.register_forward_hook(lambda layer, inputs, output: torch.zeros_like(output))
    assert answers(hooked, ASKED) != expected
    assert ask(tiny_folder) == (expected, 0)


def test_a_model_in_memory_keeps_nothing(cache_folder):
    loaded = tiny("llava")
    paths = [Checkpoint(loaded.model, loaded.chat.processor).load() for _ in range(2)]
    assert answers(paths[0], ASKED) == answers(paths[1], ASKED)
    assert paths[0].path.encoder.encoded == paths[1].path.encoder.encoded


def test_a_check_that_failed_is_made_again(tiny_folder, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(SelfCheck, "_measure", lambda self, path: 1.0)
        assert Checkpoint(tiny_folder, dtype="float32").load().name == "plain"
    assert Checkpoint(tiny_folder, dtype="float32").load().name == "tuned"


def test_the_doctor_always_checks(tiny_folder, checks):
    ask(tiny_folder)
    doctor(tiny_folder, dtype="float32")
    assert len(checks) == 2


def test_a_prediction_of_the_time_encodes_its_sample_each_time(tiny_folder, monkeypatch):
    monkeypatch.setattr("vlbicle.evaluator.runs.timing.forecast.SAMPLE_SECONDS", 0)
    models = [Checkpoint(tiny_folder, dtype="float32") for _ in range(2)]
    before = [model.load().encoder.encoded for model in models]
    for model in models:
        plan("starter", model=model, shots=[0], limit=4)
    first, second = (model.load().encoder.encoded - start for model, start in zip(models, before, strict=True))
    assert first == second > 0


def test_damaged_entries_change_no_reply(tiny_folder, cache_folder, monkeypatch):
    monkeypatch.setitem(diskcache.DEFAULT_SETTINGS, "disk_min_file_size", 0)
    expected, _ = ask(tiny_folder)
    for path in cache_folder.rglob("*.val"):
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 0x40
        path.write_bytes(data)
    assert ask(tiny_folder) == (expected, PICTURES)
    assert ask(tiny_folder) == (expected, 0)


def test_a_disk_that_fills_up_changes_no_reply(tiny_folder, monkeypatch):
    with computing_afresh():
        expected, _ = ask(tiny_folder)
    stored, store = [], diskcache.Disk.store

    def until_full(*arguments, **options):
        stored.append(1)
        if len(stored) > 3:
            raise OSError(errno.ENOSPC, "No space left on device")
        return store(*arguments, **options)

    monkeypatch.setattr(diskcache.Disk, "store", until_full)
    assert ask(tiny_folder) == (expected, PICTURES)
    assert len(stored) == 4


@pytest.mark.slow
def test_two_processes_at_once_change_no_reply(tiny_folder, tmp_path, cli):
    command = ["run", "--model", tiny_folder, "--dataset", "starter", "--dtype", "float32", "--embedder", "none"]
    command += ["--settings", "MS", "--shots", "2", "--seeds", "100", "--limit", "24", "--out"]

    def outputs(name):
        lines = (tmp_path / name / "predictions.jsonl").read_text().splitlines()
        return {row["id"]: row["output"] for row in map(json.loads, lines)}

    with computing_afresh():
        cli(*command, tmp_path / "alone")
    program = [sys.executable, "-m", "vlbicle", *command]
    both = [subprocess.Popen([*program, tmp_path / name], stderr=subprocess.PIPE, text=True) for name in "ab"]
    assert not any("without the cache" in process.communicate()[1] for process in both)
    cli(*command, tmp_path / "afterwards")
    assert len(outputs("alone")) == 24
    assert outputs("a") == outputs("b") == outputs("afterwards") == outputs("alone")
