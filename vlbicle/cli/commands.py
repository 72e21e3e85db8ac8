"""Lists the commands: each one's function, what it prints, and what it exits with."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Unpack

import vlbicle
from vlbicle.api import auditing
from vlbicle.api.running import RunOptions, split_options
from vlbicle.cli.building import Command
from vlbicle.cli.options import SPEC, Values
from vlbicle.evaluator.models.resolve import ModelLike
from vlbicle.leaderboard.documents import work
from vlbicle.leaderboard.documents.audit import audit_summary
from vlbicle.leaderboard.documents.blocks import Block, Paragraph
from vlbicle.leaderboard.documents.comparison import comparison_summary
from vlbicle.leaderboard.documents.explanation import explanation_summary
from vlbicle.leaderboard.documents.replication import replication_summary
from vlbicle.leaderboard.documents.screens import calibration_summary, screen_summary
from vlbicle.leaderboard.documents.summary import summary
from vlbicle.leaderboard.site.pages import INDEX
from vlbicle.spec.errors import InputError, refuse
from vlbicle.spec.formats.replications import EXIT_CODES

Words = Callable[[Any, Values], Sequence[Block]]


def _itself(result: Any) -> Any:
    return result


def _scores(found: Any, given: Values) -> Sequence[Block]:
    return [summary(each) for each in (found if isinstance(found, list) else [found])]


def _line(label: str) -> Words:
    return lambda found, given: [Paragraph(f"{label}{found}")]


def _with_report(words: Callable[[Any], Block], name: str = "") -> Words:
    return lambda found, given: [
        words(found),
        Paragraph(f"Report: {Path(given['out'], name)}" if "out" in given else ""),
    ]


def _dataset(found: Any, given: Values) -> Sequence[Block]:
    return work.dataset(found)


def _evaluations(found: Any, given: Values) -> Sequence[Block]:
    states = (f"{each.request}: {f'FAILED. {each.error}' if each.error else 'packed'}" for each in found)
    return [Paragraph("\n  ".join([state, *map(str, each.packed)])) for state, each in zip(states, found, strict=True)]


def _run(model: ModelLike, dataset: str, out: str, shard: str | None = None, **options: Unpack[RunOptions]) -> Any:
    """Run a model over a sweep of settings, shots and seeds, and print its scores.

    Args:
        shard: Run only part I/N, into a folder that all N jobs share. When all are done, run `vlbicle score`.
    """
    if shard is None:
        return vlbicle.run(model, dataset, out, **options)
    return vlbicle.run_shard(model, dataset, out, shard, **split_options(options, RunOptions))


def _left_off(found: Any) -> None:
    refuse([f"{name}: {fault}" for name, faults in found.refused.items() for fault in faults], "Left off the site:")


COMMANDS = (
    Command(vlbicle.demo, lambda found, given: [summary(found[0]), Paragraph(f"Report: {found[1]}")]),
    Command(vlbicle.doctor, lambda found, given: work.diagnosis(found), (), _itself, lambda found: int(not found.ok)),
    Command(vlbicle.plan, lambda found, given: work.plan(found), json=_itself),
    Command(_run, _scores, json=_itself, name="run"),
    Command(
        vlbicle.suite, lambda found, given: _scores([*found.values()], given), ["name"], lambda found: [*found.values()]
    ),
    Command(vlbicle.judge, _scores, ["run"], _itself),
    Command(vlbicle.score_all, _scores, ["source"], lambda found: found if found[1:] else found[0], name="score"),
    Command(vlbicle.compare, _with_report(comparison_summary), ["a", "b"], _itself),
    Command(vlbicle.report, _line("Report: "), ["runs"]),
    Command(vlbicle.export, _line("Export: "), ["runs"]),
    Command(
        vlbicle.replicate,
        lambda found, given: list(map(replication_summary, found)),
        ["runs"],
        _itself,
        lambda found: min(filter(None, (EXIT_CODES[each.verdict] for each in found)), default=0),
    ),
    Command(vlbicle.cite, _line(""), ["source"]),
    Command(
        vlbicle.audit,
        _with_report(audit_summary, auditing.REPORT),
        (),
        _itself,
        lambda found: found.exit_code,
        sweep=SPEC.audit.sweep.model_dump(),
    ),
    Command(
        vlbicle.explain,
        _with_report(explanation_summary, auditing.REPORT),
        json=_itself,
        sweep={"settings": None, "shots": [SPEC.ranking.k]},
    ),
    Command(
        vlbicle.screen,
        _with_report(screen_summary, auditing.REPORT),
        json=_itself,
        sweep={"settings": None, "shots": [SPEC.ranking.k], "seeds": None, "variants": None},
    ),
    Command(
        vlbicle.calibrate,
        _with_report(calibration_summary, auditing.REPORT),
        json=_itself,
        sweep={"settings": SPEC.swing, "shots": [SPEC.ranking.k], "seeds": [SPEC.single_seed], "variants": None},
    ),
    Command(
        vlbicle.export_prompt,
        lambda found, given: [Paragraph("\n".join(f"Export: {each}" for each in found))],
        ["prompt"],
    ),
    Command(vlbicle.requests, lambda found, given: work.requests(found, given["out"]), json=_itself),
    Command(vlbicle.answers, lambda found, given: work.answers(found, given["run"]), ["run", "files"], _itself),
    Command(vlbicle.build, _dataset, ["name"]),
    Command(vlbicle.neighbors, _dataset, ["dataset"]),
    Command(vlbicle.synthesize, _dataset, ["dataset"]),
    Command(vlbicle.complete, _dataset, ["dataset"]),
    Command(
        vlbicle.verify,
        lambda found, given: work.verification(found),
        ["dataset"],
        _itself,
        lambda found: 0 if found.ok else InputError.exit_code,
    ),
    Command(vlbicle.publish, lambda found, given: work.publication(found), ["dataset"]),
    Command(
        vlbicle.evaluate,
        _evaluations,
        ["requests"],
        exit_code=lambda found: InputError.exit_code * any(each.error for each in found),
    ),
    Command(vlbicle.submit, lambda found, given: [Paragraph("\n".join(f"Packed: {each}" for each in found))], ["runs"]),
    Command(
        vlbicle.validate,
        lambda found, given: work.validation(found),
        ["submissions"],
        exit_code=lambda found: refuse([fault for faults in found.values() for fault in faults]),
    ),
    Command(
        vlbicle.spot_check,
        lambda found, given: work.spot_checks(found),
        ["submissions"],
        exit_code=lambda found: int(not all(check.agrees for check in found)),
    ),
    Command(vlbicle.pin, _line("Pinned in "), ["dataset", "submissions"]),
    Command(
        vlbicle.build_site,
        lambda found, given: [*work.site(found), Paragraph(f"Site: {Path(given['out'], INDEX)}")],
        ["submissions"],
        exit_code=_left_off,
        name="leaderboard",
    ),
)
