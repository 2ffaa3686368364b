"""Scaling the numbers of rows, so that a few huge values do not decide the clusters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xdmsql.operators.clustering.points import Array
from xdmsql.operators.clustering.similarity_measure import span_between

_TAIL = 5  # percentiles at either end, which may be extreme without widening the scale
_LEAST_GAIN = 0.1  # in log-likelihood a unit, for which a logarithm is taken


class NumberScale(NamedTuple):
    span: float  # the difference that counts as wholly unlike
    knee: float | None  # of a skewed number: above it, ratios count in place of differences


def scaled(values: Array, knee: float | None) -> Array:
    """Take a logarithm that is defined at and below 0 too, if there is a knee."""
    with np.errstate(over="ignore"):
        return np.arcsinh((values / knee).clip(-1e300, 1e300)) if knee else values


def number_scale(percentiles: Sequence[float], *, may_bend: bool) -> NumberScale:
    """Choose a number's scale from its 101 percentiles. The span leaves out those that lie far beyond the others."""
    knee = _knee(np.array(percentiles[2:-2])) if may_bend else None
    values = scaled(np.array(percentiles), knee).tolist()
    low, high = values[_TAIL], values[-1 - _TAIL]
    usual = [value for value in values if low - (high - low) <= value <= high + (high - low)] if low < high else values
    return NumberScale(span_between(usual[0], usual[-1]), knee)


def _knee(values: Array) -> float | None:
    """Give a knee if a normal law fits the logarithms clearly better than the values, as Box and Cox compare them."""
    if len(np.unique(values)) < 3:
        return None
    knee = float(np.quantile(np.abs(values[values != 0]), 0.05, method="lower"))
    with np.errstate(all="ignore"):
        ratios = values / knee
        gain = np.log(ratios.std() / np.arcsinh(ratios).std()) - np.log(np.hypot(ratios, 1)).mean()
    return knee if gain > _LEAST_GAIN else None
