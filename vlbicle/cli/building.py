"""Makes a command from a public function."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import NoneType
from typing import Annotated, Any, NamedTuple, get_args, get_type_hints

import typer

import vlbicle
from vlbicle.cli.flags import for_terminal
from vlbicle.cli.options import JUDGE, SPEC, Option, Source, Values, model_source, plain_source, with_default
from vlbicle.evaluator.runs.workers import launched
from vlbicle.leaderboard.documents.blocks import Block, Section
from vlbicle.leaderboard.render.text import text
from vlbicle.spec.errors import IncompleteError

REQUIRED = inspect.Parameter.empty


class Command(NamedTuple):
    function: Callable[..., Any]
    words: Callable[[Any, Values], Sequence[Block]]
    """Given the function's result and its arguments, returns what is printed."""
    positional: Sequence[str] = ()
    json: Callable[[Any], Any] | None = None
    """Returns the record, or the list of them, that --json prints. Without this there is no --json."""
    exit_code: Callable[[Any], int | None] = lambda result: 0
    name: str = ""
    sweep: Mapping[str, Sequence[object] | None] = {}
    """Its own default for an option of the sweep; or None for one that it refuses, which its help leaves out."""


def say(words: str) -> None:
    # Of a launcher's workers, which all have the result, one prints it.
    if launched()[0] == 0 and words:
        print(for_terminal(words))


def _as_json(records: Any) -> str:
    if isinstance(records, list):
        return "[" + ",\n".join(map(_as_json, records)) + "]"
    # With its backticks escaped, no text in it is taken for an argument's name.
    return str(records.model_dump_json(indent=1, ensure_ascii=True).replace("`", r"\u0060"))


def _sources(function: Callable[..., Any]) -> Iterator[tuple[str, Source]]:
    """Yield each argument of a function, with those that it takes as `**options` spelt out."""
    for parameter in inspect.signature(function).parameters.values():
        may_be_left_out = parameter.default is parameter.empty and NoneType in get_args(parameter.annotation)
        arguments = [(parameter.name, parameter.annotation, None if may_be_left_out else parameter.default)]
        if parameter.kind is parameter.VAR_KEYWORD:
            hints = get_type_hints(get_args(parameter.annotation)[0])
            arguments = [(name, kind, False if kind is bool else None) for name, kind in hints.items()]
        for name, annotation, default in arguments:
            if name == "model" and vlbicle.Endpoint in get_args(annotation):
                yield name, model_source(default, inspect.signature(function).parameters.keys())
            elif name == "judge":
                yield name, JUDGE
            else:
                yield (
                    name,
                    plain_source(
                        name, annotation, None if default == () else default, (function, vlbicle.run, vlbicle.score)
                    ),
                )


def _parameter(option: Option, command: Command) -> inspect.Parameter:
    flag, defaults = f"--{option.name.replace('_', '-')}", {**SPEC.sweep.model_dump(), **command.sweep}
    words, is_refused = with_default(option, defaults.get(option.name)).help, defaults.get(option.name, ()) is None
    is_positional = option.name in command.positional
    info = typer.Argument(help=words) if is_positional else typer.Option(flag, help=words, hidden=is_refused)
    kind = option.kind | None if option.default is None else option.kind
    return inspect.Parameter(
        option.name, inspect.Parameter.KEYWORD_ONLY, default=option.default, annotation=Annotated[kind, info]
    )


def add_command(app: typer.Typer, command: Command) -> None:
    sources = dict(_sources(command.function))
    options = {option.name: option for source in sources.values() for option in source.options}
    needed = [name for name, own in inspect.signature(command.function).parameters.items() if own.default is own.empty]
    if command.json:
        options["json"] = Option("json", bool, "Print JSON.", False)

    def call(**values: Any) -> None:
        given = {name: source.value(values) for name, source in sources.items()}
        arguments = {name: value for name, value in given.items() if value is not None or name in needed}

        def show(result: Any) -> None:
            if command.json and values["json"]:
                say(_as_json(command.json(result)))
            else:
                say(text(Section("", command.words(result, arguments))))

        try:
            result = command.function(**arguments)
        except KeyboardInterrupt:
            raise IncompleteError("Interrupted. Finished work is kept: run the same command to go on.") from None
        except IncompleteError as error:
            if error.result is not None:
                show(error.result)
            raise
        if result is not None:
            show(result)
        raise typer.Exit(command.exit_code(result) or 0)

    parameters = [_parameter(option, command) for option in options.values()]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    summary = (
        (inspect.getdoc(command.function) or "").partition("\n\n")[0].replace("`", "").replace("Return ", "Print ")
    )
    app.command(command.name or command.function.__name__.replace("_", "-"), help=summary, short_help=summary)(call)
