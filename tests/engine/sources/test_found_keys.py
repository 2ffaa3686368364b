"""Keys that nobody declared."""

import psycopg
import pytest

import xdmsql
from xdmsql.errors import InputError

WAREHOUSE = """
    CREATE SCHEMA mart; SET search_path = mart;
    CREATE TABLE dim_customers AS
        SELECT n AS id, n % 2 = 0 AS stays, 1 + n % 3 AS sales_rep_id FROM generate_series(1, 60) n;
    CREATE TABLE employee AS SELECT n AS "EmployeeID", nullif(n / 2, 0) AS "ReportsTo" FROM generate_series(1, 5) n;
    CREATE TABLE airports AS SELECT 'A' || n AS faa, n AS height FROM generate_series(1, 15) n;
    CREATE TABLE laps AS SELECT n AS lap_id FROM generate_series(1, 9) n;
    CREATE TABLE store AS SELECT n AS id FROM generate_series(1, 2) n;
    CREATE TABLE fact_trip AS
        SELECT n AS trip_id, n AS customer_id, 'A' || 1 + n % 12 AS origin, 1 + n % 3 AS quantity, 1 + n % 4 AS laps,
               1 + n % 5 AS status_id, n AS store_id, CASE n % 2 WHEN 0 THEN 'air' ELSE 'rail' END AS way,
               'A' || 1 + n % 3 AS hub, 1 + n % 7 AS trip
        FROM generate_series(1, 60) n;
    CREATE TABLE promotion_texts AS SELECT n AS promotion_id FROM generate_series(1, 3) n;
    CREATE TABLE promotions AS SELECT 1 + n % 3 AS promotion_id, n AS week FROM generate_series(1, 9) n;
    CREATE VIEW trip_list AS TABLE fact_trip;
    """
FOUND = {
    "dim_customers.sales_rep_id=employee.EmployeeID",
    "employee.ReportsTo=employee.EmployeeID",
    "fact_trip.customer_id=dim_customers.id",
    "fact_trip.origin=airports.faa",
    "fact_trip.hub=airports.faa",
    "promotions.promotion_id=promotion_texts.promotion_id",
}


@pytest.fixture(scope="module")
def mart(module_dsn):
    dsn = module_dsn()
    with psycopg.connect(dsn, autocommit=True) as pg, xdmsql.connect(dsn) as db:
        pg.execute(WAREHOUSE)
        yield db, pg


def _found(item):
    return {line.split()[1] for note in item.notes for line in note.splitlines() if line.startswith("  --foreign-key")}


def test_names_and_values_give_the_keys_and_small_numbers_alone_give_none(mart):
    db, _ = mart
    assert _found(db.attach(schema="mart")) == FOUND
    assert "fact_trip.way" in db.mine_tree("mart", key="dim_customers", class_="stays").text()


def test_files_get_the_same_keys(mart, tmp_path):
    db, pg = mart
    for table in (
        "dim_customers",
        "employee",
        "airports",
        "laps",
        "store",
        "fact_trip",
        "promotions",
        "promotion_texts",
    ):
        with pg.cursor().copy(f"COPY {table} TO STDOUT CSV HEADER") as copy:
            (tmp_path / f"{table}.csv").write_bytes(b"".join(map(bytes, copy)))
    assert _found(db.load(tmp_path, name="copied")) == FOUND


def test_given_keys_replace_the_search_and_are_checked_at_each_use(mart):
    db, pg = mart
    pg.execute("CREATE TABLE public.p AS TABLE dim_customers; CREATE TABLE public.e AS TABLE fact_trip")
    with pytest.raises(InputError, match=r"e\.way is no key of 'pair': '(air|rail)' stands in 30 rows"):
        db.attach("p", "e", name="pair", keys="e.way")
    assert not _found(db.attach("p", "e", name="pair", keys="p.id", foreign_keys="e.customer_id=p"))
    assert "e.way" in db.mine_tree("pair", key="p", class_="stays").text()
    pg.execute("INSERT INTO public.p VALUES (1, true, 1)")
    with pytest.raises(InputError, match=r"p\.id is no key of 'pair': '1' stands in 2 rows"):
        db.mine_tree("pair", key="p", class_="stays")


def test_a_view_that_fails_is_attached_all_the_same(mart):
    db, pg = mart
    pg.execute("CREATE VIEW public.broken AS SELECT 1 / (n - 2) AS id FROM generate_series(1, 3) n")
    assert "no keys were found" in db.attach("broken", "mart.store", name="both").notes[0]
