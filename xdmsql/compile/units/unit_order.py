"""The numbers that put a selection's units in order, and that live rows are drawn by."""

from collections.abc import Iterable

from xdmsql.compile import columns
from xdmsql.compile.selection import Selection
from xdmsql.compile.xpath.flat_axes import FlatNavigator, FlatNode
from xdmsql.language.xpath import XPath
from xdmsql.schema.layout import INTEGER_TYPES, Attachment, Table
from xdmsql.steps import Relation, Sql, Step, array, joined, sql


def _live_rows(selection: Selection) -> tuple[Table, Sql] | None:
    node = selection.units.node
    if isinstance(node, FlatNode) and node.table and node.row and not node.member:
        return (node.table, node.row) if isinstance(node.table.source, Attachment) else None
    return None


def key_path(selection: Selection) -> XPath | None:
    """Find the path to the units' primary key or file. Unlike `unit_name`, this never has a live table copied."""
    live = _live_rows(selection)
    return None if live and len(live[0].primary_key) != 1 else selection.unit_name()


def numbering(selection: Selection, *, needed: bool, as_position: bool) -> Sql | None:
    """Write a number that rises in the units' order. It is None if it would take a sort and is not `needed`."""
    navigator, node, live = selection.navigator, selection.units.node, _live_rows(selection)
    if not live:
        order = navigator.order(node)
        is_row = isinstance(node, FlatNode) and not node.member
        return sql("row_number() OVER (ORDER BY {order})", order=order) if needed and not is_row else order
    table, row = live
    assert isinstance(navigator, FlatNavigator)
    navigator.needs_order |= needed  # in case the table is copied after all
    key = table.column(table.primary_key[0]) if len(table.primary_key) == 1 else None
    if key and key.type in INTEGER_TYPES:
        return columns.typed(row, key)
    if not needed:
        return None
    if as_position and selection.units.conditions:
        return navigator.order(node)  # a row's position counts the rows that are not selected too
    order = columns.row_order(row, table)
    if len(table.columns) > 100 and not table.primary_key:
        # As one record, since a query's columns and sort keys together may not pass 1,664.
        order = sql("ROW({order})", order=order)
    return sql("row_number() OVER (ORDER BY {order})", order=order)


def lot(selection: Selection) -> Sql | None:
    """Write a number to draw live rows by, wherever they lie. Only rows that are alike share one."""
    if not (live := _live_rows(selection)):
        return None
    assert isinstance(selection.navigator, FlatNavigator)
    selection.navigator.draws_rows = True
    key = numbering(selection, needed=False, as_position=False)
    return key or sql("hash_record_extended(ROW({values}), 0)", values=columns.row_order(live[1], live[0]))


def may_repeat(selection: Selection) -> bool:
    """Tell whether the units are live rows, of which several may be alike."""
    live = _live_rows(selection)
    return bool(live and not live[0].primary_key)


def unit_query(selection: Selection, number: Sql | None, name: Sql | None, values: Iterable[Sql]) -> Sql:
    own = sql("({id})::bigint AS id, {unit} AS unit", id=number, unit=name or Sql("NULL::bigint"))
    return selection.units.select(joined(",\n", [own, *values]))


def repeating_paths(nodes: Relation, paths: Iterable[int]) -> Step:
    """List those of a document's paths of which some element has several children."""
    query = "SELECT DISTINCT path FROM {nodes} node WHERE path = ANY ({paths}) GROUP BY 1, parent HAVING count(*) > 1"
    return Step("repeating_paths", query, nodes=nodes, paths=array(sorted(paths), "integer"))
