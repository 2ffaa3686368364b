"""XPath's operators and functions on strings, numbers and truth values."""

from collections.abc import Callable, Sequence

from xdmsql.compile.xpath.scalars import (
    MOMENT_PATTERNS,
    Number,
    Scalar,
    Text,
    Truth,
    constant_text,
    is_number,
    moment_kind,
    once,
    to_moment,
    to_number,
    to_text,
    to_truth,
    trimmed,
)
from xdmsql.errors import InputError
from xdmsql.steps import Sql, joined, sql

EQUALITIES = ("=", "!=")
COMPARISONS = (*EQUALITIES, "<", "<=", ">", ">=")
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}

Relate = Callable[[Sql, Sql, str], Sql]  # compares two values of the named SQL type

_SUBSTRING = """
    CASE WHEN {first} < {beyond} AND {beyond} > 1 AND {first} <= length({a})
         THEN substr({a}, least(greatest({first}, 1), length({a}))::integer,
                     greatest(least({beyond}, length({a}) + 1) - least(greatest({first}, 1), length({a})), 0)::integer)
         ELSE '' END
    """

# The type of the result, the type of the arguments a, b and c, and the SQL.
_TEMPLATES: dict[str, tuple[Callable[[Sql], Scalar], Callable[[Scalar], Scalar], str]] = {
    "+": (Number, to_number, "nullif({a} + {b}, 'NaN')"),
    "-": (Number, to_number, "nullif({a} - {b}, 'NaN')"),
    "*": (Number, to_number, "nullif({a} * {b}, 'NaN')"),
    "div": (
        Number,
        to_number,
        "nullif(CASE WHEN {b} <> 0 THEN {a} / nullif({b}, 0) "
        "ELSE {a} * replace({b}::text, '0', 'Infinity')::float8 END, 'NaN')",  # keeps the sign of the zero
    ),
    "mod": (
        Number,
        to_number,
        "nullif(CASE WHEN abs({a}) < abs({b}) THEN {a} "
        "WHEN abs({a}) < 9e18 AND {a} = trunc({a}) AND {b} = trunc({b}) "  # a rounded quotient would lose the remainder
        "THEN mod({a}::bigint, nullif({b}, 0)::bigint) "
        "ELSE {a} - {b} * trunc({a} / nullif({b}, 0)) END, 'NaN')",
    ),
    "negate": (Number, to_number, "(- {a})"),
    "floor": (Number, to_number, "floor({a})"),
    "ceiling": (Number, to_number, "ceil({a})"),
    "round": (Number, to_number, "CASE WHEN {a} - floor({a}) < 0.5 THEN floor({a}) ELSE ceil({a}) END"),
    "number": (Number, to_number, "{a}"),
    "string-length": (Number, to_text, "length({a})::float8"),
    "true": (Truth, to_truth, "true"),
    "false": (Truth, to_truth, "false"),
    "not": (Truth, to_truth, "({a} IS NOT TRUE)"),
    "boolean": (Truth, to_truth, "{a}"),
    "starts-with": (Truth, to_text, "starts_with({a}, {b})"),
    "contains": (Truth, to_text, "(strpos({a}, {b}) > 0)"),
    "string": (Text, to_text, "{a}"),
    "substring-before": (Text, to_text, "left({a}, greatest(strpos({a}, {b}) - 1, 0))"),
    "substring-after": (Text, to_text, "coalesce(substr({a}, nullif(strpos({a}, {b}), 0) + length({b})), '')"),
    "normalize-space": (Text, to_text, r"btrim(regexp_replace({a}, '[ \t\r\n]+', ' ', 'g'))"),
    "translate": (Text, to_text, "translate({a}, {b}, {c})"),
}

TAKING_TRUTHS = ("and", "or", "not", "boolean")
GIVING_NUMBERS = ("last", "position", "count", "sum", *(n for n, (kind, *_) in _TEMPLATES.items() if kind is Number))


def apply(name: str, arguments: Sequence[Scalar]) -> Scalar:
    if name in ("and", "or"):
        return Truth(sql("({all})", all=joined(f" {name.upper()} ", (to_truth(value).sql for value in arguments))))
    if name == "concat":
        return Text(sql("({all})", all=joined(" || ", (to_text(value).sql for value in arguments))))
    if name == "substring":
        first, *length = (apply("round", [value]) for value in arguments[1:])
        beyond = apply("+", [first, *length]).sql if length else Sql("'Infinity'::float8")
        return Text(once(_SUBSTRING, a=to_text(arguments[0]).sql, first=first.sql, beyond=beyond))
    result, convert, template = _TEMPLATES[name]
    return result(once(template, **{key: convert(value).sql for key, value in zip("abc", arguments, strict=False)}))


def compare(operator: str, left: Scalar, right: Scalar, relate: Relate | None = None) -> Sql:
    """As in XPath, except that texts are trimmed and that ISO dates and times compare by time.

    `relate` replaces the plain comparison of the two converted values.
    """
    constants = [value.constant for value in (left, right) if isinstance(value, Text) and value.constant is not None]
    moments = [kind for kind in map(moment_kind, constants) if kind]
    if operator not in EQUALITIES and (
        words := [text for text in constants if not (is_number(text) or moment_kind(text))]
    ):
        raise InputError(
            f"orders by {words[0]!r}, which is neither a number nor an ISO date or time. "
            "Write a date like '2011-11-01', or compare with = or starts-with()."
        )

    def plainly(a: Sql, b: Sql, _: str) -> Sql:
        # NaN, and a text that is no date, differ from everything.
        template = "(({a} = {b}) IS NOT TRUE)" if operator == "!=" else "({a} {operator} {b})"
        return sql(template, a=a, b=b, operator=Sql(operator))

    relate = relate or plainly
    if operator in EQUALITIES and (isinstance(left, Truth) or isinstance(right, Truth)):
        a, b = (sql("({truth} IS TRUE)", truth=to_truth(value).sql) for value in (left, right))
        return relate(a, b, "boolean")
    if not isinstance(left, Text) or not isinstance(right, Text):
        return relate(to_number(left).sql, to_number(right).sql, "float8")
    if moments:
        return relate(to_moment(left, moments[0]), to_moment(right, moments[0]), moments[0])
    if operator in EQUALITIES:
        if "boolean" in (left.type, right.type):  # spreadsheets write TRUE
            left, right = (constant_text(v.constant.lower()) if v.constant else v for v in (left, right))
        return relate(trimmed(left), trimmed(right), "text")
    ways = [relate(to_number(left).sql, to_number(right).sql, "float8")]
    ways += [relate(to_moment(left, kind), to_moment(right, kind), kind) for kind in MOMENT_PATTERNS if not constants]
    return sql("({ways})", ways=joined(" OR ", ways))
