"""Each cluster of rows against the average: as a table, and in words that tell it from the other clusters."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from xdmsql.compile.clustering import row_profiles
from xdmsql.compile.units.typed_parameters import DATE, Parameter
from xdmsql.mining.number_words import told_apart
from xdmsql.operators.clustering.collection import Collection
from xdmsql.operators.clustering.points import Array
from xdmsql.postgres.runner import Row, Runner
from xdmsql.steps import Relation

_MOST_TRAITS = 4  # in a description
_LEAST_CONTRAST = 0.25  # with some other cluster, for a trait to be named
_AVERAGE_WITHIN = 0.1  # of all units, around the middle one
_NUMBER_LEVELS = ("lowest", "low", "average", "high", "highest")
_DATE_LEVELS = ("earliest", "early", "average", "late", "latest")
_EVERYONE = 0  # in place of a cluster


@dataclass(frozen=True)
class _Trait:
    """A number, a date or one category, in each cluster and among all units."""

    parameter: Parameter
    category: str | None
    means: dict[int, float]  # of a category, its shares
    percentiles: dict[int, Sequence[float]]

    def median(self, cluster: int) -> float | None:
        return self.percentiles[cluster][50] if cluster in self.percentiles else None

    def position(self, cluster: int) -> float:
        """Give a category's share, or the share of all units that lie below the cluster's median."""
        if self.category is not None:
            return self.means.get(cluster, 0)
        everyone, median = self.percentiles[_EVERYONE], self.median(cluster)
        return 0.5 if median is None else (bisect_left(everyone, median) + bisect_right(everyone, median)) / 202

    def words(self, cluster: int) -> tuple[str, str, str]:
        """Word the trait in a cluster, its share or median there, and that among all units."""
        name = self.parameter.name
        if self.category is not None:
            return f"{name} = {self.category}", f"{self.means[cluster]:.0%}", f"{self.means[_EVERYONE]:.0%}"
        is_date, median = self.parameter.type == DATE, self.percentiles[cluster][50]
        others = [values[50] for other, values in self.percentiles.items() if other not in (cluster, _EVERYONE)]
        offset = self.position(cluster) - 0.5
        side = 0 if abs(offset) < _AVERAGE_WITHIN else 1 if offset > 0 else -1
        is_extreme = len(others) > 1 and all((median - other) * side > 0 for other in others)
        level = (_DATE_LEVELS if is_date else _NUMBER_LEVELS)[2 + side * (2 if is_extreme else 1)]
        usual = self.percentiles[_EVERYONE][50]
        texts = (_day(median), _day(usual)) if is_date else told_apart(median, usual)
        return f"{level} {name}", *texts


def profiled(
    runner: Runner, collection: Collection, parameters: Sequence[Parameter], placed: Relation, tallies: Sequence[Row]
) -> tuple[list[Row], list[Row]]:
    """Make the rows of SEGMENTS and of PROFILE, given the placed units and their `members.tallies`.

    The profile has all the `parameters`, and a description only those that the collection is compared by.
    """
    units, sizes = collection.units, Counter[int]()
    for cluster, _, count, *_ in tallies:
        sizes[cluster] += count
    traits, clusters = _traits(runner, units, placed, parameters), sorted(filter(None, sizes))
    compared = [one for one in traits if one.parameter in collection.parameters]
    # Two halves of a number differ by a half in position, and a category that parts them by 1.
    positions = np.array([[one.position(c) * (1 if one.category else 2) for c in clusters] for one in compared])
    segments = [
        (cluster, sizes[cluster], sizes[cluster] / units.rows, _description(compared, positions, place, cluster))
        for place, cluster in enumerate(clusters)
    ]
    return segments, [row for cluster in clusters for row in _profile(traits, cluster)]


def _traits(runner: Runner, units: Relation, placed: Relation, parameters: Sequence[Parameter]) -> list[_Trait]:
    clustered = runner.run(row_profiles.clustered_rows(units, placed))
    steps = [
        (row_profiles.number_profile if p.ordered else row_profiles.category_profile)(clustered, p) for p in parameters
    ]
    traits: dict[tuple[str, str | None], _Trait] = {}
    for parameter, rows in zip(parameters, runner.fetch_all(steps), strict=True):
        for cluster, category, mean, percentiles in rows:
            trait = traits.setdefault((parameter.name, category), _Trait(parameter, category, {}, {}))
            trait.means[cluster] = mean
            if percentiles:
                trait.percentiles[cluster] = percentiles
    return list(traits.values())


def _profile(traits: Sequence[_Trait], cluster: int) -> Iterator[Row]:
    for one in traits:
        if cluster in one.means:
            means, medians = (one.means[cluster], one.means[_EVERYONE]), (one.median(cluster), one.median(_EVERYONE))
            words = "{} ({} against {})".format(*one.words(cluster))
            yield cluster, one.parameter.name, one.category, *means, *medians, words


def _description(traits: Sequence[_Trait], positions: Array, place: int, cluster: int) -> str:
    """Name one trait after another, each time the one that most sets the cluster off from those still like it."""
    own = [
        number
        for number, one in enumerate(traits)
        if cluster in one.means and (one.category is None or one.means[cluster] > one.means[_EVERYONE])
    ]
    contrasts = {number: np.abs(positions[number] - positions[number, place]).clip(0, 1) for number in own}
    likeness, named = np.ones(positions.shape[-1]), list[_Trait]()
    while contrasts and len(named) < _MOST_TRAITS:
        best = max(contrasts, key=lambda number: contrasts[number] @ likeness)
        if contrasts[best].max() < (_LEAST_CONTRAST if named else 1e-9):
            break
        named.append(traits[best])
        likeness *= 1 - 0.9 * contrasts[best]
        contrasts = {n: contrast for n, contrast in contrasts.items() if traits[n].parameter != traits[best].parameter}
    return ", ".join("{} ({})".format(*one.words(cluster)[:2]) for one in named) or "like the average"


def _day(seconds: float) -> str:
    return str(np.datetime64(int(seconds), "s"))[:-3].replace("T", " ").removesuffix(" 00:00")
