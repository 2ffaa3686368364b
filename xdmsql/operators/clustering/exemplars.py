"""The points that were clustered, and placing any point by the nearest of them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from xdmsql.compile.clustering.feature_overlaps import DECIMALS
from xdmsql.compile.clustering.members import SILHOUETTE_DECIMALS
from xdmsql.operators.clustering.distance_blocks import Block, nearest
from xdmsql.operators.clustering.point_batches import Batch
from xdmsql.operators.clustering.points import NOISE, Array, Points, membership_weights, silhouettes

_ROWS_A_PRODUCT = 64  # BLAS takes twice as long for more, which it first copies

Places = tuple[Array, ...]  # the columns of `members.PLACE_COLUMNS`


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

    @property
    def are_soft(self) -> bool:
        """Some belong to a cluster only in part."""
        return any(one.memberships not in ([], [1]) for one in self.all)

    def own_places(self, ids: Sequence[int], sizes: Sequence[int], points: Points) -> Places:
        """Give the places of the exemplars themselves."""
        batch = Batch(np.array(ids), np.array(sizes), np.zeros(len(ids), bool), ())
        own, block = np.arange(len(ids)), Block(points.distances)
        sums = points.distances @ self._members
        return self._places(batch, own, batch.is_foreign, self._from_representatives(block, own), sums, points.selves)

    def places(self, batches: Iterable[Batch]) -> Iterator[Places]:
        """Give the places of points, a batch at a time."""
        # The products are small, and between them BLAS's threads would spin on the server's cores.
        with threadpool_limits(1, "blas"):
            for batch in batches:
                parts = zip(*map(self._measured, batch.blocks), strict=True)
                closest, distances, from_representatives, sums = map(np.concatenate, parts)
                is_far = distances >= 1 if self.reach is None else distances.round(DECIMALS) > self.reach
                yield self._places(batch, closest, is_far | batch.is_foreign, from_representatives, sums, 0)

    def _measured(self, block: Block) -> tuple[Array, Array, Array, Array]:
        """Find each row's nearest exemplar, and its distances: to that, to its representative, and to each cluster."""
        rows = np.arange(len(block.floors))
        if block.refine:  # the sums would need every distance
            distances, closest = map(np.array, zip(*(nearest(block, row, 1)[0] for row in rows.tolist()), strict=True))
            sums = np.full((len(rows), self._members.shape[1]), np.nan)
        else:
            closest = block.floors.argmin(axis=1)
            distances = block.floors[rows, closest]
            sums = np.concatenate(
                [block.floors[n : n + _ROWS_A_PRODUCT] @ self._members for n in rows[::_ROWS_A_PRODUCT]]
            )
        return closest, distances, self._from_representatives(block, closest), sums

    def _from_representatives(self, block: Block, closest: Array) -> Array:
        targets = self._representatives[0][self._labels[closest]]
        if block.refine:
            return np.array([block.value(row, target) for row, target in enumerate(targets.tolist())])
        distances: Array = block.floors[np.arange(len(targets)), targets]
        return distances

    def _places(
        self, batch: Batch, closest: Array, is_far: Array, from_representatives: Array, sums: Array, selves: Array | int
    ) -> Places:
        labels = self._labels[closest]
        is_stray = is_far | (labels == NOISE)
        similarities = (1 - from_representatives.round(DECIMALS)).round(DECIMALS)
        scores = silhouettes(labels, sums, self._members.sum(axis=0), selves).round(SILHOUETTE_DECIMALS)
        return (
            batch.points.astype(np.int32),
            batch.sizes.astype(np.int32),
            np.where(is_stray, 0, closest + 1).astype(np.int32),
            np.where(is_stray, 0, labels + 1).astype(np.int32),
            np.where(is_stray, np.nan, similarities),
            np.where(is_stray | np.isnan(sums).any(axis=1), np.nan, scores),
            is_stray | (similarities < self._representatives[1][labels]),
        )

    @cached_property
    def _labels(self) -> Array:
        return np.array([one.clusters[0] - 1 if one.clusters else NOISE for one in self.all])

    @cached_property
    def _members(self) -> Array:
        return membership_weights(self._labels, np.array([one.weight for one in self.all]))

    @cached_property
    def _representatives(self) -> tuple[Array, Array]:
        """By cluster, the number of its representative and its fence. A last entry stands in for NOISE."""
        numbers, fences = np.zeros(self._labels.max() + 2, int), np.zeros(self._labels.max() + 2)
        for number, one in enumerate(self.all):
            if one.fence is not None:
                numbers[one.clusters[0] - 1], fences[one.clusters[0] - 1] = number, one.fence
        return numbers, fences
