"""How the items of a kind are shown and exported, and the few ways in which a chart reads an item."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from xdmsql.compile import summaries
from xdmsql.compile.contents import Content, contents, counting
from xdmsql.postgres.runner import Row, Runner
from xdmsql.results.drawing.markup import Child
from xdmsql.results.wording import Noun
from xdmsql.schema.state import ItemVersion
from xdmsql.steps import Step

T = TypeVar("T")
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
    pmml: Callable[[Runner, ItemVersion], Iterator[str]] | None = None  # a model writes its own
    headline: Callable[[Subject], str | None] | None = None  # the item's finding, in a sentence or two
    terms: Mapping[str, str] = field(default_factory=dict)  # what columns mean; {units} is the data's own noun
    reworded: Callable[[Subject, Record], Record] | None = None  # a row as the report's tables show it


class Subject:
    """The item that is being shown. A `table` of "" is the item's own."""

    def __init__(
        self,
        runner: Runner,
        item: ItemVersion,
        presentation: Presentation,
        *,
        with_data: bool,
        noun: Noun | None = None,
    ) -> None:
        self.presentation = presentation
        self.item = item
        self.with_data = with_data  # whether it may show rows about single records, and name units
        self.runner = runner
        self.noun = noun or Noun()
        self.pictured: set[int] = set()  # the ids of rows that a chart selects, which even a part of the table has
        self._counts: dict[str, int] = {}
        self._answers: dict[object, Any] = {}

    @cached_property
    def tables(self) -> dict[str, Content]:
        return contents(self.item.layout)

    def has(self, *names: str, table: str = "") -> bool:
        """Tell whether a table has all these columns."""
        return table in self.tables and set(names) <= set(self.tables[table].columns)

    def own_columns(self, table: str = "") -> list[str]:
        """List the columns whose names say what they are. A user's column may be called class or support too."""
        return list(self.tables[table].columns)[: None if table else self.presentation.own_columns]

    def fetch(self, step: Step) -> list[Row]:
        return self.runner.fetch(step)

    def once(self, read: Callable[[Subject], T]) -> T:
        """Read what the headline and several charts need, such as a model, only once."""
        if read not in self._answers:
            self._answers[read] = read(self)
        answer: T = self._answers[read]
        return answer

    def count(self, table: str = "") -> int:
        if table not in self._counts:
            self._counts[table] = self.fetch(counting(self.tables[table]))[0][0]
        return self._counts[table]

    def first(self, names: Sequence[str], most: int, *, by: str | None = None, table: str = "") -> list[Record]:
        """Read a table's first rows, or those with the highest `by`. Long texts are cut."""
        return self._records(names, summaries.first_rows(self.tables[table], names, most, by))

    def complete(self, needed: Sequence[str], most: int, *, also: Sequence[str] = (), table: str = "") -> list[Record]:
        """Read those of a table's first rows that have the `needed` values, and none if a column is lacking."""
        names = [*needed, *also]
        rows = self.first(names, most, table=table) if self.has(*names, table=table) else []
        return [row for row in rows if all(row[name] is not None for name in needed)]

    def with_ids(
        self, names: Sequence[str], ids: Sequence[int], *, by: str | None = None, table: str = ""
    ) -> list[Record]:
        return self._records(names, summaries.rows_with_ids(self.tables[table], names, ids, by))

    def _records(self, names: Sequence[str], step: Step) -> list[Record]:
        return [dict(zip(names, row, strict=True)) for row in self.fetch(step)]
