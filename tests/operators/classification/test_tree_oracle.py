"""Every split is the best that trying every test on the rows themselves finds."""

import math
import random
from collections import Counter
from itertools import combinations
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from xdmsql.compile.classification import histogram_counts as histogram_steps
from xdmsql.operators.classification import flat_splits, histograms
from xdmsql.operators.flat import binning
from xdmsql.postgres import runner

pytestmark = pytest.mark.sql_heavy


def impurity(rows, criterion, weights):
    if criterion == "variance":
        mean = fmean(row["y"] for row in rows)
        return sum((row["y"] - mean) ** 2 for row in rows)
    counts = [count * weights.get(y, 1) for y, count in Counter(row["y"] for row in rows).items()]
    shares = [count / sum(counts) for count in counts]
    return sum(counts) * sum(p * (1 - p if criterion == "gini" else -math.log2(p)) for p in shares)


def every_split(rows, names):
    for name in names:
        values = sorted({row[name] for row in rows} - {None})
        if name == "colour":
            sets = [set(some) for size in range(len(values) + 1) for some in combinations(values, size)]
        else:
            sets = [set(values[:end]) for end in range(len(values) + 1)]
        for passing in (*sets, *(one | {None} for one in sets)):
            yield [row for row in rows if row[name] in passing], [row for row in rows if row[name] not in passing]


def passes(test, row):
    value, constants = row[test[0].get("Name")], [one.values()[0] for one in test[1:]]
    if value is None:
        return test.tag == "IS-MISSING" or test.get("Missing") == "YES"
    return value <= float(constants[0]) if test.tag == "LEQ" else value in constants


def check(node, rows, names, criterion, weights, depth, least):
    def cost(sides):
        return sum(impurity(side, criterion, weights) for side in sides)

    costs = [cost(sides) for sides in every_split(rows, names) if min(map(len, sides)) >= least]
    if (condition := node.find("CONDITION")) is None:
        leaf, ys = node[-1], [row["y"] for row in rows]
        assert not depth or not costs or min(costs) == pytest.approx(cost([rows]))
        if criterion == "variance":
            assert (float(leaf.get("Value")), int(leaf.get("Count"))) == (pytest.approx(fmean(ys)), len(ys))
        else:
            assert sorted(filter(None, map(int, leaf.get("Counts").split()))) == sorted(Counter(ys).values())
            weighed = {y: ys.count(y) * weights.get(y, 1) for y in ys}
            assert weighed[leaf.get("Value")] == max(weighed.values())
        return
    sides = [[row for row in rows if passes(condition[0], row) == holds] for holds in (True, False)]
    assert depth and min(map(len, sides)) >= least
    assert cost(sides) <= min(costs) + 1e-7
    for branch, side in zip(("TRUE-BRANCH", "FALSE-BRANCH"), sides, strict=True):
        check(node.find(branch), side, names, criterion, weights, depth - 1, least)


def random_rows(seed, count, outcomes):
    draw = random.Random(seed)
    return [
        {
            "size": draw.choice([None, *range(-3, 9)]),
            "weight": round(draw.gauss(0, 2), 1),
            "colour": draw.choice([None, "red", "green", "blue", "grey"]),
            "y": outcomes[number] if number < len(outcomes) else draw.choice(outcomes),
        }
        for number in range(count)
    ]


def grown(db, item, names, **method):
    return etree.XML("".join(db.mine_tree(item, class_="y", param=names, prune=False, force=True, **method).xml()))


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(8, 70), st.sampled_from(["gini", "entropy", "variance"]), st.booleans())
def test_splits_with_subsets_and_missing_values(module_db, table, seed, count, criterion, weighted):
    amounts = [-1.5, 0, 2, 7.25] if weighted else [-3, 0, 2, 70]
    rows = random_rows(seed, count, amounts if criterion == "variance" else ["a", "b"])
    names, weights = ["size", "weight", "colour"], {"a": 2.5} if weighted and criterion != "variance" else {}
    tree = grown(module_db, table(rows), names, criterion=criterion, max_depth=5, class_weight=weights)
    check(tree, rows, names, criterion, weights, 5, 1)


@settings(max_examples=6)
@given(st.integers(0, 10**6), st.integers(2, 6))
def test_several_classes_and_least_leaves(module_db, table, seed, least):
    rows = random_rows(seed, 80, ["a", "b", "c", "d"])
    tree = grown(module_db, table(rows), ["size", "weight"], max_depth="N", min_leaf=least)
    check(tree, rows, ["size", "weight"], "gini", {}, 100, least)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_nodes_that_have_few_of_many_weighted_classes(module_db, table, monkeypatch, criterion):
    monkeypatch.setattr(flat_splits, "_CELLS_AT_ONCE", 400)
    rows, weights = random_rows(2, 90, [f"c{number}" for number in range(20)]), {"c3": 4, "c17": 0.5, "c9": 2}
    tree = grown(module_db, table(rows), ["size", "weight"], criterion=criterion, max_depth="N", class_weight=weights)
    check(tree, rows, ["size", "weight"], criterion, weights, 100, 1)


def test_small_values_keep_their_digits_beside_huge_ones(module_db, table):
    rows = [{"x": n, "z": n % 4, "y": 1e14 + n if n < 3 else n % 4 / 1000} for n in range(40)]
    tree = module_db.mine_tree(table(rows), class_="y", param=["x", "z"], prune=False, regression=True)
    assert [leaf["value"] for leaf in tree.rows() if leaf["value"] < 1] == [0, 0.001, 0.002, 0.003]
    tree = module_db.mine_tree(table(rows), class_="y", param=["x", "z"], prune=False, regression=True, max_depth=2)
    means = [fmean(row["y"] for row in rows[3:] if row["z"] // 2 == half) for half in (0, 1)]
    assert [leaf["value"] for leaf in tree.rows() if leaf["value"] < 1] == pytest.approx(means)


def test_a_second_training_starts_from_the_encoding_of_the_first(module_db, table):
    item = table(random_rows(4, 200, ["a", "b"]))
    module_db.mine_tree(item, class_="y", max_depth=2)
    again = module_db.mine_tree(item, class_="y", max_depth=4, min_leaf=3)
    rows, names = again.rows(), {step.name for step in again.steps}
    assert {f"{name} (reused)" for name in ("class_counts", "value_counts", "sampled_numbers", "encoded")} <= names
    assert rows == module_db.mine_tree(item, class_="y", max_depth=4, min_leaf=3, force=True).rows()


def test_every_way_of_counting_grows_the_same_tree(module_db, table, monkeypatch):
    rows, names = random_rows(1, 400, ["a", "b", "c"]), ["size", "weight", "colour"]
    item = table(rows)
    module_db.sql(f"CREATE TABLE shuffled AS SELECT * FROM {item} ORDER BY weight")
    module_db.attach("shuffled")
    expected = etree.tostring(grown(module_db, item, names, max_depth=5))
    for module, name, value in [
        (runner, "SPLIT_WORK", 0),
        (binning, "_VALUES_AT_ONCE", 1),
        (histograms, "_PACKED_CELLS_A_VALUE", 1e9),
        (histograms, "_ROWS_A_PACKED_CELL", 1e-3),
        (histograms, "_PACKED_CELLS_A_VALUE", 0),
        (histogram_steps, "_MOST_SETS", 1),
        (histograms, "_GROUPS_AT_ONCE", 100),
        (histograms, "_ROWS_A_GROUP", 1e-3),
        (histograms, "_CELLS_AT_ONCE", 1),
        (histograms, "_CELLS_KEPT", 700),
    ]:
        monkeypatch.setattr(module, name, value)
        for source in (item, "shuffled"):
            tree = grown(module_db, source, names, max_depth=5)
            etree.strip_attributes(tree, "Decimal")  # which tells of the attached table's column
            assert etree.tostring(tree) == expected


def test_bins_from_a_sample_still_count_every_unit_where_it_is_predicted(module_db, table, monkeypatch):
    monkeypatch.setattr(binning, "_SAMPLE", 100)
    monkeypatch.setattr(binning, "FEW_CATEGORIES", 20)
    draw = random.Random(0)
    rows = [{"x": draw.random(), "town": f"t{draw.randrange(70)}", "y": draw.choice("ab")} for _ in range(900)]
    module_db.sql(f"CREATE TABLE towns AS TABLE {table(rows)}; ALTER TABLE towns ADD id serial PRIMARY KEY")
    module_db.attach("towns")
    tree = module_db.mine_tree("towns", class_="y", bins=16, prune=False, name="sampled")
    reached = Counter(row["rule"] for row in module_db.classify("sampled", "towns").rows())
    assert len(tree) > 20 and reached == {leaf["id"]: leaf["count"] for leaf in tree.rows()}


@pytest.mark.parametrize("kind", ["keyless", "integer key", "wider key", "view"])
def test_a_tree_does_not_depend_on_where_rows_lie(module_db, monkeypatch, kind):
    """The tags are all different in the lowest rows, and few in the highest."""
    monkeypatch.setattr(binning, "_SAMPLE", 200)
    key = {"integer key": "n", "wider key": "n, tag"}.get(kind)
    trees = []
    for direction in ("ASC", "DESC"):
        name = f"{kind.replace(' ', '_')}_{direction.lower()}"
        module_db.sql(f"""
            CREATE TABLE {name} AS
            SELECT n, x, 't' || CASE WHEN n <= 1000 THEN n ELSE n % 5 END AS tag, x > 0.37 AS y
            FROM generate_series(1, 3000) n, abs(hashint4(n) / 2e9) x ORDER BY n {direction}
            """)
        if key:
            module_db.sql(f"ALTER TABLE {name} ADD PRIMARY KEY ({key})")
        module_db.attach(query=f"TABLE {name}", name=name) if kind == "view" else module_db.attach(name)
        tree = module_db.mine_tree(name, class_="y", max_depth=1, name=f"{name} tree")
        trees.append((tree.rows(), tree.derivation.notes))
    assert trees[0] == trees[1]


def test_a_sample_takes_its_share_of_rows_that_are_alike(module_db, monkeypatch):
    monkeypatch.setattr(binning, "_SAMPLE", 100)
    module_db.sql("CREATE TABLE alike AS SELECT n % 8 AS x, n % 2 = 0 AS y FROM generate_series(1, 1600) n")
    module_db.attach("alike")
    assert [leaf["count"] for leaf in module_db.mine_tree("alike", class_="y", name="alike tree").rows()] == [200] * 8


def test_gain_ratio_prefers_the_uneven_split_of_nearly_equal_gain(module_db, table):
    # By hand: `even` gains 0.278 bits with a ratio of 0.278, and `uneven` 0.236 bits with a ratio of 0.327.
    rows = [
        {"even": int(n % 10 < (8 if n < 10 else 2)), "uneven": int(n < 4), "noise": n % 2, "y": "ab"[n // 10]}
        for n in range(20)
    ]
    item, names = table(rows), ["even", "uneven", "noise"]
    chosen = [grown(module_db, item, names, criterion=one, max_depth=1) for one in ("entropy", "gain-ratio")]
    assert [tree.find(".//PARAM").get("Name") for tree in chosen] == ["even", "uneven"]


def test_pruning_keeps_a_step_and_drops_noise(module_db, table):
    draw = random.Random(3)
    xs = [draw.randrange(1000) for _ in range(400)]
    item = table([{"x": x, "z": draw.random(), "y": 1e9 + 10 * (x > 500) + draw.gauss(0, 1)} for x in xs])
    assert [round(leaf["value"] - 1e9) for leaf in module_db.mine_tree(item, class_="y").rows()] == [0, 10]
    assert len(module_db.mine_tree(item, class_="y", prune=False)) > 50


def test_xor_is_learned_although_its_first_split_gains_nothing(module_db, table):
    item = table([{"a": a, "b": b, "y": a != b} for a in (True, False) for b in (True, False)] * 5)
    confidences = [leaf["confidence"] for leaf in module_db.mine_tree(item, class_="y").rows()]
    assert confidences == pytest.approx([(5 + 1) / (5 + 2)] * 4)


@pytest.mark.parametrize("regression", [False, True])
def test_many_categories_count_only_where_they_tell_something(module_db, table, regression):
    draw = random.Random(5)
    rows = [{"x": draw.random(), "noise": f"n{draw.randrange(200)}", "shop": f"s{n % 40}"} for n in range(600)]
    for n, row in enumerate(rows):
        row["y"] = int(draw.random() < (0.05 if n % 2 else 0.95 if row["x"] > 0.5 else 0.3))
    tree = module_db.mine_tree(table(rows), class_="y", regression=regression, max_depth=3)
    shares = {row["parameter"]: row["importance"] for row in module_db.sql(f"TABLE {tree.view}_importance")}
    assert shares["shop"] + shares["x"] > 0.95


def test_the_keys_of_many_small_nodes_stay_within_an_integer(module_db, table, monkeypatch):
    draw = random.Random(1)
    name = table([{"a": draw.randrange(50), "b": draw.randrange(50), "y": draw.choice("pqr")} for _ in range(200)])

    def grown():
        return module_db.mine_tree(name, class_="y", criterion="entropy", max_depth=6, prune=False, force=True).text()

    usual = grown()
    monkeypatch.setattr(histograms, "_MOST_KEYS", 1000)
    assert grown() == usual


@pytest.mark.parametrize(("place", "fill"), [(0, 1e12), (0, 9.96921e36), (99, 9.96921e36), (None, -1e18)])
def test_a_huge_value_does_not_round_away_the_leaf_beside_it(module_db, table, place, fill):
    rows = [{"x": 1 + number % 5, "y": 1.25 + number % 7 / 10} for number in range(50)]
    name = table([{"x": place, "y": fill}, *rows])
    tree = module_db.mine_tree(name, class_="y", regression=True, max_depth=1, prune=False)
    values = {leaf["value"] for leaf in tree.rows()}
    assert sorted(values, key=abs) == pytest.approx([fmean(row["y"] for row in rows), fill], rel=1e-10)
