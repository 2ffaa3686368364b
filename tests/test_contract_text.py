"""Users' text stays text: with awkward values, names and paths, each operator gives the clean result, renamed."""

import csv
import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from lxml import etree

import xdmsql
from xdmsql.cli import run
from xdmsql.compile.association.formulas import written_label
from xdmsql.language.prolog import written_symbol
from xdmsql.operators.protocol import operator_named, operator_names
from xdmsql.schema.names import xml_name

PURCHASES = Path(xdmsql.__file__).with_name("cli") / "purchases.csv"
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")

# In the order of the clean ones, also among numbers, so that ties fall alike.
VALUES = {
    "bread": "=+1'); DROP TABLE t; -- {shard} {0} {{",
    "butter": '=-a\\"b", \\N %s %(x)s 100% \\',
    "jam": "=SUM(A1)\r=1\n:- halt(1). % */ <a b='&amp;'>]]>",
    "milk": "@x=y,{z}\t\x01\x1b[31m\x7f\x9b\u202e\U0010ff01 $1 $$ é",
    "tea": "NULL",
}
COLUMNS = {"day": "=day", "product": "pro\"duct' {x} %s\\,\n:- halt(1).\x1b WHERE --", "receipt": "xmin"}
NAME = "-{0}'\" %s\\; <&>,=*/"
CLEAN_VALUE = re.compile("|".join(VALUES))
CLEAN_NAME = re.compile("|".join([*COLUMNS, "purchases", "recommender", "clean_main"]))


def item_name(name):
    return f"{'=' * (name != 'purchases')}{name}{NAME}"


def prolog_renamed(text):
    names = VALUES | COLUMNS | {"purchases": item_name("purchases")}
    return re.sub(r"\w+", lambda word: written_symbol(names[word[0]]) if word[0] in names else word[0], text)


def example(operator, *, awkward):
    """Its outputs are named after the operator, since all operators share a database."""
    root = etree.XML(operator.example)
    rename = item_name if awkward else str
    for element in root.iter():
        for key, value in element.items():
            if key in ("item", "relation") or (key == "Name" and element.tag in ("OUTPUT", "SPLIT")):
                element.set(key, rename(value if value == "purchases" else f"{value} {operator.grammar.name}"))
            elif awkward and key == "column":
                element.set(key, COLUMNS.get(value, value))
            elif awkward:
                element.set(key, re.sub(r"@(\w+)", lambda word: "@" + xml_name(COLUMNS.get(word[1], word[1])), value))
        if awkward and element.tag == "QUERY":
            element.text = CLEAN_VALUE.sub(lambda word: written_label(VALUES[word[0]]), element.text)
        elif awkward and element.text:
            element.text = prolog_renamed(element.text)
    return etree.tostring(root, encoding="unicode")


def assert_renamed(clean, awkward):
    """Sentences and patterns each quote in their own way, so in them only a change is looked for."""
    if isinstance(clean, dict):
        assert_renamed(list(clean.values()), list(awkward.values()))
    elif isinstance(clean, list):
        for pair in zip(clean, awkward, strict=True):
            assert_renamed(*pair)
    elif not isinstance(clean, str):
        assert awkward == (pytest.approx(clean) if isinstance(clean, float) else clean)
    elif clean in VALUES:
        assert awkward in (VALUES[clean], written_label(VALUES[clean]))
    elif CLEAN_VALUE.search(clean):
        assert not CLEAN_VALUE.search(awkward)
    elif not CLEAN_NAME.search(clean):
        assert awkward == clean


@pytest.fixture(scope="module")
def shared_dsn(module_dsn):
    return module_dsn()


@pytest.fixture(scope="module")
def databases(shared_dsn, tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "a 'b\" {c} %s\\;\n\x1b.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = csv.reader(PURCHASES.read_text().splitlines())
        csv.writer(file).writerows([(VALUES | COLUMNS).get(cell, cell) for cell in row] for row in rows)
    with xdmsql.connect(shared_dsn, catalog="clean") as clean, xdmsql.connect(shared_dsn) as awkward:
        assert_renamed(clean.load(PURCHASES).rows(), awkward.load(path, name=item_name("purchases")).rows())
        yield clean, awkward


@pytest.fixture(scope="module", params=operator_names())
def results(request, databases):
    """The operator's last item, clean and awkward."""
    operator = operator_named(request.param)
    return [db.apply(example(operator, awkward=bool(n)))[-1] for n, db in enumerate(databases)]


def test_the_views_are_the_clean_ones_renamed(results, databases):
    clean, awkward = results
    for table in clean.views:
        views = [
            db.sql(f"SELECT * FROM {item.views[table]} ORDER BY 1") for db, item in zip(databases, results, strict=True)
        ]
        assert_renamed(*views)
    for rows in zip(clean.rows(limit=5), awkward.rows(limit=5), strict=True):
        if "sql" in rows[0]:
            assert_renamed(*(sorted(db.sql(row["sql"]), key=str) for db, row in zip(databases, rows, strict=True)))


def test_why_is_the_clean_one_renamed(results):
    clean, awkward = results
    try:
        reasons = clean.why(1)
    except xdmsql.InputError:
        with pytest.raises(xdmsql.InputError):
            awkward.why(1)
    else:
        assert_renamed(reasons, awkward.why(1))


def test_each_format_keeps_text_as_text(results, databases, tmp_path):
    for format in ("sql", "pmml", "prolog"):
        try:
            clean = databases[0].export(results[0].name, format=format)
        except xdmsql.InputError:
            continue
        awkward = databases[1].export(results[1].name, format=format)
        if format == "pmml":
            assert [one.tag for one in etree.XML(clean.encode()).iter()] == [
                one.tag for one in etree.XML(awkward.encode()).iter()
            ]
        elif format == "sql":
            answers = []
            for db, text, name in zip(databases, (clean, awkward), ("purchases", item_name("purchases")), strict=True):
                whole = text if text.startswith(("WITH", "SELECT")) else f"SELECT {text} FROM {db[name].view}"
                answers.append(db.sql(f"SELECT * FROM ({whole}) answer ORDER BY 1"))
            assert_renamed(*answers)
        elif shutil.which("swipl"):
            (tmp_path / "model.pl").write_text(awkward)
            done = subprocess.run(["swipl", "-q", "-t", "halt", tmp_path / "model.pl"], capture_output=True, timeout=60)
            assert (done.returncode, done.stderr) == (0, b"")


@pytest.fixture
def printed(shared_dsn, capsys, monkeypatch):
    monkeypatch.setenv("XDMSQL_DSN", shared_dsn)

    def command(*words, terminal=False):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
        assert run(list(words)) == 0
        return capsys.readouterr().out

    return command


def test_nothing_printed_steers_a_terminal_or_a_spreadsheet(results, printed):
    item = results[1]
    assert not CONTROL.search(printed("show", item.name))
    header, *rows = csv.reader(io.StringIO(printed("show", item.name, "--format", "csv"), newline=""))
    for cells, row in zip(rows, item.rows(), strict=True):
        for cell, value in zip(cells, row.values(), strict=True):
            if isinstance(value, str):
                assert cell == "'" * value.startswith(tuple("=+-@")) + value
    assert header == item.columns()


def test_the_export_of_all_loads_back(databases, shared_dsn, printed):
    _, db = databases
    with xdmsql.connect(shared_dsn, catalog="other") as other:
        other.apply(db.export())
        assert other.export() == db.export()
        assert all(other[item.name].rows() == item.rows() for item in db.items())
    rows = json.loads(printed("show", item_name("purchases"), "--format", "json"))
    assert {list(row.values())[2] for row in rows} == set(VALUES.values())
    for command in (["export"], ["lineage"], ["list"], ["describe", item_name("purchases")], ["report", "-o", "-"]):
        assert not CONTROL.search(printed(*command, terminal=True))
