"""The commands that write requests to files, and read their answers."""

import shlex
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from rich.filesize import decimal
from typer import Argument, Option

from vlbicle.api import elsewhere
from vlbicle.cli import options as o
from vlbicle.cli.output import as_json, say
from vlbicle.leaderboard.figures import counted


@dataclass(frozen=True)
class RequestOptions:
    model: Annotated[str, Option(help=f"The name of the model that will answer, or a preset: {o.names('models')}.")]
    format: Annotated[str, Option(help="plain, or openai-batch for OpenAI's Batch API and vLLM.")] = "plain"
    revision: Annotated[str | None, Option(help="Your label for the weights that will answer.")] = None
    request_json: Annotated[str | None, Option(help="A JSON object of fields to add to each batch request.")] = None
    max_image_side: Annotated[int | None, Option(help="Shrink the pictures to this many pixels.")] = None
    max_image_bytes: Annotated[int | None, Option(help="Shrink the pictures to this many bytes.")] = None


def requests(
    dataset: o.Dataset,
    out: Annotated[Path, Option(help="The run's folder. The same command writes what it still lacks.")],
    options: RequestOptions,
    sweep: o.SweepOptions,
    json: o.Json = False,
) -> None:
    """Write the requests that a run still lacks to files, to be answered elsewhere."""
    written = elsewhere.requests(dataset=dataset, out=out, **asdict(options), **sweep.sweep())
    run = shlex.quote(str(out))
    if json:
        say(as_json(written))
    elif not written.requests:
        say(f"The sweep lacks nothing, so there are no requests. Next: vlbicle score {run}")
    else:
        say("\n".join(written.files))
        say(
            f"{counted(written.requests, 'request')} in {counted(len(written.files), 'file')}, "
            f"{decimal(written.size_bytes)}; {written.answered:,} answered before. Next: vlbicle answers {run} FILE..."
        )


def answers(
    run: Annotated[Path, Argument(help="The folder that `vlbicle requests` wrote.")],
    files: Annotated[list[Path], Argument(help="JSONL files of plain answers, or a batch's output and error files.")],
    json: o.Json = False,
) -> None:
    """Store the answers to a run's requests, in any order and in any number of parts."""
    read = elsewhere.answers(run, files)
    if json:
        say(as_json(read))
        return
    say(
        f"Stored {counted(read.stored, 'answer')} ({read.refused:,} refused, {read.cut_off:,} cut off); "
        f"{read.repeated:,} repeated, {read.failed:,} failed."
    )
    if read.missing:
        say(f"The run still lacks {read.missing:,}. Read the other parts, or repeat the `vlbicle requests` command.")
    else:
        say(f"The run is complete. Next: vlbicle score {shlex.quote(str(run))}")


COMMANDS = (requests, answers)
