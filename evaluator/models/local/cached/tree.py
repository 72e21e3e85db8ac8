"""Arranges rows in a tree of shared prefixes, and prefills it in batches of equal length.

A recurrent state cannot be cut back, so the walk only goes forward. Each batch starts from a copy of its parents'
cache, which is kept until their last child has had its turn. Prefilled prompts wait, to be decoded together.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

import numpy as np
import torch

from vlbicle.evaluator.models.local.cached.batches import Batch, BatchRunner
from vlbicle.evaluator.models.local.cached.own_caches import copy_rows
from vlbicle.evaluator.models.local.decoding.logits import projecting
from vlbicle.evaluator.models.local.engine.jobs import Job, Row, score_rows
from vlbicle.evaluator.models.local.engine.limits import EngineLimits, ran_out_of_memory
from vlbicle.evaluator.models.local.engine.prompts import PromptBuilder
from vlbicle.evaluator.models.local.faster.layers import replacing_forwards
from vlbicle.evaluator.models.local.loading.model import Loaded
from vlbicle.evaluator.models.local.plain import PlainPath

FEWEST_SAVED = 24
"""A prefix that saves fewer tokens than this is computed again, because each one costs a pass and splits batches."""
MOST_LAID_OUT = 1 << 21
"""The tokens of the prompts in one tree. They take about 40 bytes each."""
PREFIX_COPIES = 4
"""A prefix takes room for so many copies of itself, because its children each make one."""
MOST_PADDED = 1.5
"""How many times their own tokens the rows that are decoded together may take up."""


@dataclass(frozen=True)
class Node:
    """The tokens of `row` from where the parent node ends up to `end`. All rows below the node have them too."""

    row: Row
    end: int
    children: Sequence["Node"] = ()


def build_tree(rows: Sequence[Row], shared: Sequence[int], start: int = 0) -> list[Node]:
    """Return the nodes for rows that agree up to `start`. `shared` holds how far each agrees with the next."""
    if len(rows) == 1:
        return [Node(rows[0], len(rows[0].prompt))]
    common = min(shared)
    worth_sharing = (common - start) * (len(rows) - 1) >= FEWEST_SAVED
    cuts = [0, *(at + 1 for at, length in enumerate(shared) if length == common), len(rows)]
    children = [
        node
        for first, last in pairwise(cuts)
        for node in build_tree(rows[first:last], shared[first : last - 1], common if worth_sharing else start)
    ]
    return [Node(rows[0], common, children)] if worth_sharing else children


@dataclass
class _Siblings:
    """Nodes of equal length and kind that wait for their turn, each with its parent's row in `parents`."""

    parents: Batch | None
    nodes: list[tuple[int, Node]] = field(default_factory=list)

    @property
    def start(self) -> int:
        return self.parents.length if self.parents else 0


class TreeWalk:
    """Answers the requests of one call."""

    def __init__(self, loaded: Loaded, runner: BatchRunner, limits: EngineLimits, prompts: PromptBuilder) -> None:
        self._loaded, self._runner, self._limits, self._prompts = loaded, runner, limits, prompts
        self._waiting = deque(prompts.jobs)
        self._stack: list[_Siblings] = []
        self._prefilled: list[Batch] = []
        self._in_flight: list[Row] = []

    def run(self) -> Iterator[list[Job]]:
        """Yield the jobs that each batch finishes."""
        while self._waiting:
            rows: list[Row] = []
            tokens = 0
            while self._waiting and tokens < MOST_LAID_OUT:
                job = self._laid_out(self._waiting.popleft())
                rows += job.rows
                tokens += len(job.rows) * len(job.rows[0].prompt)
            yield from self._walk(rows)

    def _laid_out(self, job: Job) -> Job:
        """Lay a job out and encode its pictures at once, because pixels take far more memory than features."""
        pictures = [span.picture for span in self._prompts.lay_out(job).rows[0].prompt.spans]
        if not all(map(self._prompts.encoder.holds, pictures)):
            with torch.inference_mode(), replacing_forwards(self._runner.forwards):
                while ran_out_of_memory(partial(self._prompts.encode, pictures)):
                    self._halve(job.rows[:1])
        return job

    def _walk(self, rows: Sequence[Row]) -> Iterator[list[Job]]:
        """Answer the rows. If memory runs out, everything that is held is dropped, and the rest start again."""
        while rows := [row for row in rows if not row.job.finished]:
            self._push(None, [build_tree(rows, [self._shared_length(*pair) for pair in pairwise(rows)])])
            while self._stack or self._prefilled:
                if ran_out_of_memory(self._step):
                    self._stack, self._prefilled = [], []
                    self._halve(self._in_flight)
                    continue
                finished = list(dict.fromkeys(row.job for row in self._in_flight if row.job.finished))
                if finished:
                    self._limits.note_progress(len(job.reply.tokens) for job in finished)
                    yield finished
                    for job in finished:
                        job.rows = []

    @torch.inference_mode()
    def _step(self) -> None:
        """Prefill the next batch, or else decode what has been prefilled."""
        self._in_flight = [row for batch in self._prefilled for row in batch.rows]
        count = self._room_for(self._stack[-1]) if self._stack else 0
        if self._prefilled and not count:
            self._decode()
            return

        siblings = self._stack[-1]
        count = max(1, count)
        taken, siblings.nodes = siblings.nodes[:count], siblings.nodes[count:]
        if not siblings.nodes:
            self._stack.pop()
        first, rows = taken[0][1], [node.row for _, node in taken]
        self._in_flight += rows
        scoring = None if first.children else first.row.job.scoring
        cache = copy_rows(siblings.parents.cache, [parent for parent, _ in taken]) if siblings.parents else None
        with projecting(self._runner.model, scoring):
            batch = self._runner.prefill(rows, siblings.start, first.end, cache, self._prompts)
        if scoring:
            score_rows(rows, batch.logits.flatten(0, 1), scoring, self._loaded)
        elif first.children:
            self._push(batch, [node.children for _, node in taken])
        else:
            self._prefilled.append(batch)

    def _decode(self) -> None:
        """Decode the prefilled rows. Those that had to leave for want of room start again in the next walk."""
        self._runner.decode(self._prefilled, self._room_beside_parents())
        self._prefilled = []
        for row in self._in_flight:
            if row.job.finished:
                continue
            if self._runner.outgrew_short_rope(row):
                row.job.reply = PlainPath(self._loaded).reply(row.job.request, self._prompts.trace)
            else:
                self._prompts.restart(row.job)

    def _shared_length(self, first: Row, second: Row) -> int:
        length = first.prompt.shared_length(second.prompt, min(first.shareable, second.shareable))
        return length if length >= max(self._indivisible(first), self._indivisible(second)) else 0

    def _indivisible(self, row: Row) -> int:
        """Return how many of a row's first tokens must be prefilled together, because they depend on later ones."""
        switch = self._loaded.rope_switch
        least = switch + 1 if switch and len(row.prompt) > switch else 0
        if self._prompts.traits.attention == "across images":
            return max(least, int(np.flatnonzero(row.prompt.image_tokens).max(initial=-1)) + 1)
        return least

    def _push(self, parents: Batch | None, children: Sequence[Sequence[Node]]) -> None:
        """Queue the children of each row of `parents`. Leaves get the first turns, so that few caches are held."""
        groups: dict[tuple[object, ...], _Siblings] = defaultdict(lambda: _Siblings(parents))
        for parent, nodes in enumerate(children):
            for node in nodes:
                kind = () if node.children else (node.row.logits, node.row.job.scoring)
                groups[node.end, *kind].nodes.append((parent, node))
        leaves_first = sorted(groups.values(), key=lambda group: bool(group.nodes[0][1].children))
        self._stack += reversed(leaves_first)

    def _room_for(self, siblings: _Siblings) -> int:
        """Return how many of these nodes can be prefilled before the rows that wait must be decoded."""
        if self._prefilled and not self._runner.joins:
            return 0
        node, size, waiting = siblings.nodes[0][1], self._runner.row_size, self._in_flight
        will_decode = not node.children and not node.row.job.scoring
        decoded = [*waiting, *(each.row for _, each in siblings.nodes)] if will_decode else waiting
        width = max((len(row.prompt) for row in decoded), default=0)
        reply_room = min(self._limits.reply_tokens, max((row.reply_room for row in decoded), default=0))
        padded = width + reply_room + 1

        node_size = size(padded if will_decode else node.end, node.end - siblings.start)
        if node.children:
            node_size *= PREFIX_COPIES
        fitting = int((self._room_beside_parents() - len(waiting) * size(padded)) / node_size)
        seats = self._limits.batch_size - len(waiting) if will_decode else self._limits.batch_size
        count = max(0, min(len(siblings.nodes), seats, fitting))

        unpadded_tokens = sum(len(row.prompt) for row in waiting) + count * node.end
        if will_decode and width * (len(waiting) + count) > MOST_PADDED * unpadded_tokens:
            return 0
        return count

    def _room_beside_parents(self) -> float:
        """Return the tokens of the cache that are not taken by prefixes whose children still wait."""
        parents = {siblings.parents for siblings in self._stack if siblings.parents}
        return self._limits.cache_tokens - sum(
            len(batch.rows) * self._runner.row_size(batch.length) for batch in parents
        )

    def _halve(self, rows: Sequence[Row]) -> None:
        self._limits.halve(len(rows), rows[0].job.request.k)
        self._prompts.encoder.trim()
        for row in rows:
            self._prompts.restart(row.job)
