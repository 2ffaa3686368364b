"""Which columns hold the same values."""

from collections.abc import Sequence

from xdmsql.compile.relational.relations import Source
from xdmsql.steps import Sql, Step, union_all


def shared_values(columns: Sequence[tuple[Source, str]]) -> Step:
    """Count the values that each two columns, given by their places, both have."""
    values = (
        Sql(f'SELECT DISTINCT {place}, source.{source.columns[column]}::text COLLATE "C" FROM {source.table} source')
        for place, (source, column) in enumerate(columns)
    )
    return Step(
        "shared_values",
        """
        WITH cell (place, value) AS ({values})
        SELECT one.place, other.place, count(*)
        FROM cell one JOIN cell other ON one.value = other.value AND one.place < other.place
        GROUP BY 1, 2 ORDER BY 1, 2
        """,
        values=union_all(values),
    )
