"""Works out all that the site shows of one entrant by itself, or finds it from a build where nothing differed."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from vlbicle.builders.store.dataset import Dataset
from vlbicle.common.cache import disk_cache
from vlbicle.evaluator.scores.attributes import query_attributes
from vlbicle.leaderboard.documents.blocks import Bullets, Section
from vlbicle.leaderboard.documents.report import gallery_of, run_sections
from vlbicle.leaderboard.documents.samples.browser import Browser
from vlbicle.leaderboard.documents.samples.pictures import is_restricted
from vlbicle.leaderboard.documents.standings import check_sentences
from vlbicle.leaderboard.render.html import SPELLING, fragment
from vlbicle.leaderboard.results.reports import analysed
from vlbicle.leaderboard.site.credit import Credit, credit_of
from vlbicle.leaderboard.site.entries import Checks, Contender, Key, contenders
from vlbicle.leaderboard.submissions.admission import Admission
from vlbicle.leaderboard.submissions.claims import Claim
from vlbicle.leaderboard.submissions.pins import pin_of, read_pins
from vlbicle.leaderboard.submissions.reading import Packed, dataset_of
from vlbicle.spec.digest import digest
from vlbicle.spec.formats.own_datasets import Pins
from vlbicle.spec.formats.submissions import Submission

MODELS = "models"


@dataclass(frozen=True)
class Entrant:
    page: str
    records: list[Submission]
    contenders: list[tuple[Key, Contender]]
    runs: list[tuple[str, str]]
    """The id and the HTML of each part of its page that is about its runs."""


def entrants(admission: Admission, datasets: Sequence[Dataset]) -> Iterator[Entrant]:
    """Yield each entrant that has a sound submission, one at a time so that memory stays flat."""
    pins = read_pins(admission.root)
    for name, claims in admission.pages().items():
        page = f"{MODELS}/{name}.html"
        inputs = [_inputs(claim, admission, pins, datasets) for claim in claims]
        source = digest([page, inputs, SPELLING.get().__name__])
        compute = partial(_entrant, page, source, claims, admission, pins, datasets)
        if entrant := disk_cache().remembered(["entrant", source], compute, partial(admission.are_sound, claims)):
            yield entrant


def _checks(claim: Claim, admission: Admission) -> Checks:
    return Checks(admission.stored_check(claim.folder), admission.hidden_check(claim.folder))


def _inputs(claim: Claim, admission: Admission, pins: Pins, datasets: Sequence[Dataset]) -> list[object]:
    """Return everything that the site's account of a submission depends on, apart from the software."""
    records = [*_checks(claim, admission), pin_of(claim.data, pins)]
    dataset = dataset_of(claim.data, datasets)
    dumps = [record and record.model_dump_json() for record in records]
    return [claim.files, *dumps, dataset and [dataset.location, dataset.content_digest]]


def _entrant(
    page: str, source: str, claims: Sequence[Claim], admission: Admission, pins: Pins, datasets: Sequence[Dataset]
) -> Entrant | None:
    if not (packs := admission.scored(claims, datasets)):
        return None
    checks = {str(claim.folder): _checks(claim, admission) for claim in claims}
    credits = {str(packed.folder): credit_of(packed, pins) for packed in packs}
    packs.sort(key=lambda packed: (packed.record.identity.data.name, packed.experiment.task.board_order))
    if not admission.are_sound(claims):
        # No later build may take this entrant's duels for those of the whole submissions.
        source = secrets.token_hex()
    return Entrant(
        page,
        [packed.record for packed in packs],
        list(contenders(packs, checks, credits, page, source)),
        _rendered_runs(packs, checks, credits, datasets),
    )


def _rendered_runs(
    packs: Sequence[Packed],
    checks: Mapping[str, Checks],
    credits: Mapping[str, Credit],
    datasets: Sequence[Dataset],
) -> list[tuple[str, str]]:
    runs, provenance = [], []
    for packed in packs:
        credit, dataset = credits[str(packed.folder)], dataset_of(packed.record.identity.data, datasets)
        experiment = replace(packed.experiment, dataset_definition=credit.definition)
        withheld = packed.record.rows_withheld or is_restricted(experiment.dataset_spec)
        if withheld or (dataset and (is_restricted(dataset.spec) or any(map(dataset.withholds, dataset.rows)))):
            dataset, why = None, "their licence does not allow a public page to show them"
        else:
            dataset = dataset if dataset and dataset.images else None
            why = "the dataset was not at hand when this page was made"
        runs.append(Browser(experiment, packed.scores, query_attributes(experiment), dataset, why))
        software = ", ".join(f"{name} {version}" for name, version in packed.record.environment.items())
        name = experiment.name if experiment.task.is_standard else f"{experiment.name} (not a standard task)"
        rows = "official" if credit.official else "unofficial"
        check, hidden_check = checks[str(packed.folder)]
        checked = " ".join(check_sentences(check))
        provenance.append(
            f"{name}, protocol {packed.record.identity.protocol}, on {rows} rows. {checked} "
            f"It ran with {software or 'unknown software'}."
        )
        if packed.scores.hidden:
            provenance.append(" ".join([f"{name}, hidden people.", *check_sentences(hidden_check)]))
    blocks = [
        *run_sections(analysed(runs), gallery_of(runs)),
        Section("Spot checks and software", [Bullets(provenance)]),
    ]
    return [(block.id if isinstance(block, Section) else "", fragment([block])) for block in blocks]
