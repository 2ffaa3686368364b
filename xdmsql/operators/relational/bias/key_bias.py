"""A bias made from a schema's keys, written as modes that users can edit."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xdmsql.compile.relational.relations import MOMENT, NUMBER, TEXT, Key, Relations, RelationSchema, Source, domain
from xdmsql.language.prolog import written_symbol
from xdmsql.operators.relational.column_profile import Column, Profile
from xdmsql.schema.layout import EXAMPLE, INTEGER_TYPES, ForeignKey
from xdmsql.schema.names import sql_name, unused

MAX_CONDITIONS = 2
MAX_LITERALS = 10

MAX_HOPS = 7
FEW_VALUES = 100  # that all become constants; of more, the best do

# A detour is a path to a table that a shorter one reaches.
_MOST_DETOUR_HOPS = 4
_MOST_DETOURS = 40
_MOST_LEARNED_DETOURS = 100  # a learner tries its tests one at a time, where a miner combines them
_MOST_PATHS = 1000
_FEW_NUMBERS = 8
_NAME = re.compile(r"(?i)name$|title$|description$|label$")
_CODE = re.compile(r"(?i)code$|[a-z]_?ref$|(^|_)(sku|isbn|ean|slug|uuid)$")
_NEARLY_ALL = 0.9  # of a table's rows, that a name must tell apart
_LONGEST_TYPE = 48  # bytes, so that a number after it is not cut off when the mode is read


@dataclass
class _Place:
    """A table at the end of one path from the individual. Each has types of its own, so no search goes in circles."""

    relation: RelationSchema
    handle: dict[str, str]  # the columns by which a mode refers to its rows, with their types
    path: tuple[tuple[str, ForeignKey], ...]  # the foreign keys that lead here, each with its table
    entry: dict[str, str]  # the columns that the last of them joins, with their types
    is_shared: bool = False  # whether one row may belong to several individuals
    exposed: dict[str, str] = field(default_factory=dict)


class _Hop(NamedTuple):
    """A foreign key of `child`, followed from a place: up to the table that it refers to, or down to the child."""

    place: _Place
    child: RelationSchema
    key: ForeignKey
    is_up: bool

    @property
    def table(self) -> str:
        return self.key.table if self.is_up else self.child.name


class KeyBias:
    """Follows the foreign keys from the individual, and writes modes for the joins and for the columns on the way."""

    def __init__(self, relations: Relations, key: Key, key_types: Sequence[str], *, learning: bool = False) -> None:
        self._links: list[str] = []
        self._learning = learning
        self._relations = relations
        self._types = set(key_types)
        self.cut_short: set[str] = set()  # the tables to which some paths were left out
        self.without_constants: set[Column] = set()  # the numbers that may be codes, and are not tried one by one
        self._referring: dict[str, list[tuple[RelationSchema, ForeignKey]]] = defaultdict(list)
        for child in relations.values():
            for foreign in child.foreign_keys:
                self._referring[foreign.table].append((child, foreign))
        handle = dict(zip(key.columns, key_types, strict=True))
        self._places = [_Place(relations[key.relation], handle, (), handle)]
        self._follow_keys()

    @property
    def relations(self) -> set[str]:
        return {place.relation.name for place in self._places}

    def testable_columns(self, sources: Mapping[str, Source], derived: Collection[str]) -> list[Column]:
        """List the columns that may get constants or thresholds. Of keys, only text may, which can be a name."""
        columns = []
        for name in sorted({*self.relations, *derived}):
            relation, keys = self._relations[name], _key_columns(self._relations[name])
            names = {column for column in keys if domain(relation.types[column]) == TEXT} - {EXAMPLE}
            left_out = relation.ignored | (keys - names if relation.own else keys)
            if not any(place.relation is relation and not names <= place.entry.keys() for place in self._places):
                left_out |= keys
            columns += [(name, column) for column in sources[name].columns if column not in left_out]
        return columns

    def modes(
        self,
        profile: Profile,
        sources: Mapping[str, Source],
        derived: Mapping[str, Mapping[str, tuple[str, str]]],
        private: Collection[Column],
    ) -> list[str]:
        """Write the modes, with no constants from `private` columns.

        `derived` has, for each background predicate, the table and column that each argument's values come from.
        """
        counts: dict[str, dict[str, int]] = defaultdict(dict)
        columns = (column for column in self.testable_columns(sources, derived) if column not in private)
        for (name, column), values in profile.different_values(columns).items():
            counts[name][column] = values
        modes = list(self._links)
        for place in self._places:
            relation, rows = place.relation, profile.sizes[place.relation.name]
            own = {
                column: values
                for column, values in counts[relation.name].items()
                if self._is_open(place, column, counts, profile.sizes)
            }
            conditions = self._conditions(relation, own, rows, is_shared=place.is_shared)
            codes = [c for c, values in own.items() if relation.types[c] in INTEGER_TYPES and 2 < values < rows]
            keys = (c for c in _key_columns(relation) - relation.ignored if domain(relation.types[c]) == NUMBER)
            codes += (column for column in keys if self._is_open(place, column, counts, profile.sizes))
            self.without_constants.update((relation.name, c) for c in codes if (c, "#") not in conditions)
            for column, test in conditions:
                inputs = _inputs(place.entry if column in place.handle else place.handle)
                modes.append(mode_text(relation, inputs | {column: test}))
            for name, origins in derived.items():
                tests = self._conditions(self._relations[name], counts[name], profile.sizes[name], is_shared=True)
                modes += self._background_modes(place, self._relations[name], origins, tests)
        return list(dict.fromkeys(modes))

    def _is_open(
        self, place: _Place, column: str, counts: Mapping[str, Mapping[str, int]], sizes: Mapping[str, int]
    ) -> bool:
        """Tell whether a column is tested at a place.

        A key is tested only where it names what several rows share, and nothing else does.
        """
        relation = place.relation
        if column not in _key_columns(relation):
            return column not in place.handle
        if column in place.entry or relation.primary_key == (column,):
            return False
        for table in (key.table for key in relation.foreign_keys if column in key.columns):
            target = self._relations.get(table)
            plain = counts[table].keys() - _key_columns(target) if target else ()
            has_label = target and any(_is_label(target, c, counts[table][c], sizes[table]) for c in plain)
            if has_label or table == self._places[0].relation.name:
                return False
        return True

    def _background_modes(
        self,
        place: _Place,
        predicate: RelationSchema,
        origins: Mapping[str, tuple[str, str]],
        tests: Sequence[tuple[str, str]],
    ) -> Iterator[str]:
        own = {root_column(self._relations, place.relation.name, column): kind for column, kind in place.handle.items()}
        for column in (column for column, origin in origins.items() if origin in own):
            given = {column: f"+{own[origins[column]]}"}
            yield mode_text(predicate, given)
            identifying = {c for c, (table, name) in origins.items() if name in self._relations[table].primary_key}
            for other, test in tests:
                if other != column and other not in identifying:
                    yield mode_text(predicate, given | {other: test})

    def _follow_keys(self) -> None:
        """Take every shortest path to each table, and all the detours of each length while there is room for them."""
        level, room = list(self._places), _MOST_LEARNED_DETOURS if self._learning else _MOST_DETOURS
        for length in range(1, MAX_HOPS + 1):
            hops, reached = [hop for place in level for hop in self._hops(place)], self.relations
            detours = [hop.table for hop in hops if hop.table in reached]
            room -= len(detours)
            if length > _MOST_DETOUR_HOPS or (room < 0 and length > 1):
                self.cut_short.update(detours if length <= _MOST_DETOUR_HOPS else ())
                hops = [hop for hop in hops if hop.table not in reached]
            if len(self._places) + len(hops) > _MOST_PATHS:
                self.cut_short.update(table for table, paths in Counter(hop.table for hop in hops).items() if paths > 1)
                hops = list({hop.table: hop for hop in reversed(hops)}.values())[::-1]
            level = list(map(self._place_after, hops))
            self._places += level

    def _hops(self, place: _Place) -> Iterator[_Hop]:
        own = place.relation
        for key in own.foreign_keys:
            if self._may_follow(place, own, key) and not (self._learning and self._leads_home(place, key)):
                yield _Hop(place, own, key, is_up=True)
        for child, key in self._referring[own.name]:
            if self._may_follow(place, child, key):
                yield _Hop(place, child, key, is_up=False)

    def _place_after(self, hop: _Hop) -> _Place:
        place, child, key, is_up = hop
        path = (*place.path, (child.name, key))
        if is_up:
            handle = dict(zip(key.references, self._expose(place, key.columns, key.table), strict=True))
            return _Place(self._relations[key.table], handle, path, handle, is_shared=True)
        joining = dict(zip(key.columns, self._expose(place, key.references, place.relation.name), strict=True))
        identity = [column for column in child.primary_key if column not in child.ignored]
        new = {c: self._new_type(child.name, c, len(identity) == 1) for c in identity if c not in joining}
        self._links.append(mode_text(child, _inputs(joining) | {column: f"-{kind}" for column, kind in new.items()}))
        handle = {column: (joining | new)[column] for column in identity} or joining
        return _Place(child, handle, path, joining, place.is_shared)

    def _may_follow(self, place: _Place, child: RelationSchema, key: ForeignKey) -> bool:
        if key.table not in self._relations or (child.name, key) in place.path:
            return False
        return child.ignored.isdisjoint(key.columns) and self._relations[key.table].ignored.isdisjoint(key.references)

    def _leads_home(self, place: _Place, key: ForeignKey) -> bool:
        """Tell whether a key leads back to the individual, which each table on the way names as its one owner."""
        home = self._places[0].relation.name
        owners = ([one.table for one in self._relations[name].foreign_keys].count(home) for name, _ in place.path)
        return key.table == home != place.relation.name and all(number == 1 for number in owners)

    def _expose(self, place: _Place, columns: Sequence[str], about: str) -> list[str]:
        """Give the types of some of a place's columns, after adding the mode that gives them values."""
        if missing := [column for column in columns if column not in place.handle | place.exposed]:
            place.exposed |= {column: self._new_type(about, column, len(columns) == 1) for column in missing}
            outputs = {column: f"-{place.exposed[column]}" for column in missing}
            self._links.append(mode_text(place.relation, _inputs(place.handle) | outputs))
        return [(place.handle | place.exposed)[column] for column in columns]

    def _new_type(self, relation: str, column: str, alone: bool) -> str:
        name = sql_name(relation if alone else f"{relation}_{column}")[:_LONGEST_TYPE]
        kind = unused(name if name.isascii() and name[:1].isalpha() else "row", self._types)
        self._types.add(kind)
        return kind

    def _conditions(
        self, relation: RelationSchema, counts: Mapping[str, int], rows: int, *, is_shared: bool
    ) -> list[tuple[str, str]]:
        """Choose constants for text and for numbers with few values, and thresholds for other numbers and dates."""
        conditions, has_label = list[tuple[str, str]](), False
        has_name = any(_NAME.search(c) and _is_label(relation, c, values, rows) for c, values in counts.items())
        for column, values in counts.items():
            kind = domain(relation.types[column])
            if has_name and is_shared and kind == TEXT and values == rows and _CODE.search(column):
                continue  # people know a thing by its name
            if kind == TEXT and values == rows > FEW_VALUES:
                if has_label or not is_shared:  # then no two individuals have the same value
                    continue
                has_label = True
                conditions.append((column, "#"))
            elif self._learning:
                conditions += ((column, test) for test in learned_tests(relation, column, values, rows))
            elif kind == MOMENT or (kind == NUMBER and values > _FEW_NUMBERS):
                conditions += [(column, ">= #"), (column, "< #")]
            elif values and not (values == rows and has_label):  # one name for a row is enough
                has_label |= values == rows
                conditions.append((column, "#"))
        return conditions


def _is_label(relation: RelationSchema, column: str, values: int, rows: int) -> bool:
    """Tell whether a text tells a table's rows apart. One that is called a name may repeat a little."""
    return relation.types[column] == "text" and values >= rows * (_NEARLY_ALL if _NAME.search(column) else 1)


def learned_tests(relation: RelationSchema, column: str, values: int, rows: int) -> list[str]:
    """Choose a column's tests for a learner. A whole number may be a code or an amount, so it gets both kinds."""
    kind = relation.types[column]
    if values < 2:  # a flag, if the other rows have no value
        return ["#"] if values and column not in relation.full else []
    if domain(kind) == TEXT:
        return ["#"]
    may_be_code = kind in INTEGER_TYPES and 2 < values < rows and values <= FEW_VALUES
    return [">= #", "< #", "#"] if may_be_code else [">= #", "< #"]


def _key_columns(relation: RelationSchema) -> set[str]:
    return {*relation.primary_key, *(column for key in relation.foreign_keys for column in key.columns)}


def root_column(relations: Relations, relation: str, column: str) -> tuple[str, str]:
    """Follow a column's foreign keys to the table and column that it refers to in the end."""
    seen = set()
    while (relation, column) not in seen:
        seen.add((relation, column))
        for key in relations[relation].foreign_keys:
            if column in key.columns and key.table in relations:
                relation, column = key.table, key.references[key.columns.index(column)]
                break
    return relation, column


def _inputs(types: Mapping[str, str]) -> dict[str, str]:
    return {column: f"+{kind}" for column, kind in types.items()}


def mode_text(relation: RelationSchema, arguments: Mapping[str, str]) -> str:
    written = (f"{written_symbol(column)}: {arguments[column]}" for column in relation.types if column in arguments)
    return f"{written_symbol(relation.name)}({', '.join(written)})"
