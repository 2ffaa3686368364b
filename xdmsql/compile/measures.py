"""The measures of a rule. Each is a ratio of whole numbers, so thresholds are compared exactly."""

from fractions import Fraction

from xdmsql.steps import Sql, sql

# In the counts of the rule, its body and its head, and the number of groups.
RATIOS = {
    "support": ("{count}", "{groups}"),
    "confidence": ("{count}", "{body}"),
    "lift": ("{count} * {groups}", "{body} * {head}"),
    "leverage": ("{count} * {groups} - {body} * {head}", "{groups} * {groups}"),
    "conviction": ("{body} * ({groups} - {head})", "{groups} * ({body} - {count})"),
}

_FITS_BIGINT = 10**9


def measure(name: str, **counts: Sql) -> Sql:
    """Infinite where only the divisor is 0, and null where both parts are."""
    above, below = (sql(part, **counts) for part in RATIOS[name])
    template = "CASE WHEN {below} <> 0 THEN ({above})::float8 / ({below}) WHEN {above} > 0 THEN 'Infinity' END"
    return sql(template, above=above, below=below)


def reaches(name: str, threshold: Fraction, **counts: Sql) -> Sql:
    above, below = (sql(part, **counts) for part in RATIOS[name])
    small = name == "confidence" and threshold.denominator <= _FITS_BIGINT
    return sql(
        "({above})::{type} * {q} >= ({below})::{type} * {p} AND ({below} <> 0 OR {above} > 0)",
        above=above,
        below=below,
        type=Sql("bigint" if small else "numeric"),
        p=threshold.numerator,
        q=threshold.denominator,
    )
