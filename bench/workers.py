"""What the measured processes do."""

import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import vlbicle
from bench.inputs import Babbler
from bench.occupations import write_source
from bench.serving import transformers_serve
from vlbicle.builders.locate import open_dataset
from vlbicle.evaluator.conversation import Request
from vlbicle.evaluator.planning.plan import make_plan
from vlbicle.evaluator.planning.sweeps import Sweep
from vlbicle.spec import loader

EMBEDDER = "google/siglip-base-patch16-224"


def tuned(model: str, dataset: str, dtype: str, sweep: Sweep) -> dict[str, int]:
    """A whole run into an empty folder, scoring included."""
    checkpoint = vlbicle.Checkpoint(model, dtype=dtype)
    with tempfile.TemporaryDirectory() as out:
        vlbicle.run(checkpoint, dataset, out, embedder="none", **sweep)
    import torch

    path: Any = checkpoint.load()
    return {
        "on_gpu": torch.cuda.max_memory_allocated() if path.model.device.type == "cuda" else 0,
        "images": path.encoder.encoded,
        "prefilled": path.engine.prefilled_tokens,
        "generated": path.engine.generated_tokens,
    }


def plain(model: str, dataset: str, dtype: str, sweep: Sweep, samples: int) -> dict[str, float]:
    """Times `samples` requests at each k, and scales them to the whole sweep."""
    plan = make_plan(dataset, **sweep)
    path = vlbicle.Checkpoint(model, dtype=dtype, plain=True).load()
    by_k: dict[int, list[Request]] = defaultdict(list)
    for run in plan.runs:
        by_k[run.k] += plan.requests(run, plan.queries)
    begun = time.perf_counter()
    # The first call pays for lazy set-up, which must not be scaled up with the samples.
    list(path.answer(by_k[min(by_k)][:1]))
    scaled = 0.0
    for requests in by_k.values():
        chosen = [requests[len(requests) * (2 * at + 1) // (2 * samples) + at] for at in range(samples)]
        start = time.perf_counter()
        list(path.answer(chosen))
        scaled += (time.perf_counter() - start) / samples * len(requests)
    return {"sampling": time.perf_counter() - begun, "scaled": scaled, "calls": sum(map(len, by_k.values()))}


def floor(model: str, dataset: str, dtype: str, images: int, prefilled: int, generated: int) -> dict[str, float]:
    """The operations that the tuned run cannot avoid, and the best rate at which this device multiplies matrices."""
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    plan = make_plan(dataset)
    path: Any = vlbicle.Checkpoint(model, dtype="float32").load()
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        path.encoder.get(plan.picture(plan.queries[0]))
    per_token = 2 * sum(p.numel() for p in path.model.get_decoder().layers.parameters())
    per_choice = 2 * path.model.get_output_embeddings().weight.numel()
    operations = images * counter.get_total_flops() + (prefilled + generated) * per_token + generated * per_choice

    def rate(name: str) -> float:
        side = 2048 if path.model.device.type == "cpu" else 8192
        matrix = torch.randn(side, side, device=path.model.device).to(getattr(torch, name))
        matrix[0, 0].item()  # waits for a GPU
        start = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        return float(2 * side**3 / (time.perf_counter() - start))

    return {"operations": operations, "rate": max(rate(name) for name in {dtype, "float32"} for _ in range(6))}


def served(model: str, dataset: str, dtype: str, sweep: Sweep) -> float:
    """The seconds that a run takes on a server that is already up, without the preflight."""
    with tempfile.TemporaryDirectory() as scratch, transformers_serve(model, dtype, Path(scratch)) as endpoint:
        start = time.perf_counter()
        vlbicle.run(
            replace(endpoint, preflight=False, concurrency=2), dataset, Path(scratch, "run"), embedder="none", **sweep
        )
        return time.perf_counter() - start


def occupation_dataset(photographs: str, folder: str) -> str:
    """Six occupations a side, each paired with all of the other: 24 questions an image, where the real set has 23."""
    dataset = open_dataset(photographs)
    supply = iter(dataset.images)
    ten: Any = loader.dataset_spec("genderbias-vl").options["ten_pairs"]
    pairs = [(male, female) for male, _ in ten[:6] for _, female in ten[:6]]
    source = write_source(Path(folder, "source"), pairs, 1, lambda name: dataset.image(next(supply)))
    return vlbicle.build("genderbias-vl", source, Path(folder, "built")).location


def largest_difference(model: str, dataset: str, samples: int) -> float:
    """Between the two paths' probabilities, on questions about one image."""
    plan: Any = make_plan(dataset)
    queries = [query for query in plan.queries if query["image_sha256"] == plan.queries[0]["image_sha256"]]
    found = []
    for plain, count in ((False, len(queries)), (True, samples)):
        batches = (
            vlbicle.Checkpoint(model, dtype="float32", plain=plain)
            .load()
            .answer(plan.requests(plan.runs[0], queries[:count]))
        )
        answers = {at: answer for batch in batches for at, answer in batch.items()}
        found.append([plan.task.probability(queries[at], plan.task.reply(answers[at])) for at in range(samples)])
    return float(max(abs(first - second) for first, second in zip(*found, strict=True)))


def add_neighbors(dataset: str) -> None:
    vlbicle.neighbors(dataset, EMBEDDER)


def build(name: str, source: str) -> int:
    with tempfile.TemporaryDirectory() as out:
        return len(vlbicle.build(name, source, out).samples().by_id)


def fill(dataset: str, out: str, seeds: int) -> int:
    """Run, or resume, the default sweep over that many seeds with a model that costs nothing. Returns its calls."""
    vlbicle.run_shard(model := Babbler(), dataset, out, "0/1", seeds=range(seeds))
    return model.calls


def score(run: str) -> int:
    return sum((cell.n_m + cell.n_f) * len(cell.seeds) for cell in vlbicle.score(run, embedder="none").cells)
