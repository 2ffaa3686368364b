"""Comparing profiles with a fixed list of others, a block at a time."""

from bisect import insort
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat
from operator import attrgetter
from typing import Any

import numpy as np

from xdmsql.compile.clustering.overlaps import DECIMALS
from xdmsql.operators.clustering.measure import CONTENT, GOWER, ORDERED, Measure, Profile
from xdmsql.operators.clustering.points import Array
from xdmsql.operators.clustering.products import Overlap, Vectors

_BLOCK_CELLS = 250_000


@dataclass(frozen=True)
class Block:
    """One minus the similarity, by profile and target."""

    floors: Array  # the values, or with `refine` lower bounds of them
    refine: Callable[[int, int], float] | None = None
    scales: Array | None = None  # what turns a value into a count of edits

    def value(self, row: int, target: int) -> float:
        return round(self.refine(row, target), DECIMALS) if self.refine else float(self.floors[row, target])


Compare = Callable[[Sequence[Profile]], Block]


class Columns:
    """The names that the targets have, as numbers."""

    def __init__(self, names: Sequence[Sequence[str]]) -> None:
        self.numbers = {name: number for number, name in enumerate(dict.fromkeys(chain.from_iterable(names)))}

    def vectors(self, names: Sequence[Sequence[str]], weights: Sequence[Sequence[float]] | None = None) -> Vectors:
        """Other names share a last number, which no target has."""
        numbers = np.fromiter(map(self.numbers.get, chain.from_iterable(names), repeat(len(self.numbers))), np.int32)
        values = np.ones(len(numbers)) if weights is None else np.fromiter(chain.from_iterable(weights), float)
        return Vectors(np.cumsum([0, *map(len, names)]), numbers, values)

    def counts(self, names: Sequence[Sequence[str]]) -> Any:
        """As a sparse matrix."""
        from scipy.sparse import csr_array

        own = self.vectors(names)
        return csr_array((own.weights, (own.owners, own.features)), shape=(len(names), len(self.numbers) + 1))


def blocks(compare: Compare, profiles: Sequence[Profile], targets: int) -> Iterator[tuple[range, Block]]:
    """Each with the numbers of its profiles. The size keeps a block in the processor's cache."""
    size = max(_BLOCK_CELLS // targets, 1)
    for first in range(0, len(profiles), size):
        block = compare(profiles[first : first + size])
        floors = block.floors.clip(0, 1)
        floors.round(DECIMALS, out=floors)
        yield range(first, first + len(floors)), replace(block, floors=floors)


def distance_matrix(compare: Compare, profiles: Sequence[Profile]) -> Array:
    """Where the profiles are the targets."""
    distances = np.zeros((len(profiles), len(profiles)))
    for numbers, block in blocks(compare, profiles, len(profiles)):
        distances[numbers.start : numbers.stop] = block.floors
        for row, number in enumerate(numbers if block.refine else ()):
            distances[number, :number] = distances[:number, number] = [block.value(row, n) for n in range(number)]
    np.fill_diagonal(distances, 0)
    return distances


def nearest(
    block: Block, row: int, count: int | None, least: float = 0, *, in_edits: bool = False
) -> list[tuple[float, int]]:
    """The values and numbers of the nearest targets of at least a similarity, or of all. Of equals, the first wins."""
    most = round(1 - least, DECIMALS)
    possible = np.flatnonzero(block.floors[row] <= most)
    if count is None:
        return [(value, target) for target in possible.tolist() if (value := block.value(row, target)) <= most]
    if not block.refine and len(possible) > count:
        values = block.floors[row, possible]
        possible = possible[values <= np.partition(values, count - 1)[count - 1]]
    scales = block.scales[row] if in_edits and block.scales is not None else None
    bounds = block.floors[row, possible] if scales is None else np.rint(block.floors[row] * scales)[possible]
    found: list[tuple[float, int, float]] = []
    for place in bounds.argsort(kind="stable"):
        target = int(possible[place])
        if len(found) == count and (bounds[place], target) > found[-1][:2]:
            break
        if (value := block.value(row, target)) <= most:
            insort(found, (value if scales is None else round(value * scales[target]), target, value))
            del found[count:]
    return [(value, target) for _, target, value in found]


def comparer(measure: Measure, targets: Sequence[Profile]) -> Compare:
    if measure.name == GOWER:
        return _gower(measure, targets)
    if measure.name in ORDERED:
        from xdmsql.operators.clustering.tree_edit_distance import tree_comparer

        structure = tree_comparer(measure.name, targets)
    else:
        structure = _overlap(measure, targets)
    return _mixed(structure, _overlap(Measure(CONTENT), targets), measure.content) if measure.content else structure


def _overlap(measure: Measure, targets: Sequence[Profile]) -> Compare:
    names, weights = map(attrgetter, ("words", "word_weights") if measure.name == CONTENT else ("names", "weights"))
    columns = Columns(list(map(names, targets)))

    def vectors(profiles: Sequence[Profile]) -> Vectors:
        return columns.vectors(list(map(names, profiles)), list(map(weights, profiles)))

    theirs = vectors(targets)
    overlap = Overlap(measure, theirs)

    def compare(profiles: Sequence[Profile]) -> Block:
        mine = vectors(profiles)
        distances = overlap.distances(overlap.shared(mine), mine.totals[:, None], theirs.totals)
        distances[np.ix_(np.diff(mine.starts) == 0, np.diff(theirs.starts) == 0)] = 0
        return Block(distances)

    return compare


def _mixed(structure: Compare, words: Compare, share: float) -> Compare:
    def compare(profiles: Sequence[Profile]) -> Block:
        shape, text = structure(profiles), share * words(profiles).floors.clip(0, 1)

        def refine(row: int, target: int) -> float:
            assert shape.refine
            return (1 - share) * shape.refine(row, target) + float(text[row, target])

        return Block((1 - share) * shape.floors + text, refine if shape.refine else None)

    return compare


def _gower(measure: Measure, targets: Sequence[Profile]) -> Compare:
    parameters = list(dict.fromkeys(chain.from_iterable(target.names for target in targets)))
    codes = Columns([target.words for target in targets]).numbers

    def table(profiles: Sequence[Profile]) -> Array:
        rows = [dict(zip(one.names, one.words, strict=True)) for one in profiles]
        values = np.full((len(parameters), len(rows)), np.nan)
        for column, name in zip(values, parameters, strict=True):
            read: Callable[[str], float] = float if name in measure.spans else lambda word: codes.get(word, -1)
            column[:] = [read(row[name]) if name in row else np.nan for row in rows]
        return values

    theirs = table(targets)

    def compare(profiles: Sequence[Profile]) -> Block:
        mine, total = table(profiles), np.zeros((len(profiles), len(targets)))
        gaps = np.empty(total.shape)  # reused, since making a block of memory takes longer than the arithmetic
        for name, ours, others in zip(parameters, mine, theirs, strict=True):
            np.abs(np.subtract(ours[:, None], others, out=gaps), out=gaps)
            if span := measure.spans.get(name):
                gaps /= span
                total += np.fmax(np.minimum(gaps, 1, out=gaps), 0, out=gaps)  # a missing value adds 0
            else:
                total += gaps > 0
        known = np.isfinite(mine).T.astype(float) @ np.isfinite(theirs)
        return Block(np.divide(total, known, out=np.ones(total.shape), where=known > 0))

    return compare
