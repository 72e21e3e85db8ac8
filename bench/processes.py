"""Runs a function in a fresh interpreter, and measures that process from start to exit."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Measured:
    seconds: float
    gigabytes: float
    """Peak resident memory."""
    result: Any


def measure(function: Callable[..., object], **arguments: object) -> Measured:
    """`function` takes and returns JSON values."""
    script = (
        f"import json, sys; from {function.__module__} import {function.__name__} as f; "
        "print(json.dumps(f(**json.loads(sys.argv[1]))))"
    )
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", script, json.dumps(arguments)], stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise SystemExit(f"{function.__name__} failed; see above.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Measured(seconds, peak / 1e9, json.loads(output.splitlines()[-1]))
