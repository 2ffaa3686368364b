"""No statement that is too large to plan reaches the server, and none is compiled."""

from contextlib import closing

import pytest

from xdmsql.errors import LimitError
from xdmsql.postgres.connection import execute, single
from xdmsql.postgres.runner import Runner
from xdmsql.postgres.session import Session
from xdmsql.steps import Sql, Step

OVERSIZED = {
    "2,001 unions": " UNION ALL ".join(["SELECT 'a'"] * 2002),
    "12,001 subqueries": "SELECT 'a' WHERE " + " OR ".join(["EXISTS (SELECT)"] * 12_000),
    "2,000,003 terms": "SELECT ARRAY[" + "1," * 1_999_998 + "1]",
}


@pytest.fixture(scope="module")
def session(module_dsn):
    with closing(Session(module_dsn(), 1)) as opened:
        yield opened


@pytest.mark.parametrize("size", OVERSIZED)
def test_an_oversized_step_is_refused_by_name(session, size):
    runner = Runner(session, "public")
    with pytest.raises(LimitError, match=f"The step wide was not run.* {size}, and the limit"):
        runner.fetch(Step("wide", OVERSIZED[size]))
    assert runner.fetch(Step("narrow", "SELECT 1")) == [(1,)]


def test_every_way_of_sending_has_the_bound(session):
    runner, step = Runner(session, "public"), Step("wide", OVERSIZED["2,001 unions"])
    for send in (runner.stream, runner.stream_text, lambda step: execute(session.main, step.query())):
        with pytest.raises(LimitError, match="2,001 unions"):
            list(send(step))


def test_constants_and_many_small_statements_are_not_refused(session):
    text = "it's a UNION; SELECT \\ \" " * 100_000
    assert Runner(session, "public").fetch(Step("long", "SELECT length({text})", text=text)) == [(len(text),)]
    assert single(session.main, Sql("SELECT 1 UNION SELECT 1;" * 2001)) == 1


def test_jit_is_off_outside_steps_and_the_users_own_in_their_sql(session, db, pg):
    assert single(session.main, Sql("SHOW jit")) == "off"
    ((default,),) = pg.execute("SHOW jit")
    assert db.sql("SELECT current_setting('jit') AS jit") == [{"jit": default}]
