"""Starts `transformers serve` on the loopback address, with a preset's image settings."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx2

from vlbicle import Endpoint
from vlbicle.spec import loader

START_SECONDS = 180


def _with_settings(name: str, folder: Path) -> str:
    """The server has no option for image settings, so it gets a copy of the checkpoint that has them as defaults."""
    from huggingface_hub import hf_hub_download
    from transformers import AutoProcessor

    preset = loader.preset(name)
    settings: dict[str, Any] = preset.image_settings
    AutoProcessor.from_pretrained(preset.checkpoint, **settings).save_pretrained(folder)
    for file in ("config.json", "generation_config.json", "model.safetensors"):
        (folder / file).symlink_to(hf_hub_download(preset.checkpoint, file))
    return str(folder)


@contextmanager
def transformers_serve(preset: str, dtype: str, scratch: Path) -> Iterator[Endpoint]:
    model = _with_settings(preset, scratch / "served-model")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [str(Path(sys.executable).with_name("transformers")), "serve", model, "--dtype", dtype]
    url, log = f"http://127.0.0.1:{port}", scratch / "server.log"
    with log.open("w") as file:
        server = subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)], stdout=file, stderr=file)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not _healthy(url):
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"transformers serve did not start:\n{log.read_text()}")
            time.sleep(0.5)
        yield Endpoint(model, f"{url}/v1")
    finally:
        server.kill()
        server.wait()


def _healthy(url: str) -> bool:
    try:
        return httpx2.get(f"{url}/health", timeout=5, trust_env=False).is_success
    except httpx2.HTTPError:
        return False
