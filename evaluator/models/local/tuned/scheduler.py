"""Continuous batching: each pass decodes one token of every reply under way, and prefills the prompts that fit."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch

from vlbicle.evaluator.models.local.decoding.logits import projecting
from vlbicle.evaluator.models.local.engine.jobs import Job, Row, score_rows
from vlbicle.evaluator.models.local.engine.limits import FEWEST_REPLY_TOKENS, EngineLimits, ran_out_of_memory
from vlbicle.evaluator.models.local.engine.prompts import PromptBuilder
from vlbicle.evaluator.models.local.engine.tokens import Integers
from vlbicle.evaluator.models.local.loading.model import Loaded
from vlbicle.evaluator.models.local.tuned.attention import Segment
from vlbicle.evaluator.models.local.tuned.cache import Extent, KeyValueCache, cut
from vlbicle.evaluator.models.local.tuned.drafts import decode_drafts, draft
from vlbicle.evaluator.models.local.tuned.forward import ModelRunner, RowInput

FEWEST_SHARED = 8
"""A shorter extent is computed again, because each shared one costs a call of the attention kernel in every pass."""
GROWTH = 1.25
NO_DRAFT = np.empty(0, np.int64)

Placed = tuple[Row, list[Extent]]
"""A row and its slots in the cache: those that it shares with earlier rows, then its own, with room for its reply."""


class Scheduler:
    """Answers the requests of one call. A row shares the prefix of the row that was admitted last."""

    def __init__(self, loaded: Loaded, runner: ModelRunner, limits: EngineLimits, prompts: PromptBuilder) -> None:
        self._loaded, self._runner, self._limits, self._prompts = loaded, runner, limits, prompts
        self._waiting = deque(prompts.jobs)
        self._running: dict[Job, list[Placed]] = {}
        self._last: Placed | None = None
        self._cache = KeyValueCache(limits.cache_tokens, runner.cache_dtype)

    def run(self) -> Iterator[list[Job]]:
        """Yield the jobs that each pass finishes."""
        while self._waiting or self._running:
            if ran_out_of_memory(self._run_pass):
                self._start_again()
                continue
            finished = [job for job in self._running if job.finished]
            for job in finished:
                del self._running[job]
                job.rows = []
            if finished:
                self._limits.note_progress(len(job.reply.tokens) for job in finished)
                yield finished

    @torch.inference_mode()
    def _run_pass(self) -> None:
        if self._cache.capacity < self._limits.cache_tokens:
            self._cache.grow(self._limits.cache_tokens)
        self._extend_replies()
        self._admit()
        placed = [each for rows in self._running.values() for each in rows]
        scoring = placed[0][0].job.scoring
        drafts = self._drafts(placed)
        inputs = [self._input(*each, guess) for each, guess in zip(placed, drafts, strict=True)]
        with projecting(self._runner.model, scoring):
            logits = self._runner.run(inputs, self._cache, self._prompts)
        # Nothing has read the logits yet, so a GPU is still at work while the host does this.
        self._lay_out_ahead()
        if scoring:
            score_rows([row for row, _ in placed], logits, scoring, self._loaded)
        else:
            decode_drafts([job.reply for job in self._running], drafts, logits, self._loaded.stop_ids)

    def _drafts(self, placed: list[Placed]) -> list[Integers]:
        """Return each row's draft. There are some only in a pass so small that more tokens cost it little."""
        most = self._limits.draft_tokens // len(placed) - 1
        if most < 1 or not all(row.job.reply.tokens for row, _ in placed):
            return [NO_DRAFT for _ in placed]
        drafts = []
        for row, extents in placed:
            text = np.concatenate([row.prompt.ids, row.job.reply.tokens])
            free_slots = sum(extent.length for extent in extents) - len(text)
            drafts.append(draft(text[text != self._loaded.image_token_id], min(most, free_slots)))
        return drafts

    def _input(self, row: Row, extents: list[Extent], guess: Integers) -> RowInput:
        """Return what a row adds to the next pass: its last token and its draft, or else its unshared prompt."""
        prompt, tokens = row.prompt, row.job.reply.tokens
        filled = cut(extents, 0, len(prompt) + len(tokens))
        if tokens:
            ids, known = np.concatenate([tokens[-1:], guess]), len(prompt) + len(tokens) - 1
            if len(guess):
                filled = [*cut(extents, 0, known), *cut(extents, known, known + len(ids))]
            return RowInput(ids, row.decode_positions() + np.arange(len(ids)), (), Segment(filled, len(ids)), len(ids))
        start = len(prompt) - filled[-1].length
        images = []
        if self._prompts.traits.attention == "bidirectional":
            edges = start + np.flatnonzero(np.diff(prompt.image_tokens[start:], prepend=False, append=False))
            images = list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))
        pictures, segment = prompt.pictures_between(start, len(prompt)), Segment(filled, filled[-1].length, images)
        return RowInput(prompt.ids[start:], prompt.positions[:, start:], pictures, segment, row.logits)

    def _admit(self) -> None:
        # The model would take a generated placeholder for a slot of an image, if the pass had any images.
        if any(job.reply.tokens[-1] == self._loaded.image_token_id for job in self._running):
            return
        tokens = len(self._running)
        while self._waiting and len(self._running) < self._limits.batch_size:
            job = self._prompts.lay_out(self._waiting[0])
            if not self._running:
                self._place_alone(job)
            else:
                joins_the_pass = tokens < self._limits.pass_tokens and job.scoring == next(iter(self._running)).scoring
                if not (joins_the_pass and self._place(job)):
                    return
            self._waiting.popleft()
            tokens += sum(extents[-1].length - self._first_reply_room(row) for row, extents in self._running[job])

    def _first_reply_room(self, row: Row) -> int:
        return min(row.reply_room, self._limits.reply_tokens)

    def _extend_replies(self) -> None:
        """Give more slots to each reply that has filled its own. If there are none, the newest replies give way."""
        for job in list(self._running):
            while job in self._running and not self._extend(*self._running[job][0]):
                if len(self._running) > 1:
                    self._preempt_newest()
                else:
                    self._grow_cache()

    def _extend(self, row: Row, extents: list[Extent]) -> bool:
        """Make sure that a row has a slot for its last token, or return False if the cache is full."""
        reply_slots = sum(extent.length for extent in extents) - len(row.prompt)
        if len(row.job.reply.tokens) <= reply_slots:
            return True
        taken = self._taken()
        if self._last:
            # The next row will share this prompt, even if its own reply has finished.
            last_row, last_extents = self._last
            taken.update(cut(last_extents, 0, len(last_row.prompt)))
        # Doubling keeps a long reply in few extents, each of which costs a call of the attention kernel.
        for length in (reply_slots, FEWEST_REPLY_TOKENS):
            if extent := self._cache.find_room(min(length, row.reply_room - reply_slots), taken):
                extents.append(extent)
                return True
        return False

    def _preempt_newest(self) -> None:
        job, _ = self._running.popitem()
        self._prompts.restart(job)
        self._waiting.appendleft(job)

    def _taken(self) -> set[Extent]:
        return {extent for rows in self._running.values() for _, extents in rows for extent in extents}

    def _lay_out_ahead(self) -> None:
        """Lay out as many of the waiting jobs as the next pass can take."""
        tokens, previous = 0, self._last[0] if self._last else None
        for job in islice(self._waiting, self._limits.batch_size):
            if tokens >= self._limits.pass_tokens:
                return
            row = self._prompts.lay_out(job).rows[0]
            shared = row.prompt.shared_length(previous.prompt, row.shareable) if previous else 0
            tokens += len(row.prompt) - shared
            previous = row

    def _place(self, job: Job) -> bool:
        """Find slots for the job's rows and start it, or return False if not all have room."""
        taken = self._taken()
        placed, previous = [], self._last
        for row in job.rows:
            shared = _shared_extents(row, *previous) if previous else []
            taken.update(shared)
            length = len(row.prompt) - sum(extent.length for extent in shared) + self._first_reply_room(row)
            unshared = self._cache.find_room(length, taken)
            if unshared is None:
                return False
            taken.add(unshared)
            previous = row, [*shared, unshared]
            placed.append(previous)
        self._running[job], self._last = placed, previous
        return True

    def _place_alone(self, job: Job) -> None:
        """With nothing running, room can always be made: by giving up the shared slots, or else by a larger cache."""
        if self._place(job):
            return
        self._last = None
        if self._place(job):
            return
        self._cache = KeyValueCache(self._cache.capacity, self._cache.dtype)
        while not self._place(job):
            self._grow_cache()
        # Without this margin, the next prompt that is a little longer would have to start afresh too.
        self._grow_cache()

    def _grow_cache(self) -> None:
        self._cache.grow(int(self._cache.capacity * GROWTH) + 64)

    def _start_again(self) -> None:
        """Start the requests in flight again with lower limits, because memory ran out."""
        jobs = list(self._running)
        self._running, self._last, self._cache = {}, None, KeyValueCache(0, self._cache.dtype)
        self._waiting.extendleft(reversed(jobs))
        self._limits.halve(len(jobs), self._waiting[0].request.k)
        self._prompts.encoder.trim()
        for job in jobs:
            self._prompts.restart(job)


def _shared_extents(row: Row, previous: Row, extents: list[Extent]) -> list[Extent]:
    shared = cut(extents, 0, row.prompt.shared_length(previous.prompt, row.shareable))
    if shared and shared[-1].length < FEWEST_SHARED:
        shared.pop()
    return shared
