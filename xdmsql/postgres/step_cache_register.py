"""The register of steps whose tables or answers outlast their run.

It is unlogged, so a crash that empties any of those tables empties it. A table that it does not name is dead work,
which is swept once no run holds the lock that the table is named after.
"""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import psycopg

from xdmsql.postgres.connection import Connection, execute
from xdmsql.postgres.privileges import revocations
from xdmsql.steps import Sql, array, identifier, joined, sql, verbatim

REGISTER = "kept_steps"
MOST_ENTRIES = 500  # every run reads the register, and each table has rows in the server's catalogue

_CREATION = """
    CREATE UNLOGGED TABLE IF NOT EXISTS {register} (
        key text PRIMARY KEY, name text NOT NULL, tables text[] NOT NULL, needs text[] NOT NULL,
        oids oid[] NOT NULL, rows bigint NOT NULL, content text NOT NULL, bytes bigint NOT NULL,
        used timestamptz NOT NULL)
    """
_INSERTION = """
    INSERT INTO {register}
    SELECT *, octet_length(content) + (SELECT coalesce(sum(pg_total_relation_size(to_regclass(own))), 0)
                                       FROM unnest(tables) own), now()
    FROM (SELECT key, name, tables, needs, array(SELECT to_regclass(one)::oid FROM unnest(needs) one), rows, content
          FROM (VALUES {entries}) entry (key, name, tables, needs, rows, content)) entry
    """
# By OID, because a restored dump may have a table's name without its rows.
_INTACT = Sql("(SELECT bool_and((to_regclass(one)::oid = was) IS TRUE) FROM unnest(needs, oids) need (one, was))")
# What was made from a kept table needs more than that does, and so goes before it.
_EVICTION = """
    DELETE FROM {register} WHERE key IN (
        SELECT key
        FROM (SELECT key, fits, sum(bytes) FILTER (WHERE fits) OVER newer AS total,
                     count(*) FILTER (WHERE fits) OVER newer AS entries
              FROM (SELECT *, bytes <= {most_bytes} AND {intact} AND NOT needs && too_large AS fits
                    FROM {register},
                         (SELECT array(SELECT unnest(tables) FROM {register} WHERE bytes > {most_bytes})) _ (too_large)
                    ) entry
              WINDOW newer AS (ORDER BY used DESC, cardinality(needs), key)) entry
        WHERE NOT fits OR total > {most_bytes} OR entries > {most_entries})
    """


@dataclass(frozen=True)
class Entry:
    """What every run reads of a kept step."""

    key: str
    tables: Sequence[str]  # qualified names, as are `needs`
    needs: Sequence[str]  # its own tables, and all that they were made from
    bytes: int = 0


@dataclass(frozen=True)
class Content:
    """What a run reads of a kept step only when it takes it."""

    name: str
    rows: int
    text: str  # SQL for its tables, or its answer as JSON


@cache
def release() -> str:
    """Name this release. Another may index a table differently or mine other rows, so nothing of it is reused."""
    from importlib.metadata import version

    return version("xdmsql")


def run_of(table: str) -> int | None:
    """Give the number of the lock that a work table is named after."""
    match = re.match(r'(?:"\w+"\.")?run_(\d{1,19})_\d+_', table)
    return int(match[1]) if match else None


class Register:
    def __init__(self, connection: Connection, schema: str) -> None:
        self.entries: list[Entry] = []
        self._connection = connection
        self._table = identifier(schema, REGISTER)
        self._exists = False

    def read(self) -> None:
        query = sql("SELECT key, tables, needs, bytes FROM {register}", register=self._table)
        self.entries = [Entry(*row) for row in execute(self._connection, query)]
        self._exists = True

    def claim(self, entry: Entry, lock: Sql) -> Content | None:
        """Read an entry's content, unless it has gone. `lock` is a statement that keeps its tables from the sweep."""
        query = sql(
            "{lock}; SELECT name, rows, content FROM {register} WHERE {this} AND tables = {tables} AND {intact}",
            lock=lock,
            register=self._table,
            this=_among([entry]),
            tables=array(entry.tables, "text"),
            intact=_INTACT,
        )
        row = execute(self._connection, query).set_result(1).fetchone()
        return Content(*row) if row else None

    def update(
        self, new: Sequence[tuple[Entry, Content]], used: Collection[Entry], most_bytes: int = 2**62
    ) -> int | None:
        """Add entries and evict old ones. Give how many had to go, or None on a failure, which spoils no result."""
        if not (new or self._exists):
            return 0
        statements = [
            "SET LOCAL lock_timeout = '2s'; SET LOCAL synchronous_commit = off; SET LOCAL jit = off",
            "SELECT pg_advisory_xact_lock(hashtext('xdmsql'), hashtext({name}))",
            *([] if self._exists else [_CREATION]),
            "UPDATE {register} SET used = now() WHERE {used}",
            *(["DELETE FROM {register} WHERE {replaced}", _INSERTION] if new else []),
            _EVICTION,
        ]
        parts = {
            "register": self._table,
            "name": str(self._table),
            "used": _among(used),
            "replaced": _among([entry for entry, _ in new]),
            "entries": joined(", ", (_values(*one) for one in new)),
            "intact": _INTACT,
            "most_bytes": most_bytes,
            "most_entries": MOST_ENTRIES,
        }
        with suppress(psycopg.Error):
            made = [Sql(table) for entry, _ in new for table in entry.tables]
            if not self._exists:
                made.append(self._table)
            script = [*(sql(one, **parts) for one in statements), revocations(made)]
            cursor = execute(self._connection, joined(";\n", script))
            evicted = sum(result.rowcount for result in cursor.results() if "DELETE" in (result.statusmessage or ""))
            if revoking := [verbatim(statement) for (statement,) in cursor.set_result(-1)]:
                execute(self._connection, joined("; ", revoking))
            return evicted
        return None


def _among(entries: Collection[Entry]) -> Sql:
    return sql("key = ANY ({keys})", keys=array((entry.key for entry in entries), "text"))


def _values(entry: Entry, content: Content) -> Sql:
    return sql(
        "({key}, {name}, {tables}, {needs}, {rows}::bigint, {text})",
        key=entry.key,
        name=content.name,
        tables=array(entry.tables, "text"),
        needs=array(entry.needs, "text"),
        rows=content.rows,
        text=content.text,
    )
