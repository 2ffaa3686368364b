"""Units with typed parameters as one query."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from xdmsql.compile.placement import on_shards
from xdmsql.compile.units.fields import Field
from xdmsql.compile.xpath.scalars import MOMENT_PATTERNS, TYPED_NUMBER, Text, to_number
from xdmsql.readers.type_inference import MISSING
from xdmsql.schema.layout import FLOAT, INTEGER_TYPES, NUMBER_TYPES, TIMESTAMP_TYPES
from xdmsql.steps import Relation, Sql, Step, array, joined, lookup, sql

INTEGER, REAL, DATE, BOOLEAN, STRING = "INTEGER", "REAL", "DATE", "BOOLEAN", "STRING"

_WHOLE = r"(0|[1-9][0-9]{0,14})"
_DAY = MOMENT_PATTERNS["timestamptz"]
# What makes a type likely, in order of preference. As in a CSV file, 007 and 12E3 are names.
LIKELY = {
    INTEGER: rf"^-?{_WHOLE}$",
    REAL: rf"^(-?{_WHOLE}([eE][-+][0-9]{{1,3}})?|[-+]?{_WHOLE}?\.[0-9]{{1,40}}([eE][-+]?[0-9]{{1,3}})?)$"
    f"|{TYPED_NUMBER}",
    BOOLEAN: "^([Tt]rue|TRUE|[Ff]alse|FALSE)$",
    DATE: _DAY,
}
_DECIMAL = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,4})?$|^-?Infinity$"
WHOLE_FLOATS = 2**53  # below this, a float8 holds every whole number
NO_WORD = "|".join(LIKELY.values())
_TRUTHS = {"true": ("true", "yes", "t", "y", "1"), "false": ("false", "no", "f", "n", "0")}
MARKS = array(sorted(MISSING), "text")


@dataclass(frozen=True)
class Parameter:
    """A named and typed value of each unit, which a model may test."""

    name: str
    type: str
    column: str = ""  # what the user's own SQL calls it
    mixed: bool = False  # some of its categories look like numbers, dates or truth values
    parsed: bool = False  # its column has another type, and is read by way of text
    decimal: bool = False  # its column is numeric or money, and the latter compares with numbers only after a cast
    native: bool = False  # its categories are dates, intervals or numbers, of which one value can have several texts
    number: int = field(default=0, compare=False)
    # Of the data that is being read.
    common: tuple[str, ...] = field(default=(), compare=False)  # categories that need no trimming
    exact: bool = field(default=False, compare=False)  # its field is a numeric, since a float8 could round it
    named: bool = field(default=True, compare=False)  # by the user, so that a model may hold its private values

    @property
    def ordered(self) -> bool:
        """Whether it is a number or a date in seconds since 1970, held as a float8 unless `exact`, and not as text."""
        return self.type in (INTEGER, REAL, DATE)

    @property
    def field(self) -> Sql:
        """Its column in `UnitRows`, which is null where the value is missing."""
        return Sql(f"v{self.number}")

    @property
    def untrimmed(self) -> Sql:
        """A category's second column, which is cheaper to read than `field` and mostly equal to it."""
        return Sql(f"u{self.number}")


@dataclass(frozen=True)
class UnitRows:
    """A query with a row for each unit: `id`, `unit`, `label`, `untrimmed_label`, `fold` and the parameters' fields.

    `target` is the label as a float8, where that is a number.
    """

    query: Sql
    parameters: tuple[Parameter, ...]
    unit_type: str
    class_name: str = "class"
    class_type: str = STRING
    has_ids: bool = True  # if not, `id` is a hash of the row or its key, and `unit` may be null
    may_repeat: bool = False  # rows that are alike then have the same hash
    # Of very many parameters, the query has none. They lie in these tables, under the same ids.
    batches: tuple[tuple[Relation, tuple[Parameter, ...]], ...] = ()

    @property
    def all_parameters(self) -> list[Parameter]:
        return [*self.parameters, *(one for _, batch in self.batches for one in batch)]

    def with_parameters(self, names: Collection[str]) -> "UnitRows":
        """Join the parameters of these names to the units, from their batches."""
        if not self.batches:
            return self
        chosen = [(table, [one for one in batch if one.name in names]) for table, batch in self.batches]
        parameters = tuple(one for _, batch in chosen for one in batch)
        values = joined("", [*(sql(", {v}", v=one.field) for one in parameters), _as_untrimmed(parameters)])
        joins = (
            sql("\nJOIN {table} batch{n} USING (id)", table=table, n=number)
            for number, (table, batch) in enumerate(chosen)
            if batch
        )
        template = "SELECT unit.*{values}\nFROM ({query}) unit {joins}"
        query = sql(template, values=values, query=self.query, joins=joined("\n", joins))
        return replace(self, query=query, parameters=parameters, batches=())

    def copy(self) -> Step:
        """Copy the units to a work table. Those without ids get some, since what reads a copy may join by them."""
        number = "id" if self.has_ids else "row_number() OVER (ORDER BY id) AS id"
        names = [number, "unit", "label", "target", "fold", *(parameter.field.code for parameter in self.parameters)]
        columns = joined(", ", map(Sql, names))
        return Step("units", "SELECT {columns} FROM ({query}) unit", columns=columns, query=self.query)

    def in_batches(self, batches: Sequence[tuple[Relation, tuple[Parameter, ...]]]) -> "UnitRows":
        """Read the same units from the tables that `copy` made of each batch."""
        query = "SELECT id, unit, label, label AS untrimmed_label, target, fold FROM {first} unit"
        return replace(self, query=sql(query, first=batches[0][0]), parameters=(), batches=tuple(batches))

    def over(self, copy: Relation) -> "UnitRows":
        """Read the same units from the table that `copy` made."""
        template = "SELECT *, label AS untrimmed_label{untrimmed} FROM {copy} unit"
        query = sql(template, untrimmed=_as_untrimmed(self.parameters), copy=copy)
        return replace(self, query=query, has_ids=True, may_repeat=False)

    def among(self, ids: Relation) -> "UnitRows":
        query = "SELECT * FROM ({query}) unit WHERE id IN (SELECT id FROM {ids} chosen)"
        return replace(self, query=sql(query, query=self.query, ids=ids))

    def respelled(self, spellings: Mapping[str, str]) -> "UnitRows":
        fields = (sql("{v}" if one.ordered else "{v}, {u}", v=one.field, u=one.untrimmed) for one in self.parameters)
        query = "SELECT id, unit, {label} AS label, {label} AS untrimmed_label, {rest} FROM ({query}) unit"
        rest = joined(", ", [Sql("target, fold"), *fields])
        return replace(self, query=sql(query, label=respelled_label(spellings), rest=rest, query=self.query))

    def labelled(self) -> "UnitRows":
        return replace(self, query=sql("SELECT * FROM ({query}) unit WHERE label IS NOT NULL", query=self.query))


def _as_untrimmed(parameters: Sequence[Parameter]) -> Sql:
    """Select each category once more as its untrimmed column, from a copy that holds only trimmed ones."""
    return joined("", (sql(", {v} AS {u}", v=one.field, u=one.untrimmed) for one in parameters if not one.ordered))


def respelled_label(spellings: Mapping[str, str]) -> Sql:
    return sql('coalesce({spellings} ->> label, label) COLLATE "C"', spellings=lookup(spellings))


def as_columns(fields: Sequence[Field]) -> tuple[list[Sql], list[Field]]:
    """List the columns that a query must select, and the fields as a query around that one reads them."""
    selected, outer = [], []
    for number, one in enumerate(fields):
        parts = {"text": one.text, "native": one.native if one.type != "text" else None, "occurrences": one.occurrences}
        names = {part: Sql(f"{part}{number}") if value else None for part, value in parts.items()}
        selected += [sql("{value} AS {name}", value=value, name=names[part]) for part, value in parts.items() if value]
        outer.append(replace(one, text=Sql(f"text{number}"), native=names["native"], occurrences=names["occurrences"]))
    return selected, outer


def is_word(text: str) -> bool:
    return not re.match(NO_WORD, text)


def column_type(one: Field) -> str | None:
    """Give the type that follows from a field's column, if it has one."""
    if one.type in NUMBER_TYPES:
        return INTEGER if one.type in INTEGER_TYPES else REAL
    if one.type in ("date", *TIMESTAMP_TYPES):
        return DATE
    return BOOLEAN if one.type == "boolean" else one.type and STRING


def surely_fits(one: Field, kind: str) -> bool:
    return kind in (STRING, column_type(one)) or (kind, column_type(one)) == (REAL, INTEGER)


def parameter_of(one: Field, kind: str, number: int) -> Parameter:
    is_column = one.type is not None and not (kind == INTEGER and column_type(one) == REAL)
    parsed = (is_column and not surely_fits(one, kind)) or (one.type, kind) == ("real", REAL)
    native = kind == STRING and (column_type(one) == DATE or one.type in ("interval", "real", FLOAT) or one.any_scale)
    return Parameter(one.name, kind, one.column, parsed=parsed, decimal=one.may_be_money, native=native, number=number)


def typed(one: Field, kind: str) -> Sql:
    """Read a field as a type. The value is null where it is missing or does not fit."""
    if kind == STRING:
        return sql('{text} COLLATE "C"', text=one.clean)
    if kind == BOOLEAN:
        tests = (
            sql("WHEN lower({text}) = ANY ({words}) THEN {truth}", text=one.clean, words=array(words, "text"), truth=t)
            for t, words in _TRUTHS.items()
        )
        return one.text if one.type == "boolean" else sql('CASE {tests} END COLLATE "C"', tests=joined(" ", tests))
    if kind == DATE and column_type(one) == DATE:
        return sql("date_part('epoch', {native})", native=one.native)
    if kind == DATE:
        parse = r"""
            CASE WHEN {text} !~ {day} THEN NULL
                 WHEN {text} ~ ':.*[-+Z]' THEN date_part('epoch', {text}::timestamptz)
                 ELSE date_part('epoch', {text}::timestamp) END
            """
        return sql(parse, text=one.text, day=_DAY)
    if one.type in INTEGER_TYPES:
        return sql("{native}::float8", native=one.native)
    if one.type in NUMBER_TYPES:
        # A numeric becomes a float by way of text anyway, and a real's 0.3 stays 0.3 only in that way.
        return sql("nullif({number}::float8, 'NaN')", number=one.native if one.type == FLOAT else one.text)
    return to_number(Text(sql("regexp_replace({text}, '^[+](?=[0-9.])', '')", text=one.clean))).sql


def number_column(one: Field) -> Sql:
    """Give the form of a field that holds its number unchanged. A float is meant as its text shows it."""
    return one.native if one.native and one.type in (*INTEGER_TYPES, "numeric") else one.text


def as_decimal(one: Field) -> Sql:
    """Read a number as a numeric, which is null for a value that is missing or does not fit."""
    if one.type in NUMBER_TYPES:
        return sql("nullif({number}::numeric, 'NaN')", number=number_column(one))
    parse = "CASE WHEN {text} ~ {decimal} AND octet_length({text}) < 5000 THEN {text}::numeric ELSE {typed} END"
    return sql(parse, text=one.clean, decimal=_DECIMAL, typed=to_number(Text(one.clean)).exact)


def fenced(rows: Sql) -> Sql:
    """Wrap a query so that a value which is costly to find is found once, however often it is read."""
    return sql("SELECT * FROM ({rows}) unit OFFSET 0", rows=rows)


def stored_fields(rows: Sql) -> Step:
    return on_shards(Step("fields", "{rows}", rows=rows)).kept()


def typed_query(
    rows: Sql,
    parameters: Sequence[tuple[Field, Parameter]],
    label: tuple[Field, str] | None,
    fold: Field | None,
    carried: Sequence[Field] = (),
) -> Sql:
    """Write the query of `UnitRows`. The `carried` fields become `c0`, `c1`, …"""
    nothing = Sql("NULL::text")
    is_number = label is not None and label[1] in (INTEGER, REAL)
    target = typed(*label) if label and is_number else Sql("NULL::float8")
    text = typed(label[0], BOOLEAN if label[1] == BOOLEAN else STRING) if label else nothing
    if label and is_number and label[0].type not in INTEGER_TYPES:
        text = sql("CASE WHEN {text} <> ALL ({marks}) THEN {text} END", text=text, marks=MARKS)
    named = {
        "label": text,
        "untrimmed_label": label[0].text if label and label[1] == STRING else text,
        "target": target,
        "fold": fold.clean if fold else nothing,
    }
    for one, parameter in parameters:
        named[parameter.field.code] = value = as_decimal(one) if parameter.exact else typed(one, parameter.type)
        if not parameter.ordered:
            named[parameter.untrimmed.code] = one.text if parameter.type == STRING else value
    named |= {f"c{number}": one.copied for number, one in enumerate(carried)}
    values = (sql("{value} AS {name}", value=value, name=Sql(name)) for name, value in named.items())
    return sql("SELECT id, unit,\n  {values}\nFROM ({rows}) unit", values=joined(",\n", values), rows=rows)
