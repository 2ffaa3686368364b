"""The chance that a part of some units has so high an outcome, if the part were drawn at random.

Units come as their counts in strata, each of which has one value of the outcome.
"""

from math import lgamma

import numpy as np

from xdmsql.mining.trees.impurity import Floats

_NEWTON_STEPS = 30
_TERMS = 2000  # of Fisher's sum. Beyond the mean they fall, and so many matter only where the chance is large.


def log_chance(part: Floats, whole: Floats, values: Floats) -> float:
    """Give the log of the one-sided p-value, or 0 where the part is not above the whole."""
    if not 0 < part.sum() < whole.sum() or part @ values / part.sum() <= whole @ values / whole.sum():
        return 0
    part, values, whole = part[whole > 0], values[whole > 0], whole[whole > 0]
    high = values == values.max()
    if (values[~high] == values.min()).all():
        return _fisher(part[high].sum(), part.sum(), whole[high].sum(), whole.sum())
    return _trend(part, whole, values)


def _fisher(seen: float, drawn: float, marked: float, total: float) -> float:
    """Sum the hypergeometric tail from `seen` on (Fisher's exact test)."""

    def ways(among: float, chosen: float) -> float:
        return lgamma(among + 1) - lgamma(chosen + 1) - lgamma(among - chosen + 1)

    first = ways(marked, seen) + ways(total - marked, drawn - seen) - ways(total, drawn)
    counts = np.arange(seen, min(drawn, marked, seen + max(_TERMS, 5 * seen**0.5)))
    ratios = (marked - counts) * (drawn - counts) / ((counts + 1) * (total - marked - drawn + counts + 1))
    return min(0, first + float(np.log1p(ratios.cumprod().sum())))


def _trend(part: Floats, whole: Floats, values: Floats) -> float:
    """Give minus the log-likelihood that a logistic trend of membership in the outcome gains.

    That is the exponent of the saddlepoint approximation, which unlike a t-test stays true far out in a skewed tail.
    """
    centred = values - whole @ values / whole.sum()
    design = np.stack([np.ones(len(values)), centred / np.abs(centred).max()])

    def likelihood(coefficients: Floats) -> float:
        odds = coefficients @ design
        return float(part @ odds - whole @ np.logaddexp(0, odds))

    coefficients = np.array([np.log(part.sum() / (whole.sum() - part.sum())), 0])
    start = best = likelihood(coefficients)
    for _ in range(_NEWTON_STEPS):
        shares = (1 + np.tanh(coefficients @ design / 2)) / 2
        curvature = design * (whole * shares * (1 - shares)) @ design.T + 1e-12 * np.eye(2)
        step = np.linalg.solve(curvature, design @ (part - whole * shares))
        while (reached := likelihood(coefficients + step)) < best and np.abs(step).max() > 1e-9:
            step /= 2
        gain, best, coefficients = reached - best, max(reached, best), coefficients + step
        if gain < 0.01:
            break
    return start - best
