"""XPath's operators and functions on strings, numbers and truth values."""

from collections.abc import Callable, Sequence

from xdmsql.compile.xpath.scalars import Number, Scalar, Text, Truth, once, to_number, to_text, to_truth, whole_number
from xdmsql.steps import Sql, joined, sql

EQUALITIES = ("=", "!=")
COMPARISONS = (*EQUALITIES, "<", "<=", ">", ">=")
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}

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
# Where numerics need other SQL. Their quotient has as many decimals as the dividend, and perhaps no more.
_EXACT = {
    "div": "nullif(CASE WHEN {b} <> 0 THEN ({a} + 0e-40) / nullif({b}, 0) "
    "WHEN {b} = 0 THEN {a} * 'Infinity'::numeric END, 'NaN')",
    "mod": "nullif(mod({a}, nullif({b}, 0)), 'NaN')",
}
_ROUNDING = ("floor", "ceiling", "round")

TAKING_TRUTHS = ("and", "or", "not", "boolean")
ARITHMETIC = ("number", *(name for name, (kind, *_) in _TEMPLATES.items() if kind is Number))
GIVING_NUMBERS = ("last", "position", "count", "sum", "string-length", *ARITHMETIC)


def apply(name: str, arguments: Sequence[Scalar]) -> Scalar:
    if name in ("and", "or"):
        return Truth(sql("({all})", all=joined(f" {name.upper()} ", (to_truth(value).sql for value in arguments))))
    if name == "concat":
        texts = [to_text(value) for value in arguments]
        whole = sql("({all})", all=joined(" || ", (text.sql for text in texts)))
        return Text(whole, is_verbatim=any(text.is_verbatim for text in texts))
    if name == "substring":
        first, *length = (apply("round", [value]) for value in arguments[1:])
        beyond = apply("+", [first, *length]).sql if length else Sql("'Infinity'::float8")
        return Text(once(_SUBSTRING, a=to_text(arguments[0]).sql, first=first.sql, beyond=beyond))
    if name == "string-length":
        return whole_number(sql("length({text})", text=to_text(arguments[0]).sql))
    if name == "number":
        return to_number(arguments[0])
    result, convert, template = _TEMPLATES[name]
    operands = {key: convert(value) for key, value in zip("abc", arguments, strict=False)}
    value = result(once(template, **{key: operand.sql for key, operand in operands.items()}))
    return _with_exact(name, value, [*map(to_number, operands.values())]) if isinstance(value, Number) else value


def _with_exact(name: str, result: Number, operands: Sequence[Number]) -> Number:
    """Do the arithmetic in decimals too, if every operand has them."""
    exact = {key: sql("({n})::numeric", n=one.exact) for key, one in zip("ab", operands, strict=False) if one.exact}
    if len(exact) < len(operands):
        return result
    is_quotient = name == "div" or (name not in _ROUNDING and any(one.is_quotient for one in operands))
    return Number(result.sql, once(_EXACT.get(name, _TEMPLATES[name][2]), **exact), is_quotient=is_quotient)
