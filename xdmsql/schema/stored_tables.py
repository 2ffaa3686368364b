"""The tables that hold items, as the server sees them: their sizes, and those that no item has any more."""

from xdmsql.steps import Sql, identifier, sql

# By the form of their names, which holds also for layouts that a newer release has stored.
_NAME = r"run_\d+_\d+_\w*"
_OF_ITEMS = """
    SELECT DISTINCT item.id, found[1] AS name
    FROM {items} item, regexp_matches(layout::text, '"(' || {name} || ')"', 'g') found
    """


def sizes(schema: str) -> Sql:
    """Query the bytes that each item version takes, with its indexes, by its id."""
    return sql(
        """
        SELECT id, sum(pg_total_relation_size(to_regclass(format('%I.%I', {schema}, name))))::bigint
        FROM ({of_items}) held GROUP BY id
        """,
        schema=schema,
        of_items=_of_items(schema),
    )


def abandoned(schema: str) -> Sql:
    """Query the qualified names of the tables of dropped versions. It is exact only under the catalogue's lock."""
    return sql(
        """
        SELECT format('%I.%I', {schema}, name)
        FROM (SELECT relname::text AS name FROM pg_class
              WHERE relnamespace = quote_ident({schema})::regnamespace AND relkind = 'r' AND relname ~ {pattern}
              EXCEPT SELECT name FROM ({of_items}) held) unheld
        """,
        schema=schema,
        pattern=f"^{_NAME}$",
        of_items=_of_items(schema),
    )


def _of_items(schema: str) -> Sql:
    return sql(_OF_ITEMS, items=identifier(schema, "item_versions"), name=_NAME)
