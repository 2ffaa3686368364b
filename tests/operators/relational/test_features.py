"""Features against naive queries, blind to what comes after their moment, and the model that is learned from them."""

import random
from datetime import datetime, timedelta

import psycopg
import pytest

import xdmsql
from xdmsql.errors import InputError, LimitError
from xdmsql.operators.relational.features import feature_tables
from xdmsql.postgres import runner

pytestmark = pytest.mark.sql_heavy

START, DAY = datetime(2024, 1, 1, 9, 30), timedelta(days=1)
MOMENTS = [START + days * DAY for days in (101, 131, 161)]
SCHEMA = """
    CREATE SCHEMA {s}; SET search_path = {s};
    CREATE TABLE store (id int PRIMARY KEY, town text);
    CREATE TABLE product (id int PRIMARY KEY, category text);
    CREATE TABLE customer (id int PRIMARY KEY, tier text, email text, joined timestamp);
    CREATE TABLE invoice (id int PRIMARY KEY, customer int REFERENCES customer, store int REFERENCES store,
                          issued timestamp, shipped timestamp, fee float8, kind text);
    CREATE TABLE line (invoice int REFERENCES invoice, product int REFERENCES product, amount numeric);
    CREATE TABLE payment (invoice int REFERENCES invoice, paid timestamp, cents int);
    CREATE TABLE {s}_task (unit int, time timestamp, class boolean);
    ALTER TABLE {s}_task SET SCHEMA public
"""

SEEN = "invoice i WHERE i.customer = e.unit AND issued <= e.time"
RECENT = f"{SEEN} AND issued > e.time - interval '30 days'"
FEE = "CASE WHEN abs(fee) < 1e150 THEN fee::numeric END"
TOTAL = "(SELECT coalesce(sum(amount), 0) FROM line WHERE invoice = i.id)"
LINES = f"line JOIN product p ON p.id = product WHERE invoice IN (SELECT id FROM {SEEN})"
WEB = "avg((kind = 'web')::int)"
LATEST = f"{SEEN} ORDER BY issued DESC, id DESC LIMIT 1"
STORE = f"(SELECT store FROM {LATEST})"
PAYMENTS = f"payment WHERE paid <= e.time AND invoice IN (SELECT id FROM {SEEN})"


def days(since, until="e.time"):
    return f"extract(epoch FROM {until} - {since}) / 86400"


NAIVE = {
    "tier": "tier FROM customer WHERE id = e.unit",
    "days_since_joined": f"{days('joined')} FROM customer WHERE id = e.unit",
    "invoice_count": f"count(*) FROM {SEEN}",
    "invoice_count_30d": f"count(*) FROM {RECENT}",
    "invoice_since_last": f"{days('max(issued)')} FROM {SEEN}",
    "invoice_since_first": f"{days('min(issued)')} FROM {SEEN}",
    "invoice_gap": f"{days('min(issued)', 'max(issued)')} / nullif(count(*) - 1, 0) FROM {SEEN}",
    "invoice_rate_30d": f"coalesce(count(*) / ({days('min(issued)')} / 30 + 1), 0) FROM {SEEN}",
    "invoice_fee_mean_30d": f"avg({FEE}) FROM {RECENT}",
    "invoice_fee_sum": f"coalesce(sum({FEE}), 0) FROM {SEEN}",
    "invoice_fee_max": f"max({FEE}) FROM {SEEN}",
    "invoice_fee_min": f"min({FEE}) FROM {SEEN}",
    "invoice_fee_last": f"{FEE} FROM {LATEST}",
    "invoice_fee_is_missing_share": f"avg((fee IS NULL)::int) FROM {SEEN}",
    "invoice_kind_last": f"kind FROM {LATEST}",
    "invoice_kind_web_count_30d": f"count(*) FROM {RECENT} AND kind = 'web'",
    "invoice_kind_web_since_last": f"{days('max(issued)')} FROM {SEEN} AND kind = 'web'",
    "invoice_kind_web_trend_30d": f"{WEB} - (SELECT {WEB} FROM {SEEN}) FROM {RECENT}",
    "invoice_shipped_pending": f"count(*) FROM {SEEN} AND (shipped <= e.time) IS NOT TRUE",
    "invoice_days_from_issued_to_shipped_mean": f"avg({days('issued', 'shipped')}) FROM {SEEN} AND shipped <= e.time",
    "invoice_line_amount_sum_mean_30d": f"avg({TOTAL}) FROM {RECENT}",
    "invoice_line_product_category_toys_share": f"avg((category = 'toys')::int) FROM {LINES}",
    "invoice_payment_cents_sum": f"coalesce(sum(cents), 0) FROM {PAYMENTS}",
    "invoice_payment_cents_last": f"cents FROM {PAYMENTS} ORDER BY paid DESC, invoice DESC, cents DESC LIMIT 1",
    "latest_store_invoice_count": f"count(*) FROM invoice WHERE issued <= time AND store = {STORE}",
}


def fill(pg, name, seed):
    """A shop with tied times, rows at the very moments, and fees that are huge, tiny or no numbers."""
    draw = random.Random(seed)
    pg.execute(SCHEMA.format(s=name))
    rows = {
        "store": [(n, f"town {n % 2}") for n in range(4)],
        "product": [(n, ["toys", "food", "tools"][n % 3]) for n in range(9)],
        "customer": [(n, "ab"[n % 2], f"u{n}@example.org", START - draw.randint(1, 90) * DAY) for n in range(60)],
        "invoice": [],
        "line": [],
        "payment": [],
        f"public.{name}_task": [],
    }
    fees = [None, 1e17, 3e-9, float("nan"), float("inf"), 1e308, 0.1, 0.25, 2.7, 0.1, 7.3, 12.5]
    for n in range(500):
        customer, issued = draw.randrange(56), START + 5 * draw.randrange(40) * DAY
        shipped = draw.choice([None, issued + draw.randint(1, 40) * DAY, issued + DAY])
        kind = "web" if draw.random() < 0.15 + 0.7 * (customer % 3 == 0) else "shop"
        rows["invoice"].append((n, customer, draw.randrange(4), issued, shipped, draw.choice(fees), kind))
        rows["line"] += [(n, draw.randrange(9), draw.randint(1, 999) / 100) for _ in range(draw.randrange(4))]
        rows["payment"] += [(n, issued + 10 * draw.randint(1, 3) * DAY, draw.randrange(50)) for _ in range(n % 3)]
    rows[f"public.{name}_task"] = [(n, moment, n % 3 == 0) for n in range(60) for moment in MOMENTS]
    for table, own in rows.items():
        with pg.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for row in own:
                copy.write_row(row)


@pytest.fixture(scope="module")
def shop(module_dsn):
    dsn = module_dsn()
    with psycopg.connect(dsn, autocommit=True, cursor_factory=psycopg.RawCursor) as pg, xdmsql.connect(dsn) as db:
        fill(pg, "shop", 1)
        db.attach(schema="shop", name="shop")
        db.attach("public.shop_task", name="task")
        yield db, pg


def features_of(db, **options):
    return db.mine_features("shop", key="customer", class_item="task", within="30 days", force=True, **options)


@pytest.fixture(scope="module")
def features(shop):
    return features_of(shop[0], name="all")


@pytest.fixture(scope="module")
def model(shop):
    return shop[0].mine_model("shop", key="customer", class_item="task", within="30 days", name="model")


def near(value):
    return value if value is None or isinstance(value, str) else pytest.approx(float(value), rel=1e-9, abs=1e-12)


def test_each_kind_of_feature_equals_a_naive_query(shop, features):
    rows = sorted(features.rows(), key=lambda row: (row["unit"], row["time"]))
    for name, query in NAIVE.items():
        expected = shop[1].execute(f"SELECT (SELECT {query}) FROM public.shop_task e ORDER BY unit, time").fetchall()
        assert len(set(expected)) > 1, name
        assert [row[name] for row in rows] == [near(value) for (value,) in expected], name
    assert not [name for name in features.columns() if "email" in name or name.endswith(("_id_mean", "store_mean"))]


def test_each_features_own_sql_gives_its_values(shop, features):
    rows = [row for row in features.rows() if row["time"] == MOMENTS[1]]
    definitions = [one for one in features.rows(table="definitions") if one["name"] in NAIVE or one["id"] % 9 == 0]
    for one in definitions:
        found = dict(shop[1].execute(one["sql"], [MOMENTS[1]]).fetchall())
        assert [row[one["name"]] for row in rows] == [near(found[row["unit"]]) for row in rows], one["name"]
    words = {one["name"]: one["words"] for one in definitions}
    assert words["invoice_kind_web_count_30d"] == "number of invoices whose kind is web in the last 30 days"
    assert words["invoice_line_amount_sum_mean_30d"].startswith("mean over invoices of the total amount of lines")


def test_the_model_explains_itself_and_its_sql_gives_its_scores(shop, model):
    db, pg = shop
    assert "whose kind is web" in model.rows(table="importance")[0]["parameter"]
    scored = db.classify(model, "shop", at=MOMENTS[2], name="scored")
    exported = pg.execute(f"SELECT id, p_true FROM ({db.export(model, format='sql')}) score", [MOMENTS[2]])
    assert dict(exported.fetchall()) == {row["unit"]: near(row["p_true"]) for row in scored.rows()}
    assert len(scored.columns()) == 8 + model.count("definitions") < 100
    assert any("whose kind is web" in step["reason"] for step in scored.why(1)[1:3])
    assert len(model.why(1)) == 180
    folds = db.evaluate(model, "shop", folds=2, name="folds")
    assert next(row["value"] for row in folds.rows() if row["metric"] == "auc") > 0.8


def test_nothing_moves_when_later_rows_change(shop, features, model, monkeypatch):
    db, pg = shop
    before, text = features.rows(), model.text()
    scores = db.classify(model, "shop", at=MOMENTS[0], name="first").rows()

    def change_after(moment):
        later = f"(SELECT id FROM invoice WHERE issued > '{moment}')"
        pg.execute(f"""
            DELETE FROM line WHERE invoice IN {later} AND product < 4;
            DELETE FROM payment WHERE paid > '{moment}' AND cents < 20;
            UPDATE payment SET cents = -cents WHERE paid > '{moment}';
            UPDATE invoice SET fee = 9e99, kind = 'new', store = 0, customer = id % 7 WHERE id IN {later};
            UPDATE invoice SET shipped = CASE WHEN id % 2 = 0 THEN '2030-01-01'::date END
            WHERE shipped > '{moment}' OR shipped IS NULL;
            INSERT INTO invoice SELECT id + (SELECT max(id) + 1 FROM invoice), id % 60, 1,
                                       '{moment}'::timestamp + interval '1 second', NULL, 1, 'new' FROM invoice;
            INSERT INTO line SELECT id, 1, 1e30 FROM {later} later""")

    change_after(MOMENTS[-1])
    monkeypatch.setattr(runner, "SPLIT_WORK", 0)  # and each step is shared by the connections
    monkeypatch.setattr(feature_tables, "_SPLIT_ROWS", 0)
    assert sorted(features_of(db, name="again").rows(), key=lambda row: row["id"]) == before
    assert db.mine_model("shop", key="customer", class_item="task", within="30 days", name="anew").text() == text
    change_after(MOMENTS[0])
    again = db.classify(model, "shop", at=MOMENTS[0], name="second").rows()
    assert [(row["unit"], row["p_true"]) for row in again] == [(row["unit"], row["p_true"]) for row in scores]


def test_bad_requests_are_refused(shop, model):
    with pytest.raises(LimitError, match="at most 650 features"):
        features_of(shop[0], max_features=651)
    with pytest.raises(InputError, match="take no MODE"):
        features_of(shop[0], mode="invoice(customer: +customer)")
    with pytest.raises(InputError, match="cannot be written as pmml"):
        shop[0].export(model, format="pmml")


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ("js", "doc plan is"),
        ("arr", "tags has"),
        ("dur", "days from due to shipped"),
        ("hc", "product name is item 7"),
        ("comp", "kind is"),
        ("slf", "boss dept"),
        ("m2m", "tag name is t3"),
    ],
)
def test_planted_facts_are_found_without_time(shop, shared, schema, words):
    db, pg = shop
    if schema == "js":
        pg.execute((shared / "cases/schemas/planted_signals.sql").read_text().partition("create schema nofk")[0])
    found = db.mine_model(db.attach(schema=schema, name=schema), key="p", class_="y", name=f"{schema} model")
    assert words in found.rows(table="importance")[0]["parameter"]
    scores = pg.execute(f"SELECT class, y::text FROM ({db.export(found, format='sql')}) score NATURAL JOIN {schema}.p")
    assert all(predicted == actual for predicted, actual in scores if actual)
