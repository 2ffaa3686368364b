"""Examples with their features as the units of a search for subgroups."""

from xdmsql.steps import Relation, Sql, Step, sql


def with_class(examples: Sql) -> Step:
    return Step("units", "SELECT * FROM ({examples}) example WHERE label IS NOT NULL", examples=examples)


def with_outcome(examples: Relation, *, regression: bool) -> Sql:
    """Complete the query of `UnitRows` over a table that has `id`, `unit`, `label` and the parameters' fields."""
    query = "SELECT *, label AS untrimmed_label, {target} AS target, NULL::text AS fold FROM {examples} example"
    return sql(query, target=Sql("label::float8" if regression else "NULL::float8"), examples=examples)


def one_of_each(examples: Relation) -> Step:
    """Draw one example of each individual, without regard to its class."""
    query = "SELECT DISTINCT ON (unit) id FROM {examples} example ORDER BY unit, hashint8(id), id"
    return Step("independent_examples", query, examples=examples)
