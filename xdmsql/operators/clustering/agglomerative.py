"""Agglomerative clustering by single, complete or average link."""

import numpy as np

from xdmsql.operators.clustering.dendrogram import cut_hierarchy
from xdmsql.operators.clustering.points import Array, Hierarchy, Merge, Partition, Points, membership_weights


def single_link(points: Points, clusters: int | None = None) -> Partition:
    return _linked(points, clusters, "single")


def complete_link(points: Points, clusters: int | None = None) -> Partition:
    return _linked(points, clusters, "complete")


def average_link(points: Points, clusters: int | None = None) -> Partition:
    merges = _average_merges(points.distances, points.weights)
    return cut_hierarchy(points, Hierarchy(np.arange(len(points)), merges), clusters)


def merged_groups(points: Points, groups: Array, clusters: int | None) -> Partition:
    """Cluster by average link, starting from groups of points."""
    members = membership_weights(groups, points.weights)
    sizes = members.sum(axis=0)
    means = members.T @ points.distances @ members / np.outer(sizes, sizes)
    return cut_hierarchy(points, Hierarchy(groups, _average_merges((means + means.T) / 2, sizes)), clusters)


def _linked(points: Points, clusters: int | None, method: str) -> Partition:
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    rows = linkage(squareform(points.distances, checks=False), method)
    merges = [Merge(int(left), int(right), float(height)) for left, right, height, _ in rows]
    return cut_hierarchy(points, Hierarchy(np.arange(len(points)), merges), clusters)


def _average_merges(distances: Array, weights: Array) -> list[Merge]:
    """Merge by a chain of nearest neighbours. SciPy's `linkage` has no weights, and counts equal units as one."""
    distances, sizes, count = distances.astype(float), weights.astype(float), len(weights)
    np.fill_diagonal(distances, np.inf)
    gone, heights = np.zeros(count), np.zeros(count)
    chain: list[int] = []
    joins: list[tuple[float, int, int]] = []
    while len(joins) < count - 1:
        chain = chain or [int(gone.argmin())]
        row = distances[chain[-1]] + gone
        nearest = int(row.argmin())
        if len(chain) < 2 or row[nearest] < row[chain[-2]]:
            chain.append(nearest)
            continue
        kept, lost = sorted((chain.pop(), chain.pop()))
        # Rounding must not put a merge below its parts.
        heights[kept] = max(distances[kept, lost], heights[kept], heights[lost])
        joins.append((float(heights[kept]), kept, lost))
        mean = (distances[kept] * sizes[kept] + distances[lost] * sizes[lost]) / (sizes[kept] + sizes[lost])
        distances[kept] = distances[:, kept] = mean
        sizes[kept] += sizes[lost]
        gone[lost] = np.inf
    nodes, merges = list(range(count)), list[Merge]()
    for height, kept, lost in sorted(joins, key=lambda join: join[0]):
        merges.append(Merge(nodes[kept], nodes[lost], height))
        nodes[kept] = count + len(merges) - 1
    return merges
