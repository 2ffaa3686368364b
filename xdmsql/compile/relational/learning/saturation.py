"""The facts around one example, from which its bottom clause is made."""

from collections.abc import Mapping, Sequence

from xdmsql.compile.relational.relations import Source
from xdmsql.steps import Sql, Step, array, sql, union_all

Values = Mapping[str, Sequence[str]]  # by column, as text

_QUERIES_A_STEP = 100


def facts_about(
    source: Source, columns: Sequence[str], known: Values, newest: Values, inputs: Sequence[str], most: int
) -> Sql:
    """Select the rows with a known value in each input and a newest one somewhere, the best linked first."""

    def among(column: str, values: Values) -> str:
        return f"source.{source.columns[column]}::text = ANY ({array(values[column], 'text').code})"

    own = ", ".join(f"source.{source.columns[column]}" for column in columns)
    conditions = [f"({' OR '.join(among(c, newest) for c in known)})", *(among(c, known) for c in inputs)]
    links = " + ".join(f"({among(column, known)})::integer" for column in known)
    texts = ", ".join(f"source.{source.columns[column]}::text" for column in columns)
    return Sql(
        f"SELECT ARRAY[{texts}] AS fact FROM {source.table} source WHERE {' AND '.join(conditions)} "
        f"AND num_nulls({own}) = 0 GROUP BY {own} ORDER BY {links} DESC, {own} LIMIT {most}"
    )


def saturation(queries: Mapping[int, Sql]) -> list[Step]:
    """Fetch the rows of several `facts_about`, each with the number of its query."""
    numbered = [sql("SELECT {n}, fact FROM ({rows}) fact", n=number, rows=rows) for number, rows in queries.items()]
    shares = (numbered[at : at + _QUERIES_A_STEP] for at in range(0, len(numbered), _QUERIES_A_STEP))
    return [Step("bottom_clause", "{facts}", facts=union_all(share)) for share in shares]
