"""CSV as people save it gives the same table as a clean file, or a message that names the doubt."""

import csv
import gzip
import io
from datetime import date, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xdmsql.errors import InputError, LimitError
from xdmsql.readers import delimited, text_files
from xdmsql.readers.files import File
from xdmsql.readers.text_files import opened_text

CLEAN = "invoice,product,price\n1,Green tea,3.5\n1,Café crème,1234.25\n2,Müsli,-0.5\n2,Jam,2\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
TABLE = [
    ("invoice", "product", "price"),
    (1, "Green tea", Decimal("3.5")),
    (1, "Café crème", Decimal("1234.25")),
    (2, "Müsli", Decimal("-0.5")),
    (2, "Jam", 2),
]
SAVED = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "bars": CLEAN.replace(",", " | "),
    "decimal commas": EUROPEAN,
    "thousands": EUROPEAN.replace("1234", "1.234"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "announced separator": "sep=;\n" + EUROPEAN,
    "title": "Sales\n\n" + CLEAN,
    "padded title": "Sales,,\n" + CLEAN,
    "titles with commas": "Sales, north\nMay, 2024\nTea, mostly\n\n" + EUROPEAN,
    "details as wide as the table": "Made,3 May 2024,by Ann\n\n" + CLEAN,
    "empty rows and columns": CLEAN.replace("\n", ",\n,,,\n\n"),
    "joined files": "\ufeff" + CLEAN.replace("2,Müsli", "\ufeffinvoice,product,price\n2,Müsli"),
    "code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.fixture
def load(module_db, write):
    def loaded(content, file="table.csv", **options):
        item = module_db.load(write(file, content), force=True, **options)
        loaded.notes = " ".join(item.notes)
        return [tuple(item.columns()), *(tuple(row.values()) for row in item.rows())]

    return loaded


@pytest.mark.parametrize("way", SAVED)
def test_ways_of_saving(load, way):
    assert load(SAVED[way]) == TABLE


def test_gzip(load):
    assert load(gzip.compress(CLEAN.encode()), "table.CSV.gz") == TABLE


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        ("é", "utf-8"),
        ("€", "utf-8"),
        ("茶", "utf-8"),
        ("Müller", "cp1252"),
        ("£5", "cp1252"),
        ("Ñandú", "cp1252"),
        ("é", "cp1252"),
        ("à la", "cp1252"),
    ],
)
def test_one_word_tells_the_encoding(load, word, encoding):
    for before in ("", f"1,{'x' * 999}\n" * 70):
        assert load(f"id,name\n{before}2,{word}\n".encode(encoding), types={"name": "String"})[-1] == (2, word)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(write, encoding):
    path = write("late.csv", (f"{'x' * 999}\n" * 9000 + "café").encode(encoding))
    with opened_text(File.at(path), None, []) as text:
        assert text.read().endswith("café")


def test_another_code_page_is_given(load):
    assert load("id,name\n2,Зелёный чай\n".encode("cp1251"), encoding="cp1251")[-1] == (2, "Зелёный чай")


@pytest.mark.parametrize(
    ("content", "table"),
    [
        ("net, EUR;gross, EUR\n1,5;2,5\n", [("net__eur", "gross__eur"), (1.5, 2.5)]),
        ("id,tags\n1,a;b;c\n2,d;e;f\n", [("id", "tags"), (1, "a;b;c"), (2, "d;e;f")]),
        ('id;text\n1;"a, b\nc, d\ne, f\ng, h"\n', [("id", "text"), (1, "a, b\nc, d\ne, f\ng, h")]),
        ("a;b;c\n1,5;2\n2,5;3;4\n3,5;1\n", [("a", "b", "c"), (1.5, 2, None), (2.5, 3, 4), (3.5, 1, None)]),
        ("name\ntea\nmilk\na;b\n", [("name",), ("tea",), ("milk",), ("a;b",)]),
        ("land,2019,2020\nPeru,5,6\n", [("land", "_2019", "_2020"), ("Peru", 5, 6)]),
        ("id,1,2\n7,0,1\n", [("id", "_1", "_2"), (7, 0, 1)]),
        (",a,a,a_2\n0,1,2,3\n", [("column_1", "a", "a_3", "a_2"), (0, 1, 2, 3)]),
        ("a,b\nx,y\n\nz,w\nv,1\nu,t\n", [("a", "b"), ("x", "y"), ("z", "w"), ("v", "1"), ("u", "t")]),
        ("a,b\nx,y\n\nz,w\nv,1\n", [("a", "b"), ("x", "y"), ("z", "w"), ("v", "1")]),
        ("host,load\n192.168.100.200,1.250\n", [("host", "load"), ("192.168.100.200", 1.25)]),
        ("a;b\n1.250;0,5\n", [("a", "b"), (1250, 0.5)]),
        ("land,n,ok\nNA,NA,true\nPE,2,?\n", [("land", "n", "ok"), ("NA", None, True), ("PE", 2, None)]),
        ("a,b\n", [("a", "b")]),
    ],
)
def test_separator_header_and_types(load, content, table):
    assert load(content) == table


@pytest.mark.parametrize("value", ["007", "1234567890123456789", "12E3", "+4420", "2024-02-31", "=1+1", "\\.", "1-2"])
def test_names_stay_text(load, value):
    assert load(f"id,code\n1,{value}\n")[1] == (1, value)


@pytest.mark.parametrize(
    "day",
    [
        "2024-03-15",
        "15/03/2024",
        "3/15/24",
        "15.3.2024",
        "15.03.24",
        "2024/3/15",
        "2024.03.15",
        "15-Mar-24",
        "March 15, 2024",
        "15 Mar 2024",
        "15-03-2024",
    ],
)
def test_dates(load, day):
    expected = (date(2024, 3, 15), datetime(2024, 3, 15, 14, 5))
    assert load(f"day;time\n{day};{day} 2:05 PM\n")[1] == expected


@pytest.mark.parametrize(
    ("content", "message", "options", "first_row"),
    [
        ("1,tea,3.5\n2,jam,1.5\n", ":1: .*may be data", {"header_row": 0}, (1, "tea", 3.5)),
        ("Ann,tea\nBob,jam\nBob,tea\n", ":1: .*'tea' stands again", {"header_row": 0}, ("Ann", "tea")),
        ("a,2024-03-15\nb,2024-03-16\n", "may be data", {"header_row": 0}, ("a", date(2024, 3, 15))),
        ("a,?,007\nb,1,008\n", "may be data", {"header_row": 0}, ("a", None, "007")),
        ("id,,\n1,tea,jam\n2,ham,egg\n", ":2: .*may be data", {"header_row": 1}, (1, "tea", "jam")),
        ("name\nLee, Ann\nKay, Bob\n", ":1: .*may be a title", {"separator": ";"}, ("Lee, Ann",)),
        ("what,much\nname,price\na,1\nb,2\nc,3\n", ":2: .*--header-row 2", {"header_row": 2}, ("a", 1)),
        ("day\n01/02/2024\n", ":2: .*--date-order", {"date_order": "DMY"}, (date(2024, 2, 1),)),
        ("day\n01/02/2024\n", ":2: .*--date-order", {"date_order": "mdy"}, (date(2024, 1, 2),)),
        ("a;b\nx;1.250\n", ":2: .*--decimal", {"decimal": ","}, ("x", 1250)),
        ('a,b\nx,"1,250"\n', ":2: .*--decimal", {"types": {"b": "String"}}, ("x", "1,250")),
    ],
)
def test_a_doubt_is_named_and_an_option_settles_it(load, content, message, options, first_row):
    with pytest.raises(InputError, match=message):
        load(content)
    assert load(content, **options)[1] == first_row


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("Ann,tea\nBob,jam\n", ":1: Ann, tea taken as the header"),
        ("a,b\nx,1\ny,2\nTotal,3\n", ":4: left out as a row of totals"),
        ("a,b\nx,1\ny,2\nTotal,4\n", ":4 looks like a row of totals"),
        ("a,b\n1,$3.50\n2,€4\n", "b stays text because it mixes $, €"),
        ("a,b\n1,1\n2,2\n3,about 3\n", ":4: b stays text because of 'about 3'"),
    ],
)
def test_notes(load, content, note):
    load(content)
    assert note in load.notes


def test_floats_as_programs_write_them_need_no_note(load):
    assert len(load("a,b\n0.25,-0.0\n1.5e-07,.5\n")) == 3 and load.notes == ""
    load('a,b\n0.25,"1,234"\n')
    assert "b was read as numbers with a decimal point" in load.notes and "a was" not in load.notes


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("a,b\n1,2\n3,4,5\n6,7\n", {}, ":3: The row has 3 fields"),
        ('a,b\n1,2\n3,"open\n4,5\n', {}, ":3: A quoted field does not end"),
        ("a,b\n1,2\n3,x\0\n", {}, ":3: .*NUL"),
        ("a,b\n1,2\n3,x\n", {"types": {"b": "Real"}}, ":3: 'x' in the column b"),
        ("a,b\n1,2\n", {"types": {"c": "Real"}}, "the columns are a, b"),
        ("\n \n", {}, "empty"),
    ],
)
def test_bad_files(load, content, options, message):
    with pytest.raises(InputError, match=message):
        load(content, **options)


def test_limits(load, monkeypatch):
    with pytest.raises(LimitError, match="1,501 columns"):
        load(",".join(f"c{n}" for n in range(delimited.MAX_COLUMNS + 1)))
    with pytest.raises(LimitError, match="with 1,000 columns, does not fit"):
        load(",".join(f"c{n}" for n in range(1000)) + "\n" + ",".join(["0.12345678"] * 1000))
    assert len(load(",".join(f"c{n}" for n in range(300)) + "\n" + ",".join(["1" * 23] * 300))[1]) == 300
    monkeypatch.setattr(text_files, "MAX_FIELD", 1000)
    with pytest.raises(LimitError, match="line is longer"):
        load("a\n" + "x" * 100_000)


def test_a_late_value_decides_the_type(load):
    rows = load("n,day\n" + "1,01/02/2024\n" * 3000 + "1.5,01/13/2024\n")
    assert (len(rows), rows[1], rows[-1][0]) == (3002, (1, date(2024, 1, 2)), 1.5)


cells = st.text('ab ,;|\t"\n\\é\f', max_size=6).map(lambda text: f"x{text}x")


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=8), st.sampled_from(",;\t|"), st.booleans())
def test_what_a_csv_writer_wrote_is_read_back(module_db, tmp_path_factory, texts, separator, quote_all):
    rows = [(one, number, other) for number, (one, other) in enumerate(texts)]
    written = io.StringIO()
    quoting = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    csv.writer(written, delimiter=separator, quoting=quoting).writerows([("a", "n", "b"), *rows])
    path = tmp_path_factory.mktemp("written") / "written.csv"
    path.write_bytes(written.getvalue().encode())
    assert [tuple(row.values()) for row in module_db.load(path).rows()] == rows


def test_the_signs_of_an_exponent_leave_no_doubt_about_decimals(module_db, write):
    item = module_db.load(write("tiny.csv", "x\n-2e-300\n1e-300\n"))
    assert [float(row["x"]) for row in item] == [-2e-300, 1e-300]
