"""Queries for an item's rows as CSV, JSON or a frame. The server spells values several times as fast as Python."""

import json
from dataclasses import replace

from xdmsql.compile.columns import concatenated, field
from xdmsql.compile.contents import Content, listing
from xdmsql.schema.layout import FLOAT, INTEGER_TYPES, TIMESTAMP_TYPES
from xdmsql.steps import Sql, Step, identifier, joined, literal, sql

PACKED = {"smallint": "i2", "integer": "i4", "bigint": "i8", FLOAT: "f8"}  # with NumPy's names
BETWEEN_TEXTS, NO_TEXT = b"\x00", b"\xff"  # no text of PostgreSQL's has either byte

_ROW = Sql("listed")
_MOST_ARRAYS = 500  # a query has at most 1,664 columns
_PAGES_AT_ONCE = 128
_MOST_BYTES_OUTSIDE = 2**20
# What a spreadsheet would run. A lone sign and a plain number are harmless.
_FORMULA = r"^([=@\t\r].|[-+](?![0-9.]*([eE][-+]?[0-9]+)?$))"
_FORMULA_STARTS = Sql(", ".join(str(ord(character)) for character in "=@\t\r-+"))


def csv_cells(content: Content, sort: str | None, limit: int | None) -> Step:
    """Select rows for COPY's CSV format, which quotes an empty text and not a null."""
    cells = {name: _cell(field(_ROW, name), kind) for name, (_, kind) in content.columns.items()}
    if len(cells) == 1:  # readers skip a blank line
        cells = {name: sql("coalesce({cell}::text, '')", cell=cell) for name, cell in cells.items()}
    named = (sql("{cell} AS {name}", cell=cell, name=identifier(name)) for name, cell in cells.items())
    return _of_listing("csv_cells", joined(", ", named), listing(content, sort, limit))


def json_objects(content: Content, sort: str | None, limit: int | None) -> Step:
    """Write each row as a JSON object, after a comma and a line break."""
    pieces: list[Sql] = []
    for name, (_, kind) in content.columns.items():
        key = (", " if pieces else ",\n{") + json.dumps(name, ensure_ascii=False)
        pieces += [literal(f"{key}: "), sql("coalesce({json}, 'null')", json=_json(field(_ROW, name), kind))]
    return _of_listing("json_objects", concatenated([*pieces, literal("}")]), listing(content, sort, limit))


def for_frames(content: Content) -> Content:
    """Turn into text the columns that a data frame parses in one call. Arrays of text become JSON."""
    forms = dict.fromkeys(("jsonb", "uuid", "numeric", "date", "timestamp"), ("{value}::text", "text"))
    forms |= dict.fromkeys(("jsonb[]", "uuid[]"), ("{value}::text[]", "text[]"))
    forms["timestamptz"] = "({value} AT TIME ZONE 'UTC')::text", "text"
    forms["text[]"] = "to_json({value})::text", "text"
    shown = {
        name: (sql(forms[kind][0], value=value), forms[kind][1])
        for name, (value, kind) in content.columns.items()
        if kind in forms
    }
    return replace(content, columns=content.columns | shown)


def fits_arrays(content: Content) -> bool:
    """Tell whether `column_arrays` can send a table."""
    kinds = {kind for _, kind in content.columns.values()}
    return bool(content.stored) and kinds <= {*PACKED, "text", "boolean"} and len(content.columns) <= _MOST_ARRAYS


def column_arrays(content: Content, part: int, parts: int) -> Step:
    """Select a row of arrays for each stretch of pages in one part of a stored table.

    It has two values for the order and for each column, of which one is null. The first is bytes: joined texts, or what
    array_send makes of numbers that are all present. The second is an array. There are no rows if long values lie
    outside the pages, as a value ends at 1 GB.
    """
    numbers = """
        CASE WHEN array_position(array_agg({v}), NULL) IS NULL THEN array_send(array_agg({v})) END,
        CASE WHEN array_position(array_agg({v}), NULL) > 0 THEN array_agg({v}) END
        """
    texts = f"string_agg(coalesce(textsend({{v}}), '\\x{NO_TEXT.hex()}'), '\\x{BETWEEN_TEXTS.hex()}'::bytea), NULL"
    forms = dict.fromkeys(PACKED, numbers) | {"text": texts, "boolean": "NULL, array_agg({v})"}
    values = [
        (sql("coalesce({order}, {last})::bigint", order=content.order, last=2**63 - 1), "bigint"),
        *content.columns.values(),
    ]
    return Step(
        "column_arrays",
        """
        SELECT arrays.*
        FROM (SELECT format('(%s,0)', page)::tid AS first, format('(%s,0)', page + {pages})::tid AS past
              FROM (SELECT pg_relation_size({table}) / current_setting('block_size')::integer AS last) size,
                   generate_series(0, last, {pages}) page
              WHERE page * {parts} / (last + 1) = {part}
                AND pg_table_size({table}) - pg_relation_size({table}) < {outside}) stretch,
             LATERAL (SELECT {arrays} FROM {rows} WHERE source.ctid >= stretch.first AND source.ctid < stretch.past
                      HAVING count(*) > 0) arrays
        """,
        table=sql("{name}::regclass", name=str(content.stored)),
        pages=_PAGES_AT_ONCE,
        outside=_MOST_BYTES_OUTSIDE,
        arrays=joined(", ", (sql(forms[kind], v=v) for v, kind in values)),
        rows=content.rows,
        part=part,
        parts=parts,
    ).with_settings(enable_seqscan="off", enable_tidscan="on")


def _of_listing(name: str, values: Sql, rows: Step) -> Step:
    return Step(name, "SELECT {values} FROM ({rows}) listed", values=values, rows=rows.query())


def _cell(value: Sql, kind: str) -> Sql:
    if kind not in ("text", "jsonb"):
        return _spelled(value, kind)
    template = """
        CASE WHEN ascii({text}) IN ({starts}) AND {text} ~ {formula} THEN '''' || {text} ELSE nullif({text}, '') END
        """
    text = sql('(({value}) COLLATE "C")' if kind == "text" else "({value} #>> '{{}}')", value=value)
    return sql(template, text=text, starts=_FORMULA_STARTS, formula=_FORMULA)


def _spelled(value: Sql, kind: str) -> Sql:
    """Write a value as Python spells it, where that differs from the type's own text."""
    if kind == "real":
        return _spelled(sql("{value}::text::float8", value=value), FLOAT)
    if kind in ("time", *TIMESTAMP_TYPES):
        template = r"""
            CASE WHEN date_part('microseconds', {value})::integer % 1000000 = 0 THEN to_jsonb({value}) ->> 0
                 ELSE regexp_replace(regexp_replace(to_jsonb({value}) ->> 0, '\.\d+', '\&00000'), '(\.\d{{6}})0*', '\1')
            END
            """
        return sql(template, value=value)
    templates = {
        FLOAT: "CASE WHEN {value} = trunc({value}) AND abs({value}) < 1e15 THEN {value} || '.0' ELSE {value}::text END",
        "boolean": "{value}::text",
        "boolean[]": "{value}::text[]",
    }
    return sql(templates.get(kind, "{value}"), value=value)


def _json(value: Sql, kind: str) -> Sql:
    """Write a value as JSON, with a string for a number that JSON would round or cannot hold."""
    if kind in (*INTEGER_TYPES, "boolean", "jsonb"):
        template = "{value}::text"
    elif kind in ("real", FLOAT):
        template = "CASE WHEN abs({value}) < 'Infinity' THEN {spelled} ELSE to_json({value})::text END"
    elif kind == "numeric":
        template = """
            CASE WHEN scale({value}) = 0 THEN {value}::text
                 WHEN {value} <> 0 AND NOT abs({value}) BETWEEN 1e-300 AND 1e300 THEN '"' || {value} || '"'
                 WHEN {value}::float8::text::numeric = {value} THEN {as_float} ELSE '"' || {value} || '"' END
            """
    elif kind == "numeric[]":
        member = _json(Sql("member"), "numeric")
        # The array's own JSON gives the brackets, and each of its members gives way to ours.
        template = """
            format(regexp_replace(to_jsonb({value})::text COLLATE "C", '[^][, ]+', '%s', 'g'),
                   VARIADIC array(SELECT coalesce({member}, 'null') FROM unnest({value}) member))
            """
        return sql(template, value=value, member=member)
    else:
        template = "to_jsonb({value})::text" if kind.endswith("[]") else "to_json({spelled})::text"
    as_float = _spelled(sql("{value}::float8", value=value), FLOAT)
    return sql(template, value=value, spelled=_spelled(value, kind), as_float=as_float)
