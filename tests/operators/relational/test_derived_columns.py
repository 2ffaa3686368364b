"""The everyday tests on one row: each kind is found with the defaults, said clearly, and exported."""

import pytest

from tests.operators.relational import swi
from xdmsql.errors import InputError

pytestmark = pytest.mark.sql_heavy

# Each fact is planted in one column of the guests' stays. `day` and `other` are noise.
FACTS = {
    "hour": (
        "timestamp",
        "day + (other % 9 * 24 + CASE WHEN y THEN 22 ELSE 8 END) * interval '1 hour'",
        "hour of fact is",
    ),
    "weekday": (
        "date",
        "date '2021-01-04' + other % 200 * 7 + CASE WHEN y THEN 5 ELSE other % 5 END",
        "weekday of fact is Saturday",
    ),
    "days": ("date", "day + CASE WHEN y THEN 9 ELSE 1 END", "days from day to fact is at least 5:"),
    "null": ("int", "CASE WHEN NOT y THEN other END", "whose fact is missing"),
    "array": ("int[]", "ARRAY[other, CASE WHEN y THEN 7 END]", "that has 7 in fact"),
    "member": (
        "jsonb",
        """jsonb_build_object('n', other, 'it''s', jsonb_build_object('size', y::int * 10 + other % 5))""",
        "whose fact it's size is",
    ),
    "nested": (
        "jsonb",
        """jsonb_build_object('meals', jsonb_build_array(
               jsonb_build_object('dish', 'd' || other % 4),
               jsonb_build_object('dish', CASE WHEN y THEN 'soup' END)))""",
        "that has soup in fact meals dish",
    ),
}


def planted(db, name):
    kind, value, _ = FACTS[name]
    db.sql(
        f"""
        DROP SCHEMA IF EXISTS of_{name} CASCADE; CREATE SCHEMA of_{name}; SET LOCAL search_path = of_{name};
        CREATE TABLE guest (id int PRIMARY KEY, y bool);
        CREATE TABLE stay (guest int REFERENCES guest, day date, fact {kind});
        INSERT INTO guest SELECT i, i % 2 = 0 FROM generate_series(1, 28) i;
        INSERT INTO stay SELECT id, day, {value}
        FROM guest, abs(hashint4(id)) noise,
             LATERAL (SELECT date '2020-01-01' + noise % 900, noise / 999) own (day, other)
        """
    )
    return db.attach(schema=f"of_{name}").name


@pytest.mark.parametrize("name", FACTS)
def test_a_planted_fact_is_found_worded_and_exported(module_db, name):
    item, truth = planted(module_db, name), {n: "false" if n % 2 else "true" for n in range(1, 29)}
    model = module_db.mine_tree(item, key="guest", class_="y")
    assert len(list(model.rows())) == 2
    assert FACTS[name][2] in model.text()
    assert {row["unit"]: row["class"] for row in module_db.classify(model.name, item).rows()} == truth
    assert {row["id"]: row["class"] for row in module_db.sql(module_db.export(model.name, format="sql"))} == truth
    assert swi.predictions(module_db, model.name, item, list(truth)) == truth


def test_an_ignored_array_gives_no_test(module_db):
    model = module_db.mine_tree(planted(module_db, "array"), key="guest", class_="y", ignore=["stay.fact"])
    assert "fact" not in model.text()


def test_rules_take_derived_columns_unless_told_not_to(module_db):
    item, options = planted(module_db, "null"), {"key": "guest", "class_": "y"}
    assert "1. a guest with a stay whose fact is missing: true" in module_db.mine_classifier(item, **options).text()
    assert "missing" not in module_db.mine_classifier(item, derived=False, **options).text()


@pytest.mark.parametrize("method", ["tilde", "foil", "icl", "progol", "atre"])
def test_a_learner_out_of_time_gives_its_best_model_so_far(module_db, method):
    module_db.sql(
        """
        CREATE TABLE IF NOT EXISTS grid AS
        SELECT i AS id, 'a' || i % 3 AS a, 'b' || i / 3 % 3 AS b, i % 3 = 0 OR i / 3 % 3 = 0 AS y
        FROM generate_series(1, 27) i
        """
    )
    module_db.attach("grid")
    options = {"key": "grid", "class_": "y", "method": method, **({} if method == "tilde" else {"positive": "true"})}
    model = module_db.mine_classifier("grid", time_budget=1e-6, **options)
    assert len(list(model.rows())) == 2
    assert any("best model so far" in note for note in model.notes)
    with pytest.raises(InputError, match="more than 0"):
        module_db.mine_classifier("grid", time_budget=0, **options)
