"""Cutting the parameters of training units into bins, and encoding the units by them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import accumulate, groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xdmsql.compile.classification import bin_encoding as steps
from xdmsql.compile.classification.bin_encoding import Bins
from xdmsql.compile.private_values import is_private
from xdmsql.compile.units.typed_parameters import REAL, STRING, Parameter, UnitRows, is_word
from xdmsql.errors import listed
from xdmsql.mining.trees.impurity import Floats
from xdmsql.mining.trees.validation import FOLDS_OF_MANY, MANY_UNITS
from xdmsql.operators.flat.category_limits import FEW_CATEGORIES, CategoryRoom, private_categories_note
from xdmsql.operators.flat.census import Census
from xdmsql.operators.flat.ranges import edges_in, has_fractions
from xdmsql.postgres.arrays import unpacked
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation

_SAMPLE = 80_000  # the most units in a sample for bins, on average
_VALUES_AT_ONCE = 500_000  # of the sample, which bounds the client's memory
_VALUES_A_ROW = 10  # that are binned or counted in the time that a scan handles one row
# By default, a parameter gets as many bins as this affords for all units and parameters, within these bounds.
_BIN_BUDGET, _FEWEST_BINS, _MOST_BINS = 2**26, 255, 1024


@dataclass(frozen=True)
class Encoded:
    """Training units as their outcome and the bin of each parameter, in parts that can be scanned side by side."""

    parts: Sequence[Relation]
    bins: Sequence[Bins]
    work: float  # of one scan of all parts
    has_folds: bool = False


def learn_bins(
    runner: Runner, units: UnitRows, census: Census, most_bins: int | None, note: Callable[[str], None]
) -> list[Bins]:
    """Cut each parameter that has a value into bins, from a sample of the units that have a class."""
    count, units = census.labelled, _with_class(units, census)
    affordable = _BIN_BUDGET // (count * max(len(units.parameters), 16))
    most_bins = most_bins or min(max(affordable, _FEWEST_BINS), _MOST_BINS)
    one_in = 1 << ((count - 1) // _SAMPLE).bit_length()
    if units.may_repeat and one_in == 2:  # drawing half of such units takes longer than counting them all
        one_in = 1
    rounds, drawn = _rounds(units, count // one_in), units
    if units.may_repeat and one_in > 1:
        drawn, one_in = units.over(runner.run(steps.sample_with_repeats(units, one_in))), 1
    bins = [one for some in rounds for one in _cut(runner, drawn, some, one_in, most_bins, _work(units, census))]
    room = CategoryRoom()
    bins = [_with_every_category(runner, units, one, room) for one in bins]
    public = list(map(_without_private, bins))
    if private := [one.parameter.name for one, kept in zip(bins, public, strict=True) if one.size != kept.size]:
        note(private_categories_note(private))
    if room.pooled:
        note(f"Of {listed(room.pooled)}, the values that only one unit has count as one category.")
    return public


def encode(runner: Runner, units: UnitRows, census: Census, bins: Sequence[Bins], *, in_folds: bool = False) -> Encoded:
    """Store the outcome and the bins of each unit that has a class."""
    target, units, work = census.target, _with_class(units, census), _work(units, census)
    outcome = steps.class_number(target.classes) if target.classes else steps.target_from(target.origin, target.scale)
    parts = runner.parts_for(work)
    folds = FOLDS_OF_MANY if in_folds and census.labelled >= MANY_UNITS else 0
    encodings = [steps.encoded(units, bins, outcome, part, parts, folds) for part in range(parts)]
    return Encoded(runner.run_all([step.with_work(work / parts) for step in encodings]), bins, work, bool(folds))


def _with_class(units: UnitRows, census: Census) -> UnitRows:
    return units.labelled() if census.unlabelled else units


def _work(units: UnitRows, census: Census) -> float:
    return census.labelled * len(units.parameters) / _VALUES_A_ROW


def _with_every_category(runner: Runner, units: UnitRows, bins: Bins, room: CategoryRoom) -> Bins:
    """Count a parameter's categories on all units, if it has too many for a sample to show them."""
    if len(bins.categories) <= FEW_CATEGORIES:
        return bins
    ((texts, counts, weights),) = runner.fetch(steps.all_categories(units, bins.parameter, room.left))
    sizes = unpacked(counts, "i8")
    taken = room.taken(bins.parameter.name, sizes.tolist(), unpacked(weights, "i4").tolist())
    return bins_of_categories(bins.parameter, texts[:taken], sizes[:taken])


def _without_private(bins: Bins) -> Bins:
    """Leave secrets and contact details to the last bin, which no test lists, unless the user named the parameter."""
    name = bins.parameter.name
    if bins.parameter.named:
        return bins
    return replace(bins, categories=tuple(text for text in bins.categories if not is_private(text, name)))


def _rounds(units: UnitRows, sample: int) -> list[list[Parameter]]:
    """Group the parameters into those that one scan looks at. Of categories, only the commonest reach the client."""
    sizes = accumulate(max(sample if one.ordered else 0, _VALUES_AT_ONCE // 32) for one in units.parameters)
    rounds = groupby(zip(units.parameters, sizes, strict=True), lambda pair: pair[1] // _VALUES_AT_ONCE)
    return [[parameter for parameter, _ in pairs] for _, pairs in rounds]


def _cut(runner: Runner, units: UnitRows, some: list[Parameter], one_in: int, most: int, work: float) -> list[Bins]:
    """Cut some parameters into bins. One without a value gets none."""
    reals = [one for one in some if one.type == REAL and not one.exact]
    others = [one for one in some if one.type != REAL and not one.exact]
    each = max(runner.parts_for(work) // (bool(reals) + bool(others) or 1), 1)
    counting = [
        *(
            steps.value_counts(units, others[n::each], one_in, FEW_CATEGORIES + 1)
            for n in range(min(each, len(others)))
        ),
        *(steps.sampled_numbers(units, reals[n::each], one_in) for n in range(min(each, len(reals)))),
        *(steps.decimal_counts(units, one, one_in) for one in some if one.exact),
    ]
    answers = runner.fetch_all([step.with_work(work / len(counting)) for step in counting])
    found = {row[0]: row[1:] for rows in answers for row in rows}
    return [_bins(one, most, *found[one.number]) for one in some if one.number in found]


def _bins(parameter: Parameter, most: int, numbers: bytes | None, texts: list[str], packed: bytes | None) -> Bins:
    """Make a parameter's bins from its sampled values. Without counts, each number stands for one unit."""
    counts = None if packed is None else unpacked(packed, "i8")
    if numbers is None:
        assert counts is not None
        if not parameter.exact:
            return bins_of_categories(parameter, texts, counts)
        values = np.array(list(map(Decimal, texts)), object)
    elif counts is None:
        values, counts = np.unique(unpacked(numbers, "f8"), return_counts=True)
    else:
        order = np.argsort(values := unpacked(numbers, "f8"))
        values, counts = values[order], counts[order]
    return bins_of_numbers(parameter, most, values, counts)


def bins_of_numbers(parameter: Parameter, most: int, values: NDArray[Any], counts: NDArray[Any]) -> Bins:
    """Cut different values, which are in order, into bins of about as many units each."""
    ends = _bin_ends(counts.astype(float), most)
    below, above = values[ends].tolist(), values[ends + 1].tolist()
    midway = has_fractions(parameter, [*below, *above])
    edges = edges_in(parameter, list(zip(below, above, strict=True)), midway=midway)
    sizes = np.add.reduceat(counts, np.concatenate(([0], ends + 1)))
    return Bins(parameter, edges=edges, bits=_entropy(sizes), midway=midway)


def bins_of_categories(parameter: Parameter, texts: Sequence[str], counts: NDArray[Any]) -> Bins:
    mixed = parameter.type == STRING and not all(map(is_word, texts))
    return Bins(replace(parameter, mixed=mixed), categories=tuple(texts), bits=_entropy(counts))


def _bin_ends(counts: Floats, most: int) -> NDArray[np.intp]:
    """Find the last value of each bin but the last. A very common value takes one bin, and not its share of them."""
    if len(counts) <= most:
        return np.arange(len(counts) - 1)
    for _ in range(8):
        counts = np.minimum(counts, max(counts.sum() / most, 1))
    through = np.cumsum(counts)
    ends = np.unique(np.searchsorted(through, through[-1] * np.arange(1, most) / most))
    return ends[ends < len(counts) - 1]


def _entropy(counts: NDArray[Any]) -> float:
    shares = counts / counts.sum()
    return float(-(shares * np.log2(shares)).sum())
