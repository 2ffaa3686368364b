"""A transaction whose statements travel together, since each exchange with a distant server takes milliseconds."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from xdmsql.postgres.connection import Connection, execute
from xdmsql.steps import Sql, joined

Rows = list[tuple[Any, ...]]

_MOST_CHARACTERS = 1_000_000  # that wait to be sent


class Batch:
    """Single statements wait here until an answer is needed. An error is raised only once they are sent."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._waiting: list[tuple[Sql, Rows]] = []
        self._characters = 0

    @property
    def connection(self) -> Connection:
        """The connection, for statements that go alone. All that waits is sent first."""
        self.send()
        return self._connection

    def add(self, *statements: Sql) -> None:
        for statement in statements:
            self.ask(statement)

    def ask(self, query: Sql) -> Callable[[], Rows]:
        """Queue a query, and give a function that returns its rows."""
        if self._characters > _MOST_CHARACTERS:
            self.send()
        rows: Rows = []
        self._waiting.append((query, rows))
        self._characters += len(query.code)

        def answer() -> Rows:
            if any(rows is waiting for _, waiting in self._waiting):
                self.send()
            return rows

        return answer

    def fetch(self, query: Sql) -> Rows:
        return self.ask(query)()

    def attempt(self, statement: Sql, tolerated: type[psycopg.Error]) -> bool:
        """Run a statement, and tell whether it succeeded. Nothing that waits may fail in the `tolerated` way."""
        self.add(Sql("SAVEPOINT attempt"), statement, Sql("RELEASE attempt"))
        try:
            self.send()
        except tolerated:
            self.add(Sql("ROLLBACK TO attempt"), Sql("RELEASE attempt"))
            return False
        return True

    def send(self) -> None:
        sent, self._waiting, self._characters = self._waiting, [], 0
        if sent:
            cursor = execute(self._connection, joined(";\n", (statement for statement, _ in sent)))
            for (_, rows), result in zip(sent, cursor.results(), strict=True):
                rows += result.fetchall() if result.description is not None else ()


@contextmanager
def batched(connection: Connection) -> Iterator[Batch]:
    """Run a block's statements in one transaction, on a connection that is not in one yet."""
    assert connection.pgconn.transaction_status != TransactionStatus.INTRANS
    batch = Batch(connection)
    try:
        batch.add(Sql("BEGIN"))
        yield batch
        batch.add(Sql("COMMIT"))
        batch.send()
    finally:
        try:
            if connection.pgconn.transaction_status != TransactionStatus.IDLE:
                with suppress(psycopg.Error):
                    execute(connection, Sql("ROLLBACK"))
        finally:
            if connection.pgconn.transaction_status != TransactionStatus.IDLE:
                connection.close()
