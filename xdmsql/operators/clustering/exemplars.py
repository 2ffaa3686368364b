"""The points that were clustered, and placing any point by the nearest of them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xdmsql.compile.clustering import unit_profiles
from xdmsql.compile.clustering.feature_overlaps import DECIMALS
from xdmsql.operators.clustering.distance_blocks import Block, Compare, blocks, nearest
from xdmsql.operators.clustering.points import NOISE, Array, Points, membership_weights, silhouettes
from xdmsql.operators.clustering.similarity_measure import Profile
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation

Place = tuple[object, ...]  # a row of `members.PLACE_COLUMNS`
_NOWHERE: Place = [], [], None, None, True


class Exemplar(NamedTuple):
    """A point that was clustered, with its clusters."""

    weight: float
    fence: float | None  # of a representative: a member that is less similar to it is an outlier
    clusters: list[int]  # from 1, with its own first
    memberships: list[float]


@dataclass(frozen=True)
class Exemplars:
    """Places points in the clusters of their nearest exemplars."""

    all: Sequence[Exemplar]
    reach: float | None = None  # how far from an exemplar its cluster extends. By default, to all that share something.
    is_foreign: Callable[[Profile], bool] = lambda _: False  # to all exemplars, though its distance does not show it

    def own_places(self, ids: Sequence[int], points: Points) -> Iterator[Place]:
        """Give the places of the exemplars themselves."""
        scores = self._silhouettes(self._labels, points.distances, points.selves)
        for number, (point, exemplar) in enumerate(zip(ids, self.all, strict=True)):
            place = self._place(Block(points.distances), number, exemplar, scores[number])
            yield point, *place, exemplar.weight, exemplar.fence

    def places(
        self, runner: Runner, points: Relation, compare: Compare, without: Sequence[int] = ()
    ) -> Iterator[Place]:
        """Stream a table's points, other than those `without`, and give the place of each."""
        with closing(runner.stream(unit_profiles.listing(points, without), binary=True)) as batches:
            for rows in batches:
                profiles = [Profile(*row[2:]) for row in rows]
                for numbers, block in blocks(compare, profiles, len(self.all)):
                    for number, place in zip(numbers, self._placed(block), strict=True):
                        yield rows[number][0], *(_NOWHERE if self.is_foreign(profiles[number]) else place), None, None

    def _placed(self, block: Block) -> Iterator[Place]:
        if block.refine:  # the silhouette would need every distance
            found = [nearest(block, row, 1)[0] for row in range(len(block.floors))]
            scores: Sequence[float | None] = [None] * len(found)
        else:
            closest = block.floors.argmin(axis=1)
            distances = block.floors[np.arange(len(closest)), closest]
            found = list(zip(distances.tolist(), closest.tolist(), strict=True))
            scores = self._silhouettes(self._labels[closest], block.floors, 0)
        for row, (distance, number) in enumerate(found):
            is_near = distance < 1 if self.reach is None else distance <= self.reach
            yield self._place(block, row, self.all[number] if is_near else None, scores[row])

    def _place(self, block: Block, row: int, like: Exemplar | None, silhouette: float | None) -> Place:
        if not like or not like.clusters:
            return _NOWHERE
        representative, fence = self._representatives[like.clusters[0]]
        similarity = round(1 - block.value(row, representative), DECIMALS)
        return like.clusters, like.memberships, similarity, silhouette, similarity < fence

    def _silhouettes(self, labels: Array, distances: Array, selves: Array | int) -> list[float]:
        scores = silhouettes(labels, distances @ self._members, self._members.sum(axis=0), selves)
        rounded: list[float] = scores.round(9).tolist()
        return rounded

    @cached_property
    def _labels(self) -> Array:
        return np.array([one.clusters[0] - 1 if one.clusters else NOISE for one in self.all])

    @cached_property
    def _members(self) -> Array:
        return membership_weights(self._labels, np.array([one.weight for one in self.all]))

    @cached_property
    def _representatives(self) -> dict[int, tuple[int, float]]:
        return {one.clusters[0]: (number, one.fence) for number, one in enumerate(self.all) if one.fence is not None}
