"""The server writes an item's CSV, JSON and XML. Python, which prints the answers of `sql`, is the oracle."""

import csv
import io
import json

import pytest
from lxml import etree

import xdmsql
from xdmsql.cli.terminal_output import print_rows

pytestmark = pytest.mark.sql_heavy

TEXTS = ["", " ", "a,b", 'q"', "a\rb\n", "\\.", "é\x01\\", "=", "=1", "@a", "\t1", "\r1", "-", "-5", "+.5e-3", "-1+a"]
VALUES = {
    "text": [*TEXTS, "=\n"],
    "bigint": ["0", "-9007199254740993"],
    "float8": ["1", "-0", "0.1", "1e-5", "1e14", "1e16", "-1.5e300", "Infinity", "-Infinity", "NaN"],
    "real": ["0.1", "2", "1e7", "NaN"],
    "numeric": ["5", "1.50", "-1.00", "0.0", "0.00001", "0.1234567890123456789", "1" * 30, "1" * 320 + ".5", "NaN"],
    "boolean": ["t", "f"],
    "date": ["0001-02-03", "infinity"],
    "time": ["03:04", "03:04:05.5", "24:00"],
    "timestamp": ["2024-01-02 03:00", "2024-01-02 03:00:00.012", "infinity"],
    "timestamptz": ["2024-01-02 03:00+02", "2024-01-02 03:00:00.10001Z"],
    "interval": ["-1 month 2 days"],
    "uuid": ["00000000-0000-0000-0000-000000000001"],
    "jsonb": ['{"a": [1, "é"]}', '"=1"', '""', "-5", "null", "true"],
    "text[]": ["{}", '{"a b",NULL,"c\\"",""}', "{{a},{b}}"],
    "integer[]": ["{1,NULL}"],
    "boolean[]": ["{t,NULL}"],
    "numeric[]": ["{}", "{1.5,NULL,0.1234567890123456789}", "{{1.50,NULL},{NaN,0.1234567890123456789}}"],
}


@pytest.fixture(scope="module")
def values(module_db):
    cells = (
        f"(ARRAY[{', '.join(f'$v${text}$v$' for text in texts)}])[n]::{kind} AS c{number}"
        for number, (kind, texts) in enumerate(VALUES.items())
    )
    return module_db.attach(query=f"SELECT n, {', '.join(cells)} FROM generate_series(1, 18) n", name="values")


@pytest.mark.parametrize("format", ["csv", "json"])
@pytest.mark.parametrize("choice", [{}, {"limit": 0}, {"sort": "n", "limit": 15}])
def test_the_server_spells_values_as_python_does(values, capsys, format, choice):
    print_rows(values.columns(), values.batches(**choice), format)
    assert "".join(getattr(values, format)(**choice)) == capsys.readouterr().out


def test_a_lone_null_is_no_blank_line(module_db):
    item = module_db.attach(query="SELECT unnest(ARRAY['a', NULL]) AS x", name="lone")
    assert list(csv.reader(io.StringIO("".join(item.csv())))) == [["x"], ["a"], [""]]


def test_more_columns_than_a_function_takes_and_more_rows_than_a_piece(module_db):
    cells = ", ".join(f"n + {number} AS c{number}" for number in range(120))
    wide = module_db.attach(query=f"SELECT {cells} FROM generate_series(1, 2) n", name="wide")
    long = module_db.attach(query="SELECT n FROM generate_series(1, 4500) n", name="long")
    for item in wide, long:
        assert json.loads("".join(item.json())) == item.rows()
        assert [{k: int(v) for k, v in row.items()} for row in etree.XML("".join(item.xml()))] == item.rows()


def test_members_that_need_an_escape_or_are_empty(module_db):
    arrays = "('{a,NULL,b}'::text[]), ('{<&>,\"\r\"}'), ('{\"\"}'), ('{NULL}'), ('{}'), (NULL)"
    item = module_db.attach(query=f"SELECT row_number() OVER () AS n, x FROM (VALUES {arrays}) v (x)", name="arrays")
    members = [[member.text or "" for member in row] for row in etree.XML("".join(item.xml()))]
    assert members == [["a", "b"], ["<&>", "\r"], [""], [], [], []]


def test_text_that_is_left_unread_frees_its_connection(module_db):
    item = module_db.attach(query="SELECT n FROM generate_series(1, 200000) n", name="unread")
    pieces = item.csv()
    assert next(pieces).startswith("n\n1\n") and item.rows(limit=1) == [{"n": 1}]
    pieces.close()
    assert "".join(item.csv(limit=1)) == "n\n1\n"


def test_a_failure_among_the_rows_is_no_short_file(module_db):
    item = module_db.attach(query="SELECT n, 1 / (3 - n) AS x FROM generate_series(1, 5) n", name="failing")
    with pytest.raises(xdmsql.RunError, match="division by zero"):
        list(item.csv())
