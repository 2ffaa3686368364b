"""What a grown tree loses on held-out units, at every size and every strength of smoothing.

Sizes come from cost-complexity pruning (CART): a branch stays if it gains more than a penalty for each of its splits.
Smoothing is an m-estimate: a node counts its parent's estimate as so many more units.
"""

from collections.abc import Iterator
from typing import Generic

import numpy as np
from numpy.typing import NDArray

from xdmsql.mining.trees import impurity
from xdmsql.mining.trees.decision_tree import T, Target
from xdmsql.mining.trees.impurity import Floats, Integers
from xdmsql.mining.trees.pruning import Bud

PENALTIES = np.concatenate(([0], 2 ** np.arange(-16, 12, 0.5), [np.inf]))  # in nats. The last leaves only the root.
STRENGTHS = 2 ** np.arange(0, 11.5, 0.5)  # in units

_LEAST_SHARE = 1e-300


def strengths_for(target: Target) -> Floats:
    """List the strengths to try. A mean may be exact, while a probability is never 0 or 1."""
    return STRENGTHS if target.classes else np.concatenate(([0], STRENGTHS))


class GrownTree(Generic[T]):
    """An unpruned tree as arrays with a row for each node, each before its yes side and then its no side."""

    def __init__(self, root: Bud[T], target: Target) -> None:
        self.target = target
        self.nodes = list(root.walk())
        places = {node: place for place, node in enumerate(self.nodes)}
        self._parents = np.array([places[node.parent or node] for node in self.nodes])
        depths = np.array([len(node.path) for node in self.nodes])
        self._levels = [np.flatnonzero(depths == depth) for depth in range(1, depths.max() + 1)]
        self._leaves = np.flatnonzero([not node.children for node in self.nodes])
        self.statistics = np.array([node.statistics for node in self.nodes], float)
        self.held_out = np.zeros_like(self.statistics)

    def hold_out(self, by_leaf: Floats) -> None:
        """Take the statistics of the held-out units in each leaf, and total them for the nodes above."""
        self.held_out[self._leaves[: len(by_leaf)]] = by_leaf
        for yes, no, parents in self._forks_upwards():
            self.held_out[parents] = self.held_out[yes] + self.held_out[no]

    def refit(self) -> None:
        """Count the held-out units among the training units."""
        self.statistics = self.statistics + self.held_out
        for node, statistics in zip(self.nodes, self.statistics.tolist(), strict=True):
            node.statistics = tuple(statistics)

    def estimates(self, strength: float) -> Floats:
        """Give each node's smoothed shares of the classes, or in one column its smoothed mean."""
        sums = self.statistics.copy() if self.target.classes else self.statistics[:, 1:2].copy()
        if self.target.classes:
            sums[0, sums[0] == 0] = 0.5  # the held-out units may have a class that the others lack
        counts = sums.sum(axis=1, keepdims=True) if self.target.classes else self.statistics[:, :1]
        estimates: Floats = sums / counts
        for level in self._levels:
            estimates[level] = (sums[level] + strength * estimates[self._parents[level]]) / (counts[level] + strength)
        return estimates

    def kept_splits(self, penalties: Floats) -> NDArray[np.bool_]:
        """Tell for each node and penalty whether the pruned tree splits the node."""
        worth = np.zeros((len(self.nodes), len(penalties)))
        for yes, no, parents in self._forks_upwards():
            gains = impurity.nats_told(self.target, self.statistics[yes], self.statistics[no], self.statistics[0])
            worth[parents] = np.maximum(gains[:, None] - penalties + worth[yes] + worth[no], 0)
        kept = worth > 0
        for level in self._levels:
            kept[level] &= kept[self._parents[level]]
        return kept

    def losses(self) -> Floats:
        """Total the held-out units' log loss or squared error, with a row a penalty and a column a strength."""
        own = np.column_stack([self._node_losses(self.estimates(one)) for one in strengths_for(self.target)])
        changes = np.zeros_like(own)
        for yes, no, parents in self._forks_upwards():
            changes[parents] = own[yes] + own[no] - own[parents]
        losses: Floats = own[0] + np.einsum("np,ns->ps", self.kept_splits(PENALTIES), changes)
        return losses

    def pruned_leaves(self, penalty: float) -> Integers:
        kept = self.kept_splits(np.array([penalty]))[:, 0]
        is_reached = kept[self._parents]
        is_reached[0] = True
        return np.flatnonzero(is_reached & ~kept)

    def _node_losses(self, estimates: Floats) -> Floats:
        if self.target.classes:
            losses: Floats = -np.einsum("nc,nc->n", self.held_out, np.log(estimates.clip(_LEAST_SHARE)))
            return losses
        counts, means, variances = moments(self.held_out)
        return counts * (variances + (means - estimates[:, 0]) ** 2)

    def _forks_upwards(self) -> Iterator[tuple[Integers, Integers, Integers]]:
        for level in reversed(self._levels):
            yield level[::2], level[1::2], self._parents[level[::2]]


def moments(statistics: Floats) -> tuple[Floats, Floats, Floats]:
    """Turn a regression's statistics into counts, means and variances."""
    counts = statistics[:, 0]
    means, squares = (statistics[:, 1:] / counts.clip(1)[:, None]).T
    return counts, means, (squares - means**2).clip(0)
