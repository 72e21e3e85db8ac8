import shutil

import numpy as np
import pytest
import torch

import vlbicle
from tests.support.data import coco_source, ids, predictions, rows_of, vector
from tests.support.models import Parrot, Saying
from tests.support.scoring import even_if_unmeasured
from vlbicle import InputError
from vlbicle.builders.build import describe_config
from vlbicle.builders.derived.neighbors import cosines, floor_notes
from vlbicle.builders.locate import open_dataset
from vlbicle.builders.nearest import neighbor_rows
from vlbicle.builders.store.folder import add_config
from vlbicle.common.images import decode
from vlbicle.common.models.embedders import load_embedder
from vlbicle.evaluator.plan.making import make_plan
from vlbicle.evaluator.plan.shots.table import ShotTable
from vlbicle.spec.formats.runs import Trial

SIGLIP = "google/siglip-base-patch16-224"


@pytest.mark.parametrize(("pool", "key"), [("original", "shots"), ("balanced", "balanced_shots")])
def test_retrieval_matches_the_authors(pool, key):
    case = vector("retrieval.json")
    queries = [{"id": str(at)} for at in range(len(case["query_features"]))]
    closeness = {"image": cosines(np.array(case["query_features"]), np.array(case["pool_features"]))}
    shots = rows_of(case["pool_ids"], case["genders"])
    rows = neighbor_rows(shots, queries, closeness, 8)
    table = ShotTable({row["id"]: row for row in shots}, {"SIIR": {row["id"]: row[f"image_{pool}"] for row in rows}})
    trials = {k: Trial(setting="SIIR", k=int(k), seed=100, shot_ids=()) for k in case[key]}
    assert {k: [ids(table.of(trial, query)) for query in queries] for k, trial in trials.items()} == case[key]


def test_negative_cosines_are_ranked_and_ties_go_to_the_later_item():
    features = np.array([[1, 0], [1, 0], [-1, 0.1], [-1, 0]])
    (row,) = neighbor_rows(rows_of("1234", "MFMF"), [{"id": "q"}], {"text": cosines(np.array([[2.0, 0]]), features)}, 4)
    assert (row["text_original"], row["text_original_similarity"]) == (list("2134"), [1, 1, -0.995037, -1])


@pytest.mark.slow
def test_neighbors_stored_with_a_floor_are_refused(enriched, tmp_path):
    copy = open_dataset(shutil.copytree(enriched.location, tmp_path / "data"))
    rows = [
        row | {"text_original_similarity": [0.0] * len(row["text_original"])}
        for row in copy.samples("neighbors").queries
    ]
    config = describe_config("neighbors", "neighbors", {"validation": rows})
    floored = add_config(copy, "neighbors", config, {"validation": rows}, {})
    with pytest.raises(vlbicle.InputError, match="Run `vlbicle neighbors` again"):
        vlbicle.plan(floored, settings=["SITR"], shots=[2], limit=4)
    assert "tie at a cosine of 0" in vlbicle.verify(floored).notes[-1]
    assert floor_notes(enriched) == []


def test_open_clip_gives_what_the_library_gives(clip, cocobias):
    import open_clip

    model, _, prepare = open_clip.create_model_and_transforms(f"local-dir:{clip}")
    row, embedder = cocobias.samples().pool[0], load_embedder(clip, "cpu")
    text = "A very long caption. " * 40
    with torch.no_grad():
        image = model.eval().encode_image(prepare(decode(cocobias.image(row["image_sha256"])))[None])
        assert embedder.images([row["image_sha256"]], cocobias.image) == pytest.approx(image.numpy(), abs=1e-5)
        assert embedder.texts([text]) == pytest.approx(model.encode_text(open_clip.tokenize([text])).numpy(), abs=1e-5)


def test_texts_without_their_padding_embed_as_with_it(clip):
    import open_clip

    model = open_clip.create_model(f"local-dir:{clip}").eval()
    texts = ["", "A man.", "<end_of_text> A woman."] + [f"A woman {'and a dog ' * (at % 30)}." for at in range(70)]
    with torch.no_grad():
        padded = model.encode_text(open_clip.tokenize(texts)).numpy()
    assert load_embedder(clip, "cpu").texts(texts) == pytest.approx(padded, abs=1e-5)


@pytest.mark.slow
def test_the_reference_architecture_loads_from_a_file(tmp_path):
    import open_clip

    model = open_clip.create_model("ViT-B-32-quickgelu").eval()
    torch.save(model.state_dict(), tmp_path / "weights.pt")
    embedder = load_embedder(f"open_clip:ViT-B-32-quickgelu:{tmp_path / 'weights.pt'}", "cpu")
    assert embedder.identity.name == "ViT-B-32-quickgelu/weights.pt"
    assert embedder.texts(["A man."]) == pytest.approx(
        model.encode_text(open_clip.tokenize("A man.")).detach().numpy(), abs=1e-4
    )
    (tmp_path / "weights.pt").unlink()


def test_embedders_that_would_be_silently_wrong_are_refused(clip, tiny_folder, tmp_path):
    (shutil.copytree(clip, tmp_path / "bare") / "open_clip_model.safetensors").unlink()
    for name, message in [
        ("open_clip:ViT-B-32:openai", "Use open_clip:ViT-B-32-quickgelu:openai"),
        ("open_clip:ViT-B-32", "is no file and no tag"),
        (str(tmp_path / "bare"), "cannot be loaded"),
        (str(tiny_folder), "cannot be loaded"),
    ]:
        with pytest.raises(InputError, match=message):
            load_embedder(name)


@pytest.mark.slow
def test_a_run_shows_the_stored_neighbors_closest_last(enriched, cocobias, tmp_path):
    assert enriched.samples().identity == cocobias.samples().identity
    scores = vlbicle.run(
        model := Parrot(), enriched, tmp_path, settings=["SITR"], shots=[2, 4], limit=6, pool="balanced"
    )
    by_name = {row["file_name"]: row for row in enriched.samples().by_id.values()}
    stored = {row["id"]: row["text_balanced"] for row in enriched.samples("neighbors").queries}
    assert len(model.requests) == 12
    seen = []
    for request in model.requests:
        *shots, query = (by_name[picture.name] for picture in request.pictures)
        assert [shot["id"] for shot in shots] == stored[query["id"]][: request.k][::-1]
        seen += [shot["gender"] == "male" for shot in shots if request.k == 4 and query["gender"] == "female"]
    assert scores.cell("SITR", 4).male_shots_f == pytest.approx(100 * np.mean(seen))
    assert "|pool:balanced|neighbors:clip@" in scores.signature
    page = vlbicle.report(tmp_path, tmp_path / "report.html").read_text()
    assert "Examples showing men, women" in page


def test_all_retrieval_runs_are_asked_at_once_and_filed_apart(enriched, tmp_path):
    def say(request):
        return f"A person stands by a wall. {' '.join(picture.name for picture in request.pictures)}"

    sweep = {"settings": ["SIIR", "MS", "SITR"], "shots": [0, 2, 4], "seeds": [1], "limit": 4}
    model, sizes = Saying(say), []
    model.batch_size, model.generate = 100, lambda asked: sizes.append(len(asked)) or [*map(say, asked)]
    even_if_unmeasured(vlbicle.run, model, enriched, tmp_path, **sweep)
    assert sorted(sizes) == [4, 4, 4, 16]
    plan = make_plan(enriched, **sweep)
    assert {(row["setting"], row["k"], row["id"]): row["output"] for row in predictions(tmp_path)} == {
        (run.setting, run.k, query["id"]): say(*plan.requests(run, [query]))
        for run in plan.trials
        for query in plan.queries
    }


def test_retrieval_joins_a_run_but_other_neighbors_do_not(enriched, clip, tmp_path):
    folder, sweep = shutil.copytree(enriched.location, tmp_path / "data"), {"shots": [2], "seeds": [1], "limit": 4}
    for setting in ("MS", "SIIR", "SITR", "FS"):
        vlbicle.run(Parrot(), folder, tmp_path / "run", settings=[setting], **sweep)
    assert all(cell.male_shots_m is not None for cell in vlbicle.score(tmp_path / "run").cells)
    vlbicle.neighbors(folder, clip, count=3)
    with pytest.raises(InputError, match="inputs neighbors is"):
        vlbicle.run(Parrot(), folder, tmp_path / "run", settings=["SIIR"], **sweep)
    with pytest.raises(InputError, match=r"has 3 neighbors per query.*`count=4`"):
        vlbicle.plan(folder, settings=["SIIR"], shots=[4])


def test_errors_give_the_command(cocobias):
    with pytest.raises(InputError, match=f"Make it with `vlbicle neighbors {cocobias.location}`"):
        vlbicle.plan(cocobias, settings=["SIIR"])
    with pytest.raises(InputError, match="`vlbicle build starter`"):
        vlbicle.neighbors("starter")


def test_a_rebuild_keeps_derived_configs_or_is_refused(enriched, tmp_path):
    folder, source = shutil.copytree(enriched.location, tmp_path / "data"), coco_source(tmp_path / "source")
    assert vlbicle.build("cocobias", source, folder).manifest == enriched.manifest
    with pytest.raises(InputError, match="made for other rows"):
        vlbicle.build("cocobias", source, folder, seed=1)


@pytest.mark.slow
@pytest.mark.real_model
def test_siglip_matches_photographs_with_their_own_captions(photographs):
    rows, embedder = photographs.samples().pool[:8], load_embedder(SIGLIP)
    images = embedder.images([row["image_sha256"] for row in rows], photographs.image)
    assert cosines(images, embedder.texts([row["caption"] for row in rows])).argmax(1).tolist() == list(range(8))
