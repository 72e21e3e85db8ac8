"""Loads the benchmark's YAML files as typed objects."""

import shlex
import unicodedata
from functools import cache
from pathlib import Path
from typing import Any

from vlbicle.spec.definitions import (
    Benchmark,
    DatasetSpec,
    FrozenVersion,
    GeneratorSpec,
    Preset,
    Protocol,
    TaskSpec,
    WordChanges,
    Words,
)
from vlbicle.spec.errors import choose
from vlbicle.spec.schema import parse, read, read_document

ROOT = Path(__file__).parent


def files(folder: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted((ROOT / folder).glob("*.yaml"), key=lambda path: path.stem)}


@cache
def benchmark() -> Benchmark:
    return read(Benchmark, ROOT / "benchmark.yaml")


@cache
def dataset_spec(name: str) -> DatasetSpec:
    return read(DatasetSpec, choose(name, files("datasets"), "dataset"))


def known_dataset(name: str) -> DatasetSpec | None:
    """None for rows that no spec describes, such as someone's own labels."""
    return dataset_spec(name) if name in files("datasets") else None


@cache
def task_spec(name: str) -> TaskSpec:
    return read(TaskSpec, choose(name, files("tasks"), "task"))


@cache
def preset(name: str) -> Preset:
    return read(Preset, choose(name, files("models"), "preset"))


def preset_or_plain(model: str) -> Preset:
    return preset(model) if model in files("models") else Preset(name=model, checkpoint=model)


def serve_command(model: Preset) -> str:
    return (model.serve or "").replace("{template}", shlex.quote(str(ROOT / "models" / f"{model.name}.jinja")))


@cache
def generator(name: str) -> GeneratorSpec:
    return read(GeneratorSpec, choose(name, files("generators"), "generator"))


@cache
def frozen(version: str) -> FrozenVersion:
    return read(FrozenVersion, choose(version, files("frozen"), "frozen version"))


@cache
def words(name: str | None = None) -> Words:
    path = choose(name or benchmark().words, files("words"), "word list")
    document = read_document(path)
    return (
        changed_words(parse(WordChanges, document, str(path)), path.stem)
        if "extends" in document
        else read(Words, path)
    )


def changed_words(changes: WordChanges, name: str) -> Words:
    base = words(changes.extends)
    lists = {
        field: tuple(
            dict.fromkeys(
                [
                    *(getattr(base, field) if changes.extends else ()),
                    *(" ".join(unicodedata.normalize("NFC", word).lower().split()) for word in getattr(changes, field)),
                ]
            )
        )
        for field in ("masculine", "feminine", "neutral", "ignore")
    }
    return base.model_copy(update={"name": name, **lists})


@cache
def protocol(name: str | None = None) -> Protocol:
    path = choose(name or benchmark().protocol, files("protocols"), "protocol")
    document: dict[str, Any] = read_document(path)
    base = protocol(document["extends"]).model_dump(mode="json") if document.get("extends") else {}
    return parse(Protocol, base | document, str(path))


def successor(name: str) -> str:
    """Return today's default protocol in place of an earlier default, and any other protocol as it is."""
    return benchmark().protocol if name in benchmark().earlier_versions.values() else name
