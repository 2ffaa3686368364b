import pytest

from xdmsql.errors import InputError

pytestmark = pytest.mark.sql_heavy


@pytest.fixture
def shop(pg):
    pg.execute(
        """
        CREATE SCHEMA shop;
        CREATE TYPE shop.size AS ENUM ('small', 'large');
        CREATE DOMAIN shop.key AS integer;
        CREATE DOMAIN shop.tags AS text[];
        CREATE TABLE shop.orders (id shop.key PRIMARY KEY, tags shop.tags, sizes shop.size[], code char(4));
        CREATE TABLE shop.lines (order_id shop.key REFERENCES shop.orders, size shop.size);
        INSERT INTO shop.orders VALUES (2, '{gift,NULL}', '{large}', 'a'), (1, '{gift,rush}', NULL, 'a');
        INSERT INTO shop.lines VALUES (1, 'small'), (1, 'large'), (2, 'small');
        CREATE VIEW shop.seen AS TABLE shop.lines;
        CREATE MATERIALIZED VIEW shop.kept AS TABLE shop.lines;
        """
    )


def mined(db, name, **arguments):
    return [(row["items"], row["count"]) for row in db.mine_itemsets(name, count=1, **arguments)]


def test_tables_views_and_queries_agree(shop, db, pg):
    sources = [
        {"query": "SELECT * FROM shop.lines WHERE size::text LIKE '%l%' -- all {of} them"},
        {"query": "TABLE shop.kept;"},
    ]
    for snapshot in (False, True):
        items = [db.attach(f"shop.{name}", snapshot=snapshot) for name in ("lines", "seen", "kept")]
        items += [db.attach(**source, name=f"query{n}", snapshot=snapshot) for n, source in enumerate(sources)]
        for item in items:
            found = mined(db, item.name, group="order_id", item="size")
            assert found == [(["large"], 1), (["small"], 2), (["large", "small"], 1)]
            assert sorted(pg.execute(f"TABLE {item.view}")) == [(1, "large"), (1, "small"), (2, "small")]


@pytest.mark.parametrize("snapshot", [False, True])
def test_arrays_enums_and_domains(shop, db, snapshot):
    orders = db.attach("shop.orders", snapshot=snapshot)
    assert orders.rows()[0] == {"id": 1, "tags": ["gift", "rush"], "sizes": None, "code": "a"}
    assert mined(db, "orders", item="tags") == [(["gift"], 2), (["rush"], 1), (["gift", "rush"], 1)]
    assert mined(db, "orders", group="id", item="sizes") == [(["large"], 1)]


def test_a_schema_comes_with_its_keys(shop, db):
    keys = {row["name"]: (row["primary_key"], row["foreign_keys"]) for row in db.attach(schema="shop")}
    assert keys == {
        "kept": (None, None),
        "lines": (None, "order_id = orders.id"),
        "orders": ("id", None),
        "seen": (None, None),
    }


def test_the_tables_of_an_item_with_a_long_name_keep_their_own_views(db, pg):
    pg.execute("CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b AS SELECT 2 AS n")
    views = db.attach("a", "b", name="the warehouse of the northern sales region").views
    assert [pg.execute(f"TABLE {views[table]}").fetchall() for table in "ab"] == [[(1,)], [(2,)]]


def test_odd_names(db, pg):
    table = '"My ""Shop"""."Order %s {Lines}\n$$"'
    pg.execute(
        f'''CREATE SCHEMA "My ""Shop"""; CREATE TABLE {table} ("Unit Price" text, "select" text, source text, "1%" int,
        position int, "unit price" text); INSERT INTO {table} VALUES ('a', 'b', 'c', 1, 2, 'd')'''
    )
    for snapshot in (False, True):
        item = db.attach(table, name="odd", snapshot=snapshot)
        assert pg.execute(f"TABLE {item.view}").fetchall() == [("a", "b", "c", 1, 2, "d")]
        assert len(mined(db, "odd", item="@*", max_size=1)) == 6


def test_the_owner_can_alter_and_drop(shop, db, pg):
    db.attach("shop.lines")
    db.attach(query="TABLE shop.lines", name="asked")
    db.attach("shop.lines", name="copy", snapshot=True)
    result = db.mine_itemsets("lines", item="size", count=1)
    pg.execute("DROP VIEW shop.seen; DROP MATERIALIZED VIEW shop.kept; ALTER TABLE shop.lines ADD note text")
    assert len(db["lines"]) == len(db["asked"]) == 3
    pg.execute("ALTER TABLE shop.lines DROP size")
    with pytest.raises(InputError, match="lost or retyped size"):
        mined(db, "lines", item="size")
    pg.execute("DROP TABLE shop.lines, shop.orders; DROP TYPE shop.size; DROP DOMAIN shop.key")
    for name in ("lines", "asked"):
        with pytest.raises(InputError, match=r"shop\.lines, which does not exist"):
            mined(db, name, item="size")
    assert (len(result.rows()), len(db["copy"].rows())) == (2, 3)
    assert db.drop("asked") == ["asked@1"]


def test_dropping_the_item_leaves_the_table(shop, db, pg):
    db.attach("shop.lines")
    db.attach("shop.lines", force=True)
    db.drop("lines")
    assert pg.execute("SELECT count(*) FROM shop.lines").fetchone() == (3,)
    assert pg.execute("SELECT proname FROM pg_proc WHERE pronamespace = 'xdm_main'::regnamespace").fetchall() == []


def test_the_view_runs_with_the_readers_rights(shop, db, pg, superuser):
    db.attach("shop.lines")
    pg.execute("GRANT USAGE ON SCHEMA xdm_main, shop TO PUBLIC; GRANT SELECT ON xdm_main.lines TO PUBLIC")
    superuser.execute("SET ROLE pg_monitor")
    with pytest.raises(Exception, match="permission denied for table lines"):
        superuser.execute("TABLE xdm_main.lines")


@pytest.mark.parametrize("source", ["xdm_main.sales", "dashboard"])
def test_an_item_cannot_be_attached_to_its_own_view(db, pg, write, source):
    db.load(write("sales.csv", "a\n1\n"))
    pg.execute("CREATE VIEW dashboard AS TABLE xdm_main.sales")
    with pytest.raises(InputError, match="its own view"):
        db.attach(source, name="sales")
    assert pg.execute("TABLE dashboard").fetchall() == [(1,)]


@pytest.mark.parametrize(
    ("tables", "arguments", "message"),
    [
        (["shop.line"], {}, "Did you mean shop.lines"),
        ([], {"schema": "shops"}, "Did you mean shop"),
        ([], {"query": "SELECT 1"}, "--name"),
        (["secret"], {}, "Ask for SELECT"),
        ([], {"query": "TABLE secret", "name": "q"}, "Ask for SELECT"),
        ([], {"query": "SELECT 1 AS a; DROP TABLE shop.lines CASCADE", "name": "q"}, "one SELECT"),
        ([], {"query": "WITH gone AS (DELETE FROM shop.lines RETURNING *) TABLE gone", "name": "q"}, "one SELECT"),
    ],
)
def test_refusals(shop, db, pg, superuser, tables, arguments, message):
    superuser.execute("CREATE TABLE secret (a integer)")
    with pytest.raises(InputError, match=message):
        db.attach(*tables, **arguments)
    assert db.items() == []
    assert pg.execute("SELECT count(*) FROM shop.lines").fetchone() == (3,)
