"""Writes the site: the boards, a page per model, and the tables. It makes no outside request."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from vlbicle.builders.build import STARTER
from vlbicle.builders.locate import DatasetLike, open_dataset
from vlbicle.builders.store.dataset import Dataset
from vlbicle.common.files import require_own_folder, write_record, write_text
from vlbicle.leaderboard.pages import render
from vlbicle.leaderboard.report.sections import report_values, section
from vlbicle.leaderboard.site import tables
from vlbicle.leaderboard.site.boards import Contender, Key, boards, contenders
from vlbicle.leaderboard.site.credit import credit_of
from vlbicle.leaderboard.site.published import published_boards
from vlbicle.leaderboard.submissions.admission import Admission
from vlbicle.leaderboard.submissions.pins import read_pins
from vlbicle.leaderboard.submissions.reading import Packed, dataset_of
from vlbicle.spec.formats.submissions import Boards

RESULT, INDEX, MODELS = "leaderboard.json", "index.html", "models"


def build_site(submissions: str | Path, out: str | Path, datasets: Sequence[DatasetLike] = ()) -> Boards:
    """Rescore every submission under a folder, and write the site.

    Args:
        submissions: The folder of submissions. Its `official.json`, if any, says which further datasets are official.
        out: The site's folder. An earlier site there is replaced.
        datasets: Datasets that supply the images of the models' pages, where their licence allows.

    Returns:
        What `leaderboard.json` holds: the `boards`, and under `refused` the faults of those left out.

    Raises:
        InputError: If a folder or dataset cannot be used, or `official.json` is faulty.

    Example:
        >>> [board.title for board in vlbicle.build_site("submissions", "site").boards]
    """
    root, site = Path(submissions), Path(out)
    require_own_folder(site, RESULT, "site", leftovers=(MODELS,))
    opened = [open_dataset(dataset) for dataset in (STARTER, *datasets)]
    pins = read_pins(root)
    admission = Admission(root)
    found: list[tuple[Key, Contender]] = []
    pages = set()
    for name, packs in admission.entrants():
        pages.add(page := f"{MODELS}/{name}.html")
        checks = {str(packed.folder): admission.stored_check(packed.folder) for packed in packs}
        credits = {
            str(packed.folder): credit_of(packed.record.identity.data, packed.record.dataset_definition, pins)
            for packed in packs
        }
        found += contenders(packs, checks, credits, page)
        packs.sort(key=lambda packed: (packed.record.identity.data.name, packed.outputs.task.board_order))
        sections, rows = [], []
        for packed in packs:
            credit = credits[str(packed.folder)]
            outputs = replace(packed.outputs, dataset_definition=credit.definition)
            sections.append(section(outputs, packed.scores, _shown(packed, opened)))
            rows.append((packed, checks[str(packed.folder)], credit.official))
        values = report_values(sections)
        write_text(site / page, render("site/model", record=packs[0].record, rows=rows, **values))
    credited = boards(found)
    result = Boards(
        boards=(*(board for board, _ in credited), *published_boards()),
        refused={
            folder.relative_to(root).as_posix(): tuple(fault.replace(str(folder), folder.name) for fault in faults)
            for folder, faults in admission.refused.items()
        },
    )
    _write_index(site, result, {board.id: credit.bibtex for board, credit in credited})
    for stale in (path for path in site.glob(f"{MODELS}/*.html") if f"{MODELS}/{path.name}" not in pages):
        stale.unlink()
    return result


def _shown(packed: Packed, datasets: Sequence[Dataset]) -> Dataset | None:
    """Return the dataset, if it is at hand and a public site may show its images."""
    if not (dataset := dataset_of(packed, datasets)) or any(map(dataset.withholds, dataset.rows)):
        return None
    sources = dataset.spec.sources
    return None if any(source.restricts or source.non_commercial for source in sources) else dataset


def _write_index(site: Path, result: Boards, citations: Mapping[str, str | None]) -> None:
    write_record(site / RESULT, result)
    for suffix, table in (("csv", tables.spreadsheet), ("md", tables.markdown), ("tex", tables.latex)):
        write_text(site / f"leaderboard.{suffix}", table(result.boards))
    write_text(site / INDEX, render("site/index", boards=result.boards, citations=citations, tables=tables))
    # GitHub Pages would otherwise run the Markdown table, with submitted text in it, through a template engine.
    write_text(site / ".nojekyll", "")
