"""Work that every node would repeat, done once and then looked up, so that it does not take quadratic time.

None of these subqueries depends on the node at hand, so PostgreSQL runs each at most once.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

from xdmsql.compile.xpath import comparisons
from xdmsql.compile.xpath.node_set import NodeSet
from xdmsql.compile.xpath.scalars import Number, Scalar, Text, to_number, trimmed, whole_number
from xdmsql.compile.xpath.stored_attributes import attribute
from xdmsql.compile.xpath.stored_axes import StoredNavigator
from xdmsql.compile.xpath.stored_node import NOWHERE, StoredNode, row_node, stored
from xdmsql.language.xpath import PARENT, AxisStep
from xdmsql.steps import Sql, sql, union_all

LARGE_FAMILY = 200  # tags within a parent; below that, each child can afford to read its siblings

Steps = tuple[AxisStep, ...]

_WITH_ANY = {
    "=": "({a} IN ({values}))",
    "!=": "(({a} = ALL (ARRAY(SELECT DISTINCT value FROM ({values}) side LIMIT 2))) IS NOT TRUE)",
}
_RUNNING_TOTALS = """
    SELECT key, value FROM (
        SELECT key, sum(term) OVER (PARTITION BY top ORDER BY place {way} ROWS UNBOUNDED PRECEDING) AS value
        FROM ({events}) events) totals
    WHERE key IS NOT NULL AND value <> 'NaN'
    """


def compare_with_any(operator: str, left: Scalar, right: Text, nodes: NodeSet, zone: str) -> Sql:
    """Compare a value with any of some nodes that are the same in every context. `right` is their text."""
    template = _WITH_ANY.get(operator, "({a} {operator} (SELECT {extreme}(value) FROM ({values}) side))")

    def relate(a: Sql, b: Sql, _: str) -> Sql:
        values = nodes.select(sql("{b} AS value", b=b))
        return sql(template, a=a, operator=Sql(operator), extreme=_extreme(operator), values=values)

    return comparisons.compare(operator, left, right, relate, zone)


def with_ids(navigator: StoredNavigator, tokens: Sql) -> NodeSet:
    """Find the elements whose ID is one of the words of a text."""
    by_attribute = defaultdict(set)
    for number, path in enumerate(navigator.summary.paths):
        for name in path.attributes:
            if name == "xml:id" or [path.qualified_name, name] in navigator.summary.id_attributes:
                by_attribute[name].add(number)
    if not by_attribute:
        return NOWHERE
    declared = []
    for name, paths in by_attribute.items():
        holders = navigator.all_of_paths(frozenset(paths))
        ids = holders.then(attribute(stored(holders.node), name), disjoint=True)
        declared.append(ids.select(sql("{n}, btrim({v})", n=stored(ids.node).id, v=stored(ids.node).text)))
    n, word = navigator.alias("n"), navigator.alias("word")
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
        sql("{rows} {n}", rows=navigator.table.rows, n=n),
    )
    node = row_node(n, frozenset().union(*by_attribute.values()))
    return NodeSet(node, sources, (found,), single=False, distinct=False)


@dataclass(frozen=True)
class Relatives:
    """Paths from a node that start with .. or with what precedes or follows it.

    Each `plain` gives the same condition without a lookup.
    """

    navigator: StoredNavigator
    node: StoredNode
    follow: Callable[[NodeSet, Steps], NodeSet]

    def total(self, steps: Steps, aggregate: Callable[[NodeSet], Number]) -> Number:
        """Count or sum over a path that starts with the parent, once for each large parent."""
        parents = self._large_parents()
        number = aggregate(self.follow(NodeSet(parents.node), steps[1:]))
        plain = aggregate(self.follow(NodeSet(self.node), steps))

        def either(large: Sql, small: Sql, kind: str) -> Sql:
            pairs = parents.select(sql("{id} AS key, {number} AS value", id=stored(parents.node).id, number=large))
            return self._by_size(_looked_up(pairs, self.node.parent, kind), small)

        exact = number.exact and plain.exact and either(number.exact, plain.exact, "numeric")
        return replace(plain, sql=either(number.sql, plain.sql, "float8"), exact=exact)

    def running_total(self, steps: Steps, aggregate: Callable[[NodeSet], Number], *, counts: bool) -> Number:
        """Count or sum on one side of the node, in one pass over all such nodes and all that they could reach."""
        siblings, backwards = _side(steps[0])
        top, start, found = self._from_any_node(steps)
        term = whole_number(Sql("1")) if counts else to_number(self.navigator.text(found.node))
        origins = self.navigator.all_of_paths(self.node.paths)
        origin = stored(origins.node)
        origins = origins.where(self._is_child_of(self._large_parents(), origin)) if siblings else origins
        event = "{top} AS top, {place} AS place, {key}::integer AS key, coalesce(({term})::{kind}, 'NaN') AS term"
        own_top, own_place = origin.parent if siblings else top.id, origin.start if backwards else origin.end
        plain = aggregate(self.follow(NodeSet(self.node), steps)) if siblings else None

        def total(term: Sql, small: Sql | None, kind: str) -> Sql:
            place = start.end if backwards else start.start
            events = [
                found.select(sql(event, top=top.id, place=place, key=None, term=term, kind=Sql(kind))),
                origins.select(sql(event, top=own_top, place=own_place, key=origin.id, term=0, kind=Sql(kind))),
            ]
            pairs = sql(_RUNNING_TOTALS, way=Sql("ASC" if backwards else "DESC"), events=union_all(events))
            known = _looked_up(pairs, self.node.id, kind)
            return self._by_size(known, small) if small else known

        exact = term.exact and total(term.exact, plain.exact if plain else None, "numeric")
        return Number(total(term.sql, plain.sql if plain else None, "float8"), exact, is_short=counts)

    def exist(self, steps: Steps, plain: Callable[[], Sql]) -> Sql:
        if steps[0] != PARENT:
            return self._on_one_side(steps, None, plain)
        parents = self._large_parents()
        found = parents.where(self.follow(NodeSet(parents.node), steps[1:]).exists())
        return self._by_size(self._is_child_of(found, self.node), plain())

    def compare(self, operator: str, left: Scalar, steps: Steps, plain: Callable[[], Sql], zone: str) -> Sql:
        if steps[0] != PARENT and operator == "=" and isinstance(left, Text) and left.constant is None:
            return self._on_one_side(steps, trimmed(left), plain)
        if steps[0] != PARENT or operator == "!=":
            return plain()
        parents = self._large_parents()
        found = parents.then(self.follow(NodeSet(parents.node), steps[1:]), disjoint=False)

        def relate(a: Sql, b: Sql, kind: str) -> Sql:
            pairs = found.select(sql("{id} AS key, {b} AS value", id=stored(parents.node).id, b=b))
            if operator == "=":
                return sql("(({parent}, {a}) IN ({pairs}))", parent=self.node.parent, a=a, pairs=pairs)
            return _beyond(a, operator, pairs, self.node.parent, kind)

        known = comparisons.compare(operator, left, self.navigator.text(found.node), relate, zone)
        return self._by_size(known, plain())

    def _on_one_side(self, steps: Steps, text: Sql | None, plain: Callable[[], Sql]) -> Sql:
        """Test whether the path finds a node, with the text if one is given. The outermost such node decides."""
        siblings, backwards = _side(steps[0])
        top, start, found = self._from_any_node(steps)
        key, own_key = top.id, self.node.parent if siblings else top.id
        if text:
            key = sql("{key} || ' ' || {text}", key=key, text=trimmed(self.navigator.text(found.node)))
            own_key = sql("{key} || ' ' || {text}", key=own_key, text=text)
        own, operator, other = (self.node.start, ">", start.end) if backwards else (self.node.end, "<", start.start)
        pairs = found.select(sql("{key} AS key, {other} AS value", key=key, other=other))
        known = _beyond(own, operator, pairs, own_key, "bigint")
        return self._by_size(known, plain()) if siblings else known

    def _from_any_node(self, steps: Steps) -> tuple[StoredNode, StoredNode, NodeSet]:
        """Follow the steps on either side. Give the parent or document, the first node, and all that is found."""
        siblings, _ = _side(steps[0])
        tops = self._large_parents() if siblings else self.navigator.document()
        downwards = replace(steps[0], axis="child" if siblings else "descendant")
        starts = tops.then(self.follow(NodeSet(tops.node, complete=not siblings), (downwards,)), disjoint=True)
        found = starts.then(self.follow(NodeSet(starts.node), steps[1:]), disjoint=False)
        return stored(tops.node), stored(starts.node), found

    def _large_parents(self) -> NodeSet:
        parents = self.navigator.all_of_paths(self.navigator.summary.parents(self.node.paths))
        parent = stored(parents.node)
        return parents.where(sql("{last} - {id} > {size}", last=parent.last, id=parent.id, size=LARGE_FAMILY))

    def _is_child_of(self, parents: NodeSet, node: StoredNode) -> Sql:
        return sql("({parent} IN ({ids}))", parent=node.parent, ids=parents.select(stored(parents.node).id))

    def _by_size(self, large: Sql, small: Sql) -> Sql:
        is_large = self._is_child_of(self._large_parents(), self.node)
        return sql("CASE WHEN {is_large} THEN {large} ELSE {small} END", is_large=is_large, large=large, small=small)


def _side(step: AxisStep) -> tuple[bool, bool]:
    """Tell whether a step stays among siblings, and whether it goes backwards."""
    return step.axis.endswith("sibling"), step.axis.startswith("preceding")


def _extreme(operator: str) -> Sql:
    """Name the aggregate for the one of several values that an ordering holds for, if it does for any."""
    return Sql("max" if "<" in operator else "min")


def _beyond(value: Sql, operator: str, pairs: Sql, key: Sql, kind: str) -> Sql:
    """Test whether an ordering holds between a value and any value that has the key."""
    extremes = sql(
        "SELECT key, {f}(value) AS value FROM ({pairs}) pairs GROUP BY key", f=_extreme(operator), pairs=pairs
    )
    return sql("({a} {operator} {b})", a=value, operator=Sql(operator), b=_looked_up(extremes, key, kind))


def _looked_up(pairs: Sql, key: Sql, kind: str) -> Sql:
    template = "((SELECT jsonb_object_agg(key, value) FROM ({pairs}) pairs) ->> ({key})::text)::{kind}"
    return sql(template, pairs=pairs, key=key, kind=Sql(kind))
