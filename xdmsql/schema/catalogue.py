"""Reading the catalogue."""

import re
from functools import lru_cache, partial
from typing import Any

from xdmsql.errors import InputError, NoDatabaseError, RunError
from xdmsql.language.values import ItemName
from xdmsql.postgres.connection import execute, server_errors, single
from xdmsql.postgres.session import Session
from xdmsql.schema.layout import Layout, from_json
from xdmsql.schema.privileges import create_private_schema, has_schema
from xdmsql.schema.state import Derivation, ItemVersion, State
from xdmsql.steps import Sql, StepRecord, identifier, sql

REVISION = "0001"  # of the newest migration

_STATE = """
    SELECT host, view_schema, item.id, item.name, version, date, kind, rows, live, views,
           record.id, operator, statement, inputs, notes, seconds, imported, submitted
    FROM {schema}.databases
    LEFT JOIN {schema}.item_versions item ON item.database = databases.name
    LEFT JOIN {schema}.derivation_records record ON record.id = item.derivation_id
    WHERE databases.name = {database}
    ORDER BY item.id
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
        self._ready = False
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
        main = self.session.main
        with server_errors(f"Setting up the catalogue {self.schema}"):
            # No migration makes it, because backups leave it out.
            if not has_schema(main, self.work_schema):
                with main.transaction():
                    execute(main, self.lock)
                    create_private_schema(main, self.work_schema)

    def stored_revision(self) -> str:
        """Refuses a newer one, which another client may bring at any time."""
        version = sql("SELECT version_num FROM {table}", table=identifier(self.schema, "alembic_version"))
        if (revision := str(single(self.session.main, version))) > REVISION:
            raise NoDatabaseError(f"The catalogue {self.schema} was made by a newer xdmsql. Upgrade xdmsql.")
        return revision

    def execute(self, statement: Any, /, **values: object) -> list[tuple[Any, ...]]:
        """`values` are for its parameters, or for the columns that it inserts."""
        text, own_values = _compiled(statement, self.schema, tuple(values))
        cursor = self.session.main.execute(text, own_values | values)
        return cursor.fetchall() if cursor.description else []

    def sql(self, template: str, /, **parts: object) -> Sql:
        """Fill a template in which {schema} is the catalogue's."""
        return sql(template, schema=identifier(self.schema), **parts)

    def database_names(self) -> list[str]:
        return [name for (name,) in self._read("SELECT name FROM {schema}.databases ORDER BY name")]

    def state(self, database: str) -> State:
        known = self._read(_STATE, database=database)
        if not known:
            return State(database, catalogue=self.schema)
        state = State(database, known[0][0], known[0][1], catalogue=self.schema)
        derivations: dict[int, Derivation] = {}
        for _, _, item_id, name, version, day, kind, rows, live, views, *record in known:
            if item_id is None:  # the one row of an XDM database without items
                break
            record_id, operator, statement, inputs, notes, seconds, imported, submitted = record
            if record_id and record_id not in derivations:
                names = tuple(map(ItemName.parse, inputs))
                derivations[record_id] = Derivation(
                    operator, statement, names, tuple(notes), seconds, imported, submitted, record_id
                )
            derivation, layout = derivations.get(record_id), partial(self._layout, item_id, name)
            state.items.append(
                ItemVersion(database, name, version, day, kind, rows, live, derivation, layout, item_id, views)
            )
        return state

    def steps(self, derivation: Derivation) -> list[StepRecord]:
        query = """
            SELECT name, sql, seconds, rows FROM {schema}.step_records WHERE derivation_id = {id} ORDER BY position
            """
        return [StepRecord(*row) for row in self._read(query, id=derivation.id)]

    def _layout(self, item_id: int, name: str) -> Layout:
        found = self._read("SELECT layout FROM {schema}.item_versions WHERE id = {id}", id=item_id)
        if not found:
            raise RunError(f"'{name}' has been dropped in the meantime.")
        return from_json(found[0][0], self.schema)

    def _read(self, template: str, /, **values: object) -> list[tuple[Any, ...]]:
        with server_errors("Reading the catalogue"):
            return execute(self.session.main, self.sql(template, **values)).fetchall() if self.exists() else []

    def _revision(self) -> str | None:
        owner_query = sql(
            """
            SELECT rolname, rolname = current_user, pg_has_role(nspowner, 'MEMBER'),
                   NOT rolsuper AND (SELECT rolsuper FROM pg_roles WHERE rolname = session_user),
                   array(SELECT relname FROM pg_class WHERE relnamespace = pg_namespace.oid
                         ORDER BY relname <> 'item_versions' LIMIT 1)
            FROM pg_namespace JOIN pg_roles ON pg_roles.oid = nspowner
            WHERE nspname = {schema}
            """,
            schema=self.schema,
        )
        found = execute(self.session.main, owner_query).fetchone()
        if found is None:
            return None
        owner, is_me, is_member, is_outranked, tables = found
        if not is_member or tables not in ([], ["item_versions"]):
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
        return self.stored_revision() if tables else None

    def _upgrade(self) -> None:
        from xdmsql.schema.migrate import upgrade  # Alembic is slow to import

        with server_errors(f"Setting up the catalogue {self.schema}"):
            upgrade(self.session.main, self.schema, self.lock)


@lru_cache(maxsize=64)
def _compiled(statement: Any, schema: str, columns: tuple[str, ...]) -> tuple[bytes, dict[str, Any]]:
    from sqlalchemy.dialects.postgresql.psycopg import dialect

    compiled = statement.compile(
        dialect=dialect(), column_keys=columns, schema_translate_map={None: schema}, render_schema_translate=True
    )
    return str(compiled).encode(), dict(compiled.params or {})
