"""Clustering a sample of a collection's points, and placing the others."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from xdmsql.compile.clustering import members, unit_profiles
from xdmsql.compile.clustering.feature_overlaps import DECIMALS
from xdmsql.compile.units.typed_parameters import DATE
from xdmsql.language.statement import Clause
from xdmsql.operators.clustering.clustering_methods import partition
from xdmsql.operators.clustering.collection import Collection
from xdmsql.operators.clustering.dendrogram import dendrogram_rows
from xdmsql.operators.clustering.distance_blocks import distance_matrix
from xdmsql.operators.clustering.divisive import concept_traits
from xdmsql.operators.clustering.exemplars import Exemplar, Exemplars, Places
from xdmsql.operators.clustering.measure_comparers import comparer
from xdmsql.operators.clustering.options import MineClusters
from xdmsql.operators.clustering.point_batches import batches
from xdmsql.operators.clustering.points import NOISE, Array, Partition, Points, membership_weights
from xdmsql.operators.clustering.row_upload import loaded, loaded_arrays
from xdmsql.operators.clustering.similarity_measure import Profile
from xdmsql.postgres.runner import Row, Runner
from xdmsql.steps import Relation, array


@dataclass(frozen=True)
class Fitted:
    places: Relation
    exemplars: Relation
    is_soft: bool
    dendrogram: list[list[Any]]
    chosen: dict[str, Any]  # settings that the method found itself


def fitted(collection: Collection, method: Clause, size: int, runner: Runner) -> Fitted:
    """Cluster a sample of `size` points, and place every point in a table on the server."""
    measure, seed = collection.measure, method.get("seed", MineClusters.seed)
    rows, weights = _sample(collection, size, seed, runner)
    ids, profiles = [row[0] for row in rows], [Profile(*row[2:6]) for row in rows]
    distances = distance_matrix(comparer(measure, profiles), profiles)
    dates = {one.name for one in collection.parameters if one.type == DATE}
    sizes = [row[1] for row in rows]
    selves = weights - sizes + 1
    points = Points(distances, weights, lambda: concept_traits(measure, profiles, dates), seed % 2**32, selves)
    found = _by_size(partition(method, points), weights)
    chosen: dict[str, Any] = dict(found.chosen)
    least_membership = float(method.get("threshold", 0)) if method.get("Name") == "FUZZY" else None
    exemplars = Exemplars(_exemplars(points, found, least_membership), chosen.get("radius"))
    places: Iterable[Places] = [exemplars.own_places(ids, sizes, points)]
    if size < collection.points.rows:
        places = chain(places, exemplars.places(batches(runner, collection, profiles, ids, are_new=False)))
    tree = []
    if found.hierarchy:
        names = [name for (name,) in runner.fetch(members.names_of(collection.units, array(ids, "integer")))]
        tree = dendrogram_rows(points, found.hierarchy, found.labels, names)
    drawn = ((number, point, *one) for number, (point, one) in enumerate(zip(ids, exemplars.all, strict=True), 1))
    return Fitted(
        loaded_arrays(runner, "places", members.PLACE_COLUMNS, places),
        loaded(runner, "drawn_points", members.EXEMPLAR_COLUMNS, drawn),
        exemplars.are_soft,
        tree,
        chosen,
    )


def _sample(collection: Collection, size: int, seed: int, runner: Runner) -> tuple[list[Row], Array]:
    """Draw points, and give with them how many of all the units each stands for."""
    points, by_label = collection.points, collection.label_names is not None
    if size == points.rows:
        rows = runner.fetch(unit_profiles.listing(points))
        return rows, np.array([row[1] for row in rows], float)
    sizes = runner.run(unit_profiles.feature_sizes(points, by_label=by_label).kept())
    masses = runner.run((unit_profiles.label_masses if by_label else unit_profiles.masses)(points, sizes).kept())
    rows = runner.fetch(unit_profiles.drawn(points, masses, size + 1, seed))
    first_left_out = min(rows, key=lambda row: row[-1])
    rows.remove(first_left_out)
    return rows, np.array([row[1] * max(1, first_left_out[-1] / row[-2]) for row in rows], float).round(6)


def _by_size(found: Partition, weights: Array) -> Partition:
    """Renumber clusters so that the largest is first, and of equals the one that occurs first."""
    members = membership_weights(found.labels, weights)
    order = np.lexsort(((members > 0).argmax(axis=0), -members.sum(axis=0).round(6)))
    labels = np.append(order.argsort(), NOISE)[found.labels]
    return replace(found, labels=labels, memberships=None if found.memberships is None else found.memberships[:, order])


def _exemplars(points: Points, found: Partition, least_membership: float | None) -> list[Exemplar]:
    """Describe each point for later placing. Without a `least_membership`, each is in its own cluster only."""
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
