"""K-means on a measure's principal coordinates, and the soft methods that start from it: fuzzy c-means and EM."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from xdmsql.operators.clustering.points import (
    Array,
    Partition,
    Points,
    renumbered,
    with_best_count,
)

_ROUNDS = 300
_MIXTURE_DIMENSIONS = 20
_MIXTURE_ROWS = 5000


def k_means(points: Points, clusters: int | None = None) -> Partition:
    return with_best_count(points, clusters, lambda count: Partition(renumbered(_fitted_means(points, count).labels_)))


def fuzzy(points: Points, clusters: int | None = None, *, fuzziness: float) -> Partition:
    """Run Bezdek's fuzzy c-means, started from k-means."""
    from scipy.spatial.distance import cdist
    from scipy.special import softmax

    def fit(count: int) -> Partition:
        centres = _fitted_means(points, count).cluster_centers_
        for _ in range(_ROUNDS):
            squares = cdist(points.coordinates, centres, "sqeuclidean").clip(1e-18)
            memberships = softmax(np.log(squares) / (1 - fuzziness), axis=1)
            pulls = memberships**fuzziness * points.weights[:, None]
            before, centres = centres, pulls.T @ points.coordinates / pulls.sum(axis=0).clip(1e-300)[:, None]
            if np.abs(centres - before).max() < 1e-6:
                break
        return _soft_partition(memberships)

    return with_best_count(points, clusters, fit)


def mixture(points: Points, clusters: int | None = None) -> Partition:
    """Fit Gaussians with diagonal covariances by EM, started from k-means."""
    from sklearn.mixture import GaussianMixture

    coordinates = points.coordinates[:, :_MIXTURE_DIMENSIONS]
    # scikit-learn's mixtures take no weights.
    copies = np.rint(points.weights * min(1, _MIXTURE_ROWS / points.weights.sum())).clip(1).astype(int)
    rows = coordinates.repeat(copies, axis=0)

    def fit(count: int) -> Partition:
        centres = _fitted_means(points, count).cluster_centers_[:, :_MIXTURE_DIMENSIONS]
        # Without a floor on the variances, a component shrinks onto a set of equal units.
        floor = max(rows.var(axis=0).sum() * 1e-3, 1e-12)
        model = GaussianMixture(
            count,
            covariance_type="diag",
            reg_covar=floor,
            means_init=centres,
            weights_init=np.full(count, 1 / count),
            precisions_init=np.full(centres.shape, 0.1 / floor),
            random_state=points.seed,
        )
        with _quietly():
            return _soft_partition(model.fit(rows).predict_proba(coordinates))

    return with_best_count(points, clusters, fit)


def _fitted_means(points: Points, count: int) -> Any:
    from sklearn.cluster import KMeans

    with _quietly():
        return KMeans(count, n_init=5, random_state=points.seed).fit(points.coordinates, sample_weight=points.weights)


def _soft_partition(memberships: Array) -> Partition:
    """Put each point in its likeliest cluster, and drop the clusters that are no point's first."""
    kept = memberships[:, np.unique(memberships.argmax(axis=1))]
    return Partition(kept.argmax(axis=1), kept / kept.sum(axis=1, keepdims=True))


@contextmanager
def _quietly() -> Iterator[None]:
    """Finding fewer clusters than were asked for is reported once, for every method."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        yield
