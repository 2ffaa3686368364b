"""Creating and upgrading a catalogue with Alembic."""

from pathlib import Path
from threading import Lock

from alembic import command
from alembic.config import Config
from psycopg.pq import TransactionStatus
from sqlalchemy import StaticPool, create_engine
from sqlalchemy.exc import DBAPIError

from xdmsql.postgres.batch import Batch
from xdmsql.postgres.connection import Connection
from xdmsql.postgres.privileges import add_statements, create_private_schema, revocations_in
from xdmsql.steps import Sql, identifier, sql

_ALEMBIC_IN_USE = Lock()  # it keeps the running migration in globals


def alembic_config() -> Config:
    package = Path(__file__).parents[1]
    # A wheel carries the folder inside the package; a checkout has it beside.
    folder = package / "migrations" if (package / "migrations").exists() else package.parent / "migrations"
    config = Config()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def upgrade(connection: Connection, schema: str, lock: Sql) -> None:
    """Bring the catalogue to this release's revision, in one transaction."""
    engine = create_engine(
        "postgresql+psycopg://", creator=lambda: connection, poolclass=StaticPool, use_native_hstore=False
    )
    try:
        connection.autocommit = False
        with _ALEMBIC_IN_USE, engine.begin() as transaction:
            batch = Batch(connection)
            batch.add(lock)
            create_private_schema(batch, schema)
            batch.fetch(sql("SET LOCAL search_path = {schema}, pg_temp", schema=identifier(schema)))
            config = alembic_config()
            config.attributes["connection"] = transaction
            command.upgrade(config, "head")
            add_statements(batch, batch.fetch(revocations_in(schema)))
            batch.send()
    except DBAPIError as error:
        raise error.orig or error from None
    finally:
        if connection.pgconn.transaction_status == TransactionStatus.IDLE:
            connection.autocommit = True
        else:
            connection.close()
