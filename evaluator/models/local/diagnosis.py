"""Loads a model as a run would, and reports what it got and what is wrong with the machine."""

import platform
from collections import Counter
from importlib.metadata import version
from typing import Any

import torch

from vlbicle.common.cache import computing_afresh
from vlbicle.common.models.hardware import cards, free_bytes, pick_device, pick_dtype, total_memory
from vlbicle.common.models.torch_install import cuda_fault, listed_cards
from vlbicle.evaluator.models.local.checkpoint import Checkpoint
from vlbicle.evaluator.models.local.loading.trial_model import trial_model
from vlbicle.spec.formats.engine import Diagnosis

PACKAGES = ("vlbicle", "torch", "torchvision", "transformers", "accelerate", "peft")


def trial_checkpoint(device: str | None, dtype: str | None) -> Checkpoint:
    chosen = pick_device(device)
    return Checkpoint(*trial_model(chosen, getattr(torch, dtype or pick_dtype(chosen))))


def diagnose(checkpoint: Checkpoint, device: str | None) -> Diagnosis:
    """Load the checkpoint, which runs the self-check. `device` is the one that the user asked for, if any."""
    with computing_afresh():
        backend: Any = checkpoint.load()
    engine, weights = backend.engine(), Counter[str]()
    for tensor in backend.model.parameters():
        weights[str(tensor.device)] += tensor.nbytes
    problems = [engine.fault] if engine.fault else []
    if device is None and (fault := cuda_fault()):
        problems.append(f"The GPU is not used, because {fault}")
    if weights["meta"]:
        problems.append(
            f"{weights['meta'] / 1e9:.1f} GB of weights do not fit on the cards, and are fetched anew for every pass. "
            "Use a larger card, or a smaller or quantized model."
        )
    return Diagnosis(
        ok=not problems,
        model=backend.model.name_or_path,
        **engine.model_dump(exclude={"fault"}),
        memory_bytes=total_memory(),
        card_free_bytes=tuple(map(free_bytes, cards())) if engine.device.startswith("cuda") else (),
        weight_bytes=dict(weights),
        versions=_versions(),
        problems=tuple(problems),
    )


def _versions() -> dict[str, str]:
    versions = {"system": platform.platform(), "python": platform.python_version()}
    versions |= {name: version(name) for name in PACKAGES}
    if torch.version.cuda:
        versions["cuda"] = torch.version.cuda
    if listed_cards() and listed_cards()[0].driver:
        versions["driver"] = listed_cards()[0].driver
    return versions
