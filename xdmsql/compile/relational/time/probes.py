"""The steps that look at dates: to choose a relation's time, to find the history's ends, and to spot the future."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from xdmsql.compile.columns import in_one_spelling
from xdmsql.compile.contents import Content
from xdmsql.compile.relational.coverage import key_names
from xdmsql.compile.relational.query_text import Typed, as_type
from xdmsql.compile.relational.relations import Key, Relations, RelationSchema, Source
from xdmsql.compile.relational.time.examples import timestamp
from xdmsql.compile.relational.time.key_paths import KeyPath
from xdmsql.compile.relational.time.timeline import AT, DAY_END, KNOWN, Stamp, Timeline, as_timestamp
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, identifier, joined, sql, union_all

_FIRST_ROWS = 200
_EARLIEST_ROWS = 20
_EARLIEST, _LATEST = datetime(100, 1, 1), datetime(9000, 1, 1)  # so that Python can reckon with any time
_RANGE = r'^[\[(]"?\d{4}-\d\d-\d\d'


def _own_rows(relation: RelationSchema) -> Sql:
    """Give a relation's rows without their placement, which is only for the step that copies them."""
    assert relation.own
    return Sql(relation.own.code)


def _own_value(relation: RelationSchema, column: str) -> Sql:
    return Sql(f"source.{relation.own_columns[column]}")


def _is_past(time: Sql, until: datetime | None) -> Sql:
    # Without a time of day, the day of `until` itself is not over.
    template = "{time} >= {earliest} AND {time} < {latest}"
    return sql(template, time=time, earliest=timestamp(_EARLIEST), latest=timestamp(until or _LATEST))


def first_ranges(relation: RelationSchema, columns: Sequence[str]) -> Step:
    """Select for each text column one of its first values that is a range of dates, or null."""
    texts = (sql('{value}::text COLLATE "C"', value=_own_value(relation, column)) for column in columns)
    found = (sql("min({text}) FILTER (WHERE {text} ~ {range})", text=text, range=_RANGE) for text in texts)
    template = "SELECT {found} FROM (SELECT * FROM {rows} source LIMIT {most}) source"
    return Step("first_ranges", template, found=joined(", ", found), rows=_own_rows(relation), most=_FIRST_ROWS)


def times_of_day(relation: RelationSchema, stamps: Sequence[Stamp], until: datetime | None) -> Step:
    """Tell for each column whether any of its earliest values is not at midnight. Later ones must have no say."""
    times = (as_timestamp(_own_value(relation, stamp.column), stamp.type) for stamp in stamps)
    template = """
        (SELECT bool_or(time <> date_trunc('day', time))
         FROM (SELECT {time} AS time FROM {rows} source WHERE {is_past} ORDER BY 1 LIMIT {most}) earliest)
        """
    parts = {"rows": _own_rows(relation), "most": _EARLIEST_ROWS}
    tests = (sql(template, time=time, is_past=_is_past(time, until), **parts) for time in times)
    return Step("times_of_day", "SELECT {tests}", tests=joined(",\n", tests))


def date_statistics(relation: RelationSchema, stamps: Sequence[Stamp], until: datetime | None) -> Step:
    """Select for each column an array of its count of values, their mean and their spread, in days."""
    times = (as_timestamp(_own_value(relation, stamp.column), stamp.type) for stamp in stamps)
    template = "CASE WHEN {is_past} THEN date_part('epoch', {time}) / 86400 END"
    days = (sql(template, is_past=_is_past(time, until), time=time) for time in times)
    summaries = (sql("ARRAY[count({d}), coalesce(avg({d}), 0), coalesce(max({d}) - min({d}), 0)]", d=d) for d in days)
    return Step(
        "date_statistics", "SELECT {all} FROM {rows} source", all=joined(", ", summaries), rows=_own_rows(relation)
    )


def clock() -> Step:
    return Step("clock", "SELECT date_trunc('second', clock_timestamp() AT TIME ZONE 'UTC') + interval '1 second'")


def rows_by_day(timeline: Timeline, relations: Sequence[str], sources: Mapping[str, Source]) -> Step:
    """List each day's first and last time and its count of rows, over some relations, in order."""
    known = Sql(KNOWN)
    days = (
        sql(
            "SELECT min({known}), max({known}), count(*) FROM {rows} source WHERE {is_past} GROUP BY {known}::date",
            known=known,
            rows=Sql(timeline.dated(name, sources).table),
            is_past=_is_past(known, None),
        )
        for name in relations
    )
    template = "SELECT min(min), max(max), sum(count)::bigint FROM ({days}) day GROUP BY min::date ORDER BY 1"
    return Step("rows_by_day", template, days=union_all(days))


def _comparable(source: Source, columns: Sequence[str], types: Sequence[str], others: Sequence[str]) -> list[str]:
    """Write the columns of the row `own`, each fit to be compared with a value of the other type."""
    sides = zip(columns, types, others, strict=True)
    return [as_type(Typed(f"own.{source.columns[column]}", kind), other) for column, kind, other in sides]


def later_row(timeline: Timeline, path: KeyPath, relations: Relations, sources: Mapping[str, Source]) -> Step:
    """Select a row if one at the end of a path is from after its individual's date.

    Each hop passes on only the earliest date for each key, so no join grows.
    """
    early = timeline.passing(timeline.rows, DAY_END, AT)
    source = timeline.dated(timeline.key, sources)
    rows, moment = f"{source.table} own", f"own.{KNOWN}"
    starts = [timeline.key, *(hop.relation for hop in path)]
    for length, (start, hop) in enumerate(zip(starts, path, strict=False), 1):
        own_types = [relations[start].types[column] for column in hop.own]
        other_types = [relations[hop.relation].types[column] for column in hop.other]
        links = _comparable(source, hop.own, own_types, other_types)
        source = early.dated(hop.relation, sources) if length == len(path) else sources[hop.relation]
        names = [f"k{number}" for number in range(len(links))]
        reached = f"SELECT {', '.join(links)}, min({moment}) FROM {rows} GROUP BY {', '.join(links)}"
        pairs = zip(_comparable(source, hop.other, other_types, own_types), names, strict=True)
        match = " AND ".join(f"{value} = reached.{name}" for value, name in pairs)
        rows = f"({reached}) reached ({', '.join(names)}, moment) JOIN {source.table} own ON {match}"
        moment = "reached.moment"
    template = "SELECT true FROM {rows} WHERE {known} > reached.moment LIMIT 1"
    return Step("later_row", template, rows=Sql(rows), known=Sql(f"own.{KNOWN}")).with_settings(**HASH_JOINS)


def timed_labels(content: Content, number: Sql) -> Step:
    """Copy a class item's rows that have a time. `number` is the unit as the text of a number."""
    return Step(
        "labels",
        """
        SELECT unit::text, {label}::text AS label, {number} AS number, {time} AS time FROM ({query}) result
        WHERE {is_past}
        """,
        label=in_one_spelling(Sql("class"), content.columns["class"][1]) if "class" in content.columns else None,
        number=number,
        time=(time := as_timestamp(identifier("time"), content.columns["time"][1])),
        query=content.query(),
        is_past=_is_past(time, None),
    )


def example_summary(examples: Relation, key: Key) -> Step:
    """Select the first and last moment, the number of moments, and the usual seconds between an individual's."""
    return Step(
        "example_summary",
        """
        SELECT min(time), max(time), count(DISTINCT time), percentile_disc(0.5) WITHIN GROUP (ORDER BY gap)
        FROM (SELECT time, nullif(date_part('epoch', time - lag(time) OVER (PARTITION BY {names} ORDER BY time)), 0)
                     AS gap
              FROM {examples} example) example
        """,
        names=key_names(key),
        examples=examples,
    )


def coinciding(examples: Relation, key: Key, times: Sql) -> Step:
    """Count the examples that have a row of `times` at their very moment."""
    template = "SELECT count(*) FROM {examples} example WHERE ({names}, time) IN ({times})"
    return Step("coinciding", template, examples=examples, names=key_names(key), times=times)


def examples_before(examples: Relation, start: datetime) -> Step:
    """Count the examples from before a day, and select the unit and time of the last of them."""
    return Step(
        "examples_before",
        """
        SELECT count(*), (array_agg(unit::text ORDER BY time DESC, id))[1], max(time)
        FROM {examples} example WHERE time < date_trunc('day', {start})
        """,
        examples=examples,
        start=timestamp(start),
    )
