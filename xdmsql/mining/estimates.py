"""Scores with their 95% confidence intervals, from sums that SQL or NumPy has made."""

import sys
from collections.abc import Collection, Sequence
from math import exp, hypot, log, sqrt
from statistics import NormalDist, fmean
from typing import NamedTuple

LEAST_PROBABILITY = sys.float_info.epsilon  # where log loss clips, as scikit-learn's does

_Z = NormalDist().inv_cdf(0.975)


class Estimate(NamedTuple):
    """A score and its 95% interval. Each is None where it is undefined."""

    value: float | None
    low: float | None = None
    high: float | None = None


class Ranking(NamedTuple):
    """How a class's units rank among the others. A placement is the share of the other side that a unit beats."""

    cases: float
    others: float
    area: float  # the mean placement, on either side
    case_variance: float  # of the placements of the class's units
    other_variance: float


def share(part: float, whole: float) -> Estimate:
    """Estimate a proportion, with Wilson's interval."""
    if not whole:
        return Estimate(None)
    value, prior = part / whole, _Z**2 / whole
    centre, half = value + prior / 2, sqrt(max(0, prior * value * (1 - value)) + prior**2 / 4)
    low, high = (centre - half) / (1 + prior), (centre + half) / (1 + prior)
    return Estimate(value, min(value, max(0, low)), max(value, min(1, high)))


def mean_loss(mean: float, deviation: float, count: float) -> Estimate:
    """Estimate the mean of losses. They are skewed, so the interval is normal on the scale of logarithms."""
    if count < 2 or mean <= 0:
        return Estimate(mean)
    factor = exp(_Z * deviation / mean / sqrt(count - 1))
    return Estimate(mean, mean / factor, mean * factor)


def area_under_curve(rankings: Sequence[Ranking]) -> Estimate:
    """Estimate the mean AUC of classes, with Wilson's interval for a sample that has DeLong's variance."""
    if not rankings:
        return Estimate(None)
    area, fewest = fmean(one.area for one in rankings), min(min(one.cases, one.others) for one in rankings)
    if fewest < 2:
        return Estimate(area, 0, 1)
    own = [sqrt(max(0, one.case_variance) / (one.cases - 1)) for one in rankings]
    other = [sqrt(max(0, one.other_variance) / (one.others - 1)) for one in rankings]
    # Two upper bounds, as the classes' areas are correlated. The first is exact for one class and for two.
    error = min(fmean(map(hypot, own, other)), hypot(*own) / len(own) + fmean(other))
    size = area * (1 - area) / error**2 if error > 1e-12 else fewest
    return Estimate(area, area, area) if error <= 1e-12 and area == 0.5 else share(area * size, size)


def explained_share(unexplained: float, deviation: float, count: float) -> Estimate:
    """Estimate R² by the delta method.

    `unexplained` is 1 - R². `deviation` is that of a unit's squared error less `unexplained` times its squared
    distance from the mean, in units of the true values' variance.
    """
    _, low, high = mean_loss(unexplained, deviation, count)
    return Estimate(1 - unexplained) if low is None or high is None else Estimate(1 - unexplained, 1 - high, 1 - low)


def entropy(counts: Collection[float]) -> float:
    """Give the log loss of predicting the classes' shares for every unit."""
    total = sum(counts)
    return sum(count / total * log(total / count) for count in counts if count)
