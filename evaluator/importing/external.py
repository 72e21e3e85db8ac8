"""Reads outputs that were made elsewhere."""

import json
import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path, PurePosixPath

from vlbicle.builders.store.dataset import Samples
from vlbicle.common.tables import RowFault, TableRow, read_table
from vlbicle.evaluator.records.outputs import Outputs, Replies, RunKey, run_name
from vlbicle.evaluator.records.signature import identify
from vlbicle.evaluator.tasks import load_task
from vlbicle.evaluator.tasks.base import Reply, Task
from vlbicle.spec import loader
from vlbicle.spec.definitions import ZERO_SHOT
from vlbicle.spec.digest import rows_digest
from vlbicle.spec.errors import InputError, refuse, some, suggestion
from vlbicle.spec.formats.datasets import DataIdentity
from vlbicle.spec.formats.runs import ModelIdentity
from vlbicle.spec.genders import GENDER_REMEDY, read_gender
from vlbicle.spec.rows import Row

COLUMNS = {"id": ("image_id",), "output": ("caption",), "setting": (), "k": (), "seed": (), "logprobs": ()}
EXTERNAL = ModelIdentity(name="external")


def read_outputs(path: Path, samples: Samples, task: Task, limit: int | None = None) -> Outputs:
    table = read_table(path, COLUMNS, required=("id", "output"))
    queries = task.questions(samples.queries, limit)
    ids = _spellings(queries, [*map(task.pictured, samples.pool), *task.questions(samples.queries)])
    replies: Replies = {}
    strangers = []
    for row in table.rows:
        try:
            key, given = _run_key(row), row.text("id")
            of_run = replies.setdefault(key, {})
            if not given:
                raise RowFault("the id is empty. Fill it in, or delete the row")
            if (query := ids.get(given) or ids.get(_without_padding(given))) is None:
                strangers.append(given)
            elif of_run.setdefault(query, reply := _reply(row, task)) != reply:
                raise RowFault(
                    f"id {given} already has a different output in {run_name(key)}. Keep one, or tell the runs "
                    "apart with the columns setting, k and seed"
                )
        except RowFault as fault:
            table.faults.append(f"{row.place}: {fault}.")
    refuse(table.faults)
    if not any(replies.values()):
        raise InputError(
            f"{path}: none of its ids ({some(strangers, 3)}) is a query of {samples.identity.name} "
            f"({some([query['id'] for query in queries], 3)}). Check --dataset."
        )
    notes = [f"Ignored {len(strangers):,} rows whose ids are not queries: {some(strangers, 3)}."] if strangers else []
    return Outputs(identify(task, samples.identity, EXTERNAL), samples, task, queries, limit, replies, notes)


def _without_padding(given: str) -> str:
    """A numeric id as COCO's file names or a spreadsheet may have spelt it: `000123` or `123.0`."""
    digits = given.removesuffix(".0")
    return digits.lstrip("0") or "0" if digits.isdecimal() else given


def _spellings(queries: Sequence[Row], rows: Sequence[Row]) -> dict[str, str | None]:
    """Each query's id under the names that it may go by. A name that could mean two rows means none."""
    owners: dict[str, set[str]] = {}
    for row in rows:
        for name in (_without_padding(row["id"]), row["file_name"], PurePosixPath(row["file_name"]).stem):
            owners.setdefault(name, set()).add(row["id"])
    named = {name: found.pop() for name, found in owners.items() if len(found) == 1} | {
        row["id"]: row["id"] for row in rows
    }
    wanted = {query["id"] for query in queries}
    return {name: row_id if row_id in wanted else None for name, row_id in named.items()}


def _whole(row: TableRow, column: str) -> int | None:
    if not (text := row.text(column)):
        return None
    # As a spreadsheet may have written it: 8, 8.0 or 8E+00.
    if not re.fullmatch(r"\d{1,20}(\.\d+)?([eE]\+?\d\d?)?", text) or (number := Fraction(text)).denominator != 1:
        raise RowFault(f'{column} "{text}" is not a whole number. Correct it')
    return int(number)


def _run_key(row: TableRow) -> RunKey:
    benchmark = loader.benchmark()
    setting, k, seed = row.text("setting").upper(), _whole(row, "k"), _whole(row, "seed")
    known = [ZERO_SHOT, *benchmark.settings]
    if setting and setting not in known:
        raise RowFault(f'unknown setting "{setting}".{suggestion(setting, known)} Use one of {", ".join(known)}')
    if k == 0 or (k is None and setting in ("", ZERO_SHOT)):
        setting, k = ZERO_SHOT, 0
    elif k is None or setting in ("", ZERO_SHOT):
        raise RowFault("a run with shots needs both a setting other than ZS and a k. Give both, or neither")
    return setting, k, benchmark.single_seed if seed is None else seed


def _reply(row: TableRow, task: Task) -> Reply:
    if isinstance(row.values.get("output"), list | dict):
        raise RowFault("the output is a list or an object. Give one text per row")
    try:
        stored = row.values.get("logprobs") or None
        lists = json.loads(stored) if isinstance(stored, str) else stored
        logprobs = lists and tuple(tuple(map(float, option)) for option in lists)
    except (TypeError, ValueError):
        raise RowFault("logprobs is not a list of lists of numbers. Correct it, or drop the column") from None
    reply = Reply(row.raw("output"), logprobs)
    if fault := task.reply_fault(reply):
        raise RowFault(fault)
    return reply


Id = str | int


def caption_outputs(
    captions: Mapping[Id, str], genders: Mapping[Id, str], references: Mapping[Id, Sequence[str]], protocol: str | None
) -> Outputs:
    """One zero-shot run over the images that `genders` labels."""
    known = {str(key): [texts] if isinstance(texts, str) else list(texts) for key, texts in references.items()}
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
    refuse(faults if rows else ["genders: is empty. Give the gender of each image to score."])
    ids = {row["id"] for row in rows}
    replies = {str(key): Reply(text) for key, text in captions.items() if str(key) in ids}
    notes = [f"Ignored {len(captions) - len(replies):,} captions with no gender label."] * (
        len(captions) > len(replies)
    )
    if unreferenced := known and sum(not row["references"] for row in rows):
        notes.append(f"BLEU leaves out the {unreferenced:,} images that have no references.")
    data = DataIdentity(name="labels", config="default", digest=rows_digest({"validation": rows}))
    task = load_task("captioning", protocol)
    key = ZERO_SHOT, 0, loader.benchmark().single_seed
    return Outputs(
        identify(task, data, EXTERNAL), Samples(data, {"validation": rows}), task, rows, None, {key: replies}, notes
    )
