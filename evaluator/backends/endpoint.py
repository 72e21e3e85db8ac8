"""A model behind an OpenAI-compatible server."""

from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import ClassVar
from urllib.parse import urlsplit

from vlbicle.evaluator.backends.base import Backend
from vlbicle.spec import loader
from vlbicle.spec.digest import digest
from vlbicle.spec.errors import InputError
from vlbicle.spec.formats.runs import ModelIdentity


@dataclass(frozen=True)
class Endpoint:
    """A served model's name, or a preset, with the server's base URL."""

    model: str
    url: str = field(repr=False)
    _: KW_ONLY
    revision: str | None = None
    """Your own label for the served weights. Without one, a run is tied to its URL."""
    api_key_env: str = "OPENAI_API_KEY"
    """The environment variable that holds the key."""
    concurrency: int = 8
    timeout: float = 300
    """Seconds to wait for one reply."""
    retries: int = 4
    max_requests: int | None = None
    """Stop after this many, retries and preflight included."""
    preflight: bool = True
    scores_phrases: ClassVar[bool] = False

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            sound = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
        except ValueError:
            sound = False
        if not sound:
            raise InputError(
                "--endpoint: not an http or https address. Give the base URL, such as http://127.0.0.1:8000/v1."
            )
        if parts.username or parts.password or parts.query:
            raise InputError(
                f"--endpoint: the address holds a login or a query. Put the key in {self.api_key_env} instead."
            )
        if self.concurrency < 1 or self.timeout <= 0 or self.retries < 0 or (self.max_requests or 0) < 0:
            raise InputError(
                "--concurrency and --timeout must be above 0, and --retries and --max-requests not below it."
            )

    @property
    def base_url(self) -> str:
        return self.url.rstrip("/").removesuffix("/chat/completions")

    def identity(self) -> ModelIdentity:
        preset = loader.preset_or_plain(self.model)
        # A server does not say which weights it holds. Two of them can serve different ones under one name.
        revision = self.revision or f"url-{digest(self.base_url)[:8]}"
        return ModelIdentity(
            name=preset.checkpoint, revision=revision, reply_lead=preset.reply_lead, system=preset.system, served=True
        )

    def load(self) -> Backend:
        return self._backend

    def unload(self) -> None:
        """Nothing is held here."""

    @cached_property
    def _backend(self) -> Backend:
        from vlbicle.evaluator.backends.server.path import ServerPath

        return ServerPath(self, loader.preset_or_plain(self.model))
