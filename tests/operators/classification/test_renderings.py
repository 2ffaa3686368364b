"""The stored model, its SQL, its XML loaded back and its PMML predict the same."""

import random
from datetime import date, timedelta

import pytest
from lxml import etree

pytestmark = pytest.mark.sql_heavy

KINDS = ["it's", 'say "hi"', "a, b", "x\\y", "<é>", "100%"]
MODELS = {
    "tree": {"class_": "y", "ignore": "amount", "balance": True},
    "rules": {"class_": "y", "ignore": "amount", "rules": True},
    "regression": {"class_": "amount", "ignore": "y"},
}


def some_rows(seed, count, kinds):
    draw = random.Random(seed)
    for number in range(count):
        row = {
            "Unit Price": round(draw.uniform(-5, 5), 3),
            "order": draw.randrange(20),
            "kind": draw.choice(kinds),
            "day": date(2020, 1, 1) + timedelta(draw.randrange(300)),
            "new": draw.random() < 0.5,
        }
        amount = (row["Unit Price"] > 1) + (row["order"] > 7) + (row["kind"] in KINDS[:3]) + (row["day"].month > 4)
        amount += row["new"]
        gaps = {name: None for name in row if draw.random() < (0.1 if seed or name != "order" else 0)}
        yield {"id": number} | row | gaps | {"amount": amount + 0.5, "y": ["lo'w", "mid", "high"][amount // 2]}


@pytest.fixture(scope="module")
def fresh(table):
    """With a category that training lacked, and with gaps in `order`, which had none."""
    rows = list(some_rows(1, 150, [*KINDS, "unseen"]))
    return table(rows), rows


@pytest.fixture(scope="module", params=MODELS)
def model(request, module_db, table, fresh):
    """Its name, and what it predicts for the fresh rows."""
    name = request.param
    tree = module_db.mine_tree(table(list(some_rows(0, 500, KINDS))), name=name, max_depth=6, **MODELS[name])
    assert all(
        any(p in rule["condition"] for rule in tree.rows()) for p in ("Unit_Price", "order", "kind", "day", "new")
    )
    return name, module_db.classify(name, fresh[0]).rows()


def predictions(rows):
    return [row["class"] if "class" in row else row["value"] for row in rows]


def test_the_sql_stands_alone(module_db, fresh, model):
    name, classified = model
    expression = module_db.export(name, format="sql")
    found = [row["p"] for row in module_db.sql(f"SELECT {expression} AS p FROM {fresh[0]} ORDER BY id")]
    assert len(found) == 150
    assert [one if isinstance(one, str) else float(one) for one in found] == predictions(classified)


def test_the_xml_loads_back_without_its_derivation(module_db, fresh, model):
    name, classified = model
    xml = "".join(module_db[name].xml())
    module_db.apply(f'<XDM><XDM-DATA-ITEM Name="pasted" Derived="NO">{xml}</XDM-DATA-ITEM></XDM>')
    assert module_db.classify("pasted", fresh[0]).rows() == classified


def test_the_pmml_is_valid(module_db, model, shared):
    schema = etree.XMLSchema(etree.parse(shared / "data/tables/pmml-4-4.xsd"))
    schema.assertValid(etree.XML(module_db.export(model[0], format="pmml").encode()))


def test_an_independent_evaluator_agrees_on_the_pmml(module_db, fresh, model, pmml_evaluator):
    name, classified = model
    evaluator = pmml_evaluator(module_db.export(name, format="pmml"))
    for row, expected in zip(fresh[1], classified, strict=True):
        given = {key.replace(" ", "_"): str(v) if isinstance(v, date) else v for key, v in row.items()}
        found = evaluator.evaluate(given)
        if name == "regression":
            assert found["predicted_amount"] == expected["value"]
        else:
            assert found["predicted_y"] == expected["class"]
            assert found["probability(mid)"] == pytest.approx(expected["p_mid"])


def test_rules_predict_as_their_tree(module_db, table, fresh):
    item = table(list(some_rows(2, 300, KINDS)))
    found = []
    for rules in (False, True):
        module_db.mine_tree(item, class_="y", ignore="amount", prune=False, rules=rules, name="either")
        found.append([(row["class"], row["confidence"]) for row in module_db.classify("either", fresh[0]).rows()])
    assert found[0] == found[1]


def test_the_sql_agrees_on_a_table_with_padding_nan_and_time_zones(db, pg):
    pg.execute(
        """
        CREATE TABLE odd AS
        SELECT n, (ARRAY[' a', 'a ', 'b', '', NULL, 'c'])[n % 6 + 1] AS "Kind",
               (ARRAY[0.1, 'NaN', NULL, 'Infinity', -2, 0.3, '-Infinity']::real[])[n % 7 + 1] AS x,
               timestamptz '2021-03-01 10:00+02' + n % 11 * interval '37 minutes' AS at,
               CASE WHEN (hashint4(n % 6) # hashint4(n % 7 + 9) > 0) <> (n % 11 > 4) THEN 'p' ELSE 'q' END AS y
        FROM generate_series(1, 462) n;
        ALTER TABLE odd ADD PRIMARY KEY (n);
        SET TIME ZONE 'Asia/Tokyo'
        """
    )
    db.attach("odd")
    tree = db.mine_tree("odd", class_="y", prune=False, name="tree")
    classified = db.classify("tree", "odd")
    pasted = pg.execute(f"SELECT n, {db.export('tree', format='sql')} FROM odd ORDER BY n").fetchall()
    assert pasted == [(row["unit"], row["class"]) for row in classified.rows()]
    assert [sum(row["rule"] == leaf["id"] for row in classified.rows()) for leaf in tree.rows()] == [
        leaf["count"] for leaf in tree.rows()
    ]
    assert [step.name for step in classified.steps] == ["classified"]


def test_the_sql_reads_a_text_column_as_its_declared_type(db, pg):
    pg.execute(
        "CREATE TABLE texts AS SELECT n, (n % 12)::text AS size, (ARRAY['Yes', 'no', ''])[n % 5 % 3 + 1] AS member, "
        "'2020-01-0' || n % 7 + 1 AS day, n % 12 > 9 OR n % 5 % 3 = 0 AND n % 7 > 2 AS y FROM generate_series(1, 200) n"
    )
    db.attach("texts")
    db.mine_tree("texts", class_="y", param=["size:integer", "member:boolean", "day:date"], name="tree")
    wrong = f"SELECT count(*) FROM texts WHERE y::text <> {db.export('tree', format='sql')}"
    assert pg.execute(wrong).fetchone() == (0,)
