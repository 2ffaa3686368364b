"""Who exists when, the data as it was at a moment, and the tables of examples."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from xdmsql.compile.relational.coverage import key_names
from xdmsql.compile.relational.learning.decisions import unit_name
from xdmsql.compile.relational.relations import Key, Relations, Source
from xdmsql.compile.relational.time.key_paths import Hop, KeyPath, event_paths, joined_rows
from xdmsql.compile.relational.time.timeline import KNOWN, Timeline, as_timestamp
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, all_of, array, joined, sql, union_all


def timestamp(moment: datetime) -> Sql:
    return sql("{text}::timestamp", text=moment.isoformat(" "))


def timestamps(moments: Sequence[datetime]) -> Sql:
    return array((moment.isoformat(" ") for moment in moments), "timestamp")


def times_along(timeline: Timeline, key: Key, path: KeyPath, sources: Mapping[str, Source]) -> Sql:
    """Select the individual's key and the `time` of each row at the end of a path."""
    last = path[-1].relation if path else key.relation
    rows, keys = joined_rows(key, path, {**sources, last: timeline.dated(last, sources)})
    return sql("SELECT {keys}, {time} AS time FROM {rows}", keys=keys, time=Sql(f"r{len(path)}.{KNOWN}"), rows=rows)


def beginnings(timeline: Timeline, key: Key, relations: Relations, sources: Mapping[str, Source]) -> Sql:
    """Select each individual that has a time, with `since`: its own time or its first row's, whichever is earlier."""
    firsts = [times_along(timeline, key, path, sources) for path in event_paths(timeline, relations, sources)]
    rows, keys = joined_rows(key, (), sources)
    if own := timeline.of(key.relation).own:
        time = own.passed(Sql(f"r0.{sources[key.relation].columns[own.column]}"))
        firsts.append(sql("SELECT {keys}, {time} AS time FROM {rows}", keys=keys, time=time, rows=rows))
    elif not firsts and timeline.is_dated(key.relation):
        firsts.append(times_along(timeline, key, (), sources))
    elif not firsts:
        firsts.append(sql("SELECT {keys}, timestamp '-infinity' AS time FROM {rows}", keys=keys, rows=rows))
    return sql(
        "SELECT {names}, min(time) AS since FROM ({firsts}) dated GROUP BY {names}",
        names=key_names(key),
        firsts=union_all(firsts),
    )


def existing(timeline: Timeline, key: Key, relations: Relations, sources: Mapping[str, Source], moment: Sql) -> Sql:
    """Select the keys of the individuals that existed at a moment."""
    return sql(
        "SELECT {names} FROM ({beginnings}) individual WHERE since <= {moment}",
        names=key_names(key),
        beginnings=beginnings(timeline, key, relations, sources),
        moment=moment,
    )


def rewound(
    timeline: Timeline, name: str, key: Key, relations: Relations, sources: Mapping[str, Source], moment: datetime
) -> Step | None:
    """Copy a work table as it was at a moment, or give None if that is how it is. Its individuals go first."""
    source, then = timeline.dated(name, sources), timestamp(moment)
    conditions = []
    if name == key.relation:
        own = Sql(", ".join(f"r0.{source.columns[column]}" for column in key.columns))
        present = existing(timeline, key, relations, sources, then)
        conditions.append(sql("({own}) IN ({present})", own=own, present=present))
    elif timeline.is_dated(name):
        conditions.append(sql("{known} <= {then}", known=Sql(f"r0.{KNOWN}"), then=then))
    elif key.relation in sources:
        owners = sources[key.relation]
        for link in (link for link in relations[name].foreign_keys if link.table == key.relation):
            if source.columns.keys() >= set(link.columns) and owners.columns.keys() >= set(link.references):
                match = Hop(link.columns, link.table, link.references, False).match("r0", source, "owner", owners)
                owned = f"EXISTS (SELECT FROM {owners.table} owner WHERE {match})"
                conditions.append(Sql(f"(r0.{source.columns[link.columns[0]]} IS NULL OR {owned})"))
    if not conditions and not sources[name].columns.keys() & timeline.later(name):
        return None
    values = (
        sql("{value} AS {held}", value=timeline.seen(name, column, Sql(f"r0.{held}"), then), held=Sql(held))
        for column, held in sources[name].columns.items()
    )
    return Step(
        "rewound",
        "SELECT {values} FROM {rows} r0 WHERE {conditions}",
        values=joined(", ", values),
        rows=Sql(source.table),
        conditions=all_of(conditions),
    ).with_settings(**HASH_JOINS)


def individuals_since(people: Relation, key: Key, begun: Sql, until: datetime) -> Step:
    """List the individuals that existed by some moment, each with `since`."""
    return Step(
        "beginnings",
        "SELECT {names}, since FROM {people} individual JOIN ({begun}) begun USING ({names}) WHERE since <= {until}",
        names=key_names(key),
        people=people,
        begun=begun,
        until=timestamp(until),
    ).with_settings(**HASH_JOINS)


def at_moments(individuals: Relation, key: Key, moments: Sequence[datetime], share: float) -> Sql:
    """Select each moment as the `time` of the individuals that existed then, or of a share of them."""
    drawn = sql("hashtextextended({unit}::text, 1) & 1048575 < {edge}", unit=unit_name(key), edge=round(share * 2**20))
    return sql(
        "SELECT {names}, time FROM {individuals} individual JOIN unnest({moments}) time ON since <= time WHERE {drawn}",
        names=key_names(key),
        individuals=individuals,
        moments=timestamps(moments),
        drawn=drawn if share < 1 else Sql("true"),
    )


def among_people(people: Sql, key: Key, keys: Sql) -> Sql:
    """Keep those of a query's keys that are individuals, and not only named by other rows."""
    template = "SELECT {names} FROM {people} individual JOIN ({keys}) found USING ({names})"
    return sql(template, names=key_names(key), people=people, keys=keys)


def up_to(rows: Sql, last: datetime) -> Sql:
    return sql("SELECT * FROM ({rows}) example WHERE time <= {last}", rows=rows, last=timestamp(last))


def at_one_moment(keys: Sql, key: Key, moment: datetime) -> Sql:
    """Select a moment as the `time` of each of a query's individuals."""
    template = "SELECT {names}, {time} AS time FROM ({keys}) individual"
    return sql(template, names=key_names(key), time=timestamp(moment), keys=keys)


def not_after(timeline: Timeline, key: Key, people: Relation, sources: Mapping[str, Source], now: datetime) -> Sql:
    """Select the keys of all individuals but those whose own time is yet to come."""
    everyone = sql("SELECT {names} FROM {people} individual", names=key_names(key), people=people)
    if not timeline.time_column(key.relation):
        return everyone
    return sql(
        "{everyone} EXCEPT SELECT {names} FROM ({own}) own GROUP BY {names} HAVING min(time) > {now}",
        everyone=everyone,
        names=key_names(key),
        own=times_along(replace(timeline, sees_own_day=True), key, (), sources),
        now=timestamp(now),
    )


def at_own_dates(key: Key, path: KeyPath, column: str, kind: str, sources: Mapping[str, Source]) -> Sql:
    """Select as each individual's `time` its earliest value of a column, which is its own or a parent's."""
    rows, keys = joined_rows(key, path, sources)
    value = Sql(f"r{len(path)}.{sources[path[-1].relation if path else key.relation].columns[column]}")
    return sql(
        """
        SELECT {names}, min(time) AS time FROM (SELECT {keys}, {time} AS time FROM {rows}) dated
        WHERE isfinite(time) GROUP BY {names}
        """,
        names=key_names(key),
        keys=keys,
        time=as_timestamp(value, kind),
        rows=rows,
    )


def given(people: Relation, key: Key, labels: Relation, match: Sql, until: datetime | None) -> Step:
    """Select the `time` and `value` of each row of a class item, which `match` joins as `class`."""
    return Step(
        "given_examples",
        """
        SELECT {names}, time, label AS value FROM {people} individual JOIN {labels} class ON {match}
        WHERE time <= {until}
        """,
        until=timestamp(until or datetime.max),
        names=key_names(key),
        people=people,
        labels=labels,
        match=match,
    ).with_settings(**HASH_JOINS)


def timed_examples(moments: Sql, key: Key, units: Relation | None, label: Sql, until: datetime | None) -> Step:
    """Number the rows of `moments` as examples. The `units` have what is the same for all of an individual's."""
    return Step(
        "timed_examples",
        """
        SELECT row_number() OVER (ORDER BY {names}, time, {label}) AS id, {unit} AS unit, {label} AS label,
               {fold} AS fold, {names}, time
        FROM ({moments}) example {units}
        WHERE time <= {until}
        """,
        names=key_names(key),
        unit=unit_name(key),
        label=sql('{label}::text COLLATE "C"', label=label),
        fold=Sql("fold" if units else "NULL::text"),
        moments=moments,
        units=sql("JOIN {units} unit USING ({names})", units=units, names=key_names(key)) if units else Sql(""),
        until=timestamp(until or datetime.max),
    ).with_settings(**HASH_JOINS)
