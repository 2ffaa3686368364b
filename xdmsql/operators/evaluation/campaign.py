"""What choosing the likeliest units would find: deciles, gains, a top share or a threshold, and calibration."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby, pairwise
from math import ceil, pi, sqrt
from typing import NamedTuple

from xdmsql.compile.evaluation import rankings
from xdmsql.errors import InputError, did_you_mean, listed
from xdmsql.language.statement import Clause
from xdmsql.language.values import SHARE
from xdmsql.mining.class_spellings import respellings, shown_order
from xdmsql.mining.estimates import share, top_precision
from xdmsql.operators.evaluation.findings import Metric
from xdmsql.operators.evaluation.options import Evaluate
from xdmsql.operators.protocol import Context
from xdmsql.postgres.runner import Row
from xdmsql.steps import Sql, Step

# Tenths, and finer toward the ends, where the probabilities of a rare class or of a sure model lie.
BAND_EDGES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, *(tenth / 10 for tenth in range(1, 10)), 0.95, 0.99)


class Slice(NamedTuple):
    """A run of units in the order of their scores, as `rankings.slices` gives it."""

    units: float
    cases: float
    scores: float  # their sum
    lowest: float


@dataclass(frozen=True)
class Campaign:
    """The class whose units are sought among `total`, and how they are chosen.

    Without a `positive` class, the units rank by their confidence, and a case is a right prediction.
    """

    total: int
    positive: str | None
    top: Fraction
    threshold: float | None

    @property
    def chosen(self) -> int:
        """The number of units in the top share."""
        return ceil(self.top * self.total)

    @property
    def near_cut(self) -> tuple[int, int]:
        """The ranks between which units lie near the end of the top share."""
        return self.chosen - ceil(self.total / 20), self.chosen + ceil(self.total / 20)

    def slices(self, outcomes: Sql) -> Step:
        """Sum up the ranking in as few rows as this campaign's figures need."""
        positive, edges = self.positive, [*BAND_EDGES, *([] if self.threshold is None else [self.threshold])]
        ties = rankings.confidence_ties(outcomes) if positive is None else rankings.class_ties(outcomes, positive)
        return rankings.slices(ties, [*decile_ends(self.total), self.chosen, *self.near_cut], edges)

    def deciles(self, slices: Sequence[Slice]) -> Iterator[Row]:
        """List the rows of the table of deciles."""
        cases, found = merged(slices).cases, 0.0
        for number, part in tenths(slices, self.total):
            found, rate = found + part.cases, part.cases / part.units
            lift, gains = (rate * self.total / cases, min(1, round(found / cases, 12))) if cases else (None, None)
            yield self.positive, number, round(part.units), round(part.cases, 9), rate, lift, gains, part.lowest

    def calibration(self, slices: Sequence[Slice]) -> Iterator[Row]:
        """List the rows of the calibration table, lowest probabilities first."""
        for band in _bands(slices):
            yield self.positive, round(band.units), band.scores / band.units, *share(band.cases, band.units)

    def metrics(self, slices: Sequence[Slice]) -> Iterator[Metric]:
        """List the calibration error, and what the top share and the threshold find."""
        bands, name, cases = _bands(slices), self.positive, merged(slices).cases
        error = sum(abs(band.cases - band.scores) for band in bands) / self.total
        yield Metric("calibration_error", name, error, baseline=sum(map(_chance_miss, bands)) / self.total)
        if name is None:
            return
        top, edge = between(slices, 0, self.chosen), between(slices, *self.near_cut)
        choices = [("top", top, top_precision(top.cases, top.units, self.total, edge.cases / edge.units))]
        if self.threshold is not None:
            yield Metric("threshold", name, self.threshold)
            above = merged(one for one in slices if one.lowest >= self.threshold)
            choices.append(("threshold", above, share(above.cases, above.units)))
        for choice, part, precision in choices:
            reach = part.units / self.total
            yield Metric(f"{choice}_share", name, reach)
            yield Metric(f"{choice}_precision", name, *precision, baseline=cases / self.total)
            yield Metric(f"{choice}_recall", name, *share(part.cases, cases), baseline=reach)


def planned_campaign(clause: Clause | None, context: Context, learned: set[str], sizes: Counter[str]) -> Campaign:
    """Read a statement's CAMPAIGN, for a model with the `learned` classes on data whose classes have these sizes."""
    given, place = (clause.values, clause.place) if clause else ({}, None)
    classes = list(shown_order(learned if len(learned) == 2 else {*learned, *sizes}))
    top, threshold = given.get("top", SHARE.parse(str(Evaluate.top))), given.get("threshold")
    if not top:
        raise InputError("A top share of 0 chooses no unit. Give one above 0, such as 10%.", place)
    if (positive := given.get("positive")) is not None:
        known = list(shown_order({*learned, *sizes}))
        positive = respellings([positive.strip()], known).get(positive.strip(), positive.strip())
        if positive not in known:
            raise InputError(
                f"There is no class '{positive}', only {listed(known)}.{did_you_mean(positive, known)}", place
            )
    elif len(classes) <= 2:
        positive = min(reversed(classes), key=sizes.__getitem__)
    elif given:
        raise InputError(f"Say which of {listed(classes)} is sought, with --positive (CAMPAIGN's positive).", place)
    if positive is None:
        context.note("The deciles rank by confidence, and count right predictions. For one class, give --positive.")
    else:
        cases = f"{sizes[positive]:,} of the {sizes.total():,} units"
        chosen = f"The top share is the likeliest {float(top) * 100:.10g}%"
        chosen += "." if threshold is None else f", and the threshold {float(threshold):.10g}."
        context.note(f"The class of interest is {positive}, with {cases}. {chosen}")
    return Campaign(sizes.total(), positive, top, None if threshold is None else float(threshold))


def decile_ends(total: int) -> list[int]:
    """Count the units in the first decile, in the first two, and so on."""
    return [ceil(Fraction(total * number, 10)) for number in range(1, 11)]


def tenths(slices: Sequence[Slice], total: int) -> Iterator[tuple[int, Slice]]:
    """List the deciles that have units, each with its number."""
    for number, (start, end) in enumerate(pairwise([0, *decile_ends(total)]), 1):
        if start < end:
            yield number, between(slices, start, end)


def between(slices: Sequence[Slice], start: int, end: int) -> Slice:
    """Take the units from one rank to another. A tie that is cut shares out its cases evenly."""
    parts, before = [], 0.0
    for one in slices:
        if (units := min(end, before + one.units) - max(start, before)) > 0:
            parts.append(Slice(units, one.cases * (units / one.units), one.scores * (units / one.units), one.lowest))
        before += one.units
    return merged(parts)


def merged(slices: Iterable[Slice]) -> Slice:
    """Join slices into one."""
    units, cases, scores, lowest = zip(*(list(slices) or [Slice(0, 0, 0, 0)]), strict=True)
    return Slice(sum(units), sum(cases), sum(scores), min(lowest))


def _bands(slices: Sequence[Slice]) -> list[Slice]:
    return [merged(band) for _, band in groupby(reversed(slices), lambda one: bisect_right(BAND_EDGES, one.lowest))]


def _chance_miss(band: Slice) -> float:
    """Estimate by how many cases chance alone would leave a band off, if its probabilities were right."""
    variance = max(0, band.scores * (1 - band.scores / band.units))
    return min(sqrt(2 * variance / pi), 2 * variance)  # the normal law overstates it where few cases are expected
