"""Tests of one parameter, and their SQL."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from decimal import MAX_PREC, Decimal, localcontext
from functools import lru_cache
from math import inf, nextafter

from xdmsql.compile.fields import Field
from xdmsql.compile.parameters import DATE, REAL, STRING, Parameter, typed
from xdmsql.compile.xpath.scalars import Text, trimmed
from xdmsql.steps import Sql, identifier, joined, literal, sql

_OPPOSITES = {"in": "not in", "<=": ">", "<": ">=", "missing": "present"}
_OPPOSITES |= {other: one for one, other in _OPPOSITES.items()}
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Condition:
    parameter: Parameter
    op: str  # in, not in, <=, <, >, >=, missing or present
    values: tuple[str | float, ...] = ()  # as `Parameter.field` has them
    or_missing: bool = False  # whether a missing value passes a comparison
    saw_missing: bool = False  # whether that was learned from missing values, and so is worth telling

    def opposite(self) -> "Condition":
        return replace(self, op=_OPPOSITES[self.op], or_missing=bool(self.values) and not self.or_missing)

    @property
    def passes_missing(self) -> bool:
        return self.or_missing or self.op == "missing"


def date_text(seconds: float) -> str:
    """ISO, in UTC."""
    return (EPOCH + timedelta(seconds=seconds)).replace(tzinfo=None).isoformat().removesuffix("T00:00:00")


def on_field(condition: Condition, value: Sql) -> Sql:
    """For a parameter's field. It may be null in place of false."""
    constants = (sql("{v}::float8", v=repr(v)) if isinstance(v, float) else literal(v) for v in condition.values)
    return _compared(condition, value, joined(", ", constants))


def on_parameter(condition: Condition, parameter: Parameter) -> Sql:
    """As `on_field`, but spares most units the trimming or cast, which costs ten times as much as a comparison."""
    if parameter.has_numeric and condition.op[0] in "<>":
        return _on_numeric(condition, parameter.numeric)
    test = on_field(condition, parameter.field)
    if not parameter.common:
        return test
    is_listing = condition.op in ("in", "missing")
    known = (_branch(text, (text in condition.values) == is_listing) for text in parameter.common)
    return sql("CASE {text} {known} ELSE {test} END", text=parameter.untrimmed, known=joined(" ", known), test=test)


@lru_cache(1000)  # a tree has each many times
def _branch(text: str, holds: bool) -> Sql:
    return sql("WHEN {text} THEN {holds}", text=text, holds=holds)


def on_column(condition: Condition) -> Sql:
    """For the user's own table."""
    parameter = condition.parameter
    value, tells_missing = identifier(parameter.column), condition.or_missing or condition.op != "in"
    value = sql("{value}::numeric", value=value) if parameter.decimal else value
    text = sql("{value}::text", value=value)
    if parameter.parsed:
        return on_field(condition, sql("({value})", value=typed(Field("", text, is_trimmed=False), parameter.type)))
    if parameter.type == STRING and not parameter.native:
        value = Field("", text, is_trimmed=False).clean if tells_missing else trimmed(Text(text))
    elif parameter.type == REAL and (condition.or_missing or condition.op not in ("<=", "<", "in")):
        value = sql("nullif({value}::float8, 'NaN')", value=value)  # which PostgreSQL holds to be the greatest

    def constant(given: str | float) -> Sql:
        if isinstance(given, str):
            return literal(given)
        if parameter.type == DATE:
            # Without a type, it takes the column's, and the zone counts only where that has one.
            return literal((EPOCH + timedelta(seconds=given)).isoformat(" "))
        return literal(int(given) if given.is_integer() and abs(given) < 2**53 else given)

    return _compared(condition, value, joined(", ", map(constant, condition.values)))


def _on_numeric(condition: Condition, value: Sql) -> Sql:
    """The bound moves to where rounding to a float8 changes the answer: halfway to the next one."""
    bound = float(condition.values[0])
    neighbour = nextafter(bound, inf if condition.op in ("<=", ">") else -inf)
    with localcontext(prec=MAX_PREC):
        halfway = (Decimal(bound) + Decimal(neighbour)) * Decimal("0.5")
    passes = (float(halfway) == bound) == condition.op.endswith("=")
    moved = replace(condition, op=condition.op[0] + "=" * passes)
    return _compared(moved, value, sql("{halfway}::numeric", halfway=str(halfway)))


def _compared(condition: Condition, value: Sql, constants: Sql) -> Sql:
    if not condition.values:
        return sql("{value} IS NULL" if condition.op == "missing" else "{value} IS NOT NULL", value=value)
    test = f"{{value}} {condition.op.upper()} " + ("({constants})" if condition.op.endswith("in") else "{constants}")
    return sql(f"({test}) IS NOT FALSE" if condition.or_missing else test, value=value, constants=constants)
