"""A run happens whole or not at all, and leaves the owner of an attached table free."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

import xdmsql
from xdmsql.errors import InputError, NoDatabaseError, RunError
from xdmsql.operators.association.mine_itemsets import MINE_ITEMSETS
from xdmsql.operators.association.mine_rule import MINE_RULE
from xdmsql.postgres.interrupts import Connection
from xdmsql.postgres.runner import Runner
from xdmsql.postgres.session import Session
from xdmsql.postgres.snapshot import Access
from xdmsql.steps import Sql, Step

pytestmark = pytest.mark.sql_heavy

STATEMENTS = "".join(f"<XDM-STATEMENT>{one.example}</XDM-STATEMENT>" for one in (MINE_ITEMSETS, MINE_RULE))
TRANSITION = f"<XDM-TRANSITION>{STATEMENTS}</XDM-TRANSITION>"
FILL = "INSERT INTO purchases SELECT r, p FROM generate_series(1, {}) r, unnest(ARRAY['tea', 'jam']) p"
OTHERS = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'xdmsql'"


@pytest.fixture
def purchases(db, pg, monkeypatch):
    """An attached table of ten receipts, on which every step that can be split is."""
    monkeypatch.setattr("xdmsql.postgres.runner.SPLIT_WORK", 0)
    pg.execute("CREATE TABLE purchases (receipt integer, product text);" + FILL.format(10))
    db.attach("purchases")


def traces(pg):
    relations = "SELECT oid::regclass::text FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'v') ORDER BY 1"
    locks = f"SELECT objid FROM pg_locks WHERE locktype = 'advisory' AND pid IN (SELECT pid {OTHERS})"
    queries = (relations, locks, "TABLE xdm.items", "TABLE xdm.derivation_records", "TABLE xdm.step_records")
    return [pg.execute(query).fetchall() for query in queries]


def wait_for(pg, condition):
    deadline = time.monotonic() + 60
    while not pg.execute(f"SELECT {condition}").fetchone()[0]:
        assert time.monotonic() < deadline, condition
        time.sleep(0.005)


def counts(db, source="purchases"):
    return [row["count"] for row in db.mine_itemsets(source, group="receipt", item="product", count=1)]


def test_a_failure_at_any_step_leaves_nothing(purchases, dsn, pg):
    def fail_at_step(name, text):
        assert pg.execute("SELECT name FROM xdm.items").fetchall() == [("purchases",)]
        if next(steps) == failing:
            raise ZeroDivisionError

    before = traces(pg)
    with xdmsql.connect(dsn, on_step=fail_at_step) as db:
        for failing in count():  # noqa: B007
            steps = count()
            try:
                made = db.apply(TRANSITION)
            except ZeroDivisionError:
                assert traces(pg) == before
            else:
                break
        assert failing == sum(len(item.steps) for item in made) > 10
    assert pg.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'xdm__work'").fetchall() == []


@pytest.mark.parametrize("step", ["postings", "search", "rules"])
def test_a_lost_connection_is_said_and_its_work_swept(purchases, db, dsn, pg, step):
    def end_backends(name, text):
        if name == step:
            pg.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'doomed'")

    with xdmsql.connect(make_conninfo(dsn, application_name="doomed"), on_step=end_backends) as doomed:
        with pytest.raises(NoDatabaseError, match="lost the server"):
            doomed.apply(TRANSITION)
        assert [item.name for item in doomed.items()] == ["purchases"]
    assert counts(db) == [10, 10, 10]
    assert pg.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'xdm__work'").fetchall() == []


@pytest.fixture
def start(dsn):
    """Starts a command in a process of its own."""
    started = []

    def command(*words):
        arguments = [sys.executable, "-m", "xdmsql", "--dsn", dsn, *map(str, words)]
        # A shell's background job inherits an ignored SIGINT.
        restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
        started.append(subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, preexec_fn=restore))
        return started[-1]

    yield command
    for process in started:
        process.kill()
        process.wait()
        process.stderr.close()


@pytest.fixture
def endless(db, pg):
    """The words of a command whose split search does not end."""
    pg.execute(
        "CREATE TABLE dense AS SELECT basket, item FROM generate_series(1, 1000) basket, generate_series(1, 60) item "
        "WHERE hashtext(basket || ' ' || item) % 10 <> 0; ANALYZE dense"
    )
    db.attach("dense")
    return "mine", "itemsets", "dense", "--count", 2, "--limit", 10**15, "--max-size", 12


BOTH_SEARCH = f"count(*) = 2 {OTHERS} AND state = 'active' AND query ~ 'CREATE UNLOGGED TABLE \\S+_search'"


def test_ctrl_c_cancels_a_split_step_on_the_server(endless, start, pg):
    before, process = traces(pg), start(*endless)
    wait_for(pg, BOTH_SEARCH)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert "Traceback" not in process.stderr.read()
    assert pg.execute(f"SELECT query {OTHERS} AND state = 'active' AND query ~ '_search'").fetchall() == []
    assert traces(pg) == before


def test_ctrl_c_cancels_the_reading_of_a_table(db, start, pg):
    db.attach(query="SELECT 1 AS basket, pg_sleep(600)::text AS item", name="slow")
    before, process = traces(pg), start("mine", "itemsets", "slow", "--count", 1)
    wait_for(pg, f"count(*) = 1 {OTHERS} AND wait_event = 'PgSleep'")
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert pg.execute(f"SELECT query {OTHERS} AND wait_event = 'PgSleep'").fetchall() == []
    assert traces(pg) == before


def test_ctrl_c_in_copy_leaves_nothing(purchases, start, pg, write):
    before, process = traces(pg), start("load", write("large.xml", "<a>" + "<b/>" * 3_000_000 + "</a>"))
    wait_for(pg, "count(*) = 1 FROM pg_stat_progress_copy WHERE tuples_processed > 0")
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert traces(pg) == before


@pytest.mark.parametrize("stage", ["sent", "answered"])
def test_a_client_goes_on_after_ctrl_c_at_any_exchange(purchases, db, pg, monkeypatch, caplog, stage):
    """As in a notebook. psycopg tidies up only after an interrupt that comes while it waits."""
    usual, left = psycopg.Connection.wait, count(0, -1)

    def interrupted(connection, exchange, *more, **options):
        if next(left) != 1:
            return usual(connection, exchange, *more, **options)
        if stage == "sent":
            next(exchange, None)
        else:
            usual(connection, exchange, *more, **options)
        raise KeyboardInterrupt

    monkeypatch.setattr(psycopg.Connection, "wait", interrupted)
    for moment in count(1):
        left = count(moment, -1)
        with suppress(KeyboardInterrupt):
            db.attach("purchases", name="copy", snapshot=True, force=True)
            break
        wait_for(pg, f"count(*) = 0 {OTHERS} AND state <> 'idle'")
    left = count(0, -1)
    assert moment > 20 and not caplog.records
    assert pg.execute("SELECT count(*) FROM xdm_main.copy").fetchone() == (20,)


def test_an_interrupt_that_skips_the_end_of_an_inner_transaction_stays_an_interrupt(dsn):
    with Connection.connect(dsn, autocommit=True) as connection:
        inner = connection.transaction()
        with pytest.raises(KeyboardInterrupt), connection.transaction():
            inner.__enter__()
            raise KeyboardInterrupt
        assert connection.closed


def test_only_the_work_of_a_dead_client_is_swept(endless, purchases, start, db, pg):
    work = "SELECT tablename FROM pg_tables WHERE schemaname = 'xdm__work' ORDER BY 1"
    process = start(*endless)
    wait_for(pg, BOTH_SEARCH)
    living = pg.execute(work).fetchall()
    counts(db)
    assert pg.execute(work).fetchall() == living != []
    backends = [pid for (pid,) in pg.execute(f"SELECT pid {OTHERS} AND state = 'active'")]
    process.kill()
    wait_for(pg, f"count(*) = 0 {OTHERS} AND pid = ANY (ARRAY{backends})")
    counts(db)
    assert pg.execute(work).fetchall() == []


def test_a_run_does_not_sweep_another_on_its_own_connection(purchases, dsn):
    session = Session(dsn, connections=1)
    with session.main, Runner(session, "xdm__work") as outer, Runner(session, "xdm__work") as inner:
        kept = outer.store(Step("kept", "SELECT 1"))
        inner.run(Step("other", "SELECT 2"))
        assert outer.fetch(Step("read", "TABLE {kept}", kept=kept)) == [(1,)]


def test_writes_during_a_run_are_not_seen(purchases, dsn, pg):
    def write(name, text):
        pg.execute("DELETE FROM purchases WHERE product = 'jam'; INSERT INTO purchases VALUES (11, 'tea')")

    with xdmsql.connect(dsn, on_step=write) as db:
        assert counts(db) == [10, 10, 10]
        assert counts(db) == [11]


def test_all_statements_of_a_transition_see_one_moment(purchases, dsn, pg):
    def write(name, text):
        pg.execute("INSERT INTO purchases SELECT max(receipt) + 1, unnest(ARRAY['tea', 'jam']) FROM purchases")

    with xdmsql.connect(dsn, on_step=write) as db:
        assert len({row["count"] for item in db.apply(TRANSITION) for row in item}) == 1
        assert len({row["count"] for item in db.refresh() for row in item}) == 1


def test_a_run_waits_for_a_truncate_and_reload(purchases, db, pg, superuser):
    with ThreadPoolExecutor() as pool:
        with pg.transaction():
            pg.execute("TRUNCATE purchases;" + FILL.format(3))
            running = pool.submit(counts, db)
            wait_for(superuser, f"count(*) = 1 {OTHERS} AND wait_event_type = 'Lock'")
        assert running.result(60) == [3, 3, 3]


def test_a_truncate_waits_only_for_the_reading(purchases, dsn, pg, superuser):
    def truncate(name, text):
        if not truncating:
            truncating.append(pool.submit(pg.execute, "TRUNCATE purchases"))
            wait_for(superuser, "count(*) = 1 FROM pg_locks WHERE NOT granted")
        if name == "search":
            truncating[0].result(60)

    truncating = []
    with ThreadPoolExecutor() as pool, xdmsql.connect(dsn, on_step=truncate) as db:
        assert counts(db) == [10, 10, 10]


def test_a_role_that_may_read_only_some_columns(db, dsn, pg, superuser):
    superuser.execute("CREATE TABLE purchases (receipt integer, product text, card text);" + FILL.format(10))
    superuser.execute("GRANT SELECT (receipt, product) ON purchases TO analyst")
    db.attach(query="SELECT receipt, product FROM purchases", name="allowed")
    assert counts(db, "allowed") == [10, 10, 10]

    # An attached query is tried before it is read, so a TRUNCATE can come only in the moment between the two.
    def read():
        with Runner(session, "xdm__work") as runner, runner.reading([Access([Sql("public.purchases")], False, str)]):
            pass

    session = Session(dsn, connections=1)
    with session.main, ThreadPoolExecutor() as pool:
        with superuser.transaction():
            superuser.execute("TRUNCATE purchases;" + FILL.format(3))
            running = pool.submit(read)
            wait_for(pg, f"count(*) = 1 {OTHERS} AND wait_event_type = 'Lock'")
        with pytest.raises(RunError, match="purchases was truncated"):
            running.result(60)
    assert counts(db, "allowed") == [3, 3, 3]


def test_a_run_that_waited_for_an_alter_table_does_not_round_the_new_type(purchases, db, pg, superuser):
    with ThreadPoolExecutor() as pool:
        with pg.transaction():
            pg.execute("ALTER TABLE purchases ALTER receipt TYPE numeric USING receipt / 10.0")
            running = pool.submit(counts, db)
            wait_for(superuser, f"count(*) = 1 {OTHERS} AND wait_event_type = 'Lock'")
        with pytest.raises(InputError, match="retyped receipt"):
            running.result(60)


@pytest.mark.parametrize(
    ("change", "message"),
    [("ALTER receipt TYPE numeric USING receipt / 10.0", "retyped receipt"), ("DROP product", "no longer works")],
)
def test_an_attached_query_notices_a_change_of_its_columns(purchases, db, pg, change, message):
    item = db.attach(query="SELECT receipt, product FROM purchases", name="asked")
    pg.execute(f"ALTER TABLE purchases {change}")
    for use in (item.rows, lambda: counts(db, "asked")):
        with pytest.raises(InputError, match=message):
            use()


def test_an_item_that_is_dropped_under_a_run_is_said_to_be(db, dsn, write):
    db.load(write("purchases.csv", "receipt,product\n1,tea\n"))
    with xdmsql.connect(dsn, on_step=lambda *_: "purchases" in db and db.drop("purchases")) as other:  # noqa: SIM117
        with pytest.raises(RunError, match="dropped in the meantime"):
            counts(other)
