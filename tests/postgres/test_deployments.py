"""What a database's administrator may have set up: limits, a full disk, a replica, a pooler."""

import shutil
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

import xdmsql
from xdmsql.errors import NoDatabaseError, RunError
from xdmsql.operators.association.mine_rule import MINE_RULE
from xdmsql.postgres import connection
from xdmsql.postgres.binaries import running_as, server_account
from xdmsql.schema import publishing

pytestmark = pytest.mark.sql_heavy

PURCHASES = Path(xdmsql.__file__).with_name("cli") / "purchases.csv"
LARGE = "SELECT n / 3 AS basket, md5(n::text) AS item FROM generate_series(1, 50000) n"


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def assert_only_items(pg, *names):
    assert pg.execute("SELECT name FROM xdm.items ORDER BY 1").fetchall() == [(name,) for name in names]
    assert pg.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'xdm__work'").fetchall() == []


@pytest.fixture
def configured(superuser, dsn):
    """Connects after the database has been given settings."""

    def connect(*settings, **options):
        for setting in settings:
            superuser.execute(f"ALTER DATABASE {superuser.info.dbname} SET {setting}")
        return xdmsql.connect(dsn, **options)

    return connect


def test_statement_timeout_is_obeyed(db, pg, configured):
    db.attach(query="SELECT 1 AS basket, pg_sleep(600)::text AS item", name="slow")
    with configured("statement_timeout = '1s'") as limited, pytest.raises(RunError, match="statement_timeout"):
        limited.mine_itemsets("slow", count=1)
    assert_only_items(pg, "slow")


def test_temp_file_limit_is_obeyed_and_memory_decides_what_spills(db, pg, configured):
    db.attach(query=f"{LARGE} LIMIT 12000", name="large")
    with configured("temp_file_limit = '100kB'", memory=1) as small, pytest.raises(RunError, match="raise --memory"):
        small.mine_itemsets("large", count=2)
    assert_only_items(pg, "large")
    with configured() as ample:
        assert len(ample.mine_itemsets("large", count=2)) == 0


def test_memory_caps_the_servers_own_settings(configured):
    names = ("work_mem", "maintenance_work_mem", "temp_buffers", "hash_mem_multiplier")
    query = "SELECT " + ", ".join(f"current_setting('{name}') AS {name}" for name in names)
    with configured(*(f"{name} = '1GB'" for name in names[:3]), "hash_mem_multiplier = 50", memory=3) as db:
        assert db.attach(query=query, name="seen", snapshot=True).rows() == [
            dict(zip(names, ["3MB", "3MB", "3MB", "2"], strict=True))
        ]


def test_a_view_keeps_the_time_zone_and_path_that_it_was_written_for(pg, configured):
    pg.execute(
        """
        CREATE TABLE paid AS SELECT 1 AS basket, timestamptz '2026-03-01 23:00Z' AS at;
        CREATE FUNCTION last_day() RETURNS date LANGUAGE plpgsql AS 'BEGIN RETURN max(at)::date FROM paid; END';
        CREATE VIEW days AS SELECT basket, at::date AS day, last_day() FROM paid
        """
    )
    with configured("TimeZone = 'Asia/Tokyo'") as db:
        db.attach("days")
        for column in ("day", "last_day"):
            (found,) = db.mine_itemsets("days", group="basket", item=column, count=1)
            assert found["items"] == ["2026-03-02"]


def test_settings_in_a_users_sql_do_not_reach_our_own(db):
    item = db.load(PURCHASES)
    before = item.rows(), item.xpath("string(ROW/@day)")
    db.sql("SET DateStyle = German; SET standard_conforming_strings = off; SET search_path = public")
    assert (item.rows(), item.xpath("string(ROW/@day)")) == before


def test_the_first_write_needs_only_one_connection(dsn, superuser):
    superuser.execute(f"ALTER DATABASE {superuser.info.dbname} CONNECTION LIMIT 2")  # one is the superuser's
    with xdmsql.connect(dsn, connections=1) as db:
        db.load(PURCHASES)
        assert len(db.apply(MINE_RULE.example)[0]) > 0


def test_autovacuum_does_not_hold_up_a_drop(db, pg, superuser, monkeypatch):
    monkeypatch.setattr(publishing, "LOCK_PATIENCE_SECONDS", 0.1)
    db.attach(query=LARGE, name="large", snapshot=True)
    (table,) = pg.execute("SELECT tablename FROM pg_tables WHERE tablename ~ '^run_'").fetchone()
    pg.execute(f"ALTER TABLE xdm.{table} SET (autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1)")
    db.close()  # which reports its inserts to autovacuum
    superuser.execute("ALTER SYSTEM SET autovacuum_naptime = 1")
    try:
        superuser.execute("SELECT pg_reload_conf()")
        vacuuming = f"SELECT FROM pg_locks WHERE relation = 'xdm.{table}'::regclass AND mode ~ '^ShareUpdate'"
        eventually(lambda: pg.execute(vacuuming).rowcount)
    finally:
        superuser.execute("ALTER SYSTEM RESET autovacuum_naptime")
        superuser.execute("SELECT pg_reload_conf()")
    with xdmsql.connect(pg.info.dsn) as again:
        assert again.drop("large") == ["large@1"]


@pytest.fixture
def small_disk(server, server_folder):
    """The name of a tablespace of two megabytes."""
    owner = server_folder.stat()
    options = f"size=2m,mode=700,uid={owner.st_uid},gid={owner.st_gid}"
    mounting = ["mount", "-t", "tmpfs", "-o", options, "tmpfs", server_folder]
    if not shutil.which("mount") or subprocess.run(mounting, capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    with ExitStack() as undo, psycopg.connect(server, autocommit=True) as superuser:
        undo.callback(subprocess.run, ["umount", "--lazy", server_folder], check=True)
        superuser.execute(f"CREATE TABLESPACE small OWNER analyst LOCATION '{server_folder}'")
        yield "small"
        superuser.execute("DROP TABLESPACE small")


def test_a_full_disk_is_said_and_freed(small_disk, db, dsn, pg, configured, write):
    db.attach(query=LARGE, name="large")
    with configured(f"default_tablespace = {small_disk}", f"temp_tablespaces = {small_disk}", memory=1) as full:
        for use in (
            lambda: full.load(write("wide.csv", "a\n" + f"{'x' * 500}\n" * 10000)),
            lambda: full.attach(query=LARGE, name="copy", snapshot=True),
            lambda: full.load(query=LARGE, from_=dsn, name="large"),
            lambda: full.mine_itemsets("large", count=1),
        ):
            with pytest.raises(RunError, match="Free some space"):
                use()
            assert_only_items(pg, "large")
        full.load(PURCHASES)
        assert len(full.apply(MINE_RULE.example)[0]) > 0


def test_a_replica_shows_results_and_refuses_to_mine(db, dsn, pg, server, server_folder, postgres_program):
    db.load(PURCHASES)
    (rules,) = db.apply(MINE_RULE.example)
    pg.execute("CREATE TABLE sales AS TABLE xdm_main.purchases")
    db.attach("sales")
    data = server_folder / "data"
    postgres_program("pg_basebackup", "-d", server, "-D", data, "--write-recovery-conf", "-c", "fast", "--no-sync")
    options = f"-h '' -k {server_folder} -p 5432 -F"
    postgres_program("pg_ctl", "start", "-D", data, "-l", server_folder / "log", "-o", options)
    try:
        with xdmsql.connect(make_conninfo(dsn, host=str(server_folder), port=5432)) as replica:
            assert replica["rules"].rows() == rules.rows()
            assert replica.export(with_data=True) == db.export(with_data=True)
            assert replica["sales"].xpath("count(ROW)") == 21
            assert replica.status() == db.status()
            for use in (
                lambda: replica.apply(MINE_RULE.example, force=True),
                lambda: replica.mine_rules("sales", group="receipt", item="product", count=2),
                lambda: replica.load(PURCHASES, name="more"),
                lambda: replica.drop("rules"),
            ):
                with pytest.raises(RunError, match=r"Connect to the primary.*load --from"):
                    use()
        standby = make_conninfo(dsn, host=str(server_folder), port=5432)
        assert db.load("sales", from_=standby, name="copy").count() == 21
        assert db.load(query="SELECT DISTINCT receipt FROM sales", from_=standby, name="receipts").count() == 8
    finally:
        postgres_program("pg_ctl", "stop", "-D", data, "-m", "immediate")


@pytest.fixture
def pooled(dsn, server_folder):
    """Starts PgBouncer before the test's database, and gives its DSN."""
    if not (program := shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")):
        pytest.skip("needs pgbouncer")
    target, started = conninfo_to_dict(dsn), []

    def start(mode, size=10, more=""):
        (server_folder / "pool.ini").write_text(
            f"[databases]\n* = host={target['host']} port={target['port']} user=analyst\n[pgbouncer]\nauth_type = any\n"
            f"unix_socket_dir = {server_folder}\npool_mode = {mode}\ndefault_pool_size = {size}\n{more}\n"
        )
        started.append(subprocess.Popen([program, "-q", server_folder / "pool.ini"], **running_as(server_account())))
        through = make_conninfo(dsn, host=str(server_folder), port=6432)
        eventually(lambda: psycopg.pq.PGconn.ping(through.encode()) != psycopg.pq.Ping.NO_RESPONSE)
        return through

    yield start
    for process in started:
        process.kill()
        process.wait()


def test_a_pool_of_sessions_works_with_any_memory(pooled, db, monkeypatch):
    monkeypatch.setattr("xdmsql.postgres.runner.SPLIT_WORK", 0)
    through = pooled("session", size=3)
    for memory in (64, 32, 16, 8):  # on sessions that an earlier client has used
        with xdmsql.connect(through, memory=memory) as client:
            client.load(PURCHASES)
            assert client.apply(MINE_RULE.example, force=True)[0].rows() == db["rules"].rows() != []


@pytest.mark.parametrize(
    ("mode", "more"), [("transaction", ""), ("transaction", "server_round_robin = 1"), ("statement", "")]
)
def test_a_pool_that_shares_sessions_is_refused_before_any_is_changed(pooled, mode, more):
    through = pooled(mode, more=more)
    with pytest.raises(NoDatabaseError, match="session mode"):
        xdmsql.connect(through)
    with psycopg.connect(through, autocommit=True) as stranger:
        assert {stranger.execute("SHOW IntervalStyle").fetchone() for _ in range(3)} == {("postgres",)}


def test_a_copy_through_a_pool_of_transactions_changes_no_session(pooled, db, pg):
    pg.execute("CREATE TABLE waits AS SELECT interval '2 days' AS wait")
    through = pooled("transaction", size=1)
    assert db.load("waits", from_=through).rows() == [{"wait": "P2D"}]
    settings = "SELECT name FROM pg_settings WHERE source = 'session' AND setting <> reset_val"
    with psycopg.connect(through, autocommit=True) as stranger:
        assert set(stranger.execute(settings)) <= {("application_name",)}


def test_a_full_pool_is_said_and_not_waited_for(pooled, monkeypatch):
    monkeypatch.setattr(connection, "PATIENCE_SECONDS", 1)
    with pytest.raises(NoDatabaseError, match="pool is full"):
        xdmsql.connect(pooled("session", size=1))


def test_nothing_of_a_users_sql_outlasts_its_call(db, pg, superuser):
    role = f"{superuser.info.dbname}_reader"
    superuser.execute(f"CREATE ROLE {role} ROLE analyst")
    item = db.load(PURCHASES)
    state = """
        SELECT pg_backend_pid(), current_user, current_setting('lock_timeout'), to_regclass('pg_temp.own'),
               (SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM pg_cursors WHERE is_holdable),
               (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())
        """
    before = db.sql(state), "".join(item.csv())
    for query in (
        f"SET ROLE {role}",
        f"SELECT set_config('role', '{role}', false), pg_advisory_lock(1)",
        "SET lock_timeout = 1; SET default_transaction_read_only = on; SET client_encoding = LATIN1",
        "CREATE TEMPORARY TABLE own AS SELECT 1; PREPARE one AS SELECT 1; DECLARE c CURSOR WITH HOLD FOR SELECT 1",
    ):
        db.sql(query)
        assert (db.sql(state), "".join(item.csv())) == before


def test_a_users_sql_through_a_pool_leaves_nothing_either(pooled):
    with xdmsql.connect(pooled("session", size=3)) as client:
        client.sql("SET lock_timeout = 1")
        assert client.sql("SHOW lock_timeout") == [{"lock_timeout": "0"}]


def test_a_helper_gives_way_to_the_reading_of_rows(dsn, superuser, write, monkeypatch):
    monkeypatch.setattr("xdmsql.postgres.runner.SPLIT_WORK", 0)
    superuser.execute(f"ALTER DATABASE {superuser.info.dbname} CONNECTION LIMIT 3")  # one is the superuser's
    with xdmsql.connect(dsn, connections=2) as db:
        db.load(write("two.dat", "1 2\n1\n"))
        sets = db.mine_itemsets("two", count=1)
        assert len(db._catalogue.session.helpers(8)) == 1
        assert "".join(sets.csv()).count("\n") == 4
        assert len(db.mine_itemsets("two", count=1, force=True)) == 3
