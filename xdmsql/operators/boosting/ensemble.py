"""Additive models over binned parameters: a scorecard, and boosted trees.

A unit's score is a base plus points. Regression has one score, which is the prediction. Two classes have one, the log
odds of the second class. More classes have one each, whose softmax gives the probabilities.

Bins are numbered as `Bins` says: 0 for a missing value, and for categories the last for those that are not listed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdmsql.compile.classification.bin_encoding import Bins
from xdmsql.mining.trees.decision_tree import Target


@dataclass(frozen=True)
class Characteristic:
    """One parameter's part of a scorecard."""

    bins: Bins
    points: Sequence[Sequence[float]]  # by bin, and then by score
    counts: Sequence[float]  # of the training units, by bin

    def groups(self) -> list[list[int]]:
        """Group the bins into the scorecard's rows. Categories with equal points share one, and missing is the last."""
        if self.bins.parameter.ordered:
            return [*([bin] for bin in range(1, self.bins.size)), [0]]
        alike: dict[tuple[float, ...], list[int]] = {}
        for bin in range(1, self.bins.size - 1):
            alike.setdefault(tuple(self.points[bin]), []).append(bin)
        return [*alike.values(), [self.bins.size - 1], [0]]


@dataclass(frozen=True)
class Scorecard:
    """A base, and points for each bin of each parameter."""

    target: Target
    base: Sequence[float]  # by score
    characteristics: Sequence[Characteristic]


@dataclass(frozen=True)
class Tip:
    """A leaf of a boosted tree."""

    points: float
    count: float  # of the training units


@dataclass(frozen=True)
class Split:
    """An inner node of a boosted tree."""

    parameter: int  # its place in `BoostedTrees.bins`
    passing: range | frozenset[int]  # the bins above 0 that take `yes`: of numbers and dates, a range from 1
    missing_passes: bool
    yes: "Node"
    no: "Node"
    gain: float = 0.0

    @property
    def count(self) -> float:
        return self.yes.count + self.no.count

    def passes(self, bin: int) -> bool:
        return bin in self.passing if bin else self.missing_passes


Node = Split | Tip


@dataclass(frozen=True)
class BoostedTrees:
    """A base, and trees that each add the points of one leaf to one score."""

    target: Target
    base: Sequence[float]  # by score
    bins: Sequence[Bins]
    trees: Sequence[Sequence[Node]]  # by score


Ensemble = Scorecard | BoostedTrees


def scored_classes(target: Target) -> Sequence[str | None]:
    """Name the class that each score speaks for. That of a regression has none."""
    return target.classes[1:] if len(target.classes) == 2 else target.classes or [None]


def nodes(root: Node) -> Iterator[Node]:
    """Walk a tree from its root, with each `yes` before its `no`."""
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, Split):
            waiting += [node.no, node.yes]
