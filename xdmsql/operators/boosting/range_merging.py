"""Making a scorecard's characteristic short enough to read, by merging neighbouring ranges (Ward's method)."""

import numpy as np
from numpy.typing import NDArray

from xdmsql.compile.classification.bin_encoding import Bins
from xdmsql.mining.trees.impurity import Floats
from xdmsql.operators.boosting.ensemble import Characteristic

MOST_RANGES = 32


def with_merged_ranges(bins: Bins, points: Floats, counts: NDArray[np.intp], tolerance: float) -> Characteristic:
    """Even out a parameter's points, while the mean square of the change to a unit's points is within the tolerance.

    A bin that no unit was in, such as that of unknown categories, gets the mean, and so says nothing either way.
    """
    shares = counts / counts.sum()
    mean = shares @ points
    points = np.where(counts[:, None] > 0, points, mean)
    if shares @ np.square(points - mean).sum(axis=1) <= tolerance:
        points[:] = mean
    elif bins.parameter.ordered:
        points[1:] = _merged(points[1:], shares[1:].clip(1e-12), tolerance)
    return Characteristic(bins, points.tolist(), counts.tolist())


def _merged(points: Floats, shares: Floats, tolerance: float) -> Floats:
    starts = np.flatnonzero([True, *(points[1:] != points[:-1]).any(axis=1)])
    means, weights = points[starts], np.add.reduceat(shares, starts)
    while len(starts) > 1:
        costs = np.square(np.diff(means, axis=0)).sum(axis=1) / (1 / weights[1:] + 1 / weights[:-1])
        at = int(costs.argmin())
        if (tolerance := tolerance - costs[at]) < 0 and len(starts) <= MOST_RANGES:
            break
        pair = slice(at, at + 2)
        means[at], weights[at] = weights[pair] @ means[pair] / weights[pair].sum(), weights[pair].sum()
        starts, means, weights = np.delete(starts, at + 1), np.delete(means, at + 1, 0), np.delete(weights, at + 1)
    return np.repeat(means, np.diff(starts, append=len(points)), axis=0)
