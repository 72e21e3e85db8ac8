"""Lays out the requests of one call as rows of tokens. A context is laid out once, and so is a query."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vlbicle.evaluator.models.local.engine.features import ImageEncoder
from vlbicle.evaluator.models.local.engine.images import ImageProcessor, ImageQueue
from vlbicle.evaluator.models.local.engine.jobs import Job, ordered_jobs
from vlbicle.evaluator.models.local.engine.stored import StoredFeatures
from vlbicle.evaluator.models.local.engine.tokens import ImageTokens, Integers, Prompt, Span
from vlbicle.evaluator.models.local.loading.chat import OptionTokens
from vlbicle.evaluator.models.local.loading.model import Loaded
from vlbicle.evaluator.models.local.loading.pictures import process_prompt
from vlbicle.evaluator.tasks.conversation import Picture, Request
from vlbicle.spec.errors import InputError

Layout = tuple[Prompt, OptionTokens | None]


@dataclass(frozen=True)
class _Query:
    """A query as it is laid out with no context, cut at its image's first slot.

    That slot is a special token, so what follows it is tokenized alike whatever comes before.
    """

    opening: bytes
    """The tokens before the cut. A template that puts the query's text there makes them differ between queries."""
    rest: Prompt
    options: OptionTokens | None


class PromptBuilder:
    """Makes the rows of `jobs`, which come context by context, and supplies the features of their images.

    A context's first request is rendered and tokenized whole. If that ends as its query does alone, then its start
    serves the context's other queries, each of which is laid out once for all contexts. If not, all are laid out whole.
    """

    def __init__(
        self, loaded: Loaded, images: ImageProcessor, encoder: ImageEncoder, requests: Sequence[Request], trace: bool
    ) -> None:
        self.jobs, self.traits, self.encoder, self.trace = ordered_jobs(requests), images.traits, encoder, trace
        self._loaded, self._chat, self._shown = loaded, loaded.chat, images.shown
        self._rope_index = getattr(loaded.model.base_model, "get_rope_index", None)
        # A trace is made to check the engine, so it takes nothing from an earlier command.
        stored = StoredFeatures(None if trace else loaded.cache_key())
        pictures = (picture for job in self.jobs for picture in images.shown(job.request))
        self._images = ImageQueue(images, stored, (picture for picture in pictures if not encoder.holds(picture)))
        self._queries: dict[tuple[Request, Picture], _Query] = {}
        self._context: object = None
        self._start: Prompt | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._images.close()

    def lay_out(self, job: Job) -> Job:
        """Give a job its rows and an empty reply, unless it has them."""
        if not job.rows:
            request, pictures = job.request, self._shown(job.request)
            if len(request.turns[-1].pictures) == 1:
                job.make_rows(*self._from_parts(request, pictures))
            else:
                job.make_rows(*self._whole(request, pictures))
            self.restart(job)
        return job

    def restart(self, job: Job) -> None:
        """Give a job that has its rows an empty reply."""
        job.reply = self._loaded.empty_reply(job.request, job.rows[0].prompt.ids, self.trace)

    def encode(self, pictures: Sequence[Picture]) -> None:
        """Encode pictures ahead of their use."""
        self.encoder.encode_missing(pictures, self._images)
        self.encoder.trim()

    def model_inputs(self, ids: Tensor, pictures: Sequence[Picture]) -> dict[str, Any]:
        return self.encoder.model_inputs(ids, pictures, self._images)

    def _from_parts(self, request: Request, pictures: Sequence[Picture]) -> Layout:
        if self.traits.differs_alone and not self.traits.expands_apart:
            return self._whole(request, pictures)
        query = self._query(replace(request, turns=request.turns[-1:], words=None), pictures[-1])
        context = request.turns[:-1], query.opening
        if context == self._context and self._start is not None:
            return self._start.followed_by(query.rest), query.options
        prompt, options = self._whole(request, pictures)
        if context != self._context:
            start = prompt.part(0, prompt.spans[-1].start)
            agrees = start.followed_by(query.rest).same_as(prompt) and query.options == options
            self._context, self._start = context, start if agrees else None
        return prompt, options

    def _query(self, alone: Request, picture: Picture) -> _Query:
        if (alone, picture) not in self._queries:
            prompt, options = self._whole(alone, [picture])
            cut = prompt.spans[0].start
            self._queries[alone, picture] = _Query(prompt.ids[:cut].tobytes(), prompt.part(cut, len(prompt)), options)
        return self._queries[alone, picture]

    def _whole(self, request: Request, pictures: Sequence[Picture]) -> Layout:
        text, images = self._chat.render(request), [self._images.tokens(picture) for picture in pictures]
        if self.traits.expands_apart:
            (expanded,), _ = self._chat.processor.get_text_with_replacements([text], [image.text for image in images])
            ids = np.array(self._chat.encode(expanded), dtype=np.int64)
        else:
            ids = process_prompt(self._chat, text, pictures)["input_ids"][0].numpy()

        slots = np.flatnonzero(ids == self._loaded.image_token_id)
        if len(slots) != sum(image.slots for image in images):
            raise InputError(
                f"{self._loaded.model.name_or_path}: its chat template does not show every image. Use one that does."
            )
        marks, spans = ids.copy(), []
        for picture, image in zip(pictures, images, strict=True):
            filled, slots = slots[: image.slots], slots[image.slots :]
            marks[filled] = -1 - int(picture.sha256[:15], 16)
            spans.append(Span(int(filled[0]), int(filled[-1]) + 1, picture))

        types = _token_types(ids, images)
        prompt = Prompt(ids, marks, self._positions(ids, images, types), types, spans)
        return prompt, self._chat.options(text, request) if request.continuations else None

    def _positions(self, ids: Integers, images: Sequence[ImageTokens], types: dict[str, NDArray[np.int8]]) -> Integers:
        if not self._rope_index:
            return np.arange(len(ids))[None]
        grids = [image.grid for image in images if image.grid is not None]
        if not grids:
            return np.tile(np.arange(len(ids)), (3, 1))
        # Left to itself, the model would reuse the offsets of its previous call.
        inputs = {name: torch.from_numpy(kinds).long()[None] for name, kinds in types.items()}
        positions, _ = self._rope_index(torch.from_numpy(ids)[None], image_grid_thw=torch.cat(grids), **inputs)
        return np.asarray(positions[:, 0])


def _token_types(ids: Integers, images: Sequence[ImageTokens]) -> dict[str, NDArray[np.int8]]:
    """Return the per-token inputs that the processor would make for the whole prompt."""
    types: dict[str, NDArray[np.int8]] = {}
    for image in images:
        for name, by_id in image.token_types.items():
            values = types.setdefault(name, np.zeros(len(ids), np.int8))
            for token, kind in by_id.items():
                if kind:
                    values[ids == token] = kind
    return types
