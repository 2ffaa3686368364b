"""The search for a key among the values of units, and the check of one that the user gave."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from xdmsql.compile.selection import Selection
from xdmsql.compile.units import unit_keys as steps
from xdmsql.compile.units.fields import is_read_by, last_name
from xdmsql.compile.units.unit_keys import BY_POSITION, POSITION, composite, key_parts, key_text, parsed_key
from xdmsql.errors import InputError, counted, listed
from xdmsql.language.statement import Clause
from xdmsql.language.xpath import AxisStep, NameTest, Path, XPath
from xdmsql.mining.amounts import KEY_NAME
from xdmsql.operators.protocol import Context
from xdmsql.operators.units.identifiers import FEWEST_UNITS, FIRST_UNITS, NEARLY_ALL, own_id_names
from xdmsql.operators.units.outline import compiled_only, outline_of
from xdmsql.schema.layout import INTEGER_TYPES, Attachment
from xdmsql.schema.names import sql_name
from xdmsql.steps import Relation, Sql, joined, sql

_SERIAL_NAME = re.compile(r"(^|_)(no|nr|num|number|code)_?$|[a-z](No|Nr|Number|Code)$", re.ASCII)
_SECRET_NAME = re.compile("pass|pwd|secret|token|hash|salt|api_?key|private", re.IGNORECASE)
_LONGEST_NAME = 200  # characters


@dataclass(frozen=True)
class _NameCounts:
    units: int
    missing: int
    different: int
    repeated: str | None

    @property
    def is_key(self) -> bool:
        return self.different == self.units

    @property
    def fault(self) -> str:
        if self.repeated:
            return f"{self.repeated[:80]!r} repeats"
        return f"it is missing in {counted(self.missing, 'unit')}"


class KeySearch:
    """A key is the primary key, a column that is named like one, a unique index, or a unique text or row number."""

    def __init__(
        self, source: Clause, unit: Clause, context: Context, option: str, tested: Collection[str] = ()
    ) -> None:
        self._source, self._unit, self._context, self._option = source, unit, context, option
        items = context.items(source)
        self._item = listed(f"'{item.name}'" for item in items)
        self.is_live = any(item.live for item in items)
        self.outline = compiled_only(source, unit, context, outline_of)
        self._own = own_id_names([*self.outline.nouns, *(item.name for item in items)])
        self._tested = set(map(sql_name, tested))
        self._failed: dict[str, _NameCounts] = {}

    @cached_property
    def _candidates(self) -> list[str]:
        """The paths of the values that may be a key: neither traits of the units nor secrets."""
        traits = [child["select"] for child in self._unit.children if child.name != "IGNORE" and child.get("select")]

        def is_trait(path: str) -> bool:
            name = _bare(path)
            step = AxisStep("attribute" if path.startswith("@") else "child", NameTest(name))
            return sql_name(name) in self._tested or is_read_by(XPath(Path(None, (step,))), traits)

        return [
            path
            for path in self.outline.types
            if self._is_own(path) or not is_trait(path)
            if not _SECRET_NAME.search(path) or (KEY_NAME.search(_bare(path)) and not path.lower().endswith("key"))
        ]

    def has(self, path: str) -> bool:
        """Tell whether the units have every column of a key."""
        return all(key_text(part) in self.outline.types for part in key_parts(parsed_key(path)))

    def check(self, path: XPath, copy: tuple[Relation, str] | None = None) -> None:
        """Refuse a name that would let a join on the result reach other rows.

        A `copy` of the units is a table that has this name as its `unit`, with the type of that. It is faster to read.
        """
        if path == BY_POSITION:
            if self.is_live:
                raise InputError(f"The rows of {self._item} are live, so they have no position. Give --id a key.")
            return
        key = self.outline.primary_key
        if path == self.outline.own_name:
            return
        if key and set(key) <= set(map(key_text, key_parts(path))):
            self._refuse_ambiguous(path)
            return
        counts = (
            self._counts(sql("SELECT * FROM {units} unit", units=copy[0]), Sql("unit"), copy[1])
            if copy
            else self._counts_of(path)
        )
        if not counts.is_key:
            raise self._no_key(listed(last_name(part) or "--id" for part in key_parts(path)), counts)

    def found(self, usual: str | None = None) -> str:
        """Find a key, as XPath. `usual` is the last run's choice, which holds while the units have its columns."""
        if self.outline.primary_key:
            self._refuse_ambiguous(parsed_key(key := composite(self.outline.primary_key)))
            return key
        if usual and usual != POSITION and self.has(usual):
            self.check(parsed_key(usual))
            return usual
        found = self._named_like_a_key() or self._indexed()
        # A text that is unique only tonight must not change what the last run's readers join by.
        if not found and self.outline.table and (self.is_live or usual != POSITION):
            found = self._unique_by_nature()
        if found:
            return found
        for path, counts in self._failed.items():
            if self.is_live or (counts.different >= NEARLY_ALL * counts.units and self._is_first(path)):
                raise self._no_key(_bare(path), counts)
        if self.is_live:
            raise InputError(
                f"{self._item} is live, and has no primary key and no column that identifies its rows. {self._advice}",
                self._unit.place,
            )
        return POSITION

    def note(self, found: str) -> str | None:
        """Word what was found for the user, if there is anything to say."""
        if found == POSITION:
            faults = (f"{_bare(path)} is no key: {counts.fault}" for path, counts in self._failed.items())
            return next((f"Named the units by their position, since {fault}." for fault in faults), None)
        names = [last_name(part) or "" for part in key_parts(parsed_key(found))]
        return f"Named the units by {','.join(names)}."

    @property
    def _advice(self) -> str:
        if self._option != "--id":
            return f"Run the command that derives the item with {self._option}, and the column that does."
        advice = "Run the command that derives the item with --id COLUMN or --id A,B"
        return f"{advice}." if self.is_live else f"{advice}, or to number the units, --id 'position()'."

    def _no_key(self, name: str, counts: _NameCounts) -> InputError:
        message = f"{name} does not identify the units of {self._item}: {counts.fault}. {self._advice}"
        return InputError(message, self._unit.place)

    def _refuse_ambiguous(self, key: XPath) -> None:
        """Refuse a primary key whose columns hold commas that give two units one name."""
        parts = key_parts(key)
        if not steps.may_be_ambiguous(self.outline.types.get(key_text(part) or "", "text") for part in parts):
            return
        with self._reading([key]) as (rows, [(column, _)]):
            shared = self._context.runner.fetch(steps.ambiguous_name(rows, column, len(parts)))
        if shared:
            columns = ", '|', ".join(key_text(part) or "…" for part in parts)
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
        with self._reading(list(map(parsed_key, named))) as (rows, columns):
            for path, (column, kind) in zip(named, columns, strict=True):
                counts = self._counts(rows, column, kind)
                if counts.is_key and (self._is_own(path) or self._is_first(path)):
                    return path
                if counts.is_key:
                    keys.append(path)
                elif self._is_own(path) and counts.different >= NEARLY_ALL * counts.units:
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
                if self._counts_of(parsed_key(path)).is_key:  # an index lets nulls in
                    return path
        return None

    def _unique_by_nature(self) -> str | None:
        """Find a unique text or row number. An amount or a time that happens to be unique is no key."""
        runner, types, keys = self._context.runner, self.outline.types, []
        paths = [one for one in self._candidates if types[one] in ("text", "uuid", *INTEGER_TYPES)]
        if not (paths := [path for path in paths if path not in self._failed]):
            return None
        with self._reading(list(map(parsed_key, paths))) as (rows, columns):
            sampled = steps.distinct_at_first(rows, [column for column, _ in columns], FIRST_UNITS, _LONGEST_NAME)
            for (place,) in runner.fetch(sampled):
                path, (column, kind) = paths[place], columns[place]
                if kind == "uuid" or _SERIAL_NAME.search(_bare(path)) or _SERIAL_NAME.search(_bare(path).lower()):
                    fits = True
                else:
                    fits = runner.fetch((steps.has_words if kind == "text" else steps.fills_range)(rows, column))[0][0]
                counts = self._counts(rows, column, kind) if fits else None
                if counts and counts.is_key and (kind == "uuid" or counts.units >= FEWEST_UNITS):
                    keys.append(path)
        return self._only(keys)

    def _only(self, keys: Sequence[str]) -> str | None:
        """Choose among keys. Of several in a live table, only the first column is the key by custom."""
        if len(keys) > 1 and self.is_live and not self._is_first(keys[0]):
            names = listed(map(_bare, keys))
            raise InputError(f"Each of {names} identifies the rows of {self._item}. Choose one with {self._option}.")
        return next(iter(keys), None)

    def _counts_of(self, path: XPath) -> _NameCounts:
        with self._reading([path]) as (rows, [(column, kind)]):
            return self._counts(rows, column, kind)

    def _counts(self, rows: Sql, column: Sql, kind: str) -> _NameCounts:
        return _NameCounts(*self._context.runner.fetch(steps.name_counts(rows, column, kind))[0])

    @contextmanager
    def _reading(self, paths: Sequence[XPath]) -> Iterator[tuple[Sql, list[tuple[Sql, str]]]]:
        """Open a query for the units, and give each path's column there and its type."""

        def build(selection: Selection) -> tuple[Sql, list[tuple[Sql, str]]]:
            selection.descend(self._unit["select"])
            names = [(Sql(f"k{number}"), *steps.unit_name(selection, path)) for number, path in enumerate(paths)]
            values = joined(", ", (sql("{value} AS {column}", value=value, column=c) for c, value, _ in names))
            return selection.units.select(values), [(column, kind) for column, _, kind in names]

        with self._context.select(self._source, build) as found:
            yield found


def _bare(path: str) -> str:
    return path.removeprefix("@")
