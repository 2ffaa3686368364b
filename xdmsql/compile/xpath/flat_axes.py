"""The shortcut for tables and results: paths that stay within a row read its columns directly."""

from collections import defaultdict
from dataclasses import dataclass, replace

from xdmsql.compile import columns
from xdmsql.compile.shapes import Shape, member_parts
from xdmsql.compile.xpath.names import attribute_matches, paths_matching, tables_named
from xdmsql.compile.xpath.node_set import Compared, Navigator, NeedsNodeTable, Node, NodeSet
from xdmsql.compile.xpath.scalars import Text, constant_text
from xdmsql.language.xpath import ANY_NODE, AxisStep, NameTest
from xdmsql.schema.layout import Attachment, Column, Table
from xdmsql.schema.nodes import ROOT_PATH
from xdmsql.steps import Relation, Sql, sql


@dataclass(frozen=True)
class FlatNode(Node):
    name: str
    up: "FlatNode | None" = None
    table: Table | None = None
    row: Sql | None = None  # the alias of the row that it lies in
    value: Text | None = None
    member: Sql | None = None  # the alias of the array member that it lies in


class FlatNavigator(Navigator):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape.summary)
        self.shape = shape
        # What the compiled SQL relies on, which decides whether live tables must be copied first.
        self.columns_read: dict[str, set[str]] = defaultdict(set)
        self.needs_identity = False
        self.needs_order = False
        self.draws_rows = False  # by their primary key, or else by all their columns
        self.scans = 0

    def roots(self, items: tuple[str, ...]) -> NodeSet:
        return NodeSet(FlatNode(frozenset([ROOT_PATH]), ""))

    def step(self, nodes: NodeSet, step: AxisStep) -> NodeSet:
        node = _flat(nodes.node)
        if step.axis == "self" and step.test == ANY_NODE:
            return nodes
        if step.axis == "parent" and step.test == ANY_NODE and node.up:
            return nodes.then(NodeSet(node.up), disjoint=False)
        if not isinstance(step.test, NameTest) or not node.paths:
            raise NeedsNodeTable
        if step.axis == "attribute":
            return nodes.then(self._attribute(node, step.test), disjoint=True)
        if step.axis not in ("child", "descendant"):
            raise NeedsNodeTable
        below = self.summary.children(node.paths) if step.axis == "child" else self.summary.descendants(node.paths)
        targets = tables_named(dict(enumerate(self.shape.spots)), paths_matching(self.summary, below, step.test), step)
        if len(targets) != 1 or targets & self.summary.unopened:
            raise NeedsNodeTable
        if step.axis == "descendant" and below & self.summary.unopened and min(targets) not in self.shape.row_tables():
            raise NeedsNodeTable  # a document may have elements of that name too
        for path in sorted((targets | self.summary.ancestors(targets)) & below):
            nodes = nodes.then(self._child(_flat(nodes.node), path), disjoint=True)
        return nodes

    def text(self, node: Node) -> Text:
        if value := _flat(node).value:
            return value
        raise NeedsNodeTable

    def column(self, node: Node) -> Column | None:
        value = _flat(node).value
        return value.column if value else None

    def record_compared(self, node: Node, readings: tuple[str, ...]) -> None:
        node, row = _flat(node), Sql("source")
        if not (node.table and (column := self.column(node))):
            return
        rows, value = sql("{rows} source", rows=columns.rows_of(node.table)), columns.field(row, column.held_as)
        if node.member:
            rows, value = (
                sql("{rows}, unnest({all}) member", rows=rows, all=columns.members(row, column)),
                Sql("member"),
            )
        name = node.name if node.member else f"@{node.name}"
        self.compared[node.table.name, name, readings] = Compared(name, rows, columns.as_text(value, column), readings)

    def name(self, node: Node) -> Sql:
        return constant_text(_flat(node).name).sql

    def namespace_uri(self, node: Node) -> Sql:
        return constant_text("").sql

    def order(self, node: Node) -> Sql:
        self.needs_order = True
        return self.identity(node)

    def identity(self, node: Node) -> Sql:
        node = _flat(node)
        self.needs_identity = True
        if not node.row or not node.table:
            return Sql("0::integer")
        position = columns.field(node.row, node.table.order)
        if node.member:
            return sql("(({position}::bigint << 28) + {member}.place)", position=position, member=node.member)
        return position

    def own_row(self, node: Node) -> tuple[Sql, Sql] | None:
        node = _flat(node)
        if not (node.table and node.row):
            return None
        source = node.table.source
        is_named = (type(source) is Attachment and not source.query) or (isinstance(source, Relation) and source.name)
        return (columns.rows_of(node.table), node.row) if is_named else None

    def _child(self, parent: FlatNode, path: int) -> NodeSet:
        table, tag = self.shape.spots[path].table, self.shape.spots[path].tag
        node = FlatNode(frozenset([path]), self.summary.paths[path].name, parent, table, parent.row)
        if not table or not tag:
            return NodeSet(node)
        node = replace(node, value=None if tag.children or table.documents else Text(constant_text("").sql))
        if not node.row:
            row = self.alias("row")
            self.scans += 1
            self.columns_read.setdefault(table.name, set())
            source = sql("{rows} {row}", rows=columns.rows_of(table), row=row)
            return NodeSet(replace(node, row=row), (source,), single=False)
        if not tag.members:
            return NodeSet(node)
        column, member = self._column(table, tag.members), self.alias("member")
        source = sql(
            "unnest({members}) WITH ORDINALITY {member} (value, place)",
            members=columns.members(node.row, column),
            member=member,
        )
        value = sql("{member}.value", member=member)
        text = replace(_column_text(value, replace(column, type=column.type.removesuffix("[]"))), column=column)
        if tag.named:
            text = Text(member_parts(text.sql, tag, self.shape.layout.element_names)[1], trimmed=True)
        present = sql("{value} IS NOT NULL", value=value)
        return NodeSet(replace(node, value=text, member=member), (source,), (present,), single=False)

    def _attribute(self, element: FlatNode, test: NameTest) -> NodeSet:
        (number,) = element.paths
        path, spot = self.summary.paths[number], self.shape.spots[number]
        candidates = self.summary.attribute_holders.get(test.local, {}) if test.local else path.attributes
        names = [name for name in candidates if name in path.attributes and attribute_matches(path, name, test)]
        if len(names) != 1:
            raise NeedsNodeTable
        node = replace(element, paths=frozenset(), name=names[0], up=element)
        if not spot.table or not spot.tag or not element.row:
            return NodeSet(replace(node, value=Text(constant_text(spot.constants[node.name]).sql)))
        if element.member:
            attributes, _ = member_parts(sql("{m}.value", m=element.member), spot.tag, self.shape.layout.element_names)
            return NodeSet(replace(node, value=Text(attributes[node.name])))
        column = self._column(spot.table, spot.tag.attributes[node.name])
        value = columns.field(element.row, column.held_as)
        return NodeSet(replace(node, value=_column_text(value, column))).where(sql("{value} IS NOT NULL", value=value))

    def _column(self, table: Table, name: str) -> Column:
        self.columns_read[table.name].add(name)
        return table.column(name)


def _column_text(value: Sql, column: Column) -> Text:
    native = sql("{value}::{type}", value=value, type=Sql(column.type))
    trimmed = column.as_text or column.type not in ("text", "jsonb")
    text = columns.as_text(value, column)
    return Text(text, trimmed=trimmed, type=column.type, native=native, column=column, is_verbatim=not trimmed)


def _flat(node: Node) -> FlatNode:
    assert isinstance(node, FlatNode)
    return node
