import re
import shutil

from tests.support.latex import compile_cleanly
from vlbicle.leaderboard.documents.board import board_section
from vlbicle.leaderboard.render import latex
from vlbicle.leaderboard.site.columns import gap_headings
from vlbicle.spec.formats.submissions import Figure

NAMES = [
    r"[a]_b&c%d#e$f{g}~h^i\input{j}|k<l>`m" + '"n\n*o\x00\\',
    "*模型-Żółć-é-😀\u200b",
    "W" * 5000,
    "a" + "_" * 200,
    "😀" * 400,
    "an-organisation/a-very-long-name-of-a-model-72B-Instruct-AWQ",
]
# The narrowest and shortest text of the usual templates, in type that is larger than theirs. The page's boxes are
# written to the log, which then names every font that is used.
PAPER = r"""\documentclass[11pt]{article}\usepackage{booktabs}
\setlength{\textwidth}{12cm}\setlength{\textheight}{19.3cm}\showoutput
\begin{document}Text.\input{site/leaderboard}\end{document}"""


def test_the_tables_compile_with_any_name_and_fit_a_paper_unscaled(varied, tmp_path):
    board, headings = varied.boards[0], gap_headings()
    widest = {heading.key: Figure(value=-188.8, ci=(-200, -188.8)) for heading in headings}
    entries = [
        board.entries[0].model_copy(update={"model": name, "figures": widest, "rank": 10, "rank_range": (10, 20)})
        for name in NAMES * 4
    ]
    changes = {"id": "odd", "title": NAMES[0], "description": "".join(NAMES), "headings": headings, "entries": entries}
    section = board_section(odd := board.model_copy(update=changes), [odd, *varied.boards])
    files = {f"tables/odd-{at}.tex": each.text for at, each in enumerate(latex.floats(section, latex.PAGE))}
    site = shutil.copytree(varied.site, tmp_path / "site")
    for path, text in files.items():
        (site / path).write_text(text)
    paths = [path.relative_to(site).as_posix() for path in sorted(site.glob("tables/*"))]
    (site / "leaderboard.tex").write_text(latex.inputs(paths))
    for text in ((site / path).read_text() for path in paths):
        assert (text.isascii(), text.count(r"\begin{table"), "resizebox" in text) == (True, 1, False)
    assert "".join(files.values()).count(r"[{\ensuremath{-}}200.0,") == len(entries) * len(headings)

    (tmp_path / "paper.tex").write_text(PAPER)
    log = compile_cleanly(tmp_path / "paper.tex")
    sizes = re.findall(r"\\OT1/cmr/\w+/\w+/([\d.]+) [A-Z0-9]", log)
    assert min(map(float, sizes)) >= 8, "only subscripts, which are in lower case, may be smaller"


def test_the_released_file_inputs_every_table(varied):
    inputs = re.findall(r"\\input\{\\vlbicleSite (.*)\}", (varied.site / "leaderboard.tex").read_text())
    assert {varied.site / path for path in inputs} == set(varied.site.glob("tables/*"))
    assert all(f"tables/{board.id}-the-gap-in-points.tex" in inputs for board in varied.boards)
