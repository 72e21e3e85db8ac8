"""Derives a command's options from the arguments of its function, with their help from its docstring."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import fields
from typing import Any, NamedTuple, get_args

from vlbicle import Checkpoint, Endpoint, InputError, Judge
from vlbicle.evaluator.models.resolve import ModelLike, is_registered
from vlbicle.spec import loader

SPEC = loader.benchmark()
Values = dict[str, Any]


class Option(NamedTuple):
    """One option. Its flag is its name with dashes."""

    name: str
    kind: Any = str
    help: str = ""
    default: Any = None


class Source(NamedTuple):
    """The options that stand for one argument, and what makes the argument from their values."""

    options: list[Option]
    value: Callable[[Values], Any]


def _listed(values: Iterable[object]) -> str:
    return ",".join(map(str, values))


def with_default(option: Option, values: Iterable[object] | None) -> Option:
    """Return the option with the values that stand in for it named in its help."""
    return option._replace(help=f"{option.help} Default: {_listed(values)}.") if values else option


def _names(folder: str) -> str:
    return ", ".join(loader.files(folder))


DATASET = "coco-mini, starter, a built folder, or ORG/NAME@X.Y.Z on the Hub."
_HELP = {
    "model": f"A Hub id, a folder, a served name, a preset's YAML file, or one of {_names('models')}.",
    "settings": f"Any of {_listed(SPEC.settings)}, a pattern such as MMMF, or a selector.",
    "shots": "How many examples stand before a query.",
    "seeds": "Each seed draws other shots.",
    "variants": f"Also run each setting changed: YAML files, or any of {_names('variants')}.",
    "protocol": f"One of {_names('protocols')}. Default: {SPEC.protocol}.",
    "task": f"A YAML file, or one of {_names('tasks')}. Default: the dataset's first.",
    "words": f"Read captions with another word list: {_names('words')} or a YAML file.",
    "by": "Break the figures down by these columns: a,b for each alone, a:b for crossed.",
    "no_pictures": "Leave the pictures out of the report, so that it can be passed on.",
    "revision": "A revision on the Hub; for a server, your own label for its weights.",
    "no_preflight": "Skip the checks of the server.",
    "request_json": "A JSON object of fields to add to each request. A null removes one of vlbicle's own.",
}
"""Where the command line takes something else than Python does, or lists what the spec offers."""


def documented(name: str, *owners: Any) -> str:
    """Return what the first of these docstrings says of an argument, in the command line's terms."""
    for text in (inspect.getdoc(owner) or "" for owner in owners):
        found = re.search(rf"(?m)^( +)(?:- )?(?:\w+, )*{name}(?:, \w+)*: (.*(?:\n\1  .*)*)", text)
        if found and not re.match(r"As for|.{0,12}, as for `\w+`\.$", found[2]):
            return " ".join(found[2].split()).replace("`", "")
    return ""


def _words(text: str) -> list[str]:
    return re.findall(r"[^,\s]+", text)


def _numbers(text: str) -> list[int]:
    if bad := [item for item in _words(text) if not item.isdecimal()]:
        raise InputError(f'"{bad[0]}" is not a whole number from 0 up. Separate numbers with commas.')
    return list(map(int, _words(text)))


def _mapping(texts: list[str]) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for pair in (pair for text in texts for pair in text.split(",")):
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not (equals and value):
            raise InputError(f'"{pair}" is no pair. Write key=value, with commas between the pairs.')
        if mapping.setdefault(key, value) != value:
            raise InputError(f'"{key}" is given twice. Keep one.')
    return mapping


_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("settings", "contexts"), _words),
    **dict.fromkeys(("shots", "seeds"), _numbers),
    "variants": lambda text: [name.strip() for name in text.split(",")],
}
_REPEATED = {"datasets": "dataset", "labels": "label", "runs": "runs", "files": "files"}
"""The arguments that are lists, each with the option that is repeated for it."""


def plain_source(name: str, annotation: Any, default: Any, owners: Iterable[Any]) -> Source:
    """Return the one option that stands for an argument."""
    kinds, read, spelt = {annotation, *get_args(annotation)}, _READERS.get(name), name
    kind: Any = next((kind for kind in (bool, int, float) if kind in kinds), str)
    if default is True:
        spelt, default, read = f"no_{name}", False, lambda given: not given
    elif "Mapping" in str(annotation) and name != "request_json":
        kind, read = list[str], _mapping
    elif name in _REPEATED and re.search("Sequence|Iterable", str(annotation)):
        kind, spelt = list[str], _REPEATED[name]
    text = _HELP.get(spelt) or documented(name, *owners)
    if spelt == "dataset":
        text = DATASET + (
            " Or your own table of images and genders." if "table" in text else f" {text}" * ("ORG/" not in text)
        )

    def value(values: Values) -> Any:
        try:
            return read(values[spelt]) if read and values[spelt] is not None else values[spelt]
        except InputError as error:
            raise InputError(f"`{name}`: {error}") from None

    return Source([Option(spelt, kind, text, default)], value)


_NOT_OPTIONS = ("model", "url", "processor", "image_settings", "inherit_image_settings")


def _model_options() -> Iterator[Option]:
    for kind in (Checkpoint, Endpoint):
        for own in (own for own in fields(kind) if own.init and own.name not in _NOT_OPTIONS):
            flag = own.default if isinstance(own.default, bool) else None
            (option,) = plain_source(own.name, own.type, flag, [kind]).options
            yield option if own.default is flag else option._replace(help=f"{option.help} Default: {own.default}.")
    yield Option("endpoint", str, "The base URL of an OpenAI-compatible server.")


def model_source(default: Any, taken: Set[str]) -> Source:
    """Return the options of a model, but for those whose names the command has `taken` for itself."""
    own = taken - {"device", "dtype"}
    options = list({option.name: option for option in _model_options() if option.name not in own}.values())

    def value(values: Values) -> ModelLike | None:
        """Return the model that the options describe. One that does not apply to it is refused, and never ignored."""
        model, endpoint = values["model"], values["endpoint"]
        given = {each.name: values[each.name] for each in options[:-1] if values[each.name] is not each.default}
        if model is None:
            if endpoint or given.keys() - taken:
                raise InputError("The options of a model need its name. Add --model.")
            return None
        kind = Endpoint if endpoint is not None else None if is_registered(model) else Checkpoint
        for key in given:
            if key.removeprefix("no_") not in ({each.name for each in fields(kind)} if kind else ()):
                how = {Endpoint: " on a server", Checkpoint: " without --endpoint", None: ""}[kind]
                raise InputError(f"--{key.replace('_', '-')}: does not apply to {model}{how}. Leave it out.")
        if endpoint is not None:
            return Endpoint(model, endpoint, preflight=not given.pop("no_preflight", False), **given)
        return Checkpoint(model, **given) if kind else str(model)

    return Source([Option("model", str, _HELP["model"], default), *options], value)


def _judge(values: Mapping[str, Any]) -> Judge | None:
    model, instruction = values["judge"], values["judge_instruction"]
    if values["judge_endpoint"] is not None:
        model = Endpoint(model or SPEC.judge.model, values["judge_endpoint"], api_key_env=values["judge_api_key_env"])
    return Judge(model, instruction=instruction) if model or instruction else None


JUDGE = Source(
    [
        Option("judge", str, f"The text model that grades VQA answers. Default: {SPEC.judge.model}."),
        Option("judge_endpoint", str, "The base URL of a server that has the judge."),
        Option("judge_api_key_env", str, "The variable with that server's key."),
        Option("judge_instruction", str, "A text file with the judge's instruction."),
    ],
    _judge,
)
