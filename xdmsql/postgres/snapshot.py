"""The transactions in which users' tables are seen at one moment."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import psycopg

from xdmsql.errors import RunError
from xdmsql.postgres.connection import Connection, execute, single, users_search_path
from xdmsql.steps import Sql, joined, sql

# pg_class is read at the snapshot, and the two functions tell the present.
_CHANGED_PAST_SNAPSHOT = """
    SELECT relname FROM pg_catalog.pg_class
    WHERE oid = ANY (ARRAY(SELECT relation FROM pg_catalog.pg_locks WHERE pid = pg_catalog.pg_backend_pid()))
      AND relkind IN ('r', 'p', 'm')
      AND (relfilenode <> 0::pg_catalog.oid AND relfilenode <> pg_catalog.pg_relation_filenode(oid)
           OR NOT relispartition AND oid <> pg_catalog.pg_partition_root(oid)::pg_catalog.oid)
    """
# Between a held snapshot and the locks, a table can also be created, swapped for another, or lose a partition.
_REPLACED_PAST_SNAPSHOT = """
    WITH locked AS (
        SELECT relation FROM pg_catalog.pg_locks WHERE pid = pg_catalog.pg_backend_pid() AND mode = 'AccessShareLock')
    SELECT name FROM locked, pg_catalog.pg_identify_object('pg_catalog.pg_class'::pg_catalog.regclass, relation, 0)
    WHERE type IN ('table', 'materialized view') AND schema !~ '^pg_' AND NOT EXISTS (
        SELECT FROM pg_catalog.pg_class JOIN pg_catalog.pg_namespace ON pg_namespace.oid = relnamespace
        WHERE pg_class.oid = relation AND pg_catalog.quote_ident(relname) = name
          AND pg_catalog.quote_ident(nspname) = schema)
    UNION ALL
    SELECT relname FROM locked JOIN pg_catalog.pg_inherits ON inhparent = relation
    JOIN pg_catalog.pg_class ON pg_class.oid = inhparent AND relkind = 'p'
    WHERE pg_catalog.pg_partition_root(inhrelid)::pg_catalog.oid
          IS DISTINCT FROM pg_catalog.pg_partition_root(inhparent)::pg_catalog.oid
    """


@dataclass(frozen=True)
class Access:
    """What it takes to read one attached table, view or query."""

    tables: list[Sql]  # to lock; LOCK TABLE takes neither materialized views nor foreign tables
    rereadable: bool  # it runs no SQL of the user's, so its rows depend on nothing but the snapshot
    check_again: Callable[[], object]
    on_citus: bool = False  # a table of Citus's, which plans only simple queries and gives each shard its own moment
    snapshot: str | None = None  # of an earlier moment to read it at, which another connection holds
    rows: int = 0  # as last estimated


class Moment(ExitStack):
    """One snapshot of users' tables. Leaving it ends the transaction of each connection that shares it."""

    def __init__(self, main: Connection, access: Sequence[Access], settings: Sequence[Sql] = ()) -> None:
        super().__init__()
        self._settings = settings
        self._main = main
        self._access = access
        self._held = next((one.snapshot for one in access if one.snapshot), None)
        self._invited: list[Connection] = []
        self._helpers: list[Connection] = []
        self._tables = [table for one in access for table in one.tables]
        self._lock = sql("LOCK TABLE {tables} IN ACCESS SHARE MODE", tables=joined(", ", self._tables))

    def begin(self) -> None:
        # TRUNCATE ignores snapshots, so the tables are locked before the snapshot is taken.
        going_back = [sql("SET TRANSACTION SNAPSHOT {snapshot}", snapshot=self._held)] if self._held else []
        try:
            self._repeatable_read(self._main, [*going_back, self._lock] if self._tables else going_back)
        except psycopg.errors.InsufficientPrivilege:
            self._repeatable_read(self._main, going_back)
            self._lock_by_reading()
        except (psycopg.errors.InvalidParameterValue, psycopg.errors.UndefinedObject):
            raise RunError("The connection that held the run's moment was ended. Run it again.") from None
        if self._held:
            self._refuse_changes(self._main)
        for one in self._access:
            one.check_again()  # the lock may have waited for an ALTER TABLE

    def joined_by(self, helpers: Sequence[Connection]) -> list[Connection]:
        """Let helper connections share the snapshot, and give those that do."""
        if new := [helper for helper in helpers if helper not in self._invited]:
            self._invited += new
            self._share_with(new)
        return [helper for helper in helpers if helper in self._helpers]

    def _share_with(self, helpers: Sequence[Connection]) -> None:
        snapshot = single(self._main, Sql("SELECT pg_export_snapshot()"))
        # Waiting behind an owner's ALTER, which itself waits for us, would never end.
        start = [sql("SET TRANSACTION SNAPSHOT {snapshot}", snapshot=snapshot)]
        start += [sql("{lock} NOWAIT", lock=self._lock)] if self._tables else []
        for helper in helpers:
            with suppress(psycopg.errors.LockNotAvailable, psycopg.errors.InsufficientPrivilege):
                self._repeatable_read(helper, start)
                self._helpers.append(helper)

    def confirm(self) -> None:
        """Refuse what was read, if a change that ignores snapshots got past the locks.

        A materialized view, or a table that a function reads, is locked only when it is read, and ATTACH PARTITION
        does not wait for readers.
        """
        for connection in (self._main, *self._helpers):
            self._refuse_changes(connection)

    def _repeatable_read(self, connection: Connection, first: Sequence[Sql]) -> None:
        """Begin a transaction that stays open only if its first statements succeed."""
        with ExitStack() as attempt:
            attempt.enter_context(connection.transaction())
            isolation = Sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            execute(connection, joined("; ", [isolation, *self._settings, *first]))
            self.push(attempt.pop_all())

    def _lock_by_reading(self) -> None:
        """Lock the tables for a role that may read only some columns, and so may not LOCK. The snapshot comes first."""
        with users_search_path(self._main):
            execute(self._main, joined("; ", (sql("SELECT FROM {t} LIMIT 0", t=table) for table in self._tables)))
        self._refuse_changes(self._main)

    def _refuse_changes(self, connection: Connection) -> None:
        if self._held and (name := single(connection, sql(_REPLACED_PAST_SNAPSHOT))):
            raise RunError(f"{name} was replaced or lost a partition while the run read it. Run it again.")
        if name := single(connection, sql(_CHANGED_PAST_SNAPSHOT)):
            raise RunError(f"{name} was truncated, rewritten or made a partition while the run read it. Run it again.")
