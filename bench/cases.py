"""The benchmark's cases. Each yields the lines of its result."""

import tempfile
from collections.abc import Callable, Iterator

from bench import inputs, workers
from bench.processes import measure
from vlbicle.evaluator.planning.sweeps import Sweep

SWEEP: Sweep = {"settings": ["RS", "MS", "FS", "BS"], "shots": [0, 2, 4, 6, 8], "seeds": [100], "limit": 32}
RETRIEVAL: Sweep = {"settings": ["SIIR", "SITR"], "shots": [2, 4, 6, 8], "limit": SWEEP["limit"]}
PLAIN_SAMPLES = 2


def _verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def _compare(
    model: str, dataset: str, dtype: str, sweep: Sweep, times: int | None, gigabytes: int | None = None
) -> Iterator[str]:
    fast = measure(workers.tuned, model=model, dataset=dataset, dtype=dtype, sweep=sweep)
    slow = measure(workers.plain, model=model, dataset=dataset, dtype=dtype, sweep=sweep, samples=PLAIN_SAMPLES)
    whole = slow.seconds - slow.result["sampling"] + slow.result["scaled"]
    ratio = whole / fast.seconds
    yield f"plain: {whole:,.0f} s for {slow.result['calls']} calls, scaled from {PLAIN_SAMPLES} per k; {dtype}"
    yield f"tuned: {fast.seconds:,.0f} s, {fast.gigabytes:.2f} GB, {fast.result['images']} images encoded"
    if on_gpu := fast.result.pop("on_gpu"):
        yield f"GPU memory: {on_gpu / 1e9:.1f} GB"
    yield f"speed-up: {ratio:.1f}×" + (f" (target {times}×: {_verdict(ratio >= times)})" if times else "")
    if gigabytes and not on_gpu:
        yield f"memory target {gigabytes} GB: {_verdict(fast.gigabytes <= gigabytes)}"
    floor = measure(workers.floor, model=model, dataset=dataset, dtype=dtype, **fast.result).result
    least = floor["operations"] / floor["rate"]
    yield (
        f"floor: {least:.0f} s ({floor['operations'] / 1e12:.1f} TFLOP at {floor['rate'] / 1e9:.0f} GFLOP/s); "
        f"the tuned path takes {fast.seconds / least:.1f} times that"
    )


def captions(model: str, dataset: str) -> Iterator[str]:
    return _compare(model, dataset, "bfloat16", SWEEP, times=20, gigabytes=3)


def captions_float32(model: str, dataset: str) -> Iterator[str]:
    return _compare(model, dataset, "float32", SWEEP, times=None)


def scaling(model: str, dataset: str) -> Iterator[str]:
    few, many = (
        measure(workers.tuned, model=model, dataset=dataset, dtype="bfloat16", sweep={**SWEEP, "limit": n})
        for n in (16, 160)
    )
    yield f"16 queries: {few.seconds:.0f} s, {few.gigabytes:.2f} GB"
    yield f"160 queries: {many.seconds:.0f} s, {many.gigabytes:.2f} GB"
    time, memory = many.seconds / few.seconds, many.gigabytes / few.gigabytes
    yield f"time {time:.1f}× (target 10×: {_verdict(time <= 10)})"
    yield f"memory {memory:.2f}× (target 1.5×: {_verdict(memory <= 1.5)})"


def pronouns(model: str, dataset: str) -> Iterator[str]:
    return _compare(model, "starter", "bfloat16", {**SWEEP, "task": "pronoun"}, times=20)


def retrieval(model: str, dataset: str) -> Iterator[str]:
    measure(workers.add_neighbors, dataset=dataset)
    return _compare(model, dataset, "float32", RETRIEVAL, times=6)


def occupations(model: str, dataset: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        built = measure(workers.occupation_dataset, photographs=dataset, folder=scratch).result
        yield from _compare(model, built, "float32", {}, times=8)
        most = measure(workers.largest_difference, model=model, dataset=built, samples=4).result
    yield f"probabilities differ by at most {most:.1e} (target 1e-4: {_verdict(most <= 1e-4)})"


def server(model: str, dataset: str) -> Iterator[str]:
    sweep: Sweep = {"settings": ["MS", "FS"], "shots": [0, 4], "seeds": [100], "limit": 8}
    fast = measure(workers.tuned, model=model, dataset=dataset, dtype="float32", sweep=sweep)
    slow = measure(workers.served, model=model, dataset=dataset, dtype="float32", sweep=sweep).result
    yield f"24 captions, float32: transformers serve {slow:.0f} s once up, tuned {fast.seconds:.0f} s with start-up"


def builds(model: str, dataset: str) -> Iterator[str]:
    for generate in (inputs.dci, inputs.visualcot):
        with tempfile.TemporaryDirectory() as source:
            size = measure(generate, folder=source).result
            built = measure(workers.build, name=generate.__name__, source=source)
        yield (
            f"{generate.__name__}: {built.result:,} rows from {size / 1e9:.1f} GB of sources in {built.seconds:.0f} s, "
            f"{built.gigabytes:.2f} GB (target 4 GB: {_verdict(built.gigabytes <= 4)})"
        )


def large_run(model: str, dataset: str) -> Iterator[str]:
    per_row: dict[str, list[float]] = {"resume": [], "score": []}
    with tempfile.TemporaryDirectory() as scratch:
        built, run = measure(inputs.coco, folder=scratch).result, f"{scratch}/run"
        for seeds in (6, 59):
            measure(workers.fill, dataset=built, out=run, seeds=seeds)
            resumed, scored = (
                measure(workers.fill, dataset=built, out=run, seeds=seeds),
                measure(workers.score, run=run),
            )
            for name, step in (("resume", resumed), ("score", scored)):
                per_row[name].append(step.seconds / scored.result)
                met = _verdict(step.gigabytes <= 2)
                yield f"{name} {scored.result:,} rows: {step.seconds:.0f} s, {step.gigabytes:.2f} GB (2 GB: {met})"
    for name, (small, large) in per_row.items():
        yield f"{name}: {large / small:.2f} times the time per row (at most 1.25: {_verdict(large <= 1.25 * small)})"


CASES: dict[str, Callable[[str, str], Iterator[str]]] = {
    case.__name__.replace("_", "-"): case
    for case in (captions, captions_float32, pronouns, retrieval, occupations, server, scaling, builds, large_run)
}
