"""The commands that write requests to files, and read their answers."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
