"""The first few nodes on an axis, read from an index, for a step such as following::node()[1]."""

from collections.abc import Callable
from dataclasses import replace

from xdmsql.compile.xpath.axis_conditions import TAIL
from xdmsql.compile.xpath.node_set import NodeSet
from xdmsql.compile.xpath.stored_axes import StoredNavigator
from xdmsql.compile.xpath.stored_node import ROW, TEXT, StoredNode, stored, subquery, union
from xdmsql.language.xpath import AxisStep
from xdmsql.schema.nodes import Paths
from xdmsql.steps import Sql, array, sql

_SIBLING_AXES = ("child", "following-sibling", "preceding-sibling")  # their nodes have one parent


def has_first_few(axis: str, *, backwards: bool) -> bool:
    return axis in _SIBLING_AXES or axis == ("preceding" if backwards else "following")


def first_few(
    navigator: StoredNavigator,
    context: StoredNode,
    step: AxisStep,
    most: int,
    keep: Callable[[NodeSet], NodeSet],
    *,
    backwards: bool,
) -> NodeSet:
    """Find nodes on an axis that include the first `most` of those that `keep` lets pass."""

    def first(found: NodeSet, columns: Sql, n: Sql) -> Sql:
        template = "{found} ORDER BY {n}.id {direction} LIMIT {most}"
        return sql(template, found=found.select(columns), n=n, direction=Sql("DESC" if backwards else "ASC"), most=most)

    def scan(form: str, paths: Paths, path: Sql | None = None) -> tuple[NodeSet, Sql]:
        n = navigator.alias("n")
        return navigator.scan(form, paths, context, step.axis, n, path), n

    def siblings(form: str, paths: Paths) -> NodeSet:
        """The index has siblings in order only within one path, so each path gives its own first few."""
        found, n = scan(form, paths, path := navigator.alias("path"))
        found = keep(found.where(*(context.is_one_of(ROW) if step.axis == "child" else context.is_one_of(ROW, TEXT))))
        query = sql(
            "SELECT few.* FROM unnest({paths}) {path}, LATERAL ({few}) few",
            paths=array(sorted(paths), "integer"),
            path=path,
            few=first(found, stored(found.node).columns(), n),
        )
        return subquery(navigator, query, stored(found.node), single=False)

    def by_start_tag(form: str, paths: Paths) -> NodeSet:
        found, n = scan(form, paths)
        found = keep(found)
        return subquery(navigator, first(found, stored(found.node).columns(), n), stored(found.node), single=False)

    def by_end_tag(paths: Paths) -> NodeSet:
        """No index has end tags in order. The first few by start tag bound the rest, but for ancestors."""
        (few, f), (near, n), (above, a) = (scan(TAIL, paths) for _ in range(3))
        parts = {"f": f, "n": n, "a": a, "last": context.last, "bound": navigator.alias("bound")}
        if backwards:
            edge, is_near, lowest = "min(id)", "{n}.id >= {bound}.edge", sql("{bound}.edge", **parts)
            above = above.where(sql("{a}.id < {bound}.edge", **parts))
        else:
            edge, is_near = "max(last)", "{n}.id > {last} AND {n}.id < {bound}.edge"
            few = few.where(sql("{f}.id > {last}", **parts))
            lowest = sql("CASE {sub} WHEN 0 THEN {id} ELSE {up} END", sub=context.sub, id=context.id, up=context.parent)
        tags = first(keep(few), sql("{f}.id, {f}.last", **parts), f)
        bound = sql("LATERAL (SELECT {edge} AS edge FROM ({tags}) few) {bound}", edge=Sql(edge), tags=tags, **parts)
        above = replace(above, sources=(navigator.upwards(lowest, a),))
        both = union(navigator, [near.where(sql(is_near, **parts)), above], disjoint=True)
        return keep(NodeSet(context, (bound,)).then(both, disjoint=True))

    wanted = navigator.wanted(context, step).items()
    if step.axis in _SIBLING_AXES:
        sets = [siblings(form, paths) for form, paths in wanted]
    else:
        sets = [by_end_tag(paths) if form == TAIL else by_start_tag(form, paths) for form, paths in wanted]
    return union(navigator, sets, disjoint=True)
