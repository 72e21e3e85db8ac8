"""Ways in which a submitter might edit a pack."""

import gzip
import json
import re
import shutil

from vlbicle.leaderboard.submissions import layout
from vlbicle.leaderboard.submissions.packing import place
from vlbicle.leaderboard.submissions.reading import read_record


def record(change):
    def edit(folder):
        document = json.loads((folder / layout.RECORD).read_text())
        change(document)
        (folder / layout.RECORD).write_text(json.dumps(document))

    return edit


def text(name, change):
    def edit(folder):
        (folder / name).write_bytes(
            gzip.compress(change(gzip.decompress((folder / name).read_bytes()).decode()).encode())
        )

    return edit


def lines(change):
    return text(layout.PREDICTIONS, lambda whole: "".join(change(whole.splitlines(keepends=True))))


def model(**fields):
    return record(lambda document: document["identity"]["model"].update(fields))


def submitter(name):
    return record(lambda document: document.update(submitter=name))


def reworded(folder):
    """Change one output that the rank depends on."""
    text(layout.PREDICTIONS, lambda whole: re.sub(r'("MS".*)at work', r"\1working", whole, count=1))(folder)


def added(source, root, *edits):
    """Return an edited copy of a pack, at the place where `submit` would write it if that is free."""
    folder = shutil.copytree(source, root / "added" / source.name)
    for edit in edits:
        edit(folder)
    target = root / place(read_record(folder))
    if target.exists():
        return folder
    target.parent.mkdir(exist_ok=True)
    return folder.rename(target)
