"""XPath's axes over a node table."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from xdmsql.compile.shapes import Shape, Spot
from xdmsql.compile.xpath.axis_conditions import CONDITIONS, passing, reachable, summary_answers
from xdmsql.compile.xpath.names import local_part, paths_matching, tables_named
from xdmsql.compile.xpath.node_set import Compared, Navigator, Node, NodeSet
from xdmsql.compile.xpath.scalars import Text
from xdmsql.compile.xpath.stored_attributes import attribute, attributes, namespaces, scopes
from xdmsql.compile.xpath.stored_node import (
    NOWHERE,
    ROW,
    TEXT,
    TEXT_SUB,
    StoredNode,
    deduplicated,
    has_path,
    nth,
    one_for_each,
    row_node,
    stored,
    union,
)
from xdmsql.errors import listed
from xdmsql.language.xpath import ANY_NODE, AxisStep, KindTest, NameTest
from xdmsql.schema.layout import Column
from xdmsql.schema.nodes import (
    COMMENT,
    INSTRUCTION,
    LAST_ID,
    ROOT_PATH,
    Paths,
    Summary,
)
from xdmsql.steps import Relation, Sql, literal, lookup, sql


@dataclass(frozen=True)
class TabularPart:
    """The nodes that stand for a tabular item."""

    shape: Shape
    nodes: Sql  # the item's own node table, with `position`
    root: int = ROOT_PATH  # what was added to the numbers of its paths


@dataclass(frozen=True)
class NodeTable:
    rows: Relation
    summary: Summary
    item_roots: Mapping[str, int] | None = None  # where it holds several items, the path of each one's root
    tabular: list[TabularPart] = field(default_factory=list)


class StoredNavigator(Navigator):
    def __init__(self, table: NodeTable) -> None:
        super().__init__(table.summary)
        self.table = table
        self._spots: dict[int, Spot] = {
            part.root + path: spot for part in table.tabular for path, spot in enumerate(part.shape.spots)
        }

    def roots(self, items: tuple[str, ...]) -> NodeSet:
        if self.table.item_roots is None:
            return self.document()
        paths = frozenset(self.table.item_roots[item] for item in items)
        return replace(self.all_of_paths(paths), single=len(paths) == 1)

    def document(self) -> NodeSet:
        """Give the node above all others."""
        root = StoredNode(frozenset([ROOT_PATH]), frozenset([ROW]), Sql("0"), literal(LAST_ID), Sql("NULL::integer"))
        return NodeSet(root, complete=True)

    def all_of_paths(self, paths: Paths) -> NodeSet:
        return replace(self.scan(ROW, paths, None, None), complete=True)

    def step(self, nodes: NodeSet, step: AxisStep) -> NodeSet:
        axis, test = step.axis, step.test
        if axis == "self":
            return self._tested(nodes, test)
        nodes = self._starting_points(nodes, step)
        context = stored(nodes.node)
        if axis in ("attribute", "namespace"):
            reach = attributes if axis == "attribute" else namespaces
            return nodes.then(reach(self, context, test), disjoint=True)
        if axis.startswith("ancestor"):
            itself = [self._tested(NodeSet(context), test)] if axis.endswith("self") else []
            return nodes.then(union(self, [*itself, self._ancestors(context, test)], disjoint=True), disjoint=False)
        wanted = self.wanted(context, step)
        if nodes.complete and summary_answers(self.summary, context, axis, wanted):
            found = union(self, [self.scan(form, paths, None, None) for form, paths in wanted.items()], disjoint=True)
            top = ROOT_PATH in context.paths and axis == "child" and isinstance(test, NameTest) and nodes.single
            return replace(found, complete=wanted.keys() == {ROW}, single=top or not wanted)
        sets = [self.scan(form, paths, context, axis) for form, paths in wanted.items()]
        if axis == "descendant-or-self" and not context.only_rows:
            sets.append(self._tested(NodeSet(context).where(sql("{sub} <> 0", sub=context.sub)), test))
        nested = bool(context.paths & self.summary.descendants(context.paths)) or not context.only_rows
        disjoint = axis == "child" or (axis.startswith("descendant") and not nested)
        return nodes.then(union(self, sets, disjoint=True), disjoint=disjoint)

    def text(self, node: Node) -> Text:
        node = stored(node)
        inner = self.summary.descendants(node.paths)
        if not inner:
            return self._column_text(node, column) if (column := self.column(node)) else Text(node.text)
        remarks = inner & self.summary.of_kind(COMMENT, INSTRUCTION)
        return Text(
            sql(
                """
                CASE WHEN {last} <= {id} + 1 THEN {text} ELSE {text} || (
                    SELECT string_agg(piece.text, '' ORDER BY piece.place)
                    FROM {rows} {n}, LATERAL (VALUES ({n}.id, {own_text}), ({n}.last, {n}.tail)) piece (place, text)
                    WHERE {n}.id > {id} AND {n}.id < {last}) END
                """,
                n=(n := self.alias("inside")),
                own_text=sql(
                    "CASE WHEN {is_remark} THEN '' ELSE {n}.text END" if remarks else "{n}.text",
                    is_remark=has_path(sql("{n}.path", n=n), remarks),
                    n=n,
                ),
                rows=self.table.rows,
                id=node.id,
                last=node.last,
                text=node.text,
            )
        )

    def name(self, node: Node) -> Sql:
        node = stored(node)
        names = {str(path): self.summary.paths[path].qualified_name for path in node.paths}
        template = "CASE WHEN {sub} = 0 THEN {names} ->> {path}::text ELSE {name} END"
        return sql(template, sub=node.sub, names=lookup(names), path=node.path, name=node.name)

    def namespace_uri(self, node: Node) -> Sql:
        node = stored(node)
        return sql(
            """
            coalesce(CASE WHEN {sub} = 0 THEN {uris} ->> {path}::text
                          WHEN strpos({name}, ':') > 0 THEN {scopes} -> {path}::text ->> split_part({name}, ':', 1)
                     END, '')
            """,
            uris=lookup({str(path): self.summary.paths[path].uri for path in node.paths}),
            scopes=scopes(self.summary, node.owners),
            sub=node.sub,
            path=node.path,
            name=node.name,
        )

    def order(self, node: Node) -> Sql:
        return stored(node).order

    def column(self, node: Node) -> Column | None:
        """Find the column that a node is a value of. Of several that compare alike, it gives one."""
        node = stored(node)
        if not self._spots or not (node.only_rows or node.attribute):
            return None
        found = [self._spots.get(path, Spot()).column(node.attribute) for path in self._holders(node)]
        return found[0] if len({column and (column.type, column.equality) for column in found}) == 1 else None

    def record_compared(self, node: Node, readings: tuple[str, ...]) -> None:
        node = stored(node)
        paths = self._holders(node) if node.attribute or node.only_rows else node.owners
        key = (paths, node.attribute, readings)
        if not paths or key in self.compared or not (node.attribute or node.kinds <= {ROW, TEXT}):
            return
        holder = row_node(Sql("node"), paths)
        rows = sql("{rows} node WHERE {on}", rows=self.table.rows, on=has_path(holder.path, paths))
        if node.attribute:
            name, text = f"@{node.attribute}", stored(attribute(holder, node.attribute).node).text
        else:
            name = listed(dict.fromkeys(self.summary.paths[path].name for path in sorted(paths)), most=3)
            text = self.text(holder).sql if node.only_rows else holder.text
        self.compared[key] = Compared(name, rows, text, readings)

    def _holders(self, node: StoredNode) -> Paths:
        """Give the paths of the elements that have the node as their attribute, or that are the node."""
        if not node.attribute:
            return node.paths
        return node.owners & self.summary.attribute_holders[local_part(node.attribute)][node.attribute]

    def _column_text(self, node: StoredNode, column: Column) -> Text:
        """Read a column's node so that it compares as in its table. The CASE keeps the cast from other nodes."""
        kind = column.type.removesuffix("[]")
        template = "CASE WHEN {on} THEN nullif({text}, '')::{type} END"
        parsed = sql(template, on=has_path(node.path, self._holders(node)), text=node.text, type=Sql(kind))
        is_verbatim = kind == "text" and not column.as_text
        return Text(node.text, type=kind, parsed=parsed, column=column, is_verbatim=is_verbatim)

    def wanted(self, context: StoredNode, step: AxisStep) -> dict[str, Paths]:
        """Give the paths of each form of node that a step can find."""
        reached = reachable(self.summary, context, step.axis)
        wanted = {form: passing(self.summary, form, paths, step.test) for form, paths in reached.items()}
        wanted[ROW] = tables_named(self._spots, wanted[ROW], step)
        return {form: paths for form, paths in wanted.items() if paths}

    def _starting_points(self, nodes: NodeSet, step: AxisStep) -> NodeSet:
        """Leave out the nodes that reach nothing new, or these axes would take quadratic time."""
        node = stored(nodes.node)
        if step.axis.endswith("sibling"):
            nodes = nodes.where(*node.is_one_of(ROW, TEXT))
            if not nodes.single:
                first = sql("{order} {way}", order=node.order, way=Sql("ASC" if "following" in step.axis else "DESC"))
                return one_for_each(self, nodes, sql("({parent})::integer", parent=node.parent), first)
        if step.axis in ("following", "preceding") and not nodes.single:
            backwards = step.axis == "preceding"
            return nth(self, nodes, 1, node.start if backwards else node.end, backwards=backwards)
        if step.axis in ("child", "attribute", "namespace"):
            nodes = nodes.where(*node.is_one_of(ROW))
        return deduplicated(self, nodes)

    def scan(
        self,
        form: str,
        paths: Paths,
        context: StoredNode | None,
        axis: str | None,
        n: Sql | None = None,
        path: Sql | None = None,
    ) -> NodeSet:
        """Read the nodes of one form on an axis. `n` is the alias to use, and `path` the one of the paths to read."""
        n = n or self.alias("n")
        node = row = row_node(n, paths)
        conditions = [sql("{own} = {path}", own=row.path, path=path) if path else has_path(row.path, paths)]
        if form != ROW:
            tag, parent = (row.id, row.id) if form == TEXT else (row.last, row.parent)
            text = sql("{n}.{column}", n=n, column=Sql(form))
            owners = paths if form == TEXT else self.summary.parents(paths)
            node = StoredNode(
                frozenset(), frozenset([TEXT]), tag, tag, parent, text=text, sub=literal(TEXT_SUB), owners=owners
            )
            conditions.append(sql("{text} <> ''", text=text))
        if context and axis:
            places = {name: getattr(context, name) for name in ("id", "last", "parent", "start", "end")}
            conditions.append(sql(CONDITIONS[axis][form], n=n, found=node.start, **places))
        source = sql("{rows} {n}", rows=self.table.rows, n=n)
        return NodeSet(node, (source,), tuple(conditions), single=axis == "parent")

    def _tested(self, nodes: NodeSet, test: NameTest | KindTest) -> NodeSet:
        node = stored(nodes.node)
        if test == ANY_NODE:
            return nodes
        if test == KindTest("text"):
            texts = replace(node, kinds=frozenset([TEXT]), paths=frozenset())
            return replace(nodes.where(*node.is_one_of(TEXT)), node=texts) if TEXT in node.kinds else NOWHERE
        paths = paths_matching(self.summary, node.paths, test)
        if not paths:
            return NOWHERE
        rows = replace(node, kinds=frozenset([ROW]), paths=paths, owners=frozenset())
        return replace(nodes.where(*node.is_one_of(ROW), has_path(node.path, paths)), node=rows)

    def upwards(self, start: Sql, n: Sql) -> Sql:
        """Give, for FROM, the row with an id and the rows above it."""
        return sql(
            """
            LATERAL (WITH RECURSIVE up AS (
                SELECT * FROM {rows} WHERE id = {start}
                UNION ALL SELECT above.* FROM up, LATERAL (SELECT * FROM {rows} WHERE id = up.parent LIMIT 1) above
            ) TABLE up) {n}
            """,
            rows=self.table.rows,
            start=start,
            n=n,
        )

    def _ancestors(self, context: StoredNode, test: NameTest | KindTest) -> NodeSet:
        n, paths = self.alias("n"), context.owners | self.summary.ancestors(context.paths | context.owners)
        above = NodeSet(row_node(n, paths), (self.upwards(context.parent, n),), single=False)
        return self._tested(above, test) if paths else NOWHERE
