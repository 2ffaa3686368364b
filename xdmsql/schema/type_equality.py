"""How the server compares the values of a user's column, as its catalogue tells."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from xdmsql.postgres.batch import Batch
from xdmsql.postgres.connection import Connection, with_users_search_path
from xdmsql.schema import user_tables
from xdmsql.schema.layout import Attachment, Equality, QualifiedName, Table
from xdmsql.schema.respelling import Comparison
from xdmsql.steps import Sql, array, identifier, joined, sql, union_all, verbatim

_BUILT_IN = "pg_catalog"
# Alone or in an array, these are given one spelling by `columns.as_text`. Within a range or a row, they are not.
_SPELLED_BY_RULE = ("numeric", "float4", "float8", "jsonb", "bpchar")
# Each value of these has one text, but a constant may be written otherwise: 'a ' for 'a', 10.0.0.1 for 10.0.0.1/32.
_READ_LENIENTLY = ("bpchar", "inet", "cidr")

# For each field, its type and the types that this is made of, down to those that have operators of their own.
_PARTS = """
    WITH RECURSIVE field (number, name, type, collation_oid, is_unique, is_period) AS ({fields}),
    part (number, name, type, collation_oid, is_nested, depth) AS (
        SELECT number, name, type, collation_oid, false, 0 FROM field
        UNION ALL
        SELECT number, name, inner_type, inner_collation, is_nested OR nests, depth + 1
        FROM part JOIN pg_type ON pg_type.oid = type, LATERAL (
            SELECT typbasetype, collation_oid, false WHERE typtype = 'd'
            UNION ALL
            SELECT typelem, collation_oid, false WHERE typtype = 'b' AND typcategory = 'A' AND typstorage <> 'p'
            UNION ALL
            SELECT rngsubtype, rngcollation, true FROM pg_range
            WHERE typtype IN ('r', 'm') AND type IN (rngtypid, rngmultitypid)
            UNION ALL
            SELECT atttypid, attcollation, true FROM pg_attribute
            WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped
        ) made_of (inner_type, inner_collation, nests)
    )
    SELECT number, name, is_unique, is_period, part.collation_oid NOT IN (0, {default_collation}), is_nested,
           (SELECT ARRAY[nspname, typname]::text[] FROM pg_namespace WHERE oid = typnamespace),
           (SELECT ARRAY[nspname, collname]::text[]
            FROM pg_collation JOIN pg_namespace space ON space.oid = collnamespace
            WHERE pg_collation.oid = part.collation_oid AND NOT collisdeterministic),
           typtype = 'b',
           typtype <> 'b' OR EXISTS (
               SELECT FROM pg_opclass JOIN pg_am ON pg_am.oid = opcmethod
               WHERE amname = 'btree' AND opcdefault AND (opcintype = part.type OR opcintype IN (
                   SELECT casttarget FROM pg_cast
                   WHERE castsource = part.type AND castmethod = 'b' AND castcontext = 'i')))
    FROM part JOIN field USING (number, name) JOIN pg_type ON pg_type.oid = part.type
    WHERE typtype <> 'd' AND NOT (typcategory = 'A' AND typstorage <> 'p')
    ORDER BY depth
    """


class _Part(NamedTuple):
    is_unique: bool
    is_period: bool
    has_collation: bool
    is_nested: bool
    type: list[str]
    lenient_collation: list[str] | None
    is_base: bool
    is_sortable: bool

    @property
    def has_variants(self) -> bool:
        schema, name = self.type
        if schema != _BUILT_IN:
            return self.is_base
        return bool(self.lenient_collation) or name == "interval" or (self.is_nested and name in _SPELLED_BY_RULE)


def comparisons(connection: Connection, tables: Sequence[Table]) -> dict[tuple[str, str], Comparison]:
    """Ask how the columns of attached tables compare, by table and column. What is gone is left out."""
    fields = union_all(_fields(connection, number, table) for number, table in enumerate(tables))
    query = sql(_PARTS, fields=fields, default_collation=user_tables.DEFAULT_COLLATION)
    parts: dict[tuple[str, str], list[_Part]] = defaultdict(list)
    for number, column, *part in Batch(connection).fetch(query):
        parts[tables[number].name, column].append(_Part(*part))
    return {name: _comparison(found) for name, found in parts.items()}


def usable(connection: Connection, equalities: Collection[Equality]) -> set[Equality]:
    """Keep the equalities whose type and collation still exist, and are open to this role.

    `comparisons` never names a domain. An imported document may, and a cast to it would run its checks.
    """
    template = """
        SELECT FROM {catalogue} JOIN pg_namespace space ON space.oid = {prefix}namespace
        WHERE nspname = {schema} AND {prefix}name = {name} AND has_schema_privilege(space.oid, 'USAGE')
        """

    def exists(catalogue: str, prefix: str, name: QualifiedName | None) -> Sql:
        if not name:
            return Sql("true")
        found = sql(template, catalogue=Sql(catalogue), prefix=Sql(prefix), schema=name[0], name=name[1])
        return sql("EXISTS ({found})", found=found)

    types = "(SELECT * FROM pg_type WHERE typtype <> 'd') type"
    batch, answers = Batch(connection), {}
    for one in equalities:
        both = [exists(types, "typ", one.type), exists("pg_collation", "coll", one.collation)]
        answers[one] = batch.ask(sql("SELECT WHERE {both}", both=joined(" AND ", both)))
    return {one for one, answer in answers.items() if answer()}


def _comparison(parts: Sequence[_Part]) -> Comparison:
    whole = parts[0]
    schema, name = whole.type
    has_variants = all(part.is_sortable for part in parts) and any(part.has_variants for part in parts)
    equality = None
    if has_variants or (schema == _BUILT_IN and name in _READ_LENIENTLY):
        collation = (whole.lenient_collation[0], whole.lenient_collation[1]) if whole.lenient_collation else None
        compared_as = (
            {"varchar": "text", "name": "text", "cidr": "inet"}.get(name, name) if schema == _BUILT_IN else name
        )
        equality = Equality((schema, compared_as), collation)
    return Comparison((schema, name), equality, has_variants, whole.has_collation, whole.is_unique, whole.is_period)


def _fields(connection: Connection, number: int, table: Table) -> Sql:
    source = table.source
    assert isinstance(source, Attachment)
    if source.query:
        return _query_fields(connection, number, table, source.query)
    return sql(
        """
        SELECT {number}, attname, atttypid, attcollation,
               attname = ANY ({key}) AND cardinality({key}) = 1,
               EXISTS (SELECT FROM pg_constraint WHERE conrelid = attrelid AND contype IN ('p', 'u')
                       AND conexclop IS NOT NULL AND conkey[cardinality(conkey)] = attnum)
        FROM pg_attribute WHERE attrelid = {oid} AND attnum > 0 AND NOT attisdropped
        """,
        number=number,
        key=array(table.primary_key, "name"),
        oid=user_tables.oid_of(*source.relations[0]),
    )


def _query_fields(connection: Connection, number: int, table: Table, query: str) -> Sql:
    """Ask a row of nulls for the types and collations of a query, whose description has no collations."""
    values = [sql("source.{name}", name=identifier(column.name)) for column in table.columns]
    collation = "pg_catalog.to_regcollation(pg_catalog.pg_collation_for({value}::text))::oid"
    probe = sql(
        "SELECT ARRAY[{types}], ARRAY[{collations}] FROM (SELECT) one "
        "LEFT JOIN (SELECT * FROM ({query}) source LIMIT 0) source ON true",
        types=joined(", ", (sql("pg_catalog.pg_typeof({value})::oid", value=value) for value in values)),
        collations=joined(", ", (sql(collation, value=value) for value in values)),
        query=verbatim(query),
    )
    ((types, collations),) = with_users_search_path(connection, probe)
    return sql(
        "SELECT {number}, *, false, false FROM unnest({names}, {types}, {collations})",
        number=number,
        names=array((column.name for column in table.columns), "name"),
        types=array(types, "oid"),
        collations=array((oid or 0 for oid in collations), "oid"),
    )
