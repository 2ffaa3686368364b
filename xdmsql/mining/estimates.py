"""Scores with their 95% confidence intervals, from sums that SQL or NumPy has made."""

import sys
from collections.abc import Collection, Sequence
from math import exp, hypot, log, sqrt
from statistics import NormalDist, fmean
from typing import NamedTuple

from xdmsql.errors import counted

FEWEST_CASES = 10  # of a class, below which its interval cannot be trusted
FEWEST_VALUES = 20
TOO_FEW = "too few to tell how good the model is"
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


def top_precision(cases: float, chosen: float, total: float, edge_rate: float) -> Estimate:
    """Estimate the share of cases among the top units, where `edge_rate` is that among the units near the cut.

    Another sample would be cut at another score, so Wilson's interval is taken for a smaller size.
    """
    rate = cases / chosen
    binomial, of_cut = rate * (1 - rate), (1 - chosen / total) * (rate - edge_rate) ** 2
    size = chosen * binomial / (binomial + of_cut) if binomial > 1e-9 else chosen
    return share(rate * size, size)._replace(value=rate)


def mean_of(scores: Sequence[Estimate]) -> Estimate:
    """Average scores and their limits, which is wide enough however they are correlated. An undefined one is 0."""
    return Estimate(*(fmean(one or 0 for one in part) for part in zip(*scores, strict=True)))


def f1_score(right: int, actual: int, predicted: int) -> Estimate:
    """Estimate F1 by way of the share that is right among the units which have the class or are given it."""
    jaccard = share(right, actual + predicted - right)
    _, low, high = (None if one is None else 2 * one / (1 + one) for one in jaccard)
    return Estimate(2 * right / (actual + predicted), low, high) if actual + predicted else jaccard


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
    area = fmean(one.area for one in rankings)
    measurable = [one for one in rankings if min(one.cases, one.others) >= 2]
    if len(measurable) < len(rankings):
        # A class of one unit has no variance, so its area may be anything. The other classes still bound the mean.
        rest, weight = area_under_curve(measurable), len(measurable) / len(rankings)
        return Estimate(area, weight * (rest.low or 0), 1 - weight * (1 - (rest.high or 1)))
    own = [sqrt(max(0, one.case_variance) / (one.cases - 1)) for one in rankings]
    other = [sqrt(max(0, one.other_variance) / (one.others - 1)) for one in rankings]
    # Two upper bounds, as the classes' areas are correlated. The first is exact for one class and for two.
    error = min(fmean(map(hypot, own, other)), hypot(*own) / len(own) + fmean(other))
    limits = [area]
    if error and 0 < area < 1:
        size = area * (1 - area) / error**2
        limits += filter(None, share(area * size, size))
    # A small sample may lack the badly ranked units, and then has no variance. So allow for some that rank by chance.
    unseen = fmean((one.area - 0.5) * _Z**2 / (min(one.cases, one.others) + _Z**2) for one in rankings)
    return Estimate(area, min(area - unseen, *limits), max(area - unseen, *limits))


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


def ranking_doubt(area: Estimate, sizes: Sequence[float]) -> str | None:
    """Say why a classifier's AUC on classes of these sizes earns no trust, if so."""
    if len(sizes) < 2 or area.low is None:
        return "the units have one class only, which cannot tell how good the model is"
    if (second := sorted(sizes)[-2]) < FEWEST_CASES:
        some = "a class has" if len(sizes) == 2 else "all classes but one have at most"
        return f"{some} {counted(round(second), 'unit')} to score, {TOO_FEW}"
    return "the model does not rank clearly better than chance" if area.low <= 0.5 else None


def regression_doubt(explained: Estimate, count: float) -> str | None:
    """Say why an R² on so many units earns no trust, if so."""
    if count < FEWEST_VALUES:
        return f"the units are {TOO_FEW}"
    if explained.value is None:
        return "the units have one value only, which cannot tell how good the model is"
    is_weak = explained.low is not None and explained.low <= 0
    return "the model does not predict clearly better than the mean" if is_weak else None
