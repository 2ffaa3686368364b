"""Asking PostgreSQL's planner whether a table's CHECK constraints rule out the rows that pass some tests."""

from collections.abc import Mapping, Sequence

from xdmsql.compile.relational.atomsets import Test
from xdmsql.compile.relational.query_text import value_code
from xdmsql.steps import Sql, Step, all_of, array, identifier

_COMPARABLE_TYPES = "text varchar bpchar int2 int4 int8 numeric float4 float8 date timestamp timestamptz"


def declared_columns(tables: Sequence[Sql]) -> Step:
    """List the enums, and the texts, numbers, times and booleans that a CHECK names.

    Each has its table's place from 0, its name, and all its possible values or null.
    """
    return Step(
        "declared_columns",
        """
        SELECT place - 1, attname::text,
               CASE typcategory
                   WHEN 'B' THEN ARRAY['true', 'false']
                   WHEN 'E' THEN (SELECT array_agg(enumlabel::text) FROM pg_enum WHERE enumtypid = atttypid) END
        FROM unnest({tables}) WITH ORDINALITY given (name, place)
        JOIN pg_attribute ON attrelid = to_regclass(name) JOIN pg_type ON pg_type.oid = atttypid
        WHERE typtype = 'e'
           OR (typcategory = 'B' OR coalesce(nullif(typbasetype, 0), atttypid) = ANY ({types}::regtype[]))
              AND EXISTS (SELECT FROM pg_constraint WHERE conrelid = attrelid
                          AND contype = 'c' AND attnum = ANY (conkey))
        """,
        tables=array((table.code for table in tables), "text"),
        types=array(_COMPARABLE_TYPES.split(), "text"),
    )


def exclusion_plan(table: Sql, tests: Sequence[tuple[str, Test]], types: Mapping[str, str]) -> Step:
    """Plan a query for the rows that pass the tests. Its `One-Time Filter` is `false` if there can be none."""

    def passes(column: str, test: Test) -> Sql:
        ways = (f"{identifier(column).code} {test.comparison} {value_code(v, types[column])}" for v in test.constants)
        return Sql(f"({' OR '.join(ways) or 'false'})")

    query = "EXPLAIN (FORMAT JSON) SELECT FROM {table} WHERE {tests}"
    step = Step("exclusion_plan", query, table=table, tests=all_of(passes(*one) for one in tests))
    return step.with_settings(constraint_exclusion="on")
