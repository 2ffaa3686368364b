"""XPath over more than one element: the members of a group, or one element of the body and one of the head."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, replace

from xdmsql.compile.association.grouping.shared_paths import SELF, goes_down, shared_steps, without_steps
from xdmsql.compile.selection import Selection
from xdmsql.compile.xpath import comparisons, operators
from xdmsql.compile.xpath.analysis import gives_nodes, gives_number
from xdmsql.compile.xpath.node_set import NodeSet
from xdmsql.compile.xpath.scalars import (
    MOMENT_TYPES,
    Number,
    Scalar,
    Text,
    Truth,
    constant_number,
    constant_text,
    to_moment,
    to_number,
    to_text,
    to_truth,
    trimmed,
)
from xdmsql.errors import InputError
from xdmsql.language.xpath import AxisStep, Call, Constant, Expression, NameTest, Path, XPath, operands, walk
from xdmsql.schema.layout import NUMBER_TYPES
from xdmsql.steps import Sql, sql

_TOTALS = ("count", "sum")
_CONNECTIVES = ("and", "or", "not")
_NEEDING_NODES = ("|", "id", "lang", "name", "local-name", "namespace-uri", "position", "last", *_TOTALS)
_ARITHMETIC = ("+", "-", "*", "div", "mod", "negate")

Leaf = Callable[[Expression, str], Scalar | None]  # is told whether a "truth", a "number" or a "text" is wanted


@dataclass(frozen=True)
class CompiledCondition:
    columns: Mapping[str, Sql]  # to be read for each element
    test: Sql  # on those columns


def group_condition(selection: Selection, condition: XPath) -> CompiledCondition:
    """count() and sum() range over a group's members, and any other test holds if it does for one of them."""
    columns: dict[str, Sql] = {}

    def total(template: str, function: str, tree: Expression) -> Sql:
        name = f"tested{len(columns)}"
        if function == "number" and (nested := terms(selection, replace(condition, subject="", tree=tree))):
            columns[name] = sql(
                "({total})", total=nested[0].select(sql("sum(({term})::numeric)", term=_exact(nested[1])))
            )
        else:
            columns[name] = _exact(scalar(selection, replace(condition, subject="", tree=Call(function, (tree,)))))
        return Sql(template.format(name))

    def leaf(tree: Expression, wanted: str) -> Scalar | None:
        parts = list(walk(tree, operands))
        if isinstance(tree, Call) and tree.name in _TOTALS:
            (argument,) = tree.arguments
            function = "number" if tree.name == "sum" and not gives_nodes(argument) else tree.name
            exact = total("coalesce(sum({}::numeric), 0)", function, argument)
            return Number(sql("{exact}::float8", exact=exact), exact)
        has_totals = any(isinstance(part, Call) and part.name in _TOTALS for part in parts)
        if has_totals or (isinstance(tree, Call) and tree.name in _CONNECTIVES) or not any(map(gives_nodes, parts)):
            return None
        if wanted != "truth":
            raise InputError("mixes a total with the value of one member. Put that value in sum() or count() too.")
        return Truth(total("bool_or({})", "boolean", tree))

    return CompiledCondition(columns, _truth(condition, leaf))


def terms(selection: Selection, formula: XPath) -> tuple[NodeSet, Scalar] | None:
    """Split arithmetic such as line/@quantity * line/@price into a unit's lines and the value for one of them.

    XPath itself would take the first line's alone.
    """

    def factors(tree: Expression) -> tuple[Expression, ...]:
        return tree.arguments if isinstance(tree, Call) and tree.name in _ARITHMETIC else ()

    paths = [replace(formula, tree=part) for part in walk(formula.tree, factors) if goes_down(part)]
    if not factors(formula.tree) or not (shared := shared_steps(*paths)):
        return None
    nodes = selection.value(replace(formula, tree=Path(None, shared)))
    assert isinstance(nodes, NodeSet)
    inner = copy(selection)
    inner.units = nodes

    def leaf(tree: Expression, _: str) -> Scalar | None:
        if factors(tree):
            return None
        path = replace(formula, tree=tree)
        return scalar(inner, without_steps(path, len(shared))) if goes_down(tree) else scalar(selection, path)

    return nodes, _value(formula.tree, "number", leaf)


def pair_condition(selection: Selection, condition: XPath) -> CompiledCondition:
    """Compile a CONDITION into columns, and a test on two rows of them, `body` and `head`."""
    columns: dict[str, Sql] = {}
    names: dict[tuple[Expression, bool], str] = {}

    def leaf(tree: Expression, wanted: str) -> Scalar | None:
        if not gives_nodes(tree):
            return None
        side, path = side_path(tree)
        name = names.setdefault((path, wanted == "number"), f"compared{len(names)}")
        value = scalar(selection, replace(condition, subject="", tree=path))
        column = Sql(f"{side}.{name}")
        if wanted != "number":
            columns[name] = sql("nullif({v}, '')", v=trimmed(to_text(value)))
            return Text(column, trimmed=True, column=value.column if isinstance(value, Text) else None)
        place = _ordinal(value)
        columns[name] = _exact(place)
        return replace(place, sql=sql("{column}::float8", column=column), exact=place.exact and column)

    return CompiledCondition(columns, _truth(condition, leaf))


def cluster_columns(selection: Selection, path: XPath | None, is_ordered: bool) -> dict[str, Sql]:
    """Make `cluster`, null for an element in none, and `unordered`, with any text that is no number or time."""
    if not path:
        return {"cluster": Sql("0")}
    value = scalar(selection, path)
    text = sql("nullif({text}, '')", text=trimmed(to_text(value)))
    if not is_ordered:
        return {"cluster": text}
    place = _exact(_ordinal(value))  # a double precision would make one cluster of neighbouring nanoseconds
    unordered = sql("CASE WHEN {place} IS NULL THEN {text} END", place=place, text=text)
    is_typed = not isinstance(value, Text) or value.type in (*NUMBER_TYPES, *MOMENT_TYPES)
    return {"cluster": place, "unordered": Sql("NULL::text") if is_typed else unordered}


def side_path(tree: Expression) -> tuple[str, Path]:
    match tree:
        case Path(None, (AxisStep("child", NameTest(str(side)), ()), *rest)) if side.lower() in ("body", "head"):
            return side.lower(), Path(None, tuple(rest) or SELF)
    raise InputError("has a path that does not start with BODY/ or HEAD/. Write it like BODY/@price > HEAD/@price.")


def scalar(selection: Selection, path: XPath) -> Scalar:
    """Compile a path's value for one unit. Several nodes give the text of the first."""
    value = selection.value(path)
    if not isinstance(value, NodeSet):
        return value
    text = selection.navigator.text(value.node)
    return text if text.native and not value.sources else Text(selection.first_value(path), trimmed=True)


def _ordinal(value: Scalar) -> Number:
    """Take a number as it is, and a date or a time in days, so that these can be ordered and subtracted."""
    number = to_number(value)
    if not isinstance(value, Text) or value.type in NUMBER_TYPES:
        return number
    moment, time = (
        sql("date_part('epoch', {moment}) / 86400", moment=to_moment(value, kind)) for kind in ("timestamptz", "time")
    )
    if value.type in MOMENT_TYPES:
        return Number(moment)
    days = {"moment": moment, "time": time}
    exact = sql("coalesce({number}, round(coalesce({moment}, {time})::text::numeric, 11))", number=number.exact, **days)
    return Number(sql("coalesce({number}, {moment}, {time})", number=number.sql, **days), exact)


def _exact(value: Scalar) -> Sql:
    return (isinstance(value, Number) and value.exact) or value.sql


def _truth(condition: XPath, leaf: Leaf) -> Sql:
    with condition.blamed():
        value = _value(condition.tree, "truth", leaf)
        if isinstance(value, Number):
            raise InputError("gives a number, and must be a condition. Compare it with something.")
        return to_truth(value).sql


def _value(tree: Expression, wanted: str, leaf: Leaf) -> Scalar:
    if (found := leaf(tree, wanted)) is not None:
        return found
    match tree:
        case Constant(str(text)):
            return constant_text(text)
        case Constant(number, exact):
            return constant_number(float(number), exact)
        case Call(name, (left, right), zone) if name in operators.COMPARISONS:
            texts = [isinstance(side, Constant) and isinstance(side.value, str) for side in (left, right)]
            by_number = gives_number(left) or gives_number(right) or name not in operators.EQUALITIES
            wanted = "number" if by_number and not any(texts) else "text"
            one, other = (_value(side, wanted, leaf) for side in (left, right))
            return Truth(comparisons.compare(name, one, other, zone=zone))
        case Call(name, arguments) if name not in _NEEDING_NODES and (arguments or name in ("true", "false")):
            takes_numbers = name in operators.GIVING_NUMBERS and name != "string-length"
            wanted = "truth" if name in operators.TAKING_TRUTHS else "number" if takes_numbers else "text"
            return operators.apply(name, [_value(argument, wanted, leaf) for argument in arguments])
    raise InputError("uses a function that needs one element. Put it in a predicate.")
