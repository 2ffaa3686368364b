"""A bias made from the types of columns, for targets that relate several objects, and for facts without keys.

Unlike the bias from keys, it gives all columns about one kind of object one type, so that a clause can close a cycle.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from xdmsql.compile.relational.learning import column_overlaps
from xdmsql.compile.relational.relations import TEXT, RelationSchema, domain
from xdmsql.errors import LimitError
from xdmsql.operators.relational.bias.key_bias import learned_tests, mode_text, root_column
from xdmsql.operators.relational.column_profile import Column
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.postgres.runner import Runner
from xdmsql.schema.graph_closure import reachable
from xdmsql.schema.layout import EXAMPLE, INTEGER_TYPES
from xdmsql.schema.names import sql_name, unused

MAX_LITERALS = 5  # since its joins can go on without end

_MOST_LOOSE_COLUMNS = 1000  # each two of them are compared
_SHARED = 0.2  # of the smaller column's values, for two columns to be about the same things
_FEW_VALUES = 20  # that a property has, and a kind of object has not


class ColumnTypes:
    """The groups of columns that are about the same objects, by their foreign keys or else by their values."""

    def __init__(self, runner: Runner, engine: CoverageEngine, origins: Mapping[Column, Column]) -> None:
        """Link the columns. `origins` has the stored column behind each argument of a background predicate."""
        relations, sources, profile = engine.relations, engine.sources, engine.profile
        self._relations = relations
        columns = ((name, column) for name, source in sources.items() for column in source.columns if column != EXAMPLE)
        counts = profile.different_values(columns)
        self._counts = {column: (values, profile.sizes[column[0]]) for column, values in counts.items()}
        self._links: dict[Column, set[Column]] = defaultdict(set)
        for column in self._counts:
            self.link(column, origins.get(column) or root_column(relations, *column))
        loose = [column for column in self._counts if column not in origins and self._may_be_linked(column)]
        if len(loose) > _MOST_LOOSE_COLUMNS:
            raise LimitError(
                f"Finding the types of {len(loose):,} columns without keys passes the limit of "
                f"{_MOST_LOOSE_COLUMNS:,}. Declare primary and foreign keys, IGNORE columns, or write modes."
            )
        step = column_overlaps.shared_values([(sources[name], column) for name, column in loose])
        for one, other, shared in runner.fetch(step.kept()) if len(loose) > 1 else ():
            pair = loose[one], loose[other]
            if shared >= _SHARED * min(self._counts[column][0] for column in pair) and self._are_alike(*pair):
                self.link(*pair)

    def like(self, column: Column) -> list[Column]:
        """List the columns of a column's type, itself included."""
        return sorted({column, *reachable([column], self._links.__getitem__)})

    def name(self, column: Column) -> str:
        """Name a column's type after the table of such objects, or else after a column."""
        alike = self.like(column)
        tables = (name for name, own in alike if self._relations[name].primary_key == (own,))
        columns = (own.removesuffix("_id") for _, own in alike if not _is_unnamed(own))
        name = sql_name(next(tables, None) or next(columns, "object"))
        return name if name.isascii() and name[:1].isalpha() else "object"

    def modes(self, key_types: Mapping[Column, str], names: Sequence[str]) -> list[str]:
        """Write the modes for those of the named relations that joins lead to."""
        types = {alike: kind for column, kind in key_types.items() for alike in self.like(column)}
        modes = self._with_objects(types, self._holds_objects, names, set(key_types.values()))
        if len(key_types) > 1:  # two objects may have to share a value, whichever it is
            modes += self._with_objects(types, self._is_loose_text, names, set(key_types.values()))
        return list(dict.fromkeys(modes))

    def _with_objects(
        self, types: dict[Column, str], holds_objects: Callable[[Column], bool], names: Sequence[str], start: set[str]
    ) -> list[str]:
        """Give `types` to more columns, and write the modes that then follow."""
        for column in self._counts:
            if column not in types and holds_objects(column):
                types |= dict.fromkeys(self.like(column), unused(self.name(column), {*types.values(), "example"}))
        objects = {name: {c: types[name, c] for c in self._open_columns(name) if (name, c) in types} for name in names}

        def neighbours(kind: str) -> set[str]:
            return {other for own in objects.values() if kind in own.values() for other in own.values()}

        reached = start | reachable(start, neighbours)
        usable = {name: own for name, own in objects.items() if not reached.isdisjoint(own.values())}
        return [text for name, own in usable.items() for text in self._modes_of(self._relations[name], own)]

    def _modes_of(self, relation: RelationSchema, objects: Mapping[str, str]) -> Iterator[str]:
        mode, columns = partial(mode_text, relation), list(objects)
        if len(columns) > 1 or relation.primary_key != tuple(columns) or relation.foreign_keys:
            # The first known variable stands in the column with +, so no atom comes from two modes.
            for at in range(len(columns)):
                signs = ["-"] * at + ["+"] + ["+-"] * (len(columns) - at - 1)
                yield mode({column: sign + objects[column] for column, sign in zip(columns, signs, strict=True)})
        unique = [column for column in columns if len(set(self._counts[relation.name, column])) == 1]
        unique.sort(key=lambda column: column not in relation.primary_key)
        singles = [[column] for column in columns] if len(columns) > 1 else []
        for handle in [unique[:1]] if unique else [columns, *singles]:
            for column in (column for column in self._open_columns(relation.name) if column not in objects):
                values, rows = self._counts[relation.name, column]
                for test in learned_tests(relation, column, values, rows):
                    yield mode({**{own: f"+{objects[own]}" for own in handle}, column: test})

    def _open_columns(self, name: str) -> list[str]:
        relation = self._relations[name]
        return [
            column for column in relation.types if (name, column) in self._counts and column not in relation.ignored
        ]

    def link(self, one: Column, other: Column) -> None:
        self._links[one].add(other)
        self._links[other].add(one)

    def _may_be_linked(self, column: Column) -> bool:
        relation = self._relations[column[0]]
        is_free = column[1] in relation.primary_key or not relation.primary_key
        is_name = domain(relation.types[column[1]]) == TEXT or relation.types[column[1]] in INTEGER_TYPES
        return is_free and is_name and root_column(self._relations, *column) == column

    def _are_alike(self, one: Column, other: Column) -> bool:
        """Tell whether columns with shared values have one type. Small numbers are everywhere, so need like names."""
        kinds = {domain(self._relations[name].types[column]) for name, column in (one, other)}
        if kinds == {TEXT} or len(kinds) > 1:
            return len(kinds) == 1
        names = [{sql_name(c), sql_name(f"{r}_{c}"), sql_name(r if c == "id" else c)} - {"id"} for r, c in (one, other)]
        return not names[0].isdisjoint(names[1]) or _is_unnamed(one[1]) or _is_unnamed(other[1])

    def _holds_objects(self, column: Column) -> bool:
        alike = [one for one in self.like(column) if one in self._counts]
        if any(own in self._relations[name].primary_key for name, own in alike):
            return True
        if len(alike) > 1:
            return any(values == rows or values > _FEW_VALUES for values, rows in map(self._counts.__getitem__, alike))
        return self._is_loose_text(column) and self._counts[column][0] > _FEW_VALUES

    def _is_loose_text(self, column: Column) -> bool:
        relation = self._relations[column[0]]
        return not relation.primary_key and domain(relation.types[column[1]]) == TEXT


def _is_unnamed(column: str) -> bool:
    return bool(re.fullmatch(r"arg\d+", column))
