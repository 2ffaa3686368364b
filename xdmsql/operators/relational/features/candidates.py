"""The features to try for each value of a path's rows, over windows that suit the horizon."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import log

from xdmsql.compile.relational.derived_columns import DerivedColumn
from xdmsql.compile.relational.features.definitions import (
    AGE,
    CATEGORY,
    COUNT,
    DATE,
    GAP,
    LAST,
    MAX,
    MEAN,
    MIN,
    NUMBER,
    PENDING,
    RATE,
    SHARE,
    SINCE_FIRST,
    SINCE_LAST,
    SUM,
    TEST,
    TREND,
    UP,
    VALUE,
    Cell,
    Feature,
    Nested,
    Path,
    Value,
    counts_a_test,
    descent_start,
)
from xdmsql.compile.relational.time.timeline import Timeline
from xdmsql.operators.relational.features.path_values import PathValues
from xdmsql.operators.relational.features.paths import Branch

_DAY = 86400
_FEWEST_PARENTS = 10
_HORIZONS_A_WINDOW = (1, 3, 12)
# Where the class has no known horizon, one of these stands in: the nearest to a part of the rows' history.
_USUAL_HORIZONS, _HORIZONS_A_HISTORY = (60, 3600, _DAY, 7 * _DAY, 30 * _DAY, 90 * _DAY), 24


@dataclass(frozen=True)
class Family:
    """The features of one value. Screening computes only the `probes`, and judges the `others` by them."""

    probes: Sequence[Feature]
    others: Sequence[Feature] = ()


def families(
    branches: Sequence[Branch], values: Mapping[Path, PathValues], timeline: Timeline | None, horizon: float | None
) -> Iterator[Family]:
    """List the candidates of each branch whose sample has rows. `horizon` is in seconds."""
    for branch in branches:
        path, found = branch.path, values[branch.path]
        # The rows of a few parents, such as two stores, tell only which parent it is and what time it is.
        if found.holders < (_FEWEST_PARENTS if path and path[0].kind == UP else 1):
            continue
        if not path:
            yield from (Family([Feature((), VALUE, cell)]) for cell in found.cells)
            continue
        is_dated = bool(timeline and any(timeline.is_dated(hop.table) for hop in path[descent_start(path) :]))
        later = timeline.later(branch.relation) if timeline and is_dated else []
        spans = windows(horizon, found.age) if is_dated else []
        yield from _of_rows(path, spans, is_far=branch.is_far)
        for value in _values(branch, values, timeline, is_nested=False):
            gates = tuple(column for column in _columns(value) if column in later)
            if not is_dated:
                yield from _timeless(path, value)
            elif isinstance(value, Cell) and value.reading == AGE:
                yield from _of_later_date(path, spans, gates)
            elif not (gates and isinstance(value, Cell) and _is_missing(value)):
                yield from _timed(Feature(path, MEAN, value, gates=gates), spans, is_far=branch.is_far)


def windows(horizon: float | None, age: float) -> list[int]:
    """Choose one to three windows, in seconds, that are shorter than the rows' history."""
    age = min(max(age, 1), 1e12)
    unit = horizon or min(_USUAL_HORIZONS, key=lambda one: abs(log(one * _HORIZONS_A_HISTORY / age)))
    spans = [unit * count for count in _HORIZONS_A_WINDOW if unit * count < age]
    if len(spans) < len(_HORIZONS_A_WINDOW):
        spans.insert(0, min(unit, age) / 3)
    return sorted({round(span / _DAY) * _DAY if span >= 2 * _DAY else max(round(span), 1) for span in spans})


def _values(
    branch: Branch, values: Mapping[Path, PathValues], timeline: Timeline | None, *, is_nested: bool
) -> Iterator[Value]:
    """List the values of a branch's row: its cells, and aggregates of the rows that are nested in it."""
    for cell in values[branch.path].cells:
        is_hidden = is_nested and timeline and set(_columns(cell)) & set(timeline.later(branch.relation))
        # The month of a past row says more of the moment than of the individual.
        is_month = timeline and isinstance(cell.column, DerivedColumn) and cell.column.function == "month"
        if not (is_hidden or is_month or (is_nested and cell.reading not in (NUMBER, TEST))):
            yield cell
    for lookups, child in branch.nested:
        if values[child.path].holders:
            yield Nested(lookups, child.path[-1], COUNT)
            for value in _values(child, values, timeline, is_nested=True):
                functions = [SUM] if counts_a_test(value) else _functions(value, (SUM, MEAN, MAX))
                yield from (Nested(lookups, child.path[-1], function, value) for function in functions)


def _functions(value: Value, wanted: Sequence[str]) -> list[str]:
    """Keep the aggregates that mean something. A sum of means does not, nor does a mean of maxima say much."""
    inner = value.function if isinstance(value, Nested) else SUM
    allowed = {MEAN: (MEAN, LAST, TREND), MAX: (MAX,)}.get(inner, wanted)
    return [function for function in wanted if function in allowed]


def _of_rows(path: Path, spans: Sequence[int], *, is_far: bool) -> Iterator[Family]:
    probes = [Feature(path, COUNT, window=span) for span in (0, *spans)]
    if spans and not is_far:
        probes += (Feature(path, function) for function in (SINCE_LAST, SINCE_FIRST, GAP))
        probes.append(Feature(path, RATE, window=spans[len(spans) // 2]))
        probes += [Feature(path, TREND, window=spans[0], against=spans[-1])] if len(spans) > 1 else []
    yield Family(probes)


def _of_later_date(path: Path, spans: Sequence[int], gates: tuple[str, ...]) -> Iterator[Family]:
    if gates:
        counts = [Feature(path, COUNT, window=span, gates=gates) for span in (0, *spans)]
        yield Family([Feature(path, PENDING, gates=gates), Feature(path, SINCE_LAST, gates=gates), *counts])


def _timeless(path: Path, value: Value) -> Iterator[Family]:
    reading = value.reading if isinstance(value, Cell) else NUMBER
    if counts_a_test(value):
        functions = [SUM, SHARE, MAX] if isinstance(value, Nested) else [SUM, SHARE]
    elif reading == NUMBER:
        functions = _functions(value, (MEAN, SUM, MAX, MIN))
    else:
        functions = [MIN, MAX] if reading == DATE else []
    if functions:
        yield Family([Feature(path, function, value) for function in functions])


def _timed(base: Feature, spans: Sequence[int], *, is_far: bool) -> Iterator[Family]:
    """List the features of a value that has a time."""
    value, middle = base.value, spans[len(spans) // 2]
    assert value
    trend = replace(base, function=TREND, window=middle)
    if isinstance(value, Cell) and value.reading == CATEGORY:
        tried = [] if is_far else [(LAST, 0)]
    elif counts_a_test(value):
        tried = [(SHARE, spans[-1]), (SUM, middle), (SHARE, 0), *((SHARE, span) for span in spans), (SINCE_LAST, 0)]
        tried += [(SUM, 0), (RATE, middle)]
    else:
        tried = [(MEAN, middle), (MEAN, 0), (LAST, 0), *((MEAN, span) for span in spans), (SUM, spans[-1]), (SUM, 0)]
        tried += [(MAX, 0), (MIN, 0), (RATE, middle)]
        is_hour = (
            isinstance(value, Cell) and isinstance(value.column, DerivedColumn) and value.column.function == "hour"
        )
        is_additive = not is_hour and not (isinstance(value, Cell) and value.lookups)
        tried = [one for one in tried if _functions(value, [one[0]]) and (is_additive or one[0] not in (SUM, RATE))]
    features = [replace(base, function=function, window=span) for function, span in dict.fromkeys(tried)]
    if len(features) > 1 and not is_far:
        features.append(trend)
    if features:
        probes = 1 if is_far else 2 if counts_a_test(value) else 3
        yield Family(features[:probes], features[probes:])


def _columns(value: Value) -> Sequence[str]:
    """List the columns of the row itself that a value reads."""
    if isinstance(value, Nested) or value.lookups:
        return ()
    return value.column.columns if isinstance(value.column, DerivedColumn) else [value.column]


def _is_missing(cell: Cell) -> bool:
    return isinstance(cell.column, DerivedColumn) and cell.column.function == "missing"
