"""Finding the trees of an item."""

from xdmsql.compile.shapes import summary_of
from xdmsql.compile.units.tree_units import folder_frames
from xdmsql.language.statement import XmlElement
from xdmsql.operators.shortcuts.draft import Source, add
from xdmsql.operators.shortcuts.named_units import Units
from xdmsql.operators.shortcuts.unit_ids import id_path
from xdmsql.operators.units.identifiers import own_id_names
from xdmsql.schema.layout import XML_COLUMN, TabularLayout
from xdmsql.schema.names import sql_name
from xdmsql.schema.nodes import ELEMENT, ROOT_PATH


def is_folder(source: Source) -> bool:
    return bool(folder_frames(summary_of(source.layout)))


def holds_documents(source: Source, unit: str | None, class_: str | None) -> bool:
    """Tell whether rows stand for documents: they have XML, or JSON beside only a key and a class."""
    if not isinstance(source.layout, TabularLayout):
        return False
    named = [table for table in source.layout.tables if table.name.lower() == (unit or "").lower()]
    for table in named or source.layout.tables:
        others = (one.name for one in table.columns if not one.document and one.name not in table.primary_key)
        known = {*own_id_names([table.name]), sql_name((class_ or "").removeprefix("@"))}
        is_bare = table.documents and known.issuperset(map(sql_name, others))
        if is_bare or any(column.document == XML_COLUMN for column in table.columns):
            return True
    return False


def add_tree_unit(
    statement: XmlElement, source: Source, unit: str | None, where: str | None, id: str | None, class_: str | None
) -> XmlElement:
    """Add a TREE-UNIT. By default the trees are a folder's documents, or else the root's children."""
    units = Units(source, unit or _usual_unit(source), None, ())
    tree_unit = add(statement, "TREE-UNIT", select=units.restricted(where), id=id_path(units, id))
    if class_:
        add(tree_unit, "CLASS-PARAM", select=units.field(class_))
    return tree_unit


def _usual_unit(source: Source) -> str | None:
    """Choose the trees where none are named, or return None to let them be inferred."""
    if isinstance(source.layout, TabularLayout):
        return None
    summary = summary_of(source.layout)
    if frames := folder_frames(summary):
        named = sum(path.name == "DOCUMENT" for path in summary.paths)
        return "DOCUMENT" if 2 * named == len(frames) else "./DOCUMENT"
    elements = summary.of_kind(ELEMENT)
    children = summary.children(summary.children(frozenset([ROOT_PATH])) & elements) & elements
    return "*" if len({summary.paths[path].name for path in children}) > 1 else None
