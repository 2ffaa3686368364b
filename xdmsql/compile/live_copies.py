"""Copies of attached tables that hold only the rows and columns which some selections read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from xdmsql.compile import storing
from xdmsql.compile.selection import Selection
from xdmsql.compile.shapes import Shape
from xdmsql.compile.xpath.flat_axes import FlatNavigator, FlatNode
from xdmsql.compile.xpath.node_set import NodeSet
from xdmsql.language.xpath import XPath
from xdmsql.schema.layout import Table, TabularLayout
from xdmsql.steps import Relation, Sql, Step, joined, sql

Build = tuple[XPath, Callable[[Selection], object]]  # a source's path, and what is compiled on it

_STAND_IN = Relation("copied_rows")


@dataclass(frozen=True)
class Use:
    """All that a statement compiles on one item, and the navigator that has seen it compiled."""

    key: str
    layout: TabularLayout
    builds: Sequence[Build]
    navigator: FlatNavigator


def copy_of_read(table: Table, use: Use, *, may_filter: bool) -> Step:
    """Copy the columns that are read. With `may_filter`, leave out the rows that hold no unit, after numbering all."""
    seen = use.navigator
    step = storing.copy_rows(table, seen.columns_read[table.name], ordered=seen.needs_order or seen.draws_rows)
    # With a further scan, as for a path from the root, a unit's values may depend on any row. The count of the
    # texts that cannot be compared as numbers or dates needs the rows that fail the comparison.
    if not may_filter or seen.scans != len(use.builds) or seen.compared:
        return step
    tables = (storing.copied(one, _STAND_IN) if one is table else one for one in use.layout.tables)
    shape = Shape(replace(use.layout, tables=tuple(tables)))
    tests = [_row_test(shape, use.key, build) for build in use.builds]
    rows = {test[0] for test in tests if test}
    if not all(tests) or len(rows) != 1:
        return step
    return Step(
        step.name,
        "SELECT * FROM ({copy}) {row} WHERE {tests}",
        copy=step.query(),
        row=rows.pop(),
        tests=joined(" OR ", (test[1] for test in tests if test)),
    )


def _row_test(shape: Shape, key: str, build: Build) -> tuple[Sql, Sql] | None:
    """Give a row's alias and the condition that it holds a unit, unless any row may."""
    path, compile_queries = build
    compile_queries(selection := _WatchedSelection(FlatNavigator(shape), shape, (key,), key, path))
    units = selection.widest_units()
    row = units.node.row if isinstance(units.node, FlatNode) else None
    if not (row and units.conditions and units.sources[:1] == (sql("{rows} {row}", rows=_STAND_IN, row=row),)):
        return None
    return row, replace(units, sources=units.sources[1:]).exists()


class _WatchedSelection(Selection):
    """Remembers the units as they were when first used, since a query may be compiled before they are narrowed."""

    _is_narrowing = True
    _first_used: NodeSet | None = None

    def __init__(self, navigator: FlatNavigator, shape: Shape, items: tuple[str, ...], label: str, path: XPath) -> None:
        super().__init__(navigator, shape, items, label, path)
        self._is_narrowing = False

    def __copy__(self) -> Self:
        self.widest_units()
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def widest_units(self) -> NodeSet:
        self._first_used = self._first_used or self._units
        return self._first_used

    @property
    def units(self) -> NodeSet:
        if not self._is_narrowing:
            self.widest_units()
        return self._units

    @units.setter
    def units(self, units: NodeSet) -> None:
        self._units = units

    def descend(self, path: XPath) -> None:
        self._narrow(super().descend, path)

    def keep(self, condition: XPath) -> None:
        self._narrow(super().keep, condition)

    def _narrow(self, narrow: Callable[[XPath], None], path: XPath) -> None:
        outside, self._is_narrowing = self._is_narrowing, True
        narrow(path)
        self._is_narrowing = outside
