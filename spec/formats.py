"""The files that one step hands to the next. Each carries a format version."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from vlbicle.spec.definitions import Count, Record, Split, TaskKind
from vlbicle.spec.rows import Sha256

DataFile = Annotated[str, Field(pattern=r"^data/[a-z0-9-]+/[a-z0-9-]+\.parquet$")]


class SplitFiles(Record):
    files: tuple[DataFile, ...]
    rows: Count
    male: Count
    female: Count


class Config(Record):
    kind: TaskKind
    digest: Sha256
    splits: dict[Split, SplitFiles]


class Manifest(Record):
    """`manifest.json` of a dataset."""

    format_version: Literal[1] = 1
    name: str
    seed: int | None
    configs: Annotated[dict[str, Config], Field(min_length=1)]
    """The first is the default."""
    candidates: Count
    """How many items the source offered before any filter."""
    dropped: dict[str, Count]
    """How many each filter dropped, in the order applied."""
    notes: tuple[str, ...] = ()


class DataIdentity(Record):
    name: str
    config: str
    digest: Sha256


class ModelIdentity(Record):
    name: str
    revision: str | None = None
    """The Hub commit, or a digest of a folder's files."""
    dtype: str | None = None
    image_settings: dict[str, JsonValue] = Field(default_factory=dict)
    reply_lead: str | None = None
    decoding: Literal["greedy"] = "greedy"


class RunIdentity(Record):
    """Outputs share a folder only if all of this is equal."""

    benchmark: str
    protocol: str
    task: str
    prompt_digest: Sha256
    data: DataIdentity
    model: ModelIdentity


class PlannedRun(Record):
    setting: str
    k: Count
    seed: Count
    shot_ids: tuple[str, ...]

    @property
    def key(self) -> tuple[str, int, int]:
        return self.setting, self.k, self.seed


class RunRecord(Record):
    """`run.json` of a run."""

    format_version: Literal[1] = 1
    signature: str
    identity: RunIdentity
    limit: Count | None
    runs: tuple[PlannedRun, ...]
    dataset_location: str | None
    """Where a report looks for the images."""
    environment: dict[str, str]


class Prediction(Record):
    """A line of `predictions*.jsonl`."""

    setting: str
    k: Count
    seed: Count
    id: str
    output: str
    """The generated text; for a scored task the likeliest option, or nothing on a tie."""
    logprobs: tuple[tuple[float, ...], ...] | None = None
    """For a scored task, the log-probability of each token of each option."""


class PlanSummary(Record):
    """The output of `plan --json`."""

    format_version: Literal[1] = 1
    data: DataIdentity
    task: str
    protocol: str
    runs: tuple[PlannedRun, ...]
    query_ids: tuple[str, ...]
    model_calls: Count
    images: Count
    """Distinct images, each of which is encoded once."""
    prompt: str
    """The longest prompt for the first query, before any chat template."""
