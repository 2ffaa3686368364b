"""The names of items for the shell's completion: read at once, without opening or upgrading the catalogue."""

from xdmsql.postgres.connection import execute, single
from xdmsql.postgres.interrupts import Connection
from xdmsql.steps import Sql, identifier, sql


def item_names(dsn: str, catalogue: str) -> list[tuple[str, str, int, str]]:
    """List the database, name, version and kind of each item version, oldest first."""
    with Connection.connect(dsn, connect_timeout=2, client_encoding="UTF8") as connection:
        connection.read_only = True
        execute(connection, Sql("SET LOCAL search_path = pg_catalog, pg_temp"))
        # As the catalogue's owner, which fails for a catalogue that is not this role's to use.
        owner = "SELECT set_config('role', pg_get_userbyid(nspowner), true) FROM pg_namespace WHERE nspname = {name}"
        if not single(connection, sql(owner, name=catalogue)):
            return []
        query = "SELECT database, name, version, kind FROM {items} ORDER BY id"
        return execute(connection, sql(query, items=identifier(catalogue, "item_versions"))).fetchall()
