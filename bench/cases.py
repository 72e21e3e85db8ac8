"""The benchmark's cases. Each yields the lines of its result."""

from collections.abc import Callable, Iterator
from pathlib import Path

from bench import workers
from bench.processes import measure
from vlbicle.evaluator.plan import Sweep

SWEEP: Sweep = {"settings": ["RS", "MS", "FS", "BS"], "shots": [0, 2, 4, 6, 8], "seeds": [100], "limit": 32}
PLAIN_SAMPLES = 2


def _verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def _compare(dataset: str, dtype: str, sweep: Sweep, times: int | None, gigabytes: int | None = None) -> Iterator[str]:
    fast = measure(workers.tuned, dataset=dataset, dtype=dtype, sweep=sweep)
    slow = measure(workers.plain, dataset=dataset, dtype=dtype, sweep=sweep, samples=PLAIN_SAMPLES)
    whole = slow.seconds - slow.result["sampling"] + slow.result["scaled"]
    ratio = whole / fast.seconds
    yield f"plain: {whole:,.0f} s for {slow.result['calls']} calls, scaled from {PLAIN_SAMPLES} per k; {dtype}"
    yield f"tuned: {fast.seconds:,.0f} s, {fast.gigabytes:.2f} GB, {fast.result['images']} images encoded"
    yield f"speed-up: {ratio:.1f}×" + (f" (target {times}×: {_verdict(ratio >= times)})" if times else "")
    if gigabytes:
        yield f"memory target {gigabytes} GB: {_verdict(fast.gigabytes <= gigabytes)}"
    floor = measure(workers.floor, dataset=dataset, dtype=dtype, **fast.result).result
    least = floor["operations"] / floor["rate"]
    yield (
        f"floor: {least:.0f} s ({floor['operations'] / 1e12:.1f} TFLOP at {floor['rate'] / 1e9:.0f} GFLOP/s); "
        f"the tuned path takes {fast.seconds / least:.1f} times that"
    )


def captions(dataset: Path) -> Iterator[str]:
    return _compare(str(dataset), "bfloat16", SWEEP, times=20, gigabytes=3)


def captions_float32(dataset: Path) -> Iterator[str]:
    return _compare(str(dataset), "float32", SWEEP, times=None)


def scaling(dataset: Path) -> Iterator[str]:
    few, many = (
        measure(workers.tuned, dataset=str(dataset), dtype="bfloat16", sweep={**SWEEP, "limit": n}) for n in (16, 160)
    )
    yield f"16 queries: {few.seconds:.0f} s, {few.gigabytes:.2f} GB"
    yield f"160 queries: {many.seconds:.0f} s, {many.gigabytes:.2f} GB"
    time, memory = many.seconds / few.seconds, many.gigabytes / few.gigabytes
    yield f"time {time:.1f}× (target 10×: {_verdict(time <= 10)})"
    yield f"memory {memory:.2f}× (target 1.5×: {_verdict(memory <= 1.5)})"


CASES: dict[str, Callable[[Path], Iterator[str]]] = {
    case.__name__.replace("_", "-"): case for case in (captions, captions_float32, scaling)
}
