"""Shredding the documents in a table's columns, and adding their paths to the table's summary."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from xdmsql.compile import document_columns as steps
from xdmsql.compile import storing
from xdmsql.compile.shapes import Shape
from xdmsql.errors import LimitError, RunError
from xdmsql.postgres.runner import Row, Runner
from xdmsql.readers.xml_nodes import EXACT_PATHS, MAX_NAMES
from xdmsql.schema.layout import XML_COLUMN, Column, Table, TabularLayout
from xdmsql.schema.names import distinct, xml_name
from xdmsql.schema.nodes import ATTRIBUTE_START, ATTRIBUTE_VALUE, NodePath, Summary
from xdmsql.steps import Relation, Sql

SAMPLED_DOCUMENTS = 1000  # of a table, among whose fields a command looks for a bare name

_NOT_SUPPORTED = "0A000"


@dataclass(frozen=True)
class TableDocuments:
    """The shredded documents of one table. Each column has its pieces, and the number of the path for each way."""

    row_path: int
    sizes: Relation
    parts: list[tuple[Relation, dict[str, int]]]

    def nodes(self, rows: Relation) -> list[Sql]:
        """Select the documents' nodes, placed within the `rows` of a node table that has left room for them."""
        return [steps.placed_nodes(rows, self.row_path, self.sizes, n, *part) for n, part in enumerate(self.parts)]


def shredded(runner: Runner, shape: Shape) -> tuple[Shape, dict[str, TableDocuments]]:
    """Shred the document columns of stored tables. Give the shape with their paths, and the documents by table."""
    paths, documents = list(shape.summary.paths), {}
    for row_path, table in shape.row_tables().items():
        parts = []
        for top, column in shape.document_columns(row_path).items():
            linked = runner.run(steps.linked_pieces(_pieces(runner, table, column, paths[top].name)).kept())
            ways = runner.fetch(steps.ways(linked, MAX_NAMES + 1).kept())
            if len(ways) > MAX_NAMES:
                raise _too_many_names(table, column)
            paths[top] = NodePath(paths[top].kind, row_path, paths[top].name)
            parts.append((linked, _add_paths(paths, top, ways)))
        if parts:
            sizes = runner.run(steps.document_sizes([linked for linked, _ in parts]).kept())
            documents[table.name] = TableDocuments(row_path, sizes, parts)
    return shape.opened(paths), documents


def sampled_summary(runner: Runner, layout: TabularLayout) -> Summary:
    """Give the paths of some tables, with those that the documents in their first rows have."""

    def first_rows(table: Table) -> Table:
        if not table.documents:
            return table
        wanted = [column.name for column in table.documents.values()]
        rows = storing.copy_rows(table, wanted, ordered=False).query()
        return storing.copied(table, runner.run(steps.first_rows(rows, SAMPLED_DOCUMENTS)))

    sample = replace(layout, tables=tuple(map(first_rows, layout.tables)))
    return shredded(runner, Shape(sample, whole_documents=()))[0].summary


def _pieces(runner: Runner, table: Table, column: Column, holder: str) -> Relation:
    if column.document == XML_COLUMN:
        ((usual_bytes,),) = runner.fetch(steps.usual_bytes(table, column).kept())
        try:
            return runner.run(steps.xml_pieces(table, column, holder, usual_bytes).kept())
        except RunError as error:
            if error.sqlstate != _NOT_SUPPORTED:
                raise
            raise RunError(
                f"{table.name}.{column.name} holds XML, and this server was built without libxml. "
                "Use a server that has it, or load the documents as files."
            ) from None
    elements = runner.run(steps.json_elements(table, column, holder).kept())
    keys = sorted(key for (key,) in runner.fetch(steps.json_keys(elements, MAX_NAMES + 1).kept()))
    if len(keys) > MAX_NAMES:
        raise _too_many_names(table, column)
    renamed = {key: name for key, name in zip(keys, distinct(keys, xml_name), strict=True) if key != name}
    return runner.run(steps.json_pieces(elements, renamed).kept())


def _add_paths(paths: list[NodePath], top: int, ways: Iterable[Row]) -> dict[str, int]:
    """Add a path for each way, whose parent's comes before it. As in a loaded file, very many go by name alone."""
    numbers: dict[str, int] = {}
    loose: dict[tuple[object, ...], int] = {}
    for way, way_up, kind, written, uri, declared in ways:
        prefix, _, name = written.rpartition(":") if uri else ("", "", written)
        parent, number = numbers.get(str(way_up)), top
        if parent is not None:
            number = len(paths) if len(paths) < EXACT_PATHS else loose.setdefault((kind, written, uri), len(paths))
        if number == len(paths):
            assert parent is not None
            scope = {one: held for one, held in {**paths[parent].namespaces, prefix: uri}.items() if held}
            paths.append(NodePath(steps.KINDS[kind], parent if number < EXACT_PATHS else None, name, prefix, scope))
        path, numbers[str(way)] = paths[number], number
        attributes = dict(pair.split(ATTRIBUTE_VALUE) for pair in declared.split(ATTRIBUTE_START) if pair)
        path.attributes = list(dict.fromkeys([*path.attributes, *attributes]))
        prefixes = {one.rpartition(":")[0]: held for one, held in attributes.items() if not one.startswith("xml:")}
        path.namespaces = {**{one: held for one, held in prefixes.items() if one}, **path.namespaces}
    return numbers


def _too_many_names(table: Table, column: Column) -> LimitError:
    return LimitError(
        f"{table.name}.{column.name} has over {MAX_NAMES:,} different names or paths. Attach a --query that leaves it "
        "out, or that turns those names into values."
    )
