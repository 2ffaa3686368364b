"""Scoring spares most units the trimming of a text and the cast of a numeric, and predicts the same."""

import math
from decimal import Decimal

import pytest

from xdmsql.operators import known_parameters


def predictions(db, name, tests):
    """For each test, the ids of the rows that pass."""
    for number, test in enumerate(tests):
        db.apply(f"""
            <XDM><XDM-DATA-ITEM Name="{name}{number}"><CLASSIFICATION-TREE><CONDITION>{test}</CONDITION>
              <TRUE-BRANCH><CLASS Value="yes"/></TRUE-BRANCH><FALSE-BRANCH><CLASS Value="no"/></FALSE-BRANCH>
            </CLASSIFICATION-TREE></XDM-DATA-ITEM></XDM>""")
        scored = db.classify(f"{name}{number}", name)
        yield scored, [row["unit"] for row in scored.rows() if row["class"] == "yes"]


def test_common_categories_beside_padded_and_missing_ones(module_db, monkeypatch):
    monkeypatch.setattr(known_parameters, "_SAMPLE_FROM", -1000)
    module_db.sql("CREATE TABLE padded (id int PRIMARY KEY, v text)")
    module_db.sql(r"INSERT INTO padded VALUES (1, 'a'), (2, ' a'), (3, E'a\t'), (4, 'b'), (5, ''), (6, NULL), (7, ' ')")
    module_db.attach("padded")
    param, value = '<PARAM Name="v"/>', '<VALUE String="a"/>'
    tests = {
        f"<EQ>{param}{value}</EQ>": [1, 2, 3],
        f'<NEQ Missing="YES">{param}{value}</NEQ>': [4, 5, 6, 7],
        f"<IS-MISSING>{param}</IS-MISSING>": [5, 6, 7],
        f"<IS-PRESENT>{param}</IS-PRESENT>": [1, 2, 3, 4],
    }
    for (scored, passing), expected in zip(predictions(module_db, "padded", tests), tests.values(), strict=True):
        assert "common_texts" in [step.name for step in scored.steps] and passing == expected


@pytest.mark.parametrize("bound", [0.1, 0.3])
def test_a_numeric_compares_as_the_float_that_it_rounds_to(module_db, bound):
    name, halfway = f"near{int(bound * 10)}", Decimal(math.ulp(bound) / 2)
    module_db.sql(f"""
        CREATE TABLE {name} AS
        SELECT n + 5 AS id, CASE WHEN n < 5 THEN {Decimal(bound)} + n * {halfway:f} * 0.5 ELSE 'NaN' END AS v
        FROM generate_series(-4, 5) n""")
    module_db.attach(name)
    signs = {"LT": "<", "LEQ": "<=", "GT": ">", "GEQ": ">="}
    tests = [f'<{tag}><PARAM Name="v"/><VALUE Real="{bound}"/></{tag}>' for tag in signs]
    for (_, passing), sign in zip(predictions(module_db, name, tests), signs.values(), strict=True):
        as_floats = f"SELECT id FROM {name} WHERE v <> 'NaN' AND v::float8 {sign} {bound}::float8 ORDER BY id"
        assert passing == [row["id"] for row in module_db.sql(as_floats)]
