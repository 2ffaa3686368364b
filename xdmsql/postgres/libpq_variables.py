"""Keeping libpq's variables, which describe the user's other servers, away from the private one."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

from psycopg import pq

PRIVATE_SOCKETS = "/tmp/xdmsql-{user}-{home}"

_PRIVATE_HOST = re.compile(PRIVATE_SOCKETS.format(user=r"\d+", home="[0-9a-f]+"))
_ENVIRONMENT_IN_USE = RLock()


@contextmanager
def variables_for(dsn: str) -> Iterator[None]:
    """Hide libpq's variables while the block connects, if the DSN is a private server's.

    The DSN could override most of them, but not PGSERVICE, and older clients would refuse its newer keywords.
    """
    if not _PRIVATE_HOST.search(dsn):
        yield
        return
    names = [option.envvar.decode() for option in pq.Conninfo.get_defaults() if option.envvar]
    with _ENVIRONMENT_IN_USE:
        hidden = {name: os.environ.pop(name) for name in names if name in os.environ}
        try:
            yield
        finally:
            os.environ.update(hidden)
