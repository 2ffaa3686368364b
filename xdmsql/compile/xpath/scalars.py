"""XPath's strings, numbers and truth values in SQL, and the conversions between them."""

import re
from dataclasses import dataclass

from xdmsql.steps import Sql, joined, sql

WHITE_SPACE = Sql(r"E' \t\r\n'")

_SPACE = r"[ \t\r\n]*"
_DIGITS = r"-?([0-9]+\.?[0-9]*|\.[0-9]+)"
NUMBER_PATTERN = rf"^{_SPACE}{_DIGITS}([eE][-+]?[0-9][0-9]?)?{_SPACE}$"
_EXTREME_NUMBER = rf"^{_SPACE}{_DIGITS}([eE][-+]?[0-9]{{1,4}})?{_SPACE}$"
_CLOCK = r"([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]{1,9})?)?"
_DAY = (
    r"[1-9][0-9]{3}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
    r"|([1-9][0-9](0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00)-02-29"
)
# Exact, because a cast of anything else would fail the whole step.
MOMENT_PATTERNS = {
    "timestamptz": rf"^{_SPACE}({_DAY})([T ]{_CLOCK}(Z|[-+](0[0-9]|1[0-4])(:?[0-5][0-9])?)?)?{_SPACE}$",
    "time": rf"^{_SPACE}{_CLOCK}{_SPACE}$",
}
_CHEAP_LENGTH = 130


@dataclass(frozen=True)
class Text:
    """Never null. A column knows more of itself than its text, which saves parsing."""

    sql: Sql
    constant: str | None = None
    trimmed: bool = False
    type: str = "text"
    native: Sql | None = None  # the value as `type`


@dataclass(frozen=True)
class Number:
    """A double precision. Null stands for NaN, which PostgreSQL would find equal to itself."""

    sql: Sql


@dataclass(frozen=True)
class Truth:
    """Null counts as false."""

    sql: Sql


Scalar = Text | Number | Truth


def constant_text(text: str) -> Text:
    return Text(sql("{text}::text", text=text), constant=text)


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


def to_text(value: Scalar) -> Text:
    match value:
        case Number(number):
            # By way of numeric, which writes no exponent.
            return Text(sql("coalesce(({number})::text::numeric::text, 'NaN')", number=number), trimmed=True)
        case Truth(truth):
            return Text(sql("(({truth}) IS TRUE)::text", truth=truth), trimmed=True)
    return value


def to_number(value: Scalar) -> Number:
    match value:
        case Truth(truth):
            return Number(sql("(({truth}) IS TRUE)::integer::float8", truth=truth))
        case Text(type="smallint" | "integer" | "bigint", native=Sql() as native):
            return Number(sql("{native}::float8", native=native))
        case Text(type="numeric" | "double precision", native=Sql() as native):
            return Number(sql("nullif({native}::float8, 'NaN')", native=native))
        case Text(text):
            parse = """
                CASE WHEN {text} ~ {plain} AND octet_length({text}) < 200 THEN {text}::float8
                     WHEN {text} ~ {extreme} AND octet_length({text}) < 5000 THEN
                         CASE WHEN abs({text}::numeric) > 1.797e308 THEN sign({text}::numeric) * 'Infinity'::float8
                              WHEN abs({text}::numeric) < 1e-323 THEN 0 ELSE {text}::numeric::float8 END END
                """
            return Number(once(parse, text=text, plain=NUMBER_PATTERN, extreme=_EXTREME_NUMBER))
    return value


def to_truth(value: Scalar) -> Truth:
    match value:
        case Number(number):
            return Truth(sql("({number} <> 0)", number=number))
        case Text(text):
            return Truth(sql("({text} <> '')", text=text))
    return value


def to_moment(text: Text, kind: str) -> Sql:
    """A `timestamptz` or a `time`, or null where the text is none."""
    if text.native and text.type in (("time",) if kind == "time" else ("date", "timestamp", "timestamptz")):
        return sql("{native}::{kind}", native=text.native, kind=Sql(kind))
    parse = "CASE WHEN {text} ~ {pattern} THEN {text}::{kind} END"
    return once(parse, text=text.sql, pattern=MOMENT_PATTERNS[kind], kind=Sql(kind))


def moment_kind(constant: str) -> str | None:
    return next((kind for kind, pattern in MOMENT_PATTERNS.items() if re.match(pattern, constant)), None)


def is_number(constant: str) -> bool:
    return bool(re.match(_EXTREME_NUMBER, constant))
