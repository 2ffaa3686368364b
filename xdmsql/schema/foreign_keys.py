"""The foreign keys among attached tables, with those that stand on their partitions or children, or lead to them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from xdmsql.postgres.connection import Connection, execute, with_users_search_path
from xdmsql.schema.layout import Attachment, ForeignKey, Table
from xdmsql.schema.user_tables import key_columns
from xdmsql.steps import Sql, array, identifier, joined, sql

# PostgreSQL repeats a key for each partition on either side. Such a copy counts only on an attached partition.
_CONSTRAINTS = """
    WITH RECURSIVE family (root, member) AS (
        SELECT oid, oid FROM unnest({attached}) oid
        UNION
        SELECT root, inhrelid FROM family JOIN pg_inherits ON inhparent = member
    )
    SELECT own.root, conrelid, {own}, target.root, confrelid, {referenced}
    FROM pg_constraint key JOIN family own ON own.member = conrelid LEFT JOIN family target ON target.member = confrelid
    WHERE contype = 'f' AND (conparentid = 0 OR conrelid = own.root AND conrelid <> (
        SELECT original.conrelid FROM pg_constraint original WHERE original.oid = key.conparentid))
    ORDER BY conrelid <> own.root, target.root <> confrelid, conname, conrelid, target.root
    """


@dataclass(frozen=True)
class _Constraint:
    table: int  # the attached table that has the rows of `holder`
    holder: int
    columns: tuple[str, ...]
    target: int | None  # the attached table that has the rows of `referenced`, if there is one
    referenced: int
    references: tuple[str, ...]


def foreign_keys(
    connection: Connection, tables: Mapping[int, Table]
) -> tuple[dict[int, tuple[ForeignKey, ...]], set[int]]:
    """Find each table's keys, by oid. Also name the partitions and children whose keys cannot count for their table.

    That is where they lead to different tables, or where the referenced values repeat in other partitions.
    """

    @cache
    def identifies(target: int, references: tuple[str, ...]) -> bool:
        table = tables[target]
        if table.primary_key and set(table.primary_key) <= set(references):
            return True
        return _has(table, references) and not key_fault(connection, table, references, may_be_null=True)

    by_columns: dict[tuple[int, tuple[str, ...]], list[_Constraint]] = defaultdict(list)
    for constraint in _constraints(connection, list(tables)):
        by_columns[constraint.table, constraint.columns].append(constraint)
    keys: dict[int, dict[ForeignKey, None]] = {oid: {} for oid in tables}
    apart: set[int] = set()
    for (oid, columns), constraints in by_columns.items():
        targets: dict[int, set[int | None]] = defaultdict(set)
        for one in constraints:
            targets[one.holder].add(one.target)
        agreed = targets.get(oid, set()) | set.intersection(*targets.values())
        for one in constraints:
            if one.target is None:
                continue
            if one.target not in agreed or not _has(tables[oid], columns):
                apart.add(one.holder)
            elif one.target != one.referenced and not identifies(one.target, one.references):
                apart.add(one.referenced)
            else:
                keys[oid][ForeignKey(columns, tables[one.target].name, one.references)] = None
    return {oid: tuple(found) for oid, found in keys.items()}, apart - tables.keys()


def _constraints(connection: Connection, attached: Sequence[int]) -> list[_Constraint]:
    query = sql(
        _CONSTRAINTS,
        attached=array(attached, "oid"),
        own=key_columns(Sql("conkey"), Sql("conrelid")),
        referenced=key_columns(Sql("confkey"), Sql("confrelid")),
    )
    return [
        _Constraint(table, holder, tuple(columns), target, referenced, tuple(references))
        for table, holder, columns, target, referenced, references in execute(connection, query)
    ]


def _has(table: Table, names: Sequence[str]) -> bool:
    """Tell whether a table has these columns. A child may have more than the table that it inherits from."""
    return set(names) <= {column.name for column in table.columns}


def key_fault(connection: Connection, table: Table, names: Sequence[str], *, may_be_null: bool) -> str | None:
    """Say why some columns of an attached table are no key, if they are none."""
    assert isinstance(table.source, Attachment)
    query = sql(
        """
        SELECT pg_catalog.num_nulls({key}), pg_catalog.concat_ws(', ', {key}), pg_catalog.count(*) FROM {rows} source
        GROUP BY {key}
        HAVING CASE pg_catalog.num_nulls({key}) WHEN 0 THEN pg_catalog.count(*) > 1 ELSE NOT {may_be_null} END LIMIT 1
        """,
        rows=table.source.own_rows,
        key=joined(", ", map(identifier, names)),
        may_be_null=may_be_null,
    )
    if not (faults := with_users_search_path(connection, query)):
        return None
    ((nulls, value, count),) = faults
    return "a value is missing" if nulls else f"{value[:80]!r} stands in {count:,} rows"
