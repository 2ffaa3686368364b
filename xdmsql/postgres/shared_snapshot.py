"""A snapshot that an idle connection holds, so that several readings see one moment without a copy."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from xdmsql.errors import NoDatabaseError
from xdmsql.postgres.connection import execute, server_errors
from xdmsql.postgres.runner import Runner
from xdmsql.postgres.snapshot import Access
from xdmsql.postgres.workspace import tables_named_in
from xdmsql.steps import Sql, sql

# It takes no locks: a reading would queue behind an ALTER TABLE that waits for them, and nothing would end that.
# It idles only while this client's other connections work.
_EXPORT = """
    SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
    SET LOCAL idle_in_transaction_session_timeout = 0;
    SELECT pg_export_snapshot()
    """


class HiddenWorkTable(Exception):
    """A step at the held moment was not run, because it names a work table whose rows may be newer than that."""


class MomentRunner(Runner):
    """A runner whose readings can go back to a moment that it holds."""

    _holder: ExitStack | None = None
    _snapshot: str | None = None
    _is_at_held_moment = False
    _hidden_tables: frozenset[str] = frozenset()

    def __exit__(self, *failure: object) -> None:
        try:
            self.release_moment()
        finally:
            super().__exit__(*failure)

    def hold_moment(self) -> bool:
        """Hold the present moment, and tell whether a connection could be had for that."""
        if self._session.asked_connections == 1:
            return False
        with server_errors("Fixing the moment"), ExitStack() as holder:
            try:
                connection = holder.enter_context(self._session.aside()).main
            except NoDatabaseError:
                return False
            # Closing ends the transaction, also where the server has gone, and frees the connection for helpers.
            holder.callback(connection.close)
            connection.autocommit = False
            ((self._snapshot,),) = execute(connection, sql(_EXPORT)).set_result(-1)
            self._holder = holder.pop_all()
        return True

    def release_moment(self) -> None:
        """Let the server vacuum the rows that only the held moment still sees."""
        holder, self._holder, self._snapshot = self._holder, None, None
        if holder:
            holder.close()

    @contextmanager
    def at_held_moment(self) -> Iterator[None]:
        """Let each `reading` within see the held moment, if there is one. Its steps may raise `HiddenWorkTable`."""
        self._is_at_held_moment = self._snapshot is not None
        try:
            yield
        finally:
            self._is_at_held_moment = False

    @contextmanager
    def reading(self, access: Sequence[Access]) -> Iterator[None]:
        outside = self._hidden_tables
        # Citus has no snapshot across its shards.
        if self._is_at_held_moment and not any(one.on_citus for one in access):
            access = [replace(one, snapshot=self._snapshot) for one in access]
            self._hidden_tables = self._workspace.tables()
        try:
            with super().reading(access):
                yield
        finally:
            self._hidden_tables = outside

    def _announce(self, name: str, statement: Sql) -> None:
        if self._hidden_tables and self._hidden_tables.intersection(tables_named_in(statement.code).values()):
            raise HiddenWorkTable(name)
        super()._announce(name, statement)
