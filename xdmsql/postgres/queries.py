"""Running a user's own SQL."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg

from xdmsql.errors import InputError
from xdmsql.postgres.connection import Connection, execute, worded
from xdmsql.steps import identifier, joined, sql

_BATCH = 2000

Answer = tuple[list[str], Iterator[list[tuple[Any, ...]]]]  # column names, and rows in batches


@contextmanager
def run_query(connection: Connection, query: str, schemas: Sequence[str]) -> Iterator[Answer]:
    """In one transaction, with `schemas` ahead on the search path."""
    path = "SELECT set_config('search_path', concat_ws(',', {ours}, nullif(current_setting('search_path'), '')), true)"
    try:
        with connection.transaction(), connection.cursor("xdmsql_query") as streamed:
            execute(connection, sql(path, ours=str(joined(",", map(identifier, schemas))) or None))
            cursor: psycopg.Cursor[tuple[Any, ...]] = streamed
            try:
                with connection.transaction():
                    streamed.execute(query.encode())
            except (psycopg.errors.SyntaxError, psycopg.errors.FeatureNotSupported):
                # Only a single SELECT can be a cursor.
                cursor = connection.execute(query.encode()).set_result(-1)
            names = [column.name for column in cursor.description or ()]
            yield names, iter(lambda: cursor.fetchmany(_BATCH), []) if names else iter(())
    except psycopg.ProgrammingError as error:
        raise InputError(worded(error, "The query").message) from error
    except psycopg.Error as error:
        raise worded(error, "The query") from error
