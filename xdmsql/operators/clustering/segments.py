"""SEGMENTS, the default for rows: k-medoids without the strays, into as many clusters as are of use."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from xdmsql.operators.clustering.agglomerative import average_link
from xdmsql.operators.clustering.pam import k_medoids, medoid_fitter
from xdmsql.operators.clustering.points import (
    NOISE,
    Array,
    Partition,
    Points,
    membership_weights,
    renumbered,
    silhouettes,
)

_MOST_SEGMENTS = 12
_PARTS_OF_A_CLOUD = range(4, 7)  # fewer say little more than "high" and "low", and more are hard to act on
_NEARLY_AS_GOOD = 0.75  # of the best silhouette
_COMPACT = 0.4  # the mean distance within a cluster, as a share of that to the nearest other
_SURE = 3.5  # standard errors, by which a valley must be thinner
_VALLEY = 0.7  # the most that the density between two clusters may be of that within the thinner


def segments(points: Points, clusters: int | None = None) -> Partition:
    """Cluster all but the strays, and leave the members of tiny clusters in none."""
    units = points.weights.sum()
    least = min(max(units**0.5 / 2, units / 100), units / max(20, 5 * (clusters or 0)))
    kept = ~_strays(points, least)
    if kept.sum() < (clusters or 2):
        kept[:] = True
    usual = replace(
        points,
        distances=points.distances[np.ix_(kept, kept)],
        weights=points.weights[kept],
        selves=np.broadcast_to(points.selves, len(points))[kept],
    )
    labels = np.full(len(points), NOISE)
    labels[kept] = k_medoids(usual, clusters).labels if clusters else _most_useful(usual, least)
    return Partition(labels)


def _strays(points: Points, least: float) -> Array:
    """Mark the points that must reach unusually far to gather the units of the smallest cluster."""
    order = points.distances.argsort(axis=1)
    enough = (points.weights[order].cumsum(axis=1) >= least).argmax(axis=1)
    rows = np.arange(len(points))
    reaches = points.distances[rows, order[rows, enough]]
    low, high = np.quantile(reaches, [0.25, 0.75], weights=points.weights, method="inverted_cdf")
    strays: Array = reaches > max(high + 3 * (high - low), points.mean_distance * 0.75)
    return strays


def _most_useful(points: Points, least: float) -> Array:
    """Take the finest good partition whose clusters lie apart. Where there is none, cut the cloud into a few parts."""
    counts = range(2, min(len(points), _MOST_SEGMENTS) + 1)
    linked = average_link(points, 2).hierarchy  # which follows gaps, where medoids prefer clusters of like widths
    assert linked
    cuts = (_without_tiny(linked.cut(count), points.weights, least) for count in counts)
    partitions = [_without_tiny(one.labels, points.weights, least) for one in map(medoid_fitter(points), counts)]
    partitions += [labels for labels in cuts if points.weights[labels == NOISE].sum() < 2 * least]
    merits = [_merit(points, labels) for labels in partitions]
    good = (place for place, merit in enumerate(merits) if merit > max(_NEARLY_AS_GOOD * max(merits), 0))
    if apart := [place for place in good if _lie_apart(points, partitions[place])]:
        sharp = [place for place in apart if _are_compact(points, partitions[place])]
        return partitions[
            max(apart, key=lambda place: (partitions[place].max() if place in sharp else 0, merits[place]))
        ]
    few = [place for place, count in enumerate(counts) if count in _PARTS_OF_A_CLOUD and 10 * count <= len(points)]
    return partitions[max(few or range(len(counts)), key=merits.__getitem__)]


def _without_tiny(labels: Array, weights: Array, least: float) -> Array:
    return renumbered(np.where(np.bincount(labels, weights)[labels] < least, NOISE, labels))


def _merit(points: Points, labels: Array) -> float:
    """Compute the mean silhouette, with a little added to each distance so that slight differences count less."""
    scores = silhouettes(labels, *points.sums(labels), points.selves, points.mean_distance / 4)
    return float(np.average(scores, weights=points.weights))


def _are_compact(points: Points, labels: Array) -> bool:
    """Tell whether all clusters are narrow beside their distances, which the steps of a whole number are not."""
    sums, sizes = points.sums(labels)
    means = membership_weights(labels, points.weights).T @ sums / np.outer(sizes, sizes)
    widths = means.diagonal().copy()
    np.fill_diagonal(means, np.inf)
    return bool((widths <= _COMPACT * means.min(axis=1)).all())


def _lie_apart(points: Points, labels: Array) -> bool:
    """Tell whether the units thin out between every two clusters, on the line from one to the other."""
    sums, sizes = points.sums(labels)
    for one, other in combinations(range(len(sizes)), 2):
        both = (labels == one) | (labels == other)
        line, weights = (sums[:, one] / sizes[one] - sums[:, other] / sizes[other])[both], points.weights[both]
        start, end = (np.average(line, weights=weights * (labels[both] == side)) for side in (one, other))
        near = np.abs(line - np.linspace(start, end, 7)[:, None]) <= abs(end - start) / 6
        densities, variances = near @ weights, near @ (points.weights * points.selves)[both]
        valley, peak = 2 + densities[2:-2].argmin(), 0 if densities[0] < densities[-1] else -1
        is_beyond_chance = densities[peak] - densities[valley] > _SURE * np.sqrt(variances[[peak, valley]].sum())
        if densities[2:-2].any() and not (is_beyond_chance and densities[valley] < _VALLEY * densities[peak]):
            return False
    return True
