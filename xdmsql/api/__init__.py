"""The Python API. The commands are a thin layer over it.

Its methods import what they need when they are called, so that reading an item loads no parser and no operator.
"""

import os
import re
from contextlib import ExitStack

from xdmsql.api.export_api import ExportApi
from xdmsql.api.item import Item as Item
from xdmsql.api.mining_api import MiningApi
from xdmsql.api.sql_api import SqlApi
from xdmsql.api.write_api import check as check
from xdmsql.errors import InputError
from xdmsql.postgres.defaults import DEFAULT_CATALOGUE, DEFAULT_KEEP, DEFAULT_MEMORY, MAX_CONNECTIONS
from xdmsql.postgres.runner import Observer
from xdmsql.postgres.session import Session
from xdmsql.schema.catalogue import Catalogue


class Database(MiningApi, ExportApi, SqlApi):
    """A connection to a catalogue, from `connect`. Wherever an item's name goes, an `Item` goes too.

    The examples of its methods, and of those of `Item`, follow this one:

    >>> import xdmsql
    >>> db = xdmsql.connect()
    >>> sales = db.load("examples/sales.csv")
    >>> rules = db.mine_rules(sales, group="invoice", item="product", count=2, name="rules")
    >>> model = db.mine_tree("examples/loans.csv", class_="repaid", name="risk")
    """


def connect(
    dsn: str | None = None,
    database: str | None = "main",
    *,
    catalog: str = DEFAULT_CATALOGUE,
    connections: int | None = None,
    memory: int = DEFAULT_MEMORY,
    keep: int | None = None,
    on_step: Observer | None = None,
) -> Database:
    """Connect to a PostgreSQL server. With no `dsn` and no XDMSQL_DSN, that is the private one.

    `database` is the XDM database for what names none. With None it is main, but an item that several have is an error.
    `connections` is the most that share a step. By default it is one for each core of the private server, and on
    another server as many processes as its parallel settings allow one query.
    `memory` is the megabytes that each connection may use for one sort or hash table, and for temporary tables.
    `keep` is the megabytes of work tables that are kept for later runs, or else XDMSQL_KEEP; 0 keeps none.
    `on_step` is told each step's name and SQL.

    >>> with xdmsql.connect(database="shop") as shop:
    ...     print(shop.items())
    """
    if connections is not None and not 1 <= connections <= MAX_CONNECTIONS:
        raise InputError(
            f"A run needs at least one connection and takes at most {MAX_CONNECTIONS}, and not {connections}."
        )
    if not 1 <= memory <= 100_000:
        raise InputError(f"The memory is 1 to 100,000 megabytes, and not {memory}.")
    kept = str((os.environ.get("XDMSQL_KEEP") or DEFAULT_KEEP) if keep is None else keep).strip()
    if not re.fullmatch("[0-9]{1,9}", kept):
        raise InputError(f"What is kept for later runs is 0 to 999,999,999 megabytes, and not {kept}.")
    with ExitStack() as resources:
        if not (dsn := dsn or os.environ.get("XDMSQL_DSN")):
            from xdmsql.postgres.server import PrivateServer  # needs POSIX

            server = PrivateServer()
            resources.enter_context(server.in_use())
            dsn = server.dsn
        session = Session(dsn, connections, memory)
        resources.callback(session.close)
        return Database(Catalogue(session, catalog), database, int(kept), on_step, resources.pop_all())
