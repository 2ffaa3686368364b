"""Finding the key that names a statement's units in its result."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from xdmsql.compile.selection import Selection
from xdmsql.compile.units import unit_keys as steps
from xdmsql.compile.units.fields import is_plain, is_read_by, last_name, simple_paths
from xdmsql.compile.units.tree_units import own_attribute, type_of
from xdmsql.compile.units.unit_keys import BY_POSITION, composite, key_parts
from xdmsql.errors import InputError, counted, listed
from xdmsql.language.statement import Clause, written
from xdmsql.language.xpath import XPath
from xdmsql.language.xpath_parser import parse_xpath
from xdmsql.mining.amounts import KEY_NAME
from xdmsql.operators.protocol import Context
from xdmsql.operators.units.grammar import UNIT_NAME
from xdmsql.operators.units.last_version import earlier_version, recorded
from xdmsql.schema.layout import INTEGER_TYPES, Attachment, Table
from xdmsql.schema.names import sql_name
from xdmsql.steps import Sql, joined, sql

T = TypeVar("T")

POSITION = "position()"

_SERIAL_NAME = re.compile(r"(^|_)(no|nr|num|number|code)_?$|[a-z](No|Nr|Number|Code)$", re.ASCII)
_SECRET_NAME = re.compile("pass|pwd|secret|token|hash|salt|api_?key|private", re.IGNORECASE)
_FEWEST_UNITS = 20  # among fewer, a category may be unique by chance
_FIRST_UNITS, _LONGEST_NAME = 1000, 200
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Outline:
    """What is known of the units without reading them."""

    types: Mapping[str, str]  # of their attributes and simple children, by path
    primary_key: Sequence[str]  # as paths
    own_name: XPath | None
    nouns: Collection[str]  # what their table or element is called
    table: Table | None


@dataclass(frozen=True)
class _Counts:
    units: int
    missing: int
    different: int
    repeated: str | None

    @property
    def is_key(self) -> bool:
        return self.different == self.units

    @property
    def fault(self) -> str:
        return (
            f"{self.repeated[:80]!r} repeats" if self.repeated else f"it is missing in {counted(self.missing, 'unit')}"
        )


class _Compiled(Exception):
    """Carries what was compiled out of `Context.select`, before that copies or locks a live table."""


def compiled_only(source: Clause, unit: Clause, context: Context, build: Callable[[Selection], T]) -> T:
    """What `build` tells of the selected units, without reading them."""

    def stop(selection: Selection) -> None:
        selection.descend(unit["select"])
        raise _Compiled(build(selection))

    try:
        with context.select(source, stop):
            raise AssertionError("unreachable")
    except _Compiled as compiled:
        result: T = compiled.args[0]
        return result


def unit_clause(statement: Clause) -> Clause | None:
    return statement.find("CLASSIFICATION-UNIT") or statement.find("TREE-UNIT")


def with_name(statement: Clause, path: str) -> Clause:
    others = (child for child in statement.children if child.name != UNIT_NAME.name)
    return replace(statement, children=(*others, Clause(UNIT_NAME.name, {"select": _parsed(path)}, (), None)))


def named_units(
    data: Clause,
    context: Context,
    *,
    writing: Clause | None = None,
    explaining: Clause | None = None,
    tested: Collection[str] = (),
) -> Clause:
    """Give a statement a UNIT-NAME, where its units have no name of their own.

    `writing` is the statement whose result will hold the names. It records the choice, and its next run keeps to it.
    `explaining` is the derivation of a result that holds them already.
    `tested` are the names of values that a model takes for traits, and that therefore identify nothing.
    """
    if not (unit := unit_clause(data)):
        return data
    search = KeySearch(data.one("SOURCE"), unit, context, "--id", tested)
    if given := unit.get("id"):
        if writing or given == BY_POSITION:
            search.check(given)
        return data
    found = _chosen(search, context, writing, explaining)
    return with_name(data, found) if found else data


def named_groups(
    section: Clause, context: Context, *, writing: Clause | None = None, explaining: Clause | None = None
) -> Clause:
    """Give a GROUPING in which each element is a group its key as the common value. See `named_units`."""
    grouping = section.one("GROUPING")
    if grouping.get("common-value"):
        return section
    found = _chosen(KeySearch(section.one("SOURCE"), grouping, context, "--group"), context, writing, explaining)
    if not found or found == POSITION:
        return section
    keyed = replace(grouping, values={**grouping.values, "common-value": _parsed(found)})
    return replace(section, children=tuple(keyed if child is grouping else child for child in section.children))


def _chosen(search: "KeySearch", context: Context, writing: Clause | None, explaining: Clause | None) -> str | None:
    if search.outline.own_name:
        return None
    if not (statement := writing or explaining):
        return search.found()
    stated = statement.find(UNIT_NAME.name)
    usual = _spelled(stated["select"]) if stated else None
    if stated and not usual:
        raise InputError("UNIT-NAME takes an attribute or a child. For another expression, use id.", stated.place)
    if explaining:
        if search.is_live and usual in (None, POSITION):
            raise InputError("This result names live rows by their position, which may have changed. Refresh it.")
        return usual
    if not usual and (before := recorded(earlier_version(statement, context), UNIT_NAME.name)) is not None:
        usual = before.get("select")
    found = search.found(usual)
    context.complete_statement(written(UNIT_NAME.name, {"select": found}))
    if note := search.note(found):
        context.note(note)
    return found


class KeySearch:
    """A key is the primary key, a column that is named like one, a unique index, or a unique text or row number."""

    def __init__(
        self, source: Clause, unit: Clause, context: Context, option: str, tested: Collection[str] = ()
    ) -> None:
        self._source, self._unit, self._context, self._option = source, unit, context, option
        items = context.items(source)
        self._item = listed(f"'{item.name}'" for item in items)
        self.is_live = any(item.live for item in items)
        self.outline = compiled_only(source, unit, context, _outline)
        self._own = own_id_names([*self.outline.nouns, *(item.name for item in items)])
        traits = [child["select"] for child in unit.children if child.name != "IGNORE" and child.get("select")]
        known = set(map(sql_name, tested))
        self._candidates = [
            path
            for path in self.outline.types
            if self._is_own(path) or not (sql_name(_bare(path)) in known or is_read_by(_parsed(path), traits))
            if not _SECRET_NAME.search(path) or (KEY_NAME.search(_bare(path)) and not path.lower().endswith("key"))
        ]
        self._failed: dict[str, _Counts] = {}

    def has(self, path: str) -> bool:
        return all(_spelled(part) in self.outline.types for part in key_parts(_parsed(path)))

    def check(self, path: XPath) -> None:
        """Refuse a name that would let a join on the result reach other rows."""
        if path == BY_POSITION:
            if self.is_live:
                raise InputError(f"The rows of {self._item} are live, so they have no position. Give --id a key.")
            return
        key = self.outline.primary_key
        if path == self.outline.own_name:
            return
        if key and set(key) <= set(map(_spelled, key_parts(path))):
            self._refuse_ambiguous(path)
            return
        with self._reading([path]) as (rows, [(column, kind)]):
            counts = self._counts(rows, column, kind)
        if not counts.is_key:
            raise self._no_key(listed(last_name(part) or "--id" for part in key_parts(path)), counts)

    def found(self, usual: str | None = None) -> str:
        """As XPath. `usual` is the last run's choice, which holds for as long as the units have its columns."""
        if self.outline.primary_key:
            self._refuse_ambiguous(_parsed(key := composite(self.outline.primary_key)))
            return key
        if usual and usual != POSITION and self.has(usual):
            self.check(_parsed(usual))
            return usual
        found = self._named_like_a_key() or self._indexed()
        # A text that is unique only tonight must not change what the last run's readers join by.
        if not found and self.outline.table and (self.is_live or usual != POSITION):
            found = self._unique_by_nature()
        if found:
            return found
        for path, counts in self._failed.items():
            if self.is_live or (counts.different >= _NEARLY_ALL * counts.units and self._is_first(path)):
                raise self._no_key(_bare(path), counts)
        if self.is_live:
            raise InputError(
                f"{self._item} is live, and has no primary key and no column that identifies its rows. {self._advice}",
                self._unit.place,
            )
        return POSITION

    def note(self, found: str) -> str | None:
        if found == POSITION:
            faults = (f"{_bare(path)} is no key: {counts.fault}" for path, counts in self._failed.items())
            return next((f"Named the units by their position, since {fault}." for fault in faults), None)
        names = [last_name(part) or "" for part in key_parts(_parsed(found))]
        return f"Named the units by {names[0] if len(names) == 1 else ','.join(names)}."

    @property
    def _advice(self) -> str:
        if self._option != "--id":
            return f"Run the command that derives the item with {self._option}, and the column that does."
        advice = "Run the command that derives the item with --id COLUMN or --id A,B"
        return f"{advice}." if self.is_live else f"{advice}, or to number the units, --id 'position()'."

    def _no_key(self, name: str, counts: _Counts) -> InputError:
        message = f"{name} does not identify the units of {self._item}: {counts.fault}. {self._advice}"
        return InputError(message, self._unit.place)

    def _refuse_ambiguous(self, key: XPath) -> None:
        """Refuse a primary key whose columns hold commas that give two units one name."""
        parts = key_parts(key)
        if not steps.may_be_ambiguous(self.outline.types.get(_spelled(part) or "", "text") for part in parts):
            return
        with self._reading([key]) as (rows, [(column, _)]):
            shared = self._context.runner.fetch(steps.ambiguous_name(rows, column, len(parts)))
        if shared:
            columns = ", '|', ".join(_spelled(part) or "…" for part in parts)
            raise InputError(
                f"Several units of {self._item} would be named {shared[0][0][:80]!r}, since their key holds commas. "
                f'Put another sign between its columns, as in {self._option} "concat({columns})".',
                self._unit.place,
            )

    def _is_own(self, path: str) -> bool:
        return sql_name(_bare(path)) in self._own

    def _is_first(self, path: str) -> bool:
        return path == next(iter(self.outline.types))

    def _named_like_a_key(self) -> str | None:
        named = [path for path in self._candidates if self._is_own(path) or KEY_NAME.search(_bare(path))]
        if not named:
            return None
        named.sort(key=lambda path: (sql_name(_bare(path)) != "id", not self._is_own(path)))
        keys = []
        with self._reading(list(map(_parsed, named))) as (rows, columns):
            for path, (column, kind) in zip(named, columns, strict=True):
                counts = self._counts(rows, column, kind)
                if counts.is_key and (self._is_own(path) or self._is_first(path)):
                    return path
                if counts.is_key:
                    keys.append(path)
                elif self._is_own(path) and counts.different >= _NEARLY_ALL * counts.units:
                    raise self._no_key(_bare(path), counts)
                else:
                    self._failed[path] = counts
        return self._only(keys)

    def _indexed(self) -> str | None:
        table = self.outline.table
        if not (table and isinstance(table.source, Attachment)) or table.source.query:
            return None
        paths = {column: f"@{name}" for name, column in table.row.attributes.items()}
        for (columns,) in self._context.runner.fetch(steps.unique_indexes(*table.source.relations[0])):
            if all(paths.get(column) in self._candidates for column in columns):
                path = composite([paths[column] for column in columns])
                with self._reading([_parsed(path)]) as (rows, [(column, kind)]):
                    if self._counts(rows, column, kind).is_key:  # an index lets nulls in
                        return path
        return None

    def _unique_by_nature(self) -> str | None:
        """An amount or a time that happens to be unique is no key."""
        runner, types, keys = self._context.runner, self.outline.types, []
        paths = [one for one in self._candidates if types[one] in ("text", "uuid", *INTEGER_TYPES)]
        if not (paths := [path for path in paths if path not in self._failed]):
            return None
        with self._reading(list(map(_parsed, paths))) as (rows, columns):
            sampled = steps.distinct_at_first(rows, [column for column, _ in columns], _FIRST_UNITS, _LONGEST_NAME)
            for (place,) in runner.fetch(sampled):
                path, (column, kind) = paths[place], columns[place]
                if kind == "uuid" or _SERIAL_NAME.search(_bare(path)) or _SERIAL_NAME.search(_bare(path).lower()):
                    fits = True
                else:
                    fits = runner.fetch((steps.has_words if kind == "text" else steps.fills_range)(rows, column))[0][0]
                if fits and (counts := self._counts(rows, column, kind)).is_key:
                    keys += [path] if kind == "uuid" or counts.units >= _FEWEST_UNITS else []
        return self._only(keys)

    def _only(self, keys: Sequence[str]) -> str | None:
        """Of several, only the first column is the key by custom."""
        if len(keys) > 1 and self.is_live and not self._is_first(keys[0]):
            names = listed(map(_bare, keys))
            raise InputError(f"Each of {names} identifies the rows of {self._item}. Choose one with {self._option}.")
        return next(iter(keys), None)

    def _counts(self, rows: Sql, column: Sql, kind: str) -> _Counts:
        counts: Sequence[Any] = self._context.runner.fetch(steps.name_counts(rows, column, kind))[0]
        return _Counts(*counts)

    @contextmanager
    def _reading(self, paths: Sequence[XPath]) -> Iterator[tuple[Sql, list[tuple[Sql, str]]]]:
        """A query for the units, and for each path its column there and its type."""

        def build(selection: Selection) -> tuple[Sql, list[tuple[Sql, str]]]:
            selection.descend(self._unit["select"])
            names = [(Sql(f"k{number}"), *steps.unit_name(selection, path)) for number, path in enumerate(paths)]
            values = joined(", ", (sql("{value} AS {column}", value=value, column=c) for c, value, _ in names))
            return selection.units.select(values), [(column, kind) for column, _, kind in names]

        with self._context.select(self._source, build) as found:
            yield found


def own_id_names(nouns: Collection[str]) -> set[str]:
    """What SQL may call the key of a table with one of these names: for customers, id and customer_id."""
    stems = {stem for noun in map(sql_name, nouns) for stem in (noun, noun.removesuffix("s"))}
    return {"id", *(f"{stem}{gap}id" for stem in stems for gap in ("", "_"))}


def _outline(selection: Selection) -> Outline:
    paths, summary = selection.units.node.paths, selection.navigator.summary
    spot = selection.shape.spots[min(paths)] if selection.shape and len(paths) == 1 else None
    table = spot.table if spot and spot.table and spot.tag is spot.table.row else None
    simple = (path for path in simple_paths(selection).values() if is_plain(path))
    types = {text: type_of(selection, path) for path in simple if (text := _spelled(path))}
    types = {path: kind for path, kind in types.items() if path.startswith("@") or not table}  # an array is no key
    key = [text for path in selection.key_columns() if (text := _spelled(path))]
    nouns = [table.name] if table else [summary.paths[path].name for path in paths]
    return Outline(types, key, steps.own_name(selection), nouns, table)


def _parsed(path: str) -> XPath:
    return XPath(parse_xpath(path))


def _bare(path: str) -> str:
    return path.removeprefix("@")


def _spelled(path: XPath) -> str | None:
    """The text of a path that is a key's column, several of them, or the position."""
    if path == BY_POSITION:
        return POSITION
    if len(parts := key_parts(path)) > 1:
        texts = [text for part in parts if (text := _spelled(part))]
        return composite(texts) if len(texts) == len(parts) else None
    name = own_attribute(path.tree)
    return f"@{name}" if name else last_name(path) if is_plain(path) else None
