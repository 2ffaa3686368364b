"""Wrong atomsets and background get an error with their line, and never one from the server."""

import random

import pytest

from tests.operators.relational import naive
from xdmsql.errors import InputError, LimitError


@pytest.fixture(scope="module")
def db(module_db):
    module_db.sql("""
        CREATE SCHEMA rail; CREATE TABLE rail.train (id int PRIMARY KEY, day date, seen timestamptz, speed real);
        CREATE TABLE rail.car (id int PRIMARY KEY, train int REFERENCES rail.train, roof text);
        INSERT INTO rail.train VALUES (1, '2024-01-01', '2024-01-01', 0.5), (2, NULL, NULL, 0);
        INSERT INTO rail.car VALUES (1, 1, 'flat'), (2, 1, NULL)
    """)
    module_db.attach(schema="rail")
    return module_db


DOUBLING = ", ".join(f"A{n + 1} is A{n} + A{n}" for n in range(45))
WRONG_BODIES = [
    ("cars(_, K, _)", "no relation cars.*Did you mean car"),
    ("car(train: K, rof: flat)", "no column rof.*Did you mean roof"),
    ("car(_, K)", "takes 3 arguments"),
    ("car(_, train: K, _)", "takes 3 arguments"),
    ("car(':'(K))", "takes 3 arguments"),
    ("car(_, K, _), X > 1", "X is unsafe"),
    ("car(_, K, _), not car(C, _, flat), not car(C, K, _)", "C is unsafe"),
    ("car(_, K, _); train(id: K)", "write two clauses"),
    ("car(_, K, _) car(_, K, _)", "must come"),
    ("car(_, K, 'flat)", "never closed"),
    ("car(_, K, '\\xd800\\')", "no character"),
    ("car(_, K, '\\x0\\')", "no character"),
    ("car(_, K, $roof)", "--set NAME=VALUE"),
    ("car(_, K, f(x))", "An argument of car"),
    ("car(one, K, _)", "holds a number"),
    ("car(nan, K, _)", "holds a number"),
    ("car(sNaN, K, _)", "holds a number"),
    ("car('1e999999', K, _)", "holds a number"),
    ("train(id: K, speed: 1e300)", "holds a number"),
    ("train(id: K, day: soon)", "holds a date"),
    ("train(id: K, day: D), D - 2024-02-30 > 1", "holds a date"),
    ("train(id: K, day: D), D + 1 > 2", "needs numbers"),
    ("car(_, K, R), R > 3", "holds text"),
    ("car(C, K, R), R > C", "cannot order"),
    ("car(C, K, _), sqrt(C) > 1", "sqrt is no arithmetic"),
    (f"car(C, K, _), A0 is 1, {DOUBLING}, C < A45", "too long"),
    ("car(C, K, _), C" + " mod C" * 5 + " < " + "2 mod (" * 40 + "C" + ")" * 40, "too long"),
    ("(" + ", ".join(["car(_, K, _)"] * 51) + ")", "more than 50 literals"),
]


@pytest.mark.parametrize(("body", "message"), WRONG_BODIES, ids=range(len(WRONG_BODIES)))
def test_a_wrong_body_is_refused_in_an_atomset_and_in_a_rule(db, body, message):
    for statement in (
        naive.evaluation("rail", "train", [f"\n\n{body}"], "\n"),
        naive.evaluation("rail", "train", ["p(K)"], "\n", naive.background(f"q(1).\n\np(K) :- {body}.")),
    ):
        with pytest.raises(InputError, match=message) as refused:
            db.apply(statement)
        assert refused.value.place.line == 4


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("p(K, X) :- car(_, K, _).", "earlier clause"),
        ("r(K, X) :- car(_, K, _).", "X is unsafe"),
        ("r(K) :- not car(_, K, _).", "K is unsafe"),
        ("r(_).", "_ is unsafe"),
        ("r(K) :- train(id: K), not r(K).", "not stratified"),
        ("r(K) :- train(id: K), not s(K). s(K) :- r(K).", "not stratified"),
        ("p(K) :- p(K), not (car(_, K, _), not p(K)).", "not stratified"),
        ("r(K) :- r(K).", "can never hold"),
        ("car(1, 2, flat).", "is a relation already"),
        ("3 :- p(1).", "starts with a predicate"),
        ("r([1]).", "no arithmetic"),
        ("r(X) :- car(_, _, R), X is R + 1.", "needs numbers"),
        ("r(K) :- p(K)", "text ends"),
    ],
)
def test_a_wrong_rule_is_refused(db, rules, message):
    with pytest.raises(InputError, match=message) as refused:
        db.apply(naive.evaluation("rail", "train", ["p(K)"], naive.background(f"p(1).\n{rules}")))
    assert refused.value.place.line == 2


def test_a_wrong_key_is_refused(db):
    with pytest.raises(InputError, match="Did you mean train"):
        db.apply(naive.evaluation("rail", "trains", ["car(_, K, _)"]))
    for variable in ("k", "K,J", "K,K"):
        with pytest.raises(InputError, match="KEY must say"):
            db.apply(naive.evaluation("rail", "train", ["car(_, K, _)"], variable=variable))
    with pytest.raises(InputError, match="does not use K"):
        db.apply(naive.evaluation("rail", "train", ["car(_, T, _)"]))


def test_any_mix_of_types_is_counted_or_refused(db):
    draw = random.Random(1)
    values = [*"KKDSVVRC", "1", "0.5", "1e400", "1e-400", "flat", "2024-01-01", "'2024-01-01T10:00'"]

    def value():
        if draw.random() < 0.7:
            return draw.choice(values)
        return f"({value()} {draw.choice(['+', '-', '*', '/', '//', 'mod'])} {value()})"

    outcomes = set()
    for _ in range(80):
        test = f"{draw.choice(['', 'not '])}{value()} {draw.choice(['=', '<', '>=', '<>'])} {value()}"
        try:
            (counts,) = db.apply(naive.evaluation("rail", "train", [f"train(K, D, S, V), car(C, K, R), {test}"]))
        except (InputError, LimitError) as error:
            assert error.place and not error.__cause__, test
            outcomes.add("refused")
        else:
            (row,) = counts.rows()
            assert len(db.sql(row["sql"])) == row["count"], test
            outcomes.add(row["count"])
    assert outcomes == {"refused", 0, 1}
