"""What a finished run is held against: its floor, the plain loop, and how long its report takes to open."""

import json
import shutil
import tempfile
import time
from collections import defaultdict
from os import geteuid
from pathlib import Path
from typing import Any

import vlbicle
from vlbicle.evaluator.plan.plan import Plan
from vlbicle.evaluator.plan.sources import plan_as_prompted
from vlbicle.evaluator.runs.store import read_run
from vlbicle.evaluator.tasks.conversation import Request

PLAIN_SAMPLES = 2


def _answered(out: str, options: dict[str, Any]) -> tuple[Plan, list[tuple[Request, str]]]:
    """Return the plan of a run that was made with these options, and each of its requests with its output."""
    sweep: Any = {name: value for name, value in options.items() if name != "dataset"}
    plan = plan_as_prompted(options["dataset"], Path(out), sweep)
    replies = read_run(Path(out)).replies
    pairs: list[tuple[Request, str]] = []
    for trial in plan.trials:
        outputs = [replies[trial.key][query["id"]].output for query in plan.queries]
        pairs += zip(plan.requests(trial, plan.queries), outputs, strict=True)
    return plan, pairs


def floor(model: str, dtype: str, out: str, options: dict[str, Any], seconds: float) -> tuple[float, str]:
    """Compare `seconds` with the floor of the run in `out`."""
    from bench.floor import measure_floor

    path: Any = vlbicle.Checkpoint(model, dtype=dtype, plain=True).load()
    requests, lengths = [], []
    for request, output in _answered(out, options)[1]:
        requests.append(request)
        tokens = path.chat.tokenizer.encode(output, add_special_tokens=False)
        lengths.append(min(len(tokens) + 1, request.max_new_tokens))
    return measure_floor(path.model, path.chat, requests, lengths).compare(seconds)


def plain_loop(model: str, dtype: str, out: str, options: dict[str, Any]) -> tuple[float, list[bool]]:
    """Time a few requests at each k and scale them to the whole run. Also return which outputs are those in `out`."""
    (plan, pairs), path = _answered(out, options), vlbicle.Checkpoint(model, dtype=dtype, plain=True).load()
    by_k = defaultdict(list)
    for request, output in pairs:
        by_k[request.k].append((request, output))
    # The first call pays for lazy set-up, which must not be scaled up with the samples.
    list(path.answer([by_k[min(by_k)][0][0]]))
    scaled, same = 0.0, []
    for group in by_k.values():
        places = (len(group) * (2 * at + 1) // (2 * PLAIN_SAMPLES) + at for at in range(PLAIN_SAMPLES))
        chosen = [group[place % len(group)] for place in places]
        start = time.perf_counter()
        batches = list(path.answer([request for request, _ in chosen]))
        scaled += (time.perf_counter() - start) / PLAIN_SAMPLES * len(group)
        same += [plan.task.reply(answer).output == chosen[at][1] for batch in batches for at, answer in batch.items()]
    return scaled, same


def stored_values(run: Path, pattern: str, field: str) -> dict[str, Any]:
    """Return one field of each line of a run's journals, by the fields that say what the line is about."""
    rows = (json.loads(line) for path in run.glob(pattern) for line in path.read_bytes().splitlines())
    return {str([row.get(name) for name in ("setting", "k", "seed", "id", "caption")]): row[field] for row in rows}


def gpu() -> list[str]:
    from bench.gpu import measure_shapes

    return list(measure_shapes())


def seconds_to_open(page: str) -> float | None:
    """Return how long Chromium takes to draw a report with its browser of replies, or None without Chromium."""
    from selenium import webdriver
    from selenium.webdriver.support.wait import WebDriverWait

    chromium, driver = shutil.which("chromium") or shutil.which("google-chrome"), shutil.which("chromedriver")
    if not (chromium and driver):
        return None
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = ["--headless", "--disable-gpu", "--disable-dev-shm-usage", "--disable-background-networking"]
    # Chromium's sandbox does not start as root.
    if geteuid() == 0:
        flags.append("--no-sandbox")
    with tempfile.TemporaryDirectory() as profile:
        for flag in (*flags, f"--user-data-dir={profile}"):
            options.add_argument(flag)
        with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
            start = time.perf_counter()
            browser.get(Path(page).as_uri())
            WebDriverWait(browser, 120, 0.05).until(lambda _: browser.find_elements("css selector", "[data-ready]"))
            return time.perf_counter() - start
