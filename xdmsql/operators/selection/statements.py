"""The statement of `select`."""

from xdmsql.language.statement import XmlElement
from xdmsql.operators.selection.options import Select
from xdmsql.operators.shortcuts.draft import Source, add, as_list, new_statement
from xdmsql.operators.shortcuts.named_units import Units
from xdmsql.operators.shortcuts.places import placed


def selection_statement(source: Source, options: Select) -> XmlElement:
    """Write a SELECT-DATA."""
    units = Units(source, options.unit, None, as_list(options.stratify or ()))
    statement = new_statement("SELECT-DATA", source)
    add(statement, "DATA-UNIT", select=units.path)
    if options.test is not None:
        add(statement, "SPLIT", Name=f"{options.name}_test")
    return placed(statement, options, units)
