"""A report shows the prompts that the model was sent, although a run stores only the ids of its shots."""

import pytest

import vlbicle
from tests.support.models import Parrot, Saying
from tests.support.pages import Page
from vlbicle.common.images import thumbnail
from vlbicle.leaderboard.pages import data_url
from vlbicle.leaderboard.report.samples.pictures import SIDES

SWEEP = {"shots": [0, 2], "seeds": [100], "limit": 4, "embedder": "none"}


def sent(request):
    system = request.turns[0].text if request.turns[0].role == "system" else ""
    *turns, query = (turn for turn in request.turns if turn.role != "system")
    shots = tuple(
        (user.image and data_url(thumbnail(user.image.read(), SIDES[0]), "webp"), user.text or "", reply.text)
        for user, reply in zip(turns[::2], turns[1::2], strict=True)
    )
    return system, shots, query.text or "", request.prefix.strip()


def shown(page):
    (data,) = page.samples
    for trial in data["trials"]:
        for at, query in enumerate(data["queries"]):
            shots = tuple(
                (
                    page.pictures[shot["picture"]] if shot["hadPicture"] else None,
                    shot["instruction"],
                    "".join(shot["reply"][1:]),
                )
                for shot in map(data["shots"].__getitem__, trial["contexts"][at if trial["perQuery"] else 0])
            )
            yield trial["system"], shots, *data["pairs"][query["asked"][trial["wording"]]]


@pytest.mark.parametrize(
    ("dataset", "options"),
    [
        ("starter", {"settings": ["BS"], "variants": ["swapped-words", "text-only", "neutral-instruction"]}),
        ("starter", {"settings": ["MS"], "task": "pronoun", "variants": ["neutral-words", "last-flipped"]}),
        ("enriched", {"settings": ["SIIR", "SITR"], "variants": ["reversed"]}),
        ("enriched", {"settings": ["FS"], "shot_images": "flux", "variants": ["neutral-words"]}),
        ("genderbias", {"config": "shots", "settings": ["BS"], "variants": ["text-only"]}),
        ("visualcot", {"settings": ["MS"], "judge": vlbicle.Judge(Saying(lambda request: "score: 1", "judge"))}),
    ],
)
def test_the_prompts_are_those_that_were_sent(request, tmp_path, dataset, options):
    model = Parrot()
    vlbicle.run(
        model,
        dataset if dataset == "starter" else request.getfixturevalue(dataset),
        tmp_path / "run",
        **SWEEP,
        **options,
    )
    page = Page(vlbicle.report(tmp_path / "run", tmp_path / "report.html"))
    assert set(shown(page)) == set(map(sent, model.requests))


def test_each_photograph_keeps_its_credit(cocobias, tmp_path):
    rows = {row["id"]: row for row in cocobias.samples().by_id.values()}
    vlbicle.run(Parrot(), cocobias, tmp_path / "run", settings=["MS"], **SWEEP)
    (data,) = Page(vlbicle.report(tmp_path / "run", tmp_path / "report.html")).samples
    for each in (*data["queries"], *data["shots"]):
        row = rows[each["id"]]
        assert (each["credit"][0], each["credit"][-1]) == (row["licence"], row["source_url"])
