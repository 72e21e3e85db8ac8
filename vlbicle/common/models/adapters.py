"""Pins and loads a transformers model together with its LoRA adapter, if it has one."""

import json
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from vlbicle.common.models.weights import Weights, hub_errors, load_whole, looks_like_hub_id, pin
from vlbicle.spec.errors import InputError
from vlbicle.spec.formats.runs import ModelIdentity

log = logging.getLogger(__name__)

CONFIG = "config.json"
ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
FULL_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
PROCESSOR_CONFIGS = ("preprocessor_config.json", "processor_config.json")
TOKENIZER_CONFIG = "tokenizer_config.json"
CHAT_TEMPLATE = "chat_template.jinja"


@dataclass(frozen=True)
class PinnedModel:
    """A model's full weights, and the adapter that goes on top of them."""

    base: Weights
    adapter: Weights | None = None
    """Its `source` is always a folder, because an adapter on the Hub is fetched when it is pinned."""

    def adapter_file(self, name: str) -> Path | None:
        """Return the path of a file that came with the adapter, or None if there is no such file."""
        if self.adapter and Path(self.adapter.source, name).is_file():
            return Path(self.adapter.source, name)
        return None


def pinned_identity(pinned: PinnedModel) -> ModelIdentity:
    adapter = f"{pinned.adapter.name}@{pinned.adapter.revision}" if pinned.adapter else None
    return ModelIdentity(name=pinned.base.name, revision=pinned.base.revision, adapter=adapter)


def pin_model(source: str, revision: str | None = None, hint: str = "") -> PinnedModel:
    """Pin a folder or Hub id that holds full weights, an adapter, or both. `hint` follows an unknown name's error."""
    if not _has_adapter(source, revision):
        return PinnedModel(pin(source, CONFIG, revision, hint))
    adapter = pin(source, ADAPTER_CONFIG, revision)
    if adapter.hub_revision:
        adapter = replace(adapter, source=fetch_adapter(adapter))
    folder = Path(adapter.source)
    config = _read_config(folder, source)
    require_plain_lora(config, source)
    if not any((folder / name).is_file() for name in ADAPTER_WEIGHTS):
        raise InputError(
            f"{source}: has {ADAPTER_CONFIG} but no {ADAPTER_WEIGHTS[0]}. Add the adapter's weights; or, if they are "
            f"merged into the model already, remove {ADAPTER_CONFIG}."
        )
    if any(any(folder.glob(pattern)) for pattern in FULL_WEIGHTS):
        return PinnedModel(adapter, adapter)
    return PinnedModel(_pin_base(config, adapter, source), adapter)


def with_own_adapter(pinned: PinnedModel, subfolder: str) -> PinnedModel:
    """Return the model with the adapter that its makers ship in `subfolder`, unless it has none there."""
    base = pinned.base
    if not _has_adapter(base.source, base.hub_revision, f"{subfolder}/{ADAPTER_CONFIG}"):
        return pinned
    if pinned.adapter:
        raise InputError(
            f"{pinned.adapter.name}: its base model, {base.name}, has an adapter too, in {subfolder}. Merge that one "
            "first, and name the result as the base."
        )
    folder = base.source
    if base.hub_revision:
        from huggingface_hub import snapshot_download

        folder = str(snapshot_download(base.source, revision=base.hub_revision, allow_patterns=f"{subfolder}/*"))
    return PinnedModel(base, Weights(subfolder, base.revision, str(Path(folder, subfolder)), None))


def _has_adapter(source: str, revision: str | None, config: str = ADAPTER_CONFIG) -> bool:
    folder = Path(source).expanduser()
    if folder.is_dir():
        return (folder / config).is_file()
    if not looks_like_hub_id(source):
        return False

    from huggingface_hub import errors, hf_hub_download

    log.info("Checking whether %s has an adapter.", source)
    with hub_errors(source):
        try:
            hf_hub_download(source, config, revision=revision)
        except errors.EntryNotFoundError:
            return False
    return True


def fetch_adapter(adapter: Weights) -> str:
    from huggingface_hub import snapshot_download

    log.info("Fetching the adapter %s, unless it is cached.", adapter.name)
    # A trainer's repository also holds earlier checkpoints in subfolders, and the optimizer's state.
    unused = ["*/*", "*.pt", "*.pth", "*.gguf"]
    with hub_errors(adapter.source):
        return str(snapshot_download(adapter.source, revision=adapter.hub_revision, ignore_patterns=unused))


def _read_config(folder: Path, source: str) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / ADAPTER_CONFIG).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{source}: its {ADAPTER_CONFIG} cannot be read ({error}). Save the adapter again.") from None


def require_plain_lora(config: Mapping[str, Any], place: str) -> None:
    """Refuse other kinds of adapter. Some work only through peft's own `forward`, and would be silently skipped."""
    kind = "activated LoRA" if config.get("alora_invocation_tokens") else config.get("peft_type")
    if kind != "LORA":
        raise InputError(
            f"{place}: its adapter is of the type {getattr(kind, 'value', kind)}, and only plain LoRA can be applied. "
            "Merge it with peft's `merge_and_unload`, or wrap it in a model of your own."
        )


def _pin_base(config: Mapping[str, Any], adapter: Weights, source: str) -> Weights:
    remedy = f"Set base_model_name_or_path in its {ADAPTER_CONFIG} to the Hub id or folder that it was trained on."
    name = config.get("base_model_name_or_path")
    if not name or not isinstance(name, str):
        raise InputError(f"{source}: is an adapter that names no base model. {remedy}")
    if adapter.hub_revision and not looks_like_hub_id(name):
        raise InputError(f"{source}: its base model, {name}, is a folder of its author's. Download it. {remedy}")
    # peft records the revision of a Hub model; a folder has none.
    revision = None if Path(name).expanduser().is_dir() else config.get("revision")
    try:
        base = pin(name, CONFIG, revision)
        stacked = _has_adapter(name, base.hub_revision)
    except InputError as error:
        raise InputError(f"{source}: is an adapter whose base model cannot be opened. {error} {remedy}") from None
    if stacked:
        raise InputError(f"{source}: its base model, {name}, has an adapter too. Merge that one first. {remedy}")
    return base


def load_model(auto_class: Any, pinned: PinnedModel, **options: object) -> Any:
    """Load the full weights with `auto_class`, and put the adapter's layers into them."""
    if not pinned.adapter:
        return load_whole(auto_class, pinned.base.source, revision=pinned.base.hub_revision, **options)

    from peft import PeftModel

    if pinned.base == pinned.adapter:
        with _without_adapter(Path(pinned.base.source)) as folder:
            model = load_whole(auto_class, folder, **options)
        model.name_or_path = pinned.base.name
    else:
        model = load_whole(auto_class, pinned.base.source, revision=pinned.base.hub_revision, **options)
    log.info("Applying the adapter %s.", pinned.adapter.name)
    if size := _trained_vocabulary(model, pinned.adapter):
        _resize_vocabulary(model, size)
    # Strict, because peft would only warn of weights that fit no layer, and leave the base model as it is. Not
    # merged, because half precision rounds small updates away and quantized weights cannot take them.
    wrapper = PeftModel.from_pretrained(
        model, pinned.adapter.source, strict_adapter_check="error", torch_device=str(model.device)
    )
    return wrapper.get_base_model().eval()


def _trained_vocabulary(model: Any, adapter: Weights) -> int | None:
    """Return how many tokens the model had when the adapter was trained, if that is not what it has now."""
    from peft import load_peft_weights

    if not model.can_generate():
        return None
    layers = model.get_input_embeddings(), model.get_output_embeddings()
    names = "|".join(name.rpartition(".")[2] for name, layer in model.named_modules() if layer in layers)
    sizes = []
    for key, weights in load_peft_weights(adapter.source, device="cpu").items():
        if re.search(rf"\.({names})\.(base_layer\.|lora_B\.)?weight$", key):
            sizes.append(weights.shape[0])
        elif re.search(rf"\.({names})\.lora_embedding_A$", key):
            sizes.append(weights.shape[1])
    # An adapter that trains single tokens saves only their rows.
    trained = _read_config(Path(adapter.source), adapter.name).get("trainable_token_indices") or ()
    if isinstance(trained, dict):
        trained = [token for tokens in trained.values() for token in tokens]
    present_size = len(layers[0].weight)
    size = max(max(sizes, default=present_size), max(trained, default=-1) + 1)
    return None if size == present_size else int(size)


def _resize_vocabulary(model: Any, size: int) -> None:
    """Resize as the trainer did. A new row that the adapter does not overwrite is the mean of the others.

    That is what transformers gave the trainer, less its slight noise, which would differ on every load.
    """
    before = len(model.get_input_embeddings().weight)
    for layer in (model.get_input_embeddings(), model.get_output_embeddings()):
        require_on_device(layer, "has another vocabulary")
    model.resize_token_embeddings(size, mean_resizing=False)
    for layer in (model.get_input_embeddings(), model.get_output_embeddings()):
        for weights in layer.parameters():
            weights.data[before:] = weights.data[:before].mean(0)


def require_on_device(layer: Any, change: str) -> None:
    """Refuse to change weights that are offloaded, because each pass would fetch them as they were."""
    if layer.weight.is_meta:
        raise InputError(
            f"The adapter {change}, but those weights do not fit on the cards and are offloaded. Merge the adapter "
            "with peft's `merge_and_unload`, and give the folder that you save."
        )


@contextmanager
def _without_adapter(folder: Path) -> Iterator[str]:
    """Yield a view of `folder` with no adapter. Given one, transformers no longer reports missing base weights."""
    with TemporaryDirectory() as view:
        for path in folder.absolute().iterdir():
            if path.name != ADAPTER_CONFIG:
                Path(view, path.name).symlink_to(path)
        yield view


def load_tokenizer(pinned: PinnedModel, **options: object) -> Any:
    """Load the tokenizer that was saved with the adapter, or else the base model's."""
    from transformers import AutoTokenizer

    auto_class: Any = AutoTokenizer
    if pinned.adapter and pinned.adapter_file(TOKENIZER_CONFIG):
        tokenizer = auto_class.from_pretrained(pinned.adapter.source, **options)
    else:
        tokenizer = auto_class.from_pretrained(pinned.base.source, revision=pinned.base.hub_revision, **options)
    if template := pinned.adapter_file(CHAT_TEMPLATE):
        tokenizer.chat_template = template.read_text(encoding="utf-8")
    return tokenizer


def load_processor(pinned: PinnedModel, **options: Any) -> Any:
    """Load the processor. Each part that was saved with the adapter takes the place of the base model's."""
    from transformers import AutoImageProcessor, AutoProcessor

    has_images = any(map(pinned.adapter_file, PROCESSOR_CONFIGS))
    has_tokenizer = pinned.adapter_file(TOKENIZER_CONFIG)
    if pinned.adapter and has_images and has_tokenizer:
        return AutoProcessor.from_pretrained(pinned.adapter.source, **options)
    processor = AutoProcessor.from_pretrained(pinned.base.source, revision=pinned.base.hub_revision, **options)
    if pinned.adapter and has_images:
        processor.image_processor = AutoImageProcessor.from_pretrained(pinned.adapter.source, **options)
    if has_tokenizer:
        processor.tokenizer = load_tokenizer(pinned, **options)
    if template := pinned.adapter_file(CHAT_TEMPLATE):
        processor.chat_template = template.read_text(encoding="utf-8")
    return processor
