"""What the last version of a result settled, so that a run on new data keeps it."""

from collections.abc import Collection

from lxml import etree

from xdmsql.language.statement import Clause, XmlElement
from xdmsql.language.values import ItemName
from xdmsql.mining.amounts import are_amounts
from xdmsql.operators.protocol import Context
from xdmsql.schema.state import ItemVersion

_MOST_KEPT_CLASSES = 100


def earlier_version(statement: Clause, context: Context) -> ItemVersion | None:
    """Find the item that the statement replaces, if the same operator made it from a source of the same name."""
    output = statement.find("OUTPUT")
    item = context.state.find(ItemName(str(output["Name"]))) if output and output.get("Name") else None
    if not (item and item.derivation and item.derivation.operator == statement.name):
        return None
    source = next(clause for clause in statement.walk() if clause.name == "SOURCE")
    read = {one.name for one in item.derivation.inputs}
    return item if all(one.name in read for one in context.items(source)) else None


def recorded(item: ItemVersion | None, tag: str) -> XmlElement | None:
    """Find the first clause with this tag in the statement that derived an item."""
    if not (item and item.derivation):
        return None
    return next(etree.fromstring(item.derivation.statement, etree.XMLParser(huge_tree=True)).iter(tag), None)


def stays_amounts(statement: Clause, context: Context, name: str, numbers: Collection[str]) -> bool:
    """Tell whether a class of numbers calls for regression. A model that is learned again stays what it was."""
    item = earlier_version(statement, context)
    output, class_param = recorded(item, "OUTPUT"), recorded(item, "CLASS-PARAM")
    if not item or output is None or class_param is None or output.get("Type") or class_param.get("Type"):
        return are_amounts(name, numbers)
    if class_param.get("select", "").removeprefix("@") != name:
        return are_amounts(name, numbers)
    return "REGRESSION" in item.kind or (len(numbers) > _MOST_KEPT_CLASSES and are_amounts(name, numbers))
