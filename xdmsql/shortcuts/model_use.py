"""`classify` and `evaluate`."""

import re
from typing import Any

from lxml import etree

from xdmsql.documents import statement_from
from xdmsql.errors import InputError
from xdmsql.language.statement import Statement, XmlElement
from xdmsql.shortcuts.arguments import written
from xdmsql.shortcuts.clauses import Source, add, default_name, inherit_time_zone
from xdmsql.shortcuts.inheriting import unfiltered, units_like
from xdmsql.shortcuts.rule_use import is_rule_set, rule_evaluation_statement
from xdmsql.shortcuts.unit_ids import id_path, inherited_id
from xdmsql.shortcuts.units import Units


def classification_statement(
    source: Source,
    *,
    model: str,
    unit: str | None = None,
    where: str | None = None,
    id: str | None = None,
    extend: str | None = None,
    name: str | None = None,
) -> Statement:
    statement = _with_model("TEST-CLASSIFICATION", source, model)
    add_units(statement, source, model, unit, where, id)
    if extend:
        add(statement, "EXTEND-WITH-CLASS", Name=extend)
    add(statement, "OUTPUT", Name=name or default_name(source, "classified"))
    return statement_from(statement, None, None)


def evaluation_statement(source: Source, *, model: str, **arguments: Any) -> Statement:
    if is_rule_set(source.other(model)):
        return rule_evaluation_statement(source, model=model, **arguments)
    return written(_score_statement, source, {"model": model, **arguments}, f"'{model}', which is no rule set")


def _score_statement(
    source: Source,
    *,
    model: str,
    unit: str | None = None,
    where: str | None = None,
    class_: str | None = None,
    class_item: str | None = None,
    folds: int | str | None = None,
    seed: int | None = None,
    name: str | None = None,
) -> Statement:
    statement = _with_model("EVALUATE-CLASSIFICATION", source, model)
    # What restricted the training data restricts only a score on that same item.
    learned = source.other(model).derived_by
    same = learned is not None and any(one.get("item") == source.name for one in learned.iter("SOURCE"))
    units = add_units(statement, source, model, unit, where, None, as_learned=same and not (unit or where))
    class_ = class_ or (None if class_item else _respelled_class(source.other(model), units))
    if class_ or class_item:
        add(statement, "CLASS-PARAM", select=class_ and units.field(class_), item=class_item)
    if folds is None and seed is not None:
        raise InputError("--seed has no effect without a number of --folds.")
    if folds is not None:
        is_count = str(folds).strip().isdecimal()
        add(statement, "FOLDS", seed=seed, **{"count": folds} if is_count else {"select": units.field(str(folds))})
    add(statement, "OUTPUT", Name=name or default_name(source.other(model), "score"))
    return statement_from(statement, None, None)


def _with_model(operator: str, source: Source, model: str) -> XmlElement:
    statement = etree.Element(operator)
    add(statement, "SOURCE", item=source.name)
    add(statement, "CLASSIFICATION-MODEL", item=model)
    return statement


def add_units(
    statement: XmlElement,
    source: Source,
    model: str,
    unit: str | None,
    where: str | None,
    id: str | None,
    *,
    as_learned: bool = False,
) -> Units:
    """The source's units that are like those which the model was learned from."""
    learned = source.other(model).derived_by
    own = None if learned is None else next(learned.iter("CLASSIFICATION-UNIT", "TREE-UNIT", "KEY"), None)
    if own is not None and own.tag == "KEY":
        if where or id:
            raise InputError(f"'{model}' is relational, so its units are all rows of its key. Drop --where and --id.")
        if unit:
            add(statement, "KEY", relation=unit)
        return _key_units(source, unit or own.attrib["relation"])
    select = "" if own is None else own.attrib["select"]
    units = units_like(source, unit, unfiltered(select))
    path = select if as_learned else units.restricted(where)
    if not id and own is not None:
        id = inherited_id(units, own.get("id", ""))
    tag = "CLASSIFICATION-UNIT" if own is None else str(own.tag)
    clause = add(statement, tag, select=path, id=id_path(units, id))
    if as_learned and own is not None:
        inherit_time_zone(clause, own)
    return units


def _respelled_class(model: Source, units: Units) -> str | None:
    """The model's class, where these units have it as a child and not an attribute, or in another letter case."""
    learned = model.derived_by
    path = "" if learned is None else next((one.get("select", "") for one in learned.iter("CLASS-PARAM")), "")
    name = path.removeprefix("@").removesuffix("/.")
    return name if re.fullmatch(r"[\w.-]+", name) and units.has(name) and units.field(name) != path else None


def _key_units(source: Source, relation: str) -> Units:
    """A single table goes by its item's name, which is no element."""
    units = Units(source, relation, None, ()) if relation.isidentifier() else None
    return units if units and units.exist else Units(source, "*", None, ())
