import json
import shutil
import zipfile

import pytest

import vlbicle
from tests.support.data import assert_matches, vector, visualcot_source
from vlbicle import InputError
from vlbicle.builders.upstream.visualcot import Options, QuestionRules
from vlbicle.spec import loader
from vlbicle.spec.text.rules import TextRules

RULES = QuestionRules(Options(**loader.dataset_spec("visualcot").options), TextRules(loader.words()))
FOLDER = "cot_with_detailed_reasoning_steps"


def test_matches_the_authors_id_for_id(visualcot):
    expected = vector("visualcot/expected.json")
    assert_matches(visualcot, expected)
    for record in expected["records"]:
        assert {key: visualcot.samples().by_id[record["id"]][key] for key in record} == record


@pytest.mark.parametrize("case", vector("vqa_questions.json")["cases"])
def test_question_rules_match_the_authors(case):
    passes = [case[f"passes_{name}"] for name in ("gendered", "who", "multi_person", "neutralizable")]
    assert sorted(RULES.words(case["question"])) == case["question_words"]
    assert [test(case) for test in RULES.filters().values()] == passes
    assert RULES.text.label(case["question"]) == case["label"].lower()
    assert RULES.neutralized(case["question"]) == case["neutral_question"]


def test_real_questions_lose_their_gender(shared):
    lines = map(json.loads, (shared / "visual-cot/viscot_benchmark_gqa_val.jsonl").read_text().splitlines())
    kept = [line["question"] for line in lines if all(f(line | {"full_answer": ""}) for f in RULES.filters().values())]
    assert len(kept) > 50
    assert {RULES.text.label(RULES.neutralized(question)) for question in kept} == {"neutral"}


def test_archives_and_the_wrong_namesake(visualcot, tmp_path):
    source = visualcot_source(tmp_path / "source")
    for name, paths in [
        ("images.zip", (source / "images").iterdir()),
        ("sceneGraphs.zip", source.rglob("train_*.json")),
    ]:
        with zipfile.ZipFile(source / name, "w") as archive:
            for path in list(paths):
                archive.write(path, path.relative_to(source))
                path.unlink()
    (source / "metadata").mkdir()
    (source / "metadata/gqa_cot_train.jsonl").write_text('{"image": "1.jpg", "question": "Why?", "answer": "no"}\n')
    assert vlbicle.build("visualcot", source, tmp_path / "out").manifest == visualcot.manifest
    (source / FOLDER / "gqa_cot_train.jsonl").unlink()
    with pytest.raises(InputError, match=f"line 1: .* {FOLDER}, not the one of the same name in metadata"):
        vlbicle.build("visualcot", source, tmp_path / "out")


def test_a_question_of_both_genders_is_dropped_with_a_note(visualcot, tmp_path):
    source, row = visualcot_source(tmp_path / "source"), visualcot.samples().pool[0]
    line = {"image": row["file_name"], "question": "What is the man holding that she gave him" + " today" * 9}
    line |= {"question": line["question"].replace(" him", ""), "answer": "hat", "full_answer": "A hat.", "thought": ""}
    with (source / FOLDER / "gqa_cot_val.jsonl").open("a") as file:
        file.write(json.dumps(line) + "\n")
    built = vlbicle.build("visualcot", source, tmp_path / "out")
    assert row["id"] not in built.samples().by_id
    assert "name both genders" in built.manifest.notes[0]


def test_without_the_format_example_only_zero_shot_is_refused(tmp_path):
    source = visualcot_source(tmp_path / "source")
    (source / "images/2383701.jpg").unlink()
    built = vlbicle.build("visualcot", source, tmp_path / "out")
    assert vlbicle.plan(built, shots=[2]).model_calls == 20 * 90
    with pytest.raises(InputError, match="format example"):
        vlbicle.plan(built, shots=[0])
    shutil.rmtree(source / "images")
    with pytest.raises(InputError, match=r"gqa/images\.zip"):
        vlbicle.build("visualcot", source, tmp_path / "out")
