"""Running a user's own SQL."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from typing import Any

import psycopg
from psycopg.pq import ExecStatus

from xdmsql.errors import InputError
from xdmsql.postgres.batch import batched
from xdmsql.postgres.connection import Connection, execute, worded
from xdmsql.postgres.stalled_readers import bounded_suspension, spool
from xdmsql.steps import Sql, array, identifier, joined, sql, verbatim

_BATCH = 2000
_AHEAD_ON_PATH = """
    SELECT pg_catalog.set_config('search_path', pg_catalog.concat_ws(',', {ours}, nullif(own, '')), false)
    FROM pg_catalog.current_setting('search_path') own
    """

Answer = tuple[list[str], Iterator[list[tuple[Any, ...]]]]  # column names, and rows in batches


@contextmanager
def spooled(answering: AbstractContextManager[Answer]) -> Iterator[Answer]:
    """Give an answer whose transaction ends with its last row, and whose reader cannot put that off for long."""
    with ExitStack() as transaction:
        names, batches = transaction.enter_context(answering)

        def to_the_end() -> Generator[list[tuple[Any, ...]], None, None]:
            yield from batches
            transaction.close()

        with closing(spool(to_the_end())) as watched:
            yield names, watched


@contextmanager
def run_query(connection: Connection, query: str, schemas: Sequence[str]) -> Iterator[Answer]:
    """Run a user's SQL in one transaction, with `schemas` ahead on the path. The connection is then unfit for ours."""
    try:
        with connection.cursor("xdmsql_query") as streamed, batched(connection) as batch:
            ours = str(joined(",", map(identifier, schemas))) or None
            batch.add(Sql("SET search_path TO DEFAULT"), Sql("SET jit TO DEFAULT"))
            batch.add(sql(_AHEAD_ON_PATH, ours=ours), Sql("SAVEPOINT untried"))
            execute(batch.connection, bounded_suspension())
            cursor: psycopg.Cursor[tuple[Any, ...]] = streamed
            try:
                cursor.execute(query.encode())
            except (psycopg.errors.SyntaxError, psycopg.errors.FeatureNotSupported):
                # Only a single SELECT can be a cursor. A script may end the transaction, which the path must outlast.
                execute(connection, Sql("ROLLBACK TO untried; COMMIT AND CHAIN"))
                cursor = _run_script(connection, query, schemas)
            names = [column.name for column in cursor.description or ()]
            yield names, _batches(cursor) if names else iter(())
    except psycopg.ProgrammingError as error:
        raise InputError(worded(error, "The query").message) from error
    except psycopg.Error as error:
        raise worded(error, "The query") from error


def _batches(cursor: psycopg.Cursor[tuple[Any, ...]]) -> Iterator[list[tuple[Any, ...]]]:
    while rows := cursor.fetchmany(_BATCH):
        yield rows
        if len(rows) < _BATCH:
            return


def _run_script(connection: Connection, query: str, schemas: Sequence[str]) -> psycopg.Cursor[tuple[Any, ...]]:
    """Run a user's statements so that what they create lands in the user's own schema, and not among the views.

    The server creates in the first schema of the path, so the user's own goes first. If that would hide a view, what
    lands among the views is moved afterwards.
    """
    # Those that belong to a table, such as its indexes and sequences, move with it.
    among_views = sql(
        """
        SELECT c.oid, c.oid::regclass::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE nspname = ANY ({schemas}) AND relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND NOT EXISTS (
            SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND relkind = 'S'
                                        AND deptype IN ('a', 'i'))
        """,
        schemas=array(schemas, "name"),
    )
    before = dict(execute(connection, among_views).fetchall())
    own = next((name for name in _search_path(connection) if name not in schemas), None)
    if own:
        own_first = """
            SELECT set_config('search_path', quote_ident({own}) || ',' || current_setting('search_path'), false)
            WHERE NOT EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
                              WHERE nspname = {own} AND to_regclass(quote_ident(relname)) <> c.oid)
        """
        execute(connection, sql(own_first, own=own))
    try:
        cursor = connection.execute(query.encode()).set_result(-1)
    except psycopg.ProgrammingError:
        if not _left_copy(connection):
            raise
        raise InputError(
            "COPY to STDOUT or from STDIN does not work here. Write SELECT … with --format csv, store a file with "
            "load, or use \\copy in psql, which sql opens when it has no query."
        ) from None
    for oid, name in execute(connection, among_views).fetchall():
        if own and oid not in before:
            execute(connection, sql("ALTER TABLE {name} SET SCHEMA {own}", name=verbatim(name), own=identifier(own)))
    return cursor


def _search_path(connection: Connection) -> list[str]:
    return [name for (name,) in execute(connection, Sql("SELECT unnest(current_schemas(false))"))]


def _left_copy(connection: Connection) -> bool:
    """End each COPY of the script that the server is waiting in, so that the transaction can roll back."""
    wire, was_copying = connection.pgconn, False
    while result := wire.get_result():
        was_copying = True
        if result.status == ExecStatus.COPY_IN:
            wire.put_copy_end(b"refused")
        elif result.status == ExecStatus.COPY_OUT:
            connection.cancel_safe()
            with suppress(psycopg.OperationalError):
                while wire.get_copy_data(0)[0] >= 0:
                    pass
    return was_copying
