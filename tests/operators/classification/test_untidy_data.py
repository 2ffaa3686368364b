"""Classes in several spellings, codes that became numbers, and names that only look like keys."""

import pytest

import xdmsql


def accuracy(score):
    return next(row["value"] for row in score.rows() if row["metric"] == "accuracy")


def classes(model):
    return sorted({row["class"] for row in model.rows()})


def load_xml(db, name, content):
    db.apply(f'<XDM><XDM-DATA-ITEM Name="{name}"><ALL>{content}</ALL></XDM-DATA-ITEM></XDM>')
    return name


@pytest.mark.parametrize("method", ["tree", "cba"])
def test_one_number_in_two_spellings_is_one_class(module_db, table, method):
    item = table([{"x": n % 2, "y": f"{n % 2}{'.0' * (n % 3 == 0)}"} for n in range(60)])
    model = module_db.mine_classifier(item, class_="y", method=method)
    assert classes(model) == ["0", "1"]
    assert accuracy(module_db.evaluate(model.name, item)) == 1
    assert accuracy(module_db.evaluate(model.name, item, folds=2)) == 1


def test_a_score_matches_numbers_by_value(module_db, table):
    model = module_db.mine_tree(table([{"x": n % 2, "y": ["0.5", "1.0"][n % 2]} for n in range(20)]), class_="y")
    assert accuracy(module_db.evaluate(model.name, table([{"x": 0, "y": "0.5"}, {"x": 1, "y": "1"}]))) == 1


def test_truth_values_are_classes_in_any_letter_case(module_db, table):
    units = "".join(f'<U x="{n % 2}" y="{["False", "True", "False", "true"][n % 4]}"/>' for n in range(20))
    model = module_db.mine_tree(load_xml(module_db, "truths", units), class_="y")
    assert classes(model) == ["False", "True"]
    assert accuracy(module_db.evaluate(model.name, table([{"x": 0, "y": "False"}, {"x": 1, "y": "True"}]))) == 1


def test_other_classes_keep_their_letter_case_with_a_warning(module_db, table):
    model = module_db.mine_tree(table([{"x": n % 3, "y": "aAb"[n % 3]} for n in range(30)]), class_="y")
    assert classes(model) == ["A", "a", "b"]
    assert "letter case differs: A / a." in str(model.notes)


def test_a_code_with_a_decimal_point_added_is_the_same_code(module_db, table):
    rows = [{"zip": ["20095", "10115", "80331"][n % 3], "y": "abb"[n % 3]} for n in range(30)]
    model = module_db.mine_tree(table(rows), class_="y", param="zip:string")
    assert classes(module_db.classify(model.name, table([{"zip": "20095.0"}]))) == ["a"]


@pytest.mark.parametrize("given", ["1067", "1067.0"])
def test_a_code_that_lost_its_leading_zero_is_refused(module_db, table, given):
    rows = [{"zip": ["01067", "10115", "80331"][n % 3], "y": "abb"[n % 3]} for n in range(30)]
    model = module_db.mine_tree(table(rows), class_="y", param="zip:string")
    with pytest.raises(xdmsql.InputError, match="such as 1067, where the model knows the code 01067"):
        module_db.classify(model.name, table([{"zip": given}, {"zip": "10115"}]))
    scored = module_db.classify(model.name, table([{"zip": "10115"}, {"zip": "80331"}]))
    assert classes(scored) == ["b"]


def test_an_index_is_an_amount_and_a_serial_number_is_not(module_db, table):
    item = table([{"order_no": 7 * n, "air_index": n * n % 211, "price_index": n * n % 211 + 5} for n in range(100)])
    model = module_db.mine_tree(item, class_="price_index")
    assert model.kind == "REGRESSION-TREE"
    assert "identifiers: order_no." in str(model.notes)


def test_the_units_have_the_class_where_parameters_lie_around_them(module_db):
    def orders(region):
        return "".join(f"<O><total>{n}</total><late>{region == 'N' and n > 2}</late></O>" for n in range(6))

    item = load_xml(module_db, "shop", "".join(f'<C region="{r}">{orders(r)}</C>' for r in "NSNSNS"))
    model = module_db.mine_tree(item, class_="late", param=["total", "region"])
    assert sum(row["count"] for row in model.rows()) == 36
    assert accuracy(module_db.evaluate(model.name, item)) == 1


@pytest.mark.parametrize("column", ["wait", "day", "moment"])
def test_exported_categories_of_times_hold_under_any_settings(db, pg, column):
    pg.execute(
        "CREATE TABLE calls AS SELECT n % 3 * interval '1 hour' AS wait, date '2024-05-01' + n % 3 AS day, "
        "timestamptz '2024-05-01 10:00Z' + n % 3 * interval '1 hour' AS moment, (n % 3 = 1)::text AS y "
        "FROM generate_series(1, 30) n"
    )
    db.attach("calls")
    expression = db.export(db.mine_tree("calls", class_="y", param=f"{column}:string").name, format="sql")
    pg.execute("SET DateStyle = German; SET TimeZone = 'Asia/Tokyo'; SET IntervalStyle = postgres")
    assert pg.execute(f"SELECT count(*) FROM calls WHERE y = {expression}").fetchone() == (30,)


@pytest.mark.parametrize("key", [None, "code", "code, n", "n"])
@pytest.mark.parametrize("method", ["tree", "cba"])
def test_an_attached_table_is_learned_from_whatever_its_key(module_db, key, method):
    name = f"{method}_{len(key or '')}"
    module_db.sql(
        f"CREATE TABLE {name} AS SELECT n, 'c' || n AS code, n % 3 AS x, n % 3 = 0 AS y FROM generate_series(1, 30) n"
    )
    if key:
        module_db.sql(f"ALTER TABLE {name} ADD PRIMARY KEY ({key})")
    module_db.attach(name, name=f"live_{name}")
    model = module_db.mine_classifier(f"live_{name}", class_="y", method=method)
    assert sorted((row["class"], row["count"]) for row in model.rows()) == [("false", 20), ("true", 10)]
    assert accuracy(module_db.evaluate(model.name, f"live_{name}", folds=2)) == 1


def test_money_is_a_number_in_training_scoring_and_the_exported_sql(db, pg):
    pg.execute(
        "CREATE TABLE accounts AS SELECT n, (n * 50.25)::money AS balance, CASE WHEN n > 25 THEN 'a' ELSE 'b' END AS y "
        "FROM generate_series(1, 40) n"
    )
    db.attach("accounts")
    model = db.mine_tree("accounts", class_="y", param="balance")
    assert accuracy(db.evaluate(model.name, "accounts")) == 1
    expression = db.export(model.name, format="sql")
    assert pg.execute(f"SELECT count(*) FROM accounts WHERE y = {expression}").fetchone() == (40,)
    assert db.mine_tree("accounts", class_="balance", param="y").kind == "REGRESSION-TREE"
