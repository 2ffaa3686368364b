"""The thresholds of a statement that only leave rows out, so that an earlier result can be filtered by them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from xdmsql.compile.measures import MEASURES, support_count
from xdmsql.compile.result_filter import Range
from xdmsql.language.statement import Clause
from xdmsql.operators.measures import thresholds

_MEASURE_PARTS = ("SUPPORT", "CONFIDENCE", "LIFT", "LEVERAGE", "CONVICTION", "MEASURE@threshold")


@dataclass(frozen=True)
class Demands:
    """Thresholds which, when raised, remove just the rows that fail them, and change no order or note."""

    parts: Sequence[str]  # the CLAUSEs and CLAUSE@attributes that state them; all else in the statement must agree
    count: int = 1  # the support is at least this count, and at least this share
    share: Fraction = Fraction(0)
    measures: Mapping[str, Fraction] = field(default_factory=dict)  # of rules that have the standard columns
    ranges: Mapping[str, Range] = field(default_factory=dict)  # of a column's value, or of an array's length
    fixed: object = None  # what of `parts` must agree all the same, by its repr

    def least_count(self, total: int) -> int:
        return max(self.count, support_count(self.share, total))

    def implies(self, other: "Demands", totals: Sequence[int]) -> bool:
        """Tell whether these are at least as strict. Supports are shares of totals within `totals`."""

        def measure_implies(name: str, threshold: Fraction) -> bool:
            sign = -1 if MEASURES[name].lower_is_better else 1
            return name in self.measures and sign * self.measures[name] >= sign * threshold

        return (
            self._implies_support(other, totals)
            and all(measure_implies(*one) for one in other.measures.items())
            and all(name in self.ranges and self.ranges[name].within(wide) for name, wide in other.ranges.items())
        )

    def _implies_support(self, other: "Demands", totals: Sequence[int]) -> bool:
        if self.count >= other.count and self.share >= other.share:
            return True
        return bool(totals) and self.least_count(min(totals)) >= other.least_count(max(totals))


def of_measures(
    measures: Clause, ranges: Mapping[str, Range], parts: Sequence[str] = (), *, fixed: object = None, floor: int = 1
) -> Demands | None:
    """Read the demands of a MEASURES. `parts` state the `ranges`, and no support comes to less than `floor`.

    None where rules are weighed against each other: those left out change which are best, redundant or significant.
    """
    if any(measures.find(name) for name in ("TOP", "NON-REDUNDANT", "SIGNIFICANCE")):
        return None
    support = measures.one("SUPPORT")
    count, share = max(floor, support.get("count", 1)), support.get("threshold", Fraction(0))
    return Demands((*_MEASURE_PARTS, *parts), count, share, thresholds(measures), ranges, fixed)
