"""The bias that follows from the keys, and how its results read."""

from pathlib import Path

import pytest

import xdmsql

pytestmark = pytest.mark.sql_heavy

EXAMPLES = Path(__file__).parents[4] / "examples"

FIRM = """
CREATE SCHEMA firm; SET LOCAL search_path = firm;
CREATE TABLE city (id int PRIMARY KEY, name text);
CREATE TABLE staff (id int PRIMARY KEY, reports_to int REFERENCES staff, grade text);
CREATE TABLE client (id int PRIMARY KEY, support_rep_id int REFERENCES staff, joined date, is_vip boolean);
CREATE TABLE shipment (client_id int REFERENCES client, number int, origin_id int NOT NULL REFERENCES city,
destination_id int REFERENCES city, PRIMARY KEY (client_id, number));
CREATE TABLE parcel (client_id int, number int, position int, size text, PRIMARY KEY (client_id, number, position),
FOREIGN KEY (client_id, number) REFERENCES shipment);
CREATE TABLE tag (id int PRIMARY KEY, label text);
CREATE TABLE client_tag (client_id int REFERENCES client, tag_id int REFERENCES tag, PRIMARY KEY (client_id, tag_id));
CREATE TABLE call (client_id int REFERENCES client, topic text, outcome text);
INSERT INTO city VALUES (1,'Oslo'),(2,'Rome'),(3,'Lima');
INSERT INTO staff VALUES (1,NULL,'chief'),(2,1,'senior'),(3,2,'junior'),(4,1,'junior');
INSERT INTO client SELECT i, nullif(i%5,0), date '2020-01-01'+i*7%60*20, i%4=0 FROM generate_series(1,60) i;
INSERT INTO shipment SELECT i, n, 1+(i/2+n)%3, nullif((i/3+n)%4,0) FROM generate_series(1,60) i,
generate_series(1,i%3) n;
INSERT INTO parcel SELECT client_id, number, p, (ARRAY['small','large'])[1+(client_id/7+p)%2] FROM shipment,
generate_series(1,1+client_id%7/5) p;
INSERT INTO tag VALUES (1,'retail'),(2,'export');
INSERT INTO client_tag SELECT i,t FROM generate_series(1,60) i, generate_series(1,2) t WHERE i%(t+1)=0;
INSERT INTO call SELECT i, (ARRAY['bill','delay'])[1+(i/4+n)%2], (ARRAY['open','solved'])[1+(i/8+n)%2] FROM
generate_series(1,45) i, generate_series(1,2) n;
"""


@pytest.fixture(scope="module")
def firm(module_db):
    module_db.sql(FIRM)
    module_db.attach(schema="firm")
    return module_db


def readings(item):
    return {row["reading"]: row["count"] for row in item}


@pytest.mark.parametrize(
    ("reading", "clients"),
    [
        ("a client with a support rep", "id FROM firm.client WHERE support_rep_id IS NOT NULL"),
        ("a client that is vip", "id FROM firm.client WHERE is_vip"),
        ("a client whose joined is before 2021-08-03", "id FROM firm.client WHERE joined < '2021-08-03'"),
        (
            "a client whose support rep reports to a staff whose grade is senior",
            "id FROM firm.client WHERE support_rep_id = 3",
        ),
        ("a client with a shipment whose origin's name is Rome", "client_id FROM firm.shipment WHERE origin_id = 2"),
        (
            "a client with a shipment whose destination's name is Rome",
            "client_id FROM firm.shipment WHERE destination_id = 2",
        ),
        (
            "a client with a shipment with a parcel whose size is small",
            "client_id FROM firm.parcel WHERE size = 'small'",
        ),
        ("a client with a client tag whose tag's label is export", "client_id FROM firm.client_tag WHERE tag_id = 2"),
    ],
)
def test_every_kind_of_key_is_followed(firm, reading, clients):
    found = firm.mine_atomsets("firm", key="client", support=0.2, max_conditions=1)
    assert readings(found)[reading] == len(firm.sql(f"SELECT DISTINCT {clients}"))


def test_patterns_differ_in_reading_and_none_restates_the_schema(firm):
    found = firm.mine_atomsets("firm", key="client", support=0.2)
    assert len(readings(found)) == len(found)
    assert max(readings(found).values()) < 60
    assert not any(reading.endswith(("with an origin", "with a tag")) for reading in readings(found))
    for row in found.rows()[::12]:
        assert len(firm.sql(row["sql"])) == len(found.why(row["id"])) == row["count"]


def test_a_rule_does_not_repeat_its_body(firm):
    found = firm.mine_atomsets("firm", key="client", support=0.2, confidence=0.8)
    assert {
        "a client whose support rep's grade is junior: 100% of the time, that support rep reports to a staff",
        "a client with a shipment with a parcel whose size is small: 83% of the time, the client is not vip",
    } <= readings(found).keys()
    assert all(len(found.why(row["id"])) == row["count"] for row in found.rows()[::6])


def load_shop(db, **keys):
    return db.load([EXAMPLES / "sales.csv", EXAMPLES / "customers.csv"], name="shop", **keys)


@pytest.mark.parametrize("confidence", [None, 0.9])
def test_the_derivation_holds_the_bias(db, confidence):
    load_shop(db, keys=["customers.id"], foreign_keys=["sales.customer=customers.id"])
    background = "camper(C) :- sales(customer: C, product: tent), sales(customer: C, product: lamp)."
    options = {"key": "customers", "count": 1, "confidence": confidence, "background": background}
    found = db.mine_atomsets("shop", ignore="sales.day", **options)
    statement = found.derivation.statement
    assert "<MODE>camper(" in statement and "day: " not in statement
    assert not db.mine_atomsets("shop", ignore="sales.day", **options).is_new
    assert db.apply(statement, force=True)[0].rows() == found.rows()
    assert any("camper" in reading for reading in readings(found))


def test_tables_without_keys_are_told_how_to_declare_them(db):
    db.load([EXAMPLES / "loans.csv", EXAMPLES / "customers.csv"], name="shop")
    with pytest.raises(xdmsql.InputError, match="--foreign-key"):
        db.mine_atomsets("shop", key="customers", count=2)


def test_xml_and_one_table_need_no_keys(db):
    db.load(EXAMPLES / "orders.xml")
    db.load(EXAMPLES / "customers.csv")
    orders = readings(db.mine_atomsets("orders", key="order", count=2))
    assert orders["an order whose shop is south and with a line whose sku is gas"] == 2
    customers = readings(db.mine_atomsets("customers", key="customers", count=2))
    assert len(customers) == 4 and customers["a customer with a row whose town is Leeds"] == 2


def test_values_that_always_go_together_give_rules(db):
    db.load(EXAMPLES / "orders.xml")
    rules = readings(db.mine_atomsets("orders", key="order", count=2, confidence=1))
    for body, head in (("tent", "pegs"), ("pegs", "tent")):
        conclusion = f"100% of the time, the order also has a line whose sku is {head}"
        assert rules[f"an order with a line whose sku is {body}: {conclusion}"] == 3
