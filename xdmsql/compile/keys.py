"""The steps that check whether columns are unique, and whether their values occur in a key."""

from collections.abc import Sequence

from xdmsql.compile import columns
from xdmsql.schema.layout import NUMBER_TYPES, Column, Table
from xdmsql.steps import HASH_JOINS, Sql, Step, array, joined, sql

_ROW = Sql("source")


def uniqueness(table: Table, candidates: Sequence[Column], most_rows: int) -> Step:
    """Count a table's first rows, and the different values that each candidate has in them."""
    values = [sql("{v} AS {name}", v=_comparable(one), name=Sql(f"v{n}")) for n, one in enumerate(candidates)]
    return Step(
        "key_uniqueness",
        "SELECT count(*), {counts} FROM (SELECT {values} FROM {rows} source LIMIT {most}) first_rows",
        counts=Sql(", ".join(f"count(DISTINCT v{number})" for number in range(len(candidates)))),
        values=joined(", ", values),
        rows=columns.rows_of(table),
        most=most_rows,
    )


def sampled_values(table: Table, numbered: Sequence[tuple[int, Column]], most_rows: int) -> Step:
    """Count the values of some columns in a table's first rows. `referrer` is the number given with a column."""
    return Step(
        "sampled_values",
        """
        SELECT referrer, value, count(*) AS rows
        FROM (SELECT ARRAY[{values}] AS cells FROM {rows} source LIMIT {most}) first_rows,
             unnest({numbers}, cells) cell (referrer, value)
        WHERE value <> '' GROUP BY referrer, value
        """,
        values=joined(", ", (sql("left({value}, 200)", value=_as_text(column)) for _, column in numbered)),
        numbers=array((number for number, _ in numbered), "integer"),
        rows=columns.rows_of(table),
        most=most_rows,
    )


def inclusions(samples: Sql, referrers: Sequence[int], target: Table, key: Column) -> Step:
    """Give each sampled column the share of its rows that a key has, and how many of those values hold a letter."""
    return Step(
        "key_inclusions",
        """
        WITH wanted AS (SELECT * FROM ({samples}) sample WHERE referrer = ANY ({referrers})),
             met AS (SELECT DISTINCT value FROM {targets} source JOIN wanted ON value = {key})
        SELECT referrer, sum(rows * (met.value IS NOT NULL)::integer)::float8 / sum(rows),
               count(*) FILTER (WHERE met.value ~ '[^-+.0-9]')
        FROM wanted LEFT JOIN met USING (value) GROUP BY referrer
        """,
        samples=samples,
        referrers=array(referrers, "integer"),
        targets=columns.rows_of(target),
        key=_as_text(key),
    ).with_settings(**HASH_JOINS)


def _comparable(column: Column) -> Sql:
    return columns.typed(_ROW, column) if column.type in NUMBER_TYPES else columns.seen(_ROW, column)


def _as_text(column: Column) -> Sql:
    if column.type == "numeric":
        return sql('trim_scale({value})::text COLLATE "C"', value=columns.typed(_ROW, column))
    return columns.seen(_ROW, column)
