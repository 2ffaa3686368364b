"""One table of nodes for all that a statement's paths can reach."""

from collections.abc import Mapping

from xdmsql.compile import storing
from xdmsql.compile.shapes import Shape, count_tags, tabular_nodes
from xdmsql.compile.xpath.stored_axes import NodeTable, TabularPart
from xdmsql.engine.binding.references import Bound
from xdmsql.errors import LimitError
from xdmsql.output.export.xdm_view import item_attributes
from xdmsql.postgres.runner import Runner
from xdmsql.schema.layout import DocumentLayout, TabularLayout
from xdmsql.schema.nodes import LAST_ID
from xdmsql.steps import Relation, Step


def node_table(
    runner: Runner, bound: Bound, layouts: Mapping[str, TabularLayout | DocumentLayout]
) -> tuple[NodeTable, Shape | None]:
    """Give the items as one node table, and their shape if they are a single tabular item."""
    if len(layouts) > 1 or bound.sees_item_elements:
        documents = {key: _as_nodes(runner, layout) for key, layout in layouts.items()}
        items = [(item_attributes(bound.inputs[key]), document) for key, document in documents.items()]
        step, summary, paths = storing.combined_nodes(items)
        roots = dict(zip(layouts, paths, strict=True))
        tabular = [
            TabularPart(Shape(layout), documents[key].nodes, roots[key])
            for key, layout in layouts.items()
            if isinstance(layout, TabularLayout)
        ]
        return NodeTable(_indexed(runner, step), summary, roots, tabular), None
    (layout,) = layouts.values()
    if isinstance(layout, DocumentLayout):
        return NodeTable(layout.nodes, layout.summary), None
    shape = Shape(layout)
    nodes = _indexed(runner, _nodes_step(runner, shape))
    return NodeTable(nodes, shape.summary, None, [TabularPart(shape, nodes)]), shape


def _as_nodes(runner: Runner, layout: TabularLayout | DocumentLayout) -> DocumentLayout:
    if isinstance(layout, DocumentLayout):
        return layout
    shape = Shape(layout)
    return DocumentLayout(runner.run(_nodes_step(runner, shape)), shape.summary)


def _nodes_step(runner: Runner, shape: Shape) -> Step:
    tag_counts = [runner.fetch(count_tags(table).kept())[0][0] for table in shape.layout.tables]
    if sum(tag_counts) + 2 * len(tag_counts) + 4 >= LAST_ID:
        raise LimitError(f"Paths that leave a row work on at most {LAST_ID // 2:,} elements. Select fewer first.")
    return tabular_nodes(shape, tag_counts)


def _indexed(runner: Runner, step: Step) -> Relation:
    nodes = runner.run(step.kept())
    if not nodes.reused:
        runner.fetch(storing.index_nodes(nodes))
        runner.fetch(storing.analyze(nodes))
    return nodes
