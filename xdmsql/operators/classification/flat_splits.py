"""The tests that histograms offer: thresholds on numbers and dates, and subsets of categories."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xdmsql.compile.classification import histogram_counts as steps
from xdmsql.compile.classification.bin_encoding import Bins
from xdmsql.compile.classification.conditions import Condition
from xdmsql.mining.trees import impurity
from xdmsql.mining.trees.grower import FREE_CHOICE, Candidates, run_starts, running_totals
from xdmsql.mining.trees.impurity import Floats, Integers
from xdmsql.operators.classification.histograms import Histogram, Histograms, Node, divided
from xdmsql.operators.flat.binning import Encoded
from xdmsql.operators.flat.category_limits import FEW_CATEGORIES
from xdmsql.operators.flat.census import Census
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Sql

_MOST_ORDERS = 8  # of categories: by the share of each of the commonest classes
_CELLS_AT_ONCE = 250_000
_MARGIN = 3  # bits, by which a subset of a many-valued parameter must beat chance


@dataclass(frozen=True)
class _Cells:
    """Bins that hold units. A run is those of one node and parameter, and a test passes the start of a run."""

    runs: Integers
    bins: Integers
    statistics: Floats

    def picked(self, indexes: Integers) -> "_Cells":
        return _Cells(self.runs[indexes], self.bins[indexes], self.statistics.take(indexes, axis=0))

    def run_around(self, index: int) -> tuple[list[int], list[int]]:
        """List the bins of a run up to and with this one, and the rest."""
        first, end = self._limits(self.runs[index])
        return self.bins[first : index + 1].tolist(), self.bins[index + 1 : end].tolist()

    def total_without(self, run: int, bins: Collection[int]) -> Floats:
        own, left_out = slice(*self._limits(run)), set(bins)
        total: Floats = self.statistics[own][[one not in left_out for one in self.bins[own].tolist()]].sum(axis=0)
        return total

    def _limits(self, run: int) -> list[int]:
        limits: list[int] = self.runs.searchsorted((run, run + 1)).tolist()
        return limits


class FlatSplitter:
    """The grower's splitter for flat units, which finds each level's candidate tests in its histograms."""

    def __init__(self, runner: Runner, encoded: Encoded, census: Census) -> None:
        target = census.target
        self._commonest = np.argsort(np.negative(census.statistics), kind="stable")[:_MOST_ORDERS].tolist()
        self._histograms = Histograms(runner, encoded, census)
        self.tests = self._histograms.tests
        self._is_exact = census.is_exact
        self._bins = encoded.bins
        self._target = target
        self._owners = np.repeat(np.arange(len(self._bins)), [one.size for one in self._bins])
        self._starts = np.array(self._histograms.starts)
        self._ordered = np.array([one.parameter.ordered for one in self._bins])
        self._many_valued = np.array([len(one.categories) > FEW_CATEGORIES for one in self._bins])
        self._log_factorials = np.cumsum(np.log2(np.arange(max(one.size for one in self._bins) + 1).clip(1)))

    def __call__(self, level: Sequence[Node]) -> Iterator[Candidates[Condition]]:
        places = {node: place for place, node in enumerate(level)}
        for some, classes in self._batches(level):
            yield self._candidates(some, classes, np.array([places[node] for node in some]))

    def _batches(self, level: Sequence[Node]) -> Iterator[tuple[dict[Node, Histogram], list[int]]]:
        """Yield the histograms in batches, each with its nodes' classes, which deep in a tree are few of many."""
        some: dict[Node, Histogram] = {}
        classes, rows = set(self._commonest), 0
        for node, histogram in self._histograms.of(level):
            own = {number for number, count in enumerate(node.statistics) if count}
            filled = min(len(histogram.cells), len(self._owners))
            if some and (rows + filled) * len(classes | own) > _CELLS_AT_ONCE:
                yield some, sorted(classes)
                some, classes, rows = {}, set(self._commonest), 0
            some[node], classes, rows = histogram, classes | own, rows + filled
        yield some, sorted(classes)

    def _cells(self, histograms: Collection[Histogram], classes: list[int]) -> tuple[_Cells, Integers]:
        """Join the histograms into one list of cells, and give each cell's parameter."""
        width, bins = len(self._target.classes) or 1, len(self._owners)
        cells = np.concatenate([one.cells + np.int64(number * bins * width) for number, one in enumerate(histograms)])
        statistics = np.concatenate([one.totals for one in histograms])
        if self._target.classes:
            cells, labels = divided(cells, width)
            starts, columns = run_starts(cells), np.searchsorted(classes, np.arange(width))
            rows = np.repeat(np.arange(len(starts)) * len(classes), np.diff(starts, append=len(cells)))
            counts = np.bincount(rows + columns[labels], statistics[:, 0], len(starts) * len(classes))
            cells, statistics = cells[starts], counts.reshape(-1, len(classes))
        owner, place = divided(cells, bins)
        parameter = self._owners[place]
        return _Cells(owner * len(self._bins) + parameter, place - self._starts[parameter], statistics), parameter

    def _candidates(self, some: dict[Node, Histogram], classes: list[int], places: Integers) -> Candidates[Condition]:
        target, parameters, nodes = self._target, len(self._bins), list(some)
        if not target.classes:
            for node, own in some.items():
                node.statistics = tuple(own.totals[: own.cells.searchsorted(self._starts[1])].sum(axis=0).tolist())
        cells, parameter = self._cells(some.values(), classes)
        is_ordered = self._ordered[parameter]
        numbers, categories = (cells.picked(np.flatnonzero(which)) for which in (is_ordered, ~is_ordered))
        gaps = np.zeros(len(nodes) * parameters, bool)
        gaps[numbers.runs[numbers.bins == 0]] = True
        # The missing values come first in `numbers`, so these thresholds are tried without them too.
        known = numbers.picked(np.flatnonzero(gaps[numbers.runs] & (numbers.bins > 0)))
        orders = [known, numbers, *self._orders(categories, classes)]
        passing = [running_totals(order.runs, order.statistics, exact=self._is_exact) for order in orders]
        subsets, singles = self._freedom(categories)
        freedom = np.concatenate([np.zeros(len(known.runs) + len(numbers.runs)), *[subsets] * (len(orders) - 2)])
        if len(target.classes) > 2:
            freedom = np.concatenate([freedom, singles])
            orders.append(categories)
            passing.append(categories.statistics)
        runs = np.concatenate([order.runs for order in orders])
        by_run = np.argsort(runs, kind="stable")
        runs, statistics = runs[by_run], np.concatenate(passing).take(by_run, axis=0)
        ends = np.cumsum([len(order.runs) for order in orders])

        def sides(index: int) -> tuple[list[int], list[int]]:
            order = orders[which := int(ends.searchsorted(by_run[index], side="right"))]
            left, right = order.run_around(int(by_run[index] - ends[which]) + len(order.runs))
            return (left[-1:], left[:-1] + right) if order is categories else (left, right)

        def failing(index: int) -> Floats:
            return cells.total_without(runs[index], sides(index)[0])

        def test(index: int) -> tuple[Condition, bool]:
            (left, right), (node, number) = sides(index), divmod(int(runs[index]), parameters)
            is_larger = 2 * target.count(statistics[index].tolist()) > target.count(nodes[node].statistics)
            bins = self._bins[number]
            condition, on_bins, as_counted = (
                _threshold(bins, number, left, right, is_larger, bool(gaps[runs[index]]))
                if bins.parameter.ordered
                else _subset(bins, number, left, right, is_larger)
            )
            self.tests[condition] = on_bins
            return condition, as_counted

        shown = classes if len(classes) < len(target.classes) else None
        found = Candidates(places[runs // parameters], statistics, test, runs, freedom=freedom[by_run], classes=shown)
        return found if self._is_exact else replace(found, failing=failing)

    def _orders(self, categories: _Cells, classes: list[int]) -> Iterator[_Cells]:
        """Order the categories. For two classes or regression, the best subset starts one order (CART)."""
        target, statistics = self._target, categories.statistics
        sizes = impurity.counts(target, statistics)
        for column in map(classes.index, self._commonest) if len(target.classes) > 2 else [1]:
            yield categories.picked(np.lexsort((statistics[:, column] / sizes, categories.runs)))
        if len(target.classes) > _MOST_ORDERS:
            # By their commonest class, so that the rarer classes too can be parted by more than one category at a time.
            yield categories.picked(np.lexsort((statistics.argmax(axis=1), categories.runs)))

    def _freedom(self, cells: _Cells) -> tuple[Floats, Floats]:
        """Count the bits that name each start of a run among the subsets of its size, and each single category.

        Of a many-valued parameter no choice is free, and a subset pays for its size too. Deep in a tree most of its
        categories have one unit, and some subset of those fits any classes.
        """
        first, end = cells.runs.searchsorted(cells.runs), cells.runs.searchsorted(cells.runs, "right")
        taken, logs = np.arange(1, len(first) + 1) - first, self._log_factorials
        others, is_charged = end - first - taken, self._many_valued[cells.runs % len(self._bins)]
        size = 2 * np.log2(np.minimum(taken, others).clip(1))
        subsets = logs[end - first] - logs[taken] - logs[others] + is_charged * (size + FREE_CHOICE + _MARGIN)
        return subsets, is_charged * (np.log2(end - first) + FREE_CHOICE + _MARGIN)


def _threshold(
    bins: Bins, number: int, left: list[int], right: list[int], is_larger: bool, saw_missing: bool
) -> tuple[Condition, Sql, bool]:
    """Make the test of a threshold. Where no value was missing, a missing one will go with the larger side."""
    if left == [0] or not right:
        return Condition(bins.parameter, "missing"), steps.bin_among(number, [0], bins.size), left == [0]
    last = (left[-1] + right[0] - 1) // 2 if bins.midway else left[-1]
    or_missing = left[0] == 0 if saw_missing else is_larger
    condition = Condition(bins.parameter, "<=", (bins.edges[last - 1],), or_missing, saw_missing)
    return condition, steps.bin_at_most(number, last, without_missing=saw_missing and not or_missing), True


def _subset(bins: Bins, number: int, left: list[int], right: list[int], is_larger: bool) -> tuple[Condition, Sql, bool]:
    """Make a subset's test. It lists the smaller side, so other categories go with the larger, or the rare ones."""
    rare = bins.size - 1
    as_counted = rare in right or (rare not in left and not is_larger)
    listed = left if as_counted else right
    values = tuple(sorted(bins.categories[one - 1] for one in listed if one))
    if not values:
        return Condition(bins.parameter, "missing"), steps.bin_among(number, [0], bins.size), as_counted
    condition = Condition(bins.parameter, "in", values, 0 in listed, 0 in left + right)
    return condition, steps.bin_among(number, listed, bins.size), as_counted
