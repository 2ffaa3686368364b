"""SQL as values: fragments, the relations that they read, and named steps."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache
from string import Formatter
from textwrap import dedent
from typing import Self

from psycopg import sql as quoting

from xdmsql.errors import InputError, XdmError

# A line break in quoted text is held as NUL, which text cannot contain, so that indenting leaves it alone.
_QUOTED_BREAK = "\0"
# Around what `placement` says of a piece of SQL. They are halves of surrogate pairs, which text cannot contain either.
MARK_START, MARK_BODY, MARK_END = map(chr, range(0xD800, 0xD803))
_MARKS = re.compile(f"{MARK_START}[^{MARK_BODY}]*{MARK_BODY}|{MARK_END}")
REFUSAL_MARK = "xdmsql refuses at "

# Settings for a step whose row estimates are too poor to choose a join by.
HASH_JOINS = {"enable_mergejoin": "off", "enable_nestloop": "off"}


@dataclass(frozen=True)
class Sql:
    """A piece of SQL in which all outside text is already quoted."""

    code: str
    temporary: bool = False  # reads a table that no other connection can see
    inputs: tuple["Relation", ...] = field(default=(), compare=False, repr=False, kw_only=True)  # that it is built on

    def __str__(self) -> str:
        code = _MARKS.sub("", self.code) if MARK_START in self.code else self.code
        return code.replace(_QUOTED_BREAK, "\n")


@dataclass(frozen=True)
class Relation(Sql):
    """What a step made. It stands in FROM, always with an alias."""

    rows: int = 0
    name: str = ""
    kept: bool = False  # it will outlast the run, if it fits
    reused: bool = False  # an earlier step made it, and its indexes and statistics are there


def subquery(query: Sql, rows: int = 0) -> Relation:
    """Let a query stand in FROM like a table. `rows` is how many it gives, where that is known."""
    return Relation(f"({query.code})", query.temporary, rows, inputs=inputs_of([query]))


def inputs_of(parts: Iterable[object]) -> tuple[Relation, ...]:
    """List the relations that some pieces of SQL read, as often as they name them."""
    inputs: list[Relation] = []
    for part in parts:
        if isinstance(part, Sql):
            inputs += (part,) if isinstance(part, Relation) else part.inputs
    return tuple(inputs)


def rows_read(*parts: object) -> int:
    """Count the rows of the relations that some pieces of SQL read, each relation once."""
    distinct = {relation.code: relation for relation in inputs_of(parts)}
    return sum(relation.rows or rows_read(*relation.inputs) for relation in distinct.values())


def verbatim(code: str) -> Sql:
    """SQL that PostgreSQL or psycopg wrote."""
    return Sql(code.replace("\n", _QUOTED_BREAK))


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise InputError(f"{text!r} has a NUL at position {text.index(chr(0)) + 1}, which PostgreSQL cannot store.")
    return text


def identifier(*names: str) -> Sql:
    return verbatim(quoting.Identifier(*map(_without_nul, names)).as_string())


def literal(value: object) -> Sql:
    if type(value) is int and value >= 0:
        return Sql(str(value))
    if isinstance(value, str):
        _without_nul(value)
    code = quoting.Literal(value).as_string().strip(" ")
    return verbatim(f"({code})" if code.startswith("-") else code)


def array_text(values: Iterable[int | str | None]) -> str:
    """An array as PostgreSQL reads it."""

    def member(value: int | str | None) -> str:
        if isinstance(value, str):
            return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
        return "NULL" if value is None else str(value)

    return "{" + ",".join([str(value) if type(value) is int else member(value) for value in values]) + "}"


def array(values: Iterable[int | str], element_type: str) -> Sql:
    return Sql(f"{literal(array_text(values)).code}::{element_type}[]")


def lookup(table: Sequence[object] | Mapping[str, object]) -> Sql:
    """A constant to subscript with ->>. Unlike a text array, jsonb finds a member without walking to it."""
    return Sql(f"{literal(json.dumps(table, ensure_ascii=False)).code}::jsonb")


@cache
def _pieces(template: str) -> list[tuple[str, str | None]]:
    return [(text, name) for text, name, _, _ in Formatter().parse(dedent(template).strip())]


def sql(template: str, /, **parts: object) -> Sql:
    """Fill a template. A part that is not Sql becomes a literal."""
    code, temporary = "", False
    inputs: tuple[Relation, ...] = ()
    for text, name in _pieces(template):
        code += text
        if name is not None:
            given = parts[name]
            part = given if isinstance(given, Sql) else literal(given)
            line = code[code.rfind("\n") + 1 :]
            code += part.code.replace("\n", "\n" + " " * (len(line) - len(line.lstrip(" "))))
            temporary |= part.temporary
            inputs += (part,) if isinstance(part, Relation) else part.inputs
    return Sql(code, temporary, inputs=inputs)


def joined(separator: str, parts: Iterable[Sql], empty: str = "") -> Sql:
    pieces = list(parts)
    code = separator.join([part.code for part in pieces]) or empty
    return Sql(code, any(part.temporary for part in pieces), inputs=inputs_of(pieces))


def all_of(conditions: Iterable[Sql]) -> Sql:
    return joined(" AND ", conditions, empty="true")


def union_all(queries: Iterable[Sql]) -> Sql:
    return joined("\nUNION ALL\n", queries)


def union_of(tables: Iterable[Sql]) -> Sql:
    """A query for the rows of all these."""
    return union_all(sql("TABLE {table}", table=table) for table in tables)


def refuse_above(total: Sql, limit: int) -> Sql:
    """A condition that holds up to a limit, and past it stops the step with the step's `refusal`."""
    return sql(
        "CASE WHEN {total} <= {limit} THEN true ELSE ({mark} || {total})::boolean END",
        total=total,
        limit=limit,
        mark=REFUSAL_MARK,
    )


def in_shard(number: str) -> str:
    """For a step's template: the condition that deals rows out to its shards."""
    # The planner takes a CASE to keep half the rows, and an equality to keep almost none.
    return f"CASE WHEN {{shards}} = 1 OR ({number}) % {{shards}} = {{shard}} THEN true ELSE false END"


class Step:
    """A named SQL statement.

    A template that uses `{shard}` and `{shards}` can be split: each connection runs it with its own `shard`,
    and the result is the union of their rows.
    """

    def __init__(self, name: str, template: str, /, **parts: object) -> None:
        self.name = name
        self.template = template
        self.parts = parts
        self.settings: dict[str, str] = {}
        self.refusal: XdmError | None = None
        self.is_kept = False
        self._stated_work: float | None = None

    @property
    def inputs(self) -> tuple[Relation, ...]:
        """The relations that the step reads."""
        return inputs_of(self.parts.values())

    @property
    def work(self) -> float:
        """About how many rows the step handles: those of its inputs, unless `with_work` gave a better estimate."""
        return rows_read(*self.parts.values()) if self._stated_work is None else self._stated_work

    @property
    def splittable(self) -> bool:
        return "{shard}" in self.template

    def query(self, shard: int = 0, shards: int = 1) -> Sql:
        return sql(self.template, shard=shard, shards=shards, **self.parts)

    def running(self, statement: Sql) -> Self:
        """Another statement, under this step's name, settings and refusal."""
        other = copy(self)
        other.template, other.parts = "{statement}", {"statement": statement}
        return other

    def named(self, name: str) -> Self:
        other = copy(self)
        other.name = name
        return other

    def redirected(self, old: Sql, new: Sql) -> Self:
        """The same step, reading one table in place of another."""
        other = copy(self)
        other.template = self.template.replace(old.code, new.code)
        other.parts = {
            name: replace(part, code=part.code.replace(old.code, new.code)) if isinstance(part, Sql) else part
            for name, part in self.parts.items()
        }
        return other

    def with_work(self, rows: float) -> Self:
        """State the step's work, as the number of rows that a plain scan or join handles in the same time."""
        self._stated_work = rows
        return self

    def with_settings(self, **settings: str) -> Self:
        self.settings.update(settings)
        return self

    def kept(self) -> Self:
        """Let later runs take its table or answer. No step may change that table, or publish it."""
        self.is_kept = True
        return self

    def refusing_with(self, error: XdmError) -> Self:
        self.refusal = error
        return self


@dataclass(frozen=True)
class StepRecord:
    name: str
    sql: str
    seconds: float
    rows: int | None
