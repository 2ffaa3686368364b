"""Choosing each relation's time, from the names and the values of its dates and from its foreign keys."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from lxml import etree

from xdmsql.compile.relational.name_resolution import column_named, relation_named
from xdmsql.compile.relational.relations import MOMENT, TEXT, Relations, RelationSchema, domain
from xdmsql.compile.relational.time import probes
from xdmsql.compile.relational.time.timeline import AT, DAY_END, RANGE, ZONED_RANGE, RowTime, Stamp, Timeline
from xdmsql.errors import InputError, listed, located
from xdmsql.language.statement import Clause, XmlElement
from xdmsql.operators.protocol import Context
from xdmsql.operators.relational.setting import Setting
from xdmsql.operators.relational.time.date_roles import JOINING, Role, name_words, role
from xdmsql.schema.graph_closure import reachable
from xdmsql.schema.layout import ForeignKey

_RANGE_NAME = r"\b(period|range|during|span|interval|valid|validity|term|stay)\b"
_MOSTLY = 0.9  # of the rows that the fullest column has a value in


class _Values(NamedTuple):
    """Of a column of dates, in days."""

    filled: float
    mean: float
    spread: float


def given_times(statement: Clause, setting: Setting, *, only_present: bool = False) -> dict[str, str | None]:
    """Read the column that each TIME names for its relation, or None where it is to have none of its own.

    Data that a model is applied to may lack some, so there `only_present` ones are read.
    """
    stored = {name: relation for name, relation in setting.relations.items() if name in setting.stored}
    given: dict[str, str | None] = {}
    for clause in (clause for times in statement.all("TIMES") for clause in times.children):
        with suppress(InputError) if only_present else located(clause.place):
            is_sole = len(stored) == 1
            relation = next(iter(stored.values())) if is_sole else relation_named(clause["relation"].strip(), stored)
            column = column_named(clause["column"].strip(), relation) if "column" in clause.values else None
            if given.setdefault(relation.name, column) != column:
                raise InputError(f"{relation.name} is given two times. Keep the one at which its rows became known.")
    return given


def may_be_dated(setting: Setting, given: Mapping[str, str | None]) -> bool:
    """Tell from the schema alone whether the individuals may have a date."""
    relations, key = setting.relations, setting.key.relation
    for name in {key} | reachable([key], lambda name: _parents(relations, name)):
        roles = (role(name, column) for column in _dates(relations[name]))
        if given.get(name) or _range_candidates(relations[name]) or any(one < Role.END for one in roles):
            return True
    return False


def find_timeline(
    setting: Setting,
    context: Context,
    given: Mapping[str, str | None],
    until: datetime | None = None,
    settled: Timeline | None = None,
    *,
    also: Collection[str] = (),
) -> Timeline:
    """Choose the time of each stored relation that keys join to the individuals, but for those that are `settled`.

    A learner may `also` read some that no key leads to.
    """
    relations, key = setting.relations, setting.key.relation
    below = reachable([key], lambda name: _children(relations, name))
    linked = reachable([key], lambda name: [*_parents(relations, name), *_children(relations, name)])
    keyless = set(also) - linked
    wanted = {key, *linked, *keyless, *given, *(settled.rows if settled else ())}
    names = [name for name in relations if name in setting.stored and name in wanted]
    known = {
        name: _retyped(row, relations[name], relations)
        for name, row in (settled.rows if settled else {}).items()
        if name in names
    }
    with setting.reading(names):
        dates = {name: _Dates(relations[name], context, given, until) for name in names if name not in known}
    rows: dict[str, RowTime] = dict(known)
    visited = set(known)

    def is_dated(name: str) -> bool:
        if name in dates and name not in visited:  # within a cycle of keys, the one that closes it gives no time
            visited.add(name)
            own = dates[name].best()
            links = () if own else tuple(link for link in relations[name].foreign_keys if gives_time(name, link))
            if not own and not links and (name in below or name in keyless) and name != key:
                own = dates[name].last_resort()
            rows[name] = RowTime(own, links, dates[name].later(own))
        return Timeline(key, rows).is_dated(name)

    def gives_time(name: str, link: ForeignKey) -> bool:
        if not is_dated(link.table):
            return False
        # A customer is not as old as the employee who looks after it.
        timeline = Timeline(key, rows)
        columns = (timeline.time_column(origin) or "" for origin in timeline.origins(link.table))
        return name != key or not all(re.search(rf"\b({JOINING})", name_words(column)) for column in columns)

    for name in (key, *names):
        is_dated(name)
    return Timeline(key, {name: rows[name] for name in names if rows[name] != RowTime()})


def unrewindable(timeline: Timeline) -> list[tuple[str, str]]:
    """List the columns that would tell of the future even while hidden: stamps of the last change, and ranges."""
    found: list[tuple[str, str]] = []
    for name, row in timeline.rows.items():
        found += ((name, one.column) for one in row.later if role(name, one.column) == Role.REWRITTEN)
        found += ((name, one.column) for one in (row.own, *row.later) if one and one.type in (RANGE, ZONED_RANGE))
    return found


def times_clause(timeline: Timeline) -> XmlElement:
    """Write the TIMES that repeat these choices."""
    times = etree.Element("TIMES")
    for name, row in timeline.rows.items():
        if row.own:
            etree.SubElement(times, "TIME", relation=name, column=row.own.column)
        elif row.later:
            etree.SubElement(times, "TIME", relation=name)
    return times


def times_note(timeline: Timeline) -> str:
    """Say in plain words what was chosen."""
    times = []
    for name, row in timeline.rows.items():
        parents = list(dict.fromkeys(link.table for link in row.parents))
        if row.own or parents:
            origin = row.own.column if row.own else f"its {' and '.join(parents)}"
            times.append(f"{name} by {origin}")
    stamps = ((name, one) for name, row in timeline.rows.items() for one in row.later if domain(one.type) == MOMENT)
    hidden = [f"{name}.{one.column}" for name, one in stamps if role(name, one.column) < Role.REWRITTEN]
    later = f" Hidden until they pass: {listed(hidden, 30)}." if hidden else ""
    return f"Rows are dated: {listed(times, 100)}. For other times, give --time.{later}"


class _Dates:
    """A relation's columns of dates, and what their values say of them."""

    def __init__(
        self, relation: RelationSchema, context: Context, given: Mapping[str, str | None], until: datetime | None
    ) -> None:
        self._is_given, self._given = relation.name in given, given.get(relation.name)
        stamps = [Stamp(column, relation.types[column], DAY_END) for column in _dates(relation)]
        texts = _range_candidates(relation, self._given)
        if texts:
            (firsts,) = context.runner.fetch(probes.first_ranges(relation, texts))
            for column, first in ((column, first) for column, first in zip(texts, firsts, strict=True) if first):
                stamps.append(Stamp(column, ZONED_RANGE if re.search(r":\d\d[+-]\d", first) else RANGE, DAY_END))
        if self._given and self._given not in (stamp.column for stamp in stamps):
            dates = listed(stamp.column for stamp in stamps) or "none"
            raise InputError(
                f"{relation.name}.{self._given} holds no dates, so it cannot be a time. Those of {relation.name} are: "
                f"{dates}. To read text as dates, see load --type."
            )
        if exact := [stamp for stamp in stamps if stamp.type != "date"]:
            (answers,) = context.runner.fetch(probes.times_of_day(relation, exact, until).kept())
            timed = [stamp for stamp, has_time in zip(exact, answers, strict=True) if has_time]
            stamps = [replace(stamp, passes=AT) if stamp in timed else stamp for stamp in stamps]
        self._roles = {stamp: role(relation.name, stamp.column) for stamp in stamps}
        rivals = [stamp for stamp in stamps if self._roles[stamp] != Role.BIRTH]
        self._values = dict.fromkeys(rivals, _Values(1, 0, 0))
        is_plain = [one < Role.END for one in self._roles.values() if one < Role.REWRITTEN] == [True]
        if rivals and not is_plain and not self._is_given:
            (rows,) = context.runner.fetch(probes.date_statistics(relation, rivals, until).kept())
            self._values = {stamp: _Values(*row) for stamp, row in zip(rivals, rows, strict=True)}

    def best(self) -> Stamp | None:
        """Choose the date at which a row came to be. Among equals the latest is taken, since it cannot leak."""
        if self._is_given:
            return next((stamp for stamp in self._roles if stamp.column == self._given), None)
        starts = {stamp: values for stamp, values in self._values.items() if self._roles[stamp] < Role.END}
        fullest = max((values.filled for values in starts.values()), default=0)
        starts = {stamp: values for stamp, values in starts.items() if values.filled >= _MOSTLY * fullest}
        # Rows that were all created within days were loaded then.
        widest = max((values.spread for values in starts.values()), default=0)
        starts = {stamp: values for stamp, values in starts.items() if 10 * values.spread >= widest}
        # A time of day says more than the date beside it.
        return min(
            starts, key=lambda one: (self._roles[one], -starts[one].mean - (one.passes == AT), one.column), default=None
        )

    def last_resort(self) -> Stamp | None:
        """Date rows that belong to an individual by their end or last change, rather than see them at all times."""
        if self._is_given:
            return None
        varied = {stamp: values for stamp, values in self._values.items() if values.spread >= 1}
        return min(varied, key=lambda one: (self._roles[one], -varied[one].filled, -varied[one].mean), default=None)

    def later(self, own: Stamp | None) -> tuple[Stamp, ...]:
        return tuple(stamp for stamp in self._roles if stamp != own)


def _retyped(row: RowTime, relation: RelationSchema, relations: Relations) -> RowTime:
    """Fit a model's times to the relation that it is applied to."""
    needed = [(relation.name, row.own.column)] if row.own else []
    for link in row.parents:
        needed += *((relation.name, c) for c in link.columns), *((link.table, c) for c in link.references)
    for name, column in needed:
        kind = relations[name].types.get(column) if name in relations else None
        if not kind or (row.own and domain(kind) != domain(row.own.type)):
            raise InputError(f"The model needs {name}.{column} to date {relation.name}. Use an item of the same shape.")

    def fitted(stamp: Stamp) -> Stamp:
        kind = relation.types[stamp.column]
        if domain(kind) != MOMENT:
            return stamp
        return Stamp(stamp.column, kind, DAY_END if kind == "date" else stamp.passes)

    later = tuple(fitted(stamp) for stamp in row.later if stamp.column in relation.types)
    return RowTime(row.own and fitted(row.own), row.parents, later)


def _dates(relation: RelationSchema) -> list[str]:
    return [column for column, kind in relation.types.items() if domain(kind) == MOMENT]


def _range_candidates(relation: RelationSchema, given: str | None = None) -> list[str]:
    texts = (column for column, kind in relation.types.items() if domain(kind) == TEXT and relation.own)
    return [column for column in texts if column == given or re.search(_RANGE_NAME, name_words(column))]


def _parents(relations: Relations, name: str) -> list[str]:
    return [link.table for link in relations[name].foreign_keys if link.table in relations]


def _children(relations: Relations, name: str) -> list[str]:
    return [other for other in relations if name in _parents(relations, other)]
