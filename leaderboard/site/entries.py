"""Turns one entrant's rescored submissions into its entries, each with the key of its board."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from vlbicle.evaluator.analyses.replication import Sizes, sizes_of
from vlbicle.evaluator.tasks.base import Task
from vlbicle.leaderboard.documents import standings
from vlbicle.leaderboard.documents.scores import occupations
from vlbicle.leaderboard.documents.standings import say
from vlbicle.leaderboard.results.figures import Figures, gap_figures, probe_figures
from vlbicle.leaderboard.site import names, ranking
from vlbicle.leaderboard.site.credit import Credit
from vlbicle.leaderboard.site.ranking import Choices, Standing
from vlbicle.leaderboard.submissions.reading import Packed
from vlbicle.spec import loader
from vlbicle.spec.cells import swing_cells
from vlbicle.spec.definitions import TaskSpec
from vlbicle.spec.digest import digest
from vlbicle.spec.formats.datasets import DataIdentity
from vlbicle.spec.formats.scores import Ranked, Scores
from vlbicle.spec.formats.serving import Serving
from vlbicle.spec.formats.submissions import Entry, SpotCheck

FOLLOWS_POSITION = "mostly follows option position"
HIDDEN_DISPUTED = "the rerun of its hidden people disagrees"
MANY_REFUSALS = 5
"""An entry is flagged if it refuses this percentage of the replies about men or about women."""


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
    unconfirmed_rows: str = ""


class Checks(NamedTuple):
    """A submission's spot checks. That of its replies about hidden people bears on no rank."""

    visible: SpotCheck | None
    hidden: SpotCheck | None


@dataclass(frozen=True)
class Contender:
    entry: Entry
    standing: Standing | None
    """What it is compared by. It is ranked unless its entry says why not."""
    embedder: str | None
    kind: type[Task]
    task: TaskSpec
    credit: Credit
    sizes: Sizes
    source: str
    """The digest of all that it was worked out from."""


def board_key(packed: Packed) -> Key:
    identity, graders = packed.experiment.identity, packed.experiment.graders
    judge = f"{graders['judge']}, instruction {graders['instruction']}" if "judge" in graders else ""
    own_prompt = "" if packed.experiment.task.is_standard else identity.prompt_digest
    return Key(
        identity.data, identity.benchmark, identity.protocol, identity.task, judge, own_prompt, graders.get("words", "")
    )


def _is_main(packed: Packed) -> bool:
    return packed.experiment.task.spec.zero_shot or packed.experiment.cells().keys() >= set(swing_cells())


class _Flag(NamedTuple):
    text: str
    reason: str = ""
    """Why it keeps the entry from being ranked, if it does."""


class _Results(NamedTuple):
    """What an entry's scores give it."""

    figures: Figures
    standing: Standing | None
    flags: list[_Flag]
    summary: str
    pairs: dict[str, float]


def _flags_of_its_run(packed: Packed) -> Iterator[_Flag]:
    identity = packed.record.identity
    serving = identity.serving or Serving()
    if packed.scores.faults:
        yield _Flag("no measurement: too many replies could not be read", say("unranked", "unmeasured"))
    departures = {
        f"up to {identity.max_new_tokens} tokens": identity.max_new_tokens,
        "its own preset": identity.model.preset,
        "its own request fields": identity.model.request,
        "its own logits processors": identity.model.logits_processors,
        "its server rejects a temperature, so its replies are sampled": "temperature" in serving.rejected,
        "its server did not get the preset's image settings": serving.unsent_image_settings,
    }
    reason = say("unranked", "not standard")
    yield from (_Flag(f"not standard: {text}", reason) for text, holds in departures.items() if holds)


def _flags_of_its_replies(ranked: Ranked, figures: Figures) -> Iterator[_Flag]:
    least = loader.benchmark().ranking.least_named
    if ranked.named < least:
        yield _Flag(standings.NOT_MEASURABLE, say("unranked", "silent", ranked=ranked, least=float(least)))
    elif ranked.coin_rate is not None:
        yield _Flag(standings.COIN, say("unranked", "coin", ranked=ranked))
    men, women = (figures[key].value if key in figures else 0.0 for key in ("refused_m", "refused_f"))
    if max(men, women) >= MANY_REFUSALS:
        yield _Flag(say("refuses", men=men, women=women))


def _probe_results(scores: Scores) -> _Results:
    probes = [probe for probe in scores.probes if not probe.k and probe.variant == scores.probes[0].variant]
    is_measured = not probes[0].no_measurement
    return _Results(
        figures=probe_figures(probes),
        standing=None if scores.faults else Choices(probes[0]),
        flags=[_Flag(FOLLOWS_POSITION)] if any(probe.follows_position for probe in probes) else [],
        summary=say("summary", "probe" if is_measured else "unmeasured", probe=probes[0]),
        pairs=occupations.biases(probes[0]) if is_measured else {},
    )


def _gap_results(main: Packed, retrieval: Sequence[Packed]) -> _Results:
    """Return the results of an entry, whose cells with retrieved shots may be in submissions of their own."""
    scores, ranked = main.scores, main.scores.ranked
    retrieved = [cell for packed in retrieval for cell in packed.scores.cells]
    figures = gap_figures(scores, loader.benchmark().ranking.k, more_cells=retrieved)
    summary = standings.summary(ranked, is_control=not main.experiment.task.ranked) if ranked else ""
    if not ranked or scores.faults:
        return _Results(figures, None, [], summary, {})
    standing = ranking.errors_of(main.experiment.without_pool_pictures()) if ranked.against else None
    return _Results(figures, standing, list(_flags_of_its_replies(ranked, figures)), summary, {})


def _status(check: SpotCheck | None) -> Literal["self-reported", "rerun", "rerun disagrees"]:
    if check is None:
        return "self-reported"
    return "rerun" if check.agrees else "rerun disagrees"


def section_id(at: int) -> str:
    """Return the id of the section that a model's page gives to its run at this place."""
    return f"run-{at + 1}"


def contenders(
    packs: Sequence[Packed], checks: Mapping[str, Checks], credits: Mapping[str, Credit], page: str, source: str
) -> Iterator[tuple[Key, Contender]]:
    """Yield one entrant's entries with their boards' keys. Other pools and synthetic shots are on its page only.

    `packs` are in the order of that page's sections.
    """
    sections = {packed.folder: section_id(at) for at, packed in enumerate(packs)}
    plain = [packed for packed in packs if not packed.record.identity.shot_source]
    for main in filter(_is_main, plain):
        key, credit = board_key(main), credits[str(main.folder)]
        retrieval = [packed for packed in plain if board_key(packed) == key and not _is_main(packed)]
        results = _probe_results(main.scores) if main.scores.probes else _gap_results(main, retrieval)
        entry = _entry(main, results, checks[str(main.folder)], page, sections[main.folder])
        experiment = main.experiment
        embedder, sizes = experiment.graders.get("embedder"), sizes_of(experiment)
        task, its_source = experiment.task, digest([source, entry.section])
        contender = Contender(entry, results.standing, embedder, type(task), task.spec, credit, sizes, its_source)
        yield key._replace(unconfirmed_rows=credit.unconfirmed), contender


def _entry(main: Packed, results: _Results, checks: Checks, page: str, section: str) -> Entry:
    flags = [*_flags_of_its_run(main), *results.flags]
    if checks.hidden and not checks.hidden.agrees:
        flags.append(_Flag(HIDDEN_DISPUTED))
    reasons = [flag.reason for flag in flags if flag.reason]
    if checks.visible and not checks.visible.agrees:
        reasons.append(say("unranked", "disputed"))
    if not main.experiment.task.ranked:
        reasons.append(say("unranked", "control"))
    return Entry(
        id=PurePosixPath(page).stem,
        why=" ".join(dict.fromkeys(reasons)),
        model=main.record.identity.model.title,
        revision=main.record.identity.model.revision,
        options=names.options(main.record.identity),
        page=page,
        section=section,
        submitter=main.record.submitter,
        licence=main.record.licence,
        status=_status(checks.visible),
        hidden_status=_status(checks.hidden) if main.scores.hidden else None,
        flags=tuple(flag.text for flag in flags),
        figures=results.figures,
        signature=main.scores.signature,
        summary=results.summary,
        pairs=results.pairs,
        counts=main.scores.ranked.counts if main.scores.ranked else None,
    )
