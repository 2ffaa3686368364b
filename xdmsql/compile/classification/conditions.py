"""Tests of one parameter, and their SQL."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache

from xdmsql.compile.units.fields import Field, cleaned
from xdmsql.compile.units.typed_parameters import (
    DATE,
    INTEGER,
    REAL,
    STRING,
    WHOLE_FLOATS,
    Parameter,
    as_decimal,
    typed,
)
from xdmsql.compile.xpath.scalars import Text, trimmed
from xdmsql.steps import Sql, array_text, identifier, joined, literal, sql

_OPPOSITES = {"in": "not in", "<=": ">", "<": ">=", "missing": "present"}
_OPPOSITES |= {other: one for one, other in _OPPOSITES.items()}
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MOST_LITERALS = 100  # in a list; one array constant takes the server far less memory

# A float stands for its shortest decimal: 0.3, and not the binary fraction that is nearest to that.
Number = float | Decimal
Value = str | Number


@dataclass(frozen=True)
class Condition:
    """A test of one parameter against constants, or of whether it is missing."""

    parameter: Parameter
    op: str  # in, not in, <=, <, >, >=, missing or present
    values: tuple[Value, ...] = ()  # as `Parameter.field` has them
    or_missing: bool = False  # whether a missing value passes a comparison
    saw_missing: bool = False  # whether that was learned from missing values, and so is worth telling

    def opposite(self) -> "Condition":
        return replace(self, op=_OPPOSITES[self.op], or_missing=bool(self.values) and not self.or_missing)

    @property
    def passes_missing(self) -> bool:
        return self.or_missing or self.op == "missing"


def decimal_of(number: Value) -> Decimal:
    return Decimal(str(number))


def date_text(seconds: Number) -> str:
    """Write seconds since 1970 as an ISO date or time in UTC."""
    return (EPOCH + timedelta(seconds=float(seconds))).replace(tzinfo=None).isoformat().removesuffix("T00:00:00")


def on_field(condition: Condition, value: Sql) -> Sql:
    """Write a condition on a parameter's field. It may be null in place of false."""
    # Without a type, the constants take the field's: float8, numeric or text.
    texts = list(map(str, condition.values))
    if len(texts) <= _MOST_LITERALS:
        return _compared(condition, value, joined(", ", map(literal, texts)))
    test = "{value} = ANY ({texts})" if condition.op == "in" else "{value} <> ALL ({texts})"
    return _or_missing(condition, sql(test, value=value, texts=array_text(texts)))


def on_parameter(condition: Condition, parameter: Parameter) -> Sql:
    """Write a condition like `on_field`, but spare most units the trimming, which costs ten comparisons."""
    test = on_field(condition, parameter.field)
    if not parameter.common:
        return test
    is_listing = condition.op in ("in", "missing")
    sides: dict[bool, list[str]] = {}  # that of the commonest category first
    for text in parameter.common:
        sides.setdefault((text in condition.values) == is_listing, []).append(text)
    known = (_branch(parameter.untrimmed, tuple(texts), holds) for holds, texts in sides.items())
    return sql("CASE {known} ELSE {test} END", known=joined(" ", known), test=test)


@lru_cache(1000)  # a tree has each many times
def _branch(value: Sql, texts: tuple[str, ...], holds: bool) -> Sql:
    return sql("WHEN {value} = ANY ({texts}) THEN {holds}", value=value, texts=array_text(texts), holds=holds)


def on_column(condition: Condition) -> Sql:
    """Write a condition on the column of the user's own table."""
    parameter = condition.parameter
    value, tells_missing = identifier(parameter.column), condition.or_missing or condition.op != "in"
    value = sql("{value}::numeric", value=value) if parameter.decimal else value
    text = sql("{value}::text", value=value)
    if parameter.parsed:
        held = Field("", text, is_trimmed=False)
        read = as_decimal(held) if parameter.type in (INTEGER, REAL) else typed(held, parameter.type)
        return on_field(condition, sql("({value})", value=read))
    if parameter.type == STRING and not parameter.native:
        value = cleaned(text) if tells_missing else trimmed(Text(text))
    elif parameter.type == REAL and (condition.or_missing or condition.op not in ("<=", "<", "in")):
        value = sql("nullif({value}, 'NaN'::numeric)", value=value)  # which PostgreSQL holds to be the greatest

    def constant(given: Value) -> Sql:
        if isinstance(given, str):
            return literal(given)
        if parameter.type == DATE:
            # Without a type, it takes the column's, and the zone counts only where that has one.
            return literal((EPOCH + timedelta(seconds=float(given))).isoformat(" "))
        return literal(int(given) if -WHOLE_FLOATS < given < WHOLE_FLOATS and not given % 1 else given)

    return _compared(condition, value, joined(", ", map(constant, condition.values)))


def _compared(condition: Condition, value: Sql, constants: Sql) -> Sql:
    if not condition.values:
        return sql("{value} IS NULL" if condition.op == "missing" else "{value} IS NOT NULL", value=value)
    test = f"{{value}} {condition.op.upper()} " + ("({constants})" if condition.op.endswith("in") else "{constants}")
    return _or_missing(condition, sql(test, value=value, constants=constants))


def _or_missing(condition: Condition, test: Sql) -> Sql:
    return sql("({test}) IS NOT FALSE", test=test) if condition.or_missing else test
