from datetime import UTC, date, datetime, time
from decimal import Decimal

import pandas
import polars

KEY = "00000000-0000-0000-0000-000000000001"
# The SQL value, and then the type and value in pandas and in Polars.
CASES = {
    "whole": ("9007199254740993::bigint", "Int64", 9007199254740993, polars.Int64, 9007199254740993),
    "price": ("1.50::numeric", "float64", 1.5, polars.Float64, 1.5),
    "ratio": ("'inf'::float8", "float64", float("inf"), polars.Float64, float("inf")),
    "flag": ("true", "boolean", True, polars.Boolean, True),
    "words": ("'NA'::text", None, "NA", polars.String, "NA"),
    "day": ("'0001-02-03'::date", "datetime64[s]", datetime(1, 2, 3), polars.Date, date(1, 2, 3)),
    "moment": (
        "'2024-01-02 03:00+02'::timestamptz",
        "datetime64[us, UTC]",
        datetime(2024, 1, 2, 1, tzinfo=UTC),
        polars.Datetime("us", "UTC"),
        datetime(2024, 1, 2, 1, tzinfo=UTC),
    ),
    "instant": (
        "'9999-01-02 03:00:00.25'::timestamp",
        "datetime64[us]",
        datetime(9999, 1, 2, 3, 0, 0, 250_000),
        polars.Datetime("us"),
        datetime(9999, 1, 2, 3, 0, 0, 250_000),
    ),
    "endless": ("'-Infinity'::numeric", "float64", -float("inf"), polars.Float64, -float("inf")),
    "tiny": ("1e-400::numeric", "float64", 0.0, polars.Float64, 0.0),
    "clock": ("'03:04'::time", "object", time(3, 4), polars.Time, time(3, 4)),
    "span": ("'1 month'::interval", None, "P1M", polars.String, "P1M"),
    "key": (f"'{KEY}'::uuid", None, KEY, polars.String, KEY),
    "json": ("'[1]'::jsonb", "object", [1], polars.String, "[1]"),
    "texts": (
        "ARRAY['a,\"b', NULL, 'é\\']",
        "object",
        ['a,"b', None, "é\\"],
        polars.List(polars.String),
        ['a,"b', None, "é\\"],
    ),
    "none": ("'{}'::text[]", "object", [], polars.List(polars.String), []),
    "numbers": ("ARRAY[1, NULL]", "object", [1, None], polars.List(polars.Int64), [1, None]),
    "prices": ("ARRAY[1.5]", "object", [Decimal("1.5")], polars.List(polars.Float64), [1.5]),
}
# Values that the usual type would change or refuse.
UNFIT = {
    "long": ("12345678901234567891::numeric", "object", 12345678901234567891, polars.String, "12345678901234567891"),
    "never": ("'infinity'::date", "object", "infinity", polars.String, "infinity"),
    "ancient": ("'0044-03-15 BC'::date", "object", "0044-03-15 BC", polars.String, "0044-03-15 BC"),
    "odd": ("9007199254740993::numeric", "object", 9007199254740993, polars.String, "9007199254740993"),
    "vast": ("1e400::numeric", "object", 10**400, polars.String, str(10**400)),
    "far": ("'10000-01-01'::timestamp", "object", "10000-01-01 00:00:00", polars.String, "10000-01-01 00:00:00"),
    "square": ("'{{a},{b}}'::text[]", "object", [["a"], ["b"]], polars.String, '[["a"],["b"]]'),
    "matrix": ("'{{1},{2}}'::int[]", "object", [[1], [2]], polars.String, "[[1], [2]]"),
}


def attached(db, cases, rows):
    values = ", ".join(f'CASE WHEN n = 1 THEN {case[0]} END AS "{name}"' for name, case in cases.items())
    return db.attach(query=f"SELECT n, {values} FROM generate_series(1, {rows}) n", name=f"rows{rows}")


def test_types_values_and_nulls(module_db):
    item = attached(module_db, CASES | UNFIT, 2)
    in_pandas, in_polars = item.to_pandas(), item.to_polars()
    assert list(in_pandas.columns) == in_polars.columns == item.columns() and in_pandas["n"].dtype == "int64"
    for name, (_, pandas_type, pandas_value, polars_type, polars_value) in (CASES | UNFIT).items():
        assert in_pandas[name].dtype == (pandas_type or pandas.Series(["text"]).dtype), name
        assert in_pandas[name][0] == pandas_value and pandas.isna(in_pandas[name][1]), name
        assert (in_polars[name].dtype, in_polars[name].to_list()) == (polars_type, [polars_value, None]), name


def test_an_empty_item_has_the_types_of_a_full_one(module_db):
    empty, full = attached(module_db, CASES, 0), attached(module_db, CASES, 1)
    assert empty.to_polars().schema == full.to_polars().schema and empty.to_polars().is_empty()
    assert empty.to_pandas().dtypes.equals(full.to_pandas().dtypes)


def test_rows_keep_their_order_across_batches(module_db):
    item = module_db.attach(query="SELECT n, ARRAY[n::text] AS t FROM generate_series(1, 4500) n", name="many")
    assert item.to_pandas().to_dict("records") == item.to_polars().to_dicts() == item.rows()


def test_a_stored_table_of_many_pages_gives_the_frames_of_its_source(module_db, monkeypatch):
    monkeypatch.setattr("xdmsql.postgres.runner.SPLIT_WORK", 1000)
    query = """
        SELECT n::smallint, nullif(n, 2999) AS late, nullif(n / 7::float8, 1) AS share, n / 4.0 AS price,
               n % 2 = 0 AS flag, nullif(repeat('é', n % 500), 'é') AS words, ARRAY['a', n::text] AS tags
        FROM generate_series(1, 3000) n
    """
    live, stored = module_db.attach(query=query, name="live"), module_db.attach(query=query, name="kept", snapshot=True)
    pandas.testing.assert_frame_equal(stored.to_pandas(), live.to_pandas(), check_exact=True)
    assert stored.to_polars().schema == live.to_polars().schema
    assert stored.to_polars().equals(live.to_polars())


def test_rows_that_lie_out_of_order_and_long_values_reach_a_frame(module_db):
    query = "SELECT 1 AS n, string_agg(md5(n::text), '') AS words FROM generate_series(1, 50000) n"
    assert len(module_db.attach(query=query, name="long", snapshot=True).to_pandas()["words"][0]) == 1_600_000
    item = module_db.attach(query="SELECT generate_series(1, 3) AS n", name="moved", snapshot=True)
    module_db.sql(f"UPDATE {item._stored.layout.tables[0].source} SET c1 = c1 WHERE c1 = 1")
    assert list(item.to_pandas()["n"]) == list(item.to_polars()["n"]) == [1, 2, 3]
