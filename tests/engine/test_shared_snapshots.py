"""Several statements over attached tables: one moment for those that share data, and no needless copy."""

import re

import pytest

import xdmsql

pytestmark = pytest.mark.sql_heavy

SHOP = """
    CREATE TABLE customers AS
    SELECT n AS id, n % 50 AS age, n % 4 AS region, n % 50 > 25 AS churn, 'secret' AS remark
    FROM generate_series(1, 200) n;
    ALTER TABLE customers ADD PRIMARY KEY (id);
    CREATE TABLE lines AS SELECT n AS customer, 'tea' AS product, 'secret' AS remark FROM generate_series(1, 100) n;
    ALTER TABLE lines ADD FOREIGN KEY (customer) REFERENCES customers;
    CREATE TABLE tiny AS SELECT 1 AS customer, 'tea' AS product
    """
ADD = "INSERT INTO lines SELECT max(customer) + 1, 'tea' FROM lines HAVING max(customer) < 200"


@pytest.fixture(autouse=True)
def shop(pg):
    pg.execute(SHOP)


def mine(db, source, name, **more):
    return db.mine_itemsets(source, group="customer", item="product", count=1, name=name, **more)


def copies(items):
    return [step for item in items for step in item.steps if step.name == "copy_rows"]


def tea(item):
    return item.rows()[0]["count"]


def test_an_unrelated_result_costs_no_copy_and_no_connection(db, dsn, pg):
    mine(db, db.attach("lines").name, "big")
    mine(db, db.attach("tiny").name, "small")
    idle = []

    def watch(*step):
        query = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND query ~ 'pg_export_snapshot..$'"
        idle.append(pg.execute(query).rowcount)

    with xdmsql.connect(dsn, on_step=watch) as watched:
        assert copies(watched.refresh()) == []
    assert set(idle) == {0}


def test_statements_that_reach_one_table_in_any_way_see_one_moment_without_a_copy(db, dsn, pg):
    pg.execute(
        "ALTER ROLE CURRENT_USER IN DATABASE " + pg.info.dbname + " SET idle_in_transaction_session_timeout = 5000"
    )
    db.attach("lines")
    db.attach("customers", "lines", name="shop")
    mine(db, "lines", "all")
    mine(db, "lines", "some", where="@customer > 10")
    db.mine_atomsets("shop", key="customers", count=90, name="patterns")
    with xdmsql.connect(dsn, on_step=lambda *_: pg.execute(ADD)) as busy:
        everyone, some, patterns = items = busy.refresh()
        assert copies(items) == []
        buyers = {
            row["count"] for row in patterns if "lines" in row["pattern"] and "customers(" not in row["pattern"][1:]
        }
        assert (tea(everyone), tea(some)) == (100, 90) and 100 in buyers
        assert not any("secret" in step.sql for step in everyone.steps)
    assert not pg.execute(
        "SELECT FROM pg_stat_activity WHERE state = 'idle in transaction' AND datname = current_database()"
    ).rowcount


def test_a_view_shares_the_moment_of_its_table(db, dsn, pg):
    pg.execute("CREATE VIEW sold AS TABLE lines")
    mine(db, db.attach("lines").name, "direct")
    mine(db, db.attach("sold").name, "through")
    with xdmsql.connect(dsn, on_step=lambda *_: pg.execute(ADD)) as busy:
        direct, through = items = busy.refresh()
        assert (tea(direct), tea(through)) == (100, 100)
        (copy,) = copies(items)
        assert "remark" not in copy.sql


def test_live_rows_that_meet_a_table_of_the_run_are_copied_only_as_far_as_they_are_read(db, dsn, pg):
    pg.execute("CREATE TABLE labels AS SELECT id AS unit, churn AS class FROM customers")
    db.attach("customers")
    db.attach("labels")

    def spoil(*step):
        pg.execute("UPDATE customers SET age = 0 WHERE age > 0")

    with xdmsql.connect(dsn, on_step=spoil) as busy:
        model = busy.mine_tree("customers", class_item="labels", param="age", where="@region = 1", name="model")
        assert sorted(row["count"] for row in model) == [24, 26]
        (copy,) = copies([model])
    assert copy.rows == 50 and set(re.findall(r'"(\w+)"::\w+ AS', copy.sql)) == {"id", "age", "region"}


@pytest.mark.parametrize(
    ("where", "copied"),
    [("@region = 1", 50), ("@region = 1 and position() > 20", 200), ("@age > count(/*/ROW) div 10", 200)],
)
def test_a_copy_for_a_split_holds_the_selected_rows_and_gives_the_same_split(db, where, copied):
    db.attach("customers", snapshot=True)
    expected = [item.rows() for item in db.select("customers", where=where, test="30%", name="train")]
    db.attach("customers")
    parts = db.select("customers", where=where, test="30%", name="train")
    assert [item.rows() for item in parts] == expected
    assert [step.rows for step in copies(parts[:1])] == [copied]


def test_a_model_and_its_scores_see_one_moment(db, dsn, pg):
    db.attach("customers")
    db.mine_tree("customers", class_="churn", param="age", name="model")
    db.classify("model", "customers", name="scores")

    def add(*step):
        pg.execute("INSERT INTO customers SELECT max(id) + 1, 1, 1, false FROM customers")

    with xdmsql.connect(dsn, on_step=add) as busy:
        model, scores = busy.refresh()
        assert sum(row["count"] for row in model) == len(scores) == 200


@pytest.mark.parametrize(
    "change",
    [
        "TRUNCATE parted; INSERT INTO parted VALUES (1, 'tea')",
        "ALTER TABLE parted DETACH PARTITION part",
        "ALTER TABLE parted RENAME TO old; CREATE TABLE parted AS SELECT * FROM old",
        "INSERT INTO staged TABLE parted; ALTER TABLE parted RENAME TO old; ALTER TABLE staged RENAME TO parted",
    ],
)
def test_a_change_that_the_held_moment_cannot_undo_fails_the_refresh(db, dsn, pg, change):
    pg.execute(
        """
        CREATE TABLE parted (customer integer, product text) PARTITION BY LIST (product);
        CREATE TABLE part PARTITION OF parted DEFAULT;
        CREATE TABLE staged (LIKE parted);
        INSERT INTO parted SELECT customer, product FROM lines
        """
    )
    db.attach("parted")
    mine(db, "parted", "first")
    mine(db, "parted", "second", where="@customer > 0")
    waiting = [change]

    def interfere(name, text):
        if waiting and name == "search":
            pg.execute(waiting.pop())

    with xdmsql.connect(dsn, on_step=interfere) as busy, pytest.raises(xdmsql.RunError, match="Run it again"):
        busy.refresh()
    assert db["second"].version == 1


def test_with_one_connection_only_the_shared_item_is_copied(db, dsn, pg, superuser):
    db.attach("lines")
    mine(db, "lines", "first")
    mine(db, "lines", "second", where="@customer > 0")
    mine(db, db.attach("tiny").name, "small")
    superuser.execute(f"ALTER DATABASE {pg.info.dbname} CONNECTION LIMIT 4")  # three are this test's own
    with xdmsql.connect(dsn, on_step=lambda *_: pg.execute(ADD)) as busy:
        items = busy.refresh()
        assert tea(items[0]) == tea(items[1]) and len(copies(items)) == 1
