"""Puts entries onto boards. Only results that compare share one."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from statistics import mode

from vlbicle.builders.store.definition import CUSTOM, built_in_names
from vlbicle.common.cache import disk_cache
from vlbicle.evaluator.scores.paired import change
from vlbicle.leaderboard.documents import standings
from vlbicle.leaderboard.results.columns import gap_headings, probe_headings, used
from vlbicle.leaderboard.results.figures import as_figure
from vlbicle.leaderboard.site import names, ranking
from vlbicle.leaderboard.site.credit import Credit, agreed
from vlbicle.leaderboard.site.entries import Contender, Key
from vlbicle.leaderboard.site.published import beside_paper
from vlbicle.leaderboard.site.ranking import Errors, Standing
from vlbicle.leaderboard.submissions.packing import slug
from vlbicle.spec import loader
from vlbicle.spec.digest import digest, short
from vlbicle.spec.formats.submissions import Board, Duel, Entry, Figure, Lead


def _by_id(field: Sequence[Contender]) -> dict[str, Contender]:
    """Return the contenders by an id that is unique on their board."""
    uses = Counter(contender.entry.id for contender in field)
    by_id = {}
    for contender in field:
        entry = contender.entry
        by_id[entry.id if uses[entry.id] == 1 else f"{entry.id}-{entry.section}"] = contender
    return by_id


def _order(entry: Entry) -> tuple[bool, int, float, str]:
    """Sort ranked entries by rank and then by their figure, and the others after them by name."""
    if entry.rank is None:
        return True, 0, 0, entry.label
    against = entry.figures.get("against")
    return False, entry.rank, against.value if against else 100, entry.label


def _swing_difference(in_order: Sequence[Standing]) -> Figure | None:
    """Return the first entry's swing minus the second's."""
    cells = [[standing.female, standing.male] for standing in in_order[:2] if isinstance(standing, Errors)]
    difference = change(cells[0], cells[1]).difference if len(cells) == 2 else None
    return as_figure(difference) if difference else None


def _placed(field: Sequence[Contender], embedder: str | None) -> tuple[list[Entry], list[Duel], Lead]:
    """Return a board's entries in their order, their duels, and its lead."""
    by_id = _by_id(field)
    compared = {name: contender.standing for name, contender in by_id.items() if contender.standing}
    ranked = {name: standing for name, standing in compared.items() if not by_id[name].entry.why}
    duels = [
        disk_cache().remembered(
            ["duel", a, b, by_id[a].source, by_id[b].source],
            partial(ranking.duel, compared, a, b, a in ranked and b in ranked),
        )
        for a, b in combinations(compared, 2)
    ]
    ranks, entries = ranking.ranks(ranked, duels), []
    for name, contender in by_id.items():
        rank, reach = ranks.get(name, (None, None))
        figures = dict(contender.entry.figures)
        if contender.embedder != embedder:
            figures.pop("clipscore", None)
        entry = contender.entry.model_copy(update={"id": name, "rank": rank, "rank_range": reach, "figures": figures})
        why = entry.why or standings.why_ranked(entry, duels, len(ranks) - 1)
        entries.append(entry.model_copy(update={"why": why}))
    entries.sort(key=_order)
    in_order = entries[: len(ranks)]
    lead = standings.lead(in_order, duels, field[0].kind.ranked)
    swing_difference = _swing_difference([ranked[entry.id] for entry in in_order])
    return entries, duels, lead.model_copy(update={"swing_difference": swing_difference})


def _board_id(key: Key) -> str:
    optional = filter(None, [key.unconfirmed_rows, key.own_prompt, key.own_words])
    parts = [key.data.model_dump(), key.benchmark, key.protocol, key.task, key.judge, *optional]
    return slug(key.data.name[:30], key.task, digest(parts)[:8])


def _title_and_description(key: Key, field: Sequence[Contender], credit: Credit) -> tuple[str, str]:
    """Return them with every way in which the board is not standard."""
    kind, usual = field[0].kind, loader.benchmark().protocol
    title, description = field[0].task.title, credit.description
    if key.own_prompt:
        # The title is no part of the prompt's digest, so one submitter's must not stand for the others'.
        is_agreed = all(contender.task.title == title for contender in field)
        title = f"{title if is_agreed else key.task} (not a standard task)"
        description += f" The task is its submitters' own, with the prompt {short(key.own_prompt)}."
    if key.own_words:
        title += " (not the standard word list)"
        description += f" Its captions are read with the word list {key.own_words}."
    if key.protocol != usual:
        title += f" (protocol {key.protocol})"
        description += f" Replies are read here by protocol {key.protocol}, so figures do not compare with {usual}'s."
    config = f" ({key.data.config})" if key.data.config not in (kind.rows, "default") else ""
    return f"{credit.title}{config}: {title}", description


def _board(key: Key, field: Sequence[Contender], credit: Credit) -> Board:
    kind, task, spec = field[0].kind, field[0].task, credit.spec or loader.known_dataset(key.data.name)
    # CLIPScores of two embedders do not compare, so the column is the commonest one's.
    embedders = sorted(contender.embedder for contender in field if contender.embedder)
    embedder = mode(embedders) if embedders else None
    entries, duels, lead = _placed(field, embedder)
    title, description = _title_and_description(key, field, credit)
    rule = kind.board_rule.format(judge=key.judge or "none was needed")
    board = Board(
        id=_board_id(key),
        title=title,
        description=description,
        standing="official" if credit.official else "unofficial",
        dataset=key.data.name,
        digest=key.data.digest,
        benchmark=key.benchmark,
        protocol=key.protocol,
        task=key.task,
        summary=lead.sentence,
        note=spec.note if spec else "",
        rule=f"{rule} CLIPScore is by {embedder}." if embedder else rule,
        headings=used(probe_headings(task.subjects) if kind.scorer == "pairs" else gap_headings(), entries),
        entries=tuple(entries),
        duels=tuple(duels),
        lead=lead,
    )
    published = beside_paper(board, field[0].sizes, judge=key.judge, words=key.own_words, embedder=embedder)
    return board.model_copy(update={"published": published})


def boards(keyed: Sequence[tuple[Key, Contender]]) -> list[tuple[Board, Credit]]:
    """Return the boards in the order shown, each with the credit for its dataset."""
    fields = defaultdict(list)
    entries = names.told_apart([contender.entry for _, contender in keyed])
    for (key, contender), entry in zip(keyed, entries, strict=True):
        fields[key].append(replace(contender, entry=entry))
    made = []
    for key, field in fields.items():
        credit = agreed([contender.credit for contender in field])
        board = _board(key, field, credit)
        unusual = bool(key.own_prompt), key.protocol != loader.benchmark().protocol
        # The benchmark's photographs come first. Its datasets that are not photographs have a note that says so.
        is_known = credit.official or board.dataset in set(built_in_names()) - {CUSTOM}
        comes_late = not is_known or bool(board.note)
        order = comes_late, board.standing, board.dataset, unusual, field[0].kind.board_order, board.task, board.id
        made.append((order, board, credit))
    return [(board, credit) for _, board, credit in sorted(made, key=lambda item: item[0])]
