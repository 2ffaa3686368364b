"""One client's connections to a server."""

import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property

from psycopg import pq
from psycopg.conninfo import conninfo_to_dict

from xdmsql.errors import NoDatabaseError
from xdmsql.postgres.connection import Connection, connect, reset_or_close, server_errors, single, take_role
from xdmsql.postgres.defaults import DEFAULT_MEMORY, MAX_CONNECTIONS
from xdmsql.steps import Sql

_OPENED_AT_ONCE = 8
# A step's own settings may hide the server's, which are those that RESET would give.
_WORKERS_OF_A_QUERY = Sql(
    """
    SELECT min(reset_val::integer) FROM pg_catalog.pg_settings
    WHERE name IN ('max_parallel_workers_per_gather', 'max_parallel_workers', 'max_worker_processes')
    """
)


class Session:
    """The main connection, and the helpers that split steps use, opened when first needed."""

    def __init__(
        self,
        dsn: str,
        connections: int | None,
        memory: int = DEFAULT_MEMORY,
        role: str | None = None,
        main: Connection | None = None,
    ) -> None:
        self.memory = memory
        self.dsn = dsn
        self._role = role
        self._opening: list[Future[Connection]] = []
        self._spare: list[Session] = []
        self._lent: list[Session] = []
        self.asked_connections = connections
        self.runs = 0  # that are under way
        self.closed = False
        self._main = main or connect(dsn, memory, role)

    @property
    def main(self) -> Connection:
        """The main connection. A lost one is replaced, but never during a run, whose locks and tables went with it."""
        if self._main.closed and not self.closed and not self.runs:
            self._close_others()
            self._main = self._connect()
        return self._main

    def act_as(self, role: str) -> None:
        self._role = role
        take_role(self.main, role)
        self._close_others()

    @cached_property
    def connections(self) -> int:
        """The most connections that share a step: by default, as many processes as the server allows one query."""
        if self.asked_connections:
            return self.asked_connections
        with server_errors("Reading the server's settings"):
            workers: int = single(self.main, _WORKERS_OF_A_QUERY)
        return min(workers + 1, MAX_CONNECTIONS)

    @cached_property
    def logs_new_tables(self) -> bool:
        """Whether the rows of a new ordinary table always go to the server's log, and from there to any replica."""
        with server_errors("Reading the server's settings"):
            return bool(single(self.main, Sql("SELECT pg_catalog.current_setting('wal_level') <> 'minimal'")))

    def open_helpers(self, wanted: int) -> None:
        """Start opening helper connections in the background, until there are as many as are wanted or allowed."""
        if (missing := min(wanted, self.connections - 1) - len(self._opening)) > 0:
            pool = ThreadPoolExecutor(_OPENED_AT_ONCE)
            self._opening += [pool.submit(self._connect) for _ in range(missing)]
            pool.shutdown(wait=False)

    def helpers(self, wanted: int) -> list[Connection]:
        """Give up to that many helper connections. A role or server at its limit of connections gives fewer."""
        self.open_helpers(wanted)
        return [one.result() for one in self._opening[:wanted] if not isinstance(one.exception(), NoDatabaseError)]

    @contextmanager
    def aside(self) -> Iterator["Session"]:
        """Lend a session for streaming to a caller, who may go on using this one between rows, or never finish."""
        session = self._spare.pop() if self._spare else Session(self.dsn, 1, self.memory, self._role, self._another())
        self._lent.append(session)
        try:
            yield session
        finally:
            self._lent.remove(session)
            if self._spare or self.closed or session._main.closed:
                session.close()
            else:
                self._spare.append(session)

    @contextmanager
    def for_users_sql(self) -> Iterator[Connection]:
        """Lend a connection whose role, settings, locks and temporary tables reach nothing that comes later."""
        with self.aside() as session:
            connection = session.main
            try:
                yield connection
            finally:
                reset_or_close(connection, self.memory, session._role)

    def client_environment(self, schemas: Sequence[str]) -> dict[str, str]:
        """Give libpq's variables for this server. Unlike a command line, they show no password to other users."""
        variables = {option.keyword.decode(): option.envvar for option in pq.Conninfo.get_defaults()}
        given = conninfo_to_dict(self.dsn)
        environment = {name.decode(): str(value) for key, value in given.items() if (name := variables.get(key))}
        settings = {"search_path": ",".join([*schemas, '"$user"', "public"]), "role": self._role}
        options = (f"-c {name}=" + re.sub(r"([\\ ])", r"\\\1", value) for name, value in settings.items() if value)
        inherited = environment.get("PGOPTIONS") or os.environ.get("PGOPTIONS", "")
        return environment | {"PGOPTIONS": " ".join([inherited, *options])}

    def close_helpers(self) -> None:
        opening, self._opening = self._opening, []
        for one in opening:
            if not one.cancel():
                one.add_done_callback(_close_if_open)

    def close(self) -> None:
        self.closed = True
        for session in self._lent:
            session.close()
        self._close_others()
        self._main.close()

    def _connect(self) -> Connection:
        return connect(self.dsn, self.memory, self._role, vetted=True)

    def _another(self) -> Connection:
        """Open one more connection, or take an idle helper's if the helpers have used up the role's connections."""
        try:
            return self._connect()
        except NoDatabaseError:
            opening = [] if self.runs else self._opening
            if not (helper := next((one for one in opening if not one.exception()), None)):
                raise
            opening.remove(helper)
            return helper.result()

    def _close_others(self) -> None:
        while self._spare:
            self._spare.pop().close()
        self.close_helpers()


def _close_if_open(opening: Future[Connection]) -> None:
    if not opening.exception():
        opening.result().close()
