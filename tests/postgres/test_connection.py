import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

import xdmsql
from xdmsql.errors import InputError, NoDatabaseError


@pytest.mark.parametrize(
    "dsn",
    [
        "postgresql://me:hunter2@hunter2@localhost/shop",
        "postgresql://me:hunter2/hunter2@localhost/shop",
        "postgresql://me:hunter2/@localhost/shop",
        "postgresql://me:x@hunter2/@localhost/shop",
        "postgresql://me:hunter2%zz@localhost/shop",
        "postgresql://me:hunter2/shop",
        "postgresql+psycopg://me:hunter2@localhost/shop",
        "host=localhost password=x hunter2",
        "host=localhost;user=me;password=hunter2",
        "user=me,password=hunter2",
    ],
)
def test_a_misread_password_is_neither_sent_nor_shown(dsn, monkeypatch):
    monkeypatch.setattr(psycopg.Connection, "connect", lambda **_: pytest.fail("It must not connect."))
    with pytest.raises(InputError, match="percent-encoded") as refusal:
        xdmsql.connect(dsn)
    assert "hunter2" not in str(refusal.value)
    assert refusal.value.__context__ is None


def test_a_password_reaches_no_message_or_record(cli, dsn, pg, tmp_path):
    secret = make_conninfo(dsn, password="hunter2")
    answers = [
        cli("--dsn", make_conninfo(secret, host=str(tmp_path)), "list"),
        cli("--dsn", make_conninfo(secret, user="nobody"), "list"),
        cli("--dsn", secret, "demo"),
        cli("--dsn", secret, "export"),
        cli("--dsn", secret, "explain", "purchases_rules"),
    ]
    assert [answer.status for answer in answers] == [3, 3, 0, 0, 0]
    records = [pg.execute(f"TABLE xdm.{name}").fetchall() for name in ("item_versions", "derivations", "steps")]
    assert "hunter2" not in repr([answers, records])


def test_a_database_that_is_not_utf8_is_refused(dsn, superuser):
    name = conninfo_to_dict(dsn)["dbname"] + "_latin"
    superuser.execute(f"CREATE DATABASE {name} ENCODING 'LATIN1' TEMPLATE template0")
    with pytest.raises(NoDatabaseError, match="LATIN1"):
        xdmsql.connect(make_conninfo(dsn, dbname=name))


def test_one_connection_is_enough(dsn, superuser, write, monkeypatch):
    monkeypatch.setattr("xdmsql.postgres.runner.SPLIT_WORK", 0)
    with xdmsql.connect(dsn) as db:
        db.load(write("two.dat", "1 2\n1\n"))
        superuser.execute(f"ALTER DATABASE {conninfo_to_dict(dsn)['dbname']} CONNECTION LIMIT 1")
        assert len(db.mine_itemsets("two", count=1)) == 3


@pytest.mark.parametrize("state", ["08006", "08001"])
def test_a_refusal_by_another_server_is_no_lost_server(db, pg, state):
    """Citus raises the first for a worker, and postgres_fdw the second."""
    pg.execute(
        f"""CREATE FUNCTION remote() RETURNS integer LANGUAGE plpgsql
        AS $$ BEGIN RAISE 'role "team" is not permitted to log in' USING ERRCODE = '{state}'; END $$"""
    )
    db.attach(query="SELECT remote() AS n", name="far")
    with pytest.raises(xdmsql.RunError, match=r"could not use another.*not permitted to log in.*may log in there"):
        db.select("far", name="near")
