"""The chance that a part of some units has so high an outcome, if the part were drawn at random.

Units come as their counts in strata, each of which has one value of the outcome.
"""

import numpy as np

from xdmsql.mining.fisher import log_fisher
from xdmsql.mining.trees.impurity import Floats

_NEWTON_STEPS = 30


def log_chance(part: Floats, whole: Floats, values: Floats) -> float:
    """Give the log of the one-sided p-value, or 0 where the part is not above the whole."""
    if not 0 < part.sum() < whole.sum() or part @ values / part.sum() <= whole @ values / whole.sum():
        return 0
    part, values, whole = part[whole > 0], values[whole > 0], whole[whole > 0]
    high = values == values.max()
    if (values[~high] == values.min()).all():
        return log_fisher(*(float(counts.sum()) for counts in (part[high], part, whole[high], whole)))
    return _trend(part, whole, values)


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
