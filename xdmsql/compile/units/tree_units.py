"""What the paths of a TREE-UNIT tell about its units, without reading them."""

from collections.abc import Iterator

from xdmsql.compile.selection import Selection
from xdmsql.compile.units.fields import simple_paths
from xdmsql.compile.xpath.analysis import gives_nodes
from xdmsql.errors import LimitError
from xdmsql.language.xpath import (
    CONTEXT_NODE,
    PARENT,
    AxisStep,
    Call,
    Expression,
    NameTest,
    Path,
    XPath,
    attribute,
    operands,
)
from xdmsql.schema.nodes import Paths, Summary

MAX_CARRIED = 500

_FRAME_ATTRIBUTES = ("File", "Folder")
_OF_THE_UNIT = ("name", "local-name", "namespace-uri", "string", "normalize-space")


def folder_names(selection: Selection) -> list[XPath]:
    """Give the paths to the names of a unit's file and subfolder, if the units are a folder's documents."""
    is_framed = selection.units.node.paths & folder_frames(selection.navigator.summary)
    return [XPath(attribute(name)) for name in _FRAME_ATTRIBUTES] if is_framed else []


def folder_frames(summary: Summary) -> Paths:
    """Find the paths of the elements that a folder puts around its documents, which may have become loose."""
    return frozenset(
        frame
        for number in summary.named("DOCUMENT")
        if set(_FRAME_ATTRIBUTES) <= set((path := summary.paths[number]).attributes)
        if path.parent is None or summary.paths[path.parent].name in ("DOCUMENTS", "SELECTION")
        for frame in (number, path.parent)
        if frame
    )


def read_nodes(path: XPath) -> Iterator[XPath]:
    """Give the path itself, or if it computes a value, the paths that it computes it from."""

    def within(tree: Expression) -> Iterator[Expression]:
        if gives_nodes(tree):
            yield tree
        elif isinstance(tree, Call) and tree.name in _OF_THE_UNIT and not tree.arguments:
            yield CONTEXT_NODE
        else:
            for operand in operands(tree):
                yield from within(operand)

    return (XPath(tree, path.subject, path.place) for tree in within(path.tree))


def simple_values(selection: Selection) -> dict[str, XPath]:
    """Find a unit's own attributes and simple children. A loose path may lie anywhere, so it is no child."""
    summary = selection.navigator.summary
    children = {summary.paths[path].name for path in summary.children(selection.units.node.paths) - summary.loose}
    simple = {
        name: path for name, path in simple_paths(selection).items() if own_attribute(path.tree) or name in children
    }
    if len(simple) > MAX_CARRIED:
        raise LimitError(f"The trees have over {MAX_CARRIED} simple values to keep. Join the result by unit instead.")
    return simple


def own_attribute(tree: Expression) -> str | None:
    """Give the name of the attribute, if a path is just @name."""
    match tree:
        case Path(None, (AxisStep("attribute", NameTest(name, None), ()),)):
            return name
    return None


def file_around(summary: Summary, units: Paths, frames: Paths) -> XPath | None:
    """Give the path to the file's name, if the units are the root elements of a folder's documents."""
    parents = {summary.paths[path].parent for path in units}
    is_root = units and not units & frames and parents <= frames
    return XPath(Path(None, (PARENT, *attribute("File").steps))) if is_root else None


def type_of(selection: Selection, name: XPath) -> str:
    """Give the SQL type of the column that names the units, or else text."""
    paths, own = selection.units.node.paths, own_attribute(name.tree)
    if not selection.shape or len(paths) != 1 or not own:
        return "text"
    return selection.shape.spots[min(paths)].column_type(own) or "text"
