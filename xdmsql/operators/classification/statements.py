"""The statements that `mine model`, `mine tree`, `mine classifier` and `mine subgroups` write for flat units."""

from xdmsql.compile.units.unit_order import repeating_paths
from xdmsql.errors import InputError
from xdmsql.language.statement import XmlElement
from xdmsql.operators.classification.options import ExampleOptions, MineClassifier, MineModel, MineTree
from xdmsql.operators.classification.subgroup_options import MineSubgroups
from xdmsql.operators.shortcuts.draft import Source, add, add_by_class, as_list, default_name, new_statement
from xdmsql.operators.shortcuts.named_units import Units
from xdmsql.operators.shortcuts.places import placed
from xdmsql.operators.shortcuts.unit_ids import id_path
from xdmsql.operators.units.grammar import VALUE_TYPE
from xdmsql.schema.layout import DocumentLayout
from xdmsql.schema.nodes import ELEMENT, Paths


def model_statement(source: Source, options: MineModel) -> XmlElement:
    """Write a MINE-MODEL."""
    return _learning(source, options, None, None)


def tree_statement(source: Source, options: MineTree) -> XmlElement:
    """Write a MINE-CLASSIFICATION that learns a tree."""
    if options.regression and options.rules:
        raise InputError("A regression tree cannot be stored as rules. Its SQL view has a row for each leaf anyway.")
    kinds = {None: None, True: "REGRESSION-TREE", False: "CLASSIFICATION-TREE"}
    return _learning(source, options, "TREE", "CLASSIFICATION-RULES" if options.rules else kinds[options.regression])


def classifier_statement(source: Source, options: MineClassifier) -> XmlElement:
    """Write a MINE-CLASSIFICATION that learns with CBA, or a tree with its defaults."""
    if options.method == "tree":
        return _learning(source, options, "TREE", None)
    return _learning(source, options, "CBA", "CLASSIFICATION-RULES")


def subgroups_statement(source: Source, options: MineSubgroups) -> XmlElement:
    """Write a MINE-SUBGROUPS."""
    statement, units = _with_units("MINE-SUBGROUPS", source, options)
    add(statement, "OUTPUT", Name=options.name or default_name(source, "subgroups"))
    return placed(statement, options, units)


def _learning(
    source: Source, options: MineModel | MineTree | MineClassifier, method: str | None, kind: str | None
) -> XmlElement:
    statement, units = _with_units("MINE-CLASSIFICATION" if method else "MINE-MODEL", source, options)
    add_by_class(
        add(statement, "METHOD", Name=method), "CLASS-WEIGHT", "weight", options.class_weight, "--class-weight"
    )
    usual_name = default_name(source, "classifier" if kind == "CLASSIFICATION-RULES" else "tree" if method else "model")
    add(statement, "OUTPUT", Type=kind, Name=options.name or usual_name)
    return placed(statement, options, units)


def _with_units(operator: str, source: Source, options: ExampleOptions | MineSubgroups) -> tuple[XmlElement, Units]:
    """Start a statement with its CLASSIFICATION-UNIT."""
    class_, id = options.class_, options.id
    if (class_ is None) == (options.class_item is None):
        raise InputError("Say what to predict: either --class, a name or an XPath, or --class-item, such as clusters.")
    params = [_with_type(text) for text in as_list(options.param)]
    units = _units(source, options.unit, class_, [path for path, _ in params])
    statement = new_statement(operator, source)
    clause = add(statement, "CLASSIFICATION-UNIT", select=units.restricted(options.where), id=id_path(units, id))
    for text, value_type in params:
        add(clause, "PARAM", name=None if units.has(text) else text, select=units.field(text), Type=value_type)
    add(clause, "CLASS-PARAM", select=class_ and units.field(class_), item=options.class_item)
    return statement, units


def _units(source: Source, unit: str | None, class_: str | None, params: list[str]) -> Units:
    """Choose the units: the records that have the class, also where some parameters lie above or below them."""
    units = Units(source, unit, None, [*as_list(class_ or ()), *params])
    if not class_ or not isinstance(source.layout, DocumentLayout):
        return units
    if not units.has(class_):
        by_class = Units(source, unit, None, [class_])
        return by_class if by_class.has(class_) else units
    record = None if unit or params else _record_around(source, source.layout, units)
    return Units(source, record, None, [class_]) if record else units


def _record_around(source: Source, layout: DocumentLayout, holders: Units) -> str | None:
    """Name the record of which the elements with the class are only a part, as a customer's one `info` is.

    That is the nearest element around them that repeats, if it has other values too.
    """
    summary, around = layout.summary, layout.summary.ancestors(holders.paths)
    elements = summary.of_kind(ELEMENT)
    outer = (around & elements) - holders.root

    def has_other_values(paths: Paths) -> bool:
        return bool(summary.attribute_names(paths) or (summary.children(paths) & elements) - around - holders.paths)

    if holders.paths & summary.loose or not has_other_values(outer):
        return None
    with source.runner() as runner:
        repeating = {path for (path,) in runner.fetch(repeating_paths(layout.nodes, outer | holders.paths))}
    record, passed = holders.paths, frozenset[int]()
    while record and record.isdisjoint(repeating):
        record = summary.parents(record) & outer - passed
        passed |= record
    names = {summary.paths[path].name for path in record}
    return names.pop() if len(names) == 1 and has_other_values(passed) else None


def _with_type(text: str) -> tuple[str, str | None]:
    path, _, kind = text.rpartition(":")
    has_type = kind.strip().upper() in VALUE_TYPE.choices and path.strip(":") == path != ""
    return (path, kind.strip().title()) if has_type else (text, None)
