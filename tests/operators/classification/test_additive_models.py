"""A stored scorecard or boosted model, its SQL and its PMML predict what LightGBM does."""

import random
from bisect import bisect_left
from datetime import date, timedelta
from math import log

import lightgbm
import numpy as np
import pytest
from lxml import etree

from xdmsql.compile.classification.bin_encoding import Bins
from xdmsql.compile.units.typed_parameters import Parameter
from xdmsql.mining.trees.decision_tree import Target
from xdmsql.operators.boosting import boosted_model
from xdmsql.operators.boosting.booster_trees import summed_points, trees_of
from xdmsql.operators.boosting.ensemble import BoostedTrees, Characteristic, Scorecard
from xdmsql.operators.boosting.ensemble_models import fitted_model
from xdmsql.operators.boosting.training_sample import Sample

pytestmark = pytest.mark.sql_heavy

KINDS = ("it's", 'say "hi"', "a, b", "x\\y", "<é>", "100%", *(f"k{n}" for n in range(10)))
FIRST_DAY = date(2020, 1, 1)
BINS = [
    Bins(Parameter("price", "REAL", "price"), edges=tuple(n / 10 for n in range(-40, 40, 3))),
    Bins(Parameter("order", "INTEGER", "order"), edges=tuple(map(float, range(19)))),
    Bins(Parameter("kind", "STRING", "kind"), categories=KINDS),
    Bins(Parameter("day", "DATE", "day"), edges=tuple((18262 + n) * 86400.0 for n in range(0, 300, 30))),
    Bins(Parameter("new", "BOOLEAN", "new"), categories=("true", "false")),
]
CLASSES = {"two": ("no", "yes"), "many": ("high", "low", "mid"), "regression": ()}
ROUNDING = 1e-3  # of the stored points, summed


def some_rows(seed, count, kinds):
    draw = random.Random(seed)
    for number in range(count):
        row = {
            "price": draw.randrange(-50, 50) / 10,
            "order": draw.randrange(20),
            "kind": draw.choice(kinds),
            "day": FIRST_DAY + timedelta(draw.randrange(0, 300, 10)),
            "new": draw.random() < 0.5,
        }
        amount = (row["price"] > 1) * (1 + row["new"]) + row["order"] / 9 + (row["kind"] in KINDS[::2])
        amount += (row["day"].month > 4) + draw.random()
        yield {"id": number} | row | {name: None for name in row if draw.random() < 0.1} | {"amount": amount}


def binned(rows):
    def code(bins, value):
        if value is None:
            return np.nan if bins.edges else 0
        if bins.edges:
            seconds = (value - date(1970, 1, 1)).days * 86400 if isinstance(value, date) else value
            return bisect_left(bins.edges, seconds) + 1
        text = str(value).lower()
        return bins.categories.index(text) + 1 if text in bins.categories else bins.size - 1

    return np.array([[code(bins, row[bins.parameter.name]) for bins in BINS] for row in rows], float)


@pytest.fixture(scope="module")
def fresh(table):
    rows = list(some_rows(1, 60, [*KINDS, "unseen", "other"]))
    return table(rows), rows


@pytest.fixture(scope="module", params=[(method, task) for method in ("card", "trees") for task in CLASSES], ids=str)
def model(request, module_db, fresh):
    """Its name, its classes, and LightGBM's probabilities or values for the fresh rows, and its raw scores."""
    (method, task), rows = request.param, list(some_rows(0, 600, KINDS))
    classes, codes, amounts = CLASSES[task], binned(rows), np.array([row["amount"] for row in rows])
    outcomes = np.digitize(amounts, [2.5, 3.8][: len(classes) - 1]) if classes else amounts
    settings = {"objective": {"two": "binary", "many": "multiclass", "regression": "l2"}[task], "verbose": -1}
    settings |= {"num_class": 3 if task == "many" else 1, "num_leaves": 2 if method == "card" else 9}
    settings |= {"num_threads": 1, "learning_rate": 0.4, "min_data_per_group": 5, "min_data_in_leaf": 5}
    booster = lightgbm.train(settings, lightgbm.Dataset(codes, outcomes, categorical_feature=[2, 4]), 20)
    sample = Sample(BINS, np.nan_to_num(codes).astype(np.int16).T, outcomes, len(classes))
    trees, target, base = list(trees_of(booster, sample, 1)), Target("y", classes), [0] * sample.score_count
    if method == "card":
        tables = summed_points(trees, sample).items()
        parts = [Characteristic(BINS[n], points.tolist(), sample.bin_counts(n).tolist()) for n, points in tables]
        ensemble = Scorecard(target, base, parts)
    else:
        by_score = [[root for own, root in trees if own == score] for score in range(len(base))]
        ensemble = BoostedTrees(target, base, BINS, by_score)
    xml, name = etree.tostring(fitted_model(ensemble).xml(), encoding="unicode"), f"{method}_{task}"
    module_db.apply(f'<XDM><XDM-DATA-ITEM Name="{name}" Derived="NO">{xml}</XDM-DATA-ITEM></XDM>')
    expected = booster.predict(binned(fresh[1]), num_threads=1).reshape(len(fresh[1]), -1)
    raw = booster.predict(binned(fresh[1]), num_threads=1, raw_score=True)
    return name, classes, np.hstack([1 - expected, expected]) if task == "two" else expected, raw


def classified(db, name, item):
    return db.classify(name, item, unit="ROW")


def check(rows, model):
    _, classes, expected, _ = model
    names = [f"p_{one}" for one in classes] or ["value"]
    found = np.array([[row[name] for name in names] for row in rows])
    assert found == pytest.approx(expected, abs=ROUNDING)
    if classes:
        assert [row["class"] for row in rows] == [classes[place] for place in found.argmax(axis=1)]
        assert [row["confidence"] for row in rows] == pytest.approx(found.max(axis=1))


def test_each_form_of_scoring_agrees(module_db, fresh, model, monkeypatch):
    for cost in (0, 10**9) if model[0].startswith("trees") else (0,):
        monkeypatch.setattr(boosted_model, "_TEST_COST", cost)
        check(classified(module_db, model[0], fresh[0]).rows(), model)


def test_the_sql_stands_alone(module_db, fresh, model):
    query, expression = (module_db.export(model[0], format=format) for format in ("sql-scores", "sql"))
    rows = module_db.sql(
        f'SELECT score.*, {expression} AS alone FROM "{fresh[0]}" unit, LATERAL ({query}) score ORDER BY unit.id'
    )
    check(rows, model)
    assert all(row["alone"] == row["class" if model[1] else "value"] for row in rows)


def test_the_contributions_sum_to_the_score(module_db, fresh, model):
    name, classes, _, raw = model
    result = classified(module_db, name, fresh[0])
    for row in result.rows()[:2]:
        base, *parts, end = result.why(row["id"])
        sizes = [abs(part["points"]) for part in parts]
        assert sizes == sorted(sizes, reverse=True)
        assert all(sizes) or module_db[name].kind == "SCORECARD"
        assert all(part["reason"].endswith("missing") == (row[part["parameter"]] is None) for part in parts)
        score = base["points"] + sum(part["points"] for part in parts)
        if len(classes) == 3:
            assert score == pytest.approx(raw[row["id"] - 1].max(), abs=ROUNDING)
            assert end["reason"].endswith(f"the class is {row['class']}, with probability {row['confidence']:.4g}")
        else:
            assert score == pytest.approx(log(row["p_yes"] / row["p_no"]) if classes else row["value"])


def test_the_pmml_is_valid(module_db, model, shared):
    schema = etree.XMLSchema(etree.parse(shared / "data/tables/pmml-4-4.xsd"))
    schema.assertValid(etree.XML(module_db.export(model[0], format="pmml").encode()))


def test_an_independent_evaluator_agrees_on_the_pmml(module_db, fresh, model, pmml_evaluator):
    name, classes, expected, _ = model
    evaluator = pmml_evaluator(module_db.export(name, format="pmml"))
    given = ({key: str(v) if isinstance(v, date) else v for key, v in row.items()} for row in fresh[1])
    outputs = [f"probability({one})" for one in classes] or ["predicted_y"]
    found = [[result[output] for output in outputs] for result in map(evaluator.evaluate, given)]
    assert np.array(found) == pytest.approx(expected, abs=ROUNDING)


@pytest.mark.parametrize("method", ["scorecard", "boosted"])
def test_a_mined_model_explains_its_rows_and_is_drawn(module_db, table, method):
    rows = [row | {"amount": round(row["amount"], 2)} for row in some_rows(2, 200, KINDS[:4])]
    mined = module_db.mine_model(table(rows), class_="amount", regression=True, method=method, name=method)
    for term in mined.rows()[1:4]:
        assert len(mined.why(term["id"])) == (term["count"] or 0)
    assert "oints by order" in module_db.report(mined)


def test_results_keep_their_columns_when_the_method_changes(module_db, write):
    columns = []
    for method, classes in (("scorecard", "abc"), ("boosted", "ab")):
        lines = [f"{number},{name}\n" for number, name in enumerate(classes)] * 30
        item = module_db.load(write("changing.csv", "x,y\n" + "".join(lines)))
        module_db.mine_model(item, class_="y", method=method, name="either")
        columns.append(list(module_db.classify("either", item, name="scored_by_either").rows()[0]))
    assert "p_c" in columns[0]
    assert columns[0] == columns[1]
