"""The statements that `classify` and `evaluate` write."""

import re

from xdmsql.errors import InputError
from xdmsql.language.statement import XmlElement
from xdmsql.operators.evaluation.options import Classify, Evaluate
from xdmsql.operators.shortcuts.draft import Source, add, default_name, new_statement
from xdmsql.operators.shortcuts.inherited_units import add_units
from xdmsql.operators.shortcuts.named_units import Units
from xdmsql.operators.shortcuts.places import placed


def classification_statement(source: Source, options: Classify) -> XmlElement:
    """Write a TEST-CLASSIFICATION."""
    statement = new_statement("TEST-CLASSIFICATION", source)
    units = add_units(statement, source, str(options.model), options.unit, options.where, options.id)
    if options.class_item:
        add(statement, "CLASS-PARAM", item=options.class_item)
    add(statement, "OUTPUT", Name=options.name or default_name(source, "classified"))
    return placed(statement, options, units)


def evaluation_statement(source: Source, options: Evaluate) -> XmlElement:
    """Write an EVALUATE-CLASSIFICATION."""
    statement, model = new_statement("EVALUATE-CLASSIFICATION", source), source.other(str(options.model))
    unit, where, folds = options.unit, options.where, options.folds
    # What restricted the training data restricts only a score on that same item.
    learned = model.derived_by
    same = learned is not None and any(one.get("item") == source.name for one in learned.iter("SOURCE"))
    units = add_units(statement, source, model.name, unit, where, None, as_learned=same and not (unit or where))
    class_ = options.class_ or (None if options.class_item else _respelled_class(model, units))
    if class_ or options.class_item:
        add(statement, "CLASS-PARAM", select=class_ and units.field(class_), item=options.class_item)
    if folds is None and "seed" in options.given:
        raise InputError("--seed has no effect without a number of --folds.")
    if folds is not None:
        is_count = str(folds).strip().isdecimal()
        add(statement, "FOLDS", **{"count": folds} if is_count else {"select": units.field(str(folds))})
    add(statement, "OUTPUT", Name=options.name or default_name(model, "score"))
    return placed(statement, options, units)


def _respelled_class(model: Source, units: Units) -> str | None:
    """Name the model's class, if these units have it as a child and not an attribute, or in another case."""
    learned = model.derived_by
    path = "" if learned is None else next((one.get("select", "") for one in learned.iter("CLASS-PARAM")), "")
    name = path.removeprefix("@").removesuffix("/.")
    return name if re.fullmatch(r"[\w.-]+", name) and units.has(name) and units.field(name) != path else None
