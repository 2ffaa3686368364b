"""The runner chooses connections and kinds of table from the work of its steps."""

from contextlib import closing

import pytest
from psycopg.conninfo import make_conninfo

from xdmsql.postgres.runner import SPLIT_WORK, Runner
from xdmsql.postgres.session import Session
from xdmsql.steps import Relation, Sql, Step, in_shard, joined, sql, subquery

pytestmark = pytest.mark.sql_heavy


@pytest.fixture
def runner(dsn, pg):
    pg.execute("CREATE SCHEMA work")
    with closing(Session(dsn, connections=2)) as session, Runner(session, "work") as runner:
        yield runner


def numbers(count):
    return Step("numbers", "SELECT n FROM generate_series(1, {count}) n", count=count)


def with_backends(table):
    return Step("backends", f"SELECT n, pg_backend_pid() AS pid FROM {{table}} one WHERE {in_shard('n')}", table=table)


def rows_and_backends(runner, table):
    return runner.fetch(Step("count", "SELECT count(*), count(DISTINCT pid) FROM {table} one", table=table))[0]


def shared_tables(pg):
    return pg.execute("SELECT count(*) FROM pg_tables WHERE schemaname = 'work'").fetchone()[0]


def test_work_is_the_rows_of_each_input_once():
    small, large = Relation("small", rows=3), Relation("large", rows=40)
    both = joined(" UNION ALL ", [sql("TABLE {table}", table=table) for table in (small, large, small)])
    assert Step("union", "{both}", both=both).work == 43
    assert Step("nested", "TABLE {both}", both=subquery(both)).work == 43
    assert Step("counted", "TABLE {both}", both=subquery(both, rows=46)).work == 46
    assert Step("stated", "{both}", both=both).with_work(7).named("renamed").work == 7


def test_light_work_stays_on_one_connection_in_temporary_tables(runner, pg):
    table = runner.run(with_backends(runner.run(numbers(SPLIT_WORK - 1))))
    assert rows_and_backends(runner, table) == (SPLIT_WORK - 1, 1)
    assert runner.parts_for(SPLIT_WORK - 1) == 1
    assert not shared_tables(pg)


def test_heavy_work_is_split_although_its_input_was_temporary(runner):
    table = runner.run(with_backends(runner.run(numbers(SPLIT_WORK))))
    assert rows_and_backends(runner, table) == (SPLIT_WORK, 2)
    assert runner.parts_for(SPLIT_WORK) == 2


def test_a_moved_table_keeps_its_index_and_can_be_changed_and_dropped(runner, pg):
    table = runner.run(numbers(10))
    runner.fetch(Step("index", "CREATE UNIQUE INDEX ON {table} (n)", table=table))
    # SQL that is put together from strings has no inputs to go by.
    steps = [Step("backend", f"SELECT pg_backend_pid() FROM {table} LIMIT 1").with_work(SPLIT_WORK) for _ in range(2)]
    first, second = runner.fetch_all(steps)
    assert first != second
    runner.fetch(Step("more", "INSERT INTO {table} VALUES (10), (11) ON CONFLICT DO NOTHING", table=table))
    assert runner.fetch(Step("count", "SELECT count(*) FROM {table}", table=table)) == [(11,)]
    runner.drop(table)
    assert not shared_tables(pg)


def test_a_table_that_helpers_cannot_see_in_a_reading_is_read_whole(runner):
    earlier = runner.run(numbers(10))
    with runner.reading([]):
        inside = runner.run(numbers(10).with_work(SPLIT_WORK))
        live = Sql("(SELECT n FROM generate_series(1, 10) n)")
        made = [runner.run(with_backends(table).with_work(SPLIT_WORK)) for table in (earlier, inside, live)]
    assert [rows_and_backends(runner, table) for table in made] == [(10, 1), (10, 1), (10, 2)]
    assert rows_and_backends(runner, runner.run(with_backends(inside).with_work(SPLIT_WORK))) == (10, 2)


def test_rows_with_negative_numbers_are_dealt_out_too(runner):
    step = Step("signed", f"SELECT n FROM generate_series(-5, 5) n WHERE {in_shard('n')}")
    assert runner.run(step.with_work(SPLIT_WORK)).rows == 11


@pytest.mark.parametrize(("a_query", "in_all", "expected"), [(0, 8, 1), (2, 8, 3), (7, 8, 8), (7, 3, 4)])
def test_by_default_a_run_takes_as_many_processes_as_the_server_allows_one_query(dsn, a_query, in_all, expected):
    options = f"-c max_parallel_workers_per_gather={a_query} -c max_parallel_workers={in_all}"
    with closing(Session(make_conninfo(dsn, options=options), None)) as session, session.main.transaction():
        session.main.execute("SET LOCAL max_parallel_workers_per_gather = 0")  # as a step does
        assert session.connections == expected


def test_connections_are_opened_only_as_the_work_repays_them(dsn, pg):
    pg.execute("CREATE SCHEMA work")
    with closing(Session(dsn, connections=16)) as session, Runner(session, "work") as runner:
        table = runner.run(numbers(1000))
        with runner.reading([]):
            assert [runner.parts_for(SPLIT_WORK * times) for times in (1, 4, 1)] == [2, 4, 2]
        assert pg.execute("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()").fetchone() == (5,)
        assert rows_and_backends(runner, runner.run(with_backends(table).with_work(SPLIT_WORK * 16))) == (1000, 8)
        assert runner.parts_for(10**9) == 16
