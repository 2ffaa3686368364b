"""Learners at moments, against copies of the database that are cut off by hand."""

from datetime import datetime
from functools import cache

import pytest

from tests.operators.relational import swi

pytestmark = pytest.mark.sql_heavy

MOMENTS = [datetime(2020, 4, 1), datetime(2020, 7, 1), datetime(2020, 10, 1)]
TABLES = """
    CREATE TABLE customer (id int PRIMARY KEY, town text);
    CREATE TABLE invoice (id int PRIMARY KEY, customer int REFERENCES customer, placed timestamp, shipped timestamp);
    CREATE TABLE line (invoice int REFERENCES invoice, quantity int);
    """
# A customer is likely to complain while an invoice waits, or for 60 days after a large line.
SHOP = f"""
    CREATE SCHEMA shop; SET LOCAL search_path = shop; {TABLES}
    INSERT INTO customer SELECT i, 'town ' || i % 3 FROM generate_series(1, 60) i;
    INSERT INTO invoice
    SELECT i, i % 60 + 1, placed, placed + (1 + abs(hashint4(-i)) % 30) * interval '1 day'
    FROM generate_series(1, 420) i, LATERAL (
        SELECT timestamp '2020-01-01' + CASE WHEN i > 60 THEN abs(hashint4(i)) % 365 ELSE 0 END * interval '1 day'
    ) day (placed);
    INSERT INTO line SELECT id, abs(hashint4(id * 7 + n)) % 10 FROM invoice, generate_series(1, 2) n;
    CREATE TABLE public.asked AS
    SELECT customer.id AS unit, time, EXISTS (
        SELECT FROM invoice JOIN line ON invoice = invoice.id
        WHERE customer = customer.id AND placed <= time
          AND (shipped > time OR quantity = 9 AND placed > time - interval '60 days')
    ) AS class
    FROM customer, unnest('{{{", ".join(map(str, MOMENTS))}}}'::timestamp[]) time
    """
MODES = [
    "invoice(customer: +customer, id: -invoice)",
    "invoice(id: +invoice, placed: >= #)",
    "waits(+customer)",
    "line(invoice: +invoice, quantity: #)",
]
WAITS = """
    sent(I) :- invoice(id: I, shipped: S).
    waits(C) :- invoice(id: I, customer: C), not sent(I).
    """
LEARNERS = {
    "tilde": {},
    "tilde_by_modes": {"mode": MODES, "background": WAITS},
    **{
        f"{name}_by_modes": {"mode": MODES, "background": WAITS, "positive": "true", "max_literals": 3, "nodes": 60}
        for name in ("foil", "icl", "progol", "atre")
    },
}


def cut_off(db, name, moment):
    db.sql(
        f"""
        CREATE SCHEMA {name}; SET LOCAL search_path = {name}; {TABLES}
        INSERT INTO customer TABLE shop.customer;
        INSERT INTO invoice SELECT id, customer, placed, CASE WHEN shipped <= '{moment}' THEN shipped END
        FROM shop.invoice WHERE placed <= '{moment}';
        INSERT INTO line SELECT * FROM shop.line WHERE invoice IN (SELECT id FROM invoice)
        """
    )
    db.attach(schema=name)


@pytest.fixture(scope="module")
def shop(module_db):
    module_db.sql(SHOP)
    module_db.attach(schema="shop")
    module_db.attach("public.asked", name="asked")
    for number, moment in enumerate(MOMENTS):
        cut_off(module_db, f"cut{number}", moment)
    return module_db


@cache
def learned(db, item, learner):
    options = {"key": "customer", "class_item": "asked", "name": f"{learner}_{item}", **LEARNERS[learner]}
    return db.mine_classifier(item, method=learner.partition("_")[0], **options)


@pytest.mark.parametrize("learner", LEARNERS)
def test_each_example_is_predicted_as_from_the_database_of_its_moment(shop, learner):
    model = learned(shop, "shop", learner)
    rows = shop.classify(model.name, "shop", class_item="asked").rows()
    said = {(row["unit"], row["time"]): row["class"] for row in rows}
    truth = {(row["unit"], row["time"]): str(row["class"]).lower() for row in shop.sql("TABLE public.asked")}
    assert sum(said[example] == truth[example] for example in truth) >= 0.85 * len(truth)
    assert "2020" not in model.text()
    assert ("waits" if LEARNERS[learner] else "shipped") in model.text()

    query = shop.export(model.name, format="sql")
    for number, moment in enumerate(MOMENTS):
        expected = {unit: label for (unit, time), label in said.items() if time == moment}
        for schema in ("shop", f"cut{number}"):
            rewritten = query.replace('"shop".', f'"{schema}".').replace("$1", f"'{moment}'")
            assert {row["id"]: row["class"] for row in shop.sql(rewritten)} == expected
    if learner in ("tilde", "foil_by_modes"):  # the others are classified by the same code as one of these
        assert {row["unit"]: row["class"] for row in shop.classify(model.name, "cut2", at=MOMENTS[2])} == expected
    if LEARNERS[learner]:
        assert swi.predictions(shop, model.name, "shop", list(truth)) == said


@pytest.mark.parametrize("learner", ["icl_by_modes"])
def test_what_follows_the_last_moment_changes_no_model(shop, learner):
    assert learned(shop, "cut2", learner).text() == learned(shop, "shop", learner).text()


def test_a_penalty_after_a_loan_tells_nothing_at_its_date(shop):
    shop.sql(
        """
        CREATE SCHEMA bank; SET LOCAL search_path = bank;
        CREATE TABLE loan (id int PRIMARY KEY, granted date, bad bool);
        CREATE TABLE payment (loan int REFERENCES loan, day date, kind text);
        INSERT INTO loan SELECT i, date '2021-01-01' + i, hashint4(i) % 3 = 0 FROM generate_series(1, 120) i;
        INSERT INTO payment SELECT id, granted - 9, 'deposit' FROM loan
        UNION ALL SELECT id, granted + 9, 'penalty' FROM loan WHERE bad
        """
    )
    shop.attach(schema="bank")
    options = {"key": "loan", "class_": "bad", "background": "fined(L) :- payment(loan: L, kind: penalty)."}
    assert len(list(shop.mine_tree("bank", at="now", **options).rows())) == 2
    assert len(list(shop.mine_tree("bank", at="granted", **options).rows())) == 1
