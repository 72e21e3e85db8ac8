"""The `vlbicle` command."""

import gc
import io
import logging
import sys
import traceback
from typing import Annotated

import typer

from vlbicle import __version__
from vlbicle.cli.flags import RUNNING_COMMAND, for_terminal
from vlbicle.cli.overview import Overview
from vlbicle.common.collector import collecting_rarely
from vlbicle.common.packages import explain_missing_packages
from vlbicle.spec.errors import IncompleteError, VlbicleError

app = typer.Typer(
    cls=Overview,
    epilog="Start with `vlbicle demo`. `vlbicle COMMAND --help` lists a command's options.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    """Measure, explain and mend the gender bias of vision-language models."""
    RUNNING_COMMAND.set(str(context.invoked_subcommand))


class _ToStderr(logging.Handler):
    """Prints log messages to whatever stderr is at the time, because a progress bar replaces it while it is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        label = "Warning: " if record.levelno >= logging.WARNING else ""
        print(label + for_terminal(record.getMessage()), file=sys.stderr)


def main(args: list[str] | None = None) -> None:
    """Run the command line, and exit with the code that stands for its outcome."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    logger = logging.getLogger("vlbicle")
    logger.handlers, logger.propagate = [_ToStderr()], False
    logger.setLevel(logging.INFO)
    try:
        with explain_missing_packages(), collecting_rarely():
            app(args, prog_name="vlbicle")
    except VlbicleError as error:
        print(f"Error: {for_terminal(str(error))}", file=sys.stderr)
        sys.exit(error.exit_code)
    except Exception:
        # Python would exit with 1, which stands for a failed audit.
        traceback.print_exc()
        print("Error: vlbicle broke off. Finished work is kept; please report the trace above.", file=sys.stderr)
        sys.exit(IncompleteError.exit_code)
    finally:
        logger.handlers, logger.propagate = [], True
        if args is None:
            # The process ends here, and Python would search every object for cycles several times on its way out.
            gc.freeze()
