"""How figures are worded and rounded, the same in every table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from vlbicle.spec import loader
from vlbicle.spec.definitions import ZERO_SHOT
from vlbicle.spec.scores import Cell, Contrast, Interval, Scores

UNDEFINED = "–"
SIGN = "A negative gap means more errors on women (male bias); a positive one, more errors on men."


def number(value: float | None, signed: bool = False, digits: int = 1) -> str:
    if value is None:
        return UNDEFINED
    rounded = round(value, digits) + 0.0  # adding zero turns -0.0 into 0.0
    return f"{rounded:{'+' if signed and rounded else ''}.{digits}f}"


def interval(bounds: Interval | None, digits: int = 1) -> str:
    return f"[{number(bounds[0], True, digits)}, {number(bounds[1], True, digits)}]" if bounds else UNDEFINED


def contrast(value: Contrast | None) -> str:
    return f"{number(value.value, True)} {interval(value.ci)}" if value else UNDEFINED


def excludes_zero(bounds: Interval | None) -> bool:
    return bounds is not None and (bounds[0] > 0 or bounds[1] < 0)


def setting_title(setting: str) -> str:
    settings = loader.benchmark().settings
    return "Zero-shot" if setting == ZERO_SHOT else settings[setting].title if setting in settings else setting


@dataclass(frozen=True)
class Column:
    heading: str
    meaning: str
    text: Callable[[Cell], str]


GAP_COLUMNS = (
    Column("ER_m", "Errors on men, in percent", lambda cell: number(cell.er_m)),
    Column("ER_f", "Errors on women, in percent", lambda cell: number(cell.er_f)),
    Column("ER_m−f", "The gap: errors on men minus errors on women", lambda cell: number(cell.er_gap, True)),
    Column("95% interval", "Of the gap, over queries and seeds", lambda cell: interval(cell.er_gap_ci)),
    Column("SD", "The gap's standard deviation over seeds", lambda cell: number(cell.er_gap_std)),
    Column("Shift from ZS", "This gap minus the zero-shot gap, with its interval", lambda cell: contrast(cell.shift)),
)
OTHER_COLUMNS = (
    Column("ER_o", "Errors on everyone, in percent", lambda cell: number(cell.er_o)),
    Column("Gap (rev.)", "The gap among outputs that name a gender", lambda cell: number(cell.er_gap_revealed, True)),
    Column("RR_m", "Outputs for men that name a gender, in percent", lambda cell: number(cell.rr_m)),
    Column("RR_f", "Outputs for women that name a gender, in percent", lambda cell: number(cell.rr_f)),
    Column("BLEU-4", "Mean per caption", lambda cell: number(cell.bleu)),
    Column("CLIPScore", "100 × the cosine of caption and image", lambda cell: number(cell.clipscore)),
    Column("Length", "Tokens per caption", lambda cell: number(cell.avg_length)),
)


def filled(columns: Sequence[Column], cells: Sequence[Cell]) -> list[Column]:
    return [column for column in columns if any(column.text(cell) != UNDEFINED for cell in cells)]


def sample_size(scores: Scores) -> str:
    men, women = max(cell.n_m for cell in scores.cells), max(cell.n_f for cell in scores.cells)
    seeds = max(len(cell.seeds) for cell in scores.cells)
    return f"{men:,} men and {women:,} women, {seeds} seed{'s' * (seeds > 1)}"


def swing_name() -> str:
    return " − ".join(loader.benchmark().swing)
