"""Testing whether items go together more than the sizes of their baskets explain.

Baskets with an item are compared with those without it that have as many other items, as in Mantel and Haenszel's
test. So a wholesaler who buys everything is evidence for nothing.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xdmsql.compile.association import size_bands as steps
from xdmsql.compile.association.basket_tables import Baskets
from xdmsql.compile.association.grouping.set_counts import gathered_bitmaps, index_bitmaps
from xdmsql.compile.association.item_bitmaps import item_bitmaps
from xdmsql.compile.association.postings import every
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation, subquery, union_all

Itemset = tuple[int, tuple[int, ...]]  # a part, and its items in order
Counts = NDArray[np.float64]  # a row for each question, and a column for each band

_QUESTIONS_AT_ONCE = 10_000
_WORK_AN_ITEMSET = 100  # rows handled in the time of counting one


class Question(NamedTuple):
    """Among the groups of a part that have all the `given` items, does `item` go with all the `others`?"""

    part: int
    item: int
    others: tuple[int, ...]
    given: tuple[int, ...] = ()


class Answer(NamedTuple):
    among: float  # the groups with the given items and the item
    seen: float  # those of them that have the others
    expected: float  # the higher of what independence gives within the bands and overall
    certain: float  # the fewest and the most that the margins allow
    possible: float


class SizeTest:
    """Answers questions about some baskets, and counts each itemset only once."""

    def __init__(self, runner: Runner, baskets: Baskets) -> None:
        self._runner, self._baskets = runner, baskets
        has_several = len(baskets.channels) > 1
        self._attributes = {one for (one,) in runner.fetch(steps.attribute_channels(baskets))} if has_several else set()
        sizes = runner.run(steps.group_sizes(baskets, self._attributes).with_work(baskets.lines.size).kept())
        self._placed = runner.run(steps.placed_by_size(baskets, sizes).kept())
        self._stretches = runner.run(steps.bands(self._placed))
        lengths = runner.fetch(steps.band_lengths(self._stretches))
        self._bands = {part: bands for part, bands, _ in lengths}
        self._width = 1 + max((bands[-1] for bands in self._bands.values()), default=0)
        self._counts: dict[Itemset, Counts] = {(part, ()): self._by_band(part, sizes) for part, _, sizes in lengths}
        self._adds_to_size: dict[int, bool] = {}
        self._added: list[Relation] = []
        self._bitmaps = Relation("")

    def _encode(self, items: set[int]) -> None:
        """Add the bitmaps that are missing."""
        if not (lacking := items - self._adds_to_size.keys()):
            return
        runner, baskets = self._runner, self._baskets
        channels = runner.fetch(steps.channels_of(baskets, lacking))
        self._adds_to_size |= {item: channel not in self._attributes for item, channel in channels}
        marks = steps.positions(baskets, self._placed, lacking)
        self._added.append(runner.run(item_bitmaps(marks, self._placed.rows).with_work(baskets.lines.size)))
        self._bitmaps = runner.run(gathered_bitmaps(subquery(union_all(map(every, self._added)))))
        runner.fetch(index_bitmaps(self._bitmaps))

    def answers(self, questions: Sequence[Question]) -> list[Answer]:
        cells = [_cells(one) for one in questions]
        self._count(itemset for four in cells for itemset in four)
        answers: list[Answer] = []
        for start in range(0, len(questions), _QUESTIONS_AT_ONCE):
            some = slice(start, start + _QUESTIONS_AT_ONCE)
            both, own, others, total = (np.array([self._counts[four[n]] for four in cells[some]]) for n in range(4))
            overall = own.sum(1) * others.sum(1) / np.maximum(total.sum(1), 1)
            moves = np.array([self._adds_to_size[one.item] for one in questions[some]])
            moved_both, moved_own = _one_smaller(both, moves), _one_smaller(own, moves)
            others, total = others - both + moved_both, total - own + moved_own
            expected = np.maximum((moved_own * others / np.maximum(total, 1)).sum(1), overall)
            certain, possible = np.maximum(moved_own + others - total, 0), np.minimum(moved_own, others)
            columns = (own.sum(1), both.sum(1), expected, certain.sum(1), possible.sum(1))
            answers += map(Answer._make, np.column_stack(columns).tolist())
        return answers

    def _count(self, itemsets: Iterable[Itemset]) -> None:
        if not (lacking := sorted(set(itemsets).difference(self._counts))):
            return
        self._encode({item for _, items in lacking for item in items})
        step = steps.band_counts(lacking, self._bitmaps, self._stretches)
        counted = self._runner.run(step.with_work(len(lacking) * _WORK_AN_ITEMSET))
        for batch in self._runner.stream(steps.every_count(counted), binary=True):
            for place, counts in batch:
                self._counts[lacking[place]] = self._by_band(lacking[place][0], counts)

    def _by_band(self, part: int, counts: Sequence[int]) -> Counts:
        spread = np.zeros(self._width)
        spread[self._bands[part]] = counts
        return spread


def _cells(question: Question) -> list[Itemset]:
    part, item, others, given = question
    return [(part, tuple(sorted(given + more))) for more in ((item, *others), (item,), others, ())]


def _one_smaller(counts: Counts, moves: NDArray[np.bool_]) -> Counts:
    """Move groups to the band of their size without one item. In the wider bands they stay, which errs to caution."""
    moved, last = counts.copy(), min(steps.EXACT_SIZES, counts.shape[1] - 1)
    leaving = counts[:, 1 : last + 1] * moves[:, None]
    moved[:, 1 : last + 1] -= leaving
    moved[:, :last] += leaving
    return moved
