"""How the items of a kind are shown and exported, and the few ways in which a chart reads an item."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from xdmsql.compile import summaries
from xdmsql.compile.contents import Content, contents, counting
from xdmsql.postgres.runner import Row, Runner
from xdmsql.results.drawing.markup import Child
from xdmsql.schema.state import ItemVersion
from xdmsql.steps import Step

Record = dict[str, Any]
Chart = Callable[["Subject"], Child]  # a figure, or None where the item has nothing for it


@dataclass(frozen=True)
class Presentation:
    """What reports and exports do with a kind. It is registered under the kind's name, in the group xdmsql.charts."""

    charts: Sequence[Chart] = ()
    holds_records: bool = True  # rows about single people or records leave the database only on request
    summary_tables: Sequence[str] = ()  # shown in place of such rows
    identifying_columns: Sequence[str] = ()  # left out of the summary tables
    internal_tables: Sequence[str] = ()  # never shown
    own_columns: int | None = None  # how many of the first columns are the kind's, where users name the rest
    sentence: str | None = None  # the column that a command prints of a new item, in place of its table
    most_telling: str | None = None  # the column whose highest rows it prints of a long one, unless TOP ranked them
    caveat: str | None = None  # of a long one, it prints only the first rows, in which this column is null
    pmml: Callable[[Runner, ItemVersion], Iterator[str]] | None = None  # a model writes its own


class Subject:
    """The item that is being shown. A `table` of "" is the item's own."""

    def __init__(self, runner: Runner, item: ItemVersion, presentation: Presentation, *, with_data: bool) -> None:
        self.presentation = presentation
        self.item = item
        self.with_data = with_data  # whether it may show rows about single records, and name units
        self.runner = runner
        self._counts: dict[str, int] = {}

    @cached_property
    def tables(self) -> dict[str, Content]:
        return contents(self.item.layout)

    def has(self, *names: str, table: str = "") -> bool:
        """Tell whether a table has all these columns."""
        return table in self.tables and set(names) <= set(self.tables[table].columns)

    def own_columns(self, table: str = "") -> list[str]:
        """List the columns whose names say what they are. A user's column may be called class or support too."""
        return list(self.tables[table].columns)[: self.presentation.own_columns]

    def fetch(self, step: Step) -> list[Row]:
        return self.runner.fetch(step)

    def count(self, table: str = "") -> int:
        if table not in self._counts:
            self._counts[table] = self.fetch(counting(self.tables[table]))[0][0]
        return self._counts[table]

    def first(self, names: Sequence[str], most: int, *, by: str | None = None, table: str = "") -> list[Record]:
        """Read a table's first rows, or those with the highest `by`. Long texts are cut."""
        return self._records(names, summaries.first_rows(self.tables[table], names, most, by))

    def with_ids(
        self, names: Sequence[str], ids: Sequence[int], *, by: str | None = None, table: str = ""
    ) -> list[Record]:
        return self._records(names, summaries.rows_with_ids(self.tables[table], names, ids, by))

    def _records(self, names: Sequence[str], step: Step) -> list[Record]:
        return [dict(zip(names, row, strict=True)) for row in self.fetch(step)]
