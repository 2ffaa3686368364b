"""The tables of a run that is not published yet, and the sweeping of those that dead runs left."""

import re
import secrets
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count

import psycopg

from xdmsql.postgres.connection import Connection, execute, single
from xdmsql.postgres.step_cache_register import REGISTER, Content, Entry, Register, run_of
from xdmsql.steps import Relation, Sql, array, identifier, joined, sql

TABLES_A_DROP = 100  # each takes several of the locks that the whole server shares
# pg_class has no index by schema. A replica can neither drop work tables nor read their register.
_TABLES = """
    SELECT relname FROM pg_depend JOIN pg_class ON oid = objid
    WHERE refclassid = 'pg_namespace'::regclass AND refobjid = (SELECT to_regnamespace(quote_ident({schema})))
      AND classid = 'pg_class'::regclass AND relkind = 'r' AND NOT pg_is_in_recovery()
    """
_TABLE = re.compile(r'"\w+"\."(run_\d+_\d+_\w*)"')


def tables_named_in(code: str) -> dict[str, str]:
    """Find the work tables and stored items' tables in some SQL, and give each one's name by its qualified name.

    A step's `inputs` may lack some, where its SQL was put together from strings. That only spoils an estimate, but
    keeping, moving or distributing a step needs them all. No two tables ever have one name, so this is exact.
    """
    return {match[0]: match[1] for match in _TABLE.finditer(code)}


class Workspace:
    """Names a run's tables after a session lock, which tells other clients that they are in use."""

    def __init__(self, connection: Connection, schema: str) -> None:
        self._connection = connection
        self.schema = schema
        self._numbers = count(1)
        self._tables: dict[str, Relation] = {}
        self._has_evicted = False
        self.register = Register(connection, schema)
        self._run = secrets.randbits(62)
        self._held: list[int] = []  # this run, and those whose kept tables it reads
        self._sweep(self._holding([self._run]))

    def new_table(self, purpose: str, *, temporary: bool) -> Relation:
        name = f"run_{self._run}_{next(self._numbers)}_{re.sub(r'[^a-z0-9]+', '_', purpose.lower())[:24]}"
        code = identifier("pg_temp" if temporary else self.schema, name).code
        self._tables[name] = Relation(code, name=name, temporary=temporary)
        return self._tables[name]

    def shared_twin(self, temporary: Relation) -> Relation:
        """Name a table of the work schema that is to take over from a temporary one."""
        return replace(temporary, code=identifier(self.schema, temporary.name).code, temporary=False)

    def hand_over(self, twin: Relation) -> None:
        """Let a `shared_twin` stand for its temporary table from now on."""
        self._tables[twin.name] = twin

    def tables(self) -> frozenset[str]:
        """Give the name of each table that this run has made and not dropped."""
        return frozenset(self._tables)

    def named_in(self, code: str) -> list[Relation]:
        """Find this run's tables in some SQL."""
        names = dict.fromkeys(tables_named_in(code).values())
        return [self._tables[name] for name in names if name in self._tables]

    def drop(self, tables: Sequence[Relation]) -> None:
        """Drop the tables of some relations, each of which may be a union of several."""
        named = self.named_in(" ".join(table.code for table in tables))
        self._drop([self._tables.pop(table.name) for table in named])

    def claim(self, entry: Entry) -> Content | None:
        """Take what an earlier run kept, which then stays until this run ends."""
        return self.register.claim(entry, self._holding({run for run in map(run_of, entry.tables) if run is not None}))

    def keep(self, new: Sequence[tuple[Entry, Content]], used: Collection[Entry], most_bytes: int = 2**62) -> None:
        """Register kept steps, just before `close`, and forget what was kept of dropped items."""
        evicted = self.register.update(new, used, most_bytes)
        if evicted is not None:
            kept = {table for entry, _ in new for table in entry.tables}
            self._tables = {name: table for name, table in self._tables.items() if table.code not in kept}
            self._has_evicted = evicted > 0

    def close(self) -> None:
        """Drop what was neither published nor kept. What cannot be dropped now is swept by a later run."""
        tables, unlocking = list(self._tables.values()), _for_each("pg_advisory_unlock_shared", self._held)
        self._drop(tables[TABLES_A_DROP:])
        with suppress(psycopg.Error):
            try:
                execute(self._connection, joined("; ", [*_droppings(tables[:TABLES_A_DROP]), unlocking]))
            except psycopg.Error:
                execute(self._connection, unlocking)
            if self._has_evicted:
                self._sweep()

    def _holding(self, runs: Collection[int]) -> Sql:
        self._held += runs
        return _for_each("pg_advisory_lock_shared", runs)

    def _sweep(self, *first: Sql) -> None:
        by_run = defaultdict(list)
        tables = sql(_TABLES, schema=self.schema)
        names = [name for (name,) in execute(self._connection, joined("; ", [*first, tables])).set_result(-1)]
        if REGISTER in names:
            self.register.read()
        kept = {table for entry in self.register.entries for table in entry.tables}
        for name in names:
            table = identifier(self.schema, name)
            if (run := run_of(name)) is not None and table.code not in kept:
                by_run[run].append(table)
        for run, left in by_run.items():
            if self._try_lock(run, left):
                self._drop(left)
                execute(self._connection, _for_each("pg_advisory_unlock", [run]))

    def _drop(self, tables: Sequence[Sql]) -> None:
        for dropping in _droppings(tables):
            with suppress(psycopg.Error):
                execute(self._connection, dropping)

    def _try_lock(self, run: int, tables: Sequence[Sql]) -> bool:
        # A session is always granted a lock that it holds already, and another run of ours may be using this one.
        # Nor is it worth waiting for a reader: pg_dump holds every table until it ends.
        attempt = """
            SELECT pg_try_advisory_lock({run}) WHERE NOT EXISTS (
                SELECT FROM pg_locks
                WHERE locktype = 'advisory' AND pid = pg_backend_pid() AND classid::bigint << 32 | objid::bigint = {run}
                   OR mode = 'AccessShareLock' AND relation IN (SELECT to_regclass(one) FROM unnest({tables}) one)
                      AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
            """
        return bool(single(self._connection, sql(attempt, run=run, tables=array(map(str, tables), "text"))))


def _droppings(tables: Sequence[Sql]) -> Iterator[Sql]:
    statement = "SET LOCAL lock_timeout = '2s'; SET LOCAL synchronous_commit = off; DROP TABLE IF EXISTS {tables}"
    for first in range(0, len(tables), TABLES_A_DROP):
        yield sql(statement, tables=joined(", ", tables[first : first + TABLES_A_DROP]))


def _for_each(function: str, runs: Collection[int]) -> Sql:
    return sql("SELECT {function}(run) FROM unnest({runs}) run", function=Sql(function), runs=array(runs, "bigint"))
