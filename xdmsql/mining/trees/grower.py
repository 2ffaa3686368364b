"""Growing a tree a level at a time, from the statistics that a splitter counts for its candidate tests."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, Protocol

import numpy as np

from xdmsql.errors import LimitError
from xdmsql.mining.trees import impurity
from xdmsql.mining.trees.decision_tree import Statistics, T, Target
from xdmsql.mining.trees.impurity import Floats, Integers
from xdmsql.mining.trees.pruning import Bud
from xdmsql.mining.trees.tree_settings import Settings

MAX_LEAVES = 20_000
FREE_CHOICE = 6  # bits: about the freedom of a threshold, which pays nothing
LEAST_REMAINDER = 1e-3  # of a sum of squares, for a subtraction to leave enough digits
_FEW_UNITS, _LARGE_NODE = 4, 50
_ROUNDING = 1e-14
_TIE = 1e-9  # gains this near count as equal, so that rounding does not choose


@dataclass(frozen=True)
class Candidates(Generic[T]):
    """All the tests for some of a level's nodes. Of equally good tests, the first wins."""

    nodes: Integers  # for each test, its node's place in the level; those of one node lie together
    statistics: Floats  # for each test, a row with the statistics of the node's units that pass
    # Makes the test with this index. With False, it is the opposite of what was counted.
    test: Callable[[int], tuple[T, bool]]
    families: Integers | None = None  # gain ratio compares only the best of each, such as one parameter's thresholds
    costs: Floats | None = None  # taken off each test's gain, as C4.5 charges a threshold for being one of many
    # For a test that was fitted to the units, as a subset is: the bits that tell it from those it could have been.
    freedom: Floats | None = None
    classes: Sequence[int] | None = None  # those that `statistics` has columns for, where the nodes lack the others
    failing: Callable[[int], Floats] | None = None  # a test's other units, where subtracting could lose their digits


class Splitter(Protocol[T]):
    def __call__(self, level: Sequence[Bud[T]], /) -> Iterable[Candidates[T]]:
        """Give the tests for one depth's nodes that may still be split. They are split as it yields."""


def grow(target: Target, statistics: Statistics, splitter: Splitter[T], settings: Settings) -> Bud[T]:
    """Grow a tree from the `statistics` of all its units, and give its root."""
    target = settings.weighing(target, statistics)
    root: Bud[T] = Bud(tuple(statistics))
    level, leaves = [root], 1
    for depth in range(settings.max_depth):
        level = [node for node in level if _may_split(target, node.statistics, settings.min_leaf)]
        if not level or (depth and settings.budget.stops()):
            break
        for candidates in splitter(level):
            for node, index, tried in _best(target, settings, level, candidates):
                test, as_counted = candidates.test(index)
                passing, failing = _sides(target, node, candidates, index)
                node.split(test, *((passing, failing) if as_counted else (failing, passing)), tried)
                leaves += 1
        if leaves > MAX_LEAVES:
            raise LimitError(f"The tree grows past {MAX_LEAVES:,} leaves. Lower max-depth, or raise min-leaf.")
        level = [child for node in level for child in node.children]
    return root


def statistics_by_part(target: Target, rows: Iterable[Sequence[float]], parts: int) -> Floats:
    """Total rows of a part, a class and a count, or for regression of a part and its statistics."""
    totals = np.zeros((parts, len(target.classes) or 3))
    for part, *rest in rows:
        if target.classes:
            totals[int(part), int(rest[0])] += int(rest[1])
        else:
            totals[int(part)] += np.array(rest, float)
    return totals


def difference(whole: Floats, part: Floats) -> Floats:
    """Subtract sums of values, and give 0 where nothing but a rounding error would be left."""
    rest = whole - part
    rest[np.abs(rest) < np.abs(whole) * _ROUNDING] = 0
    return rest


def _sides(target: Target, node: Bud[T], candidates: Candidates[T], index: int) -> tuple[Statistics, Statistics]:
    whole, yes = np.array(node.statistics, np.float64), candidates.statistics[index]
    if candidates.failing:
        return tuple(yes.tolist()), tuple(candidates.failing(index).tolist())
    if candidates.classes:
        yes = np.bincount(candidates.classes, yes, len(whole))
    return tuple(yes.tolist()), tuple((whole - yes if target.classes else difference(whole, yes)).tolist())


def _may_split(target: Target, statistics: Statistics, min_leaf: int) -> bool:
    mixed = not target.classes or sum(map(bool, statistics)) > 1
    return mixed and target.count(statistics) >= 2 * min_leaf


def family_gains(target: Target, statistics: Statistics, splitter: Splitter[T], settings: Settings) -> dict[int, float]:
    """Find what the best test of each family would gain as the root of a tree."""
    target, level = settings.weighing(target, statistics), [Bud[T](tuple(statistics))]
    (candidates,) = splitter(level)
    assert candidates.families is not None
    indexes, scores, *_ = _scored(target, settings, level, candidates)
    if not len(indexes):
        return {}
    starts = run_starts(families := candidates.families[indexes])
    return dict(zip(families[starts].tolist(), np.maximum.reduceat(scores, starts).tolist(), strict=True))


def _scored(
    target: Target, settings: Settings, level: Sequence[Bud[T]], candidates: Candidates[T]
) -> tuple[Integers, Floats, Target, Floats, Floats]:
    """Give the allowed tests' indexes and scores, and their two sides with the target that has those classes."""
    criterion, starts = settings.criterion_for(target), run_starts(candidates.nodes)
    wholes = np.array([level[place].statistics for place in candidates.nodes[starts].tolist()], np.float64)
    if classes := candidates.classes:
        wholes, weights = wholes[:, classes], target.weights and tuple(target.weights[one] for one in classes)
        target = replace(target, classes=tuple(target.classes[one] for one in classes), weights=weights)
    yes = candidates.statistics
    no = np.repeat(wholes, np.diff(starts, append=len(yes)), axis=0) - yes
    allowed = np.minimum(impurity.counts(target, yes), impurity.counts(target, no)) >= settings.min_leaf
    if not target.classes:
        # A class split may gain nothing and still open the way, as with XOR. Equal means are mostly equal values.
        means = [side[:, 1] / np.maximum(side[:, 0], 1) for side in (yes, no)]
        allowed &= np.abs(means[0] - means[1]) > np.abs(means[1]) * _TIE
    indexes = np.flatnonzero(allowed)
    yes, no = yes.take(indexes, axis=0), no.take(indexes, axis=0)
    costs = 0 if candidates.costs is None else candidates.costs[indexes]
    scores = np.maximum(impurity.gains(target, criterion, yes, no) - costs, 0)
    if settings.prune and candidates.freedom is not None:
        # Pruning by errors would keep a subset of many small categories, which fits any noise. So a subset keeps
        # only the share of its gain by which it tells more about the units than it takes to write down.
        fitted = np.flatnonzero((excess := candidates.freedom[indexes] - FREE_CHOICE) > 0)
        told = impurity.bits_told(target, yes[fitted], no[fitted])
        scores[fitted] = np.where(
            told > excess[fitted], scores[fitted] * (1 - excess[fitted] / np.maximum(told, _TIE)), -1
        )
        # A side of a few units is mostly chance, and would use up a level of a large node.
        one, other = impurity.counts(target, yes), impurity.counts(target, no)
        fewer = np.minimum(one, other)
        scores *= np.where(one + other >= _LARGE_NODE, fewer / (fewer + _FEW_UNITS), 1)
    return indexes, scores, target, yes, no


def _best(
    target: Target, settings: Settings, level: Sequence[Bud[T]], candidates: Candidates[T]
) -> Iterator[tuple[Bud[T], int, int]]:
    """Yield each node that has a test, with its best test's index and the number of tests that it was chosen from."""
    if not len(candidates.nodes):
        return
    indexes, scores, target, yes, no = _scored(target, settings, level, candidates)
    if not len(nodes := candidates.nodes[indexes]):
        return
    starts = run_starts(nodes)
    tried = np.diff(starts, append=len(nodes))
    if settings.criterion_for(target) == "GAIN-RATIO":
        # As in C4.5, only tests of at least average gain compete: a tiny side would otherwise win by its tiny divisor.
        families = indexes if candidates.families is None else candidates.families[indexes]
        rivals = np.zeros(len(nodes), bool)
        rivals[_first_highest(scores, np.union1d(starts, run_starts(families)))] = True
        rivals &= scores >= 0
        average = np.add.reduceat(scores * rivals, starts) / np.maximum(np.add.reduceat(rivals * 1, starts), 1)
        rivals &= scores >= np.repeat(average, tried) * (1 - _TIE)
        scores = np.where(rivals, scores / impurity.split_information(target, yes, no), -1)
    best = _first_highest(scores, starts)
    best, tried = best[scores[best] >= 0], tried[scores[best] >= 0]
    for node, index, count in zip(nodes[best].tolist(), indexes[best].tolist(), tried.tolist(), strict=True):
        yield level[node], index, count


def run_starts(values: Integers) -> Integers:
    """Find where each run of equal values begins."""
    return np.flatnonzero(np.concatenate(([True], values[1:] != values[:-1])))


def running_totals(runs: Integers, statistics: Floats, *, exact: bool) -> Floats:
    """Add up the statistics within each run. `exact` says that they are whole numbers."""
    if not len(runs):
        return statistics
    starts = run_starts(runs)
    if exact:
        through = np.cumsum(statistics, axis=0)
        before = (through - statistics).take(starts, axis=0)
        return through - np.repeat(before, np.diff(starts, append=len(through)), axis=0)
    # One run's large values must not round away the next one's small ones. Each pass doubles the reach of a total.
    totals, places = statistics.copy(), np.arange(len(runs))
    places -= np.repeat(starts, np.diff(starts, append=len(places)))
    reach = 1
    while len(later := np.flatnonzero(places >= reach)):
        totals[later] += totals.take(later - reach, axis=0)
        reach *= 2
    return totals


def _first_highest(scores: Floats, starts: Integers) -> Integers:
    highest = np.repeat(np.maximum.reduceat(scores, starts), np.diff(starts, append=len(scores)))
    near = np.flatnonzero(scores >= highest - abs(highest) * _TIE)
    return near[np.searchsorted(near, starts)]
