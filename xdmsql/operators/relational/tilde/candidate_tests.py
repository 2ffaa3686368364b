"""The tests that a first-order tree chooses among, with their statistics, from the histogram of one level."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import MAX_PREC, Context, Decimal
from math import ceil, floor, isinf, log10
from typing import Any

import numpy as np

from xdmsql.compile.relational.learning.aggregates import Question
from xdmsql.compile.relational.learning.probe_joins import POSITION_CODE, PROBE_SERIES
from xdmsql.compile.relational.relations import MOMENT, domain, typed_value
from xdmsql.mining.trees import impurity
from xdmsql.mining.trees.decision_tree import Target
from xdmsql.mining.trees.grower import Candidates, running_totals
from xdmsql.mining.trees.impurity import Floats, Integers
from xdmsql.mining.trees.pruning import Bud
from xdmsql.mining.trees.tree_settings import Settings
from xdmsql.operators.relational.tilde.level_histograms import Histogram, starts_of
from xdmsql.operators.relational.tilde.lookahead import LOWER, PRESENCE, UPPER, Option, Prospect
from xdmsql.schema.layout import INTEGER_TYPES

_BITS_AN_INDIVIDUAL = 0.1  # a gain that is enough, however many tests were tried
_POSITIONS = 64  # more than a probe has measures
_DAY = 86400
_LEAST_REAL = 1e-37
_YEARS_1_TO_9999 = (-62135510400.0, 253402128000.0)

Offer = tuple[Prospect, int, int]  # with a measure's position, and a side


@dataclass(eq=False)
class Split:
    """A test at a node, as the place in a probe's readings at which it parts the individuals."""

    prospect: Prospect
    option: Option
    series: int
    code: int  # the lowest of the upper side
    side: int
    question: Question = ()  # once the individuals are routed, which shows where the threshold lies


def candidates(
    histogram: Histogram,
    level: Sequence[Bud[Split]],
    numbers: Sequence[int],
    offers: Sequence[Sequence[Offer]],
    target: Target,
    settings: Settings,
) -> Candidates[Split]:
    """List the tests that are worth making at the nodes of a level.

    The nodes have rising `numbers` in the histogram, and each has its `offers`, the preferred first.
    """
    keys, cells = histogram
    node, series, code = np.searchsorted(numbers, keys[:, 0]), keys[:, 1], keys[:, 2]
    position, probe = code // POSITION_CODE, series // PROBE_SERIES
    starts = starts_of(node, series, position)
    lengths = np.diff(starts, append=len(cells))
    run = np.repeat(np.arange(len(starts)), lengths)
    below = np.roll(running_totals(run, cells, exact=bool(target.classes)), 1, axis=0)
    below[starts] = 0
    whole = np.add.reduceat(cells, starts)[run]
    is_first = np.arange(len(cells)) == starts[run]
    # One of n constants, and one of n thresholds, each take log2(n) bits to name.
    alike = np.cumsum(np.isin(np.arange(len(cells)), starts_of(node, probe))) - 1
    constant_bits = np.log2(np.bincount(alike[starts_of(node, series)]))[alike]
    threshold_bits = np.log2(np.maximum(lengths - 1, 1))[run]

    listed = [(at, *offer) for at, own in enumerate(offers) for offer in own]
    most = int(max(probe.max(), *(prospect.probe.number for _, prospect, _, _ in listed))) + 1

    def address(at: Any, probe: Any, position: Any, side: Any) -> Any:
        return ((at * most + probe) * _POSITIONS + position) * 3 + side

    addresses = np.array([address(at, prospect.probe.number, *rest) for at, prospect, *rest in listed])
    by_address = np.argsort(addresses)
    cell, side = np.tile(np.arange(len(cells)), 3), np.repeat([PRESENCE, UPPER, LOWER], len(cells))
    wanted = address(node[cell], probe[cell], position[cell], side)
    offer = by_address[np.minimum(np.searchsorted(addresses, wanted, sorter=by_address), len(listed) - 1)]
    kept = np.flatnonzero((addresses[offer] == wanted) & (is_first[cell] == (side == PRESENCE)))
    kept = kept[np.argsort(offer[kept], kind="stable")]
    cell, side, offer = cell[kept], side[kept], offer[kept]
    yes = np.where((side == LOWER)[:, None], below[cell], whole[cell] - below[cell])
    costs = constant_bits[cell] + threshold_bits[cell] * (side != PRESENCE)
    if settings.prune and len(cell):
        worthy = _are_worthy(target, np.array([bud.statistics for bud in level], float), node[cell], yes, costs)
        cell, side, offer, yes, costs = (values[worthy] for values in (cell, side, offer, yes, costs))

    def split(index: int) -> tuple[Split, bool]:
        _, prospect, at, own = listed[offer[index]]
        return Split(prospect, prospect.options[at, own], int(series[cell[index]]), int(code[cell[index]]), own), True

    in_bits = settings.prune and settings.criterion_for(target) in ("ENTROPY", "GAIN-RATIO")
    return Candidates(node[cell], yes, split, run[cell] * 3 + side, costs=costs if in_bits else None)


def _are_worthy(target: Target, statistics: Floats, nodes: Integers, yes: Floats, costs: Floats) -> Any:
    """Tell which tests gain more bits than they cost, and more than the best of so many would by chance.

    Joins offer so many tests that one always fits the noise, which pruning afterwards takes for a finding.
    """
    own = statistics[nodes]
    size = impurity.counts(target, own)
    yes = yes * (impurity.counts(target, yes) < size)[:, None]  # or rounding would leave a sum on an empty side
    gains = impurity.gains(target, "ENTROPY", yes, own - yes)
    if not target.classes:
        error = own[:, 2] - own[:, 1] ** 2 / size
        explained = np.divide(gains, error, out=np.zeros(len(own)), where=error > 1e-9 * own[:, 2])
        gains = -size / 2 * np.log2(np.clip(1 - explained, 1e-12, 1))
    chance = np.minimum(np.log2(np.bincount(nodes)[nodes]), _BITS_AN_INDIVIDUAL * size)
    if target.classes:  # each class past two adds a degree of freedom, and so half a nat
        gains -= np.maximum(np.count_nonzero(own, axis=1) - 2, 0) / (2 * np.log(2))
    return gains > np.maximum(costs, chance) + 1e-9


def threshold(low: float, high: float, kind: str, origin: Decimal = Decimal(0)) -> Any:
    """Choose a constant that parts two readings, which are values less the `origin`."""
    value = _round_between(low, high, kind)
    return Context(prec=MAX_PREC).add(value, origin) if origin else value


def _round_between(low: float, high: float, kind: str) -> Any:
    """Find a round constant of a type near the middle of two values: above `low`, and at most `high`."""
    is_moment = domain(kind) == MOMENT
    if is_moment:
        low, high = (min(max(value, _YEARS_1_TO_9999[0]), _YEARS_1_TO_9999[1]) for value in (low, high))
    elif isinf(low) or isinf(high):
        low = low if not isinf(low) else -1 if isinf(high) else high - max(abs(high), 1)
        high = high if not isinf(high) else low + max(abs(low), 1)
    below, above = Decimal(repr(low)), Decimal(repr(high))
    is_whole = kind == "date" or kind in INTEGER_TYPES
    largest = floor(log10(above - below or 1)) + 1
    steps = [Decimal(10) ** digits for digits in range(largest, -1 if is_whole else largest - 4, -1)]
    steps = [Decimal(step) for step in (_DAY, 3600, 60, 1, "0.001")[: 1 if is_whole else 5]] if is_moment else steps
    middle = (below + above) / 2
    near = (step * ceil(middle / step - Decimal("0.5")) for step in steps)
    near = (one for one in near if low < float(one) <= high and not 0 < abs(one) < _LEAST_REAL)
    value = next((one for one in near if abs(one - middle) <= (above - below) / 4), above)
    if not is_moment:
        return typed_value(f"{value.normalize():f}", kind, "a threshold")
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=int(value * 10**6))
    return typed_value(moment.isoformat(), kind, "a threshold")
