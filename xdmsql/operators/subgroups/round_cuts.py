"""Choosing a few round thresholds from among the fine bins of a number or a date."""

from dataclasses import replace
from datetime import timedelta
from decimal import MAX_PREC, ROUND_CEILING, Decimal, localcontext
from itertools import pairwise

from xdmsql.compile.classification.bin_encoding import Bins
from xdmsql.compile.classification.conditions import EPOCH, Number, decimal_of
from xdmsql.compile.units.typed_parameters import DATE

_STRETCHES = 24  # of about as many units each. Both ends are cut more finely.


def with_round_edges(bins: Bins, most_unrounded: int) -> Bins:
    """Replace each stretch of edges by the roundest value within it, if there are more than a few."""
    edges = bins.edges
    if len(edges) <= most_unrounded:
        return bins
    starts = {0, 1, 4, len(edges) - 4, len(edges) - 1, *(len(edges) * n // _STRETCHES for n in range(_STRETCHES))}
    roundest = _roundest_moment if bins.parameter.type == DATE else _roundest_number
    rounded = (roundest(edges[start], edges[end]) for start, end in pairwise(sorted(starts)))
    return replace(bins, edges=(*rounded, edges[-1]))


def _roundest_number(low: Number, high: Number) -> Number:
    """Find the least multiple, from low to below high, of the largest of the steps …, 10, 5, 1, 0.5, … that has one."""
    start, end = decimal_of(low), decimal_of(high)
    with localcontext(prec=MAX_PREC):
        power = max(abs(start), abs(end)).adjusted() + 1
        while True:
            for step in (Decimal(1).scaleb(power), Decimal(5).scaleb(power - 1)):
                if (multiple := (start / step).to_integral_value(ROUND_CEILING) * step + 0) < end:
                    return Decimal(f"{multiple:f}") if isinstance(low, Decimal) else float(multiple)
            power -= 1


def _roundest_moment(low: Number, high: Number) -> Number:
    """Find the start of a year, or else of a month, a day or an hour, from low to below high."""
    end = EPOCH + timedelta(seconds=float(high) - 1)
    hour = end.replace(minute=0, second=0, microsecond=0)
    starts = (hour.replace(month=1, day=1, hour=0), hour.replace(day=1, hour=0), hour.replace(hour=0), hour)
    return next((start.timestamp() for start in starts if start.timestamp() >= low), low)
