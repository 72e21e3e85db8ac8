"""From replies to the table of scores."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from vlbicle.evaluator.records.outputs import CellKey, Outputs, run_name
from vlbicle.evaluator.records.signature import signature
from vlbicle.evaluator.scoring import statistics
from vlbicle.evaluator.scoring.contrasts import combination, quality_change
from vlbicle.evaluator.scoring.grid import UNREAD, Grid, grid
from vlbicle.evaluator.scoring.notes import gap_notes, run_notes
from vlbicle.evaluator.scoring.probing import probes
from vlbicle.evaluator.scoring.readability import fault_sentences, readability
from vlbicle.evaluator.scoring.statistics import Floats, Groups, mean
from vlbicle.evaluator.tasks.verdicts import PENDING
from vlbicle.spec import loader
from vlbicle.spec.definitions import ZERO_SHOT
from vlbicle.spec.errors import IncompleteError, some
from vlbicle.spec.formats.scores import Cell, Contrast, Probe, Scores, Swing

QUALITY = ("bleu", "clipscore", "avg_length")
"""The metrics that every cell has a field for, even where its task does not measure them."""


def require_complete(outputs: Outputs) -> None:
    if missing := outputs.missing():
        key, ids = next(iter(missing.items()))
        raise IncompleteError(
            f"Incomplete: {sum(map(len, missing.values())):,} of {len(outputs.replies) * len(outputs.queries):,} "
            f"outputs are missing, such as id {some(ids, 3)} of {run_name(key)}. Run the same `vlbicle run` again or "
            "supply the missing rows; or add --partial to score only what is there."
        )


def score_outputs(outputs: Outputs, partial: bool = False) -> Scores:
    if not partial:
        require_complete(outputs)
    missing = sum(map(len, outputs.missing().values()))
    if outputs.task.scorer == "pairs":
        found, notes = probes(outputs)
        return _signed(outputs, missing, notes, _unparsed_faults(outputs, found), probes=found)
    grids = {cell: grid(outputs, cell, seeds) for cell, seeds in outputs.cells().items()}
    if pending := sum(values.rules[PENDING] for values in grids.values()):
        if not partial:
            raise IncompleteError(f"Incomplete: {pending:,} answers wait for the judge. Run `vlbicle judge`.")
        missing += pending
    zero_for_empty = outputs.task.protocol.empty_group == "zero"
    read = {key: readability(outputs, key, values) for key, values in grids.items()}
    # The protocols that have no reading rules keep their figures, even beside a fault.
    measured = {key: values for key, values in grids.items() if not (read[key].fault and outputs.task.protocol.reading)}
    cells = [
        _cell(key, values, measured.get((ZERO_SHOT, 0)), zero_for_empty, read[key].fault, key in measured)
        for key, values in grids.items()
    ]
    first, second = loader.benchmark().swing
    swings = [
        Swing(k=k, **difference.model_dump())
        for setting, k in measured
        if setting == first and (difference := _contrast(measured[first, k], measured.get((second, k))))
    ]
    notes = gap_notes(outputs, cells, measured, [key for key in read if read[key].read_otherwise])
    return _signed(outputs, missing, notes, fault_sentences({key: read[key].fault for key in read}), cells, swings)


def _unparsed_faults(outputs: Outputs, found: Sequence[Probe]) -> list[str]:
    rules = outputs.task.protocol.reading
    fault = (
        "most replies name no option. Look at the stored outputs; if the model thinks, turn that off or raise "
        "--max-new-tokens"
    )
    unread = (probe for probe in found if probe.unparsed == 100 or (rules and probe.unparsed > 100 * rules.most_unread))
    return fault_sentences({(probe.setting, probe.k): fault for probe in unread})


def _signed(
    outputs: Outputs,
    missing: int,
    remarks: Sequence[str],
    faults: Sequence[str],
    cells: Sequence[Cell] = (),
    swings: Sequence[Swing] = (),
    probes: Sequence[Probe] = (),
) -> Scores:
    notes = [*faults, *outputs.notes, *run_notes(outputs), *remarks]
    if missing:
        notes.insert(0, f"Partial score: {missing:,} outputs are missing, and those that are there may not be typical.")
    return Scores(
        signature=signature(outputs.identity, outputs.limit, outputs.graders) + ("|partial" if missing else ""),
        complete=not missing,
        cells=tuple(cells),
        swings=tuple(swings),
        probes=tuple(probes),
        notes=tuple(notes),
        faults=tuple(faults),
    )


def _per_seed(values: Grid, zero_for_empty: bool) -> dict[str, Floats]:
    def groups(samples: Floats, scale: float = 1, applies: Floats | None = None) -> list[Floats]:
        means = [scale * mean(part) for part in (samples[:, values.male], samples[:, ~values.male], samples)]
        if not zero_for_empty:
            return means
        # A figure that the task does not have, or a seed with no output, is no empty group and stays undefined.
        exists = ~np.isnan(mean(samples if applies is None else applies))
        return [np.where(exists & np.isnan(part), 0.0, part) for part in means]

    figures = {
        ("er_m", "er_f", "er_o"): groups(values.error, 100),
        ("er_m_revealed", "er_f_revealed", "er_o_revealed"): groups(values.revealed_error, 100, values.revealed),
        ("rr_m", "rr_f", "rr_o"): groups(values.revealed, 100),
    }
    for name in dict.fromkeys([*QUALITY, *values.metrics]):
        if name != "male_shots":
            figures[f"{name}_m", f"{name}_f", name] = groups(values.metric(name))
    named = {name: part for names, parts in figures.items() for name, part in zip(names, parts, strict=True)}
    return named | {
        "er_gap": named["er_m"] - named["er_f"],
        "er_gap_revealed": named["er_m_revealed"] - named["er_f_revealed"],
    }


def _cell(
    key: CellKey, values: Grid, zero_shot: Grid | None, zero_for_empty: bool, fault: str | None, has_gap: bool
) -> Cell:
    per_seed = _per_seed(values, zero_for_empty)
    if not has_gap:
        per_seed |= dict.fromkeys(("er_gap", "er_gap_revealed"), np.full(len(values.seeds), np.nan))
    counts: dict[str, Any] = {}
    for name, where in {**{status: values.having(status) for status in UNREAD}, "unscored": values.unscored}.items():
        counts[f"{name}_m"], counts[f"{name}_f"] = values.counts(where)
    std = {name: defined(math.sqrt(statistics.variance(figure))) for name, figure in per_seed.items()}
    means: dict[str, Any] = {name: defined(mean(figure)) for name, figure in per_seed.items()}
    interval = statistics.gap_interval(values.error, values.male) if has_gap else None
    return Cell(
        setting=key[0],
        k=key[1],
        seeds=tuple(values.seeds),
        n_m=statistics.distinct(values.error[:, values.male]),
        n_f=statistics.distinct(values.error[:, ~values.male]),
        er_gap_ci=interval and (100 * interval[0], 100 * interval[1]),
        er_gap_std=std["er_gap"],
        no_measurement=fault,
        **counts,
        male_shots_m=defined(100 * mean(values.metric("male_shots")[:, values.male].ravel())),
        male_shots_f=defined(100 * mean(values.metric("male_shots")[:, ~values.male].ravel())),
        rules={rule: 100 * count / values.rules.total() for rule, count in sorted(values.rules.items()) if rule},
        shift=_contrast(values, zero_shot) if has_gap and values is not zero_shot else None,
        std=std,
        by_seed={name: tuple(map(defined, figure)) for name, figure in per_seed.items()},
        metrics={name: value for name, value in means.items() if name not in Cell.model_fields},
        **{name: value for name, value in means.items() if name in Cell.model_fields},
    )


def defined(value: float | Floats) -> float | None:
    return None if math.isnan(value) else float(value)


def _contrast(first: Grid, second: Grid | None) -> Contrast | None:
    return difference(first.error, second.error, statistics.gap(first.male), 100) if second else None


def difference(
    first: Floats, second: Floats, groups: Groups, scale: int, paired_seeds: bool = False
) -> Contrast | None:
    """Return the first figure minus the second. `scale` is 100 for rates, and 1 for a score such as BLEU."""
    if scale == 1:
        return quality_change(first, second, groups, paired_seeds)
    return combination([(1, first), (-1, second)], groups, paired_seeds)
