"""XPath's axes over a node table."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from xdmsql.compile.shapes import Shape, Spot
from xdmsql.compile.xpath.names import paths_matching, tables_named
from xdmsql.compile.xpath.node_set import Navigator, Node, NodeSet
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
    subquery,
    union,
)
from xdmsql.language.xpath import ANY_NODE, AxisStep, KindTest, NameTest
from xdmsql.schema.nodes import (
    COMMENT,
    ELEMENT,
    INSTRUCTION,
    LAST_ID,
    ROOT_PATH,
    Paths,
    Summary,
)
from xdmsql.steps import Sql, array, literal, lookup, sql, union_all

SIBLING_AXES = ("child", "following-sibling", "preceding-sibling")  # their nodes have one parent

_TAIL = "tail"
_NONE: Paths = frozenset()
_BELOW = "{n}.id > {id} AND {n}.id < {last}"
_AT_OR_BELOW = "{n}.id >= {id} AND {n}.id < {last}"

# For each axis, which rows {n} are on it, which have their text on it, and which their tail.
_CONDITIONS = {
    "child": {ROW: "{n}.parent = {id}", TEXT: "{n}.id = {id}", _TAIL: "{n}.parent = {id}"},
    "descendant": {ROW: _BELOW, TEXT: _AT_OR_BELOW, _TAIL: _BELOW},
    "descendant-or-self": {ROW: _AT_OR_BELOW, TEXT: _AT_OR_BELOW, _TAIL: _BELOW},
    "parent": {ROW: "{n}.id = {parent}"},
    "following-sibling": {
        ROW: "{n}.parent = {parent} AND {n}.id > {last}",
        _TAIL: "{n}.parent = {parent} AND {n}.id >= {id}",
    },
    "preceding-sibling": {
        ROW: "{n}.parent = {parent} AND {n}.id < {id}",
        TEXT: "{n}.id = {parent} AND {n}.id < {id}",
        _TAIL: "{n}.parent = {parent} AND {n}.last < {id}",
    },
    "following": {ROW: "{n}.id > {last}", TEXT: "{n}.id >= {last} AND {found} > {end}", _TAIL: "{found} > {end}"},
    "preceding": {ROW: "{n}.id < {id} AND {n}.last <= {id}", TEXT: "{n}.id <= {id} AND {found} < {start}",
                  _TAIL: "{n}.id < {id} AND {found} < {start}"},
}  # fmt: skip


@dataclass(frozen=True)
class TabularPart:
    """The nodes that stand for a tabular item."""

    shape: Shape
    nodes: Sql  # the item's own node table, with `position`
    root: int = ROOT_PATH  # what was added to the numbers of its paths


@dataclass(frozen=True)
class NodeTable:
    rows: Sql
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
        """The node above all others."""
        root = StoredNode(frozenset([ROOT_PATH]), frozenset([ROW]), Sql("0"), literal(LAST_ID), Sql("NULL::integer"))
        return NodeSet(root, complete=True)

    def all_of_paths(self, paths: Paths) -> NodeSet:
        return replace(self._scan(ROW, paths, None, None), complete=True)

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
        wanted = self._wanted(context, step)
        if nodes.complete and self._summary_answers(context, axis, wanted):
            found = union(self, [self._scan(form, paths, None, None) for form, paths in wanted.items()], disjoint=True)
            top = ROOT_PATH in context.paths and axis == "child" and isinstance(test, NameTest) and nodes.single
            return replace(found, complete=wanted.keys() == {ROW}, single=top or not wanted)
        sets = [self._scan(form, paths, context, axis) for form, paths in wanted.items()]
        if axis == "descendant-or-self" and not context.only_rows:
            sets.append(self._tested(NodeSet(context).where(sql("{sub} <> 0", sub=context.sub)), test))
        nested = bool(context.paths & self.summary.descendants(context.paths)) or not context.only_rows
        disjoint = axis == "child" or (axis.startswith("descendant") and not nested)
        return nodes.then(union(self, sets, disjoint=True), disjoint=disjoint)

    def first_few(
        self, origin: Node, step: AxisStep, most: int, keep: Callable[[NodeSet], NodeSet], *, backwards: bool
    ) -> NodeSet:
        """Nodes on one of the `SIBLING_AXES` that include the first `most` of those that `keep` lets pass.

        The index has siblings in order only within one path, so each path gives its own first few.
        """
        context, sets = stored(origin), []
        kinds = context.is_one_of(ROW) if step.axis == "child" else context.is_one_of(ROW, TEXT)
        for form, paths in self._wanted(context, step).items():
            n, path = self.alias("n"), self.alias("path")
            found = keep(self._scan(form, paths, context, step.axis, n, path).where(*kinds))
            query = sql(
                """
                SELECT few.* FROM unnest({paths}) {path},
                LATERAL ({found} ORDER BY {n}.id {direction} LIMIT {most}) few
                """,
                paths=array(sorted(paths), "integer"),
                path=path,
                found=found.select(stored(found.node).columns()),
                n=n,
                direction=Sql("DESC" if backwards else "ASC"),
                most=most,
            )
            sets.append(subquery(self, query, stored(found.node), single=False))
        return union(self, sets, disjoint=True)

    def text(self, node: Node) -> Text:
        node = stored(node)
        inner = self.summary.descendants(node.paths)
        if not inner:
            return Text(node.text, type="boolean" if self._is_boolean(node) else "text")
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

    def with_ids(self, tokens: Sql) -> NodeSet:
        """The elements whose ID is one of the words of a text."""
        by_attribute = defaultdict(set)
        for number, path in enumerate(self.summary.paths):
            for name in path.attributes:
                if name == "xml:id" or [path.qualified_name, name] in self.summary.id_attributes:
                    by_attribute[name].add(number)
        if not by_attribute:
            return NOWHERE
        declared = []
        for name, paths in by_attribute.items():
            holders = self._scan(ROW, frozenset(paths), None, None)
            ids = holders.then(attribute(stored(holders.node), name), disjoint=True)
            declared.append(ids.select(sql("{n}, btrim({v})", n=stored(ids.node).id, v=stored(ids.node).text)))
        n, word = self.alias("n"), self.alias("word")
        # The map does not depend on the context, so it is built once. Of equal keys jsonb keeps the last.
        found = sql(
            "{n}.id = ((SELECT jsonb_object_agg(value, id ORDER BY id DESC) FROM ({declared}) ids (id, value))"
            " ->> {word})::integer",
            n=n,
            declared=union_all(declared),
            word=word,
        )
        sources = (
            sql(r"regexp_split_to_table({tokens}, '[ \t\r\n]+') {word}", tokens=tokens, word=word),
            sql("{rows} {n}", rows=self.table.rows, n=n),
        )
        node = row_node(n, frozenset().union(*by_attribute.values()))
        return NodeSet(node, sources, (found,), single=False, distinct=False)

    def _is_boolean(self, node: StoredNode) -> bool:
        """Whether it stands for a boolean column, which must compare as it does without a node table."""
        spots = (self._spots.get(path, Spot()) for path in node.paths | node.owners)
        types = {spot.column_type(node.attribute) for spot in spots} - {None}
        return types == {"boolean"} and (node.only_rows or bool(node.attribute))

    def _wanted(self, context: StoredNode, step: AxisStep) -> dict[str, Paths]:
        """For each form of node that the step can find, its paths."""
        reachable = self._reachable(context, step.axis)
        wanted = {form: self._passing(form, paths, step.test) for form, paths in reachable.items()}
        wanted[ROW] = tables_named(self._spots, wanted[ROW], step)
        return {form: paths for form, paths in wanted.items() if paths}

    def _starting_points(self, nodes: NodeSet, step: AxisStep) -> NodeSet:
        """Without the nodes that reach nothing new, or these axes would take quadratic time."""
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

    def _reachable(self, context: StoredNode, axis: str) -> dict[str, Paths]:
        """The paths of the rows that `_CONDITIONS` can find."""
        summary, own = self.summary, context.paths
        parents = summary.parents(own) | context.owners
        if axis == "parent":
            return {ROW: parents}
        if axis == "child":
            return {ROW: summary.children(own), TEXT: own, _TAIL: summary.children(own)}
        if axis.startswith("descendant"):
            below = summary.descendants(own)
            return {ROW: below | own if axis.endswith("self") else below, TEXT: below | own, _TAIL: below}
        if axis.endswith("sibling"):
            siblings = summary.children(parents)
            return {ROW: siblings, TEXT: parents if "preceding" in axis else _NONE, _TAIL: siblings}
        return dict.fromkeys((ROW, TEXT, _TAIL), summary.descendants(frozenset([ROOT_PATH])))

    def _passing(self, form: str, paths: Paths, test: NameTest | KindTest) -> Paths:
        if form == ROW:
            return paths_matching(self.summary, paths, test)
        if test not in (ANY_NODE, KindTest("text")):
            return _NONE
        return paths & self.summary.of_kind(ELEMENT) if form == TEXT else paths

    def _summary_answers(self, context: StoredNode, axis: str, wanted: Mapping[str, Paths]) -> bool:
        if axis.startswith("descendant") and ROOT_PATH in context.paths:
            return True
        downwards = axis == "child" or axis.startswith("descendant")
        return downwards and not any(paths & self.summary.loose for paths in wanted.values())

    def _scan(
        self,
        form: str,
        paths: Paths,
        context: StoredNode | None,
        axis: str | None,
        n: Sql | None = None,
        path: Sql | None = None,
    ) -> NodeSet:
        """`n` is the alias to use, and `path` the one of the paths to read."""
        n = n or self.alias("n")
        node = row = row_node(n, paths)
        conditions = [sql("{own} = {path}", own=row.path, path=path) if path else has_path(row.path, paths)]
        if form != ROW:
            tag, parent = (row.id, row.id) if form == TEXT else (row.last, row.parent)
            text = sql("{n}.{column}", n=n, column=Sql(form))
            owners = paths if form == TEXT else self.summary.parents(paths)
            node = StoredNode(
                _NONE, frozenset([TEXT]), tag, tag, parent, text=text, sub=literal(TEXT_SUB), owners=owners
            )
            conditions.append(sql("{text} <> ''", text=text))
        if context and axis:
            places = {name: getattr(context, name) for name in ("id", "last", "parent", "start", "end")}
            conditions.append(sql(_CONDITIONS[axis][form], n=n, found=node.start, **places))
        source = sql("{rows} {n}", rows=self.table.rows, n=n)
        return NodeSet(node, (source,), tuple(conditions), single=axis == "parent")

    def _tested(self, nodes: NodeSet, test: NameTest | KindTest) -> NodeSet:
        node = stored(nodes.node)
        if test == ANY_NODE:
            return nodes
        if test == KindTest("text"):
            texts = replace(node, kinds=frozenset([TEXT]), paths=_NONE)
            return replace(nodes.where(*node.is_one_of(TEXT)), node=texts) if TEXT in node.kinds else NOWHERE
        paths = paths_matching(self.summary, node.paths, test)
        if not paths:
            return NOWHERE
        rows = replace(node, kinds=frozenset([ROW]), paths=paths, owners=_NONE)
        return replace(nodes.where(*node.is_one_of(ROW), has_path(node.path, paths)), node=rows)

    def _ancestors(self, context: StoredNode, test: NameTest | KindTest) -> NodeSet:
        n = self.alias("n")
        source = sql(
            """
            LATERAL (WITH RECURSIVE up AS (
                SELECT * FROM {rows} WHERE id = {parent}
                UNION ALL SELECT above.* FROM up, LATERAL (SELECT * FROM {rows} WHERE id = up.parent LIMIT 1) above
            ) TABLE up) {n}
            """,
            rows=self.table.rows,
            parent=context.parent,
            n=n,
        )
        paths = context.owners | self.summary.ancestors(context.paths | context.owners)
        return self._tested(NodeSet(row_node(n, paths), (source,), single=False), test) if paths else NOWHERE
