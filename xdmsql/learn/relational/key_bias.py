"""A bias made from a schema's keys, written as modes that users can edit."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from xdmsql.compile.relational.relations import MOMENT, NUMBER, TEXT, Key, Relations, RelationSchema, Source, domain
from xdmsql.language.prolog import written_symbol
from xdmsql.learn.relational.profile import Profile
from xdmsql.schema.layout import INTEGER_TYPES, ForeignKey
from xdmsql.schema.names import sql_name, unused

MAX_CONDITIONS = 2
MAX_LITERALS = 10

_MOST_HOPS = 4
_MOST_PATHS = 40
_FEW_VALUES = 100
_FEW_NUMBERS = 8


@dataclass
class _Place:
    """A table at the end of one path from the individual. Each has types of its own, so no search goes in circles."""

    relation: RelationSchema
    handle: dict[str, str]  # the columns by which a mode refers to its rows, with their types
    path: tuple[tuple[str, ForeignKey], ...]  # the foreign keys that lead here, each with its table
    exposed: dict[str, str] = field(default_factory=dict)


class KeyBias:
    def __init__(self, relations: Relations, key: Key, key_types: Sequence[str], *, learning: bool = False) -> None:
        self.links: list[str] = []
        self._learning = learning
        self._relations = relations
        self._types = set(key_types)
        self._places = [_Place(relations[key.relation], dict(zip(key.columns, key_types, strict=True)), ())]
        waiting = deque(self._places)
        while waiting:
            for place in self._next_places(waiting.popleft()):
                self._places.append(place)
                waiting.append(place)

    @property
    def relations(self) -> set[str]:
        return {place.relation.name for place in self._places}

    def modes(
        self, profile: Profile, sources: Mapping[str, Source], derived: Mapping[str, Mapping[str, tuple[str, str]]]
    ) -> list[str]:
        """`derived` has, for each background predicate, the table and column that each argument's values come from."""
        columns = {name: self._plain_columns(name, sources[name]) for name in sorted({*self.relations, *derived})}
        counts = profile.different_values((name, column) for name, own in columns.items() for column in own)
        conditions = {
            name: self._conditions(self._relations[name], {c: counts[name, c] for c in own}, profile.sizes[name])
            for name, own in columns.items()
        }
        modes = list(self.links)
        for place in self._places:
            tests = conditions[place.relation.name]
            modes += (
                mode_text(place.relation, _inputs(place.handle) | {column: test})
                for column, test in tests
                if column not in place.handle
            )
            for name, origins in derived.items():
                modes += self._background_modes(place, self._relations[name], origins, conditions[name])
        return list(dict.fromkeys(modes))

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
            yield from (
                mode_text(predicate, given | {other: test})
                for other, test in tests
                if other not in {column, *identifying}
            )

    def _next_places(self, place: _Place) -> Iterator[_Place]:
        own = place.relation
        for key in own.foreign_keys:
            if self._may_follow(place, own, key) and not (self._learning and self._leads_home(place, key)):
                target = self._relations[key.table]
                types = self._expose(place, key.columns, target.name)
                yield _Place(target, dict(zip(key.references, types, strict=True)), (*place.path, (own.name, key)))
        for child in self._relations.values():
            for key in (key for key in child.foreign_keys if key.table == own.name):
                if self._may_follow(place, child, key):
                    joining = dict(zip(key.columns, self._expose(place, key.references, own.name), strict=True))
                    identity = [column for column in child.primary_key if column not in child.ignored]
                    new = {c: self._new_type(child.name, c, len(identity) == 1) for c in identity if c not in joining}
                    self.links.append(
                        mode_text(child, _inputs(joining) | {column: f"-{kind}" for column, kind in new.items()})
                    )
                    handle = {column: (joining | new)[column] for column in identity} or joining
                    yield _Place(child, handle, (*place.path, (child.name, key)))

    def _may_follow(self, place: _Place, child: RelationSchema, key: ForeignKey) -> bool:
        too_far = len(place.path) >= _MOST_HOPS or len(self._places) >= _MOST_PATHS
        if too_far or key.table not in self._relations or (child.name, key) in place.path:
            return False
        return child.ignored.isdisjoint(key.columns) and self._relations[key.table].ignored.isdisjoint(key.references)

    def _leads_home(self, place: _Place, key: ForeignKey) -> bool:
        """Whether each table on the way names its one owner, as a molecule's atoms and bonds do."""
        home = self._places[0].relation.name
        owners = ([one.table for one in self._relations[name].foreign_keys].count(home) for name, _ in place.path)
        return key.table == home != place.relation.name and all(number == 1 for number in owners)

    def _expose(self, place: _Place, columns: Sequence[str], about: str) -> list[str]:
        """The types of some of a place's columns, after adding the mode that gives them values."""
        if missing := [column for column in columns if column not in place.handle | place.exposed]:
            place.exposed |= {column: self._new_type(about, column, len(columns) == 1) for column in missing}
            self.links.append(
                mode_text(place.relation, _inputs(place.handle) | {c: f"-{place.exposed[c]}" for c in missing})
            )
        return [(place.handle | place.exposed)[column] for column in columns]

    def _new_type(self, relation: str, column: str, alone: bool) -> str:
        name = sql_name(relation if alone else f"{relation}_{column}")
        kind = unused(name if name.isascii() and name[:1].isalpha() else "row", self._types)
        self._types.add(kind)
        return kind

    def _plain_columns(self, name: str, source: Source) -> list[str]:
        relation = self._relations[name]
        keys = {*relation.primary_key, *(column for key in relation.foreign_keys for column in key.columns)}
        return [column for column in source.columns if column not in keys and column not in relation.ignored]

    def _conditions(self, relation: RelationSchema, counts: Mapping[str, int], rows: int) -> list[tuple[str, str]]:
        """Constants from columns with few values, and thresholds on other numbers and dates."""
        conditions, has_label = list[tuple[str, str]](), False
        for column, values in counts.items():
            kind = domain(relation.types[column])
            if self._learning:
                conditions += ((column, test) for test in learned_tests(relation.types[column], values, rows))
            elif kind == MOMENT or (kind == NUMBER and values > _FEW_NUMBERS):
                conditions += [(column, ">= #"), (column, "< #")]
            elif 0 < values <= _FEW_VALUES and not (values == rows and has_label):  # one name for a row is enough
                has_label |= values == rows
                conditions.append((column, "#"))
        return conditions


def learned_tests(kind: str, values: int, rows: int) -> list[str]:
    """A learner picks among tests itself. A whole number may be a code or an amount, so it gets both kinds."""
    may_be_code = domain(kind) == TEXT or kind in INTEGER_TYPES
    tests = ["#"] if may_be_code and 1 < values <= _FEW_VALUES else []
    return [">= #", "< #", *tests * (2 < values < rows)] if domain(kind) != TEXT and values > 1 else tests


def root_column(relations: Relations, relation: str, column: str) -> tuple[str, str]:
    """The column that a column refers to in the end."""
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
