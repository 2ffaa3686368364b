"""A result's XML back to its table."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace

import psycopg
from lxml import etree

from xdmsql.compile import storing
from xdmsql.compile.columns import column_list
from xdmsql.compile.xml_text import document_xml
from xdmsql.errors import InputError, LimitError, RunError
from xdmsql.language.statement import XmlElement
from xdmsql.postgres.runner import Runner
from xdmsql.readers.files import File
from xdmsql.readers.tabular_xml import ShapedRows
from xdmsql.readers.xml_stream import GrowingTree, read_xml
from xdmsql.results.kind import AnyKind, DocumentKind, Kind, kind_named, kind_of
from xdmsql.schema.layout import XML, DocumentLayout, Layout, TabularLayout
from xdmsql.schema.nodes import ELEMENT, ROOT_PATH
from xdmsql.steps import Relation, Sql


def apparent_kind(layout: Layout) -> AnyKind | None:
    """Find an item's own kind, or for plain XML the kind whose root it has."""
    if not isinstance(layout, DocumentLayout) or layout.kind != XML:
        return kind_named(layout.kind)
    roots = (path.name for path in layout.summary.paths if path.parent == ROOT_PATH and path.kind == ELEMENT)
    return kind_of(etree.Element(next(roots)))


def whole_document(runner: Runner, layout: DocumentLayout) -> XmlElement:
    """Read a small document, such as a model, into memory."""
    text = "".join(runner.stream_text(document_xml(layout)))
    return etree.fromstring(text, etree.XMLParser(huge_tree=True, remove_comments=True, remove_pis=True))


def recognized(runner: Runner, name: str, layout: DocumentLayout, notes: list[str]) -> DocumentLayout:
    """Give plain XML that has the root of a model that model's tables."""
    if not isinstance(apparent_kind(layout), DocumentKind):
        return layout
    document = whole_document(runner, layout)
    if not isinstance(kind := kind_of(document), DocumentKind):
        return layout
    try:
        return replace(layout, kind=kind.name, tables=kind.stored_tables(runner, document))
    except (InputError, LimitError) as error:
        notes.append(f"Warning: '{name}' is stored as plain XML, since it is no valid {kind.root}. {error.message}")
        return layout


def as_result(runner: Runner, name: str, layout: Layout) -> Layout:
    """Read a result that was loaded as plain XML into a work table. Any other item stays as it is."""
    if not isinstance(layout, DocumentLayout) or not isinstance(kind := apparent_kind(layout), Kind):
        return layout
    with tempfile.TemporaryFile() as spool:
        spool.writelines(map(str.encode, runner.stream_text(document_xml(layout))))
        spool.seek(0)
        with read_xml(File(name, stream=spool)) as tree:
            return read_result(runner, tree, kind, tree.root, (), name)


def read_result(
    runner: Runner, tree: GrowingTree, kind: Kind, holder: XmlElement, names: Sequence[str], item: str
) -> TabularLayout:
    """Store the rows of a result's XML. `names` are those of its rule elements, as far as they are known."""
    columns = (*kind.columns, *kind.optional)
    reader = ShapedRows(tree, kind.row, columns, names)
    rows = copy_rows(runner, column_list(columns), reader.lines(holder, "id"), item)
    kind = kind.with_columns([*kind.columns, *(one for one in kind.optional if one.name in reader.seen_columns)])
    table = replace(kind.layout(rows).tables[0], primary_key=("id",))
    if repeated := runner.fetch(storing.key_violation(table)):
        value = repeated[0][0]
        raise InputError(f"More than one {kind.row.name} has the id {value}. Give each its own, or none an id.")
    if not names and len(reader.seen_names) == 1:
        rows = runner.store(storing.drop_element_names(table, kind.row.named_columns()))
    return kind.layout(rows, list(dict.fromkeys([*names, *reader.seen_names])))


def copy_rows(runner: Runner, columns: Sql, lines: Iterator[str], item: str) -> Relation:
    try:
        rows = runner.load("rows", columns, lines)
    except RunError as error:
        if not isinstance(error.__cause__, psycopg.DataError):
            raise
        report = error.__cause__.diag
        row = (report.context or "").rpartition(", line ")[2].partition(",")[0]
        raise InputError(f"Row {row} of '{item}' does not fit: {report.message_primary}.") from None
    runner.fetch(storing.analyze(rows))
    return rows
