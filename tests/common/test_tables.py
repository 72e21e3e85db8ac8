import csv
import json
from io import BytesIO, StringIO

import datasets
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from tests.support.data import LFS_POINTER
from vlbicle import InputError
from vlbicle.common.tables import builder
from vlbicle.common.tables.reading import parse_table, read_table
from vlbicle.spec.errors import refuse

COLUMNS = {"id": ("image_id",), "output": ("caption",)}
CLEAN = 'id,output\n007,None\n8,"A café, and a ""man"""\n'
ROWS = [("007", "None"), ("8", 'A café, and a "man"')]


def read(data, name="table"):
    table = parse_table(data.encode() if isinstance(data, str) else data, name, COLUMNS, COLUMNS)
    refuse(table.faults)
    return [(row.text("id"), row.raw("output")) for row in table.rows]


def workbook(*sheets):
    book = Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(out := BytesIO())
    return out.getvalue()


VARIANTS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title and empty rows": "Results, May\n\n" + CLEAN.replace("\n", "\n,\n"),
    "headings": CLEAN.replace("id,output", " Image ID , CAPTION"),
    "semicolons": 'sep=;\nid;output\n007;None\n8;"A café, and a ""man"""',
    "tabs": 'id\toutput\n007\tNone\n8\tA café, and a "man"',
    "header repeated": CLEAN.replace("8,", "id,output\n8,"),
    "jsonl": "\n".join(json.dumps({"id": key, "output": text}) for key, text in ROWS),
    "coco": json.dumps([{"image_id": key, "caption": text} for key, text in ROWS], indent=2),
    "xlsx": workbook([["Notes"]], [["Title"], [], ["id", "output"], ROWS[0], [8.0, ROWS[1][1]]]),
    "parquet": pandas.DataFrame(ROWS, [5, 3], ["Image ID", "output"]).to_parquet(),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")},
}


@pytest.mark.parametrize("name", VARIANTS)
def test_each_way_of_saving_gives_the_same_rows(name):
    assert read(VARIANTS[name]) == ROWS


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "the file is empty"),
        ("id,output\n", "has no rows"),
        ("name,text\n1,a\n", 'no header with the columns id or image_id, output or caption. It begins "name,text"'),
        ("id,output,output\n1,a,b\n", 'two columns are named "output"'),
        ("id,output\n1,a\n2,a man, a dog\n", "row 3: 3 cells under 2 headings"),
        ("id,output\n1,a\n2\n", 'row 3: "2" has no output'),
        ('id,output\n1,"open\n2,b\n', "row 2: a quotation mark does not close"),
        (
            '{"id": 1, "output": "a"}\n{"id": 2, "outp\n{"id": 3}\n',
            "(?s)line 2: not valid JSON.*line 3: needs the keys",
        ),
        (workbook([["id", "output"], [1, "a"]], [["id", "output"], [2, "b"]]), "each hold such a table"),
        (b"PK\x03\x04 and no more", "not a readable .xlsx"),
        (b"PAR1 and no more", "cannot be read as Parquet"),
        (b"\x1f\x08\0\0\1\2\3", "It is no text"),
        (LFS_POINTER, "git lfs pull"),
    ],
    ids=range(13),
)
def test_faults_name_their_place(data, message):
    with pytest.raises(InputError, match=message):
        read(data)


@pytest.mark.slow
@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_text_survives(outputs, delimiter, encoding):
    rows = [(f"0{at}", text) for at, text in enumerate(outputs)]
    csv.writer(out := StringIO(), delimiter=delimiter, quoting=csv.QUOTE_ALL).writerows([("id", "output"), *rows])
    assert read(out.getvalue().encode(encoding)) == rows


@given(st.sampled_from([b"", b"id,output\n", b'{"id": 1, ']), st.binary(max_size=60))
def test_any_bytes_give_rows_or_a_clear_error(start, rest):
    try:
        assert read(start + rest)
    except InputError as error:
        assert str(error).startswith(("table", "Found"))


@pytest.mark.parametrize("data", ["id,caption,output\n1,a,b\n", '{"output": "b", "caption": "a", "id": 1}'])
def test_a_columns_own_name_beats_its_alias(data):
    table = parse_table(data.encode(), "table", COLUMNS, COLUMNS)
    assert (table.rows[0].text("output"), table.unread) == ("b", ['"caption"'])


def test_two_aliases_must_agree():
    table = parse_table(b"path,file\na,a\n,b\nc,d\n", "table", {"image": ("path", "file")}, ["image"])
    assert [row.text("image") for row in table.rows] == ["a", "b"]
    assert table.faults == ['table, row 4: "path" and "file" disagree. Rename the one to read to image.']


@pytest.mark.parametrize("data", [b",id,output,Model,\n0,1,a,x,\n", workbook([[None, *COLUMNS, "Model"], [0, 1, "a"]])])
def test_unread_columns_are_named(data):
    assert parse_table(data, "table", COLUMNS, COLUMNS).unread == ['"Model"', "column 1 (no heading)"]


def test_nan_in_json_is_an_empty_cell():
    assert read('{"id": 1, "output": NaN}') == [("1", "")]


def test_parquet_gives_a_labels_name_and_leaves_pictures_unread(tmp_path):
    data = datasets.Dataset.from_dict({"id": [1, 2], "light": ["night", "day"], "image": [b"a", b"b"]})
    data.class_encode_column("light").to_parquet(tmp_path / "table")
    table = read_table(tmp_path / "table", {"id": ("image",)}, ["id"], keep_extra=True)
    assert [(row.text("id"), row.extra) for row in table.rows] == [("1", {"light": "night"}), ("2", {"light": "day"})]
    assert table.unread == ['"image"']


@pytest.mark.parametrize("name", ["title and empty rows", "jsonl", "coco", "parquet"])
def test_too_many_rows_are_refused_before_any_is_built(tmp_path, monkeypatch, name):
    data = VARIANTS[name]
    (tmp_path / "table").write_bytes(data.encode() if isinstance(data, str) else data)
    assert len(read_table(tmp_path / "table", COLUMNS, COLUMNS, most=2).rows) == 2
    monkeypatch.setattr(builder, "TableRow", lambda *_: pytest.fail("a row was built"))
    with pytest.raises(InputError, match="more than the limit of 1 rows"):
        read_table(tmp_path / "table", COLUMNS, COLUMNS, most=1)
