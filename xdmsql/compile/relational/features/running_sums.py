"""Features of one path from totals, which come from running sums or, at a single moment, from one GROUP BY.

Both read `rows`, with the owner as o0, o1, …, the `time`, the values v0, v1, … and the columns t0, t1, … that break
ties. They give a row for each of the `examples`, which have an `id`, a `time` and the owner.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

from xdmsql.compile.relational.features import definitions as functions
from xdmsql.compile.relational.features.definitions import Feature, Value, counts_a_test, tested_rows
from xdmsql.compile.relational.features.row_values import days_between
from xdmsql.steps import Sql, joined, sql

# Floats of this size are summed as floats. Any other would cost its neighbours their digits, and is summed exactly.
_ORDINARY = "BETWEEN 1e-3 AND 1e5"


class Totals(ABC):
    """Writes features from the totals of a window, and collects the values and aggregates that those need."""

    def __init__(self, owners: int, ties: int, is_whole: Callable[[Value], bool]) -> None:
        self.values: dict[Value, str] = {}
        self.needs_ties = False
        self._owner = ", ".join(f"o{place}" for place in range(owners))
        self._ties = [f"t{place}" for place in range(ties)]
        self._is_whole = is_whole
        self._aggregates: dict[str, str] = {}

    @abstractmethod
    def count(self, value: Value | None, window: int) -> str:
        """Write the number of rows, or of those that have a value, as a bigint."""

    @abstractmethod
    def sum(self, value: Value, window: int) -> str:
        """Write the sum as a float8, which is 0 for no rows."""

    @abstractmethod
    def overall(self, aggregate: str) -> str:
        """Write an aggregate over all rows up to the moment."""

    @abstractmethod
    def last(self, value: Value) -> str: ...

    @abstractmethod
    def query(self, features: Mapping[str, Sql], rows: Sql, examples: Sql) -> Sql: ...

    def feature(self, feature: Feature) -> Sql:
        value, window = feature.value, feature.window
        match feature.function, value:
            case functions.COUNT, _:
                code = self.count(None, window)
            case functions.PENDING, _:
                code = f"coalesce({self.overall('sum(step)')}, 0)"
            case functions.SINCE_FIRST, _:
                code = _days_since(self.overall("min(time)"))
            case functions.SINCE_LAST, _:
                passing = f" FILTER (WHERE {self._name(value)} > 0)" if value else ""
                code = _days_since(self.overall(f"max(time){passing}"))
            case functions.GAP, _:
                span = days_between(Sql(self.overall("min(time)")), Sql(self.overall("max(time)")))
                code = f"{span.code} / nullif({self.count(None, 0)} - 1, 0)"
            case functions.RATE, _:  # the window is the unit, and is added so that a newcomer's rate stays moderate
                total = self.sum(value, 0) if value else self.count(None, 0)
                code = f"coalesce({total} / ({_days_since(self.overall('min(time)'))} * 86400 / {window} + 1), 0)"
            case functions.TREND, None:
                usual = f"{self.count(None, feature.against)}::float8 * {window} / {feature.against}"
                code = f"{self.count(None, window)} - {usual}"
            case _, None:
                raise AssertionError(feature)
            case functions.TREND, _:
                code = f"{self._mean(value, window)} - {self._mean(value, feature.against)}"
            case functions.MEAN | functions.SHARE, _:
                code = self._mean(value, window)
            case functions.SUM, _:
                code = self.sum(value, window)
            case functions.LAST, _:
                self.needs_ties, code = True, self.last(value)
            case _:
                code = self.overall(f"{'min' if feature.function == functions.MIN else 'max'}({self._name(value)})")
        return Sql(code)

    def _mean(self, value: Value, window: int) -> str:
        inner = tested_rows(value) if counts_a_test(value) else None
        count = self.sum(inner, window) if inner else self.count(None if counts_a_test(value) else value, window)
        return f"{self.sum(value, window)} / nullif({count}, 0)"

    def _name(self, value: Value) -> str:
        return self.values.setdefault(value, f"v{len(self.values)}")

    def _column(self, aggregate: str) -> str:
        return self._aggregates.setdefault(aggregate, f"a{len(self._aggregates)}")

    def _selected(self) -> Sql:
        return Sql("".join(f",\n{aggregate} AS {name}" for aggregate, name in self._aggregates.items()))


class GroupedTotals(Totals):
    """Totals at one moment for all examples, or without time."""

    def __init__(self, owners: int, ties: int, is_whole: Callable[[Value], bool], moment: Sql | None) -> None:
        super().__init__(owners, ties, is_whole)
        self._moment = moment

    def count(self, value: Value | None, window: int) -> str:
        return self._within(f"count({self._name(value) if value else '*'})", window)

    def sum(self, value: Value, window: int) -> str:
        return f"{self._within(f'sum({self._name(value)})', window)}::float8"

    def overall(self, aggregate: str) -> str:
        return self._column(aggregate)

    def last(self, value: Value) -> str:
        return self._column(f"max({self._name(value)}) FILTER (WHERE place = 1)")

    def query(self, features: Mapping[str, Sql], rows: Sql, examples: Sql) -> Sql:
        if self.needs_ties:
            order = ", ".join(f"{name} DESC" for name in ("time", *self._ties))
            ranked = "(SELECT *, row_number() OVER (PARTITION BY {owner} ORDER BY {order}) AS place FROM {rows} event)"
            rows = sql(ranked, owner=Sql(self._owner), order=Sql(order), rows=rows)
        return sql(
            """
            SELECT id,
              {features}
            FROM {examples} example LEFT JOIN (
              SELECT {owner}{aggregates}
              FROM {rows} event GROUP BY {owner}
            ) total USING ({owner})
            """,
            features=_named(features),
            examples=examples,
            owner=Sql(self._owner),
            aggregates=self._selected(),
            rows=rows,
        )

    def _within(self, aggregate: str, window: int) -> str:
        if window and self._moment:
            aggregate += f" FILTER (WHERE time > {self._moment.code} - {_interval(window)})"
        return f"coalesce({self._column(aggregate)}, 0)"


class RunningTotals(Totals):
    """Totals at each example's own moment. A window is the difference of two rows of running sums.

    Binary search in the owner's array of times finds those rows, so the cost is rows plus examples.
    """

    def __init__(self, owners: int, ties: int, is_whole: Callable[[Value], bool]) -> None:
        super().__init__(owners, ties, is_whole)
        self._windows = {0}
        self._floats: dict[str, None] = {}

    def count(self, value: Value | None, window: int) -> str:
        if value:
            return self._difference(f"count({self._name(value)})", window)
        self._windows.add(window)
        return f"(place0 - place{window})" if window else "place0"

    def sum(self, value: Value, window: int) -> str:
        name = self._name(value)
        if self._is_whole(value):
            return f"{self._difference(f'sum({name})', window)}::float8"
        self._floats[name] = None
        ordinary = self._difference(f"sum({name}) FILTER (WHERE abs({name}) {_ORDINARY})", window)
        exact = self._column(
            f"sum({name}::numeric) FILTER (WHERE abs({name}) NOT {_ORDINARY} AND {name} <> 0) OVER past"
        )
        before = f" - coalesce(edge{window}.{exact}, 0)" if window else ""
        return f"({ordinary} + coalesce((edge0.{exact}{before})::float8, 0))"

    def overall(self, aggregate: str) -> str:
        return f"edge0.{self._column(f'{aggregate} OVER past')}"

    def last(self, value: Value) -> str:
        return f"edge0.{self._column(self._name(value))}"

    def query(self, features: Mapping[str, Sql], rows: Sql, examples: Sql) -> Sql:
        owners, windows = self._owner.split(", "), sorted(self._windows)
        starts = (f"time - {_interval(window)}" if window else "time" for window in windows)
        places = (f"coalesce(width_bucket({at}, times), 0) AS place{w}" for at, w in zip(starts, windows, strict=True))
        joins = (
            f"LEFT JOIN running edge{w} ON edge{w}.place = place{w}"
            + "".join(f" AND edge{w}.{owner} = example.{owner}" for owner in owners)
            for w in windows
            if any(f"edge{w}." in one.code for one in features.values())
        )
        # Floats order the ties too, so that not even the last digit of a sum depends on how the rows are stored.
        order = ["time", *(self._ties if self.needs_ties else ()), *self._floats]
        return sql(
            """
            WITH running AS MATERIALIZED (
              SELECT {owner}, time, (row_number() OVER past)::integer AS place{aggregates}
              FROM {rows} event
              WINDOW past AS (PARTITION BY {owner} ORDER BY {order} ROWS UNBOUNDED PRECEDING))
            SELECT id,
              {features}
            FROM (
              SELECT example.*, {places}
              FROM {examples} example LEFT JOIN (
                SELECT {owner}, array_agg(time) AS times
                FROM (SELECT {owner}, time FROM running ORDER BY {owner}, time) event GROUP BY {owner}
              ) history USING ({owner}) OFFSET 0
            ) example
            {joins}
            """,
            owner=Sql(self._owner),
            aggregates=self._selected(),
            rows=rows,
            order=Sql(", ".join(order)),
            features=_named(features),
            places=Sql(", ".join(places)),
            examples=examples,
            joins=Sql("\n".join(joins)),
        )

    def _difference(self, aggregate: str, window: int) -> str:
        self._windows.add(window)
        column = self._column(f"{aggregate} OVER past")
        before = f" - coalesce(edge{window}.{column}, 0)" if window else ""
        return f"(coalesce(edge0.{column}, 0){before})"


def _days_since(time: str) -> str:
    return days_between(Sql(time), Sql("example.time")).code


def _interval(seconds: int) -> str:
    return f"interval '{seconds // 86400} days'" if seconds % 86400 == 0 else f"interval '{seconds} seconds'"


def _named(features: Mapping[str, Sql]) -> Sql:
    return joined(",\n", (sql("{value} AS {name}", value=value, name=Sql(name)) for name, value in features.items()))
