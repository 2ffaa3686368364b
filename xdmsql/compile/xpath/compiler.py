"""Expressions, paths and predicates, on top of a navigator's axes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile

from xdmsql.compile.xpath import comparisons, lookups, operators
from xdmsql.compile.xpath.analysis import (
    adds_up_by_start,
    gives_number,
    highest_position,
    is_absolute,
    is_positional,
    only_nearest,
    reaches_relatives,
    with_predicate,
)
from xdmsql.compile.xpath.first_few import first_few, has_first_few
from xdmsql.compile.xpath.node_set import Navigator, NeedsNodeTable, Node, NodeSet
from xdmsql.compile.xpath.scalars import (
    Number,
    Scalar,
    Text,
    Truth,
    constant_number,
    constant_text,
    once,
    to_number,
    to_text,
    to_truth,
    whole_number,
)
from xdmsql.compile.xpath.stored_axes import StoredNavigator
from xdmsql.compile.xpath.stored_node import StoredNode, deduplicated, nth, numbered, stored, union
from xdmsql.errors import InputError
from xdmsql.language.xpath import (
    ALL_DESCENDANTS,
    CONTEXT_NODE,
    PARENT,
    XML_NAMESPACE,
    AxisStep,
    Call,
    Constant,
    Expression,
    Filter,
    NameTest,
    Path,
    Root,
)
from xdmsql.schema.nodes import ROOT_PATH
from xdmsql.steps import Sql, all_of, sql

Value = NodeSet | Scalar

_BACKWARD_AXES = ("ancestor", "ancestor-or-self", "preceding", "preceding-sibling")
_OF_THE_CONTEXT = ("string", "string-length", "normalize-space", "number", "name", "local-name", "namespace-uri")
_LANGUAGE = Path(None, (AxisStep("attribute", NameTest("lang", XML_NAMESPACE)),))
_NEAREST_LANGUAGE = Path(
    None, (AxisStep("ancestor-or-self", NameTest(None), (_LANGUAGE, Constant(1.0))), *_LANGUAGE.steps)
)
_ONE = Sql("1")
_MOST_JOINS = 20


@dataclass(frozen=True)
class Focus:
    """XPath's context: the node, its position, and the number of nodes that it is among."""

    node: Node
    position: Sql = _ONE
    size: Sql = _ONE


class Compiler:
    """Compiles XPath's syntax trees to SQL."""

    def __init__(self, navigator: Navigator, items: tuple[str, ...]) -> None:
        """`items` are where an absolute path starts that names none."""
        self.navigator = navigator
        self._items = items
        self._open_comparisons = 0  # around the part that is being compiled

    def value(self, tree: Expression, focus: Focus) -> Value:
        match tree := self._from_the_top(tree, focus):
            case Constant(str(text)):
                return constant_text(text)
            case Constant(number, exact):
                return constant_number(float(number), exact)
            case Root(items):
                return self.navigator.roots(items or self._items)
            case Path(start, steps):
                return self._follow(self.nodes(start, focus) if start else NodeSet(focus.node), steps)
            case Filter(nodes, predicates):
                return self._filter(self.nodes(nodes, focus), predicates)
            case Call(name, (left, right), zone) if name in operators.COMPARISONS:
                self._open_comparisons += 1
                try:
                    comparison = self._compare(name, left, right, zone, focus)
                finally:
                    self._open_comparisons -= 1
                if not self._open_comparisons:
                    self.navigator.count_comparison(comparison)
                return Truth(comparison)
            case Call(name, arguments):
                return self._call(name, arguments or ((CONTEXT_NODE,) if name in _OF_THE_CONTEXT else ()), focus)

    def nodes(self, tree: Expression, focus: Focus) -> NodeSet:
        value = self.value(tree, focus)
        if not isinstance(value, NodeSet):
            raise InputError("has a value where nodes must stand. Write a condition as a predicate: ROW[@price > 5].")
        return value

    def truth(self, tree: Expression, focus: Focus) -> Sql:
        if isinstance(tree, Path) and (relatives := self._relatives(tree, focus)):
            return relatives.exist(tree.steps, lambda: self.nodes(only_nearest(tree), focus).exists())
        value = self.value(only_nearest(tree), focus)
        if isinstance(value, NodeSet) and self._is_boolean(value) and (held := self.navigator.text(value.node).typed):
            value = value.where(held)
        return value.exists() if isinstance(value, NodeSet) else to_truth(value).sql

    def scalar(self, tree: Expression, focus: Focus) -> Scalar:
        """Compile an expression to one value. A node-set gives the text of its first node."""
        return self._as_scalar(self.value(tree, focus))

    def _as_scalar(self, value: Value) -> Scalar:
        if not isinstance(value, NodeSet):
            return value
        text = self.navigator.text(value.node)
        native, parsed = (typed and self._first(value, typed) for typed in (text.native, text.parsed))
        first = sql("coalesce({first}, '')", first=self._first(value, text.sql))
        return replace(text, sql=first, native=native, parsed=parsed)

    def reached(self, origins: NodeSet | None, tree: Expression) -> NodeSet:
        """Find the nodes that an expression selects from any of the origins, each once. None is for absolute paths."""
        match tree:
            case Path(None, steps) if origins:
                found = self._follow(origins, steps)
            case Call("|", arguments):
                found = union(self.navigator, [self.reached(origins, part) for part in arguments], disjoint=False)
            case _ if origins is None or is_absolute(tree):
                found = self.nodes(tree, Focus(self.navigator.roots(self._items).node))
            case _:
                found = origins.then(self.nodes(tree, Focus(origins.node)), disjoint=False)
        return deduplicated(self.navigator, found)

    def kept(self, nodes: NodeSet, condition: Expression) -> NodeSet:
        """Keep the nodes that meet a condition, in which position() counts through all of them."""
        if gives_number(condition):
            raise InputError("gives a number, and must be a condition. Compare it: position() = 3, or count(a) > 0.")
        return self._filter(nodes, (condition,))

    def _follow(self, nodes: NodeSet, steps: tuple[AxisStep, ...]) -> NodeSet:
        remaining = list(steps)
        while remaining:
            step = remaining.pop(0)
            by_parent = step.axis in ("child", "attribute") and not nodes.single
            # After //, only elements have children or attributes, so the texts need not be found.
            if step == ALL_DESCENDANTS and remaining and remaining[0].axis == "child":
                step, by_parent = replace(remaining.pop(0), axis="descendant"), True
            elif step == ALL_DESCENDANTS and remaining and remaining[0].axis == "attribute":
                step = replace(step, test=NameTest(None))
            if by_parent or not any(map(is_positional, step.predicates)):
                nodes = self._filter(self.navigator.step(nodes, step), step.predicates, by_parent=by_parent)
            else:
                nodes = deduplicated(self.navigator, nodes)
                nodes = nodes.then(self._by_position(nodes.node, step), disjoint=step.axis == "self")
        return nodes

    def _by_position(self, origin: Node, step: AxisStep) -> NodeSet:
        """Take a step from one node. Where only the first or last few can pass, no others are read."""
        backwards = step.axis in _BACKWARD_AXES
        plain = tuple(takewhile(lambda predicate: not is_positional(predicate), step.predicates))
        rest = step.predicates[len(plain) :]
        from_the_end = rest[0] == Call("last")
        most = 1 if from_the_end else highest_position(rest[0])
        way = backwards != from_the_end
        if most and isinstance(self.navigator, StoredNavigator) and has_first_few(step.axis, backwards=way):
            keep = partial(self._filter, predicates=plain)
            candidates = first_few(self.navigator, stored(origin), step, most, keep, backwards=way)
        else:
            candidates = self._filter(self.navigator.step(NodeSet(origin), step), plain)
        return self._filter(candidates, rest, backwards=backwards)

    def _filter(
        self, nodes: NodeSet, predicates: tuple[Expression, ...], *, by_parent: bool = False, backwards: bool = False
    ) -> NodeSet:
        for predicate in predicates:
            if not is_positional(predicate):
                condition = self.truth(predicate, Focus(nodes.node))
                # A bare EXISTS becomes a join, and many joins take minutes to plan.
                crowded = len(nodes.conditions) + condition.code.count("EXISTS") > _MOST_JOINS
                nodes = nodes.where(sql("({condition}) IS TRUE", condition=condition) if crowded else condition)
                continue
            nodes = deduplicated(self.navigator, nodes)
            match predicate:
                case Constant(float(place)) if not by_parent and 1 <= place < 2**53 and place.is_integer():
                    nodes = nth(self.navigator, nodes, int(place), stored(nodes.node).order, backwards=backwards)
                case Call("last") if not by_parent:
                    nodes = nth(self.navigator, nodes, 1, stored(nodes.node).order, backwards=not backwards)
                case _:
                    nodes, position, size = numbered(self.navigator, nodes, by_parent=by_parent, backwards=backwards)
                    test = Call("=", (Call("position"), predicate)) if gives_number(predicate) else predicate
                    nodes = nodes.where(self.truth(test, Focus(nodes.node, position, size)))
        return nodes

    def _call(self, name: str, arguments: tuple[Expression, ...], focus: Focus) -> Value:
        if name in operators.TAKING_TRUTHS:
            return operators.apply(name, [Truth(self.truth(argument, focus)) for argument in arguments])
        match name:
            case "|":
                return union(self.navigator, [self.nodes(part, focus) for part in arguments], disjoint=False)
            case "position" | "last":
                return whole_number(focus.position if name == "position" else focus.size)
            case "count" | "sum":
                return self._total(name, arguments[0], focus)
            case "name" | "local-name" | "namespace-uri":
                return self._name(name, self.nodes(arguments[0], focus))
            case "id":
                return self._with_ids(self.value(arguments[0], focus))
            case "lang":
                actual, wanted = self.nodes(_NEAREST_LANGUAGE, focus), to_text(self.scalar(arguments[0], focus))
                test = "starts_with(lower({actual}) || '-', lower({wanted}) || '-')"
                return Truth(
                    actual.where(sql(test, actual=self.navigator.text(actual.node).sql, wanted=wanted.sql)).exists()
                )
        values = [self.value(argument, focus) for argument in arguments]
        if name in operators.ARITHMETIC:
            self._record_compared(values, (comparisons.NUMBER,))
        return operators.apply(name, [*map(self._as_scalar, values)])

    def _record_compared(self, values: Iterable[Value], readings: tuple[str, ...]) -> None:
        if not (self._open_comparisons and readings):
            return
        for nodes in (value for value in values if isinstance(value, NodeSet)):
            if not ((column := self.navigator.column(nodes.node)) and comparisons.always_reads(column, readings)):
                self.navigator.record_compared(nodes.node, readings)

    def _is_boolean(self, value: Value) -> bool:
        column = self.navigator.column(value.node) if isinstance(value, NodeSet) else None
        return column is not None and column.type.removesuffix("[]") == "boolean"

    def _compare(self, operator: str, left_tree: Expression, right_tree: Expression, zone: str, focus: Focus) -> Sql:
        left_tree, right_tree = self._from_the_top(left_tree, focus), self._from_the_top(right_tree, focus)
        if is_absolute(left_tree) or (reaches_relatives(left_tree) and not is_absolute(right_tree)):
            operator, left_tree, right_tree = operators.MIRRORED.get(operator, operator), right_tree, left_tree
        relatives = self._relatives(right_tree, focus)
        if relatives and isinstance(right_tree, Path) and isinstance(left_tree, Constant):
            return self.truth(with_predicate(right_tree, Call(operator, (left_tree, CONTEXT_NODE), zone)), focus)
        left, right = self.value(left_tree, focus), self.value(right_tree, focus)
        if isinstance(left, Truth) or isinstance(right, Truth):
            left, right = (
                Truth(side.exists()) if isinstance(side, NodeSet) and not self._is_boolean(side) else side
                for side in (left, right)
            )
        one = self.navigator.text(left.node) if isinstance(left, NodeSet) else left
        other = self.navigator.text(right.node) if isinstance(right, NodeSet) else right
        if isinstance(left, NodeSet) or isinstance(right, NodeSet):
            self._record_compared((left, right), comparisons.readings(operator, one, other))
        if not isinstance(right, NodeSet):
            condition = comparisons.compare(operator, one, other, zone=zone)
        elif is_absolute(right_tree) and not isinstance(left_tree, Constant):
            condition = lookups.compare_with_any(operator, one, to_text(other), right, zone)
        else:
            condition = plain = right.where(comparisons.compare(operator, one, other, zone=zone)).exists()
            # Siblings are looked up by their text, which equal values of two columns may not share.
            differ = isinstance(one, Text) and isinstance(other, Text) and one.typed and one.column != other.column
            if relatives and isinstance(right_tree, Path) and (right_tree.steps[0] == PARENT or not differ):
                condition = relatives.compare(operator, one, right_tree.steps, lambda: plain, zone)
        return left.where(condition).exists() if isinstance(left, NodeSet) else condition

    def _total(self, name: str, tree: Expression, focus: Focus) -> Number:
        if not (isinstance(tree, Path) and (relatives := self._relatives(tree, focus)) and adds_up_by_start(tree)):
            return self._aggregate(name, self.nodes(tree, focus))
        if tree.steps[0] == PARENT:
            return relatives.total(tree.steps, partial(self._aggregate, name))
        return relatives.running_total(tree.steps, partial(self._aggregate, name), counts=name == "count")

    def _relatives(self, tree: Expression, focus: Focus) -> lookups.Relatives | None:
        if not isinstance(self.navigator, StoredNavigator) or not reaches_relatives(self._from_the_top(tree, focus)):
            return None
        node = stored(focus.node)
        return lookups.Relatives(self.navigator, node, self._follow) if node.only_rows and node.paths else None

    def _from_the_top(self, tree: Expression, focus: Focus) -> Expression:
        """Make a path absolute whose .. or ../.. can only be the root element, so that it is followed once."""
        node, summary = focus.node, self.navigator.summary
        if not isinstance(tree, Path) or tree.start or tree.steps[:1] != (PARENT,) or ROOT_PATH in node.paths:
            return tree
        if not node.paths or (isinstance(node, StoredNode) and not node.only_rows):
            return tree
        roots = self.navigator.roots(self._items)
        tops = summary.children(roots.node.paths) & summary.containers
        above = node.paths
        for ups, _ in enumerate(takewhile(lambda step: step == PARENT, tree.steps), 1):
            above = summary.parents(above)
            if roots.single and not summary.loose and above == tops:
                return Path(Root(), (AxisStep("child", NameTest(None)), *tree.steps[ups:]))
            if ROOT_PATH in above:
                break
        return tree

    def _aggregate(self, name: str, nodes: NodeSet) -> Number:
        nodes = deduplicated(self.navigator, nodes)
        if name == "count":
            return whole_number(sql("({query})", query=nodes.select(Sql("count(*)"))))
        self._record_compared([nodes], (comparisons.NUMBER,))
        term = to_number(self.navigator.text(nodes.node))

        def total(term: Sql, kind: str) -> Sql:
            template = """
                (SELECT CASE WHEN count(*) = count(term) THEN nullif(coalesce(sum(term), 0)::{kind}, 'NaN') END
                 FROM ({terms} OFFSET 0) terms)
                """
            return sql(template, terms=nodes.select(sql("{term} AS term", term=term)), kind=Sql(kind))

        return Number(total(term.sql, "float8"), term.exact and total(term.exact, "numeric"))

    def _name(self, function: str, nodes: NodeSet) -> Text:
        part = (
            self.navigator.namespace_uri(nodes.node) if function == "namespace-uri" else self.navigator.name(nodes.node)
        )
        part = once("split_part({name}, ':', -1)", name=part) if function == "local-name" else part
        return Text(sql("coalesce({first}, '')", first=self._first(nodes, part)))

    def _with_ids(self, references: Value) -> NodeSet:
        if not isinstance(self.navigator, StoredNavigator):
            raise NeedsNodeTable
        if not isinstance(references, NodeSet):
            return lookups.with_ids(self.navigator, to_text(references).sql)
        return references.then(
            lookups.with_ids(self.navigator, self.navigator.text(references.node).sql), disjoint=False
        )

    def _first(self, nodes: NodeSet, value: Sql) -> Sql:
        """Select a value of the first node, or null if there is no node."""
        if not nodes.sources:
            return sql("CASE WHEN {present} THEN {value} END", present=all_of(nodes.conditions), value=value)
        if nodes.single:
            return sql("({query})", query=nodes.select(value))
        return sql(
            "({query} ORDER BY {order} LIMIT 1)", query=nodes.select(value), order=self.navigator.order(nodes.node)
        )
