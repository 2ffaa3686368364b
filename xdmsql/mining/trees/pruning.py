"""A tree while it grows, and cutting it back to the splits that should hold on new data."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field
from math import expm1, log, sqrt
from statistics import NormalDist
from typing import Generic

from xdmsql.mining.trees.decision_tree import Fork, Leaf, Path, Statistics, T, Target

_CONFIDENCE = 0.25  # C4.5's
_Z = NormalDist().inv_cdf(1 - _CONFIDENCE)


@dataclass(eq=False)
class Bud(Generic[T]):
    """A node of a growing tree. It can be a key, under which a splitter keeps what it knows of the node's units."""

    statistics: Statistics
    parent: Bud[T] | None = field(default=None, repr=False)
    path: Path[T] = ()
    children: tuple[Bud[T], ...] = ()  # yes and no
    tried: int = 0  # how many tests its own was chosen from

    @property
    def test(self) -> T:
        """The test of a node that is split."""
        return self.children[0].path[-1][0]

    def split(self, test: T, yes: Statistics, no: Statistics, tried: int) -> None:
        self.children = Bud(yes, self, (*self.path, (test, True))), Bud(no, self, (*self.path, (test, False)))
        self.tried = tried

    def walk(self) -> Iterator[Bud[T]]:
        """Yield this node, then those of its yes side, then those of its no side."""
        yield self
        for child in self.children:
            yield from child.walk()


def finished(node: Bud[T], leaf: Callable[[Bud[T]], Leaf], kept: Container[Bud[T]] | None = None) -> Fork[T] | Leaf:
    """Turn a grown tree into forks and leaves. Only the nodes in `kept` stay split, or without it all."""
    if not node.children or (kept is not None and node not in kept):
        return leaf(node)
    yes, no = (finished(child, leaf, kept) for child in node.children)
    return Fork(node.test, yes, no)


def unpruned(root: Bud[T], target: Target) -> Fork[T] | Leaf:
    """Turn a grown tree into forks and leaves, each of which predicts by its own units alone."""
    return finished(root, lambda node: Leaf(target.best(node.statistics), node.statistics))


def splits_by_estimated_error(root: Bud[T], target: Target) -> set[Bud[T]]:
    """Find the nodes whose branch is expected to err less than a leaf, where no units can be held out to tell."""
    kept = set()

    def expected_error(node: Bud[T]) -> float:
        own = _class_errors(target, node.statistics) if target.classes else _squared_error(node.statistics)
        if not node.children:
            return own
        below = sum(map(expected_error, node.children)) + (0 if target.classes else _chance_gain(node))
        if below < own:
            kept.add(node)
        return min(own, below)

    expected_error(root)
    return kept


def _class_errors(target: Target, statistics: Statistics) -> float:
    """Estimate a leaf's errors as C4.5 does: the upper confidence limit of its error rate, times its weight."""
    weights, count = target.weighted(statistics), sum(statistics)
    return sum(weights) * _upper_limit(count * (1 - max(weights) / sum(weights)), count)


def _upper_limit(errors: float, count: float) -> float:
    if errors < 1 - 1e-9:
        flawless: float = 1 - _CONFIDENCE ** (1 / count)
        return flawless + errors * (_upper_limit(1, count) - flawless)
    # Wilson's limit, with a continuity correction.
    rate, spread = min((errors + 0.5) / count, 1), _Z**2 / count
    return (rate + spread / 2 + sqrt(spread * (rate * (1 - rate) + spread / 4))) / (1 + spread)


def _squared_error(statistics: Statistics) -> float:
    count, total, squares = statistics
    return max(squares - total**2 / count, 0)


def _chance_gain(node: Bud[T]) -> float:
    """Estimate what the best of the tried tests would gain on noise, by a corrected likelihood-ratio test."""
    freedom = node.statistics[0] - 2
    if freedom <= 0:
        return _squared_error(node.statistics)
    within = sum(_squared_error(child.statistics) for child in node.children)
    return min(within * expm1((2 * log(node.tried) + 2) / freedom), _squared_error(node.statistics))
