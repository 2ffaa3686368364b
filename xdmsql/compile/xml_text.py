"""Queries whose rows, joined together, are an item's XML."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any
from xml.sax.saxutils import quoteattr

from xdmsql.compile import columns
from xdmsql.compile.shapes import member_parts
from xdmsql.schema.layout import Column, DocumentLayout, Table, Tag
from xdmsql.schema.nodes import ATTRIBUTE_START, ATTRIBUTE_VALUE, COMMENT, ELEMENT, ROOT_PATH, NodePath, Summary
from xdmsql.steps import Sql, Step, joined, literal, lookup, sql

_ROW = Sql("source")
# A parser turns a bare carriage return into a line feed, and white space in an attribute into spaces.
_IN_TEXT = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
_IN_ATTRIBUTES = {"&": "&amp;", "<": "&lt;", '"': "&quot;", "\r": "&#13;", "\n": "&#10;", "\t": "&#9;"}


def table_xml(table: Table, element_names: Sequence[str], ordering: Sql | None, *, exact: bool = False) -> Step:
    """Write each row as an element. An `exact` one has all that an import needs to restore its arrays."""
    return Step(
        "table_xml",
        "SELECT {row} FROM {rows} source {ordering}",
        row=_concatenated([*_element(table, table.row, element_names, exact=exact), "\n"]),
        rows=columns.rows_of(table),
        ordering=ordering or columns.in_order(columns.row_order(_ROW, table)),
    )


def document_xml(layout: DocumentLayout, outer_levels: int = 0) -> Step:
    """Select a row for each start tag with its text, and one for the end tag of each element with children.

    The elements of the `outer_levels` hold tables and rows, each of which gets a line of its own.
    """
    summary = layout.summary
    starts, ends = [_start(path, summary) for path in summary.paths], [_end(path) for path in summary.paths]
    levels = {ROOT_PATH: 0}
    for number, path in enumerate(summary.paths if outer_levels else ()):
        if path.parent in levels and levels[path.parent] <= outer_levels:
            levels[number] = level = levels[path.parent] + 1
            if level > 1:
                starts[number] = "\n" + starts[number]
            if level <= outer_levels:
                ends[number] = "\n" + ends[number]
    attributes = sql(
        """replace(replace(substr({escaped}, 2), {value}, '="'), {start}, '" ')""",
        escaped=_escaped(Sql("attributes"), _IN_ATTRIBUTES),
        value=ATTRIBUTE_VALUE,
        start=ATTRIBUTE_START,
    )
    return Step(
        "document_xml",
        """
        SELECT markup FROM (
            SELECT id AS place, concat({starts} ->> path,
                CASE WHEN {is_remark} THEN text
                     ELSE CASE attributes WHEN '' THEN '>' ELSE ' ' || {attributes} || '">' END || {text} END,
                CASE WHEN last = id + 1 THEN ({ends} ->> path) || {tail} END) AS markup
            FROM {nodes} node WHERE id > 0
            UNION ALL
            SELECT last, ({ends} ->> path) || {tail} FROM {nodes} node WHERE id > 0 AND last > id + 1
        ) tag
        ORDER BY place
        """,
        starts=lookup(starts),
        ends=lookup(ends),
        is_remark=sql("NOT ({elements} -> path)::boolean", elements=lookup([p.kind == ELEMENT for p in summary.paths])),
        attributes=attributes,
        text=_escaped(Sql("text"), _IN_TEXT),
        tail=_escaped(Sql("tail"), _IN_TEXT),
        nodes=layout.nodes,
    )


def _escaped(text: Sql, escapes: dict[str, str]) -> Sql:
    for character, escape in escapes.items():
        text = sql("replace({text}, {character}, {escape})", text=text, character=character, escape=escape)
    return text


def xml_attribute(name: str, value: Sql, *, may_need_escapes: bool = True) -> Sql:
    text = _escaped(value, _IN_ATTRIBUTES) if may_need_escapes else value
    return sql("""coalesce({start} || {text} || '"', '')""", start=f' {name}="', text=text)


def _element(table: Table, tag: Tag, element_names: Sequence[str], *, exact: bool = False) -> Iterator[str | Sql]:
    if tag.members:
        yield _members(table.column(tag.members), tag, element_names)
        return
    yield f"<{tag.name}"
    for name, column_name in tag.attributes.items():
        column = table.column(column_name)
        yield xml_attribute(name, columns.seen(_ROW, column), may_need_escapes=column.type in ("text", "jsonb"))
    if exact:
        yield from _exact_arrays(table, tag)
    yield ">" if tag.children else "/>"
    for child in tag.children:
        yield from _element(table, child, element_names)
    yield f"</{tag.name}>" if tag.children else ""


def _exact_arrays(table: Table, row: Tag) -> Iterator[Sql]:
    """Give an attribute with an array's SQL text, for what child elements cannot tell: empty, nested, with nulls."""
    template = """
        CASE WHEN array_dims({a}) = '[1:' || cardinality({a}) || ']'
             THEN CASE WHEN array_position({a}, NULL) > 0 THEN {a}::text END ELSE {a}::text END COLLATE "C"
        """
    for tag in row.children:
        if tag.members and not tag.named and tag.name not in row.attributes and table.column(tag.members).is_array:
            yield xml_attribute(tag.name, sql(template, a=columns.typed(_ROW, table.column(tag.members))))


def _members(column: Column, tag: Tag, element_names: Sequence[str]) -> Sql:
    """Write an element for each member of an array. Most need no escapes, and go several times as fast without."""
    members = columns.members(_ROW, column)
    attributes, text = member_parts(columns.as_text(Sql("member"), column), tag, element_names)

    def start(*, escapes: bool) -> Sql:
        written = (xml_attribute(*pair, may_need_escapes=escapes) for pair in attributes.items())
        return joined(" || ", [literal(f"<{tag.name}"), *written, literal(">")])

    def each(*, escapes: bool) -> Sql:
        return sql(
            "(SELECT string_agg({start} || {text} || {end}, '') FROM (SELECT unnest({members})) members (member))",
            start=start(escapes=escapes),
            text=_escaped(text, _IN_TEXT) if escapes else text,
            end=f"</{tag.name}>",
            members=members,
        )

    if column.type != "text[]":
        return each(escapes=True)
    if tag.named and len(element_names) != 1:
        plain, special = each(escapes=False), _IN_TEXT | _IN_ATTRIBUTES
    else:
        template = "({start}) || array_to_string({members}, {end} || {start}) || {end}"
        plain, special = sql(template, start=start(escapes=True), members=members, end=f"</{tag.name}>"), _IN_TEXT
    return sql(
        """CASE WHEN array_to_string({members}, '') COLLATE "C" !~ {unusual} THEN {plain} ELSE {careful} END""",
        members=members,
        unusual=f"^$|[{''.join(special)}]",
        plain=plain,
        careful=each(escapes=True),
    )


def _concatenated(pieces: Iterable[str | Sql]) -> Sql:
    merged: list[Sql] = []
    for is_constant, run in groupby(pieces, lambda piece: isinstance(piece, str)):
        parts: list[Any] = list(run)
        merged += [literal("".join(parts))] if is_constant else parts
    return columns.concatenated(merged)


def _start(path: NodePath, summary: Summary) -> str:
    if path.kind != ELEMENT:
        return "<!--" if path.kind == COMMENT else f"<?{path.name} "
    # What a loose path inherits is not known, so it declares all that it needs.
    inherited = {"": ""} | dict(summary.paths[path.parent].namespaces) if path.parent is not None else {}
    needed = {"": ""} | dict(path.namespaces)
    declared = (
        f" xmlns:{prefix}={quoteattr(uri)}" if prefix else f" xmlns={quoteattr(uri)}"
        for prefix, uri in needed.items()
        if inherited.get(prefix) != uri
    )
    return f"<{path.qualified_name}{''.join(declared)}"


def _end(path: NodePath) -> str:
    return {ELEMENT: f"</{path.qualified_name}>", COMMENT: "-->"}.get(path.kind, "?>")
