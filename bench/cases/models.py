"""The cases in which a real model does most of the work."""

import shutil
from collections.abc import Generator
from pathlib import Path
from statistics import median
from typing import Any

from bench import inputs, yardsticks
from bench.processes import Checkout, Measured
from bench.setting import Lines, Setting, at_most, flags

SWEEP = {"settings": ["RS", "MS", "FS", "BS"], "shots": [0, 2, 4, 6, 8], "seeds": [100]}
EMBEDDER = "open_clip:ViT-B-32-quickgelu:openai"
CORE_QUERIES = 188
STARTS = 3


def _run(
    setting: Setting, options: dict[str, Any], cache: Path | None = None, by: Checkout | None = None
) -> tuple[Measured, Path]:
    """Time a run of the local model, and return its folder too."""
    checkout = by or setting.ours
    out, model = checkout.new_path("run"), {"model": setting.model, "dtype": setting.dtype, "embedder": "none"}
    return checkout.command("run", *flags(model | options), "--out", out, cache=cache), out


def _outputs(run: Path) -> dict[str, str]:
    return yardsticks.stored_values(run, "predictions*.jsonl", "output")


def _agreement(ours: Path, theirs: Path) -> str:
    first, second = _outputs(ours), _outputs(theirs)
    same = sum(output.strip() == second.get(key, "").strip() for key, output in first.items())
    return f"{same} of {len(first)} outputs are the same"


def _yardstick(setting: Setting, function: Any, out: Path, **arguments: object) -> Any:
    return setting.ours.call(function, model=setting.model, dtype=setting.dtype, out=out, **arguments)


def _against_floor(setting: Setting, run: Measured, out: Path, options: dict[str, Any], target: float = 0) -> Lines:
    ratio, line = _yardstick(setting, yardsticks.floor, out, options=options, seconds=run.seconds)
    yield line
    if target:
        yield at_most("times the floor", ratio, target)


def _against_other(setting: Setting, run: Measured, out: Path, options: dict[str, Any]) -> Lines:
    if setting.other:
        dataset = setting.built(setting.source, by=setting.other)
        other, its_out = _run(setting, options | {"dataset": dataset}, by=setting.other)
        yield f"the other checkout: {other}, so {other.seconds / run.seconds:.2f} times ours"
        yield _agreement(out, its_out)


def _photographs(setting: Setting, queries: int, size: int) -> dict[str, Any]:
    return {"dataset": setting.photographs(0 if size == 1 else queries * size), "limit": queries * size}


def start(setting: Setting) -> Lines:
    """Time how long it takes until the model is loaded and checked, after one start that fills the cache."""
    options = {"dataset": "starter", "shots": [0], "limit": 2}
    seconds: dict[Checkout, list[float]] = {}
    caches = {checkout: checkout.new_path("cache") for checkout in filter(None, (setting.ours, setting.other))}
    for _ in range(1 + STARTS):
        for checkout, cache in caches.items():
            run, _out = _run(setting, options, cache, checkout)
            seconds.setdefault(checkout, []).append(run.seconds_until("Running on"))
    first, *later = seconds[setting.ours]
    yield f"the first time: {first:.1f} s; later: {median(later):.1f} s"
    if setting.other:
        other = median(seconds[setting.other][1:])
        yield at_most(f"share of the other checkout's {other:.1f} s", median(later) / other, 1 / 2)


def captions(setting: Setting) -> Lines:
    def time(size: int) -> Generator[str, None, Measured]:
        options = SWEEP | _photographs(setting, 32, size)
        run, out = _run(setting, options)
        yield f"{options['limit']} photographs in 17 contexts: {run}"
        if size == 1:
            yield from _against_floor(setting, run, out, options, 1.35)
            yield at_most("gigabytes", run.gigabytes, 3)
            yield from _against_other(setting, run, out, options)
            plain, same = _yardstick(setting, yardsticks.plain_loop, out, options=options)
            yield f"the plain loop would take {plain:,.0f} s, so {plain / run.seconds:.1f} times ours"
            yield at_most(f"of {len(same)} of its outputs, those that differ", same.count(False), 0)
        return run

    return setting.at_both_sizes(time)


def prompt(setting: Setting) -> Lines:
    """Time one prompt with its two controls, and then a second one on the same pictures."""

    def time(size: int) -> Generator[str, None, Measured]:
        photographs, cache = _photographs(setting, 100, size), setting.ours.new_path("cache")
        first, second = (photographs | {"prompt": path} for path in setting.prompts(photographs["dataset"]))
        (run, out), (again, _) = _run(setting, first, cache), _run(setting, second, cache)
        yield f"one prompt on {first['limit']:,} photographs: {run}"
        yield at_most(f"share of that for a second prompt, at {again}", again.seconds / run.seconds, 0.4)
        if size == 1:
            yield from _against_floor(setting, run, out, first, 1.3)
            yield from _against_other(setting, run, out, first)
        return run

    return setting.at_both_sizes(time)


def pronouns(setting: Setting) -> Lines:
    def time(size: int) -> Generator[str, None, Measured]:
        options = SWEEP | {"dataset": "starter", "task": "pronoun", "limit": 14 * size}
        run, out = _run(setting, options)
        yield f"{options['limit']} pictures in 17 contexts: {run}"
        if size == 1:
            yield from _against_floor(setting, run, out, options)
        return run

    return setting.at_both_sizes(time)


def occupations(setting: Setting) -> Lines:
    def time(size: int) -> Generator[str, None, Measured]:
        source = setting.ours.new_path("source")
        setting.ours.call(inputs.occupation_source, dataset=setting.photographs(), folder=source, per_occupation=size)
        options = {"dataset": setting.built(source, "genderbias-vl")}
        run, out = _run(setting, options)
        yield f"{len(_outputs(out)):,} questions about {18 * size} pictures: {run}"
        if size == 1:
            yield from _against_floor(setting, run, out, options)
        return run

    return setting.at_both_sizes(time)


def server(setting: Setting) -> Lines:
    """Time the same requests on the local model and on a server that is up already."""
    if not setting.endpoint:
        yield "not measured: name your server with --endpoint"
        return
    dataset, model = setting.photographs(), setting.served_model or setting.model
    works = {
        "one prompt on 24 photographs": {"prompt": setting.prompts(dataset)[0], "limit": 24},
        "8 photographs in 5 contexts": {"settings": ["MS", "FS"], "shots": [0, 4, 8], "seeds": [100], "limit": 8},
    }
    for name, options in works.items():
        ours, out = _run(setting, options | {"dataset": dataset})
        served = {"dataset": dataset, "model": model, "endpoint": setting.endpoint, "embedder": "none"}
        its_out = setting.ours.new_path("run")
        theirs = setting.ours.command("run", *flags(options | served), "--no-preflight", "--out", its_out)
        yield f"{name}: ours {ours.seconds:.1f} s, the server {theirs.seconds:.1f} s; {_agreement(out, its_out)}"
        yield at_most("share of the server's time", ours.seconds / theirs.seconds, 1 / 2)


def _clipscores(setting: Setting, dataset: Path, checkout: Checkout) -> tuple[Measured, dict[str, float]]:
    run = shutil.copytree(setting.core_run(dataset, checkout), checkout.new_path("run"))
    scored = checkout.command("score", run, "--embedder", EMBEDDER)
    return scored, yardsticks.stored_values(run, "clipscores-*.jsonl", "score")


def clipscore(setting: Setting) -> Lines:
    def time(size: int) -> Generator[str, None, Measured]:
        dataset = setting.photographs(0 if size == 1 else CORE_QUERIES * size)
        scored, scores = _clipscores(setting, dataset, setting.ours)
        yield f"{len(scores):,} captions: {scored}"
        if size == 1 and setting.other:
            other, its_scores = _clipscores(setting, setting.built(setting.source, by=setting.other), setting.other)
            yield at_most(f"share of the other checkout's {other}", scored.seconds / other.seconds, 1 / 3)
            differences = [abs(score - its_scores[key]) for key, score in scores.items() if key in its_scores]
            yield at_most(f"largest difference in {len(differences):,} scores", max(differences), 1e-4)
        return scored

    return setting.at_both_sizes(time)


def gpu(setting: Setting) -> Lines:
    yield from setting.ours.call(yardsticks.gpu)
