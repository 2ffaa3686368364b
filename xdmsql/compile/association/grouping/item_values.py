"""Items that a field only stands for: the members of its list, its cell unless that is padding, or its header.

Each is a call around the field's path. No XPath that users write can name these functions.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from xdmsql.compile import columns
from xdmsql.compile.selection import Selection
from xdmsql.compile.xpath.node_set import NodeSet
from xdmsql.compile.xpath.scalars import Scalar, Text, constant_text, to_number, to_text, trimmed
from xdmsql.language.xpath import Call, Constant, XPath
from xdmsql.readers.basket_layouts import NO_ITEMS, SAMPLE_BASKETS, TRUE_WORDS
from xdmsql.schema.layout import NUMBER_TYPES, Column, Table
from xdmsql.steps import Relation, Sql, Step, array, joined, sql

SPLIT, CELL, HEADER, CHOSEN_HEADER = "#split", "#cell", "#header", "#chosen-header"

_LONGEST_SAMPLED = 2000


def wrapped(function: str, path: XPath, text: str = "") -> XPath:
    return replace(path, tree=Call(function, (path.tree, Constant(text))))


def is_wrapped(path: XPath) -> bool:
    return isinstance(path.tree, Call) and path.tree.name in (SPLIT, CELL, HEADER, CHOSEN_HEADER)


def each_value(selection: Selection, rows: NodeSet, path: XPath) -> tuple[NodeSet, Scalar]:
    """Join each value of a path to the rows."""
    match path.tree:
        case Call(function, (inner, Constant(str(given)))) if is_wrapped(path):
            rows, value = each_value(selection, rows, replace(path, tree=inner))
            text = to_text(value)
            if function == SPLIT:
                alias = selection.navigator.alias("listed")
                source = sql("unnest({all}) {alias} (item)", all=_members(trimmed(text), given), alias=alias)
                members = NodeSet(rows.node, (source,), single=False, distinct=False)
                return rows.then(members, disjoint=False), Text(sql("{alias}.item", alias=alias))
            if function == CELL:
                padding = array(sorted(NO_ITEMS), "text")
                return rows.where(sql("{text} <> ALL ({padding})", text=trimmed(text), padding=padding)), text
            return rows.where(_is_present(text)) if function == HEADER else rows, constant_text(given)
    found = selection.value(path)
    if isinstance(found, NodeSet):
        return rows.then(found, disjoint=False), selection.navigator.text(found.node)
    return rows, found


def first_rows(table: Table, wanted: Sequence[Column]) -> Step:
    """Select the cells of some rows, each row as an array."""
    cells = (sql("left({cell}, {n})", cell=columns.seen(Sql("source"), one), n=_LONGEST_SAMPLED) for one in wanted)
    query = "SELECT ARRAY[{cells}] FROM {rows} source LIMIT {most}"
    return Step("first_rows", query, cells=joined(", ", cells), rows=columns.rows_of(table), most=SAMPLE_BASKETS)


def first_elements(nodes: Relation, paths: Collection[int]) -> Step:
    """Select the attributes and the text of some elements."""
    query = "SELECT attributes, text FROM {nodes} node WHERE path = ANY ({paths}) LIMIT {most}"
    return Step("first_rows", query, nodes=nodes, paths=array(sorted(paths), "integer"), most=SAMPLE_BASKETS)


def _is_present(cell: Text) -> Sql:
    if cell.typed and cell.type == "boolean":
        return cell.typed
    if cell.type in NUMBER_TYPES:
        return sql("{number} > 0", number=to_number(cell).sql)
    words = "|".join(sorted(TRUE_WORDS))
    return sql("{text} ~* {true}", text=trimmed(cell), true=f"^({words}|(?=.*[1-9])[0-9]+([.,][0-9]+)?)$")


def _members(text: Sql, separator: str) -> Sql:
    """Split a text. A list in brackets, as Python, JSON and PostgreSQL write one, may have quoted members."""
    if not separator.strip("<>"):
        return sql("regexp_split_to_array({text}, '[<>]')", text=text)
    separator = separator.strip() or separator
    template = r"""
        CASE WHEN left({text}, 1) || right({text}, 1) IN ('[]', '{{}}')
             THEN array(SELECT regexp_replace(member[1], {quoted}, '\2')
                        FROM regexp_matches(left(substr({text}, 2), -1), {member}, 'g') member)
             ELSE string_to_array({text}, {separator}) END
        """
    member = rf"""\s*"[^"]*"|\s*'[^']*'|(?:(?!{re.escape(separator)}).)+"""
    return sql(template, text=text, separator=separator, member=member, quoted=r"""^\s*(["'])(.*)\1\s*$""")
