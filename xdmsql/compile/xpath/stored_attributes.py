"""The attribute and namespace axes, whose nodes lie within a row of the node table."""

from collections import defaultdict
from dataclasses import replace

from xdmsql.compile.xpath.names import attribute_matches
from xdmsql.compile.xpath.node_set import Navigator, NodeSet
from xdmsql.compile.xpath.scalars import once
from xdmsql.compile.xpath.stored_node import (
    ATTRIBUTE,
    FIRST_ATTRIBUTE,
    NAMESPACE,
    NOWHERE,
    StoredNode,
    has_path,
)
from xdmsql.language.xpath import ANY_NODE, KindTest, NameTest
from xdmsql.schema.nodes import (
    ATTRIBUTE_START,
    ATTRIBUTE_VALUE,
    ELEMENT,
    Paths,
    Summary,
)
from xdmsql.steps import Sql, joined, literal, lookup, sql


def attributes(navigator: Navigator, element: StoredNode, test: NameTest | KindTest) -> NodeSet:
    holders: dict[str, set[int]] = defaultdict(set)
    everywhere = True  # no path has one of these names under another namespace
    if isinstance(test, NameTest) and test.local and test.uri is None:
        for written, paths in navigator.summary.attribute_holders.get(test.local, {}).items():
            if own := paths & element.paths:
                holders[written] = own
    else:
        for number in element.paths:
            path = navigator.summary.paths[number]
            for written in path.attributes:
                if attribute_matches(path, written, test):
                    holders[written].add(number)
                elif isinstance(test, NameTest) and test.uri is not None:
                    everywhere = False
    if not holders:
        return NOWHERE
    if len(holders) == 1 and everywhere:
        return attribute(element, *holders)
    pair = navigator.alias("pair")
    source = sql(
        "unnest(string_to_array(substr({attributes}, 2), {start})) {pair}",
        attributes=element.attributes,
        start=ATTRIBUTE_START,
        pair=pair,
    )
    name, value = (sql("split_part({p}, {mark}, {n})", p=pair, mark=ATTRIBUTE_VALUE, n=n) for n in (1, 2))
    marker = sql("({start} || {name} || {end})", start=ATTRIBUTE_START, name=name, end=ATTRIBUTE_VALUE)
    nodes = NodeSet(_attribute_node(element, name, value, marker), (source,), single=False)
    if test in (ANY_NODE, NameTest(None)):
        return nodes
    either = (
        sql("{name} = {wanted} AND {on}", name=name, wanted=wanted, on=has_path(element.path, frozenset(paths)))
        for wanted, paths in holders.items()
    )
    return nodes.where(sql("({either})", either=joined(" OR ", either)))


def attribute(element: StoredNode, name: str) -> NodeSet:
    marker = literal(f"{ATTRIBUTE_START}{name}{ATTRIBUTE_VALUE}")
    parts = {"attributes": element.attributes, "marker": marker, "start": ATTRIBUTE_START}
    value = once("split_part(split_part({attributes}, {marker}, 2), {start}, 1)", **parts)
    node = _attribute_node(element, sql("{name}::text", name=name), value, marker)
    return NodeSet(replace(node, attribute=name)).where(sql("strpos({attributes}, {marker}) > 0", **parts))


def _attribute_node(element: StoredNode, name: Sql, value: Sql, marker: Sql) -> StoredNode:
    sub = sql("({first} + strpos({all}, {marker}))", first=FIRST_ATTRIBUTE, all=element.attributes, marker=marker)
    return _part_of(element, ATTRIBUTE, name, value, sub)


def namespaces(navigator: Navigator, element: StoredNode, test: NameTest | KindTest) -> NodeSet:
    if test != ANY_NODE and (isinstance(test, KindTest) or test.uri is not None):
        return NOWHERE
    scope = navigator.alias("scope")
    source = sql(
        "jsonb_each_text({scopes} -> {path}::text) WITH ORDINALITY {scope}",
        scopes=scopes(navigator.summary, element.paths),
        path=element.path,
        scope=scope,
    )
    prefix, uri, sub = (Sql(f"{scope.code}.{column}") for column in ("key", "value", "ordinality::integer"))
    nodes = NodeSet(_part_of(element, NAMESPACE, prefix, uri, sub), (source,), single=False)
    local = test.local if isinstance(test, NameTest) else None
    return nodes.where(sql("{prefix} = {local}", prefix=prefix, local=local)) if local else nodes


def scopes(summary: Summary, paths: Paths) -> Sql:
    return lookup({str(path): summary.paths[path].scope for path in paths & summary.of_kind(ELEMENT)})


def _part_of(element: StoredNode, kind: str, name: Sql, value: Sql, sub: Sql) -> StoredNode:
    tag = element.id
    return StoredNode(
        frozenset(), frozenset([kind]), tag, tag, tag, element.path, value, sub=sub, name=name, owners=element.paths
    )
