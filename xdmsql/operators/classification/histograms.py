"""The histograms of a level's nodes: for each node, the statistics of its units in each bin of each parameter."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from math import ceil, log2, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xdmsql.compile.classification import histogram_counts as steps
from xdmsql.compile.classification import packed_histograms as packed
from xdmsql.compile.classification import tree_expressions as tree_sql
from xdmsql.compile.classification.conditions import Condition
from xdmsql.compile.classification.histogram_counts import Pack
from xdmsql.errors import LimitError
from xdmsql.mining.trees.grower import LEAST_REMAINDER, difference, run_starts
from xdmsql.mining.trees.impurity import Floats, Integers
from xdmsql.mining.trees.pruning import Bud
from xdmsql.operators.flat.binning import Encoded
from xdmsql.operators.flat.census import Census
from xdmsql.postgres.arrays import unpacked
from xdmsql.postgres.runner import Row, Runner
from xdmsql.steps import Relation, Sql, Step

Node = Bud[Condition]

# In cells that hold units, which bound the client's memory.
_CELLS_AT_ONCE = 300_000
_CELLS_KEPT = 2_000_000
_CELLS_OF_A_NODE = 4_000_000
_NODES_AT_ONCE = 1000
_GROUPS_AT_ONCE = 300_000

_ROWS_A_GROUP = 12  # at which packing one more parameter into a key still pays
_MOST_GROUPS = 2**14  # of one key, so that its hash table stays in the cache
_PACKED_CELLS_A_VALUE = 2  # empty or not, up to which counting in digits beats hashing
_ROWS_A_PACKED_CELL = 4  # at which a further parameter in one sum still pays
_MOST_PACKED_CELLS = 2_000_000  # of all parts
_MOST_KEYS = 2**31 - 1
_KEPT_FROM = 100_000  # units, at which a later run gains more from a level's counts than keeping them costs


@dataclass(frozen=True)
class Histogram:
    """The totals of a node's cells that hold units, as a small node fills few. A cell is `bin * classes + class`.

    Its totals are the count, and for regression also the sums of the values and of their squares.
    """

    cells: NDArray[np.int32]  # rising
    totals: NDArray[Any]
    squares: float = 0.0  # of the node that was counted, where this is what subtractions left of it

    def without(self, part: "Histogram") -> "Histogram":
        totals, places = self.totals.copy(), self.cells.searchsorted(part.cells)
        whole = totals.take(places, axis=0)
        totals[places] = whole - part.totals if totals.shape[1] == 1 else difference(whole, part.totals)
        left = np.flatnonzero(totals[:, 0] > 0)
        return Histogram(self.cells[left], totals.take(left, axis=0), self.squares)


class Histograms:
    def __init__(self, runner: Runner, encoded: Encoded, census: Census) -> None:
        self.tests: dict[Condition, Sql] = {}  # on the bins, for each condition of the tree
        self.starts = [0, *accumulate(one.size for one in encoded.bins)]  # of each parameter's bins
        self._runner = runner
        self._encoded = encoded
        self._census = census
        self._classes = len(census.target.classes)
        self._cells = self.starts[-1] * (self._classes or 1)
        self._width = 1 if self._classes else 3
        self._kept: dict[Node, Histogram] = {}
        if self._cells * self._width > _CELLS_OF_A_NODE:
            raise LimitError(
                f"The parameters' {self.starts[-1]:,} bins times the classes come to over {_CELLS_OF_A_NODE:,}. "
                "Use fewer parameters or bins."
            )

    def of(self, level: Sequence[Node]) -> Iterator[tuple[Node, Histogram]]:
        """Yield each node's histogram. Of two siblings the smaller is counted, and subtracted from their parent."""
        parents, self._kept, room = self._kept, {}, _CELLS_KEPT
        wanted = set(level)
        plan: dict[Node, Node | None] = {}  # each node to count, with the sibling that follows from it
        for node in level:
            plan |= self._planned(node, parents, wanted)
        # Keys also number the empty cells. Half of them are left for packs of several parameters.
        most_nodes = min(_NODES_AT_ONCE, _MOST_KEYS // 2 // self._cells)
        loads = accumulate(max(self._most_cells(node), ceil(_CELLS_AT_ONCE / most_nodes)) for node in plan)
        for _, pairs in groupby(zip(plan, loads, strict=True), lambda pair: pair[1] // _CELLS_AT_ONCE):
            batch = [node for node, _ in pairs]
            for node, counted in zip(batch, self._counted(batch), strict=True):
                found = [(node, counted)] if node in wanted else []
                if (sibling := plan[node]) and node.parent:
                    parent = parents.pop(node.parent)
                    found.append((sibling, parent.without(counted)))
                for one, histogram in found:
                    if (room := room - histogram.totals.size) >= 0:
                        self._kept[one] = histogram
                    yield one, histogram

    def _planned(self, node: Node, parents: dict[Node, Histogram], wanted: set[Node]) -> dict[Node, Node | None]:
        if node.parent in parents:
            smaller, larger = sorted(node.parent.children, key=self._size)
            is_precise = self._census.is_exact or larger.statistics[2] > parents[node.parent].squares * LEAST_REMAINDER
            if larger in wanted and is_precise:
                return {smaller: larger}
        return {node: None}

    def _size(self, node: Node) -> float:
        return self._census.target.count(node.statistics)

    def _most_cells(self, node: Node) -> int:
        return min(int(self._size(node)) * len(self._encoded.bins), self._cells) * self._width

    def _counted(self, nodes: Sequence[Node]) -> Iterator[Histogram]:
        found = list(self._in_digits(nodes) if self._fill_their_cells(nodes) else self._by_hashing(nodes))
        cells, totals = (np.concatenate(arrays) for arrays in zip(*found, strict=True))
        order = np.argsort(cells, kind="stable")  # which merges the runs that are in order already
        cells, totals = cells[order], totals.take(order, axis=0)
        for number, (first, end) in enumerate(pairwise(cells.searchsorted(np.arange(len(nodes) + 1) * self._cells))):
            own = totals[first:end].astype(float if self._width > 1 else np.int32)
            squares = 0.0 if self._classes else float(own[:, 2].sum()) / len(self._encoded.bins)
            yield Histogram((cells[first:end] - number * self._cells).astype(np.int32), own, squares)

    def _fill_their_cells(self, nodes: Sequence[Node]) -> bool:
        bins, parts = self._encoded.bins, self._encoded.parts
        room = min(sum(map(self._size, nodes)) * len(bins) * _PACKED_CELLS_A_VALUE, _MOST_PACKED_CELLS)
        fits = len(nodes) * self._cells * len(parts) <= room and max(one.size for one in bins) <= packed.MOST_BINS
        return bool(self._classes) and fits and not any(map(self._runner.is_distributed, parts))

    def _in_digits(self, nodes: Sequence[Node]) -> Iterator[tuple[Integers, Floats]]:
        """Yield what `_by_parameter` does, from `packed_histograms`."""
        bins, classes, sizes = self._encoded.bins, self._classes, list(map(self._size, nodes))
        cells = min(sum(sizes) / _ROWS_A_PACKED_CELL, _MOST_PACKED_CELLS / len(bins)) / len(self._encoded.parts)
        room = log2(min(cells / len(nodes) / classes, packed.MOST_BINS))
        packs = self._packs([log2(one.size) for one in bins], room, len(nodes))
        node_number, digits = self._node_number(nodes), ceil(len(str(int(max(sizes)))) / 4)
        answers = self._answers(lambda part: packed.packed_histograms(part, node_number, packs, classes, digits))
        for column, pack in enumerate(packs, 1):
            counts = np.zeros((len(nodes) * classes, prod(pack.sizes)))
            for row in answers:
                own = unpacked(row[0], "i4")
                sent = np.frombuffer(row[column], ">i2").reshape(len(own), -1)[:, packed.HEAD : -packed.TAIL][:, ::-1]
                counts[own] += sum(sent[:, place::digits] * float(packed.BASE**place) for place in range(digits))
            below = 1
            for member, size in zip(pack.members, pack.sizes, strict=True):
                by_bin = counts.reshape(len(nodes), classes, -1, size, below).sum(axis=(2, 4)).swapaxes(1, 2).ravel()
                present, below = np.flatnonzero(by_bin), below * size
                yield self._among_all(present, member), by_bin[present, None]

    def _by_hashing(self, nodes: Sequence[Node]) -> Iterator[tuple[Integers, Floats]]:
        node_number, rows = self._node_number(nodes), sum(map(self._size, nodes))
        most_groups = min(rows / len(self._encoded.parts) / _ROWS_A_GROUP, _MOST_GROUPS)
        room = log2(most_groups / len(nodes) / min(self._classes or 1, 4))
        packs = self._packs([one.bits for one in self._encoded.bins], room, len(nodes))
        groups = accumulate(min(rows, pack.span * len(nodes), _MOST_GROUPS) for pack in packs)
        # Where a further scan costs little, a hash table that fits the cache is worth it.
        at_once = min(max(5 * self._census.labelled, 50_000), _GROUPS_AT_ONCE)
        for _, some in groupby(zip(packs, groups, strict=True), lambda pair: pair[1] // at_once):
            yield from self._by_parameter(node_number, [pack for pack, _ in some], len(nodes))

    def _among_all(self, cells: Integers, parameter: int) -> Integers:
        """Turn one parameter's cells, which start with the node, into those of all parameters."""
        classes = self._classes or 1
        span = self._encoded.bins[parameter].size * classes
        return cells + cells // span * (self._cells - span) + self.starts[parameter] * classes

    def _by_parameter(self, node_number: Sql, packs: Sequence[Pack], nodes: int) -> Iterator[tuple[Integers, Floats]]:
        """Yield each parameter's cells, which here start with the node, and their totals."""
        classes = self._classes or 1
        keys, totals = self._groups(node_number, packs)
        limits = [*(pack.start for pack in packs), _MOST_KEYS]
        for pack, (first, end) in zip(packs, pairwise(keys.searchsorted(limits)), strict=True):
            node, rest = divided(keys[first:end] - pack.start, pack.span)
            rest, label = divided(rest, classes)
            for member, size in zip(pack.members, pack.sizes, strict=True):
                rest, own_bin = divided(rest, size)
                span = size * classes
                cells, sums = _summed(node * span + own_bin * classes + label, totals[first:end], nodes * span)
                yield self._among_all(cells, member), sums

    def _groups(self, node_number: Sql, packs: Sequence[Pack]) -> tuple[Integers, Floats]:
        """Count the keys in SQL, and give them in order, once for each part that has them, with their totals."""
        answers = self._answers(lambda part: steps.histograms(part, node_number, packs, self._classes))
        keys, *totals = (
            np.concatenate([unpacked(array, kind) for array in column])
            for column, kind in zip(zip(*answers, strict=True), ("i4", "i4", "f8", "f8"), strict=False)
        )
        order = np.argsort(keys)
        return keys[order].astype(np.int64), np.column_stack(totals).take(order, axis=0).astype(float)

    def _answers(self, step: Callable[[Relation], Step]) -> list[Row]:
        """Run a step on each part, and give the rows of those that counted any unit."""
        parts = [step(one).with_work(self._encoded.work / len(self._encoded.parts)) for one in self._encoded.parts]
        if self._census.labelled >= _KEPT_FROM:
            parts = [one.kept() for one in parts]
        return [row for rows in self._runner.fetch_all(parts) for row in rows if row[0]]

    def _packs(self, needs: Sequence[float], room: float, nodes: int) -> list[Pack]:
        """Put each parameter in the first pack that has room for the bits that it needs, the neediest first."""
        bins, classes = self._encoded.bins, self._classes or 1
        widest = _MOST_KEYS // (len(bins) * nodes)
        groups: list[tuple[tuple[int, ...], float, int]] = []  # members, bits and span
        for member in sorted(range(len(bins)), key=lambda number: -needs[number]):
            bits, size = needs[member], bins[member].size
            for place, (members, used, span) in enumerate(groups):
                if used + bits <= room and span * size <= widest:
                    groups[place] = ((*members, member), used + bits, span * size)
                    break
            else:
                groups.append(((member,), bits, classes * size))
        starts = accumulate((span * nodes for _, _, span in groups), initial=0)
        return [
            Pack(members, tuple(bins[member].size for member in members), start, span)
            for (members, _, span), start in zip(groups, starts, strict=False)
        ]

    def _node_number(self, nodes: Sequence[Node]) -> Sql:
        """Write the part of the tree that leads to these nodes, which all lie at one depth."""
        numbers, nothing = {node: Sql(str(number)) for number, node in enumerate(nodes)}, Sql("NULL")
        while parents := dict.fromkeys(node.parent for node in numbers if node.parent):
            numbers = {
                parent: tree_sql.fork(self.tests[parent.test], *(numbers.get(one, nothing) for one in parent.children))
                for parent in parents
            }
        (whole,) = numbers.values()
        return whole


def divided(numbers: Integers, by: int) -> tuple[Integers, Integers]:
    """Give quotients and remainders, several times faster than np.divmod."""
    quotients = numbers // by
    return quotients, numbers - quotients * by


def _summed(keys: Integers, totals: Floats, possible: int) -> tuple[Integers, Floats]:
    """Sum the totals of each key, and give the keys in order."""
    if possible <= 8 * len(keys):
        sums = [np.bincount(keys, column) for column in totals.T]
        present = np.flatnonzero(sums[0] > 0)
        return present, np.column_stack([column[present] for column in sums])
    order = np.argsort(keys, kind="stable")
    starts = run_starts(ordered := keys[order])
    return ordered[starts], np.add.reduceat(totals.take(order, axis=0), starts)
