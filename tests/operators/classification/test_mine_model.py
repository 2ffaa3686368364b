"""mine model finds what a table holds, says when it holds nothing, and gives one model for one seed."""

import re

import numpy as np
import pandas
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import xdmsql
from xdmsql.compile.classification.bin_encoding import Bins
from xdmsql.compile.units.typed_parameters import REAL, STRING, Parameter
from xdmsql.mining.trees.decision_tree import Target
from xdmsql.operators.boosting import model_choice, recipes, training_sample, validation
from xdmsql.operators.boosting.range_merging import MOST_RANGES, with_merged_ranges
from xdmsql.operators.flat.census import Census
from xdmsql.operators.units import unit_fields

pytestmark = pytest.mark.sql_heavy

ROWS = 900


def people(seed, rows=ROWS):
    """`plain` and `amount` add up their causes, `crossed` needs two at once, and `luck` has none."""
    random = np.random.default_rng(seed)
    x, z, colour = random.integers(0, 40, rows), random.integers(0, 40, rows), random.integers(0, 7, rows)
    has_z = random.random(rows) < 0.9
    odds = (x - 20) / 8 + np.where(has_z, z > 25, -1) + colour % 3 - 1
    return pandas.DataFrame(
        {
            "x": x,
            "z": pandas.array(np.where(has_z, z, None), "Int64"),
            "colour": [f"c{number}" if number else None for number in colour],
            "plain": np.where(random.logistic(size=rows) < odds, "yes", "no"),
            "crossed": np.where(((x < 20) == (colour < 3)) ^ (random.random(rows) < 0.1), "yes", "no"),
            "grade": np.array(["a", "b", "c"])[np.digitize(odds + random.normal(size=rows), [-1, 1])],
            "amount": 1e6 + 100 * odds + 50 * random.normal(size=rows),
            "luck": random.choice(["yes", "no"], rows),
        }
    )


@pytest.fixture(scope="module")
def fresh(module_db):
    """Loads training rows, and gives others, of which some have a colour that is new."""
    module_db.load(people(1), name="people")
    others = people(2)
    others.loc[:20, "colour"] = "never seen"
    module_db.load(others, name="others")
    return others


def mine(db, label, item="people", **options):
    return db.mine_model(item, class_=label, **{"param": ["x", "z", "colour"], "name": f"of_{label}"} | options)


def scored(db, model, item="others"):
    return db.classify(model, item).to_pandas()


def content(model):
    return re.search(r"<(SCORECARD|BOOSTED-TREES)\b.*</\1>", "".join(model.xml()), re.S)[0]


def held_out(model):
    return float(re.search(r"held-out units: \S+ ([\d.]+)", " ".join(model.notes))[1])


@pytest.mark.parametrize(("label", "kind"), [("plain", "SCORECARD"), ("crossed", "BOOSTED-TREES")])
def test_trees_are_chosen_only_for_interactions_and_the_held_out_score_holds(module_db, fresh, label, kind):
    model = mine(module_db, label)
    auc = roc_auc_score(fresh[label] == "yes", scored(module_db, model)["p_yes"])
    assert (model.kind, auc > 0.8) == (kind, True)
    assert held_out(model) == pytest.approx(auc, abs=0.04)


def test_a_spent_time_budget_gives_the_first_rounds_and_says_so(module_db, fresh):
    whole, cut = (mine(module_db, "plain", method="boosted", name=f"in {n}", time_budget=n) for n in (600, 0.000001))
    assert [any("cut short" in note for note in model.notes) for model in (whole, cut)] == [False, True]
    assert len(content(cut)) < len(content(whole))
    assert roc_auc_score(fresh["plain"] == "yes", scored(module_db, cut)["p_yes"]) > 0.7


def test_amounts_make_a_regression_also_on_folds(module_db, fresh):
    model = mine(module_db, "amount", method="scorecard")
    assert r2_score(fresh["amount"], scored(module_db, model)["value"]) > 0.88
    scores = {row["metric"]: row["value"] for row in module_db.evaluate(model, "people", folds=2).rows()}
    assert scores["r2"] == pytest.approx(held_out(model), abs=0.03)


@pytest.mark.parametrize("method", ["scorecard", "boosted"])
@pytest.mark.parametrize("label", ["plain", "grade", "amount"])
def test_the_stored_model_predicts_as_lightgbm_does(module_db, fresh, monkeypatch, label, method):
    """The oracle is the weighted sum of the boosters' own raw predictions, on values that it bins by itself."""
    used, trees_of = [], model_choice.trees_of
    monkeypatch.setattr(model_choice, "trees_of", lambda *given: used.append(given) or trees_of(*given))
    monkeypatch.setattr(model_choice, "_MERGING_LOSS", 0)
    monkeypatch.setattr(recipes, "_LEAVES", 400)
    rows = scored(module_db, mine(module_db, label, method=method, name=f"{method}_{label}", bins=MOST_RANGES))
    sample = used[0][1]
    x, z, colour = sample.bins
    places = {text: number for number, text in enumerate(colour.categories, 1)}
    values = np.column_stack(
        [
            np.searchsorted(x.edges, fresh["x"]) + 1,
            np.where(fresh["z"].isna(), np.nan, np.searchsorted(z.edges, fresh["z"].fillna(0).astype(int)) + 1),
            [0 if pandas.isna(text) else places.get(text, np.nan) for text in fresh["colour"]],
        ]
    )
    expected = validation.base_scores(sample) + sum(
        weight * booster.predict(values, 0, *length, raw_score=True).reshape(ROWS, -1)
        for booster, _, weight, *length in used
    )
    # A scorecard gives an unknown category no points, where LightGBM takes it for one of the rest.
    same = (fresh["colour"] != "never seen").to_numpy() | (method == "boosted")
    if label == "amount":
        expected = expected[:, 0] + people(1)["amount"].min()
        assert rows["value"].to_numpy()[same] == pytest.approx(expected[same], abs=0.5)
    else:
        powers = np.exp(expected if label == "grade" else np.column_stack([np.zeros(ROWS), expected]))
        shares = powers / powers.sum(axis=1, keepdims=True)
        assert rows.filter(regex="^p_").to_numpy()[same] == pytest.approx(shares[same], abs=1e-3)


@pytest.mark.parametrize("key", ["", "ALTER TABLE public.lots ADD PRIMARY KEY (id);"])
def test_a_sample_keeps_a_rare_class_and_its_share_whatever_the_row_order(db, monkeypatch, key):
    """Without a key, the rows are copies of only a few."""
    monkeypatch.setattr(training_sample, "MOST_UNITS", 800)
    rows = f"""
        SELECT {"n AS id," if key else ""} n % 2 AS risky, n % 100 = 0 OR n % 20 = 1 AS fails
        FROM generate_series(1, 4000) n"""
    models = []
    for order, cores in (("n", 1), ("hashint4(n)", 3)):
        monkeypatch.setattr(validation.os, "cpu_count", lambda cores=cores: cores)
        db.sql(f"DROP TABLE IF EXISTS public.lots; CREATE TABLE public.lots AS {rows} ORDER BY {order}; {key}")
        models.append(db.mine_model(db.attach("lots"), class_="fails", name=f"on_{cores}"))
    assert content(models[0]) == content(models[1])
    assert 700 < int(re.search(r"sample of (\d+) units", " ".join(models[0].notes))[1]) < 900
    db.load(pandas.DataFrame({"risky": [0, 1]}), name="both")
    assert list(scored(db, models[1], "both")["p_true"]) == pytest.approx([0.02, 0.1], rel=0.2)
    assert content(db.mine_model("lots", class_="fails", name="reseeded", seed=2**40)) != content(models[0])


@pytest.mark.parametrize(
    ("counts", "parameters", "sizes"),
    [
        ((900, 100), 10, [900, 100]),
        ((10**9, 50_000), 10, [150_000, 50_000]),
        ((10**9, 300), 10, [20_000, 300]),
        ((10**9, 10**8), 2000, [4000, 4000]),
        ((10**6,) * 500, 10, [4] * 500),
    ],
)
def test_a_sample_is_bounded_at_any_size_and_width(counts, parameters, sizes):
    census = Census(Target("y", tuple(map(str, range(len(counts))))), counts, 0)
    assert np.multiply(training_sample.sampling_rates(census, parameters), counts) == pytest.approx(sizes)


@pytest.mark.parametrize(
    ("label", "where", "warning"),
    [
        ("luck", None, "more than chance|not rank clearly better"),
        ("plain", "position() < 12", "it takes 20 units"),
        ("@x > 38 and @z > 37", "position() < 700", "with 5 in each of two classes"),
    ],
)
def test_a_model_without_evidence_says_so_and_is_not_confident(module_db, fresh, label, where, warning):
    model = mine(module_db, label, where=where, name="weak")
    assert any(note.startswith("Warning") and re.search(warning, note) for note in model.notes)
    assert np.ptp(scored(module_db, model).filter(regex="^p_").iloc[:, 0]) < 0.2


def test_weights_shift_the_odds_and_keep_the_ranking(module_db, fresh):
    plain = scored(module_db, mine(module_db, "plain"))["p_yes"]
    weighted = scored(module_db, mine(module_db, "plain", class_weight={"yes": 3}, name="weighted"))["p_yes"]
    assert list(weighted / (1 - weighted)) == pytest.approx(list(3 * plain / (1 - plain)), rel=1e-3)


def test_many_categories_are_used_where_they_tell_and_not_where_they_are_noise(db):
    db.sql("""
        CREATE TABLE shops AS
        SELECT 's' || n % 300 AS shop, 'n' || abs(hashint4(n)) % 300 AS noise,
               (hashint4(n % 300 + 9999) & 1 = 0) = (abs(hashint4(-n)) % 10 > 0) AS open
        FROM generate_series(1, 4500) n""")
    model = db.mine_model(db.attach("shops"), class_="open", method="scorecard")
    assert [row["parameter"] for row in model.rows(table="importance")] == ["shop"]
    assert held_out(model) > 0.87


def test_batches_of_a_wide_table_stay_aligned(module_db, fresh, monkeypatch):
    whole = content(mine(module_db, "plain"))
    monkeypatch.setattr(unit_fields, "MAX_PARAMETERS", 2)
    monkeypatch.setattr(unit_fields, "_BATCH", 2)
    monkeypatch.setattr(training_sample, "_VALUES_AT_ONCE", 700)
    assert content(mine(module_db, "plain", name="batched")) == whole


def test_a_refreshed_model_keeps_its_classes(db):
    db.sql("CREATE TABLE marks AS SELECT n AS x, n / 20 AS mark FROM generate_series(0, 59) n")
    db.mine_model(db.attach("marks"), class_="mark", name="marker", method="scorecard")
    db.sql("INSERT INTO public.marks SELECT 99 + n, n * 1000 + 7 FROM generate_series(1, 40) n")
    db.refresh("marker")
    assert "p_1" in db.classify("marker", "marks", id="x").columns()
    again = db.mine_model("marks", class_="mark", name="marker", method="scorecard", seed=1)
    assert "in 43 classes" in " ".join(again.notes)


def test_ranges_are_merged_within_the_tolerance():
    bins, counts = Bins(Parameter("x", REAL), edges=tuple(range(199))), np.array([0, *[5] * 200])
    points = np.array([9, *np.linspace(0, 1, 200)])[:, None]
    merged = np.array(with_merged_ranges(bins, points, counts, 0.001).points)
    assert np.square(merged - points)[1:].mean() <= 0.001
    assert len(np.unique(merged[1:])) < 14
    assert merged[0, 0] == pytest.approx(0.5)
    faint = with_merged_ranges(Bins(Parameter("c", STRING), categories=("a",)), points[:3], counts[:3], 0.001)
    assert np.ptp(faint.points) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "forest"}, "SCORECARD"),
        ({"class_weight": {"maybe": 2}}, "No unit has the weighted class maybe"),
        ({"bins": 1}, "2 to 4,096 bins"),
    ],
)
def test_bad_options_are_refused(module_db, fresh, options, message):
    with pytest.raises(xdmsql.InputError, match=message):
        mine(module_db, "plain", **options)
