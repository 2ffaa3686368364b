"""Weights, partitions, taxonomies, constraints, clusters and conditions, alone and together, against brute force."""

import os
import random
from collections import namedtuple
from datetime import date
from fractions import Fraction

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.operators.association.naive_mining import CLUSTER_ORDERS, CONDITIONS, HAVING, LEVELS, PARENTS, expected

pytestmark = pytest.mark.sql_heavy

Row = namedtuple("Row", "basket shop item day price quantity")
ITEMS = ["milk", "cream", "figs", "soap", "tea"]
MEASURES = ("count", "support", "confidence", "lift", "leverage", "conviction")
EXAMPLES = int(os.environ.get("XDMSQL_ORACLE_EXAMPLES", 5))


def values(rows):
    return ", ".join(f"({', '.join('NULL' if cell is None else f'$${cell}$$' for cell in row)})" for row in rows)


@pytest.fixture(scope="module")
def sales(module_db):
    """Fills the item `sales` with random rows, among which each item occurs."""
    columns = "basket integer, shop text, item text, day date, price numeric, quantity integer"
    module_db.sql(f"CREATE TABLE public.sales ({columns})")
    module_db.attach("public.sales")
    levels = values((item, *above) for item, above in LEVELS.items())
    module_db.attach(query=f"SELECT * FROM (VALUES {levels}) t (item, kind, aisle)", name="levels", snapshot=True)
    module_db.attach(query=f"SELECT * FROM (VALUES {values(PARENTS)}) t (child, parent)", name="parents")

    def fill(chance):
        pick, days = chance.choice, [None, *(date(2024, 2, day) for day in (1, 2, 2, 3, 9, 10, 11, 12))]
        rows = [
            Row(
                chance.randrange(8),
                pick(["north", "north", "south", None]),
                item,
                pick(days[: 4 if len(item or "") % 2 else 9]),
                Fraction(pick([0, 1, 1, 2, 3, 70]), 10),
                pick([1, 1, 3]),
            )
            for item in [*ITEMS, *(pick([*ITEMS, "milk", None]) for _ in range(pick([15, 40])))]
        ]
        rows[: len(ITEMS)] = (row._replace(price=Fraction(1, 5), shop="north") for row in rows[: len(ITEMS)])
        written = (row._replace(item=row.item and row.item + pick(["", " "]), price=float(row.price)) for row in rows)
        module_db.sql(f"DELETE FROM public.sales; INSERT INTO public.sales VALUES {values(written)}")
        return rows

    return fill


def weight(pick):
    return {"weight": pick(["size", "distinct", "price * quantity", "price * quantity"])}


def partition(pick):
    return {"partition": "shop"} | pick([{}, {}, {"min_groups": 6}, {"count": 2}])


def taxonomy(pick):
    supports = pick([{}, {"level_support": ["0.5"]}, {"level_support": ["0.375", "0.75"]}])
    return {"taxonomy": pick(["levels", "parents"])} | supports | pick([{}, {}, {"same_level": True}])


def having(pick):
    return {"having": pick(list(HAVING))}


def closed(pick):
    return {pick(["closed", "maximal"]): True}


def demands(pick):
    return pick(
        [
            {"require": ["milk"]},
            {"require": ["tea", "figs"]},
            {"bar": ["soap"], "require": ["cream"]},
            {"bar": ["soap"]},
        ]
    )


def side_demands(pick):
    return pick(
        [
            {"require_head": ["milk"]},
            {"require_body": ["tea"], "bar_head": ["cream"]},
            {"require_body": ["cream"], "require_head": ["figs"]},
            {"bar": ["soap"], "bar_body": ["milk"]},
        ]
    )


def side_where(pick):
    return {pick(["body_where", "head_where"]): "price > 0.1"}


def cluster(pick):
    return {"cluster": "day", "head_cluster": pick(list(CLUSTER_ORDERS))}


def condition(pick):
    return {"condition": pick(list(CONDITIONS)[1:])}


FEATURES = {
    "itemsets": [weight, partition, taxonomy, having, closed, demands],
    "rules": [weight, partition, taxonomy, having, closed, side_demands, side_where, cluster, condition],
}


def random_case(chance, kind, feature):
    pick = chance.choice
    case = {"support": pick(["0", "0.125", "0.25", "0.375"])}
    if kind == "rules":
        case |= {"confidence": pick(["0", "0.5", "0.6"])} | pick([{}, {"max_head": 2}, {"max_body": 2}, {"lift": 1}])
    else:
        case |= pick([{}, {}, {"max_size": 2}])
    for other in [*chance.sample(FEATURES[kind], pick([0, 1, 2, 3])), feature]:
        added = other(pick)
        case = {**(case if agree(case | added) else basics(case)), **added}
    return case


def basics(case):
    return {name: case[name] for name in case.keys() & {"support", "confidence", "max_head", "max_body", "max_size"}}


def agree(case):
    """Leaves out what is refused, and what the oracle does not define."""
    paired, condensed = case.keys() & {"cluster", "condition"}, case.keys() & {"closed", "maximal"}
    two_channels = case.keys() & {"body_where", "head_where"}
    return not (
        (paired and condensed)
        or (condensed and two_channels)
        or (len(condensed) > 1)
        or (case.get("weight") == "size" and len(two_channels) > 1)
        or (case.get("weight") == "distinct" and (paired or two_channels))
    )


@pytest.mark.parametrize(
    ("kind", "feature"),
    [pytest.param(kind, one, id=f"{kind}-{one.__name__}") for kind, features in FEATURES.items() for one in features],
)
@settings(max_examples=EXAMPLES, phases=[Phase.generate])
@given(seed=st.integers())
def test_features(module_db, sales, forced, kind, feature, seed):
    chance = random.Random(f"{seed} {kind} {feature.__name__}")
    rows, case = sales(chance), random_case(chance, kind, feature)
    with forced(
        chance.choice(["sparse", "sparse, in pieces", "dense", "dense", "dense, in pieces"]), chance.random() < 0.3
    ):
        (found,) = module_db.run_shortcut(kind, "sales", group="basket", item="item", name=f"r{seed % 2**60}", **case)
    sides = ("body", "head") if kind == "rules" else ("items",)
    by_key = {(row.get("partition"), *(frozenset(row[side]) for side in sides)): row for row in found}
    wanted = expected(kind, rows, case)
    assert len(found) == len(by_key), case
    assert by_key.keys() == wanted.keys(), case
    for key, row in by_key.items():
        count, *shares = (row[name] for name in MEASURES if name in row)
        assert (Fraction(count), *shares) == wanted[key][1], (case, key)
    for key in chance.sample(list(by_key), min(1, len(by_key))):
        behind = found.why(by_key[key]["id"])
        assert [one["group"] for one in behind] == sorted(wanted[key][0]), (case, key)
        assert sum(one.get("weight", 1) for one in behind) == by_key[key]["count"], (case, key)
