"""The statements of `mine subtrees`, and of `mine classifier` on documents."""

from xdmsql.compile.shapes import summary_of
from xdmsql.errors import InputError
from xdmsql.language.statement import XmlElement
from xdmsql.operators.shortcuts.draft import Source, add, add_by_class, default_name, new_statement
from xdmsql.operators.shortcuts.measures_clause import add_support
from xdmsql.operators.shortcuts.named_units import Units
from xdmsql.operators.shortcuts.places import placed
from xdmsql.operators.shortcuts.tree_unit import add_tree_unit, is_folder
from xdmsql.operators.subtrees.options import MineDocumentClassifier, MineSubtrees
from xdmsql.schema.nodes import ELEMENT


def subtrees_statement(source: Source, options: MineSubtrees) -> XmlElement:
    """Write a MINE-SUBTREES. Without a support, it asks for an overview."""
    if options.closed and options.maximal:
        raise InputError("Give --closed or --maximal, not both. Every maximal subtree is closed.")
    statement = new_statement("MINE-SUBTREES", source)
    add_tree_unit(statement, source, options.unit, options.where, options.id, options.class_)
    is_overview = options.support is options.count is None
    if not is_overview:
        add_support(statement, options.support, options.count)
    # Induced subtrees are far fewer, so an overview reaches larger ones.
    induced = is_overview if options.induced is None else options.induced
    kind = "INDUCED-SUBTREES" if induced else "EMBEDDED-SUBTREES"
    add(statement, "OUTPUT", Type=kind, Name=options.name or default_name(source, "subtrees"))
    return placed(statement, options)


def structural_statement(source: Source, options: MineDocumentClassifier) -> XmlElement:
    """Write a MINE-STRUCTURAL-CLASSIFICATION. A folder's classes are by default its subfolders."""
    if options.class_ and options.class_item:
        raise InputError("Give --class or --class-item, not both.")
    if not options.class_ and not options.class_item and not is_folder(source):
        raise InputError(f"Say where the class is with --class. '{source.name}' is no folder with subfolders.")
    statement = new_statement("MINE-STRUCTURAL-CLASSIFICATION", source)
    trees = add_tree_unit(statement, source, options.unit, options.where, options.id, options.class_)
    if options.class_item:
        add(trees, "CLASS-PARAM", item=options.class_item)
    elif not options.class_:
        add(trees, "CLASS-PARAM", select="ancestor-or-self::DOCUMENT/@Folder" if options.unit else "@Folder")
    learner = add(statement, "METHOD", Name=options.method or "xrules")
    add_by_class(learner, "COST", "weight", options.class_weight, "--class-weight")
    if options.support is not None or options.count is not None:
        add_support(statement, options.support, options.count)
    elif options.class_count:
        add(statement, "MEASURES")
    for measures in statement.iterchildren("MEASURES"):
        add_by_class(measures, "SUPPORT", "count", options.class_count, "--class-count")
    add(statement, "OUTPUT", Name=options.name or default_name(source, "classifier"))
    return placed(statement, options)


def has_structure(source: Source, unit: str | None) -> bool:
    """Tell whether a document is a folder, or its units' children have children."""
    if is_folder(source):
        return True
    summary, units = summary_of(source.layout), Units(source, unit or "*", None, ())
    below = units.paths if unit else summary.children(units.root)
    return bool(summary.children(summary.children(below)) & summary.of_kind(ELEMENT))
