"""Copying tables, a schema or a query from another server, which is only read."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from xdmsql.compile import storing
from xdmsql.engine.sources import attaching
from xdmsql.engine.sources.declared_keys import with_keys
from xdmsql.engine.sources.key_discovery import with_found_keys
from xdmsql.errors import InputError
from xdmsql.language.values import checked_name
from xdmsql.postgres.connection import Connection, connect_to_read, execute, local_settings, server_errors
from xdmsql.postgres.passwords import without_secrets
from xdmsql.postgres.runner import Runner
from xdmsql.postgres.session import Session
from xdmsql.postgres.snapshot import Moment
from xdmsql.schema.attachments import (
    as_compared,
    check_attachment,
    describe_query,
    inspect_schema,
    inspect_tables,
    views_over_others,
)
from xdmsql.schema.layout import Table, TabularLayout, plain_tables
from xdmsql.schema.state import Remote
from xdmsql.steps import Relation, joined

_BYTES_A_REPORT = 2**24


def item_name(remote: Remote, given: str | None) -> str:
    """Check that one kind of thing is asked for, and name the item after it if no name is given."""
    if not remote.dsn.strip():
        raise InputError("--from is empty. Give it the DSN of the server to copy from.")
    if sum(map(bool, (remote.tables, remote.schema, remote.query))) != 1:
        raise InputError("With --from, load either tables, or --schema, or --query.")
    if not given and (remote.query or len(remote.tables) > 1):
        raise InputError("Give the new item a --name.")
    return checked_name(given or remote.schema or remote.tables[0].rpartition(".")[2].strip('"'))


def copy(runner: Runner, name: str, remote: Remote, notes: list[str]) -> tuple[TabularLayout, Remote]:
    """Store what the other server has at one moment, and give its layout and the record that repeats the copy."""
    with closing(connect_to_read(remote.dsn)) as source, server_errors("Copying from the source"):
        recorded, had_secret = without_secrets(remote.dsn, source.info)
        with _transaction(source):
            layout = as_compared(source, _inspected(source, name, remote, notes), name)
            access = [check_attachment(source, table, name) for table in layout.tables]
            derived = views_over_others(source, layout.tables) if len(layout.tables) > 1 else set()
        reader = Runner(Session(remote.dsn, 1, main=source), runner.work_schema)
        with Moment(source, access, local_settings()) as moment:
            moment.begin()
            tables = [attaching.lasting_copy(reader, one, _transferred(reader, runner, one)) for one in layout.tables]
            moment.confirm()
    if had_secret:
        notes.append("The password is not stored. For refresh, put it in ~/.pgpass or PGPASSWORD.")
    if remote.keys or remote.foreign_keys:
        tables = with_keys(runner, tables, remote.keys, remote.foreign_keys, notes)
    if not remote.foreign_keys:
        tables = with_found_keys(runner, tables, notes, derived)
    return replace(layout, tables=tuple(tables)), replace(remote, dsn=recorded)


@contextmanager
def _transaction(source: Connection) -> Iterator[None]:
    with source.transaction():
        execute(source, joined("; ", local_settings()))
        yield


def _inspected(source: Connection, name: str, remote: Remote, notes: list[str]) -> TabularLayout:
    if remote.query:
        return plain_tables([describe_query(source, remote.query, name)])
    if remote.schema:
        return plain_tables(inspect_schema(source, remote.schema, notes), several=True)
    return plain_tables(inspect_tables(source, remote.tables, notes))


def _transferred(reader: Runner, writer: Runner, table: Table) -> Relation:
    def pieces() -> Generator[bytearray, None, None]:
        size = 0
        with closing(reader.stream_binary(storing.copy_rows(table).named(f"reading {table.name}"))) as stream:
            for piece in stream:
                if size == 0 or (size + len(piece)) // _BYTES_A_REPORT > size // _BYTES_A_REPORT:
                    writer.report(f"copying {table.name}, {size / 10**6:,.0f} MB so far")
                size += len(piece)
                yield piece

    with closing(pieces()) as arriving:
        rows = writer.load_binary("rows", storing.numbered_columns(storing.copied_columns(table)), arriving)
    writer.fetch(storing.analyze(rows))
    return rows
