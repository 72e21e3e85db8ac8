"""Chooses the device and the dtype that is fast on it, and says how much memory there is."""

import copy
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import psutil
import torch

from vlbicle.common.causes import first_line
from vlbicle.common.models.torch_install import cuda_fault
from vlbicle.spec.definitions import Dtype
from vlbicle.spec.errors import InputError

log = logging.getLogger(__name__)

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
WEIGHT_SHARE = 0.8
"""The share of a card's free memory that weights take, unless the model would then not fit on the cards."""
LEAST_ROOM_BYTES = 3 << 29
"""What is left on every card for the cache and the activations, even if weights must be offloaded for it."""


def pick_device(name: str | None = None) -> torch.device:
    """Return the device called `name`, or else the fastest that works."""
    fault = cuda_fault() if name is None or name.startswith("cuda") else None
    if fault and name:
        raise InputError(f"`device={name}`: {fault}")
    if fault:
        _warn_once(f"Using the CPU, because {fault}")
        return torch.device("cpu")
    if name in (None, "cuda") and "LOCAL_RANK" in os.environ and torch.cuda.is_available():
        # This is one of several workers that a launcher started on this node, and each takes its own card.
        return torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    if name is None:
        available = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
        return torch.device(next(kind for kind in available if available[kind]))
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(
            f"`device={name}`: cannot be used ({first_line(error)}). Try cpu, cuda, cuda:N or mps."
        ) from None
    return torch.device(name)


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def placement(name: str | None, auto_class: Any, config: Any, dtype: torch.dtype) -> dict[str, Any]:
    """Return the arguments of `from_pretrained` that put a model on the device called `name`.

    With no card named, a model that outgrows the first is spread over the others and then offloaded to main memory.
    Every card keeps room for the cache.
    """
    device = pick_device(name)
    if device.type != "cuda" or device.index is not None:
        return {"device_map": device}
    free, weights = [free_bytes(card) for card in cards()], _weight_bytes(auto_class, config, dtype)
    budgets: dict[int | str, int] = dict(enumerate(_weight_budgets(free, weights)))
    if 0 < weights <= budgets[0]:
        return {"device_map": torch.device("cuda", 0)}
    return {"device_map": "sequential", "max_memory": budgets | {"cpu": available_memory()}}


def _weight_bytes(auto_class: Any, config: Any, dtype: torch.dtype) -> int:
    """Return the size of a model's weights without loading them, or 0 where only loading can tell."""
    if getattr(config, "quantization_config", None) or type(config) not in auto_class._model_mapping:
        return 0
    with torch.device("meta"):
        empty = auto_class.from_config(copy.deepcopy(config), dtype=dtype, trust_remote_code=False)
    return int(empty.get_memory_footprint())


def _weight_budgets(free: Sequence[int], weights: int) -> list[int]:
    """Return the bytes of weights that each card may take. A model of unknown size may fill a lone card."""
    if not weights and len(free) == 1:
        weights = free[0]
    # The margin is for layers, which cannot be split between two cards, and for the largest, which accelerate spares.
    share = max(WEIGHT_SHARE, 1.15 * weights / max(1, sum(free)))
    return [max(0, min(int(share * each), each - LEAST_ROOM_BYTES)) for each in free]


def cards() -> list[torch.device]:
    return [torch.device("cuda", index) for index in range(torch.cuda.device_count())]


def free_bytes(card: torch.device) -> int:
    """Count what is free on the card, and what torch holds there without using it."""
    return torch.cuda.mem_get_info(card)[0] + torch.cuda.memory_reserved(card) - torch.cuda.memory_allocated(card)


def total_memory() -> int:
    """Return the bytes of main memory that this process may use: the machine's, or less in a container or a job."""
    return min([psutil.virtual_memory().total, *_cgroup_limits()])


def available_memory() -> int:
    """Return the bytes of main memory that this process could still take."""
    return max(0, min(psutil.virtual_memory().available, total_memory() - psutil.Process().memory_info().rss))


def _cgroup_limits() -> list[int]:
    """Return the memory limits of this process's control group and of those above it, in either version of cgroups."""
    files = []
    with suppress(OSError):
        for line in OWN_CGROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):
                group, name = Path(path.lstrip("/")), "memory.limit_in_bytes" if controllers else "memory.max"
                files += [CGROUPS / controllers / folder / name for folder in (group, *group.parents)]
    limits = []
    for file in files:
        # A container sees only some of these files, and one with no limit holds "max".
        with suppress(OSError, ValueError):
            limits.append(int(file.read_text()))
    return limits


def cpu_multiplies(dtype: torch.dtype) -> bool:
    """Return whether this CPU has matrix instructions for a half-precision dtype. Emulating them is much slower."""
    flags = ("amx_bf16", "avx512_bf16", "bf16") if dtype == torch.bfloat16 else ("amx_fp16", "avx512_fp16")
    return _cpu_has_any(flags)


def _cpu_has_any(flags: Sequence[str]) -> bool:
    capabilities: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    return any(capabilities.get(flag) for flag in flags)


def emulates(device: torch.device, dtype: torch.dtype) -> bool:
    """Return whether products in this dtype are faster on this device when they are computed in float32."""
    return device.type == "cpu" and dtype != torch.float32 and not cpu_multiplies(dtype)


def attention_dtype(device: torch.device, dtype: torch.dtype) -> torch.dtype:
    """Return the dtype to hold keys in. Without AMX, a CPU's attention is faster in float32 than in half precision."""
    is_faster_widened = emulates(device, dtype) or (device.type == "cpu" and not _cpu_has_any(["amx_bf16"]))
    return torch.float32 if is_faster_widened else dtype


def pick_dtype(device: torch.device) -> Dtype:
    if device.type == "cuda":
        # `is_bf16_supported` would ask card 0, and make every worker open a context there.
        native = torch.version.hip or torch.cuda.get_device_capability(device) >= (8, 0)
        return "bfloat16" if native else "float16"
    return "float32" if emulates(device, torch.bfloat16) else "bfloat16"


def arithmetic_of(model: Any) -> list[str]:
    """Return what decides how a model's sums are rounded: its devices, its dtype and torch's settings."""
    devices = {parameter.device for parameter in model.parameters()}
    names = [torch.cuda.get_device_name(device) if device.type == "cuda" else device.type for device in devices]
    precisions = [backend.matmul.fp32_precision for backend in (torch.backends.cuda, torch.backends.mkldnn)]
    autocast = torch.is_autocast_enabled(model.device.type) and torch.get_autocast_dtype(model.device.type)
    return [*sorted(names), torch.backends.cpu.get_cpu_capability(), str(model.dtype), *precisions, str(autocast)]


def out_of_memory(error: BaseException) -> bool:
    # Only CUDA has a class for it.
    text = str(error).lower()
    return (
        isinstance(error, torch.OutOfMemoryError | MemoryError) or "out of memory" in text or "can't allocate" in text
    )
