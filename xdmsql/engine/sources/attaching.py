"""Making items of tables that are already in the database."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from xdmsql.compile import storing
from xdmsql.compile.relational.learning.view_catalog import columns_behind
from xdmsql.engine.sources.declared_keys import with_keys
from xdmsql.engine.sources.key_discovery import unlinked, with_found_keys
from xdmsql.errors import InputError, RunError
from xdmsql.language.values import checked_name
from xdmsql.postgres.connection import Connection
from xdmsql.postgres.runner import Runner
from xdmsql.schema.attachments import (
    as_compared,
    check_attachment,
    check_unenforced_key,
    inspect_query,
    inspect_schema,
    inspect_tables,
    linked,
    views_over_others,
)
from xdmsql.schema.layout import Attachment, Layout, Origin, Respelled, Table, TabularLayout, plain_row, plain_tables
from xdmsql.schema.state import State
from xdmsql.steps import Relation, sql


def inspect(
    connection: Connection,
    tables: Sequence[str],
    schema: str | None,
    query: str | None,
    name: str | None,
    notes: list[str],
) -> tuple[str, TabularLayout]:
    """Give the item's name and its layout, and add to `notes` what was left out or added."""
    if sum(map(bool, (tables, schema, query))) != 1:
        raise InputError("Attach either tables, or --schema, or --query.")
    if not name and (query or len(tables) > 1):
        raise InputError("Give the new item a --name.")
    if query:
        found = [inspect_query(connection, query, checked_name(name or ""))]
    else:
        found = inspect_schema(connection, schema, notes) if schema else inspect_tables(connection, tables, notes)
    return checked_name(name or schema or found[0].name), plain_tables(found, several=bool(schema))


def with_all_keys(
    runner: Runner,
    connection: Connection,
    name: str,
    layout: TabularLayout,
    keys: Sequence[str],
    foreign_keys: Sequence[str],
    notes: list[str],
) -> TabularLayout:
    """Add the keys that are given, and unless there is a foreign one among them, those that are found."""
    tables = list(layout.tables)
    if keys or foreign_keys:
        with one_moment(runner, connection, [(name, layout)]):
            tables = with_keys(runner, tables, keys, foreign_keys, notes)
        for table in (table for table in tables if table.unenforced_key):
            check_unenforced_key(connection, table, name)
    if not foreign_keys and len(tables) > 1 and unlinked(tables, derived := views_over_others(connection, tables)):
        try:
            with one_moment(runner, connection, [(name, layout)]):
                tables = with_found_keys(runner, tables, notes, derived)
        except RunError as error:  # a view that is slow or fails must not keep the others from being attached
            notes.append(f"Warning: no keys were found, so give them with --foreign-key. {error.message}")
    return replace(layout, tables=tuple(linked(table, table.foreign_keys) for table in tables))


def is_attached(state: State, source: Attachment) -> bool:
    layouts = (item.layout for item in state.items if item.live)
    return any(table.source == source for one in layouts if isinstance(one, TabularLayout) for table in one.tables)


def one_moment(
    runner: Runner, connection: Connection, items: Sequence[tuple[str, Layout]]
) -> AbstractContextManager[None]:
    """Check the attached tables of named items, and let the block see them all at one moment."""
    access = [
        check_attachment(connection, table, name)
        for name, layout in items
        if isinstance(layout, TabularLayout)
        for table in layout.tables
        if isinstance(table.source, Attachment)
    ]
    return runner.reading(access) if access else nullcontext()


def as_copied(connection: Connection, layout: TabularLayout, name: str) -> TabularLayout:
    """Give a live item as a snapshot would hold it, so that a copy made elsewhere has the same groups and joins."""

    def table(compared: Table) -> Table:
        if not isinstance(source := compared.source, Respelled):
            return compared
        query = str(sql("SELECT * FROM {rows} source", rows=source.rows))
        return replace(compared, row=plain_row(compared.columns), source=Attachment(source.relations, query))

    return replace(layout, tables=tuple(map(table, as_compared(connection, layout, name).tables)))


def snapshots(
    runner: Runner, connection: Connection, items: Sequence[tuple[str, TabularLayout]], *, lasting: bool
) -> list[TabularLayout]:
    """Copy attached items, all at one moment. Only `lasting` copies can be published."""

    def copy(table: Table) -> Table:
        rows = (runner.store if lasting else runner.run)(storing.copy_rows(table))
        return lasting_copy(runner, table, rows) if lasting else storing.copied(table, rows)

    compared = [(name, as_compared(connection, layout, name)) for name, layout in items]
    with one_moment(runner, connection, compared):
        return [replace(layout, tables=tuple(map(copy, layout.tables))) for _, layout in compared]


def lasting_copy(runner: Runner, table: Table, rows: Relation) -> Table:
    """Describe the stored copy of a table, which the runner's server has."""
    copied = storing.copied(table, rows)
    if not isinstance(table.source, Attachment):
        return copied
    # A learner must know what its class is made of, also when the definitions have changed or gone.
    reads = runner.fetch(columns_behind(table.source.relations))
    origin = Origin(Attachment(table.source.relations, table.source.query), tuple(reads))
    return replace(copied, row=plain_row(copied.columns), origin=origin)  # a temporal key adds a column
