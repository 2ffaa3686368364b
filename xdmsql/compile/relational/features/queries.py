"""The queries that give examples their features, one for each path."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap

from xdmsql.compile.placement import looked_up, placed
from xdmsql.compile.relational.features.definitions import (
    CATEGORY,
    COUNT,
    DATE,
    DOWN,
    KEY,
    LAST,
    LATEST,
    MEAN,
    PENDING,
    UP,
    VALUE,
    Cell,
    Feature,
    Hop,
    Nested,
    Path,
    descent_start,
)
from xdmsql.compile.relational.features.row_values import Row, Tables, numbered, one_row_each
from xdmsql.compile.relational.features.running_sums import GroupedTotals, RunningTotals, Totals
from xdmsql.compile.relational.learning.decisions import public_people
from xdmsql.compile.relational.relations import Key, Relations, Source
from xdmsql.compile.relational.time.examples import existing
from xdmsql.compile.relational.time.timeline import Timeline
from xdmsql.steps import Sql, all_of, identifier, joined, sql, subquery

_FEATURES_A_QUERY = 200  # each of which may carry seven columns through the joins
_MOMENT = Sql("$1::timestamp")

Batch = dict[str, Feature]  # by column, all of one path


@dataclass(frozen=True)
class Part:
    """One of the parts into which the owners of rows are dealt, for connections to share the work."""

    number: int = 0
    count: int = 1

    def holds(self, owner: Sql, kind: str) -> list[Sql]:
        """List the conditions for an owner to be in this part."""
        hashed = sql("hashint8({owner})" if kind == "bigint" else "hashtext({owner}::text)", owner=owner)
        if kind not in ("bigint", "text"):  # equal values may have different texts
            hashed = sql("hash_array(ARRAY[{owner}])", owner=owner)
        test = "CASE WHEN (coalesce({hashed}, 0) & 65535) % {count} = {number} THEN true ELSE false END"
        return [sql(test, hashed=hashed, count=self.count, number=self.number)] if self.count > 1 else []


# Given a step's name, the relation whose rows it reads and its query for a part, makes what stands for it in a FROM.
Store = Callable[[str, str, Callable[[Part], Sql]], Sql]


def inline(name: str, relation: str, query: Callable[[Part], Sql]) -> Sql:
    return subquery(query(Part()))


def batches(features: Mapping[str, Feature]) -> Iterator[Batch]:
    """Group features into those that one query computes."""
    alike: dict[object, list[str]] = defaultdict(list)
    for name, feature in features.items():
        alike[feature.path, feature.gates, feature.function == PENDING].append(name)
    for names in alike.values():
        for at in range(0, len(names), _FEATURES_A_QUERY):
            yield {name: features[name] for name in names[at : at + _FEATURES_A_QUERY]}


class FeatureQueries:
    """Writes the features of a table of examples, which has `id`, the key as k0, k1, … and with a timeline `time`."""

    def __init__(
        self,
        tables: Tables,
        examples: Sql,
        last_moment: Sql | None,
        store: Store = inline,
        *,
        is_one_moment: bool = True,
        are_few: bool = False,
    ) -> None:
        """If the examples' individuals `are_few`, the rows of all others are dropped first."""
        self.tables, self.examples = tables, examples
        self._last_moment, self._store = last_moment, store
        self._is_one_moment, self._are_few = is_one_moment, are_few
        self._owners: dict[tuple[Path, tuple[str, ...]], Sql] = {}
        self._nested: dict[tuple[Path, tuple[Nested, ...]], Sql] = {}
        self._time = Sql(", example.time" if tables.timeline else "")

    def query(self, batch: Batch, part: Part) -> Sql:
        """Select `id` and the features. Numbers are float8, and so are dates, as seconds since 1970."""
        first = next(iter(batch.values()))
        if not first.path:
            return self._own(batch, part)
        path, relation = first.path, first.path[-1].table
        kinds, is_whole = self._owner_types(path), partial(self.tables.is_whole, relation)
        row, owner, time = self.rows_of(path, first.gates)
        totals: Totals = GroupedTotals(len(owner), len(path[-1].ties), is_whole, self._last_moment)
        if is_running := time is not None and not self._is_one_moment:
            totals = RunningTotals(len(owner), len(path[-1].ties), is_whole)
        features = {name: _typed(totals.feature(feature), feature) for name, feature in batch.items()}
        values = []
        for value in totals.values:
            is_kept = is_whole(value) or (isinstance(value, Cell) and value.reading in (CATEGORY, KEY))
            values.append(sql("({v})::float8" if is_running and not is_kept else "{v}", v=row.value(value)))
        selected = [*numbered("o", owner), *numbered("v", values)]
        if totals.needs_ties:
            selected += numbered("t", self.ties(row, path[-1]))
        events = Sql("")
        if first.function == PENDING:
            steps = "CROSS JOIN LATERAL (VALUES ({known}, 1), ({passed}, -1)) event (time, step)"
            events, time = sql(steps, known=self._time_of(row, path, ()), passed=time), Sql("event.time")
            selected.append(Sql("event.step"))
        selected += [sql("{time} AS time", time=time)] if time else []
        rows = sql(
            "(\n  SELECT {selected}\n  FROM {joins} {events}\n  WHERE {wanted} OFFSET 0)",
            selected=joined(",\n", selected),
            wanted=all_of([*self._wanted(path, owner, time), *part.holds(owner[0], kinds[0])]),
            joins=row.joined(partial(self._nest, path, True)),
            events=events,
        )
        examples = _restricted(self.owners(path), part.holds(Sql("o0"), kinds[0]))
        return totals.query(features, placed(rows, by=Sql("o0")), placed(examples, by=Sql("o0")))

    def owners(self, path: Path) -> Sql:
        """Give each example's `id` and `time`, and as o0, o1, … the key by which the rows of a path belong to it."""
        anchor, origins = path[: descent_start(path)], path[descent_start(path)].origins
        key, found = self.tables.key, self.examples
        if not anchor and set(origins) <= set(key.columns):
            names = [f"k{key.columns.index(column)}" for column in origins]
        else:
            if (anchor, origins) not in self._owners:
                self._owners[anchor, origins] = self._anchored(anchor, origins)
            found, names = self._owners[anchor, origins], [f"o{place}" for place in range(len(origins))]
        keys = [Sql(f"example.{name}::{kind}") for name, kind in zip(names, self._owner_types(path), strict=True)]
        template = "(SELECT id{time}, {keys} FROM {found} example)"
        return sql(template, time=self._time, keys=joined(", ", numbered("o", keys)), found=found)

    def rows_of(self, path: Path, gates: Sequence[str] = ()) -> tuple[Row, list[Sql], Sql | None]:
        """Open the rows at a path's end, and write their owner, and their time if they have one."""
        row, start = Row(self.tables, path[-1].table), descent_start(path)
        columns = zip(path[start].columns, self._owner_types(path), strict=True)
        owner = [row.stored(_way_back(path, start), column, kind) for column, kind in columns]
        row.moment = self._time_of(row, path, gates)
        return row, owner, row.moment

    def own_row(self) -> Row:
        """Open the individual's own row, which `with_examples` joins with the examples."""
        key = self.tables.key
        row = Row(self.tables, key.relation, Sql("example.time") if self.tables.timeline else None)
        row.rows = one_row_each(self.tables, key.relation, key.columns)
        return row

    def with_examples(self, row: Row, examples: Sql, values: Sequence[Sql]) -> Sql:
        key = self.tables.key
        keys = [row.stored((), column) for column in key.columns]
        by = Sql(f"source.{self.tables.sources[key.relation].columns[key.columns[0]]}")
        return sql(
            "SELECT {values}\nFROM {joins}\nRIGHT JOIN {examples} example ON {match}",
            values=joined(",\n", values),
            joins=row.joined(placed_by=by),
            examples=placed(examples, by=Sql("k0")),
            match=all_of(sql("example.k{n} = {own}", n=n, own=own) for n, own in enumerate(keys)),
        )

    def ties(self, row: Row, hop: Hop) -> list[Sql]:
        types = self.tables.relations[hop.table].types
        return [sql('{v} COLLATE "C"' if types[one] == "text" else "{v}", v=row.stored((), one)) for one in hop.ties]

    def _own(self, batch: Batch, part: Part) -> Sql:
        row, key = self.own_row(), self.tables.key
        values = [
            sql("{value} AS {name}", value=_typed(row.value(feature.value), feature), name=Sql(name))
            for name, feature in batch.items()
            if feature.value
        ]
        kind = self.tables.relations[key.relation].types[key.columns[0]]
        examples = _restricted(self.examples, part.holds(Sql("k0"), kind))
        return self.with_examples(row, examples, [Sql("example.id"), *values])

    def _anchored(self, anchor: Path, origins: Sequence[str]) -> Sql:
        """Find for each example some columns of the one row that a path leads to."""
        latest = next((place + 1 for place, hop in enumerate(anchor) if hop.kind == LATEST), 0)
        path = (*anchor[: latest - 1], replace(anchor[latest - 1], kind=DOWN)) if latest else ()
        cells = (Cell(anchor[latest:], column, KEY) for column in origins)
        batch = {f"o{n}": Feature(path, LAST if latest else VALUE, cell) for n, cell in enumerate(cells)}

        def query(part: Part) -> Sql:
            found = self.query(batch, part)
            if not self.tables.timeline:
                return found
            template = "SELECT found.*, example.time FROM ({found}) found JOIN {examples} example USING (id)"
            return sql(template, found=found, examples=looked_up(self.examples))

        return self._store("owners", path[-1].table if path else self.tables.key.relation, query)

    def _nest(self, path: Path, is_owned: bool, values: Sequence[Nested]) -> Sql:
        """Aggregate the rows that refer to those of a path. Behind a lookup, they belong to no one individual."""
        lookups, hop = values[0].lookups, values[0].hop
        longer, is_owned = (*path, *lookups, hop), is_owned and not lookups
        if (longer, tuple(values)) in self._nested:
            return self._nested[longer, tuple(values)]
        row, kinds = Row(self.tables, hop.table), self.tables.join_types(longer[-2].table, hop)
        parent = [row.stored((), column, kind) for column, kind in zip(hop.columns, kinds, strict=True)]
        inner = list(dict.fromkeys(one.value for one in values if one.value))
        selected = [*numbered("o", parent), *numbered("v", [row.value(value) for value in inner])]
        wanted = []
        if is_owned and self._are_few:
            start = descent_start(longer)
            columns = zip(longer[start].columns, self._owner_types(longer), strict=True)
            wanted += self._wanted(longer, [row.stored(_way_back(longer, start), *pair) for pair in columns], None)
        if self.tables.timeline and len(self.tables.timeline.of(hop.table).parents) > 1:
            above = row.known(_way_back(longer, len(longer) - 2))
            wanted.append(sql("{known} <= {above}", known=row.known(), above=above))
        aggregates = []
        for one in values:
            name = "*" if one.function == COUNT or not one.value else f"v{inner.index(one.value)}"
            kind = "integer" if self.tables.is_whole(longer[-2].table, one) else "float8"
            total = f"sum({name})::float8 / nullif(count({name}), 0)"
            aggregates.append(Sql(total if one.function == MEAN else f"{one.function.lower()}({name})::{kind}"))
        keys = Sql(", ".join(f"o{place}" for place in range(len(parent))))
        joins = row.joined(partial(self._nest, longer, is_owned))

        def query(part: Part) -> Sql:
            rows = sql(
                "(\n  SELECT {selected}\n  FROM {joins}\n  WHERE {wanted} OFFSET 0)",
                selected=joined(",\n", selected),
                joins=joins,
                wanted=all_of([*wanted, *part.holds(parent[0], kinds[0])]),
            )
            return sql(
                "SELECT {keys}, {aggregates}\nFROM {rows} part GROUP BY {keys}",
                keys=keys,
                aggregates=joined(", ", numbered("n", aggregates)),
                rows=placed(rows, by=Sql("o0")),
            )

        return self._nested.setdefault((longer, tuple(values)), self._store("nested", hop.table, query))

    def _wanted(self, path: Path, owner: Sequence[Sql], time: Sql | None) -> list[Sql]:
        """List the conditions for a row to be one that some example may see."""
        wanted = [sql("{time} <= {last}", time=time, last=self._last_moment)] if time else []
        if self._are_few:
            names = Sql(", ".join(f"o{place}" for place in range(len(owner))))
            among = "({owner}) IN (SELECT {names} FROM {owners} example)"
            wanted.append(sql(among, owner=joined(", ", owner), names=names, owners=looked_up(self.owners(path))))
        return wanted

    def _time_of(self, row: Row, path: Path, gates: Sequence[str]) -> Sql | None:
        """Write when a row counts: once it and those on its path are known, and its gates have passed."""
        if not (timeline := self.tables.timeline):
            return None
        times = [row.known(_way_back(path, place)) for place in range(descent_start(path), len(path))]
        passed = (timeline.passed(row.relation, gate, row.stored((), gate)) for gate in gates)
        times += (sql("coalesce({passed}, 'infinity')", passed=one) for one in passed)
        if len(different := [time for time in dict.fromkeys(times) if time]) > 1:
            return sql("greatest({times})", times=joined(", ", different))
        return different[0] if different else None

    def _owner_types(self, path: Path) -> list[str]:
        start = descent_start(path)
        return self.tables.join_types(path[start - 1].table if start else self.tables.key.relation, path[start])


def with_features(examples: Sql, tables: Sequence[Sql]) -> Sql:
    """Write the FROM that joins examples with the tables of their features."""
    joins = (sql("JOIN {table} features{n} USING (id)", table=table, n=n) for n, table in enumerate(tables))
    return joined("\n", [sql("{examples} example", examples=examples), *joins])


def shown(column: str, feature: Feature) -> Sql:
    """Write a feature's column as users see it."""
    return Sql(f"to_timestamp({column}) AT TIME ZONE 'UTC'" if feature.reading == DATE else column)


def standalone(tables: Tables, definitions: Sequence[str]) -> Callable[[Mapping[str, Feature]], Sql]:
    """Give a writer of one query for each individual's key and some features. With a timeline, $1 is the moment."""
    key = tables.key
    people = public_people(key, tables.relations, tables.sources)
    if tables.timeline:
        present = existing(tables.timeline, key, tables.relations, tables.sources, _MOMENT)
        people = sql("(SELECT *, {moment} AS time FROM (\n  {present}\n) individual)", moment=_MOMENT, present=present)
    return partial(_standalone, tables, definitions, people)


def _standalone(tables: Tables, definitions: Sequence[str], people: Sql, features: Mapping[str, Feature]) -> Sql:
    key = tables.key
    queries = FeatureQueries(tables, Sql("example"), _MOMENT)
    places = {f"f{place}": feature for place, feature in enumerate(features.values())}
    columns = [*(Sql(f"k{place}") for place in range(len(key.columns))), *starmap(shown, places.items())]
    names = map(identifier, [*key.columns, *features])
    parts = [sql("(\n  {query}\n)", query=queries.query(batch, Part())) for batch in batches(places)]
    return sql(
        """
        WITH {definitions}example AS MATERIALIZED (
          SELECT row_number() OVER () AS id, * FROM {people} individual)
        SELECT {columns}
        FROM {joins}
        """,
        definitions=Sql("".join(f"{one},\n" for one in definitions)),
        people=people,
        columns=joined(", ", (sql("{value} AS {name}", value=v, name=n) for v, n in zip(columns, names, strict=True))),
        joins=with_features(Sql("example"), parts),
    )


def columns_read(
    features: Sequence[Feature], key: Key, relations: Relations, timeline: Timeline | None
) -> dict[str, list[str]]:
    """List the columns of each relation that some features read, by writing their SQL and noting what it asks for."""
    sources = {name: Source("", defaultdict(str)) for name in relations}
    queries = FeatureQueries(Tables(key, relations, sources, timeline), Sql("example"), Sql("moment"))
    for batch in batches({f"f{number}": feature for number, feature in enumerate(features)}):
        queries.query(batch, Part())
    return {name: list(source.columns) for name, source in sources.items() if source.columns}


def _way_back(path: Path, place: int) -> Path:
    """Give the lookups that lead from the rows at a path's end to those that its hop at a place reaches."""
    steps = reversed(range(place + 1, len(path)))
    return tuple(Hop(UP, path[step - 1].table, path[step].origins, path[step].columns) for step in steps)


def _restricted(examples: Sql, conditions: Sequence[Sql]) -> Sql:
    template = "(SELECT * FROM {examples} example WHERE {conditions})" if conditions else "{examples}"
    return sql(template, examples=examples, conditions=all_of(conditions))


def _typed(value: Sql, feature: Feature) -> Sql:
    is_key = isinstance(feature.value, Cell) and feature.value.reading == KEY
    return value if is_key or feature.reading == CATEGORY else sql("({value})::float8", value=value)
