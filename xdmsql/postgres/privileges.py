"""Keeping results private to the role that made them."""

from collections.abc import Sequence

from xdmsql.postgres.batch import Batch, Rows
from xdmsql.steps import Sql, array, identifier, sql, verbatim

_GRANTEE = Sql("CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END")
_RELATIONS = "SELECT 'TABLE ' || oid::regclass, relacl, relowner FROM pg_class WHERE {which}"


def schema_exists(name: str) -> Sql:
    return sql("EXISTS (SELECT FROM pg_namespace WHERE nspname = {name})", name=name)


def create_private_schema(batch: Batch, name: str) -> None:
    """Create a schema that grants nothing, unless it is there. IF NOT EXISTS would need the right to create it."""
    if not batch.fetch(sql("SELECT WHERE {exists}", exists=schema_exists(name))):
        batch.add(sql("CREATE SCHEMA {name}", name=identifier(name)))
        schema = "SELECT 'SCHEMA ' || quote_ident(nspname), nspacl, nspowner FROM pg_namespace WHERE nspname = {name}"
        add_statements(batch, batch.fetch(_revocations(sql(schema, name=name))))


def revocations(relations: Sequence[Sql]) -> Sql:
    """Query the statements that take back what ALTER DEFAULT PRIVILEGES granted on new relations of ours."""
    which = sql("oid = ANY ({relations})", relations=array(map(str, relations), "regclass"))
    return _revocations(sql(_RELATIONS, which=which))


def revocations_in(schema: str) -> Sql:
    """Query the `revocations` of all relations that this transaction made in a schema."""
    made = "relnamespace = quote_ident({schema})::regnamespace AND xmin = pg_current_xact_id()::xid"
    return _revocations(sql(_RELATIONS, which=sql(made, schema=schema)))


def grants(view: Sql) -> Sql:
    """Query each grant on a view as a statement, beside the column that it is about, if any."""
    return sql(
        """
        SELECT format('GRANT %s%s ON %s TO %s%s', privilege_type, ' (' || quote_ident(attname) || ')', oid::regclass,
                      {grantee}, CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END), attname
        FROM pg_class,
             LATERAL (SELECT NULL, relacl UNION ALL SELECT attname, attacl FROM pg_attribute WHERE attrelid = oid)
                 subject (attname, acl),
             aclexplode(acl)
        WHERE oid = to_regclass({view}) AND grantee <> relowner
        """,
        grantee=_GRANTEE,
        view=str(view),
    )


def add_statements(batch: Batch, statements: Rows) -> None:
    """Queue the statements that a query wrote in its first column."""
    batch.add(*(verbatim(statement) for statement, *_ in statements))


def _revocations(objects: Sql) -> Sql:
    return sql(
        """
        SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', object, {grantee})
        FROM ({objects}) ours (object, acl, owner), aclexplode(acl)
        WHERE grantee <> owner
        """,
        grantee=_GRANTEE,
        objects=objects,
    )
