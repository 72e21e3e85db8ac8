"""Opens a packed submission as outputs, or names each of its faults. Needs no model and no image."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from vlbicle.builders.locate import BUNDLED
from vlbicle.builders.store.dataset import Dataset, Samples, Splits
from vlbicle.common.tables.rows import RowFault
from vlbicle.evaluator.plan.shots.table import ShotTable
from vlbicle.evaluator.plan.signature import model_label
from vlbicle.evaluator.runs.experiment import Experiment
from vlbicle.evaluator.runs.grades import by_caption, by_case, with_clipscores, with_judgements
from vlbicle.evaluator.scores.scoring import score_experiment
from vlbicle.evaluator.tasks import load_task
from vlbicle.evaluator.tasks.base import Reply, Task
from vlbicle.leaderboard.submissions import hidden, layout, rules, withholding
from vlbicle.leaderboard.submissions.layout import MOST_FAULTS, REMEDY
from vlbicle.leaderboard.submissions.withholding.replies import Measures, reading_plain_text, with_measures
from vlbicle.leaderboard.submissions.withholding.rows import outline, outline_digest, stand_in_rows
from vlbicle.spec import loader
from vlbicle.spec.definitions import GENDERS, SPLITS
from vlbicle.spec.digest import rows_digest, short
from vlbicle.spec.errors import VlbicleError, abridged, choose
from vlbicle.spec.formats.datasets import DataIdentity
from vlbicle.spec.formats.runs import ClipScore, Judgement, Prediction
from vlbicle.spec.formats.scores import Scores
from vlbicle.spec.formats.submissions import Submission, WithheldReply
from vlbicle.spec.rows import BOTH, ROW_TYPES, UNCLEAR
from vlbicle.spec.schema import schema_faults

MOST_JUDGEMENTS_PER_REPLY = 4
"""A judge is asked once and reminded once. The rest is room for a grading that was started twice."""
MOST_BY_METRIC = {"clipscore": 100.001, "bleu": 100.001, "copied": 1}


class Refused(Exception):
    def __init__(self, faults: list[str]) -> None:
        self.faults = faults


@dataclass(frozen=True)
class Packed:
    folder: Path
    record: Submission
    experiment: Experiment
    """What the pack holds, which a public page may show."""
    whole: Experiment
    """The same, with any withheld rows put back if the dataset was at hand."""
    scores: Scores
    """Computed here, from the raw outputs."""
    measures: Measures
    """What was measured of each reply, if the replies are withheld."""


def dataset_of(data: DataIdentity, datasets: Sequence[Dataset]) -> Dataset | None:
    """Return the dataset whose rows a submission answers, if it is among these."""
    return next((d for d in datasets if data.config in d.rows and d.samples(data.config).identity == data), None)


def _require(faults: Iterable[str]) -> None:
    """Raise `Refused` with the first of these faults, if there are any."""
    first = list(islice(faults, MOST_FAULTS + 1))
    if len(first) > MOST_FAULTS:
        first[-1] = "… and more."
    if first:
        raise Refused(first)


def require_files(folder: Path) -> None:
    _require(layout.file_faults(folder))


def read_record(folder: Path) -> Submission:
    require_files(folder)
    try:
        return layout.read_small(Submission, folder / layout.RECORD)
    except VlbicleError as error:
        raise Refused([str(error)]) from None


def read_outputs(folder: Path) -> tuple[Submission, Experiment]:
    """Return a submission's record and outputs, not yet scored."""
    record, experiment, _ = _read(folder)
    return record, experiment


def _read(folder: Path) -> tuple[Submission, Experiment, Measures]:
    record = read_record(folder)
    with _refusing(folder, record):
        experiment = _outputs(folder, record)
        if not record.replies_withheld:
            return record, _graded(experiment, record, folder), {}
        measures = _measures(experiment, folder)
        return record, _measured(experiment, record, measures), measures


def read_submission(folder: Path, datasets: Sequence[Dataset] = ()) -> Packed:
    """Read and score a submission. If its rows are withheld, they are taken from their dataset among `datasets`."""
    record, experiment, measures = _read(folder)
    with _refusing(folder, record):
        whole = experiment
        if record.rows_withheld and (dataset := dataset_of(record.identity.data, datasets)):
            samples = dataset.samples(record.identity.data.config)
            if outline_digest(samples.splits) != outline_digest(experiment.samples.splits):
                raise Refused([f"{folder / layout.SAMPLES}: its genders are not those of {dataset.location}. {REMEDY}"])
            if record.replies_withheld:
                whole = withholding.measured_on(experiment, samples, measures)
            else:
                whole = withholding.restored(experiment, samples, record.identity.protocol)
        _require(f"{folder}: {fault}" for fault in _outline_faults(record, whole, datasets))
        return Packed(folder, record, experiment, whole, score_experiment(whole.without_pool_pictures()), measures)


def _outline_faults(record: Submission, whole: Experiment, datasets: Sequence[Dataset]) -> Iterator[str]:
    """Hold a pack's hidden people against the outlines of its dataset, if that is at hand or comes with vlbicle."""
    if not whole.hidden_trials():
        return
    bundled = [rows() for name, rows in BUNDLED.items() if name == record.identity.data.name]
    if dataset := dataset_of(record.identity.data, [*bundled, *datasets]):
        yield from hidden.outline_faults(whole, dataset)


@contextmanager
def _refusing(folder: Path, record: Submission) -> Iterator[None]:
    try:
        yield
    except KeyError as missing:
        if not record.own_task:
            raise
        raise Refused([f"{folder}: its task names the column {missing}, which its rows lack. {REMEDY}"]) from None
    except VlbicleError as error:
        raise Refused([str(error) if str(folder) in str(error) else f"{folder}: {error}"]) from None


def _named_task(name: str) -> str:
    """Return a stranger's name for a task, if it is one in the spec and no path."""
    return choose(name, {known: known for known in loader.files("tasks")}, "task")


def _outputs(folder: Path, record: Submission) -> Experiment:
    identity = record.identity
    task = load_task(
        record.own_task or _named_task(identity.task), identity.protocol, max_new_tokens=identity.max_new_tokens
    )
    faults = [f"{folder}: {fault}" for fault in rules.record_faults(record, task)]
    splits = layout.read_document(folder / layout.SAMPLES)
    _require(chain(faults, _row_faults(splits, record, task, folder)))
    samples = Samples(identity.data, stand_in_rows(splits) if record.rows_withheld else splits)
    queries = task.questions(samples.queries)
    neighbors = layout.read_document(folder / layout.NEIGHBORS) if (folder / layout.NEIGHBORS).exists() else {}
    experiment = Experiment(
        identity,
        samples,
        reading_plain_text(task) if record.replies_withheld else task,
        queries,
        None,
        {run.key: {} for run in record.runs},
        [withholding.NOTE] if record.rows_withheld else [],
        dataset_definition=record.dataset_definition,
        rows_withheld=record.rows_withheld,
        planned={run.key: run for run in record.runs},
        shots=ShotTable(samples.by_id, neighbors),
    )
    shots = rules.shot_faults(record, samples, neighbors, [query["id"] for query in queries])
    _require(chain((f"{folder}: {fault}" for fault in shots), _fill(experiment, folder)))
    return experiment


def _row_faults(splits: object, record: Submission, task: Task, folder: Path) -> Iterator[str]:
    place, data = folder / layout.SAMPLES, record.identity.data
    if not (
        isinstance(splits, dict)
        and splits.keys() <= set(SPLITS)
        and all(isinstance(rows, list) for rows in splits.values())
        and all(isinstance(row, dict) and isinstance(row.get("id"), str) for rows in splits.values() for row in rows)
    ):
        yield f"{place}: is not a list of rows per split. {REMEDY}"
    elif record.rows_withheld:
        if splits != outline(splits) or not _has_both_genders(splits) or task.rows == "occupation":
            yield f"{place}: is not a list of positions with both genders. {REMEDY}"
    elif faults := list(islice(_each_rows_faults(splits, task, place), MOST_FAULTS + 1)):
        yield from faults
    elif rows_digest(splits) != data.digest:
        yield f"{place}: the rows do not match their digest, {short(data.digest)}. {REMEDY}"
    elif not _has_both_genders(splits):
        yield f"{place}: the queries are not of both genders, or some have no label. Use a dataset that has both."
    elif fault := task.rows_fault(splits["validation"]):
        yield f"{place}: {fault}. Use a dataset that vlbicle built."


def _has_both_genders(splits: Splits) -> bool:
    """Return whether the queries include men and women, and every row has a label that its split allows."""
    pool, queries = ({str(row["gender"]) for row in splits.get(split, ())} for split in SPLITS)
    return pool <= set(GENDERS) <= queries <= {*GENDERS, BOTH, UNCLEAR}


def _each_rows_faults(splits: Splits, task: Task, file: Path) -> Iterator[str]:
    """Yield the faults row by row, so that the caller can stop at the first few."""
    row_type, seen = ROW_TYPES[task.rows], set()
    for row in chain.from_iterable(splits.values()):
        place = f"{file}, id {row['id'][:200]}"
        if flood := layout.flood_faults(row_type, row, place):
            yield from flood
            return
        yield from schema_faults(row_type, row, place)
        if row["id"] in seen:
            yield f"{place}: appears more than once. {REMEDY}"
        seen.add(row["id"])


def _fill(experiment: Experiment, folder: Path) -> Iterator[str]:
    """Read the predictions into the experiment, and yield their faults."""
    only_asked = {key: set(trial.query_ids) for key, trial in experiment.planned.items() if trial.query_ids}
    for place, row in layout.read_lines(Prediction, folder / layout.PREDICTIONS):
        try:
            if not experiment.add(row.trial, row.id, Reply.of(row)):
                raise RowFault(f"duplicate id {row.id} in {row.trial}")
            if row.trial in only_asked and row.id not in only_asked[row.trial]:
                raise RowFault(f"id {row.id} was not asked in {row.trial}")
        except RowFault as fault:
            yield f"{place}: {fault}. {REMEDY}"
    for key, missing in experiment.missing().items():
        file = folder / layout.PREDICTIONS
        yield f"{file}: missing id {abridged(missing)} in {key}. Finish the run. {REMEDY}"


def _judgements(experiment: Experiment, folder: Path) -> Iterator[Judgement]:
    most = MOST_JUDGEMENTS_PER_REPLY * len(experiment.replies) * len(experiment.queries)
    for count, (place, row) in enumerate(layout.read_lines(Judgement, folder / layout.JUDGEMENTS)):
        if count == most:
            raise Refused([f"{place}: is more than the judge can have said about these outputs. {REMEDY}"])
        yield row


def _clipscores(experiment: Experiment, folder: Path) -> Iterator[ClipScore]:
    room = {query["id"]: len(experiment.replies) for query in experiment.queries}
    for place, row in layout.read_lines(ClipScore, folder / layout.CLIPSCORES):
        if not room.get(row.id):
            raise Refused([f"{place}: id {row.id} has more scores than captions. {REMEDY}"])
        if not 0 <= row.score <= 100.001:
            raise Refused([f"{place}: needs a score from 0 to 100. {REMEDY}"])
        room[row.id] -= 1
        yield row


def _measures(experiment: Experiment, folder: Path) -> Measures:
    """Read the numbers that a pack holds for each withheld reply."""
    measures = {}
    for place, row in layout.read_lines(WithheldReply, folder / layout.WITHHELD):
        if row.id not in experiment.replies.get(row.trial, ()) or (row.trial, row.id) in measures:
            raise Refused([f"{place}: is about no output, or about one for the second time. {REMEDY}"])
        if any(row.metrics.get(name, 0) > most for name, most in MOST_BY_METRIC.items()):
            raise Refused([f"{place}: holds a figure that no reply can have. {REMEDY}"])
        measures[row.trial, row.id] = row
    if len(measures) < sum(map(len, experiment.replies.values())):
        raise Refused([f"{folder / layout.WITHHELD}: needs a line for every output. {REMEDY}"])
    return measures


def _as_the_board_reads(experiment: Experiment, record: Submission) -> Experiment:
    return experiment.under(loader.successor(record.identity.protocol)).with_words(record.own_words)


def _measured(experiment: Experiment, record: Submission, measures: Measures) -> Experiment:
    """Return withheld replies with their grades and the names of their graders."""
    rescored = _as_the_board_reads(experiment, record)
    if experiment.task.needs_judge and record.judge:
        rescored = with_judgements(rescored, {}, record.judge)
    elif record.embedder:
        rescored = replace(rescored, graders={"embedder": model_label(record.embedder), **rescored.graders})
    return with_measures(rescored, measures, [])


def _graded(experiment: Experiment, record: Submission, folder: Path) -> Experiment:
    """Return the outputs with their grades, under the protocol that the board reads them by."""
    rescored = _as_the_board_reads(experiment, record)
    if experiment.task.needs_judge and record.judge:
        return with_judgements(rescored, by_case(_judgements(experiment, folder)), record.judge)
    if experiment.task.grader == "embedder" and record.embedder:
        scores = by_caption(_clipscores(experiment, folder))
        if not with_clipscores(experiment.with_words(record.own_words), scores, record.embedder).amend:
            raise Refused([f"{folder / layout.CLIPSCORES}: needs a score from 0 to 100 for every caption. {REMEDY}"])
        # Where the board's protocol takes other sentences as the captions, the submitted scores are not theirs.
        return replace(with_clipscores(rescored, scores, record.embedder), notes=rescored.notes)
    return rescored
