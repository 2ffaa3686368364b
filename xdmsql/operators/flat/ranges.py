"""Where to cut the values of a number or a date into ranges."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import MAX_PREC, Decimal, localcontext
from itertools import accumulate
from math import floor, inf, log2, log10
from sys import float_info
from typing import Any

from xdmsql.compile.classification.conditions import Number
from xdmsql.compile.units.typed_parameters import DATE, REAL, WHOLE_FLOATS, Parameter

_YEARS_1_TO_9999 = (-62135596800, 253402300799)


@dataclass(frozen=True)
class Cell:
    """Neighbouring values, with the number of units of each class that have them."""

    least: Number
    greatest: Number
    classes: Counter[str]


def entropy_cuts(cells: Sequence[Cell]) -> list[int]:
    """Find the cells that start a range by Fayyad and Irani's rule: split while the gain pays for the cut."""
    before = list(accumulate((cell.classes for cell in cells), initial=Counter[str]()))
    cuts, pending = [], [(0, len(cells))]
    while pending:
        start, end = pending.pop()
        sides = {cut: (before[cut] - before[start], before[end] - before[cut]) for cut in range(start + 1, end)}
        best = min(sides, key=lambda cut: round(sum(map(class_bits, sides[cut])), 9), default=None)
        if best is not None and _pays(*sides[best]):
            cuts.append(best)
            pending += [(start, best), (best, end)]
    return sorted(cuts)


def frequency_cuts(cells: Sequence[Cell], ranges: int) -> list[int]:
    """Find the cells that start a range, so that the ranges have about as many units each."""
    before = list(accumulate((cell.classes.total() for cell in cells), initial=0))
    if ranges >= len(cells):
        return list(range(1, len(cells)))
    goals = (before[-1] * number / ranges for number in range(1, ranges))
    return sorted({min(range(1, len(cells)), key=lambda cut: abs(before[cut] - goal)) for goal in goals})


def has_fractions(parameter: Parameter, values: Sequence[Number]) -> bool:
    """Tell real numbers from whole ones by their values, so that 48000.0 is cut as 48000 is."""
    largest = inf if parameter.exact else WHOLE_FLOATS
    finite = (value for value in values if -inf < value < inf)
    return parameter.type == REAL and any(value != int(value) or not -largest < value < largest for value in finite)


def edges_in(parameter: Parameter, gaps: Sequence[tuple[Number, Number]], *, midway: bool) -> tuple[Number, ...]:
    """Choose where the lower range ends in each gap between two values, if that can be written.

    That is a short number near the middle, or else the lower value, as in the XDM paper.
    """
    low, high = _YEARS_1_TO_9999 if parameter.type == DATE else (-float_info.max, float_info.max)
    with localcontext(prec=MAX_PREC):
        # Adding 0 leaves no -0.0.
        edges = [(_near_middle(*gap) if midway else gap[0]) + 0 for gap in gaps]
    return tuple(edge for edge in edges if low < edge < high)


def _near_middle(below: Any, above: Any) -> Number:
    """Find a short number near the middle of two floats or of two decimals, or else take the lower."""
    lower: Number = below
    if (gap := above - below) == inf:
        return lower
    middle, digits = below + gap / 2, -(gap.adjusted() if isinstance(gap, Decimal) else floor(log10(gap)))
    near = (round(middle, places) for places in range(digits - 1, digits + 3))
    return next((edge for edge in near if abs(edge - middle) <= gap / 4 and below <= edge < above), lower)


def class_bits(classes: Counter[str]) -> float:
    """Count the bits that it takes to write down the class of every unit."""
    total = classes.total()
    return sum(count * log2(total / count) for count in classes.values())


def _pays(left: Counter[str], right: Counter[str]) -> bool:
    def table_bits(classes: Counter[str]) -> float:
        return len(classes) * class_bits(classes) / classes.total()

    whole = left + right
    tables = log2(3 ** len(whole) - 2) - table_bits(whole) + table_bits(left) + table_bits(right)
    return class_bits(whole) - class_bits(left) - class_bits(right) > log2(whole.total() - 1) + tables
