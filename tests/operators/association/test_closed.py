"""Closed and maximal itemsets against their definitions."""

import csv
import random
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xdmsql.errors import LimitError

pytestmark = pytest.mark.sql_heavy

ITEMS = "abcdefg"
AISLES = {"a": "P", "b": "P", "c": "Q", "d": "Q", "e": "R", "f": "R"}
FLOORS = {"P": "X", "Q": "X", "R": "Y"}
ANCESTORS = {item: {aisle, FLOORS[aisle]} for item, aisle in AISLES.items()} | {a: {f} for a, f in FLOORS.items()}
families = st.sampled_from(["closed", "maximal"])
sizes = st.sampled_from([(1, None), (1, None), (1, 1), (1, 2), (2, 3), (3, None)])


def random_baskets(seed):
    """Each is a shop and the price of each item."""
    draw = random.Random(seed)
    chances = {item: draw.choice([0.3, 0.6, 0.8, 0.9, 1]) for item in ITEMS}
    baskets = [[item for item in ITEMS if draw.random() < chances[item]] or ["a"] for _ in range(draw.randint(4, 16))]
    return [(draw.choice("NS"), {item: draw.choice([0, 0, 1, 2.5]) for item in basket}) for basket in baskets]


@pytest.fixture(scope="module")
def mine(module_db):
    module_db.sql("CREATE TABLE public.lines (basket integer, shop text, item text, price numeric)")
    module_db.sql("CREATE TABLE public.links (item text, aisle text, floor text)")
    links = ", ".join(str((item, aisle, FLOORS[aisle])) for item, aisle in AISLES.items())
    module_db.sql(f"INSERT INTO public.links VALUES {links}")
    module_db.attach("public.lines")
    module_db.attach("public.links")

    def mined(baskets, family, size, **options):
        rows = [(n, shop, item, price) for n, (shop, prices) in enumerate(baskets) for item, price in prices.items()]
        module_db.sql(f"DELETE FROM public.lines; INSERT INTO public.lines VALUES {', '.join(map(str, rows))}")
        options |= {"min_size": size[0], "max_size": size[1], family: True}
        found = module_db.mine_itemsets("lines", group="basket", item="item", **options).rows()
        return sorted((row.get("partition"), sorted(x[-1] for x in row["items"]), float(row["count"])) for row in found)

    return mined


def naive(weighed, family, size, least, ancestors=None, same_level=False):
    """`weighed` has baskets with their weights. `least` gives the count that an item's level needs."""

    def extended(items):
        return set(items).union(*((ancestors or {}).get(item, ()) for item in items))

    weighed = [(extended(items), weight) for items, weight in weighed]
    every, frequent = sorted(set().union(*(items for items, _ in weighed))), []
    for items in (items for length in range(1, len(ITEMS) + 1) for items in combinations(every, length)):
        if any(set(items) & (extended([item]) - {item}) for item in items):
            continue
        count = sum(weight for basket, weight in weighed if basket.issuperset(items))
        if count and count >= min(map(least, items)) and not (same_level and len(set(map(level, items))) > 1):
            frequent.append((list(items), set(items) if same_level else extended(items), count))
    return [
        (items, count)
        for items, implied, count in frequent
        if size[0] <= len(items) <= (size[1] or len(items))
        and not any(more > implied and (family == "maximal" or other == count) for _, more, other in frequent)
    ]


def level(item):
    return 0 if item in ITEMS else 1 if item in FLOORS else 2


@settings(max_examples=8)
@given(seed=st.integers(), family=families, size=sizes, count=st.integers(1, 4))
def test_every_plan_agrees_with_the_definition(mine, forced, plan, split, seed, family, size, count):
    baskets = random_baskets(seed)
    expected = naive([(prices, 1) for _, prices in baskets], family, size, lambda _: count)
    with forced(plan, split):
        assert mine(baskets, family, size, count=count) == sorted((None, *row) for row in expected)


@settings(max_examples=15)
@given(
    seed=st.integers(),
    family=families,
    size=sizes,
    weight=st.sampled_from([None, "distinct", "size", "price"]),
    partitioned=st.booleans(),
    shares=st.sampled_from([(0.125,), (0.5,), (0.25, 0.25, 0.25), (0.125, 0.5, 0.75), (0.25, 0.75, 0.75)]),
    same_level=st.sampled_from([False, False, True]),
)
def test_with_weights_partitions_and_taxonomies(
    mine, forced, plan, seed, family, size, weight, partitioned, shares, same_level
):
    baskets, options, expected = random_baskets(seed), {"support": shares[0], "weight": weight}, []
    if has_taxonomy := len(shares) > 1:
        options |= {"taxonomy": "links", "member": "item", "level": ["aisle", "floor"], "level_support": shares[1:]}
        options |= {"same_level": same_level}
    for shop in "NS" if partitioned else [None]:
        own = [prices for where, prices in baskets if shop in (where, None)]
        own = list(map(frozenset, own)) if weight == "distinct" else own
        weigh = {"size": len, "price": lambda prices: sum(prices.values())}.get(weight, lambda _: 1)
        weighed = [(basket, weigh(basket)) for basket in (set(own) if weight == "distinct" else own)]
        least = {item: shares[level(item)] * sum(w for _, w in weighed) for item in ITEMS + "PQRXY" * has_taxonomy}
        found = naive(weighed, family, size, least.get, ANCESTORS if has_taxonomy else None, same_level)
        expected += [(shop, *row) for row in found]
    with forced(plan):
        assert mine(baskets, family, size, partition="shop" if partitioned else None, **options) == sorted(expected)


def test_a_weighty_set_that_nothing_extends_is_maximal(mine, forced, plan):
    baskets = [("N", {"a": 300}), ("N", {"b": 200, "c": 1}), ("N", {"b": 150, "d": 1})]
    with forced(plan):
        found = mine(baskets, "maximal", (1, None), count=200, weight="price")
    assert found == [(None, ["a"], 300), (None, ["b", "c"], 201)]


@settings(max_examples=10)
@given(seed=st.integers(), family=families)
def test_a_barred_item_extends_no_set_and_a_required_one_only_filters(mine, seed, family):
    baskets = [*random_baskets(seed), ("N", {"a": 1, "b": 1})]
    found = naive([(prices.keys() - {"a"}, 1) for _, prices in baskets], family, (1, None), lambda _: 2)
    expected = sorted((None, items, count) for items, count in found if "b" in items)
    assert mine(baskets, family, (1, None), count=2, bar="a", require="b") == expected


def test_sets_that_are_far_too_many_to_list_are_never_visited(db, write):
    baskets = [range(60), range(30, 90), range(1, 60)]
    db.load(write("wide.dat", "".join(" ".join(map(str, basket)) + "\n" for basket in baskets)))
    closed = db.mine_itemsets("wide", count=1, closed=True, limit=1000).rows()
    assert [(row["size"], row["count"]) for row in closed] == [(30, 3), (59, 2), (60, 1), (60, 1)]
    assert [row["size"] for row in db.mine_itemsets("wide", count=1, maximal=True, limit=1000).rows()] == [60, 60]


@pytest.mark.parametrize("family", ["closed", "maximal"])
def test_too_many_closed_or_maximal_sets_are_refused(db, write, family):
    lines = (" ".join(str(item) for item in range(30) if item != lacking) for lacking in range(30))
    db.load(write("all-but-one.dat", "\n".join(lines)))
    with pytest.raises(LimitError, match="limit of 2,000"):
        db.mine_itemsets("all-but-one", count=15, limit=2000, **{family: True})


@pytest.mark.parametrize(
    ("file", "support"), [("chess.dat.gz", "0.8"), ("mushroom.dat.gz", "0.1"), ("groceries.csv", "0.005")]
)
def test_public_counts(module_db, shared, file, support):
    """The benchmark checks the other rows."""
    name = module_db.load(shared / "data/baskets" / file).name
    rows = csv.DictReader((shared / "data/baskets/expected.csv").read_text().splitlines())
    (expected,) = (row for row in rows if (row["dataset"], row["min_support"]) == (name, support))
    for family in ("closed", "maximal"):
        assert len(module_db.mine_itemsets(name, support=support, **{family: True})) == int(expected[family])
