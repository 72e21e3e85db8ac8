"""The boards as LaTeX floats that fit a text 12 cm wide without being scaled, each in a file of its own.

An entry's name wraps beside its figures, or stands above them if they leave no room, so no name can widen a table.
"""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from vlbicle.leaderboard import figures
from vlbicle.leaderboard.export.latex import typeset, typeset_number, wide_line, with_subscripts
from vlbicle.leaderboard.site import tables
from vlbicle.leaderboard.submissions.packing import slug
from vlbicle.spec.formats.submissions import Board, Entry, Heading

FOLDER = "tables"
NEEDS = r"% Needs \usepackage{booktabs}."
WIDTH = 36.8
"""12 cm in em, at the tables' size in an 11 pt document."""
NAME_WIDTHS = 12, 17
"""In em: the least that is left to a name beside its figures, and what holds any piece of a word."""
MOST_COLUMNS = 5
"""So many of the widest interval fit that width."""
MOST_LINES = 48
"""Of one float's entries and prose. A float cannot break across pages, so a longer table goes on in another."""
CHARACTERS_PER_LINE = 70
LONGEST_TEXT = 300
"""Of a submitted name or description, as typeset. A longer one loses its middle, or it could fill the page."""
FLOATS_AT_ONCE = 16
"""LaTeX stops when too many floats wait for a page."""


class TableFile(NamedTuple):
    path: str
    """From the site's folder."""
    title: str
    text: str


def board_files(board: Board) -> Iterator[TableFile]:
    """Yield a table for each group of the board's columns, or several where it is too wide or too long for one."""
    for group, headings in groupby(board.headings, lambda heading: heading.group):
        parts = [(own, entries) for own in _column_sets(list(headings)) for entries in _pages(board, own)]
        for at, (own, entries) in enumerate(parts):
            title = f"{group}, part {at + 1}" if at else group
            text = "\n".join([NEEDS, *_float_lines(board, title, own, entries)]) + "\n"
            yield TableFile(f"{FOLDER}/{board.id}-{slug(title)}.tex", title, text)


def all_tables(paths: Sequence[str]) -> str:
    """Return a file that inputs these tables, from whichever folder it is itself input."""
    lines = [
        NEEDS,
        f"% Keep the folder {FOLDER}/ beside this file. Each file there is one table, and can be input alone.",
        r"\providecommand{\CurrentFilePath}{}",
        r"\edef\vlbicleSite{\ifx\CurrentFilePath\empty\else\CurrentFilePath/\fi}",
    ]
    for number, path in enumerate(paths, 1):
        lines.append(rf"\input{{\vlbicleSite {path}}}")
        if number % FLOATS_AT_ONCE == 0:
            lines.append(r"\clearpage")
    return "\n".join(lines) + "\n"


def _column_sets(headings: Sequence[Heading]) -> list[Sequence[Heading]]:
    """Split a group of columns evenly into as few tables as fit."""
    size = math.ceil(len(headings) / math.ceil(len(headings) / MOST_COLUMNS))
    return [headings[at : at + size] for at in range(0, len(headings), size)]


def _abridged(text: str) -> str:
    shown, kept = text, min(len(text), LONGEST_TEXT) // 2
    while _length(shown) > LONGEST_TEXT:
        shown, kept = f"{text[:kept]}…{text[-kept:]}", kept * 3 // 4
    return shown


def _remarks(board: Board, entry: Entry) -> str:
    # The caption of a published board says so for all of its entries.
    return "; ".join([entry.status, *entry.flags]) if board.standing != "published" else ""


def _length(*texts: str) -> int:
    return sum(len(typeset(text).replace(r"\allowbreak{}", "")) for text in texts)


def _figures_width(board: Board, headings: Sequence[Heading]) -> float:
    """Estimate, in em, how wide these columns are together."""
    width = 0.0
    for heading in headings:
        own = [entry.figures[heading.key] for entry in board.entries if heading.key in entry.figures]
        texts = [*_heading_lines(heading.title), *(tables.value_text(heading, figure) for figure in own)]
        spread = max((len(tables.spread_text(heading, figure)) for figure in own), default=0)
        width += 0.5 + max(0.58 * max(map(len, texts)), 0.45 * spread)
    return round(width, 1)


def _has_room(board: Board, headings: Sequence[Heading]) -> bool:
    """Say whether the names fit beside these columns. No letter is much wider than an em."""
    longest = max(len(word) for entry in board.entries for word in re.split("[ -]", entry.label))
    least, most = NAME_WIDTHS
    return WIDTH - _figures_width(board, headings) >= min(max(1.05 * longest, least), most)


def _pages(board: Board, headings: Sequence[Heading]) -> Iterator[list[Entry]]:
    """Split the entries into parts that each fit a page."""
    prose = _length(_caption(board, headings[0].group), _notes(board, headings))
    room = MOST_LINES - prose / CHARACTERS_PER_LINE
    share, has_room = 1 - _figures_width(board, headings) / WIDTH, _has_room(board, headings)
    entries: list[Entry] = []
    used = 0.0
    for entry in board.entries:
        name = _length(tables.rank_text(entry), _abridged(entry.label), _remarks(board, entry)) / CHARACTERS_PER_LINE
        lines = max(len(_cell_lines(entry, heading)) for heading in headings)
        height = max(math.ceil(name / share), lines) if has_room else math.ceil(name) + lines
        if entries and used + height > room:
            yield entries
            entries, used = [], 0
        entries.append(entry)
        used += height + 0.3
    yield entries


def _caption(board: Board, title: str) -> str:
    return f"{_abridged(board.title)}. {title}. {_abridged(tables.scope(board))}"


def _notes(board: Board, headings: Sequence[Heading]) -> str:
    sentences = [tables.GAP] if any(heading.kind != "plain" for heading in headings) else []
    sentences += [f"{heading.title}: {heading.meaning}." for heading in headings]
    if any(entry.figures[h.key].ci for entry in board.entries for h in headings if h.key in entry.figures):
        sentences.append("Brackets hold 95% intervals; a gap or swing is bold where its interval excludes zero.")
    if any(entry.rank for entry in board.entries):
        sentences.append("Beside a rank are the ranks that the intervals allow.")
    return " ".join([*sentences, _abridged(board.rule), _abridged(board.description)])


def _cell_lines(entry: Entry, heading: Heading) -> list[str]:
    if not (figure := entry.figures.get(heading.key)):
        return [typeset(figures.UNDEFINED)]
    value = typeset_number(tables.value_text(heading, figure))
    if heading.kind != "plain" and figures.excludes_zero(figure.ci):
        value = rf"\textbf{{{value}}}"
    spread = typeset_number(tables.spread_text(heading, figure))
    return [value, rf"\scriptsize {spread}"] if spread else [value]


def _heading_lines(title: str) -> list[str]:
    """Break a heading after its first word, so that it is no wider than an interval."""
    return title.split(" ", 1)


def _stacked(lines: Sequence[str], aligned: str) -> str:
    stack = r"\\".join(lines)
    return rf"\begin{{tabular}}[{aligned}]{{@{{}}r@{{}}}}{stack}\end{{tabular}}" if len(lines) > 1 else stack


def _name(board: Board, entry: Entry) -> str:
    rank = rf"\textbf{{{typeset(tables.rank_text(entry))}}}\enspace " if entry.rank else ""
    remarks = rf" \emph{{\scriptsize {typeset(text)}}}" if (text := _remarks(board, entry)) else ""
    return f"{rank}{typeset(_abridged(entry.label))}{remarks}"


def _float_lines(board: Board, title: str, headings: Sequence[Heading], entries: Sequence[Entry]) -> Iterator[str]:
    taken, has_room = _figures_width(board, headings), _has_room(board, headings)
    yield r"\begin{table*}[tp]"
    yield rf"\caption{{{typeset(_caption(board, title))}}}"
    yield r"\smallskip\footnotesize\setlength{\tabcolsep}{2pt}"
    yield rf"\begin{{tabular*}}{{\linewidth}}{{@{{\extracolsep{{\fill}}}}l{'r' * len(headings)}@{{}}}}"
    yield r"\toprule"
    heads = (_stacked([*map(with_subscripts, _heading_lines(heading.title))], "b") for heading in headings)
    yield " & ".join(["Model" if has_room else "", *heads]) + r" \\"
    yield r"\midrule"
    for entry in entries:
        name = ""
        if has_room:
            name = rf"\parbox[t]{{\dimexpr\linewidth-{taken}em}}{{\raggedright\strut {_name(board, entry)}\strut}}"
        else:
            yield wide_line(_name(board, entry))
        yield " & ".join([name, *(_stacked(_cell_lines(entry, each), "t") for each in headings)]) + r" \\"
        yield r"\addlinespace[3pt]"
    yield r"\bottomrule"
    yield r"\end{tabular*}"
    yield r"\par\smallskip\scriptsize\raggedright"
    yield with_subscripts(_notes(board, headings)) + r"\par"
    yield r"\end{table*}"
