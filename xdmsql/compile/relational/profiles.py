"""The steps that copy relations to work tables and look at their columns."""

from collections.abc import Sequence

from xdmsql.compile.placement import by_shard, on_shards, placed
from xdmsql.compile.quantiles import QUARTILES, quantiles
from xdmsql.compile.relational.relations import RelationSchema, Source
from xdmsql.steps import Sql, Step, all_of, joined, sql

_SAMPLED_ROWS = 5000


def work_copy(relation: RelationSchema, columns: Sequence[str]) -> tuple[Step, dict[str, str]]:
    """Give the step that copies some columns of a relation, and each column's name in the copy."""
    assert relation.own
    names = {column: f"c{number}" for number, column in enumerate(columns, 1)}
    values = (
        sql(
            '{column}::text COLLATE "C" AS {name}' if relation.types[column] == "text" else "{column} AS {name}",
            column=Sql(f"source.{relation.own_columns[column]}"),
            name=Sql(name),
        )
        for column, name in names.items()
    )
    step = Step("relation", "SELECT {values} FROM {rows} source", values=joined(", ", values), rows=relation.own)
    return on_shards(step), names


def _columns(source: Source, columns: Sequence[str]) -> list[Sql]:
    return [Sql(f"source.{source.columns[column]}") for column in columns]


def side_by_side(name: str, queries: Sequence[Sql]) -> Step:
    """Select one row, with the one value of each query."""
    return Step(name, "SELECT {values}", values=joined(",\n", (sql("({query})", query=query) for query in queries)))


def value_counts(source: Source) -> Sql:
    """Select an array with the number of rows, and then the number of each column's values."""
    counts = (sql("count({value})", value=value) for value in _columns(source, list(source.columns)))
    query = sql(
        "SELECT ARRAY[{all}] FROM {rows} source", all=joined(", ", [Sql("count(*)"), *counts]), rows=Sql(source.table)
    )
    sums = """
        SELECT ARRAY(SELECT sum(count)::bigint
                     FROM partial shard (counts), unnest(counts) WITH ORDINALITY one (count, place)
                     GROUP BY place ORDER BY place)
        """
    return by_shard(query, merge=sql(sums))


def different_values(source: Source, column: str) -> Sql:
    # count(DISTINCT …) would sort.
    counting, (value,) = "SELECT count(value) FROM {values} found", _columns(source, [column])
    values = sql("(SELECT DISTINCT {value} AS value FROM {rows} source)", value=value, rows=Sql(source.table))
    apart = sql("(SELECT DISTINCT value FROM {values} found)", values=placed(values, by=Sql("value")))
    total = Sql("SELECT sum(count)::bigint FROM partial")
    return by_shard(sql(counting, values=values), merge=total, instead=sql(counting, values=apart))


def different_rows(source: Source, columns: Sequence[str]) -> Sql:
    template = "SELECT count(*) FROM (SELECT DISTINCT {values} FROM {rows} source) found"
    return sql(template, values=joined(", ", _columns(source, columns)), rows=Sql(source.table))


def combinations(source: Source, columns: Sequence[str], owner: Sequence[str], min_count: int, most: int) -> Sql:
    """Select as an array of text rows the values that occur together, for `min_count` owners if there is an owner."""
    values, rows = _columns(source, columns), Sql(source.table)
    owners = next(iter(_columns(source, owner)), None)
    parts = {
        "values": joined(", ", values),
        "owners": sql("count(DISTINCT {owners})", owners=owners) if owners else Sql("1"),
        "least": min_count if owners else 1,
        "rows": placed(rows, by=owners) if owners else rows,
    }
    common = by_shard(
        sql("SELECT {values} FROM {rows} source GROUP BY {values} HAVING {owners} >= {least}", **parts),
        merge=sql("SELECT {values} FROM partial source GROUP BY {values} HAVING sum(owners) >= {least}", **parts),
        instead=sql("SELECT {values}, {owners} AS owners FROM {rows} source GROUP BY {values}", **parts),
    )
    return sql(
        """
        SELECT ARRAY(
            SELECT ARRAY[{texts}]
            FROM ({common} OFFSET 0) source
            WHERE {present} ORDER BY {values} LIMIT {most})
        """,
        texts=joined(", ", (sql("{value}::text", value=value) for value in values)),
        values=joined(", ", values),
        present=all_of(map(is_ordinary, values)),
        common=common,
        most=most,
    )


def quartiles(source: Source, column: str, operator: str) -> Sql:
    """Select, in the form of `combinations`, those of a column's quartiles that part its values in two."""
    (value,) = _columns(source, [column])
    rows = sql("{table} source WHERE {ordinary}", table=Sql(source.table), ordinary=is_ordinary(value))
    from_rows = """
        SELECT DISTINCT unnest({quartiles}) AS quartile, min({value}) AS least, max({value}) AS greatest FROM {rows}
        """
    from_counts = """
        SELECT DISTINCT min(value) FILTER (WHERE 4 * through >= quarters * total) AS quartile,
               min(value) AS least, max(value) AS greatest
        FROM (SELECT value, sum(count) OVER (ORDER BY value) AS through, sum(count) OVER () AS total FROM partial) one,
             generate_series(1, 3) quarters
        GROUP BY quarters
        """
    direct = sql(from_rows, quartiles=quantiles(value, QUARTILES), value=value, rows=rows)
    counts = sql("SELECT {value} AS value, count(*) FROM {rows} GROUP BY 1", value=value, rows=rows)
    return sql(
        "SELECT ARRAY(SELECT ARRAY[quartile::text] FROM ({found}) found WHERE quartile <> {extreme} ORDER BY quartile)",
        found=by_shard(direct, merge=sql(from_counts), instead=counts),
        extreme=Sql("least" if operator in (">=", "<") else "greatest"),
    )


def crowded_value(source: Source, column: str) -> Sql:
    """Give as text a number with neighbours that agree with it in 15 digits, if the column's first rows have one."""
    return sql(
        """
        SELECT min(value)::text FROM (SELECT {value} AS value FROM {rows} source LIMIT {most}) sample
        WHERE abs(value::numeric) BETWEEN 1e-300 AND 1e300
        GROUP BY value::float8::numeric HAVING min(value) <> max(value) ORDER BY count(*) DESC, 1 LIMIT 1
        """,
        value=_columns(source, [column])[0],
        rows=Sql(source.table),
        most=_SAMPLED_ROWS,
    )


def is_ordinary(value: Sql) -> Sql:
    """Test that a value is neither null, nor a number or date that no constant can be written for."""
    return sql(
        """
        {value} IS NOT NULL
        AND (pg_typeof({value}) = 'text'::regtype OR {value}::text !~ '(NaN|nfinity|BC|^[0-9]{{5,}}-.*)$')
        """,
        value=value,
    )
