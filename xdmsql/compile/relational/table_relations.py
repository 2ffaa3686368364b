"""An item's tables seen as relations."""

from collections.abc import Mapping
from dataclasses import replace

from xdmsql.compile import columns, placement
from xdmsql.compile.relational.derived_columns import JSON, NUMBERS, TEXTS
from xdmsql.compile.relational.relations import NUMBER, TEXT, RelationSchema, Source, domain
from xdmsql.schema.layout import TABLES, Attachment, Column, ForeignKey, Respelled, Table, TabularLayout
from xdmsql.schema.names import distinct, sql_name
from xdmsql.steps import Sql, Step, all_of, identifier, joined, sql

_LONGEST_ALIAS = 63  # bytes, after which PostgreSQL cuts a name


def table_relations(layout: TabularLayout, name: str, views: Mapping[str, str]) -> dict[str, RelationSchema]:
    """Make a relation of each table, in which arrays that join nothing count as IGNOREd.

    `views` has the qualified names of the item's SQL views. An item's only table goes by `name`.
    """
    relations, has_several = {}, layout.kind == TABLES
    for table in layout.tables:
        names = [column.name for column in table.columns]
        aliases = distinct(names, lambda name: name if len(name.encode()) <= _LONGEST_ALIAS else sql_name(name))
        own = {name: identifier(alias).code for name, alias in zip(names, aliases, strict=True)}
        values = (sql("{v} AS {n}", v=columns.typed(Sql("source"), c), n=Sql(own[c.name])) for c in table.columns)
        rows = placement.attached(columns.rows_of(table))
        relation = RelationSchema(
            table.name if has_several else name,
            {column.name: "text" if domain(column.type) == TEXT else column.type for column in table.columns},
            table.primary_key,
            tuple(key if has_several else replace(key, table=name) for key in table.foreign_keys),
            {column.name for column in table.columns if column.is_array} - _joining_columns(layout, table),
            containers={c.name: _container(c) for c in table.columns if c.is_array or c.type == JSON},
            own=sql("(SELECT {own} FROM {rows} source)", own=joined(", ", values), rows=rows),
            own_columns=own,
            public=_public_source(table, views[table.name if has_several else ""]),
        )
        relations[relation.name] = relation
    return relations


def _container(column: Column) -> str:
    if not column.is_array:
        return JSON
    return NUMBERS if domain(column.type.removesuffix("[]")) == NUMBER else TEXTS


def _public_source(table: Table, view: str) -> Source:
    """Say where users' SQL finds a table: an attached one under its own name, and any other in the item's view."""
    source, names = table.source, [column.name for column in table.columns]
    is_users_table = isinstance(source, Attachment) and not source.query
    rows, public = (columns.rows_of(table).code, names) if is_users_table else (view, distinct(names, sql_name))
    if isinstance(source, Respelled) and source.query:
        # The view has each row's own spelling, so it is respelled as the query was. It takes the query's place, since
        # a model may carry no SQL of a user's.
        renamed = (f"{identifier(old).code} AS {identifier(new).code}" for old, new in zip(public, names, strict=True))
        viewed = f"(SELECT {', '.join(renamed)} FROM {identifier(*view.split('.')).code})"
        rows, public = source.rows.code.replace(source.own_rows.code, viewed), names
    named = zip(table.columns, public, strict=True)
    return Source(rows, {c.name: identifier(name).code + _cast(c.type, attached=is_users_table) for c, name in named})


def _joining_columns(layout: TabularLayout, table: Table) -> set[str]:
    referring = (key for other in layout.tables for key in other.foreign_keys if key.table == table.name)
    return {name for key in table.foreign_keys for name in key.columns}.union(*(key.references for key in referring))


def _cast(kind: str, *, attached: bool) -> str:
    """An attached text may be an enum, and an attached numeric may be money. Neither compares without a cast."""
    if domain(kind) == TEXT:
        return "::text" if attached or kind != "text" else ""
    return "::numeric" if attached and kind == "numeric" else ""


def temporal_keys(layout: TabularLayout) -> list[tuple[Table, ForeignKey]]:
    """List the attached tables' foreign keys with a PERIOD, as they are declared."""
    return [
        (table, key)
        for table in layout.tables
        if isinstance(table.source, Respelled)
        for key in table.source.declared.foreign_keys
        if key not in table.foreign_keys  # a statement sees it as a plain key over an added column
    ]


def spanning_rows(layout: TabularLayout, table: Table, key: ForeignKey) -> Step:
    """Count the rows whose period lies in no single one of those that a temporal foreign key refers to."""
    target = next(other for other in layout.tables if other.name == key.table)
    assert isinstance(table.source, Attachment) and isinstance(target.source, Attachment)
    own = [sql("source.{name}", name=identifier(name)) for name in key.columns]
    referred = [sql("target.{name}", name=identifier(name)) for name in key.references]
    matches = []
    for name, *sides in zip(key.references[:-1], own, referred, strict=False):
        column = target.column(name)
        matches.append(joined(" = ", (columns.comparable(side, column) if column.equality else side for side in sides)))
    return Step(
        "spanning_rows",
        """
        SELECT count(*) FROM {rows} source
        WHERE num_nulls({own}) = 0 AND NOT EXISTS (SELECT FROM {targets} target WHERE {matches} AND {outer} @> {inner})
        """,
        rows=table.source.own_rows,
        own=joined(", ", own),
        targets=target.source.own_rows,
        matches=all_of(matches),
        outer=referred[-1],
        inner=own[-1],
    )
