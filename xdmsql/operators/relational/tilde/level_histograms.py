"""A first-order tree's histograms: the statistics of each node, series and code."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from xdmsql.mining.trees.grower import run_starts
from xdmsql.mining.trees.impurity import Floats, Integers


class Histogram(NamedTuple):
    keys: Integers  # rows of a node, a series and a code
    statistics: Floats

    def of_nodes(self, renumbered: Mapping[int, int], sign: int = 1) -> "Histogram":
        """Keep the cells of some nodes, under new numbers."""
        kept, old = np.isin(self.keys[:, 0], list(renumbered)), sorted(renumbered)
        keys = self.keys[kept]
        keys[:, 0] = np.array([renumbered[node] for node in old], np.int64)[np.searchsorted(old, keys[:, 0])]
        return Histogram(keys, sign * self.statistics[kept])


def from_rows(rows: Sequence[Sequence[float]], classes: int) -> Histogram:
    """Make a histogram of the rows of `tree_levels.histogram`. A cell may repeat."""
    table = np.array(rows, np.float64).reshape(-1, 5 if classes else 6)
    keys = table[:, :3].astype(np.int64)
    if not classes:
        return Histogram(keys, table[:, 3:])
    counts = np.zeros((len(keys), classes))
    counts[np.arange(len(keys)), table[:, 3].astype(int)] = table[:, 4]
    return Histogram(keys, counts)


def summed(histograms: Sequence[Histogram], classes: int) -> Histogram:
    """Add histograms up, to each cell that has individuals, once and in order."""
    keys, statistics = map(np.concatenate, zip(*histograms, strict=True))
    if not len(keys):
        return Histogram(keys, statistics)
    order = np.lexsort(keys.T[::-1])
    starts = starts_of(*keys[order].T)
    statistics = np.add.reduceat(statistics[order], starts)
    filled = (statistics.sum(axis=1) if classes else statistics[:, 0]) > 0
    return Histogram(keys[order[starts[filled]]], statistics[filled])


def starts_of(*columns: Integers) -> Integers:
    """Find the places at which any of the columns changes."""
    return np.unique(np.concatenate([run_starts(column) for column in columns]))
