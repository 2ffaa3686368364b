"""A clustering's scores: its mean silhouette, and its agreement with known classes."""

from collections import Counter
from collections.abc import Sequence
from math import comb, log
from typing import Any

from xdmsql.compile.clustering.feature_overlaps import DECIMALS


def scores(tallies: Sequence[tuple[Any, ...]]) -> dict[str, float]:
    """Score a clustering from `members.tallies`. Against the classes, the units in no cluster count as one more."""
    found: dict[str, float] = {"clusters": len({row[0] for row in tallies} - {None})}
    units, outliers, measured, silhouette = (sum(row[column] for row in tallies) for column in range(2, 6))
    found |= {"units": units, "outliers": outliers}
    if measured:
        found["silhouette"] = float(silhouette / measured)
    if cells := {(cluster, label): count for cluster, label, count, *_ in tallies if label is not None}:
        found |= _agreement(cells)
    return {metric: round(value, DECIMALS) for metric, value in found.items()}


def _agreement(cells: dict[tuple[Any, str], int]) -> dict[str, float]:
    """Compute ARI, NMI and purity from a table of counts. scikit-learn's functions want a label for each unit."""
    clusters, classes, largest = Counter[Any](), Counter[str](), Counter[Any]()
    for (cluster, label), count in cells.items():
        clusters[cluster] += count
        classes[label] += count
        largest[cluster] = max(largest[cluster], count)
    total, tables = clusters.total(), (cells, clusters, classes)
    both, by_cluster, by_class = (sum(comb(count, 2) for count in table.values()) for table in tables)
    expected, most = by_cluster * by_class / max(comb(total, 2), 1), (by_cluster + by_class) / 2
    joint, *entropies = (-sum(n / total * log(n / total) for n in table.values()) for table in tables)
    return {
        "ari": (both - expected) / (most - expected) if most != expected else 1,
        "nmi": max(2 - 2 * joint / sum(entropies), 0) if sum(entropies) else 1,
        "purity": largest.total() / total,
    }
