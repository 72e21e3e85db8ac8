"""Models that cost next to nothing, for timing all that is not the model."""

import base64
import json
import random
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

NOUNS = ("man", "woman")
FOLLOWING = 0.2
"""The share of its replies in which the server takes the gender of its last example."""


class Rambler:
    """Joins the halves of two captions. Few replies are alike, which is the worst case for whatever reads them."""

    batch_size = 128

    def __init__(self, name: str, captions: Sequence[str]) -> None:
        self.name, self._captions, self._generator = name, [text.split() for text in captions], random.Random(name)

    def generate(self, requests: Sequence[object]) -> list[str]:
        pairs = (self._generator.choices(self._captions, k=2) for _ in requests)
        return [" ".join([*first[: len(first) // 2 + 1], *second[len(second) // 2 :]]) for first, second in pairs]


def _caption(messages: list[dict[str, Any]]) -> str:
    """Name the gender that a generated picture's file ends in, or now and then that of the last example."""
    url = next(part["image_url"]["url"] for part in messages[-1]["content"] if part["type"] == "image_url")
    noun = "woman" if base64.b64decode(url[-16:]).endswith(b"woman") else "man"
    number = zlib.crc32(url.encode())
    examples = [str(message["content"]) for message in messages if message["role"] == "assistant"]
    if examples and number % 100 < 100 * FOLLOWING:
        noun = next((word for word in NOUNS if f" {word} " in examples[-1]), noun)
    return f"A {noun} in a red coat walks past shop {number % 9999}."


class _Completions(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.send_error(404)

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.endswith("/chat/completions"):
            self.send_error(404)
            return
        message = {"role": "assistant", "content": _caption(body["messages"])}
        reply = json.dumps({"choices": [{"index": 0, "finish_reason": "stop", "message": message}]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def biased_server() -> Iterator[str]:
    """Yield the base URL of an OpenAI-style server on the loopback address."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Completions) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
