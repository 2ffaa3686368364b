"""Every point against every other, by common features. Points wait in a file, and two slabs are in memory at a time."""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import closing
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

import numpy as np

from xdmsql.compile.clustering import overlaps
from xdmsql.operators.clustering.measure import CONTENT, Measure
from xdmsql.operators.clustering.points import Array
from xdmsql.operators.clustering.products import Overlap, Vectors
from xdmsql.postgres.runner import Row, Runner
from xdmsql.steps import Relation

_SLAB_BYTES = 6_000_000  # of features
_SPOOL_BYTES = 2**24
_BLOCK_BYTES = 2**21  # which stay in the processor's cache
_GROUP = 64  # targets
_UNIT = 10**overlaps.DECIMALS
# A key orders a point's neighbours: their rounded distance, and below it their rank among all points.
_RANK_BITS = 22
_SLACK = 2 << _RANK_BITS  # for rounding


class _Slab(NamedTuple):
    first: int  # the rank of its first point
    vectors: Vectors


def similar_pairs(
    runner: Runner, points: Relation, measure: Measure, count: int | None, least: float
) -> Iterator[tuple[int, int, int]]:
    """Two points and their distance in units of the last decimal: each pair once, or each point's `count` nearest."""
    most = _UNIT - round(least * _UNIT)
    ids, offsets = np.zeros(points.rows, np.int32), []
    with SpooledTemporaryFile(_SPOOL_BYTES) as spool:
        with closing(runner.stream(overlaps.packed(points, words=measure.name == CONTENT), binary=True)) as batches:
            for slab in _slabs(batches, ids):
                offsets.append(spool.tell())
                pickle.dump(slab, spool)

        def read(offset: int) -> _Slab:
            spool.seek(offset)
            slab: _Slab = pickle.load(spool)
            return slab

        def listed(ranks: Array, keys: Array) -> Iterator[tuple[int, int, int]]:
            others = keys & ((1 << _RANK_BITS) - 1)
            columns = ids[ranks], ids[others], keys >> _RANK_BITS
            wanted = ranks != others if count else ranks < others
            return zip(*(column[wanted].tolist() for column in columns), strict=True)

        for number, offset in enumerate(offsets):
            asking, nearest = read(offset), list[tuple[Array, Array]]()
            for other in offsets if count else offsets[number:]:
                # One more, because a point finds itself.
                found = _Targets(read(other), measure, count and count + 1).near(asking, most)
                if count:
                    ranks, keys = map(np.concatenate, zip(*nearest, *found, strict=True))
                    nearest = [_least(ranks, keys, count + 1)]
                else:
                    yield from (pair for block in found for pair in listed(*block))
            yield from (pair for block in nearest for pair in listed(*block))


def _slabs(batches: Iterable[list[Row]], ids: Array) -> Iterator[_Slab]:
    """Fills in the `ids`, by rank."""
    first, size, rows = 0, 0, list[Row]()
    for row in (row for batch in batches for row in batch):
        rows.append(row)
        size += len(row[1]) + 100
        if size >= _SLAB_BYTES or first + len(rows) == len(ids):
            ids[first : first + len(rows)], features, weights = zip(*rows, strict=True)
            starts = np.cumsum([0, *map(len, features)]) // 8
            columns = np.frombuffer(b"".join(features), np.int64), np.frombuffer(b"".join(weights), ">f8").astype(float)
            yield _Slab(first, Vectors(starts, *columns))
            first, size, rows = first + len(rows), 0, []


class _Targets:
    """In groups of like totals, so that the most that a point shares with a group bounds all its distances there."""

    def __init__(self, slab: _Slab, measure: Measure, count: int | None) -> None:
        size, totals = len(slab.vectors), slab.vectors.totals
        self._count, self._members = count, int(np.clip(size // (8 * (count or 1)), 1, _GROUP))
        # The last target fills up the last group.
        order = totals.argsort(kind="stable")
        grid = np.pad(order, (0, -size % self._members), "edge").reshape(-1, self._members)
        self._is_real = np.arange(grid.size).reshape(grid.shape) < size
        self._totals, self._ranks = totals[grid], grid + slab.first
        # A group's members lie a row apart, so that their maxima are taken for all groups at once.
        places = np.empty(size, int)
        places[order] = np.arange(grid.size).reshape(self._members, -1).T.ravel()[:size]
        self._overlap = Overlap(measure, slab.vectors, (places, grid.size))

    def near(self, asking: _Slab, most: int) -> Iterator[tuple[Array, Array]]:
        """A block at a time, the ranks of points and the keys of their neighbours up to a distance."""
        size = max(_BLOCK_BYTES // max(self._overlap.row_bytes, 4 * self._ranks.size, 64 * len(self._ranks)), 1)
        lowest, highest = self._ranks.min(axis=1), self._ranks.max(axis=1)
        limit = ((most + 1) << _RANK_BITS) - 1
        for first in range(0, len(asking.vectors), size):
            vectors = asking.vectors.part(first, size)
            mine = vectors.totals[:, None]
            shared = self._overlap.shared(vectors).reshape(len(vectors), self._members, -1)
            best, reach = shared.max(axis=1), np.full((len(vectors), 1), limit)
            bounds = self._keys(best, mine, self._totals[:, 0], lowest)
            if self._count and self._count <= len(self._ranks):
                # Each group has a member that is at least so near. If none shares anything, its first is one.
                sure = self._keys(best, mine, self._totals[:, -1], np.where(best > 0, highest, lowest))
                bounds = np.minimum(bounds, sure)
                reach = np.minimum(np.partition(sure, self._count - 1)[:, [self._count - 1]], limit)
            rows, groups = np.nonzero(bounds <= reach)
            keys = self._keys(shared[rows, :, groups], mine[rows], self._totals[groups], self._ranks[groups])
            is_near = (keys <= np.minimum(reach + _SLACK, limit)[rows]) & self._is_real[groups]
            found = rows.repeat(is_near.sum(axis=1)) + asking.first + first, keys[is_near]
            yield _least(*found, self._count) if self._count else found

    def _keys(self, shared: Array, mine: Array, theirs: Array, ranks: Array) -> Array:
        distances = self._overlap.distances(shared, mine, theirs).clip(0, 1)
        distances *= _UNIT
        keys: Array = np.rint(distances, out=distances).astype(np.int64)
        keys <<= _RANK_BITS
        keys |= ranks
        return keys


def _least(ranks: Array, keys: Array, count: int) -> tuple[Array, Array]:
    """For each rank, its least keys."""
    order = np.lexsort((keys, ranks))
    ranks, keys = ranks[order], keys[order]
    kept = np.arange(len(ranks)) - ranks.searchsorted(ranks) < count
    return ranks[kept], keys[kept]
