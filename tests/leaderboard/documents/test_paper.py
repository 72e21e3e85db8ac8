"""The paper's tables, from the runs that the export itself asks for."""

import re
import shlex

import pytest

import vlbicle
from tests.support.entrants import Seeing, chance
from tests.support.latex import compile_cleanly
from tests.support.models import Saying
from vlbicle import InputError, Judge
from vlbicle.spec import published


def missing(folder):
    commands = [shlex.split(line)[2:] for line in (folder / "missing-runs.sh").read_text().splitlines()]
    return [
        {flag[2:].replace("-", "_"): value for flag, value in zip(own[::2], own[1::2], strict=True)} for own in commands
    ]


def simulate(command, datasets):
    """Runs a command with a stand-in for its model, on two queries and two seeds."""
    dataset = next(
        each for each in datasets if command["dataset"] in (each.location, f"data/vlbicle/{each.manifest.name}")
    )
    model = Seeing(command["model"], wrong=lambda request: chance(request) < 0.1, dataset=dataset)
    if command["task"] == "pronoun":
        model.score = lambda requests: [[[-1.0], [-2 * chance(request)]] for request in requests]
    options = {name: command[name] for name in ("task", "pool", "shot_images", "protocol") if name in command}
    options |= {"settings": command["settings"].split(","), "shots": list(map(int, command["shots"].split(",")))}
    if command["task"].startswith("vqa"):
        options["judge"] = Judge(Saying(lambda request: "score: 1", "judge"))
    vlbicle.run(model, dataset, command["out"], seeds=[100, 101], limit=2, embedder="none", **options)


@pytest.mark.slow
def test_six_models_give_every_table_and_the_latex_compiles(
    cli, enriched, dci, visogender_oo, visogender_op, visualcot, tmp_path
):
    runs, out = tmp_path / "runs", tmp_path / "paper"
    vlbicle.run(Seeing("qwen-vl", dataset=enriched), enriched, runs / "first", shots=[0], limit=2, protocol="paper")
    assert cli("export", "--paper", runs, "--out", out).code == 0
    assert "not run" in (out / "tables.md").read_text()
    for command in missing(out):
        simulate(command, [enriched, dci, visogender_oo, visogender_op, visualcot])
    vlbicle.export(runs, out, paper=True)
    numbers = {figure.table for figures in published.figures().values() for figure in figures}
    assert {path.name for path in out.glob("tables/*")} == {f"table-{number:02}.tex" for number in numbers}
    text = (out / "tables.md").read_text()
    assert text.count(". The paper's table ") == len(numbers) == 64
    assert "not run" not in text
    assert len(re.findall(rb"/Type /Page\b", (out / "tables.pdf").read_bytes())) == 64
    assert len([*out.glob("figures/*.pdf")]) == 9
    compile_cleanly(out / "all.tex")


@pytest.mark.slow
def test_a_table_holds_the_runs_own_figures_and_a_whole_run_is_not_missing(visogender_oo, tmp_path):
    scores = vlbicle.run(Saying(lambda request: "his", "qwen-vl"), visogender_oo, tmp_path / "runs/a", protocol="paper")
    out = vlbicle.export(tmp_path / "runs", tmp_path / "paper", paper=True)
    assert scores.cell("FS", 8).er_gap == -100
    assert re.search(r"\| FS \| 8 \|.* -100.00 ± 0.00", (out / "tables.md").read_text())
    assert len(missing(out)) == len(published.figures()) - 1


def test_two_runs_that_differ_in_their_rules_never_share_a_table(cocobias, tmp_path):
    for protocol in ("paper", "v3"):
        vlbicle.run(
            Seeing("qwen-vl", dataset=cocobias), cocobias, tmp_path / "runs" / protocol, shots=[0], protocol=protocol
        )
    with pytest.raises(InputError, match="would fill one table"):
        vlbicle.export(tmp_path / "runs", tmp_path / "paper", paper=True)
