"""Whatever does not run on the workers is right all the same."""

import csv
from pathlib import Path

import pytest

import xdmsql
from xdmsql.operators.protocol import operator_named, operator_names

PURCHASES = Path(xdmsql.__file__).with_name("cli") / "purchases.csv"
_, *ROWS = csv.reader(PURCHASES.read_text().splitlines())
COLUMNS = "receipt integer, day date, product text, price numeric, PRIMARY KEY (receipt, day, product)"
SOURCES = {
    "distributed": lambda db: db.attach("by_receipt", name="purchases"),
    "by another column": lambda db: db.attach("by_product", name="purchases"),
    "reference": lambda db: db.attach("everywhere", name="purchases"),
    "view": lambda db: db.attach("seen", name="purchases"),
    "query": lambda db: db.attach(query="SELECT * FROM by_product WHERE price > 0", name="purchases"),
    "snapshot": lambda db: db.attach("by_receipt", name="purchases", snapshot=True),
    "loaded": lambda db: db.load(PURCHASES),
}
KEYLESS = {"view", "query"}
NAMING_ROWS = {"ASSIGN-CLUSTERS", "MINE-CLUSTERS", "MINE-SIMILARITY", "TEST-CLASSIFICATION"}  # in their results


@pytest.fixture(scope="module")
def tables(twins):
    twins.create("by_receipt", COLUMNS, ROWS, "receipt")
    twins.create("by_product", COLUMNS, ROWS, "product")
    twins.create("everywhere", COLUMNS, ROWS, None)
    twins.execute("CREATE VIEW seen AS TABLE by_receipt")
    return twins


@pytest.fixture(scope="module", params=SOURCES)
def source(request, tables):
    for db in (tables.cluster, tables.single):
        SOURCES[request.param](db)
    return request.param


@pytest.mark.parametrize("name", operator_names())
def test_every_operator(twins, source, name):
    example = operator_named(name).example
    if source in KEYLESS and name in NAMING_ROWS:
        # Without a primary key, the rows are named by the key that the result's last version had.
        for db in (twins.cluster, twins.single):
            SOURCES["distributed"](db)
            db.apply(example, force=True)
            SOURCES[source](db)
    twins.same(lambda db: db.apply(example, force=True)[-1])


def test_every_way_of_reading(twins, source):
    def read(db):
        item = db["purchases"]
        rules = db.mine_rules("purchases", group="receipt", item="product", count=2, name="read rules")
        return [
            len(item),
            item.rows(limit=5, sort="price"),
            item.describe(),
            item.to_pandas().to_csv(),
            "".join(item.xml()),
            item.xpath("count(ROW[@price > ../ROW[3]/@price])"),
            db.sql("SELECT product, count(*) FROM purchases GROUP BY 1 ORDER BY 1"),
            db.sql("SELECT count(*) FROM purchases JOIN read_rules ON product = ANY (body)"),
            rules.why(1),
            db.export("read rules").count("<RULE "),
            [one.rows() for one in db.refresh("read rules")],
            len(db.status()),
        ]

    assert read(twins.cluster) == read(twins.single)
    assert not twins.work_tables()


def test_values_are_spelled_as_on_one_server(twins):
    columns = "id integer PRIMARY KEY, wait interval, paid timestamptz, share float8, code bytea, tags text[]"
    rows = [(n, f"{n % 2} day 1 hour", f"2026-03-0{n % 2 + 1} 10:00Z", n % 2 / 3, b"ab", ["x", None]) for n in range(8)]
    twins.create("typed", columns, rows, "id")
    twins.attach("typed")
    assert twins.cluster["typed"].describe() == twins.single["typed"].describe()
    assert list(twins.cluster["typed"].xml()) == list(twins.single["typed"].xml())
    twins.same(
        lambda db: db.mine_itemsets("typed", group="id", item=["wait", "paid", "share", "code", "tags"], count=2)
    )


def test_a_gathered_copy_spells_values_as_one_server_does(twins):
    twins.execute("CREATE TYPE pause AS (length interval)")
    rows = [(n, f'("{n % 2} day 1 hour")') for n in range(8)]
    twins.create("pauses", "id integer PRIMARY KEY, taken pause", rows, "id")
    twins.attach("pauses")
    for where in (None, "position() > 1", "@id < count(../ROW)"):
        twins.same(lambda db, where=where: db.mine_itemsets("pauses", group="id", item="taken", count=2, where=where))


def test_workers_that_read_backslashes_as_escapes_get_no_steps(twins):
    def on_workers(change):
        command = f"SET citus.enable_ddl_propagation = off; ALTER ROLE CURRENT_USER {change}"
        query = "SELECT bool_and(success) FROM run_command_on_workers(%s)"
        assert twins.coordinator.execute(query, [f"DO $$ BEGIN {command}; END $$"]).fetchone() == (True,)

    twins.create("paths", "id integer, path text", [(n // 2, f"c:\\b{n % 3}") for n in range(30)], "id")
    twins.attach("paths")
    on_workers("SET standard_conforming_strings = off")
    try:
        with twins.connected() as anew:
            twins.same(
                lambda db: (anew if db is twins.cluster else db).mine_itemsets(
                    "paths", group="id", item="path", count=2
                )
            )
    finally:
        on_workers("RESET standard_conforming_strings")


def mined(db, name, **options):
    return db.mine_rules(name, group="receipt", item="product", count=2, **options)


def test_a_partitioned_table_with_odd_names_and_types(twins):
    name = '"Sales ""26"" %s {x} ' + "long " * 8 + '"'
    twins.execute(f"""
        CREATE TYPE goods AS ENUM ({", ".join(sorted({repr(row[2]) for row in ROWS}))});
        CREATE TABLE {name} (receipt smallint, day date, product goods, price money) PARTITION BY RANGE (day);
        CREATE TABLE early PARTITION OF {name} FOR VALUES FROM (MINVALUE) TO ('2026-03-04');
        CREATE TABLE late PARTITION OF {name} DEFAULT
        """)
    twins.coordinator.execute("SELECT create_distributed_table(%s, 'day')", [name])
    twins.execute(f"INSERT INTO {name} VALUES {', '.join(map(repr, map(tuple, ROWS)))}")
    twins.attach(name, name="odd")
    rules = twins.same(lambda db: mined(db, "odd", where="@price > 0.5"))
    assert "place_group_count" in [step.name for step in rules.steps]


@pytest.mark.parametrize(
    "distribution",
    [
        "create_distributed_table('{}', NULL)",
        "citus_add_local_table_to_metadata('{}')",
        "create_distributed_table('{}', 'flag')",
    ],
)
def test_tables_that_no_work_table_can_lie_beside(twins, tables, distribution):
    name = f"apart_{len(distribution)}"
    twins.execute(f"CREATE TABLE {name} AS SELECT *, true AS flag FROM by_receipt")
    twins.attach(name)
    twins.coordinator.execute(f"SELECT {distribution.format(name)}")
    twins.same(lambda db: mined(db, name))


def test_row_level_security_holds(twins):
    twins.create("guarded", COLUMNS, ROWS, "receipt")
    twins.execute("CREATE POLICY own ON guarded USING (receipt <> 2)")
    for change in ("ENABLE", "FORCE"):
        twins.execute(f"ALTER TABLE guarded {change} ROW LEVEL SECURITY")
    twins.attach("guarded")
    twins.same(lambda db: mined(db, "guarded"))
    assert len(twins.cluster["guarded"]) < len(ROWS)


def test_an_empty_table_has_no_rules(twins):
    twins.create("nothing_yet", COLUMNS, [], "receipt")
    twins.attach("nothing_yet")
    found, expected = (mined(db, "nothing_yet") for db in (twins.cluster, twins.single))
    assert (len(found), found.notes) == (0, expected.notes)


def test_dropping_the_item_frees_the_table(twins, tmp_path):
    twins.create("passing", COLUMNS, ROWS, "receipt")
    twins.cluster.attach("passing")
    rules = mined(twins.cluster, "passing")
    twins.cluster.report(rules.name, to=tmp_path / "report.html")
    assert twins.cluster.export(rules.name, with_data=True).count("<ROW ") == len(ROWS)
    twins.cluster.drop("passing", cascade=True)
    twins.coordinator.execute("DROP TABLE passing")
