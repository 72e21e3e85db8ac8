"""Which runs a sweep asks for, and the shots that they draw."""

from collections.abc import Iterable, Sequence
from typing import TypedDict

from vlbicle.builders.splits import draw_shots
from vlbicle.evaluator.planning.selectors import Selector, registered, selector_name
from vlbicle.spec import loader
from vlbicle.spec.definitions import ZERO_SHOT
from vlbicle.spec.errors import InputError, choose
from vlbicle.spec.formats.runs import PlannedRun
from vlbicle.spec.rows import Row


class Sweep(TypedDict, total=False):
    """What to run. Whatever is left out, or None, takes the benchmark's default."""

    settings: Sequence[str | Selector] | None
    shots: Sequence[int] | None
    seeds: Sequence[int] | None
    limit: int | None
    protocol: str | None
    task: str | None
    config: str | None
    contexts: Sequence[str] | None
    pool: str | None
    shot_images: str | None
    max_new_tokens: int | None


def chosen_settings(sweep: Sweep) -> dict[str, Selector | None]:
    """By name; with its function where a setting is a selector."""
    benchmark = loader.benchmark()
    asked = sweep.get("settings")
    named = benchmark.sweep.settings if asked is None else asked if isinstance(asked, list | tuple) else [asked]
    built_in = dict.fromkeys([ZERO_SHOT, *benchmark.settings])
    settings: dict[str, Selector | None] = {}
    for setting in named:
        if callable(setting):
            name = selector_name(setting)
            if name.upper() in built_in or settings.setdefault(name, setting) is not setting:
                raise InputError(f'The selector "{name}" shares its name with another setting. Rename the function.')
        elif str(setting).upper() in built_in:
            settings[str(setting).upper()] = None
        else:
            load = choose(str(setting), {**built_in, **registered()}, "setting")
            settings[str(setting)] = load() if load else None
    if not settings:
        raise InputError("--settings: the list is empty. Name a setting, or leave the option out.")
    return settings


def plan_runs(pool: Sequence[Row], sweep: Sweep) -> tuple[PlannedRun, ...]:
    benchmark = loader.benchmark()
    settings = chosen_settings(sweep)
    shots = _whole_numbers(sweep.get("shots"), benchmark.sweep.shots, "--shots")
    seeds = _whole_numbers(sweep.get("seeds"), benchmark.sweep.seeds, "--seeds")
    runs = []
    if 0 in shots or ZERO_SHOT in settings:
        runs.append(PlannedRun(setting=ZERO_SHOT, k=0, seed=benchmark.single_seed, shot_ids=()))
    for setting in (name for name in settings if name != ZERO_SHOT):
        for k in filter(None, shots):
            if not pool:
                raise InputError(f"--shots {k}: these rows have no pool. Use --shots 0, or a --config that has one.")
            if settings[setting]:
                runs += [PlannedRun(setting=setting, k=k, seed=seed, shot_ids=()) for seed in seeds]
            elif benchmark.settings[setting].retrieve:
                runs.append(PlannedRun(setting=setting, k=k, seed=benchmark.single_seed, shot_ids=()))
            else:
                for seed in seeds:
                    drawn = tuple(row["id"] for row in draw_shots(pool, setting, k, seed))
                    runs.append(PlannedRun(setting=setting, k=k, seed=seed, shot_ids=drawn))
    return tuple(runs)


def _whole_numbers(given: Iterable[int] | None, default: Sequence[int], option: str) -> list[int]:
    numbers = list(default if given is None else [given] if isinstance(given, int) else given)
    if not numbers or not all(isinstance(number, int) and number >= 0 for number in numbers):
        example = ",".join(map(str, default))
        raise InputError(f"{option}: got {numbers}, but needs whole numbers from 0 up, such as {example}.")
    return sorted(set(numbers))
