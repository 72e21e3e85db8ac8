"""The command that writes results for use elsewhere."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
