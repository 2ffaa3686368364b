"""The strata of the outcome, what is looked for in them, and counting subgroups by stratum."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xdmsql.compile.subgroups import bitmap_counts, outcomes
from xdmsql.mining.trees.impurity import Floats
from xdmsql.operators.subgroups.selectors import Selectors
from xdmsql.postgres.arrays import unpacked
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation, Sql, Step, subquery

Conjunction = tuple[int, ...]  # the rising numbers of selectors, each of another parameter

_WIDEST_CHUNK = 14_336  # bits, so that PostgreSQL stores a bitmap in its row and does not compress it
_TAILS = (1 / 1024, 1 / 256, 1 / 64, 1 / 32)
_STRATUM_SHARES = (0, *_TAILS, *(n / 16 for n in range(1, 16)), *(1 - tail for tail in reversed(_TAILS)))
_MOST_REFINING = 100  # categories of a parameter. A rarer one may start a subgroup, but is not added to one.
_PAIRS_A_ROW = 0.5  # of bitmaps, that are ANDed and counted in the time that a scan handles one row


class Aim(NamedTuple):
    """What is looked for: a high or low share of a class, or a high or low number."""

    class_number: int | None
    sign: int  # 1 for high, and -1 for low


@dataclass(frozen=True)
class Strata:
    """The groups of units that count as having one outcome."""

    number: Sql  # of a unit's stratum
    values: dict[int | None, Floats]  # by class, or under None for a number: the outcome in each stratum

    @property
    def size(self) -> int:
        return len(next(iter(self.values.values())))

    def aimed(self, aim: Aim) -> Floats:
        return self.values[aim.class_number] * aim.sign


def class_strata(classes: Sequence[int]) -> Strata:
    """Tell one class from the rest, or all classes from each other."""
    if len(classes) == 1:
        return Strata(outcomes.stratum_of_class(classes[0]), {classes[0]: np.array([0.0, 1.0])})
    return Strata(Sql("y"), dict(zip(classes, np.eye(len(classes)), strict=True)))


def number_strata(runner: Runner, encoded: Sequence[Relation]) -> Strata:
    """Cut a number at its quantiles, more finely in the tails. A value that spans several is a stratum of its own."""
    ((quantiles,),) = runner.fetch(outcomes.outcome_quantiles(encoded, _STRATUM_SHARES))
    cuts, repeats = np.unique(quantiles, return_counts=True)
    starts = np.union1d(cuts[1:], np.nextafter(cuts[repeats > 1], np.inf)).tolist()
    stratum, means = outcomes.stratum_among(starts), np.zeros(len(starts) + 1)
    for number, mean in runner.fetch(outcomes.stratum_means(encoded, stratum)):
        means[number] = mean
    return Strata(stratum, {None: means / (np.abs(means).max() or 1)})


class SubgroupCounter:
    """The bitmaps of some parameters' bins, in parts that are counted side by side."""

    def __init__(self, runner: Runner, encoded: Sequence[Relation], selectors: Selectors, strata: Strata) -> None:
        self.selectors, self.strata, self._runner = selectors, strata, runner
        width = min(max(part.rows for part in encoded) * 3 // 2 // strata.size // 256 * 256 + 256, _WIDEST_CHUNK)
        bins = {
            number: range(start, start + selectors.bins[number].size) for number, start in selectors.offsets.items()
        }
        steps = [bitmap_counts.bin_bitmaps(part, bins, strata.number, strata.size, width) for part in encoded]
        self._parts = runner.run_all([step.with_work(step.work * len(selectors.bins)) for step in steps])
        rare = [
            bins[n][1 + _MOST_REFINING :] for n, one in selectors.bins.items() if len(one.categories) > _MOST_REFINING
        ]
        self._refining = self._parts
        if rare:
            self._refining = runner.run_all([bitmap_counts.merged_bins(part, rare) for part in self._parts])
        self._work = max(part.rows for part in encoded)  # of a step that reads some bitmaps for each subgroup
        self.bitmaps = sum(part.rows for part in self._refining)

    def histograms(self, subgroups: Sequence[Conjunction]) -> Floats:
        """Count units by subgroup, bin and stratum. Except among all units, rare categories count as one."""
        shape, own = (len(subgroups), self.selectors.total_bins, self.strata.size), self._as_bins(subgroups)
        tables = zip(self._parts, self._refining if any(subgroups) else self._parts, strict=True)
        steps = [bitmap_counts.bin_counts(part, by, own, *shape[1:]) for part, by in tables]
        return self._summed([step.with_work(step.work * len(own) / _PAIRS_A_ROW) for step in steps], shape)

    def totals(self, subgroups: Sequence[Conjunction]) -> Floats:
        """Count units by subgroup and stratum."""
        own = self._as_bins(subgroups)
        bitmaps = (subquery(bitmap_counts.subgroup_bitmaps(part, own).query()) for part in self._parts)
        return self.outside(list(bitmaps), len(own), ())

    def stored(self, subgroups: Sequence[Conjunction]) -> list[Relation]:
        """Store the bitmaps of subgroups, for `outside`."""
        own = self._as_bins(subgroups)
        steps = (bitmap_counts.subgroup_bitmaps(part, own) for part in self._parts)
        return self._runner.run_all([step.with_work(self._work) for step in steps])

    def outside(self, stored: Sequence[Relation], subgroups: int, others: Sequence[int]) -> Floats:
        """Count by subgroup and stratum the units that are in none of the `others`, which go by their places."""
        steps = [bitmap_counts.counts_outside(part, others, self.strata.size).with_work(self._work) for part in stored]
        return self._summed(steps, (subgroups, self.strata.size))

    def _as_bins(self, subgroups: Sequence[Conjunction]) -> list[list[bitmap_counts.Selector]]:
        return [list(map(self.selectors.bin_numbers, one)) or [self.selectors.every_bin()] for one in subgroups]

    def _summed(self, steps: Sequence[Step], shape: tuple[int, ...]) -> Floats:
        counts = np.zeros(shape)
        for ((cells, sums),) in self._runner.fetch_all(steps):
            counts.reshape(-1)[unpacked(cells, "i4")] += unpacked(sums, "i8")
        return counts
