"""The score of a model on units that it did not learn from, and the sentence that tells it."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from xdmsql.errors import counted
from xdmsql.mining import estimates
from xdmsql.mining.estimates import TOO_FEW, Estimate, Ranking, ranking_doubt, regression_doubt


def classification_note(
    probabilities: ArrayLike,
    labels: ArrayLike,
    counts: ArrayLike | None = None,
    *,
    class_weights: ArrayLike | None = None,
) -> str:
    """Tell how well held-out units were classified.

    `probabilities` has a column for each class. `labels` has each row's true class, as its column's number, and
    `counts` how many units the row stands for. Or `labels` has the shape of `probabilities`, and holds the number of
    each row's units in each class, as for the leaves of a tree. Where classes were sampled at different rates,
    `class_weights` says how many units one of each stands for, in the log loss.
    """
    given, units = np.asarray(probabilities, float), np.asarray(labels, float)
    if units.ndim == 1 and units.size:
        units = np.eye(given.shape[1])[units.astype(int)]
    if units.size and counts is not None:
        units = units * np.asarray(counts, float)[:, None]
    if not (total := units.sum()):
        return no_score_note()
    sizes = units.sum(axis=0)
    present = [column for column, size in enumerate(sizes) if 0 < size < total]
    others = units.sum(axis=1)
    area = estimates.area_under_curve([_ranking(given[:, at], units[:, at], others - units[:, at]) for at in present])
    weighted = units if class_weights is None else units * np.asarray(class_weights, float)
    loss = (weighted * np.log(1 / given.clip(estimates.LEAST_PROBABILITY, 1))).sum() / weighted.sum()
    baseline = estimates.entropy(weighted.sum(axis=0).tolist())
    scores = f"log loss {loss:.3f} against {baseline:.3f} for the classes' shares alone"
    if area.value is not None:
        scores = f"AUC {worded(area)}, and {scores}"
    return _note(total, scores, ranking_doubt(area, sizes.tolist()))


def regression_note(
    predicted: ArrayLike, actual: ArrayLike, counts: ArrayLike | None = None, variances: ArrayLike = 0
) -> str:
    """Tell how well held-out numbers were predicted.

    A row may stand for `counts` units, whose true values have the mean `actual` and the population variance
    `variances`, as for the leaves of a tree. The interval then takes them to be normal within the row.
    """
    guess, truth, within = (np.asarray(values, float) for values in (predicted, actual, variances))
    weights = np.ones_like(truth) if counts is None else np.asarray(counts, float)
    if not (total := weights.sum()):
        return no_score_note()
    weights = weights / total
    error, distance = truth - guess, truth - weights @ truth
    # In shares of the greatest, as fourth powers may leave a float's range.
    scale = max(np.abs(error).max(), np.abs(distance).max(), np.sqrt(within.max())) or 1.0
    error, distance, within = error / scale, distance / scale, within / scale / scale
    missed, spread = weights @ (error**2 + within), weights @ (distance**2 + within)
    scores = f"RMSE {_amount(scale * missed**0.5)} against {_amount(scale * spread**0.5)} for the mean alone"
    explained = Estimate(None)
    if spread > 1e-24:
        ratio = missed / spread
        excess = error**2 - ratio * distance**2 + within * (1 - ratio)
        squares = excess**2 + 4 * within * (error - ratio * distance) ** 2 + 2 * (within * (1 - ratio)) ** 2
        explained = estimates.explained_share(ratio, (weights @ squares) ** 0.5 / spread, total)
        scores = f"R² {worded(explained)}, and {scores}"
    return _note(total, scores, regression_doubt(explained, total))


def no_score_note() -> str:
    """Say that no unit could be held out."""
    return f"Warning: no units could be held out, as they are {TOO_FEW}."


def worded(score: Estimate) -> str:
    """Write a score with its interval, as in 0.842 (95% interval 0.821 to 0.861)."""
    interval = "" if score.low is None else f" (95% interval {score.low:.3f} to {score.high:.3f})"
    return f"{score.value:.3f}{interval}"


def _note(total: float, scores: str, doubt: str | None) -> str:
    told = f"On {counted(round(total), 'held-out unit')}: {scores}."
    return f"Warning: {doubt.replace('the units', 'the held-out units')}. {told}" if doubt else told


def _amount(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= value < 1e15 else f"{value:.4g}"


def _ranking(scores: NDArray[np.float64], cases: NDArray[np.float64], others: NDArray[np.float64]) -> Ranking:
    _, tie = np.unique(scores, return_inverse=True)
    cases, others = (np.bincount(tie, units).astype(float) for units in (cases, others))
    beaten, beating = (others.cumsum() - others / 2) / others.sum(), 1 - (cases.cumsum() - cases / 2) / cases.sum()
    area = cases @ beaten / cases.sum()
    variances = cases @ (beaten - area) ** 2 / cases.sum(), others @ (beating - area) ** 2 / others.sum()
    return Ranking(*map(float, (cases.sum(), others.sum(), area, *variances)))
