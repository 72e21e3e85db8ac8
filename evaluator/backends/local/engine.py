"""Runs a batch of prompts, computing what they share only once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from vlbicle.evaluator.backends.local.attention import KeysValues, branch
from vlbicle.evaluator.backends.local.features import ImageEncoder
from vlbicle.evaluator.backends.local.loading import Loaded
from vlbicle.evaluator.backends.local.logits import require_numbers
from vlbicle.evaluator.backends.local.sequences import Prompt, shared_length

CPU_LONG_ROW = 256
GPU_LONG_ROW = 2048
"""Tokens from which one row keeps the device busy, so that a batch of them would only add padding."""


@dataclass
class Prefilled:
    cache: Any
    logits: Tensor
    mask: Tensor
    next_positions: Tensor


class Engine:
    def __init__(self, loaded: Loaded, encoder: ImageEncoder) -> None:
        self._model, self._encoder, self._stop_ids = loaded.model, encoder, loaded.stop_ids
        self._config = loaded.model.config.get_text_config()
        self._stored: tuple[Prompt, list[KeysValues]] | None = None
        """The last shared prefix, or long row. The next one usually starts as it does."""
        self.long_row = CPU_LONG_ROW if loaded.model.device.type == "cpu" else GPU_LONG_ROW
        self.prefilled_tokens = 0
        self.generated_tokens = 0

    @property
    def can_pad(self) -> bool:
        """Padding sits between the prefix and a row, where it would use up part of a sliding window."""
        kinds = getattr(self._config, "layer_types", None)
        return set(kinds) == {"full_attention"} if kinds else not getattr(self._config, "sliding_window", None)

    @staticmethod
    def shared(prompts: Sequence[Prompt]) -> int:
        return shared_length(prompts, min(len(prompt) - prompt.keep for prompt in prompts))

    def one_at_a_time(self, prompts: Sequence[Prompt], shared: int) -> bool:
        return max(map(len, prompts)) - shared >= self.long_row

    def prefill(self, prompts: Sequence[Prompt], room: int = 0) -> Prefilled:
        shared = self.shared(prompts)
        if self._known(prompts[0], shared) < shared:
            self._store(prompts[0].head(shared))
        return (self._row_by_row if self.one_at_a_time(prompts, shared) else self._forward)(prompts, shared, room)

    def _known(self, prompt: Prompt, most: int) -> int:
        return shared_length([prompt, self._stored[0]], most) if self._stored else 0

    def _store(self, prompt: Prompt) -> tuple[Prefilled, list[KeysValues]]:
        """Compute what the stored prefix lacks of `prompt`, which then takes its place."""
        state = self._forward([prompt], self._known(prompt, len(prompt) - prompt.keep), room=0)
        self._stored = prompt, [layer.whole() for layer in state.cache.layers]
        return state, self._stored[1]

    def _branch(self, start: int, room: int) -> Any:
        return branch(self._config, self._stored[1] if self._stored else (), start, room)

    def _row_by_row(self, prompts: Sequence[Prompt], start: int, room: int) -> Prefilled:
        """What `_forward` gives, but each row goes on from where it parts from the one before."""
        width, keep = max(map(len, prompts)) - start, max(prompt.keep for prompt in prompts)
        cache, logits, positions = self._branch(start, room), [], []
        mask = torch.ones(len(prompts), start + width, dtype=torch.long, device=self._model.device)
        for row, prompt in enumerate(prompts):
            state, layers = self._store(prompt)
            for layer, (keys, values) in zip(cache.layers, layers, strict=True):
                layer.place(row, len(prompts), width, (keys[:, :, start:], values[:, :, start:]))
            mask[row, start : start + mask.shape[1] - len(prompt)] = 0
            logits.append(functional.pad(state.logits, (0, 0, keep - prompt.keep, 0)))
            positions.append(state.next_positions)
        return Prefilled(cache, torch.cat(logits), mask, torch.cat(positions))

    def _forward(self, prompts: Sequence[Prompt], start: int, room: int) -> Prefilled:
        """Run each prompt from `start` on, after the stored prefix. Rows are padded on the left to end together."""
        device, width = self._model.device, max(map(len, prompts)) - start

        def padded(rows: Sequence[Tensor], value: int = 0) -> Tensor:
            own = [functional.pad(row[..., start:], (width + start - row.shape[-1], 0), value=value) for row in rows]
            return torch.stack(own).to(device)

        def with_prefix(rows: Sequence[Tensor]) -> Tensor:
            return torch.cat([torch.stack([row[:start] for row in rows]).to(device), padded(rows)], 1)

        mask = with_prefix([torch.ones_like(prompt.ids) for prompt in prompts])
        positions = padded([prompt.positions for prompt in prompts])
        inputs = {name: with_prefix([p.token_types[name] for p in prompts]) for name in prompts[0].token_types}
        if images := [span.image for prompt in prompts for span in prompt.spans if span.start >= start]:
            inputs["mm_encoder_outputs"] = {"image": self._encoder.joined(images)}  # type: ignore[assignment]
        ids = padded([prompt.ids for prompt in prompts], self._model.generation_config.pad_token_id)
        cache = self._branch(start, room)
        logits = self._call(ids, mask, positions, cache, max(prompt.keep for prompt in prompts), **inputs)
        self.prefilled_tokens += ids.numel()
        return Prefilled(cache, logits, mask, positions[..., -1:] + 1)

    def _call(self, ids: Tensor, mask: Tensor, positions: Tensor, cache: Any, keep: int, **inputs: Any) -> Tensor:
        output = self._model(
            input_ids=ids,
            attention_mask=mask,
            position_ids=positions[:, 0] if positions.shape[1] == 1 else positions.transpose(0, 1),
            cache=cache,
            use_cache=True,
            logits_to_keep=keep,
            **inputs,
        )
        logits: Tensor = output.logits[:, -keep:]
        return logits

    def generate(
        self, prompts: Sequence[Prompt], most: int, trace: list[list[Tensor]] | None = None
    ) -> list[list[int]]:
        """Greedy decoding of at least one token. `trace` collects each row's logits."""
        state = self.prefill(prompts, room=most)
        logits, mask, positions = state.logits, state.mask, state.next_positions
        generated: list[list[int]] = [[] for _ in prompts]
        rows, finished = list(range(len(prompts))), set[int]()
        for step in range(most):
            scores = require_numbers(logits[:, -1])
            if trace is not None:
                for at, row in enumerate(rows):
                    trace[row] += [] if row in finished else [scores[at].float().clone()]
            if step == 0:
                scores[:, self._stop_ids] = -torch.inf
            tokens = scores.argmax(-1).to(mask.device)
            for row, token in zip(rows, tokens.tolist(), strict=True):
                if row not in finished:
                    generated[row].append(token)
                    finished.update([row] if token in self._stop_ids else [])
            going = [at for at, row in enumerate(rows) if row not in finished]
            if not going or step == most - 1:
                break
            # Dropping rows copies the cache, so finished ones ride along until they are a quarter of the batch.
            if len(going) <= 0.75 * len(rows):
                index = torch.tensor(going, device=mask.device)
                state.cache.batch_select_indices(index)
                rows, tokens, mask, positions = [rows[at] for at in going], tokens[index], mask[index], positions[index]
            mask = functional.pad(mask, (0, 1), value=1)
            logits = self._call(tokens[:, None], mask, positions, state.cache, keep=1)
            positions = positions + 1
        self.generated_tokens += sum(map(len, generated))
        return generated
