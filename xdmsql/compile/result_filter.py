"""The step that makes a stricter result from the rows of an earlier one."""

from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

from xdmsql.compile import columns
from xdmsql.compile.measures import ROUNDING, STANDARD, Counts
from xdmsql.schema.layout import Table
from xdmsql.steps import Sql, Step, all_of, identifier, joined, sql

_ROW = Sql("source")
# A result has only ratios of these. Counts have far fewer digits than a float, so rounding gives them back exactly.
_COUNTS = Counts(
    Sql("count"),
    Sql("round(count / confidence)::bigint"),
    Sql("round(confidence / lift * count / support)::bigint"),
    Sql("round(count / support)::bigint"),
)


class Range(NamedTuple):
    least: float
    most: float | None = None

    def within(self, other: "Range") -> bool:
        return self.least >= other.least and (other.most is None or (self.most is not None and self.most <= other.most))


def filtered(
    table: Table, origin: str, count: int, measures: Mapping[str, Fraction], ranges: Mapping[str, Range]
) -> Step:
    """Keep the rows of the earlier result `origin` that meet the thresholds, in their order and numbered again."""
    conditions = [sql("count >= {count}", count=count)] if count > 1 else []
    conditions += (_within(table, name, bounds) for name, bounds in ranges.items())
    conditions += (_reaches(name, threshold) for name, threshold in measures.items())
    values = (
        sql("row_number() OVER (ORDER BY {id}) AS {id}", id=identifier(column.held_as))
        if column.held_as == table.order
        else identifier(column.held_as)
        for column in table.columns
    )
    return Step(
        "earlier_result (reused)",
        """
        -- Not mined again: these are the rows of {origin} that meet the thresholds.
        SELECT {values}
        FROM {rows} source
        WHERE {conditions}
        """,
        origin=Sql(origin),
        values=joined(", ", values),
        rows=columns.rows_of(table),
        conditions=all_of(conditions),
    )


def _within(table: Table, name: str, bounds: Range) -> Sql:
    column = table.column(name)
    value = sql("cardinality({field})" if column.is_array else "{field}", field=columns.field(_ROW, column.held_as))
    template = "{value} >= {least}" if bounds.most is None else "{value} BETWEEN {least} AND {most}"
    return sql(template, value=value, least=bounds.least, most=bounds.most)


def _reaches(name: str, threshold: Fraction) -> Sql:
    """The stored value decides, unless it is so near that only the counts can."""
    exact = _COUNTS.reaches(name, threshold)
    if name not in STANDARD:
        return exact
    margin = ROUNDING * (1 + abs(threshold))
    return sql(
        "CASE WHEN {value} > {above}::float8 THEN true WHEN {value} < {below}::float8 THEN false ELSE {exact} END",
        value=Sql(name),
        above=threshold + margin,
        below=threshold - margin,
        exact=exact,
    )
