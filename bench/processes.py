"""Runs a command or a function in a fresh interpreter, and measures that process from start to exit."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).parents[1]
SHOWN_CHARACTERS = 3000


@dataclass(frozen=True)
class Measured:
    seconds: float
    gigabytes: float
    """Peak resident memory."""
    output: str
    logged: dict[str, float]
    """Each line of its log, with the second at which it came."""

    def __str__(self) -> str:
        return f"{self.seconds:,.1f} s, {self.gigabytes:.2f} GB"

    def seconds_until(self, start: str) -> float:
        return next(seconds for line, seconds in self.logged.items() if line.startswith(start))


@dataclass(frozen=True)
class Checkout:
    """One version of vlbicle's code. Its processes have an empty cache, unless they are given a folder for one."""

    code: Path
    scratch: Path

    def new_path(self, name: str) -> Path:
        return self.scratch / f"{name}-{secrets.token_hex(4)}"

    def command(self, *arguments: object, cache: Path | None = None, exit_codes: Collection[int] = (0,)) -> Measured:
        return self._measure(["-m", "vlbicle", *map(str, arguments)], cache, exit_codes)

    def call(self, function: Callable[..., object], **arguments: object) -> Any:
        """Return what a function of the benchmark returns. It takes and returns JSON values, and paths as text.

        Nothing large may run in this process, because those that it starts inherit its peak of memory.
        """
        script = (
            f"import json, sys; from {function.__module__} import {function.__name__} as f; "
            "print(json.dumps(f(**json.loads(sys.argv[1]))))"
        )
        called = self._measure(["-c", script, json.dumps(arguments, default=str)], None, (0,))
        return json.loads(called.output.splitlines()[-1])

    def _measure(self, arguments: list[str], cache: Path | None, exit_codes: Collection[int]) -> Measured:
        # Through a link, so that another checkout is timed by this one's benchmark.
        modules = self.scratch / "modules"
        if not modules.exists():
            modules.mkdir(parents=True)
            (modules / "bench").symlink_to(PROJECT / "bench")
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(str, (modules, self.code))),
            "VLBICLE_CACHE": str(cache or self.new_path("cache")),
        }
        # An installed package has its bytecode.
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        command, start = [sys.executable, "-P", *arguments], time.perf_counter()
        with (
            tempfile.TemporaryFile("w+") as output,
            subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, env=environment, text=True) as process,
        ):
            logged = {line: time.perf_counter() - start for line in process.stderr or ()}
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            if os.waitstatus_to_exitcode(status) not in exit_codes:
                raise SystemExit(f"{''.join(logged)[-SHOWN_CHARACTERS:]}\nThis failed: {' '.join(arguments)}")
            output.seek(0)
            peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
            return Measured(seconds, peak / 1e9, output.read(), logged)
