"""The tuned path: each image encoded once, the shots computed once, and the queries in batches."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor

from vlbicle.common.hardware import out_of_memory
from vlbicle.evaluator.backends.base import even_parts
from vlbicle.evaluator.backends.local.attention import share_prefixes
from vlbicle.evaluator.backends.local.chat import Options
from vlbicle.evaluator.backends.local.engine import Engine
from vlbicle.evaluator.backends.local.features import ImageEncoder
from vlbicle.evaluator.backends.local.loading import Loaded
from vlbicle.evaluator.backends.local.logits import option_logprobs, projecting
from vlbicle.evaluator.backends.local.sequences import Prompt, lay_out
from vlbicle.evaluator.backends.local.widen import widen_where_faster
from vlbicle.evaluator.conversation import Answer, Generated, Request
from vlbicle.spec.errors import IncompleteError

log = logging.getLogger(__name__)

CPU_BATCH = 32
GPU_BATCH = 128
WORTH_SHARING = 3
"""Questions per image from which computing its tokens once gains more than the smaller batches lose."""
CPU_TOKENS = 6144
"""Tokens in a batch beyond the shared prefix. On a CPU, more only costs memory."""


@dataclass(frozen=True)
class _Item:
    at: int
    request: Request
    prompts: Sequence[Prompt]
    """One to generate from, or one per tail of the options."""
    options: Options | None

    @property
    def lengths(self) -> tuple[int, ...]:
        return tuple(map(len, self.prompts))


def _shots(request: Request) -> list[str]:
    """Sorted by this, requests that start with the same shots follow each other, whatever their k."""
    return [picture.sha256 for picture in request.pictures[:-1]]


class TunedPath:
    def __init__(self, loaded: Loaded, batch_size: int | None = None) -> None:
        self.model, self.chat = loaded.model, loaded.chat
        share_prefixes(self.model.config.get_text_config())
        widen_where_faster(self.model)
        self.encoder = ImageEncoder(loaded)
        self.engine = Engine(loaded, self.encoder)
        self.batch_size = batch_size or (GPU_BATCH if self.model.device.type == "cuda" else CPU_BATCH)
        self._token_budget, self._cache_budget = self._tokens_that_fit()

    def _tokens_that_fit(self) -> tuple[int, int]:
        """With their activations; and in the cache alone, as when rows are computed one at a time."""
        config = self.model.config.get_text_config()
        heads = config.num_attention_heads
        cached = (
            2 * config.num_hidden_layers * config.hidden_size * getattr(config, "num_key_value_heads", heads) // heads
        )
        whole, tokens = cached + 32 * config.hidden_size, CPU_TOKENS
        if self.model.device.type == "cuda":
            free = torch.cuda.mem_get_info(self.model.device)[0]
            tokens = max(tokens, free // (2 * whole * self.model.dtype.itemsize))
        return tokens, tokens * whole // cached

    @torch.inference_mode()
    def answer(self, requests: Sequence[Request]) -> Iterator[dict[int, Answer]]:
        windows = self._windows(requests)
        with self.encoder.expecting(
            picture for window in windows for at in window for picture in requests[at].pictures
        ):
            for window in windows:
                items = [self._item(at, requests[at]) for at in window]
                items.sort(key=lambda item: (_shots(item.request), item.lengths))
                waiting = deque(self._batches(items))
                while waiting:
                    batch = waiting.popleft()
                    if (answers := self._attempt(batch)) is None:
                        waiting = deque(part for held in (batch, *waiting) for part in self._batches(held))
                    else:
                        yield answers

    def _windows(self, requests: Sequence[Request]) -> list[Sequence[int]]:
        """The requests to batch together. Where many ask about one image, each image is part of a shared prefix."""
        everything = sorted(range(len(requests)), key=lambda at: _shots(requests[at]))
        by_image = [list(group) for _, group in groupby(everything, lambda at: requests[at].pictures[-1:])]
        groups: Sequence[Sequence[int]] = by_image if len(requests) >= WORTH_SHARING * len(by_image) else [everything]
        return [window for group in groups for window in even_parts(group, self.batch_size)]

    def _item(self, at: int, request: Request) -> _Item:
        prompt = self.chat.render(request)
        images = [(picture.sha256, self.encoder.get(picture)) for picture in request.pictures]
        # Tokenized whole: pieces tokenized apart can differ at their seams.
        (text,), _ = self.chat.processor.get_text_with_replacements([prompt], [image.text for _, image in images])
        tokens = self.chat.encode(text)
        self.chat.check_fits(request, len(tokens))
        if not request.continuations:
            return _Item(at, request, [lay_out(self.model, tokens, images)], None)
        options = self.chat.options(prompt, request)
        start = tokens[: len(tokens) - options.overlap]
        return _Item(at, request, [lay_out(self.model, start + t, images, len(t) + 1) for t in options.tails], options)

    def _batches(self, items: Sequence[_Item]) -> Iterator[Sequence[_Item]]:
        groups: dict[object, list[_Item]] = {}
        for item in items:
            groups.setdefault(self.engine.can_pad or item.lengths, []).append(item)
        for group in groups.values():
            prompts = [prompt for item in group for prompt in item.prompts]
            shared = self.engine.shared(prompts)
            budget = self._cache_budget if self.engine.one_at_a_time(prompts, shared) else self._token_budget
            tokens = max(sum(len(p) - shared + item.request.max_new_tokens for p in item.prompts) for item in group)
            yield from even_parts(group, max(1, min(self.batch_size, budget // tokens)))

    def _attempt(self, batch: Sequence[_Item]) -> dict[int, Answer] | None:
        """The batch's answers; or None, with the batch size halved, if memory ran out."""
        try:
            return self._score(batch) if batch[0].options else self._generate(batch)
        except (RuntimeError, MemoryError) as error:
            if not out_of_memory(error):
                raise
        if len(batch) == 1:
            raise IncompleteError(
                f"Out of memory on a single request at k = {batch[0].request.k}. Finished outputs are kept. Free "
                "some memory and run the same command, or use fewer --shots."
            )
        self.batch_size = len(batch) // 2
        log.warning("Out of memory. Going on with batches of %d.", self.batch_size)
        torch.cuda.empty_cache()
        return None

    def _generate(self, batch: Sequence[_Item]) -> dict[int, Answer]:
        most = max(item.request.max_new_tokens for item in batch)
        generated = self.engine.generate([item.prompts[0] for item in batch], most)
        return {
            item.at: Generated(self.chat.decode(tokens[: item.request.max_new_tokens]))
            for item, tokens in zip(batch, generated, strict=True)
        }

    def _score(self, batch: Sequence[_Item]) -> dict[int, Answer]:
        prompts = [prompt for item in batch for prompt in item.prompts]
        logits: dict[int, Tensor] = {}
        with projecting(self.model, batch[0].request.scoring):
            # The options of one request can differ in length too.
            for length in [0] if self.engine.can_pad else set(map(len, prompts)):
                rows = [prompt for prompt in prompts if length in (0, len(prompt))]
                logits |= {id(p): row[-p.keep :] for p, row in zip(rows, self.engine.prefill(rows).logits, strict=True)}
        answers: dict[int, Answer] = {}
        for item in batch:
            assert item.options
            by_tail = {tail: logits[id(prompt)] for tail, prompt in zip(item.options.tails, item.prompts, strict=True)}
            answers[item.at] = option_logprobs(item.options, by_tail, item.request.scoring)
        return answers

    @torch.inference_mode()
    def trace(self, requests: Sequence[Request]) -> list[tuple[list[int], Tensor]]:
        """Each request's generated tokens and the logits that chose them, batched as `answer` would."""
        traced: dict[int, tuple[list[int], Tensor]] = {}
        for batch in self._batches([self._item(at, request) for at, request in enumerate(requests)]):
            logits: list[list[Tensor]] = [[] for _ in batch]
            tokens = self.engine.generate([item.prompts[0] for item in batch], requests[0].max_new_tokens, logits)
            traced |= {item.at: (t, torch.stack(steps)) for item, t, steps in zip(batch, tokens, logits, strict=True)}
        return [traced[at] for at in range(len(requests))]
