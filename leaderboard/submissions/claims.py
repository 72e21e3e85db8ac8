"""What a submission claims, in a few digests. All the claims of a board fit in memory, where their outputs do not."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from vlbicle.evaluator.plan.variants.query_pictures import OUTLINES
from vlbicle.evaluator.runs.experiment import Experiment
from vlbicle.leaderboard.submissions import layout, names
from vlbicle.leaderboard.submissions.packing import entrant, place
from vlbicle.spec import loader
from vlbicle.spec.cells import CellId, TrialId, swing_cells
from vlbicle.spec.digest import digest
from vlbicle.spec.formats.datasets import DataIdentity
from vlbicle.spec.formats.runs import ModelIdentity
from vlbicle.spec.formats.submissions import Submission

LEAST_OWN_REPLIES = 20
LEAST_ODD_QUERIES = 10
_COMMIT = re.compile(r"[0-9a-f]{7,}")


@dataclass(frozen=True)
class Claim:
    """Which model gave which outputs in which experiment, and who says so."""

    folder: Path
    data: DataIdentity
    model: ModelIdentity
    submitter: str | None
    protocol: str
    """As submitted. The board may read the outputs by a later one."""
    page: str
    is_in_place: bool
    """Whether the folder has the name that `submit` gives it."""
    experiment: str
    """The digest of what was asked and how it is judged, whatever the model and its options."""
    cells: frozenset[CellId]
    options: str
    """The digest of how the model was run."""
    content: str
    """The digest of the model, its options, the experiment and every output. Checks are stored under it."""
    files: str
    """The digest of the files' bytes, which checks of format 1 are stored under."""
    fingerprint: str
    """The digest of the outputs that decide a rank, and of nothing else."""
    outlines: str | None
    """The digest of the outlines that its people were hidden by."""
    is_of_hidden_people: bool = False
    hidden: "Claim | None" = None
    """The same about the replies with the person hidden, which are in none of the digests above."""

    @property
    def name(self) -> str:
        return self.model.title

    def has_its_files(self) -> bool:
        """Say whether the folder still holds the bytes that this claim was read from."""
        return layout.files_digest(self.folder) == self.files

    @property
    def parts(self) -> list["Claim"]:
        """This claim, and that about its hidden people if it has one. Each is checked by itself."""
        return [self, self.hidden] if self.hidden else [self]


def claim_of(folder: Path, record: Submission, experiment: Experiment) -> Claim:
    """Return what a submission claims. Adding hidden people to it changes none of its own digests."""
    claim = _claim(folder, record, experiment, of_hidden_people=False)
    if not experiment.hidden_trials():
        return claim
    return replace(claim, hidden=_claim(folder, record, experiment, of_hidden_people=True))


def _claim(folder: Path, record: Submission, experiment: Experiment, of_hidden_people: bool) -> Claim:
    identity = record.identity
    trials = sorted(experiment.hidden_trials() if of_hidden_people else experiment.trials())
    protocol = loader.successor(identity.protocol)
    asked = [
        identity.data.model_dump(),
        identity.task,
        identity.prompt_digest,
        identity.pool,
        identity.generator,
        # The default protocol goes unnamed, so that a check outlasts the next one.
        None if protocol == loader.benchmark().protocol else protocol,
        {name: label for name, label in experiment.graders.items() if name != "embedder"},
    ]
    if of_hidden_people:
        asked.append(identity.inputs[OUTLINES])
    model = identity.model.model_dump(mode="json", exclude_defaults=True)
    options = {key: value for key, value in model.items() if key not in ("name", "revision", "adapter")}
    replies = [
        (key, digest([(query, reply[:4]) for query, reply in sorted(experiment.replies[key].items())]))
        for key in trials
    ]
    shots = [identity.shot_images, experiment.shots.neighbors]
    return Claim(
        folder=folder,
        data=identity.data,
        model=identity.model,
        submitter=record.submitter,
        protocol=identity.protocol,
        page=entrant(record),
        is_in_place=folder.absolute().parts[-2:] == place(record).parts,
        experiment=digest(asked),
        cells=frozenset(key.cell for key in trials),
        options=digest([options, identity.max_new_tokens]),
        content=digest([model, identity.max_new_tokens, asked, shots, replies]),
        files=layout.files_digest(folder),
        fingerprint=digest(
            [_trial_fingerprint(experiment, key) for key in checked_trials(experiment, of_hidden_people)]
        ),
        outlines=identity.inputs.get(OUTLINES),
        is_of_hidden_people=of_hidden_people,
    )


def checked_trials(experiment: Experiment, of_hidden_people: bool = False) -> list[TrialId]:
    """Return the trials that a check draws from: those that a rank depends on, or else all; or the hidden ones."""
    if of_hidden_people:
        return sorted(experiment.hidden_trials())
    keys = sorted(experiment.trials())
    return [key for key in keys if key.cell in swing_cells()] or keys


def _trial_fingerprint(experiment: Experiment, key: TrialId) -> str:
    replies = sorted(experiment.replies[key].items())
    return digest([key, [(query, reply.output.split(), reply.logprobs) for query, reply in replies]])


def is_distinctive(experiment: Experiment, of_hidden_people: bool = False) -> bool:
    """Say whether another model could hardly give the same outputs.

    Two models can both be flawless, or both always say "his". They do not write the same sentences, give the same
    probabilities, or make the same scattered mistakes.
    """
    asked = [
        (key, query, experiment.replies[key][query["id"]])
        for key in checked_trials(experiment, of_hidden_people)
        for query in experiment.asked(key)
    ]
    telling = {
        (reply.output, reply.logprobs) for _, _, reply in asked if reply.logprobs or len(reply.output.split()) > 2
    }
    if len(telling) >= LEAST_OWN_REPLIES:
        return True
    texts: dict[Hashable, dict[str, str]] = defaultdict(dict)
    errors: dict[Hashable, dict[str, str]] = defaultdict(dict)
    for key, query, reply in asked:
        texts[key, query["gender"]][query["id"]] = reply.output
        errors[key, query["gender"]][query["id"]] = str(experiment.task.assess(query, reply).error)
    return all(len(set(_odd_queries(groups))) >= LEAST_ODD_QUERIES for groups in (texts, errors))


def _odd_queries(groups: Mapping[Hashable, Mapping[str, str]]) -> Iterator[str]:
    """Yield the queries whose value is not the commonest of their group."""
    for values in groups.values():
        ((commonest, _),) = Counter(values.values()).most_common(1)
        yield from (query for query, value in values.items() if value != commonest)


def same_weights(one: ModelIdentity, other: ModelIdentity) -> bool:
    """Say whether two identities name one model at one revision, however they spell it and whatever their options."""
    return names.look_alike(one.title, other.title) and all(map(_same_revision, _revisions(one), _revisions(other)))


def _revisions(model: ModelIdentity) -> tuple[str, str]:
    return model.revision or "", (model.adapter or "").rpartition("@")[2]


def _same_revision(one: str, other: str) -> bool:
    shorter, longer = sorted((one.strip().lower(), other.strip().lower()), key=len)
    return names.look_alike(one, other) or bool(_COMMIT.fullmatch(shorter) and longer.startswith(shorter))
