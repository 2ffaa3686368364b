"""Running jobs on several connections at the same time."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from threading import Event
from typing import TypeVar

import psycopg

from xdmsql.postgres.connection import Connection

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


def together(
    perform: Callable[[Job, Connection], Outcome],
    jobs: Sequence[Job],
    connections: Sequence[Connection],
    meanwhile: Callable[[], object] | None,
) -> list[Outcome]:
    """Start job n on connection n, and each later job on the first that is free. A failure cancels the others."""
    outcomes: dict[int, Outcome] = {}
    waiting = deque(range(len(connections), len(jobs)))
    # Once a backend is busy, a thread that is still to be started may wait milliseconds behind it for a core.
    all_started = Event()

    def work(connection: Connection, number: int) -> None:
        all_started.wait()
        while True:
            outcomes[number] = perform(jobs[number], connection)
            try:
                number = waiting.popleft()
            except IndexError:
                return

    with ThreadPoolExecutor(len(connections)) as pool:
        futures = []
        try:
            for number, connection in enumerate(connections[: len(jobs)]):
                futures.append(pool.submit(work, connection, number))
            all_started.set()
            if meanwhile:
                meanwhile()
            for future in wait(futures, return_when="FIRST_EXCEPTION").done:
                future.result()
        finally:
            waiting.clear()
            all_started.set()
            # Repeated, because a cancellation that arrives before its statement does nothing.
            while running := [c for c, future in zip(connections, futures, strict=False) if not future.done()]:
                for connection in running:
                    with suppress(psycopg.Error):
                        connection.cancel_safe(timeout=5)
                wait(futures, timeout=0.2)
    return [outcomes[number] for number in range(len(jobs))]
