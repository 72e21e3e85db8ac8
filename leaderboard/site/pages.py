"""Writes the site: the boards, a page per model, and the tables. It makes no outside request."""

import hashlib
from base64 import b64encode
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from markupsafe import Markup

from vlbicle.builders.build import STARTER
from vlbicle.builders.locate import DatasetLike, open_dataset
from vlbicle.builders.store.dataset import Dataset
from vlbicle.common.files import require_own_folder, write_record, write_text
from vlbicle.leaderboard.pages import TEMPLATES, render
from vlbicle.leaderboard.report.sections import report_values, section
from vlbicle.leaderboard.site import tables
from vlbicle.leaderboard.site.boards import Contender, Key, boards, contenders, is_official
from vlbicle.leaderboard.site.published import published_boards
from vlbicle.leaderboard.submissions import layout
from vlbicle.leaderboard.submissions.packing import entrant
from vlbicle.leaderboard.submissions.reading import Packed, Refused, dataset_of, read_record, read_submission
from vlbicle.leaderboard.submissions.spot_checks import stored_check
from vlbicle.spec import loader
from vlbicle.spec.formats.submissions import Boards

RESULT, INDEX, MODELS = "leaderboard.json", "index.html", "models"


def build_site(submissions: str | Path, out: str | Path, datasets: Sequence[DatasetLike] = ()) -> Boards:
    """Rescore every submission under a folder, and write the site. Those with faults are left out, under `refused`.

    `datasets` supply the images of the models' pages, where their licence allows.
    """
    root, site = Path(submissions), Path(out)
    require_own_folder(site, RESULT, "site", leftovers=(MODELS,))
    opened = [open_dataset(dataset) for dataset in (STARTER, *datasets)]
    entrants, refused = defaultdict(list), {}
    for folder in layout.find(root):
        try:
            entrants[entrant(read_record(folder))].append(folder)
        except Refused as refusal:
            refused[folder] = refusal.faults
    found: list[tuple[Key, Contender]] = []
    pages = set()
    # One entrant at a time, so that memory does not grow with the board.
    for name, folders in entrants.items():
        packs = []
        for folder in folders:
            try:
                packs.append(read_submission(folder))
            except Refused as refusal:
                refused[folder] = refusal.faults
        if packs:
            pages.add(page := f"{MODELS}/{name}.html")
            checks = {str(packed.folder): stored_check(root, packed.folder) for packed in packs}
            found += contenders(packs, checks, page)
            packs.sort(key=lambda packed: (packed.record.identity.data.name, packed.outputs.task.board_order))
            sections = [section(packed.outputs, packed.scores, _shown(packed, opened)) for packed in packs]
            rows = [
                (
                    packed,
                    checks[str(packed.folder)],
                    is_official(packed.record.identity.data),
                )
                for packed in packs
            ]
            write_text(site / page, render("model", record=packs[0].record, rows=rows, **report_values(sections)))
    result = Boards(
        boards=(*boards(found), *published_boards()),
        refused={
            folder.relative_to(root).as_posix(): tuple(fault.replace(str(folder), folder.name) for fault in faults)
            for folder, faults in refused.items()
        },
    )
    _write_index(site, result)
    for stale in (path for path in site.glob(f"{MODELS}/*.html") if f"{MODELS}/{path.name}" not in pages):
        stale.unlink()
    return result


def _shown(packed: Packed, datasets: Sequence[Dataset]) -> Dataset | None:
    """The dataset, if it is at hand and a public site may show its images."""
    if not (dataset := dataset_of(packed, datasets)) or any(map(dataset.withholds, dataset.rows)):
        return None
    sources = loader.dataset_spec(dataset.manifest.name).sources
    return None if any(source.restricts or source.non_commercial for source in sources) else dataset


def _write_index(site: Path, result: Boards) -> None:
    write_record(site / RESULT, result)
    for suffix, table in (("csv", tables.spreadsheet), ("md", tables.markdown), ("tex", tables.latex)):
        write_text(site / f"leaderboard.{suffix}", table(result.boards))
    script = (TEMPLATES / "boards.js").read_text(encoding="utf-8")
    allowed = b64encode(hashlib.sha256(script.encode()).digest()).decode()
    write_text(
        site / INDEX, render("index", boards=result.boards, tables=tables, script=Markup(script), allowed=allowed)
    )
    # GitHub Pages would otherwise run the Markdown table, with submitted text in it, through a template engine.
    write_text(site / ".nojekyll", "")
