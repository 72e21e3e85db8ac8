"""The files that carry a run's requests to another machine, and its answers back."""

from typing import Annotated, Literal

from pydantic import Field

from vlbicle.spec.definitions import Count, Record, Scoring

RequestFormat = Literal["plain", "openai-batch"]


class TextPart(Record):
    type: Literal["text"] = "text"
    text: str


class ImagePart(Record):
    type: Literal["image"] = "image"
    path: str
    """A JPEG or PNG file that is upright and in RGB, relative to the file of requests."""


class Message(Record):
    role: Literal["system", "user", "assistant"]
    content: list[ImagePart | TextPart]


class PlainRequest(Record):
    """A line of `requests/*.jsonl` in the plain format. It has either `max_new_tokens` or `continuations`."""

    id: str
    messages: list[Message]
    max_new_tokens: Count | None = None
    """Generate a reply of at most this many tokens, by greedy decoding."""
    prefix: str | None = None
    """The start of the reply, after which the continuations are scored."""
    continuations: list[str] | None = None
    scoring: Scoring | None = None
    reply_lead: str | None = None
    """Goes between the generation prompt and the prefix. If absent, what the chat template puts before a reply."""


class PlainAnswer(Record):
    """A line of a file of answers in the plain format."""

    id: str
    output: str | None = None
    """The generated text."""
    logprobs: list[Annotated[list[Annotated[float, Field(le=1e-6)]], Field(min_length=1)]] | None = None
    """For each continuation in turn, the natural-log probability of each of its tokens."""
    cut_off: bool | None = None
    """Whether the reply reached the token limit. Leave it out if that is not known."""
    refused: bool | None = None
    """True if a filter or a refusal withheld the reply."""
    error: str | None = None
    """Why the request failed. It is then asked again."""
    model: str | None = None
    """The model that answered. A run takes answers under one name only."""


class IndexedRequest(Record):
    """A line of `request-index.jsonl`: where the answer to a request belongs, and what is needed to check it."""

    id: str
    setting: str
    k: Count
    seed: Count
    query_id: str
    max_new_tokens: Count
    continuations: Count
    least_prompt_tokens: Count
    """A prompt that was counted at fewer tokens has probably lost pictures or shots."""


class RequestsWritten(Record):
    """What `requests` wrote, and the output of `requests --json`."""

    format_version: Literal[1] = 1
    format: RequestFormat
    files: tuple[str, ...]
    """The files to send. There are none if the sweep lacks nothing."""
    requests: Count
    """The requests in those files."""
    answered: Count
    """The requests of the sweep that were left out because the run has their answers."""
    size_bytes: Count
    """The size of the files, with the images of the plain format."""


class AnswersRead(Record):
    """What `answers` found, and the output of `answers --json`."""

    format_version: Literal[1] = 1
    stored: Count
    """The answers that were new to the run."""
    refused: Count
    """Of those, the replies that a filter or a refusal withheld."""
    cut_off: Count
    """Of those, the replies that reached the token limit."""
    repeated: Count
    """The lines whose answer the run had already."""
    failed: Count
    """The requests that have an error in the files, and still no answer."""
    missing: Count
    """All the requests that the run still lacks, failed or not. At 0 it can be scored."""
    warnings: tuple[str, ...]
    """Why requests failed, and what is doubtful about the answers, each with its place and remedy."""
