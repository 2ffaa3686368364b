"""Receiving a query's rows by COPY, for which the server never waits to be asked."""

import selectors
from collections.abc import Generator, Iterator
from contextlib import closing

import psycopg
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGconn

from xdmsql.postgres.connection import Connection, encoded
from xdmsql.steps import Sql, sql

_PIECE = 2**16  # bytes. The next one then fits the socket, so the server need not wait for the client.
# The binary format escapes nothing. Before a row's one value stand two counts, and before the first row a header.
_BINARY_HEADER, _BINARY_COUNTS = 19, 6


def copied_text(connection: Connection, query: Sql, *, csv: bool) -> Generator[str, None, None]:
    """Yield a query's rows as CSV with a header, or else the texts of its one column."""
    framing = (0, 0) if csv else (_BINARY_HEADER + _BINARY_COUNTS, _BINARY_COUNTS)
    with closing(_copied(connection, query, "csv, HEADER" if csv else "binary", *framing)) as pieces:
        yield from (piece.decode() for piece in pieces)


def copied_binary(connection: Connection, query: Sql) -> Generator[bytearray, None, None]:
    """Yield a query's rows as another server's COPY takes them."""
    return _copied(connection, query, "binary", 0, 0)


def _copied(
    connection: Connection, query: Sql, form: str, skipped: int, skipped_later: int
) -> Generator[bytearray, None, None]:
    statement = sql("COPY ({query}) TO STDOUT (FORMAT {form})", query=query, form=Sql(form))
    piece = bytearray()
    with connection.cursor() as cursor, cursor.copy(encoded(statement)):
        for row in _rows(connection.pgconn):
            piece += row[skipped:] if skipped else row
            skipped = skipped_later
            if len(piece) > _PIECE:
                yield piece
                piece = bytearray()
    yield piece


def _rows(wire: PGconn) -> Iterator[memoryview]:
    """Yield the rows of a running COPY. psycopg's own loop takes longer for a row than the server does."""
    with selectors.DefaultSelector() as selector:
        selector.register(wire.socket, selectors.EVENT_READ)
        while True:
            size, row = wire.get_copy_data(1)
            if size > 0:
                yield row
            elif size == 0:
                selector.select()
                wire.consume_input()
            else:
                break
    for result in list(iter(wire.get_result, None)):
        if result.status != ExecStatus.COMMAND_OK:
            raise psycopg.errors.error_from_result(result)
