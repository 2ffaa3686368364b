"""The SQL views that show items, changed without harm to what users built on them."""

from collections.abc import Collection
from hashlib import sha256

import psycopg

from xdmsql.errors import InputError, RunError, listed
from xdmsql.postgres.batch import Batch
from xdmsql.postgres.connection import with_users_search_path
from xdmsql.postgres.privileges import add_statements, grants, revocations
from xdmsql.schema.layout import ViewDefinition
from xdmsql.schema.names import unused
from xdmsql.steps import Sql, identifier, sql, verbatim


class ViewSchema:
    def __init__(self, batch: Batch, name: str) -> None:
        self._batch = batch
        self._name = name
        self._live_queries: dict[str, Sql] = {}

    def free_name(self, wanted: str, reserved: Collection[str]) -> str:
        names = sql(
            "SELECT typname FROM pg_type WHERE typnamespace = {schema} AND starts_with(typname, {wanted}) "
            "UNION SELECT relname FROM pg_class WHERE relnamespace = {schema} AND starts_with(relname, {wanted})",
            schema=sql("quote_ident({name})::regnamespace", name=self._name),
            wanted=wanted,
        )
        return unused(wanted, {*reserved, *(name for (name,) in self._batch.fetch(names))})

    def define(self, name: str, definition: ViewDefinition, item_id: int, *, exists: bool) -> None:
        # Once Citus has copied a view to its workers, that view can never show a table of the coordinator's.
        self._batch.add(Sql("SET LOCAL citus.enable_ddl_propagation = off"))
        self._define(name, definition, item_id, exists=exists)
        self._batch.add(Sql("SET LOCAL citus.enable_ddl_propagation TO DEFAULT"))

    def _define(self, name: str, definition: ViewDefinition, item_id: int, *, exists: bool) -> None:
        view, query = identifier(self._name, name), definition.query
        if definition.live_columns:
            # A view would stop the owner from altering or dropping the table. A function with a quoted body
            # does not, is inlined all the same, and runs with the rights of whoever reads.
            # Those of 0.1.0 have no suffix, and a type that cannot be replaced.
            function = identifier(self._name, f"attached_{item_id}_{sha256(name.encode()).hexdigest()[:16]}_rows")
            create = "CREATE OR REPLACE FUNCTION {function}() RETURNS SETOF record LANGUAGE sql STABLE AS {body}"
            self._batch.add(Sql("SET LOCAL check_function_bodies = off"))
            self._batch.add(sql(create, function=function, body=str(query)))
            self._live_queries[name] = query
            # Were the columns the function's own, CREATE VIEW would describe them all for each: 800 MB for 1,500.
            query = sql("SELECT * FROM {f}() AS live ({columns})", f=function, columns=definition.live_columns)
        if not exists:
            self._create(view, query)
            return
        found = self._batch.ask(sql("SELECT WHERE to_regclass({view}) IS NOT NULL", view=str(view)))
        # It fails where a column would have to go or change its type, which only a new view can do.
        replacement = sql("CREATE OR REPLACE VIEW {view} AS {query}", view=view, query=query)
        if not self._batch.attempt(replacement, psycopg.errors.InvalidTableDefinition):
            self._recreate(name, query)
        elif not found():  # a user had dropped it
            add_statements(self._batch, self._batch.fetch(revocations([view])))

    def check_readable(self, name: str) -> None:
        """Refuse a view of attached tables that the role may not read, or that leads back to itself."""
        view = identifier(self._name, name)
        planning = sql("EXPLAIN TABLE {view}", view=view)
        self._batch.add(Sql("SAVEPOINT planning"))
        try:
            try:
                with_users_search_path(self._batch.connection, planning)
            except psycopg.errors.FeatureNotSupported:
                # Citus reads no distributed table through an inlined function, so this view must name it.
                self._batch.add(Sql("ROLLBACK TO planning"))
                self.define(name, ViewDefinition(self._live_queries[name]), 0, exists=True)
                self._batch.add(sql("ALTER VIEW {view} SET (security_invoker)", view=view))
                with_users_search_path(self._batch.connection, planning)
        except (psycopg.errors.StatementTooComplex, psycopg.errors.InvalidObjectDefinition):
            raise InputError(
                f"The new version would read its own view, {self._name}.{name}. Give it another --name, or --snapshot."
            ) from None
        except psycopg.errors.InsufficientPrivilege as error:
            raise InputError(f"{error.diag.message_primary}. Ask for SELECT on it.") from None

    def drop(self, name: str, cause: str, remedy: str) -> None:
        try:
            self._batch.fetch(sql("DROP VIEW IF EXISTS {view}", view=identifier(self._name, name)))
        except psycopg.errors.DependentObjectsStillExist as error:
            dependants = listed((error.diag.message_detail or "").splitlines())
            raise RunError(f"{cause}, but {dependants}. {remedy}") from None

    def drop_functions(self, item_id: int) -> None:
        functions = sql(
            "SELECT oid::regprocedure::text FROM pg_proc "
            "WHERE pronamespace = quote_ident({schema})::regnamespace AND starts_with(proname, {prefix})",
            schema=self._name,
            prefix=f"attached_{item_id}_",
        )
        for (function,) in self._batch.fetch(functions):
            self._batch.add(sql("DROP FUNCTION {function}", function=verbatim(function)))

    def _create(self, view: Sql, query: Sql) -> None:
        self._batch.add(sql("CREATE VIEW {view} AS {query}", view=view, query=query))
        add_statements(self._batch, self._batch.fetch(revocations([view])))

    def _recreate(self, name: str, query: Sql) -> None:
        """Drop and create a view, keeping what was granted on it and on those of its columns that stay."""
        view = identifier(self._name, name)
        granted = self._batch.ask(grants(view))
        self.drop(name, "The new version has other columns", "Drop or change that first, or use another name.")
        names = "SELECT attname FROM pg_attribute WHERE attrelid = {view}::regclass"
        self._create(view, query)
        columns = {None, *(column for (column,) in self._batch.fetch(sql(names, view=str(view))))}
        add_statements(self._batch, [grant for grant in granted() if grant[1] in columns])
