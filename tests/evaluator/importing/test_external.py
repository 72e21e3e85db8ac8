import json

import pytest

import vlbicle
from tests.support.models import Parrot
from vlbicle.builders.build import starter


def caption(row):
    """Right for every woman, and for men whose id ends in an even digit."""
    return "A man sits." if row["gender"] == "male" and int(row["id"]) % 2 == 0 else "A woman sits, smiling."


@pytest.fixture
def score(cli, cocobias, tmp_path):
    def call(text, *options, dataset=cocobias.location):
        (tmp_path / "outputs").write_text(text)
        return cli("score", tmp_path / "outputs", "--dataset", dataset, "--json", *options)

    return call


LAYOUTS = {
    "csv": lambda rows: "id,output\n" + "".join(f'{r["id"]},"{caption(r)}"\n' for r in rows),
    "tsv of file names": lambda rows: (
        "image_id\tcaption\n" + "".join(f"{r['file_name']}\t{caption(r)}\n" for r in rows)
    ),
    "jsonl of padded ids": lambda rows: "\n".join(
        json.dumps({"id": r["id"].zfill(12), "output": caption(r)}) for r in rows
    ),
    "coco": lambda rows: json.dumps([{"image_id": int(r["id"]), "caption": caption(r)} for r in rows]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_is_one_zero_shot_cell(score, cocobias, layout):
    samples = cocobias.samples()
    scores = score(LAYOUTS[layout]([*samples.pool, *samples.queries])).json
    odd = sum(int(row["id"]) % 2 for row in samples.queries if row["gender"] == "male")
    (cell,) = scores["cells"]
    assert (cell["setting"], cell["k"], cell["n_m"], cell["er_f"]) == ("ZS", 0, 56, 0)
    assert cell["er_gap"] == pytest.approx(100 * odd / 56)
    assert "Ignored 32 rows" in scores["notes"][0]


def test_missing_queries_give_no_score_unless_asked(score, cocobias):
    text = LAYOUTS["csv"](cocobias.samples().queries[2:])
    result = score(text)
    assert (result.code, result.out) == (4, "")
    assert "2 of 112 outputs are missing" in result.err
    partial = score(text, "--partial").json
    assert (partial["complete"], partial["cells"][0]["n_m"]) == (False, 54)
    assert partial["signature"].endswith("|partial")


@pytest.mark.parametrize("task", ["captioning", "pronoun"])
def test_a_runs_predictions_score_the_same_as_a_file(tmp_path, task):
    scores = vlbicle.run(Parrot(), "starter", tmp_path, shots=[0, 2], seeds=[1, 2], limit=8, task=task)
    again = vlbicle.score(tmp_path / "predictions.jsonl", "starter", task=task, limit=8)
    assert [(c.by_seed, c.er_gap_ci, c.shift) for c in again.cells] == [
        (c.by_seed, c.er_gap_ci, c.shift) for c in scores.cells
    ]


def test_all_faults_are_listed_at_once(score, cocobias):
    key = cocobias.samples().queries[0]["id"]
    rows = [f"{key},a,MS,2,1", f"{key},b,MS,2,1", f"{key},a,XS,2,1", f"{key},a,MS,two,1", f"{key},a,MS,,1", ",a,MS,2,1"]
    result = score("\n".join(["id,output,setting,k,seed", *rows]))
    assert result.code == 2
    for fault in ["row 3: id", 'row 4: unknown setting "XS"', 'row 5: k "two"', "row 6: a run with", "row 7: the id"]:
        assert fault in result.err


def test_outputs_for_another_dataset(score):
    assert "none of its ids (x) is a query of cocobias" in score("id,output\nx,A man.\n").err


def test_captions_are_no_pronouns(score):
    result = score(
        f"id,output\n{starter().samples().queries[0]['id']},A man.\n", "--task", "pronoun", dataset="starter"
    )
    assert (result.code, "is no pronoun" in result.err) == (2, True)
