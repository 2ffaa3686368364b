"""Which column dates a table's rows, on schemas as people write them."""

import pytest

from xdmsql.operators.relational.time.date_roles import Role, role

SCHEMA = """
CREATE SCHEMA firm; SET LOCAL search_path = firm;
CREATE TABLE agent (id int PRIMARY KEY, birth_date date, hire_date date, last_update timestamp);
CREATE TABLE client (id int PRIMARY KEY, agent int REFERENCES agent, dob date, deleted_at timestamptz, y boolean);
CREATE TABLE sale (id int PRIMARY KEY, client int REFERENCES client, created_at timestamp, order_date date, due date);
CREATE TABLE call (id int PRIMARY KEY, client int REFERENCES client, day date, at timestamptz, updated_at timestamp);
CREATE TABLE remark (sale int REFERENCES sale, call int REFERENCES call, shipped date, kind text);
CREATE TABLE parcel (client int REFERENCES client, alpha date, omega date);
CREATE TABLE stay (client int REFERENCES client, period tstzrange);
CREATE TABLE consent (client int REFERENCES client, modified timestamp);
CREATE TABLE tag (client int REFERENCES client, last_update timestamp);
CREATE TEMP TABLE n ON COMMIT DROP AS SELECT n, date '2020-01-01' + n AS d, timestamp '2023-05-05 10:00' AS loaded
FROM generate_series(1, 40) n;
INSERT INTO agent SELECT n, d - 9000, d - 900, loaded FROM n;
INSERT INTO client SELECT n, n, d - 9000, CASE WHEN n = 1 THEN d END, n % 2 = 0 FROM n;
INSERT INTO sale SELECT n, n, loaded, d, d + 30 FROM n;
INSERT INTO call SELECT n, n, d, d + interval '9 hours', loaded FROM n;
UPDATE call SET day = day + 400, at = at + '400 days' WHERE id % 2 = 0;
INSERT INTO remark SELECT n, nullif(n, 1), d + 3, 'praise' FROM n;
INSERT INTO parcel SELECT n, d - 100, d FROM n;
INSERT INTO stay SELECT n, tstzrange(d, d + 3) FROM n;
INSERT INTO consent SELECT n, d FROM n;
INSERT INTO tag SELECT n, loaded FROM n;
"""


@pytest.mark.sql_heavy
def test_each_table_gets_a_time_that_cannot_leak(module_db):
    module_db.sql(SCHEMA)
    module_db.attach(schema="firm")
    modes = ["sale(client: +client, id: -sale)", "remark(sale: +sale, kind: #)"]
    tree = module_db.mine_tree("firm", key="client", class_="y", at="2020-12-01", mode=modes)
    chosen = next(note for note in tree.derivation.notes if note.startswith("Rows are dated"))
    assert chosen == (
        "Rows are dated: agent by hire_date, call by at, consent by modified, parcel by omega, remark by its call and "
        "sale, sale by order_date, stay by period. For other times, give --time. Hidden until they pass: call.day, "
        "client.deleted_at, parcel.alpha, remark.shipped, sale.created_at, sale.due."
    )
    # A remark is known when the last of its parents is, and the even clients' calls are yet to come.
    assert [row["class"] for row in module_db.classify(tree, "firm", at="2020-12-01")] == ["false", "true"] * 20


@pytest.mark.parametrize(
    ("table", "columns", "expected"),
    [
        ("rental", "rental_date OrderDate orderdate issued_on valid_from ts hire_date", Role.START),
        ("shipments", "shipped_at ship_date", Role.START),
        ("returns", "returned_at", Role.START),
        ("rental", "create_date createdAt inserted_at", Role.CREATED),
        ("rental", "return_date ShippedDate duedate valid_to deleted_at ends_at expires", Role.END),
        ("rental", "last_update updatedAt lastupdate date_modified last_login ModifiedDate", Role.REWRITTEN),
        ("births", "dob birth_date birthdate dateofbirth", Role.BIRTH),
        ("rental", "payment_date fecha", Role.UNKNOWN),
    ],
)
def test_a_name_tells_a_dates_role(table, columns, expected):
    assert {column: role(table, column) for column in columns.split()} == dict.fromkeys(columns.split(), expected)
