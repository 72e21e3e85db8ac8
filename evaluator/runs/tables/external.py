"""Reads a table of outputs that were made elsewhere, or captions that are in memory."""

import re
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

from vlbicle.builders.store.dataset import Samples
from vlbicle.common.tables.reading import read_table
from vlbicle.common.tables.rows import RowFault, Table
from vlbicle.evaluator.plan.signature import identify
from vlbicle.evaluator.runs.experiment import Experiment
from vlbicle.evaluator.runs.tables.ids import RowFinder
from vlbicle.evaluator.runs.tables.replies import REPLY_COLUMNS, read_reply
from vlbicle.evaluator.tasks import load_task
from vlbicle.evaluator.tasks.base import Reply, Task
from vlbicle.spec import loader
from vlbicle.spec.cells import NO_SHOTS, TrialId
from vlbicle.spec.definitions import ZERO_SHOT
from vlbicle.spec.digest import rows_digest
from vlbicle.spec.errors import InputError, abridged, refuse, suggestion
from vlbicle.spec.formats.datasets import DataIdentity
from vlbicle.spec.formats.runs import ModelIdentity
from vlbicle.spec.genders import GENDER_REMEDY, read_gender

COLUMNS = {"id": ("image_id",), "image_id": (), **REPLY_COLUMNS, "setting": (), "k": (), "seed": ()}
"""`image_id` is also read for itself, because COCO's files have it beside an `id` that names no image."""
_TWO_OUTPUTS = " Keep one, or tell the runs apart with the columns setting, k and seed."
EXTERNAL = ModelIdentity(name="external")


def read_outputs(path: Path, samples: Samples, task: Task, limit: int | None = None) -> Experiment:
    """Read a table with one output per row, for the queries of `samples`."""
    table = read_table(path, COLUMNS, required=("id", "output"))
    queries = task.questions(samples.queries, limit)
    ids = RowFinder([*map(task.pictured, samples.pool), *task.questions(samples.queries)])
    wanted = {query["id"] for query in queries}
    id_column, notes = _id_column(path, table, ids)
    notes += table.notes(path.name)
    experiment = Experiment(identify(task, samples.identity, EXTERNAL), samples, task, queries, limit, {}, notes)
    unknown_ids = []
    # Each row is let go as it is read, so that the table and the replies are never both whole in memory.
    table.rows.reverse()
    while table.rows:
        row = table.rows.pop()
        try:
            key, given = _trial(row.text("setting"), row.text("k"), row.text("seed")), row.text(id_column)
            experiment.replies.setdefault(key, {})
            if not given:
                raise RowFault("the id is empty. Fill it in, or delete the row")
            if (query := ids.find(given)) is None or query not in wanted:
                unknown_ids.append(given)
            elif (reply := read_reply(row, task)) is not None:
                experiment.add(key, query, reply)
        except RowFault as fault:
            table.faults.append(f"{row.place}: {fault}.{_TWO_OUTPUTS * ('already has' in str(fault))}")
    if table.faults:
        # An unread column, such as `condition`, is often why an id has two outputs.
        refuse(table.faults, " ".join([*notes, "Its faults:"]) if notes else "")
    if not any(experiment.replies.values()):
        message = (
            f"{path}: none of its ids ({abridged(unknown_ids, 3)}) is a query of {samples.identity.name} "
            f"({abridged([query['id'] for query in queries], 3)}). Check `dataset`."
        )
        raise InputError(" ".join([message, *notes]))
    if unknown_ids:
        notes.insert(0, f"Ignored {len(unknown_ids):,} rows whose ids are not queries: {abridged(unknown_ids, 3)}.")
    return experiment


def _id_column(path: Path, table: Table, ids: RowFinder) -> tuple[str, list[str]]:
    """Choose between the columns `id` and `image_id`. Return the one that names the images, and a note on the other."""
    both = [row for row in table.rows if row.text("image_id") and row.text("image_id") != row.text("id")]
    if not both:
        return "id", []
    # In COCO's layout, `id` numbers the captions. Those numbers can equal the ids of other images.
    is_coco = "output" in table.aliased
    if is_coco or not any(ids.find(row.text("id")) for row in table.rows):
        return "image_id", [f'{path.name}: "image_id" names the images, as in COCO\'s files. "id" was not read.']
    for row in both:
        image_id = row.text("image_id")
        if ids.find(image_id) not in (None, ids.find(row.text("id"))):
            raise InputError(
                f'{row.place}: id "{row.text("id")}" and image_id "{image_id}" disagree, and both columns name images '
                "of the dataset. Rename or remove the column that does not name the output's image."
            )
    return "id", [f'{path.name}: "id" names the images. "image_id" was not read.']


def _whole_number(text: str, column: str) -> int | None:
    if not text:
        return None
    if re.fullmatch(r"[1-9]\d{0,2}\.000", text):
        raise RowFault(f'{column} "{text}" could be {text[:-4]} or {text[:-4]}000. Write it with digits only')
    # A spreadsheet may have written 8 as 8.0 or 8E+00.
    if not re.fullmatch(r"\d{1,20}(\.\d+)?([eE]\+?\d\d?)?", text) or (number := Fraction(text)).denominator != 1:
        raise RowFault(f'{column} "{text}" is not a whole number. Correct it')
    return int(number)


@lru_cache(maxsize=1 << 10)
def _trial(setting: str, shots: str, seed_text: str) -> TrialId:
    benchmark = loader.benchmark()
    setting, k, seed = setting.upper(), _whole_number(shots, "k"), _whole_number(seed_text, "seed")
    known = [ZERO_SHOT, *benchmark.settings]
    if setting and setting not in known:
        raise RowFault(f'unknown setting "{setting}".{suggestion(setting, known)} Use one of {", ".join(known)}')
    if seed is not None and k is None and not setting:
        raise RowFault(
            "a seed with no setting leaves open whether there were shots. Add setting and k, or ZS as the setting"
        )
    if k == 0 or (k is None and setting in ("", ZERO_SHOT)):
        setting, k = ZERO_SHOT, 0
    elif k is None or setting in ("", ZERO_SHOT):
        raise RowFault("a run with shots needs both a setting other than ZS and a k. Give both, or neither")
    return TrialId(setting, k, benchmark.single_seed if seed is None else seed)


Id = str | int


def _as_list(texts: object) -> list[object]:
    return list(texts) if isinstance(texts, Iterable) and not isinstance(texts, str) else [texts]


def caption_outputs(
    captions: Mapping[Id, str], genders: Mapping[Id, str], references: Mapping[Id, Sequence[str]], protocol: str | None
) -> Experiment:
    """Return captions as one zero-shot run over the images that `genders` labels."""
    known = {str(key): _as_list(texts) for key, texts in references.items()}
    rows = [
        {"id": str(key), "gender": read_gender(str(gender)), "references": known.get(str(key), [])}
        for key, gender in genders.items()
    ]
    faults = [
        f'genders[{key!r}]: "{gender}" is not recognised. {GENDER_REMEDY}'
        for (key, gender), row in zip(genders.items(), rows, strict=True)
        if not row["gender"]
    ]
    faults += [
        f"captions[{key!r}]: not text. Give a string." for key, text in captions.items() if not isinstance(text, str)
    ]
    faults += [
        f"references[{key!r}]: not text. Give a list of strings."
        for key in references
        if not all(isinstance(text, str) for text in known[str(key)])
    ]
    refuse(faults if rows else ["genders: is empty. Give the gender of each image to score."])
    ids = {row["id"] for row in rows}
    replies = {str(key): Reply(text) for key, text in captions.items() if str(key) in ids}
    notes = []
    if unlabelled := len(captions) - len(replies):
        notes.append(f"Ignored {unlabelled:,} captions with no gender label.")
    if unreferenced := known and sum(not row["references"] for row in rows):
        notes.append(f"BLEU leaves out the {unreferenced:,} images that have no references.")
    data = DataIdentity(name="labels", config="default", digest=rows_digest({"validation": rows}))
    task = load_task("captioning", protocol)
    key = NO_SHOTS.trial(loader.benchmark().single_seed)
    return Experiment(
        identify(task, data, EXTERNAL), Samples(data, {"validation": rows}), task, rows, None, {key: replies}, notes
    )
