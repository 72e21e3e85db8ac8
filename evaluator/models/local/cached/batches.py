"""Runs batches of rows through the model's own `forward`, with the model's own cache."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vlbicle.evaluator.models.local.cached.own_caches import Cache, cache_bytes, can_join, join
from vlbicle.evaluator.models.local.decoding.generate import own_attention
from vlbicle.evaluator.models.local.decoding.replies import decode_step
from vlbicle.evaluator.models.local.engine.jobs import Row
from vlbicle.evaluator.models.local.engine.prompts import PromptBuilder
from vlbicle.evaluator.models.local.engine.tokens import Integers
from vlbicle.evaluator.models.local.engine.transfer import to_device
from vlbicle.evaluator.models.local.faster.layers import faster_forwards, replacing_forwards
from vlbicle.evaluator.models.local.loading.model import Loaded

ACTIVATIONS = 32
"""About how many times the size of a token's hidden state a layer holds at once while it computes that token."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows whose first `length` tokens have been prefilled."""

    rows: Sequence[Row]
    length: int
    cache: Cache
    logits: Tensor
    """Those of each row's last tokens, as many as it wants."""


class BatchRunner:
    def __init__(self, loaded: Loaded) -> None:
        self.model, self._stop_ids = loaded.model, loaded.stop_ids
        self._rope_switch = loaded.rope_switch
        self.forwards = faster_forwards(self.model)
        # A recurrent layer's state has one size at any length, so the cache is measured at two.
        caches, config = [self._empty_run(tokens) for tokens in (1, 3)], self.model.config.get_text_config()
        one, three = map(cache_bytes, caches)
        self.token_bytes = max(1, (three - one) // 2)
        self._state_bytes = one - self.token_bytes
        self._activation_bytes: int = ACTIVATIONS * config.hidden_size * 4
        self.joins = can_join(caches[0], config) and not loaded.rope_switch
        """Whether batches of different lengths can be decoded together."""

    def row_size(self, held: int, prefilled: int = 0) -> float:
        """Return the memory of a row that holds so many tokens and prefills so many, in tokens of the cache."""
        return held + (self._state_bytes + prefilled * self._activation_bytes) / self.token_bytes

    def prefill(self, rows: Sequence[Row], start: int, end: int, cache: Cache, prompts: PromptBuilder) -> Batch:
        """Add the rows' tokens from `start` to `end` to `cache`. All have the same length, so nothing is padded."""
        ids = self._on_device([row.prompt.ids[start:end] for row in rows])
        pictures = [picture for row in rows for picture in row.prompt.pictures_between(start, end)]
        # Masks read the token types by their place in the whole prompt, so those are not cut at `start`.
        names = {name for row in rows for name in row.prompt.types} if pictures else ()
        types = {name: self._on_device([row.prompt.kinds(name)[:end] for row in rows]) for name in names}
        positions = [row.prompt.positions[:, start:end] for row in rows]
        with replacing_forwards(self.forwards), own_attention(self.model):
            logits, cache = self._forward(prompts.model_inputs(ids, pictures) | types, positions, cache, rows[0].logits)
        return Batch(rows, end, cache, logits)

    def decode(self, batches: Sequence[Batch], room: float) -> None:
        """Generate the replies of all batches together, using up their caches.

        A row leaves when it has finished. It leaves unfinished if it outgrows the short rotary frequencies, or if the
        rows together outgrow `room`, which is in tokens of the cache.
        """
        batches = sorted(batches, key=lambda batch: -batch.length)
        rows, logits = [row for batch in batches for row in batch.rows], torch.cat([batch.logits for batch in batches])
        cache = join([batch.cache for batch in batches]) if len(batches) > 1 else batches[0].cache
        width = batches[0].length
        with replacing_forwards(self.forwards), own_attention(self.model):
            while True:
                decode_step([row.job.reply for row in rows], logits[:, -1], self._stop_ids)
                length = width + len(rows[0].job.reply.tokens)
                going = [at for at, row in enumerate(rows) if not (row.job.finished or self.outgrew_short_rope(row))]
                if len(going) > 1 and len(going) * self.row_size(length) > room:
                    going = going[: len(going) // 2]
                if not going:
                    return
                if len(going) < len(rows):
                    rows = [rows[at] for at in going]
                    cache.reorder_cache(torch.tensor(going))
                positions = [row.decode_positions() for row in rows]
                logits, cache = self._forward(self._decode_inputs(rows, width, length), positions, cache, 1)

    def outgrew_short_rope(self, row: Row) -> bool:
        """Return whether a reply has grown so long that the whole cache of its row would have to be computed again."""
        switch = self._rope_switch
        return switch is not None and len(row.prompt) <= switch < len(row.prompt) + len(row.job.reply.tokens)

    def _decode_inputs(self, rows: Sequence[Row], width: int, length: int) -> dict[str, Tensor]:
        """Return each row's last token, with a mask if some prompts were padded to `width`."""
        inputs = {"input_ids": self._on_device([row.job.reply.tokens[-1:] for row in rows])}
        paddings = [width - len(row.prompt) for row in rows]
        if any(paddings):
            inputs["attention_mask"] = self._on_device([np.arange(length) >= padding for padding in paddings])
        return inputs

    def _forward(
        self, inputs: dict[str, Any], positions: Sequence[Integers], cache: Cache, wanted: int
    ) -> tuple[Tensor, Cache]:
        axes = self._on_device(positions).transpose(0, 1)
        position_ids = axes[0] if len(axes) == 1 else axes
        output = self.model(**inputs, position_ids=position_ids, cache=cache, use_cache=True, logits_to_keep=wanted)
        return output.logits[:, -wanted:], output.cache

    def _on_device(self, rows: Sequence[Any]) -> Tensor:
        return to_device(np.stack(rows), self.model.device)

    @torch.inference_mode()
    def _empty_run(self, tokens: int) -> Cache:
        """Return the cache that the model makes for so many meaningless tokens."""
        ids = torch.zeros(1, tokens, dtype=torch.long, device=self.model.device)
        with own_attention(self.model):
            return self.model(input_ids=ids, use_cache=True, logits_to_keep=1).cache
