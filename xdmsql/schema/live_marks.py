"""Marks of how attached tables stood, which cost no scan to take and tell later whether the tables have changed.

A new or updated row has a transaction that the mark's snapshot does not see. A deleted row leaves only the server's
count of deletions, which a session that stays open reports up to ten seconds late.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from xdmsql.postgres.connection import Connection, execute, server_errors, single
from xdmsql.schema.layout import Attachment, attachment_from_json, to_json
from xdmsql.steps import Sql, array, sql, verbatim

# The relations of each source, what their views read, and the partitions and children of all those.
_RELATIONS = """
    WITH RECURSIVE reached (source, oid, is_child) AS (
        SELECT source, pg_class.oid, false
        FROM unnest({sources}, {schemas}, {names}) given (source, nspname, relname)
        JOIN pg_namespace USING (nspname)
        JOIN pg_class ON relnamespace = pg_namespace.oid AND pg_class.relname = given.relname
        UNION
        SELECT source, below.*
        FROM reached, LATERAL (
            SELECT refobjid, false FROM pg_rewrite rule JOIN pg_depend ON objid = rule.oid
            WHERE ev_class = reached.oid AND classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass
              AND (SELECT relkind = 'v' FROM pg_class WHERE pg_class.oid = ev_class)
            UNION ALL
            SELECT inhrelid, true FROM pg_inherits WHERE inhparent = reached.oid) below)
    SELECT source, oid, relfilenode, pg_stat_get_tuples_deleted(oid), pg_current_snapshot()::text,
           CASE WHEN NOT is_child THEN oid::regclass::text END,
           relkind IN ('r', 'p', 'm') AND current_setting('track_counts')::boolean AND NOT {on_citus}
           AND (is_child OR NOT relrowsecurity AND has_table_privilege(oid, 'SELECT')
                            AND has_schema_privilege(relnamespace, 'USAGE'))
    FROM reached JOIN pg_class USING (oid)
    ORDER BY source, oid, is_child
    """
# A row has only the lower half of its transaction's number. Its age gives the rest.
_HAS_NEWER_ROW = """
    SELECT EXISTS (
        SELECT FROM (SELECT xmin FROM {table}) source
        WHERE CASE WHEN age(source.xmin) BETWEEN 0 AND age(mark.oldest::xid)
                   THEN NOT pg_visible_in_snapshot(
                       (mark.oldest::text::bigint + age(mark.oldest::xid) - age(source.xmin))::text::xid8,
                       {snapshot}) END)
    FROM pg_snapshot_xmin({snapshot}) mark (oldest)
    """


@dataclass
class Mark:
    """How one attached table, view or query stood."""

    source: Attachment
    is_conclusive: bool  # no change to its rows would go unnoticed, as through a view's function or a policy
    snapshot: str = ""
    deletions: int = 0
    files: dict[int, int] = field(default_factory=dict)  # by the OID of each relation behind it
    open_tables: list[Sql] = field(default_factory=list)  # those whose rows this role can check

    def record(self) -> dict[str, Any]:
        """Give what a derivation keeps of it, as JSON."""
        files = sha256(repr(self.files).encode()).hexdigest()[:16]
        return {"source": to_json(self.source), "snapshot": self.snapshot, "deletions": self.deletions, "files": files}


def take_marks(connection: Connection, sources: Collection[Attachment]) -> dict[Attachment, Mark]:
    """Mark how the sources stand now, in one query."""
    marks = [Mark(source, is_conclusive=not source.query) for source in dict.fromkeys(sources)]
    named = [(number, *relation) for number, mark in enumerate(marks) for relation in mark.source.relations]
    query = sql(
        _RELATIONS,
        sources=array((number for number, _, _ in named), "integer"),
        schemas=array((schema for _, schema, _ in named), "name"),
        names=array((name for _, _, name in named), "name"),
        on_citus=Sql("oid IN (SELECT logicalrelid FROM pg_dist_partition)" if connection.has_citus else "false"),
    )
    with server_errors("Checking the attached tables"):
        rows = execute(connection, query).fetchall() if named else []
    for number, oid, file, deletions, snapshot, name, is_open in rows:
        mark = marks[number]
        mark.snapshot, mark.files[oid] = snapshot, file
        mark.deletions += deletions
        mark.is_conclusive &= is_open
        if name and is_open:
            mark.open_tables.append(verbatim(name))
    return {mark.source: mark for mark in marks}


def changes_since(connection: Connection, records: Sequence[dict[str, Any]]) -> dict[Attachment, bool]:
    """Give the sources that may have changed since their marks were recorded, and whether they certainly have."""
    sources = [attachment_from_json(record["source"]) for record in records]
    marks, changes = take_marks(connection, sources), {}
    for source, then in zip(sources, records, strict=True):
        now = marks[source]
        if now.deletions > then["deletions"] or _has_newer_rows(connection, now.open_tables, then["snapshot"]):
            changes[source] = True
        elif not now.is_conclusive or now.record() | {"snapshot": then["snapshot"]} != then:
            changes[source] = False  # VACUUM FULL and a restored backup look like TRUNCATE
    return changes


def _has_newer_rows(connection: Connection, tables: Sequence[Sql], snapshot: str) -> bool:
    then = sql("{snapshot}::pg_snapshot", snapshot=snapshot)
    with server_errors("Checking the attached tables"):
        return bool(snapshot) and any(single(connection, sql(_HAS_NEWER_ROW, table=t, snapshot=then)) for t in tables)
