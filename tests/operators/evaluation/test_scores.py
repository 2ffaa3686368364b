"""Scores agree with scikit-learn's metrics, and a fold's model has seen nothing of that fold."""

import random

import pandas
import pytest
from lxml import html
from sklearn import metrics

import xdmsql

pytestmark = pytest.mark.sql_heavy


def noisy(count, seed, classes="abc"):
    draw = random.Random(seed)
    rows = [(draw.randint(0, 30), draw.choice("pqrs"), number % 4) for number in range(count)]
    frame = pandas.DataFrame(rows, columns=["x", "colour", "part"])
    frame["y"] = [draw.choice(classes) if draw.random() < 0.3 else classes[x * len(classes) // 31] for x in frame.x]
    frame["amount"] = [x * 1.5 + draw.gauss(0, 4) for x in frame.x]
    return frame


def scores_of(item):
    return {(row["metric"], row["class"]): row["value"] for row in item}


@pytest.fixture(scope="module")
def data(module_db):
    module_db.load(noisy(300, 1), name="train")
    module_db.load(noisy(200, 2), name="test")
    module_db.mine_tree("train", class_="y", param=["x", "colour"], prune=False, max_depth=4, name="model")
    return module_db


def test_classes_are_scored_as_scikit_learn_does(data):
    truth, found = noisy(200, 2).y, data.classify("model", "test").to_pandas()
    score = data.evaluate("model", "test")
    scores = scores_of(score)
    by_class = metrics.precision_recall_fscore_support(truth, found["class"])
    for metric, values in zip(("precision", "recall", "f1", "count"), by_class, strict=True):
        assert [scores[metric, name] for name in "abc"] == pytest.approx(list(values))
    areas = [metrics.roc_auc_score(truth == name, found[f"p_{name}"]) for name in "abc"]
    assert [scores["auc", name] for name in "abc"] == pytest.approx(areas)
    assert scores["auc", None] == pytest.approx(sum(areas) / 3)
    assert scores["f1", None] == pytest.approx(metrics.f1_score(truth, found["class"], average="macro"))
    assert scores["accuracy", None] == pytest.approx(metrics.accuracy_score(truth, found["class"]))
    assert scores["baseline", None] == truth.value_counts().max() / 200
    cells = {(row["actual"], row["predicted"]): row["count"] for row in score.rows(table="confusion")}
    assert cells == pandas.DataFrame({"a": truth, "p": found["class"]}).value_counts().to_dict()
    assert ("on_training_data", None) not in scores


def test_regression_is_scored_as_scikit_learn_does(data):
    data.mine_tree("train", class_="amount", param="x", regression=True, name="amounts")
    truth, found = noisy(200, 2).amount, data.classify("amounts", "test").to_pandas()["value"]
    scores = scores_of(data.evaluate("amounts", "test"))
    assert scores["rmse", None] == pytest.approx(metrics.root_mean_squared_error(truth, found))
    assert scores["mae", None] == pytest.approx(metrics.mean_absolute_error(truth, found))
    assert scores["r2", None] == pytest.approx(metrics.r2_score(truth, found))
    assert scores["baseline", None] == pytest.approx(truth.std(ddof=0))


@pytest.mark.parametrize("learn", [{"bins": 5, "prune": False}, {"method": "cba"}])
def test_given_folds_equal_models_learned_on_the_other_rows_alone(data, learn):
    frame, right = noisy(300, 1), 0
    settings = {"class_": "y", "param": ["x", "colour"], **learn}
    mine = data.mine_classifier if "method" in learn else data.mine_tree
    for part in range(4):
        data.load(frame[frame.part != part], name="rest")
        data.load(frame[frame.part == part], name="held")
        mine("rest", name="rest model", **settings)
        right += (data.classify("rest model", "held").to_pandas()["class"].values == frame.y[frame.part == part]).sum()
    mine("train", name="whole model", **settings)
    scores = scores_of(data.evaluate("whole model", "train", folds="part"))
    assert (scores["accuracy", None], scores["folds", None]) == (right / 300, 4)


def test_drawn_folds_are_seeded_and_stratified(data, write):
    first, again, other = (data.evaluate("model", "train", folds=5, seed=seed, force=True).rows() for seed in (1, 1, 2))
    assert first == again != other
    # With two units of each class in two folds, only a stratified draw lets each fold learn both classes.
    data.load(write("four.csv", "x,y\n1,a\n1,a\n9,b\n9,b\n"))
    data.mine_tree("four", class_="y", prune=False, min_leaf=1, name="small")
    assert {scores_of(data.evaluate("small", "four", folds=2, seed=seed))["accuracy", None] for seed in range(6)} == {1}


def test_a_score_on_training_data_says_so(data):
    data.select("train", test="30%", name="part")
    data.mine_tree("part", class_="y", param="x", name="part model")
    cases = {("model", "train"): True, ("model", "part"): True, ("part model", "train"): True}
    for (model, source), flatters in (cases | {("part model", "part_test"): False}).items():
        score = data.evaluate(model, source)
        assert (("on_training_data", None) in scores_of(score)) is flatters
        assert any("trained on" in note for note in score.notes) is flatters


def test_units_without_a_class_and_unknown_classes_are_reported(data, write):
    data.load(write("odd.csv", "x,colour,y\n1,p,a\n2,p,\n30,q,z\n"))
    score = data.evaluate("model", "odd")
    assert (scores_of(score)["count", None], scores_of(score)["recall", "z"]) == (2, 0)
    assert "1 unit without a class" in str(score.notes) and "does not know z" in str(score.notes)


@pytest.mark.parametrize(
    ("model", "rows", "arguments", "message"),
    [
        ("model", "1,p,A.", {}, "Spell them alike"),
        ("model", "1,p,", {}, "No unit has a class"),
        ("model", "1,p,a\n2,p,b", {"folds": 3}, "2 to 2 folds"),
        ("model", "1,p,a\n2,p,b", {"folds": "colour"}, "two or more"),
        ("model", "1,p,a\n2,p,b", {"seed": 3}, "no effect"),
        ("test", "1,p,a", {}, "'test' is no model"),
    ],
)
def test_refusals(data, write, model, rows, arguments, message):
    data.load(write("bad.csv", f"x,colour,y\n{rows}\n"))
    with pytest.raises(xdmsql.InputError, match=message):
        data.evaluate(model, "bad", **arguments)


@pytest.mark.parametrize("names", [["-3", "1", "2", "10", "11"], ["1", "10", "2", "x"]])
def test_classes_that_are_all_numbers_are_shown_in_their_order(db, write, names):
    db.load(write("rows.csv", "word,kind\n" + "".join(f"w{name},{name}\n" for name in names) * 6))
    db.apply(
        """<MINE-CLASSIFICATION><SOURCE item="rows"/><CLASSIFICATION-UNIT select="ROW"><CLASS-PARAM select="@kind"/>
        </CLASSIFICATION-UNIT><OUTPUT Name="model"/></MINE-CLASSIFICATION>"""
    )
    scores = db.evaluate("model", "rows", name="score")
    assert [row["class"] for row in scores if row["metric"] == "recall"] == [None, *names]
    assert [row["actual"] for row in scores.rows(table="confusion")] == names
    classified = db.classify("model", "rows", name="classified")
    for row, name in zip(classified, names, strict=False):
        shares = {column: share for column, share in row.items() if column.startswith("p_")}
        assert list(shares) == [f"p_{one}".replace("-", "minus_") for one in names]
        assert list(shares.values()).index(max(shares.values())) == names.index(name)
    page = html.fromstring(scores._repr_html_())
    assert page.xpath("//figure//table//tbody/tr/th//text()") == names
