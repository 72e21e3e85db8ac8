"""A transformers model that runs in this process."""

import gc
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, get_args

from vlbicle.common.weights import Weights, pin
from vlbicle.evaluator.backends.base import Backend
from vlbicle.spec import loader
from vlbicle.spec.definitions import Dtype, Preset
from vlbicle.spec.errors import InputError, choose, suggestion
from vlbicle.spec.formats.runs import ModelIdentity


@dataclass(frozen=True)
class Checkpoint:
    """A preset, a Hub id or a folder, with how to run it. What is None is chosen to suit the hardware."""

    model: str | Path
    _: KW_ONLY
    revision: str | None = None
    dtype: str | None = None
    device: str | None = None
    batch_size: int | None = None
    trust_remote_code: bool = False
    plain: bool = False
    """Call `generate` once per request, with no sharing. Slow; for checking the tuned path."""
    image_settings: Mapping[str, Any] | None = None
    """For the image processor, on top of the preset's."""
    scores_phrases: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.dtype is not None:
            choose(self.dtype, dict.fromkeys(get_args(Dtype)), "dtype")
        if self.batch_size is not None and self.batch_size < 1:
            raise InputError(f"--batch-size {self.batch_size}: use 1 or more, or leave it out.")

    @cached_property
    def _preset(self) -> Preset:
        preset = loader.preset_or_plain(str(self.model))
        if preset.serve:
            raise InputError(
                f"{preset.name}: transformers has no class for it, so it runs through a server. {preset.note} Start "
                f"that with the command below, and add --endpoint http://127.0.0.1:8000/v1.\n"
                f"  {loader.serve_command(preset)}"
            )
        return preset

    @cached_property
    def _weights(self) -> Weights:
        presets = loader.files("models")
        hint = f"{suggestion(str(self.model), presets)} The presets are: {', '.join(presets)}."
        return pin(self._preset.checkpoint, "config.json", self.revision, hint)

    def identity(self) -> ModelIdentity:
        weights = self._weights  # before torch is imported, so that a mistyped name fails at once
        from vlbicle.common.hardware import pick_device, pick_dtype

        device = pick_device(self.device)
        return ModelIdentity(
            name=weights.name,
            revision=weights.revision,
            dtype=self.dtype or pick_dtype(device),
            image_settings={**self._preset.image_settings, **(self.image_settings or {})},
            reply_lead=self._preset.reply_lead,
            system=self._preset.system,
        )

    def load(self) -> Backend:
        return self._backend

    def unload(self) -> None:
        if vars(self).pop("_backend", None):
            import torch

            gc.collect()
            torch.cuda.empty_cache()

    @cached_property
    def _backend(self) -> Backend:
        from vlbicle.evaluator.backends.local.choose import choose_path
        from vlbicle.evaluator.backends.local.loading import load

        return choose_path(
            load(self._weights, self.identity(), self.device, self.trust_remote_code), self.batch_size, self.plain
        )
