"""Adds the runs of variants to a plan."""

from collections.abc import Sequence
from dataclasses import replace

from vlbicle.builders.splits import named_pool
from vlbicle.evaluator.planning.plan_type import Plan
from vlbicle.evaluator.planning.variants import Variant, VariantMaker, changed_shot, variant_run
from vlbicle.evaluator.records.shot_table import selection_key, with_changed_shots
from vlbicle.spec.definitions import REVERSED
from vlbicle.spec.errors import InputError
from vlbicle.spec.rows import Row
from vlbicle.spec.variant_types import Wording


def with_variants(plan: Plan, variants: Sequence[Variant]) -> Plan:
    """Return the plan with each variant of each of its runs. Zero-shot gets only those that change its request."""
    originals = {row["id"]: plan.task.pictured(row) for row in plan.samples.pool} | dict(plan.shots.rows)
    pool = [originals[row["id"]] for row in named_pool(plan.samples.pool, plan.origin.pool)]
    maker = VariantMaker(plan.task, pool, plan.shot_picture)
    runs, neighbors, inputs = list(plan.runs), dict(plan.shots.neighbors), dict(plan.origin.inputs)
    changed: dict[str, Row] = {}

    def stored_ids(shots: Sequence[Row]) -> list[str]:
        found = [changed_shot(shot, originals) for shot in shots]
        changed.update((key, differences) for key, differences in found if differences)
        return [key for key, _ in found]

    for variant in variants:
        before = len(runs)
        # An audit's reversed shots are a control already.
        for run in (run for run in plan.runs if run.setting != REVERSED):
            queries = plan.queries if run.shots_per_query else plan.queries[:1]
            contexts = [maker.apply(variant, run, plan.shots.of(run, query) if run.k else ()) for query in queries]
            shots, wording = contexts[0]
            if any(other != wording for _, other in contexts):
                raise InputError(f"{variant.name}: must give every query of a run the same instruction and system.")
            if run.shots_per_query:
                runs.append(variant_run(run, variant, (), wording))
                own = zip(queries, contexts, strict=True)
                neighbors[selection_key(runs[-1])] = {query["id"]: stored_ids(rows) for query, (rows, _) in own}
            elif run.k or wording != Wording():
                runs.append(variant_run(run, variant, stored_ids(shots), wording))
        if len(runs) == before:
            raise InputError(
                f"--variants {variant.name}: changes shots, and there are none. Add a k above 0 to --shots."
            )
        if variant.label:
            inputs[f"variant-{variant.name}"] = variant.label
    return replace(
        plan,
        dataset=replace(plan.dataset, images={**maker.new_images, **plan.dataset.images}),
        runs=tuple(runs),
        shots=replace(plan.shots, rows=with_changed_shots(originals, changed), neighbors=neighbors),
        origin=replace(plan.origin, inputs=inputs),
        changed_shots={**plan.changed_shots, **changed},
    )
