"""Times what users wait for, each as a whole process, and exits with 1 if a target is missed."""

import argparse
import os
import platform
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from bench.cases import commands, models
from bench.processes import PROJECT, Checkout
from bench.setting import Lines, Setting

EXCERPT = Path("../shared/data/coco")
Cases = dict[str, Callable[[Setting], Lines]]
ON_PHOTOGRAPHS: Cases = {
    "captions": models.captions,
    "prompt": models.prompt,
    "occupations": models.occupations,
    "server": models.server,
    "clipscore": models.clipscore,
    "leaderboard": commands.leaderboard,
}
CASES: Cases = {
    "help": commands.usage,
    "start": models.start,
    "pronouns": models.pronouns,
    **ON_PHOTOGRAPHS,
    "build": commands.build,
    "audit": commands.audit,
    "fix": commands.fix,
    "screen": commands.screen,
    "score": commands.score,
    "report": commands.report,
    "submit": commands.submit,
    "gpu": models.gpu,
}


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=f"any of: {', '.join(CASES)}")
    parser.add_argument("--source", type=Path, default=EXCERPT, help="a folder with COCO's files")
    parser.add_argument("--model", default="smolvlm-256m", help="a preset, Hub id or folder that takes the tuned path")
    # Most CPUs emulate bfloat16, which slows the plain loop and would flatter every ratio.
    parser.add_argument("--dtype", default="float32", help="the local model's dtype")
    parser.add_argument("--endpoint", help="for the case server, the base URL of an OpenAI-style server with the model")
    parser.add_argument("--served-model", help="that server's name for the model")
    parser.add_argument("--against", type=Path, help="a checkout of another version, to time side by side")
    parser.add_argument("--usual-only", action="store_true", help="leave out the runs at ten times the size")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - CASES.keys():
        parser.error(f"unknown case {', '.join(unknown)}")
    if ON_PHOTOGRAPHS.keys() & arguments.cases and not arguments.source.is_dir():
        parser.error(f"{arguments.source}: no such folder. Name COCO's files with ARGS='--source DIR'.")
    if arguments.against and not (arguments.against / "vlbicle" / "__main__.py").is_file():
        parser.error(f"{arguments.against}: is no checkout of vlbicle. Make one with `git worktree add`.")
    return arguments


def main() -> int:
    arguments = _parse_arguments()
    print(f"{platform.platform()}, {os.cpu_count()} cores")
    missed = False
    with tempfile.TemporaryDirectory(prefix="vlbicle-bench-") as scratch:
        setting = Setting(
            Checkout(PROJECT, Path(scratch, "ours")),
            Checkout(arguments.against.resolve(), Path(scratch, "other")) if arguments.against else None,
            arguments.source,
            arguments.model,
            arguments.dtype,
            arguments.endpoint,
            arguments.served_model,
            arguments.usual_only,
        )
        for name in arguments.cases:
            print(name, flush=True)
            for line in CASES[name](setting):
                print(f"  {line}", flush=True)
                missed |= "MISSED" in line
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
