"""The table of clustering methods, and checking and running a METHOD."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from xdmsql.errors import InputError, LimitError, counted
from xdmsql.language.statement import Clause
from xdmsql.operators.clustering.agglomerative import average_link, complete_link, single_link
from xdmsql.operators.clustering.collection import Collection
from xdmsql.operators.clustering.comparison_limits import MAX_MATRIX, check_node_pairs, most_node_pairs
from xdmsql.operators.clustering.dbscan import dbscan
from xdmsql.operators.clustering.divisive import concept_tree, divisive
from xdmsql.operators.clustering.grid_clustering import grid
from xdmsql.operators.clustering.k_means import fuzzy, k_means, mixture
from xdmsql.operators.clustering.options import MineClusters
from xdmsql.operators.clustering.pam import k_medoids, link_or_medoids
from xdmsql.operators.clustering.points import Partition, Points
from xdmsql.operators.clustering.segments import segments
from xdmsql.operators.clustering.self_organising_map import self_organising_map
from xdmsql.operators.clustering.similarity_measure import AUTO

DEFAULT_SAMPLE = 1000
_SMALLEST_SAMPLE = 50
_SHARE_OF_LIMIT = 1 / 30  # of the pairs of nodes, for the sample of a measure that edits
_MOST_FUZZINESS = 10


@dataclass(frozen=True)
class Method:
    function: Callable[..., Partition]  # of the points and the settings
    settings: tuple[str, ...] = ("clusters",)
    samples: bool = True  # unless it is told to take all points


_METHODS = {
    AUTO: Method(link_or_medoids, ("clusters", "cut")),
    "SINGLE-LINK": Method(single_link, ("clusters", "cut"), samples=False),
    "COMPLETE-LINK": Method(complete_link, ("clusters", "cut"), samples=False),
    "AVERAGE-LINK": Method(average_link, ("clusters", "cut"), samples=False),
    "DIVISIVE": Method(divisive, samples=False),
    "CONCEPT-TREE": Method(concept_tree),
    "DBSCAN": Method(dbscan, ("radius", "min-size"), samples=False),
    "GRID": Method(grid, ("clusters", "cells")),
    "K-MEDOIDS": Method(k_medoids),
    "SEGMENTS": Method(segments),
    "K-MEANS": Method(k_means),
    "MIXTURE": Method(mixture),
    "SOM": Method(self_organising_map),
    "FUZZY": Method(fuzzy, ("clusters", "fuzziness", "threshold")),
}


def check_method(method: Clause) -> None:
    name = method.get("Name", AUTO)
    takes = (*_METHODS[name].settings, "sample", "seed")
    if unknown := method.values.keys() - {"Name", *takes}:
        raise InputError(f"The method {name} has no setting {min(unknown)}, only {', '.join(takes)}.", method.place)
    if {"clusters", "cut"} <= method.values.keys():
        raise InputError("Give the number of clusters or the similarity to cut at, and not both.", method.place)
    if not 1 < method.get("fuzziness", MineClusters.fuzziness) <= _MOST_FUZZINESS:
        raise InputError(f"fuzziness must be above 1, and at most {_MOST_FUZZINESS}. Try 1.5 or 2.", method.place)


def sample_size(method: Clause, collection: Collection) -> int:
    """Decide how many points to cluster, and refuse what would be too much."""
    name, total, clusters = method.get("Name", AUTO), collection.points.rows, method.get("clusters", 1)
    if clusters > collection.units.rows:
        units = counted(collection.units.rows, "unit")
        raise InputError(f"{clusters:,} clusters cannot be made of {units}. Ask for fewer, or for none.", method.place)
    mean_nodes = max(collection.nodes / total, 1)
    affordable = int((2 * most_node_pairs(collection.measure.name) * _SHARE_OF_LIMIT) ** 0.5 / mean_nodes)
    usual = min(DEFAULT_SAMPLE, max(affordable, _SMALLEST_SAMPLE))
    asked = method.get("sample", max(usual, 2 * clusters) if _METHODS[name].samples else total)
    size = min(asked if isinstance(asked, int) else ceil(asked * total), total)
    if size < min(clusters, total):
        raise InputError(f"A sample of {size:,} is too small for {counted(clusters, 'cluster')}.", method.place)
    remedy = f'Cluster a sample, with sample="{usual}" (--sample), or use a method that scales: AUTO or K-MEANS.'
    if size > MAX_MATRIX:
        raise LimitError(
            f"{name} would need the distances among {size:,} different units, and the limit is {MAX_MATRIX:,}. {remedy}"
        )
    check_node_pairs(collection.measure, (size * mean_nodes) ** 2 / 2, remedy)
    check_node_pairs(collection.measure, size * total * mean_nodes**2, "", only_bounds=True)
    return size


def partition(method: Clause, points: Points) -> Partition:
    """Cluster points by the method that a METHOD names."""
    name, clusters = method.get("Name", AUTO), method.get("clusters")
    settings = {}
    for setting in set(_METHODS[name].settings) - {"cut", "threshold"}:  # those two apply to the method's result
        option = setting.replace("-", "_")
        if (value := method.get(setting, getattr(MineClusters, option))) is not None:
            settings[option] = value if isinstance(value, int) else float(value)
    one = np.zeros(len(points), int)
    if not points.distances.any():
        return Partition(one)
    if clusters:
        settings["clusters"] = max(min(clusters, len(points)), 2)
    found = _METHODS[name].function(points, **settings)
    if found.hierarchy and "cut" in method.values:
        above = sum(merge.height > 1 - method["cut"] + 1e-9 for merge in found.hierarchy.merges)
        return replace(found, labels=found.hierarchy.cut(above + 1))
    # A few units that are all alike, or all unlike, give no cluster a silhouette.
    is_one_kind = not clusters and name != "DBSCAN" and points.merit(found.labels) <= 0 and points.mean_distance < 0.5
    return replace(found, labels=one, memberships=None) if clusters == 1 or is_one_kind else found
