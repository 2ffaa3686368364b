"""Alembic's entry. xdmsql.schema.migrate passes the connection, whose search path is the catalogue's schema."""

from alembic import context

from xdmsql.schema.catalogue_tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
with context.begin_transaction():
    context.run_migrations()
