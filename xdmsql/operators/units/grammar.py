"""The clauses that say what the units of a model are. Every statement that applies a model takes each of them."""

from dataclasses import replace

from xdmsql.errors import InputError
from xdmsql.language.grammar import Attribute, Element
from xdmsql.language.statement import Clause
from xdmsql.language.values import ITEM, TEXT, XPATH, YES_OR_NO, keyword

VALUE_TYPE = keyword("INTEGER", "REAL", "STRING", "BOOLEAN", "DATE")

FORMER_ID = "former-id"  # of a merged unit: the `id` that the model was learned with

_SELECT = Attribute("select", XPATH, required=True)
_ID = Attribute("id", XPATH)

CLASS_PARAM = Element(
    "CLASS-PARAM",
    "The class: a path from the unit, a result that is joined by `unit`, or in relational mining an atom.",
    (
        Attribute("name", TEXT),
        Attribute("select", XPATH),
        Attribute("item", ITEM),
        Attribute("predicate", TEXT),
        Attribute("Type", VALUE_TYPE),
    ),
    optional=True,
    one_of=("select", "item", "predicate"),
)
PARAM = Element(
    "PARAM",
    "One value of each unit. With none, every attribute and simple child is one, except identifiers.",
    (Attribute("name", TEXT), _SELECT, Attribute("Type", VALUE_TYPE)),
    optional=True,
    repeats=True,
)
IGNORED_PARAM = Element("IGNORE", "A value that is no parameter.", (_SELECT,), optional=True, repeats=True)
CLASSIFICATION_UNIT = Element(
    "CLASSIFICATION-UNIT",
    "The elements to classify, and what names each in a result.",
    (_SELECT, _ID),
    (PARAM, IGNORED_PARAM, CLASS_PARAM),
)
TREE_UNIT = Element(
    "TREE-UNIT",
    "The elements that are the trees, what names each in a result, and which nodes count.",
    (_SELECT, _ID, *(Attribute(name, YES_OR_NO) for name in ("include-root", "attributes", "values"))),
    (CLASS_PARAM,),
)
UNIT_NAME = Element(
    "UNIT-NAME",
    "What names the units where they have no id. The operator writes the key that it found here.",
    (_SELECT,),
    optional=True,
)
KEY = Element(
    "KEY",
    "The relation of the individuals. They go by its primary key, or by column, or else by its first column.",
    (Attribute("relation", TEXT, required=True), Attribute("column", TEXT), Attribute("variable", TEXT)),
)


def merged_unit(given: Clause, own: Clause | None, model: str) -> Clause:
    """Complete the unit clause of a statement that applies a model with what the model's `own` says."""
    if own is None:
        return given
    if own.name != given.name:
        raise InputError(f"'{model}' takes a {own.name}, and not a {given.name}.", given.place)
    renewed = {(child.name, child.get("name")) for child in given.children}
    kept = (child for child in own.children if (child.name, child.get("name")) not in renewed)
    # What names the units belongs to the data, and not to the model. But what the model never saw stays hidden.
    values = {FORMER_ID if name == "id" else name: value for name, value in own.values.items()}
    return replace(given, values=values | dict(given.values), children=(*given.children, *kept))
