"""The command that writes results for use elsewhere."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vlbicle.api import exporting
from vlbicle.cli import options as o
from vlbicle.cli.output import say


def export(
    runs: Annotated[list[Path], Argument(help="Anything that `score` reads.")],
    out: Annotated[
        Path,
        Option(help="The file: .csv, .parquet or .jsonl per reply; .tex or .md tables; a .pdf, .svg or .png figure."),
    ],
    reading: o.ReadingOptions,
    dataset: o.OptionalDataset = None,
    format: Annotated[
        str | None, Option(help=f"{exporting.HUB} (.yaml) or {exporting.EVERY_EVAL_EVER} (.json). Default: by suffix.")
    ] = None,
    label: Annotated[list[str] | None, Option(help="What to call a run; once for each. Default: its model.")] = None,
    attributes: Annotated[Path | None, Option(help="A table whose columns are joined to each reply by id.")] = None,
    hub_dataset: Annotated[str | None, Option(help="The dataset's ORG/NAME on the Hub. Default: the run's.")] = None,
    organization: Annotated[str | None, Option(help="For Every Eval Ever: who provides the results.")] = None,
    relationship: Annotated[
        str | None, Option(help="Theirs to the model: first_party, third_party, collaborative, or other (default).")
    ] = None,
) -> None:
    """Write results as a table, a figure, or a file for a registry of results."""
    path = exporting.export(
        runs,
        out,
        dataset,
        format=format,
        labels=label,
        attributes=attributes,
        hub_dataset=hub_dataset,
        organization=organization,
        relationship=relationship,
        **reading.reading(),
    )
    say(f"Export: {path}")


COMMANDS = (export,)
