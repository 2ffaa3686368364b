"""DBSCAN: a cluster is a region in which units have enough neighbours within a radius."""

import numpy as np

from xdmsql.operators.clustering.points import Partition, Points, best_of

_RADII = 20  # that are tried where none is given


def dbscan(points: Points, radius: float | None = None, *, min_size: int) -> Partition:
    from sklearn.cluster import DBSCAN

    def fit(reach: float) -> Partition:
        model = DBSCAN(reach + 1e-12, min_samples=min_size, metric="precomputed")
        labels = model.fit_predict(points.distances, sample_weight=points.weights)
        return Partition(labels, chosen=(("radius", reach),))

    if radius is not None:
        return fit(radius)
    radii = np.linspace(0, points.distances.max(), _RADII, endpoint=False)[1:]
    return best_of(points, (fit(float(f"{reach:.3g}")) for reach in radii))
