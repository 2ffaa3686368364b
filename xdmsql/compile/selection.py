"""Units and their values: what operators see of any source."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass

from xdmsql.compile.page_ranges import PagedRows
from xdmsql.compile.shapes import Shape
from xdmsql.compile.xpath.analysis import asks_position, gives_nodes
from xdmsql.compile.xpath.compiler import Compiler, Focus, Value
from xdmsql.compile.xpath.names import check_names, local_part
from xdmsql.compile.xpath.node_set import Navigator, NodeSet
from xdmsql.compile.xpath.scalars import Text, Truth, as_key, to_text, trimmed
from xdmsql.errors import InputError
from xdmsql.language.xpath import XPath, attribute
from xdmsql.schema.layout import INTEGER_TYPES
from xdmsql.steps import Sql, Step, joined, sql


@dataclass(frozen=True)
class Values:
    """A query with one column for each path.

    Trimming text costs more than reading it, so it is left to the reader, who can do it once for each distinct value.
    """

    query: Sql
    integers: frozenset[str]  # the columns that are integers; the others are text
    verbatim: frozenset[str] = frozenset()  # the keys that keep their outer white space
    paged: PagedRows | None = None

    def value(self, column: str) -> Sql:
        """Read a column: trimmed unless it is `verbatim`, and null where the value is missing."""
        if column in self.integers:
            return Sql(column)
        return as_key(Text(Sql(column), is_verbatim=column in self.verbatim))


class Selection:
    """The units that a statement selects from its source, on which an operator compiles its paths."""

    def __init__(
        self, navigator: Navigator, shape: Shape | None, items: tuple[str, ...], label: str, source: XPath
    ) -> None:
        """Start with the nodes of `source` as units. `shape` is given if they come from one tabular item."""
        self.navigator = navigator
        self.shape = shape
        self._compiler = Compiler(navigator, items)
        self._label = label
        with source.blamed():
            check_names(source.tree, navigator.summary, frozenset(), label)
            self.units = self._compiler.reached(None, source.tree)

    def descend(self, path: XPath) -> None:
        """Make the nodes that a path selects from the units the new units."""
        with path.blamed():
            self._check(path)
            self.units = self._compiler.reached(self.units, path.tree)

    def keep(self, condition: XPath) -> None:
        """Narrow the units to those that meet a condition."""
        with condition.blamed():
            self._check(condition)
            self.units = self._compiler.kept(self.units, condition.tree)

    def attribute_names(self) -> list[str]:
        return list(dict.fromkeys(map(local_part, self.navigator.summary.attribute_names(self.units.node.paths))))

    def key_columns(self) -> list[XPath]:
        """Give the paths to the columns of the units' primary key."""
        paths = self.units.node.paths
        spot = self.shape.spots[min(paths)] if self.shape and len(paths) == 1 else None
        if not (spot and spot.table and spot.tag is spot.table.row):
            return []
        names = {column: name for name, column in spot.table.row.attributes.items()}
        key = spot.table.primary_key
        return [XPath(attribute(names[column])) for column in key] if names.keys() >= set(key) else []

    def unit_name(self) -> XPath | None:
        """Give the path to a unit's primary key or file. Units without one are numbered in document order."""
        if len(key := self.key_columns()) == 1:
            return key[0]
        locations = map(self.navigator.summary.location, self.units.node.paths)
        if all(one == "/DOCUMENTS/DOCUMENT" for one in locations) and "File" in self.attribute_names():
            return XPath(attribute("File"))
        self.navigator.order(self.units.node)  # so that live rows are numbered in their order
        return None

    def value(self, path: XPath) -> Value:
        """Compile a path for one unit."""
        with path.blamed():
            return self._compiler.value(path.tree, self._focus(path))

    def first_value(self, path: XPath) -> Sql:
        """Compile a path to its first value for one unit, as trimmed text."""
        return trimmed(self.first_text(path))

    def first_text(self, path: XPath) -> Text:
        """Compile a path to its first value for one unit, as it is written."""
        with path.blamed():
            return to_text(self._compiler.scalar(path.tree, self._focus(path)))

    def answer(self, path: XPath) -> tuple[Step, bool]:
        """Select an expression's value from the one unit, and tell whether it is a list of nodes' texts, in order."""
        with path.blamed():
            self._check(path)
            if not gives_nodes(path.tree):
                value = self._compiler.scalar(path.tree, Focus(self.units.node))
                column = sql("({truth}) IS TRUE", truth=value.sql) if isinstance(value, Truth) else value.sql
                return Step("value", "{query}", query=self.units.select(column)), False
            nodes = self._compiler.reached(self.units, path.tree)
        texts = nodes.select(self.navigator.text(nodes.node).sql)
        return Step("values", "{texts} ORDER BY {order}", texts=texts, order=self.navigator.order(nodes.node)), True

    def values(self, paths: Mapping[str, XPath | None], where: XPath | None = None) -> Values:
        """Select a row for each unit and each combination of its paths' values. None stands for the unit itself."""
        if where:
            restricted = copy(self)
            restricted.keep(where)
            return restricted.values(paths)
        rows, columns, integers = self.units, [], set()
        for name, path in paths.items():
            if path is None:
                identity = self.navigator.identity(self.units.node)
                text = Text(identity, type="bigint", native=identity)
            elif isinstance(value := self.value(path), NodeSet):
                rows, text = rows.then(value, disjoint=False), self.navigator.text(value.node)
            else:
                text = to_text(value)
            if text.native and text.type in INTEGER_TYPES:
                integers.add(name)
                column = text.native
            else:
                column = sql('({text}) COLLATE "C"', text=text.sql)
            columns.append(sql("{column} AS {name}", column=column, name=Sql(name)))
        return Values(rows.select(joined(", ", columns)), frozenset(integers))

    def _focus(self, path: XPath) -> Focus:
        self._check(path)
        if asks_position(path.tree):
            raise InputError(
                "is read for each unit alone, so position() and last() would always be 1. Use a predicate."
            )
        return Focus(self.units.node)

    def _check(self, path: XPath) -> None:
        self.navigator.start_expression()
        check_names(path.tree, self.navigator.summary, self.units.node.paths, self._label)
