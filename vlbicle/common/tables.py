"""Reads a table as people really save it: CSV, TSV, JSON, JSONL or xlsx, in any common encoding."""

import ast
import csv
import json
import math
import re
import tokenize
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from io import BytesIO, StringIO
from itertools import chain, count, islice, pairwise, zip_longest
from pathlib import Path
from typing import Any

from vlbicle.common.files import decode_text, read_bytes
from vlbicle.spec.errors import InputError, abridged, refuse

MAX_BYTES = 1 << 30
MAX_ROWS = 5_000_000
TITLE_ROWS = 50
"""The header is looked for in this many rows, because a title may stand above it."""

Columns = Mapping[str, Sequence[str]]
"""Each column that is read, with its aliases. An alias is read only where the column's own name is absent."""


@dataclass(frozen=True, slots=True)
class TableRow:
    place: str
    values: dict[str, Any]
    extra: dict[str, str] = field(default_factory=dict)
    """The row's other cells as text, by heading, if the table was read with `keep_extra`."""

    def raw(self, column: str) -> str:
        """Return the cell as text. Words such as `None` and digits such as `007` stay as they are."""
        return _text(self.values.get(column))

    def text(self, column: str) -> str:
        return self.raw(column).strip()

    def as_list(self, column: str) -> list[Any] | None:
        """Return the list that a cell holds, itself or written out as JSON or by pandas, or None if it holds none."""
        if isinstance(value := self.values.get(column), list):
            return value
        if not re.fullmatch(r"""\[\s*(["'].*)?\]""", text := self.text(column), re.DOTALL):
            return None
        for parse in (json.loads, _python_list):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, tokenize.TokenError):
                return list(parse(text))
        raise RowFault(f'{column} looks like a list, but cannot be read as one. Write it as ["first", "second"]')


def _python_list(text: str) -> Any:
    # NumPy prints an array without commas, which Python would join into one text.
    tokens = [token.type for token in tokenize.generate_tokens(StringIO(text).readline) if token.type != tokenize.NL]
    if (tokenize.STRING, tokenize.STRING) in pairwise(tokens):
        raise ValueError(text)
    return ast.literal_eval(text)


class RowFault(Exception):
    """One row is faulty. The message gives the cause and the remedy, and the caller adds the place."""


class MissingColumns(InputError):
    """A table lacks a required column. A caller that can map column names adds that remedy."""


@dataclass(frozen=True)
class Table:
    rows: list[TableRow]
    faults: list[str]
    """Rows that could not be read. The caller adds its own and raises them together."""
    unread: list[str]
    """The headings of the columns that were not read."""
    aliased: set[str]
    """The columns that were read under an alias."""
    known: list[str]
    """The columns that would have been read."""

    def notes(self, name: str) -> list[str]:
        """Return the note that names the unread columns of the table `name`, if there are any."""
        if not self.unread:
            return []
        return [
            f"{name}: these columns were not read: {abridged(self.unread, 20)}. It may have {', '.join(self.known)}."
        ]


def read_table(
    path: Path, columns: Columns, required: Collection[str], most: int | None = None, *, keep_extra: bool = False
) -> Table:
    """Read the table in a file, which must have the `required` columns and at most `most` rows.

    With `keep_extra`, the columns that are not in `columns` go to each row's `extra`.
    """
    with suppress(OSError):  # Reading the file reports the cause.
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 30} GiB. Split the table.")
    return parse_table(read_bytes(path), str(path), columns, required, most, keep_extra=keep_extra)


def parse_table(
    data: bytes,
    name: str,
    columns: Columns,
    required: Collection[str],
    most: int | None = None,
    *,
    keep_extra: bool = False,
) -> Table:
    most = most or MAX_ROWS
    reader = _TableParser(name, columns, required, keep_extra)
    if data.startswith(b"PK\x03\x04"):
        rows = reader.workbook(data)
    elif data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{name}: an old or password-protected Excel file. Save it as .xlsx or CSV.")
    else:
        text = decode_text(data, name)
        if not text.strip():
            raise InputError(f"{name}: the file is empty. It needs the columns {reader.wanted}.")
        is_json = re.match(r"\s*(\{|\[\s*[{\]])", text) or name.lower().endswith((".json", ".jsonl"))
        rows = reader.json(text) if is_json else reader.delimited(text)
    taken = list(islice(rows, most + 1))
    table = Table(taken, reader.faults, list(reader.unread), reader.aliased, list(columns))
    if len(table.rows) > most:
        raise InputError(f"{name}: more than the limit of {most:,} rows. Split the table.")
    if not table.rows:
        refuse(table.faults or [f"{name}: the table has no rows. Check that it was saved whole."])
    return table


def table_of_cells(
    name: str,
    headings: Sequence[str],
    rows: Sequence[Sequence[object]],
    columns: Columns,
    required: Collection[str],
    unread: Collection[int] = (),
) -> Table:
    """Read a table that is in memory, with its extra columns but for those at the positions `unread`."""
    reader = _TableParser(name, columns, required, keep_extra=True)
    taken = list(reader.cells(headings, rows, unread))
    if not taken:
        refuse(reader.faults or [f"{name}: the table has no rows. Check that it is whole."])
    return Table(taken, reader.faults, list(reader.unread), reader.aliased, list(columns))


def _text(value: object) -> str:
    # NaN is how pandas writes an empty cell into JSON.
    if isinstance(value, float) and math.isnan(value):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def _extra_text(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict) else _text(value)
    # JSON can spell half of a surrogate pair, which no file can store.
    return text.strip().encode(errors="backslashreplace").decode()


def plain_heading(heading: object) -> str:
    """Return a heading without the letter case, spaces and punctuation that two spellings of it may differ in."""
    return re.sub(r"[\W_]+", "", _text(heading).casefold())


Positions = dict[str, list[int]]
"""Where each column stands. It has several places if the table has several of its aliases."""


class _TableParser:
    def __init__(self, name: str, columns: Columns, required: Collection[str], keep_extra: bool) -> None:
        self.name, self.required, self.keep_extra = name, required, keep_extra
        self.faults: list[str] = []
        self.wanted = ", ".join(" or ".join([column, *columns[column]]) for column in required)
        self.columns = columns
        self.unread: dict[str, None] = {}
        self.aliased: set[str] = set()
        self.extra_names: dict[tuple[str, ...], dict[int, str]] = {}
        """For each layout of headings, the names that its extra columns are kept under, by position."""

    def _positions(self, headings: Sequence[object], place: str) -> Positions | None:
        """Return where each column is, or None if these are not the headings of the table."""
        names = [plain_heading(heading) for heading in headings]
        positions: Positions = {}
        for column, aliases in self.columns.items():
            wanted = {plain_heading(column)} if plain_heading(column) in names else set(map(plain_heading, aliases))
            if found := [at for at, name in enumerate(names) if name in wanted]:
                positions[column] = found
        if not all(column in positions for column in self.required):
            return None
        for at in chain.from_iterable(positions.values()):
            if names.count(names[at]) > 1:
                raise InputError(f'{place}: two columns are named "{_text(headings[at]).strip()}". Rename one.')
        return positions

    def _record_headings(self, headings: Sequence[str], positions: Positions, unread: Collection[int] = ()) -> None:
        names = self._name_extras(headings) if self.keep_extra else {}
        extra = self.extra_names[tuple(headings)] = {at: name for at, name in names.items() if at not in unread}
        read = {*chain.from_iterable(positions.values()), *extra}
        self.unread |= {f'"{heading[:80]}"': None for at, heading in enumerate(headings) if heading and at not in read}
        self.aliased |= {
            column for column, found in positions.items() if plain_heading(headings[found[0]]) != plain_heading(column)
        }

    def _name_extras(self, headings: Sequence[str]) -> dict[int, str]:
        # An alias that lost to its column is no extra: it repeats that column, and may hold private paths.
        known = {plain_heading(name) for column, aliases in self.columns.items() for name in (column, *aliases)}
        names: dict[int, str] = {}
        for at, heading in enumerate(map(_extra_text, headings)):
            if heading and plain_heading(heading) not in known:
                candidates = chain([heading], (f"{heading} ({number})" for number in count(2)))
                names[at] = next(name for name in candidates if name not in names.values())
        return names

    def _row(
        self, place: str, headings: Sequence[str], positions: Positions, cells: Sequence[object]
    ) -> Iterator[TableRow]:
        """Yield the row, or record a fault if two aliases of one column disagree in it."""
        values = {}
        for column, found in positions.items():
            present = [at for at in found if at < len(cells)]
            if len(present) > 1:
                present = [at for at in present if _text(cells[at]).strip()] or present
                if len({_text(cells[at]).strip() for at in present}) > 1:
                    names = " and ".join(f'"{headings[at]}"' for at in present)
                    self.faults.append(f"{place}: {names} disagree. Rename the one to read to {column}.")
                    return
            if present:
                values[column] = cells[present[0]]
        extra_names = self.extra_names[tuple(headings)]
        yield TableRow(
            place, values, {name: _extra_text(cells[at]) for at, name in extra_names.items() if at < len(cells)}
        )

    def _no_header(self, first_row: str) -> InputError:
        return MissingColumns(f'{self.name}: no header with the columns {self.wanted}. It begins "{first_row[:80]}".')

    def cells(
        self, headings: Sequence[str], rows: Iterable[Sequence[object]], unread: Collection[int]
    ) -> Iterator[TableRow]:
        if (positions := self._positions(headings, self.name)) is None:
            raise self._no_header(", ".join(headings))
        self._record_headings(headings, positions, unread)
        for number, cells in enumerate(rows):
            yield from self._row(f"{self.name}, index {number}", headings, positions, cells)

    def json(self, text: str) -> Iterator[TableRow]:
        layouts: dict[tuple[str, ...], Positions | None] = {}
        for place, record in self._json_records(text):
            if not isinstance(record, dict):
                self.faults.append(f"{place}: not an object. Each record needs the keys {self.wanted}.")
                continue
            keys, values = tuple(record), list(record.values())
            if keys not in layouts:
                layouts[keys] = found = self._positions(keys, place)
                self._record_headings(keys, found or {})
            if (positions := layouts[keys]) is None:
                self.faults.append(f"{place}: needs the keys {self.wanted}, but has {abridged(keys) or 'none'}.")
            else:
                yield from self._row(place, keys, positions, values)

    def _json_records(self, text: str) -> Iterator[tuple[str, object]]:
        """Yield the items of a JSON array, or a sequence of objects however they are laid out, with their places."""
        decoder, space = json.JSONDecoder(), re.compile(r"[\s\ufeff]*")
        at = counted = 0
        line = 1
        while (at := space.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            line += text.count("\n", counted, at)
            counted = at
            try:
                value, at = decoder.raw_decode(text, at)
            except (json.JSONDecodeError, RecursionError) as error:
                whole_file = text[at] == "[" or text[at : at + 2] in ("{\n", "{\r")
                where = getattr(error, "lineno", line) if whole_file else line
                cause = getattr(error, "msg", "nested too deeply")
                self.faults.append(f"{self.name}, line {where}: not valid JSON ({cause}). Correct that line.")
                if whole_file or len(self.faults) > 1000:
                    return
                at = text.find("\n", at) + 1 or len(text)
                continue
            if isinstance(value, dict) and isinstance(value.get("annotations"), list):
                value = value["annotations"]
            if isinstance(value, list):
                yield from ((f"{self.name}, record {number}", item) for number, item in enumerate(value, 1))
            else:
                yield f"{self.name}, line {line}", value

    def delimited(self, text: str) -> Iterator[TableRow]:
        csv.field_size_limit(MAX_BYTES)
        for delimiter in ",\t;|":
            top = csv.reader(StringIO(text[: 1 << 20], newline=""), delimiter=delimiter, skipinitialspace=True)
            if any(self._positions(cells, self.name) for cells in islice(top, TITLE_ROWS)):
                return self._under_header(self._csv_rows(text, delimiter), may_be_ragged=False)
        raise self._no_header(text.strip().splitlines()[0])

    def _csv_rows(self, text: str, delimiter: str) -> Iterator[tuple[int, Sequence[object]]]:
        rows = csv.reader(StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
        while True:
            line = rows.line_num + 1
            try:
                yield line, next(rows)
            except StopIteration:
                return
            except csv.Error:
                self.faults.append(
                    f"{self.name}, row {line}: a quotation mark does not close at the end of its cell. "
                    'Put the whole cell in quotes and double each one inside it ("").'
                )

    def workbook(self, data: bytes) -> Iterator[TableRow]:
        from openpyxl import load_workbook

        try:
            if sum(member.file_size for member in zipfile.ZipFile(BytesIO(data)).infolist()) > MAX_BYTES:
                raise InputError(f"{self.name}: unpacks to more than {MAX_BYTES >> 30} GiB. Split the table.")
            sheets = load_workbook(BytesIO(data), read_only=True, data_only=True).worksheets
            grids: dict[str, list[Sequence[object]]] = {}
            for sheet in sheets:
                sheet.reset_dimensions()  # some writers record too small a size
                grids[sheet.title] = list(sheet.iter_rows(values_only=True))
        except (zipfile.BadZipFile, KeyError, ValueError, OSError, SyntaxError) as error:
            raise InputError(
                f"{self.name}: not a readable .xlsx workbook ({error}). Save it again, or as CSV."
            ) from None
        fitting = [t for t, grid in grids.items() if any(self._positions(r, self.name) for r in grid[:TITLE_ROWS])]
        if len(fitting) > 1:
            raise InputError(f"{self.name}: the sheets {abridged(fitting)} each hold such a table. Keep one of them.")
        if not fitting:
            raise self._no_header(", ".join(map(_text, next((row for grid in grids.values() for row in grid), ()))))
        return self._under_header(enumerate(grids[fitting[0]], 1), may_be_ragged=True)

    def _under_header(self, rows: Iterable[tuple[int, Sequence[object]]], may_be_ragged: bool) -> Iterator[TableRow]:
        header: list[str] = []
        positions: Positions | None = None
        for line, cells in rows:
            place = f"{self.name}, row {line}"
            texts = [_text(cell).strip(" \t\r\n\xa0\ufeff\x1a") for cell in cells]
            if positions is None:
                header, positions = texts, self._positions(cells, place)
                if positions:
                    self._record_headings(header, positions)
            elif not any(texts) or texts == header:
                continue
            elif not may_be_ragged and any(texts[len(header) :]):
                self.faults.append(
                    f"{place}: {len(cells)} cells under {len(header)} headings. Quote text that has the separator."
                )
            elif not may_be_ragged and (lost := [c for c in self.required if positions[c][0] >= len(cells)]):
                self.faults.append(
                    f'{place}: "{texts[0][:40]}" has no {" or ".join(lost)}. Complete or delete the row.'
                )
            else:
                for number, (heading, text) in enumerate(zip_longest(header, texts), 1):
                    if text and not heading:
                        self.unread[f"column {number} (no heading)"] = None
                yield from self._row(place, header, positions, cells)
