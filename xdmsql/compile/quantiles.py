"""Cutting ordered values at their quantiles, and placing a value among cuts."""

from collections.abc import Iterable

from xdmsql.steps import Sql, array, sql

QUARTILES = (0.25, 0.5, 0.75)


def quantiles(value: Sql, shares: Iterable[float]) -> Sql:
    """Write the aggregate for an array that has, for each share, the least value that so many rows do not exceed."""
    template = "percentile_disc({shares}) WITHIN GROUP (ORDER BY {value})"
    return sql(template, shares=array(map(str, shares), "float8"), value=value)


def region_among(value: Sql, cuts: Sql) -> Sql:
    """Number a value's region among rising cuts: 1 for null, 2 below the first cut, 3 at it, 4 above it, and so on."""
    template = "coalesce(2 + 2 * width_bucket({value}, {cuts}) - ({value} = ANY ({cuts}))::integer, 1)"
    return sql(template, value=value, cuts=cuts)
