"""Clusters from a self-organising map (Kohonen)."""

import numpy as np

from xdmsql.operators.clustering.agglomerative import merged_groups
from xdmsql.operators.clustering.points import Partition, Points, renumbered

_MAP_ROUNDS = 30


def self_organising_map(points: Points, clusters: int | None = None) -> Partition:
    """Train Kohonen's batch map, and merge its neurons by average link (Vesanto and Alhoniemi)."""
    from scipy.spatial.distance import cdist
    from scipy.special import softmax

    coordinates = points.coordinates
    side = int(np.ceil(np.sqrt(max(5 * np.sqrt(len(points)), 4 * (clusters or 0)))))
    places = np.indices((side, side)).reshape(2, -1).T
    apart = cdist(places, places, "sqeuclidean")
    neurons = coordinates[np.random.default_rng(points.seed).integers(len(points), size=len(places))]
    for radius in np.geomspace(side / 2, 0.2, _MAP_ROUNDS):
        winners = cdist(coordinates, neurons, "sqeuclidean").argmin(axis=1)
        pulls = softmax(np.log(points.weights) - apart[:, winners] / (2 * radius**2), axis=1)
        neurons = pulls @ coordinates
    winners = cdist(coordinates, neurons, "sqeuclidean").argmin(axis=1)
    return merged_groups(points, renumbered(winners), clusters)
