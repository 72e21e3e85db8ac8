"""Runs one packed pass through the model's own layers, and leaves the model as it was."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor, nn

from vlbicle.common.models.hardware import attention_dtype
from vlbicle.evaluator.models.local.engine.interception import decoder_layers
from vlbicle.evaluator.models.local.engine.prompts import PromptBuilder
from vlbicle.evaluator.models.local.engine.tokens import Integers
from vlbicle.evaluator.models.local.engine.transfer import to_device
from vlbicle.evaluator.models.local.faster.layers import faster_forwards, replacing_forwards
from vlbicle.evaluator.models.local.tuned.attention import IMPLEMENTATION, PackedAttention, Segment, layer_windows
from vlbicle.evaluator.models.local.tuned.cache import KeyValueCache
from vlbicle.evaluator.models.local.tuned.kernels import choose_kernel
from vlbicle.evaluator.tasks.conversation import Picture


@dataclass(frozen=True)
class RowInput:
    """What one row adds to a pass."""

    ids: Integers
    positions: Integers
    pictures: Sequence[Picture]
    segment: Segment
    logits: int
    """How many of its last tokens' logits are wanted."""


class ModelRunner:
    """Holds the kernel and the faster layers that were chosen for a model."""

    def __init__(self, model: Any) -> None:
        self.model, self._config = model, model.get_decoder().config
        self._windows = layer_windows(self._config)
        self.cache_dtype = attention_dtype(model.device, model.dtype)
        heads = self._config.num_attention_heads
        key_heads = getattr(self._config, "num_key_value_heads", None) or heads
        head_size = getattr(self._config, "head_dim", None) or self._config.hidden_size // heads
        self.choice = choose_kernel(model.device, self.cache_dtype, heads, key_heads, head_size)
        self.token_bytes = 2 * len(self._windows) * key_heads * head_size * self.cache_dtype.itemsize
        self.forwards = faster_forwards(model)
        self._skippable = _last_layer_parts(model)

    def run(self, rows: Sequence[RowInput], cache: KeyValueCache, prompts: PromptBuilder) -> Tensor:
        """Return the wanted logits of all rows, in order. On a GPU they are still being computed."""

        def on_device(parts: Sequence[Integers]) -> Tensor:
            return to_device(np.concatenate(parts, axis=-1), self.model.device)

        ends = np.cumsum([len(row.ids) for row in rows])
        wanted = [np.arange(end - row.logits, end) for row, end in zip(rows, ends, strict=True)]
        positions = on_device([row.positions for row in rows])
        attention = PackedAttention([row.segment for row in rows], cache, self.choice.kernel, self._windows)
        with self._adapted(on_device(wanted), int(ends[-1])):
            ids, pictures = on_device([row.ids for row in rows]), [each for row in rows for each in row.pictures]
            logits: Tensor = self.model(
                **prompts.model_inputs(ids[None], pictures),
                position_ids=positions if len(positions) == 1 else positions[:, None],
                use_cache=False,
                packed_attention=attention,
            ).logits[0]
        # With the model's own attention, rows would see each other and give wrong answers in silence.
        if attention.layers_run != len(self._windows) or len(logits) != sum(row.logits for row in rows):
            raise ValueError("its layers do not take packed rows")
        return logits

    @contextmanager
    def _adapted(self, wanted: Tensor, tokens: int) -> Iterator[None]:
        """Change the model for one pass only, so that its owner finds it unchanged whenever they have control."""

        def keep_wanted(_: Any, inputs: tuple[Tensor, ...]) -> Tensor:
            # Unlike `logits_to_keep`, this works with every model, and with one that is spread over several cards.
            return inputs[0][:, wanted.to(inputs[0].device)]

        def fill_out(_: Any, __: Any, output: Tensor) -> Tensor:
            return output.new_zeros(1, tokens, output.shape[2]).index_copy_(1, wanted.to(output.device), output)

        implementation = self._config._attn_implementation
        try:
            self._config._attn_implementation = IMPLEMENTATION
            with replacing_forwards(self.forwards), ExitStack() as hooks:
                for module in (*self._skippable, self.model.get_output_embeddings()):
                    hooks.enter_context(module.register_forward_pre_hook(keep_wanted))
                for module in self._skippable:
                    hooks.enter_context(module.register_forward_hook(fill_out))
                yield
        finally:
            self._config._attn_implementation = implementation


def _last_layer_parts(model: Any) -> list[nn.Module]:
    """Return the parts of the last layer that only matter for tokens whose logits are read.

    The other tokens need that layer's keys and values, and nothing else of it.
    """
    parts = dict(decoder_layers(model)[-1].named_modules())
    names = ["self_attn.q_proj", "self_attn.o_proj"]
    # A mixture of experts has no such part, and routes the tokens together.
    if "mlp.down_proj" in parts:
        names.append("mlp")
    return [parts[name] for name in names if name in parts]
