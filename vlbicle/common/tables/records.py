"""Reads the records of a JSON or JSONL file as rows."""

import json
import re
from collections.abc import Iterator
from typing import IO

from vlbicle.common.tables.builder import Layout, TableBuilder
from vlbicle.common.tables.rows import TableRow
from vlbicle.spec.errors import abridged


def json_rows(table: TableBuilder, text: IO[str]) -> Iterator[TableRow | None]:
    table.limit_rows(sum(line.startswith("{") for line in text))
    text.seek(0)
    layouts: dict[tuple[str, ...], Layout | None] = {}
    for place, record in _json_records(table, text.read()):
        if not isinstance(record, dict):
            table.faults.append(f"{place}: not an object. Each record needs the keys {table.wanted}.")
            continue
        if (keys := tuple(record)) not in layouts:
            layouts[keys] = table.layout(keys, place)
        if layout := layouts[keys]:
            yield table.row(place, layout, list(record.values()))
        else:
            table.faults.append(f"{place}: needs the keys {table.wanted}, but has {abridged(keys) or 'none'}.")


def _json_records(table: TableBuilder, text: str) -> Iterator[tuple[str, object]]:
    """Yield the items of a JSON array, or a sequence of objects however they are laid out, with their places."""
    decoder, space = json.JSONDecoder(), re.compile(r"[\s\ufeff]*")
    at, counted, may_be_too_many = 0, 0, text.count("{") > table.most
    line = 1
    while (at := space.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", counted, at)
        counted = at
        try:
            if may_be_too_many and text[at] == "[":
                table.limit_rows(len(json.JSONDecoder(object_pairs_hook=len).raw_decode(text, at)[0]))
            value, at = decoder.raw_decode(text, at)
        except (json.JSONDecodeError, RecursionError) as error:
            whole_file = text[at] == "[" or text[at : at + 2] in ("{\n", "{\r")
            where = getattr(error, "lineno", line) if whole_file else line
            cause = getattr(error, "msg", "nested too deeply")
            table.faults.append(f"{table.name}, line {where}: not valid JSON ({cause}). Correct that line.")
            if whole_file or len(table.faults) > 1000:
                return
            at = text.find("\n", at) + 1 or len(text)
            continue
        if isinstance(value, dict) and isinstance(value.get("annotations"), list):
            value = value["annotations"]
        if isinstance(value, list):
            yield from ((f"{table.name}, record {number}", item) for number, item in enumerate(value, 1))
        else:
            yield f"{table.name}, line {line}", value
