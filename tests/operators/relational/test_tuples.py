"""FOIL's counts of tuples, against listing them."""

import random
from decimal import Decimal

from tests.operators.relational import naive
from xdmsql.compile.relational import atomsets
from xdmsql.compile.relational.atomsets import Atom
from xdmsql.compile.relational.learning.bindings import Bindings, Family
from xdmsql.compile.relational.relations import Key, RelationSchema, Source
from xdmsql.steps import Sql

BODY = [("has", "K", "A"), ("has", "K", "B"), ("sale", "C", "K", "_")]
NUMBERS = {name: number for number, name in enumerate("KABCD")}
CHOICES = (1, 2)
# The last argument of `sale` takes each of the choices.
LITERALS = [("has", "A", "D"), ("has", "A", "B"), ("sale", "C", "_", "#"), ("sale", "D", "A", "#")]


def atom(name, *terms):
    return Atom(name, tuple((f"c{at}", NUMBERS[term]) for at, term in enumerate(terms) if term in NUMBERS))


def different(literals, tables, start):
    return list({tuple(sorted(found.items())): found for found in naive.answers(literals, tables, start)}.values())


def test_tuples_are_counted_once_however_often_a_row_repeats(pg):
    draw = random.Random(1)
    tables = {
        "has": [(draw.randint(1, 5), draw.randint(1, 5)) for _ in range(25)],
        "sale": [(number, draw.randint(1, 4), draw.randint(1, 3)) for number in range(12)],
    }
    relations, sources = {}, {}
    for name, rows in tables.items():
        columns = [f"c{at}" for at in range(len(rows[0]))]
        relations[name] = RelationSchema(name, dict.fromkeys(columns, "integer"), ("c0",) * (name == "sale"))
        values = f"(SELECT * FROM (VALUES {str(rows)[1:-1]}) one ({', '.join(columns)}))"
        sources[name] = Source(values, dict(zip(columns, columns, strict=True)))
    examples = Sql("(SELECT k0 AS individual, k0, k0 < 3 AS positive FROM generate_series(1, 5) k0)")
    choices = [{"c2": atomsets.Test("=", Decimal(value))} for value in CHOICES]
    families = [Family(atom(*one), choices if "#" in one else ({},)) for one in LITERALS]
    body = tuple(atom(*one) for one in BODY)
    step = Bindings(Key("has", ("c0",)), relations, sources).extensions(body, examples, families)

    expected = []
    for number, literal in enumerate(LITERALS):
        for place, value in enumerate(CHOICES[: len(families[number].choices)]):
            filled = tuple(value if term == "#" else term for term in literal)
            ways = [
                [len(different([filled], tables, one)) for k in keys for one in different(BODY, tables, {"K": k})]
                for keys in ((1, 2), (3, 4, 5))
            ]
            expected.append(
                (number, place, *(sum(map(bool, own)) for own in ways), *map(sum, ways), max(map(max, ways)))
            )
    assert sorted(pg.execute(str(step.query())).fetchall()) == expected
