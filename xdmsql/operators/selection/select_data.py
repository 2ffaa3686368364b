"""SELECT-DATA: a new item from a selection, a seeded sample, or a train and test split."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

from xdmsql.compile import subsets
from xdmsql.compile.relational.learning.view_catalog import columns_behind
from xdmsql.compile.selection import Selection
from xdmsql.compile.storing import analyze, index_nodes, selected_rows
from xdmsql.compile.xpath.flat_axes import FlatNavigator, FlatNode
from xdmsql.errors import InputError, counted
from xdmsql.language.grammar import SOURCE, Attribute, Element, output
from xdmsql.language.statement import Clause
from xdmsql.language.values import XPATH
from xdmsql.language.xpath import AxisStep, NameTest, Path, XPath
from xdmsql.operators.protocol import Context, Operator
from xdmsql.operators.selection.options import Select
from xdmsql.schema.layout import (
    Attachment,
    DocumentLayout,
    Layout,
    Origin,
    Table,
    TabularLayout,
    plain_row,
    plain_tables,
)
from xdmsql.steps import Relation, Sql, Step

_CHILDREN = XPath(Path(None, (AxisStep("child", NameTest(None)),)))


def select_data(statement: Clause, context: Context) -> dict[str, Layout]:
    """Copy the selected units to a new item, or with SPLIT to two."""
    source, unit, name = statement.one("SOURCE"), statement.find("DATA-UNIT"), statement.one("OUTPUT")["Name"]
    sample, split, draw = statement.find("SAMPLE"), statement.find("SPLIT"), statement.find("DRAW")
    if draw and not (sample or split):
        raise InputError("DRAW has no effect without SAMPLE or SPLIT.", draw.place)

    def build(selection: Selection) -> tuple[Sql | Step, subsets.Rows | subsets.Elements]:
        if unit and unit.get("select"):
            selection.descend(unit["select"])
        elif source.get("item"):
            selection.descend(_CHILDREN)
        if unit and unit.get("where"):
            selection.keep(unit["where"])
        if not (sample or split) and (rows := _plain_rows(selection)):
            return rows
        return subsets.units_of(selection, draw.get("stratify") if draw else None)

    with context.select(source, build) as (query, origin):
        if isinstance(query, Step):
            selected = context.runner.store(query)
        else:
            seed: Any = draw.get("seed", Select.seed) if draw else Select.seed
            selected = context.runner.run(subsets.shuffled(query, seed))
    found = f"{'Sampled from' if sample else 'Selected'} {counted(selected.rows, 'unit')}."
    context.note(found if selected.rows else "Warning: nothing is selected.")
    if isinstance(origin, subsets.Rows):
        origin = replace(origin, table=_traced(origin.table, source, context))
    if isinstance(query, Step) and isinstance(origin, subsets.Rows):
        return {name: _with_rows(origin, selected)}
    units: Sql = selected
    if sample:
        if sample.get("count", 0) > selected.rows:
            context.note(f"Warning: that is fewer than the {sample['count']:,} to sample, so all are kept.")
        share = sample["share"] if "share" in sample.values else Fraction(sample["count"], max(selected.rows, 1))
        units = subsets.part(context.runner.run(subsets.drawn(units, share)), chosen=True)
    parts = {name: units}
    if split:
        marked = context.runner.run(subsets.drawn(units, split["test"]))
        parts = {name: subsets.part(marked, chosen=False), split["Name"]: subsets.part(marked, chosen=True)}
    return {name: _keep(context, origin, units) for name, units in parts.items()}


def _plain_rows(selection: Selection) -> tuple[Step, subsets.Rows] | None:
    """Copy the rows in one step, where a table's own columns tell which to keep."""
    navigator, node = selection.navigator, selection.units.node
    if not (isinstance(navigator, FlatNavigator) and isinstance(node, FlatNode) and node.table and node.row):
        return None
    if len(node.paths) != 1 or min(node.paths) not in navigator.shape.row_tables():
        return None
    navigator.columns_read[node.table.name] |= {column.name for column in node.table.columns}
    navigator.needs_order = True  # in case a live table is copied first
    step, table = selected_rows(node.table, node.row, selection.units.select)
    return step, subsets.Rows(navigator.shape.layout, table)


def _traced(copy: Table, source: Clause, context: Context) -> Table:
    """Record where a copy of attached rows came from, which tells a learner what its class is made of."""
    layouts = (item.layout for item in context.items(source))
    for table in (table for layout in layouts if isinstance(layout, TabularLayout) for table in layout.tables):
        if isinstance(table.source, Attachment) and (table.name, table.row) == (copy.name, copy.row):
            reads = context.runner.fetch(columns_behind(table.source.relations))
            return replace(copy, origin=Origin(table.source, tuple(reads)))
    return copy


def _keep(context: Context, origin: subsets.Rows | subsets.Elements, units: Sql) -> Layout:
    if isinstance(origin, subsets.Elements):
        step, summary = subsets.kept_elements(origin, units)
        nodes = context.runner.store(step)
        context.runner.fetch(index_nodes(nodes))
        context.runner.fetch(analyze(nodes))
        return DocumentLayout(nodes, summary)
    return _with_rows(origin, context.runner.store(subsets.kept_rows(origin.table, units)))


def _with_rows(origin: subsets.Rows, rows: Relation) -> Layout:
    table = replace(origin.table, source=rows, foreign_keys=())
    if origin.layout.is_nested:
        return plain_tables([replace(table, row=plain_row(table.columns))])
    return replace(origin.layout, tables=(table,))


SELECT_DATA = Operator(
    Element(
        "SELECT-DATA",
        "Copies some elements or rows to a new item. Rows stay a table or result of the same kind.",
        children=(
            SOURCE,
            Element(
                "DATA-UNIT",
                "What to copy. By default, the children of an item's root, or the nodes that SOURCE selects.",
                (Attribute("select", XPATH), Attribute("where", XPATH)),
                optional=True,
            ),
            Element(
                "SAMPLE",
                "Keeps a random share or number of the units.",
                Select.grammar_attributes("SAMPLE"),
                optional=True,
                one_of=("share", "count"),
            ),
            Element(
                "SPLIT",
                "Moves a random share of the units to a second item.",
                tuple(replace(attribute, required=True) for attribute in Select.grammar_attributes("SPLIT")),
                optional=True,
            ),
            Element(
                "DRAW",
                f"How SAMPLE and SPLIT draw: the seed ({Select.seed} by default), and a value whose shares they keep.",
                Select.grammar_attributes("DRAW"),
                optional=True,
            ),
            output(),
        ),
    ),
    select_data,
    """
    <SELECT-DATA>
      <SOURCE item="purchases"/>
      <DATA-UNIT select="ROW" where="@price > 1"/>
      <SPLIT test="25%" Name="test"/>
      <DRAW seed="7" stratify="@product"/>
      <OUTPUT Name="train"/>
    </SELECT-DATA>
    """,
)
