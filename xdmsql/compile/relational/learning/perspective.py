"""The stored relations as a learner or a model sees them: with derived columns, and as they were at each moment.

A relation that changes with time gets the moment as the hidden column EXAMPLE, which every atom, mode and background
rule passes along. So each moment is an interpretation of its own, and no search needs to know about time.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from xdmsql.compile.relational.derived_columns import DerivedColumn
from xdmsql.compile.relational.features.definitions import Feature
from xdmsql.compile.relational.learning.demand_routes import Hop, Route, own_route
from xdmsql.compile.relational.learning.feature_relation import FEATURES
from xdmsql.compile.relational.relations import MOMENT, Key, Relations, RelationSchema, Source, domain
from xdmsql.compile.relational.time.timeline import KNOWN, Timeline
from xdmsql.schema.layout import EXAMPLE
from xdmsql.steps import HASH_JOINS, Sql, Step, sql

MOMENT_TYPE = "timestamp"
MOMENT_PARAMETER = Sql("$1::timestamp")  # of an exported query

_MOMENT, _IS_FIRST = "xdm_moment", "xdm_is_first"


@dataclass(frozen=True)
class Perspective:
    timeline: Timeline | None = None
    derived: Mapping[str, Mapping[str, DerivedColumn]] = field(default_factory=dict)  # by relation and name
    features: Mapping[str, Feature] = field(default_factory=dict)  # the columns of the relation FEATURES

    def __bool__(self) -> bool:
        return bool(self.timeline or self.derived)

    def key(self, key: Key) -> Key:
        return Key(key.relation, (*key.columns, EXAMPLE)) if self.timeline else key

    def schema(self, relation: RelationSchema) -> RelationSchema:
        """Add the derived columns to a stored relation, and the moment if it has any time or date."""
        types = relation.types | {name: one.type for name, one in self.derived.get(relation.name, {}).items()}
        if timeline := self.timeline:
            has_dates = MOMENT in map(domain, relation.types.values())
            if has_dates or timeline.is_dated(relation.name) or relation.name == timeline.key:
                types[EXAMPLE] = MOMENT_TYPE
        return replace(relation, types=types)

    def only(self, used: Iterable[tuple[str, str]]) -> "Perspective":
        """Keep the derived columns and features that are used, each given with its relation."""
        derived, features = dict[str, dict[str, DerivedColumn]](), {}
        for relation, name in used:
            if relation == FEATURES and name in self.features:
                features[name] = self.features[name]
            if name in self.derived.get(relation, ()):
                derived.setdefault(relation, {})[name] = self.derived[relation][name]
        return replace(self, derived=derived, features=features)

    def stored_columns(self, relation: str, columns: Iterable[str]) -> list[str]:
        """List the stored columns that some columns are made of."""
        derived = self.derived.get(relation, {})
        parts = (derived[column].columns if column in derived else (column,) for column in columns)
        return [column for own in parts for column in own if not (self.timeline and column == EXAMPLE)]


AS_STORED = Perspective()


@dataclass(frozen=True)
class Views:
    """Writes the relations of a perspective, from the stored ones."""

    perspective: Perspective
    key: Key  # of the perspective, as are the relations
    relations: Relations
    sources: Mapping[str, Source]  # of the stored relations, and of the predicates that routes pass through
    examples: Sql  # rows with `time`, and k0, k1, … if a route starts from the key

    def moves(self, relation: str) -> bool:
        """Tell whether a stored relation differs from one moment to the next."""
        return bool(self.perspective.timeline) and EXAMPLE in self.relations[relation].types

    def whole(self, relation: str) -> Source:
        """Give all of a relation's rows, for each moment at which they were known."""
        return self.along(relation, [(Hop(relation),)])

    def along(self, relation: str, routes: Sequence[Route]) -> Source:
        """Give the rows of a relation that some routes need, once for each moment at which they do."""
        stored, types = self.sources[relation], self.relations[relation].types
        derived = self.perspective.derived.get(relation, {})
        if not (derived or self.moves(relation)):
            return stored
        values = {column: f"source.{held}" for column, held in stored.columns.items()}
        rows = [f"{stored.table} source"]
        if (timeline := self.perspective.timeline) and self.moves(relation):
            moment = Sql(f"needed.{_MOMENT}")
            values = {c: timeline.seen(relation, c, Sql(value), moment).code for c, value in values.items()}
            values[EXAMPLE] = moment.code
            rows = [self._reached(route, routes[:at]) for at, route in enumerate(routes)]
        for name, one in derived.items():
            if values.keys() >= set(one.columns):
                values[name] = one.code(values, types) + (' COLLATE "C"' if one.type == "text" else "")
        names = {column: f"c{number}" for number, column in enumerate(values, 1)}
        outputs = ", ".join(f"{values[column]} AS {name}" for column, name in names.items())
        return Source(f"({' UNION ALL '.join(f'SELECT {outputs} FROM {own}' for own in rows)})", names)

    def in_public(self, relation: str) -> Source:
        """Give a relation as an export reads it, where all examples have one moment."""
        own = [own_route(self.key)] if relation == self.key.relation else []
        return self.along(relation, [*own, (Hop(relation),)])

    def size(self, route: Route, most: int) -> Sql:
        """Count the rows that a route reaches, but stop when they pass `most`."""
        template = "SELECT count(*) FROM (SELECT FROM {rows} LIMIT {most}) reached"
        return sql(template, rows=Sql(self._reached(route)), most=most + 1)

    def _reached(self, route: Route, without: Sequence[Route] = ()) -> str:
        """Write FROM and WHERE for the rows `source` that a route reaches and others do not, each as `needed`."""
        source = self._dated(route[-1].relation)
        text = f"{source.table} source, {self._needed(route)} needed WHERE {self._matches(route, 'needed')}"
        for other in without:
            same = f"other.{_MOMENT} = needed.{_MOMENT} AND {self._matches(other, 'other')}"
            text += f" AND NOT EXISTS (SELECT FROM {self._needed(other)} other WHERE {same})"
        return text

    def _needed(self, route: Route) -> str:
        """Write the values that a route's last hop joins, with each moment at which it does."""
        *before, hop = route
        if before:
            held = self.sources[before[-1].relation].columns
            values = [f"needed.{_MOMENT}", *(f"source.{held[column]}" for _, column in hop.links)]
            rows = self._reached(tuple(before))
        else:
            values = ["time", *(f"k{self.key.columns.index(column)}" for _, column in hop.links)]
            rows = f"{self.examples.code} example"
        names = [_MOMENT, *(f"v{number}" for number in range(len(hop.links)))]
        outputs = (f"{value} AS {name}" for value, name in zip(values, names, strict=True))
        return f"(SELECT DISTINCT {', '.join(outputs)} FROM {rows})"

    def _matches(self, route: Route, alias: str) -> str:
        held = self._dated(route[-1].relation).columns
        conditions = [f"source.{held[column]} = {alias}.v{at}" for at, (column, _) in enumerate(route[-1].links)]
        if EXAMPLE in held:
            conditions.append(f"source.{held[EXAMPLE]} = {alias}.{_MOMENT}")
        elif KNOWN in held:
            known = f"source.{held[KNOWN]} <= {alias}.{_MOMENT}"
            if route != own_route(self.key):
                conditions.append(known)
            elif _IS_FIRST in held:
                conditions.append(f"({known} OR source.{_IS_FIRST})")
        return " AND ".join(conditions) or "true"

    def _dated(self, relation: str) -> Source:
        timeline = self.perspective.timeline
        source = timeline.dated(relation, self.sources) if timeline else self.sources[relation]
        own, primary_key = [c for c in self.key.columns if c != EXAMPLE], self.relations[relation].primary_key
        if relation != self.key.relation or KNOWN not in source.columns or set(primary_key or [""]) <= set(own):
            return source
        # Of an individual that is several rows, only the first is its own whatever the moment.
        first = f"min({KNOWN}) OVER (PARTITION BY {', '.join(f'own.{source.columns[c]}' for c in own)})"
        table = f"(SELECT *, {KNOWN} IS NOT DISTINCT FROM {first} AS {_IS_FIRST} FROM {source.table} own)"
        return Source(table, {**source.columns, _IS_FIRST: _IS_FIRST})


def copied(source: Source) -> Step:
    return Step("relation_as_seen", "SELECT * FROM {rows} seen", rows=Sql(source.table)).with_settings(**HASH_JOINS)


def with_moment_key(examples: Sql, key: Key) -> Sql:
    """Give rows that have a `time` the moment as the last of their key's values k0, k1, …"""
    moment = Sql(f"k{len(key.columns) - 1}")
    return sql("(SELECT *, time AS {moment} FROM {examples} example)", moment=moment, examples=examples)


def people(examples: Sql, key: Key) -> Step:
    """Make each example an individual of the coverage engine, in the order of their ids."""
    return Step(
        "individuals",
        "SELECT id::integer - 1 AS individual, {names} FROM {examples} example ORDER BY id",
        names=Sql(", ".join(f"k{number}" for number in range(len(key.columns)))),
        examples=with_moment_key(examples, key),
    )


def at_given_moment(individuals: Sql) -> Sql:
    """Select some individuals at the moment that is a query's parameter."""
    return sql("SELECT *, {moment} AS time FROM ({keys}) individual", moment=MOMENT_PARAMETER, keys=individuals)


def last_moment(examples: Sql) -> Sql:
    return sql("(SELECT max(time) AS time FROM {examples} example)", examples=examples)
