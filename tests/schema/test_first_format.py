"""A database in the first format, with every kind of result, works after migrating, and after a dump and restore.

`pytest tests/schema/test_first_format.py --write-first-format` writes the dump. Once released, it never changes.
"""

import json
import re
from importlib.metadata import entry_points
from pathlib import Path

import psycopg
import pytest

import xdmsql
from xdmsql.operators.protocol import operator_named, operator_names
from xdmsql.schema.catalogue import REVISION

pytestmark = pytest.mark.sql_heavy

DUMP = Path(__file__).with_name("first_format.sql")
PURCHASES = Path(xdmsql.__file__).with_name("cli") / "purchases.csv"


def contents(db):
    def shown(item):
        return [] if item.kind == "REFERENCE" else [item.rows(table=table) for table in (None, *item.tables)]

    items = {f"{item.name}@{item.version}": [item.kind, shown(item)] for item in db.items(all_versions=True)}
    return json.loads(json.dumps(items, default=str))


def make_every_kind(db, pg, folder):
    db.load(PURCHASES)
    for name in operator_names():
        db.apply(operator_named(name).example)
    relational = operator_named("MINE-RELATIONAL-CLASSIFICATION").example
    db.apply(relational.replace("TILDE", "FOIL").replace(' Type="CLASSIFICATION-TREE" Name="', ' Name="rules of '))
    featured = '<EVALUATION-FEATURE name="when" select="@day"/></DATA-SECTION>'
    evaluation = operator_named("EVALUATE-RULE").example.replace("</DATA-SECTION>", featured)
    db.apply(evaluation.replace('Type="RULE-SET" Name="rules by', 'Name="by'))
    db.mine_tree("purchases", class_="price", regression=True, name="price tree")
    db.mine_classifier("purchases", class_="product", method="cba", name="product rules")
    pg.execute(
        """
        CREATE TABLE receipts AS SELECT receipt, sum(price) AS total FROM xdm_main.purchases GROUP BY 1;
        CREATE TABLE lines AS SELECT receipt, product FROM xdm_main.purchases;
        ALTER TABLE receipts ADD PRIMARY KEY (receipt);
        ALTER TABLE lines ADD FOREIGN KEY (receipt) REFERENCES receipts
        """
    )
    db.attach("receipts", "lines", name="shop")
    db.attach("receipts", "lines", name="shop copy", snapshot=True)
    db.attach(query="SELECT product FROM lines WHERE receipt = 1", name="first receipt")
    db.mine_tree("shop", key="receipts", class_="total", regression=True, name="total tree")
    (folder / "order.xml").write_text('<order xmlns:n="urn:n" id="1"><!--c--><n:line>tea</n:line>for two</order>')
    db.load(folder / "order.xml")
    with xdmsql.connect(pg.info.dsn, catalog="other") as other:
        other.load(PURCHASES, name="elsewhere")
        db.apply(other.export(abstract=True))
    assert {point.name for point in entry_points(group="xdmsql.kinds")} <= {
        item.kind for item in db.items(all_versions=True)
    }


@pytest.fixture(scope="module")
def old(request, module_dsn, postgres_program, tmp_path_factory):
    """The DSN of the dump, restored."""
    if request.config.getoption("--write-first-format"):
        with xdmsql.connect(dsn := module_dsn()) as db, psycopg.connect(dsn, autocommit=True) as pg:
            make_every_kind(db, pg, tmp_path_factory.mktemp("first"))
            pg.execute("DELETE FROM xdm.step_records WHERE position > 1; CREATE TABLE expected (items text)")
            pg.execute("INSERT INTO expected VALUES (%s)", [json.dumps(contents(db))])
        text = postgres_program(
            "pg_dump", dsn, "--no-owner", "--rows-per-insert=1000", "-N", "xdm__work", "-N", "other*"
        )
        DUMP.write_text(re.sub(r"(?m)^(--.*|\\(un)?restrict .*|SET transaction_timeout.*|)\n", "", text), "utf-8")
    with psycopg.connect(dsn := module_dsn()) as pg:
        pg.execute(DUMP.read_bytes())
    return dsn


def assert_works(dsn):
    with xdmsql.connect(dsn) as db, psycopg.connect(dsn, autocommit=True) as pg:
        assert pg.execute("TABLE xdm.alembic_version").fetchall() == [(REVISION,)]
        assert contents(db) == json.loads(pg.execute("TABLE expected").fetchone()[0])
        for item in db.items():
            for table, view in item.views.items():
                assert pg.execute(f"TABLE {view}").rowcount == item.count(table or None)
        assert db["rules"].why(1) and db["rules"].steps
        assert len(db.classify("product tree", "purchases", name="again")) == 21
        assert db.refresh("sets", force=True)[0].rows() == db["sets@1"].rows()
        with xdmsql.connect(dsn, catalog="imported") as imported:
            assert len(imported.apply(db.export(), attach=True)) == len(db.items(all_versions=True))
        assert "sets@1" in db.drop("purchases", cascade=True)


def test_the_first_format_is_read_and_survives_a_backup(old, module_dsn, postgres_program):
    xdmsql.connect(old).close()
    postgres_program("psql", restored := module_dsn(), "-v", "ON_ERROR_STOP=1", input=postgres_program("pg_dump", old))
    assert_works(restored)
