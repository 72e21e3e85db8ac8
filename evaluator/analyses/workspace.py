"""What every analysis works in: its folder, its model and its word list."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from filelock import FileLock, Timeout

from vlbicle.common.files import make_folder, read_text, require_writable, write_record, writing_to
from vlbicle.common.owned import OwnedFiles
from vlbicle.evaluator.analyses.migrations import migrate
from vlbicle.evaluator.analyses.stored_runs import StoredRuns
from vlbicle.evaluator.models.base import Backend, ModelSource
from vlbicle.evaluator.models.resolve import ModelLike, model_source
from vlbicle.evaluator.plan.plan import Plan
from vlbicle.evaluator.plan.variants.second_opinions import with_second_trials
from vlbicle.evaluator.runs import runner
from vlbicle.evaluator.runs.experiment import Experiment
from vlbicle.evaluator.runs.spending import reporting_spending
from vlbicle.evaluator.scores.graders.grade import graded_run
from vlbicle.evaluator.scores.graders.judging import Judge
from vlbicle.evaluator.scores.wordlists import load_words
from vlbicle.spec.definitions import Record, Words
from vlbicle.spec.errors import IncompleteError, InputError

REPORT = "report.html"
RESULTS = {
    "audit": "audit.json",
    "screen": "screen.json",
    "explain": "explanation.json",
    "calibrate": "calibration.json",
    "fix": "fix.json",
}
"""The file that holds each analysis's result."""


@dataclass
class _LoadedOnce:
    """A model source whose back end serves all of an analysis, so that a server is probed once."""

    source: ModelSource
    backend: Backend | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.source, name)

    def load(self) -> Backend:
        self.backend = self.backend or self.source.load()
        return self.backend


@dataclass
class Workspace:
    """Asks one model for an analysis, never the same request twice, and publishes the result whole."""

    files: OwnedFiles
    source: ModelSource
    words: Words | None
    runs: StoredRuns
    pictures: bool = True
    """If False, the report holds figures only."""

    @property
    def folder(self) -> Path:
        return self.files.folder

    @property
    def staging(self) -> Path:
        """Where the result's files are written. `publish` moves them into the folder, under the same names."""
        return self.files.staging

    @property
    def requests(self) -> int:
        """How many replies the model has been asked for. Stored ones that counted again are not among them."""
        return self.runs.known.requests

    def ask(self, plan: Plan, name: str | None = None, should_stop: Callable[[], bool] | None = None) -> Experiment:
        """Return the plan's experiment, after asking the model what is not known yet.

        Its run is the folder `name`, or else one under `runs/`. `should_stop` is called after each block of requests.
        """
        plan = self._completed(plan)
        as_stored, folder = self.runs.place(plan, name)
        self.runs.learn(as_stored)
        runner.execute(as_stored, self._model, folder, should_stop=should_stop, known=self.runs.known)
        return self.stored(plan, name)

    def missing(self, plan: Plan) -> int:
        """Return how many requests `ask` would make for the plan."""
        plan = self._completed(plan)
        return min(self.runs.missing(candidate) for candidate in runner.asking_alike(plan))

    def stored(self, plan: Plan, name: str | None = None) -> Experiment:
        """Return what has been answered so far of a plan that is being asked."""
        folder = self.folder / self.run_of(plan, name)
        return runner.planned_experiment(self._completed(plan), folder).with_words(self.words)

    def graded(
        self, plan: Plan, embedder: str | None, judge: Judge | str | None, name: str | None = None
    ) -> Experiment:
        """Return what `ask` does, with the judge's verdicts if the task needs them, or CLIPScores if asked for."""
        experiment = self.ask(plan, name)
        if not embedder and not plan.task.needs_judge:
            return experiment
        return graded_run(experiment, self.folder / self.run_of(plan, name), embedder, judge)

    def run_of(self, plan: Plan, name: str | None = None) -> str:
        """Return the folder of a plan that was asked, from the workspace's own."""
        return self.runs.place(self._completed(plan), name)[1].relative_to(self.folder).as_posix()

    def publish(self, result: Record, is_finished: bool = True) -> None:
        """Put the staged files and the result's JSON in the folder. A later command may resume an unfinished one."""
        name = RESULTS[self.files.command]
        write_record(self.staging / name, result)
        self.files.publish(last=name)
        if is_finished:
            self.runs.finish()

    @property
    def how_to_resume(self) -> str:
        """What to tell someone whose analysis broke off; nothing if the same command simply goes on."""
        if self.runs.resumes:
            return ""
        return (
            "The same command asks everything again, in case the model has changed. If it has not, add `resume=True`."
        )

    def _completed(self, plan: Plan) -> Plan:
        return replace(plan, words=self.words, trials=with_second_trials(plan.trials))

    @cached_property
    def _model(self) -> ModelSource:
        # A checkpoint keeps its own back end, and must be able to drop it to make room for a judge.
        return cast(ModelSource, _LoadedOnce(self.source)) if self.source.identity().served else self.source


@contextmanager
def open_workspace(
    command: str,
    model: ModelLike,
    out: str | Path,
    *,
    words: str | Path | None = None,
    resume: bool = False,
    pictures: bool = True,
    prompt: str | Path | None = None,
    reads: Iterable[Path] = (),
    writes: Iterable[str] = (),
) -> Iterator[Workspace]:
    """Yield a workspace for one of the commands of `RESULTS`, with that command's earlier result taken out.

    Args:
        command: The analysis.
        model: The model to ask.
        out: The folder, which may hold files of the user's.
        words: The word list, if it is not the protocol's.
        resume: Whether an interrupted analysis goes on even if the model has no revision.
        pictures: If False, the report holds figures only.
        prompt: The prompt file. It and its pictures are never deleted or replaced, even if the command wrote them.
        reads: Other files to keep in that way.
        writes: The files that the result may have besides its JSON and `REPORT`, to refuse a clash before any work.
    """
    files = OwnedFiles(Path(out), command)
    with _only_process_in(files.folder), reporting_spending():
        migrate(files, RESULTS[command])
        _require_no_other_analysis(files)
        inputs = [*reads, *_prompt_files(prompt, files)]
        try:
            files.require_free([RESULTS[command], REPORT, *writes], inputs)
        finally:
            # The earlier result goes first, so that no failure from here on can leave a stale pass behind.
            files.withdraw(inputs)
        files.discard_staged()
        source = model_source(model)
        workspace = Workspace(files, source, load_words(words), StoredRuns(files.folder, source, resume), pictures)
        try:
            yield workspace
        except IncompleteError as error:
            if error.result is None and workspace.how_to_resume:
                raise IncompleteError(f"{error} {workspace.how_to_resume}") from None
            raise
        finally:
            files.discard_staged()


@contextmanager
def _only_process_in(folder: Path) -> Iterator[None]:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file, but a folder is needed. Choose another `out`.")
    require_writable(folder)
    make_folder(folder)
    with ExitStack() as stack:
        with writing_to(folder):
            try:
                stack.enter_context(FileLock(folder / ".analysis.lock", blocking=False))
            except Timeout:
                raise InputError(
                    f"{folder}: another command is writing here. Wait for it, or choose another `out`."
                ) from None
        yield


def _require_no_other_analysis(files: OwnedFiles) -> None:
    for command, name in RESULTS.items():
        if command != files.command and name in files.recorded().get(command, {}) and (files.folder / name).exists():
            raise InputError(f"{files.folder}: holds the result of `vlbicle {command}`. Choose another `out`.")


def _prompt_files(prompt: str | Path | None, files: OwnedFiles) -> list[Path]:
    """Return a prompt file and the pictures that it may name, even if it is faulty.

    A copy of an earlier result's prompt names that result's pictures, which are in folders and named by their hashes.
    """
    if prompt is None:
        return []
    path, text = Path(prompt), ""
    with suppress(InputError):
        text = read_text(path)
    written = map(Path, files.recorded().get(files.command, {}))
    named = [files.folder / name for name in written if len(name.parts) > 1 and name.name in text]
    return [path, *(path.parent / path.stem).glob("*"), *named]
