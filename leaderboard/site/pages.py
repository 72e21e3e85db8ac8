"""Writes the site: the boards, a page per model, and the tables. It makes no outside request."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from vlbicle.builders.locate import BUNDLED, DatasetLike, open_dataset
from vlbicle.builders.store.dataset import Dataset
from vlbicle.common.files import read_bytes, require_own_folder, write_record, write_text
from vlbicle.common.owned import OwnedFiles
from vlbicle.leaderboard.documents import board as board_words
from vlbicle.leaderboard.documents.about import about
from vlbicle.leaderboard.documents.blocks import Block, Paragraph, Section, Widget
from vlbicle.leaderboard.render import latex
from vlbicle.leaderboard.render.html import html
from vlbicle.leaderboard.results.columns import for_screen, require_known
from vlbicle.leaderboard.results.files import is_written_by_us
from vlbicle.leaderboard.site import names
from vlbicle.leaderboard.site.boards import boards
from vlbicle.leaderboard.site.downloads import TABLES, write_downloads
from vlbicle.leaderboard.site.entrants import MODELS, entrants
from vlbicle.leaderboard.site.entries import Contender, Key
from vlbicle.leaderboard.site.published import published_boards
from vlbicle.leaderboard.site.repository import repository_address
from vlbicle.leaderboard.submissions.admission import Admission
from vlbicle.spec.errors import InputError
from vlbicle.spec.formats.submissions import Board, Boards, Submission
from vlbicle.spec.published import ADDRESS as PAPER

RESULT, INDEX = "leaderboard.json", "index.html"
_FIXED_FILES = (RESULT, INDEX, "leaderboard.tex", "leaderboard.md", "leaderboard.csv", ".nojekyll")


def build_site(
    submissions: str | Path,
    out: str | Path,
    datasets: Sequence[DatasetLike] = (),
    *,
    repository: str | None = None,
    columns: Sequence[str] = (),
) -> Boards:
    """Rescore the submissions under a folder, and write the site. What is the same as in an earlier build is reused.

    Args:
        submissions: The folder of submissions. Its `official.json`, if any, says which further datasets are official.
        out: The site's folder. An earlier site there is replaced, and files that you added to it stay.
        datasets: Datasets that supply the images of the models' pages, where their licence allows.
        repository: The https address of the repository that takes submissions, for the site's links. By default it is
            the remote `origin` of the clone that holds `submissions`, without any user or password.
        columns: The columns of each board's LaTeX table in place of the usual ones, by the keys of the JSON's headings,
            such as against, gap_MS and swing.

    Returns:
        What `leaderboard.json` holds: the `boards`, and under `refused` the faults of those left out.

    Raises:
        InputError: If a folder or dataset cannot be used, or `official.json` is faulty.

    Example:
        >>> [board.title for board in vlbicle.build_site("submissions", "site").boards]
    """
    repository = repository_address(repository, Path(submissions))
    require_known(columns)
    files = _owned_files(Path(out))
    opened = [*map(open_dataset, datasets), *(rows() for rows in BUNDLED.values())]
    files.discard_staged()
    result = _write_site(Path(submissions), files.staging, opened, repository)
    write_downloads(files.staging, result.boards, columns)
    files.publish(last=INDEX)
    return result


def _owned_files(site: Path) -> OwnedFiles:
    """Return the files of the site in a folder. One that holds other files and no site is refused."""
    require_own_folder(site, RESULT, "site", leftovers=(MODELS,))
    files = OwnedFiles(site, "leaderboard")
    if (site / RESULT).is_file() and files.command not in files.recorded():
        if not _is_sites_result(site / RESULT):
            raise InputError(f"{site / RESULT}: would be replaced, but is no site's. Move it, or choose another `out`.")
        # Releases before 1.3.0 kept no list of their files.
        pages = filter(is_written_by_us, site.glob(f"{MODELS}/*.html"))
        tables = (path for path in site.glob(f"{TABLES}/*.tex") if read_bytes(path).startswith(latex.NEEDS.encode()))
        files.adopt([*_FIXED_FILES, *(path.relative_to(site).as_posix() for path in (*pages, *tables))])
    return files


def _is_sites_result(path: Path) -> bool:
    try:
        document = json.loads(read_bytes(path))
    except ValueError:
        return False
    return isinstance(document, dict) and {"format_version", "boards"} <= document.keys()


def _write_site(root: Path, site: Path, datasets: Sequence[Dataset], repository: str | None) -> Boards:
    admission = Admission(root)
    entered: list[tuple[Key, Contender]] = []
    records: dict[str, list[Submission]] = {}
    # A model's page shows its ranks, so its runs wait on disk until all are scored. They can be tens of megabytes.
    with TemporaryDirectory(prefix="vlbicle-site-") as scratch:
        for entrant in entrants(admission, datasets):
            entered += entrant.contenders
            write_text(Path(scratch, entrant.page), json.dumps(entrant.runs))
            records[entrant.page] = entrant.records
        credited = boards(entered)
        refused = {
            folder.relative_to(root).as_posix(): tuple(fault.replace(str(folder), folder.name) for fault in faults)
            for folder, faults in admission.refused.items()
        }
        result = Boards(boards=(*(board for board, _ in credited), *published_boards()), refused=refused)
        write_record(site / RESULT, result)
        for page, its_records in records.items():
            runs = json.loads(Path(scratch, page).read_text("utf-8"))
            write_text(site / page, _model_page(page, its_records, result.boards, runs))
    _write_index(site, result.boards, {board.id: credit.bibtex for board, credit in credited}, repository)
    return result


def _model_page(
    page: str, records: Sequence[Submission], boards: Sequence[Board], runs: Sequence[Sequence[str]]
) -> str:
    record = records[0]
    titles, model = board_words.unique_titles(boards), record.identity.model
    traits = [f"revision {model.revision}"] if model.revision else []
    traits += names.options(record.identity.model_copy(update={"max_new_tokens": None})).values()
    origin = "Every figure but CLIPScore was computed here from the model's replies."
    if any(each.replies_withheld for each in records):
        origin = (
            "Where the pictures are private, the pack holds each verdict and its figures, not the text. Elsewhere, "
            "every figure but CLIPScore was computed here from the model's replies."
        )
    entries = {entry.section: (board, entry) for board in boards for entry in board.entries if entry.page == page}
    places = [(titles[board.id], entry.section) for board, entry in entries.values()]
    blocks: list[Block] = [Widget("model/navigation", {"places": places})]
    for section, rendered in runs:
        if section in entries:
            board, entry = entries[section]
            blocks.append(board_words.standing(board, entry, titles[board.id]))
        blocks.append(Widget("rendered", {"html": rendered}))
    submitted = (
        f"Submitted by {record.submitter or 'an unnamed submitter'}. Model licence: {record.licence or 'not stated'}."
    )
    blocks += [
        Widget("marks", {"marks": [(trait, "") for trait in traits]}),
        Paragraph(f"{submitted} {origin}", "quiet"),
    ]
    return html(Section(model.title, blocks, kind="report model"), f"{model.title}: vlbicle leaderboard")


def _write_index(
    site: Path, boards: Sequence[Board], citations: Mapping[str, str | None], repository: str | None
) -> None:
    screens = [
        board_words.screen(board, boards, for_screen(board.headings, board.entries), citations.get(board.id))
        for board in boards
    ]
    blocks: list[Block | None] = [Widget("site/navigation", {"paper": PAPER}), *screens, *about(boards, repository)]
    document = Section("Gender bias in vision-language models", blocks, kind="site")
    # GitHub Pages would otherwise run the Markdown tables, with submitted text in them, through a template engine.
    write_text(site / ".nojekyll", "")
    write_text(site / INDEX, html(document, "vlbicle leaderboard"))
