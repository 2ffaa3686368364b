"""The class that --predict makes: an aggregate over the rows of the span after each moment."""

from collections.abc import Mapping
from dataclasses import dataclass

from xdmsql.compile.relational.coverage import key_names
from xdmsql.compile.relational.relations import Key, Source
from xdmsql.compile.relational.time.key_paths import Hop, KeyPath, joined_rows
from xdmsql.compile.relational.time.timeline import KNOWN, Timeline
from xdmsql.steps import Sql, joined, sql

AGGREGATES = {
    "count": "count({value})",
    "count distinct": "count(DISTINCT {value})",
    "sum": "sum({value})",
    "mean": "avg({value})",
    "min": "min({value})",
    "max": "max({value})",
    "median": "percentile_cont(0.5) WITHIN GROUP (ORDER BY {value})",
}
_ZERO_WITHOUT_ROWS = ("count", "count distinct", "sum")


@dataclass(frozen=True)
class PathColumn:
    """A column of the path's relation at some place, where 0 is the individuals', or of one of its parents."""

    place: int
    parent: Hop | None
    relation: str
    column: str


@dataclass(frozen=True)
class Outcome:
    """An aggregate of `value` over the rows at a path's end that meet a `condition`, and a `test` of the result.

    The pieces of SQL call the `columns` v0, v1, …
    """

    text: str
    path: KeyPath
    columns: tuple[PathColumn, ...]
    function: str
    value: Sql
    condition: Sql
    test: Sql | None  # such as `> 0`

    def wanted(self, key: Key) -> list[tuple[str, list[str]]]:
        """List what is read beside the keys and times of the path."""
        wanted = [(one.relation, [one.column]) for one in self.columns]
        for one in self.columns:
            if one.parent:
                child = self.path[one.place - 1].relation if one.place else key.relation
                wanted += (child, list(one.parent.own)), (one.relation, list(one.parent.other))
        return wanted

    def label(self) -> Sql:
        """Write the class from the `value` of `with_outcomes`. A test fails where there is no value."""
        if self.test:
            return sql("coalesce(value {test}, false)", test=self.test)
        return Sql("CASE WHEN abs(value) < 1e50 THEN trim_scale(round(value::numeric, 30)) END")


def with_outcomes(
    examples: Sql,
    outcome: Outcome,
    months: int,
    seconds: int,
    timeline: Timeline,
    key: Key,
    sources: Mapping[str, Source],
) -> Sql:
    """Add the aggregate as `value` to examples with a key and a `time`. The span has these months and seconds."""
    names = [key.relation, *(hop.relation for hop in outcome.path)]
    events = {at: name for at, name in enumerate(names) if at and timeline.has_events(name)}
    # A row that takes its time from the one before it need not look that up again.
    events = {
        at: name
        for at, name in events.items()
        if not (at - 1 in events and [link.table for link in timeline.of(name).parents] == [names[at - 1]])
    }
    dated = {**sources, **{name: timeline.dated(name, sources) for name in events.values()}}
    rows, keys = joined_rows(key, outcome.path, dated, whole=any(not one.place for one in outcome.columns))
    values, joins = [keys], []
    seen = [Sql(", ".join(f"example.k{number}" for number in range(len(key.columns)))), Sql("time")]
    ends = sql("(time + make_interval(months => {months}, secs => {seconds}))", months=months, seconds=seconds)
    for number, one in enumerate(outcome.columns):
        alias = f"p{number}" if one.parent else f"r{one.place}"
        if one.parent:
            match = one.parent.match(f"r{one.place}", dated[names[one.place]], alias, sources[one.relation])
            joins.append(f" LEFT JOIN {sources[one.relation].table} {alias} ON {match}")
        values.append(Sql(f"{alias}.{sources[one.relation].columns[one.column]} AS v{number}"))
        name = Sql(f"v{number}")
        seen.append(sql("{value} AS {name}", value=timeline.seen(one.relation, one.column, name, ends), name=name))
    times = [f"r{at}.{KNOWN}" for at in events]
    return sql(
        """
        WITH example AS MATERIALIZED ({examples})
        SELECT {names}, time, coalesce(value, {otherwise}) AS value
        FROM example LEFT JOIN (
          SELECT {names}, time, {aggregate} AS value
          FROM (SELECT {seen}
                FROM example JOIN (
                  SELECT {values}, {known} AS known FROM {rows}{joins}
                  WHERE num_nulls({times}) = 0 AND {known} > (SELECT min(time) FROM example)
                ) dated USING ({names})
                WHERE known > time AND known <= {ends}) future
          WHERE {condition} GROUP BY {names}, time
        ) outcome USING ({names}, time)
        WHERE {has_class}
        """,
        names=key_names(key),
        otherwise=0 if outcome.function in _ZERO_WITHOUT_ROWS else None,
        has_class=Sql("true" if outcome.test or outcome.function in _ZERO_WITHOUT_ROWS else "value IS NOT NULL"),
        examples=examples,
        aggregate=sql(AGGREGATES[outcome.function], value=outcome.value),
        values=joined(", ", values),
        rows=rows,
        joins=Sql("".join(joins)),
        seen=joined(", ", seen),
        ends=ends,
        known=Sql(f"greatest({', '.join(times)})"),
        times=Sql(", ".join(times)),
        condition=outcome.condition,
    )
