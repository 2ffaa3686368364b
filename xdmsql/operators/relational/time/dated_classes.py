"""Whether a statement's class belongs to a moment, and not to an individual once and for all."""

from xdmsql.compile.contents import contents
from xdmsql.compile.relational.relations import MOMENT, domain
from xdmsql.language.statement import Clause
from xdmsql.operators.protocol import Context


def has_times(class_param: Clause, context: Context) -> bool:
    """Tell whether a CLASS-PARAM names an item that has a `time` for each unit."""
    if "item" not in class_param.values:
        return False
    columns = contents(context.whole_item(class_param).layout)[""].columns
    return "unit" in columns and "time" in columns and domain(columns["time"][1]) == MOMENT


def varies_in_time(statement: Clause, context: Context) -> bool:
    """Tell whether a statement's class is a predicted aggregate, or comes from an item with times."""
    clause = statement.find("CLASS-PARAM")
    return bool(clause and ("predict" in clause.values or has_times(clause, context)))
