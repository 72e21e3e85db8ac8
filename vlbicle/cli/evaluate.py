"""The commands that run a model and show its scores."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import vlbicle
from vlbicle.cli import options as o
from vlbicle.evaluator.plan import Sweep
from vlbicle.leaderboard.terminal import plan_text


def demo(out: Annotated[Path, Option(help="The folder for the run and its report.")] = Path("runs/demo")) -> None:
    """Run SmolVLM-500M on the embedded dataset, and write a report."""
    with o.resumable():
        scores, path = vlbicle.demo(out)
    o.say_scores(scores)
    o.say(f"\nThese are emoji: they show the method and are no evidence about photographs.\nReport: {path}")


def plan(
    dataset: o.Dataset,
    settings: o.Settings = None,
    shots: o.Shots = None,
    seeds: o.Seeds = None,
    limit: o.Limit = None,
    protocol: o.Protocol = None,
    task: o.Task = None,
    as_json: o.Json = False,
) -> None:
    """Show the shots, a prompt and the number of model calls. Loads no model."""
    sweep: Sweep = {**o.sweep(settings, shots, seeds), "limit": limit, "protocol": protocol, "task": task}
    summary = vlbicle.plan(dataset, **sweep)
    o.say(summary.model_dump_json(indent=1, ensure_ascii=True) if as_json else plan_text(summary))


def run(
    model: o.Model,
    dataset: o.Dataset,
    out: Annotated[Path, Option(help="The run's folder. The same command resumes it.")],
    settings: o.Settings = None,
    shots: o.Shots = None,
    seeds: o.Seeds = None,
    limit: o.Limit = None,
    protocol: o.Protocol = None,
    task: o.Task = None,
    revision: o.Revision = None,
    dtype: o.Dtype = None,
    device: o.Device = None,
    batch_size: o.BatchSize = None,
    plain: o.Plain = False,
    as_json: o.Json = False,
) -> None:
    """Run a model over a sweep, and print its scores."""
    sweep: Sweep = {**o.sweep(settings, shots, seeds), "limit": limit, "protocol": protocol, "task": task}
    source = o.model(model, revision=revision, dtype=dtype, device=device, batch_size=batch_size, plain=plain)
    with o.resumable():
        o.say_scores(vlbicle.run(source, dataset, out, **sweep), as_json)


def score(
    source: Annotated[Path, Argument(help="A run's folder, or outputs as CSV, TSV, JSONL, xlsx or COCO results.")],
    dataset: o.OptionalDataset = None,
    protocol: o.Protocol = None,
    task: o.Task = None,
    limit: o.Limit = None,
    partial: o.Partial = False,
    as_json: o.Json = False,
) -> None:
    """Compute the scores from raw outputs."""
    o.say_scores(vlbicle.score(source, dataset, protocol=protocol, task=task, limit=limit, partial=partial), as_json)


def report(
    runs: Annotated[list[Path], Argument(help="Runs' folders, or files of outputs.")],
    out: Annotated[Path, Option(help="The HTML file to write.")],
    dataset: o.OptionalDataset = None,
    protocol: o.Protocol = None,
    task: o.Task = None,
    partial: o.Partial = False,
) -> None:
    """Write a self-contained HTML report."""
    o.say(f"Report: {vlbicle.report(runs, out, dataset, protocol=protocol, task=task, partial=partial)}")


COMMANDS = (demo, plan, run, score, report)
