"""A connection that Ctrl-C cannot leave in the middle of a statement or a transaction."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.transaction import OutOfOrderTransactionNesting


class Connection(psycopg.Connection[tuple[Any, ...]]):
    """psycopg tidies up only after an interrupt that comes while it waits. After any other, this one closes.

    Left open, it would keep its locks, and put all later work in a transaction that no one commits.
    """

    has_citus = False  # its database has that extension
    _is_beginning = False

    def execute(self, *arguments: Any, **options: Any) -> psycopg.Cursor[tuple[Any, ...]]:
        with self._closing_if_busy():
            return super().execute(*arguments, **options)

    def wait(self, *arguments: Any, **options: Any) -> Any:
        # Before psycopg tries to take a BEGIN back. Not at every wait, because a COPY is busy and ends cleanly.
        with self._closing_if_busy() if self._is_beginning else nullcontext():
            return super().wait(*arguments, **options)

    @contextmanager
    def transaction(self, savepoint_name: str | None = None, force_rollback: bool = False) -> Iterator[Any]:
        self._is_beginning, is_inside = True, False
        try:
            with super().transaction(savepoint_name, force_rollback) as transaction, self._closing_if_busy():
                self._is_beginning, is_inside = False, True
                yield transaction
                is_inside = False
        except KeyboardInterrupt:
            if not is_inside or self.pgconn.transaction_status == TransactionStatus.ACTIVE:
                self._abandon()
            raise
        except OutOfOrderTransactionNesting as error:
            self._abandon()
            if isinstance(error.__context__, KeyboardInterrupt):  # which skipped the end of an inner block
                raise error.__context__ from None
            raise
        finally:
            self._is_beginning = False

    @contextmanager
    def _closing_if_busy(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            if self.pgconn.transaction_status == TransactionStatus.ACTIVE:
                self._abandon()
            raise

    def _abandon(self) -> None:
        with suppress(psycopg.Error):
            self.cancel_safe(timeout=5)
        self.close()
