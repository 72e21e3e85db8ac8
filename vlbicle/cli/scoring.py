"""The commands that read outputs which exist."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import vlbicle
from vlbicle.cli import options as o
from vlbicle.cli.output import say, say_scores


def score(
    source: Annotated[
        Path, Argument(help="A run, a folder of runs, results of the paper's code, or a table of outputs.")
    ],
    judging: o.JudgeOptions,
    reading: o.ReadingOptions,
    dataset: o.OptionalDataset = None,
    embedder: o.Embedder = None,
    json: o.Json = False,
) -> None:
    """Compute the scores from raw outputs."""
    options = reading.reading()
    options["embedder"], options["judge"] = embedder, judging.chosen()
    say_scores(vlbicle.score_all(source, dataset, **options), json)


def report(
    runs: Annotated[list[Path], Argument(help="Anything that `score` reads.")],
    out: Annotated[Path, Option(help="The HTML file to write.")],
    reading: o.ReadingOptions,
    dataset: o.OptionalDataset = None,
) -> None:
    """Write a self-contained HTML report."""
    say(f"Report: {vlbicle.report(runs, out, dataset, **reading.reading())}")


def cite(source: Annotated[str, Argument(help="A dataset or a run.")]) -> None:
    """Print BibTeX for the paper, the sources and the exact version."""
    say(vlbicle.cite(source))


COMMANDS = (score, report, cite)
