"""Numbers keep all their digits, at any scale and in any spelling."""

import pytest

from xdmsql.compile.classification import rule_masks

pytestmark = pytest.mark.sql_heavy


@pytest.mark.parametrize(
    ("name", "value", "method", "bound"),
    [
        ("bigints", "1800000000000000000 + n * 2", "tree", "1800000000000000040"),
        ("decimals", "1 + n * 1e-25", "tree", "1.00000000000000000000000205"),
        ("ranges", "-1800000000000000000 + n * 2", "cba", "-1799999999999999960"),
        ("reals", "(n / 10.0)::real", "tree", "2.05"),
        ("tiny", "n * 1e-170::float8", "tree", "2.05e-169"),
        ("huge", "n * 1e170::float8", "tree", "2.05e+171"),
    ],
)
def test_neighbouring_numbers_are_told_apart(module_db, monkeypatch, name, value, method, bound):
    monkeypatch.setattr(rule_masks, "_FEWEST_RULES", 0)
    module_db.sql(f"CREATE TABLE {name} AS SELECT n AS id, {value} AS x, n > 20 AS y FROM generate_series(1, 50) n")
    module_db.sql(f"ALTER TABLE {name} ADD PRIMARY KEY (id)")
    module_db.attach(name)
    model = module_db.mine_classifier(name, class_="y", param="x", method=method)
    assert model.rows()[0]["condition"].split()[-1] == bound
    assert all(row["class"] == str(row["unit"] > 20).lower() for row in module_db.classify(model.name, name).rows())
    exported = module_db.export(model.name, format="sql")
    assert not module_db.sql(f"SELECT id FROM {name} WHERE ({exported}) <> y::text")


def test_the_same_numbers_give_the_same_model_in_any_spelling(module_db, table):
    def learned(spelling, method):
        rows = [
            {
                "loan_id": spelling(101 + n),
                "rate": n % 3 / 2,
                "income": spelling(n * 7 % 40 * 1000),
                "y": n * 7 % 40 > 17,
            }
            for n in range(40)
        ]
        model = module_db.mine_classifier(table(rows), class_="y", method=method)
        return model.rows(), model.notes

    for method in ("tree", "cba"):
        assert learned(str, method) == learned("{:,}".format, method) == learned("{:.1f}".format, method)


@pytest.mark.parametrize(("low", "high"), [(1e-170, 3e-170), (-2.25e-300, 1e-300), (1e-170, 1), (1e90, 3e90)])
def test_regression_at_any_scale(module_db, table, low, high):
    rows = [{"x": n % 10, "y": (high if n % 10 > 4 else low) * (1 + n // 10 % 2)} for n in range(40)]
    model = module_db.mine_tree(table([*rows, {"x": 1, "y": None}]), class_="y", regression=True)
    assert [row["condition"] for row in model.rows()] == ["x <= 4", "x > 4"]
    assert [row["value"] / high for row in model.rows()] == pytest.approx([1.5 * low / high, 1.5])
    assert module_db.sql(f"SELECT * FROM {model.name}_importance")[0]["parameter"] == "x"
