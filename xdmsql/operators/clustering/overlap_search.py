"""The search in SQL, for measures that follow from shared features."""

from functools import cached_property
from math import ceil

from xdmsql.compile import storing
from xdmsql.compile.clustering import bitmaps, nearest, overlaps, probes
from xdmsql.errors import LimitError
from xdmsql.operators.clustering.limits import MAX_JOINED, MAX_PROBED
from xdmsql.operators.clustering.measure import CONTENT, Measure
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation, Sql, Step

_MOST_BITS = 15_000  # a longer row would be compressed
_MOST_BITMAP_BYTES = 2**28
_MOST_WEIGHTS = 200
_SKETCH_BITS = 512, 1024  # the fewest and the most
_BITS_A_FEATURE = 16
_SKETCH_WEIGHTS = 6
_GUESS_MATCHES = 64
_SPARE_CANDIDATES = 3
_WORTH_SPLITTING = 500_000  # entries read, or features of pairs
_ENTRIES_WORTH_SPLITTING = 50_000


class OverlapSearch:
    def __init__(self, points: Relation, measure: Measure, runner: Runner, least: float) -> None:
        self._points, self._measure, self._runner, self._least = points, measure, runner, least
        self._formula = overlaps.formula(measure.features or CONTENT, measure.length)
        self._postings = self._kept(overlaps.postings(points, self._formula))

    def above(self) -> Relation:
        """Each pair once."""
        if not self._least:
            return self._runner.run(overlaps.with_strangers(self._sharing(), self._points, None))
        return self._verified(self._candidates(nearest.all_asking(self._points, self._least), once=True), alone=True)

    def nearest(self, count: int) -> Relation:
        """Guesses give each point its own threshold. Its likeliest candidates then mostly settle its list."""
        runner, points, least, most = self._runner, self._points, self._least, count + _SPARE_CANDIDATES
        lists = self._guessed(count, most)
        likeliest = self._candidates(nearest.asking(points, lists, count, least), most)
        lists = runner.run(nearest.lists([lists, self._verified(likeliest)], count))

        others = self._candidates(nearest.still_asking(nearest.asking(points, lists, count, least), likeliest, most))
        if others.rows:
            lists = runner.run(nearest.lists([lists, self._verified(others)], count))
        return lists if least else runner.run(overlaps.with_strangers(lists, points, count))

    def _guessed(self, count: int, most: int) -> Relation:
        """By the rarest features, and then by the commonest, since the rare ones may be only noise."""

        def lists(*found: Relation) -> Relation:
            return self._runner.run(nearest.lists(found, count), share=True)

        asking = nearest.all_asking(self._points, 0, count)
        by_rarest = self._verified(self._candidates(asking, most, budget=_GUESS_MATCHES + 4 * count))
        if not self._bitmaps:
            return lists(by_rarest)
        table, columns = self._bitmaps[0], len(self._widths)
        first = lists(by_rarest, self._verified(self._runner.run(bitmaps.adjacent(table, columns, most), share=True)))
        return lists(first, self._verified(self._runner.run(bitmaps.alike_at_core(table, columns, first), share=True)))

    def _candidates(
        self, asking: Sql, most: int | None = None, *, once: bool = False, budget: int | None = None
    ) -> Relation:
        runner, formula, (entries, spreads) = self._runner, self._formula, self._index
        plan = probes.planned(asking, entries, spreads, formula, None if budget else self._points.rows)
        planned = runner.run(plan, split=entries.rows >= _ENTRIES_WORTH_SPLITTING, share=True)
        ((reads,),) = runner.fetch(probes.reads(planned))
        if not budget:
            self._check(reads, MAX_PROBED if most else MAX_JOINED)
        weights = [] if formula.is_cosine else [weight for weight, _ in self._sketch]
        probe = (probes.by_totals if formula.weights_agree else probes.by_weights)(entries, formula, weights, once=once)
        return runner.run(probes.candidates(planned, probe, most, budget), split=reads >= _WORTH_SPLITTING, share=True)

    def _verified(self, candidates: Relation, *, alone: bool = False) -> Relation:
        """If they are the result `alone`, they must be one table, to be analysed."""
        runner, postings, formula, least = self._runner, self._postings, self._formula, self._least
        work = candidates.rows * postings.rows // self._points.rows
        if self._bitmaps:
            step = bitmaps.verified_by_bits(candidates, *self._bitmaps, formula, least)
            return runner.run(step, split=work >= _WORTH_SPLITTING and not alone)
        if alone and self._joined < work:
            return self._sharing()
        self._check(work, MAX_JOINED)
        return runner.run(overlaps.verified(candidates, postings, formula, least))

    def _sharing(self) -> Relation:
        self._check(self._joined, MAX_JOINED)
        return self._runner.run(overlaps.overlapping(self._postings, self._formula, self._least))

    @cached_property
    def _joined(self) -> int:
        return int(self._runner.fetch(overlaps.joined_rows(self._postings).kept())[0][0])

    @cached_property
    def _index(self) -> tuple[Relation, Relation]:
        if self._formula.is_cosine:
            step = probes.entries(self._postings)
        else:
            step = probes.sketched_entries(self._postings, self._slots, self._sketch, self._formula, self._least)
        entries = self._kept(step)
        if not entries.reused:
            self._runner.fetch(probes.index_entries(entries, self._formula))
        return entries, self._kept(probes.spreads(entries))

    @cached_property
    def _slots(self) -> Relation:
        return self._kept(bitmaps.slots(self._postings))

    @cached_property
    def _widths(self) -> list[tuple[float, int]]:
        """Each weight from the highest, and how many slots have it."""
        return self._runner.fetch(bitmaps.widths(self._slots).kept())

    @cached_property
    def _sketch(self) -> list[tuple[float, int]]:
        """Likewise, the bits of a sketch. Its last weight stands for all lower ones too."""
        own, lower = self._widths[: _SKETCH_WEIGHTS - 1], self._widths[_SKETCH_WEIGHTS - 1 :]
        merged = [(lower[0][0], sum(width for _, width in lower))] if lower else []
        fewest, most = _SKETCH_BITS
        bits = min(max(_BITS_A_FEATURE * self._postings.rows / self._points.rows, fewest), most)
        share = bits / max(self._slots.rows, bits)
        return [(weight, ceil(width * share)) for weight, width in own + merged] or [(0, 1)]

    @cached_property
    def _bitmaps(self) -> tuple[Relation, list[float]] | None:
        """With the weight of each column, where the features and their weights are few enough."""
        if not (self._formula.weights_agree and 0 < len(self._widths) <= _MOST_WEIGHTS):
            return None
        if self._slots.rows > _MOST_BITS or self._slots.rows * self._points.rows > 8 * _MOST_BITMAP_BYTES:
            return None
        table = self._kept(bitmaps.bitmaps(self._postings, self._slots, [width for _, width in self._widths]))
        if not table.reused:
            self._runner.fetch(bitmaps.index_points(table))
        return table, [weight for weight, _ in self._widths]

    def _kept(self, step: Step) -> Relation:
        table = self._runner.run(step.kept(), share=True)
        if not table.reused:
            self._runner.fetch(storing.analyze(table))
        return table

    def _check(self, pairs: int, limit: int) -> None:
        if pairs > limit:
            raise LimitError(
                f"{self._measure.name} would compare {pairs:,} pairs of features, and the limit is {limit:,}. "
                "A threshold (--threshold), or a higher one, compares only the rarer features."
            )
