"""Distances between profiles and a fixed list of targets, a block at a time."""

from bisect import insort
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import Any

import numpy as np

from xdmsql.compile.clustering.feature_overlaps import DECIMALS
from xdmsql.operators.clustering.points import Array
from xdmsql.operators.clustering.similarity_measure import Profile
from xdmsql.operators.clustering.sparse_products import Vectors

_BLOCK_CELLS = 500_000


@dataclass(frozen=True)
class Block:
    """The distances, each one minus a similarity, by profile and target."""

    floors: Array  # the values, or with `refine` lower bounds of them
    refine: Callable[[int, int], float] | None = None
    scales: Array | None = None  # what turns a value into a count of edits

    def value(self, row: int, target: int) -> float:
        return round(self.refine(row, target), DECIMALS) if self.refine else float(self.floors[row, target])


Compare = Callable[[Sequence[Profile]], Block]


class Columns:
    """Numbers the names that the targets have."""

    def __init__(self, names: Sequence[Sequence[str]]) -> None:
        self.numbers = {name: number for number, name in enumerate(dict.fromkeys(chain.from_iterable(names)))}

    def vectors(self, names: Sequence[Sequence[str]], weights: Sequence[Sequence[float]] | None = None) -> Vectors:
        """Make a sparse vector of each list of names. Names that no target has share a last number."""
        numbers = np.fromiter(map(self.numbers.get, chain.from_iterable(names), repeat(len(self.numbers))), np.int32)
        values = np.ones(len(numbers)) if weights is None else np.fromiter(chain.from_iterable(weights), float)
        return Vectors(np.cumsum([0, *map(len, names)]), numbers, values)

    def counts(self, names: Sequence[Sequence[str]]) -> Any:
        """Count the names of each list, in a sparse matrix."""
        from scipy.sparse import csr_array

        own = self.vectors(names)
        return csr_array((own.weights, (own.owners, own.features)), shape=(len(names), len(self.numbers) + 1))


def block_rows(targets: int) -> int:
    return max(_BLOCK_CELLS // targets, 1)


def blocks(compare: Compare, profiles: Sequence[Profile], targets: int) -> Iterator[tuple[range, Block]]:
    """Compare profiles in blocks that fit the processor's cache, and give each with the numbers of its profiles."""
    size = block_rows(targets)
    for first in range(0, len(profiles), size):
        block = compare(profiles[first : first + size])
        floors = block.floors.clip(0, 1)
        floors.round(DECIMALS, out=floors)
        yield range(first, first + len(floors)), replace(block, floors=floors)


def distance_matrix(compare: Compare, profiles: Sequence[Profile]) -> Array:
    """Compute all distances among profiles, which must be the comparer's own targets."""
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
    """List the distances and numbers of the `count` nearest targets of a `least` similarity. Ties go to the first."""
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
