"""A kind of result, and the registry of those installed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points

from xdmsql.schema.layout import COLUMN_TYPES, Column, Table, TabularLayout, Tag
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


@cache
def installed_kinds() -> dict[str, Kind]:
    return {point.name: point.load() for point in entry_points(group="xdmsql.kinds")}
