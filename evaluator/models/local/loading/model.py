"""Loads a checkpoint and its processor, set up for greedy decoding."""

import copy
import inspect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForImageTextToText, AutoModelForMultimodalLM, GenerationConfig

from vlbicle.common.models.adapters import PinnedModel, load_model, load_processor, require_on_device, with_own_adapter
from vlbicle.common.models.hardware import arithmetic_of, placement
from vlbicle.common.models.weights import has_all_settings, loading
from vlbicle.evaluator.models.local.decoding.generate import rope_switch_of, stop_ids_of
from vlbicle.evaluator.models.local.decoding.generation_config import applied_settings
from vlbicle.evaluator.models.local.decoding.processors import LogitsProcessor, ProcessorChain, Processors
from vlbicle.evaluator.models.local.decoding.replies import Reply
from vlbicle.evaluator.models.local.decoding.sampling import Sampler
from vlbicle.evaluator.models.local.decoding.stops import stop_texts
from vlbicle.evaluator.models.local.loading.chat import Chat
from vlbicle.evaluator.models.local.loading.custom_code import custom_code
from vlbicle.evaluator.models.local.loading.templates import ChatTemplate
from vlbicle.evaluator.tasks.conversation import Generated, Request, Turn
from vlbicle.spec.digest import digest, sha256
from vlbicle.spec.errors import InputError
from vlbicle.spec.formats.runs import ModelIdentity

NO_PROCESSORS = Processors()
PHI = "phi4_multimodal"
PHI_VISION_ADAPTER = "vision-lora"
"""The subfolder with the adapter that Phi-4-multimodal needs in order to understand images."""


@dataclass(frozen=True)
class Loaded:
    """A model that is ready to be asked, with what turns a request into its inputs and its tokens into an answer."""

    model: Any
    chat: Chat
    processors: Processors = NO_PROCESSORS
    files: ModelIdentity | None = None
    """What it was loaded from, if that says all that it computes. A model in memory or with remote code has none."""

    def cache_key(self) -> str | None:
        """Return a digest of all that its features and logits depend on, or None if that cannot be known."""
        if self.files is None or custom_code(self.model):
            return None
        # A library that is installed as a clone can change while its version stays.
        classes = type(self.model), type(self.chat.processor.image_processor)
        sources = [sha256(Path(inspect.getfile(each)).read_bytes()) for each in classes]
        files = self.files.model_dump(mode="json", exclude={"logits_processors"})
        return digest([files, sources, arithmetic_of(self.model)])

    @property
    def stop_ids(self) -> list[int]:
        return stop_ids_of(self.model)

    @cached_property
    def image_token_id(self) -> int:
        """The id of the tokens that an image's features fill."""
        config = self.model.config
        return int(config.image_token_id if hasattr(config, "image_token_id") else config.vision_config.image_token_id)

    @cached_property
    def rope_switch(self) -> int | None:
        """For LongRoPE, the most tokens with the short frequencies."""
        return rope_switch_of(self.model)

    def processors_after(self, prompt_ids: Any) -> ProcessorChain | None:
        """Return new logits processors for what follows a prompt, whose ids are an array or a tensor."""
        if not self.processors:
            return None
        return self.processors.after(prompt_ids.tolist(), self.stop_ids, self.model.device)

    def empty_reply(self, request: Request, prompt_ids: Any, trace: bool = False) -> Reply:
        """Return the reply to a request before its first token. With `trace`, it is the bare model's, with logits."""
        reply = Reply(self.chat.reply_limit(request, len(prompt_ids)), self.chat.word_tokens(request.words))
        if trace:
            reply.logits = []
        elif not request.continuations:
            reply.processors = self.processors_after(prompt_ids)
            reply.stops = stop_texts(request.fields.get("stop"), self.chat.decode)
            if request.is_sampled:
                reply.sampler = Sampler(request.fields, request.pictures[-1].sha256 if request.pictures else "")
        return reply

    def generated(self, reply: Reply) -> Generated:
        return Generated(reply.text(self.chat.decode), cut_off=reply.cut_off, lean=reply.lean)


def load(
    pinned: PinnedModel,
    identity: ModelIdentity,
    device: str | None,
    trust_remote_code: bool = False,
    template: str | None = None,
    logits_processors: Sequence[LogitsProcessor] = (),
) -> Loaded:
    """Load a model from its files. `template` is a chat template to use in place of its own."""
    what = "an image-text-to-text model"
    if pinned.adapter:
        what += f" with the adapter {pinned.adapter.name}"
    with loading(pinned.base.source, what):
        # Remote code can come from another repository.
        is_fetched = not trust_remote_code and has_all_settings(pinned.base)
        config, processor = load_config_and_processor(pinned, trust_remote_code, is_fetched)
        ChatTemplate(processor, identity, template).check()
        dtype = getattr(torch, str(identity.dtype))
        where = placement(device, auto_class_for(config), config, dtype)
        model = load_weights(pinned, config, dtype=dtype, trust_remote_code=trust_remote_code, **where)
    settings = applied_settings(model.generation_config, model.generation_config, processor.tokenizer)
    loaded = prepare(model, processor, identity, template, Processors(settings, logits_processors))
    if pinned.adapter:
        _require_embeddings(loaded, pinned.adapter.name)
    return loaded if trust_remote_code else replace(loaded, files=identity)


def load_config_and_processor(
    pinned: PinnedModel, trust_remote_code: bool, is_fetched: bool = False
) -> tuple[Any, Any]:
    base = pinned.base
    config = AutoConfig.from_pretrained(base.source, revision=base.hub_revision, trust_remote_code=trust_remote_code)
    processor = load_processor(pinned, trust_remote_code=trust_remote_code, local_files_only=is_fetched)
    if not hasattr(processor, "image_processor"):
        raise ValueError("it has no image processor")
    return config, processor


def auto_class_for(config: Any) -> Any:
    return AutoModelForMultimodalLM if config.model_type == PHI else AutoModelForImageTextToText


def load_weights(pinned: PinnedModel, config: Any, **options: object) -> Any:
    """Load a model with its adapter. `options` are those of `from_pretrained`."""
    if config.model_type == PHI:
        pinned = with_own_adapter(pinned, PHI_VISION_ADAPTER)
    model = load_model(auto_class_for(config), pinned, config=config, **options)
    # A repository can bring a `generate` of its own, which only the plain path would call.
    vars(model).pop("generate", None)
    return model


def _require_embeddings(loaded: Loaded, adapter: str) -> None:
    """Refuse an adapter whose chat template writes an added token for which it saved no embedding."""
    turns = Turn("user", "?"), Turn("assistant", "?"), Turn("user", "?")
    known = len(loaded.model.get_input_embeddings().weight)
    unknown = [token for token in loaded.chat.encode(loaded.chat.render(Request(turns))) if token >= known]
    if unknown:
        raise InputError(
            f"{adapter}: its chat template writes the added token {loaded.chat.tokenizer.decode(unknown[:1])}, but it "
            "holds no embedding for that. Save it again with peft's `save_embedding_layers=True`."
        )


def prepare(
    model: Any,
    processor: Any,
    identity: ModelIdentity,
    template: str | None = None,
    processors: Processors = NO_PROCESSORS,
) -> Loaded:
    """Set a model up for evaluation, in place. `in_memory.py` undoes each of these changes on a user's model."""
    chat = make_chat(model.config, processor, identity, template)
    make_greedy(model, processor.tokenizer, chat.template.end_of_turn())
    use_merged_head(model)
    return Loaded(model.eval(), chat, processors)


def make_chat(config: Any, processor: Any, identity: ModelIdentity, template: str | None) -> Chat:
    chat_template = ChatTemplate(processor, identity, template, _framed_image_token(config, processor))
    return Chat(processor, identity, window_of(config), chat_template)


def window_of(config: Any) -> int | None:
    """Return the most tokens that a model can take, if its config says."""
    return getattr(config.get_text_config(), "max_position_embeddings", None)


def _framed_image_token(config: Any, processor: Any) -> str | None:
    """Return an image's placeholder between the two tokens that Qwen's models expect the template to add."""
    frame = [getattr(config, name, None) for name in ("vision_start_token_id", "vision_end_token_id")]
    if None in frame or not hasattr(processor, "image_token"):
        return None
    start, end = processor.tokenizer.convert_ids_to_tokens(frame)
    return f"{start}{processor.image_token}{end}"


def use_merged_head(model: Any) -> None:
    """Replace an output projection that has LoRA weights with a merged copy.

    In half precision, scored tasks multiply by the projection's `weight` themselves, which would skip the adapter.
    """
    head = model.get_output_embeddings()
    if hasattr(head, "get_base_layer") and head.weight.dtype != torch.float32 and not head.disable_adapters:
        require_on_device(head, "changes the output projection")
        merged = copy.deepcopy(head)
        if not merged.merged:
            merged.merge()
        model.set_output_embeddings(merged.get_base_layer())


def make_greedy(model: Any, tokenizer: Any, end_of_turn: int | None = None) -> None:
    """Keep only the stop tokens, because `generate` would take sampling and penalties from the checkpoint's config."""
    stops = stop_tokens(model.generation_config, tokenizer, end_of_turn)
    pad = tokenizer.pad_token_id
    if pad is None:
        pad = stops[0] if stops else 0
    model.generation_config = GenerationConfig(do_sample=False, eos_token_id=stops or None, pad_token_id=pad)


def stop_tokens(generation_config: Any, tokenizer: Any, end_of_turn: int | None) -> list[int]:
    """Return the tokens that end a reply. The config, the tokenizer and the template can each name another."""
    configured = generation_config.eos_token_id
    if not isinstance(configured, list | tuple):
        configured = [configured]
    return [token for token in dict.fromkeys([*configured, tokenizer.eos_token_id, end_of_turn]) if token is not None]
