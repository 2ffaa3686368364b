"""What there is to predict: the classes of training units, or the range of their values."""

from dataclasses import dataclass
from math import frexp, ldexp

from xdmsql.compile.classification import bin_encoding as steps
from xdmsql.compile.units.typed_parameters import REAL, UnitRows
from xdmsql.errors import InputError, LimitError, listed
from xdmsql.language.statement import Clause
from xdmsql.mining.class_spellings import merged
from xdmsql.mining.trees.decision_tree import Statistics, Target
from xdmsql.operators.protocol import Context
from xdmsql.postgres.runner import Runner

MAX_CLASSES = 500
_MOST_BINS = 4096
_WORKERS_FROM = 200_000  # units, at which the server's parallel workers pay for their start
_LARGEST_TARGET = 1e100  # so that sums of squares fit a float
_SCALED_BELOW = 1e-30


@dataclass(frozen=True)
class Census:
    """The target, with the statistics of all units that have a class or value."""

    target: Target
    statistics: Statistics
    unlabelled: int
    is_exact: bool = True  # all statistics are whole numbers that a float holds, so subtracting loses nothing

    @property
    def labelled(self) -> int:
        return int(self.target.count(self.statistics))

    def checked(self) -> "Census":
        name, classes = self.target.name, self.target.classes
        if len(classes) > MAX_CLASSES:
            raise LimitError(f"{name} has over {MAX_CLASSES} classes. Choose another class, or merge some.")
        if len(classes) == 1:
            raise InputError(f"There is only one class: {name} is always {classes[0]}. Select units of two or more.")
        return self


def census_of(units: UnitRows, context: Context, *, regression: bool) -> Census:
    if regression:
        return value_census(context.runner, units)
    return class_census(context.runner, units, context.estimated_rows(units.query))


def spelled_once(units: UnitRows, census: Census, context: Context) -> tuple[UnitRows, Census]:
    """Make one class of 1 and 1.0, and of True and true."""
    spellings = merged(census.target.classes, numbers=units.class_type == REAL)
    if not spellings:
        return units, census
    context.note(f"Took the class {listed(f'{one} as {other}' for one, other in spellings.items())}.")
    units = units.respelled(spellings)
    return units, census_of(units, context, regression=False)


def check_bins(method: Clause) -> None:
    if not 2 <= method.get("bins", 2) <= _MOST_BINS:
        raise InputError(f"There can be 2 to {_MOST_BINS:,} bins.", method.place)


def class_census(runner: Runner, units: UnitRows, estimated_units: int) -> Census:
    step = steps.class_counts(units, MAX_CLASSES + 2)
    if estimated_units >= _WORKERS_FROM:
        step = runner.with_workers(step)
    counts = {row[0]: row[1] for row in runner.fetch(step)}
    unlabelled = counts.pop(None, 0)
    _check_any(units, len(counts), unlabelled)
    return Census(Target(units.class_name, tuple(counts)), tuple(map(float, counts.values())), unlabelled)


def value_census(runner: Runner, units: UnitRows) -> Census:
    """Find the range and sum of a regression's target. The sum of squares is left at 0, for whoever counts the root."""
    ((everyone, count, least, greatest, total, is_whole),) = runner.fetch(steps.target_range(units))
    _check_any(units, count, everyone - count)
    if max(-least, greatest) > _LARGEST_TARGET:
        raise InputError(f"{units.class_name} has a value beyond ±{_LARGEST_TARGET:g}. Leave out such units.")
    if least == greatest:
        raise InputError(f"There is only one value: {units.class_name} is always {least:g}. Select other units.")
    origin = min(max(0.0, least), greatest)
    is_exact = is_whole and count * (greatest - least) ** 2 < 2**53 / 1000  # totals also run over parameters
    # A power of two, by which dividing is exact.
    scale = ldexp(1, frexp(greatest - least)[1]) if greatest - least < _SCALED_BELOW else 1.0
    statistics = (count, (total - count * origin) / scale, 0.0)
    return Census(Target(units.class_name, origin=origin, scale=scale), statistics, everyone - count, is_exact)


def _check_any(units: UnitRows, labelled: int, unlabelled: int) -> None:
    if not labelled:
        cause = f"No unit has a value for {units.class_name}" if unlabelled else "No units are selected"
        raise InputError(f"{cause}, so the training set is empty. Check the unit and its class.")
