"""Fisher's exact test of a 2 x 2 table, one-sided, in core SQL.

The cells are a and b in the first row, c and d in the second. PostgreSQL raises an error on underflow, and the p-values
of large tables are far below any float, so the work is done in logarithms.
"""

from math import lgamma, log, pi

from xdmsql.steps import Sql, joined, sql

_TABULATED = 16  # from here on, three terms of Stirling's series are within 1e-11
_BLOCK = 8  # terms of the tail in one row of the recursion
_LEAST_LOG = -700


def log_p_value(a: Sql, b: Sql, c: Sql, d: Sql, *, of_interest: Sql | None = None) -> Sql:
    """Compute the log of the chance of an `a` this high or higher, given the margins. Cells are whole float8s.

    It may be null where the log is above `of_interest`, which saves summing the longest tails.
    """
    # The sum always runs away from the mean, so that its terms fall. At or below the mean, the other tail is taken.
    return sql(
        """
        (SELECT CASE WHEN least(b, c) < 0 THEN 0
                     WHEN NOT high THEN ln(1 - {other_tail})
                     WHEN first_term <= {of_interest} THEN {log_tail} END
         FROM (SELECT high, CASE WHEN high THEN a ELSE b + 1 END AS a, CASE WHEN high THEN b ELSE a - 1 END AS b,
                      CASE WHEN high THEN c ELSE d - 1 END AS c, CASE WHEN high THEN d ELSE c + 1 END AS d
               FROM (SELECT *, a * d > b * c AS high
                     FROM (SELECT {a} AS a, {b} AS b, {c} AS c, {d} AS d OFFSET 0) cell) cell
               WHERE a + d IS NOT NULL AND least(a, b, c, d) >= 0 OFFSET 0) cell,
              LATERAL (SELECT CASE WHEN least(b, c) >= 0 THEN {log_chance} END AS first_term OFFSET 0) first)
        """,
        a=a,
        b=b,
        c=c,
        d=d,
        log_chance=_log_chance(),
        of_interest=of_interest or Sql("1"),
        log_tail=sql("least(0, {tail})", tail=_log_tail()),
        other_tail=sql("exp(greatest({tail}, {least}))", tail=_log_tail(), least=_LEAST_LOG),
    )


def p_value(log_p: Sql) -> Sql:
    """Turn a logarithm into a chance as `from_log` does, but evaluate its expression only once."""
    return sql("(SELECT {p} FROM (SELECT {log_p} AS log_p OFFSET 0) test)", p=from_log(Sql("log_p")), log_p=log_p)


def from_log(log_p: Sql) -> Sql:
    """Turn a logarithm into a chance. One below 1e-304 becomes 0."""
    return sql("CASE WHEN {log_p} < {least} THEN 0 ELSE exp({log_p}) END", log_p=log_p, least=_LEAST_LOG)


def _log_chance() -> Sql:
    """Compute the log of the chance of exactly the table a, b, c, d."""
    margins = joined(" + ", map(_log_factorial, ("a + b", "c + d", "a + c", "b + d")))
    return joined(" - ", [margins, *map(_log_factorial, ("a + b + c + d", "a", "b", "c", "d"))])


def _log_factorial(number: str) -> Sql:
    table = ",".join(repr(lgamma(k + 1)) for k in range(_TABULATED))
    return Sql(
        f"\nCASE WHEN {number} < {_TABULATED} THEN ('{{{table}}}'::float8[])[({number})::integer + 1] "
        f"ELSE ({number} + 0.5) * ln({number}) - ({number}) + {log(2 * pi) / 2!r} "
        f"+ (1 - (1 - 2 / (7 * ({number}) * ({number}))) / (30 * ({number}) * ({number}))) / (12 * ({number})) END"
    )


def _log_tail() -> Sql:
    """Each term is the one before times a ratio. That is 0 where b or c runs out, which ends the sum."""
    ratios = [f"(b - {k}) * (c - {k}) / ((a + {k + 1}) * (d + {k + 1})) AS r{k}" for k in range(_BLOCK)]
    return sql(
        """
        first_term + ln((
            WITH RECURSIVE tail (a, b, c, d, term, total) AS (
                SELECT a, b, c, d, 1::float8, 1::float8
                UNION ALL
                SELECT a + {block}, b - {block}, c - {block}, d + {block}, term * {product}, total + term * {horner}
                FROM (SELECT *, {ratios} FROM tail WHERE term > 1e-14 OFFSET 0) tail)
            SELECT max(total) FROM tail))
        """,
        block=_BLOCK,
        ratios=Sql(", ".join(ratios)),
        product=Sql(" * ".join(f"r{k}" for k in range(_BLOCK))),
        horner=Sql(" * (1 + ".join(f"r{k}" for k in range(_BLOCK)) + ")" * (_BLOCK - 1)),
    )
