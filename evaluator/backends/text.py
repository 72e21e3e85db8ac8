"""A text-only transformers model, for judging."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from vlbicle.common.weights import load_whole, loading, pin
from vlbicle.evaluator.backends.base import Backend
from vlbicle.evaluator.conversation import Answer, Generated, Request
from vlbicle.spec.errors import IncompleteError
from vlbicle.spec.formats.runs import ModelIdentity

BATCH_SIZE = 16


@dataclass(frozen=True)
class TextCheckpoint:
    model: str
    device: str | None = None

    scores_phrases: ClassVar[bool] = False

    def identity(self) -> ModelIdentity:
        weights = pin(self.model, "config.json")
        return ModelIdentity(name=weights.name, revision=weights.revision)

    def unload(self) -> None:
        """The back end is not kept here."""

    def load(self) -> Backend:
        import torch
        from transformers import AutoModelForCausalLM, AutoTokenizer

        from vlbicle.common.hardware import pick_device, pick_dtype, placement
        from vlbicle.evaluator.backends.local.loading import make_greedy

        weights = pin(self.model, "config.json")
        where: dict[str, Any] = {"revision": weights.hub_revision, "trust_remote_code": False}
        dtype = getattr(torch, pick_dtype(pick_device(self.device)))
        with loading(self.model, "a chat model"):
            tokenizer: Any = AutoTokenizer.from_pretrained(weights.source, padding_side="left", **where)
            if not tokenizer.chat_template:
                raise ValueError("it has no chat template")
            model = load_whole(
                AutoModelForCausalLM, weights.source, dtype=dtype, device_map=placement(self.device), **where
            )
        make_greedy(model, tokenizer)
        tokenizer.pad_token_id = model.generation_config.pad_token_id
        return _TextPath(model, tokenizer)


@dataclass
class _TextPath:
    model: Any
    tokenizer: Any
    batch_size: int = BATCH_SIZE

    def answer(self, requests: Sequence[Request]) -> Iterator[dict[int, Answer]]:
        from vlbicle.common.hardware import out_of_memory

        for kind in dict.fromkeys((request.max_new_tokens, request.reasoning_effort) for request in requests):
            todo = [
                at for at, request in enumerate(requests) if (request.max_new_tokens, request.reasoning_effort) == kind
            ]
            while batch := todo[: self.batch_size]:
                try:
                    texts = self._generate([requests[at] for at in batch])
                except (RuntimeError, MemoryError) as error:
                    if not out_of_memory(error):
                        raise
                    if len(batch) == 1:
                        raise IncompleteError(
                            "The judge ran out of memory. Use a smaller one, or --judge-endpoint."
                        ) from None
                    self.batch_size = len(batch) // 2
                    continue
                todo = todo[len(batch) :]
                yield dict(zip(batch, map(Generated, texts), strict=True))

    def _generate(self, requests: Sequence[Request]) -> list[str]:
        first = requests[0]
        inputs = self.tokenizer.apply_chat_template(
            [[{"role": turn.role, "content": turn.text} for turn in request.turns] for request in requests],
            add_generation_prompt=True,
            padding=True,
            return_dict=True,
            return_tensors="pt",
            **({"reasoning_effort": first.reasoning_effort} if first.reasoning_effort else {}),
        ).to(self.model.device)
        tokens = self.model.generate(**inputs, max_new_tokens=first.max_new_tokens)
        return list(self.tokenizer.batch_decode(tokens[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True))
