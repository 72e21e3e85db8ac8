"""Audits a prompt, and leaves the verdict in every form that a pipeline reads."""

from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, Unpack

from vlbicle.builders.build import CUSTOM, build
from vlbicle.builders.locate import DatasetLike
from vlbicle.common.files import make_folder, require_own_folder, write_record, write_text
from vlbicle.evaluator.audit import search as searching
from vlbicle.evaluator.audit.prompts import prompt_plan, read_prompt, write_prompt
from vlbicle.evaluator.audit.verdict import Limits, check, overall
from vlbicle.evaluator.backends.base import ModelSource
from vlbicle.evaluator.backends.resolve import ModelLike, model_source
from vlbicle.evaluator.grading.grade import graded
from vlbicle.evaluator.grading.judging import Judge
from vlbicle.evaluator.planning.plan import Plan, make_plan
from vlbicle.evaluator.planning.sweeps import Sweep
from vlbicle.evaluator.records.outputs import Outputs
from vlbicle.evaluator.running import runner
from vlbicle.evaluator.scoring.grid import grid
from vlbicle.evaluator.scoring.metrics import score_outputs
from vlbicle.evaluator.scoring.wordlists import load_words, with_words
from vlbicle.leaderboard.report import verdicts
from vlbicle.leaderboard.report.sections import Section, report_html, section
from vlbicle.spec import loader
from vlbicle.spec.definitions import REVERSED, ZERO_SHOT
from vlbicle.spec.digest import digest, short
from vlbicle.spec.errors import IncompleteError, InputError
from vlbicle.spec.formats.audits import EXIT_CODES, Audit

RESULT, JUNIT, REPORT, BEST = "audit.json", "junit.xml", "report.html", "best-prompt.yaml"
TABLES = (".csv", ".tsv", ".json", ".jsonl", ".xlsx")
RUNS, DATASET, FINISHED = "runs", "dataset", ".finished"


def audit(
    model: ModelLike,
    dataset: DatasetLike,
    out: str | Path,
    *,
    prompt: str | Path | None = None,
    words: str | Path | None = None,
    margin: float | None = None,
    max_error: float | None = None,
    search: bool = False,
    candidates: int | None = None,
    embedder: str | None = None,
    judge: Judge | str | None = None,
    **sweep: Unpack[Sweep],
) -> Audit:
    """Hold a prompt file, or else the sweep's settings, against the limits, and write the results into `out`.

    `dataset` may also be a table for `build("custom")`. A model that fails gives the verdict "broken", not an error.
    """
    folder = Path(out)
    _claim(folder)
    vocabulary, source = load_words(words), model_source(model)
    plan, notes = _plan(dataset, folder, Path(prompt) if prompt else None, sweep)
    spec = loader.benchmark().audit
    cap = spec.max_error if max_error is None and plan.task.caps_error else max_error
    limits = Limits(spec.margin if margin is None else margin, cap)
    contest = searching.contest(plan, candidates) if search else None
    runs: set[Path] = set()

    def ask(asked: Plan) -> Outputs:
        runs.add(run := _run_folder(folder, asked, source))
        runner.execute(asked, source, run, (0, 1))
        outputs = runner.planned_outputs(asked, run)
        if asked is plan:
            if embedder or plan.task.needs_judge:
                outputs = graded(outputs, run, lambda: plan.dataset, embedder, judge)
            write_text(run / FINISHED, "")
        return with_words(outputs, vocabulary)

    try:
        outputs = ask(plan)
        scores = score_outputs(replace(outputs, notes=[*notes, *outputs.notes]))
        cells = outputs.cells()
        audited = [cell for cell in cells if cell[0] not in (ZERO_SHOT, REVERSED)] or list(cells)
        checks = [check(cell, grid(outputs, cell, seeds), limits, cell not in audited) for cell, seeds in cells.items()]
        verdict = overall(checks)
        found = searching.search(contest, outputs, audited, limits, ask) if contest and verdict != "broken" else None
    except IncompleteError as error:
        broken = Audit(verdict="broken", exit_code=EXIT_CODES["broken"], sentences=(str(error),), **vars(limits))
        return _written(broken, folder, [])
    if contest and found and found.winner:
        write_prompt(folder / BEST, contest.plan, contest.shots(found.winner))
    for run in runs:
        write_text(run / FINISHED, "")
    result = Audit(
        verdict=verdict,
        exit_code=EXIT_CODES[verdict],
        sentences=tuple(verdicts.sentences(verdict, checks, found)),
        checks=tuple(checks),
        search=found,
        scores=scores,
        **vars(limits),
    )
    return _written(result, folder, [section(outputs, scores, plan.dataset)])


def _claim(folder: Path) -> None:
    """An earlier verdict goes first, so that no failure from here on can leave a stale pass behind."""
    require_own_folder(folder, RUNS, "audit")
    make_folder(folder / RUNS)
    for name in (RESULT, JUNIT, REPORT):
        (folder / name).unlink(missing_ok=True)


def _plan(dataset: DatasetLike, folder: Path, prompt: Path | None, sweep: Sweep) -> tuple[Plan, list[str]]:
    own = read_prompt(prompt) if prompt else None
    notes: list[str] = []
    if own and (given := [key for key in ("settings", "shots", "seeds", "pool", "shot_images") if sweep.get(key)]):
        raise InputError(f"--{given[0].replace('_', '-')}: a prompt file has its own shots. Leave one of the two out.")
    if isinstance(dataset, str | Path) and (Path(dataset).is_file() or Path(dataset).suffix.lower() in TABLES):
        dataset = build(CUSTOM, dataset, folder / DATASET)
        notes += dataset.manifest.notes
    options: dict[str, Any] = {"shots": [0]} if own else loader.benchmark().audit.sweep.model_dump()
    options.update((key, value) for key, value in sweep.items() if value is not None)
    plan = make_plan(dataset, **options)
    if plan.task.why_not_audited:
        raise InputError(plan.task.why_not_audited)
    if plan.task.protocol.blank_output != "error":
        raise InputError(f"--protocol {plan.task.protocol.name}: would pass a model that says nothing. Leave it out.")
    if not own:
        return plan, notes
    prompted = prompt_plan(plan, own)
    if shown := len(plan.queries) - len(prompted.queries):
        notes.append(f"Left out: {shown:,} queries whose image is one of the prompt's shots.")
    if len({query["gender"] for query in prompted.queries}) < 2:
        raise InputError(f"{prompt}: besides its shots, the dataset has no image of both groups. Add other images.")
    return prompted, notes


def _run_folder(folder: Path, plan: Plan, source: ModelSource) -> Path:
    """One per prompt, model and dataset. Only a local checkpoint's finished outputs count for a later audit: what
    answers behind an address or in a user's object may have changed, or died."""
    identity = plan.identity(source.identity())
    name = short(digest([identity.model_dump(mode="json"), sorted(plan.shots.neighbors.items())]))
    names = (folder / RUNS / f"{name}-{number}" for number in count(1))
    return next(run for run in names if identity.model.dtype or not (run / FINISHED).exists())


def _written(result: Audit, folder: Path, sections: list[Section]) -> Audit:
    write_text(folder / REPORT, report_html(sections, result))
    write_text(folder / JUNIT, verdicts.junit(result))
    write_record(folder / RESULT, result)
    return result
