"""The one table of rule measures. Most are ratios of polynomials in the counts, so thresholds are compared exactly.

The formulas use the rule's 2 x 2 table:

              head   no head
    body       a        b      x
    no body    c        d      X
               y        Y      n

D is a * n - x * y, and m the number of cases that n stands for, which differs from n only under weights.
"""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

from xdmsql.compile import fisher
from xdmsql.steps import Sql, all_of, joined, sql


def support_count(share: Fraction, total: int) -> int:
    """Give the least count that is at least this share of a total, and at least 1. It is exact: 7% of 100 is 7."""
    return max(1, math.ceil(share * total))


@dataclass(frozen=True)
class Measure:
    above: str
    below: str = "1"  # never negative
    root: bool = False  # the divisor is the square root of `below`
    rational: bool = True
    lower_is_better: bool = False

    @property
    def ratio_above(self) -> str:
        """The numerator that, over `below`, gives the measure, or for a root its square with its sign."""
        return f"({self.above}) * abs({self.above})" if self.root else f"({self.above})"

    def guarded(self, quotient: str) -> str:
        infinities = f"WHEN {self.above} > 0 THEN 'Infinity' WHEN {self.above} < 0 THEN '-Infinity'"
        return f"CASE WHEN {self.below} > 0 THEN {quotient} {infinities} END"


def _information(*cells: str) -> str:
    """Write the sum of cells' terms of mutual information. Each names a cell, its row and its column."""
    term = "CASE WHEN {0} > 0 THEN {0} * ln({0} * n / nullif({1} * {2}, 0)) ELSE 0 END"
    return " + ".join(term.format(*cell) for cell in cells)


def _entropy(*margins: str) -> str:
    return " + ".join(f"CASE WHEN {z} > 0 THEN {z} * ln(n / {z}) ELSE 0 END" for z in margins)


FISHER, HYPER_CONFIDENCE = "fishers_exact_test", "hyper_confidence"
MEASURES = {
    "support": Measure("a", "n"),
    "confidence": Measure("a", "x"),
    "lift": Measure("a * n", "x * y"),
    "leverage": Measure("D", "n * n"),
    "conviction": Measure("x * Y", "n * b"),
    "added_value": Measure("D", "n * x"),
    "casual_support": Measure("x + y - 2 * b", "n"),
    "centered_confidence": Measure("D", "n * x"),
    "certainty": Measure("D", "x * Y"),
    "chi_squared": Measure("m * D * D", "x * X * y * Y"),
    "confirmed_confidence": Measure("a - b", "x"),
    "cosine": Measure("a", "x * y", root=True),
    "counterexample": Measure("a - b", "a"),
    "coverage": Measure("x", "n"),
    "doc": Measure("D", "x * X"),
    FISHER: Measure("p", rational=False, lower_is_better=True),
    "gini": Measure("2 * D * D", "n * n * x * X"),
    HYPER_CONFIDENCE: Measure("1 - p", rational=False),
    "imbalance": Measure("abs(x - y)", "x + c", lower_is_better=True),
    "implication_index": Measure("-D * m", "m * n * n * x * Y", root=True, lower_is_better=True),
    "importance": Measure(
        "log((a * m + n) * (X * m + 2 * n) / nullif((c * m + n) * (x * m + 2 * n), 0))", rational=False
    ),
    "j_measure": Measure(_information("axy", "bxY"), "n", rational=False),
    "jaccard": Measure("a", "x + c"),
    "kappa": Measure("2 * D", "x * Y + X * y"),
    "kulczynski": Measure("a * (x + y)", "2 * x * y"),
    "lambda": Measure("greatest(a, b) + greatest(c, d) - greatest(y, Y)", "least(y, Y)"),
    "laplace": Measure("a * m + n", "x * m + 2 * n"),
    "least_contradiction": Measure("a", "y"),
    "lerman": Measure("D * m", "m * n * n * x * y", root=True),
    "max_confidence": Measure("a", "least(x, y)"),
    "mutual_information": Measure(
        _information("axy", "bxY", "cXy", "dXY"), f"least({_entropy(*'xX')}, {_entropy(*'yY')})", rational=False
    ),
    "odds_ratio": Measure("a * d", "b * c"),
    "phi": Measure("D", "x * X * y * Y", root=True),
    "ralambondrainy": Measure("b", "n", lower_is_better=True),
    "relative_risk": Measure("a * X", "c * x"),
    "rhs_support": Measure("y", "n"),
    "rld": Measure("abs(D)", "abs(D) + n * CASE WHEN D > 0 THEN least(b, c) ELSE least(a, d) END"),
    "rule_power_factor": Measure("a * a", "x * n"),
    "sebag": Measure("a", "b"),
    "varying_liaison": Measure("D", "x * y"),
    "yule_q": Measure("a * d - b * c", "a * d + b * c"),
    "yule_y": Measure("sqrt(a * d) - sqrt(b * c)", "sqrt(a * d) + sqrt(b * c)", rational=False),
    "zhangs_metric": Measure("D", "greatest(a * X, x * c)"),
}
STANDARD = ("support", "confidence", "lift", "leverage", "conviction")  # the columns of every rule set
P_VALUES = ("p_value", "p_adjusted")  # columns that the test of significance adds
ROUNDING = 1e-9  # how far, relatively, a value that is not rational may miss a threshold that it equals

_SYMBOL = re.compile(r"\b[abcdxXyYnmp]\b")
_FITS_BIGINT = 10**9
_UNKNOWN = Sql("NULL")


@dataclass(frozen=True)
class Counts:
    """SQL for the weight of the groups that have a rule, its body and its head, and of all. Integers or numeric."""

    count: Sql
    body: Sql
    head: Sql = _UNKNOWN
    groups: Sql = _UNKNOWN
    cases: Sql | None = None  # where weights are not frequencies: the effective sample size, sum(w)^2 / sum(w^2)

    def value(self, name: str) -> Sql:
        """Compute a measure. It is infinite where only the divisor is 0, and null where both parts are."""
        measure = MEASURES[name]
        quotient = f"({measure.above}) / {'sqrt' if measure.root else ''}({measure.below})"
        return self._filled(measure.guarded(quotient) if measure.below != "1" else f"({measure.above})", "float8")

    def columns(self, names: Iterable[str]) -> Sql:
        """Write a select list of measures. The P_VALUES must be columns already."""
        values = ((Sql(name) if name in P_VALUES else self.value(name), Sql(name)) for name in names)
        return joined(",\n", (sql("{value} AS {name}", value=value, name=name) for value, name in values))

    def reaches(self, name: str, threshold: Fraction) -> Sql:
        """Test whether a measure is as good as the threshold, or better. One that is null is not."""
        measure = MEASURES[name]
        sign = -1 if measure.lower_is_better else 1
        if not measure.rational:
            lenient = sign * float(threshold) - abs(float(threshold)) * ROUNDING
            return sql("{sign} * {value} >= {bound}::float8", sign=sign, value=self.value(name), bound=lenient)
        above = f"-{measure.ratio_above}" if measure.lower_is_better else measure.ratio_above
        least = sign * threshold * (abs(threshold) if measure.root else 1)
        small = name == "confidence" and least.denominator <= _FITS_BIGINT and 0 <= least <= 1 and self.cases is None
        held_as = "bigint" if small else "numeric"
        return self._filled(
            f"{above} * {least.denominator}::{held_as} >= ({measure.below}) * ({least.numerator})::{held_as} "
            f"AND ({measure.below} > 0 OR {above} > 0)",
            None if small else "numeric",
        )

    def meets(self, thresholds: Mapping[str, Fraction]) -> Sql:
        return all_of(self.reaches(name, threshold) for name, threshold in thresholds.items())

    def best_first(self, name: str) -> Sql:
        """Order by a measure. Equal ratios tie, as floats might not, and logarithms tell tiny p-values apart."""
        if name in (FISHER, HYPER_CONFIDENCE):
            return self.log_p_value()
        measure = MEASURES[name]
        exact = measure.guarded(f"div({measure.ratio_above} * 1e30, {measure.below})")
        value = self._filled(exact, "numeric") if measure.rational else self.value(name)
        return sql("{value} ASC" if measure.lower_is_better else "{value} DESC NULLS LAST", value=value)

    def log_p_value(self, of_interest: Sql | None = None) -> Sql:
        scaled = "{}" if self.cases is None else "round({} * m / nullif(n, 0))"
        a, b, c, d = (self._filled(scaled.format(cell), "float8") for cell in "abcd")
        return fisher.log_p_value(a, b, c, d, of_interest=of_interest)

    def _filled(self, formula: str, cast: str | None) -> Sql:
        """Cells are subtracted before they are cast, so that an empty one is exactly 0."""
        template, symbols = _template(formula)
        parts = {"a": self.count, "x": self.body, "y": self.head, "n": self.groups, "m": self.cases or self.groups}
        cells = {
            symbol: sql(f"({_DIFFERENCES.get(symbol, f'{{{symbol}}}')}){f'::{cast}' if cast else ''}", **parts)
            for symbol in symbols - {"p"}
        }
        if "p" in symbols:
            cells["p"] = fisher.p_value(self.log_p_value())
        return sql(template, **cells)


_DIFFERENCES = {
    "b": "{x} - {a}",
    "c": "{y} - {a}",
    "d": "{n} - {x} - {y} + {a}",
    "X": "{n} - {x}",
    "Y": "{n} - {y}",
}


@cache
def _template(formula: str) -> tuple[str, frozenset[str]]:
    formula = re.sub(r"\bD\b", "(a * n - x * y)", formula)
    if "d" in _SYMBOL.findall(formula):
        # Where body and head share variables or clusters, a group can have each and not the rule, so d may be negative.
        formula = f"CASE WHEN d >= 0 THEN {formula} END"
    return _SYMBOL.sub(r"{\g<0>}", formula), frozenset(_SYMBOL.findall(formula))
