"""How much a split gains, for many splits at once. Each row of an array is the statistics of one side."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from xdmsql.mining.trees.decision_tree import Target

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

_TINY = 1e-300


def counts(target: Target, statistics: Floats) -> Floats:
    return _totals(statistics) if target.classes else statistics[:, 0]


def gains(target: Target, criterion: str, yes: Floats, no: Floats) -> Floats:
    """Compute each split's fall in impurity, times the weight of its units."""
    if not target.classes:
        # An empty side comes from a subtraction, so its sum may be a rounding error and not 0.
        one, other = (side[:, 1] / np.maximum(side[:, 0], 1) for side in (yes, no))
        return _between(yes[:, 0], no[:, 0], (one - other) ** 2)
    yes, no = weighted(target, yes), weighted(target, no)
    if criterion != "GINI":
        return _information(yes + no) - _information(yes) - _information(no)
    left, right = _totals(yes), _totals(no)
    return _between(left, right, _totals((yes / _some(left)[:, None] - no / _some(right)[:, None]) ** 2))


def bits_told(target: Target, yes: Floats, no: Floats) -> Floats:
    """Compute the bits that each split tells: for regression its own, times the share of variance it explains."""
    target = replace(target, weights=())
    if target.classes:
        return gains(target, "ENTROPY", yes, no)
    count, total, squares = (yes + no).T
    explained = np.minimum(gains(target, "VARIANCE", yes, no), error := _some(squares - total**2 / count)) / error
    # Halved, since on skewed values a few units can carry most of the variance.
    bits: Floats = explained * _information(np.column_stack([yes[:, 0], no[:, 0]])) / 2
    return bits


def nats_told(target: Target, yes: Floats, no: Floats, everyone: Floats) -> Floats:
    """Compute what each split adds to the log-likelihood. For regression, the variance is that of `everyone`."""
    if target.classes:
        return gains(target, "ENTROPY", yes, no) * float(np.log(2))
    count, total, squares = everyone.tolist()
    nats: Floats = gains(target, "VARIANCE", yes, no) / max(2 * (squares - total**2 / count) / count, _TINY)
    return nats


def split_information(target: Target, yes: Floats, no: Floats) -> Floats:
    """Compute the entropy of each split's sides, which gain ratio divides by."""
    return _information(np.column_stack([_totals(weighted(target, side)) for side in (yes, no)]))


def weighted(target: Target, statistics: Floats) -> Floats:
    return statistics * np.array(target.weights) if target.weights else statistics


def _between(left: Floats, right: Floats, squared_distance: Floats) -> Floats:
    # Unlike a difference of impurities, this form loses no precision on a small gain.
    return left * right / _some(left + right) * squared_distance


def _information(weights: Floats) -> Floats:
    totals = _totals(weights)
    return totals * np.log2(_some(totals)) - _totals(weights * np.log2(_some(weights)))


def _totals(rows: Floats) -> Floats:
    # Several times faster than sum(axis=1) on short rows.
    totals: Floats = np.einsum("ij->i", rows)
    return totals


def _some(weights: Floats) -> Floats:
    return np.maximum(weights, _TINY)
