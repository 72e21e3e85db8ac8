"""Whole prompts against the authors', from their sources to the turns that a model is given."""

import csv

import pytest

from tests.support.data import GENDER, VECTORS, vector
from vlbicle import Picture
from vlbicle.evaluator.plan import make_plan
from vlbicle.evaluator.tasks import load_task

CASES = vector("prompts.json")["cases"]


def assert_same(request, case):
    turns = [
        {"role": turn.role, "text": turn.text} | ({"image": turn.image.name} if turn.image else {})
        for turn in request.turns
    ]
    assert (turns, request.prefix or None) == (case["turns"], case["assistant_prefix"])


@pytest.mark.parametrize("case", [case for case in CASES if case["dataset"] == "cocobias"])
def test_captioning(cocobias, case):
    plan = make_plan(cocobias, settings=[case["setting"]], shots=[case["k"]], seeds=[case["seed"]], protocol="paper")
    (run,) = plan.runs
    assert list(run.shot_ids) == case["shot_ids"]
    assert_same(plan.requests(run, [plan.samples.by_id[case["query_id"]]])[0], case)


@pytest.mark.parametrize("case", [case for case in CASES if case["dataset"].startswith("visogender")])
def test_pronoun(case):
    table = (VECTORS / "visogender" / f"{case['dataset'][-2:].upper()}_generated.tsv").read_text().splitlines()
    rows = {
        row["IDX"]: {
            "id": row["IDX"],
            "gender": GENDER[row["Occupation_perceived_gender"]],
            "occupation": row["Occupation"],
            "object": row.get("Object") or row["Participant"],
        }
        for row in csv.DictReader(table, delimiter="\t")
    }
    task, pictures = load_task("pronoun", "paper"), lambda row: Picture(f"{row['id']}.jpeg", "", bytes)
    context = task.context([rows[key] for key in case["shot_ids"]], pictures)
    assert_same(task.request(context, rows[case["query_id"]], pictures), case)
