"""One table gives the same rows in every format, and comes back from the formats that it is exported to."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import zipfile
from datetime import UTC, date, datetime

import openpyxl
import pandas
import pyarrow
import pytest
from pyarrow import parquet

from xdmsql.errors import InputError, LimitError
from xdmsql.readers import archives, json_stream

NAMES = ["id", "name", "price", "day"]
ROWS = [(1, "Café, 'noir'", 1.234, date(2024, 3, 15)), (2, "NA", None, date(2024, 1, 2)), (3, "007", -2.0, None)]
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
CSV = b"""id,name,price,day\n1,"Caf\xc3\xa9, 'noir'",1.234,2024-03-15\n2,NA,,2024-01-02\n3,007,-2,\n"""
ARFF = r"""% a comment
@RELATION shop
@attribute id integer
@attribute 'name' string
@attribute price REAL
@attribute day date "yyyy-MM-dd"
@data
1, 'Café, \'noir\'', 1.234, 2024-03-15
{0 2, 1 NA, 2 ?, 3 2024-01-02}
3,"007",-2.,? % a remark
"""


def written(write_to):
    stream = io.BytesIO()
    write_to(stream)
    return stream.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return written(book.save)


def zipped(members):
    def write_to(stream):
        with zipfile.ZipFile(stream, "w") as archive:
            for name, content in members.items():
                archive.writestr(name, content)

    return written(write_to)


def tarred(members, link):
    def write_to(stream):
        with tarfile.open(fileobj=stream, mode="w:xz") as archive:
            for name, content in members.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
            member = tarfile.TarInfo("link.csv")
            member.type, member.linkname = tarfile.SYMTYPE, link
            archive.addfile(member)

    return written(write_to)


SAVED = {
    "t.csv.bz2": bz2.compress(CSV),
    "t.csv.xz": lzma.compress(CSV),
    "packed.csv": gzip.compress(CSV),
    "t.csv.zip": zipped({"out/t.txt": CSV, "__MACOSX/out/._t.txt": b"\0"}),
    "t.tar.xz": tarred({"t.csv": CSV}, "t.csv"),
    "t.xlsx": workbook(data=[[], [None, "Prices"], [], *([None, *row] for row in [NAMES, *ROWS])]),
    "workbook.csv": workbook(data=[NAMES, *ROWS]),
    "text.xls": CSV,
    "t.parquet": written(lambda stream: parquet.write_table(pyarrow.Table.from_pylist(RECORDS), stream)),
    "t.json": json.dumps(RECORDS, default=str, indent=1).encode("utf-16"),
    "t.jsonl": "\r\n".join(json.dumps(record, default=str) for record in RECORDS),
    "lines.json": "\ufeff" + "\n".join(json.dumps(record, default=str) for record in RECORDS),
    "t.arff": ARFF,
}


def table_of(item):
    return [(row["id"], row["name"], row["price"] and float(row["price"]), row["day"]) for row in item]


@pytest.mark.parametrize("name", SAVED)
def test_every_format_gives_the_same_table(module_db, write, name):
    assert table_of(module_db.load(write(name, SAVED[name]))) == ROWS


@pytest.mark.parametrize("ending", ["xlsx", "parquet"])
def test_an_export_loads_back(module_db, write, tmp_path, ending):
    module_db.export(module_db.load(write("out.csv", CSV)), to=tmp_path / f"back.{ending}")
    assert table_of(module_db.load(tmp_path / f"back.{ending}")) == ROWS


def test_text_stays_text_in_excel(module_db, tmp_path):
    texts = ["=1+1", "{=A1}", "007", "https://example.org", "<r><t>a</t></r>", "2024-01-02"]
    module_db.export(module_db.load(pandas.DataFrame({"=a": texts, "n": 2**60}), name="f"), to=tmp_path / "f.xlsx")
    _, *rows = openpyxl.load_workbook(tmp_path / "f.xlsx").active.rows
    assert [(a.value, a.data_type, n.value) for a, n in rows] == [(text, "s", str(2**60)) for text in texts]


def test_parquet_keeps_its_types(module_db, write):
    moment = datetime(2024, 3, 1, 7, tzinfo=UTC)
    columns = {
        "tags": [["a\tb", 'c"\\'], None, []],
        "at": pyarrow.array([moment] * 3, pyarrow.timestamp("ns", "Europe/Paris")),
        "small": pyarrow.array([0.1, float("nan"), None], "float32"),
        "kind": pyarrow.array(["x\n", "\\N", None]).dictionary_encode(),
    }
    path = write("typed.parquet", written(lambda stream: parquet.write_table(pyarrow.table(columns), stream)))
    assert [tuple(row.values()) for row in module_db.load(path)] == [
        (["a\tb", 'c"\\'], moment, 0.1, "x\n"),
        (None, moment, None, "\\N"),
        ([], moment, None, None),
    ]


def test_sheets_are_tables(module_db, write):
    path = write("book.xlsx", workbook(north=[["n"], [1]], south=[["n"], [2]]))
    assert module_db.load(path).tables == ["north", "south"]
    assert module_db.load(path, sheet="South").rows() == [{"n": 2}]
    assert module_db.load(path, stack=True).rows() == [{"n": 1}, {"n": 2}]


@pytest.mark.parametrize("block", [7, 2**18])
def test_nested_json_is_a_tree(module_db, write, monkeypatch, block):
    monkeypatch.setattr(json_stream, "_BLOCK", block)
    text = '{"rows": [{"a b": 4.50, "no": null, "t": ["x", null, [true]], "o": {"1": "\\u0001"}}], "n": 1e+5}'
    assert "".join(module_db.load(write("tree.json", text), force=True).xml()).split("?>")[-1].strip() == (
        '<JSON n="1e+5"><rows a_b="4.5"><t>x</t><t><t>true</t></t><o _1="\ufffd"></o></rows></JSON>'
    )


def test_several_documents_load_like_a_folder(module_db, write):
    first = '<?xml version="1.0" encoding="ISO-8859-1"?>\n<e><e>é</e><!-- </e> --></e>\n'
    item = module_db.load(write("log.xml", (first * 2 + f"<e><e>{'ü' * 9000}</e></e><e/>").encode("latin-1")))
    assert item.xpath("DOCUMENT/e/e") == ["é", "é", "ü" * 9000]
    assert item.xpath("DOCUMENT/@File") == [f"log.xml#{n}" for n in (1, 2, 3, 4)]


def test_no_path_of_an_archive_is_followed(module_db, write, tmp_path):
    outside = write("outside.csv", "n\n9\n")
    members = {str(outside): b"n\n1\n", "../up.csv": b"n\n2\n"}
    item = module_db.load(write("paths.txz", tarred(members, str(outside))))
    assert item.rows() == [{"n": 1}] and outside.read_text() == "n\n9\n" and "Left out 2 files" in item.notes[0]


def test_a_zipped_table_in_a_folder_is_one_of_its_tables(module_db, write):
    write("mixed/u.csv", "n\n1\n")
    item = module_db.load(write("mixed/t.csv.zip", SAVED["t.csv.zip"]).parent)
    assert item.rows(table="t") == module_db.load(write("t.csv.zip", SAVED["t.csv.zip"])).rows()


def test_an_archive_has_a_limit(module_db, write, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED", 10)
    for name in ("t.csv.zip", "t.tar.xz"):
        with pytest.raises(LimitError, match="unpacks to more"):
            module_db.load(write(name, SAVED[name]))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"7z\xbc\xaf\x27\x1c\0", "a 7z archive"),
        ("a.zip", SAVED["t.csv.zip"][:60], "cannot be unpacked"),
        ("a.xlsx", SAVED["t.xlsx"][:900], "cannot be read as a workbook"),
        ("a.parquet", SAVED["t.parquet"][:90], "cannot be read as Parquet"),
        ("a.jsonl", '{"a": 1}\n{"a": }\n', ":2: Not JSON"),
        ("a.arff", ARFF + "4,x\n", ":11: The row has 2 values"),
        ("a.xml", '<?xml version="1.0" encoding="utf-16"?><r/>', "not the one that it has"),
        ("b.xml", "<a/>\n<a><b></a>", r"document 2 \(from line 2\)"),
    ],
)
def test_a_refusal_names_the_cause(module_db, write, name, content, message):
    with pytest.raises(InputError, match=message):
        module_db.load(write(name, content))


def test_a_list_far_down_a_frame_makes_its_column_an_array(module_db):
    item = module_db.load(pandas.DataFrame({"a": ["x"] * 10_000 + [["y", "z"]]}), name="late")
    assert item.xpath("count(ROW/a)") == 10_002
