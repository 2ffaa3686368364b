"""What units share with those of a sample, by the measures that are sums over common features.

SciPy's sparse products would do, but importing them takes longer than most runs spend here.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from xdmsql.operators.clustering.points import Array
from xdmsql.operators.clustering.similarity_measure import CONTENT, Measure

_DENSE_BYTES = 64  # for each target that has a feature, up to which the feature gets a whole row
_MOST_ENTRIES = 100_000  # of the lists that are read together


@dataclass(frozen=True)
class Vectors:
    """Sparse vectors, laid end to end. No feature stands twice in one."""

    starts: Array  # and the end of the last
    features: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def owners(self) -> Array:
        return np.arange(len(self)).repeat(np.diff(self.starts))

    @cached_property
    def totals(self) -> Array:
        return np.bincount(self.owners, self.weights, len(self)).astype(float)

    def unweighted(self) -> "Vectors":
        return replace(self, weights=np.ones(len(self.features)))

    def part(self, first: int, end: int) -> "Vectors":
        starts = self.starts[first : end + 1]
        own = slice(starts[0], starts[-1])
        return Vectors(starts - starts[0], self.features[own], self.weights[own])


class Overlap:
    def __init__(self, measure: Measure, targets: Vectors) -> None:
        self._measure, self._targets, self._are_empty = measure, targets, np.diff(targets.starts) == 0
        self._weighted = _Index(targets, counting=measure.name != CONTENT and not measure.heterogeneous)
        self._plain = _Index(targets.unweighted(), counting=False) if measure.heterogeneous else None

    def compared(self, vectors: Vectors) -> Array:
        """Compute the distances, by vector and target."""
        shared, mine, theirs = self.shared(vectors), vectors.totals, self._targets.totals
        if shared.dtype.kind == "u" and (vectors.weights == 1).all():  # counts, for which narrow integers are faster
            narrow = np.min_scalar_type(int(mine.max(initial=0) + theirs.max()))
            mine, theirs = mine.astype(narrow), theirs.astype(narrow)
        distances = self._distances(shared, mine[:, None], theirs)
        if self._are_empty.any():
            distances[np.ix_(np.diff(vectors.starts) == 0, self._are_empty)] = 0
        return distances

    def shared(self, vectors: Vectors) -> Array:
        """Compute the weight in common, by vector and target."""
        shared = self._weighted.products(vectors, weighted=self._measure.name == CONTENT)
        return (shared + self._plain.products(vectors, weighted=True)) / 2 if self._plain else shared

    def _distances(self, shared: Array, mine: Array, theirs: Array) -> Array:
        """Turn the weights in common into distances, given the totals of the two sides."""
        found: Array
        if self._measure.name == CONTENT:
            found = 1 - shared
        elif self._measure.name == "BIT-VECTOR":
            found = (mine + theirs - 2.0 * shared) / self._measure.length
        else:
            # In place, since making a new block of memory takes longer than the arithmetic.
            whole = np.maximum(mine, theirs) if self._measure.name == "S-GRAPH" else mine + theirs
            if self._measure.name != "S-GRAPH":
                whole -= shared
            found = whole - shared
            if not mine.all():  # where both sides are empty
                whole[whole == 0] = 1
            found = np.divide(found, whole, out=found if found.dtype == float else None)
        return found


class _Index:
    """For each feature, the targets that have it: a row of weights if they are many, and else a list."""

    def __init__(self, targets: Vectors, *, counting: bool) -> None:
        """With `counting`, no product is weighted. A count of features then fits a narrow integer, which is faster."""
        is_count = counting and (targets.weights == 1).all()
        self._type = np.min_scalar_type(np.diff(targets.starts).max()) if is_count else np.dtype(float)
        self._width = len(targets)
        order = targets.features.argsort(kind="stable")
        features, firsts, counts = np.unique(targets.features[order], return_index=True, return_counts=True)
        self._numbers = np.full(features.max(initial=0) + 2, -1)  # the last stands for all features beyond it
        self._numbers[features] = np.arange(len(features))
        self._firsts, self._lengths = firsts, counts
        self._columns = targets.owners[order]
        self._weights = targets.weights[order].astype(self._type)
        is_dense = counts * _DENSE_BYTES >= self._width * self._type.itemsize
        self._lists_at_once = max(_MOST_ENTRIES // int(counts[~is_dense].max(initial=1)), 1)
        self._row_of = np.where(is_dense, is_dense.cumsum() - 1, -1)
        self._rows = np.zeros((is_dense.sum(), self._width), self._type)
        held = is_dense.repeat(counts)
        self._rows[self._row_of.repeat(counts)[held], self._columns[held]] = self._weights[held]

    def products(self, vectors: Vectors, *, weighted: bool) -> Array:
        """Multiply each vector with each target. Unless `weighted`, each of the vectors' features weighs 1."""
        found = np.zeros((len(vectors), self._width), self._type)
        if not len(self._lengths):
            return found
        numbers = self._numbers.take(vectors.features, mode="clip")
        is_known, rows = numbers >= 0, self._row_of[numbers]

        dense = is_known & (rows >= 0)
        owners, rows, weights = vectors.owners[dense], rows[dense], vectors.weights[dense]
        if weighted:
            for owner, own in _runs(owners):
                np.dot(weights[own], self._rows[rows[own]], out=found[owner])
        elif self._type.itemsize == 1:
            found = self._counted(owners, rows, len(vectors))
        else:
            for owner, own in _runs(owners):
                np.add.reduce(self._rows[rows[own]], 0, self._type, found[owner])

        listed = np.flatnonzero(is_known & ~dense)
        for start in range(0, len(listed), self._lists_at_once):
            part = listed[start : start + self._lists_at_once]
            firsts, lengths = self._firsts[numbers[part]], self._lengths[numbers[part]]
            entries = np.arange(lengths.sum()) + (firsts - lengths.cumsum() + lengths).repeat(lengths)
            terms = self._weights[entries]
            if weighted:
                terms *= vectors.weights[part].repeat(lengths)
            cells = (vectors.owners[part] * self._width).repeat(lengths) + self._columns[entries]
            np.add.at(found.reshape(-1), cells, terms)
        return found

    def _counted(self, owners: Array, rows: Array, count: int) -> Array:
        """Adds the first row of every owner at once, then the second. Rows of bytes are too short to take singly."""
        lengths = np.bincount(owners, minlength=count)
        longest_first = (-lengths).argsort()
        starts, sums = (lengths.cumsum() - lengths)[longest_first], np.zeros((count, self._width), self._type)
        for place in range(lengths.max(initial=0)):
            left = np.count_nonzero(lengths > place)
            sums[:left] += self._rows[rows[starts[:left] + place]]
        return sums[longest_first.argsort()]


def _runs(owners: Array) -> Iterator[tuple[int, slice]]:
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    bounds = pairwise([*starts.tolist(), len(owners)])
    return zip(owners[starts].tolist(), (slice(*one) for one in bounds), strict=True)
