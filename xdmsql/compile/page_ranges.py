"""Reading a table in ranges of its pages, so that several connections share one scan."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

from xdmsql.steps import Sql, Step, all_of, refuse_above, sql


@dataclass(frozen=True)
class PagedRows:
    """A query whose every row comes from one row of a table."""

    table: Sql
    row: Sql  # the table's alias in the query
    where: Callable[[Sql], Sql]  # writes the query with one more condition on that row

    def page_count(self) -> Step:
        """Count the table's pages and name their file, if all its rows lie there and this role may ask where."""
        return Step(
            "page_count",
            """
            SELECT pg_relation_size(oid) / current_setting('block_size')::integer, pg_relation_filenode(oid)
            FROM pg_class
            WHERE oid = {table}::regclass AND relkind = 'r' AND relpersistence <> 't' AND NOT relhassubclass
              AND relam = (SELECT oid FROM pg_am WHERE amname = 'heap') AND has_table_privilege(oid, 'SELECT')
            """,
            table=str(self.table),
        )

    def in_ranges(self, pages: int, file: int, share: float) -> list[Sql]:
        """Write the query for each `share` of the pages. The last takes what is left, and any that were added.

        CLUSTER and VACUUM FULL move the rows to other pages of a new file. The queries then refuse, and since they name
        the file, a later run takes none of them from the step cache.
        """
        is_moved = sql("(pg_relation_filenode({table}) <> {file}::oid)::integer", table=str(self.table), file=file)
        starts = range(0, max(pages, 1), max(ceil(pages * share), 1))
        ranges = (self._between(first, end) for first, end in pairwise([*starts, None]))
        return [self.where(all_of([refuse_above(is_moved, 0), one])) for one in ranges]

    def _between(self, first: int | None, end: int | None) -> Sql:
        template = "{row}.ctid >= {first}::tid" + (" AND {row}.ctid < {end}::tid" if end else "")
        return sql(template, row=self.row, first=f"({first},0)", end=f"({end},0)")
