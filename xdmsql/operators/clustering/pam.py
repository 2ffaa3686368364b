"""K-medoids by PAM, partitioning around medoids (Kaufman and Rousseeuw)."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from xdmsql.operators.clustering.agglomerative import average_link
from xdmsql.operators.clustering.points import Partition, Points, membership_weights, renumbered, with_best_count

_ROUNDS = 300


def k_medoids(points: Points, clusters: int | None = None) -> Partition:
    return with_best_count(points, clusters, medoid_fitter(points))


def medoid_fitter(points: Points) -> Callable[[int], Partition]:
    """Make the function that fits a number of clusters. Each call must ask for more, and starts from the last.

    It adds medoids greedily, then makes the best swap until none helps, pricing all swaps at once as FastPAM1 does.
    """
    distances, weights = points.distances, points.weights
    medoids = [int((distances @ weights).argmin())]
    capped = np.empty(distances.shape)  # reused, since making a block of memory takes longer than the arithmetic

    def fit(count: int) -> Partition:
        while len(medoids) < count:
            costs = np.minimum(distances, distances[medoids].min(axis=0), out=capped) @ weights
            costs[medoids] = np.inf
            medoids.append(int(costs.argmin()))
        for _ in range(_ROUNDS):
            labels = distances[medoids].argmin(axis=0)
            first, second = np.partition(distances[medoids], 1, axis=0)[:2]
            members = membership_weights(labels, weights)
            costs = np.minimum(distances, first, out=capped) @ (weights[:, None] - members)
            costs += np.minimum(distances, second, out=capped) @ members
            newcomer, leaver = np.unravel_index(costs.argmin(), costs.shape)
            if costs[newcomer, leaver] > first @ weights - 1e-9:
                break
            medoids[leaver] = int(newcomer)
        return Partition(renumbered(labels))

    return fit


def link_or_medoids(points: Points, clusters: int | None = None) -> Partition:
    """Run AUTO: average link, or PAM for another number of clusters than the link's own best.

    Cut at another number, average link spends clusters on stragglers and joins large kinds.
    """
    linked = average_link(points)
    if clusters in (None, linked.labels.max() + 1):
        return linked
    return replace(k_medoids(points, clusters), chosen=(("Name", "K-MEDOIDS"),))
