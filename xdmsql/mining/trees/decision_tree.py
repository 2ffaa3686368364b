"""A binary decision tree over tests of any kind."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import floor, log10
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")

MAX_DEPTH = 100

# The units of each class. For regression: their number, and the sums of their values and of the squares.
Statistics = tuple[float, ...]
Path = tuple[tuple[T, bool], ...]  # the tests from the root down, each with its outcome


@dataclass(frozen=True)
class Target:
    """What a tree predicts."""

    name: str
    classes: tuple[str, ...] = ()  # none for regression
    weights: tuple[float, ...] = ()  # of one unit of each class; none if all are 1
    origin: float = 0.0  # regression sums values less this, so that their squares keep their precision
    scale: float = 1.0  # and divided by this, so that the squares of tiny ones are not 0

    def count(self, statistics: Statistics) -> float:
        return sum(statistics) if self.classes else statistics[0]

    def weighted(self, statistics: Statistics) -> Statistics:
        return tuple(n * w for n, w in zip(statistics, self.weights, strict=True)) if self.weights else statistics

    def best(self, statistics: Statistics) -> str | float:
        """Give the class with the most weight, or for regression the mean."""
        if not self.classes:
            # Fewer digits than a float holds, so that the order of summing does not show.
            mean = statistics[1] / statistics[0] * self.scale
            return round(self.origin + mean, 11 - floor(log10(max(abs(self.origin), abs(mean)) or 1))) + 0.0
        weighted = self.weighted(statistics)
        return self.classes[weighted.index(max(weighted))]

    def probabilities(self, leaf: Leaf) -> tuple[float, ...]:
        if leaf.probabilities:
            return leaf.probabilities
        weighted = self.weighted(leaf.statistics) if leaf.statistics else ()
        if total := sum(weighted):
            return tuple(weight / total for weight in weighted)
        return tuple(float(name == leaf.prediction) for name in self.classes)

    def confidence(self, leaf: Leaf) -> float | None:
        return self.probabilities(leaf)[self.classes.index(str(leaf.prediction))] if self.classes else None


@dataclass(frozen=True)
class Leaf:
    prediction: str | float
    statistics: Statistics = ()  # none in a model that was written by hand
    probabilities: tuple[float, ...] = ()  # smoothed and weighted. Without them, they follow from the statistics.


@dataclass(frozen=True)
class Fork(Generic[T]):
    test: T
    yes: Fork[T] | Leaf
    no: Fork[T] | Leaf


@dataclass(frozen=True)
class Tree(Generic[T]):
    target: Target
    root: Fork[T] | Leaf
    criterion: str = "GINI"

    def leaves(self) -> list[tuple[Path[T], Leaf]]:
        """List the leaves with their paths, each yes before its no. A leaf's number is its place here, from 1."""

        def below(node: Fork[T] | Leaf, path: Path[T]) -> Iterator[tuple[Path[T], Leaf]]:
            if isinstance(node, Leaf):
                yield path, node
            else:
                yield from below(node.yes, (*path, (node.test, True)))
                yield from below(node.no, (*path, (node.test, False)))

        return list(below(self.root, ()))

    def folded(self, leaf: Callable[[int, Leaf], R], fork: Callable[[T, R, R], R]) -> R:
        """Build something from the leaves up. `leaf` is also given the leaf's number."""
        numbers = itertools.count(1)

        def fold(node: Fork[T] | Leaf) -> R:
            if isinstance(node, Leaf):
                return leaf(next(numbers), node)
            return fork(node.test, fold(node.yes), fold(node.no))

        return fold(self.root)

    def tests(self) -> list[T]:
        return self.folded(lambda *_: [], lambda test, yes, no: [test, *yes, *no])


def added(one: Sequence[float], other: Sequence[float]) -> Statistics:
    return tuple(a + b for a, b in zip(one, other, strict=True))
