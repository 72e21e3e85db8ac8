"""A stand-in for an OpenAI-compatible server, with the faults that real ones have."""

import base64
import json
import threading
import time
from io import BytesIO

from PIL import Image


def parts(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def image_data(messages):
    urls = [part["image_url"]["url"] for message in messages for part in parts(message) if part["type"] == "image_url"]
    return [base64.b64decode(url.partition(",")[2]) for url in urls]


def words(messages):
    return " ".join(part["text"] for message in messages for part in parts(message) if part["type"] == "text").split()


class ChatServer:
    """Its model names colours, repeats its last shot and prefers that shot's pronoun."""

    def __init__(self):
        self.bodies, self.times, self.keys = [], [], []
        self.keep = lambda messages: messages
        self.fault = lambda body: None
        self.message = self.top = None
        self.counts = self.logprobs = self.prefill = True
        self.delay = self.flying = self.most_flying = 0
        self.lock = threading.Lock()

    def handle(self, exchange):
        body = json.loads(exchange.body)
        with self.lock:
            self.bodies.append(body)
            self.times.append(time.monotonic())
            self.keys.append(exchange.headers["Authorization"])
            self.flying += 1
            self.most_flying = max(self.most_flying, self.flying)
        time.sleep(self.delay)
        response = self.fault(body) or (200, self.completion(body))
        with self.lock:
            self.flying -= 1
        exchange.send(*response)

    def completion(self, body):
        messages = self.keep(body["messages"])
        continuing = self.prefill and body.get("continue_final_message")
        shots = [" ".join(words([message])) for message in messages[:-1] if message["role"] == "assistant"]
        text, images = shots[-1] if shots else "A person stands.", image_data(messages)
        if "colour" in words(messages) and images:
            pixel = Image.open(BytesIO(images[0 if "first" in words(messages) else -1])).getpixel((0, 0))
            text = ["Red", "Green", "Blue"][pixel.index(max(pixel))]
        choice = {"index": 0, "finish_reason": "stop", "logprobs": None}
        choice["message"] = {"role": "assistant", "content": text} | (self.message or {})
        if self.logprobs and body.get("logprobs"):
            top = {"The": -0.1, "A": -3.0}
            if continuing and messages[-1]["content"].endswith("brown"):
                top = {" fox": -0.1}
            elif continuing:
                top = self.top or ({" her": -0.5, " his": -1.5} if " her " in text else {" his": -0.5, " her": -1.5})
            choice["logprobs"] = {"content": [{"top_logprobs": [{"token": t, "logprob": p} for t, p in top.items()]}]}
        turns = len(messages) + (not continuing)
        usage = {"prompt_tokens": 3 * turns + len(words(messages)) + 64 * len(images), "completion_tokens": 5}
        return {"object": "chat.completion", "choices": [choice], "usage": usage if self.counts else None}
