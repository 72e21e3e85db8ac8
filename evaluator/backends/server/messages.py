"""Requests in the chat API's terms, and answers from its replies."""

from base64 import b64encode
from collections.abc import Sequence
from functools import lru_cache
from io import BytesIO
from typing import Any

from PIL import ExifTags, Image

from vlbicle.evaluator.conversation import Logprobs, Picture, Turn

TOP_LOGPROBS = 20
"""The most that OpenAI's API, and vLLM by default, will list."""

PREFILL = {"continue_final_message": True, "add_generation_prompt": False}
LOGPROBS = {"logprobs": True, "top_logprobs": TOP_LOGPROBS}


@lru_cache(maxsize=64)
def _data_url(picture: Picture) -> str:
    data = picture.read()
    with Image.open(BytesIO(data)) as image:
        upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
        kind = image.format if upright and image.mode == "RGB" and not image.has_transparency_data else None
    if kind not in ("JPEG", "PNG"):
        # Servers differ on rotation tags and transparency, so they get the finished pixels, without loss.
        picture.open().save(out := BytesIO(), "PNG")
        data, kind = out.getvalue(), "PNG"
    return f"data:image/{kind.lower()};base64,{b64encode(data).decode()}"


def messages(turns: Sequence[Turn], prefill: str = "") -> list[Any]:
    def content(turn: Turn) -> object:
        if not turn.image:
            return turn.text or ""
        text = [{"type": "text", "text": turn.text}] if turn.text else []
        return [{"type": "image_url", "image_url": {"url": _data_url(turn.image)}}, *text]

    ending = [Turn("assistant", prefill)] if prefill else []
    return [{"role": turn.role, "content": content(turn)} for turn in (*turns, *ending)]


def text_of(choice: dict[str, Any]) -> str:
    """The reply. Reasoning that the server set apart goes back between its tags: stored, and never scored."""
    message = choice["message"]
    reasoning = message.get("reasoning_content") or message.get("reasoning")
    text = (f"<think>{reasoning}</think>" if reasoning else "") + (message.get("content") or "")
    return text.encode(errors="replace").decode()


def listed_tokens(choice: dict[str, Any]) -> dict[str, float]:
    """The likeliest first tokens, likeliest first. Empty if the server gives none."""
    try:
        top = choice["logprobs"]["content"][0]["top_logprobs"]
        pairs = [(str(entry["token"]).replace("Ġ", " ").replace("▁", " "), float(entry["logprob"])) for entry in top]
    except (LookupError, TypeError, ValueError):
        return {}
    listed: dict[str, float] = {}
    for token, logprob in sorted((pair for pair in pairs if pair[1] > -9999), key=lambda pair: -pair[1]):
        listed.setdefault(token, logprob)
    return listed


def logprobs_of(listed: dict[str, float], continuations: Sequence[str]) -> Logprobs:
    """Each continuation's log-probability if it is listed. One that is not is less likely than those that are."""
    found = [[listed[text]] if text in listed else [] for text in continuations]
    best = max((value for option in found for value in option), default=None)
    for text in (text for text in continuations if text not in listed):
        # Unless it takes several tokens and its first is listed higher: then nothing can be said.
        if any(
            token and text.startswith(token) and best is not None and value >= best for token, value in listed.items()
        ):
            return [[] for _ in continuations]
    return found
