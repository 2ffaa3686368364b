"""What a feature is: a path from the individual, a value of the rows at its end, and an aggregate over a window."""

from dataclasses import dataclass, field, replace

from xdmsql.compile.relational.derived_columns import DerivedColumn

# A hop leads to the row that a foreign key names, to all rows that name this one, or to the latest of those.
UP, DOWN, LATEST = "UP", "DOWN", "LATEST"

# A cell is read as a number, a category, a date, the days since a date, 1 or 0 by a test, or as it is for a join.
NUMBER, CATEGORY, DATE, AGE, TEST, KEY = "NUMBER", "CATEGORY", "DATE", "AGE", "TEST", "KEY"

VALUE, COUNT, SUM, MEAN, SHARE, MIN, MAX = "VALUE", "COUNT", "SUM", "MEAN", "SHARE", "MIN", "MAX"
LAST, SINCE_LAST, SINCE_FIRST, GAP, RATE = "LAST", "SINCE-LAST", "SINCE-FIRST", "GAP", "RATE"
TREND, PENDING = "TREND", "PENDING"


@dataclass(frozen=True)
class Hop:
    """One step along a foreign key, to the rows of `table` whose `columns` equal the `origins` of the row before."""

    kind: str
    table: str
    columns: tuple[str, ...]
    origins: tuple[str, ...]
    ties: tuple[str, ...] = ()  # the columns that order its rows of one time


Path = tuple[Hop, ...]


@dataclass(frozen=True)
class Cell:
    """A value of a row, or of a row that it refers to."""

    lookups: Path
    column: str | DerivedColumn
    reading: str
    equals: str = ""  # what a TEST looks for
    categories: tuple[str, ...] = field(default=(), compare=False)  # that a model may tell apart


@dataclass(frozen=True)
class Nested:
    """An aggregate over the rows that refer to a row, such as an invoice's total, seen as a value of that row."""

    lookups: Path
    hop: Hop
    function: str  # COUNT, SUM, MEAN, MIN or MAX
    value: "Value | None" = None


Value = Cell | Nested


@dataclass(frozen=True)
class Feature:
    """One value for each example. Without a path, it is a VALUE of the individual's own row."""

    path: Path
    function: str
    value: Value | None = None
    window: int = 0  # the seconds before the moment that it looks at; 0 for all time
    against: int = 0  # the longer window that a TREND compares with
    gates: tuple[str, ...] = ()  # later dates. A row counts from when they have passed, and not from its own time.

    @property
    def reading(self) -> str:
        """What its values are: a NUMBER, a CATEGORY or a DATE."""
        kept = self.function in (VALUE, LAST, MIN, MAX) and isinstance(self.value, Cell) and self.value.reading
        return kept if kept in (CATEGORY, DATE) and kept else NUMBER


def descent_start(path: Path) -> int:
    """Find where a path's last run of DOWN hops starts. The hops before that lead to one row, the rows' owner."""
    return next((place + 1 for place in reversed(range(len(path))) if path[place].kind != DOWN), 0)


def counts_a_test(value: Value | None) -> bool:
    """Tell whether a value is a test, or the number of nested rows that pass one."""
    if isinstance(value, Nested):
        return value.function == SUM and counts_a_test(value.value)
    return value is not None and value.reading == TEST


def tested_rows(value: Value | None) -> Nested | None:
    """Give the number of nested rows that a test is put to, or None if it is put to the row itself."""
    if not isinstance(value, Nested):
        return None
    inner = tested_rows(value.value)
    return replace(value, function=SUM if inner else COUNT, value=inner)
