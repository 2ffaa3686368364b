"""Cutting a hierarchy into clusters, and writing it as a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xdmsql.compile.clustering.feature_overlaps import DECIMALS
from xdmsql.operators.clustering.points import MOST_CHOSEN, Array, Hierarchy, Partition, Points, renumbered


def cut_hierarchy(points: Points, hierarchy: Hierarchy, clusters: int | None) -> Partition:
    """Cut a hierarchy into so many clusters, or else into the number of the highest merit."""
    return Partition(hierarchy.cut(clusters or _best_count(points, hierarchy)), hierarchy=hierarchy)


def _best_count(points: Points, hierarchy: Hierarchy) -> int:
    """Find the number of clusters of the highest merit. Going up, a merge only adds two sums of distances."""
    count = len(hierarchy.merges) + 1
    most = min(count, MOST_CHOSEN)
    labels = hierarchy.cut(most)
    sums, sizes = points.sums(labels)
    examples = np.unique(hierarchy.leaves, return_index=True)[1].tolist()
    for merge in hierarchy.merges:
        examples.append(examples[merge.left])
    merits = [(points.merit(labels, (sums, sizes)), most)]
    for clusters, merge in zip(range(most - 1, 1, -1), hierarchy.merges[count - most :], strict=False):
        kept, lost = labels[examples[merge.left]], labels[examples[merge.right]]
        sums[:, kept] += sums[:, lost]
        sizes[kept] += sizes[lost]
        sums, sizes = np.delete(sums, lost, axis=1), np.delete(sizes, lost)
        labels = renumbered(np.where(labels == lost, kept, labels))
        merits.append((points.merit(labels, (sums, sizes)), clusters))
    return max(merits)[1]


def dendrogram_rows(points: Points, hierarchy: Hierarchy, labels: Array, names: Sequence[str]) -> list[list[Any]]:
    """Make the rows of `DENDROGRAM`: first the points, then any leaves that hold several, then the merges."""
    rows: list[list[Any]] = [
        [None, 0, weight, label + 1, name, None]
        for weight, label, name in zip(points.weights.tolist(), labels.tolist(), names, strict=True)
    ]

    def joined(children: Sequence[int], height: float) -> int:
        clusters = {rows[child][3] for child in children}
        size = sum(rows[child][2] for child in children)
        rows.append([None, round(height, DECIMALS), size, clusters.pop() if len(clusters) == 1 else None, None, None])
        for child in children:
            rows[child][0] = len(rows)
        return len(rows) - 1

    leaves: list[list[int]] = [[] for _ in range(len(hierarchy.merges) + 1)]
    for point, leaf in enumerate(hierarchy.leaves.tolist()):
        leaves[leaf].append(point)
    nodes = [joined(members, 0) if members[1:] else members[0] for members in leaves]
    for merge in hierarchy.merges:
        if merge.condition:
            rows[nodes[merge.left]][5], rows[nodes[merge.right]][5] = merge.condition, f"not {merge.condition}"
        nodes.append(joined([nodes[merge.left], nodes[merge.right]], merge.height))
    return [[parent, height, round(size), *rest] for parent, height, size, *rest in rows]
