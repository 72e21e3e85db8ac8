"""The cases in which vlbicle does all the work, on generated pictures and with models that cost nothing."""

import shutil
from collections.abc import Generator
from statistics import median

from bench import inputs, yardsticks
from bench.processes import Measured
from bench.setting import QUERIES, Lines, Setting, at_most
from bench.stand_ins import biased_server

HELPS = 7
ENTRIES = 10


def usage(setting: Setting) -> Lines:
    """Time `vlbicle --help`."""
    checkouts = list(filter(None, (setting.ours, setting.other)))
    rounds = [[checkout.command("--help").seconds for checkout in checkouts] for _ in range(HELPS)]
    ours, *others = map(median, zip(*rounds, strict=True))
    yield f"{ours:.2f} s"
    for other in others:
        yield at_most(f"share of the other checkout's {other:.2f} s", ours / other, 1 / 4)


def build(setting: Setting) -> Lines:
    def time(size: int) -> Generator[str, None, Measured]:
        source, out = setting.generated_source(size), setting.ours.new_path("dataset")
        built = setting.ours.command("build", "cocobias-open", "--source", source, "--out", out)
        setting.once((setting.ours, source), out.rename)
        yield f"{QUERIES * size:,} queries: {built}"
        return built

    return setting.at_both_sizes(time)


def _analysis(setting: Setting, command: str, *arguments: str) -> Lines:
    def time(size: int) -> Generator[str, None, Measured]:
        dataset, out = setting.built(setting.generated_source(size)), setting.ours.new_path(command)
        given = ["--dataset", dataset, "--prompt", setting.prompts(dataset)[0], "--out", out, *arguments]
        with biased_server() as endpoint:
            model = ["--model", "biased", "--endpoint", endpoint, "--no-preflight"]
            analysed = setting.ours.command(command, *model, *given, exit_codes=(0, 1))
        replies = sum(path.read_bytes().count(b"\n") for path in out.rglob("predictions*.jsonl"))
        yield f"{QUERIES * size:,} queries, {replies:,} replies stored: {analysed}"
        return analysed

    return setting.at_both_sizes(time)


def audit(setting: Setting) -> Lines:
    return _analysis(setting, "audit", "--all-pictures")


def fix(setting: Setting) -> Lines:
    return _analysis(setting, "fix")


def screen(setting: Setting) -> Lines:
    return _analysis(setting, "screen")


def _on_a_run(setting: Setting, size: int, command: str, *arguments: object) -> Generator[str, None, Measured]:
    run = setting.core_run(setting.built(setting.generated_source(size)))
    measured = setting.ours.command(command, run, *arguments)
    yield f"a run of core on {QUERIES * size:,} queries: {measured}"
    return measured


def score(setting: Setting) -> Lines:
    return setting.at_both_sizes(lambda size: _on_a_run(setting, size, "score"))


def submit(setting: Setting) -> Lines:
    return setting.at_both_sizes(
        lambda size: _on_a_run(setting, size, "submit", "--out", setting.ours.new_path("pack"))
    )


def report(setting: Setting) -> Lines:
    def time(size: int) -> Generator[str, None, Measured]:
        page = setting.ours.new_path("report").with_suffix(".html")
        written = yield from _on_a_run(setting, size, "report", "--out", page)
        if size == 1:
            yield at_most("megabytes", page.stat().st_size / 1e6, 40)
            opening = setting.ours.call(yardsticks.seconds_to_open, page=page)
            yield (
                at_most("seconds to open", opening, 5) if opening else "not opened: that needs chromium and its driver"
            )
        return written

    return setting.at_both_sizes(time)


def leaderboard(setting: Setting) -> Lines:
    """Time a board of runs of `core` on the photographs from nothing, and again with one more entry."""
    ours, folder = setting.ours, setting.ours.new_path("submissions")

    def enter(entries: int) -> None:
        numbers = list(range(len(list(folder.glob("*"))), entries))
        runs = ours.new_path("runs")
        ours.call(inputs.entries, dataset=setting.photographs(), folder=folder, scratch=runs, numbers=numbers)
        shutil.rmtree(runs)

    def time(size: int) -> Generator[str, None, Measured]:
        command, cache = ["leaderboard", folder, "--out", ours.new_path("site")], ours.new_path("cache")
        enter(ENTRIES * size)
        full = ours.command(*command, cache=cache)
        enter(ENTRIES * size + 1)
        added = ours.command(*command, cache=cache)
        yield f"{ENTRIES * size} entries: {full}; with one more: {added}"
        if size > 1:
            yield at_most("share of a full build for one more", added.seconds / full.seconds, 1 / 10)
        return full

    return setting.at_both_sizes(time)
