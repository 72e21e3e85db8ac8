"""The plain loop: the processor and the model, called once per request. The tuned path is held to it."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from vlbicle.evaluator.backends.local.chat import Tokens
from vlbicle.evaluator.backends.local.loading import Loaded
from vlbicle.evaluator.backends.local.logits import option_logprobs, projecting, require_numbers
from vlbicle.evaluator.conversation import Answer, Generated, Logprobs, Request


class PlainPath:
    def __init__(self, loaded: Loaded) -> None:
        self.model, self.chat = loaded.model, loaded.chat

    def answer(self, requests: Sequence[Request]) -> Iterator[dict[int, Answer]]:
        for at, request in enumerate(requests):
            yield {
                at: self._score(request)
                if request.continuations
                else Generated(self.chat.decode(self.trace(request)[0]))
            }

    def _inputs(self, prompt: str, request: Request) -> dict[str, Any]:
        inputs = self.chat.process(prompt, [picture.open() for picture in request.pictures])
        self.chat.check_fits(request, inputs["input_ids"].shape[1])
        return dict(inputs.to(self.model.device, self.model.dtype))

    @torch.inference_mode()
    def trace(self, request: Request) -> tuple[list[int], Tensor]:
        """The generated tokens, and the logits that chose each."""
        inputs = self._inputs(self.chat.render(request), request)
        result = self.model.generate(
            **inputs,
            max_new_tokens=request.max_new_tokens,
            min_new_tokens=1,
            return_dict_in_generate=True,
            output_logits=True,
        )
        return result.sequences[0, inputs["input_ids"].shape[1] :].tolist(), require_numbers(torch.cat(result.logits))

    @torch.inference_mode()
    def _score(self, request: Request) -> Logprobs:
        prompt = self.chat.render(request)
        inputs, options = self._inputs(prompt, request), self.chat.options(prompt, request)
        with projecting(self.model, request.scoring):
            logits = {
                tail: self.model(**_extended(inputs, options.overlap, tail), logits_to_keep=len(tail) + 1).logits
                for tail in options.tails
            }
        return option_logprobs(options, {tail: v[0, -len(tail) - 1 :] for tail, v in logits.items()}, request.scoring)


def _extended(inputs: dict[str, Any], overlap: int, tail: Tokens) -> dict[str, Any]:
    ids = inputs["input_ids"]
    kept = ids.shape[1] - overlap
    per_token = {
        name: functional.pad(value[:, :kept], (0, len(tail)), value=int(name == "attention_mask"))
        for name, value in inputs.items()
        if name == "attention_mask" or name.endswith("token_type_ids")
    }
    return inputs | per_token | {"input_ids": torch.cat([ids[:, :kept], ids.new_tensor([tail])], 1)}
