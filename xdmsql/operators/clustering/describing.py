"""What a clustering says of itself: its representatives, its dendrogram and its scores."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from math import comb, log
from typing import Any

import numpy as np

from xdmsql.compile.clustering.overlaps import DECIMALS
from xdmsql.operators.clustering.comparing import Columns
from xdmsql.operators.clustering.exemplars import Exemplar
from xdmsql.operators.clustering.measure import GOWER, ORDERED, Measure, Profile
from xdmsql.operators.clustering.points import NOISE, Array, Hierarchy, Partition, Points, membership_weights

_MOST_TRAITS = 500


def by_size(found: Partition, weights: Array) -> Partition:
    """With the largest cluster first, and of equals the one that occurs first."""
    members = membership_weights(found.labels, weights)
    order = np.lexsort(((members > 0).argmax(axis=0), -members.sum(axis=0).round(6)))
    labels = np.append(order.argsort(), NOISE)[found.labels]
    return replace(found, labels=labels, memberships=None if found.memberships is None else found.memberships[:, order])


def exemplars(points: Points, found: Partition, least_membership: float | None) -> list[Exemplar]:
    """Without a `least_membership`, each is in its own cluster only."""
    fences: dict[int, float] = {}
    sums = points.sums(found.labels)[0].round(9)
    for cluster in range(found.labels.max() + 1):
        members = np.flatnonzero(found.labels == cluster)
        medoid = members[sums[members, cluster].argmin()]
        similarities, weights = 1 - points.distances[medoid, members], points.weights[members]
        low, high = np.quantile(similarities, [0.25, 0.75], weights=weights, method="inverted_cdf")
        # Tukey's fence, widened where most members are equal.
        fences[medoid] = round(float(low - max(1.5 * (high - low), points.mean_distance / 4)), DECIMALS)

    def shares(number: int, own: int) -> tuple[list[int], list[float]]:
        if own == NOISE or found.memberships is None:
            return ([], []) if own == NOISE else ([own + 1], [1.0])
        row = found.memberships[number].round(9)
        others = (c for c in (-row).argsort(kind="stable").tolist() if c != own and row[c])
        kept = [own, *(c for c in others if least_membership is not None and row[c] >= least_membership)]
        return [cluster + 1 for cluster in kept], row[kept].tolist()

    both = enumerate(zip(points.weights.tolist(), found.labels.tolist(), strict=True))
    return [Exemplar(weight, fences.get(number), *shares(number, own)) for number, (weight, own) in both]


def dendrogram(points: Points, hierarchy: Hierarchy, labels: Array, names: Sequence[str]) -> list[list[Any]]:
    """The rows of `DENDROGRAM`: first the points, then any leaves that hold several, then the merges."""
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


def traits(measure: Measure, profiles: Sequence[Profile], dates: Container[str]) -> tuple[list[str], Array]:
    """What a concept tree can ask, as far as the traits that divide the profiles most evenly."""
    if measure.name == GOWER:
        lists = _row_traits(measure, profiles, dates)
    elif measure.name in ORDERED:
        lists = [[*dict.fromkeys([*_paths(one), *one.words])] for one in profiles]
    else:
        lists = [[*dict.fromkeys([*one.names, *one.words])] for one in profiles]
    columns = Columns(lists)
    met, names = columns.counts(lists)[:, :-1], list(columns.numbers)
    kept = np.abs(met.sum(axis=0) - len(lists) / 2).argsort(kind="stable")[:_MOST_TRAITS]
    return [names[number] for number in kept], met[:, kept].toarray() > 0


def _paths(tree: Profile) -> Iterator[str]:
    above = [""]
    for name, level in zip(tree.names, map(int, tree.weights), strict=True):
        above[level:] = [f"{above[level - 1]}/{name}"]
        yield above[-1]


def _row_traits(measure: Measure, profiles: Sequence[Profile], dates: Container[str]) -> list[list[str]]:
    rows = [dict(zip(one.names, one.words, strict=True)) for one in profiles]
    lists = [[f"{name} = {value}" for name, value in row.items() if name not in measure.spans] for row in rows]
    for name in measure.spans:
        values = [float(row[name]) for row in rows if name in row]
        cuts = np.unique(np.quantile(values, np.arange(1, 10) / 10, method="lower")) if values else ()
        for cut in cuts:
            shown = str(np.datetime64(int(cut), "s")).removesuffix("T00:00:00") if name in dates else f"{cut:.15g}"
            for row, met in zip(rows, lists, strict=True):
                if name in row and float(row[name]) <= cut:
                    met.append(f"{name} <= {shown}")
    return lists


def scores(tallies: Sequence[tuple[Any, ...]]) -> dict[str, float]:
    """From `members.tallies`. Against the classes, the units that are in no cluster count as one more."""
    found: dict[str, float] = {"clusters": len({row[0] for row in tallies} - {None})}
    units, outliers, measured, silhouette = (sum(row[column] for row in tallies) for column in range(2, 6))
    found |= {"units": units, "outliers": outliers}
    if measured:
        found["silhouette"] = float(silhouette / measured)
    if cells := {(cluster, label): count for cluster, label, count, *_ in tallies if label is not None}:
        found |= _agreement(cells)
    return {metric: round(value, DECIMALS) for metric, value in found.items()}


def _agreement(cells: dict[tuple[Any, str], int]) -> dict[str, float]:
    """scikit-learn's functions want a label for each unit, and these need only the table of counts."""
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
