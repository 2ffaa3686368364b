"""Clustering a sample of a collection's points, and placing the others."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from xdmsql.compile.clustering import features, members
from xdmsql.compile.units.typed_parameters import DATE
from xdmsql.language.statement import Clause
from xdmsql.operators.clustering import describing
from xdmsql.operators.clustering.collection import Collection
from xdmsql.operators.clustering.comparing import comparer, distance_matrix
from xdmsql.operators.clustering.exemplars import Exemplars
from xdmsql.operators.clustering.measure import Profile
from xdmsql.operators.clustering.methods import partition
from xdmsql.operators.clustering.points import Array, Points
from xdmsql.operators.clustering.spooling import loaded
from xdmsql.operators.clustering.structures import WORTH_SPLITTING
from xdmsql.postgres.runner import Row, Runner
from xdmsql.steps import Relation, array


@dataclass(frozen=True)
class Fitted:
    places: Relation
    dendrogram: list[list[Any]]
    chosen: dict[str, Any]  # settings that the method found itself


def fitted(collection: Collection, method: Clause, size: int, runner: Runner) -> Fitted:
    measure, seed = collection.measure, method.get("seed", 0)
    rows, weights = _sample(collection.points, size, seed, runner)
    ids, profiles = [row[0] for row in rows], [Profile(*row[2:6]) for row in rows]
    compare = comparer(measure, profiles)
    distances = distance_matrix(compare, profiles)
    dates = {one.name for one in collection.parameters if one.type == DATE}
    selves = weights - [row[1] for row in rows] + 1
    points = Points(distances, weights, lambda: describing.traits(measure, profiles, dates), seed % 2**32, selves)
    found = describing.by_size(partition(method, points), weights)
    chosen: dict[str, Any] = dict(found.chosen)
    least_membership = float(method.get("threshold", 0)) if method.get("Name") == "FUZZY" else None
    exemplars = Exemplars(describing.exemplars(points, found, least_membership), chosen.get("radius"))
    places = exemplars.own_places(ids, points)
    if size < collection.points.rows:
        places = chain(places, exemplars.places(runner, collection.points, compare, without=ids))
    tree = []
    if found.hierarchy:
        names = [name for (name,) in runner.fetch(members.names_of(collection.units, array(ids, "integer")))]
        tree = describing.dendrogram(points, found.hierarchy, found.labels, names)
    return Fitted(loaded(runner, "places", members.PLACE_COLUMNS, places), tree, chosen)


def _sample(points: Relation, size: int, seed: int, runner: Runner) -> tuple[list[Row], Array]:
    """With how many of all the units each point stands for."""
    if size == points.rows:
        rows = runner.fetch(features.listing(points))
        return rows, np.array([row[1] for row in rows], float)
    split = points.rows >= WORTH_SPLITTING
    sizes = runner.run(features.feature_sizes(points).kept(), split=split)
    masses = runner.run(features.masses(points, sizes).kept(), split=split)
    rows = runner.fetch(features.drawn(points, masses, size + 1, seed))
    first_left_out = min(rows, key=lambda row: row[-1])
    rows.remove(first_left_out)
    return rows, np.array([row[1] * max(1, first_left_out[-1] / row[-2]) for row in rows], float).round(6)
