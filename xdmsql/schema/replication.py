"""Keeping our tables out of logical replication, which stops at the first change to a table that a subscriber lacks."""

from collections.abc import Sequence

from xdmsql.errors import NoDatabaseError, listed
from xdmsql.postgres.connection import COPY_ADVICE
from xdmsql.steps import Sql, array, sql


def publications_of(schemas: Sequence[str]) -> Sql:
    """Give an array of the publications that a new table in one of these schemas would join. Any role may read it."""
    return sql(
        """
        array(SELECT pubname::text FROM pg_publication
              WHERE puballtables OR oid IN (
                  SELECT pnpubid FROM pg_publication_namespace JOIN pg_namespace ON pg_namespace.oid = pnnspid
                  WHERE nspname = ANY ({schemas}))
              ORDER BY pubname)
        """,
        schemas=array(schemas, "name"),
    )


def refuse_publications(names: Sequence[str], schemas: Sequence[str]) -> None:
    """Raise an error that says what to do, if `publications_of` found any."""
    if names:
        raise NoDatabaseError(
            f"Nothing was stored: xdmsql's tables would join the publication {listed(names)}, and replication stops "
            "when a subscriber lacks a table. Ask the administrator to publish FOR TABLE or FOR TABLES IN SCHEMA, "
            f"without the schemas {' and '.join(schemas)}, or use another database, such as a subscriber's. "
            + COPY_ADVICE
        )
