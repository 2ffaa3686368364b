"""The relations that a relational statement can name, and the types of their values."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property
from typing import Any

from xdmsql.compile.relational.atomsets import Atom, Literal
from xdmsql.errors import InputError, listed
from xdmsql.schema.layout import INTEGER_TYPES, NUMBER_TYPES, TIMESTAMP_TYPES, ForeignKey
from xdmsql.schema.names import sql_name
from xdmsql.steps import Sql

NUMBER, MOMENT, TEXT = "number", "moment", "text"
MOMENT_TYPES = ("date", *TIMESTAMP_TYPES)

_NUMERAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
_FLOAT_RANGES = {"real": (1e-45, 3.4028235e38), "double precision": (5e-324, 1.7976931348623157e308)}


def domain(kind: str) -> str:
    """Class a type as NUMBER, MOMENT or TEXT. Values of one domain can be compared with each other."""
    return NUMBER if kind in NUMBER_TYPES else MOMENT if kind in MOMENT_TYPES else TEXT


def common_type(kinds: Iterable[str]) -> str:
    """Choose the type in which values of all these types are compared."""
    distinct = {"bigint" if kind in INTEGER_TYPES else kind for kind in kinds}
    domains = set(map(domain, distinct))
    if domains not in ({NUMBER}, {MOMENT}):
        return "text"
    if "real" in distinct and len(distinct) > 1:
        return "double precision"
    return max(distinct, key=(NUMBER_TYPES + MOMENT_TYPES).index)


def typed_value(text: str, kind: str, column: str) -> Any:
    """Read a constant as a value of a column's type, or refuse it."""
    try:
        if domain(kind) == NUMBER:
            return _number(text, kind)
        if domain(kind) == MOMENT:
            moment = datetime.fromisoformat(text)
            # A moment without a zone is in UTC, as in every step, so that each client gets the same rows.
            return moment.replace(tzinfo=moment.tzinfo or UTC) if kind == "timestamptz" else moment.replace(tzinfo=None)
    except (ValueError, OverflowError):
        wanted = f"a number ({kind})" if domain(kind) == NUMBER else "a date like '2011-11-01'"
        raise InputError(f"{text!r} cannot be a value of {column}, which holds {wanted}.") from None
    return text


def _number(text: str, kind: str) -> Decimal | float:
    """Read a number strictly, since Python also takes nan, 1_000 and magnitudes that the server refuses."""
    if not _NUMERAL.fullmatch(text):
        raise ValueError(text)
    if kind not in _FLOAT_RANGES:
        return Decimal(text)
    least, most = _FLOAT_RANGES[kind]
    if not least <= abs(value := float(text)) <= most and Decimal(text):
        raise ValueError(text)
    return value


def value_text(value: Any) -> str:
    if isinstance(value, frozenset):  # for people to read
        return listed(map(value_text, sorted(value)), most=5)
    if isinstance(value, datetime):
        return value.isoformat().removesuffix("T00:00:00")
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


@dataclass(frozen=True)
class Source:
    """Where SQL finds a relation: what stands in FROM, and each column as it follows an alias and a dot."""

    table: str
    columns: Mapping[str, str]


@dataclass
class RelationSchema:
    name: str
    types: dict[str, str]  # by column, in order; whatever is no number or moment is text
    primary_key: tuple[str, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    ignored: set[str] = field(default_factory=set)
    full: set[str] = field(default_factory=set)  # the columns that are known to hold no null
    empty: Sequence[str] = ()  # the XML elements and attributes that never hold a value, and so are no columns
    containers: Mapping[str, str] = field(default_factory=dict)  # the arrays and JSON, each with how it is read
    own: Sql | None = None  # how a work table is filled with it; None for background predicates
    own_columns: Mapping[str, str] = field(default_factory=dict)  # each column's alias in `own`
    public: Source | None = None  # how users' SQL reaches it
    public_part: Callable[[Iterable[str]], Source] | None = None  # the same for some columns, where that is shorter

    @cached_property
    def columns_by_folded_name(self) -> dict[str, str]:
        return {sql_name(name): name for name in self.types} | {name: name for name in self.types}


@dataclass(frozen=True)
class Key:
    """The relation whose rows are the individuals, and the columns that they go by."""

    relation: str
    columns: tuple[str, ...]

    @property
    def atom(self) -> Atom:
        return Atom(self.relation, tuple((column, number) for number, column in enumerate(self.columns)))


Relations = Mapping[str, RelationSchema]


def variable_types(atoms: Iterable[Atom], relations: Relations) -> dict[int, str]:
    """Give each variable's type. One that stands in columns of different domains compares them as text."""
    types: dict[int, str] = {}
    for atom in atoms:
        columns = relations[atom.relation].types
        for column, term in atom.arguments:
            if isinstance(term, int):
                known = types.setdefault(term, columns[column])
                if known != columns[column]:
                    types[term] = common_type((known, columns[column]))
    return types


def merged_rows(literals: Iterable[Literal], relations: Relations) -> list[Any]:
    """Merge the atoms that agree on a relation's primary key, since they are about one row."""
    merged: list[Literal] = []
    rows: dict[tuple[object, ...], int] = {}
    for literal in literals:
        if isinstance(literal, Atom) and (key := relations[literal.relation].primary_key):
            row = {column: term for column, term in literal.arguments if column in key and isinstance(term, int)}
            identity = (literal.relation, *map(row.get, key))
            if len(row) == len(key) and (at := rows.setdefault(identity, len(merged))) < len(merged):
                earlier = merged[at]
                assert isinstance(earlier, Atom)
                merged[at] = Atom(literal.relation, tuple(dict.fromkeys(earlier.arguments + literal.arguments)))
                continue
        merged.append(literal)
    return merged
