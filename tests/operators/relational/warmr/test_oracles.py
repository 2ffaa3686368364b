"""The coverage engine and WARMR against a naive evaluator and enumerator, and against published figures."""

from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.operators.relational import naive

pytestmark = pytest.mark.sql_heavy

SCHEMA = {"person": ("k",), "has": ("k", "x"), "link": ("k", "x", "y"), "kind": ("x", "c"), "edge": ("x", "y")}

number = st.one_of(st.integers(1, 3), st.integers(1, 3), st.integers(1, 4), st.none())
tables = st.fixed_dictionaries(
    {name: st.lists(st.tuples(*[number] * len(columns)), min_size=2, max_size=9) for name, columns in SCHEMA.items()}
)


def store(db, rows):
    script = ["DROP SCHEMA IF EXISTS world CASCADE", "CREATE SCHEMA world"]
    for name, columns in SCHEMA.items():
        values = ", ".join(str(list(row)).replace("[", "(").replace("]", ")") for row in rows[name])
        script.append(f"CREATE TABLE world.{name} ({', '.join(f'{column} int' for column in columns)})")
        script.append(f"INSERT INTO world.{name} VALUES {values.replace('None', 'NULL')}")
    db.sql("; ".join(script))
    db.attach(schema="world")
    return {key for (key,) in rows["person"] if key is not None}


@st.composite
def conjunctions(draw, outer=("K",), own="ABCD", depth=0):
    terms = st.sampled_from([*outer, *own, *own, "_", 1, 2])
    relations = draw(st.lists(st.sampled_from(list(SCHEMA)), min_size=0 if outer[1:] else 1, max_size=4 - depth))
    literals = [(name, *(draw(terms) for _ in SCHEMA[name])) for name in relations]
    bound = tuple(dict.fromkeys([*outer, *naive.variables_of(literals)]))
    for _ in range(draw(st.integers(0 if literals else 1, 2))):
        left, right = draw(st.sampled_from(bound)), draw(st.sampled_from([*bound, 2, 3]))
        literals.append((draw(st.sampled_from(list(naive.COMPARE))), left, right))
    for number in range(draw(st.integers(0, 2 - depth))):
        literals.append(("not", *draw(conjunctions(bound, [f"{own[0]}{number}", f"{own[1]}{number}"], depth + 1))))
    return literals


@settings(max_examples=25)
@given(tables, st.lists(conjunctions().filter(lambda found: "K" in naive.written(found)), min_size=4, max_size=12))
def test_counts_and_queries_agree_with_trying_every_row(module_db, rows, atomsets):
    keys = store(module_db, rows)
    (counts,) = module_db.apply(naive.evaluation("world", "person.k", map(naive.written, atomsets)))
    listed = counts.rows()
    queries = (f"ARRAY(SELECT k FROM ({row['sql']}) found) AS q{row['id']}" for row in listed)
    # On tables without statistics, PostgreSQL would take far longer to compile these than to run them.
    (answers,) = module_db.sql(f"SET jit = off; SELECT {', '.join(queries)}")
    for atomset, row, answer in zip(atomsets, listed, answers.values(), strict=True):
        expected = naive.covered(atomset, rows, keys)
        assert row["count"] == len(expected), row["pattern"]
        assert sorted(answer) == sorted(expected), row["sql"]
    assert {found["k"] for found in counts.why(len(atomsets))} == expected


MODES = {
    "has(+person, -thing)": ("has", "K", "-"),
    "has(+person, +-thing)": ("has", "K", "+-"),
    "link(+person, +thing, -thing)": ("link", "K", "+", "-"),
    "link(+person, +thing, +thing)": ("link", "K", "+", "+"),
    "edge(+thing, +-thing)": ("edge", "+", "+-"),
    "kind(+thing, #)": ("kind", "+", "#"),
}


def enumerated(modes, size):
    """Every sequence of atoms that the modes allow, however redundant."""
    level = [()]
    for _ in range(size):
        grown = set()
        for atoms in level:
            known = naive.variables_of(atoms)
            new = [f"V{len(known)}"]
            options = {"K": ["K"], "-": new, "+": known, "+-": known + new, "#": [1, 2, 3, 4]}
            for name, *signs in modes:
                added = ((name, *terms) for terms in product(*(options[sign] for sign in signs)))
                grown.update((*atoms, atom) for atom in added if atom not in atoms)
        level = list({frozenset(atoms): atoms for atoms in sorted(grown, key=str)}.values())
        yield from level


@settings(max_examples=20)
@given(tables, st.sets(st.sampled_from(list(MODES)[1:]), min_size=1, max_size=3), st.integers(1, 2), st.booleans())
def test_warmr_finds_each_frequent_class_once(module_db, rows, chosen, least, identity):
    keys, modes, size = store(module_db, rows), [next(iter(MODES)), *sorted(chosen)], 3 + (len(chosen) < 3)

    def differ(answer):
        things = [value for name, value in answer.items() if name != "K"]
        return not identity or len(set(things)) == len(things)

    expected = []
    for atoms in enumerated([MODES[mode] for mode in modes], size):
        count = len(naive.covered(atoms, rows, keys, differ))
        if count >= least and not any(n == count and naive.equivalent(atoms, o, identity) for o, n in expected):
            expected.append((atoms, count))
    found = module_db.mine_atomsets(
        "world", key="person.k", count=least, mode=modes, max_literals=size, identity=identity
    )
    naive.assert_same_patterns([(naive.parsed(row["pattern"], "P"), row["count"]) for row in found], expected, identity)


BONGARD = [
    *(f"{shape}(+picture, +-object)" for shape in ("triangle", "square", "circle")),
    "inside(+picture, +object, +-object)",
    "config(+picture, +object, #)",
]


@pytest.mark.parametrize(("listing", "size"), [("warmr_complete.csv", 44), ("warmr_object_identity.csv", 49)])
def test_bongard(db, shared, listing, size):
    folder, identity = shared / "data/relational/bongard", "identity" in listing
    naive.attach_folder(db, folder)
    found = db.mine_atomsets("bongard", key="picture", support=0.2, mode=BONGARD, max_literals=7, identity=identity)
    expected = [(naive.parsed(row["query"], "P"), int(row["support"])) for row in naive.listed_in(folder / listing)]
    assert len(found) == len(expected) == size
    naive.assert_same_patterns([(naive.parsed(row["pattern"], "P"), row["count"]) for row in found], expected, identity)
    assert all(len(db.sql(row["sql"])) == row["count"] for row in found)


def test_machines_from_prolog_facts(db, shared):
    db.load(shared / "data/relational/machines/facts.pl", name="machines")
    modes = ["worn(+machine, +-part)", "replaceable(+part)", "not_replaceable(+part)"]
    found = db.mine_atomsets("machines", key="machine", support=0.01, mode=modes, max_literals=25)
    assert [(row["size"], row["count"]) for row in found] == [(1, 12), (2, 10), (2, 6), (4, 4)]
    assert [len(db.sql(row["sql"])) for row in found] == [12, 10, 6, 4]


def test_all_coverage_counts_of_mutagenesis(db, shared):
    folder = shared / "data/relational/mutagenesis"
    naive.attach_folder(db, folder)
    expected = naive.listed_in(folder / "coverage.csv")
    without_charge = '<BIAS><IGNORE column="atom.charge"/></BIAS>'
    queries = (row["query"] for row in expected)
    (counts,) = db.apply(naive.evaluation("mutagenesis", "molecule", queries, without_charge, variable="M"))
    assert [row["count"] for row in counts] == [int(row["molecules"]) for row in expected]
    assert len(counts.steps) < 30


def test_chinook_needs_no_bias(db, shared):
    naive.attach_folder(db, shared / "data/relational/chinook")
    patterns = db.mine_atomsets("chinook", key="customer", support=0.3)
    jazz = [row for row in patterns if row["reading"].endswith("genre's name is Jazz") and row["size"] == 4]
    assert [row["count"] for row in jazz] == [32]
    assert len(patterns.why(jazz[0]["id"])) == 32
    assert max(row["count"] for row in patterns) < 59
    assert all(len(db.sql(row["sql"])) == row["count"] for row in patterns.rows()[::25])
