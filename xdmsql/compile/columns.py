"""Reading the columns of a stored or attached table."""

from collections.abc import Sequence

from xdmsql.schema.layout import FLOAT, TIMESTAMP_TYPES, Attachment, Column, Respelled, Table
from xdmsql.steps import Sql, identifier, joined, sql

_ALL_ROWS = 2**62
_MOST_SORT_KEYS = 800  # which count among the 1,664 entries that a select list can have
_MOST_ARGUMENTS = 100  # of one function, in PostgreSQL
_TRAILING_ZEROS_IN_JSON = r'("(?:[^"\\]|\\.)*")|(\.[0-9]*[1-9])0+\M|\.0+\M'  # a string is matched to be passed over


def rows_of(table: Table) -> Sql:
    """Give a table's rows for FROM. Within a statement, values that the server takes as equal have one text there."""
    source = table.source
    if isinstance(source, Respelled):
        return source.rows
    return source.own_rows if isinstance(source, Attachment) else source


def comparable(text: Sql, column: Column) -> Sql:
    """Make a text fit to be compared with another as the server compares the values of a column with an `equality`."""
    assert column.equality
    # Arrays compare by their members' own operators, which the search path may not show.
    return sql("ARRAY[{value}]", value=column.equality.applied(sql("({text})::text", text=text)))


def field(row: Sql, name: str) -> Sql:
    return sql("{row}.{name}", row=row, name=identifier(name))


def typed(row: Sql, column: Column) -> Sql:
    return sql("{field}::{type}", field=field(row, column.held_as), type=Sql(column.type))


def members(row: Sql, column: Column) -> Sql:
    """Read a column as an array, in which a plain value is the only member."""
    return typed(row, column) if column.is_array else sql("array_remove(ARRAY[{v}], NULL)", v=typed(row, column))


def as_text(value: Sql, column: Column) -> Sql:
    """Write a value, or one member of an array, as XML shows it."""
    kind = column.type.removesuffix("[]")
    if kind in TIMESTAMP_TYPES:
        return sql("replace(replace({value}::{type}::text, ' ', 'T'), 'TBC', ' BC')", value=value, type=Sql(kind))
    if kind == "numeric" and not column.as_text:
        value = sql("{value}::numeric", value=value)  # it may be money, whose own text is $1,000.00
    if column.any_scale or (kind in ("real", FLOAT) and not column.as_text):
        value = in_one_spelling(value, kind)
    return sql("{value}::boolean::text" if kind == "boolean" else '({value}::text COLLATE "C")', value=value)


def in_one_spelling(value: Sql, kind: str) -> Sql:
    """Give equal numbers the same text: 1.0 becomes 1, and -0 becomes 0."""
    if kind in ("real", FLOAT):
        return sql("({value} + 0::{type})", value=value, type=Sql(kind))
    if kind == "jsonb":
        template = "regexp_replace({value}::text, {zeros}, {kept}, 'g')"
        return sql(template, value=value, zeros=_TRAILING_ZEROS_IN_JSON, kept=r"\1\2")
    return sql("trim_scale({value})", value=value) if kind == "numeric" else value


def seen(row: Sql, column: Column) -> Sql:
    """Read a column as XML shows it: as text, or for an array as the texts of its members."""
    if not column.is_array:
        return as_text(field(row, column.held_as), column)
    return sql(
        "array(SELECT {text} FROM unnest({members}) member WHERE member IS NOT NULL)",
        text=as_text(Sql("member"), column),
        members=typed(row, column),
    )


def row_order(row: Sql, table: Table) -> Sql:
    """Give the sort key of a table's rows. Attached rows go by primary key, or else by all their columns."""
    if not isinstance(table.source, Attachment):
        return field(row, table.order)
    columns = [table.column(name) for name in table.primary_key] or table.columns
    values = joined(", ", (_in_fixed_order(row, column) for column in columns))
    return values if len(columns) <= _MOST_SORT_KEYS else sql("ROW({values})", values=values)


def in_order(key: Sql, limit: int | None = None) -> Sql:
    # Only under a LIMIT does PostgreSQL sort the rows first, and not the longer texts that are made of them.
    return sql("ORDER BY {key} LIMIT {limit}", key=key, limit=_ALL_ROWS if limit is None else min(limit, _ALL_ROWS))


def concatenated(pieces: Sequence[Sql]) -> Sql:
    """Concatenate any number of texts, leaving out nulls."""
    if len(pieces) > _MOST_ARGUMENTS:
        starts = range(0, len(pieces), _MOST_ARGUMENTS)
        return concatenated([concatenated(pieces[start : start + _MOST_ARGUMENTS]) for start in starts])
    return sql("concat({pieces})", pieces=joined(", ", pieces))


def column_list(columns: Sequence[Column]) -> Sql:
    """Write the names and types of columns for CREATE TABLE."""
    types = (Sql("text" if column.as_text else column.type) for column in columns)
    return joined(", ", (sql("{n} {t}", n=identifier(c.held_as), t=t) for c, t in zip(columns, types, strict=True)))


def _in_fixed_order(row: Sql, column: Column) -> Sql:
    value = typed(row, column)
    return sql('{value} COLLATE "C"', value=value) if column.type.startswith("text") else value


def without_name(member: Sql) -> Sql:
    """Turn a rule element's name=value into the bare value."""
    return sql("substr({member}, strpos({member}, '=') + 1)", member=member)


def without_names(members: Sql) -> Sql:
    template = "array(SELECT {bare} FROM unnest({members}) WITH ORDINALITY members (member, place) ORDER BY place)"
    return sql(template, bare=without_name(Sql("member")), members=members)
