"""The steps that shred the XML and JSON in a table's columns into nodes, within the server.

Each format gives `pieces`: the `position` of a row, and for each node of its document the `id` and `last`, counted
from 0, and the `depth`, `kind`, `name`, `uri`, `attributes`, `text` and `tail`. `declared` is like `attributes`, with
each one's namespace in place of its value.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from xdmsql.compile import columns
from xdmsql.errors import LimitError
from xdmsql.schema.layout import Column, Table
from xdmsql.schema.nodes import ATTRIBUTE_START, ATTRIBUTE_VALUE, COMMENT, ELEMENT, INSTRUCTION
from xdmsql.schema.stand_ins import NOT_IN_XML, STAND_INS
from xdmsql.steps import (
    HASH_JOINS,
    Relation,
    Sql,
    Step,
    in_shard,
    lookup,
    refuse_above,
    rows_read,
    sql,
    subquery,
    union_all,
)

MAX_COLUMN_DEPTH = 250  # PostgreSQL's XML parser stops at 256
KINDS = {0: INSTRUCTION, 1: ELEMENT, 2: COMMENT}

_ROW = Sql("source")
_WORK_A_DOCUMENT = 200
_IN_SHARD = in_shard("position")
_MARKS = ATTRIBUTE_START + ATTRIBUTE_VALUE
_DECLARATION = r"^\s*<\?xml\s[^>]*>"
_ENTITY = r"""<!ENTITY\s+([^\s%]+)\s+("[^"]*"|'[^']*')"""

# XMLTABLE passes over references to entities, so their values are put in first. Later ones may use earlier ones.
_WITHOUT_DOCTYPE = """
    (WITH RECURSIVE entity AS (
        SELECT '&' || found[1] || ';' AS name, substr(found[2], 2, length(found[2]) - 2) AS value, place
        FROM regexp_matches(written, {entity}, 'g') WITH ORDINALITY entity (found, place)
    ), filled (pending, document) AS (
        SELECT count(*), array_to_string(xpath('/node()', written::xml), '') COLLATE "C" FROM entity
        UNION ALL
        SELECT pending - 1, replace(document, name,
            CASE strpos(value, '<') WHEN 0 THEN replace(value, '"', '&quot;') ELSE value END)
        FROM filled JOIN entity ON place = pending
    ) SELECT document FROM filled WHERE pending = 0)
    """


def xml_pieces(table: Table, column: Column, holder: str, document_bytes: float) -> Step:
    """Shred an XML column under an element named `holder`, which also makes a document of a fragment.

    Before a node lie `opened` start tags, of which all but its `depth` are closed. That gives the number of its own
    start tag, or for a text that of the tag which it follows. A byte costs about as much as a row does in a scan.
    """
    content = sql(
        """
        CASE WHEN strpos(written, '<!DOCTYPE') = 0 OR written::xml IS NOT DOCUMENT
             THEN regexp_replace(written, {declaration}, '') ELSE {without_doctype} END
        """,
        declaration=_DECLARATION,
        without_doctype=sql(_WITHOUT_DOCTYPE, entity=_ENTITY),
    )
    return (
        Step(
            "xml_pieces",
            f"""
        SELECT position, piece.*
        FROM (SELECT position, ({{open}} || {{content}} || {{close}})::xml AS held
              FROM (SELECT {{position}} AS position, {{written}} COLLATE "C" AS written FROM {{rows}} source) source
              WHERE written IS NOT NULL AND {_IN_SHARD} OFFSET 0) source,
        LATERAL (
            WITH item AS (
                SELECT *, kind = 0 AND name = '' AS is_text, sum(width) OVER through AS through,
                       2 * (count(*) FILTER (WHERE kind > 0 OR name <> '') OVER through)::integer - depth AS tags
                FROM XMLTABLE('/descendant::node()' PASSING held COLUMNS
                    place FOR ORDINALITY, depth integer PATH 'count(ancestor::*)',
                    kind integer PATH 'count(self::*) + 2 * count(self::comment())',
                    name text PATH 'name()', uri text PATH 'namespace-uri()', width integer PATH 'count(@*)',
                    size integer PATH 'count(descendant::node()) - count(descendant::text())',
                    text text PATH 'string(self::node()[not(self::*)])')
                WINDOW through AS (ORDER BY place ROWS UNBOUNDED PRECEDING)
            ), texts AS MATERIALIZED (
                SELECT coalesce(jsonb_object_agg(tag, text), '{{{{}}}}') AS after
                FROM (SELECT tags - 1 AS tag, string_agg(text, '' ORDER BY place) AS text FROM item
                      WHERE is_text GROUP BY 1) run
            ), attributes AS MATERIALIZED (
                SELECT jsonb_agg({{start}} || name || {{mark}} || value) AS pairs,
                       jsonb_agg({{start}} || name || {{mark}} || uri) AS names
                FROM XMLTABLE('/descendant::*/@*' PASSING held COLUMNS
                    name text PATH 'name()', uri text PATH 'namespace-uri()', value text PATH 'string()')
            )
            SELECT tags - 2 AS id, tags + 2 * size - 1 AS last, depth, kind, name, uri,
                   coalesce(own.attributes, '') AS attributes, coalesce(own.declared, '') AS declared,
                   CASE kind WHEN 1 THEN coalesce(after ->> (tags - 2)::text, '') ELSE text END AS text,
                   coalesce(after ->> (tags + 2 * size - 1)::text, '') AS tail
            FROM item, texts, attributes, LATERAL (
                SELECT string_agg(pairs ->> at, ''), string_agg(names ->> at, '')
                FROM generate_series((through - width)::integer, through::integer - 1) at
            ) own (attributes, declared)
            WHERE NOT is_text AND {{shallow}}
        ) piece
        """,
            open=f"<{holder}>",
            close=f"</{holder}>",
            content=content,
            position=columns.field(_ROW, table.order),
            written=columns.typed(_ROW, column),
            rows=columns.rows_of(table),
            start=ATTRIBUTE_START,
            mark=ATTRIBUTE_VALUE,
            shallow=refuse_above(Sql("depth"), MAX_COLUMN_DEPTH),
        )
        .refusing_with(_too_deep(table, column))
        .with_work(_work(table, max(_WORK_A_DOCUMENT, int(document_bytes))))
    )


def json_elements(table: Table, column: Column, holder: str) -> Step:
    """List the elements of a JSON column, each with its `route` of places from the top, and its simple members.

    An array gives an element for each member, under the array's name. A null gives none.
    """
    return (
        Step(
            "json_elements",
            f"""
        WITH RECURSIVE element (position, route, name, value) AS (
            SELECT position, ARRAY[place::integer], {{holder}}::text COLLATE "C", member
            FROM (SELECT {{position}} AS position, {{value}}::jsonb AS value FROM {{rows}} source OFFSET 0) source,
                 jsonb_array_elements({{top}}) WITH ORDINALITY members (member, place)
            WHERE member <> 'null' AND {_IN_SHARD}
            UNION ALL
            SELECT position, route || child.place, child.name, child.member
            FROM element, LATERAL (
                SELECT row_number() OVER (ORDER BY key COLLATE "C", place)::integer, key COLLATE "C", member
                FROM jsonb_each(CASE jsonb_typeof(value) WHEN 'object' THEN value
                                                         ELSE jsonb_build_object(name, value) END) pair (key, held),
                     jsonb_array_elements({{inner}}) WITH ORDINALITY members (member, place)
                WHERE jsonb_typeof(held) IN ('object', 'array') AND member <> 'null'
            ) child (place, name, member)
            WHERE jsonb_typeof(value) IN ('object', 'array') AND {{shallow}}
        )
        SELECT position, route, name, simple.keys, simple.texts,
               CASE WHEN jsonb_typeof(value) IN ('object', 'array') THEN '' ELSE {{own_text}} END AS text
        FROM element, LATERAL (
            SELECT array_agg(key), array_agg({{member_text}})
            FROM jsonb_each(CASE jsonb_typeof(value) WHEN 'object' THEN value END) pair (key, held)
            WHERE jsonb_typeof(held) IN ('string', 'number', 'boolean')
        ) simple (keys, texts)
        """,
            holder=holder,
            position=columns.field(_ROW, table.order),
            value=columns.typed(_ROW, column),
            rows=columns.rows_of(table),
            top=_as_array(Sql("value")),
            inner=_as_array(Sql("held")),
            own_text=_json_text(Sql("value")),
            member_text=_json_text(Sql("held")),
            shallow=refuse_above(Sql("cardinality(route)"), MAX_COLUMN_DEPTH),
        )
        .refusing_with(_too_deep(table, column))
        .with_work(_work(table))
    )


def _as_array(value: Sql) -> Sql:
    return sql("CASE jsonb_typeof({v}) WHEN 'array' THEN {v} ELSE jsonb_build_array({v}) END", v=value)


def _json_text(value: Sql) -> Sql:
    return sql(
        """
        CASE jsonb_typeof({value}) WHEN 'number' THEN trim_scale({value}::numeric)::text
                                   ELSE translate({value} ->> 0, {marks}, {stand_ins}) END
        """,
        value=value,
        marks=_MARKS,
        stand_ins="".join(STAND_INS[NOT_IN_XML.index(mark)] for mark in _MARKS),
    )


def json_keys(elements: Relation, most: int) -> Step:
    return Step(
        "json_keys",
        "SELECT DISTINCT unnest(keys || name) FROM {elements} element LIMIT {most}",
        elements=elements,
        most=most,
    )


def json_pieces(elements: Relation, renamed: Mapping[str, str]) -> Step:
    """Number the tags of JSON's elements, from their ranks in preorder and in postorder."""
    return Step(
        "json_pieces",
        f"""
        SELECT position,
               (2 * row_number() OVER (PARTITION BY position ORDER BY route) - cardinality(route) - 1)::integer AS id,
               (2 * row_number() OVER (PARTITION BY position ORDER BY route || 2147483647) + cardinality(route) - 2
               )::integer AS last,
               cardinality(route) - 1 AS depth, 1 AS kind, coalesce({{renamed}} ->> name, name) AS name, '' AS uri,
               coalesce(attributes, '') AS attributes, coalesce(declared, '') AS declared, text, '' AS tail
        FROM {{elements}} element, LATERAL (
            SELECT string_agg(start || value, ''), string_agg(start, '')
            FROM (SELECT {{start}} || coalesce({{renamed}} ->> key, key) || {{mark}}, value
                  FROM unnest(keys, texts) pair (key, value)) pair (start, value)
        ) own (attributes, declared)
        WHERE {_IN_SHARD}
        """,
        elements=elements,
        renamed=lookup(renamed),
        start=ATTRIBUTE_START,
        mark=ATTRIBUTE_VALUE,
    )


def linked_pieces(pieces: Relation) -> Step:
    """Add each piece's `parent`, and hashes of the ways to it and to its parent: `way` and `way_up`.

    A name's hash is XORed in at its start tag and out at its end tag, so a running XOR holds just the open elements.
    An element's children come after it and before the next element of its depth, which finds each one's parent.
    """
    return Step(
        "linked_pieces",
        f"""
        SELECT position, id, last, parent, way, way # own AS way_up, kind, name, uri, attributes, declared, text, tail
        FROM (SELECT *, max(id) FILTER (WHERE NOT starts) OVER (PARTITION BY position, level ORDER BY id) AS parent
              FROM (SELECT piece.*, starts, depth + (NOT starts)::integer AS level,
                           bit_xor(own) OVER (PARTITION BY position ORDER BY CASE WHEN starts THEN id ELSE last END
                                              ROWS UNBOUNDED PRECEDING) AS way
                    FROM (SELECT *, hashtextextended(kind || name || ' ' || uri COLLATE "C", depth) AS own
                          FROM {{pieces}} piece WHERE {_IN_SHARD}) piece,
                         (VALUES (true), (false)) tag (starts)) tag) tag
        WHERE starts
        """,
        pieces=pieces,
    )


def ways(linked: Relation, most: int) -> Step:
    """List the different ways to a node and its attributes' names, in the order in which they first occur."""
    return Step(
        "document_ways",
        """
        SELECT way, way_up, kind, name, uri, string_agg(declared, '' ORDER BY first)
        FROM (SELECT way, way_up, kind, name, uri, pair AS declared, min(ARRAY[first, place]) AS first
              FROM (SELECT way, way_up, kind, name, uri, declared, min((position << 31) + id) AS first
                    FROM {linked} piece GROUP BY 1, 2, 3, 4, 5, 6) form,
                   LATERAL (SELECT {start} || pair, place
                            FROM unnest(string_to_array({start} || declared, {start})) WITH ORDINALITY one (pair, place)
                           ) attribute (pair, place)
              GROUP BY 1, 2, 3, 4, 5, 6) attribute
        GROUP BY 1, 2, 3, 4, 5 ORDER BY min(first) LIMIT {most}
        """,
        linked=linked,
        start=ATTRIBUTE_START,
        most=most,
    )


def document_sizes(parts: Sequence[Relation]) -> Step:
    """Count the `tags` of each row's document in each column, or `part`, and those from its start `to_end`."""
    tops = (
        sql(
            "SELECT position, {part} AS part, max(last) + 1 AS tags FROM {linked} piece GROUP BY 1",
            part=part,
            linked=linked,
        )
        for part, linked in enumerate(parts)
    )
    return Step(
        "document_sizes",
        """
        SELECT position, part, tags, sum(tags) OVER (PARTITION BY position ORDER BY part DESC) AS to_end
        FROM ({tops}) top
        """,
        tops=union_all(tops),
    )


def placed_nodes(
    rows: Relation, row_path: int, sizes: Relation, part: int, linked: Relation, paths: Mapping[str, int]
) -> Sql:
    """Select one column's nodes as rows of a node table. A row's documents end just before its end tag."""
    return sql(
        """
        SELECT (start + piece.id)::integer, (start + piece.last)::integer,
               coalesce(start + piece.parent, holder)::integer, ({paths} ->> way::text)::integer,
               attributes, text, tail, position
        FROM (SELECT position, id AS holder, last - to_end AS start FROM {rows} node JOIN {sizes} size USING (position)
              WHERE path = {row_path} AND part = {part}) held
        JOIN {linked} piece USING (position)
        """,
        paths=lookup(paths),
        rows=rows,
        sizes=sizes,
        row_path=row_path,
        part=part,
        linked=linked,
    )


def with_documents(rows: Relation, documents: Sequence[Sql]) -> Step:
    return Step(
        "nodes_with_documents", "{nodes} ORDER BY 1", nodes=union_all([sql("TABLE {rows}", rows=rows), *documents])
    ).with_settings(**HASH_JOINS)


def with_rows_listed(table: Table, ordering: Sql) -> Table:
    """Give a table that has only the rows of an ORDER BY and LIMIT, in that order."""
    listed = sql("SELECT * FROM {rows} source {ordering}", rows=columns.rows_of(table), ordering=ordering)
    return replace(table, source=subquery(listed))


def first_rows(rows: Sql, most: int) -> Step:
    return Step("first_rows", "{rows} LIMIT {most}", rows=rows, most=most)


def usual_bytes(table: Table, column: Column) -> Step:
    """Select the mean size of a stored XML column's first documents. The server knows it without reading them."""
    return Step(
        "usual_bytes",
        "SELECT coalesce(avg(octet_length(written)), 0)::float8 "
        "FROM (SELECT {written} AS written FROM {rows} source LIMIT 100) source",
        written=columns.typed(_ROW, column),
        rows=columns.rows_of(table),
    )


def _work(table: Table, work_a_document: int = _WORK_A_DOCUMENT) -> int:
    return work_a_document * rows_read(columns.rows_of(table))


def _too_deep(table: Table, column: Column) -> LimitError:
    return LimitError(
        f"A document in {table.name}.{column.name} nests deeper than {MAX_COLUMN_DEPTH} levels. "
        "Attach a --query that leaves it out."
    )
