"""XPath's strings, numbers and truth values in SQL, and the conversions between them."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal

from xdmsql.language.xpath import UTC
from xdmsql.readers.type_inference import CURRENCY, MINUS, SPACE
from xdmsql.schema.layout import FLOAT, INTEGER_TYPES, Column
from xdmsql.steps import Sql, joined, literal, sql

WHITE_SPACE = Sql(r"E' \t\r\n'")

_SPACE = r"[ \t\r\n]*"
_DIGITS = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)"
NUMBER_PATTERN = rf"^{_SPACE}{_DIGITS}([eE][-+]?[0-9][0-9]?)?{_SPACE}$"
_EXTREME_NUMBER = rf"^{_SPACE}{_DIGITS}([eE][-+]?[0-9]{{1,4}})?{_SPACE}$"
_SIGN = f"[-+{MINUS}]?"
_UNIT = f"({CURRENCY}|%)"
# Numbers as people type them. Where nothing in the value says otherwise, the decimal sign is XML's own, the point.
_TYPED_WITH_POINT = (
    rf"{_SIGN}[1-9][0-9]{{0,2}}(,[0-9]{{3}})+(\.[0-9]+)?"
    rf"|(?=.*({CURRENCY}|%|\..*\)))(?!.*[0-9][.,][0-9]{{3}}{SPACE}€)(?=[^()]*$|[^()]*\([^()]*\){_SPACE}$)"
    rf"\(?{_SIGN}(({CURRENCY}) *\(?{_SIGN})?([0-9]{{1,3}}(,[0-9]{{3}})+|[0-9]+)(\.[0-9]+)?({SPACE}{_UNIT})?\)?"
)
_TYPED_WITH_COMMA = (
    rf"(?=.*({CURRENCY}|%|\.)){_SIGN}(({CURRENCY}) *)?([0-9]{{1,3}}([. \u00a0][0-9]{{3}})+|[0-9]+),[0-9][0-9]?"
    rf"({SPACE}{_UNIT})?"
)
TYPED_NUMBER = rf"^{_SPACE}({_TYPED_WITH_POINT}|{_TYPED_WITH_COMMA}){_SPACE}$"
_NUMBER_FORMS = {
    "plain": literal(NUMBER_PATTERN),
    "extreme": literal(_EXTREME_NUMBER),
    "typed": literal(TYPED_NUMBER),
}
_AMOUNT = """
    (CASE WHEN {text} ~ '[-(\u2212]' THEN -1 ELSE 1 END * CASE WHEN strpos({text}, '%') > 0 THEN 0.01 ELSE 1 END
     * ('0' || translate(regexp_replace({text}, '[^0-9' || {sign} || ']', '', 'g'), ',', '.'))::numeric)
    """
_DECIMAL_SIGN = "CASE WHEN {text} ~ ',[0-9][0-9]?([^0-9]|$)' THEN ',' ELSE '.' END"
_TYPED_AMOUNT = _AMOUNT.replace("{sign}", _DECIMAL_SIGN)
_CLOCK = r"([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]{1,9})?)?"
_DAY = (
    r"[1-9][0-9]{3}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
    r"|([1-9][0-9](0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00)-02-29"
)
_MAIL_DAY = (  # as in e-mail and RSS
    r"((Mon|Tue|Wed|Thu|Fri|Sat|Sun), )?(((0?[1-9]|1[0-9]|2[0-8]) Feb|(0?[1-9]|[12][0-9]|30) (Apr|Jun|Sep|Nov)"
    r"|(0?[1-9]|[12][0-9]|3[01]) (Jan|Mar|May|Jul|Aug|Oct|Dec)) [12][0-9]{3}|29 Feb 20([02468][048]|[13579][26]))"
)
_OFFSET = r" ?(Z|UTC|GMT|[-+](0[0-9]|1[0-4])(:?[0-5][0-9])?)"
# Exact, because a cast of anything else would fail the whole step.
MOMENT_PATTERNS = {
    "timestamptz": rf"^{_SPACE}(({_DAY})([T ]{_CLOCK}({_OFFSET})?)?|{_MAIL_DAY} {_CLOCK}{_OFFSET}){_SPACE}$",
    "time": rf"^{_SPACE}{_CLOCK}{_SPACE}$",
}
_WITH_OFFSET = rf":[0-9.]+{_OFFSET}{_SPACE}$"  # of a text that is a moment
LOCAL_TYPES = ("date", "timestamp")
MOMENT_TYPES = (*LOCAL_TYPES, "timestamptz")
_CHEAP_LENGTH = 130
_FLOAT_DIGITS = 15  # decimals with no more than these are different floats


@dataclass(frozen=True)
class Text:
    """An XPath string, which is never null. A column knows more of itself than its text, which saves parsing."""

    sql: Sql
    constant: str | None = None
    trimmed: bool = False
    type: str = "text"
    native: Sql | None = None  # the value as `type`
    parsed: Sql | None = None  # the same, where it has to be read back from the text
    column: Column | None = None
    is_verbatim: bool = False  # it comes from a text column, so as a key it keeps its outer white space, as in SQL

    @property
    def typed(self) -> Sql | None:
        """The value as `type`, where that says more than its text."""
        return None if self.type == "text" else self.native or self.parsed


@dataclass(frozen=True)
class Number:
    """An XPath number, as a double precision. Null stands for NaN, which PostgreSQL would find equal to itself."""

    sql: Sql
    exact: Sql | None = None  # as an integer or a numeric, unless it comes from a floating-point column
    is_short: bool = False  # it has so few digits that `sql` compares exactly
    is_quotient: bool = False  # `exact` may have been rounded by a division


@dataclass(frozen=True)
class Truth:
    """An XPath Boolean, in which null counts as false."""

    sql: Sql


Scalar = Text | Number | Truth


def constant_text(text: str) -> Text:
    return Text(sql("{text}::text", text=text), constant=text)


def constant_number(value: float, exact: Decimal | None = None) -> Number:
    approximate = sql("{number}::float8", number=repr(value))
    if not math.isfinite(value):
        return Number(approximate)
    digits = exact or Decimal(repr(value).removesuffix(".0"))
    return Number(approximate, Sql(f"({digits:f})"), is_short=len(digits.as_tuple().digits) <= _FLOAT_DIGITS)


def whole_number(count: Sql) -> Number:
    """Make a number of a count, a position or a length."""
    return Number(sql("{count}::float8", count=count), count, is_short=True)


def once(template: str, /, **parts: object) -> Sql:
    """Fill a template that repeats its parts, without repeating the costly ones."""
    costly = {
        name: part
        for name, part in parts.items()
        if isinstance(part, Sql)
        and template.count(f"{{{name}}}") > 1
        and (len(part.code) > _CHEAP_LENGTH or "SELECT" in part.code)
    }
    body = sql(template, **parts | {name: Sql(f"once.{name}") for name in costly})
    if not costly:
        return body
    values = joined(", ", (sql("{part} AS {name}", part=part, name=Sql(name)) for name, part in costly.items()))
    return sql("(SELECT {body} FROM (SELECT {values} OFFSET 0) once)", body=body, values=values)


def trimmed(text: Text) -> Sql:
    return text.sql if text.trimmed else sql("btrim({text}, {white})", text=text.sql, white=WHITE_SPACE)


def as_key(text: Text) -> Sql:
    """Give the text by which groups and units are told apart, or null if it is blank. Only XML's keys are trimmed."""
    if not text.is_verbatim:
        return sql("nullif({text}, '')", text=trimmed(text))
    # A text that starts with no white space is spared the trimming.
    template = "CASE WHEN ascii({text}) > 32 OR btrim({text}, {white}) <> '' THEN {text} END"
    return once(template, text=text.sql, white=WHITE_SPACE)


def to_text(value: Scalar) -> Text:
    match value:
        case Number(exact=Sql() as exact, is_short=False, is_quotient=False):
            return Text(sql("coalesce(trim_scale(({exact})::numeric)::text, 'NaN')", exact=exact), trimmed=True)
        case Number(number):
            # By way of numeric, which writes no exponent.
            return Text(sql("coalesce(({number})::text::numeric::text, 'NaN')", number=number), trimmed=True)
        case Truth(truth):
            return Text(sql("(({truth}) IS TRUE)::text", truth=truth), trimmed=True)
    return value


def to_number(value: Scalar) -> Number:
    match value:
        case Truth(truth):
            return whole_number(sql("(({truth}) IS TRUE)::integer", truth=truth))
        case Text(type=kind, typed=Sql() as typed) if kind in INTEGER_TYPES:
            return Number(sql("{typed}::float8", typed=typed), typed, is_short=kind != "bigint")
        case Text(type="numeric", typed=Sql() as typed):
            return Number(sql("nullif({n}::float8, 'NaN')", n=typed), sql("nullif({n}, 'NaN')", n=typed))
        case Text(type=kind, typed=Sql() as typed) if kind in ("real", FLOAT):
            # A real is the decimal that it is shown as: 0.1, and not 0.10000000149.
            return Number(sql("nullif({n}::float8, 'NaN')", n=typed if kind == FLOAT else sql("{n}::text", n=typed)))
        case Text(text):
            approximate = f"""
                CASE WHEN {{text}} ~ {{plain}} AND octet_length({{text}}) < 200 THEN {{text}}::float8
                     WHEN {{text}} ~ {{extreme}} AND octet_length({{text}}) < 5000 THEN
                         CASE WHEN abs({{text}}::numeric) > 1.797e308
                              THEN sign({{text}}::numeric) * 'Infinity'::float8
                              WHEN abs({{text}}::numeric) < 1e-323 THEN 0 ELSE {{text}}::numeric::float8 END
                     WHEN octet_length({{text}}) < 200 AND {{text}} ~ {{typed}} THEN {_TYPED_AMOUNT}::float8 END
                """
            exact = f"""
                CASE WHEN {{text}} ~ {{extreme}} AND octet_length({{text}}) < 5000 THEN {{text}}::numeric
                     WHEN octet_length({{text}}) < 200 AND {{text}} ~ {{typed}} THEN {_TYPED_AMOUNT} END
                """
            return Number(once(approximate, text=text, **_NUMBER_FORMS), once(exact, text=text, **_NUMBER_FORMS))
    return value


def bare_amount(text: Sql, decimal_sign: str) -> Sql:
    """Read a number without its currency and thousands. Brackets make it negative, and 5% is 0.05."""
    return sql(_AMOUNT, text=text, sign=decimal_sign)


def to_truth(value: Scalar) -> Truth:
    match value:
        case Number(number):
            return Truth(sql("({number} <> 0)", number=number))
        case Text(text):
            return Truth(sql("({text} <> '')", text=text))
    return value


def to_moment(text: Text, kind: str, zone: Sql | None = None) -> Sql:
    """Read a text as a `timestamptz` or `time`, or as null. Without an offset it is in `zone`, or else in UTC."""
    if kind == "time":
        parse = "CASE WHEN {text} ~ {pattern} THEN {text}::time END"
        return (text.type == kind and text.typed) or once(parse, text=text.sql, pattern=MOMENT_PATTERNS[kind])
    zone = zone or zone_named(UTC)
    if text.typed and text.type in LOCAL_TYPES:
        return sql("({local}::timestamp AT TIME ZONE {zone})", local=text.typed, zone=zone)
    if text.typed and text.type == kind:
        return text.typed
    parse = """
        CASE WHEN {text} !~ {pattern} THEN NULL
             WHEN {text} ~ {offset} THEN {text}::timestamptz ELSE {text}::timestamp AT TIME ZONE {zone} END
        """
    return once(parse, text=text.sql, pattern=MOMENT_PATTERNS[kind], offset=_WITH_OFFSET, zone=zone)


def zone_named(name: str) -> Sql:
    """For AT TIME ZONE, which without the colon would read CET as an abbreviation that has no summer time."""
    return literal(f":{name}" if name.isalpha() and name != UTC else name)


def has_offset(moment: str) -> bool:
    return bool(re.search(_WITH_OFFSET, moment))


def moment_kind(constant: str) -> str | None:
    return next((kind for kind, pattern in MOMENT_PATTERNS.items() if re.match(pattern, constant)), None)


def is_number(constant: str) -> bool:
    return bool(re.match(_EXTREME_NUMBER, constant) or re.match(TYPED_NUMBER, constant))
