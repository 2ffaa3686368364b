"""One client's connections to a server."""

import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from psycopg import pq
from psycopg.conninfo import conninfo_to_dict

from xdmsql.errors import NoDatabaseError
from xdmsql.postgres.connection import Connection, connect, take_role
from xdmsql.postgres.defaults import DEFAULT_MEMORY

_OPENED_AT_ONCE = 8


class Session:
    """The main connection, and the helpers that split steps use, opened when first needed."""

    def __init__(
        self, dsn: str, connections: int, memory: int = DEFAULT_MEMORY, role: str | None = None, *, vetted: bool = False
    ) -> None:
        self.memory = memory
        self._dsn = dsn
        self._role = role
        self._opening: list[Future[Connection]] | None = None
        self._spare: list[Session] = []
        self._lent: list[Session] = []
        self.connections = connections
        self.runs = 0  # that are under way
        self.closed = False
        self._main = connect(dsn, memory, role, vetted=vetted)

    @property
    def main(self) -> Connection:
        """A lost one is replaced, but never during a run, whose locks and work tables went with it."""
        if self._main.closed and not self.closed and not self.runs:
            self._close_others()
            self._main = connect(self._dsn, self.memory, self._role, vetted=True)
        return self._main

    def act_as(self, role: str) -> None:
        self._role = role
        take_role(self.main, role)
        self._close_others()

    def open_helpers(self) -> None:
        """In the background, for a run that is likely to want them."""
        if self._opening is None:
            pool = ThreadPoolExecutor(_OPENED_AT_ONCE)
            opening = partial(connect, self._dsn, self.memory, self._role, vetted=True)
            self._opening = [pool.submit(opening) for _ in range(self.connections - 1)]
            pool.shutdown(wait=False)

    @property
    def helpers(self) -> list[Connection]:
        self.open_helpers()
        # A role or server at its limit of connections still works, on fewer.
        return [one.result() for one in self._opening or () if not isinstance(one.exception(), NoDatabaseError)]

    @contextmanager
    def aside(self) -> Iterator["Session"]:
        """A session for streaming to a caller, who may go on using this one between rows, or never finish."""
        session = self._spare.pop() if self._spare else Session(self._dsn, 1, self.memory, self._role, vetted=True)
        self._lent.append(session)
        try:
            yield session
        finally:
            self._lent.remove(session)
            if self._spare or self.closed or session._main.closed:
                session.close()
            else:
                self._spare.append(session)

    def client_environment(self, schemas: Sequence[str]) -> dict[str, str]:
        """libpq's variables for this server. Unlike a command line, they do not show a password to other users."""
        variables = {option.keyword.decode(): option.envvar for option in pq.Conninfo.get_defaults()}
        given = conninfo_to_dict(self._dsn)
        environment = {name.decode(): str(value) for key, value in given.items() if (name := variables.get(key))}
        settings = {"search_path": ",".join([*schemas, '"$user"', "public"]), "role": self._role}
        options = (f"-c {name}=" + re.sub(r"([\\ ])", r"\\\1", value) for name, value in settings.items() if value)
        inherited = environment.get("PGOPTIONS") or os.environ.get("PGOPTIONS", "")
        return environment | {"PGOPTIONS": " ".join([inherited, *options])}

    def close_helpers(self) -> None:
        opening, self._opening = self._opening or [], None
        for one in opening:
            one.add_done_callback(_close_if_open)

    def close(self) -> None:
        self.closed = True
        for session in self._lent:
            session.close()
        self._close_others()
        self._main.close()

    def _close_others(self) -> None:
        while self._spare:
            self._spare.pop().close()
        self.close_helpers()


def _close_if_open(opening: Future[Connection]) -> None:
    if not opening.exception():
        opening.result().close()
