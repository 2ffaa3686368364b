"""`mine tree` and `mine classifier` on flat units."""

from lxml import etree

from xdmsql.documents import statement_from
from xdmsql.errors import InputError
from xdmsql.language.statement import Statement
from xdmsql.schema.layout import DocumentLayout
from xdmsql.shortcuts.clauses import ByClass, Fields, Source, Threshold, add, as_list, default_name
from xdmsql.shortcuts.tree_method import SWITCH, add_method, tree_settings
from xdmsql.shortcuts.unit_ids import id_path
from xdmsql.shortcuts.units import Units

_TYPES = ("integer", "real", "string", "boolean", "date")


def flat_statement(
    source: Source,
    *,
    class_: str | None = None,
    class_item: str | None = None,
    unit: str | None = None,
    where: str | None = None,
    id: str | None = None,
    param: Fields = (),
    ignore: Fields = (),
    method: str = "tree",
    regression: bool | None = None,
    rules: bool = False,
    criterion: str | None = None,
    max_depth: int | str | None = None,
    min_leaf: int | str | None = None,
    prune: bool | None = None,
    balance: bool = False,
    class_weight: ByClass = (),
    bins: int | str | None = None,
    support: Threshold | None = None,
    count: int | str | None = None,
    per_class: bool | None = None,
    confidence: Threshold | None = None,
    max_conditions: int | str | None = None,
    name: str | None = None,
) -> Statement:
    """A `param` may end in its type, as in zip:string. A `class_weight` is CLASS=NUMBER."""
    if (class_ is None) == (class_item is None):
        raise InputError("Say what to predict: either --class, a name or an XPath, or --class-item, such as clusters.")
    if regression and rules:
        raise InputError("A regression tree cannot be stored as rules. Its SQL view has a row for each leaf anyway.")
    params = [_with_type(text) for text in as_list(param)]
    units = _units(source, unit, class_, [path for path, _ in params])
    statement = etree.Element("MINE-CLASSIFICATION")
    add(statement, "SOURCE", item=source.name)
    clause = add(statement, "CLASSIFICATION-UNIT", select=units.restricted(where), id=id_path(units, id))
    for text, kind in params:
        path = units.field(text)
        add(clause, "PARAM", name=None if units.has(text) else text, select=path, Type=kind)
    for text in as_list(ignore):
        add(clause, "IGNORE", select=units.field(text))
    add(clause, "CLASS-PARAM", select=class_ and units.field(class_), item=class_item)
    settings = {
        **tree_settings(criterion, max_depth, min_leaf, prune, balance),
        "bins": bins,
        "support": support,
        "count": count,
        "per-class": SWITCH[per_class],
        "confidence": confidence,
        "max-conditions": max_conditions,
    }
    learner = add_method(statement, method, settings, class_weight)
    rules = rules or learner.get("Name") != "TREE"
    kinds = {True: "REGRESSION-TREE", False: "CLASSIFICATION-RULES" if rules else "CLASSIFICATION-TREE"}
    kind = None if regression is None and not rules else kinds[bool(regression)]
    add(statement, "OUTPUT", Type=kind, Name=name or default_name(source, "classifier" if rules else "tree"))
    return statement_from(statement, None, None)


def _units(source: Source, unit: str | None, class_: str | None, params: list[str]) -> Units:
    """Where some parameters lie above or below the elements that have the class, those are still the units."""
    units = Units(source, unit, None, [*as_list(class_ or ()), *params])
    if not class_ or units.has(class_) or not isinstance(source.layout, DocumentLayout):
        return units
    by_class = Units(source, unit, None, [class_])
    return by_class if by_class.has(class_) else units


def _with_type(text: str) -> tuple[str, str | None]:
    path, _, kind = text.rpartition(":")
    return (
        (path, kind.strip().title())
        if kind.strip().lower() in _TYPES and path.strip(":") == path != ""
        else (text, None)
    )
