"""Turning what was fitted into what is stored: no bin that makes no difference, and points of few digits."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import floor, log10
from statistics import median_high

from xdmsql.compile.classification.bin_encoding import Bins
from xdmsql.operators.boosting.ensemble import (
    BoostedTrees,
    Characteristic,
    Ensemble,
    Node,
    Scorecard,
    Split,
    Tip,
    nodes,
)

_DECIMALS = 4  # of log odds
_REGRESSION_DIGITS = 4  # that the points of a usual tree or parameter span
_BASE_DECIMALS = 4  # more than the points have, so that no sum lies exactly between two classes
_ALWAYS_LISTED = 12  # of the commonest categories, which readers look for


def simplified(ensemble: Ensemble) -> Ensemble:
    """Round the points, and drop the bins and parameters that then make no difference."""
    return _scorecard(ensemble) if isinstance(ensemble, Scorecard) else _trees(ensemble)


def mean_points(characteristic: Characteristic) -> list[float]:
    """Give the mean points of the training units for each score, or of the bins where there are no counts."""
    counts = characteristic.counts if any(characteristic.counts) else [1] * len(characteristic.points)
    shares = [count / sum(counts) for count in counts]
    by_score = zip(*characteristic.points, strict=True)
    return [sum(points * share for points, share in zip(own, shares, strict=True)) for own in by_score]


def variances(characteristics: Sequence[Characteristic]) -> list[float]:
    """Measure how much each one's points vary among the training units, in a unit that all share."""
    scale = max((abs(own) for one in characteristics for row in one.points for own in row), default=0) or 1

    def variance(one: Characteristic) -> float:
        means = mean_points(one)
        squares = [[((own - means[score]) / scale) ** 2 for score, own in enumerate(row)] for row in one.points]
        return sum(mean_points(replace(one, points=squares)))

    return list(map(variance, characteristics))


def _decimals(ensemble: Ensemble, parts: Iterable[Sequence[float]]) -> int:
    spans = [span for points in parts if (span := max(points) - min(points))]
    if ensemble.target.classes or not spans:
        return _DECIMALS
    return _REGRESSION_DIGITS - 1 - floor(log10(median_high(spans)))


def _base(base: Iterable[float], decimals: int, *, alone: bool) -> list[float]:
    return [float(one) if alone else round(float(one), decimals + _BASE_DECIMALS) + 0.0 for one in base]


def _scorecard(card: Scorecard) -> Scorecard:
    """Centre each parameter's points, so that the base is the mean score, and put the most important first."""
    decimals = _decimals(card, ([row[0] for row in one.points] for one in card.characteristics))
    base, kept = list(card.base), []
    for one in card.characteristics:
        means = mean_points(one)
        base = [own + mean for own, mean in zip(base, means, strict=True)]
        points = [
            tuple(round(float(own - mean), decimals) + 0.0 for own, mean in zip(row, means, strict=True))
            for row in one.points
        ]
        if any(map(any, points)):
            kept.append(_merged(Characteristic(one.bins, points, one.counts)))
    ranked = sorted(zip(variances(kept), kept, strict=True), key=lambda pair: -pair[0])
    return Scorecard(card.target, _base(base, decimals, alone=not kept), [one for _, one in ranked])


def _merged(one: Characteristic) -> Characteristic:
    points, inner = one.points, range(1, one.bins.size - 1)
    if one.bins.parameter.ordered:
        telling = [bin for bin in inner if points[bin] != points[bin + 1]]
    else:
        telling = [bin for bin in inner if points[bin] != points[-1]]
    bins, places = _coarser(one.bins, telling)
    merged, counts = dict(zip(places, points, strict=True)), [0.0] * bins.size
    for place, count in zip(places, one.counts, strict=True):
        counts[place] += float(count)
    return Characteristic(bins, [merged[place] for place in range(bins.size)], counts)


def _coarser(bins: Bins, telling: Iterable[int]) -> tuple[Bins, list[int]]:
    """Keep the edges or categories of some bins, and give each old bin's new number."""
    is_ordered = bins.parameter.ordered
    kept = sorted({*telling, *range(1, min(len(bins.categories), _ALWAYS_LISTED) + 1)})
    numbers, places, last = {bin: place for place, bin in enumerate(kept, 1)}, [0], 0
    for bin in range(1, bins.size):
        places.append(numbers.get(bin, (last if is_ordered else len(kept)) + 1))
        last = numbers.get(bin, last)
    if is_ordered:
        return Bins(bins.parameter, edges=tuple(bins.edges[bin - 1] for bin in kept)), places
    return Bins(bins.parameter, categories=tuple(bins.categories[bin - 1] for bin in kept)), places


def _trees(model: BoostedTrees) -> BoostedTrees:
    roots = [root for own in model.trees for root in own]
    decimals = _decimals(model, ([one.points for one in nodes(root) if isinstance(one, Tip)] for root in roots))
    trees = [[_plain(root, model.bins, decimals) for root in own] for own in model.trees]
    telling: dict[int, set[int]] = defaultdict(set)
    for node in (node for own in trees for root in own for node in nodes(root)):
        if isinstance(node, Split):
            telling[node.parameter].update(node.passing[-1:] if isinstance(node.passing, range) else node.passing)
    coarser = {parameter: _coarser(model.bins[parameter], telling[parameter]) for parameter in sorted(telling)}
    numbers = {parameter: place for place, parameter in enumerate(coarser)}

    def renumbered(node: Node) -> Node:
        if isinstance(node, Tip):
            return node
        places, old = coarser[node.parameter][1], node.passing
        passing = range(1, places[len(old)] + 1) if isinstance(old, range) else frozenset(places[bin] for bin in old)
        yes, no = renumbered(node.yes), renumbered(node.no)
        return replace(node, parameter=numbers[node.parameter], passing=passing, yes=yes, no=no)

    bins = [own for own, _ in coarser.values()]
    base = _base(model.base, decimals, alone=not bins)
    return BoostedTrees(model.target, base, bins, [list(map(renumbered, own)) for own in trees])


def _plain(node: Node, bins: Sequence[Bins], decimals: int) -> Node:
    """Round a tree's points, and turn its splits so that the last bin never passes, as in the XML."""
    if isinstance(node, Tip):
        return Tip(round(float(node.points), decimals) + 0.0, float(node.count))
    own, yes, no = bins[node.parameter], _plain(node.yes, bins, decimals), _plain(node.no, bins, decimals)
    passing, missing_passes = node.passing, bool(node.missing_passes)
    if isinstance(passing, range):
        passing = range(1, min(passing.stop, own.size))
    else:
        passing = frozenset(bin for bin in map(int, passing) if 0 < bin < own.size)
    if own.size - 1 in passing:
        passing, missing_passes, yes, no = (
            frozenset(range(1, own.size)).difference(passing),
            not missing_passes,
            no,
            yes,
        )
    if not passing and not missing_passes:
        return no
    chosen = range(1, len(passing) + 1) if own.parameter.ordered else frozenset(passing)
    return Split(node.parameter, chosen, missing_passes, yes, no, float(f"{node.gain:.6g}"))
