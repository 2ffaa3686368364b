"""The model that a statement names, and the data as that model sees it."""

from dataclasses import dataclass, replace

from xdmsql.errors import InputError, located
from xdmsql.language.grammar import SOURCE, Attribute, Element
from xdmsql.language.statement import Clause
from xdmsql.language.values import keyword
from xdmsql.operators.evaluation.options import Evaluate
from xdmsql.operators.models import APPLIED_MOMENT, Model, ModelKind, stored_model
from xdmsql.operators.protocol import Context
from xdmsql.operators.units.grammar import CLASS_PARAM, CLASSIFICATION_UNIT, KEY, TREE_UNIT, merged_unit

_UNITS = (CLASSIFICATION_UNIT, TREE_UNIT, KEY)
_MODEL_TYPE = keyword("CLASSIFICATION-TREE", "CLASSIFICATION-RULES", "REGRESSION-TREE")

MODEL_AND_DATA = (
    SOURCE,
    Element(
        "CLASSIFICATION-MODEL",
        "A model of any kind. What the clauses below do not say comes from its derivation.",
        (Attribute("Type", _MODEL_TYPE), *SOURCE.attributes),
        one_of=SOURCE.one_of,
    ),
    *(replace(unit, optional=True) for unit in _UNITS),
    CLASS_PARAM,
    Element(
        "MOMENT",
        "For a model that was learned at moments: when the units are seen, and what today is.",
        Evaluate.grammar_attributes("MOMENT"),
        optional=True,
    ),
)


@dataclass(frozen=True)
class Applied:
    name: str
    kind: ModelKind
    model: Model
    statement: Clause  # see `Data.statement`
    is_derived: bool


def named_model(statement: Clause, context: Context) -> tuple[str, ModelKind, Model]:
    named = statement.one("CLASSIFICATION-MODEL")
    item = context.whole_item(named)
    with located(named.place):
        kind, model = stored_model(context.runner, item.name, item.layout)
    if named.get("Type", kind.root) != kind.root and kind.root in _MODEL_TYPE.choices:
        raise InputError(f"'{item.name}' is a {kind.root}, and no {named['Type']}. Change or drop Type.", named.place)
    return item.name, kind, model


def applied(statement: Clause, context: Context, *, labelled: bool) -> Applied:
    """Read the model that a statement names, and complete the statement from the model's derivation."""
    name, kind, model = named_model(statement, context)
    units = [clause for unit in _UNITS for clause in statement.all(unit.name)]
    classes = [clause for clause in statement.walk() if clause.name == "CLASS-PARAM"]
    if len(units) > 1 or len(classes) > 1:
        raise InputError("Give one unit and one CLASS-PARAM at most.", (units if len(units) > 1 else classes)[1].place)
    moment = statement.find("MOMENT") or Clause("MOMENT", {}, (), statement.place)
    if {**moment.values} not in ({}, {"at": "now"}) and not model.is_timed:
        raise InputError(
            f"'{name}' was learned without moments, so it sees its data as it stands. To apply it at another time, "
            "learn it with --at, --predict or a --class-item that has times.",
            moment.place,
        )

    def is_inherited(clause: Clause) -> bool:
        if clause.name == "CLASS-PARAM":
            return not classes and (labelled or "item" not in clause.values)
        return clause.name not in ("SOURCE", "OUTPUT")

    derivation = context.derivation(statement.one("CLASSIFICATION-MODEL"), is_inherited)
    inherited = derivation or Clause(statement.name, {}, (), statement.place)
    own = next((clause for unit in _UNITS for clause in inherited.all(unit.name)), None)
    if not (unit := merged_unit(units[0], own, name) if units else own):
        raise InputError(f"'{name}' has no derivation that says what its units are. Give a unit, or --unit.")
    # A key has its class beside it, and other units have it within.
    unit = replace(unit, children=tuple(child for child in unit.children if child not in classes))
    if unit.name != "KEY":
        unit, classes = replace(unit, children=(*unit.children, *classes)), []
    rest = (clause for clause in inherited.children if clause is not own)
    when = [replace(moment, name=APPLIED_MOMENT)] if model.is_timed else []
    merged = replace(inherited, children=(statement.one("SOURCE"), unit, *classes, *rest, *when), place=statement.place)
    return Applied(name, kind, model, merged, derivation is not None)
