"""The coverage engine on keyed tables, in many statements and on two connections."""

import math
import random

import pytest

import xdmsql
from tests.operators.relational import naive
from xdmsql.operators.relational import coverage_engine

pytestmark = pytest.mark.sql_heavy

SCHEMA = """
    CREATE SCHEMA graph;
    CREATE TABLE graph.person (k int PRIMARY KEY, age int);
    CREATE TABLE graph.node (k int, x text PRIMARY KEY, colour text, weight numeric);
    CREATE TABLE graph.arc (k int, x text, y text, label int, PRIMARY KEY (x, y));
"""


def random_graphs(draw):
    people = [(k, draw.choice([None, 20, 30, 40])) for k in range(150)]
    nodes = [
        (k, f"n{k}_{n}", draw.choice([None, "red", "blue"]), draw.choice([None, 1, 2, 3]))
        for k in range(150)
        for n in range(draw.randint(0, 3))
    ]
    arcs = [(k, x, y, draw.randint(1, 2)) for k, x, *_ in nodes for o, y, *_ in nodes if o == k and draw.random() < 0.5]
    return {"person": people, "node": nodes, "arc": arcs}


def random_atomset(draw):
    names, literals = ["A"], [("node", "K", "A", draw.choice(["_", "red", "blue"]), "W")]
    for _ in range(draw.randint(0, 3)):
        ends = [draw.choice(names), draw.choice([*names, "ABCD"[len(names)]])]
        names = list(dict.fromkeys([*names, *ends]))
        draw.shuffle(ends)
        literals.append(("arc", "K", *ends, draw.choice(["_", 1, 2])))
    extras = [
        ("node", "_", draw.choice(names), draw.choice(["red", "blue"]), "_"),
        ("not", ("node", "K", draw.choice(names), "red", "_")),
        ("not", ("person", "K", 30)),
        ("\\=", names[0], names[-1]),
        (draw.choice(["<", ">="]), "W", 2),
        ("person", "K", "Age"),
    ]
    return literals + [extra for extra in extras if draw.random() < 0.3]


def random_ring(draw):
    """Of up to six arcs, perhaps with a chord, and with conditions on nodes that no one arc has."""
    names, owner = "ABCDEF"[: draw.randint(3, 6)], draw.choice(["K", "_"])
    pairs = [*zip(names, names[1:] + "A", strict=True), *[draw.sample(names, 2)] * draw.randint(0, 1)]
    arcs = [("arc", owner if at else "K", *draw.sample(p, 2), draw.choice(["_", "_", 1])) for at, p in enumerate(pairs)]
    extras = [
        ("node", "_", draw.choice(names), "red", "_"),
        (draw.choice(["\\=", "<"]), *draw.sample(names, 2)),
        ("not", ("arc", "_", *draw.sample(names, 2), "_")),
    ]
    weighed = [("node", "_", "A", "_", "V"), ("node", "_", "C", "_", "W"), ("<", "V", "W")]
    return arcs + weighed * draw.randint(0, 1) + [extra for extra in extras if draw.random() < 0.5]


@pytest.mark.parametrize("split", [False, True])
def test_many_atomsets_over_many_individuals(db, pg, monkeypatch, split):
    monkeypatch.setattr(coverage_engine, "_PARTS_A_STATEMENT", 70)
    monkeypatch.setattr("xdmsql.postgres.runner.SPLIT_WORK", 0 if split else math.inf)
    draw = random.Random(split)
    tables, atomsets = random_graphs(draw), [random_atomset(draw) for _ in range(220)]
    atomsets += (random_ring(draw) for _ in range(30))
    pg.execute(SCHEMA)
    for name, rows in tables.items():
        pg.cursor().executemany(f"INSERT INTO graph.{name} VALUES ({', '.join(['%s'] * len(rows[0]))})", rows)
    db.attach(schema="graph")
    (counts,) = db.apply(naive.evaluation("graph", "person", map(naive.written, atomsets)))
    own_rows = {k: {name: [row for row in rows if row[0] == k] for name, rows in tables.items()} for k in range(150)}
    expected = [sum(len(naive.covered(atomset, own_rows[k], [k])) for k in range(150)) for atomset in atomsets]
    assert [row["count"] for row in counts] == expected
    assert len(counts.steps) < len(atomsets) / 4


def test_independent_parts_are_never_multiplied(db, pg):
    pg.execute("CREATE TABLE visit AS SELECT 1 AS k, n FROM generate_series(1, 20000) n")
    db.attach("visit")
    (counts,) = db.apply(naive.evaluation("visit", "visit.k", ["visit(K, A), visit(K, B), visit(K, C), A > 5, B > 6"]))
    assert counts.rows()[0]["count"] == 1


def test_a_join_that_explodes_is_stopped(db, pg):
    pg.execute("CREATE TABLE visit AS SELECT 1 AS k, n FROM generate_series(1, 2000) n")
    db.attach("visit")
    atomset = "visit(K, A), visit(K, B), visit(K, C), A < B, B < C"
    with pytest.raises(xdmsql.LimitError, match="Joining the atoms of visit"):
        db.apply(naive.evaluation("visit", "visit.k", [atomset]), limit=1000)


def test_a_primary_key_is_relied_on_only_while_it_holds(db, pg):
    pg.execute("CREATE TABLE base (k int PRIMARY KEY, v int); CREATE TABLE heir () INHERITS (base)")
    pg.execute("INSERT INTO base VALUES (1, 1); INSERT INTO heir VALUES (1, 2)")
    db.attach("base")
    assert db.apply(naive.evaluation("base", "base.k", ["base(K, 1), base(K, 2)"]))[0].rows()[0]["count"] == 1
    pg.execute("CREATE TABLE keyed (k int PRIMARY KEY, v int)")
    db.attach("keyed")
    pg.execute("ALTER TABLE keyed DROP CONSTRAINT keyed_pkey")
    with pytest.raises(xdmsql.InputError, match="lost the primary key"):
        db.apply(naive.evaluation("keyed", "keyed", ["keyed(K, 1)"]))
