"""Letting go of users' tables when whoever reads their rows stalls, as a pager or a forgotten iterator does."""

import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from itertools import takewhile
from threading import Event, Lock, Thread
from typing import Any, Generic, TypeVar

from xdmsql.steps import Sql, sql

Piece = TypeVar("Piece")

STALL_SECONDS = 15.0
SUSPENDED_SECONDS = 120

_BOUND = "SELECT pg_catalog.set_config({name}, {most}, true) WHERE pg_catalog.current_setting({name}) = '0'"


def bounded_idling(seconds: float) -> Sql:
    """Have the server end this transaction if its client falls silent, unless the server has such a limit."""
    return sql(_BOUND, name="idle_in_transaction_session_timeout", most=f"{seconds}s")


def bounded_suspension() -> Sql:
    """Have the server end this transaction if its reader is suspended or cut off, and so cannot `spool`."""
    blocked = sql(_BOUND, name="tcp_user_timeout", most=f"{SUSPENDED_SECONDS}s")
    return sql("{idle}; {blocked}", idle=bounded_idling(SUSPENDED_SECONDS), blocked=blocked)


def spool(pieces: Generator[Piece, None, None]) -> Generator[Piece, None, None]:
    """Yield the pieces. If the reader stalls, read the rest into a temporary file, which ends their transaction."""
    with closing(_Spool(pieces)) as watched:
        yield from watched


class _Spool(Generic[Piece]):
    def __init__(self, pieces: Generator[Piece, None, None]) -> None:
        self._pieces = pieces
        self._reading = Lock()
        self._closed = Event()
        self._last_read = time.monotonic()
        Thread(target=self._watch, daemon=True).start()

    def __iter__(self) -> Iterator[Piece]:
        return self

    def __next__(self) -> Piece:
        with self._reading:
            try:
                return next(self._pieces)
            finally:
                self._last_read = time.monotonic()

    def close(self) -> None:
        self._closed.set()
        with self._reading:
            self._pieces.close()

    def _watch(self) -> None:
        while not self._closed.wait(STALL_SECONDS / 4):
            with self._reading:
                if time.monotonic() - self._last_read > STALL_SECONDS:
                    self._pieces = self._drained(self._pieces)
                    next(self._pieces)
                    return

    def _drained(self, rest: Generator[Piece, None, None]) -> Generator[Any, None, None]:
        """Store the rest and yield None. Then yield the rest, or raise what failed."""
        import pickle
        import tempfile

        with ExitStack() as opened:
            try:
                with closing(rest):
                    file, count = opened.enter_context(tempfile.TemporaryFile()), 0
                    for piece in takewhile(lambda _: not self._closed.is_set(), rest):
                        pickle.dump(piece, file)
                        count += 1
                file.seek(0)
            except Exception:
                yield None
                raise
            yield None
            yield from (pickle.load(file) for _ in range(count))
