"""What the searches for a short list of findings share: the test, its correction, the varied list and its words.

The test and the correction follow Webb's self-sufficient itemsets: a finding must beat what each of its parts leads
one to expect, at a level that is shared out among all the patterns of its size that could have been formed.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from math import lgamma, log, log1p
from typing import Generic, TypeVar

from xdmsql.errors import counted

T = TypeVar("T")

DEFAULT_FINDINGS = 20
ALPHA = 0.05  # the chance of any false finding in a list


@dataclass
class Family(Generic[T]):
    """A finding, with the weaker patterns that say much the same."""

    lead: T
    variants: list[T] = field(default_factory=list)


def log_p_value(seen: float, expected: float, trials: float) -> float:
    """Bound from above the log of the chance of `seen` successes or more in `trials`, where `expected` is their mean.

    The trials may differ in their chances, or be drawn without replacement within strata: the binomial tail bounds all
    of those (Hoeffding 1956). Its terms fall at least as fast as a geometric series, which is summed in their place.
    """
    if seen < expected + 1 or not 0 < expected < trials:
        return 0
    chance, missed = expected / trials, max(trials - seen, 0)
    ways = lgamma(seen + missed + 1) - lgamma(seen + 1) - lgamma(missed + 1)
    ratio = missed / (seen + 1) * chance / (1 - chance)
    return min(0, ways + seen * log(chance) + missed * log1p(-chance) - log1p(-ratio))


def log_critical_value(patterns: float, layer: int, alpha: float = ALPHA) -> float:
    """Give the log of the p-value that a finding needs, among so many `patterns` of its size (Webb 2008).

    The shortest patterns are layer 1 and get half of alpha, the next a quarter, and so on without end.
    """
    return log(alpha) - layer * log(2) - log(max(patterns, 1))


def varied(best_first: Iterable[T], most: int, is_variant: Callable[[T, Family[T]], bool]) -> list[Family[T]]:
    """Put each pattern in the first family that it is a variant of, or start one while there are under `most`."""
    families: list[Family[T]] = []
    for pattern in best_first:
        if family := next((one for one in families if is_variant(pattern, one)), None):
            family.variants.append(pattern)
        elif len(families) < most:
            families.append(Family(pattern))
    return families


def seen_and_expected(seen: float, expected: float, among: float) -> str:
    """Word a finding's numbers, as in "62% (310 of 500), where 12% would be expected"."""
    found = f"{_percent(seen / among)} ({seen:,.0f} of {among:,.0f})"
    return f"{found}, where {_percent(expected / among)} would be expected"


def nothing_found(cases: int, noun: str, *, too_few: bool) -> str:
    """Say that the list is empty, and what to do. `too_few` is for data in which hardly any pattern could pass."""
    why = f"{counted(cases, noun)} are too few to tell a pattern from chance" if cases != 1 else f"there is one {noun}"
    if not too_few:
        why = f"nothing in the {counted(cases, noun)} stands out from chance"
    return f"Warning: there are no findings, because {why}. To list all that is frequent, give --support or --count."


def _percent(share: float) -> str:
    if share < 0.0001:
        return "under 0.01%"
    digits = 0 if 0.095 <= share <= 0.995 or share == 1 else 1 if share >= 0.00095 else 2
    return f"{share:.{digits}%}"
