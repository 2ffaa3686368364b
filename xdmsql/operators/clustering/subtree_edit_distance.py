"""Nierman and Jagadish's edit distance, which no library has.

A node can be relabelled, and a leaf inserted or deleted. A whole subtree is inserted or deleted in one step if the
other tree contains it: with the same edges and order of siblings, and perhaps with more siblings.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from xdmsql.readers.xml_stream import MAX_DEPTH

_REMEMBERED = 1_000_000


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Make room for a few calls at each level of the deepest tree that can be loaded."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(before + 6 * MAX_DEPTH)
    try:
        yield
    finally:
        sys.setrecursionlimit(before)


class SubtreeEditor:
    """Equal subtrees share one number, so that repeats are compared once."""

    def __init__(self) -> None:
        self._forget()

    def distance(self, parents: list[int], labels: list[str], other_parents: list[int], other_labels: list[str]) -> int:
        if len(self._matches) + len(self._subtrees) > _REMEMBERED:
            self._forget()
        source, target = self._numbered(parents, labels), self._numbered(other_parents, other_labels)
        known: dict[tuple[int, int], int] = {}

        def between(a: int, b: int) -> int:
            if a == b:
                return 0
            if (a, b) not in known:
                (label, children), (other_label, others) = self._subtrees[a], self._subtrees[b]
                row = [int(label != other_label)]
                for other in others:
                    row.append(row[-1] + grafts[other])
                for child in children:
                    above, row = row, [row[0] + prunes[child]]
                    for n, other in enumerate(others):
                        kept = above[n] + between(child, other)
                        row.append(min(kept, row[n] + grafts[other], above[n + 1] + prunes[child]))
                known[a, b] = row[-1]
            return known[a, b]

        with deep_recursion():
            prunes, grafts = self._costs(source, target), self._costs(target, source)
            return between(source[-1], target[-1])

    def _forget(self) -> None:
        self._numbers: dict[tuple[str, tuple[int, ...]], int] = {}
        self._subtrees: list[tuple[str, tuple[int, ...]]] = []
        self._matches: dict[tuple[int, int], bool] = {}

    def _numbered(self, parents: list[int], labels: list[str]) -> list[int]:
        """List the numbers of a tree's different subtrees, each after those within it."""
        children: list[list[int]] = [[] for _ in range(len(labels) + 1)]
        found = {}
        for node in reversed(range(len(labels))):
            subtree = labels[node], tuple(reversed(children[node]))
            number = self._numbers.setdefault(subtree, len(self._subtrees))
            if number == len(self._subtrees):
                self._subtrees.append(subtree)
            children[parents[node]].append(number)
            found[number] = True
        return list(found)

    def _costs(self, subtrees: list[int], other_tree: list[int]) -> dict[int, int]:
        """Give the cost of inserting or deleting each subtree, which is 1 if the other tree contains it."""
        places: dict[str, list[int]] = {}
        for place in other_tree:
            places.setdefault(self._subtrees[place][0], []).append(place)
        costs: dict[int, int] = {}
        for subtree in subtrees:
            label, children = self._subtrees[subtree]
            at_once = not children or any(self._is_at(subtree, place) for place in places.get(label, ()))
            costs[subtree] = 1 if at_once else 1 + sum(costs[child] for child in children)
        return costs

    def _is_at(self, pattern: int, place: int) -> bool:
        """Tell whether the subtree at a place contains a pattern that starts at its root."""
        (label, wanted), (other_label, children) = self._subtrees[pattern], self._subtrees[place]
        if label != other_label or pattern == place:
            return pattern == place
        if (pattern, place) not in self._matches:
            found = 0
            for child in children:
                found += found < len(wanted) and self._is_at(wanted[found], child)
            self._matches[pattern, place] = found == len(wanted)
        return self._matches[pattern, place]
