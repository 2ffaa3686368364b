"""What PostgreSQL knows of the tables, views and queries that users attach."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import psycopg

from xdmsql.errors import InputError, did_you_mean, listed
from xdmsql.postgres.connection import (
    Connection,
    execute,
    server_errors,
    single,
    users_search_path,
    with_users_search_path,
)
from xdmsql.postgres.moment import Access
from xdmsql.schema.layout import COLUMN_TYPES, Attachment, Column, ForeignKey, Table, plain_row
from xdmsql.schema.names import unused
from xdmsql.steps import Sql, array, identifier, sql, verbatim

_TYPE_NAMES = {
    "int2": "smallint",
    "int4": "integer",
    "int8": "bigint",
    "float4": "real",
    "float8": "double precision",
    "bool": "boolean",
    "money": "numeric",
}
_READABLE = Sql("relkind IN ('r', 'p', 'v', 'm', 'f')")


@dataclass(frozen=True)
class _Found:
    oid: int
    schema: str
    name: str
    kind: str
    has_policies: bool


def inspect_tables(connection: Connection, names: Sequence[str]) -> list[Table]:
    with server_errors("Attaching"):
        return _tables(connection, list(dict.fromkeys(_find(connection, name) for name in names)))


def inspect_schema(connection: Connection, schema: str) -> list[Table]:
    with server_errors("Attaching"):
        schemas = [name for (name,) in execute(connection, Sql("SELECT nspname FROM pg_namespace"))]
        name = schema if schema in schemas else schema.lower()
        if name not in schemas:
            raise InputError(f"There is no schema {schema}.{did_you_mean(schema, schemas)}")
        found = _relations(connection, sql("nspname = {name} AND NOT relispartition", name=name))
        if not found:
            raise InputError(f"The schema {schema} has no tables or views.")
        return _tables(connection, found)


def inspect_query(connection: Connection, query: str, name: str) -> Table:
    """A temporary view spells the query out with every name qualified, so it means the same on any search path."""
    with server_errors("Attaching"), connection.transaction(force_rollback=True):
        try:
            with users_search_path(connection):
                # The binary protocol takes only one statement.
                connection.execute(f"CREATE TEMPORARY VIEW xdmsql_query AS {query}".encode(), binary=True)
        except (psycopg.ProgrammingError, psycopg.DataError, psycopg.NotSupportedError) as error:
            cause = error.diag.message_primary
            raise InputError(f"The query cannot be attached: {cause}. Give one SELECT with distinct columns.") from None
        view = _find(connection, "pg_temp.xdmsql_query")
        execute(connection, Sql("SET LOCAL search_path = ''"))
        definition = single(connection, sql("SELECT pg_get_viewdef({view})", view=view.oid)).strip().removesuffix(";")
        is_read = sql(
            """
            relkind IN ('r', 'p', 'v') AND pg_class.oid <> {view} AND pg_class.oid IN (
                SELECT refobjid FROM pg_depend JOIN pg_rewrite rule ON rule.oid = objid
                WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass AND ev_class = {view})
            """,
            view=view.oid,
        )
        relations = tuple((found.schema, found.name) for found in _relations(connection, is_read))
        columns = _columns(connection, view)
        return Table(name, columns, plain_row(columns), Attachment(relations, definition))


def check_attachment(connection: Connection, table: Table, item: str) -> Access:
    """Refuse a table that is gone or no longer has the attached columns."""
    source = table.source
    assert isinstance(source, Attachment)
    locks, plain, on_citus = [], not source.query, False

    def compare(present: Sequence[Column], subject: str) -> None:
        if changed := listed(column.name for column in table.columns if column not in present):
            raise InputError(f"{subject} has lost or retyped {changed} of '{item}'. Attach it again.")

    with server_errors("Checking the attached tables"):
        for schema, name in source.relations:
            found = _relations(connection, sql("nspname = {schema} AND relname = {name}", schema=schema, name=name))
            if not found:
                raise InputError(f"'{item}' is attached to {schema}.{name}, which does not exist. Attach it again.")
            if not source.query:
                compare(_columns(connection, found[0]), f"{schema}.{name}")
            # Joins and the order of rows rely on it.
            if table.primary_key and not source.query and _keys(connection, found[0], {})[0] != table.primary_key:
                raise InputError(f"{schema}.{name} has lost the primary key that '{item}' has. Attach it again.")
            plain &= found[0].kind in "rp" and not found[0].has_policies
            on_citus |= plain and _is_citus_table(connection, found[0])
            locks += [identifier(schema, name)] if found[0].kind in "rpv" else []
        if source.query:
            compare(_query_columns(connection, source.query, item), "The query")
    return Access(locks, plain, partial(check_attachment, connection, table, item), on_citus)


def estimated_rows(connection: Connection, query: Sql) -> int:
    with server_errors("Planning"):
        ((plans,),) = with_users_search_path(connection, sql("EXPLAIN (FORMAT JSON) {query}", query=query))
    return int(plans[0]["Plan"]["Plan Rows"])


def _is_citus_table(connection: Connection, found: _Found) -> bool:
    known = sql("SELECT true FROM pg_dist_partition WHERE logicalrelid = {oid}::oid", oid=found.oid)
    return connection.has_citus and bool(single(connection, known))


def _relations(connection: Connection, condition: Sql) -> list[_Found]:
    query = sql(
        """
        SELECT pg_class.oid, nspname, relname, relkind, relrowsecurity
        FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE {readable} AND {condition}
        ORDER BY nspname, relname
        """,
        readable=_READABLE,
        condition=condition,
    )
    return [_Found(*row) for row in execute(connection, query)]


def _find(connection: Connection, name: str) -> _Found:
    """By the name as SQL reads it, or else exactly as written."""
    for spelling in (name, str(identifier(name))):
        with suppress(psycopg.errors.InvalidName, psycopg.errors.SyntaxError, psycopg.errors.FeatureNotSupported):
            with users_search_path(connection):
                oid = single(connection, sql("SELECT pg_catalog.to_regclass({name})::pg_catalog.oid", name=spelling))
            if oid and (found := _relations(connection, sql("pg_class.oid = {oid}", oid=oid))):
                return found[0]
    if found := _relations(connection, sql("nspname || '.' || relname = {name}", name=name)):
        return found[0]
    users = _relations(connection, Sql("nspname !~ '^(pg_|information_schema)' AND relname !~ '^run_'"))
    near = did_you_mean(name, (f"{table.schema}.{table.name}" for table in users))
    raise InputError(f"There is no table or view {name}. Write schema.table where it is not on the search path.{near}")


def _tables(connection: Connection, found: list[_Found]) -> list[Table]:
    names: dict[int, str] = {}
    for relation in found:
        plain = relation.name if relation.name not in names.values() else f"{relation.schema}_{relation.name}"
        names[relation.oid] = unused(plain, names.values())
    tables = []
    for relation in found:
        try:
            _without_rows(connection, identifier(relation.schema, relation.name))
        except psycopg.errors.InsufficientPrivilege as error:
            raise InputError(f"{error.diag.message_primary}. Ask for SELECT on it, or attach the others.") from None
        columns = _columns(connection, relation)
        primary, foreign = _keys(connection, relation, names)
        source = Attachment(((relation.schema, relation.name),))
        table = Table(names[relation.oid], columns, plain_row(columns), source)
        tables.append(replace(table, primary_key=primary, foreign_keys=foreign))
    return tables


def _without_rows(connection: Connection, rows: Sql) -> list[psycopg.Column]:
    with users_search_path(connection):
        return execute(connection, sql("SELECT * FROM {rows} source LIMIT 0", rows=rows)).description or []


def _query_columns(connection: Connection, query: str, item: str) -> tuple[Column, ...]:
    try:
        described = _without_rows(connection, verbatim(f"({query})"))
    except psycopg.errors.InsufficientPrivilege:
        raise
    except psycopg.ProgrammingError as error:
        raise InputError(
            f"The query of '{item}' no longer works: {error.diag.message_primary}. Attach it again."
        ) from None
    fields = sql(
        "SELECT number, name, type FROM unnest({names}, {types}) WITH ORDINALITY field (name, type, number)",
        names=array((column.name for column in described), "name"),
        types=array((column.type_code for column in described), "oid"),
    )
    return _typed(connection, fields)


def _columns(connection: Connection, relation: _Found) -> tuple[Column, ...]:
    fields = (
        "SELECT attnum, attname, atttypid FROM pg_attribute WHERE attrelid = {oid} AND attnum > 0 AND NOT attisdropped"
    )
    if not (columns := _typed(connection, sql(fields, oid=relation.oid))):
        raise InputError(f"{relation.name} has no columns.")
    return columns


def _typed(connection: Connection, fields: Sql) -> tuple[Column, ...]:
    """Domains give way to their base types; a type that is not on our list is read as text."""
    query = sql(
        """
        WITH RECURSIVE typed (number, name, type, is_array, depth) AS (
            SELECT *, false, 0 FROM ({fields}) field
            UNION ALL
            SELECT number, name, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
                   is_array OR typtype <> 'd', depth + 1
            FROM typed JOIN pg_type ON pg_type.oid = type
            WHERE typtype = 'd' OR (typcategory = 'A' AND typstorage <> 'p')
        )
        SELECT DISTINCT ON (number) name, CASE typnamespace WHEN 'pg_catalog'::regnamespace THEN typname END, is_array
        FROM typed JOIN pg_type ON pg_type.oid = type
        ORDER BY number, depth DESC
        """,
        fields=fields,
    )
    columns = []
    for name, type_name, is_array in execute(connection, query):
        known = _TYPE_NAMES.get(type_name, type_name)
        columns.append(Column(name, (known if known in COLUMN_TYPES else "text") + "[]" * is_array))
    return tuple(columns)


def _keys(
    connection: Connection, relation: _Found, names: dict[int, str]
) -> tuple[tuple[str, ...], tuple[ForeignKey, ...]]:
    """The primary key, and the foreign keys that stay within the attached tables."""
    column_names = """
        array(SELECT attname::text FROM unnest({numbers}) WITH ORDINALITY key (attnum, place)
              JOIN pg_attribute USING (attnum) WHERE attrelid = {table} ORDER BY place)
        """
    query = sql(
        """
        SELECT confrelid, {own}, {referenced} FROM pg_constraint
        WHERE conrelid = {relation} AND CASE contype
            WHEN 'f' THEN confrelid = ANY ({attached})
            WHEN 'p' THEN {partitioned} OR NOT EXISTS (SELECT FROM pg_inherits WHERE inhparent = conrelid) END
        ORDER BY conname
        """,
        own=sql(column_names, numbers=Sql("conkey"), table=Sql("conrelid")),
        referenced=sql(column_names, numbers=Sql("confkey"), table=Sql("confrelid")),
        relation=relation.oid,
        attached=array(names, "oid"),
        partitioned=relation.kind == "p",  # a key does not cover the rows of tables that merely inherit
    )
    keys = execute(connection, query).fetchall()
    primary = next((tuple(own) for target, own, _ in keys if not target), ())
    return primary, tuple(ForeignKey(tuple(own), names[target], tuple(other)) for target, own, other in keys if target)
