"""A tree while it grows, and cutting it back to the splits that should hold on new data."""

from __future__ import annotations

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


def finished(root: Bud[T], target: Target, prune: bool) -> Fork[T] | Leaf:
    """Turn a grown tree into forks and leaves. Pruning cuts each branch that is expected to err no less than a leaf."""

    def cut(node: Bud[T]) -> tuple[Fork[T] | Leaf, float]:
        """Finish a node, and give the error that is expected of it."""
        leaf = Leaf(target.best(node.statistics), node.statistics)
        own = _class_errors(target, node.statistics) if target.classes else _squared_error(node.statistics)
        if not node.children:
            return leaf, own
        (yes, yes_error), (no, no_error) = map(cut, node.children)
        below = yes_error + no_error + (0 if target.classes else _chance_gain(node))
        return (leaf, own) if prune and own <= below else (Fork(node.test, yes, no), below)

    return cut(root)[0]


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
