"""One chat completion, with retries, a cap on requests and a count of tokens."""

import os
import random
import re
import threading
from collections import Counter
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import openai

from vlbicle.evaluator.backends.endpoint import Endpoint
from vlbicle.spec.errors import IncompleteError

FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 600


class RequestFailed(Exception):
    """This request has no answer, though others may."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Client:
    def __init__(self, endpoint: Endpoint, model: str) -> None:
        self._endpoint, self._model = endpoint, model
        self._key = os.environ.get(endpoint.api_key_env, "").strip()
        # Retries are made here and not by the library, so that each one counts against the cap.
        self._client = openai.OpenAI(
            base_url=endpoint.base_url, api_key=self._key or "none", timeout=endpoint.timeout, max_retries=0
        )
        self._length_field = "max_tokens"
        self._lock = threading.Lock()
        self._sent = 0
        self.spent: Counter[str] = Counter()
        self.stopping = threading.Event()

    def complete(self, messages: list[Any], most: int, **extra: object) -> dict[str, Any]:
        """The first choice, with the reply's `usage` added."""
        failures = 0
        while True:
            length_field, asked_pause = self._length_field, None
            try:
                return self._send(messages, {length_field: most, **extra})
            except openai.APIStatusError as error:
                failure = RequestFailed(
                    f"status {error.status_code}: {self._redacted(error.response.text)}", error.status_code
                )
                if (
                    error.status_code == 400
                    and length_field == "max_tokens"
                    and "max_completion_tokens" in error.response.text
                    and "unsupported" in error.response.text.lower()
                ):
                    self._length_field = "max_completion_tokens"
                    continue
                self._stop_if_hopeless(failure)
                if error.status_code < 500 and error.status_code not in (408, 409, 429):
                    raise failure from None
                asked_pause = _retry_after(error.response.headers.get("Retry-After"))
            except openai.APITimeoutError:
                failure = RequestFailed(f"no reply in {self._endpoint.timeout:g} seconds")
            except openai.APIConnectionError:
                failure = RequestFailed("the connection failed")
            except RequestFailed as malformed:
                failure = malformed
            pause = FIRST_PAUSE_SECONDS * 2**failures * random.uniform(1, 1.25) if asked_pause is None else asked_pause
            failures += 1
            if failures > self._endpoint.retries or pause > LONGEST_PAUSE_SECONDS or self.stopping.wait(pause):
                raise failure

    def _send(self, messages: list[Any], body: dict[str, object]) -> dict[str, Any]:
        with self._lock:
            if self._endpoint.max_requests is not None and self._sent >= self._endpoint.max_requests:
                raise IncompleteError(
                    f"Stopped at the cap of {self._sent:,} requests. Finished outputs are kept: run the same "
                    "command to go on."
                )
            self._sent += 1
            self.spent["requests"] += 1
        raw = self._client.chat.completions.with_raw_response.create(
            model=self._model, messages=messages, temperature=0, extra_body=body
        )
        try:
            reply = raw.http_response.json()
            choice, usage = dict(reply["choices"][0]), dict(reply.get("usage") or {})
            counts = {name: int(usage.get(name) or 0) for name in ("prompt_tokens", "completion_tokens")}
            sound = isinstance(choice["message"].get("content"), str | None) and choice.get("finish_reason") not in (
                "error",
                "abort",
            )
        except (ValueError, LookupError, TypeError, AttributeError):
            sound = False
        if not sound:
            raise RequestFailed(f"not a chat completion: {self._redacted(raw.http_response.text)}")
        with self._lock:
            self.spent.update(counts)
        if choice.get("finish_reason") == "content_filter":
            raise RequestFailed("the server's content filter withheld the reply", 400)
        return choice | {"usage": counts}

    def _stop_if_hopeless(self, failure: RequestFailed) -> None:
        remedies = {
            401: f"Check the key in {self._endpoint.api_key_env}.",
            403: f"Check that the key in {self._endpoint.api_key_env} may use this model.",
            404: "Check --model against the server's list, and that --endpoint is the base URL, mostly ending in /v1.",
        }
        if failure.status in remedies:
            raise IncompleteError(f"{self._endpoint.base_url}: {failure}. {remedies[failure.status]}")

    def _redacted(self, text: str) -> str:
        """Servers quote what they were sent, keys and images included."""
        text = text.replace(self._key, "[key]") if self._key else text
        return " ".join(re.sub(r"base64,[\w+/=]+", "…", text).split())[:300]


def _retry_after(header: str | None) -> float | None:
    if header is None:
        return None
    try:
        if re.fullmatch(r"\d+(\.\d+)?", header):
            return float(header)
        return max(0.0, (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds())
    except (ValueError, TypeError):
        return None
