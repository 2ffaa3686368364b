"""The item that is being shown, and the few ways in which pictures read it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from xdmsql.compile import summaries
from xdmsql.compile.contents import Content, contents, counting
from xdmsql.language.statement import XmlElement
from xdmsql.operators.models import Model, stored_model
from xdmsql.postgres.runner import Row, Runner
from xdmsql.results.models import CLASSIFIED_DATA
from xdmsql.schema.state import ItemVersion
from xdmsql.steps import Step

Record = dict[str, Any]


class Subject:
    """A `table` of "" is the item's own."""

    def __init__(self, runner: Runner, item: ItemVersion, *, with_data: bool) -> None:
        self.item = item
        self.with_data = with_data  # whether it may show rows about single records, and name units
        self._runner = runner
        self._counts: dict[str, int] = {}

    @cached_property
    def tables(self) -> dict[str, Content]:
        return contents(self.item.layout)

    @cached_property
    def model(self) -> Model:
        return stored_model(self._runner, self.item.name, self.item.layout)[1]

    def has(self, *names: str, table: str = "") -> bool:
        return table in self.tables and set(names) <= set(self.tables[table].columns)

    def own_columns(self, table: str = "") -> list[str]:
        """Those whose names say what they are. In classified data, a parameter may be called class or support."""
        columns = list(self.tables[table].columns)
        return columns[:3] if self.item.kind == CLASSIFIED_DATA.name else columns

    def fetch(self, step: Step) -> list[Row]:
        return self._runner.fetch(step)

    def count(self, table: str = "") -> int:
        if table not in self._counts:
            self._counts[table] = self.fetch(counting(self.tables[table]))[0][0]
        return self._counts[table]

    def first(self, names: Sequence[str], most: int, *, by: str | None = None, table: str = "") -> list[Record]:
        return self._records(names, summaries.first_rows(self.tables[table], names, most, by))

    def with_ids(
        self, names: Sequence[str], ids: Sequence[int], *, by: str | None = None, table: str = ""
    ) -> list[Record]:
        return self._records(names, summaries.rows_with_ids(self.tables[table], names, ids, by))

    def _records(self, names: Sequence[str], step: Step) -> list[Record]:
        return [dict(zip(names, row, strict=True)) for row in self.fetch(step)]


Picture = Callable[[Subject], XmlElement | None]  # None where the item has nothing for it
