"""Scoring spares most units trimming a text and trying each rule, and predicts the same."""

import math
import random
from decimal import Decimal

import pytest

from xdmsql.compile.classification import rule_masks
from xdmsql.operators.units import known_parameters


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
def test_a_numeric_compares_exactly(module_db, bound):
    name, halfway = f"near{int(bound * 10)}", Decimal(math.ulp(bound) / 2)
    module_db.sql(f"""
        CREATE TABLE {name} AS
        SELECT n + 5 AS id, CASE WHEN n < 5 THEN {Decimal(bound)} + n * {halfway:f} * 0.5 ELSE 'NaN' END AS v
        FROM generate_series(-4, 5) n""")
    module_db.attach(name)
    signs = {"LT": "<", "LEQ": "<=", "GT": ">", "GEQ": ">="}
    tests = [f'<{tag}><PARAM Name="v"/><VALUE Real="{bound}"/></{tag}>' for tag in signs]
    for (_, passing), sign in zip(predictions(module_db, name, tests), signs.values(), strict=True):
        in_sql = f"SELECT id FROM {name} WHERE v <> 'NaN' AND v {sign} {bound} ORDER BY id"
        assert passing == [row["id"] for row in module_db.sql(in_sql)]


def test_a_long_list_of_rules_decides_as_when_they_are_tried_in_turn(module_db, table, monkeypatch):
    draw = random.Random(0)

    def test():
        name, kind, values = draw.choice([("n", "Integer", "1234"), ("m", "Real", "123"), ("c", "String", "abc")])
        tags = ["IN", "NOT-IN", "EQ", "NEQ", *["LT", "LEQ", "GT", "GEQ"] * (name != "c"), "IS-MISSING", "IS-PRESENT"]
        tag = draw.choice(tags)
        if tag.startswith("IS-"):
            return f'<{tag}><PARAM Name="{name}" Type="{kind}"/></{tag}>'
        listed = "".join(f'<VALUE {kind}="{one}"/>' for one in draw.sample(values, 1 + tag.endswith("IN")))
        return f'<{tag} Missing="{draw.choice(["YES", "NO"])}"><PARAM Name="{name}"/>{listed}</{tag}>'

    bodies = (f"<CONDITION><AND>{''.join(test() for _ in range(5))}</AND></CONDITION>" for _ in range(101))
    rules = "".join(f'<RULE>{body}<CLASS Value="a"/></RULE>' for body in (*bodies, ""))
    module_db.apply(
        f'<XDM><XDM-DATA-ITEM Name="long"><CLASSIFICATION-RULES>{rules}</CLASSIFICATION-RULES></XDM-DATA-ITEM></XDM>'
    )
    numbers = [None, 0, 1, 1.5, 2, 3, 4, 5]
    item = table([{"n": n, "m": m, "c": c} for n in numbers for m in numbers for c in [None, *"abcd"]])
    scored = module_db.classify("long", item)
    decided = [row["rule"] for row in scored.rows()]
    assert "position(B'1'" in scored.steps[-1].sql and len(set(decided)) > 20
    monkeypatch.setattr(rule_masks, "_MOST_WORK", 0)
    assert decided == [row["rule"] for row in module_db.classify("long", item, force=True).rows()]
