"""A default tree ranks units by probabilities that hold on new data, and says how well."""

import random
import re
from collections import Counter

import pytest
from lxml import etree

from xdmsql import InputError
from xdmsql.mining.trees import validation
from xdmsql.operators.flat import binning

pytestmark = pytest.mark.sql_heavy

ONE_LEAF = "Warning: no test tells more than chance would, so the tree is one leaf."
WRITTEN = """<XDM><XDM-DATA-ITEM Name="written" Kind="CLASSIFICATION-TREE"><CLASSIFICATION-TREE>
<CLASS-PARAM Name="y"><LABEL Value="No"/><LABEL Value="Yes" Weight="3"/></CLASS-PARAM>
<CLASS Value="No" Counts="9 1" {}/></CLASSIFICATION-TREE></XDM-DATA-ITEM></XDM>"""


def risks(seed, count, low=0.02, high=0.3):
    draw = random.Random(seed)
    rows = [{"late": draw.choice("ab"), "x": draw.randrange(100), "town": draw.choice("pqrs")} for _ in range(count)]
    return [row | {"y": "Yes" if draw.random() < (high if row["late"] == "a" else low) else "No"} for row in rows]


@pytest.fixture(scope="module")
def risky(table):
    return table(risks(0, 2000))


def scored(db, item, **method):
    return db.classify(db.mine_tree(item, class_="y", max_depth=4, name="tree", **method), item).rows()


def test_a_split_stays_that_changes_only_a_probability(module_db, risky):
    tree = module_db.mine_tree(risky, class_="y", max_depth=4)
    actual = module_db.sql(f"SELECT avg((y = 'No')::int)::float8 AS share FROM {risky} GROUP BY late ORDER BY 1")
    assert sorted(leaf["confidence"] for leaf in tree.rows()) == pytest.approx([r["share"] for r in actual], abs=0.003)
    (area,) = re.findall(r"On 2,000 held-out units: AUC (\S+)", " ".join(tree.derivation.notes))
    assert float(area) == pytest.approx(0.76, abs=0.03)


@pytest.mark.parametrize("weights", [{"balance": True}, {"class_weight": {"Yes": 1000}}])
def test_weights_change_the_odds_of_every_unit_alike(module_db, risky, weights):
    plain, weighted = scored(module_db, risky), scored(module_db, risky, **weights)
    factors = [b["p_yes"] / b["p_no"] / (a["p_yes"] / a["p_no"]) for a, b in zip(plain, weighted, strict=True)]
    assert min(factors) == pytest.approx(max(factors)) and factors[0] > 4
    assert any(row["class"] == "Yes" for row in weighted)


@pytest.mark.parametrize(("seed", "regression"), [(0, False), (1, False), (2, True)])
def test_noise_gives_one_leaf_that_says_so(module_db, table, seed, regression):
    rows = [row | {"y": int(row["y"] == "Yes")} for row in risks(seed, 300, 0.4, 0.4)]
    tree = module_db.mine_tree(table(rows), class_="y", regression=regression, max_depth=4)
    assert len(tree) == 1 and ONE_LEAF in tree.derivation.notes


@pytest.mark.parametrize("count", [12, 200])
def test_two_members_never_give_a_confident_class(module_db, table, count):
    item = table([{"x": n // 2, "y": "Yes" if n < 2 else "No"} for n in range(count)])
    assert 0.5 < max(row["p_yes"] for row in scored(module_db, item, balance=True)) <= 0.75
    assert any(note.startswith("Warning") for note in module_db["tree"].derivation.notes)


@pytest.mark.parametrize("are_many", [False, True])
@pytest.mark.parametrize("names", [["late", "x", "town"], ["late"]], ids=["varied", "alike"])
def test_all_units_count_wherever_they_lie(module_db, table, monkeypatch, are_many, names):
    if are_many:
        monkeypatch.setattr(validation, "MANY_UNITS", 100)
        monkeypatch.setattr(binning, "MANY_UNITS", 100)
        monkeypatch.setattr(validation.Folds, "enough", 100)
    rows, trees = risks(3, 1500, 0.05, 0.9), []
    for order in (rows, sorted(rows, key=lambda row: (row["y"], row["x"]))):
        classified = scored(module_db, table(order), param=names)
        tree = module_db["tree"]
        trees.append((etree.tostring(etree.XML("".join(tree.xml()))), tree.derivation.notes))
    assert trees[0] == trees[1] and len(tree) > 1
    assert Counter(row["rule"] for row in classified) == {leaf["id"]: leaf["count"] for leaf in tree.rows()}
    (held_out,) = re.findall(r"On (\S+) held-out", " ".join(tree.derivation.notes))
    assert int(held_out.replace(",", "")) == pytest.approx(150 if are_many else 1500, rel=0.25)


@pytest.mark.parametrize("method", [{}, {"rules": True}, {"balance": True}], ids=str)
def test_the_exported_sql_and_the_text_give_the_probabilities(module_db, risky, method):
    tree = module_db.mine_tree(risky, class_="y", max_depth=2, name="exported", **method)
    view, query = module_db.classify(tree, risky).view, module_db.export(tree, format="sql-scores")
    columns = "class, confidence, rule, p_no, p_yes"
    exported = module_db.sql(f"SELECT {columns} FROM {risky}, LATERAL ({query}) score ORDER BY 3")
    assert list(exported) == list(module_db.sql(f"SELECT {columns} FROM {view} ORDER BY 3"))
    assert all(f"{row['confidence']:.0%})" in tree.text() for row in (exported[0], exported[-1]))


def test_a_leaf_without_probabilities_goes_by_its_counts(module_db, risky):
    for attribute, expected in (("", 9 / 12), ('Probabilities="0.6 0.4"', 0.6)):
        module_db.apply(WRITTEN.format(attribute))
        assert module_db.classify("written", risky).rows()[0]["p_no"] == expected
    with pytest.raises(InputError, match="must add up to 1"):
        module_db.apply(WRITTEN.format('Probabilities="0.6 0.6"'))
