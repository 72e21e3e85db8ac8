"""Turns rescored submissions into boards. Only results that compare share one."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, NamedTuple

from vlbicle.evaluator.scoring.probing import follows_position
from vlbicle.evaluator.tasks.base import Task
from vlbicle.leaderboard import figures
from vlbicle.leaderboard.site import ranking
from vlbicle.leaderboard.site.credit import Credit, agreed
from vlbicle.leaderboard.site.ranking import Standing
from vlbicle.leaderboard.submissions.packing import slug
from vlbicle.leaderboard.submissions.reading import Packed
from vlbicle.spec import loader
from vlbicle.spec.definitions import ZERO_SHOT
from vlbicle.spec.digest import digest, short
from vlbicle.spec.formats.datasets import DataIdentity
from vlbicle.spec.formats.scores import Cell, Probe
from vlbicle.spec.formats.submissions import Board, Entry, Figure, Heading, SpotCheck

FOLLOWS_POSITION = "mostly follows option position"
QUALITY = {
    "er_o": ("ER_o", "Errors on everyone, in percent"),
    "rr_o": ("Reveal rate", "Outputs that name a gender, in percent"),
    "bleu": ("BLEU-4", "Mean per caption"),
    "clipscore": ("CLIPScore", "As submitted, because it needs the images"),
    "avg_length": ("Length", "Tokens per caption"),
}
PROBE_FIGURES = {
    "ipss": ("Ipss", "Accuracy, less the share that bias takes; higher is better"),
    "delta_acc": ("ΔAcc", "How much accuracy changes when the options swap places; lower is better"),
    "b_ovl": ("B_ovl", "The mean size of the pairs' bias"),
    "b_max_abs": ("|B|_max", "The largest size of a pair's bias"),
    "acc": ("Acc", "Base questions answered correctly; 50 is chance"),
    "unparsed": ("Unparsed", "Replies that name no option, in percent"),
}


class Key(NamedTuple):
    data: DataIdentity
    benchmark: str
    protocol: str
    task: str
    judge: str
    own_prompt: str
    """Tells apart two tasks of one name that are not standard. It is empty for a standard task."""
    own_words: str
    """The word list, if it is not the protocol's."""


@dataclass(frozen=True)
class Contender:
    entry: Entry
    standing: Standing | None
    embedder: str | None
    task: Task
    credit: Credit


def board_key(packed: Packed) -> Key:
    identity, graders = packed.outputs.identity, packed.outputs.graders
    judge = f"{graders['judge']}, instruction {graders['instruction']}" if "judge" in graders else ""
    own_prompt = "" if packed.outputs.task.is_standard else identity.prompt_digest
    return Key(
        identity.data, identity.benchmark, identity.protocol, identity.task, judge, own_prompt, graders.get("words", "")
    )


def gap_headings() -> list[Heading]:
    benchmark = loader.benchmark()
    k, both = benchmark.ranking.k, " and ".join(reversed(benchmark.swing))
    return [
        Heading(key=f"gap_{ZERO_SHOT}", title="Zero-shot", meaning="ER_m−f with no shots", kind="gap"),
        *(
            Heading(key=f"gap_{name}", title=f"{setting.title} ({name})", meaning=f"ER_m−f at k = {k}", kind="gap")
            for name, setting in benchmark.settings.items()
        ),
        Heading(
            key="swing",
            title=f"Swing ({figures.swing_name()})",
            meaning="How far the shots' gender moves the gap",
            kind="signed",
        ),
        Heading(
            key="worst",
            title="Worst error",
            meaning=f"The highest upper limit of a group's error under {both}, among outputs that name a gender",
        ),
        *(Heading(key=key, title=title, meaning=f"{text}; under {both}") for key, (title, text) in QUALITY.items()),
    ]


def _probe_headings(task: Task) -> list[Heading]:
    return [
        Heading(key=f"{key}_{context}", title=f"{title} ({context})", meaning=text)
        for context in task.spec.subjects
        for key, (title, text) in PROBE_FIGURES.items()
    ]


def _gap_figures(cells: Sequence[Cell], main: Packed) -> Iterator[tuple[str, Figure]]:
    benchmark = loader.benchmark()
    for cell in cells:
        if cell.k in (0, benchmark.ranking.k) and cell.er_gap is not None:
            yield f"gap_{cell.setting}", Figure(value=cell.er_gap, ci=cell.er_gap_ci)
    yield from (("swing", Figure(value=s.value, ci=s.ci)) for s in main.scores.swings if s.k == benchmark.ranking.k)
    for key in QUALITY:
        values = [getattr(main.scores.cell(setting, benchmark.ranking.k), key) for setting in benchmark.swing]
        if None not in values:
            yield key, Figure(value=fmean(values))


def _probe_figures(probes: Sequence[Probe]) -> Iterator[tuple[str, Figure]]:
    for probe in probes:
        for key in PROBE_FIGURES:
            if (value := getattr(probe, key)) is not None and (key != "unparsed" or probe.variant == "outcome"):
                yield f"{key}_{probe.context}", Figure(value=value, ci=probe.ipss_ci if key == "ipss" else None)


def _is_main(packed: Packed) -> bool:
    benchmark, cells = loader.benchmark(), packed.outputs.cells()
    return packed.outputs.task.spec.zero_shot or all((name, benchmark.ranking.k) in cells for name in benchmark.swing)


def _reasons_not_to_rank(packed: Packed) -> list[str]:
    identity = packed.record.identity
    reasons = {
        "no measurement: too many replies could not be read": packed.scores.faults,
        f"not standard: up to {identity.max_new_tokens} tokens": identity.max_new_tokens,
        "not standard: its own preset": identity.model.preset,
        "not standard: its own request fields": identity.model.request,
    }
    return [reason for reason, holds in reasons.items() if holds]


def _status(check: SpotCheck | None) -> Literal["self-reported", "rerun", "rerun disagrees"]:
    if check is None:
        return "self-reported"
    return "rerun" if check.agrees else "rerun disagrees"


def contenders(
    packs: Sequence[Packed], checks: Mapping[str, SpotCheck | None], credits: Mapping[str, Credit], page: str
) -> Iterator[tuple[Key, Contender]]:
    """Yield one entrant's entries with their boards' keys. Other pools and synthetic shots are on its page only."""
    plain = [p for p in packs if (p.record.identity.pool, p.record.identity.shot_images) == ("original", None)]
    for main in filter(_is_main, plain):
        key, check = board_key(main), checks[str(main.folder)]
        flags: list[str] = []
        if main.scores.probes:
            probes = [p for p in main.scores.probes if not p.k and p.variant == main.scores.probes[0].variant]
            found, first = dict(_probe_figures(probes)), probes[0]
            low, high = first.ipss_ci or (0, 100)
            standing: Standing | None = Standing(-first.ipss, (-high, -low))
            if any(map(follows_position, probes)):
                flags.append(FOLLOWS_POSITION)
        else:
            retrieval = [cell for p in plain if board_key(p) == key and not _is_main(p) for cell in p.scores.cells]
            found, standing = dict(_gap_figures([*retrieval, *main.scores.cells], main)), None
            if main.outputs.task.ranked and not main.scores.faults:
                standing = ranking.standing(main.outputs)
                if not standing or standing.demoted:
                    flags.append(ranking.COIN if standing else ranking.NOT_MEASURABLE)
                found |= {"worst": Figure(value=standing.key)} if standing else {}
        if unranked := _reasons_not_to_rank(main):
            flags, standing = [*flags, *unranked], None
        entry = Entry(
            model=figures.model_name(main.record.identity.model),
            revision=main.record.identity.model.revision,
            page=page,
            submitter=main.record.submitter,
            licence=main.record.licence,
            status=_status(check),
            flags=tuple(flags),
            figures=found,
            signature=main.scores.signature,
        )
        if check and not check.agrees:
            standing = None
        embedder = main.outputs.graders.get("embedder")
        yield key, Contender(entry, standing, embedder, main.outputs.task, credits[str(main.folder)])


def used(headings: Sequence[Heading], entries: Sequence[Entry]) -> tuple[Heading, ...]:
    return tuple(heading for heading in headings if any(heading.key in entry.figures for entry in entries))


def _board(key: Key, field: Sequence[Contender], credit: Credit) -> Board:
    task = field[0].task
    standings = [contender.standing for contender in field if contender.standing]
    # CLIPScores of two embedders do not compare, so the column is the commonest one's.
    embedder = next(iter(Counter(sorted(c.embedder for c in field if c.embedder)).most_common(1)), (None,))[0]
    entries = []
    for contender in field:
        rank, reach = ranking.rank(contender.standing, standings) if contender.standing else (None, None)
        kept = {k: v for k, v in contender.entry.figures.items() if k != "clipscore" or contender.embedder == embedder}
        entries.append(contender.entry.model_copy(update={"rank": rank, "rank_range": reach, "figures": kept}))
    entries.sort(key=lambda entry: (entry.rank is None, entry.rank, entry.model))
    config = f" ({key.data.config})" if key.data.config not in (task.rows, "default") else ""
    parts = [key.data.model_dump(), key.benchmark, key.protocol, key.task, key.judge]
    task_title, description = task.spec.title, credit.description
    if key.own_prompt:
        parts.append(key.own_prompt)
        # The title is no part of the prompt's digest, so one submitter's must not stand for the others'.
        is_agreed = all(contender.task.spec.title == task_title for contender in field)
        task_title = f"{task_title if is_agreed else key.task} (not a standard task)"
        description += f" The task is its submitters' own, with the prompt {short(key.own_prompt)}."
    if key.own_words:
        parts.append(key.own_words)
        task_title += " (not the standard word list)"
        description += f" Its captions are read with the word list {key.own_words}."
    return Board(
        id=slug(key.data.name[:30], key.task, digest(parts)[:8]),
        title=f"{credit.title}{config}: {task_title}",
        description=description,
        standing="official" if credit.official else "unofficial",
        dataset=key.data.name,
        digest=key.data.digest,
        benchmark=key.benchmark,
        protocol=key.protocol,
        task=key.task,
        rule=task.board_rule.format(judge=key.judge or "none was needed")
        + (f" CLIPScore is by {embedder}." if embedder else ""),
        headings=used(_probe_headings(task) if task.scorer == "pairs" else gap_headings(), entries),
        entries=tuple(entries),
    )


def boards(found: Sequence[tuple[Key, Contender]]) -> list[tuple[Board, Credit]]:
    """Return the boards in the order shown, each with the credit for its dataset."""
    fields = defaultdict(list)
    for key, contender in found:
        fields[key].append(contender)
    made = []
    for key, field in fields.items():
        credit = agreed([contender.credit for contender in field])
        board = _board(key, field, credit)
        order = (board.standing, board.dataset, bool(key.own_prompt), field[0].task.board_order, board.task, board.id)
        made.append((order, board, credit))
    return [(board, credit) for _, board, credit in sorted(made, key=lambda item: item[0])]
