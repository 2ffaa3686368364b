"""The search in SQL, for measures that follow from shared features."""

from functools import cached_property
from math import ceil

from xdmsql.compile import storing
from xdmsql.compile.clustering import bitmaps, overlaps
from xdmsql.errors import LimitError
from xdmsql.operators.clustering.limits import MAX_JOINED
from xdmsql.operators.clustering.measure import CONTENT, Measure
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation

_MOST_BITS = 15_000  # a longer row would be compressed
_MOST_BITMAP_BYTES = 2**28
_SKETCH_BITS = 1024
_MOST_WEIGHTS = 200
_WORTH_SPLITTING = 500_000  # joined rows


class OverlapSearch:
    def __init__(self, points: Relation, measure: Measure, runner: Runner) -> None:
        self._points, self._measure, self._runner = points, measure, runner
        self._formula = overlaps.formula(measure.features or CONTENT, measure.length)
        self._postings = runner.run(overlaps.postings(points, self._formula), share=True)
        runner.fetch(storing.analyze(self._postings))

    def above(self, least: float) -> Relation:
        if least:
            return self._filtered(least, None) or self._sharing(least, None)
        return self._runner.run(overlaps.with_strangers(self._sharing(0, None), self._points, None, 0))

    def nearest(self, count: int, least: float) -> list[Relation]:
        """The threshold falls in rounds, each for only the points that still lack neighbours."""
        runner, found = self._runner, list[Relation]()
        asking = runner.run(overlaps.lonely(self._points, count), share=True)
        radius = min(2 / self._measure.length, 0.1)
        while asking.rows:
            threshold = max(round(1 - radius, overlaps.DECIMALS), least)
            similar = self._filtered(threshold, asking) if threshold else None
            if not similar or threshold == least:
                last = runner.run(overlaps.nearest_points(similar or self._sharing(least, asking), count, None))
                return [
                    *found,
                    last if least else runner.run(overlaps.with_strangers(last, self._points, asking, count)),
                ]
            asking = runner.run(overlaps.still_lonely(asking, similar, self._points, count), share=True)
            found.append(runner.run(overlaps.nearest_points(similar, count, asking)))
            # At low thresholds the commonest features join nearly all pairs, so the steps get smaller.
            radius += min(radius, 0.2 if radius < 0.5 else 0.1 if radius < 0.65 else 0.05)
        return found

    def _filtered(self, least: float, asking: Relation | None) -> Relation | None:
        """None where the filter leaves so much that joining all features is less work."""
        runner, postings, formula = self._runner, self._postings, self._formula
        joined = self._joined(least, asking)
        self._check(joined)
        split = joined >= _WORTH_SPLITTING
        candidates = runner.run(overlaps.candidates(postings, formula, least, asking), split=split)
        if candidates.rows > self._points.rows and self._sketches:
            candidates = runner.run(bitmaps.plausible(candidates, *self._sketches, formula, least), split=split)
        if candidates.rows and self._bitmaps:
            # Without `asking` these pairs are the result, which must be one table to be analysed.
            step = bitmaps.verified_by_bits(candidates, *self._bitmaps, formula, least)
            return runner.run(step, split=split and bool(asking))
        work = candidates.rows * postings.rows // self._points.rows
        if self._joined(0, asking) < work:
            return None
        self._check(work)
        return runner.run(overlaps.verified(candidates, postings, formula, least))

    def _sharing(self, least: float, asking: Relation | None) -> Relation:
        self._check(self._joined(0, asking))
        return self._runner.run(overlaps.overlapping(self._postings, self._formula, least, asking))

    @cached_property
    def _slots(self) -> tuple[Relation, dict[float, int]] | None:
        """With how many have each weight, where a feature has one weight and the weights are few enough."""
        if self._formula.is_cosine or self._formula.weights_differ:
            return None
        slots = self._runner.run(bitmaps.slots(self._postings))
        widths: dict[float, int] = dict(self._runner.fetch(bitmaps.widths(slots)))
        return (slots, widths) if 0 < len(widths) <= _MOST_WEIGHTS else None

    @cached_property
    def _bitmaps(self) -> tuple[Relation, list[float]] | None:
        """With the weight of each column, where the features are few enough."""
        if not self._slots:
            return None
        slots, widths = self._slots
        if slots.rows > _MOST_BITS or slots.rows * self._points.rows > 8 * _MOST_BITMAP_BYTES:
            return None
        table = self._runner.run(bitmaps.bitmaps(self._postings, slots, list(widths.values())), share=True)
        self._runner.fetch(bitmaps.index_points(table))
        return table, list(widths)

    @cached_property
    def _sketches(self) -> tuple[Relation, list[float]] | None:
        """Likewise, where they are much narrower than the bitmaps."""
        if not self._slots or self._slots[0].rows <= 2 * _SKETCH_BITS:
            return None
        slots, widths = self._slots
        narrow = {weight: ceil(width * _SKETCH_BITS / slots.rows) for weight, width in widths.items()}
        table = self._runner.run(bitmaps.sketches(self._postings, slots, narrow), share=True)
        self._runner.fetch(storing.analyze(table))
        return table, list(widths)

    def _joined(self, least: float, asking: Relation | None) -> int:
        return int(self._runner.fetch(overlaps.joined_rows(self._postings, self._formula, least, asking))[0][0])

    def _check(self, joined: int) -> None:
        if joined > MAX_JOINED:
            raise LimitError(
                f"{self._measure.name} would compare {joined:,} pairs of features, and the limit is {MAX_JOINED:,}. "
                "A threshold (--threshold), or a higher one, compares only the rarer features."
            )
