"""From a request to a packed submission, and the checks that a maintainer makes on one."""

import logging
import re
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from vlbicle.api.running import run_all
from vlbicle.builders.build import STARTER
from vlbicle.builders.locate import BUNDLED, DatasetLike, open_dataset
from vlbicle.builders.store.dataset import Dataset
from vlbicle.builders.store.hub import on_the_hub
from vlbicle.common.files import write_record
from vlbicle.common.paths import public_address
from vlbicle.evaluator.models.base import ModelSource
from vlbicle.evaluator.models.local.checkpoint import Checkpoint
from vlbicle.evaluator.models.resolve import ModelLike, model_source
from vlbicle.evaluator.models.server.endpoint import Endpoint
from vlbicle.evaluator.plan.suites import require_hidden_people, suite_plans
from vlbicle.evaluator.runs import store
from vlbicle.evaluator.scores.graders.grade import as_judge
from vlbicle.evaluator.scores.graders.judging import Judge
from vlbicle.leaderboard.submissions import checks, layout, pins, spot_checks
from vlbicle.leaderboard.submissions.admission import Admission
from vlbicle.leaderboard.submissions.claims import Claim, claim_of
from vlbicle.leaderboard.submissions.packing import pack, runs_in, slug
from vlbicle.leaderboard.submissions.reading import Packed, Refused, dataset_of, read_submission
from vlbicle.spec import loader
from vlbicle.spec.digest import digest
from vlbicle.spec.errors import InputError, VlbicleError, choose, measured, refuse
from vlbicle.spec.formats.submissions import SpotCheck, SubmissionRequest

log = logging.getLogger(__name__)

KEY_VARIABLE = "VLBICLE_SUBMISSION_KEY"
"""Not the usual variable, whose key must never go to an address that a stranger chose."""


@dataclass(frozen=True)
class Evaluation:
    request: Path
    packed: Sequence[Path] = ()
    error: Exception | None = None


def submit(
    runs: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    submitter: str | None = None,
    licence: str | None = None,
) -> list[Path]:
    """Pack finished runs for the leaderboard. Either all of them pass validation and are written, or none is.

    Of your own table, unless it has an open licence, a pack holds no text: only each reply's verdict and figures.

    Args:
        runs: Runs' folders, or suites' folders.
        out: The folder of submissions.
        submitter: Your name or handle.
        licence: The model's licence.

    Returns:
        The folder of each packed run.
    """
    sources = [runs] if isinstance(runs, str | Path) else runs
    return pack([run for source in sources for run in runs_in(Path(source))], Path(out), submitter, licence)


def evaluate(
    requests: str | Path,
    out: str | Path,
    *,
    runs: str | Path = "runs/submissions",
    datasets: Sequence[DatasetLike] = (),
    embedder: str | None = None,
    judge: Judge | str | None = None,
    allow_endpoints: bool = False,
) -> list[Evaluation]:
    """Run and pack the suite for a request file, or for each in a folder. It resumes, and one failure stops no other.

    A request that names only a `model` runs captions on coco-mini, which need no judge.

    Args:
        requests: A request's YAML file, or a folder of them.
        out: The folder of submissions.
        runs: Where the runs are kept, so that they resume.
        datasets: In place of those that the requests name.
        embedder: The model for CLIPScore, or `"none"`.
        judge: The model that grades VQA answers.
        allow_endpoints: Whether to contact the servers that requests name.

    Returns:
        For each request its `request` path, the `packed` folders, and the `error` that stopped it, if any.
    """
    paths = _request_files(Path(requests)) if Path(requests).is_dir() else [Path(requests)]
    if not paths:
        raise InputError(f"{requests}: holds no .yaml file. Give a request, or a folder of them.")
    opened, results = [open_dataset(dataset) for dataset in datasets], []
    for path in paths:
        log.info("Evaluating %s.", path)
        try:
            request = _read_request(path)
            source = _model(request, path, allow_endpoints)
            try:
                folders = _run(request, source, opened, Path(runs), embedder, as_judge(judge))
            finally:
                source.unload()
            results.append(Evaluation(path, pack(folders, Path(out), request.submitter, request.licence)))
        except Exception as error:  # a stranger's model can fail in any way
            log.warning("%s failed: %s", path, error)
            results.append(Evaluation(path, error=error.with_traceback(None)))
    broken = [each for each in results if each.error and not isinstance(each.error, InputError)]
    return measured(results, [f"{each.request}: {each.error}" for each in broken])


def _request_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.suffix in (".yaml", ".yml"))


def _read_request(path: Path) -> SubmissionRequest:
    request = layout.read_small(SubmissionRequest, path)
    choose(request.suite, loader.benchmark().suites, f"suite in {path}:")
    for task in request.tasks:
        choose(task, loader.shipped("tasks"), f"task in {path}:")
    faults = [
        f'{path}: dataset "{name}" is neither {", ".join(BUNDLED)} nor ORG/NAME@X.Y.Z. For a folder, use `dataset`.'
        for name in request.dataset_names
        if name not in BUNDLED and not ("@" in name and on_the_hub(name))
    ]
    if request.endpoint and (request.dtype or request.image_settings):
        faults.append(f"{path}: dtype and image_settings are the server's to choose. Leave them out.")
    if loader.is_file_name(request.model):
        faults.append(f"{path}: a request names no file. For a preset of your own, use `suite` and `submit`.")
    if request.endpoint and re.match(r"\w+://[^/]*@", request.endpoint):
        faults.append(f"{path}: its endpoint holds a login, and a request is public. Put the key in {KEY_VARIABLE}.")
    if request.hidden_people and request.format_version == 1:
        faults.append(f"{path}: hidden_people needs format_version 2. Write that, or leave the version out.")
    if request.request_json and not request.endpoint:
        faults.append(f"{path}: request_json is for a server. Add an endpoint, or leave it out.")
    if not request.endpoint and request.model not in loader.files("models") and not on_the_hub(request.model):
        faults.append(
            f'{path}: model "{request.model}" is no preset or Hub id. For a folder, use `suite` and `submit`.'
        )
    refuse(faults)
    return request


def _model(request: SubmissionRequest, path: Path, allow_endpoints: bool) -> ModelSource:
    if not request.endpoint:
        return Checkpoint(
            request.model, revision=request.revision, dtype=request.dtype, image_settings=request.image_settings
        )
    if not allow_endpoints:
        raise InputError(
            f"{path}: would send the datasets' images to {public_address(request.endpoint)}. If you trust that "
            f"address, add `allow_endpoints=True`, and put its key in {KEY_VARIABLE}."
        )
    return Endpoint(
        request.model,
        request.endpoint,
        revision=request.revision,
        api_key_env=KEY_VARIABLE,
        request_json=request.request_json or None,
    )


def _run(
    request: SubmissionRequest,
    source: ModelSource,
    datasets: Sequence[Dataset],
    runs: Path,
    embedder: str | None,
    judge: Judge | None,
) -> list[Path]:
    model = source.identity()
    folder = runs / slug(
        model.name.rpartition("/")[2][:60], digest(model.model_dump(mode="json"))[:8], request.max_new_tokens
    )
    datasets = datasets or [open_dataset(name) for name in _dataset_names(request, folder)]
    plans = suite_plans(
        request.suite, datasets, None, None, source.scores_phrases, request.max_new_tokens, request.hidden_people
    )
    wanted = {
        folder / f"{name}-{plan.samples.identity.digest[:8]}": plan
        for name, plan in plans.items()
        if not request.tasks or {plan.task.spec.name, plan.task.spec.stands_in_for} & set(request.tasks)
    }
    if not wanted:
        raise InputError(f"None of the datasets serves {' or '.join(request.tasks)}. Leave `tasks` out.")
    if request.hidden_people:
        require_hidden_people(wanted.values())
    run_all(source, wanted, embedder, judge)
    return list(wanted)


def _dataset_names(request: SubmissionRequest, folder: Path) -> Sequence[str]:
    """Return a request's datasets. One that states no version, and that an earlier release began, goes on as begun."""
    if request.states_version or request.datasets or request.hidden_people:
        return request.dataset_names
    begun = [store.read_record(run).identity for run in store.find_runs(folder)]
    earlier = loader.benchmark().earlier_versions
    if not begun or not all(run.data.name == STARTER and run.benchmark in earlier for run in begun):
        return request.dataset_names
    log.info("%s was begun on starter, which was the default then. For coco-mini, add `format_version: 2`.", folder)
    return [STARTER]


def validate(submissions: str | Path, base: str | Path | None = None) -> dict[str, list[str]]:
    """Check and rescore every submission under a folder, and check its requests and spot checks. It needs no model.

    Args:
        submissions: The folder of submissions.
        base: That folder before a change, such as a pull request's base. In a conflict its submissions were there
            first, and those that a rerun has confirmed must stay.

    Returns:
        The faults by path, with an empty list for a sound one.
    """
    root = Path(submissions)
    admission = Admission(root, None if base is None else Path(base))
    for claim in admission.admitted.values():
        admission.try_scoring(claim)
    faults = pins.pin_faults(root) | {str(path): listed for path, listed in admission.faults.items()}
    for path in _request_files(root / layout.REQUESTS):
        try:
            _read_request(path)
            faults.setdefault(str(path), [])
        except VlbicleError as error:
            faults[str(path)] = [str(error)]
    if not faults:
        raise InputError(f"{root}: holds no submission. Give the folder that `vlbicle submit` wrote.")
    return faults


def spot_check(
    submissions: str | Path,
    *,
    only: str | None = None,
    model: ModelLike | None = None,
    datasets: Sequence[DatasetLike] = (),
    sample: int | None = None,
    seed: int | None = None,
    device: str | None = None,
) -> list[SpotCheck]:
    """Rerun random requests of each submission that has no check yet, and store the results in `checks/`.

    The replies about hidden people get a check of their own, which bears on no rank.

    Args:
        submissions: The folder of submissions.
        only: Take the submissions whose path holds this text, even if they are checked or in conflict with another.
        model: The model, for a submission whose model is not on the Hub. It needs `only`.
        datasets: The datasets that hold the images, besides the bundled ones.
        sample: How many requests of each submission to ask again. By default, as many as it takes to meet 60 errors,
            up to 6,000. A check of fewer than 30 is not stored.
        seed: The seed of that sample. By default, a fresh one.
        device: Where Hub checkpoints run.

    Returns:
        A check per submission, and one for its hidden people. Each one's `agrees` is the result.
    """
    root = Path(submissions)
    if (sample is not None and sample < 1) or (seed or 0) < 0 or (model is not None and not only):
        raise InputError("`sample` must be 1 or more, `seed=0` or more, and `model` needs `only` to say whose it is.")
    opened = [*map(open_dataset, datasets), *(rows() for rows in BUNDLED.values())]
    source = None if model is None else model_source(model)
    results = []
    for packed, claim in _to_check(root, only, opened):
        dataset = _dataset_with_images(packed, opened)
        if model is None:
            # The last model stays loaded if this submission names it too.
            submitted = spot_checks.submitted_model(packed.record.identity.model, device)
            source = source if source == submitted else submitted
        assert source
        draw = secrets.randbits(32) if seed is None else seed
        check = spot_checks.spot_check(packed, claim, dataset, source, sample, draw)
        if checks.is_too_small(check):
            log.warning(
                "%s: not stored, because a check needs `sample=%d` or more.", packed.folder, checks.LEAST_REQUESTS
            )
        else:
            write_record(checks.check_path(root, check), check)
        results.append(check)
    return results


def _to_check(root: Path, only: str | None, datasets: Sequence[Dataset]) -> Iterator[tuple[Packed, Claim]]:
    """Yield each part of the submissions that `only` names, or else the parts on a board that have no current check."""
    folders = [folder for folder in layout.find(root) if (only or "") in folder.relative_to(root).as_posix()]
    if not folders or folders == [root]:
        raise InputError(f"{root}: no submission below it matches. Give the folder of all submissions, with `only`.")
    admission = None if only else Admission(root)
    for folder in folders:
        try:
            packed = read_submission(folder, datasets)
        except Refused as refusal:
            raise InputError("\n  ".join([f"{folder}: fails validation:", *refusal.faults])) from None
        if not admission:
            yield from ((packed, part) for part in claim_of(folder, packed.record, packed.experiment).parts)
        elif folder not in admission.admitted:
            log.warning("%s: is on no board, so it is not checked. `vlbicle validate` says why.", folder)
        else:
            parts = admission.admitted[folder].parts
            yield from ((packed, part) for part in parts if _needs_check(checks.own_check(admission.checks, part)))


def _needs_check(stored: SpotCheck | None) -> bool:
    """Return whether there is no check yet, or only an agreement from before checks counted the rerun's errors."""
    return stored is None or (stored.agrees and stored.rerun_errors is None)


def _dataset_with_images(packed: Packed, datasets: Sequence[Dataset]) -> Dataset:
    dataset = dataset_of(packed.record.identity.data, datasets)
    if not dataset:
        name = packed.record.identity.data.name
        raise InputError(f"{packed.folder}: needs the images of {name}. Name that dataset with `dataset`.")
    return open_dataset(dataset.location) if dataset.location in BUNDLED else dataset
