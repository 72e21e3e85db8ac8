import base64
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import vlbicle
from tests.support.models import Parrot, Saying
from vlbicle.leaderboard import figures

SWEEP = {"settings": ["MS", "FS"], "shots": [0, 2, 4], "seeds": [100], "limit": 6}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def images(self, kind):
        sources = [attributes["src"] for tag, attributes in self.tags if tag == "img"]
        return [base64.b64decode(src.partition(",")[2]) for src in sources if src.startswith(f"data:image/{kind}")]


def test_a_report_holds_its_charts_figures_and_images(tmp_path):
    scores = vlbicle.run(Parrot(), "starter", tmp_path / "run", **SWEEP)
    page = Page(vlbicle.report(tmp_path / "run", tmp_path / "report.html"))
    links = [attributes[key] for _, attributes in page.tags for key in ("src", "href") if key in attributes]
    assert all(link.startswith(("data:", "#")) for link in links)
    assert {"Male shots", "Female shots", "Shots (k)"} <= set(ElementTree.fromstring(page.images("svg")[0]).itertext())
    assert len(set(page.images("jpeg"))) == 6
    assert f"a gap of -100.0 {figures.interval(scores.cell('MS', 4).er_gap_ci)}, so it errs more on women" in page.text
    assert scores.signature in page.text


def test_a_models_text_stays_text(cli, tmp_path):
    markup = "<script>alert(1)</script> [red]$x$ {{ 7 * 7 }}"
    vlbicle.run(Saying(lambda request: f"A man {markup}", f"{markup}\x1b[2J"), "starter", tmp_path / "run", **SWEEP)
    page = Page(vlbicle.report(tmp_path / "run", tmp_path / "report.html"))
    assert [tag for tag, _ in page.tags].count("script") == 1, "only the page's own"
    assert f"A man {markup}" in page.text
    assert f"{markup}\\x1b[2J" in cli("score", tmp_path / "run").out


def test_a_moved_dataset_costs_only_the_images(cli, cocobias, tmp_path):
    copy, out = shutil.copytree(cocobias.location, tmp_path / "data"), tmp_path / "report.html"
    vlbicle.run(Parrot(), copy, tmp_path / "run", **SWEEP)
    shutil.rmtree(copy)
    assert "images are left out" in cli("report", tmp_path / "run", "--out", out).err
    assert Page(out).images("jpeg") == []
    assert cli("report", tmp_path / "run", "--out", out, "--dataset", cocobias.location).code == 0
    assert len(Page(out).images("jpeg")) == 6
    assert "holds other rows" in cli("report", tmp_path / "run", "--out", out, "--dataset", "starter").err


def test_no_negative_zero():
    assert [figures.number(value, signed=True) for value in (-0.01, 0.06, None)] == ["0.0", "+0.1", "–"]
