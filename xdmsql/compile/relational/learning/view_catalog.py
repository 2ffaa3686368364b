"""What PostgreSQL knows of the definitions of views and generated columns."""

from collections.abc import Sequence

from xdmsql.steps import Step, array


def columns_behind(relations: Sequence[tuple[str, str]]) -> Step:
    """List a schema, a relation and a column, and then the schema, table and column of something that it reads.

    A generated column reads for itself, and a view as a whole, under the column ''.
    Views on views are followed. A view that names no column of a table, as in count(*), counts as reading them all.
    """
    return Step(
        "columns_behind_views",
        """
        WITH RECURSIVE behind (schema, name, oid, number) AS (
            SELECT schema, name, class.oid, -1
            FROM unnest({schemas}, {names}) given (schema, name)
            JOIN pg_catalog.pg_namespace space ON nspname = schema
            JOIN pg_catalog.pg_class class ON relnamespace = space.oid AND relname = name
            UNION
            SELECT schema, name, refobjid, refobjsubid
            FROM behind JOIN pg_catalog.pg_rewrite rule ON ev_class = behind.oid AND ev_type = '1'
            JOIN pg_catalog.pg_depend ON classid = 'pg_catalog.pg_rewrite'::regclass AND objid = rule.oid
            WHERE refclassid = 'pg_catalog.pg_class'::regclass AND refobjid <> ev_class)
        SELECT schema, name, '', nspname::text, relname::text, attname::text
        FROM behind JOIN pg_catalog.pg_class class ON class.oid = behind.oid
        JOIN pg_catalog.pg_namespace space ON space.oid = relnamespace
        JOIN pg_catalog.pg_attribute ON attrelid = class.oid AND attnum > 0 AND number IN (0, attnum)
        UNION
        SELECT schema, name, made.attname::text, schema, name, used.attname::text
        FROM behind
        JOIN pg_catalog.pg_attribute made ON made.attrelid = behind.oid AND made.attgenerated <> ''
        JOIN pg_catalog.pg_attrdef formula ON adrelid = behind.oid AND adnum = made.attnum
        JOIN pg_catalog.pg_depend ON classid = 'pg_catalog.pg_attrdef'::regclass AND objid = formula.oid
        JOIN pg_catalog.pg_attribute used ON used.attrelid = refobjid AND used.attnum = refobjsubid
        WHERE number = -1 AND refclassid = 'pg_catalog.pg_class'::regclass AND used.attnum <> made.attnum
        ORDER BY 1, 2, 3, 4, 5, 6
        """,
        schemas=array((schema for schema, _ in relations), "text"),
        names=array((name for _, name in relations), "text"),
    )
