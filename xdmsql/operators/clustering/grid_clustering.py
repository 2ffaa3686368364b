"""Clusters from the occupied cells of a grid over a measure's principal coordinates."""

from dataclasses import replace

import numpy as np

from xdmsql.operators.clustering.agglomerative import merged_groups
from xdmsql.operators.clustering.points import Array, Partition, Points, best_of, renumbered

_GRID_DIMENSIONS = 10
_RESOLUTIONS = (4, 6, 8, 12, 16, 24, 32, 64, 128, 1024)


def grid(points: Points, clusters: int | None = None, cells: int | None = None) -> Partition:
    """Occupied cells that touch make a cluster, as in CLIQUE. The axes are the first principal coordinates."""
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial.distance import cdist

    coordinates = points.coordinates[:, :_GRID_DIMENSIONS]
    coordinates = (coordinates - coordinates.min(axis=0)) / max(np.ptp(coordinates, axis=0).max(), 1e-12)

    def fit(count: int) -> Partition:
        places: Array = np.minimum((coordinates * count).astype(int), count - 1)
        occupied, cell = np.unique(places, axis=0, return_inverse=True)
        regions = connected_components(cdist(occupied, occupied, "chebyshev") <= 1, directed=False)[1]
        return Partition(renumbered(regions[cell.ravel()]), chosen=(("cells", count),))

    candidates = map(fit, [cells] if cells else _RESOLUTIONS)
    if not clusters:
        return best_of(points, candidates)
    for found in candidates:
        if found.labels.max() + 1 >= clusters:
            break
    return replace(merged_groups(points, found.labels, clusters), chosen=found.chosen)
