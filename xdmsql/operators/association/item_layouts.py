"""Telling from a source's first rows where its items are: in cells, in headers, or in lists."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import chain

from xdmsql.compile.association.grouping.item_values import first_elements, first_rows
from xdmsql.compile.shapes import Shape, summary_of
from xdmsql.compile.xpath.names import local_part
from xdmsql.errors import InputError
from xdmsql.operators.shortcuts.draft import Source
from xdmsql.operators.shortcuts.named_units import Units
from xdmsql.postgres.runner import Row
from xdmsql.readers.basket_layouts import TRUE_WORDS, item_columns, no_item_columns, plain_layout
from xdmsql.readers.sheet import CELLS, HEADERS
from xdmsql.schema.layout import DocumentLayout, Table, TabularLayout
from xdmsql.schema.nodes import ATTRIBUTE_START, ATTRIBUTE_VALUE
from xdmsql.steps import Step

_LIST_SEPARATORS = ("><", "|", ";", ",")
_AROUND_MEMBER = re.compile(r"^[\s<\[{'\"]+|[\s>\]}'\"]+$")


class FirstUnits:
    """The attributes of the first units, which are read only if a question needs them."""

    def __init__(self, source: Source, units: Units) -> None:
        self._source, self._units = source, units

    def plain_layout(self) -> str | None:
        return plain_layout(*self._table)

    def layout_of_wildcard(self) -> str | None:
        """Find the layout in which `@*` is meant, where a column's name and value would make no item."""
        names, rows = self._table
        layout = plain_layout(names, rows)
        if layout == CELLS:
            raise InputError(
                f"The rows of '{self._source.name}' are lists of items, which @* would count by column. "
                "Pass --items-in cells. To count columns apart, name each with --item."
            )
        chosen = set(item_columns(HEADERS, names, rows))
        cells = {cell.lower() for row in rows for name, cell in zip(names, row, strict=True) if name in chosen}
        return HEADERS if layout and "?" in cells and cells - {"?", ""} <= TRUE_WORDS else None

    def without_items(self, layout: str) -> list[str]:
        """List the attributes that hold no items in a layout."""
        names, rows = self._table
        if not (chosen := set(item_columns(layout, names, rows))):
            raise no_item_columns(layout, f"'{self._source.name}'")
        return [name for name in names if name not in chosen]

    def refuse_lists(self, field: str, *, may_be_names: bool) -> None:
        """Refuse a field whose values are lists, each of which would be one item.

        Where whole values make sense as items, they `may_be_names` such as "Milk, whole", and need more to be lists.
        """
        values = self._values(field)
        if separator := next((one for one in _LIST_SEPARATORS if _are_lists(values, one, may_be_names)), None):
            example = next(value for value in values if separator in value)
            raise InputError(
                f"{field.removeprefix('@')} holds lists, such as {example[:60]!r}. Pass --split '{separator}' to mine "
                "their members, or --split '' to take each as one item."
            )

    def _values(self, field: str) -> list[str]:
        layout = self._source.layout
        if field.startswith("@"):
            return [value for row in self._attributes({field[1:]})[1] for value in row if value]
        if not isinstance(layout, DocumentLayout):
            return []
        children = [
            one for one in layout.summary.children(self._units.paths) if layout.summary.paths[one].name == field
        ]
        return [text.strip() for _, text in self._fetch(first_elements(layout.nodes, children))] if children else []

    @cached_property
    def _table(self) -> tuple[list[str], list[list[str]]]:
        return self._attributes(None)

    def _attributes(self, wanted: set[str] | None) -> tuple[list[str], list[list[str]]]:
        layout, paths = self._source.layout, self._units.paths
        names = list(dict.fromkeys(map(local_part, summary_of(layout).attribute_names(paths))))
        if not (names := [name for name in names if wanted is None or name in wanted]):
            return [], []
        if isinstance(layout, DocumentLayout):
            found = (_by_name(packed) for packed, _ in self._fetch(first_elements(layout.nodes, paths)))
            return names, [[one.get(name, "").strip() for name in names] for one in found]
        assert isinstance(layout, TabularLayout)
        spot = Shape(layout, whole_documents=()).spots[min(paths)]
        if len(paths) > 1 or not spot.table or spot.tag is not spot.table.row:
            return names, []
        columns = [spot.table.column(spot.table.row.attributes[name]) for name in names]
        if wanted and all(column.type != "text" for column in columns):  # only text holds lists
            return names, []
        step = first_rows(spot.table, columns)
        return names, [[(cell or "").strip() for cell in row] for (row,) in self._fetch(step, spot.table)]

    def _fetch(self, step: Step, *tables: Table) -> list[Row]:
        with self._source.runner(*tables) as runner:
            return runner.fetch(step)


def _by_name(attributes: str) -> dict[str, str]:
    pairs = (one.partition(ATTRIBUTE_VALUE) for one in attributes.split(ATTRIBUTE_START))
    return {local_part(name): value for name, _, value in pairs}


def _are_lists(values: Sequence[str], separator: str, may_be_names: bool) -> bool:
    """Tell whether values differ in their number of parts, and many parts recur, unlike those of "Lee, Ann".

    The parts of names such as "Milk, whole" and of paths such as "Food|Dairy" recur too, but each in its one place.
    """
    lists = [[_AROUND_MEMBER.sub("", part) for part in one.split(separator)] for one in set(values)]
    if len(set(map(len, lists))) < 2 or 10 * sum(separator in value for value in values) < len(values):
        return False
    if may_be_names:
        counts = Counter(part for _, part in set(chain.from_iterable(map(enumerate, lists))))
    else:
        counts = Counter(chain.from_iterable(map(set, lists)))
    recurring = [counts[part] > 1 for parts in lists if len(parts) > 1 for part in parts]
    return 3 * sum(recurring) > len(recurring)
