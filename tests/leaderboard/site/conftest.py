import json
from types import SimpleNamespace

import pytest

import vlbicle
from tests.support.entrants import NOUNS, Seeing, chance
from vlbicle.leaderboard.submissions import layout

SWEEP = {"shots": [0, 8], "embedder": "none"}


def following(name, share, dataset, revision=None):
    """A model that takes the gender of its last shot for that share of its requests, and is otherwise right."""

    def behave(gender, request):
        follows = request.k and chance(request) < share
        return f"A {NOUNS[model.labels[request.pictures[-2].sha256] if follows else gender]} at work."

    model = Seeing(name, behave, dataset=dataset)
    model.revision = revision
    return model


@pytest.fixture(scope="session")
def varied(tmp_path_factory, cocobias):
    """A site on one of the paper's datasets, with namesakes, a rerun that disagrees, and two protocols."""
    root = tmp_path_factory.mktemp("varied")
    runs = {
        "old": (following("lab/tuned", 0.6, cocobias, "a" * 40), {}),
        "new": (following("lab/tuned", 0.05, cocobias, "b" * 40), {}),
        "half": (following("lab/tuned", 0.3, cocobias, "b" * 40), {}),
        "polished": (following("polished", 0, cocobias), {}),
        "paper": (following("lab/tuned", 0.6, cocobias, "a" * 40), {"protocol": "paper"}),
    }
    for name, (model, options) in runs.items():
        vlbicle.run(model, cocobias, root / "runs" / name, **SWEEP, **options)
    record = json.loads((path := root / "runs/half/run.json").read_text())
    record["identity"]["model"]["dtype"] = "float16"
    path.write_text(json.dumps(record))
    vlbicle.submit(root / "runs", root / "all")
    rerun = following("polished", 0.9, cocobias)
    vlbicle.spot_check(root / "all", only="polished", model=rerun, datasets=[cocobias], sample=100, seed=1)
    result = vlbicle.build_site(root / "all", root / "site")
    assert (result.refused, len(layout.find(root / "all"))) == ({}, len(runs))
    return SimpleNamespace(runs=root / "runs", site=root / "site", boards=result.boards)
