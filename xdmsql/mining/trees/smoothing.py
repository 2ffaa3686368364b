"""What a leaf predicts, and how sure it may be."""

from collections.abc import Sequence

from xdmsql.mining.trees.decision_tree import Leaf, Statistics, Target

_SCARCE_BELOW = 5  # units of a class
_DIGITS = 10  # of a probability: fewer than a float holds, so that the order of summing does not show


def cautious_leaf(target: Target, statistics: Statistics) -> Leaf:
    """Predict by the leaf's own units and two more that are of every class alike, which is Laplace's rule."""
    leaf = Leaf(target.best(statistics), statistics)
    if not target.classes:
        return leaf
    count, even = target.count(statistics), 2 / len(target.classes)
    return Leaf(leaf.prediction, statistics, _rounded([share * count + even for share in target.probabilities(leaf)]))


def smoothed_leaf(target: Target, statistics: Statistics, estimate: Sequence[float], everyone: Statistics) -> Leaf:
    """Predict by an estimate of the classes' shares or of the mean. Weights come last, so they keep leaves in order."""
    if not target.classes:
        return Leaf(target.best((1, estimate[0])), statistics)
    shares = target.weighted(tuple(share * bool(count) for share, count in zip(estimate, everyone, strict=True)))
    best = shares.index(top := max(shares))
    # A class of n units earns at most the odds n + 1 to 1, however it is weighed.
    if everyone[best] < _SCARCE_BELOW:
        rest = sum(shares[:best]) + sum(shares[best + 1 :])
        shares = (*shares[:best], min(top, rest * (everyone[best] + 1)), *shares[best + 1 :])
    return Leaf(target.classes[best], statistics, _rounded(shares))


def scarce_classes(target: Target, statistics: Statistics) -> list[str]:
    return [name for name, count in zip(target.classes, statistics, strict=False) if 0 < count < _SCARCE_BELOW]


def _rounded(weights: Sequence[float]) -> tuple[float, ...]:
    total = sum(weights)
    return tuple(float(f"{weight / total:.{_DIGITS}g}") for weight in weights)
