"""The values of one row as SQL, with the joins that they need and with all that came later hidden."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from xdmsql.compile.placement import looked_up, placed
from xdmsql.compile.relational.derived_columns import DerivedColumn
from xdmsql.compile.relational.features.definitions import (
    AGE,
    CATEGORY,
    COUNT,
    DATE,
    KEY,
    SUM,
    TEST,
    UP,
    Cell,
    Hop,
    Nested,
    Path,
    Value,
)
from xdmsql.compile.relational.relations import Key, Relations, Source, common_type
from xdmsql.compile.relational.time.timeline import AT, Timeline, as_timestamp
from xdmsql.compile.units.fields import cleaned
from xdmsql.schema.layout import INTEGER_TYPES, ForeignKey
from xdmsql.steps import Sql, all_of, joined, sql

# NaN and what lies beyond these count as missing, and as 0. So no sum overflows, and no mean underflows.
_FINITE = "CASE WHEN abs({value}) < 1e-150 THEN 0 WHEN abs({value}) < 1e150 THEN {value} END"
_SMALL_INTEGERS = ("smallint", "integer")

# Gives the table of some nested aggregates over one hop: the hop's columns as o0, o1, …, and then n0, n1, …
Nest = Callable[[Sequence[Nested]], Sql]


@dataclass(frozen=True)
class Tables:
    """Where SQL finds the individuals and the relations around them, and when their rows became known."""

    key: Key
    relations: Relations
    sources: Mapping[str, Source]
    timeline: Timeline | None

    def is_dated(self, relation: str) -> bool:
        return bool(self.timeline and self.timeline.is_dated(relation))

    def join_types(self, origin: str, hop: Hop) -> list[str]:
        """Choose the types in which a hop from the relation `origin` compares its columns."""
        before, after = self.relations[origin].types, self.relations[hop.table].types
        return [common_type((before[a], after[b])) for a, b in zip(hop.origins, hop.columns, strict=True)]

    def type_of(self, relation: str, cell: Cell) -> str:
        if isinstance(cell.column, DerivedColumn):
            return cell.column.type
        return self.relations[cell.lookups[-1].table if cell.lookups else relation].types[cell.column]

    def is_whole(self, relation: str, value: Value) -> bool:
        """Tell whether a value is an integer of four bytes, whose sums are exact and quick."""
        if isinstance(value, Nested):
            return value.function == COUNT or (value.function == SUM and _is_test(value.value))
        return value.reading == TEST or self.type_of(relation, value) in _SMALL_INTEGERS


def up(key: ForeignKey) -> Hop:
    return Hop(UP, key.table, key.references, key.columns)


def days_between(start: Sql, end: Sql) -> Sql:
    return sql("(date_part('epoch', {end}) - date_part('epoch', {start})) / 86400", start=start, end=end)


def numbered(prefix: str, values: Sequence[Sql]) -> list[Sql]:
    return [sql("{value} AS {name}", value=one, name=Sql(f"{prefix}{place}")) for place, one in enumerate(values)]


class Row:
    """A row of a relation in a FROM, which gains a join for each other row whose values are asked for."""

    def __init__(self, tables: Tables, relation: str, moment: Sql | None = None) -> None:
        """Values are as they were at the `moment`, or else at the row's own time."""
        self.tables, self.relation, self.moment = tables, relation, moment
        self.rows = tables.sources[relation].table
        self._aliases: dict[Path, str] = {(): "own"}
        self._joins: list[Sql] = []
        self._nested: dict[tuple[Path, Hop], list[Nested]] = {}

    def table(self, lookups: Path) -> str:
        return lookups[-1].table if lookups else self.relation

    def stored(self, lookups: Path, column: str, kind: str | None = None) -> Sql:
        """Write a column as it is stored, whatever the time, or cast to a type if it has another."""
        table = self.table(lookups)
        code, own = self.tables.sources[table].columns[column], self.tables.relations[table].types[column]
        is_alike = kind in (None, own) or {kind, own} <= set(INTEGER_TYPES)
        return Sql(f"{self._alias(lookups)}.{code}" + ("" if is_alike else f"::{kind}"))

    def known(self, lookups: Path = (), *, as_parent: bool = False) -> Sql | None:
        """Write when a row became known: infinity for never, and None if its relation has no time."""
        timeline, table = self.tables.timeline, self.table(lookups)
        if not timeline or not timeline.is_dated(table):
            return None
        if stamp := timeline.of(table).own:
            stamp = replace(stamp, passes=AT) if as_parent and table == timeline.key else stamp
            return sql("coalesce({time}, 'infinity')", time=stamp.passed(self.stored(lookups, stamp.column)))
        keys = timeline.of(table).parents
        times = [self.known((*lookups, up(key)), as_parent=True) for key in keys]
        if len(keys) == 1:
            return times[0]
        # A null key names no parent to wait for.
        named = (
            sql("CASE WHEN num_nulls({key}) = 0 THEN {time} END", key=self._all(lookups, key.columns), time=time)
            for key, time in zip(keys, times, strict=True)
        )
        return sql("coalesce(greatest({times}), 'infinity')", times=joined(", ", named))

    def column(self, lookups: Path, column: str) -> Sql:
        """Write a column, which is null while its date is to come, or any row on the way to it."""
        value, timeline = self.stored(lookups, column), self.tables.timeline
        if not timeline:
            return value
        if column in timeline.later(table := self.table(lookups)):
            value = timeline.seen(table, column, value, self._as_of())
        waiting = [time for size in self._unsure(lookups) if (time := self.known(lookups[:size]))]
        is_known = all_of(sql("{time} <= {moment}", time=time, moment=self._as_of()) for time in waiting)
        return sql("CASE WHEN {known} THEN {value} END", known=is_known, value=value) if waiting else value

    def value(self, value: Value) -> Sql:
        if isinstance(value, Nested):
            siblings = self._nested.setdefault((value.lookups, value.hop), [])
            if value not in siblings:
                siblings.append(value)
            group = list(self._nested).index((value.lookups, value.hop))
            found = f"nested{group}.n{siblings.index(value)}"
            return Sql(f"coalesce({found}, 0)" if value.function in (COUNT, SUM) else found)
        if isinstance(value.column, DerivedColumn):
            columns = {name: self.column(value.lookups, name).code for name in value.column.columns}
            cell = Sql(value.column.code(columns, self.tables.relations[self.table(value.lookups)].types))
        else:
            cell = self.column(value.lookups, value.column)
        return self._read(cell, value)

    def joined(self, nest: Nest | None = None, placed_by: Sql | None = None) -> Sql:
        """Write the FROM, after all values were asked for. On a cluster, rows go where their nested ones lie."""
        rows, nested = Sql(self.rows), []
        for group, ((lookups, hop), values) in enumerate(self._nested.items()):
            assert nest
            kinds = self.tables.join_types(self.table(lookups), hop)
            first = Sql(self.stored(lookups, hop.origins[0], kinds[0]).code.replace("own.", "source.", 1))
            placed_by = placed_by or (None if lookups else first)
            table = placed(nest(values), by=Sql("o0")) if placed_by == first else looked_up(nest(values))
            match = (
                sql("{alias}.o{n} = {own}::{type}", alias=Sql(f"nested{group}"), n=n, own=own, type=Sql(kinds[n]))
                for n, own in enumerate(self.column(lookups, name) for name in hop.origins)
            )
            nested.append(sql("LEFT JOIN {table} nested{n} ON {match}", table=table, n=group, match=all_of(match)))
        own = sql("{rows} own", rows=placed(rows, by=placed_by) if placed_by else rows)
        return joined("\n", [own, *self._joins, *nested])

    def _read(self, cell: Sql, value: Cell) -> Sql:
        kind = self.tables.type_of(self.relation, value)
        if value.reading == TEST:
            return sql("(({cell} = {wanted}) IS TRUE)::integer", cell=cell, wanted=value.equals)
        if value.reading == CATEGORY:
            return sql('{text} COLLATE "C"', text=cleaned(sql("{cell}::text", cell=cell)))
        if value.reading in (DATE, AGE):
            time = sql("CASE WHEN isfinite({cell}) THEN {time} END", cell=cell, time=as_timestamp(cell, kind))
            return (
                sql("date_part('epoch', {t})", t=time) if value.reading == DATE else days_between(time, self._as_of())
            )
        if value.reading == KEY or kind in INTEGER_TYPES:
            return cell
        return sql(_FINITE, value=sql("{cell}::float8", cell=cell) if kind == "real" else cell)

    def _as_of(self) -> Sql:
        """Give the time at which values are read. A row without one sees nothing that has one."""
        return self.moment or self.known() or Sql("NULL::timestamp")

    def _unsure(self, lookups: Path) -> range:
        """List the lengths of the first lookups whose row may be later than this one, which is all but its parents."""
        assert self.tables.timeline
        is_parent = self.relation != self.tables.key.relation and any(
            lookups[:1] == (up(key),) for key in self.tables.timeline.of(self.relation).parents
        )
        return range(1 + is_parent, len(lookups) + 1)

    def _all(self, lookups: Path, columns: Sequence[str]) -> Sql:
        return joined(", ", (self.stored(lookups, column) for column in columns))

    def _alias(self, lookups: Path) -> str:
        if lookups not in self._aliases:
            before, hop = lookups[:-1], lookups[-1]
            kinds = self.tables.join_types(self.table(before), hop)
            origins = [self.stored(before, name, kind) for name, kind in zip(hop.origins, kinds, strict=True)]
            self._aliases[lookups] = alias = f"lookup{len(self._aliases)}"
            sides = zip(origins, hop.columns, kinds, strict=True)
            match = all_of(sql("{a} = {b}", a=self.stored(lookups, name, kind), b=own) for own, name, kind in sides)
            rows = looked_up(Sql(one_row_each(self.tables, hop.table, hop.columns)))
            self._joins.append(sql("LEFT JOIN {rows} {alias} ON {match}", rows=rows, alias=Sql(alias), match=match))
        return self._aliases[lookups]


def one_row_each(tables: Tables, relation: str, columns: Sequence[str]) -> str:
    """Give a relation's rows so that a join on some columns repeats none, also where no primary key promises that."""
    source, key = tables.sources[relation], tables.relations[relation].primary_key
    if key and set(key) <= set(columns):
        return source.table
    distinct = ", ".join(f"source.{source.columns[column]}" for column in columns)
    return f"(SELECT DISTINCT ON ({distinct}) * FROM {source.table} source)"


def _is_test(value: Value | None) -> bool:
    return isinstance(value, Cell) and value.reading == TEST
