"""SQL as values: fragments, the relations that they read, and named steps."""

import json
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, field, replace
from enum import Enum, auto
from functools import cache, lru_cache
from itertools import accumulate
from string import Formatter
from textwrap import dedent
from typing import Self

from psycopg import sql as quoting

from xdmsql.errors import InputError, XdmError

# A line break in quoted text is held as NUL, which text cannot contain, so that indenting leaves it alone.
_QUOTED_BREAK = "\0"
REFUSAL_MARK = "xdmsql refuses at "

# Settings for a step whose row estimates are too poor to choose a join by.
HASH_JOINS = {"enable_mergejoin": "off", "enable_nestloop": "off"}


@dataclass(frozen=True)
class Sql:
    """A piece of SQL in which all outside text is already quoted."""

    code: str
    _: KW_ONLY
    inputs: tuple["Relation", ...] = field(default=(), compare=False, repr=False)  # that it reads
    placed: tuple["Piece", ...] = field(default=(), repr=False)  # its `pieces`, if any has a placement

    def __str__(self) -> str:
        return self.code.replace(_QUOTED_BREAK, "\n")

    @property
    def pieces(self) -> tuple["Piece", ...]:
        """The outermost parts that have a placement, and the code between them."""
        return self.placed or (self.code,)

    def redirected(self, old: "Sql", new: "Sql") -> Self:
        """Give the same SQL, reading one table in place of another."""
        placed = (
            piece.replace(old.code, new.code) if isinstance(piece, str) else piece.redirected(old, new)
            for piece in self.placed
        )
        return replace(self, code=self.code.replace(old.code, new.code), placed=tuple(placed))


@dataclass(frozen=True)
class Relation(Sql):
    """A table that a step made, or a subquery. It stands in FROM, always with an alias."""

    _: KW_ONLY
    rows: int = 0
    name: str = ""
    temporary: bool = False  # no other connection can see it
    kept: bool = False  # it will outlast the run, if it fits
    reused: bool = False  # an earlier step made it, and its indexes and statistics are there


class PlacementKind(Enum):
    BY_SHARD = auto()
    REWRITTEN = auto()
    PLACED = auto()
    LOOKED_UP = auto()
    ATTACHED = auto()
    SHARD = auto()
    SHARDS = auto()


@dataclass(frozen=True)
class Placement:
    """Where a cluster runs the SQL `body`, or keeps its rows. The function of each kind's name explains it."""

    kind: PlacementKind
    body: Sql = Sql("")
    by: Sql | None = None
    merge: Sql | None = None
    instead: Sql | None = None

    def around(self, body: Sql) -> Sql:
        """Give a piece of SQL this placement."""
        placement = Placement(self.kind, body, self.by, self.merge, self.instead)
        return Sql(body.code, inputs=inputs_of([body]), placed=(placement,))

    def redirected(self, old: Sql, new: Sql) -> "Placement":
        others = (one and one.redirected(old, new) for one in (self.by, self.merge, self.instead))
        return Placement(self.kind, self.body.redirected(old, new), *others)


Piece = str | Placement


def subquery(query: Sql, rows: int = 0) -> Relation:
    """Let a query stand in FROM like a table. `rows` is how many it gives, where that is known."""
    placed = ("(", *query.placed, ")") if query.placed else ()
    return Relation(f"({query.code})", rows=rows, inputs=inputs_of([query]), placed=placed)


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
    """Take SQL that PostgreSQL or psycopg wrote as it is."""
    return Sql(code.replace("\n", _QUOTED_BREAK))


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise InputError(f"{text!r} has a NUL at position {text.index(chr(0)) + 1}, which PostgreSQL cannot store.")
    return text


@lru_cache(maxsize=4096)
def identifier(*names: str) -> Sql:
    return verbatim(quoting.Identifier(*map(_without_nul, names)).as_string())


def literal(value: object) -> Sql:
    if type(value) is int and value >= 0:
        return Sql(str(value))
    if isinstance(value, str) and _without_nul(value).isascii() and "\\" not in value:
        # psycopg gives the same, in ten times the time.
        return verbatim("'" + value.replace("'", "''") + "'")
    code = quoting.Literal(value).as_string().strip(" ")
    return verbatim(f"({code})" if code.startswith("-") else code)


def array_text(values: Iterable[int | str | None]) -> str:
    """Spell an array as PostgreSQL reads it."""

    def member(value: int | str | None) -> str:
        if isinstance(value, str):
            return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
        return "NULL" if value is None else str(value)

    return "{" + ",".join([str(value) if type(value) is int else member(value) for value in values]) + "}"


def array(values: Iterable[int | str], element_type: str) -> Sql:
    return Sql(f"{literal(array_text(values)).code}::{element_type}[]")


def lookup(table: Sequence[object] | Mapping[str, object]) -> Sql:
    """Make a constant to subscript with ->>. Unlike a text array, jsonb finds a member without walking to it."""
    return Sql(f"{literal(json.dumps(table, ensure_ascii=False)).code}::jsonb")


@cache
def _parsed(template: str) -> list[tuple[str, str | None]]:
    return [(text, name) for text, name, _, _ in Formatter().parse(dedent(template).strip())]


def sql(template: str, /, **parts: object) -> Sql:
    """Fill a template. A part that is not Sql becomes a literal."""
    code = ""
    inputs: tuple[Relation, ...] = ()
    placed: list[Piece] = []
    settled = 0  # how much of the code `placed` covers
    for text, name in _parsed(template):
        code += text
        if name is not None:
            given = parts[name]
            part = given if isinstance(given, Sql) else literal(given)
            line, start = code[code.rfind("\n") + 1 :], len(code)
            code += part.code.replace("\n", "\n" + " " * (len(line) - len(line.lstrip(" "))))
            if part.placed:
                placed += code[settled:start], *part.placed
                settled = len(code)
            inputs += (part,) if isinstance(part, Relation) else part.inputs
    return Sql(code, inputs=inputs, placed=_without_blanks([*placed, code[settled:]]) if placed else ())


def joined(separator: str, parts: Iterable[Sql], empty: str = "") -> Sql:
    """Put a separator between pieces of SQL. `empty` stands for none at all."""
    members = list(parts)
    code = separator.join([part.code for part in members]) or empty
    placed: tuple[Piece, ...] = ()
    if any(part.placed for part in members):
        placed = _without_blanks([piece for part in members for piece in (separator, *part.pieces)][1:])
    return Sql(code, inputs=inputs_of(members), placed=placed)


def _without_blanks(pieces: Iterable[Piece]) -> tuple[Piece, ...]:
    return tuple(filter(None, pieces))


def all_of(conditions: Iterable[Sql]) -> Sql:
    return joined(" AND ", conditions, empty="true")


def union_all(queries: Iterable[Sql]) -> Sql:
    return joined("\nUNION ALL\n", queries)


def union_of(tables: Iterable[Sql]) -> Sql:
    """Write a query for the rows of several tables, any of which may be the union that a split step gives."""
    whole, split = "TABLE {table}", "SELECT * FROM {table} part"
    return union_all(sql(split if table.code.startswith("(") else whole, table=table) for table in tables)


def united(tables: Sequence[Relation]) -> Relation:
    """Let the tables that are the parts of one result stand as one."""
    if len(tables) == 1:
        return tables[0]
    return replace(subquery(union_of(tables), sum(table.rows for table in tables)), kept=tables[0].kept)


def numbered_as_one(parts: Sequence[Relation], number: str, others: Sequence[str]) -> Sql:
    """Write a query that appends tables whose column `number` starts from 1 in each, and numbers their rows as one."""
    template = f"SELECT {number} + {{before}} AS {number}, {', '.join(others)} FROM {{part}} part"
    starts = accumulate((part.rows for part in parts), initial=0)
    return union_all(sql(template, before=before, part=part) for part, before in zip(parts, starts, strict=False))


def refuse_above(total: Sql, limit: int) -> Sql:
    """Write a condition that holds up to a limit, and past it stops the step with the step's `refusal`."""
    return sql(
        "CASE WHEN {total} <= {limit} THEN true ELSE ({mark} || {total})::boolean END",
        total=total,
        limit=limit,
        mark=REFUSAL_MARK,
    )


def in_shard(number: str) -> str:
    """Write the condition, for a step's template, that deals rows out to its shards by a number of either sign."""
    # The planner takes a CASE to keep half the rows, and an equality to keep almost none.
    return f"CASE WHEN {{shards}} = 1 OR abs(({number}) % {{shards}}) = {{shard}} THEN true ELSE false END"


class Step:
    """A named SQL statement.

    A template that uses `{shard}` and `{shards}` can be split: each connection runs it with its own `shard`,
    and the result is the union of their rows. The runner does that if the step's `work` is worth it.
    """

    def __init__(self, name: str, template: str, /, **parts: object) -> None:
        self.name = name
        self.template = template
        self.parts = parts
        self.settings: dict[str, str] = {}
        self.refusal: XdmError | None = None
        self.placement: Placement | None = None  # of the whole statement, on a cluster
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
        query = sql(self.template, shard=shard, shards=shards, **self.parts)
        return self.placement.around(query) if self.placement else query

    def running(self, statement: Sql) -> Self:
        """Give a step that runs another statement under this step's name, settings and refusal."""
        other = copy(self)
        other.template, other.parts, other.placement = "{statement}", {"statement": statement}, None
        return other

    def named(self, name: str) -> Self:
        other = copy(self)
        other.name = name
        return other

    def redirected(self, old: Sql, new: Sql) -> Self:
        """Give the same step, reading one table in place of another."""
        other = copy(self)
        other.template = self.template.replace(old.code, new.code)
        other.placement = self.placement and self.placement.redirected(old, new)
        other.parts = {
            name: part.redirected(old, new) if isinstance(part, Sql) else part for name, part in self.parts.items()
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
        """Name the error to raise when a `refuse_above` stops the step."""
        self.refusal = error
        return self


@dataclass(frozen=True)
class StepRecord:
    """What a derivation keeps of a step that has run."""

    name: str
    sql: str
    seconds: float
    rows: int | None
