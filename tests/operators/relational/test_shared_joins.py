"""Questions that lead through shared rows, against the plain join."""

import pytest

from xdmsql.compile.relational.learning.aggregates import passing_queries, read_question
from xdmsql.compile.relational.relations import Key, RelationSchema, Source
from xdmsql.language.prolog import Program

pytestmark = pytest.mark.sql_heavy

COLUMNS = {"result": ("id", "driver", "race", "points"), "standing": ("id", "race", "wins")}
RELATIONS = {name: RelationSchema(name, dict.fromkeys(own, "integer"), ("id",)) for name, own in COLUMNS.items()}
SOURCES = {name: Source(f"public.{name}", {column: column for column in own}) for name, own in COLUMNS.items()}
GOALS = "result(id: R, driver: D, race: A), result(driver: D, race: B, points: P), standing(race: B, wins: W)"
JOIN = "result own JOIN result other USING (driver) JOIN standing ON standing.race = other.race"
FORKED = f"{GOALS}, standing(race: A, wins: 1)", f"{JOIN} JOIN standing mine ON mine.race = own.race AND mine.wins = 1"
CYCLE = (
    f"{GOALS}, standing(race: A, wins: W)",
    f"{JOIN} JOIN standing mine ON (mine.race, mine.wins) = (own.race, standing.wins)",
)
TOTALS = {
    "count((": "count(*)",
    "sum(P, (": "sum(other.points)",
    "sum(W, (": "sum(standing.wins)",
    "sum(D, (": "sum(driver)",
    "mean(W, (": "avg(standing.wins)",
    "mean(P, (": "avg(other.points)",
    "min(P, (": "min(other.points)",
    "max(W, (": "max(standing.wins)",
}


@pytest.fixture(scope="module")
def db(module_db):
    module_db.sql(
        """
        CREATE TABLE public.result AS
        SELECT n AS id, nullif(hashint4(n) % 9, 0) AS driver, n % 23 AS race, nullif(hashint4(-n) % 7, 1) AS points
        FROM generate_series(1, 60) n;
        CREATE TABLE public.standing AS
        SELECT n AS id, hashint4(n) % 20 AS race, nullif(hashint4(-n) % 9, 2) AS wins FROM generate_series(1, 90) n
        """
    )
    return module_db


def passing(db, text):
    question = read_question(Program(text), RELATIONS, ["R"], "R")
    (query,) = passing_queries([question], Key("result", ("id",)), RELATIONS, SOURCES)
    return query, {row["id"] for row in db.sql(query)}


@pytest.mark.parametrize(("goals", "join"), [(GOALS, JOIN), FORKED, CYCLE], ids=["chain", "fork", "cycle"])
def test_the_answers_are_those_of_the_plain_join(db, goals, join):
    rows = f"FROM {join} WHERE num_nulls(own.race, other.points, standing.wins) = 0"
    query, found = passing(db, goals)
    assert found == {row["id"] for row in db.sql(f"SELECT own.id {rows}")}
    assert goals == CYCLE[0] or "GROUP BY" in query
    for opening, aggregate in TOTALS.items():
        values = {row["id"]: row["v"] for row in db.sql(f"SELECT own.id, {aggregate} AS v {rows} GROUP BY 1")}
        assert len(set(values.values())) > 1
        for bound in sorted(set(values.values()))[1::2]:
            assert passing(db, f"{opening}{goals})) >= {bound}")[1] == {n for n in values if values[n] >= bound}
