"""The short transactions that add items to the catalogue and take them out."""

import random
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from functools import partial
from typing import TypeVar

import psycopg

from xdmsql.errors import RunError
from xdmsql.language.values import ItemName
from xdmsql.postgres.batch import Batch, batched
from xdmsql.postgres.connection import server_errors
from xdmsql.postgres.privileges import add_statements, create_private_schema, revocations
from xdmsql.postgres.stalled_readers import bounded_idling
from xdmsql.postgres.workspace import TABLES_A_DROP, Workspace
from xdmsql.schema import catalogue_rows, stored_tables
from xdmsql.schema.catalogue import Catalogue
from xdmsql.schema.layout import Layout, ViewDefinition, from_json, stored_relations, to_json
from xdmsql.schema.names import unused, view_name
from xdmsql.schema.state import ItemVersion, State
from xdmsql.schema.view_schema import ViewSchema
from xdmsql.steps import Sql, array, joined, sql, verbatim

T = TypeVar("T")
DefineViews = Callable[[Layout], dict[str, ViewDefinition]]  # by table; "" is the item's own

LOCK_PATIENCE_SECONDS = 30.0
MOST_IDLE_SECONDS = 20.0

_SHORT_WAITS = Sql("SET LOCAL lock_timeout = 500")
# One that an administrator has made for this role, and that nothing has claimed yet, is free for the views.
_SCHEMAS = """
    SELECT nspname, pg_get_userbyid(nspowner) = current_user
                    AND NOT EXISTS (SELECT FROM {schema}.databases WHERE view_schema = nspname)
                    AND NOT EXISTS (SELECT FROM pg_depend
                                    WHERE refclassid = 'pg_namespace'::regclass AND refobjid = pg_namespace.oid
                                      AND classid <> 'pg_default_acl'::regclass)
    FROM pg_namespace
    """
_PAST_AUTOVACUUM = sql(
    """
    SELECT set_config('lock_timeout', (ceil(seconds) + 1) || 's', true)
    FROM extract(epoch FROM current_setting('deadlock_timeout')::interval) seconds
    """
)
# A copied column keeps the collation of the user's, which could then not be dropped.
_WITHOUT_COLLATIONS = """
    SELECT format('ALTER TABLE %s ALTER %I TYPE %s', attrelid::regclass, attname, atttypid::regtype)
    FROM pg_attribute JOIN pg_collation ON pg_collation.oid = attcollation
    WHERE attrelid = ANY ({tables}) AND collname NOT IN ('default', 'C')
    """


class Publisher:
    def __init__(self, catalogue: Catalogue, define_views: DefineViews) -> None:
        self._catalogue = catalogue
        self._define_views = define_views

    def publish(self, state: State, checked: Collection[ItemVersion]) -> dict[ItemVersion, ItemVersion]:
        """Make all that is staged visible at once, and record the checks. Gives each staged item as it is published."""
        inputs = {item: state.inputs(item) for item in [*state.staged, *checked]}
        return self._atomically("Publishing", lambda change: change.publish(state, checked, inputs))

    def remove(self, database: str, choose: Callable[[State], list[ItemVersion]]) -> list[ItemVersion]:
        """Drop the versions that `choose` picks, from a state that no one else can change meanwhile.

        They go at once. Their tables go a hundred to a transaction, and a later drop takes what a crash has left.
        """
        doomed, left = self._atomically("Dropping", lambda change: change.remove(database, choose))
        for first in range(0, len(left), TABLES_A_DROP):
            self._atomically("Freeing the dropped items", partial(_Change.drop, tables=left[first:][:TABLES_A_DROP]))
        main = self._catalogue.session.main
        with server_errors("Dropping"), closing(Workspace(main, self._catalogue.work_schema)) as workspace:
            workspace.keep((), ())
        return doomed

    def _atomically(self, doing: str, make: Callable[["_Change"], T]) -> T:
        # Waiting for a view's lock holds up every later reader of it, so each wait is short.
        deadline, main = time.monotonic() + LOCK_PATIENCE_SECONDS, self._catalogue.session.main
        with self._catalogue.errors(doing):
            while time.monotonic() < deadline:
                try:
                    with batched(main) as batch:
                        return make(_Change(self._catalogue, batch, self._define_views))
                except (psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected):
                    time.sleep(random.uniform(0.1, 0.5))
        raise RunError(f"{doing} gave up: another session's open transaction is using the item. End it and try again.")


class _Change:
    """One attempt at a change. It asks all its questions first, so that they reach the server together."""

    def __init__(self, catalogue: Catalogue, batch: Batch, define_views: DefineViews) -> None:
        self._catalogue = catalogue
        self._batch = batch
        self._define_views = define_views
        # A client that is suspended or cut off halfway would lock out all other clients, and its views' readers.
        batch.add(bounded_idling(MOST_IDLE_SECONDS), catalogue.lock, _SHORT_WAITS)
        self._schemas = batch.ask(catalogue.sql(_SCHEMAS))

    def publish(
        self, state: State, checked: Collection[ItemVersion], inputs: dict[ItemVersion, list[ItemVersion]]
    ) -> dict[ItemVersion, ItemVersion]:
        batch, schema = self._batch, self._catalogue.schema
        tables = [table for staged in state.staged for table in stored_relations(staged.layout)]
        self._stop_autovacuum(tables)
        collations = batch.ask(sql(_WITHOUT_COLLATIONS, tables=array(map(str, tables), "regclass")))
        default_grants = batch.ask(revocations(tables))
        ids = batch.ask(catalogue_rows.new_ids(schema, len(inputs)))
        read = {source.key for sources in inputs.values() for source in sources if source.id is not None}
        read |= {item.key for item in checked}
        current = self._current(state.database, *read, *{ItemName(staged.name) for staged in state.staged})
        self._catalogue.check_writable()  # a publication may have been created during the run
        for staged, sources in inputs.items():
            for source in (source for source in [*sources, staged] if source.id is not None):
                if not (alive := current.find(source.key)) or alive.id != source.id:
                    raise RunError(f"'{source.name}' was dropped while '{staged.name}' was derived from it.")

        views = self._view_schema(current, state.host)
        add_statements(batch, collations() + default_grants())
        batch.add(*(self._catalogue.sql("ALTER TABLE {table} SET SCHEMA {schema}", table=table) for table in tables))
        renumbered: dict[ItemName, ItemName] = {}  # another client may have taken a version meanwhile
        published, recorded = {}, set()
        # A checked item comes after the staged ones, among which its inputs may be.
        for staged, (item_id, derivation_id) in zip(inputs, ids(), strict=True):
            if (derivation := staged.derivation) and derivation not in recorded:
                recorded.add(derivation)
                derivation.id = derivation_id
                for statement in catalogue_rows.derivation(schema, derivation, renumbered):
                    batch.add(statement)
            if staged in checked:
                batch.add(catalogue_rows.check(schema, staged))
                continue
            previous, layout = current.find(ItemName(staged.name)), from_json(to_json(staged.layout), schema)
            item = published[staged] = current.stage(staged.name, layout, staged.date, derivation, staged.version)
            item.id, renumbered[staged.key] = item_id, item.key
            item.remote, item.recorded_sources = staged.remote, staged.recorded_sources
            self._name_views(item, previous, views)
            batch.add(catalogue_rows.item(schema, item))
            self._show(item, previous, views)
            for view in item.views.values() if item.live else ():
                views.check_readable(view)
        if checked:
            batch.add(catalogue_rows.removal_of_unused_derivations(schema))
        state.schema = current.schema
        return published

    def remove(
        self, database: str, choose: Callable[[State], list[ItemVersion]]
    ) -> tuple[list[ItemVersion], list[Sql]]:
        """Give the versions that are gone, and the tables that are still to be dropped."""
        batch, schema = self._batch, self._catalogue.schema
        doomed = choose(current := self._current(database))
        for item in doomed:
            _ = item.layout  # refuses what a newer release has stored, which may have parts unknown here
        batch.add(catalogue_rows.removal(schema, doomed), catalogue_rows.removal_of_unused_derivations(schema))
        tables = [verbatim(name) for (name,) in batch.fetch(stored_tables.abandoned(schema))]
        self._stop_autovacuum(tables[:TABLES_A_DROP])
        views = self._view_schema(current, current.host)
        gone = set(doomed)
        for shown in filter(current.is_newest, doomed):
            heir = next((item for item in reversed(current.versions(shown.name)) if item not in gone), None)
            if heir:
                self._name_views(heir, shown, views)
                batch.add(catalogue_rows.views_of(schema, heir))
            self._show(heir, shown, views)
        batch.add(*(sql("DROP TABLE {table}", table=table) for table in tables[:TABLES_A_DROP]))
        return doomed, tables[TABLES_A_DROP:]

    def drop(self, tables: Sequence[Sql]) -> None:
        """Drop the tables of versions that are gone, unless another client has. No view shows them."""
        self._batch.add(_PAST_AUTOVACUUM, sql("DROP TABLE IF EXISTS {tables}", tables=joined(", ", tables)))

    def _current(self, database: str, *wanted: ItemName) -> State:
        return self._catalogue.state(database, *wanted, fetch=self._batch.fetch)

    def _stop_autovacuum(self, tables: Sequence[Sql]) -> None:
        """Wait longer than deadlock_timeout for a lock, so that autovacuum yields. No reader is held up."""
        if tables:
            locking = sql("LOCK TABLE {tables} IN SHARE UPDATE EXCLUSIVE MODE", tables=joined(", ", tables))
            self._batch.add(_PAST_AUTOVACUUM, locking, _SHORT_WAITS)

    def _view_schema(self, current: State, host: str | None) -> ViewSchema:
        is_free: dict[str, bool] = dict(self._schemas())
        taken = {name for name in is_free if not is_free[name]}
        if current.schema is None or host != current.host:
            current.schema, current.host = current.schema or unused(current.view_schema, taken), host
            self._batch.add(catalogue_rows.database(self._catalogue.schema, current))
        if current.schema not in is_free:
            create_private_schema(self._batch, current.schema)
        return ViewSchema(self._batch, current.schema)

    def _name_views(self, item: ItemVersion, previous: ItemVersion | None, views: ViewSchema) -> None:
        kept = previous.views if previous else {}
        item.views = {}
        for table in self._define_views(item.layout):
            item.views[table] = kept.get(table) or views.free_name(view_name(item.name, table), item.views.values())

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
