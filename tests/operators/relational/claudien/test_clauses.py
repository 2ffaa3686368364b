"""MINE-CLAUSES, against brute force and on planted constraints."""

import random
import re
from itertools import combinations, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import xdmsql

pytestmark = pytest.mark.sql_heavy

PROPERTIES = ("p", "q", "s")
LITERALS = ("u", "has", *PROPERTIES)
MODES = ["u(+k)", "has(+k, -part)", *(f"{name}(+part)" for name in PROPERTIES)]
PARTS = [frozenset(chosen) for size in range(4) for chosen in combinations(PROPERTIES, size)]
# A clause has one variable for a part, so one part is enough to refute it.
WORLDS = list(product((False, True), [[], *([part] for part in PARTS)]))


def bindings(body, individual):
    """The literals that hold, for each way in which the body does."""
    is_u, parts = individual
    about = {*["u"] * is_u, *["has"] * bool(parts)}
    return [true for true in ([about | part for part in parts] if "has" in body else [about]) if body <= true]


def holds(clause, individual):
    return all(clause[1] & true for true in bindings(clause[0], individual))


def follows(clause, theory):
    return all(holds(clause, world) for world in WORLDS if all(holds(other, world) for other in theory))


def every_clause():
    for body in (set(chosen) for size in range(4) for chosen in combinations(LITERALS, size)):
        usable = set(LITERALS if "has" in body else ("u", "has"))
        if body <= usable:
            yield from ((body, set(head)) for size in range(3) for head in combinations(usable - body, size))


def mined(db, individuals, **arguments):
    db.sql("DROP SCHEMA IF EXISTS world CASCADE; CREATE SCHEMA world")
    parts = [(k, 10 * k + n, part) for k, (_, own) in enumerate(individuals) for n, part in enumerate(own)]
    rows = {
        "k (id int)": [f"({k})" for k in range(len(individuals))],
        "u (k int)": [f"({k})" for k, (is_u, _) in enumerate(individuals) if is_u],
        "has (k int, part int)": [f"({k}, {number})" for k, number, _ in parts],
        **{f"{name} (part int)": [f"({number})" for _, number, part in parts if name in part] for name in PROPERTIES},
    }
    for table, own in rows.items():
        db.sql(
            f"CREATE TABLE world.{table}" + f"; INSERT INTO world.{table.split()[0]} VALUES {','.join(own)}" * bool(own)
        )
    db.attach(schema="world")
    modes = "".join(f'<MODE max-uses="1">{mode}</MODE>' for mode in MODES)
    (found,) = db.apply(
        f'<MINE-CLAUSES><SOURCE item="world"/><KEY relation="k"/><BIAS max-literals="3">{modes}</BIAS><MEASURES>'
        f'<SUPPORT count="1"/><CONFIDENCE threshold="{arguments.get("confidence", 1)}"/></MEASURES>'
        '<OUTPUT Name="found"/></MINE-CLAUSES>'
    )
    sides = (row["clause"].split(":-")[::-1] for row in found)
    return [tuple(set(re.findall(r"(\w+)\(", side)) for side in both) for both in sides], found.rows()


individuals = st.lists(st.tuples(st.booleans(), st.lists(st.sampled_from(PARTS), max_size=3)), min_size=1, max_size=6)


@settings(max_examples=10)
@given(individuals)
def test_the_clauses_hold_imply_all_that_do_and_not_each_other(module_db, data):
    theory, rows = mined(module_db, data)
    denials = [({"u"}, set()), ({"has"}, set()), *(({"has", name}, set()) for name in PROPERTIES)]
    of_empty_tables = [denial for denial in denials if all(holds(denial, one) for one in data)]
    assert not any(denial in theory for denial in of_empty_tables)
    for clause in every_clause():
        assert follows(clause, theory + of_empty_tables) == all(holds(clause, one) for one in data), clause
    for at, (clause, row) in enumerate(zip(theory, rows, strict=True)):
        assert not follows(clause, theory[:at] + theory[at + 1 :]), clause
        assert not clause[1] or row["count"] == sum(bool(bindings(clause[0], one)) for one in data)


@settings(max_examples=5)
@given(individuals)
def test_near_clauses_count_and_list_their_violations(module_db, data):
    for clause, row in zip(*mined(module_db, data, confidence=0.6), strict=True):
        violating = {k for k, one in enumerate(data) if not holds(clause, one)}
        assert {found["id"] for found in module_db.sql(row["sql"])} == violating
        assert row["violations"] == len(violating) <= 0.4 * row["count"]


@pytest.fixture(scope="module")
def shop(module_db):
    """Express orders are paid by card, but for order 7. An order is paid by card or cash, and no minor is insured."""
    draw, people, orders = random.Random(3), [], []
    for person in range(80):
        is_minor = draw.random() < 0.3
        people.append(f"({person}, '{'minor' if is_minor else 'adult'}')")
        for _ in range(3):
            speed = "express" if len(orders) == 7 else draw.choice(["express", "slow"])
            payment = "cash" if len(orders) == 7 else "card" if speed == "express" else draw.choice(["card", "cash"])
            orders.append(f"({len(orders)}, {person}, '{speed}', '{payment}')")
    module_db.sql(
        f"""
        CREATE SCHEMA shop;
        CREATE TABLE shop.person (id int PRIMARY KEY, age text);
        CREATE TABLE shop.policy (person int PRIMARY KEY REFERENCES shop.person);
        CREATE TABLE shop.orders (id int PRIMARY KEY, person int REFERENCES shop.person, speed text, payment text);
        INSERT INTO shop.person VALUES {", ".join(people)};
        INSERT INTO shop.orders VALUES {", ".join(orders)};
        INSERT INTO shop.policy SELECT id FROM shop.person WHERE age = 'adult' AND id % 2 = 0
        """
    )
    module_db.attach(schema="shop")
    return module_db


def test_planted_constraints_are_found_from_the_keys_alone(shop):
    found = shop.mine_clauses("shop", key="person", confidence=0.97)
    clauses = {row["clause"]: row for row in found}
    order = "orders(id: A, person: P)"
    assert clauses["person(P, adult) :- policy(P)"]["violations"] == 0
    assert f"orders(id: A, payment: card) ; orders(id: A, payment: cash) :- {order}" in clauses
    near = clauses[f"orders(id: A, payment: card) ; orders(id: A, speed: slow) :- {order}"]
    assert near["reading"].endswith("99% of the time, that order's payment is card, or that order's speed is slow")
    assert shop.sql(near["sql"]) == found.why(near["id"]) == [{"id": 2, "orders_id": 7}]
    # These follow, because a row has one value in a column.
    assert "false :- policy(P), person(P, minor)" not in clauses
    assert "false :- person(P, minor), policy(P)" not in clauses


def test_a_denial_and_a_dependency(module_db, write):
    facts = "".join(f"cell({n}). colour({n}, {'red' if n % 2 else 'blue'}). next({n}, {n + 1}). " for n in range(8))
    module_db.load(write("cells.pl", facts + "colour(0, green)."))
    modes = ["next(+cell, +-cell)", "colour(+cell, -colour)"]
    found = module_db.mine_clauses("cells", key="cell", mode=modes, equality=True, max_head=1, confidence=0.8)
    clauses = {row["clause"]: row for row in found}
    assert clauses["false :- next(C, A), next(A, C)"]["reading"].startswith("there is never")
    assert "false :- next(C, C)" not in clauses
    dependency = clauses["A = B :- colour(C, A), colour(C, B)"]
    assert [tuple(row.values()) for row in found.why(dependency["id"])] == [(0, "blue", "green"), (0, "green", "blue")]


def test_a_search_that_runs_out_of_nodes_says_so(shop):
    found = shop.mine_clauses("shop", key="person", nodes=8, name="few")
    assert any("reached its limit of 8 nodes" in note for note in found.notes)
    assert {row["clause"] for row in found} < {row["clause"] for row in shop.mine_clauses("shop", key="person")}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"min_head": 3, "max_head": 2}, "must lie between"),
        ({"mode": "orders(id: +order, speed: #)"}, "can never apply"),
        ({"key": "persons"}, "Did you mean person"),
    ],
)
def test_bad_input(shop, arguments, message):
    with pytest.raises(xdmsql.InputError, match=message):
        shop.mine_clauses("shop", **{"key": "person", **arguments})
