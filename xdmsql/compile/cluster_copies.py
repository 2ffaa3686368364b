"""Copies that take the place of attached tables on a cluster, so that each is read once."""

from dataclasses import replace

from xdmsql.compile import columns
from xdmsql.compile.placement import attached, on_shards
from xdmsql.compile.xpath.flat_axes import FlatNavigator, FlatNode
from xdmsql.compile.xpath.node_set import NodeSet
from xdmsql.schema.layout import INTEGER_TYPES, Attachment, Table
from xdmsql.steps import Relation, Sql, Step, identifier, joined, sql


def source_copy(table: Table, use: FlatNavigator, units: NodeSet) -> Step:
    """Copy the columns that the queries read. The copy stays on the workers if they take a row at a time."""
    needed = set(use.columns_read[table.name])
    needed.update(table.primary_key or (column.name for column in table.columns if use.needs_order or use.draws_rows))
    values = [
        sql("{value} AS {name}", value=columns.typed(Sql("source"), column), name=identifier(column.name))
        for column in [column for column in table.columns if column.name in needed] or table.columns[:1]
    ]
    step = Step(
        "source",
        "SELECT {values} FROM {rows} source",
        values=joined(", ", values),
        rows=attached(columns.rows_of(table)),
    )
    return on_shards(step) if _takes_rows_singly(table, use, units) else step


def replaced(table: Table, schema: str, copy: Relation) -> Table:
    """Put a copy in a table's place, still as an attached table, so that its rows get the same order and ids."""
    return replace(table, source=Attachment(((schema, copy.name),)))


def _takes_rows_singly(table: Table, use: FlatNavigator, units: NodeSet) -> bool:
    is_numbered = [table.column(name).type in INTEGER_TYPES for name in table.primary_key] == [True]
    lie_in_rows = isinstance(units.node, FlatNode) and units.node.row is not None
    return lie_in_rows and use.scans == 1 and (is_numbered or not use.needs_order)
