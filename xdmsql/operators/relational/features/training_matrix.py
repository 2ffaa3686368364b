"""The features of a bounded sample of examples on the client, for screening and for boosting."""

from collections.abc import Iterator, Sequence
from math import floor, log10

import numpy as np

from xdmsql.compile.classification.bin_encoding import Bins
from xdmsql.compile.relational.features import samples
from xdmsql.compile.relational.features.definitions import Cell, Feature
from xdmsql.compile.time_splits import Split
from xdmsql.compile.units.typed_parameters import Parameter
from xdmsql.mining.trees.impurity import Floats
from xdmsql.operators.boosting.training_sample import Sample, affordable_bins, without_rare
from xdmsql.operators.flat.binning import bins_of_categories, bins_of_numbers
from xdmsql.operators.relational.features.feature_tables import FeatureTables
from xdmsql.postgres.runner import Row, Runner
from xdmsql.steps import Relation, Sql, sql

_VALUES_AT_ONCE = 2_000_000  # in the answers that the client holds
_SURE_DIGITS = 8  # of a feature's usual size. Later ones may be rounding in a difference of sums.


def feature_columns(runner: Runner, tables: FeatureTables, features: Sequence[Feature]) -> Iterator[tuple[int, Floats]]:
    """Yield each feature's place and its `samples.as_number` for all examples, in the order of their ids."""
    size = tables.examples.rows
    most = max(_VALUES_AT_ONCE // 2 // size, 1)
    chunks = []
    for batch, table in tables.computed(features):
        for names in (list(batch)[at : at + most] for at in range(0, len(batch), most)):
            step = samples.packed(table, [samples.as_number(name, batch[name]) for name in names])
            chunks.append((names, step.with_work(size * len(names) / 5)))
    while chunks:
        taken = [chunks.pop()]
        while chunks and sum(len(names) for names, _ in (*taken, chunks[-1])) <= 2 * most:
            taken.append(chunks.pop())
        for (names, _), (row,) in zip(taken, runner.fetch_all([step for _, step in taken]), strict=True):
            yield from zip((int(name[1:]) for name in names), _unpacked(row), strict=True)


def outcomes_of(runner: Runner, examples: Relation, conditions: Sequence[Sql] = ()) -> list[Floats]:
    """Give the examples' outcomes in the order of their ids, and likewise 1 or 0 for each condition."""
    values = [Sql("outcome"), *(sql("(({holds}) IS TRUE)::integer::float8", holds=one) for one in conditions)]
    return list(_unpacked(runner.fetch(samples.packed(examples, values))[0]))


def moments_of(runner: Runner, examples: Relation) -> Floats:
    """Give the examples' moments as seconds, in the order of their ids."""
    return next(_unpacked(runner.fetch(samples.packed(examples, [Sql("date_part('epoch', time)")]))[0]))


def binned_sample(
    runner: Runner,
    tables: FeatureTables,
    features: Sequence[tuple[Feature, Parameter]],
    splits: Sequence[Split],
    class_count: int,
    most_bins: int | None,
) -> Sample:
    """Cut the examples' features into bins. One that never varies is left out, and so is one that repeats another."""
    size = tables.examples.rows
    most_bins = most_bins or affordable_bins(size, len(features))
    codes, found = np.empty((len(features), size), np.int16), dict[int, Bins]()
    for place, values in feature_columns(runner, tables, [feature for feature, _ in features]):
        feature, parameter = features[place]
        if parameter.ordered:
            found[place], codes[place] = _numbers(parameter, values, most_bins)
        else:
            assert isinstance(feature.value, Cell)
            found[place], codes[place] = _categories(parameter, values, feature.value.categories)
            found[place] = without_rare(found[place], codes[place])
    different = {hash(codes[place].tobytes()): place for place in reversed(range(len(features)))}
    kept = sorted(place for place in different.values() if codes[place].min() < codes[place].max())
    outcomes, *sides = outcomes_of(runner, tables.examples, [one for s in splits for one in (s.training, s.testing)])
    folds = [(np.flatnonzero(a), np.flatnonzero(b)) for a, b in zip(sides[::2], sides[1::2], strict=True)]
    folds = [(training, testing) for training, testing in folds if len(training) and len(testing)]
    return Sample([found[place] for place in kept], codes[kept], outcomes, class_count, folds)


def _unpacked(row: Row) -> Iterator[Floats]:
    order = np.argsort(np.frombuffer(row[0], ">i8"))
    return (np.frombuffer(column, ">f8")[order].astype(float) for column in row[1:])


def _numbers(parameter: Parameter, values: Floats, most: int) -> tuple[Bins, np.ndarray]:
    is_missing = np.isnan(values)
    known = np.sort(values[~is_missing])
    if len(sizes := np.abs(known[np.isfinite(known) & (known != 0)])) and (known != np.trunc(known)).any():
        usual = np.partition(sizes, len(sizes) // 2)[len(sizes) // 2]
        known = np.round(known, min(max(_SURE_DIGITS - floor(log10(usual)), 0), 100))
    if not len(known):
        return Bins(parameter), np.zeros(len(values))
    starts = np.flatnonzero(np.concatenate(([True], known[1:] != known[:-1])))
    bins = bins_of_numbers(parameter, most, known[starts], np.diff(starts, append=len(known)))
    return bins, np.where(is_missing, 0, np.searchsorted(np.array(bins.edges, float), values) + 1)


def _categories(parameter: Parameter, places: Floats, texts: Sequence[str]) -> tuple[Bins, np.ndarray]:
    """Renumber the listed categories from the commonest, with the unlisted ones last."""
    is_missing = np.isnan(places)
    numbers = np.where(is_missing, 0, places).astype(int)
    counts = np.bincount(numbers, minlength=len(texts) + 1)[1:]
    order = [place for place in np.argsort(-counts, kind="stable") if counts[place]]
    bins = np.full(len(texts) + 1, len(order) + 1)
    bins[np.array(order, int) + 1] = np.arange(1, len(order) + 1)
    listed = bins_of_categories(parameter, [texts[place] for place in order], counts[order])
    return listed, np.where(is_missing, 0, bins[numbers])
