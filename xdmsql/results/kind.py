"""A kind of result, and the registry of those installed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from itertools import islice

from xdmsql.compile.columns import column_list
from xdmsql.postgres.runner import Runner
from xdmsql.schema.layout import COLUMN_TYPES, Column, Table, TabularLayout, Tag
from xdmsql.shred.copy_text import copy_line
from xdmsql.steps import Relation


@dataclass(frozen=True)
class Kind:
    """A typed table and its XML. The SQL view, the export, the import and what XPath sees all come from this."""

    name: str
    root: str
    row: Tag
    columns: tuple[Column, ...]  # with `id`, which numbers the rows

    def __post_init__(self) -> None:
        names = sorted(column.name for column in self.columns)
        if "id" not in names or names != sorted(self.row.columns()):
            raise ValueError(f"{self.name} needs a column id, and each column once in its XML.")
        if unknown := {column.type.removesuffix("[]") for column in self.columns} - set(COLUMN_TYPES):
            raise ValueError(f"{self.name} has the types {unknown}; a column's type must be one of {COLUMN_TYPES}.")

    def layout(self, rows: Relation, element_names: Sequence[str] = ()) -> TabularLayout:
        table = Table(self.name, self.columns, self.row, rows, order="id")
        return TabularLayout(self.name, self.root, (table,), tuple(element_names))

    def filled(self, runner: Runner, rows: Iterable[Sequence[object]]) -> TabularLayout:
        """Store rows that were made in Python. Each has the columns after `id`, which must be the first."""
        lines = (copy_line(None if cell is None else str(cell) for cell in (n, *row)) for n, row in enumerate(rows, 1))
        batches = iter(lambda: "".join(islice(lines, 200)), "")
        return self.layout(runner.load("result", column_list(self.columns), batches))


@cache
def installed_kinds() -> dict[str, Kind]:
    return {point.name: point.load() for point in entry_points(group="xdmsql.kinds")}
