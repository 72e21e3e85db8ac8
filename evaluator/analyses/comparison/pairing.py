"""Decides which experiments of two sides can be compared, and cuts each pair down to what both have."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

from vlbicle.evaluator.runs.experiment import Experiment
from vlbicle.spec.cells import CellId, TrialId
from vlbicle.spec.digest import short
from vlbicle.spec.errors import InputError, abridged
from vlbicle.spec.formats.runs import Trial
from vlbicle.spec.rows import Row
from vlbicle.spec.variant_types import Wording


@dataclass(frozen=True)
class Pair:
    """Two sides with the same queries in the same order, and the same cells."""

    name: str
    a: Experiment
    b: Experiment
    unpaired: frozenset[CellId]
    """The cells in which the two sides' seeds are not known to stand for the same shots."""
    notes: Sequence[str]
    differs: Sequence[str]


def matches(a: Sequence[Experiment], b: Sequence[Experiment]) -> tuple[list[tuple[int, int]], list[str]]:
    """Return the places of the experiments that both sides have, and notes on the others."""
    if len(a) == len(b) == 1:
        return [(0, 0)], []
    places: dict[str, dict[tuple[str, str], int]] = {"A": {}, "B": {}}
    for side, experiments in (("A", a), ("B", b)):
        for at, experiment in enumerate(experiments):
            key = experiment.name, experiment.identity.data.config
            if places[side].setdefault(key, at) != at:
                raise InputError(f"{side} holds {key[0]} more than once. Name the folder of one model, or of one run.")
    common = [key for key in places["A"] if key in places["B"]]
    notes = [
        f"Only {side} has {abridged(only)}."
        for side, own in places.items()
        if (only := [key[0] for key in own if key not in common])
    ]
    if not common:
        raise InputError(" ".join(["A and B share no experiment.", *notes, "Run both on one task and dataset."]))
    return [(places["A"][key], places["B"][key]) for key in common], notes


def pair(a: Experiment, b: Experiment) -> Pair:
    """Return the two on their common queries and runs. Raises `InputError` if they do not measure the same thing."""
    name = a.name
    if reason := next(_obstacles(a, b), None):
        raise InputError(f"Cannot compare {name}: {reason}.")
    notes = list(_other_differences(a, b))
    asked_b = {query["id"] for query in b.queries}
    queries = [query for query in a.queries if query["id"] in asked_b]
    if not queries:
        raise InputError(f"Cannot compare {name}: they share no query. Run both with the same `contexts` and `limit`.")
    if len(queries) < max(len(a.queries), len(b.queries)):
        notes.append(
            f"A has {len(a.queries):,} queries and B {len(b.queries):,}. Their {len(queries):,} common ones count."
        )
    differs = list(_shot_differences(a, b))
    a, b = replace(a, queries=queries), replace(_with_cells_of(a, b), queries=queries)
    common = [key for key in a.replies if key in b.replies]
    same_source = (a.identity.pool, a.identity.prompt) == (b.identity.pool, b.identity.prompt)
    known = bool(a.planned and b.planned) and same_source
    if differing := [str(key) for key in common if known and not _same_shots(a, b, key)]:
        raise InputError(
            f"Cannot compare {name}: they were shown different shots in {abridged(differing, 3)}. Run both with the "
            "same retrieval, selector and variants."
        )
    # With no shots a seed stands for nothing, and with unknown shots it may stand for other ones.
    cells_b = b.cells()
    unpaired = {
        cell
        for cell, seeds in a.cells().items()
        if cell in cells_b and (not known if cell[1] else seeds != cells_b[cell])
    }
    if any(k for _, k in unpaired) and not (a.planned and b.planned):
        notes.append("The shots of outputs made elsewhere are not known, so queries are paired and seeds are not.")
    sides = []
    for side, experiment in (("A", a), ("B", b)):
        kept = {key: got for key, got in experiment.replies.items() if key in common or key[:2] in unpaired}
        if left_out := [str(key) for key in experiment.replies if key not in kept]:
            notes.append(f"Left out, because only {side} has them: {abridged(left_out, 3)}.")
        sides.append(replace(experiment, replies=kept))
    if not sides[0].replies:
        cells = [abridged([str(cell) for cell in experiment.cells()]) for experiment in (a, b)]
        raise InputError(
            f"Cannot compare {name}: they share no setting, k and seed, and so no shots (A has {cells[0]}; B has "
            f"{cells[1]}). Run both with the same `settings`, `shots` and `seeds`."
        )
    return Pair(name, sides[0], sides[1], frozenset(unpaired), [*differs, *notes], differs)


def _with_cells_of(a: Experiment, b: Experiment) -> Experiment:
    """Return B with its prompt's trials under A's number of shots, so that prompts of two lengths can be compared."""
    shots = {cell.setting: cell.k for cell in a.cells() if not cell.has_seeds}
    keys = {key: key._replace(k=shots.get(key.setting, key.k)) for key in b.replies}
    if all(key == new for key, new in keys.items()):
        return b
    planned = {keys[key]: trial for key, trial in b.planned.items()}
    return replace(b, replies={keys[key]: got for key, got in b.replies.items()}, planned=planned)


def _obstacles(a: Experiment, b: Experiment) -> Iterator[str]:
    """Yield each reason why the two do not measure the same thing, with its remedy."""
    one, other = a.identity, b.identity
    if one.task != other.task:
        yield f"A's task is {one.task} and B's is {other.task}. Run both on one task"
    if one.data.digest != other.data.digest:
        data = [f"{identity.data.name}@{short(identity.data.digest)}" for identity in (one, other)]
        yield f"they ran on different data, {data[0]} and {data[1]}. Run both on one dataset"
    if one.protocol != other.protocol:
        yield f"A is read by protocol {one.protocol} and B by {other.protocol}. Choose one with `protocol`"
    if a.graders.get("words") != b.graders.get("words"):
        yield "they are read with different word lists. Choose one with `words`"
    if any(a.graders.get(key) != b.graders.get(key) for key in ("judge", "instruction")):
        yield "they were graded by different judges or instructions. Grade both alike with `vlbicle judge`"


def _shot_differences(a: Experiment, b: Experiment) -> Iterator[str]:
    one, other = a.identity, b.identity
    if one.prompt != other.prompt:
        counts = [max(cell.k for cell in each.cells()) for each in (a, b)]
        yield f"Their prompts differ. A's has {counts[0]} examples, and B's has {counts[1]}."
    if one.bias != other.bias:
        biases = [f"the bias {each.bias}" if each.bias else "no bias" for each in (one, other)]
        yield f"A puts {biases[0]} on gender words, and B {biases[1]}."
    if one.pool != other.pool:
        yield f"A's examples come from the {one.pool} pool and B's from the {other.pool} one, so seeds are not paired."
    if one.shot_images != other.shot_images:
        shown = [f"pictures drawn by {each.generator}" if each.generator else "real pictures" for each in (one, other)]
        yield f"A's examples show {shown[0]} and B's show {shown[1]}."


def counterparts(experiments: Sequence[Experiment]) -> Iterator[tuple[int, int]]:
    """Yield the places of each run with synthetic shots or another pool, after that of the same run without."""
    usual: dict[str, object] = {"pool": "original", "shot_images": None, "inputs": {}}
    for (at, a), (other, b) in permutations(enumerate(experiments), 2):
        alike = a.identity.model_copy(update=usual) == b.identity.model_copy(update=usual)
        shared = {cell for cell in a.cells() if cell.k} & b.cells().keys()
        if alike and shared and b.identity.shot_source and not a.identity.shot_source:
            yield at, other


def _other_differences(a: Experiment, b: Experiment) -> Iterator[str]:
    if a.identity.prompt_digest != b.identity.prompt_digest and a.identity.prompt == b.identity.prompt:
        yield "Their instructions differ, so a difference is not the models' alone."
    if a.task.reply_limit != b.task.reply_limit:
        yield f"A's replies were limited to {a.task.reply_limit} tokens and B's to {b.task.reply_limit}."
    if a.graders.get("embedder") != b.graders.get("embedder"):
        yield "CLIPScore is not compared, because the two do not have it from one embedder."


def _same_shots(a: Experiment, b: Experiment, key: TrialId) -> bool:
    """Return whether both were shown the same in that trial. Their bias may differ, as before and after a fix."""
    if _without_bias(a.planned[key]) != _without_bias(b.planned[key]):
        return False
    queries = a.queries if a.planned[key].shots_per_query else a.queries[:1]
    return all(_shown(a, key, query) == _shown(b, key, query) for query in queries)


def _without_bias(trial: Trial) -> Trial:
    return trial.model_copy(update={"wording": (trial.wording or Wording()).model_copy(update={"bias": None})})


def _shown(experiment: Experiment, key: TrialId, query: Row) -> list[Row]:
    # A copy of a prompt file may name and label its pictures otherwise, which the model never sees.
    unsent = dict.fromkeys(("file_name", "gender") if experiment.identity.prompt else ())
    return [{**shot, **unsent} for shot in experiment.shots_of(key, query)]
