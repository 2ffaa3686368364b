"""The example operator, installed as any third party's would be."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path

import pytest
from lxml import html

ROOT = Path(__file__).parents[1]
PURCHASES = ROOT / "xdmsql/cli/purchases.csv"


@pytest.fixture
def with_plugin(tmp_path, dsn):
    """Lays the package out as pip does, which itself would have to fetch the build backend."""
    site = shutil.copytree(ROOT / "examples/value-counts", tmp_path / "site")
    project = tomllib.loads((site / "pyproject.toml").read_text())["project"]
    metadata = site / f"{project['name'].replace('-', '_')}-{project['version']}.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    with (metadata / "entry_points.txt").open("w") as file:
        for group, points in project["entry-points"].items():
            print(f"[{group}]", *(f"{name} = {target}" for name, target in points.items()), sep="\n", file=file)

    def command(*words, stdin=None, script=None):
        path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
        environment = os.environ | {"PYTHONPATH": path, "XDMSQL_DSN": dsn}
        call = [sys.executable, *(["-c", script] if script else ["-m", "xdmsql"]), *words]
        return subprocess.run(call, env=environment, input=stdin, text=True, stdout=subprocess.PIPE, check=True).stdout

    return command


def test_the_operator_runs_and_its_item_outlives_the_plugin(with_plugin, cli, db, write):
    db.load(PURCHASES)
    example = with_plugin("operators", "COUNT-VALUES").partition("\n\n")[2]
    with_plugin("apply", "-", stdin=example)
    counts = Counter(row["product"] for row in csv.DictReader(io.StringIO(PURCHASES.read_text())))
    expected = [(value, count) for value, count in sorted(counts.items(), key=lambda p: (-p[1], p[0])) if count >= 4]

    # This process does not have the plug-in.
    assert [(row["value"], row["count"]) for row in db.sql("SELECT * FROM products ORDER BY id")] == expected
    assert db["products"].xpath("VALUE[1]/@text") == [expected[0][0]]
    assert db.status()[-1].status == "cannot refresh"
    assert "There is no operator COUNT-VALUES" in cli("refresh").err

    export = db.export("products")
    with_plugin("apply", "-", stdin=export.replace('Database="main"', 'Database="copy"'))
    assert db.sql("TABLE xdm_copy.products ORDER BY id") == db["products"].rows()
    without = cli("apply", write("bare.xml", export.replace('Database="main"', 'Database="bare"')))
    assert "The plug-in for VALUE-COUNTS is not installed" in without.err


SESSION = """
import inspect, json, sys, xdmsql
from xdmsql.cli import run

assert not run(["mine", "values", sys.argv[1], "--field", "PRODUCT", "--min-count", "4", "--name", "typed"])
with xdmsql.connect() as db:
    called = db.mine_values(db["purchases"], field="product", min_count=4)
    keywords = list(inspect.signature(db.mine_values).parameters)
    print(json.dumps([keywords, db.report(called), db.report(called, with_data=True)]))
"""


def test_it_brings_a_command_a_method_and_a_chart(with_plugin, db):
    keywords, plain, with_data = json.loads(with_plugin(PURCHASES, script=SESSION).splitlines()[-1])
    counts = Counter(row["product"] for row in csv.DictReader(io.StringIO(PURCHASES.read_text())))
    expected = {value: count for value, count in counts.items() if count >= 4}
    assert {row["value"]: row["count"] for row in db["typed"]} == expected
    assert db["purchases_values"].rows() == db["typed"].rows()
    assert {"source", "field", "min_count", "where", "name"} <= set(keywords)

    def bars(page):
        (chart,) = html.fromstring(page).xpath("//figure[figcaption = 'Commonest values']")
        return dict(zip(chart.xpath(".//dt/text()"), map(int, chart.xpath(".//dd/b/text()")), strict=True))

    assert bars(with_data) == expected
    assert sorted(bars(plain).values()) == sorted(expected.values()) and not bars(plain).keys() & expected.keys()
