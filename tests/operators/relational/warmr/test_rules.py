"""Relational rules and each form of mode against the naive evaluator, and searches that cannot succeed."""

from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import xdmsql
from tests.operators.relational import naive
from tests.operators.relational.warmr.test_oracles import SCHEMA, store, tables

pytestmark = pytest.mark.sql_heavy

HAS = "has(+person, -thing)"
ROWS = {name: [(1,) * len(columns)] for name, columns in SCHEMA.items()} | {
    "person": [(k,) for k in range(1, 9)],
    "has": [(k, x) for k in range(1, 8) for x in (k, k + 1)],
    "kind": [(x, 10 * x) for x in range(1, 9)],
}


def counts(db, modes, **options):
    found = db.mine_atomsets("world", key="person.k", count=1, mode=modes, **options)
    return {row["pattern"]: row["count"] for row in found}


@settings(max_examples=12)
@given(tables, st.sampled_from(["0", "0.5", "1"]), st.sampled_from([None, "1.5"]), st.booleans())
def test_rules_have_the_measures_of_their_definition(module_db, rows, confidence, lift, identity):
    keys = store(module_db, rows)
    options = {"key": "person.k", "count": 1, "mode": [HAS, "kind(+thing, #)"], "max_literals": 4, "identity": identity}

    def count(atoms):
        def differ(answer):
            return len({answer[name] for name in answer if name != "K"}) == len(answer) - 1

        return len(naive.covered(atoms, rows, keys, identity and differ))

    def measures(row):
        body, head = naive.parsed(row["body"], "P"), naive.parsed(row["head"], "P")
        alone = [*(("has", "K", variable) for variable in naive.variables_of(head)), *head]
        share = Fraction(count(body + head), count(body))
        return count(body + head), share, share / Fraction(count(alone), len(keys))

    every = module_db.mine_atomsets("world", confidence=0, **options).rows()
    expected = set()
    for row in every:
        both, share, gain = measures(row)
        assert (row["count"], row["confidence"], row["lift"]) == pytest.approx((both, float(share), float(gain))), row
        assert len(module_db.sql(row["sql"])) == both
        if share >= Fraction(confidence) and gain >= Fraction(lift or 0):
            expected.add((row["body"], row["head"]))
    kept = module_db.mine_atomsets("world", confidence=confidence, lift=lift, **options)
    assert sorted((row["body"], row["head"]) for row in kept) == sorted(expected)
    ends = [naive.parsed(f"{row['body']}, {row['head']}", "P") for row in every]
    for row in module_db.mine_atomsets("world", **options):
        assert row["size"] == 1 or any(naive.equivalent(naive.parsed(row["pattern"], "P"), e, identity) for e in ends)


@pytest.mark.parametrize(
    ("constant", "expected"),
    [
        (">= #", {">= 20": 7, ">= 40": 5, ">= 60": 3}),
        ("< #", {"< 20": 1, "< 40": 3, "< 60": 5}),
        ("#[10, 30, 99]", {"10": 1, "30": 2}),
        (">= #[75]", {">= 75": 1}),
        ("80", {"80": 1}),
    ],
)
def test_constants(module_db, constant, expected):
    store(module_db, ROWS)
    found = counts(module_db, [HAS, f"kind(+thing, {constant})"], max_literals=2)
    assert found == {"has(P, A)": 7} | {f"has(P, A), kind(A, {test})": count for test, count in expected.items()}


def test_max_uses_and_max_conditions_cut_the_search(module_db):
    store(module_db, ROWS)
    modes = [HAS, "kind(+thing, #)"]
    every = counts(module_db, modes, max_literals=4)
    single = {pattern: count for pattern, count in every.items() if pattern.count("kind") < 2}
    assert len(single) < len(every)
    assert counts(module_db, modes, max_conditions=1) == single
    assert counts(module_db, modes, max_conditions=2) == every
    (found,) = module_db.apply(
        f"""<MINE-RELATIONAL-RULE><SOURCE item="world"/><KEY relation="person" column="k"/>
        <BIAS><MODE>{HAS}</MODE><MODE max-uses="1">kind(+thing, #)</MODE></BIAS>
        <MEASURES><SUPPORT count="1"/></MEASURES><OUTPUT Name="once"/></MINE-RELATIONAL-RULE>"""
    )
    assert {row["pattern"]: row["count"] for row in found} == single


@pytest.mark.parametrize(
    ("mode", "error", "message"),
    [
        ("kind(+thng, #)", xdmsql.InputError, r"kind\(\+thng, #\) can never apply.*thing"),
        ("edge(+thing, +-thing)", xdmsql.LimitError, r"limit of 100 candidates.*edge\(\+thing, \+-thing\)"),
    ],
)
def test_the_mode_at_fault_is_named_with_its_line(module_db, write, mode, error, message):
    store(module_db, ROWS)
    statement = f"""<MINE-RELATIONAL-RULE><SOURCE item="world"/><KEY relation="person" column="k"/>
        <BIAS max-literals="30"><MODE>{HAS}</MODE>
        <MODE>{mode}</MODE></BIAS>
        <MEASURES><SUPPORT count="1"/></MEASURES><OUTPUT Name="none"/></MINE-RELATIONAL-RULE>"""
    with pytest.raises(error, match=rf"search.xml:3: .*{message}"):
        module_db.apply(write("search.xml", statement), limit=100)
