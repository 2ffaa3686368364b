"""When each relation's rows became known, and which of their dates are hidden until they pass.

Every time is a `timestamp` in UTC. An example sees a row if it was known at or before the example's moment.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from lxml import etree

from xdmsql.compile.relational.relations import MOMENT_TYPES, Source
from xdmsql.errors import InputError, listed
from xdmsql.language.statement import XmlElement, attributes_of, elements_in, tag_of
from xdmsql.schema.graph_closure import reachable
from xdmsql.schema.layout import ForeignKey
from xdmsql.schema.stand_ins import restorable, restored
from xdmsql.steps import Sql, all_of, joined, sql

KNOWN = "xdm_known"  # the column that `Timeline.dated` adds

# A value passes at its own time, just after that, or where it has no time of day, at the end of its day.
AT, AFTER, DAY_END = "AT", "AFTER", "DAY-END"
RANGE, ZONED_RANGE = "tsrange", "tstzrange"  # relations hold these as text, and their time is their start

_DELAYS = {AT: "", AFTER: " + interval '1 microsecond'", DAY_END: " + interval '23:59:59.999999'"}
_RANGE_START = r'^[\[(]"?([^",]+)'


def as_timestamp(value: Sql, kind: str) -> Sql:
    """Read a value as a timestamp in UTC, whatever the session's time zone."""
    if kind in (RANGE, ZONED_RANGE):
        value = sql("substring({value}::text FROM {start})", value=value, start=_RANGE_START)
    is_zoned = kind in ("timestamptz", ZONED_RANGE)
    return sql("({value}::timestamptz AT TIME ZONE 'UTC')" if is_zoned else "{value}::timestamp", value=value)


@dataclass(frozen=True)
class Stamp:
    """A column of dates, and how soon each counts as past."""

    column: str
    type: str
    passes: str = AT

    def passed(self, value: Sql) -> Sql:
        time, delay = as_timestamp(value, self.type), Sql(_DELAYS[self.passes])
        if self.passes != DAY_END or self.type == "date":
            return sql("({time}{delay})", time=time, delay=delay)
        # A column that began without times of day may have gained them.
        template = "CASE WHEN {time} = date_trunc('day', {time}) THEN {time}{delay} ELSE {time}{instant} END"
        return sql(template, time=time, delay=delay, instant=Sql(_DELAYS[AFTER]))


@dataclass(frozen=True)
class RowTime:
    """Where a relation's time comes from: its `own` column, or the last of its `parents`, or nowhere."""

    own: Stamp | None = None
    parents: tuple[ForeignKey, ...] = ()
    later: tuple[Stamp, ...] = ()


@dataclass(frozen=True)
class Timeline:
    """The times of the stored relations around the individuals."""

    key: str  # the individuals' relation
    rows: Mapping[str, RowTime]
    learned_until: datetime | None = None  # of a model: when the last class that it learned from became known
    # Where moments are the individuals' own dates, those count from their start, or none would see its own parts.
    sees_own_day: bool = False

    def of(self, relation: str) -> RowTime:
        return self.rows.get(relation) or RowTime()

    def is_dated(self, relation: str) -> bool:
        return bool(self.of(relation).own or self.of(relation).parents)

    def time_column(self, relation: str) -> str | None:
        own = self.of(relation).own
        return own.column if own else None

    def later(self, relation: str) -> list[str]:
        """List the columns that are hidden until they pass."""
        return list(self.hidden(relation))

    def passed(self, relation: str, column: str, value: Sql) -> Sql:
        """Write the time from which a value of a `later` column is seen."""
        return self.hidden(relation)[column].passed(value)

    def seen(self, relation: str, column: str, value: Sql, moment: Sql) -> Sql:
        """Write a column's value as it was at a moment."""
        if not (stamp := self.hidden(relation).get(column)):
            return value
        template = "CASE WHEN {passed} <= {moment} THEN {value} END"
        return sql(template, passed=stamp.passed(value), moment=moment, value=value)

    def origins(self, relation: str) -> set[str]:
        """Find the relations whose own columns give a relation its time."""
        return {name for name in self._with_parents([relation]) if self.of(name).own}

    def has_events(self, relation: str) -> bool:
        """Tell whether a relation has another time than that of the individuals."""
        return bool(self.origins(relation) - self.origins(self.key))

    def wanted(self, relations: Iterable[str]) -> list[tuple[str, list[str]]]:
        """List the relations and columns that `dated` reads for some relations."""
        wanted = []
        for name in sorted(self._with_parents(relations)):
            if column := self.time_column(name):
                wanted.append((name, [column]))
            for key in self.of(name).parents:
                wanted += (name, list(key.columns)), (key.table, list(key.references))
        return wanted

    def dated(self, relation: str, sources: Mapping[str, Source]) -> Source:
        """Add to a relation's rows the column KNOWN, which is null for a row that no example may see."""
        source, own = sources[relation], self.own(relation)
        if not self.is_dated(relation) or KNOWN in source.columns:
            return source
        times, joins = [own.passed(Sql(f"own.{source.columns[own.column]}"))] if own else [], []
        for number, key in enumerate(self.of(relation).parents, 1):
            parent, alias = self.dated(key.table, sources), f"parent_{number}"
            links = [f"own.{source.columns[column]}" for column in key.columns]
            referred = [f"{alias}.{parent.columns[column]}" for column in key.references]
            match = all_of(Sql(f"{link} = {target}") for link, target in zip(links, referred, strict=True))
            joins.append(f" LEFT JOIN {parent.table} {alias} ON {match.code}")
            # A null key names no parent to wait for, but a parent without a time never comes.
            is_named = " AND ".join(f"{link} IS NOT NULL" for link in links)
            times.append(Sql(f"CASE WHEN {is_named} THEN coalesce({alias}.{KNOWN}, 'infinity') END"))
        known = times[0].code if own else f"nullif(greatest({joined(', ', times).code}), 'infinity')"
        table = f"(SELECT own.*, {known} AS {KNOWN} FROM {source.table} own{''.join(joins)})"
        return Source(table, {**source.columns, KNOWN: KNOWN})

    def only(self, relations: Iterable[str]) -> "Timeline":
        """Keep some relations, with those that they take their time from."""
        kept = self._with_parents(relations)
        return replace(self, rows={name: row for name, row in self.rows.items() if name in kept})

    def passing(self, relations: Iterable[str], old: str, new: str) -> "Timeline":
        """Change how soon the rows of some relations count as known."""
        rows = dict(self.rows)
        for name in relations:
            if (own := self.of(name).own) and own.passes == old:
                rows[name] = replace(rows[name], own=replace(own, passes=new))
        return replace(self, rows=rows)

    def xml(self) -> XmlElement:
        root = etree.Element("TIMELINE", Key=restorable(self.key))
        if self.learned_until:
            root.set("Learned-until", self.learned_until.isoformat())
        if self.sees_own_day:
            root.set("Own-day", "YES")
        for name, row in self.rows.items():
            element = _add(root, "RELATION", Name=name)
            for tag, stamp in (("TIME", row.own), *(("LATER", stamp) for stamp in row.later)):
                if stamp:
                    _add(element, tag, Column=stamp.column, Type=stamp.type, Passes=stamp.passes)
            for key in row.parents:
                parent = _add(element, "PARENT", Relation=key.table)
                for column, target in zip(key.columns, key.references, strict=True):
                    _add(parent, "COLUMN", Name=column, References=target)
        return root

    @classmethod
    def read(cls, model: XmlElement) -> "Timeline | None":
        """Read the TIMELINE in a model's element, if it has one."""
        if not (roots := _children(model, "TIMELINE")):
            return None
        key, until, own_day = _values(roots[0], "Key", optional=("Learned-until", "Own-day"))
        try:
            learned_until = datetime.fromisoformat(until).replace(tzinfo=None) if until else None
        except ValueError:
            raise InputError(f'Learned-until="{until[:40]}" is no date like 2011-09-10.') from None
        rows = {_values(one, "Name")[0]: _row_time(one) for one in _children(roots[0], "RELATION")}
        timeline = cls(key, rows, learned_until, own_day == "YES")
        for name, row in rows.items():
            if name in reachable([name], timeline._parents) or not all(timeline.is_dated(k.table) for k in row.parents):
                raise InputError(f"Each PARENT of {name} in the TIMELINE must lead to a RELATION with a TIME.")
        return timeline

    def own(self, relation: str) -> Stamp | None:
        """Give the stamp that dates a relation's rows."""
        own = self.of(relation).own
        return replace(own, passes=AT) if own and relation == self.key and self.sees_own_day else own

    def hidden(self, relation: str) -> dict[str, Stamp]:
        """Give the `later` columns' stamps. An individual's own time is one, since its row is seen at any moment."""
        own = self.own(relation) if relation == self.key else None
        return {s.column: s for s in (own, *self.of(relation).later) if s and s.type in MOMENT_TYPES}

    def _parents(self, relation: str) -> list[str]:
        return [key.table for key in self.of(relation).parents]

    def _with_parents(self, relations: Iterable[str]) -> set[str]:
        names = set(relations)
        return names | reachable(names, self._parents)


def _row_time(element: XmlElement) -> RowTime:
    own, later = (tuple(map(_stamp, _children(element, tag))) for tag in ("TIME", "LATER"))
    parents = []
    for parent in _children(element, "PARENT"):
        if not (pairs := [_values(column, "Name", "References") for column in _children(parent, "COLUMN")]):
            raise InputError("A PARENT in the TIMELINE needs a COLUMN.")
        columns, references = zip(*pairs, strict=True)
        parents.append(ForeignKey(columns, _values(parent, "Relation")[0], references))
    return RowTime(own[0], (), later) if own else RowTime(None, tuple(parents), later)


def _stamp(element: XmlElement) -> Stamp:
    stamp, kinds = Stamp(*_values(element, "Column", "Type", "Passes")), (*MOMENT_TYPES, RANGE, ZONED_RANGE)
    if stamp.type not in kinds or stamp.passes not in _DELAYS:
        raise InputError(f"{tag_of(element)} needs a Type among {listed(kinds)}, and Passes among {listed(_DELAYS)}.")
    return stamp


def _values(element: XmlElement, *names: str, optional: Iterable[str] = ()) -> list[str]:
    known = [*names, *optional]
    given = attributes_of(element, known, None)
    if missing := [name for name in names if name not in given]:
        raise InputError(f"{tag_of(element)} needs the attribute {missing[0]}.")
    return [restored(given.get(name, "")) for name in known]


def _children(parent: XmlElement, tag: str) -> list[XmlElement]:
    return [child for child in elements_in(parent, None) if tag_of(child) == tag]


def _add(parent: XmlElement, tag: str, **attributes: str) -> XmlElement:
    return etree.SubElement(parent, tag, {name: restorable(value) for name, value in attributes.items()})
