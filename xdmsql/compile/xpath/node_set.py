"""A node-set as the FROM and WHERE of a query, and the one interface to the nodes of any item."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

from xdmsql.compile.xpath.scalars import Text
from xdmsql.errors import LimitError
from xdmsql.language.xpath import AxisStep
from xdmsql.schema.layout import Column
from xdmsql.schema.nodes import Paths, Summary
from xdmsql.steps import Sql, all_of, joined, sql

MAX_SCANS = 3000  # PostgreSQL's time to plan a query grows faster than their number
MAX_COMPARISON_SQL = 6_000_000  # characters, which take a backend about 200 MB


class NeedsNodeTable(Exception):
    """The expression goes beyond what a table's columns can answer."""


@dataclass(frozen=True)
class Node:
    """The node of one row of a query."""

    paths: Paths  # that it may have, where it is the root, an element, a comment or an instruction


@dataclass(frozen=True)
class NodeSet:
    """A set of nodes, as the FROM and WHERE of a query with one row for each."""

    node: Node
    sources: tuple[Sql, ...] = ()
    conditions: tuple[Sql, ...] = ()
    single: bool = True  # at most one row
    distinct: bool = True  # no node in two rows
    complete: bool = False  # every node of its paths, so that the summary can take the next step

    def where(self, *conditions: Sql) -> "NodeSet":
        return replace(self, conditions=(*self.conditions, *conditions), complete=self.complete and not conditions)

    def then(self, reached: "NodeSet", *, disjoint: bool) -> "NodeSet":
        """Join what is reached from each node. `disjoint` says that no two nodes reach the same one."""
        return NodeSet(
            reached.node,
            self.sources + reached.sources,
            self.conditions + reached.conditions,
            single=self.single and reached.single,
            distinct=reached.distinct and (self.single or (disjoint and self.distinct)),
        )

    def select(self, columns: Sql) -> Sql:
        query = "SELECT {columns} FROM {sources}" if self.sources else "SELECT {columns}"
        if self.conditions:
            query += " WHERE {conditions}"
        return sql(query, columns=columns, sources=joined(", ", self.sources), conditions=all_of(self.conditions))

    def exists(self) -> Sql:
        if self.sources:
            return sql("EXISTS ({query})", query=self.select(Sql("1")))
        return sql("({conditions})", conditions=all_of(self.conditions))


@dataclass(frozen=True)
class Compared:
    """All the values of one name in an item, which a comparison reads as numbers, dates or times."""

    name: str
    rows: Sql  # for FROM
    text: Sql
    readings: tuple[str, ...]


class Navigator(ABC):
    """Compiles axes and node properties for one way of storing nodes."""

    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        self.compared: dict[object, Compared] = {}
        self._aliases = 0
        self._last_alias = MAX_SCANS
        self._comparison_sql = 0

    def alias(self, purpose: str) -> Sql:
        self._aliases += 1
        if self._aliases > self._last_alias:
            raise _too_large(f"it needs over {MAX_SCANS:,} scans")
        return Sql(f"{purpose}{self._aliases}")

    def count_comparison(self, comparison: Sql) -> None:
        """Refuse an expression as soon as its comparisons have become too much SQL."""
        self._comparison_sql += len(comparison.code)
        if self._comparison_sql > MAX_COMPARISON_SQL:
            raise _too_large(f"its comparisons need over {MAX_COMPARISON_SQL:,} characters of SQL")

    def start_expression(self) -> None:
        """Each expression may use up to `MAX_SCANS` and `MAX_COMPARISON_SQL`."""
        self._comparison_sql = 0
        self._last_alias = self._aliases + MAX_SCANS

    @abstractmethod
    def roots(self, items: tuple[str, ...]) -> NodeSet: ...

    @abstractmethod
    def step(self, nodes: NodeSet, step: AxisStep) -> NodeSet:
        """Follow the axis and apply the node test. The caller applies the predicates."""

    @abstractmethod
    def text(self, node: Node) -> Text: ...

    @abstractmethod
    def column(self, node: Node) -> Column | None:
        """Find the column that a node is a value of, if there is one."""

    @abstractmethod
    def record_compared(self, node: Node, readings: tuple[str, ...]) -> None:
        """Add the values that the node may have to `compared`, so that those which are no such thing get counted."""

    @abstractmethod
    def name(self, node: Node) -> Sql:
        """Give a node's name, with its prefix."""

    @abstractmethod
    def namespace_uri(self, node: Node) -> Sql: ...

    @abstractmethod
    def order(self, node: Node) -> Sql:
        """Give a number that sorts nodes in document order."""

    def identity(self, node: Node) -> Sql:
        """Give a number that tells nodes apart."""
        return self.order(node)

    def own_row(self, node: Node) -> tuple[Sql, Sql] | None:
        """Give the name of the table and the alias of the row that a node lies in, where that is read directly."""
        return None


def _too_large(cause: str) -> LimitError:
    remedy = "Split it over several SELECT-DATA statements, or load long lists of values as an item."
    return LimitError(f"is too large: {cause}. {remedy}")
