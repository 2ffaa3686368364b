"""Looking at the tables, views and queries that users attach, and checking them before each use."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import psycopg

from xdmsql.errors import InputError, did_you_mean, listed
from xdmsql.postgres.batch import Batch
from xdmsql.postgres.connection import (
    Connection,
    execute,
    server_errors,
    single,
    users_search_path,
    with_users_search_path,
)
from xdmsql.postgres.snapshot import Access
from xdmsql.schema import user_tables
from xdmsql.schema.foreign_keys import foreign_keys, key_fault
from xdmsql.schema.layout import (
    Attachment,
    Column,
    Equality,
    ForeignKey,
    Respelled,
    Table,
    TabularLayout,
    equalities,
    plain_row,
)
from xdmsql.schema.names import unused
from xdmsql.schema.respelling import respelled
from xdmsql.schema.type_equality import comparisons, usable
from xdmsql.schema.user_tables import Columns, Found
from xdmsql.steps import Sql, array, identifier, literal, sql, verbatim


def inspect_tables(connection: Connection, names: Sequence[str], notes: list[str]) -> list[Table]:
    tables: dict[int, Table] = {}
    with server_errors("Attaching"):
        for relation in dict.fromkeys(_find(connection, name) for name in names):
            if obstacle := _obstacle(connection, relation):
                raise InputError(f"{relation.schema}.{relation.name} cannot be attached: {obstacle}")
            tables[relation.oid] = _table(connection, relation, tables.values())
        return _with_keys(connection, tables, notes, may_grow=len(tables) > 1)


def inspect_schema(connection: Connection, schema: str, notes: list[str]) -> list[Table]:
    """Look at the tables and views of a schema, and leave out with a note those that cannot be read."""
    with server_errors("Attaching"):
        schemas = [name for (name,) in execute(connection, Sql("SELECT nspname FROM pg_namespace"))]
        name = schema if schema in schemas else schema.lower()
        if name not in schemas:
            raise InputError(f"There is no schema {schema}.{did_you_mean(schema, schemas)}")
        found = _relations(connection, sql("nspname = {name} AND NOT relispartition", name=name))
        if not found:
            raise InputError(f"The schema {schema} has no tables or views.")
        tables: dict[int, Table] = {}
        _add_readable(connection, tables, found, notes)
        if not tables:
            raise InputError(f"Nothing in the schema {schema} can be attached.\n{notes[0].removeprefix('Warning: ')}")
        return _with_keys(connection, tables, notes, may_grow=True)


def inspect_query(connection: Connection, query: str, name: str) -> Table:
    """Describe a query. A temporary view qualifies all its names, so it means the same on any search path."""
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
        columns, special = _columns(connection, view)
        # A query's description has no collations, so `check_attachment` would not see a text's change.
        plain = not special and not any(column.type.startswith("text") for column in columns)
        return Table(name, columns, plain_row(columns), Attachment(relations, definition), plain_types=plain)


def describe_query(connection: Connection, query: str, name: str) -> Table:
    """Describe a query on a server that may only be read, where its names go by the search path."""
    text = query.strip().rstrip(";") + "\n"  # it may end in a comment
    advice = "Give one SELECT with distinct columns."
    columns, special = _query_columns(connection, text, "The query cannot be copied", advice)
    if len({column.name for column in columns}) < len(columns):
        raise InputError(f"The query cannot be copied, because a column's name repeats. {advice}")
    return Table(name, columns, plain_row(columns), Attachment((), text), plain_types=not special)


def as_compared(connection: Connection, layout: TabularLayout, item: str) -> TabularLayout:
    """Give the layout through which a statement compares an item's values as the server does.

    It asks the server only about items that may have such types as citext, and so follows the tables as they are now.
    """
    with server_errors("Checking the attached tables"):
        if not layout.attachments:
            kept = usable(connection, equalities(layout))
            return layout if kept == equalities(layout) else _without_equalities(layout, equalities(layout) - kept)
        if all(table.plain_types for table in layout.tables):
            return layout
        for table in layout.tables:
            if isinstance(table.source, Attachment) and table.source.query:
                check_attachment(connection, table, item)
        return replace(layout, tables=respelled(layout.tables, comparisons(connection, layout.tables)))


def _without_equalities(layout: TabularLayout, lost: Collection[Equality]) -> TabularLayout:
    def columns(table: Table) -> tuple[Column, ...]:
        return tuple(replace(column, equality=None) if column.equality in lost else column for column in table.columns)

    return replace(layout, tables=tuple(replace(table, columns=columns(table)) for table in layout.tables))


def check_attachment(connection: Connection, table: Table, item: str) -> Access:
    """Refuse a table that is gone or no longer has the attached columns."""
    source, batch = table.source, Batch(connection)
    assert isinstance(source, Attachment)
    if isinstance(source, Respelled):
        own, *others = (check_attachment(connection, one, item) for one in (source.declared, *source.also_reads))
        return Access(
            [lock for one in (own, *others) for lock in one.tables],
            all(one.rereadable for one in (own, *others)),
            partial(check_attachment, connection, table, item),
            own.on_citus and all(one.rereadable for one in others),
        )
    with server_errors("Checking the attached tables"):
        names = (user_tables.named(*name) for name in source.relations)
        asked = [user_tables.ask_relations(batch, one, has_citus=connection.has_citus) for one in names]
        columns: Callable[[], Columns]
        if source.query:
            failure = f"The query of '{item}' no longer works"
            subject = "The query"
            columns = partial(_query_columns, connection, source.query, failure, "Attach it again.")
        else:
            subject, oid = ".".join(source.relations[0]), user_tables.oid_of(*source.relations[0])
            columns = user_tables.ask_columns(batch, user_tables.fields_of(oid))
            key = user_tables.ask_primary_key(batch, oid)
        found: list[Found] = []
        for name, answer in zip(source.relations, asked, strict=True):
            if not answer():
                raise InputError(f"'{item}' is attached to {'.'.join(name)}, which does not exist. Attach it again.")
            found += answer()
        now = columns()
    present = {_form(column) for column in now.columns if not (table.plain_types and column.name in now.special)}
    if changed := listed(column.name for column in table.columns if _form(column) not in present):
        raise InputError(f"{subject} has lost or retyped {changed} of '{item}'. Attach it again.")
    # Joins and the order of rows rely on it.
    if table.primary_key and not (source.query or table.unenforced_key) and key() != table.primary_key:
        raise InputError(f"{subject} has lost the primary key that '{item}' has. Attach it again.")
    plain = not source.query and found[0].kind in "rp" and not found[0].has_policies
    locks = [identifier(one.schema, one.name) for one in found if one.kind in "rpv"]
    check_again, rows = partial(check_attachment, connection, table, item), max((one.rows for one in found), default=0)
    return Access(locks, plain, check_again, plain and found[0].on_citus, rows=rows)


def check_unenforced_key(connection: Connection, table: Table, item: str) -> None:
    """Refuse a table whose primary key, which the server does not keep unique, has come to repeat or to be missing."""
    with server_errors("Checking the attached tables"):
        fault = key_fault(connection, table, table.primary_key, may_be_null=False)
    if fault:
        raise InputError(
            f"{table.name}.{','.join(table.primary_key)} is no key of '{item}': {fault}. Attach it with another --key."
        )


def views_over_others(connection: Connection, tables: Sequence[Table]) -> set[str]:
    """Name the attached views that read another of the attached tables."""
    sources = [table.source.relations[0] for table in tables if isinstance(table.source, Attachment)]
    query = sql(
        """
        WITH attached AS (
            SELECT pg_class.oid, given.name FROM unnest({names}, {schemas}, {relations}) given (name, nspname, relname)
            JOIN pg_namespace USING (nspname)
            JOIN pg_class ON relnamespace = pg_namespace.oid AND pg_class.relname = given.relname
        )
        SELECT name FROM attached JOIN pg_rewrite rule ON ev_class = attached.oid AND ev_type = '1'
        JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = rule.oid AND refclassid = 'pg_class'::regclass
        WHERE refobjid <> ev_class AND refobjid IN (SELECT oid FROM attached)
        """,
        names=array((table.name for table in tables), "text"),
        schemas=array((schema for schema, _ in sources), "name"),
        relations=array((name for _, name in sources), "name"),
    )
    with server_errors("Attaching"):
        return {name for (name,) in execute(connection, query)}


def _form(column: Column) -> tuple[str, str, bool]:
    return column.name, column.type, column.any_scale and column.type.startswith("numeric")


def estimated_rows(connection: Connection, query: Sql) -> int:
    with server_errors("Planning"):
        ((plans,),) = with_users_search_path(connection, sql("EXPLAIN (FORMAT JSON) {query}", query=query))
    return int(plans[0]["Plan"]["Plan Rows"])


def _find(connection: Connection, name: str) -> Found:
    """Find a relation by its name as SQL reads it, or else exactly as written."""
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


def _with_keys(connection: Connection, tables: dict[int, Table], notes: list[str], *, may_grow: bool) -> list[Table]:
    """Add the foreign keys, and if the item `may_grow`, the partitions and children that some of them need."""
    tried: set[int] = set()
    while True:
        keys, apart = foreign_keys(connection, tables)
        if not (may_grow and apart - tried):
            return [linked(table, keys[oid]) for oid, table in tables.items()]
        found = _relations(connection, sql("pg_class.oid = ANY ({oids})", oids=array(apart - tried, "oid")))
        tried |= apart
        _add_readable(connection, tables, found, notes)
        if added := listed(tables[one.oid].name for one in found if one.oid in tables):
            notes.append(f"Attached {added} too, for foreign keys that do not hold for the whole of a parent table.")


def linked(table: Table, keys: tuple[ForeignKey, ...]) -> Table:
    """Add a table's foreign keys. Joining by a jsonb or an array needs `Respelled` rows."""
    kinds = (table.column(name).type for key in keys for name in key.columns)
    plain = table.plain_types and not any(kind == "jsonb" or kind.endswith("[]") for kind in kinds)
    return replace(table, foreign_keys=keys, plain_types=plain)


def _add_readable(connection: Connection, tables: dict[int, Table], found: Sequence[Found], notes: list[str]) -> None:
    for relation in found:
        if obstacle := _obstacle(connection, relation):
            notes.append(f"Warning: left out {relation.schema}.{relation.name}: {obstacle}")
        else:
            tables[relation.oid] = _table(connection, relation, tables.values())


def _obstacle(connection: Connection, relation: Found) -> str | None:
    """Say why a relation cannot be attached, and what to do, if it cannot."""
    try:
        return None if _without_rows(connection, identifier(relation.schema, relation.name)) else "it has no columns."
    except psycopg.errors.InsufficientPrivilege as error:
        return f"{error.diag.message_primary}. Ask for SELECT on it."
    except (psycopg.errors.QueryCanceled, psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected):
        raise
    except psycopg.DatabaseError as error:
        if connection.closed or not error.sqlstate:
            raise
        return f"{error.diag.message_primary}. {error.diag.message_hint or 'Mend that, and attach it again.'}"


def _table(connection: Connection, relation: Found, others: Iterable[Table]) -> Table:
    taken, batch, oid = [table.name for table in others], Batch(connection), literal(relation.oid)
    name = unused(relation.name if relation.name not in taken else f"{relation.schema}_{relation.name}", taken)
    asked, key = user_tables.ask_columns(batch, user_tables.fields_of(oid)), user_tables.ask_primary_key(batch, oid)
    (columns, special), source = asked(), Attachment(((relation.schema, relation.name),))
    return Table(name, columns, plain_row(columns), source, primary_key=key(), plain_types=not special)


def _without_rows(connection: Connection, rows: Sql) -> list[psycopg.Column]:
    with users_search_path(connection):
        return execute(connection, sql("SELECT * FROM {rows} source LIMIT 0", rows=rows)).description or []


def _query_columns(connection: Connection, query: str, failure: str, advice: str) -> Columns:
    try:
        described = _without_rows(connection, verbatim(f"({query})"))
    except psycopg.errors.InsufficientPrivilege:
        raise
    except psycopg.ProgrammingError as error:
        raise InputError(f"{failure}: {error.diag.message_primary}. {advice}") from None
    fields = sql(
        """
        SELECT number, name, type, modifier, 0::oid
        FROM unnest({names}, {types}, {modifiers}) WITH ORDINALITY field (name, type, modifier, number)
        """,
        names=array((column.name for column in described), "name"),
        types=array((column.type_code for column in described), "oid"),
        modifiers=array((column.precision or -1 for column in described), "integer"),
    )
    return user_tables.ask_columns(Batch(connection), fields)()


def _columns(connection: Connection, relation: Found) -> Columns:
    columns = user_tables.ask_columns(Batch(connection), user_tables.fields_of(literal(relation.oid)))()
    if not columns.columns:
        raise InputError(f"{relation.name} has no columns.")
    return columns


def _relations(connection: Connection, condition: Sql) -> list[Found]:
    return user_tables.ask_relations(Batch(connection), condition, has_citus=connection.has_citus)()
