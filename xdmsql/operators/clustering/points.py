"""What every clustering method is given, and what it gives back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

NOISE = -1
MOST_CHOSEN = 100  # the most clusters that are tried when their number is not given
_DIMENSIONS = 50
_PATIENCE = 6


@dataclass(frozen=True)
class Points:
    """Units that the measure cannot tell apart are one point."""

    distances: Array  # between 0 and 1
    weights: Array  # how many units each stands for
    traits: Callable[[], tuple[Sequence[str], Array]]  # conditions, and which point meets which
    seed: int = 0
    # Of a point's weight, what is no fellow of one of its units: that unit, and in a sample those that were not drawn.
    selves: Array | int = 1

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def mean_distance(self) -> float:
        total = self.weights.sum()
        return float(self.weights @ self.distances @ self.weights / max(total * (total - 1), 1))

    @cached_property
    def coordinates(self) -> Array:
        """Principal coordinates (Gower 1966), which let a method that needs vectors work on any measure.

        The distances are taken as squared, since the roots of Jaccard's, Gower's and the cosine distance are Euclidean.
        """
        from scipy.sparse.linalg import eigsh

        shares = self.weights / self.weights.sum()
        means, roots = self.distances @ shares, np.sqrt(shares)
        gram = (means[:, None] + means - shares @ means - self.distances) * (roots[:, None] / 2)
        gram *= roots
        if len(self) <= 10 * _DIMENSIONS:
            values, vectors = np.linalg.eigh(gram)
        else:
            values, vectors = eigsh(gram, _DIMENSIONS, which="LA", v0=np.random.default_rng(0).random(len(self)))
        kept = np.argsort(-values)[: np.clip((values > values.max() * 1e-9).sum(), 1, _DIMENSIONS)]
        coordinates: Array = vectors[:, kept] * np.sqrt(values[kept].clip(0)) / roots[:, None]
        return coordinates

    def sums(self, labels: Array) -> tuple[Array, Array]:
        """Give each point's total distance to the units of each cluster, and the clusters' sizes."""
        members = membership_weights(labels, self.weights)
        return np.asfortranarray(self.distances @ members), members.sum(axis=0)

    def merit(self, labels: Array, sums: tuple[Array, Array] | None = None) -> float:
        """Compute the mean silhouette after adding the mean distance to every distance.

        The plain silhouette is perfect when each set of equal units is a cluster, however slightly the sets differ.
        """
        scores = silhouettes(labels, *(sums or self.sums(labels)), self.selves, self.mean_distance)
        return round(float(np.average(scores, weights=self.weights)), 9)


@dataclass(frozen=True)
class Merge:
    """One join of two nodes in a dendrogram. They are numbered as in SciPy: first the leaves, then the merges."""

    left: int
    right: int
    height: float
    condition: str | None = None  # that the left node meets, and the right does not


@dataclass(frozen=True)
class Hierarchy:
    leaves: Array  # each point's leaf
    merges: Sequence[Merge]  # from the lowest

    def cut(self, clusters: int) -> Array:
        count = len(self.merges) + 1
        tops = np.arange(2 * count - 1)
        for number in reversed(range(max(count - clusters, 0))):
            merge = self.merges[number]
            tops[merge.left] = tops[merge.right] = tops[count + number]
        return renumbered(tops[self.leaves])


@dataclass(frozen=True)
class Partition:
    labels: Array  # from 0, or NOISE
    memberships: Array | None = None  # by point and cluster, for a soft method
    hierarchy: Hierarchy | None = None
    chosen: tuple[tuple[str, object], ...] = ()  # settings that the method found itself


def renumbered(labels: Array) -> Array:
    """Number clusters from 0 and without gaps."""
    numbers: Array = np.unique(labels, return_inverse=True)[1] - int(NOISE in labels)
    return numbers


def membership_weights(labels: Array, weights: Array) -> Array:
    """Make the matrix, by point and cluster, that has each point's weight in its own cluster."""
    members: Array = (labels[:, None] == np.arange(labels.max() + 1)) * weights[:, None]
    return members


def silhouettes(labels: Array, sums: Array, sizes: Array, selves: Array | int = 1, padding: float = 0) -> Array:
    """Compute Rousseeuw's silhouettes, with 0 for a lone unit. `selves` is what a point adds to its cluster's size."""
    if np.count_nonzero(sizes) < 2:
        return np.zeros(len(labels))
    rows, others = np.arange(len(labels)), sizes[labels] - selves
    within = sums[rows, labels] / np.maximum(others, 1e-3)
    means = np.divide(sums, np.where(sizes > 0, sizes, 1), order="F")  # the minima are then taken a column at a time
    means[:, sizes <= 0] = np.inf
    means[rows, labels] = np.inf
    nearest = means.min(axis=1)
    scores = (nearest - within) / np.maximum(np.maximum(nearest, within) + padding, 1e-12)
    return np.where((others > 1e-3) & (labels != NOISE), scores, 0)


def best_of(points: Points, candidates: Iterable[Partition], patience: int | None = None) -> Partition:
    """Choose the last partition of the highest merit. With `patience`, the search ends after that many worse ones."""
    best, highest, worse = None, -np.inf, 0
    for candidate in candidates:
        merit, worse = points.merit(candidate.labels), worse + 1
        if merit >= highest:
            best, highest, worse = candidate, merit, 0
        if worse == patience:
            break
    assert best
    return best


def with_best_count(points: Points, clusters: int | None, fit: Callable[[int], Partition]) -> Partition:
    """Cluster the points into the given number of clusters, or else into the number that parts them best."""
    if clusters:
        return fit(clusters)
    return best_of(points, map(fit, range(2, min(len(points), MOST_CHOSEN) + 1)), _PATIENCE)
