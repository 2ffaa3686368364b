"""A run's distributed work tables: making them, filling them on the workers, and gathering them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import psycopg

from xdmsql.errors import RunError
from xdmsql.postgres.citus import shards as statements
from xdmsql.postgres.citus.shards import Columns, Shard, ShardQuery, Shards, Varying
from xdmsql.postgres.connection import Connection, execute, server_errors, single
from xdmsql.postgres.workspace import Workspace
from xdmsql.steps import Relation, Sql, Step, array, identifier, joined, sql

Perform = Callable[[Step], tuple[list[tuple[Any, ...]], int]]  # gives a statement's rows and their count
Settings = Callable[[Step], Mapping[str, str]]

_TARGET = "shard that it goes to"


@dataclass(frozen=True)
class Distributed:
    """A work table whose rows are on the shards."""

    table: Relation
    shards: Shards
    columns: Columns
    names: Sequence[str]  # what each shard reads it as


class DistributedTables:
    """Makes the work tables that lie beside a source's shards, and runs queries on them."""

    def __init__(self, connection: Connection, workspace: Workspace, perform: Perform, settings: Settings) -> None:
        self.made: dict[str, Distributed] = {}  # by code
        self._connection = connection
        self._workspace = workspace
        self._perform = perform
        self._settings = settings
        self._groups: dict[int, Shards | None] = {}

    def shards_of(self, table: Sql) -> Shards | None:
        """Give the shards of a user's table, if work tables can lie beside them."""
        with server_errors("Looking up the shards"):
            found = execute(self._connection, statements.distribution(table)).fetchone()
            if found and found[0] not in self._groups:
                self._groups[found[0]] = self._joined_group(table, *found[1:])
        return self._groups[found[0]] if found else None

    def shard_names(self, table: Sql, shards: Shards) -> list[str]:
        with server_errors("Looking up the shards"):
            return _checked(execute(self._connection, statements.shard_names(table, shards.anchor)).fetchall(), shards)

    def fill(self, step: Step, query: ShardQuery, shards: Shards) -> Distributed:
        """Make a table in which each shard keeps the rows that a query gives there."""
        columns = self.columns(query)
        rows = sql(
            "SELECT {home}, answer.* FROM {answers}",
            home=identifier("anchor", shards.anchor.name),
            answers=self._answers(step, query, columns, shards),
        )
        return self._filled(step, rows, columns, shards)

    def send(self, step: Step, rows: ShardQuery, start: Shards | None, end: Shards, by: Sql | None) -> Distributed:
        """Move rows from the shards `start`, or from the coordinator. Without `by`, each node gets a copy of all."""
        firsts = end.first_on_node()
        everywhere = sql("unnest({firsts})", firsts=array(sorted(set(firsts)), "integer"))
        target = end.shard_of(self._hash(rows, by, end)) if by else everywhere
        query = [f"SELECT {target.code} AS {identifier(_TARGET).code}, * FROM ", *rows, " source"]
        _, *columns = described = self.columns(query)
        sent = sql(
            "SELECT {home}, {values} FROM {answers}",
            home=end.home_of(identifier("answer", _TARGET)),
            values=joined(", ", (identifier("answer", name) for name, _ in columns)),
            answers=self._answers(step, query, described, start) if start else Sql(f"({_example(query)}) answer"),
        )
        made = self._filled(step, sent, columns, end)
        if not by:
            made = self.made[made.table.code] = replace(made, names=[made.names[first - 1] for first in firsts])
        return made

    def lies_by(self, step: Step, rows: ShardQuery, shards: Shards, by: Sql) -> bool:
        """Tell whether `send` would leave each row where it is."""
        least, greatest = zip(*((one.least_hash, one.greatest_hash) for one in shards.members), strict=True)
        start = f"SELECT true AS stray FROM (SELECT {self._hash(rows, by, shards).code} AS hash FROM "
        bounds: ShardQuery = [shards.varying(least), " AND ", shards.varying(greatest)]
        query: ShardQuery = [start, *rows, " source OFFSET 0) source WHERE hash NOT BETWEEN ", *bounds, " LIMIT 1"]
        return not self._perform(step.running(self.collected(step, query, shards)))[0]

    def collected(self, step: Step, query: ShardQuery, shards: Shards) -> Sql:
        """Write a query for the coordinator that gives the rows of all shards."""
        return sql("SELECT answer.* FROM {answers}", answers=self._answers(step, query, self.columns(query), shards))

    def on_coordinator(self, step: Step, query: Sql) -> Relation:
        table = self._workspace.new_table(step.name, temporary=False)
        _, count = self._perform(step.running(sql("CREATE UNLOGGED TABLE {table} AS\n{q}", table=table, q=query)))
        return replace(table, rows=count)

    def named_in(self, code: str) -> list[Distributed]:
        return [self.made[table.code] for table in self._workspace.named_in(code) if table.code in self.made]

    def columns(self, query: ShardQuery) -> Columns:
        """Find a query's columns, which the coordinator can tell without planning it. Repeated names get a number."""
        wire = self._connection.pgconn
        with server_errors("Describing a step for the workers"), self._connection.lock:
            result = wire.prepare(b"", str(Sql(_example(self._with_own_shards(query)))).encode())
            if result.status == psycopg.pq.ExecStatus.COMMAND_OK:
                result = wire.describe_prepared(b"")
            if result.status != psycopg.pq.ExecStatus.COMMAND_OK:
                raise psycopg.errors.error_from_result(result)
        columns: dict[str, str] = {}
        for number in range(result.nfields):
            name, oid = (result.fname(number) or b"").decode(), result.ftype(number)
            kind = psycopg.postgres.types[oid]
            distinct = f"{name} {number}" if name in columns else name
            columns[distinct] = f"{kind.name}[]" if oid == kind.array_oid else kind.name
        return [(name, re.sub(r"^bit\b", '"bit"', kind)) for name, kind in columns.items()]

    def _joined_group(self, table: Sql, key: str, key_type: str) -> Shards | None:
        if not single(self._connection, statements.reads_text_alike(table)):
            return None
        members = [Shard(*row) for row in execute(self._connection, statements.members(table, key, key_type))]
        if any(one.home is None for one in members):
            return None
        function = identifier(self._workspace.schema, "on_shard")
        if not single(self._connection, statements.has_function(function)):
            execute(self._connection, statements.function_creation(function))
        shards = Shards(self._workspace.new_table("anchor", temporary=False), function, key_type, members)
        creation = shards.creation(shards.anchor, [("shard", "integer")], beside=table)
        self._perform(Step("anchor", "{table};\n{rows}", table=creation, rows=statements.anchor_rows(shards)))
        return shards

    def _filled(self, step: Step, rows: Sql, columns: Columns, shards: Shards) -> Distributed:
        table = self._workspace.new_table(step.name, temporary=False)
        names, _ = self._perform(Step("distribute", "{creation}", creation=shards.creation(table, columns)))
        _, count = self._perform(step.running(sql("INSERT INTO {table}\n{rows}", table=table, rows=rows)))
        made = self.made[table.code] = Distributed(replace(table, rows=count), shards, columns, _checked(names, shards))
        return made

    def _hash(self, rows: ShardQuery, by: Sql, shards: Shards) -> Sql:
        ((_, kind),) = self.columns([f"SELECT {by.code} FROM ", *rows, " source"])
        return shards.hash_of(by, kind)

    def _answers(self, step: Step, query: ShardQuery, columns: Columns, shards: Shards) -> Sql:
        return shards.answers(self._with_own_shards(query), columns, self._settings(step))

    def _with_own_shards(self, query: ShardQuery) -> ShardQuery:
        """Replace each distributed table by a WITH query of its name, on one shard and without the extra column."""
        read = self.named_in(" ".join(piece for piece in query if isinstance(piece, str)))
        whole: list[str | Varying] = []
        for one in read:
            values = joined(", ", (identifier(name) for name, _ in one.columns))
            start = f"{', ' if whole else 'WITH '}{one.table.name} AS NOT MATERIALIZED (SELECT {values.code} FROM "
            whole += [start, Varying(one.names, one.table.code), ")\n"]
        own = (_unqualified(piece, read) if isinstance(piece, str) else piece for piece in query)
        return [*whole, "SELECT * FROM (", *own, ") step"] if read else query


def _unqualified(code: str, tables: Iterable[Distributed]) -> str:
    for one in tables:
        code = code.replace(one.table.code, one.table.name)
    return code


def _example(query: ShardQuery) -> str:
    return "".join(piece if isinstance(piece, str) else piece.example for piece in query)


def _checked(names: Sequence[tuple[Any, ...]], shards: Shards) -> list[str]:
    if [least for least, _ in names] != [one.least_hash for one in shards.members]:
        raise RunError("The source's shards were split or distributed anew during the run. Run it again.")
    return [name for _, name in names]
