"""What PostgreSQL's catalogue knows of users' tables. A question joins a batch, and gives what to call."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from xdmsql.postgres.batch import Batch
from xdmsql.schema.layout import COLUMN_TYPES, JSON_COLUMN, XML_COLUMN, Column
from xdmsql.steps import Sql, sql

_TYPE_NAMES = {
    "int2": "smallint",
    "int4": "integer",
    "int8": "bigint",
    "float4": "real",
    "float8": "double precision",
    "bool": "boolean",
    "money": "numeric",
}
_DOCUMENTS = {"xml": XML_COLUMN, "json": JSON_COLUMN, "jsonb": JSON_COLUMN}
_RELATIONS = Sql("pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace")
DEFAULT_COLLATION = Sql("""'pg_catalog."default"'::regcollation""")


@dataclass(frozen=True)
class Found:
    oid: int
    schema: str
    name: str
    kind: str
    has_policies: bool
    on_citus: bool
    rows: int  # as last estimated


class Columns(NamedTuple):
    columns: tuple[Column, ...]
    special: frozenset[str]  # those whose type or collation may compare values otherwise than by their text


def named(schema: str, name: str) -> Sql:
    return sql("nspname = {schema} AND relname = {name}", schema=schema, name=name)


def oid_of(schema: str, name: str) -> Sql:
    return sql("(SELECT pg_class.oid FROM {all} WHERE {named})", all=_RELATIONS, named=named(schema, name))


def fields_of(oid: Sql) -> Sql:
    query = """
        SELECT attnum, attname, atttypid, atttypmod, attcollation FROM pg_attribute
        WHERE attrelid = {oid} AND attnum > 0 AND NOT attisdropped
        """
    return sql(query, oid=oid)


def ask_relations(batch: Batch, condition: Sql, *, has_citus: bool) -> Callable[[], list[Found]]:
    """Ask for the relations that meet a condition and can be read like a table."""
    on_citus = "pg_class.oid IN (SELECT logicalrelid FROM pg_dist_partition)" if has_citus else "false"
    query = sql(
        """
        SELECT pg_class.oid, nspname, relname, relkind, relrowsecurity, {on_citus}, reltuples::bigint FROM {all}
        WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND {condition}
        ORDER BY nspname, relname
        """,
        on_citus=Sql(on_citus),
        all=_RELATIONS,
        condition=condition,
    )
    rows = batch.ask(query)
    return lambda: [Found(*row) for row in rows()]


def ask_columns(batch: Batch, fields: Sql) -> Callable[[], Columns]:
    """Ask for a relation's columns. Domains give way to base types, and a type not on our list reads as text."""
    query = sql(
        """
        WITH RECURSIVE typed (number, name, type, modifier, collation_oid, is_array, depth) AS (
            SELECT *, false, 0 FROM ({fields}) field
            UNION ALL
            SELECT number, name, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, greatest(modifier, typtypmod),
                   collation_oid, is_array OR typtype <> 'd', depth + 1
            FROM typed JOIN pg_type ON pg_type.oid = type
            WHERE typtype = 'd' OR (typcategory = 'A' AND typstorage <> 'p')
        )
        SELECT DISTINCT ON (number) name, CASE typnamespace WHEN 'pg_catalog'::regnamespace THEN typname END, is_array,
               modifier < 0,
               collation_oid NOT IN (0, {default_collation}) OR typtype IN ('c', 'r', 'm') OR typtype = 'b' AND
                   (typnamespace <> 'pg_catalog'::regnamespace OR typname IN ('bpchar', 'cidr', 'inet', 'interval'))
        FROM typed JOIN pg_type ON pg_type.oid = type
        ORDER BY number, depth DESC
        """,
        fields=fields,
        default_collation=DEFAULT_COLLATION,
    )

    def column(name: str, type_name: str, is_array: bool, is_unconstrained: bool) -> Column:
        known = _TYPE_NAMES.get(type_name, type_name)
        kind = (known if known in COLUMN_TYPES else "text") + ("[]" if is_array else "")
        any_scale = type_name == "jsonb" or (type_name == "numeric" and is_unconstrained)
        return Column(name, kind, any_scale=any_scale, document="" if is_array else _DOCUMENTS.get(type_name, ""))

    rows = batch.ask(query)
    return lambda: Columns(tuple(column(*row[:-1]) for row in rows()), frozenset(row[0] for row in rows() if row[-1]))


def key_columns(numbers: Sql, table: Sql) -> Sql:
    """Select the names of a constraint's columns, as an array."""
    names = """
        array(SELECT attname::text FROM unnest({numbers}) WITH ORDINALITY numbered (attnum, place)
              JOIN pg_attribute USING (attnum) WHERE attrelid = {table} ORDER BY place)
        """
    return sql(names, numbers=numbers, table=table)


def ask_primary_key(batch: Batch, oid: Sql) -> Callable[[], tuple[str, ...]]:
    # A key covers the rows of partitions, but not those of tables that merely inherit.
    query = sql(
        """
        SELECT {names} FROM pg_constraint JOIN pg_class ON pg_class.oid = conrelid
        WHERE conrelid = {oid} AND contype = 'p'
          AND (relkind = 'p' OR NOT EXISTS (SELECT FROM pg_inherits WHERE inhparent = conrelid))
        """,
        names=key_columns(Sql("conkey"), Sql("conrelid")),
        oid=oid,
    )
    rows = batch.ask(query)
    return lambda: next((tuple(names) for (names,) in rows()), ())
