"""Choosing a few patterns that show a collection's structure."""

from collections.abc import Callable, Sequence
from itertools import groupby

from xdmsql.operators.subtrees.subtree_patterns import Pattern

MOST_SHOWN = 50


def overview(ranked: Sequence[Pattern], count: Callable[[Pattern], int]) -> list[Pattern]:
    """Choose, from the highest count down, each pattern with the most edges that are not shown yet."""
    chosen, shown = list[Pattern](), set[tuple[str, str]]()
    for _, equals in groupby(ranked, count):
        unseen = {pattern: (_edges(pattern) or {("", pattern.label)}) - shown for pattern in equals}
        while unseen := {pattern: edges - shown for pattern, edges in unseen.items() if not edges <= shown}:
            chosen.append(max(unseen, key=lambda pattern: len(unseen[pattern])))
            if len(chosen) == MOST_SHOWN:
                return chosen
            shown |= unseen[chosen[-1]]
    return chosen


def _edges(pattern: Pattern) -> set[tuple[str, str]]:
    return {edge for child in pattern.children for edge in ((pattern.label, child.label), *_edges(child))}
