"""Every category and every column gets its chance, and noise gets none."""

import pytest

import xdmsql
from xdmsql.operators.classification import parameter_screening
from xdmsql.operators.flat import binning, category_limits
from xdmsql.operators.units import unit_fields

pytestmark = pytest.mark.sql_heavy


def accuracy(db, model, item, **options):
    return next(row["value"] for row in db.evaluate(model, item, **options).rows() if row["metric"] == "accuracy")


@pytest.fixture(scope="module")
def shops(module_db):
    """No shop repeats in the first 1,000 rows. `noise` has as many values, and `unsure` is `big` in 85% of the rows."""
    module_db.sql("""
        CREATE TABLE shops AS
        SELECT n AS id, 's' || n % 1000 AS shop, 'n' || abs(hashint4(n)) % 1000 AS noise, n / 7 % 2 AS big,
               hashint4(n % 1000 + 9999) & 1 = 0 AS open, 'k' || abs(hashint4(n % 1000)) % 11 AS kind,
               (n / 7 % 2 = 1) = (abs(hashint4(-n)) % 100 < 85) AS unsure
        FROM generate_series(1, 8000) n""")
    module_db.sql("ALTER TABLE shops ADD PRIMARY KEY (id)")
    return module_db.attach("shops").name


@pytest.mark.parametrize(("method", "label"), [("tree", "open"), ("tree", "kind"), ("cba", "open"), ("cba", "kind")])
def test_a_thousand_categories_decide_the_class(module_db, shops, monkeypatch, method, label):
    monkeypatch.setattr(binning, "_SAMPLE", 500)
    ignored = {"open", "kind", "unsure"} - {label}
    module_db.mine_classifier(shops, class_=label, ignore=sorted(ignored), method=method, name="by_shop")
    assert accuracy(module_db, "by_shop", shops) == 1


@pytest.mark.parametrize("method", ["tree", "cba"])
def test_many_categories_of_noise_are_not_fitted(module_db, shops, method):
    model = module_db.mine_classifier(shops, class_="unsure", param=["shop", "noise", "big"], method=method)
    assert {row["condition"].split()[0] for row in model.rows()} <= {"big", "true"}


def test_categories_are_grouped_by_the_training_part_alone(module_db, shops):
    module_db.mine_classifier(shops, class_="open", param="shop", method="cba", name="grouped")
    assert accuracy(module_db, "grouped", shops, folds="@id mod 2") < 0.56  # no shop is in both parts


def test_too_many_categories_are_refused(module_db, shops, monkeypatch):
    monkeypatch.setattr(binning, "CategoryRoom", lambda: category_limits.CategoryRoom(shared=1500))
    with pytest.raises(xdmsql.LimitError, match="With those of noise"):
        module_db.mine_tree(shops, class_="open", param=["shop", "noise"])


@pytest.mark.parametrize("method", ["tree", "cba"])
def test_many_columns_are_screened_on_each_training_part(module_db, monkeypatch, method):
    """In each half another column decides, and the other is constant."""
    monkeypatch.setattr(unit_fields, "MAX_PARAMETERS", 8)
    monkeypatch.setattr(unit_fields, "_BATCH", 5)
    monkeypatch.setattr(parameter_screening, "MOST_CHOSEN", 1)
    noise = ", ".join(f"hashint4(n * 20 + {c}) & 1 AS c{c}" for c in range(10))
    module_db.sql(f"""
        CREATE TABLE wide_{method} AS
        SELECT {noise}, n % 2 AS y, n < 80 AS early, CASE WHEN n < 80 THEN n % 2 ELSE 0 END AS first,
               CASE WHEN n < 80 THEN 'x' ELSE 'v' || n % 2 END AS last
        FROM generate_series(0, 199) n""")
    item = module_db.attach(f"wide_{method}").name
    model = module_db.mine_classifier(item, class_="y", method=method, name="screened")
    assert model.rows()[0]["condition"].startswith("last") and "13 parameters alone" in " ".join(model.notes)
    assert accuracy(module_db, "screened", item, folds="early") == 0.5
