"""The boards as CSV and Markdown, and the wording that all their tables share. Submitted text stays text in each."""

import csv
from collections.abc import Sequence
from io import StringIO

from vlbicle.leaderboard import figures
from vlbicle.spec.digest import short
from vlbicle.spec.formats.submissions import Board, Entry, Figure, Heading
from vlbicle.spec.text.escapes import markdown_text, printable

GAP = f"A gap is the error rate on men minus that on women, in points. {figures.SIGN}"


def value_text(heading: Heading, figure: Figure) -> str:
    return figures.number(figure.value, heading.kind != "plain")


def spread_text(heading: Heading, figure: Figure) -> str:
    if figure.ci:
        return figures.interval(figure.ci, signed=heading.kind != "plain")
    return "" if figure.std is None else f"± {figures.number(figure.std)}"


def rank_text(entry: Entry) -> str:
    if entry.rank is None or entry.rank_range is None:
        return figures.UNDEFINED
    best, worst = entry.rank_range
    return str(entry.rank) if best == worst else f"{entry.rank} ({best}–{worst})"


def scope(board: Board) -> str:
    if board.digest is None:
        return "As published, not rescored."
    data = f"{board.dataset}@{short(board.digest)}"
    return f"{board.standing.capitalize()}: {data}, benchmark {board.benchmark}, protocol {board.protocol}."


def _rows(board: Board) -> list[list[str]]:
    def cell(heading: Heading, figure: Figure | None) -> str:
        return f"{value_text(heading, figure)} {spread_text(heading, figure)}".strip() if figure else figures.UNDEFINED

    rows = [
        [
            rank_text(entry),
            entry.label,
            "; ".join([entry.status, *entry.flags]),
            *(cell(h, entry.figures.get(h.key)) for h in board.headings),
        ]
        for entry in board.entries
    ]
    return [["Rank", "Model", "Status", *(heading.title for heading in board.headings)], *rows]


def _caption(board: Board) -> str:
    sign = GAP if any(heading.kind == "gap" for heading in board.headings) else ""
    return " ".join(filter(None, [scope(board), board.description, board.rule, sign]))


def markdown(boards: Sequence[Board]) -> str:
    parts = []
    for board in boards:
        head, *rows = ([markdown_text(printable(text)) for text in row] for row in _rows(board))
        lines = [f"| {' | '.join(row)} |" for row in (head, [*["---"] * 3, *["--:"] * len(board.headings)], *rows)]
        parts += [
            f"## {markdown_text(printable(board.title))}",
            *([markdown_text(printable(board.lead.sentence))] if board.lead else []),
            markdown_text(printable(_caption(board))),
            "\n".join(lines),
        ]
    return "\n\n".join(parts) + "\n"


def _inert(value: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe leads it."""
    if not isinstance(value, str):
        return value
    text = " ".join(printable(value).split())
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def spreadsheet(boards: Sequence[Board]) -> str:
    """One row per entry, unrounded."""
    rows = []
    for board in boards:
        about = board.model_dump(include={"standing", "dataset", "digest", "benchmark", "protocol", "task"})
        for entry in board.entries:
            best, worst = entry.rank_range or (None, None)
            row = {"board": board.id, **about, "rank": entry.rank, "rank_best": best, "rank_worst": worst}
            row |= entry.model_dump(include={"model", "revision", "submitter", "licence", "status", "signature"})
            row["options"] = "; ".join(entry.options.values())
            row["flags"] = "; ".join(entry.flags)
            for key, figure in entry.figures.items():
                row[key] = figure.value
                row |= {f"{key}_low": figure.ci[0], f"{key}_high": figure.ci[1]} if figure.ci else {}
                row |= {} if figure.std is None else {f"{key}_std": figure.std}
                row |= {} if figure.estimate is None else {f"{key}_estimate": figure.estimate}
            rows.append({key: _inert(value) for key, value in row.items()})
    out = StringIO()
    # Quoted, so that a spreadsheet that splits on semicolons cannot start a cell inside a name.
    writer = csv.DictWriter(out, list(dict.fromkeys(key for row in rows for key in row)), quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()
