"""Beam search for subgroups of a high quality (Klösgen 1996), with a beam that is kept varied.

A subgroup of n units has the quality n ** size_weight times the distance of its mean from the average, in standard
deviations. Counting a subgroup by bin gives the quality of every subgroup that has one more condition.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xdmsql.mining.trees.impurity import Floats
from xdmsql.operators.subgroups.subgroup_counter import Aim, Conjunction, SubgroupCounter

# The beam is as wide as these afford, within bounds: bitmaps that the server ANDs, and refinements that are scored.
_PAIRS_A_LEVEL, _SCORES_A_LEVEL = 60_000, 1_000_000
_NARROWEST, _WIDEST = 24, 150
_CELLS_AT_ONCE = 2_000_000  # of histograms that one statement counts
_MOST_REFINEMENTS = 40  # of one subgroup, for each aim
_PROMISING = 3  # standard errors that each condition must add, for a subgroup to be tested at all
_ROUNDABOUT = 0.9  # what is left of the quality for each condition that is hard to read and to act on
_NEARLY_ALL = 0.8  # of the units that have a value
_LEAST_ADDED = 0.02  # the share of a subgroup's distance from the average that each condition must bring


@dataclass(frozen=True)
class Search:
    """What a search looks for."""

    aims: Sequence[Aim]
    max_conditions: int
    min_count: int
    size_weight: float


class Candidate(NamedTuple):
    quality: float
    selectors: Conjunction
    aim: Aim


class BeamSearch:
    """Finds candidates. It holds the histograms of the subgroups that it has refined, and of their generalisations."""

    def __init__(self, counter: SubgroupCounter, search: Search) -> None:
        self._counter, self._search, self._selectors = counter, search, counter.selectors
        self._histograms: dict[Conjunction, Floats] = {(): counter.histograms([()])[0]}
        values = np.array([counter.strata.aimed(aim) for aim in search.aims]).T
        everyone = self._counts(())
        centred = values - everyone @ values / everyone.sum()
        self._values = centred / np.sqrt(everyone @ centred**2 / everyone.sum()).clip(1e-300)
        self._is_roundabout = self._selectors.negated | self._tests_presence()
        self.singles = list(self._refinements(()))

    def candidates(self, most: int) -> list[Candidate]:
        """Search level by level, and give so many good and varied candidates of each length, best first."""
        scores = len(self._selectors.all) * len(self._search.aims)
        width = max(min(_PAIRS_A_LEVEL // self._counter.bitmaps, _SCORES_A_LEVEL // scores, _WIDEST), _NARROWEST)
        found = {one[1:]: one for one in self.singles}

        def refine(subgroups: Iterable[Conjunction]) -> None:
            found.update({one[1:]: one for counted in self._count(subgroups) for one in self._refinements(counted)})

        for length in range(1, min(self._search.max_conditions, len(self._selectors.bins))):
            beam = self._varied((one for one in found.values() if len(one.selectors) == length), width)
            refine(one.selectors for one in beam)
        # A threshold that was best alone may not be best beside later conditions, so each is chosen once more.
        refine(rest for one in self._varied(found.values(), width // 2) for rest in _without_each(one.selectors))
        by_length = groupby(sorted((one for one in found.values() if one.quality > 0), key=_length), _length)
        return sorted((one for _, alike in by_length for one in self._varied(alike, most)), key=_best_first)

    def _tests_presence(self) -> NDArray[np.bool_]:
        """Mark the selectors that nearly all values meet, and that mostly leave out the units with no value."""
        sizes, wider = self._sums(())[0][:, 0], self._selectors.wider
        present = sizes[wider[wider[:, 0], 1]]
        missing = self._counts(()).sum() - present
        is_run = np.array([one.form in ("present", "<=", ">", "range") for one in self._selectors.all])
        marked: NDArray[np.bool_] = is_run & (sizes >= _NEARLY_ALL * present) & (missing > present - sizes)
        return marked

    def _counts(self, counted: Conjunction) -> Floats:
        counts: Floats = self._histograms[counted][list(self._selectors.every_bin())].sum(axis=0)
        return counts

    def _count(self, subgroups: Iterable[Conjunction]) -> list[Conjunction]:
        """Count the subgroups and all their generalisations by bin, and list those that were not counted before."""
        parts = (part for one in subgroups for length in range(len(one)) for part in combinations(one, length + 1))
        new = [one for one in dict.fromkeys(parts) if one not in self._histograms]
        batch = max(_CELLS_AT_ONCE // self._histograms[()].size, 1)
        for some in (new[start : start + batch] for start in range(0, len(new), batch)):
            self._histograms.update(zip(some, self._counter.histograms(some).astype(np.int32), strict=True))
        return new

    def _refinements(self, parent: Conjunction) -> Iterator[Candidate]:
        """Add the best selector of each kind to a subgroup, among those with which every condition is promising."""
        selectors, search = self._selectors, self._search
        sizes, sums = self._sums(parent)
        own = self._counts(parent)
        is_new = ~np.isin(selectors.parameters, selectors.parameters[list(parent)])
        mean = own @ self._values / own.sum()
        deviation = np.sqrt(own @ (self._values - mean) ** 2 / own.sum()).clip(1e-9, 1)
        places = np.flatnonzero(is_new & (sizes[:, 0] >= search.min_count) & (sizes[:, 0] < own.sum()))
        size, total = sizes[places], sums[places]

        def adds_to(whole_sizes: Floats, whole_sums: Floats) -> NDArray[np.bool_]:
            share = size / whole_sizes
            by_chance = _PROMISING * deviation * np.sqrt(size * (1 - share).clip(0))
            gain: Floats = total - share * whole_sums - np.maximum(by_chance, _LEAST_ADDED * total)
            # Rare categories count as one in a subgroup, so a test against one of them can seem to exceed its whole.
            return (gain > 1e-6) & (share <= 1)

        fits = np.ones(total.shape, bool)
        # A first threshold need not tell anything, since it may matter only together with another condition.
        is_exempt = ~selectors.is_range[places] & (not parent)
        for wider in selectors.wider[places].T:
            fits &= (is_exempt | (wider == places))[:, None] | adds_to(sizes[wider], sums[wider])
        if parent:
            fits &= (total > 0) & adds_to(own.sum(keepdims=True), own @ self._values)
        for rest in _without_each(parent):
            fits &= adds_to(*(column[places] for column in self._sums(rest)))
        roundabout = self._is_roundabout[places, None] + self._is_roundabout[list(parent)].sum()
        qualities = total * size ** (search.size_weight - 1) * _ROUNDABOUT**roundabout
        for aim, fitting, quality in zip(search.aims, fits.T, qualities.T.round(9), strict=True):
            best_first = np.flatnonzero(fitting)[np.argsort(-quality[fitting], kind="stable")]
            firsts = np.sort(np.unique(selectors.kinds[places[best_first]], return_index=True)[1])
            for one in best_first[firsts[: _MOST_REFINEMENTS if parent else None]].tolist():
                yield Candidate(float(quality[one]), tuple(sorted((*parent, int(places[one])))), aim)

    def _sums(self, parent: Conjunction) -> tuple[Floats, Floats]:
        """Give for each selector the units that it leaves of a subgroup, and the sum of their values for each aim."""
        histogram = self._histograms[parent]
        sums = self._selectors.sums(np.column_stack([histogram.sum(axis=1), histogram @ self._values]))
        return sums[:, :1], sums[:, 1:]

    def _varied(self, candidates: Iterable[Candidate], most: int) -> list[Candidate]:
        """Take the best, but put off those that only move a threshold, or use a kind that many others have."""
        taken, put_off, families, uses = [], [], set(), Counter[tuple[Aim, int]]()
        kinds = self._selectors.kinds.tolist()
        for one in sorted(candidates, key=_best_first):
            family = tuple((one.aim, kinds[selector]) for selector in one.selectors)
            if family in families or (len(family) > 1 and any(uses[kind] >= most / 5 for kind in family)):
                put_off.append(one)
                continue
            taken.append(one)
            families.add(family)
            uses.update(family)
            if len(taken) == most:
                break
        return [*taken, *put_off][:most]


def _length(one: Candidate) -> int:
    return len(one.selectors)


def _best_first(one: Candidate) -> tuple[float, int, Conjunction]:
    return -round(one.quality, 6), len(one.selectors), one.selectors


def _without_each(subgroup: Conjunction) -> list[Conjunction]:
    return [subgroup[:place] + subgroup[place + 1 :] for place in range(len(subgroup))]
