"""The steps that copy relations to work tables and look at their columns."""

from collections.abc import Sequence

from xdmsql.compile.relational.relations import RelationSchema, Source
from xdmsql.steps import Sql, Step, all_of, identifier, joined, sql


def work_copy(relation: RelationSchema, columns: Sequence[str]) -> tuple[Step, dict[str, str]]:
    """Also gives each column's name in the copy."""
    assert relation.own
    names = {column: f"c{number}" for number, column in enumerate(columns, 1)}
    values = (
        sql(
            '{column}::text COLLATE "C" AS {name}' if relation.types[column] == "text" else "{column} AS {name}",
            column=identifier("source", column),
            name=Sql(name),
        )
        for column, name in names.items()
    )
    return Step("relation", "SELECT {values} FROM {rows} source", values=joined(", ", values), rows=relation.own), names


def _columns(source: Source, columns: Sequence[str]) -> list[Sql]:
    return [Sql(f"source.{source.columns[column]}") for column in columns]


def side_by_side(name: str, queries: Sequence[Sql]) -> Step:
    """One row, with the one value of each query."""
    return Step(name, "SELECT {values}", values=joined(",\n", (sql("({query})", query=query) for query in queries)))


def value_counts(source: Source) -> Sql:
    """An array with the number of rows, then of each column's values."""
    counts = (sql("count({value})", value=value) for value in _columns(source, list(source.columns)))
    return sql(
        "SELECT ARRAY[{all}] FROM {rows} source", all=joined(", ", [Sql("count(*)"), *counts]), rows=Sql(source.table)
    )


def different_values(source: Source, column: str) -> Sql:
    # count(DISTINCT …) would sort.
    return sql(
        "SELECT count(value) FROM (SELECT DISTINCT {value} AS value FROM {rows} source) found",
        value=_columns(source, [column])[0],
        rows=Sql(source.table),
    )


def combinations(source: Source, columns: Sequence[str], owner: Sequence[str], min_count: int, most: int) -> Sql:
    """Rows of text in an array: the values that occur together, for `min_count` owners if there is an owner column."""
    values = _columns(source, columns)
    return sql(
        """
        SELECT ARRAY(
            SELECT ARRAY[{texts}]
            FROM (SELECT {values} FROM {rows} source GROUP BY {values} HAVING {common} OFFSET 0) source
            WHERE {present} ORDER BY {values} LIMIT {most})
        """,
        texts=joined(", ", (sql("{value}::text", value=value) for value in values)),
        values=joined(", ", values),
        rows=Sql(source.table),
        present=all_of(map(_is_ordinary, values)),
        common=all_of(
            sql("count(DISTINCT {owner}) >= {least}", owner=one, least=min_count) for one in _columns(source, owner)
        ),
        most=most,
    )


def quartiles(source: Source, column: str, operator: str) -> Sql:
    """Like `combinations`, those that part the values in two."""
    (value,) = _columns(source, [column])
    return sql(
        """
        SELECT ARRAY(SELECT ARRAY[quartile::text] FROM (
            SELECT DISTINCT unnest(percentile_disc(ARRAY[0.25, 0.5, 0.75]) WITHIN GROUP (ORDER BY {value})) AS quartile,
                   min({value}) AS least, max({value}) AS greatest
            FROM {rows} source WHERE {ordinary}) found
        WHERE quartile <> {extreme} ORDER BY quartile)
        """,
        value=value,
        rows=Sql(source.table),
        ordinary=_is_ordinary(value),
        extreme=Sql("least" if operator in (">=", "<") else "greatest"),
    )


def _is_ordinary(value: Sql) -> Sql:
    """Neither null, nor a number or date that no constant can be written for."""
    return sql(
        """
        {value} IS NOT NULL
        AND (pg_typeof({value}) = 'text'::regtype OR {value}::text !~ '(NaN|nfinity|BC|^[0-9]{{5,}}-.*)$')
        """,
        value=value,
    )
