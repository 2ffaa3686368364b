"""An export with its data compares, wherever it is imported, as its source did."""

import pytest
from psycopg.conninfo import make_conninfo

import xdmsql

pytestmark = pytest.mark.sql_heavy


def test_a_citext_column_stays_case_insensitive(db, pg, dsn):
    pg.execute("""
        CREATE EXTENSION citext;
        CREATE TABLE drinks AS SELECT n, ('{TEA,tea,tea,milk}'::citext[])[n] AS drink FROM generate_series(1, 4) n""")
    db.attach("drinks")
    db.select("drinks", where="@drink = 'Tea'", name="teas")
    with xdmsql.connect(dsn, catalog="other") as other:
        other.apply(db.export("teas", with_data=True))
        (again,) = other.refresh()
        assert [row["n"] for row in again] == [1, 2, 3]
        assert "The result is the same as the imported teas@1." in again.notes
        pg.execute("DROP EXTENSION citext CASCADE")
        assert [other["drinks"].xpath(f"count(ROW[@drink = '{word}'])") for word in ("tea", "Tea")] == [3, 0]


def test_a_condition_keeps_its_time_zone(pg, dsn):
    pg.execute("""
        CREATE TABLE calls AS SELECT n, timestamptz '2026-03-31 00:00Z' + n * interval '1 hour' AS at
        FROM generate_series(1, 48) n""")
    west, east = (make_conninfo(dsn, options=f"-c TimeZone={zone}") for zone in ("America/Los_Angeles", "Asia/Tokyo"))
    with xdmsql.connect(west) as db, xdmsql.connect(east, catalog="other") as other:
        db.attach("calls")
        db.select("calls", where="@at >= '2026-04-01'", name="april")
        other.apply(db.export("april", with_data=True))
        (again,) = other.refresh()
        assert [(row["n"], row["at"]) for row in again] == pg.execute("SELECT * FROM calls WHERE n >= 31").fetchall()
        assert "The result is the same as the imported april@1." in again.notes
