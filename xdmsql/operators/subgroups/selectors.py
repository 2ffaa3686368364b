"""The conditions that a subgroup may put on one parameter, as runs of its bins."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import accumulate, combinations_with_replacement
from math import comb
from typing import NamedTuple

import numpy as np

from xdmsql.compile.classification.bin_encoding import Bins
from xdmsql.compile.classification.conditions import Condition
from xdmsql.mining.trees.impurity import Floats


class Selector(NamedTuple):
    """A condition: the bins from `first` to `last`, or with `!=` all others that hold a value."""

    parameter: int
    form: str  # missing, present, =, !=, <=, > or range
    first: int
    last: int

    def bins(self, size: int, offset: int = 0) -> list[int]:
        start, end = offset + self.first, offset + self.last + 1
        return [*range(offset + 1, start), *range(end, offset + size)] if self.form == "!=" else [*range(start, end)]

    def conditions(self, bins: Bins) -> list[Condition]:
        parameter = bins.parameter
        if self.form in ("missing", "present"):
            return [Condition(parameter, self.form)]
        if not parameter.ordered:
            return [Condition(parameter, "in" if self.form == "=" else "not in", (bins.categories[self.first - 1],))]
        ends = ((">", self.first - 2), ("<=", self.last - 1))
        return [Condition(parameter, op, (bins.edges[edge],)) for op, edge in ends if 0 <= edge < len(bins.edges)]


class Selectors:
    """All selectors of some parameters, which go by their number here. Bins are numbered across the parameters."""

    def __init__(self, bins: Mapping[int, Bins]) -> None:
        self.bins = bins
        self.offsets = dict(zip(bins, accumulate((one.size for one in bins.values()), initial=0), strict=False))
        sizes = {number: one.size for number, one in bins.items()}
        self.total_bins = sum(sizes.values())
        self.all = [selector for number, one in bins.items() for selector in _selectors(number, one)]
        self.parameters = np.array([one.parameter for one in self.all])
        # Selectors of a kind are alternatives, such as the upper bounds of one number. Each category is its own.
        kinds = [(one.parameter, one.form, one.first if one.form == "=" else 0) for one in self.all]
        numbers = {kind: number for number, kind in enumerate(dict.fromkeys(kinds))}
        self.kinds = np.array([numbers[kind] for kind in kinds])
        self._of_form = Counter(one[:2] for one in self.all)
        self._forms = Counter(parameter for parameter, _ in self._of_form)
        places = {(one.parameter, one.first, one.last): place for place, one in enumerate(self.all)}
        # A selector without its lower bound and without its upper bound. It is itself where it has no such bound.
        self.wider = np.array(
            [
                (places[one.parameter, 1, one.last], places[one.parameter, one.first, sizes[one.parameter] - 1])
                if one.form in ("<=", ">", "range")
                else (place, place)
                for place, one in enumerate(self.all)
            ]
        )
        self.is_range = np.array([one.form == "range" for one in self.all])
        starts = np.array([self.offsets[one.parameter] for one in self.all])
        self._runs = starts + np.array([(one.first, one.last + 1) for one in self.all]).T
        self.negated = np.array([one.form == "!=" for one in self.all])
        self._present = (starts + np.array([(1, sizes[one.parameter]) for one in self.all]).T)[:, self.negated]

    def bin_numbers(self, selector: int) -> tuple[int, ...]:
        one = self.all[selector]
        return tuple(one.bins(self.bins[one.parameter].size, self.offsets[one.parameter]))

    def every_bin(self) -> tuple[int, ...]:
        """List the bins of the first parameter, which together hold every unit."""
        return tuple(range(next(iter(self.bins.values())).size))

    def sums(self, by_bin: Floats) -> Floats:
        """Add up the rows of a matrix, one for each bin, to a row for each selector."""
        before = np.concatenate([np.zeros((1, by_bin.shape[1])), by_bin.cumsum(axis=0)])
        sums: Floats = before[self._runs[1]] - before[self._runs[0]]
        sums[self.negated] = before[self._present[1]] - before[self._present[0]] - sums[self.negated]
        return sums

    def generalisations(self, subgroup: tuple[int, ...]) -> Iterator[tuple[int, tuple[int, ...]]]:
        """Yield each selector with the subgroup that lacks it, and with those that lack one of its bounds."""
        for selector in subgroup:
            rest = tuple(one for one in subgroup if one != selector)
            yield selector, rest
            for wider in set(self.wider[selector].tolist()) - {selector}:
                yield selector, tuple(sorted((*rest, wider)))

    def rivals(self, selectors: tuple[int, ...], parameters: int) -> int:
        """Count the patterns with which a subgroup shares the level of significance.

        Each set of parameters has an equal share, then each form, then each selector. So the many ranges of a number
        do not raise the bar for a category.
        """
        count = comb(parameters, len(selectors))
        for one in map(self.all.__getitem__, selectors):
            count *= self._forms[one.parameter] * self._of_form[one[:2]]
        return count


def _selectors(number: int, bins: Bins) -> Iterator[Selector]:
    last = bins.size - 1
    yield Selector(number, "missing", 0, 0)
    if bins.parameter.ordered:
        forms = {(True, True): "present", (True, False): "<=", (False, True): ">", (False, False): "range"}
        for start, end in combinations_with_replacement(range(1, last + 1), 2):
            yield Selector(number, forms[start == 1, end == last], start, end)
        return
    for form in ("=", "!=") if len(bins.categories) > 2 else ("=",):
        yield from (Selector(number, form, place, place) for place in range(1, last))
    yield Selector(number, "present", 1, last)
