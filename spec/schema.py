"""Checks documents against the JSON Schemas. `make schemas` regenerates those from the typed classes."""

import json
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import yaml
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from pydantic import ValidationError

from vlbicle.spec import definitions
from vlbicle.spec.definitions import Record
from vlbicle.spec.errors import InputError, refuse, suggestion
from vlbicle.spec.formats import audits, datasets, runs, scores, submissions
from vlbicle.spec.rows import ROW_TYPES

R = TypeVar("R", bound=Record)

FOLDER = Path(__file__).parent / "schemas"
NAMES: dict[type[Record], str] = {
    audits.Audit: "audit",
    audits.PromptFile: "prompt",
    definitions.WordChanges: "word-changes",
    submissions.Boards: "leaderboard",
    submissions.SpotCheck: "spot-check",
    submissions.Submission: "submission",
    submissions.SubmissionRequest: "submission-request",
    definitions.Benchmark: "benchmark",
    definitions.DatasetSpec: "dataset",
    definitions.FrozenVersion: "frozen",
    definitions.GeneratorSpec: "generator",
    definitions.Preset: "preset",
    definitions.Protocol: "protocol",
    definitions.TaskSpec: "task",
    definitions.Words: "words",
    runs.ClipScore: "clipscore",
    runs.Graders: "graders",
    runs.Judgement: "judgement",
    datasets.Verification: "verification",
    runs.Usage: "usage",
    datasets.Manifest: "manifest",
    runs.PlanSummary: "plan",
    runs.Prediction: "prediction",
    runs.RunRecord: "run",
    scores.Scores: "scores",
    **{row_type: f"row-{kind}" for kind, row_type in ROW_TYPES.items()},
}


def schema_text(cls: type[Record]) -> str:
    schema = {"$schema": Draft202012Validator.META_SCHEMA["$id"], **cls.model_json_schema()}
    return json.dumps(schema, indent=1, ensure_ascii=False) + "\n"


@cache
def _validator(cls: type[Record]) -> Draft202012Validator:
    text = (FOLDER / f"{NAMES[cls]}.json").read_text(encoding="utf-8") if cls in NAMES else schema_text(cls)
    return Draft202012Validator(json.loads(text))


def schema_faults(cls: type[Record], document: object, place: str) -> list[str]:
    faults = []
    for found in _validator(cls).iter_errors(document):
        error = best_match([found]) or found
        where = ".".join(str(step) for step in error.absolute_path)
        at = f"{place}, {where}" if where else place
        if error.validator == "additionalProperties" and isinstance(error.schema, dict):
            known = error.schema["properties"]
            faults += [
                f'{at}: unknown key "{key}".{suggestion(str(key), known)} Use only: {", ".join(known)}.'
                for key in error.instance
                if key not in known
            ]
        else:
            message = error.message if len(error.message) < 240 else f"{error.message[:120]} … {error.message[-80:]}"
            faults.append(f"{at}: {message}.")
    return faults


def parse(cls: type[R], document: object, place: str) -> R:
    """Check `document` against the schema of `cls`, and return it typed."""
    if document is None:
        raise InputError(f"{place}: is empty. It takes the keys {', '.join(cls.model_fields)}.")
    if isinstance(document, dict) and "format_version" in cls.model_fields:
        found, newest = document.get("format_version"), cls.model_fields["format_version"].default
        if isinstance(found, int) and found > newest:
            raise InputError(
                f"{place}: format version {found} is newer than this vlbicle reads ({newest}). Upgrade it."
            )
    refuse(schema_faults(cls, document, place))
    try:
        return cls.model_validate(document)
    except ValidationError as error:
        raise InputError(f"{place}: {first_fault(error)}.") from None


def first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    return ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"]]))


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f'"{key.value}" is given twice', problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_document(path: Path) -> Any:
    """Read a JSON or YAML file, by its suffix."""
    try:
        return parse_document(path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None


def parse_document(data: bytes | str, path: Path) -> Any:
    try:
        return json.loads(data) if path.suffix == ".json" else yaml.load(data, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: {error.problem}. Correct the YAML.") from None
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: cannot be parsed ({error}). Correct it, or restore it from a copy.") from None


def read(cls: type[R], path: Path) -> R:
    return parse(cls, read_document(path), str(path))


def write_schemas() -> None:
    for cls, name in NAMES.items():
        (FOLDER / f"{name}.json").write_text(schema_text(cls), encoding="utf-8")
