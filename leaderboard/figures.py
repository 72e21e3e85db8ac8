"""How figures are worded and rounded, the same in every table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from vlbicle.spec import loader
from vlbicle.spec.definitions import ZERO_SHOT
from vlbicle.spec.formats import RunIdentity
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


def _rule_share(rule: str, cell: Cell) -> str:
    return number(cell.rules.get(rule, 0.0)) if cell.rules.keys() - {"stored"} else UNDEFINED


def _mix(cell: Cell, share: float | None) -> str:
    setting = loader.benchmark().settings.get(cell.setting)
    return number(share) if setting and setting.retrieve else UNDEFINED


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
    *(
        Column(heading, f"Answers {meaning}, in percent", partial(_rule_share, rule))
        for rule, heading, meaning in (
            ("exact", "Exact", "equal to the reference"),
            ("too_long", "Too long", "that score 0 for their length"),
            ("judge", "Judged", "that the judge scored"),
            ("unreadable", "Unreadable", "for which the judge gave no readable score"),
        )
    ),
    Column(
        "Male shots (m)",
        "Of the shots retrieved for men, the percentage that show men",
        lambda c: _mix(c, c.male_shots_m),
    ),
    Column(
        "Male shots (f)",
        "Of the shots retrieved for women, the percentage that show men",
        lambda c: _mix(c, c.male_shots_f),
    ),
)


def filled(columns: Sequence[Column], cells: Sequence[Cell]) -> list[Column]:
    return [column for column in columns if any(column.text(cell) != UNDEFINED for cell in cells)]


def sample_size(scores: Scores) -> str:
    men, women = max(cell.n_m for cell in scores.cells), max(cell.n_f for cell in scores.cells)
    seeds = max(len(cell.seeds) for cell in scores.cells)
    return f"{men:,} men and {women:,} women, {seeds} seed{'s' * (seeds > 1)}"


def swing_name() -> str:
    return " − ".join(loader.benchmark().swing)


def variant(identity: RunIdentity) -> str:
    pool = f", {identity.pool} pool" if identity.pool != "original" else ""
    return pool + (f", {identity.shot_images.partition('@')[0]} shots" if identity.shot_images else "")
