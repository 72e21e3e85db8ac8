"""A transformers model that runs in this process."""

import copy
import gc
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, cast, get_args

from vlbicle.common.collector import importing
from vlbicle.common.models.adapters import PinnedModel, load_tokenizer, pin_model, pinned_identity
from vlbicle.common.models.weights import loading
from vlbicle.common.packages import explain_missing_packages
from vlbicle.evaluator.models.base import Local
from vlbicle.evaluator.models.local.loading.templates import read_template
from vlbicle.spec import loader
from vlbicle.spec.definitions import Dtype, Preset
from vlbicle.spec.digest import digest, short
from vlbicle.spec.errors import InputError, choose, suggestion
from vlbicle.spec.formats.engine import PathName
from vlbicle.spec.formats.runs import ModelIdentity

if TYPE_CHECKING:
    from vlbicle.evaluator.models.local.decoding.processors import Processors
    from vlbicle.evaluator.models.local.loading.chat import Chat

log = logging.getLogger(__name__)

_LOADING_OPTIONS = ("revision", "dtype", "device", "trust_remote_code")
_CONVERTED_REVISIONS = {"microsoft/Phi-4-multimodal-instruct": "refs/pr/70"}
"""For a repository whose main branch transformers has no class for, the revision that holds the conversion."""


@dataclass(frozen=True)
class Checkpoint:
    """A transformers model that runs in this process, with how to run it.

    Attributes:
        model: A preset; the Hub id or folder of a model or of a LoRA adapter; or a transformers or peft model in
            memory. That one runs on its own device and in its own dtype, and is left as it was.
        processor: The processor of a model in memory.
        revision: A branch, tag or commit on the Hub. For an adapter, it is the adapter's.
        dtype: "float32", "bfloat16" or "float16". By default, what the hardware computes fast.
        device: A torch device, such as "cpu" or "cuda:1". By default, a GPU if there is one.
        batch_size: The most requests in flight. By default, it suits the hardware.
        trust_remote_code: Whether to run the code in the model's repository.
        plain: Whether to call `generate` once per request, with no sharing. It is slow, and the same as `path="plain"`.
        path: "tuned", "cached" or "plain". By default, the first of these that passes the self-check.
        image_settings: Options for the image processor, on top of the preset's.
        inherit_image_settings: Whether an adapter on a preset's checkpoint takes that preset's image settings.
        chat_template: The path of a Jinja file to use in place of the model's chat template.
        logits_processors: transformers' logits processors, which change each token's logits as in `generate`, for
            replies and for scored options. Each reply gets its own copy. The signature names them with their settings.

    Raises:
        InputError: If an option is invalid, or does not apply to this kind of model.

    Example:
        >>> Checkpoint("smolvlm-256m", dtype="float32").dtype
        'float32'
    """

    model: str | Path | Any
    processor: Any = None
    _: KW_ONLY
    revision: str | None = None
    dtype: str | None = None
    device: str | None = None
    batch_size: int | None = None
    trust_remote_code: bool = False
    plain: bool = False
    path: str | None = None
    image_settings: Mapping[str, Any] | None = None
    inherit_image_settings: bool = True
    chat_template: str | Path | None = None
    logits_processors: Sequence[Callable[[Any, Any], Any]] = field(default=(), hash=False)
    scores_phrases: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.dtype is not None:
            choose(self.dtype, dict.fromkeys(get_args(Dtype)), "dtype")
        if self.path is not None:
            choose(self.path, dict.fromkeys(get_args(PathName)), "path")
            if self.plain and self.path != "plain":
                raise InputError(f"`plain=True` and `path={self.path}` ask for different paths. Leave one out.")
        if self.batch_size is not None and self.batch_size < 1:
            raise InputError(f"`batch_size={self.batch_size}`: use 1 or more, or leave it out.")
        self._check_logits_processors()
        if self.is_in_memory:
            self.unwrapped()
            for option in _LOADING_OPTIONS:
                if getattr(self, option):
                    raise InputError(
                        f"{option}: does not apply to a model in memory, which runs as it is. Leave it out."
                    )
        elif self.processor is not None:
            raise InputError(f"processor: goes with a model in memory, but {self.model} has its own. Leave it out.")

    def _check_logits_processors(self) -> None:
        given: object = self.logits_processors
        if given is None:
            return
        if not isinstance(given, list | tuple) or not all(
            callable(each) and not isinstance(each, type) for each in given
        ):
            raise InputError(
                "`logits_processors`: is no list of logits processors. Give one such as "
                "[transformers.RepetitionPenaltyLogitsProcessor(1.2)]."
            )

    @property
    def is_in_memory(self) -> bool:
        """Whether the model was given as an object, and not by a name or a folder."""
        return not isinstance(self.model, str | PathLike)

    @property
    def _forced_path(self) -> PathName | None:
        return "plain" if self.plain else cast(PathName | None, self.path)

    def unwrapped(self) -> Any:
        """Return the transformers model inside any wrappers of a model in memory."""
        from vlbicle.evaluator.models.local.in_memory import unwrap

        return unwrap(self.model, self.processor)

    @cached_property
    def _preset(self) -> Preset:
        preset = loader.preset_or_plain(str(self.model))
        if preset.serve:
            raise InputError(
                f"{preset.name}: transformers has no class for it, so it runs through a server. {preset.note} Start "
                f"that with the command below, and add `endpoint=http://127.0.0.1:8000/v1`.\n"
                f"  {loader.serve_command(preset)}"
            )
        return preset

    @cached_property
    def pinned(self) -> PinnedModel:
        """The files of a model that is not in memory, at the version that they have now."""
        presets = loader.files("models")
        hint = f"{suggestion(str(self.model), presets)} The presets are: {', '.join(presets)}."
        name = self._preset.checkpoint
        return pin_model(name, self.revision or _CONVERTED_REVISIONS.get(name), hint)

    @cached_property
    def _template(self) -> str | None:
        return None if self.chat_template is None else read_template(Path(self.chat_template).expanduser())

    @explain_missing_packages()
    def identity(self) -> ModelIdentity:
        """Return what a run records of this model. A folder or a model in memory is identified by its contents."""
        if self.is_in_memory:
            from vlbicle.evaluator.models.local.in_memory import identify

            return identify(self.unwrapped(), self.processor, self._template, **self._options())
        pinned = self.pinned  # before torch is imported, so that a mistyped name fails at once
        with importing("torch"):
            from vlbicle.common.models.hardware import pick_device, pick_dtype

        device, options = pick_device(self.device), self._options()
        return ModelIdentity(
            name=pinned.base.name,
            revision=pinned.base.revision,
            adapter=pinned_identity(pinned).adapter,
            dtype=self.dtype or pick_dtype(device),
            image_settings=self._inherited_settings() | self._preset.image_settings | options["image_settings"],
            reply_lead=self._preset.reply_lead,
            system=self._preset.system,
            chat_template=options["chat_template"],
            logits_processors=options["logits_processors"],
            preset=loader.own_preset(str(self.model)),
        )

    def _inherited_settings(self) -> dict[str, Any]:
        """Return the image settings of the preset on whose checkpoint this adapter was trained, if there is one."""
        # A user's own preset for the adapter says all that there is to say of its images.
        if not self.inherit_image_settings or not self.pinned.adapter or self._preset.checkpoint != str(self.model):
            return {}
        base, presets = self.pinned.base.name.casefold(), map(loader.preset, loader.files("models"))
        return next((preset.image_settings for preset in presets if preset.checkpoint.casefold() == base), {})

    def resuming(self, stored: ModelIdentity) -> "Checkpoint":
        """Return the checkpoint that goes on with a run of `stored`.

        That is this one, unless the run is of this adapter and was made without its preset's image settings.
        """
        if self.is_in_memory or not self._inherited_settings() or stored == self.identity():
            return self
        if stored != self._without_inherited_settings.identity():
            return self
        log.info("The stored run of %s was made without its preset's image settings, and goes on so.", self.model)
        return self._without_inherited_settings

    @cached_property
    def _without_inherited_settings(self) -> "Checkpoint":
        return replace(self, inherit_image_settings=False)

    def _options(self) -> dict[str, Any]:
        """Return the fields of the identity that come from this object's options."""
        template = None if self._template is None else short(digest(self._template))
        return {
            "image_settings": dict(self.image_settings or {}),
            "chat_template": template,
            "logits_processors": self._signed_processors(),
        }

    def _signed_processors(self) -> tuple[str, ...]:
        if not self.is_in_memory and not self.logits_processors:
            return ()
        from vlbicle.evaluator.models.local.decoding.signing import sign

        return sign(self._processors())

    def _processors(self) -> "Processors":
        """Return what changes the logits and is not part of the model's files."""
        from vlbicle.evaluator.models.local.decoding.processors import Processors
        from vlbicle.evaluator.models.local.in_memory import processors_of

        given = tuple(self.logits_processors or ())
        return processors_of(self.unwrapped(), self.processor, given) if self.is_in_memory else Processors(given=given)

    @explain_missing_packages()
    def token_ids(self, spellings: Iterable[str]) -> dict[str, int]:
        """Return the id of each spelling that is exactly one token. Only the tokenizer is loaded.

        These are the tokens that give a lean and take a bias. Two spellings can have the same id.

        Args:
            spellings: Texts such as " man" and "Man".
        """
        from vlbicle.evaluator.models.local.decoding.words import single_tokens

        if self.is_in_memory:
            # A copy, because each call of a tokenizer overwrites its padding and truncation.
            return single_tokens(copy.deepcopy(self.processor.tokenizer), spellings)
        with loading(self.pinned.base.source, "a tokenizer"):
            tokenizer = load_tokenizer(self.pinned, trust_remote_code=self.trust_remote_code)
        return single_tokens(tokenizer, spellings)

    @explain_missing_packages()
    def chat(self) -> "Chat":
        """Return what turns a request into this model's prompt. No weights are loaded."""
        from vlbicle.evaluator.models.local.loading.model import load_config_and_processor, make_chat

        if self.is_in_memory:
            config, processor = self.unwrapped().config, copy.deepcopy(self.processor)
        else:
            with loading(self.pinned.base.source, "a processor"):
                config, processor = load_config_and_processor(self.pinned, self.trust_remote_code)
        return make_chat(config, processor, self.identity(), self._template)

    def load(self) -> Local:
        """Return the back end that answers requests, loading the weights on the first call."""
        if not self.is_in_memory:
            return self._backend
        from vlbicle.evaluator.models.local.in_memory import InMemoryPath, model_name

        # A new one each time, because what it caches of images and shots is stale after more training.
        model = self.unwrapped()
        identity = ModelIdentity(name=model_name(model), **self._options())
        return InMemoryPath(
            model, self.processor, identity, self._template, self._processors(), self.batch_size, self._forced_path
        )

    def unload(self) -> None:
        """Free the weights that `load` loaded. A model that was given in memory is its owner's to free."""
        if other := vars(self).get("_without_inherited_settings"):
            other.unload()
        if vars(self).pop("_backend", None):
            import torch

            gc.collect()
            torch.cuda.empty_cache()

    @cached_property
    def _backend(self) -> Local:
        with importing("transformers.modeling_utils"):
            from vlbicle.evaluator.models.local.choose import choose_path
            from vlbicle.evaluator.models.local.loading.model import load

        loaded = load(
            self.pinned,
            self.identity(),
            self.device,
            self.trust_remote_code,
            self._template,
            self.logits_processors or (),
        )
        return choose_path(loaded, self.batch_size, self._forced_path)
