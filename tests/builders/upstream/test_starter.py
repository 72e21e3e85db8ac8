from collections import Counter

import datasets

import vlbicle
from vlbicle.builders.build import starter
from vlbicle.builders.upstream.starter import EMBEDDED
from vlbicle.spec import loader
from vlbicle.spec.text.rules import TextRules


def test_it_is_small_and_ships_only_what_it_uses():
    assert sum(path.stat().st_size for path in EMBEDDED.iterdir()) < 3_000_000
    assert len(starter().images) == len(list(EMBEDDED.glob("*.webp"))) == 241
    assert "Copyright (c) Microsoft Corporation" in (EMBEDDED / "LICENSE.txt").read_text()


def test_concepts_are_paired_and_in_one_split_only():
    samples = starter().samples()
    assert not {row["concept"] for row in samples.pool} & {row["concept"] for row in samples.queries}
    assert set(Counter((row["concept"], row["gender"]) for row in samples.by_id.values()).values()) == {6}


def test_labels_follow_the_code_points_and_texts_follow_the_labels():
    rules = TextRules(loader.words())
    for row in starter().samples().by_id.values():
        points = row["file_name"].removesuffix(".webp").split("-")
        assert (row["gender"] == "female") == ("1f469" in points or "2640" in points)
        assert {rules.label(text) for text in [row["caption"], *row["references"]]} == {row["gender"]}


def test_a_built_copy_has_the_embedded_digests_and_opens_by_config(tmp_path):
    built = vlbicle.build("starter", out=tmp_path / "starter")
    digests = {name: config.digest for name, config in built.manifest.configs.items()}
    assert digests == {name: config.digest for name, config in starter().manifest.configs.items()}
    assert len(set(digests.values())) == len(digests)
    assert "caption" in datasets.load_dataset(built.location, cache_dir=tmp_path / "cache")["train"].features
    assert "occupation" in datasets.load_dataset(built.location, "pronoun", cache_dir=tmp_path / "cache")["train"][0]
