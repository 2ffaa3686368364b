"""How two values compare: as in XPath, but trimmed, with exact numbers, and by the types of columns."""

import json
from collections.abc import Callable, Collection
from contextlib import suppress
from uuid import UUID

from xdmsql.compile import columns
from xdmsql.compile.xpath.operators import EQUALITIES
from xdmsql.compile.xpath.scalars import (
    LOCAL_TYPES,
    MOMENT_PATTERNS,
    MOMENT_TYPES,
    Number,
    Scalar,
    Text,
    Truth,
    has_offset,
    is_number,
    moment_kind,
    to_moment,
    to_number,
    to_truth,
    trimmed,
    zone_named,
)
from xdmsql.errors import InputError
from xdmsql.language.xpath import UTC
from xdmsql.schema.layout import NUMBER_TYPES, Column
from xdmsql.steps import Sql, joined, sql

Relate = Callable[[Sql, Sql, str], Sql]  # compares two values of the named SQL type
Pair = tuple[Sql, Sql, str]  # two values, and the type that they are compared as

NUMBER = "number"
ORDERED = (NUMBER, *MOMENT_PATTERNS)  # what a text must be for an ordering to hold

_TRUTH_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0"), False),
}
_COMPARED_NATIVELY = ("boolean", "uuid", "interval", "time", "jsonb")


def compare(operator: str, left: Scalar, right: Scalar, relate: Relate | None = None, zone: str = UTC) -> Sql:
    """Compile a comparison of two values. `relate` replaces the plain comparison of the converted values.

    A date or time without an offset is taken in `zone`, where it meets one that has an offset.
    """

    def plainly(a: Sql, b: Sql, _: str) -> Sql:
        # NaN, and a text that is no date, differ from everything.
        template = "(({a} = {b}) IS NOT TRUE)" if operator == "!=" else "({a} {operator} {b})"
        return sql(template, a=a, b=b, operator=Sql(operator))

    ways = [(relate or plainly)(*pair) for pair in _pairs(operator, left, right, zone)]
    return ways[0] if len(ways) == 1 else sql("({ways})", ways=joined(" OR ", ways))


def readings(operator: str, left: Scalar, right: Scalar) -> tuple[str, ...]:
    """List what a text must be for a comparison: some of `ORDERED`, or nothing if it is taken as it is."""
    kinds = (kind for *_, kind in _pairs(operator, left, right, UTC))
    named = ({"float8": NUMBER, "numeric": NUMBER, "timestamp": "timestamptz"}.get(kind, kind) for kind in kinds)
    return tuple(kind for kind in named if kind in ORDERED)


def always_reads(column: Column, wanted: Collection[str]) -> bool:
    """Tell whether a column's type makes each of its values one of the `wanted` readings."""
    kind = column.type.removesuffix("[]")
    return (NUMBER if kind in (*NUMBER_TYPES, "boolean") else "timestamptz" if kind in MOMENT_TYPES else kind) in wanted


def _pairs(operator: str, left: Scalar, right: Scalar, zone: str) -> list[Pair]:
    """Convert two values in each way that they can be compared. The comparison holds if it does for any pair."""
    if pair := _by_column_type(operator, left, right):
        return [pair]
    if pair := _by_column_type(operator, right, left):
        return [(pair[1], pair[0], pair[2])]
    constants = [value.constant for value in (left, right) if isinstance(value, Text) and value.constant is not None]
    words = [text for text in constants if not (is_number(text) or moment_kind(text))]
    if operator not in EQUALITIES and words:
        raise InputError(
            f"orders by {words[0]!r}, which is neither a number nor an ISO date or time. "
            "Write a date like '2011-11-01', or compare with = or starts-with()."
        )
    if operator in EQUALITIES and (isinstance(left, Truth) or isinstance(right, Truth)):
        a, b = (sql("({truth} IS TRUE)", truth=to_truth(value).sql) for value in (left, right))
        return [(a, b, "boolean")]
    if not isinstance(left, Text) or not isinstance(right, Text):
        return [_as_numbers(left, right)]
    if moments := [kind for kind in map(moment_kind, constants) if kind]:
        return [_as_moments(left, right, moments[0], zone)]
    if all(one.type in MOMENT_TYPES for one in (left, right)):
        return [_as_moments(left, right, "timestamptz", zone)]
    are_numbers = [one.type in NUMBER_TYPES or is_number(one.constant or "") for one in (left, right)]
    has_number_column = any(one.type in NUMBER_TYPES for one in (left, right))
    if operator in EQUALITIES and not (has_number_column and all(are_numbers)):
        return [(trimmed(left), trimmed(right), "text")]
    if any(are_numbers):
        return [_as_numbers(left, right)]
    if any(one.type in MOMENT_TYPES for one in (left, right)):
        return [_as_moments(left, right, "timestamptz", zone)]
    return [_as_numbers(left, right), *(_as_moments(left, right, kind, zone) for kind in MOMENT_PATTERNS)]


def _as_numbers(left: Scalar, right: Scalar) -> Pair:
    a, b = to_number(left), to_number(right)
    if a.exact and b.exact and not (a.is_short and b.is_short):
        return a.exact, b.exact, "numeric"
    return a.sql, b.sql, "float8"


def _as_moments(left: Text, right: Text, kind: str, zone: str) -> Pair:
    sides = (left, right)
    local_constants = [
        one.constant
        for one in sides
        if one.constant and moment_kind(one.constant) == "timestamptz" and not has_offset(one.constant)
    ]
    if kind == "timestamptz" and all(one.type in LOCAL_TYPES or one.constant in local_constants for one in sides):
        a, b = (one.typed or sql("{text}::timestamp", text=one.sql) for one in sides)
        return a, b, "timestamp"
    place = zone_named(zone)
    if local_constants and zone != UTC:
        # With the constant's own offset for all, local times keep their order where clocks skip an hour.
        offset = "({local}::timestamp - ({local}::timestamp AT TIME ZONE {zone} AT TIME ZONE 'UTC'))"
        place = sql(offset, local=local_constants[0], zone=place)
    return to_moment(left, kind, place), to_moment(right, kind, place), kind


def _by_column_type(operator: str, value: Scalar, other: Scalar) -> Pair | None:
    """Convert two values where a column's type, and not its text, says how they compare."""
    if not isinstance(value, Text):
        return None
    if value.type == "boolean" and value.typed and not isinstance(other, Text):
        number = Number(sql("{truth}::integer::float8", truth=value.typed))
        return _as_numbers(number, other)
    if not isinstance(other, Text):
        return None
    if other.constant is None:
        is_alike = value.type == other.type and value.type in _COMPARED_NATIVELY
        # Only equalities, because these types have no max() for a lookup to take.
        is_possible = operator in EQUALITIES or value.type in ("interval", "time")
        return (
            (value.typed, other.typed, value.type) if is_alike and is_possible and value.typed and other.typed else None
        )
    if not (constant := other.constant.strip()) or not (column := value.column):
        return None
    if column.is_array and column.type != "jsonb[]" and constant.startswith("{") and constant.endswith("}"):
        raise InputError(
            f"compares the array {column.name} with {constant!r}, but its members compare one by one. "
            f"Test each, like {column.name} = 'a' and {column.name} = 'b'."
        )
    if column.equality and operator in EQUALITIES:
        return columns.comparable(trimmed(value), column), columns.comparable(trimmed(other), column), "text"
    if value.typed and (spelled := _as_constant_of(value.type, constant, column.name, operator)):
        return value.typed, sql("{constant}::{type}", constant=spelled, type=Sql(value.type)), value.type
    return None


def _as_constant_of(kind: str, constant: str, column: str, operator: str) -> str | None:
    """Spell a constant as PostgreSQL reads a type, or give None where the usual rules apply."""
    if kind == "boolean" and constant.lower() in _TRUTH_WORDS:
        return str(_TRUTH_WORDS[constant.lower()])
    if kind == "interval" or (kind in MOMENT_TYPES and constant.lower() in ("infinity", "-infinity")):
        return constant
    with suppress(ValueError):
        if kind == "uuid":
            return str(UUID(constant))
        if kind == "jsonb" and operator in EQUALITIES:
            json.loads(constant, parse_constant=int)  # int refuses NaN, as jsonb does
            return constant
    if kind in (*MOMENT_TYPES, "time") and operator in EQUALITIES and not moment_kind(constant):
        raise InputError(
            f"compares {column} with {constant!r}, which is no ISO date or time. "
            "Write it like '2011-11-01', '2011-11-01T09:30' or '09:30', or use starts-with()."
        )
    return None
