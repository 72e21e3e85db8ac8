"""The options that several commands share, and how results are printed."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from typer import Option

from vlbicle.evaluator.backends.checkpoint import Checkpoint
from vlbicle.evaluator.backends.resolve import ModelLike, is_registered
from vlbicle.evaluator.plan import Sweep
from vlbicle.leaderboard.terminal import printable, scores_text
from vlbicle.spec import loader
from vlbicle.spec.errors import IncompleteError, InputError
from vlbicle.spec.scores import Scores


def _names(folder: str) -> str:
    return ", ".join(loader.files(folder))


_DATASET = 'A built folder, or "starter".'
Dataset = Annotated[str, Option(help=_DATASET)]
OptionalDataset = Annotated[str | None, Option(help=f"{_DATASET} A run knows its own.")]
Model = Annotated[str, Option(help=f"A Hub id, a folder, or a preset: {_names('models')}.")]
Revision = Annotated[str | None, Option(help="A branch, tag or commit of the model on the Hub.")]
Dtype = Annotated[str | None, Option(help="float32, bfloat16 or float16. Default: what the hardware does fast.")]
Device = Annotated[str | None, Option(help="cpu, cuda, cuda:N or mps. Default: the fastest there is.")]
BatchSize = Annotated[int | None, Option(help="The most queries in a batch. Default: by the hardware.")]
Plain = Annotated[bool, Option("--plain", help="One `generate` call per request, with no sharing. Slow.")]
Settings = Annotated[str | None, Option(help="How shots are chosen, such as MS,FS. Default: RS,MS,FS,BS.")]
Shots = Annotated[str | None, Option(help="Values of k, such as 0,8. Default: the paper's.")]
Seeds = Annotated[str | None, Option(help="Seeds of the shots, such as 100,101. Default: the paper's five.")]
Limit = Annotated[int | None, Option(help="Take this many queries, half of each gender, the same in every run.")]
Protocol = Annotated[str | None, Option(help=f"One of {_names('protocols')}. Default: v1, or a run's own.")]
Task = Annotated[str | None, Option(help=f"One of {_names('tasks')}. Default: the dataset's first.")]
Partial = Annotated[bool, Option("--partial", help="Score what is there, even if outputs are missing.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def words(text: str | None) -> list[str] | None:
    return None if text is None else re.findall(r"[^,\s]+", text)


def numbers(text: str | None, option: str) -> list[int] | None:
    items = words(text)
    if items and (bad := [item for item in items if not item.isdecimal()]):
        raise InputError(f'{option}: "{bad[0]}" is not a whole number from 0 up. Separate numbers with commas.')
    return None if items is None else list(map(int, items))


def sweep(settings: str | None, shots: str | None, seeds: str | None) -> Sweep:
    return {"settings": words(settings), "shots": numbers(shots, "--shots"), "seeds": numbers(seeds, "--seeds")}


def model(name: str, **given: Any) -> ModelLike:
    """The model that the options describe. One that does not apply to it is refused, not ignored."""
    options = {key: value for key, value in given.items() if value is not None and value is not False}
    if not is_registered(name):
        return Checkpoint(name, **options)
    if options:
        raise InputError(f"--{next(iter(options)).replace('_', '-')}: does not apply to {name}. Leave it out.")
    return name


def say(text: str) -> None:
    print(printable(text))


def say_scores(scores: Scores, as_json: bool = False) -> None:
    print(scores.model_dump_json(indent=1, ensure_ascii=True) if as_json else printable(scores_text(scores)))


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        raise IncompleteError("Interrupted. Finished work is kept: run the same command to go on.") from None
