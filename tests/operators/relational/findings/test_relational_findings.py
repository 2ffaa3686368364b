"""The short list across tables: what was planted is found, and what the schema or size explains is not."""

import psycopg
import pytest
from scipy.stats import fisher_exact

import xdmsql

pytestmark = pytest.mark.sql_heavy

# A city tells its country, a sale copies it, a product has one brand and kind, and gold customers buy more of all.
SHOP = """
CREATE SCHEMA shop; SET search_path = shop; SELECT setseed(0.25);
CREATE TABLE product AS SELECT id, 'brand ' || id % 12 AS brand, 'kind ' || id % 6 AS kind FROM generate_series(0, 59) id;
CREATE TABLE customer AS
SELECT id, 'city ' || id % 8 AS city, 'country ' || id % 4 AS country, CASE WHEN random() < 0.3 THEN 'gold' ELSE 'plain' END AS tier,
       CASE WHEN random() < 0.3 THEN 'app' ELSE 'web' END AS channel, floor(80 * random())::int AS age, '' AS device
FROM generate_series(1, 400) id;
UPDATE customer SET device = CASE WHEN random() < 0.3 THEN 'tablet' ELSE 'phone' END;
CREATE TABLE sale AS
SELECT row_number() OVER ()::int AS id, customer.id AS customer_id, country AS billed_in, floor(60 * random())::int AS product_id
FROM customer, generate_series(1, CASE WHEN tier = 'gold' THEN 4 + id % 5 ELSE 1 + id % 5 END);
CREATE TABLE refund (id int PRIMARY KEY, customer_id int, reason text);
ALTER TABLE product ADD PRIMARY KEY (id);
ALTER TABLE customer ADD PRIMARY KEY (id);
ALTER TABLE refund ADD FOREIGN KEY (customer_id) REFERENCES customer;
ALTER TABLE sale ADD PRIMARY KEY (id), ADD FOREIGN KEY (customer_id) REFERENCES customer, ADD FOREIGN KEY (product_id) REFERENCES product;
"""  # noqa: E501
PLANT = """
UPDATE sale SET product_id = 6 * floor(10 * random())
WHERE id IN (SELECT min(sale.id) FROM sale JOIN customer c ON c.id = customer_id WHERE channel = 'app' GROUP BY c.id);
UPDATE customer SET device = 'tablet' WHERE age BETWEEN 20 AND 39 AND random() < 0.9;
"""


@pytest.fixture(scope="module")
def shop_dsn(module_dsn):
    return module_dsn()


@pytest.fixture(scope="module")
def shop_db(shop_dsn):
    with xdmsql.connect(shop_dsn) as database:
        yield database


@pytest.fixture(scope="module")
def shop(shop_db, shop_dsn):
    """The connection, and the findings before and after two associations are planted."""
    with psycopg.connect(shop_dsn, autocommit=True) as connection:
        connection.execute(SHOP)
        shop_db.attach(schema="shop")
        before = shop_db.mine_atomsets("shop", key="customer", name="before")
        connection.execute(PLANT)
        yield connection, before, shop_db.mine_rules("shop", key="customer", name="after", force=True)


def test_dependencies_copies_lookups_and_size_are_no_findings(shop):
    _, before, _ = shop
    assert before.rows() == []
    assert any("no findings" in note for note in before.notes)


def test_each_planted_association_is_one_finding(shop):
    _, _, after = shop
    bought, ranged = sorted(after.rows(), key=lambda row: row["finding"], reverse=True)
    assert bought["finding"].startswith(
        "A customer whose channel is app is more often one with a sale whose product's kind is kind 0: 100% ("
    )
    assert bought["finding"].endswith("would be expected from its sale count.")
    assert "age is at least 18 and below 38" in ranged["finding"]
    assert "device is tablet" in ranged["finding"]
    variants = after.rows(table="variants")
    assert sum(row["finding_id"] == bought["id"] for row in variants) == bought["variants"] > 0


def test_the_figures_are_those_of_plain_sql_and_fishers_test(shop):
    connection, _, after = shop
    for row in after.rows():
        assert len(connection.execute(row["sql"]).fetchall()) == row["count"] == len(after.why(row["id"]))
    (row,) = (row for row in after.rows() if "tablet" in row["finding"])
    ((head,),) = connection.execute("SELECT count(*) FROM customer WHERE device = 'tablet'")
    both, body = row["count"], round(row["count"] / row["confidence"])
    assert row["expected"] == pytest.approx(body * head / 400)
    exact = fisher_exact([[both, body - both], [head - both, 400 - body - head + both]], "greater").pvalue
    assert exact * 0.999 <= row["p_value"] <= exact * 1.1


def test_top_sets_the_length_and_other_measures_need_a_support(shop, shop_db):
    assert len(shop_db.mine_atomsets("shop", key="customer", top=1, name="one")) == 1
    with pytest.raises(xdmsql.InputError, match="give --support"):
        shop_db.mine_atomsets("shop", key="customer", measure="jaccard")


def test_with_a_support_the_highest_merit_is_what_was_planted(shop, shop_db):
    (best,) = shop_db.mine_atomsets("shop", key="customer", support=0.28, name="all").rows(sort="merit", limit=1)
    assert "age" in best["reading"] and "device" in best["reading"]


def test_clauses_leave_out_keys_and_empty_tables(shop, shop_db):
    readings = [row["reading"] for row in shop_db.mine_clauses("shop", key="customer", max_head=1, name="held")]
    assert "also has a sale" in readings[0]
    assert not [reading for reading in readings if "refund" in reading or "has a value for" in reading]


def test_a_product_goes_by_its_name_and_a_range_names_its_column_once(db, pg):
    pg.execute(
        """CREATE SCHEMA named; SET search_path = named;
        CREATE TABLE product (code text PRIMARY KEY, sku text, description text);
        CREATE TABLE buyer (id int PRIMARY KEY, age int);
        CREATE TABLE sale (buyer int REFERENCES buyer, product text REFERENCES product);
        INSERT INTO product SELECT 'c' || n, 's' || n, 'thing ' || least(n, 19) FROM generate_series(1, 20) n;
        INSERT INTO buyer SELECT n, n % 40 FROM generate_series(1, 400) n;
        INSERT INTO sale SELECT id, 'c' || CASE WHEN age BETWEEN 9 AND 18 THEN 1 ELSE 2 + id / 40 END FROM buyer"""
    )
    (row,) = db.mine_atomsets(db.attach(schema="named"), key="buyer", top=1).rows()
    assert row["finding"].startswith("A buyer whose age is at least 9 and below 19 is more often one with a sale")
    assert "whose product's description is thing 1:" in row["finding"]


def test_a_value_and_what_it_refers_to_are_no_finding(db, pg):
    pg.execute(
        """CREATE SCHEMA keyed; SET search_path = keyed; SELECT setseed(0.5);
        CREATE TABLE product (name text PRIMARY KEY, department text);
        CREATE TABLE invoice (id int PRIMARY KEY);
        CREATE TABLE line (invoice int REFERENCES invoice, product text REFERENCES product, price int);
        INSERT INTO product SELECT 'thing ' || n, 'department ' || n % 3 FROM generate_series(0, 11) n;
        INSERT INTO invoice SELECT generate_series(1, 600);
        INSERT INTO line SELECT id, 'thing ' || floor(12 * random()) FROM invoice, generate_series(1, 2);
        UPDATE line SET price = substr(product, 7)::int"""
    )
    findings = db.mine_atomsets(db.attach(schema="keyed"), key="invoice")
    assert [row["finding"] for row in findings] == []
