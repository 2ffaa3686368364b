"""Opening a connection that is fit for mining, and wording the server's errors."""

import logging
import re
import selectors
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from xdmsql.errors import InputError, NoDatabaseError, RunError, XdmError
from xdmsql.postgres.interrupts import Connection as Connection
from xdmsql.postgres.libpq_variables import variables_for
from xdmsql.postgres.loaders import read_any_value
from xdmsql.postgres.statement_size import check_size
from xdmsql.steps import Sql, identifier, joined, sql

# psycopg logs the errors of cleaning up after a lost connection. With no handler, Python would print them before ours.
logging.getLogger("psycopg").addHandler(logging.NullHandler())

OLDEST_SERVER = 15
PATIENCE_SECONDS = 10  # for a server to answer, or a pooler to find a free session
COPY_ADVICE = "Or leave out --dsn and XDMSQL_DSN, and copy the data to the private server: xdmsql load --from DSN"

_DSN_ADVICE = "Check --dsn or XDMSQL_DSN, or leave both out to use a private server."
_POOLER_PROBES = 5
# Anyone's function or operator on the user's path, as of the extension intarray, could outbid a built-in one.
_OWN_SCHEMAS = "pg_catalog, pg_temp"
_OWN_SEARCH_PATH = f"search_path = {_OWN_SCHEMAS}"

# Values are spelled and SQL is read the same way whatever the server's defaults are. A helper connection idles
# while the main one works, and the lock that marks a run as alive must last as long as the run.
SPELLINGS = {"DateStyle": "ISO", "IntervalStyle": "iso_8601", "extra_float_digits": "1", "bytea_output": "hex"}
SYNTAX = {"standard_conforming_strings": "on", "array_nulls": "on", "transform_null_equals": "off"}
_SESSION_SETTINGS = {
    "search_path": _OWN_SCHEMAS,
    **SPELLINGS,
    **SYNTAX,
    "default_transaction_isolation": "read committed",
    "idle_session_timeout": "0",
    "jit": "off",  # even for an EXPLAIN, compiling a wide statement takes gigabytes and cannot be cancelled
    "citus.propagate_set_commands": "none",  # with a SET LOCAL, Citus would pass on all that was sent along with it
}
# The last ends a running step soon after its client is killed; servers on Windows reject it.
_PREPARATION = """
    SET LOCAL {path};
    SELECT to_regclass('pg_dist_partition') IS NOT NULL, {settings},
           (SELECT set_config(name, 'lz4', false) FROM pg_settings
            WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals)),
           CASE WHEN version() !~* 'windows|visual c|mingw'
                THEN set_config('client_connection_check_interval', '1s', false) END
    WHERE {condition}
"""
# As DISCARD ALL, which would need an exchange of its own.
_FORGETTING = """
    CLOSE ALL; RESET SESSION AUTHORIZATION; RESET ROLE; RESET ALL; DEALLOCATE ALL; UNLISTEN *;
    DISCARD TEMP; DISCARD SEQUENCES; SELECT pg_catalog.pg_advisory_unlock_all()
"""
_DATABASE_PRIVILEGES = {
    "CREATE": "Ask its owner to GRANT CREATE ON DATABASE to this role, or to make xdmsql's schemas for it.",
    "TEMPORARY": "Ask its owner to GRANT TEMPORARY ON DATABASE to this role.",
}
# By SQLSTATE.
_REMEDIES = {
    "25006": "This needs to write, and the server is a replica or the session read-only. Connect to the primary. "
    + COPY_ADVICE,
    "25P03": "The server limits idle time in a transaction. Use --connections 1, and read rows without a pause.",
    "25P04": "Raise transaction_timeout for this role, or mine less data.",
    "40001": "A replica gave way to changes from its primary. Run it again, or connect to the primary.",
    "40P01": "It gave way to another session. Run it again.",
    "42501": "Ask the database's owner for that privilege.",
    "53100": "Free some space on the server, or mine less data. Nothing was changed.",
    "53200": "Lower --memory or --connections, or mine less data.",
    "53400": "Ask for a higher temp_file_limit, raise --memory, or mine less data.",
    "55P03": "Another session holds a lock on it. Run it again later.",
    "57014": "If statement_timeout cut it short, raise that for this role, or mine less data.",
}


def connect(dsn: str, memory: int, role: str | None = None, *, vetted: bool = False) -> Connection:
    """Open a connection with our settings. `vetted` says that another one to this DSN has found the server fit."""
    connection = _open(dsn)
    try:
        read_any_value(connection)
        with server_errors("Connecting"):
            if not vetted:
                _refuse_unfit_server(connection)
            # A shared session would pass the settings on to strangers, so behind a proxy they wait for the probe.
            answer = _first_answer(connection, str(_direct_preparation(connection, memory)))
            connection.has_citus = answer == b"t"
            if answer is None:
                if not vetted:
                    _refuse_shared_sessions(connection, dsn)
                ((connection.has_citus, *_),) = execute(connection, _preparation({}, Sql("true"))).set_result(-1)
                # A pooler's session that has had temporary tables keeps the buffers that it has.
                with suppress(psycopg.errors.InvalidParameterValue):
                    execute(connection, sql("SELECT {calls}", calls=setting_calls(_buffers(memory), local=False)))
            if role:
                take_role(connection, role)
    except BaseException:
        connection.close()
        raise
    return connection


def connect_to_read(dsn: str) -> Connection:
    """Open a connection that changes nothing, not even its session, so that a pooler may share that.

    All its work must be in transactions that begin with `local_settings`.
    """
    connection = _open(dsn, "Check the DSN of --from. A password that it lacks comes from ~/.pgpass or PGPASSWORD.")
    read_any_value(connection)
    connection.read_only = True
    return connection


def local_settings() -> list[Sql]:
    """Write the statements that give one transaction our settings. They take no snapshot."""
    lasting = ("default_transaction_isolation", "idle_session_timeout", "search_path")
    values = ((name, value) for name, value in _SESSION_SETTINGS.items() if name not in lasting)
    settings = (sql("SET LOCAL {name} = {value}", name=Sql(name), value=value) for name, value in values)
    return [Sql(f"SET LOCAL {_OWN_SEARCH_PATH}"), *settings]


def reset_or_close(connection: Connection, memory: int, role: str | None) -> None:
    """Restore a connection to what `connect` gave. Close it behind a pooler, where RESET gives the pool's values."""
    is_reset = False
    try:
        with suppress(psycopg.Error):
            script = joined("; ", [sql(_FORGETTING), _direct_preparation(connection, memory)])
            if execute(connection, script).set_result(-1).rowcount:
                if role:
                    take_role(connection, role)
                is_reset = True
    finally:
        if not is_reset:
            connection.close()


def take_role(connection: Connection, role: str) -> None:
    execute(connection, sql("SET ROLE {role}", role=identifier(role)))


@contextmanager
def users_search_path(connection: Connection) -> Iterator[None]:
    """Resolve names in the block as the user's own SQL would. Our own names there need pg_catalog."""
    with connection.transaction():
        execute(connection, Sql("SET LOCAL search_path TO DEFAULT"))
        yield
        execute(connection, Sql(f"SET LOCAL {_OWN_SEARCH_PATH}"))


def with_users_search_path(connection: Connection, query: Sql) -> list[tuple[Any, ...]]:
    """Run one query under `users_search_path`, in one exchange. An error ends any transaction around it."""
    script = "SET LOCAL search_path TO DEFAULT; {query}; SET LOCAL {path}"
    return execute(connection, sql(script, query=query, path=Sql(_OWN_SEARCH_PATH))).set_result(1).fetchall()


def setting_calls(settings: Mapping[str, str], *, local: bool) -> Sql:
    return Sql(", ".join(f"pg_catalog.set_config('{name}', '{value}', {local})" for name, value in settings.items()))


def execute(connection: psycopg.Connection[tuple[Any, ...]], statement: Sql) -> psycopg.Cursor[tuple[Any, ...]]:
    # With no parameters psycopg leaves % alone.
    return connection.execute(encoded(statement))


def encoded(statement: Sql) -> bytes:
    """Give a statement as it is sent, or refuse it if it is too large to plan."""
    check_size(text := str(statement))
    return text.encode()


def single(connection: psycopg.Connection[tuple[Any, ...]], query: Sql) -> Any:
    """Give the first value of a query, or None where it has no row."""
    row = execute(connection, query).fetchone()
    return row[0] if row else None


@contextmanager
def server_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise worded(error, doing) from error


def worded(error: psycopg.Error, doing: str) -> XdmError:
    """Turn a server's error into ours, which says what failed and what to do."""
    facts = (error.diag.message_primary or str(error), error.diag.message_detail, error.diag.message_hint)
    cause = " ".join(fact.strip().rstrip(".") + "." for fact in facts if fact)
    state = error.sqlstate or ""
    # Our own connection has carried this error and lives on. A pooler's complaints come as 08P01.
    if state.startswith("080") and error.diag.severity_nonlocalized == "ERROR":
        return RunError(
            f"{doing} failed, because the server could not use another, such as a Citus worker: {cause} "
            "Check that the other one runs, and that this role exists and may log in there."
        )
    if isinstance(error, psycopg.OperationalError) and (not state or state.startswith(("08", "57P"))):
        return NoDatabaseError(f"{doing} lost the server: {cause} Run it again once the server is back.")
    if state in ("42P01", "XX000") and re.search(r"\.run_\d+_\d+_|could not open relation with OID", cause):
        return RunError(f"{doing} failed: an item that it reads has been dropped in the meantime.")
    if state == "42501" and re.search("denied (for|to create temporary tables in) database", cause):
        needed = "TEMPORARY" if "temporary" in cause else "CREATE"
        return RunError(f"{doing} failed: {cause} {_DATABASE_PRIVILEGES[needed]} {COPY_ADVICE}")
    if state == "0A000" and "lz4" in cause:
        return RunError(f"{doing} failed: {cause} Run the data with a PostgreSQL that has lz4, such as the system's.")
    return RunError(f"{doing} failed: {cause} {_REMEDIES.get(state, '')}".rstrip())


def _buffers(memory: int) -> dict[str, str]:
    return {"temp_buffers": f"{memory}MB"}


def _direct_preparation(connection: Connection, memory: int) -> Sql:
    """Write the statement that prepares a session. Behind a proxy it gives no row and sets nothing."""
    return _preparation(_buffers(memory), sql("pg_backend_pid() = {pid}", pid=connection.info.backend_pid))


def _preparation(more_settings: Mapping[str, str], condition: Sql) -> Sql:
    calls = setting_calls({**_SESSION_SETTINGS, **more_settings}, local=False)
    return sql(_PREPARATION, path=Sql(_OWN_SEARCH_PATH), settings=calls, condition=condition)


def _open(dsn: str, advice: str = _DSN_ADVICE) -> Connection:
    try:
        given = conninfo_to_dict(dsn)
    except psycopg.Error:
        given = None
    # libpq quotes what it cannot read or reach.
    if given is None or any(_may_hold_password(key, str(value)) for key, value in given.items()):
        raise InputError(
            "The DSN cannot be read. Write postgresql://user@host:5432/dbname, with @, / and % in a password "
            "percent-encoded, or host=… user=… dbname=…."
        )
    options: dict[str, Any] = {"connect_timeout": PATIENCE_SECONDS, "fallback_application_name": "xdmsql", **given}
    options["client_encoding"] = "UTF8"
    try:
        with variables_for(dsn):
            return Connection.connect(autocommit=True, prepare_threshold=None, **options)
    except psycopg.Error as error:
        cause = " ".join(str(error).split())
        raise NoDatabaseError(f"No database: {cause}\n{advice}") from None


def _may_hold_password(key: str, value: str) -> bool:
    """Tell whether a bare @ or / in a password, or a wrong separator, may have moved it into this part of a DSN."""
    misplaced = {"host": r"^[^/].*@", "port": r"[^\d,\s]", "dbname": "@"}.get(key)
    return "password" not in key and bool(re.search("|".join(filter(None, [r"(?i)password\s*=", misplaced])), value))


def _refuse_unfit_server(connection: Connection) -> None:
    major = connection.info.server_version // 10000
    if major < OLDEST_SERVER:
        raise NoDatabaseError(f"The server is PostgreSQL {major}. xdmsql needs {OLDEST_SERVER} or newer.")
    encoding = connection.info.parameter_status("server_encoding")
    if encoding != "UTF8":
        raise NoDatabaseError(
            f"The database is encoded in {encoding}, which cannot hold all text. "
            f"Use one created with ENCODING 'UTF8'. {COPY_ADVICE}"
        )


def _refuse_shared_sessions(connection: Connection, dsn: str) -> None:
    """Refuse a proxy that pools transactions, where another client can take our backend while we idle."""
    pid = _backend_pid(connection)
    with closing(_open(dsn)) as other:
        # In a busy pool, one attempt can leave us our backend by chance.
        with suppress(psycopg.errors.ProtocolViolation):  # a pool of single statements takes no BEGIN
            for _ in range(_POOLER_PROBES):
                if _backend_pid(other, first="BEGIN;") == pid or _backend_pid(connection) != pid:
                    break
                other.rollback()
            else:
                return
        with suppress(psycopg.Error):
            other.rollback()
    raise NoDatabaseError(
        "The DSN names a pooler that shares sessions between transactions. xdmsql needs a session of its own "
        f"for work tables and locks: connect to the server directly, or through a pool in session mode. {COPY_ADVICE}"
    )


def _backend_pid(connection: Connection, first: str = "") -> bytes | None:
    return _first_answer(connection, f"{first}SELECT pg_catalog.pg_backend_pid()")


def _first_answer(connection: Connection, query: str) -> bytes | None:
    """Wait only so long for a query's value. A full pool accepts a client and then keeps its first query waiting."""
    wire, deadline, value = connection.pgconn, time.monotonic() + PATIENCE_SECONDS, None
    wire.send_query(query.encode())
    with selectors.DefaultSelector() as selector:
        selector.register(wire.socket, selectors.EVENT_READ)
        while True:
            while wire.is_busy():
                if not selector.select(deadline - time.monotonic()):
                    raise NoDatabaseError(
                        f"The server gave no session within {PATIENCE_SECONDS} seconds. If the DSN names a pooler, "
                        "its pool is full: xdmsql needs two free sessions there."
                    )
                wire.consume_input()
            if not (result := wire.get_result()):
                return value
            if result.status == psycopg.pq.ExecStatus.FATAL_ERROR:
                raise psycopg.errors.error_from_result(result)
            value = result.get_value(0, 0) if result.ntuples else value
