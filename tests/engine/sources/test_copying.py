"""`load --from`: copies from a server that is only read."""

import json

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

import xdmsql
from xdmsql.errors import InputError, NoDatabaseError

pytestmark = pytest.mark.sql_heavy

SHOP = """
    CREATE SCHEMA shop;
    CREATE TYPE shop.mood AS ENUM ('glad', 'sad');
    CREATE TABLE shop.customer (id int PRIMARY KEY, "Full name" text, mood shop.mood, tags text[], since timestamptz);
    CREATE TABLE shop.sale (customer int REFERENCES shop.customer, product text, price numeric(6, 2), extra jsonb);
    CREATE VIEW shop.spend AS SELECT customer, sum(price) AS total FROM shop.sale GROUP BY 1;
    INSERT INTO shop.customer
    VALUES (2, e'Zoë\\t\\\\N', 'sad', '{a,NULL}', '2026-01-02 03:04Z'), (1, NULL, 'glad', '{}', NULL);
    INSERT INTO shop.sale VALUES (1, 'tea', 1.5, '{"gift": true}'), (1, 'jam', 2, NULL), (2, 'tea', 1.5, '[1]');
    """


@pytest.fixture
def source(module_dsn):
    """Another database, in another encoding, where the role can write nothing. Its owner's connection comes along."""
    dsn = module_dsn("TEMPLATE template0 ENCODING 'LATIN1'")
    with psycopg.connect(dsn, user="postgres", autocommit=True) as owner:
        owner.execute(SHOP)
        owner.execute(
            f"""
            GRANT USAGE ON SCHEMA shop TO analyst;
            GRANT SELECT ON ALL TABLES IN SCHEMA shop TO analyst;
            ALTER DATABASE {owner.info.dbname} OWNER TO postgres;
            ALTER DATABASE {owner.info.dbname} SET DateStyle = German;
            REVOKE TEMPORARY ON DATABASE {owner.info.dbname} FROM PUBLIC;
            CREATE PUBLICATION everything FOR ALL TABLES;
            ALTER TABLE shop.sale REPLICA IDENTITY FULL
            """
        )
        yield dsn, owner


def test_a_copy_is_what_a_snapshot_would_be(db, pg, source):
    pg.execute(SHOP)
    snapshot, copy = db.attach(schema="shop", snapshot=True, name="snapshot"), db.load(from_=source[0], schema="shop")
    assert (copy.name, copy.tables) == ("shop", ["customer", "sale", "spend"])
    assert [copy.rows(table=name) for name in copy.tables] == [snapshot.rows(table=name) for name in copy.tables]
    # The layouts name the types, the keys, and what the view reads, which a learner must not see.
    one, other = (db.export(only=item).replace(f'Name="{item.name}"', "") for item in (copy, snapshot))
    assert one == other
    query = "SELECT product, count(*) FROM shop.sale GROUP BY 1 -- by product;"
    assert db.load(from_=source[0], query=query, name="sold").rows() == [
        {"product": "jam", "count": 1},
        {"product": "tea", "count": 2},
    ]


def test_refresh_copies_again_and_stores_no_password(cli, db, pg, source):
    dsn, owner = source
    assert "not stored" in cli("load", "--from", make_conninfo(dsn, password="hush-hush"), "shop.sale").err
    db.mine_itemsets("sale", group="customer", item="product", count=1, name="sets")
    assert [one.status for one in db.status()] == ["copied", "live"]
    assert [item.is_new for item in db.refresh()] == [False, False]
    owner.execute("INSERT INTO shop.sale VALUES (2, 'jam', 2)")
    report = json.loads(cli("refresh", "sets", "--keep-versions", 1, "--format", "json").out)
    assert [(one["name"], one["outcome"], one["dropped"]) for one in report] == [
        ("sale", "new", ["sale@1"]),
        ("sets", "new", ["sets@1"]),
    ]
    assert [row["count"] for row in db["sets"]] == [2, 2, 2]
    assert owner.info.dbname in db.lineage() and owner.info.dbname not in db.export()
    assert not pg.execute("SELECT FROM xdm.item_versions item WHERE item::text ~ 'hush'").rowcount


def test_the_tables_are_of_one_moment_and_a_lost_source_changes_nothing(dsn, pg, source):
    theirs, owner = source
    meddling = ["INSERT INTO shop.sale VALUES (2, 'late', 9)"]

    def meddle(name, _):
        if name.startswith("copying customer"):
            owner.execute(meddling[0])

    with xdmsql.connect(dsn, on_step=meddle) as db:
        before = db.load(from_=theirs, schema="shop").rows(table="sale")
        assert len(before) == 3
        meddling[0] = """
            SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
            WHERE datname = current_database() AND usename = 'analyst'
            """
        with pytest.raises(NoDatabaseError, match="lost the server"):
            db.refresh()
        assert (db["shop"].version, db["shop"].rows(table="sale")) == (1, before)
    assert not pg.execute("SELECT FROM pg_tables WHERE schemaname = 'xdm__work'").rowcount


def test_bad_calls_say_what_is_wrong(db, source):
    for options, message in [
        ({}, "either tables, or --schema, or --query"),
        ({"source": "shop.sael"}, "Did you mean shop.sale"),
        ({"query": "SELECT 1"}, "--name"),
        ({"query": "DELETE FROM shop.sale", "name": "q"}, "one SELECT"),
        ({"query": "SELECT 1 AS a, 2 AS a", "name": "q"}, "distinct columns"),
        ({"schema": "shop", "separator": ";"}, "--separator is for reading files"),
    ]:
        with pytest.raises(InputError, match=message):
            db.load(from_=source[0], **options)
    with pytest.raises(InputError, match="go with --from"):
        db.load(schema="shop")
    with pytest.raises(NoDatabaseError, match="load --from"):
        xdmsql.connect(source[0])
