"""BACKGROUND against a fixpoint in Python."""

import random

import pytest

from tests.operators.relational import naive
from xdmsql.errors import LimitError

pytestmark = pytest.mark.sql_heavy

NODES = range(1, 8)


def fixpoint(start, grow):
    known = set(start)
    while new := grow(known) - known:
        known |= new
    return known


def graph(db, seed):
    """With a cycle, a repeated edge and a null."""
    draw = random.Random(seed)
    edges = [(1, 2, 1), (2, 1, 2), (1, 2, 1)]
    edges += [(draw.choice(NODES), draw.choice(NODES), draw.randint(1, 4)) for _ in range(6)]
    db.sql(
        "DROP SCHEMA IF EXISTS g CASCADE; CREATE SCHEMA g; CREATE TABLE g.node AS SELECT generate_series(1, 7) AS id;"
        "CREATE TABLE g.edge (a int, b smallint, w numeric);"
        f"INSERT INTO g.edge VALUES {', '.join(map(str, edges))}, (3, NULL, 1)"
    )
    db.attach(schema="g")
    return edges


def check(db, rules, expected):
    (counts,) = db.apply(naive.evaluation("g", "node", expected, naive.background(rules)))
    for row, (text, keys) in zip(counts.rows(), expected.items(), strict=True):
        assert (row["count"], sorted(found["id"] for found in db.sql(row["sql"]))) == (len(keys), sorted(keys)), text


@pytest.mark.parametrize("seed", range(3))
def test_recursion_and_negation_over_cyclic_data(module_db, seed):
    edges = graph(module_db, seed)
    reach = fixpoint({(a, b) for a, b, _ in edges}, lambda k: {(a, d) for a, b in k for c, d, _ in edges if b == c})
    parity = fixpoint({(1, 0)}, lambda k: {(b, 1 - odd) for n, odd in k for a, b, _ in edges if a == n})
    far = fixpoint({(1, 0)}, lambda k: {(b, d + w) for n, d in k for a, b, w in edges if a == n and d + w < 9})
    sums = fixpoint({3}, lambda k: {a + b for a in k for b in k if a + b < 8})
    rules = """
        stuck(X) :- node(X), not reach(X, X).
        reach(X, Y) :- edge(X, Y, _).
        reach(X, Z) :- reach(X, Y), edge(Y, Z, _).
        both(X, Z) :- both(X, Y), both(Y, Z).
        both(X, Y) :- edge(X, Y, _).
        odd(Y) :- even(X), edge(X, Y, _).
        even(Y) :- odd(X), edge(X, Y, _).
        even(1).
        far(1, 0).
        far(Y, E) :- far(X, D), edge(X, Y, W), E is D + W, E < 9.
        nearest(X, D) :- far(X, D), not (far(X, E), E < D).
        sum(3).
        sum(C) :- sum(A), sum(B), C is A + B, C < 8.
        ping(X, a) :- edge(X, 1, _).
        ping(X, b) :- pong(Y), edge(X, Y, _), pong(_).
        pong(X) :- ping(X, _).
    """
    check(
        module_db,
        rules,
        {
            "reach(K, K)": {a for a, b in reach if a == b},
            "reach(2, K)": {b for a, b in reach if a == 2},
            "both(2, K)": {b for a, b in reach if a == 2},
            "both(K, A), A > 4": {a for a, b in reach if b > 4},
            "stuck(K)": {n for n in NODES if (n, n) not in reach},
            "odd(K)": {n for n, odd in parity if odd},
            "even(K), not odd(K)": {n for n, odd in parity if (n, 1) not in parity},
            "far(K, >= 7)": {n for n, d in far if d >= 7},
            "far(K, _)": {n for n, _ in far},
            "nearest(K, D), D =< 3": {n for n, d in far if d <= 3},
            "sum(K)": sums,
            "pong(K)": {a for a, b in reach if b == 1},
        },
    )


def test_facts_and_arithmetic(module_db):
    graph(module_db, 0)
    rules = """
        colour(1, red). colour(2, 'Dark red'). colour(3, red).
        mixed(1). mixed(two).
        weight(1, 0.5). weight(2, 2).
        due(1, '2024-02-28'). due(2, 2024-03-05).
        half(X, H) :- node(X), H is X / 2.
        rest(X, R) :- node(X), R is -X mod 3.
        whole(X, Q) :- node(X), Q is (1 - X) // 2.
        gap(X, G) :- node(X), G = abs(max(X, 3) - min(X * 2, 7)).
        inverse(X, I) :- node(X), I is 1 / (X - 1).
        huge(X, H) :- node(X), H is X * 9223372036854775807.
    """
    check(
        module_db,
        rules,
        {
            "colour(K, red)": {1, 3},
            "colour(K, C), colour(J, C), J \\= K": {1, 3},
            "mixed(K)": {1},
            "weight(K, < 1)": {1},
            "due(K, D), D - '2024-02-27' > 2": {2},
            "due(K, D), not D > 2024-03-01": {1},
            "half(K, 1.5)": {3},
            "rest(K, 1)": {n for n in NODES if -n % 3 == 1},
            "whole(K, -1)": {3, 4},
            "gap(K, 1)": {n for n in NODES if abs(max(n, 3) - min(n * 2, 7)) == 1},
            "inverse(K, I), I >= 0.5": {2, 3},
            "huge(K, H), H > 1e19": set(NODES) - {1},
            "J is K + 5, node(J)": {1, 2},
        },
    )


@pytest.mark.parametrize(
    "rule",
    [
        "n(Y) :- n(X), Y is X + 1.",
        "n(Y) :- n(X), Y is X * X.",
        "n(Y) :- n(X), Y is X * 1.0001.",
        "n(Y) :- n(X), n(Z), Y is X + Z.",
        "n(Y) :- n(X), n(X), Y is X + 1.",
        "n(Y) :- n(X), edge(_, _, W), Y is X + W.",
        "m(Y) :- n(X), Y is X + 1. n(X) :- m(X).",
    ],
)
def test_recursion_that_cannot_end_is_stopped(module_db, rule):
    graph(module_db, 0)
    limit = 100_000 if rule.count("n(") > 2 and "m(" not in rule else None  # these take seconds to reach the default
    with pytest.raises(LimitError, match="may never end") as stopped:
        module_db.apply(naive.evaluation("g", "node", ["n(K)"], naive.background(f"n(2).\n{rule}")), limit=limit)
    assert stopped.value.place.line == 2
