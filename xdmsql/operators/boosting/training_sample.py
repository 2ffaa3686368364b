"""The bounded sample that boosting learns from: drawn and binned in SQL, and brought to the client as bytes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from numpy.typing import NDArray

from xdmsql.compile.classification import bin_encoding
from xdmsql.compile.classification import sample_drawing as steps
from xdmsql.compile.classification.bin_encoding import Bins
from xdmsql.compile.units.typed_parameters import UnitRows
from xdmsql.errors import InputError, listed
from xdmsql.mining.trees.impurity import Floats
from xdmsql.operators.flat.binning import learn_bins
from xdmsql.operators.flat.census import Census
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation, Sql

# A sample's units, and those times its parameters and times its classes, which bound the client's memory.
MOST_UNITS, _MOST_VALUES, _MOST_SCORES = 200_000, 16_000_000, 1_000_000
LARGE = 100_000  # units of a sample, from which on time counts for more than the last bit of accuracy
# Beyond so many units, and so many for each unit of the others, the commonest class tells nothing more.
_PLENTY, _MOST_ODDS = 20_000, 30
_VALUES_AT_ONCE = 1_000_000  # in one answer of the server
_MOST_CATEGORIES = 30_000  # of one parameter, so that a bin fits two bytes
_FEWEST_MEMBERS = 3  # of a category that a model may name
_WIDE = 50  # parameters


Fold = tuple[NDArray[np.intp], NDArray[np.intp]]  # the units to learn from, and those that are held out


@dataclass(frozen=True)
class Sample:
    """Binned units, in an order that depends only on what they hold."""

    bins: Sequence[Bins]
    codes: NDArray[np.int16]  # by parameter, and then by unit
    outcomes: Floats  # the number of the class, or the target as `Target` measures it
    class_count: int  # 0 for regression
    folds: Sequence[Fold] = ()  # where time or individuals decide them. The model is then fitted again on all units.

    @property
    def size(self) -> int:
        return len(self.outcomes)

    @property
    def score_count(self) -> int:
        return self.class_count if self.class_count > 2 else 1

    @property
    def class_sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.outcomes.astype(int), minlength=self.class_count)

    def bin_counts(self, parameter: int) -> NDArray[np.intp]:
        return np.bincount(self.codes[parameter], minlength=self.bins[parameter].size)


def draw(runner: Runner, units: UnitRows, census: Census, seed: int) -> list[tuple[UnitRows, Relation]]:
    """Copy a sample to a work table, or to one for each batch of very many parameters."""
    batches = [units.with_parameters({one.name for one in batch}) for _, batch in units.batches if batch] or [units]
    rates = sampling_rates(census, len(units.all_parameters))
    drawing = (steps.drawn_units(some, census.target.classes, rates, seed) for some in batches)
    tables = [runner.run(step.with_work(census.labelled)) for step in drawing]
    return [(some.over(table), table) for some, table in zip(batches, tables, strict=True)]


def sampling_rates(census: Census, parameters: int) -> list[float]:
    """Give each class's chance to be drawn into a sample that the client has room for."""
    counts = census.statistics if census.target.classes else (census.labelled,)
    return class_rates(counts, min(MOST_UNITS, _MOST_VALUES // parameters, _MOST_SCORES // len(counts)))


def class_rates(counts: Sequence[float], room: float) -> list[float]:
    """Give each class's chance to be drawn. Large classes are thinned to one size, and small ones are kept whole."""
    for place, count in enumerate(sorted(counts)):
        quota = room / (len(counts) - place)
        room -= min(count, quota)
    if len(counts) > 1:
        quota = min(quota, max(_PLENTY, _MOST_ODDS * (sum(counts) - max(counts))))
    return [min(quota / count, 1.0) for count in counts]


def fetch_sample(
    runner: Runner,
    drawn: Sequence[tuple[UnitRows, Relation]],
    census: Census,
    most_bins: int | None,
    note: Callable[[str], None],
) -> Sample:
    """Cut the drawn units' parameters into bins, and read the units by those."""
    target, size = census.target, drawn[0][1].rows
    parameters = [one for units, _ in drawn for one in units.parameters]
    most_bins = most_bins or affordable_bins(size, len(parameters))
    of_sample = Census(target, (size,), unlabelled=0)
    batches = [(units, learn_bins(runner, units, of_sample, most_bins, note)) for units, _ in drawn]
    if not (bins := [one for _, some in batches for one in some]):
        names = listed(one.name for one in parameters)
        raise InputError(f"There is no usable parameter: no unit with a class has a value for {names}.")
    outcome = (
        bin_encoding.class_number(target.classes)
        if target.classes
        else bin_encoding.target_from(target.origin, target.scale)
    )
    codes, outcomes, first = np.empty((len(bins), size), np.int16), np.empty(size), 0
    for units, some in batches:
        if some:
            some = [replace(one, categories=one.categories[:_MOST_CATEGORIES]) for one in some]
            _read(runner, units, some, outcome, codes[first : first + len(some)], outcomes)
            first += len(some)
    order = _by_content(codes, outcomes)
    for row in codes:
        row[:] = row[order]
    return Sample(list(map(without_rare, bins, codes)), codes, outcomes[order], len(target.classes))


def affordable_bins(units: int, parameters: int) -> int:
    """Choose how finely to cut numbers. Each split tries all bins, and a large sample is fitted fastest in bytes."""
    if parameters > _WIDE:
        return 62
    return min(max(units // parameters, 254), 1022) if units < LARGE else 254


def _read(
    runner: Runner, units: UnitRows, bins: Sequence[Bins], outcome: Sql, codes: NDArray[np.int16], outcomes: Floats
) -> None:
    """Fill `codes` and `outcomes` in the order of the ids, in which all batches agree."""
    at_once = min(runner.parts_for(codes.size / 10), 4)
    parts = at_once * ceil(codes.size / _VALUES_AT_ONCE / at_once)
    packing = [steps.packed_bins(units, bins, outcome, part, parts).with_work(codes.size / 10) for part in range(parts)]
    ids, end = np.empty(len(outcomes), np.int64), 0
    for first in range(0, parts, at_once):
        for rows in runner.fetch_all(packing[first : first + at_once]):
            for own_ids, own_outcomes, *columns in rows:
                own = slice(end, end := end + len(own_ids) // 8)
                ids[own], outcomes[own] = np.frombuffer(own_ids, ">i8"), np.frombuffer(own_outcomes, ">f8")
                codes[:, own] = [np.frombuffer(column, ">i2") for column in columns]
    order = np.argsort(ids)
    for row in (outcomes, *codes):
        row[:] = row[order]


def _by_content(codes: NDArray[np.int16], outcomes: Floats) -> NDArray[np.intp]:
    """Order the units by a hash of their bins and then by outcome, so that no row order can show in a model."""
    hashes = np.zeros(len(outcomes), np.uint64)
    for row in codes:
        hashes = (hashes ^ hashes >> np.uint64(29) ^ row.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
    return np.lexsort((outcomes, hashes))


def without_rare(bins: Bins, codes: NDArray[np.int16]) -> Bins:
    """Move the categories of very few units to the last bin, in `codes` too. Categories come commonest first."""
    if bins.parameter.ordered:
        return bins
    counts = np.bincount(codes, minlength=bins.size)[1 : min(len(bins.categories), _MOST_CATEGORIES) + 1]
    kept = int((counts >= _FEWEST_MEMBERS).sum())
    np.minimum(codes, kept + 1, out=codes)
    return replace(bins, categories=bins.categories[:kept])
