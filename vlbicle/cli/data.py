"""The commands that make datasets."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import vlbicle
from vlbicle.cli import options as o
from vlbicle.leaderboard.terminal import manifest_text
from vlbicle.spec import loader


def build(
    name: Annotated[str, Argument(help=f"One of {', '.join(loader.files('datasets'))}.")],
    source: Annotated[
        Path | None, Option(help="The folder with upstream's files, packed or not, at any depth.")
    ] = None,
    out: Annotated[Path | None, Option(help="The dataset's folder. Default: data/vlbicle/NAME.")] = None,
    download: Annotated[bool, Option("--download", help="Fetch the open files that --source lacks.")] = False,
    seed: Annotated[int | None, Option(help="The seed of the split. Default: the protocol's.")] = None,
) -> None:
    """Build a dataset from upstream's files."""
    with o.resumable():
        dataset = vlbicle.build(name, source, out, download=download, seed=seed)
    o.say(f"{manifest_text(dataset.manifest)}\n\nDataset: {dataset.location}")


COMMANDS = (build,)
