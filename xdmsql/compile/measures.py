"""The measures of a rule. Each is a ratio of whole numbers, so thresholds are compared exactly."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

from xdmsql.steps import Sql, Step, all_of, array, joined, sql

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


def measured(rules: Sequence[tuple[int, int, int]], total: int, thresholds: Mapping[str, Fraction]) -> Step:
    """From the counts of each rule, its body and its head: its number and measures, if it meets the thresholds."""
    counts = {name: Sql(name) for name in ("count", "body", "head")} | {"groups": sql("{n}::bigint", n=total)}
    return Step(
        "measures",
        """
        SELECT number - 1, {measures}
        FROM unnest({columns}) WITH ORDINALITY rule (count, body, head, number)
        WHERE {conditions}
        ORDER BY {leverage} DESC, number
        """,
        measures=joined(",\n", (measure(name, **counts) for name in RATIOS)),
        columns=joined(", ", (array((rule[part] for rule in rules), "bigint") for part in range(3))),
        conditions=all_of(reaches(name, least, **counts) for name, least in thresholds.items()),
        leverage=measure("leverage", **counts),
    )
