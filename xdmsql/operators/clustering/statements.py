"""The statements of `mine similarity`, `mine clusters` and `assign`."""

from xdmsql.errors import InputError
from xdmsql.language.statement import XmlElement
from xdmsql.operators.clustering.kinds import require_clusters
from xdmsql.operators.clustering.options import Assign, MineClusters, MineSimilarity
from xdmsql.operators.shared_options import DocumentOptions
from xdmsql.operators.shortcuts.draft import Source, add, as_list, default_name, new_statement
from xdmsql.operators.shortcuts.inherited_units import add_units
from xdmsql.operators.shortcuts.named_units import Units
from xdmsql.operators.shortcuts.places import placed
from xdmsql.operators.shortcuts.tree_unit import add_tree_unit, holds_documents
from xdmsql.operators.shortcuts.unit_ids import id_path
from xdmsql.schema.layout import TabularLayout


def comparing_statement(
    operator: str, source: Source, options: MineSimilarity | MineClusters, result: str
) -> XmlElement:
    """Write a statement that compares units: a table's as rows and others as trees, unless an option says otherwise."""
    statement, measure = new_statement(operator, source), str(options.measure).strip().upper()
    add(statement, "OUTPUT", Name=options.name or default_name(source, result))
    wants_rows = measure == "GOWER" or bool(options.param or options.ignore)
    wants_trees = bool(options.given_of(DocumentOptions)) or measure not in ("AUTO", "GOWER")
    if wants_rows and wants_trees:
        raise InputError(
            "--param, --ignore and the measure GOWER are for rows. Other measures, --values, --no-root and "
            "--no-attributes are for trees. Give only one sort."
        )
    are_rows = isinstance(source.layout, TabularLayout) and not holds_documents(source, options.unit, options.class_)
    if wants_trees or not (wants_rows or are_rows):
        add_tree_unit(statement, source, options.unit, options.where, options.id, options.class_)
        return placed(statement, options)
    units = Units(source, options.unit, None, [*as_list(options.param), *as_list(options.class_ or ())])
    select, id = units.restricted(options.where), id_path(units, options.id)
    rows = add(statement, "CLASSIFICATION-UNIT", select=select, id=id)
    if options.class_:
        add(rows, "CLASS-PARAM", select=units.field(options.class_))
    return placed(statement, options, units)


def assignment_statement(source: Source, options: Assign) -> XmlElement:
    """Write an ASSIGN-CLUSTERS."""
    clusters = source.other(str(options.clusters))
    require_clusters(clusters.name, clusters.layout)
    statement = new_statement("ASSIGN-CLUSTERS", source)
    units = add_units(statement, source, clusters.name, options.unit, options.where, options.id)
    add(statement, "OUTPUT", Name=options.name or default_name(source, "assigned"))
    return placed(statement, options, units)
