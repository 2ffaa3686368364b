"""Reading the catalogue."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psycopg
from psycopg.pq import TransactionStatus

from xdmsql.errors import InputError, NoDatabaseError
from xdmsql.language.values import ItemName
from xdmsql.postgres.batch import Batch, Rows
from xdmsql.postgres.connection import execute, server_errors, single
from xdmsql.postgres.privileges import create_private_schema, schema_exists
from xdmsql.postgres.session import Session
from xdmsql.schema import stored_tables
from xdmsql.schema.published_versions import Published
from xdmsql.schema.replication import publications_of, refuse_publications
from xdmsql.schema.state import Derivation, State
from xdmsql.steps import Sql, StepRecord, identifier, sql

REVISION = "0001"  # of the newest migration

_STATE = """
    SELECT ({revision}), host, view_schema, NOT EXISTS (SELECT FROM {schema}.item_versions WHERE database = {database}),
           EXISTS (SELECT FROM {schema}.item_versions WHERE database = {database} AND live),
           (SELECT coalesce(max(id), 0) FROM {schema}.item_versions), {has_work_schema}, {publications}, item.*
    FROM (SELECT) one LEFT JOIN {schema}.databases ON name = {database} LEFT JOIN ({items}) item ON true
    """


class Catalogue:
    """One role's XDM databases. It is created by the first write, so that reading changes nothing."""

    def __init__(self, session: Session, name: str) -> None:
        if not re.fullmatch(r"(?!pg_)[a-z][a-z0-9_]{0,29}", name):
            raise InputError(f"{name!r} cannot name a catalogue: use up to 30 of a-z, 0-9 and _, a letter first.")
        if name.endswith("__work"):
            raise InputError(f"{name!r} cannot name a catalogue: the tables of a schema that ends so are swept.")
        self.session = session
        self.schema = name
        self.work_schema = f"{name}__work"
        self.lock = sql("SELECT pg_advisory_xact_lock(hashtext('xdmsql'), hashtext({name}))", name=name)
        self._revision_query = self.sql("SELECT version_num FROM {schema}.alembic_version")
        self._ready = False
        self._own_schemas = (name, self.work_schema)
        self._has_work_schema = False  # as of the last state, as are the publications
        self._publications: list[str] = []
        self.exists()

    def exists(self) -> bool:
        if not self._ready:
            with server_errors("Opening the catalogue"):
                revision = self._revision()
            if revision is not None and revision < REVISION:
                self._upgrade()
            self._ready = revision is not None
        return self._ready

    def create(self) -> None:
        if not self.exists():
            self._upgrade()
            self._ready = True
        # No migration makes it, because backups leave it out.
        if not self._has_work_schema:
            with server_errors(f"Setting up the catalogue {self.schema}"), self.session.main.transaction():
                batch = Batch(self.session.main)
                batch.add(self.lock)
                create_private_schema(batch, self.work_schema)
                batch.send()
            self._has_work_schema = True

    def check_writable(self) -> None:
        """Refuse to store items if, as of the last state, their tables would join a publication."""
        refuse_publications(self._publications, self._own_schemas)

    @contextmanager
    def errors(self, doing: str) -> Iterator[None]:
        """Report failures as `server_errors` does, in SQL on tables that a newer client may have changed."""
        with server_errors(doing):
            try:
                yield
            except psycopg.ProgrammingError:
                if self.session.main.pgconn.transaction_status == TransactionStatus.IDLE:
                    self._revision()
                raise

    def sql(self, template: str, /, **parts: object) -> Sql:
        """Fill a template in which {schema} is the catalogue's."""
        return sql(template, schema=identifier(self.schema), **parts)

    def names_with_items(self) -> list[str]:
        """List the XDM databases that are not empty."""
        query = """
            SELECT name FROM {schema}.databases
            WHERE EXISTS (SELECT FROM {schema}.item_versions WHERE database = databases.name) ORDER BY name
            """
        return [name for (name,) in self._read(self.sql(query))]

    def state(self, database: str, *wanted: ItemName, fetch: Callable[[Sql], Rows] | None = None) -> State:
        """Read an XDM database's state with the `wanted` versions; others cost a query each. `fetch` runs the first."""
        published = Published(self.schema, database, self._read)
        query = self.sql(
            _STATE,
            revision=self._revision_query,
            database=database,
            has_work_schema=schema_exists(self.work_schema),
            publications=publications_of(self._own_schemas),
            items=published.query([*dict.fromkeys(wanted)]),
        )
        if not (rows := (fetch or self._read)(query)):
            return State(database, self.schema)
        revision, host, view_schema, is_empty, has_live, last_id = rows[0][:6]
        self._has_work_schema, self._publications = rows[0][6:8]
        self._checked(revision)
        published.begin(last_id, wanted, (row[8:] for row in rows if row[8]))
        return State(database, self.schema, published, host, view_schema, is_empty, has_live)

    def steps(self, derivation: Derivation) -> list[StepRecord]:
        query = """
            SELECT name, sql, seconds, rows FROM {schema}.step_records WHERE derivation_id = {id} ORDER BY position
            """
        return [StepRecord(*row) for row in self._read(self.sql(query, id=derivation.id))]

    def sizes(self) -> dict[int, int]:
        """Give the bytes that the item versions take, by their ids."""
        return {item_id: size or 0 for item_id, size in self._read(stored_tables.sizes(self.schema))}

    def _read(self, query: Sql) -> Rows:
        with self.errors("Reading the catalogue"):
            return execute(self.session.main, query).fetchall() if self.exists() else []

    def _revision(self) -> str | None:
        owner_query = sql(
            """
            SELECT rolname, rolname = current_user, pg_has_role(nspowner, {may_set_role}),
                   NOT rolsuper AND (SELECT rolsuper FROM pg_roles WHERE rolname = session_user),
                   coalesce(
                       (SELECT true FROM pg_class WHERE relnamespace = pg_namespace.oid AND relname = 'item_versions'),
                       (SELECT false FROM pg_class WHERE relnamespace = pg_namespace.oid LIMIT 1))
            FROM pg_namespace JOIN pg_roles ON pg_roles.oid = nspowner
            WHERE nspname = {schema}
            """,
            schema=self.schema,
            # From PostgreSQL 16 a member may lack this right, as the administrator who created the role does.
            may_set_role="SET" if self.session.main.info.server_version >= 160000 else "MEMBER",
        )
        found = execute(self.session.main, owner_query).fetchone()
        if found is None:
            return None
        owner, is_me, is_member, is_outranked, is_catalogue = found  # None for an empty schema
        if not is_member or is_catalogue is False:
            cause = "holds other tables" if is_member else f"belongs to the role {owner}"
            raise NoDatabaseError(f"The schema {self.schema} {cause}. Keep a catalogue of your own: --catalog NAME.")
        if not is_me and is_outranked:
            # A trigger or view of the owner's could undo SET ROLE, and then run as the superuser.
            raise NoDatabaseError(
                f"The schema {self.schema} belongs to the role {owner}, whose code must not run in a superuser's "
                "session. Connect as that role or a member of it, or keep a catalogue of your own: --catalog NAME."
            )
        if not is_me:
            # Reading with more rights than the owner has would leak data to it through the results.
            self.session.act_as(owner)
        if not is_catalogue:
            return None
        return self._checked(single(self.session.main, self._revision_query))

    def _checked(self, revision: str) -> str:
        """Refuse a newer revision, which another client may bring at any time."""
        if revision > REVISION:
            raise NoDatabaseError(f"The catalogue {self.schema} was made by a newer xdmsql. Upgrade xdmsql.")
        return revision

    def _upgrade(self) -> None:
        from xdmsql.schema.migrate import upgrade  # Alembic is slow to import

        with server_errors(f"Setting up the catalogue {self.schema}"):
            publications = sql("SELECT {names}", names=publications_of(self._own_schemas))
            refuse_publications(single(self.session.main, publications), self._own_schemas)
            upgrade(self.session.main, self.schema, self.lock)
