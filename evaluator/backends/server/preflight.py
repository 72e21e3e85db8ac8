"""Checks that a server does what a score depends on. One that drops shots would read as "shots have no effect"."""

from io import BytesIO

from PIL import Image

from vlbicle.evaluator.backends.server.client import Client, RequestFailed
from vlbicle.evaluator.backends.server.messages import LOGPROBS, PREFILL, listed_tokens, messages, text_of
from vlbicle.evaluator.conversation import Picture, Turn
from vlbicle.spec.digest import sha256
from vlbicle.spec.errors import IncompleteError, InputError
from vlbicle.spec.text.rules import without_thinking

FEWEST_IMAGE_TOKENS = 16
"""More than a placeholder left in the text would take, and fewer than any real model gives an image."""


def _swatch(colour: str) -> Picture:
    Image.new("RGB", (224, 224), colour).save(out := BytesIO(), "PNG")
    return Picture(f"{colour}.png", sha256(out.getvalue()), out.getvalue)


def check_images(client: Client, count: int) -> None:
    """In a conversation of `count` images, the first and the last must each reach the model.

    Either of two signs will do: the prompt's token count falls when the image is taken out, which holds for the
    weakest model; or the model names the image's colour, which needs no honest count.
    """

    def ask(place: int, colour: str | None, most: int = 1) -> tuple[int, str]:
        turns = []
        for at in range(count):
            image = _swatch("green") if at != place else _swatch(colour) if colour else None
            question = f"What colour is the {'first' if place == 0 else 'last'} picture? Answer in one word."
            turns += (
                [Turn("user", question, image)]
                if at == count - 1
                else [Turn("user", "Look.", image), Turn("assistant", "OK.")]
            )
        choice = client.complete(messages(turns), most)
        return choice["usage"]["prompt_tokens"], without_thinking(text_of(choice)).lower()

    for place in sorted({0, count - 1}):
        tokens, said = ask(place, "red", 16)
        try:
            counted = tokens - ask(place, None)[0] >= FEWEST_IMAGE_TOKENS
        except RequestFailed:
            counted = False
        if not counted and not ("red" in said and "blue" in ask(place, "blue", 16)[1]):
            raise IncompleteError(
                f"Preflight: the server does not seem to show the model the {'first' if place == 0 else 'last'} of "
                f"{count} images: its token count and its answer ignore it. Raise the server's limits on images and "
                "context. If you know that it does, add --no-preflight."
            )


def no_logprobs() -> InputError:
    return InputError(
        "This server returns no log-probabilities, which pronoun prediction needs. Use one that does, such as vLLM, "
        "or run the model without --endpoint."
    )


def check_prefill(client: Client) -> None:
    """The server must list likely tokens, and go on with a reply that we begin in place of opening a new one."""
    turns = [Turn("user", "Repeat this sentence: The quick brown fox jumps over the lazy dog.")]
    try:
        unforced = client.complete(messages(turns), 1, **LOGPROBS)
        if not listed_tokens(unforced):
            raise no_logprobs()
        begun = client.complete(messages(turns, "The"), 1, **LOGPROBS, **PREFILL)
        # One word more is one or two tokens more. Closing that turn and opening another takes at least three.
        if 1 <= begun["usage"]["prompt_tokens"] - unforced["usage"]["prompt_tokens"] <= 2:
            return
        further = client.complete(messages(turns, "The quick brown"), 1, **LOGPROBS, **PREFILL)
        if next(iter(listed_tokens(further)), None) == " fox":
            return
        cause = "it starts a new reply instead"
    except RequestFailed as failure:
        if failure.status not in (400, 422, 501):
            raise
        cause = str(failure)
    raise InputError(
        f"This server cannot continue an assistant turn and give its log-probabilities ({cause}), which pronoun "
        "prediction needs. Use one that can, such as vLLM, or run the model without --endpoint."
    )
