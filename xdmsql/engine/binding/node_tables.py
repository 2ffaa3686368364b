"""One table of nodes for all that a statement's paths can reach."""

from collections.abc import Mapping
from dataclasses import replace

from xdmsql.compile import storing
from xdmsql.compile.document_columns import with_documents, with_rows_listed
from xdmsql.compile.shapes import Shape, count_tags, tabular_nodes
from xdmsql.compile.xpath.stored_axes import NodeTable, TabularPart
from xdmsql.engine.binding.references import Bound
from xdmsql.engine.sources.attaching import one_moment, snapshots
from xdmsql.errors import LimitError
from xdmsql.language.statement import Clause
from xdmsql.language.xpath import NameTest, Path, XPath, walk
from xdmsql.operators.document_nodes import shredded
from xdmsql.output.export.xdm_view import item_attributes
from xdmsql.postgres.connection import Connection
from xdmsql.postgres.runner import Runner
from xdmsql.schema.layout import DocumentLayout, TabularLayout
from xdmsql.schema.nodes import LAST_ID
from xdmsql.steps import Relation, Sql, Step


def node_table(
    runner: Runner, bound: Bound, layouts: Mapping[str, TabularLayout | DocumentLayout]
) -> tuple[NodeTable, Shape | None]:
    """Give the items as one node table, and their shape if they are a single tabular item."""
    named = _attributes_named(bound.root)
    if len(layouts) > 1 or bound.sees_item_elements:
        documents, shapes = {}, {}
        for key, layout in layouts.items():
            if isinstance(layout, TabularLayout):
                step, shapes[key] = _nodes_step(runner, Shape(layout, named))
                layout = DocumentLayout(runner.run(step), shapes[key].summary)
            documents[key] = layout
        items = [(item_attributes(bound.inputs[key]), document) for key, document in documents.items()]
        step, summary, paths = storing.combined_nodes(items)
        roots = dict(zip(layouts, paths, strict=True))
        tabular = [TabularPart(shape, documents[key].nodes, roots[key]) for key, shape in shapes.items()]
        return NodeTable(_indexed(runner, step), summary, roots, tabular), None
    (layout,) = layouts.values()
    if isinstance(layout, DocumentLayout):
        return NodeTable(layout.nodes, layout.summary), None
    step, shape = _nodes_step(runner, Shape(layout, named))
    nodes = _indexed(runner, step)
    return NodeTable(nodes, shape.summary, None, [TabularPart(shape, nodes)]), shape


def as_document(
    runner: Runner, connection: Connection, name: str, layout: TabularLayout, ordering: Sql | None
) -> DocumentLayout:
    """Turn an item's tables into nodes, with the documents in their columns. An `ordering` sorts and cuts one table."""
    if ordering:
        (table,) = layout.tables
        with one_moment(runner, connection, [(name, layout)]):
            rows = runner.run(storing.copy_rows(with_rows_listed(table, ordering), ordered=False))
        layout = replace(layout, tables=(storing.copied(table, rows),))
    elif layout.attachments:
        (layout,) = snapshots(runner, connection, [(name, layout)], lasting=False)
    step, shape = _nodes_step(runner, Shape(layout, whole_documents=()))
    return DocumentLayout(runner.run(step.kept()), shape.summary)


def _attributes_named(statement: Clause) -> set[str]:
    trees = (value.tree for clause in statement.walk() for value in clause.values.values() if isinstance(value, XPath))
    steps = (step for tree in trees for part in walk(tree) if isinstance(part, Path) for step in part.steps)
    return {step.test.local or "" for step in steps if step.axis == "attribute" and isinstance(step.test, NameTest)}


def _nodes_step(runner: Runner, shape: Shape) -> tuple[Step, Shape]:
    """Give the step that makes the nodes of tables, and their shape with the paths of their documents."""
    shape, documents = shredded(runner, shape)
    sizes = {name: one.sizes for name, one in documents.items()}
    tag_counts = [runner.fetch(count_tags(table, sizes).kept())[0][0] for table in shape.layout.tables]
    if sum(tag_counts) + 2 * len(tag_counts) + 4 >= LAST_ID:
        raise LimitError(f"Paths that leave a row work on at most {LAST_ID // 2:,} elements. Select fewer first.")
    step = tabular_nodes(shape, tag_counts, sizes)
    if documents:
        rows = runner.run(step.kept())
        step = with_documents(rows, [nodes for one in documents.values() for nodes in one.nodes(rows)])
    return step, shape


def _indexed(runner: Runner, step: Step) -> Relation:
    nodes = runner.run(step.kept())
    if not nodes.reused:
        runner.fetch(storing.index_nodes(nodes))
        runner.fetch(storing.analyze(nodes))
    return nodes
