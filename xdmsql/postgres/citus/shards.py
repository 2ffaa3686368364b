"""The shards that co-located tables share, and the statements that reach each of them.

Citus's planner sends a worker no query with OFFSET, recursion or most windows, and our steps are full of those. So a
step travels as text: a table has one row on each shard, and a function beside that row runs the text there.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdmsql.steps import Relation, Sql, array, identifier, joined, literal, sql

# The n-th value to try, by the type of the distribution column, in search of one for each shard.
_CANDIDATES = {
    **dict.fromkeys(("smallint", "integer", "bigint", "numeric", "text", "character varying"), "n"),
    **dict.fromkeys(("date", "timestamp without time zone", "timestamp with time zone"), "date '2000-01-01' + n"),
    "uuid": "lpad(to_hex(n), 32, '0')",
}
_TRIES_A_SHARD = 40
_MOST_TRIES = 2**15 - 1
_UUID = "^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"

# STABLE lets Citus push an INSERT … SELECT down whole. The function runs with the rights of its caller.
_FUNCTION = """
    SELECT pg_advisory_xact_lock(hashtext({signature}));
    CREATE OR REPLACE FUNCTION {function}(query text, settings jsonb) RETURNS SETOF record LANGUAGE plpgsql STABLE AS $$
    BEGIN
        PERFORM pg_catalog.set_config(key, value, true) FROM pg_catalog.jsonb_each_text(settings);
        RETURN QUERY EXECUTE query;
    END $$
    """

Columns = Sequence[tuple[str, str]]  # names and types


@dataclass(frozen=True)
class Varying:
    """SQL text that differs between shards."""

    texts: Sequence[str]
    example: str  # the like, for the coordinator


ShardQuery = Sequence[str | Varying]


@dataclass(frozen=True)
class Shard:
    least_hash: int
    greatest_hash: int
    node: int
    home: str  # a value that Citus puts on this shard


@dataclass(frozen=True)
class Shards:
    """A co-location group. Work tables join it with an extra column, which holds the `home` of a row's shard."""

    anchor: Relation  # `shard`, from 1, on each shard
    function: Sql
    key_type: str
    members: Sequence[Shard]

    def __len__(self) -> int:
        return len(self.members)

    def varying(self, numbers: Sequence[int]) -> Varying:
        return Varying([literal(number).code for number in numbers], "0")

    def hash_of(self, value: Sql, kind: str) -> Sql:
        """Hash a value as Citus does. Steps read a uuid as text, which must still find the shard that it came from."""
        if (self.key_type, kind) != ("uuid", "text"):
            return sql("coalesce(worker_hash({value}), 0)", value=value)
        either = "CASE WHEN {value} ~ {uuid} THEN worker_hash(({value})::uuid) ELSE worker_hash({value}) END"
        return sql(f"coalesce({either}, 0)", value=value, uuid=_UUID)

    def shard_of(self, hashed: Sql) -> Sql:
        starts = array((one.least_hash for one in self.members), "integer")
        return sql("width_bucket({hashed}, {starts})", hashed=hashed, starts=starts)

    def first_on_node(self) -> list[int]:
        """Give for each shard the number, from 1, of the first shard on its node."""
        nodes = [one.node for one in self.members]
        return [nodes.index(node) + 1 for node in nodes]

    def home_of(self, shard: Sql) -> Sql:
        return sql("({homes})[{shard}]", homes=array((one.home for one in self.members), self.key_type), shard=shard)

    def answers(self, query: ShardQuery, columns: Columns, settings: Mapping[str, str]) -> Sql:
        """Write a FROM with `anchor`, and beside it as `answer` the rows that the query gives on each shard."""
        texts = (
            literal(str(Sql(piece)))
            if isinstance(piece, str)
            else sql("({texts})[anchor.shard]", texts=array(piece.texts, "text"))
            for piece in query
        )
        return sql(
            "{anchor} anchor, LATERAL {function}(\n{text},\n{settings}) AS answer ({columns})",
            anchor=self.anchor,
            function=self.function,
            text=joined("\n|| ", texts),
            settings=json.dumps(settings),
            columns=column_list(columns),
        )

    def creation(self, table: Relation, columns: Columns, beside: Sql | None = None) -> Sql:
        """Write the statements that create a co-located table, and end by giving the names of its shards."""
        return sql(
            """
            CREATE UNLOGGED TABLE {table} ({home} {type}, {columns});
            SELECT create_distributed_table({name}, {key}, colocate_with => {beside});
            {names}
            """,
            table=table,
            home=identifier(table.name),
            type=Sql(self.key_type),
            columns=column_list(columns),
            name=str(table),
            key=table.name,
            beside=str(beside or self.anchor),
            names=shard_names(table, table),
        )


def column_list(columns: Columns) -> Sql:
    """Declare columns so that steps compare all text byte by byte."""
    kinds = (Sql(f'{kind} COLLATE "C"' if kind in ("text", "text[]") else kind) for _, kind in columns)
    names = (identifier(name) for name, _ in columns)
    return joined(", ", (sql("{name} {kind}", name=name, kind=kind) for name, kind in zip(names, kinds, strict=True)))


def shard_names(table: Sql, beside: Sql) -> Sql:
    """Query the least hash and the name of each of a table's shards, if it is co-located with the other table.

    Citus leaves out the schema `public`, which is not on a step's search path.
    """
    return sql(
        """
        SELECT shardminvalue::integer,
               CASE cardinality(parse_ident(name)) WHEN 1 THEN 'public.' ELSE '' END || name
        FROM pg_dist_shard JOIN pg_dist_partition USING (logicalrelid), shard_name(logicalrelid, shardid) name
        WHERE logicalrelid = {table}::regclass
          AND colocationid = (SELECT colocationid FROM pg_dist_partition WHERE logicalrelid = {beside}::regclass)
        ORDER BY 1
        """,
        table=str(table),
        beside=str(beside),
    )


def distribution(table: Sql) -> Sql:
    """Query a table's co-location group, key and key type, if it is distributed by hash and has each shard once."""
    return sql(
        """
        SELECT colocationid, attname, format_type(atttypid, NULL)
        FROM pg_dist_partition JOIN pg_attribute ON attrelid = logicalrelid
        WHERE logicalrelid = {table}::regclass AND repmodel = 's'
          AND CASE partmethod WHEN 'h' THEN attname = column_to_column_name(logicalrelid, partkey) END
          AND attcollation IN (0, 'pg_catalog."default"'::regcollation) AND format_type(atttypid, NULL) = ANY ({types})
        """,
        table=str(table),
        types=array(_CANDIDATES, "text"),
    )


def members(table: Sql, key: str, key_type: str) -> Sql:
    """Query the fields of each `Shard` of a table.

    One with a very narrow range, as of an isolated tenant, lends a value of its own. If it is empty, it has no home.
    """
    return sql(
        """
        WITH shard AS (
            SELECT shardminvalue::integer AS low, shardmaxvalue::integer AS high, groupid, shardid,
                   row_number() OVER (ORDER BY shardminvalue::integer) AS number
            FROM pg_dist_shard JOIN pg_dist_placement USING (shardid) WHERE logicalrelid = {table}::regclass),
        own AS MATERIALIZED (SELECT * FROM run_command_on_shards({table}, {first_key}) WHERE success AND result <> '')
        SELECT low, high, groupid,
               coalesce(home, (SELECT result FROM own
                               WHERE own.shardid = shard.shardid AND worker_hash(result::{type}) BETWEEN low AND high))
        FROM shard LEFT JOIN (
            SELECT width_bucket(worker_hash(value), ARRAY(SELECT low FROM shard ORDER BY 1)) AS number,
                   min(value::text) AS home
            FROM (SELECT ({candidate})::{type} AS value
                  FROM generate_series(1, (SELECT least({tries} * count(*), {most})::integer FROM shard)) n) candidate
            GROUP BY 1) found USING (number)
        ORDER BY 1
        """,
        table=str(table),
        first_key=f"SELECT {str(identifier(key)).replace('%', '%%')} FROM %s LIMIT 1",
        candidate=Sql(_CANDIDATES[key_type]),
        type=Sql(key_type),
        tries=_TRIES_A_SHARD,
        most=_MOST_TRIES,
    )


def reads_text_alike(table: Sql) -> Sql:
    """Ask whether no worker takes a backslash as an escape. Citus quotes a step as the coordinator would read it."""
    return sql(
        "SELECT bool_and(result = 'on') FROM run_command_on_shards({table}, 'SHOW standard_conforming_strings')",
        table=str(table),
    )


def has_function(function: Sql) -> Sql:
    return sql("SELECT to_regprocedure({signature}) IS NOT NULL", signature=f"{function}(text, jsonb)")


def function_creation(function: Sql) -> Sql:
    return sql(_FUNCTION, function=function, signature=str(function))


def anchor_rows(shards: Shards) -> Sql:
    return sql(
        "INSERT INTO {anchor} SELECT {home}, shard FROM generate_series(1, {count}) shard",
        anchor=shards.anchor,
        home=shards.home_of(Sql("shard")),
        count=len(shards),
    )
