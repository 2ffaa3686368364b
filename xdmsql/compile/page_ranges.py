"""Reading a table in ranges of its pages, so that several connections share one scan."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

from xdmsql.steps import Sql, Step, sql


@dataclass(frozen=True)
class PagedRows:
    """A query whose every row comes from one row of a table."""

    table: Sql
    row: Sql  # the table's alias in the query
    where: Callable[[Sql], Sql]  # writes the query with one more condition on that row

    def page_count(self) -> Step:
        """Count the table's pages. It gives no row unless all its rows lie there, and this role may ask where."""
        return Step(
            "page_count",
            """
            SELECT pg_relation_size(oid) / current_setting('block_size')::integer FROM pg_class
            WHERE oid = {table}::regclass AND relkind = 'r' AND NOT relhassubclass
              AND relam = (SELECT oid FROM pg_am WHERE amname = 'heap') AND has_table_privilege(oid, 'SELECT')
            """,
            table=str(self.table),
        ).kept()

    def in_ranges(self, pages: int, share: float) -> list[Sql]:
        """Write the query for each `share` of the pages. The last takes what is left, and any that were added."""
        starts = range(0, max(pages, 1), max(ceil(pages * share), 1))
        return [self.where(self._between(first, end)) for first, end in pairwise([*starts, None])]

    def _between(self, first: int | None, end: int | None) -> Sql:
        template = "{row}.ctid >= {first}::tid" + (" AND {row}.ctid < {end}::tid" if end else "")
        return sql(template, row=self.row, first=f"({first},0)", end=f"({end},0)")
