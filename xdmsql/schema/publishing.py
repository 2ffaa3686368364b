"""The short transactions that add items to the catalogue and take them out."""

import random
import time
from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

import psycopg
from psycopg.types.json import Jsonb
from sqlalchemy import delete, exists, insert, update

from xdmsql.errors import RunError
from xdmsql.language.values import ItemName
from xdmsql.postgres.connection import execute, server_errors
from xdmsql.postgres.workspace import Workspace
from xdmsql.schema.catalogue import Catalogue
from xdmsql.schema.layout import Layout, ViewDefinition, from_json, stored_relations, to_json
from xdmsql.schema.names import unused, view_name
from xdmsql.schema.privileges import create_private_schema, revoke_default_grants
from xdmsql.schema.state import Derivation, ItemVersion, State
from xdmsql.schema.tables import databases, derivation_records, item_versions, step_records
from xdmsql.schema.views import ViewSchema
from xdmsql.steps import Relation, Sql, array, identifier, joined, sql, verbatim

T = TypeVar("T")
DefineViews = Callable[[Layout], dict[str, ViewDefinition]]  # by table; "" is the item's own

LOCK_PATIENCE_SECONDS = 30.0

_SHORT_WAITS = Sql("SET LOCAL lock_timeout = 500")
_NEW_DERIVATION = insert(derivation_records).returning(derivation_records.c.id)
_NEW_ITEM = insert(item_versions).returning(item_versions.c.id)


class Publisher:
    def __init__(self, catalogue: Catalogue, define_views: DefineViews) -> None:
        self._catalogue = catalogue
        self._connection = catalogue.session.main
        self._define_views = define_views

    def publish(self, state: State) -> dict[ItemVersion, ItemVersion]:
        """Make all that is staged visible at once. Gives each staged item as it is now published."""
        return self._atomically("Publishing", lambda: self._publish(state))

    def remove(self, database: str, choose: Callable[[State], list[ItemVersion]]) -> list[ItemVersion]:
        """Drop the versions that `choose` picks, from a state that no one else can change meanwhile."""
        doomed = self._atomically("Dropping", lambda: self._remove(self._catalogue.state(database), choose))
        with server_errors("Dropping"), closing(Workspace(self._connection, self._catalogue.work_schema)) as workspace:
            workspace.keep((), ())
        return doomed

    def _atomically(self, doing: str, change: Callable[[], T]) -> T:
        # Waiting for a view's lock holds up every later reader of it, so each wait is short.
        deadline = time.monotonic() + LOCK_PATIENCE_SECONDS
        with server_errors(doing):
            while time.monotonic() < deadline:
                try:
                    with self._connection.transaction():
                        execute(self._connection, joined("; ", [self._catalogue.lock, _SHORT_WAITS]))
                        self._catalogue.stored_revision()
                        return change()
                except (psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected):
                    time.sleep(random.uniform(0.1, 0.5))
        raise RunError(f"{doing} gave up: another session's open transaction is using the item. End it and try again.")

    def _stop_autovacuum(self, items: list[ItemVersion]) -> None:
        """It yields only to a wait longer than deadlock_timeout. Waiting for this lock holds up no reader."""
        names = [str(table) for item in items for table in stored_relations(item.layout)]
        query = "SELECT to_regclass(name)::text FROM unnest({names}) name WHERE to_regclass(name) IS NOT NULL"
        if tables := [verbatim(name) for (name,) in execute(self._connection, sql(query, names=array(names, "text")))]:
            locking = """
                SELECT set_config('lock_timeout', (ceil(seconds) + 1) || 's', true)
                FROM extract(epoch FROM current_setting('deadlock_timeout')::interval) seconds;
                LOCK TABLE {tables} IN SHARE UPDATE EXCLUSIVE MODE;
                {short_waits}
                """
            execute(self._connection, sql(locking, tables=joined(", ", tables), short_waits=_SHORT_WAITS))

    def _publish(self, state: State) -> dict[ItemVersion, ItemVersion]:
        self._stop_autovacuum(state.staged)
        current = self._catalogue.state(state.database)
        views = self._view_schema(current, state.host)
        alive = {item.id for item in current.items}
        renumbered: dict[ItemName, ItemName] = {}  # another client may have taken a version meanwhile
        derivation_ids: dict[Derivation | None, int | None] = {None: None}
        published = {}
        for staged in state.staged:
            for source in state.inputs(staged):
                if source.id is not None and source.id not in alive:
                    raise RunError(f"'{source.name}' was dropped while '{staged.name}' was derived from it.")
            if staged.derivation and staged.derivation not in derivation_ids:
                derivation_ids[staged.derivation] = self._insert_derivation(staged.derivation, renumbered)
            previous = current.find(ItemName(staged.name))
            layout = self._move_in(staged.layout)
            item = current.stage(staged.name, layout, staged.date, staged.derivation, staged.version)
            renumbered[staged.key] = item.key
            self._insert_item(item, previous, views, derivation_ids[staged.derivation])
            self._show(item, previous, views)
            for view in item.views.values() if item.live else ():
                views.check_readable(view)
            published[staged] = item
        state.schema = current.schema
        for derivation, derivation_id in derivation_ids.items():
            if derivation:
                derivation.id = derivation_id
        return published

    def _view_schema(self, current: State, host: str | None) -> ViewSchema:
        taken = {name for (name,) in execute(self._connection, Sql("SELECT nspname FROM pg_namespace"))}
        if current.schema is None:
            current.schema = unused(current.view_schema, taken)
            values = {"name": current.database, "host": host, "view_schema": current.schema}
            self._catalogue.execute(insert(databases).values(values))
        elif host != current.host:
            self._catalogue.execute(update(databases).values(host=host).where(databases.c.name == current.database))
        if current.schema not in taken:
            create_private_schema(self._connection, current.schema)
        return ViewSchema(self._connection, current.schema)

    def _move_in(self, layout: Layout) -> Layout:
        schema = self._catalogue.schema
        if relations := stored_relations(layout):
            for table in relations:
                move = sql("ALTER TABLE {table} SET SCHEMA {schema}", table=table, schema=identifier(schema))
                execute(self._connection, move)
            self._drop_collations(relations)
            revoke_default_grants(self._connection, schema, [table.name for table in relations])
        return from_json(to_json(layout), schema)

    def _drop_collations(self, tables: list[Relation]) -> None:
        """A copied column keeps the collation of the user's, which could then not be dropped."""
        changes = sql(
            """
            SELECT format('ALTER TABLE %s ALTER %I TYPE %s', attrelid::regclass, attname, atttypid::regtype)
            FROM pg_attribute JOIN pg_collation ON pg_collation.oid = attcollation
            WHERE attrelid = ANY ({tables}) AND collname NOT IN ('default', 'C')
            """,
            tables=array((str(identifier(self._catalogue.schema, table.name)) for table in tables), "regclass"),
        )
        for (change,) in execute(self._connection, changes).fetchall():
            execute(self._connection, verbatim(change))

    def _insert_derivation(self, derivation: Derivation, renumbered: dict[ItemName, ItemName]) -> int:
        ((derivation_id,),) = self._catalogue.execute(
            _NEW_DERIVATION,
            operator=derivation.operator,
            statement=derivation.statement,
            submitted=derivation.submitted,
            inputs=[str(renumbered.get(name, name)) for name in derivation.inputs],
            notes=list(derivation.notes),
            seconds=derivation.seconds,
            imported=derivation.imported,
        )
        # A statement takes 65,535 parameters at most, and a long search has more.
        copying = sql(
            "COPY {table} (derivation_id, position, name, sql, seconds, rows) FROM STDIN",
            table=identifier(self._catalogue.schema, step_records.name),
        )
        with self._connection.cursor() as cursor, cursor.copy(str(copying).encode()) as copy:
            for position, step in enumerate(derivation.unsaved_steps, 1):
                copy.write_row((derivation_id, position, step.name, step.sql, step.seconds, step.rows))
        return int(derivation_id)

    def _insert_item(
        self, item: ItemVersion, previous: ItemVersion | None, views: ViewSchema, derivation_id: int | None
    ) -> None:
        self._name_views(item, previous, views)
        ((item.id,),) = self._catalogue.execute(
            _NEW_ITEM,
            database=item.database,
            name=item.name,
            version=item.version,
            date=item.date,
            kind=item.kind,
            rows=item.rows,
            live=item.live,
            derivation_id=derivation_id,
            layout=Jsonb(to_json(item.layout)),
            views=Jsonb(item.views),
        )

    def _name_views(self, item: ItemVersion, previous: ItemVersion | None, views: ViewSchema) -> None:
        kept = previous.views if previous else {}
        item.views = {}
        for table in self._define_views(item.layout):
            wanted = view_name(item.name, table)
            item.views[table] = kept.get(table) or unused(wanted, views.taken_names() | set(item.views.values()))

    def _show(self, item: ItemVersion | None, shown: ItemVersion | None, views: ViewSchema) -> None:
        """Let the views that show one version show another, or none."""
        definitions = self._define_views(item.layout) if item else {}
        for table, name in shown.views.items() if shown else ():
            if table not in definitions:
                views.drop(name, f"The view {name} would go", "Drop that first.")
        for table, definition in definitions.items():
            assert item and item.id
            views.define(item.views[table], definition, item.id, exists=bool(shown and table in shown.views))
        if shown and shown.live and shown.id:
            views.drop_functions(shown.id)

    def _remove(self, current: State, choose: Callable[[State], list[ItemVersion]]) -> list[ItemVersion]:
        doomed = choose(current)
        self._stop_autovacuum(doomed)
        views = self._view_schema(current, current.host)
        for shown in set(current.newest()) & set(doomed):
            heir = next((item for item in reversed(current.versions(shown.name)) if item not in doomed), None)
            if heir:
                self._name_views(heir, shown, views)
                renaming = update(item_versions).values(views=Jsonb(heir.views))
                self._catalogue.execute(renaming.where(item_versions.c.id == heir.id))
            self._show(heir, shown, views)
        for item in doomed:
            for table in stored_relations(item.layout):
                execute(self._connection, sql("DROP TABLE IF EXISTS {table}", table=table))
            self._catalogue.execute(delete(item_versions).where(item_versions.c.id == item.id))
        in_use = exists().where(item_versions.c.derivation_id == derivation_records.c.id)
        self._catalogue.execute(delete(derivation_records).where(~in_use))
        return doomed
