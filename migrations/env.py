"""Alembic's entry. xdmsql.schema.migrate passes the connection, whose search path is the catalogue's schema."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
with context.begin_transaction():
    context.run_migrations()
