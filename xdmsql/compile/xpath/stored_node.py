"""Every kind of node as the same columns, so that node-sets can pass through subqueries.

Attributes, namespaces and texts have no row of their own in the node table. They take the number of the tag that
they follow as `id` and `last`, and `sub` orders them after it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from xdmsql.compile.xpath.node_set import Navigator, NeedsNodeTable, Node, NodeSet
from xdmsql.schema.nodes import Paths
from xdmsql.steps import Sql, array, joined, sql, union_all

ROW, ATTRIBUTE, NAMESPACE, TEXT = "row", "attribute", "namespace", "text"
FIRST_ATTRIBUTE = 2**20
TEXT_SUB = 2**31 - 1

_COLUMNS = ("id", "last", "parent", "sub", "path", "name", "text", "attributes")
_EMPTY = Sql("''::text")
_ZERO = Sql("0")


@dataclass(frozen=True)
class StoredNode(Node):
    kinds: frozenset[str]
    id: Sql
    last: Sql
    parent: Sql
    path: Sql = _ZERO  # an attribute has its element's
    text: Sql = _EMPTY
    attributes: Sql = _EMPTY
    sub: Sql = _ZERO
    name: Sql = _EMPTY  # of an attribute or namespace
    owners: Paths = frozenset()  # the paths of its parent, where it is no row
    attribute: str | None = None  # its name, where all the nodes are attributes of one name

    @property
    def only_rows(self) -> bool:
        return self.kinds <= {ROW}

    def is_one_of(self, *kinds: str) -> tuple[Sql, ...]:
        """Give the condition that the node is of one of these kinds, or no condition if it always is."""
        if self.kinds <= set(kinds):
            return ()
        tests = {
            ROW: "= 0",
            NAMESPACE: f"BETWEEN 1 AND {FIRST_ATTRIBUTE - 1}",
            ATTRIBUTE: f"BETWEEN {FIRST_ATTRIBUTE} AND {TEXT_SUB - 1}",
            TEXT: f"= {TEXT_SUB}",
        }
        either = (sql("{sub} {test}", sub=self.sub, test=Sql(tests[kind])) for kind in kinds)
        return (sql("({either})", either=joined(" OR ", either)),)

    @property
    def start(self) -> Sql:
        return sql("(({id}::bigint << 32) + {sub})", id=self.id, sub=self.sub)

    @property
    def end(self) -> Sql:
        return sql("(({last}::bigint << 32) + {sub})", last=self.last, sub=self.sub)

    @property
    def order(self) -> Sql:
        return sql("({id})::integer", id=self.id) if self.only_rows else self.start

    def columns(self) -> Sql:
        return joined(", ", (sql("{value} AS {name}", value=getattr(self, n), name=Sql(n)) for n in _COLUMNS))

    def under(self, alias: Sql) -> "StoredNode":
        """Give this node as the columns of a subquery that selects its `columns`."""
        return replace(self, **{name: Sql(f"{alias.code}.{name}") for name in _COLUMNS})  # type: ignore[arg-type]


NOWHERE = NodeSet(StoredNode(frozenset(), frozenset(), _ZERO, _ZERO, _ZERO), conditions=(Sql("false"),))


def stored(node: Node) -> StoredNode:
    if not isinstance(node, StoredNode):
        raise NeedsNodeTable
    return node


def row_node(alias: Sql, paths: Paths) -> StoredNode:
    columns = (Sql(f"{alias.code}.{name}") for name in ("id", "last", "parent", "path", "text", "attributes"))
    return StoredNode(paths, frozenset([ROW]), *columns)  # type: ignore[arg-type]


def has_path(path: Sql, paths: Paths) -> Sql:
    if len(paths) == 1:  # only an equality lets an index give the order
        return sql("{path} = {only}", path=path, only=min(paths))
    return sql("{path} = ANY ({paths})", path=path, paths=array(sorted(paths), "integer"))


def subquery(navigator: Navigator, query: Sql, node: StoredNode, *, single: bool, distinct: bool = True) -> NodeSet:
    alias = navigator.alias("nodes")
    source = sql("LATERAL ({query}) {alias}", query=query, alias=alias)
    return NodeSet(node.under(alias), (source,), single=single, distinct=distinct)


def union(navigator: Navigator, sets: Sequence[NodeSet], *, disjoint: bool) -> NodeSet:
    sets = [nodes for nodes in sets if stored(nodes.node).kinds]
    if len(sets) < 2:
        return sets[0] if sets else NOWHERE
    members = [stored(nodes.node) for nodes in sets]
    node = replace(
        members[0],
        kinds=frozenset().union(*(member.kinds for member in members)),
        paths=frozenset().union(*(member.paths for member in members)),
        owners=frozenset().union(*(member.owners for member in members)),
        attribute=members[0].attribute if len({member.attribute for member in members}) == 1 else None,
    )
    query = union_all(nodes.select(member.columns()) for nodes, member in zip(sets, members, strict=True))
    return subquery(navigator, query, node, single=False, distinct=disjoint and all(nodes.distinct for nodes in sets))


def one_for_each(navigator: Navigator, nodes: NodeSet, key: Sql, preference: Sql) -> NodeSet:
    """Keep, of the nodes with the same key, the first by `preference`."""
    node = stored(nodes.node)
    query = sql(
        "{query} ORDER BY {key}, {preference}",
        query=nodes.select(sql("DISTINCT ON ({key}) {columns}", key=key, columns=node.columns())),
        key=key,
        preference=preference,
    )
    return subquery(navigator, query, node, single=False)


def deduplicated(navigator: Navigator, nodes: NodeSet) -> NodeSet:
    if nodes.distinct:
        return nodes
    order = stored(nodes.node).order
    return one_for_each(navigator, nodes, order, order)


def nth(navigator: Navigator, nodes: NodeSet, place: int, key: Sql, *, backwards: bool) -> NodeSet:
    node = stored(nodes.node)
    query = sql(
        "{query} ORDER BY {key} {direction} OFFSET {skipped} LIMIT 1",
        query=nodes.select(node.columns()),
        key=key,
        direction=Sql("DESC" if backwards else "ASC"),
        skipped=place - 1,
    )
    return subquery(navigator, query, node, single=True)


def numbered(navigator: Navigator, nodes: NodeSet, *, by_parent: bool, backwards: bool) -> tuple[NodeSet, Sql, Sql]:
    """Give the nodes again, with the position of each and their number."""
    node = stored(nodes.node)
    columns = sql(
        "{columns}, row_number() OVER ({among} ORDER BY {order} {direction}) AS position, "
        "count(*) OVER ({among}) AS size",
        columns=node.columns(),
        among=sql("PARTITION BY ({parent})::integer", parent=node.parent) if by_parent else Sql(""),
        order=node.order,
        direction=Sql("DESC" if backwards else "ASC"),
    )
    result = subquery(navigator, nodes.select(columns), node, single=nodes.single)
    alias = stored(result.node).id.code.removesuffix(".id")
    return result, Sql(f"{alias}.position"), Sql(f"{alias}.size")
