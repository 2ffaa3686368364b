"""The syntax tree of XPath 1.0."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from decimal import Decimal

from xdmsql.errors import Place, located

XML_NAMESPACE = "http://www.w3.org/XML/1998/namespace"
UTC = "UTC"


@dataclass(frozen=True)
class NameTest:
    local: str | None  # None for *
    uri: str | None = None  # None matches any namespace


@dataclass(frozen=True)
class KindTest:
    kind: str  # node, text, comment or processing-instruction
    target: str | None = None


ANY_NODE = KindTest("node")


@dataclass(frozen=True)
class AxisStep:
    axis: str
    test: NameTest | KindTest
    predicates: tuple[Expression, ...] = ()


ALL_DESCENDANTS = AxisStep("descendant-or-self", ANY_NODE)  # what // stands for
PARENT = AxisStep("parent", ANY_NODE)


@dataclass(frozen=True)
class Root:
    """The start of an absolute path. Binding a statement to its items fills in which ones."""

    items: tuple[str, ...] = ()


@dataclass(frozen=True)
class Path:
    start: Expression | None  # None is the context node
    steps: tuple[AxisStep, ...]


CONTEXT_NODE = Path(None, (AxisStep("self", ANY_NODE),))  # what . stands for


@dataclass(frozen=True)
class Filter:
    nodes: Expression
    predicates: tuple[Expression, ...]


@dataclass(frozen=True)
class Call:
    """A function or an operator. `or`, `and` and `|` take any number of arguments; `negate` is unary minus."""

    name: str
    arguments: tuple[Expression, ...] = ()
    zone: str = UTC  # in which a comparison takes a date or time that has no offset


@dataclass(frozen=True)
class Constant:
    value: str | float
    exact: Decimal | None = None  # of a number that has more digits than a float keeps


Expression = Root | Path | Filter | Call | Constant


@dataclass(frozen=True)
class XPath:
    """An expression, with what an error must say about it."""

    tree: Expression
    subject: str = field(default="", compare=False)  # such as: GROUPING select="ROW"
    place: Place | None = field(default=None, compare=False)

    def blamed(self) -> AbstractContextManager[None]:
        return located(self.place, self.subject)


def operands(tree: Expression) -> tuple[Expression, ...]:
    """Give the parts of an expression that are evaluated in the same context as the whole."""
    match tree:
        case Path(start) if start is not None:
            return (start,)
        case Filter(nodes):
            return (nodes,)
        case Call(_, arguments):
            return arguments
    return ()


def parts(tree: Expression) -> tuple[Expression, ...]:
    """Give an expression's operands and predicates."""
    match tree:
        case Path(_, steps):
            return (*operands(tree), *(predicate for step in steps for predicate in step.predicates))
        case Filter(nodes, predicates):
            return (nodes, *predicates)
    return operands(tree)


def walk(tree: Expression, into: Callable[[Expression], tuple[Expression, ...]] = parts) -> Iterator[Expression]:
    yield tree
    for part in into(tree):
        yield from walk(part, into)


def with_parts(tree: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """Rebuild an expression with each of its `parts` changed."""
    match tree:
        case Path(start, steps):
            changed = tuple(replace(step, predicates=tuple(map(change, step.predicates))) for step in steps)
            return Path(start and change(start), changed)
        case Filter(nodes, predicates):
            return Filter(change(nodes), tuple(map(change, predicates)))
        case Call(_, arguments):
            return replace(tree, arguments=tuple(map(change, arguments)))
    return tree


def attribute(name: str | None) -> Path:
    return Path(None, (AxisStep("attribute", NameTest(name)),))


def quoted(text: str) -> str:
    """Write an expression whose value is exactly this text. XPath has no escapes, so some texts need concat()."""
    if "'" not in text:
        return f"'{text}'"
    if '"' not in text:
        return f'"{text}"'
    return "concat('" + "', \"'\", '".join(text.split("'")) + "')"
