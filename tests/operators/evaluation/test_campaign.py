"""Deciles, calibration, chosen units and intervals agree with scikit-learn, SciPy and plain counting."""

from math import ceil
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import pandas
import psycopg
import pytest
from lxml import html
from scipy import stats
from sklearn import calibration, metrics

import xdmsql
from xdmsql.mining.held_out_score import classification_note, regression_note
from xdmsql.operators.evaluation.campaign import BAND_EDGES

pytestmark = pytest.mark.sql_heavy

Z = stats.norm.ppf(0.975)
TWO = [[10, 0], [0, 3], [7, 3], [1, 1], [2, 2], [99, 1], [1, 4], [4, 1]]  # with 0, 1, and two leaves alike


def evaluated(db, leaves, x, y, **options):
    """Score a tree whose leaf number x has these counts of the classes a, b and so on, or this value."""
    if isinstance(leaves[0], list):
        root, names = "CLASSIFICATION-TREE", ascii_lowercase[: len(leaves[0])]
        ends = [f'<CLASS Value="{names[np.argmax(one)]}" Counts="{" ".join(map(str, one))}"/>' for one in leaves]
    else:
        root, names, ends = "REGRESSION-TREE", "", [f'<PREDICTION Value="{value}"/>' for value in leaves]
    tree = ends.pop()
    for number, end in reversed(list(enumerate(ends))):
        tree = f"""<CONDITION><LEQ><PARAM Name="x"/><VALUE Integer="{number}"/></LEQ></CONDITION>
            <TRUE-BRANCH>{end}</TRUE-BRANCH><FALSE-BRANCH>{tree}</FALSE-BRANCH>"""
    labels = "".join(f'<LABEL Value="{name}"/>' for name in names)
    db.apply(
        f"""<XDM><XDM-DATA-ITEM Name="model" Kind="{root}">
        <{root}><CLASS-PARAM Name="y">{labels}</CLASS-PARAM>{tree}</{root}></XDM-DATA-ITEM></XDM>"""
    )
    db.load(pandas.DataFrame({"x": x, "y": y}), name="data")
    return db.evaluate("model", "data", class_="y", name="score", **options)


def drawn(leaves, count, seed=0):
    """Draw units whose classes nearly follow the leaves, so that some fall where the probability is 0."""
    draw, counts = np.random.default_rng(seed), np.array(leaves, float)
    x = draw.integers(len(leaves), size=count)
    p = (counts / counts.sum(axis=1, keepdims=True))[x]
    y = np.array([draw.choice(list(ascii_lowercase[: len(row)]), p=0.9 * row + 0.1 / len(row)) for row in p])
    return x, y, p


def rows_of(score):
    return {(row["metric"], row["class"]): row for row in score}


def limits(row):
    return pytest.approx((row["low"], row["high"]))


def wilson(part, whole):
    return tuple(stats.binomtest(int(part), int(whole)).proportion_ci(method="wilson"))


def shared_out(scores, values):
    """Order the values by falling score, each as the mean of its tie: the mean over all ways to break the ties."""
    return pandas.Series(values).groupby(scores).transform("mean").to_numpy()[np.argsort(-scores)]


def in_tenths(values):
    return [part for part in np.split(values, [ceil(len(values) * n / 10) for n in range(1, 10)]) if len(part)]


@pytest.mark.parametrize("count", [403, 7])
def test_two_classes(module_db, count):
    x, y, p = drawn(TWO, count)
    score = evaluated(module_db, TWO, x, y, positive="b", threshold=0.3, top="15%")
    rows, case, chance = rows_of(score), y == "b", p[:, 1]
    assert rows["log_loss", None]["value"] == pytest.approx(metrics.log_loss(y, p))
    assert rows["log_loss", None]["baseline"] == pytest.approx(metrics.log_loss(case, [case.mean()] * count))
    assert rows["auc", "b"]["value"] == pytest.approx(metrics.roc_auc_score(case, chance))
    assert rows["average_precision", "b"]["value"] == pytest.approx(metrics.average_precision_score(case, chance))
    right = np.array(["a", "b"])[p.argmax(axis=1)] == y
    assert wilson(right.sum(), count) == limits(rows["accuracy", None])
    assert wilson(right[case].sum(), case.sum()) == limits(rows["recall", "b"])

    above, ordered = chance >= 0.3, shared_out(chance, case)
    assert rows["threshold_share", "b"]["value"] == pytest.approx(above.mean())
    assert rows["threshold_precision", "b"]["value"] == pytest.approx(metrics.precision_score(case, above))
    assert rows["threshold_recall", "b"]["value"] == pytest.approx(metrics.recall_score(case, above))
    assert wilson(case[above].sum(), above.sum()) == limits(rows["threshold_precision", "b"])
    top = ordered[: ceil(0.15 * count)]
    assert rows["top_precision", "b"]["value"] == pytest.approx(top.mean())
    assert rows["top_recall", "b"]["value"] == pytest.approx(top.sum() / case.sum())

    deciles, parts = score.to_pandas(table="deciles"), in_tenths(ordered)
    assert list(deciles["count"]) == [len(part) for part in parts]
    assert list(deciles["cases"]) == pytest.approx([part.sum() for part in parts])
    assert list(deciles["rate"]) == pytest.approx([part.mean() for part in parts])
    assert list(deciles["lift"]) == pytest.approx([part.mean() / case.mean() for part in parts])
    assert list(deciles["gains"]) == pytest.approx(np.cumsum([part.sum() for part in parts]) / case.sum())
    assert list(deciles["cutoff"]) == pytest.approx([part[-1] for part in in_tenths(np.sort(chance)[::-1])])

    bands = pandas.DataFrame({"p": chance, "case": case}).groupby(np.digitize(chance, BAND_EDGES))
    table = score.to_pandas(table="calibration")
    assert table[["predicted", "observed"]].to_numpy() == pytest.approx(bands.mean().to_numpy())
    assert list(table["count"]) == list(bands.size())
    missed = (bands.p.sum() - bands.case.sum()).abs().sum() / count
    assert rows["calibration_error", "b"]["value"] == pytest.approx(missed)

    assert any("too few to tell" in note for note in score.notes) is (count < 20)
    area = rows["auc", None]
    assert f"{area['value']:.3f} (95% interval {area['low']:.3f} to {area['high']:.3f})" in classification_note(p, case)


def test_the_interval_of_an_auc_has_delongs_variance(module_db):
    x, y, p = drawn(TWO, 600)
    row, chance = rows_of(evaluated(module_db, TWO, x, y))["auc", "b"], p[:, 1]
    wins = (np.sign(chance[y == "b"][:, None] - chance[y == "a"]) + 1) / 2
    variance = sum(stats.sem(wins.mean(axis=side)) ** 2 for side in (0, 1))
    size = row["value"] * (1 - row["value"]) / variance
    for limit in (row["low"], row["high"]):  # Wilson's limits are those whose own standard errors reach the value
        assert abs(limit - row["value"]) == pytest.approx(Z * (limit * (1 - limit) / size) ** 0.5)


@pytest.mark.parametrize("names", ["abc", ascii_lowercase[:13]])
def test_many_classes(module_db, names):
    leaves = np.random.default_rng(1).integers(1, 30, (20, len(names))) ** 2 // 20
    x, y, p = drawn(leaves := leaves.tolist(), 500)
    score = evaluated(module_db, leaves, x, y)
    rows, truth = rows_of(score), y[:, None] == list(names)
    assert rows["log_loss", None]["value"] == pytest.approx(metrics.log_loss(y, p))
    assert rows["auc", None]["value"] == pytest.approx(metrics.roc_auc_score(y, p, multi_class="ovr"))
    assert rows["average_precision", None]["value"] == pytest.approx(metrics.average_precision_score(truth, p))
    by_class = metrics.average_precision_score(truth, p, average=None)
    assert [rows["average_precision", name]["value"] for name in names] == pytest.approx(list(by_class))
    assert f"{rows['auc', None]['low']:.3f} to" in classification_note(p, truth.argmax(axis=1))
    right = shared_out(p.max(axis=1), truth[range(500), p.argmax(axis=1)])
    deciles = [(row["class"], row["rate"]) for row in score.rows(table="deciles")]
    assert deciles == [(None, pytest.approx(part.mean())) for part in in_tenths(right)]
    with pytest.raises(xdmsql.InputError, match="Say which of a, b, c"):
        module_db.evaluate("model", "data", class_="y", top="5%")
    one = rows_of(module_db.evaluate("model", "data", class_="y", positive="c"))
    assert one["top_precision", "c"]["value"] == pytest.approx(shared_out(p[:, 2], y == "c")[:50].mean())


def test_calibration_in_tenths_is_scikit_learns(module_db):
    leaves = [[100 - share, share] for share in range(11, 89, 4) if share % 10]
    x, y, p = drawn(leaves, 300)
    table = evaluated(module_db, leaves, x, y, positive="b").to_pandas(table="calibration")
    observed, predicted = calibration.calibration_curve(y == "b", p[:, 1], n_bins=10)
    assert [*table["observed"], *table["predicted"]] == pytest.approx([*observed, *predicted])


def test_a_class_that_the_data_lacks_is_the_rarer_and_has_no_gains(module_db):
    score = evaluated(module_db, TWO, [0, 1, 2, 3], ["a"] * 4, threshold=1)
    rows = rows_of(score)
    assert [rows[name, "b"]["value"] for name in ("auc", "average_precision", "top_recall")] == [None] * 3
    assert (rows["top_precision", "b"]["value"], rows["threshold_share", "b"]["value"]) == (0, 0.25)
    chances = [[1, 0], [0, 1], [0.7, 0.3], [0.5, 0.5]]
    assert rows["log_loss", None]["value"] == pytest.approx(metrics.log_loss(["a"] * 4, chances, labels=["a", "b"]))
    assert {(row["class"], row["cases"], row["lift"]) for row in score.rows(table="deciles")} == {("b", 0, None)}
    assert "one class only" in str(score.notes) and "cannot be shown" not in score._repr_html_()


def test_a_model_that_ranks_nothing_says_so(module_db):
    score = evaluated(module_db, [[3, 1], [3, 1]], [0, 1] * 50, ["a"] * 75 + ["b"] * 25, threshold=0.9)
    assert [row["lift"] for row in score.rows(table="deciles")] == pytest.approx([1] * 10)
    assert rows_of(score)["threshold_precision", "b"]["value"] is None
    assert "not rank clearly better than chance" in str(score.notes)
    figures = html.fromstring(score._repr_html_()).xpath("//figcaption/text()")
    assert figures == ["Scores", "Cumulative gains", "Calibration", "Confusion matrix"]


def test_regression(module_db):
    draw, leaves = np.random.default_rng(2), [-3.0, 0.0, 0.5, 2.0, 2.0, 9.0]
    x = draw.integers(6, size=600)
    guess = np.array(leaves)[x]
    y = guess + draw.normal(0.5, 2, 600)
    score = evaluated(module_db, leaves, x, y)
    table, rows = score.to_pandas(table="deciles"), rows_of(score)
    for column, values in (("predicted", guess), ("actual", y)):
        assert list(table[column]) == pytest.approx([part.mean() for part in in_tenths(shared_out(guess, values))])
    figures = {
        "rmse": lambda y, guess, axis: ((y - guess) ** 2).mean(axis) ** 0.5,
        "mae": lambda y, guess, axis: abs(y - guess).mean(axis),
        "r2": lambda y, guess, axis: 1 - ((y - guess) ** 2).mean(axis) / y.var(axis),
    }
    picks = draw.integers(600, size=(1000, 600))
    for name, figure in figures.items():
        low, high = np.quantile(figure(y[picks], guess[picks], 1), [0.025, 0.975])
        assert (rows[name, None]["low"], rows[name, None]["high"]) == pytest.approx((low, high), abs=(high - low) / 10)
    assert f"{rows['r2', None]['low']:.3f} to {rows['r2', None]['high']:.3f}" in regression_note(guess, y)
    assert "Predicted against actual" in score._repr_html_()
    with pytest.raises(xdmsql.InputError, match="predicts numbers"):
        module_db.evaluate("model", "data", class_="y", top="5%")
    few = evaluated(module_db, leaves, x[:9], y[:9])
    assert few.rows(table="deciles") == [] and "too few to tell" in str(few.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"positive": "B"}, "Did you mean b?"), ({"top": 0}, "chooses no unit"), ({"threshold": 30}, "0.3 or 30%")],
)
def test_refusals(module_db, options, message):
    with pytest.raises(xdmsql.InputError, match=message):
        evaluated(module_db, TWO, [0, 1], ["a", "b"], **options)


def test_folds_pool_their_rankings(module_db):
    x, y, _ = drawn(TWO, 300)
    frame, chance = pandas.DataFrame({"x": x, "y": y == "b", "part": np.arange(300) % 2}), np.zeros(300)
    for part in (0, 1):
        module_db.load(frame[frame.part != part], name="rest")
        module_db.load(frame[frame.part == part], name="held")
        module_db.mine_tree("rest", class_="y", param="x", name="learned")
        chance[frame.part == part] = module_db.classify("learned", "held").to_pandas()["p_true"]
    module_db.load(frame, name="whole")
    rows = rows_of(module_db.evaluate("learned", "whole", folds="part", positive=True))
    assert rows["log_loss", None]["value"] == pytest.approx(metrics.log_loss(frame.y, chance))
    assert rows["top_precision", "true"]["value"] == pytest.approx(shared_out(chance, y == "b")[:30].mean())


def test_a_view_on_an_evaluation_of_the_first_format_survives_a_refresh(module_dsn):
    with psycopg.connect(dsn := module_dsn()) as pg:
        pg.execute((Path(__file__).parents[2] / "schema/first_format.sql").read_bytes())
    with xdmsql.connect(dsn) as db, psycopg.connect(dsn, autocommit=True) as pg:
        old = db["score"]
        pg.execute(
            "CREATE VIEW bi AS SELECT * FROM xdm_main.score, (SELECT sum(count) FROM xdm_main.score_confusion) n"
        )
        before = [row[1:3] for row in pg.execute("TABLE bi ORDER BY id")]
        assert html.fromstring(old._repr_html_()).xpath("//figcaption/text()") == ["Scores", "Confusion matrix"]
        db.refresh("score", force=True, only=True)
        assert [row[1:3] for row in pg.execute("TABLE bi ORDER BY id") if row[1:3] in before] == before
        assert db["score"].columns() == [*old.columns(), "low", "high", "baseline"] and db["score"].count("deciles")
        with xdmsql.connect(dsn, catalog="imported") as imported:
            imported.apply(db.export("score"))
            assert imported["score"].rows(table="calibration") == db["score"].rows(table="calibration")
