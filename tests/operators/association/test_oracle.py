"""Every plan gives what counting by brute force gives."""

import math
import random
from collections import Counter
from fractions import Fraction
from itertools import combinations, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xdmsql.mining.eclat import fewest_itemsets

pytestmark = pytest.mark.sql_heavy

# As written in a schema, and the items that it takes from a row.
ELEMENTS = {
    '<RULE-ELEMENT name="a" select="@a"/>': lambda a, b: [("a", a)],
    '<RULE-ELEMENT name="b" select="@b"/>': lambda a, b: [("b", b)],
    '<RULE-ELEMENT name="a" select="@b"/>': lambda a, b: [("a", b)],
    '<RULE-ELEMENT name="a" select="@a" where="@b &gt; 1"/>': lambda a, b: [("a", a if b and b > 1 else None)],
}
MEASURES = ("support", "confidence", "lift", "leverage", "conviction")
THRESHOLDS = {
    "confidence": ["0", "0.5", "0.6", "0.333333333333333333333", "1"],
    "lift": ["1", "1.25"],
    "leverage": ["-0.05", "0", "0.04"],
    "conviction": ["1", "1.5"],
}

schemas = st.tuples(
    st.lists(st.sampled_from(list(ELEMENTS)), min_size=1, max_size=2, unique=True),
    st.sampled_from([(1, None), (1, None), (1, 1), (1, 2), (2, 3), (2, None)]),
)
thresholds = st.lists(st.sampled_from(list(THRESHOLDS)), max_size=2, unique=True).flatmap(
    lambda names: st.fixed_dictionaries({name: st.sampled_from(THRESHOLDS[name]) for name in names})
)


def random_rows(seed):
    choose = random.Random(seed).choice
    keys = [None, *range(-2, choose([2, 5, 8]))]
    values = ["x", " x ", "y", "y\t", "Y", 'q"{,\\', "é'%", "1", "", " ", None]
    return [(choose(keys), choose(values), choose([1, 2, 10, None])) for _ in range(choose([12, 30, 45]))]


@pytest.fixture(scope="module")
def lines(module_db):
    """Fills the item `lines`. Its @padded is the key as text, with a space in every other row."""
    module_db.sql("CREATE TABLE public.lines (key integer, padded text, a text, b integer)")
    module_db.attach("public.lines")

    def fill(rows):
        def text(value):
            return "NULL" if value is None else f"$${value}$$"

        padded = [(k, " " * (n % 2) + ("" if k is None else str(k)), a, b) for n, (k, a, b) in enumerate(rows)]
        values = ", ".join(f"({', '.join(map(text, row))})" for row in padded)
        module_db.sql(f"DELETE FROM public.lines; INSERT INTO public.lines VALUES {values}")
        return rows

    return fill


def written(tag, schema):
    elements, (least, most) = schema
    return f'<{tag}>{"".join(elements)}<CARD min="{least}" max="{most or "N"}"/></{tag}>'


def statement(operator, key, schema, measures, kind):
    grouping = f'common-value="@{key}"' if key else ""
    return f"""<{operator}><SOURCE item="lines"/><GROUPING select="ROW" {grouping}/>{schema}
        <MEASURES>{measures}</MEASURES><OUTPUT Type="{kind}" Name="{kind}"/></{operator}>"""


def baskets_of(rows, key, elements):
    baskets = {}
    for position, (group, a, b) in enumerate(rows):
        if group is not None or not key:
            taken = [(name, str(value).strip()) for e in elements for name, value in ELEMENTS[e](a, b) if value]
            name = {"key": group, "padded": (group, position % 2), None: position}[key]  # as in SQL, ' 1' is not '1'
            baskets.setdefault(name, set()).update(item for item in taken if item[1])
    return list(baskets.values())


def subsets(basket, least=1, most=None):
    return [frozenset(one) for size in range(least, (most or len(basket)) + 1) for one in combinations(basket, size)]


def labeller(*schemas):
    several = len({name for elements, _ in schemas for e in elements for name, _ in ELEMENTS[e]("x", 2)}) > 1
    return lambda items: tuple(sorted(f"{name}={value}" if several else value for name, value in items))


def ratio(above, below):
    return Fraction(above) / below if below else math.inf if above else None


def expected_rules(rows, key, body, head, min_count, least):
    bodies, heads = ([subsets(one, *card) for one in baskets_of(rows, key, e)] for e, card in (body, head))
    body_counts, head_counts = (Counter(one for group in side for one in group) for side in (bodies, heads))
    pairs = Counter(pair for sides in zip(bodies, heads, strict=True) for pair in product(*sides))
    label, groups = labeller(body, head), len(bodies)
    for (left, right), count in pairs.items():
        if count < min_count or left & right:
            continue
        support, head_support = Fraction(count, groups), Fraction(head_counts[right], groups)
        confidence = Fraction(count, body_counts[left])
        leverage = support - Fraction(body_counts[left], groups) * head_support
        values = (support, confidence, confidence / head_support, leverage, ratio(1 - head_support, 1 - confidence))
        by_name = dict(zip(MEASURES, values, strict=True))
        if all(by_name[name] is not None and by_name[name] >= Fraction(value) for name, value in least.items()):
            yield label(left), label(right), count, *(None if value is None else float(value) for value in values)


KEYS = st.sampled_from(["key", "key", "padded", None])


@settings(max_examples=8)
@given(data=st.data(), seed=st.integers(), schema=schemas, support=st.sampled_from(["0", "0.2", "0.5", "1"]))
def test_itemsets(module_db, lines, forced, plan, split, data, seed, schema, support):
    rows, key = lines(random_rows(seed)), data.draw(KEYS)
    measures = f'<SUPPORT threshold="{support}"/>'
    with forced(plan, split):
        (found,) = module_db.apply(
            statement("MINE-ITEMSETS", key, written("ITEMSET-SCHEMA", schema), measures, "ITEMSETS")
        )
    baskets = baskets_of(rows, key, schema[0])
    counts = Counter(one for basket in baskets for one in subsets(basket, *schema[1]))
    assert Counter((tuple(sorted(r["items"])), r["size"], r["count"], r["support"]) for r in found) == Counter(
        (labeller(schema)(one), len(one), count, count / len(baskets))
        for one, count in counts.items()
        if count >= Fraction(support) * len(baskets)
    )


@settings(max_examples=10)
@given(data=st.data(), seed=st.integers(), body=schemas, count=st.integers(1, 3), least=thresholds)
def test_rules(module_db, lines, forced, plan, split, data, seed, body, count, least):
    rows, key = lines(random_rows(seed)), data.draw(KEYS)
    head = data.draw(st.just(body) | schemas)
    schema = f"<RULE-SCHEMA>{written('BODY-SCHEMA', body)}{written('HEAD-SCHEMA', head)}</RULE-SCHEMA>"
    measures = f'<SUPPORT count="{count}"/>' + "".join(f'<{n.upper()} threshold="{v}"/>' for n, v in least.items())
    with forced(plan, split):
        (found,) = module_db.apply(statement("MINE-RULE", key, schema, measures, "RULE-SET"))
    assert Counter(
        (tuple(sorted(r["body"])), tuple(sorted(r["head"])), r["count"], *(r[name] for name in MEASURES)) for r in found
    ) == Counter(expected_rules(rows, key, body, head, count, least))


def test_each_plan_runs_its_own_sql_and_gives_the_same_ids(module_db, lines, forced, plan, split):
    chance = random.Random(1)
    rows = lines([(key, item, 1) for key in range(1100) for item in "abcde" if chance.random() < 0.7])
    arguments = {"group": "key", "item": "a", "count": 200, "max_head": "N"}
    with forced("sparse"):
        expected = module_db.mine_rules("lines", **arguments).rows()
    lines(rows[::-1])
    with forced(plan, split):
        found = module_db.mine_rules("lines", **arguments)
    assert found.rows() == expected
    assert [row["id"] for row in expected] == list(range(1, len(expected) + 1)) != []
    ran = Counter(step.name for step in found.steps)
    assert (ran["baskets"] > 0, ran["item_bitmaps"] > 0) == (plan.startswith("sparse"), plan.startswith("dense"))
    assert (ran["search"], ran["unfolded"], ran["rules"]) == ((2, 2, 3) if split else (1, 0, 1))
    assert ran["postings"] == 1 + (split or plan.endswith("in pieces"))


def test_every_attribute_is_an_item_under_its_own_name(module_db, forced, plan):
    rows = "('red', 1), (' red ', 1), ('red', NULL), ('', NULL), ('blue', 1)"
    module_db.attach(query=f"SELECT * FROM (VALUES {rows}) wide (colour, size)", name="wide")
    with forced(plan):
        found = module_db.mine_itemsets("wide", item="@*", count=2, force=True)
    assert [(row["items"], row["support"]) for row in found] == [
        (["colour=red"], 0.6),
        (["size=1"], 0.6),
        (["colour=red", "size=1"], 0.4),
    ]


@pytest.mark.parametrize(("threshold", "found"), [("0.07", True), ("7%", True), ("0.070000000000000000001", False)])
def test_thresholds_are_exact(module_db, lines, threshold, found):
    lines([(key, "x", 1) for key in range(100)] + [(key, "y", 1) for key in range(7)])
    for measures in ({"support": threshold, "confidence": 0}, {"count": 1, "confidence": threshold}):
        rules = module_db.mine_rules("lines", group="key", item="a", **measures)
        assert ((["x"], ["y"]) in [(rule["body"], rule["head"]) for rule in rules]) == found


@settings(max_examples=300)
@given(st.lists(st.sets(st.integers(0, 5)), min_size=1, max_size=6), st.integers(1, 7), st.sampled_from([None, 1, 3]))
def test_the_bound_that_refuses_a_search_never_overstates_it(baskets, min_count, max_size):
    counts = Counter(one for basket in baskets for one in subsets(basket, 1, max_size))
    bound = fewest_itemsets(len(set().union(*baskets)), len(baskets), sum(map(len, baskets)), min_count, max_size)
    assert bound <= sum(count >= min_count for count in counts.values())


@pytest.mark.parametrize("plan", ["dense", "dense, in pieces"])
def test_folded_bitmaps_lose_no_itemset(module_db, lines, forced, monkeypatch, plan):
    draw = random.Random(3)
    # Baskets that lie 64 apart share a bit once folded, and here have much the same items.
    usual = [draw.sample(range(40), 4) for _ in range(64)]
    rows = lines([(key, f"i{item}", None) for key in range(250) for item in usual[key % 64] if draw.random() < 0.8])
    monkeypatch.setattr("xdmsql.compile.association.dense_plan.repays_folding", lambda *_: True)
    with forced(plan):
        found = module_db.mine_itemsets("lines", group="key", item="a", count=4, force=True).rows()
    baskets = [{item for key, item, _ in rows if key == basket} for basket in range(250)]
    counts = Counter(one for basket in baskets for one in subsets(basket))
    assert {frozenset(row["items"]): row["count"] for row in found} == {one: n for one, n in counts.items() if n >= 4}
