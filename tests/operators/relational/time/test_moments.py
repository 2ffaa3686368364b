"""Examples at moments: their classes against plain SQL, the stop, scoring, and that nothing later has any effect."""

import random
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from xdmsql.errors import InputError

pytestmark = pytest.mark.sql_heavy

SHOP = """
CREATE SCHEMA {name}; SET LOCAL search_path = {name};
CREATE TABLE customer (id int PRIMARY KEY, country text, last_login timestamp);
CREATE TABLE product (id int PRIMARY KEY, kind text);
CREATE TABLE invoice (id int PRIMARY KEY, customer int REFERENCES customer, issued timestamptz, shipped date,
                      cancelled boolean);
CREATE TABLE line (invoice int REFERENCES invoice ON DELETE CASCADE, product int REFERENCES product, amount numeric);
INSERT INTO customer SELECT n, (ARRAY['FR', 'NO', 'PT'])[1 + n % 3], timestamp '2020-01-01' + n * interval '97 hours'
FROM generate_series(1, 60) n;
INSERT INTO product VALUES (1, 'book'), (2, 'map'), (3, 'it''s');
INSERT INTO invoice
SELECT row_number() OVER (ORDER BY n, day), n,
       timestamptz '2020-01-01 00:00Z' + day * interval '24 hours' + n % 3 * interval '5 hours',
       date '2020-01-01' + day + 1 + abs(hashint4(day + n)) % 40, day % 7 = 0
FROM generate_series(1, 60) n,
     generate_series(3 * n, CASE WHEN n % 4 < 2 THEN 3 * n + 50 ELSE 400 END, 17 + n % 30) day;
INSERT INTO line SELECT id, 1 + (id + k) % 3, 5 + id * k % 40 FROM invoice, generate_series(1, 1 + id % 2) k;
"""
LOANS = """
CREATE SCHEMA bank; SET LOCAL search_path = bank;
CREATE TABLE account (id int PRIMARY KEY);
CREATE TABLE loan (id int PRIMARY KEY, account int REFERENCES account, granted date, bad boolean);
CREATE TABLE trans (account int REFERENCES account, day date, kind text);
INSERT INTO account SELECT generate_series(1, 100);
INSERT INTO loan SELECT id, id, date '2020-01-01' + id, id % 5 = 0 FROM account;
INSERT INTO trans SELECT id, granted - 30, 'deposit' FROM loan
UNION ALL SELECT id, granted + id % 2 * 200, 'penalty' FROM loan WHERE bad;
"""
AGAIN = {"key": "customer", "predict": "count(invoice) > 0", "within": "60 days"}
BY_COUNTRY = ["customer(id: +customer, country: #)"]  # a quick bias, where only the examples matter
CUT = datetime(2020, 10, 1)


@pytest.fixture(scope="module")
def db(module_db):
    module_db.sql(SHOP.format(name="shop") + LOANS)
    module_db.attach(schema="shop")
    module_db.attach(schema="bank")
    return module_db


def notes(item):
    return "\n".join(item.derivation.notes)


def rows(db, query):
    return [tuple(row.values()) for row in db.sql(query)]


def examples(db, item="shop", **options):
    """List the examples of a run, from the leaves of a small tree."""
    tree = db.mine_tree(item, max_depth=1, prune=False, mode=BY_COUNTRY, name="stump", **options)
    return sorted(tuple(row.values()) for leaf in tree.rows() for row in tree.why(leaf["id"]))


@pytest.mark.parametrize(
    ("predict", "aggregate"),
    [
        ("COUNT(invoice) >= 2", "count(DISTINCT i.id) >= 2"),
        ("not exists(invoice where not cancelled)", "count(*) FILTER (WHERE NOT cancelled) = 0"),
        (
            "sum(line.amount * 2) filter (where kind in ('it''s', map) and country != \"NO\")",
            "coalesce(sum(amount * 2) FILTER (WHERE kind <> 'book' AND country <> 'NO'), 0)",
        ),
        ("max(amount) where cancelled = false", "max(amount) FILTER (WHERE NOT cancelled)"),
        ("count(invoice where shipped is null) > 0", "count(*) FILTER (WHERE shipped >= time + '60 days') > 0"),
    ],
)
def test_the_predicted_class_is_that_of_plain_sql(db, predict, aggregate):
    found = examples(db, **AGAIN | {"predict": predict})
    moments = sorted({time for _, time, _ in found})
    expected = rows(
        db,
        f"""
        WITH invoice AS (SELECT *, issued AT TIME ZONE 'UTC' AS known FROM shop.invoice)
        SELECT c.id, time, {aggregate} AS class
        FROM shop.customer c CROSS JOIN unnest('{{{",".join(map(str, moments))}}}'::timestamp[]) time
        LEFT JOIN invoice i ON i.customer = c.id AND known > time AND known <= time + '60 days'
        JOIN LATERAL (SELECT) one ON EXISTS (SELECT FROM invoice WHERE customer = c.id AND known <= time)
        LEFT JOIN shop.line l ON l.invoice = i.id LEFT JOIN shop.product p ON p.id = l.product
        GROUP BY c.id, time ORDER BY 1, 2
        """.replace("count(*)", "count(i.id)"),
    )
    assert found == [(unit, time, str(value).lower()) for unit, time, value in expected if value is not None]
    ((end,),) = rows(db, "SELECT max(issued AT TIME ZONE 'UTC') FROM shop.invoice")
    assert len(moments) > 8 and timedelta(days=60) <= end - moments[-1] < timedelta(days=61)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"within": "5 years"}, "shorter than the span of 5 years"),
        ({"within": "90"}, "no span of time"),
        ({"within": None}, "needs the span"),
        ({"predict": "count(invoice) >= 0"}, "never varies"),
        ({"predict": "count(invoce) > 0"}, "Did you mean invoice"),
        ({"predict": "count(invoice) > 0; DROP TABLE shop.line"}, "cannot be read"),
        ({"predict": "sum(line.amount) > pg_sleep(9)"}, "compared with a number"),
        ({"predict": "count(line where amount > 'x')"}, "cannot be a value of amount"),
        ({"predict": "count(" + "(" * 500}, "too long"),
        ({"time": "invoice.cancelled"}, "holds no dates"),
        ({"time": "invoice"}, "No table around customer has a time"),
        ({"at": "1999-01-01"}, "before all data"),
        ({"at": "2021-01-20"}, "not over"),
        ({"at": "country"}, "column of dates of customer"),
        ({"until": "1999-01-01"}, "up to 1999-01-01"),
    ],
)
def test_bad_input_is_named(db, options, message):
    with pytest.raises(InputError, match=message):
        db.mine_tree("shop", mode=BY_COUNTRY, **AGAIN | options)


def test_later_rows_stop_a_learner_that_has_no_moments(db):
    loans = {"key": "loan", "class_": "bad"}
    for mine in (db.mine_tree, db.mine_classifier, db.mine_model):
        with pytest.raises(InputError, match=r"rows of trans from after their own date.*--at granted"):
            mine("bank", **loans)
    assert "trans" not in db.mine_tree("bank", mode=["loan(id: +loan, granted: >= #)"], **loans).text()
    assert "trans" in db.mine_tree("bank", at="now", prune=False, max_depth=1, **loans).text()
    # Half of the penalties are of the loan's own day.
    honest = db.mine_tree("bank", at="granted", prune=False, ignore="granted", derived=False, **loans)
    assert {row["class"] for row in db.classify(honest, "bank", at="granted")} == {"false"}
    assert "follow each other in time" in notes(db.evaluate(honest, "bank", folds=3))


def test_an_example_at_its_own_row_does_not_see_it(db):
    query = "SELECT customer AS unit, issued AS time, cancelled AS class FROM shop.invoice"
    features = db.mine_features("shop", key="customer", class_item=db.attach(query=query, name="own"), name="seen")
    assert "see only earlier ones" in notes(features) and "Barred" not in notes(features)
    earlier = (
        "SELECT rank() OVER (PARTITION BY customer ORDER BY issued) - 1 FROM shop.invoice ORDER BY customer, issued"
    )
    assert rows(db, "SELECT invoice_count FROM seen ORDER BY unit, time") == rows(db, earlier)


def test_scores_have_the_units_that_exist_at_their_moment(db):
    tree = db.mine_tree("shop", until=CUT.date(), max_depth=1, prune=False, derived=False, name="trial", **AGAIN)
    assert "invoice by issued, line by its invoice" in notes(tree) and "customer.last_login" in notes(tree)
    assert '<TIME relation="invoice" column="issued"/>' in tree.derivation.statement
    ((end,),) = rows(db, "SELECT max(issued AT TIME ZONE 'UTC') FROM shop.invoice")
    scores = db.classify(tree, "shop")
    assert [(row["unit"], row["time"]) for row in scores] == [(n, end) for n in range(1, 61)]
    assert "taken as now" in notes(scores) and scores.why(1)
    assert [row["unit"] for row in db.classify(tree, "shop", at="2020-01-14")] == [1, 2, 3, 4]
    asked = db.attach(query="SELECT 7 AS unit, date '2020-03-01' + n AS time FROM generate_series(0, 1) n", name="ask")
    assert [row["time"].day for row in db.classify(tree, "shop", class_item=asked)] == [1, 2]
    assert "None overlaps the training data, which ends at 2020-10-01" in notes(db.evaluate(tree, "shop"))
    assert "They overlap the training data" in notes(db.evaluate(tree, "shop", until=CUT))


def test_a_refresh_moves_on_in_time(db):
    db.sql(SHOP.format(name="live"))
    db.attach(schema="live")
    model = db.mine_tree("live", max_depth=1, prune=False, mode=BY_COUNTRY, name="nightly", **AGAIN)
    db.classify(model, "live", name="tonight")
    db.sql("UPDATE live.invoice SET issued = issued + (now() - (SELECT max(issued) FROM live.invoice))")
    started = datetime.now(UTC).replace(tzinfo=None)
    model, scores = db.refresh("tonight")
    assert f"to {(started - timedelta(days=60)).year}" in notes(model)
    assert started <= next(iter(scores))["time"] <= started + timedelta(minutes=5)
    copy = db.attach(schema="live", name="copy", snapshot=True)
    versions = [db.classify(model, copy, name="copied").version for _ in range(2)]
    assert versions == [1, 2] and {one.name: one.status for one in db.status()}["copied"] == "live"


def test_a_later_time_of_day_does_not_change_what_a_midnight_means(db):
    db.sql(SHOP.format(name="days") + "UPDATE invoice SET issued = date_trunc('day', issued, 'UTC')")
    db.attach(schema="days")
    before = db.mine_features("days", key="customer", at=CUT, max_features=20).rows()
    db.sql(f"INSERT INTO days.invoice VALUES (0, 3, '{CUT + timedelta(seconds=1)}Z')")
    assert db.mine_features("days", key="customer", at=CUT, max_features=20).rows() == before


def rewrite_the_future(db, draw):
    """Change, add and delete rows and dates after CUT, and add individuals."""
    salt, later = draw.randrange(10**6), f"timestamptz '{CUT}Z'"
    db.sql(
        f"""
        SET LOCAL search_path = past;
        DELETE FROM invoice WHERE issued > {later} AND hashint4(id + {salt}) % 3 = 0;
        UPDATE invoice SET cancelled = NOT cancelled, issued = issued + interval '{draw.randrange(900)} hours',
                           customer = 1 + abs(hashint4(id + {salt})) % 60
        WHERE issued > {later};
        UPDATE invoice SET shipped = CASE WHEN hashint4(id - {salt}) > 0 THEN date '{CUT.date()}' + id % 9 END
        WHERE shipped >= '{CUT.date()}' OR shipped IS NULL;
        UPDATE customer SET last_login = now();
        INSERT INTO customer SELECT {salt + 100} + n, 'IS' FROM generate_series(1, 30) n;
        INSERT INTO invoice SELECT {salt + 1000} + n, id, {later} + n * interval '1 microsecond', NULL, n % 2 = 0
        FROM (SELECT id, row_number() OVER () AS n FROM customer) customer;
        INSERT INTO line SELECT id, 3, 1e6 FROM invoice WHERE issued > {later};
        """
    )


def test_nothing_after_a_moment_changes_a_model_or_a_prediction(db):
    db.sql(SHOP.format(name="past"))
    db.attach(schema="past")
    # The rule learners share one way to see and score, and test_learners_in_time has each of them.
    rules = {"mode": ["invoice(customer: +customer, shipped: >= #)"], "nodes": 20, "min_cover": 30, "accuracy": "70%"}
    learners = {
        "model": partial(db.mine_model, method="scorecard", max_features=30),
        "tilde": partial(db.mine_tree, max_depth=2),
        "foil": partial(db.mine_classifier, method="foil", positive="true", **rules),
    }

    def learned(name):
        return learners[name]("past", until=CUT, name=name, **AGAIN)

    def predictions(moment):
        return {name: db.classify(name, "past", at=moment).rows() for name in learners}

    models = {name: learned(name).text() for name in learners}
    before = predictions(CUT)
    assert [name for name, scores in before.items() if len({row["p_true"] for row in scores}) == 1] == []
    rewrite_the_future(db, random.Random(20))
    assert predictions(CUT) == before
    assert {name: learned(name).text() for name in ("model", "tilde")}.items() <= models.items()
    later = db.classify("model", "past", at=CUT + timedelta(seconds=1)).rows()
    assert [row["p_true"] for row in later[:60]] != [row["p_true"] for row in before["model"]]
