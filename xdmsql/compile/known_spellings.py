"""Reading a table's case-insensitive columns in the spellings that a model or a set of rules already has."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from xdmsql.compile import columns
from xdmsql.schema.layout import Attachment, Column, Respelled, Table, TabularLayout
from xdmsql.steps import Sql, identifier, joined, sql

_ROW = Sql("source")
_TAKE_ANY_TEXT = ("bpchar", "citext", "text")


def lenient_columns(layout: TabularLayout, table: Table) -> list[Column]:
    """List the text columns whose values have several spellings. Keys are left out, since they name and join rows."""
    keys = {*table.primary_key, *(name for key in table.foreign_keys for name in key.columns)}
    referring = (key for other in layout.tables for key in other.foreign_keys if key.table == table.name)
    keys.update(name for key in referring for name in key.references)
    return [
        column
        for column in table.columns
        if column.equality and column.equality.type[1] in _TAKE_ANY_TEXT and column.name not in keys
    ]


def in_known_spellings(table: Table, lenient: Collection[Column], known: Mapping[str, Sql]) -> Table:
    """Respell the values that equal a known one. `known` has a query for texts, by column or attribute name."""
    attributes = {column: name for name, column in table.row.attributes.items()}
    attributes |= {tag.members: tag.name for tag in table.row.children if tag.members}
    source, values, joins = table.source, [], list[Sql]()
    is_changed = False
    for column in table.columns:
        value = columns.field(_ROW, column.held_as)
        if column in lenient and (texts := known.get(column.name) or known.get(attributes.get(column.name, ""))):
            value, is_changed = _respelled(value, column, texts, joins), True
        values.append(sql("{value} AS {name}", value=value, name=identifier(column.held_as)))
    if not is_changed:
        return table
    if not isinstance(source, Attachment):
        values.append(columns.field(_ROW, table.order))
    rows = sql(
        "(SELECT {values} FROM {rows} source {joins})",
        values=joined(", ", values),
        rows=columns.rows_of(table),
        joins=joined(" ", joins),
    )
    if isinstance(source, Respelled):
        return replace(table, source=replace(source, rows=rows))
    if isinstance(source, Attachment):
        return replace(table, source=Respelled(source.relations, source.query, rows, table, ()))
    return replace(table, source=replace(source, code=rows.code))


def _respelled(value: Sql, column: Column, texts: Sql, joins: list[Sql]) -> Sql:
    """Write a column in the known spellings, and add the join that this takes."""
    alias, own = Sql(f"known{len(joins) + 1}"), Sql("member") if column.is_array else value
    join = sql(
        """
        LEFT JOIN (SELECT {known} AS value, min(spelling COLLATE "C") AS spelling
                   FROM ({texts}) known (spelling) GROUP BY 1) {alias} ON {alias}.value = {own}
        """,
        known=columns.comparable(Sql("spelling"), column),
        texts=texts,
        alias=alias,
        own=columns.comparable(own, column),
    )
    text = sql('coalesce({alias}.spelling, {own}::text COLLATE "C") COLLATE "default"', alias=alias, own=own)
    if not column.is_array:
        joins.append(join)
        return text
    template = """
        CASE WHEN {value} IS NOT NULL THEN array(
            SELECT {text} FROM pg_catalog.unnest({value}::text[]) WITH ORDINALITY members (member, place)
            {join} ORDER BY place
        ) END
        """
    return sql(template, value=value, text=text, join=join)
