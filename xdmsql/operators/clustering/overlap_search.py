"""The search in SQL, for measures that follow from shared features."""

from functools import cached_property
from math import ceil

from xdmsql.compile.clustering import feature_bitmaps, feature_overlaps, inverted_index, nearest_lists
from xdmsql.compile.clustering.unit_profiles import WORK_A_TREE
from xdmsql.errors import LimitError
from xdmsql.operators.clustering.comparison_limits import MAX_JOINED, MAX_PROBED
from xdmsql.operators.clustering.similarity_measure import CONTENT, Measure
from xdmsql.operators.units.forest import kept_table
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation, Sql

_MOST_BITS = 15_000  # a longer row would be compressed
_MOST_BITMAP_BYTES = 2**28
_MOST_WEIGHTS = 200
_SKETCH_BITS = 512, 1024  # the fewest and the most
_BITS_A_FEATURE = 16
_SKETCH_WEIGHTS = 6
_FEATURES_A_WORD = 24  # of a point on average, up to which 64 bits rule most pairs out
_GUESS_MATCHES = 16
_SPARE_CANDIDATES = 3
_READS_A_ROW = 16  # entries of the index, or features of pairs, that are read in the time of one row


class OverlapSearch:
    """Finds similar pairs of points by probing an inverted index, and then measuring the candidates."""

    def __init__(self, points: Relation, measure: Measure, runner: Runner, least: float) -> None:
        self._points, self._measure, self._runner, self._least = points, measure, runner, least
        self._formula = feature_overlaps.formula(measure.features or CONTENT, measure.length)
        work = points.rows * WORK_A_TREE
        counts = runner.run(feature_overlaps.holder_counts(points, self._formula).with_work(work).kept())
        self._postings = kept_table(feature_overlaps.postings(points, counts, self._formula).with_work(work), runner)

    def above(self) -> Relation:
        """Find each pair that reaches the threshold, once."""
        if not self._least:
            return self._runner.run(feature_overlaps.with_strangers(self._sharing(), self._points, None))
        return self._verified(
            self._candidates(nearest_lists.all_asking(self._points, self._least), once=True), alone=True
        )

    def nearest(self, count: int) -> Relation:
        """Find each point's nearest. Guesses give it a threshold, and its likeliest candidates mostly settle it."""
        runner, points, least, most = self._runner, self._points, self._least, count + _SPARE_CANDIDATES
        lists = self._guessed(count, most)
        likeliest = self._candidates(nearest_lists.asking(points, lists, count, least), most)
        lists = runner.run(nearest_lists.lists([lists, self._verified(likeliest)], count))

        others = self._candidates(
            nearest_lists.still_asking(nearest_lists.asking(points, lists, count, least), likeliest, most)
        )
        if others.rows:
            lists = runner.run(nearest_lists.lists([lists, self._verified(others)], count))
        return lists if least else runner.run(feature_overlaps.with_strangers(lists, points, count))

    def _guessed(self, count: int, most: int) -> Relation:
        """Guess the lists by the rarest features, and then by the commonest, since the rare may be only noise."""

        def lists(*found: Relation) -> Relation:
            return self._runner.run(nearest_lists.lists(found, count))

        asking = nearest_lists.all_asking(self._points, 0, count)
        by_rarest = self._verified(self._candidates(asking, most, budget=_GUESS_MATCHES + 4 * count))
        if not self._bitmaps:
            return lists(by_rarest)
        table, columns = self._bitmaps[0], len(self._widths)
        first = lists(by_rarest, self._verified(self._runner.run(feature_bitmaps.adjacent(table, columns, most))))
        return lists(first, self._verified(self._runner.run(feature_bitmaps.alike_at_core(table, columns, first))))

    def _candidates(
        self, asking: Sql, most: int | None = None, *, once: bool = False, budget: int | None = None
    ) -> Relation:
        runner, formula, (entries, spreads) = self._runner, self._formula, self._index
        plan = inverted_index.planned(asking, entries, spreads, formula, None if budget else self._points.rows)
        planned = runner.run(plan)
        ((reads,),) = runner.fetch(inverted_index.reads(planned))
        if not budget:
            self._check(reads, MAX_PROBED if most else MAX_JOINED)
        weights = [] if formula.is_cosine else [weight for weight, _ in self._sketch]
        if formula.weights_agree:
            are_few = self._postings.rows <= _FEATURES_A_WORD * self._points.rows
            by_words = len(weights) == 1 and are_few and not budget
            probe = inverted_index.by_totals(entries, formula, weights, once=once, by_words=by_words)
        else:
            probe = inverted_index.by_weights(entries, formula, weights, once=once)
        return runner.run(inverted_index.candidates(planned, probe, most, budget).with_work(reads / _READS_A_ROW))

    def _verified(self, candidates: Relation, *, alone: bool = False) -> Relation:
        """Measure the candidates. If they are the result `alone`, they must stay one table, to be analysed."""
        runner, postings, formula, least = self._runner, self._postings, self._formula, self._least
        work = candidates.rows * postings.rows // self._points.rows
        if self._bitmaps:
            step = feature_bitmaps.verified_by_bits(candidates, *self._bitmaps, formula, least)
            return runner.run(step.running(step.query()) if alone else step.with_work(work / _READS_A_ROW))
        if alone and self._joined < work:
            return self._sharing()
        self._check(work, MAX_JOINED)
        return runner.run(feature_overlaps.verified(candidates, postings, formula, least))

    def _sharing(self) -> Relation:
        self._check(self._joined, MAX_JOINED)
        return self._runner.run(feature_overlaps.overlapping(self._postings, self._formula, self._least))

    @cached_property
    def _joined(self) -> int:
        return int(self._runner.fetch(feature_overlaps.joined_rows(self._postings).kept())[0][0])

    @cached_property
    def _index(self) -> tuple[Relation, Relation]:
        if self._formula.is_cosine:
            step = inverted_index.entries(self._postings)
        else:
            step = inverted_index.sketched_entries(
                self._postings, self._slots, self._sketch, self._formula, self._least
            )
        entries = kept_table(step, self._runner)
        if not entries.reused:
            self._runner.fetch_all(inverted_index.index_entries(entries, self._formula))
        return entries, kept_table(inverted_index.spreads(entries), self._runner)

    @cached_property
    def _slots(self) -> Relation:
        return kept_table(feature_bitmaps.slots(self._postings), self._runner)

    @cached_property
    def _widths(self) -> list[tuple[float, int]]:
        """Each weight from the highest, and how many slots have it."""
        return self._runner.fetch(feature_bitmaps.widths(self._slots).kept())

    @cached_property
    def _sketch(self) -> list[tuple[float, int]]:
        """Each weight of a sketch, and its number of bits. The last weight stands for all lower ones too."""
        own, lower = self._widths[: _SKETCH_WEIGHTS - 1], self._widths[_SKETCH_WEIGHTS - 1 :]
        merged = [(lower[0][0], sum(width for _, width in lower))] if lower else []
        fewest, most = _SKETCH_BITS
        bits = min(max(_BITS_A_FEATURE * self._postings.rows / self._points.rows, fewest), most)
        share = bits / max(self._slots.rows, bits)
        return [(weight, ceil(width * share)) for weight, width in own + merged] or [(0, 1)]

    @cached_property
    def _bitmaps(self) -> tuple[Relation, list[float]] | None:
        """The points' bitmaps and the weight of each column, where features and weights are few enough."""
        if not (self._formula.weights_agree and 0 < len(self._widths) <= _MOST_WEIGHTS):
            return None
        if self._slots.rows > _MOST_BITS or self._slots.rows * self._points.rows > 8 * _MOST_BITMAP_BYTES:
            return None
        widths = [width for _, width in self._widths]
        table = kept_table(feature_bitmaps.bitmaps(self._postings, self._slots, widths), self._runner)
        if not table.reused:
            self._runner.fetch(feature_bitmaps.index_points(table))
        return table, [weight for weight, _ in self._widths]

    def _check(self, pairs: int, limit: int) -> None:
        if pairs > limit:
            raise LimitError(
                f"{self._measure.name} would compare {pairs:,} pairs of features, and the limit is {limit:,}. "
                "A threshold (--threshold), or a higher one, compares only the rarer features."
            )
