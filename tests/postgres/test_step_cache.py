"""Kept steps: what may be taken again, for how long, and by how many clients at once."""

import os
import signal
import time
from contextlib import closing, contextmanager, suppress
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest

import xdmsql
from xdmsql.postgres import step_cache, step_cache_register, workspace
from xdmsql.postgres.runner import SPLIT_WORK
from xdmsql.postgres.server import PrivateServer
from xdmsql.postgres.session import Session
from xdmsql.postgres.step_cache import KeepingRunner
from xdmsql.steps import Sql, Step, in_shard

pytestmark = pytest.mark.sql_heavy

SALES = Path(__file__).parents[2] / "examples/sales.csv"
# A path that leaves its row needs a table of nodes, which is kept.
NEIGHBOURS = {"item": "following-sibling::ROW[1]/@product", "group": "invoice", "count": 1, "top": 50}


@pytest.fixture
def rows(db, pg):
    """The table of a loaded item, with 14 rows."""
    db.load(SALES)
    return Sql(
        pg.execute(
            """SELECT '"xdm"."' || (layout #>> '{tables,0,source,table}') || '"' FROM xdm.item_versions"""
        ).fetchone()[0]
    )


@pytest.fixture
def running(dsn):
    @contextmanager
    def runner(megabytes=100):
        session = Session(dsn, connections=2)
        with closing(session), KeepingRunner(session, "xdm__work", None, str, megabytes) as one, one.keeping("xdm"):
            yield one

    return runner


def positions(rows, name="positions", padding=0):
    template = f"""
        SELECT position, {{name}} AS name FROM {{rows}}, generate_series(0, {{padding}})
        WHERE {in_shard("position")}
        """
    return Step(name, template, rows=rows, name=name, padding=padding).kept()


def total(runner, table):
    return runner.fetch(Step("total", "SELECT count(*) FROM {table} one", table=table))[0][0]


def work_tables(pg):
    query = (
        r"SELECT substring(tablename FROM 'run_\d+_\d+_(.*)') FROM pg_tables WHERE schemaname = 'xdm__work' ORDER BY 1"
    )
    return [name for (name,) in pg.execute(query) if name]


def reused(item):
    return [step.name for step in item.steps if step.name.endswith("(reused)")]


def test_tables_and_answers_are_taken_again_along_a_chain(rows, running):
    def chain(runner):
        table = runner.run(positions(rows).with_work(SPLIT_WORK))
        template = "SELECT sum(position), 0.1::float8, 'NaN'::float8, ARRAY['a', NULL], '\\x00'::bytea FROM {table} one"
        (again,) = runner.run_all([Step("again", "SELECT * FROM {table} one", table=table).kept()])
        return table, repr(runner.fetch_all([Step("sum", template, table=again).kept()]))

    with running() as first:
        made, answer = chain(first)
    with running() as second:
        taken, same = chain(second)
        assert (taken.code, taken.rows, taken.reused, made.reused) == (made.code, 14, True, False)
        assert same == answer == repr([[(Decimal(105), 0.1, float("nan"), ["a", None], b"\0")]])
        assert [one.name for one in second.records] == ["positions (reused)", "again (reused)", "sum (reused)"]
        second.drop(taken)
        assert total(second, taken) == 14


def test_another_release_takes_nothing(rows, running, monkeypatch):
    with running() as runner:
        runner.run(positions(rows))
    monkeypatch.setattr(step_cache, "release", lambda: "next")
    with running() as runner:
        assert not runner.run(positions(rows)).reused


def test_a_dump_holds_up_no_run(rows, running, pg, monkeypatch):
    with running() as runner:
        table = runner.run(positions(rows))
    with pg.transaction(), monkeypatch.context() as patch:
        pg.execute(f"LOCK {table} IN ACCESS SHARE MODE")
        droppings, tried = workspace._droppings, []
        patch.setattr(workspace, "_droppings", lambda tables: tried.extend(map(str, tables)) or droppings(tables))
        with running(megabytes=0) as evicting:
            evicting.run(positions(rows))
    assert str(table) not in tried and work_tables(pg) == ["positions"]
    with running() as later:
        later.run(positions(rows, "later"))
    assert work_tables(pg) == ["later"]


def test_what_could_change_or_not_be_read_back_is_not_kept(rows, running, pg):
    with running() as runner:
        for work in (0, SPLIT_WORK):  # in a temporary table, and in a shared one
            copy = runner.run(Step("copy", "TABLE {rows}", rows=rows).with_work(work))
            runner.run(Step("both", "SELECT 1 FROM {rows} one, {copy} other", rows=rows, copy=copy).kept())
        assert runner.fetch(Step("day", "SELECT date '2026-01-02' FROM {rows} one LIMIT 1", rows=rows).kept())
        with runner.reading([]):
            runner.run(positions(rows))
    assert work_tables(pg) == []


@pytest.mark.parametrize("failure", [KeyboardInterrupt, xdmsql.RunError])
def test_a_run_that_fails_keeps_nothing_and_loses_nothing(rows, running, pg, failure):
    with running() as runner:
        runner.run(positions(rows, "old"))
    with pytest.raises(failure), running() as runner:
        runner.run_all([positions(rows, "old"), positions(rows, "new")])
        raise failure("stop")
    assert work_tables(pg) == ["old"]


def test_the_least_recently_used_go_first(rows, running, pg, monkeypatch):
    def use(name, padding=3200, megabytes=5):  # about two megabytes
        with running(megabytes) as runner:
            runner.run(positions(rows, name, padding=padding))
        return work_tables(pg)

    assert [use(name) for name in "abac"] == [["a"], ["a", "b"], ["a", "b"], ["a", "c"]]
    with running(megabytes=5) as runner:
        huge = runner.run(positions(rows, "huge", padding=10_000))
        runner.run(Step("part", "SELECT * FROM {huge} one LIMIT 45000", huge=huge).kept())
    assert work_tables(pg) == ["a", "c"]
    monkeypatch.setattr(step_cache_register, "MOST_ENTRIES", 1)
    assert use("d", padding=0) == ["d"]
    assert use("d", padding=0, megabytes=0) == []


def test_a_table_stays_while_it_is_read_though_others_replace_or_evict_it(rows, running, pg):
    with running() as slow:
        slow.run(positions(rows))
        with running() as quick:
            quick.run(positions(rows))
        reading = running()
        reader = reading.__enter__()
        taken = reader.run(positions(rows))
    assert taken.reused and work_tables(pg) == ["positions"] * 2
    with running(megabytes=0) as evicting:
        evicting.run(positions(rows))
    assert total(reader, taken) == 14 and work_tables(pg) == ["positions"]
    reading.__exit__(None, None, None)
    with running() as late:
        assert not late.run(positions(rows)).reused
    assert work_tables(pg) == ["positions"]


def test_a_table_is_not_taken_under_the_lock_of_one_that_it_replaced(rows, running):
    with running() as reader:
        with running() as slow:
            slow.run(positions(rows))
            with running() as quick:
                quick.run(positions(rows))
            reader.run(positions(rows, "other"))
        assert not reader.run(positions(rows)).reused


def test_a_table_that_goes_after_the_register_is_read_is_made_again(rows, running, pg):
    with running() as first:
        made = first.run_all([positions(rows, name) for name in "ab"])
    with running() as second:
        second.run(positions(rows, "other"))
        pg.execute("DELETE FROM xdm__work.kept_steps WHERE name = 'a'")
        # As a dump without its rows would restore it.
        pg.execute(f"CREATE TABLE xdm__work.empty (LIKE {made[1]}); DROP TABLE {made[1]}")
        pg.execute(f"ALTER TABLE xdm__work.empty RENAME TO {made[1].name}")
        assert [total(second, second.run(positions(rows, name))) for name in "ab"] == [14, 14]
    assert work_tables(pg) == ["a", "b", "other"]


def test_it_is_explained_and_goes_with_its_item(cli, db, pg):
    db.load(SALES)
    db.load(SALES, name="other")
    first, _, second = (
        db.mine_itemsets(source, **NEIGHBOURS, name=name)
        for source, name in (("sales", "first"), ("other", "beside"), ("sales", "second"))
    )
    assert not reused(first) and "nodes (reused)" in reused(second) and first.rows() == second.rows() != []
    assert '-- Not run again: it was kept in "xdm__work".' in cli("explain", "second").out
    assert not reused(db.mine_itemsets("sales", **NEIGHBOURS, name="forced", force=True))
    assert work_tables(pg).count("nodes") == 2
    db.drop("sales", cascade=True)
    assert work_tables(pg).count("nodes") == 1
    db.drop("other", cascade=True)
    assert work_tables(pg) == pg.execute("TABLE xdm__work.kept_steps").fetchall() == []


def test_nothing_is_kept_of_live_tables_or_of_items_that_are_not_published(db, pg):
    db.load(SALES)
    pg.execute("CREATE TABLE live AS TABLE xdm_main.sales")
    db.attach("live")
    before = db.mine_itemsets("live", **NEIGHBOURS, name="before").rows()
    pg.execute("DELETE FROM live WHERE invoice = 1")
    assert db.mine_itemsets("live", **NEIGHBOURS, name="after").rows() != before
    selection = (
        '<SELECT-DATA><SOURCE select="//XDM-DATA-ITEM[@Name=\'sales\']/TABLE/ROW"/><OUTPUT Name="new"/></SELECT-DATA>'
    )
    mining = str(db.statement("itemsets", "sales", **NEIGHBOURS)).replace('item="sales"', 'item="new"')
    db.apply(
        f"<XDM-TRANSITION><XDM-STATEMENT>{selection}</XDM-STATEMENT><XDM-STATEMENT>{mining}</XDM-STATEMENT></XDM-TRANSITION>"
    )
    assert work_tables(pg) == []


def test_a_crash_empties_the_register_with_its_tables(tmp_path, monkeypatch):
    def is_emptied():
        with suppress(xdmsql.XdmError):
            return db.sql("TABLE xdm__work.kept_steps") == []

    tmp_path.chmod(0o700)
    monkeypatch.setenv("XDMSQL_HOME", str(tmp_path / "home"))
    server = PrivateServer()
    with xdmsql.connect() as db:
        db.load(SALES)
        first = db.mine_itemsets("sales", **NEIGHBOURS, name="first").rows()
        db.load(SALES, name="later")  # whose commit takes the register's creation to the disk
        with closing(psycopg.connect(server.dsn)) as victim:
            os.kill(victim.info.backend_pid, signal.SIGKILL)  # upon which the server recovers as from a power cut
        deadline = time.monotonic() + 60
        while not is_emptied():
            assert time.monotonic() < deadline
            time.sleep(0.02)
        second = db.mine_itemsets("sales", **NEIGHBOURS, name="second")
        assert not reused(second) and second.rows() == first
        with psycopg.connect(server.dsn) as pg:
            assert work_tables(pg).count("nodes") == 1
