"""`mine atomsets`, and `mine tree` and `mine classifier` with --key."""

from collections.abc import Mapping

from lxml import etree

from xdmsql.documents import statement_from
from xdmsql.errors import InputError
from xdmsql.language.statement import Statement, XmlElement, set_text
from xdmsql.schema.layout import TABLE, TabularLayout
from xdmsql.schema.names import xml_name
from xdmsql.shortcuts.clauses import (
    ByClass,
    Fields,
    Source,
    Threshold,
    add,
    add_measures,
    as_list,
    default_name,
)
from xdmsql.shortcuts.measures import add_choice
from xdmsql.shortcuts.tree_method import SWITCH, add_method, tree_settings


def atomsets_statement(
    source: Source,
    *,
    key: str,
    support: Threshold | None = None,
    count: int | None = None,
    confidence: Threshold | None = None,
    lift: Threshold | None = None,
    measure: Fields = (),
    top: int | None = None,
    by: str | None = None,
    significance: Threshold | None = None,
    correction: str | None = None,
    mode: Fields = (),
    background: str | None = None,
    ignore: Fields = (),
    max_literals: int | None = None,
    max_conditions: int | None = None,
    identity: bool = False,
    name: str | None = None,
) -> Statement:
    limits = {"max-literals": max_literals, "max-conditions": max_conditions, "identity": "YES" if identity else None}
    statement = setting_statement("MINE-RELATIONAL-RULE", source, key, background, ignore, mode, limits)
    measures = add_measures(statement, support, count)
    for tag, threshold in (("CONFIDENCE", confidence), ("LIFT", lift)):
        if threshold is not None:
            add(measures, tag, threshold=threshold)
    add_choice(measures, measures=measure, top=top, by=by, significance=significance, correction=correction)
    kind, default = ("RULE-SET", "rules") if len(measures) > 1 else ("ATOMSETS", "atomsets")
    add(statement, "OUTPUT", Type=kind, Name=name or default_name(source, default))
    return statement_from(statement, None, None)


def relational_statement(
    source: Source,
    *,
    key: str | None = None,
    target: Fields = (),
    negatives: str | None = None,
    method: str = "tilde",
    class_: str | None = None,
    class_item: str | None = None,
    class_predicate: str | None = None,
    mode: Fields = (),
    background: str | None = None,
    ignore: Fields = (),
    allow: Fields = (),
    max_literals: int | str | None = None,
    regression: bool | None = None,
    criterion: str | None = None,
    max_depth: int | str | None = None,
    min_leaf: int | str | None = None,
    prune: bool | None = None,
    balance: bool = False,
    class_weight: ByClass = (),
    lookahead: int | str | None = None,
    aggregates: bool | None = None,
    positive: str | None = None,
    min_cover: int | str | None = None,
    accuracy: Threshold | None = None,
    nodes: int | str | None = None,
    recursion: bool | None = None,
    max_conditions: int | str | None = None,
    setting: Fields = (),
    name: str | None = None,
) -> Statement:
    """A `setting` is any other attribute of METHOD, as NAME=VALUE."""
    if [class_, class_item, class_predicate, target or None].count(None) != 3:
        raise InputError("Say what to predict, with one of --class, --class-predicate, --class-item and --target.")
    if negatives and (key or not target):
        raise InputError("--negatives goes with --target, and in place of --key.")
    relation, _ = _relation_and_column(source, key or "".join(as_list(target)[:1]))
    limits = {"max-literals": max_literals, "max-conditions": max_conditions}
    statement = setting_statement(
        "MINE-RELATIONAL-CLASSIFICATION", source, key, background, ignore, mode, limits, target
    )
    path = class_ and _class_path(class_.strip(), relation)
    for wanted in as_list(target):
        add(statement, "TARGET", relation=wanted, negatives=negatives)
    if not target:
        add(statement, "CLASS-PARAM", select=path, item=class_item, predicate=class_predicate)
    for allowed in as_list(allow):
        add(statement, "ALLOW", **dict(zip(("relation", "column"), _relation_and_column(source, allowed), strict=True)))
    settings: dict[str, object] = {
        **tree_settings(criterion, max_depth, min_leaf, prune, balance),
        "lookahead": lookahead,
        "aggregates": SWITCH[aggregates],
        "positive": positive,
        "min-cover": min_cover,
        "accuracy": accuracy,
        "nodes": nodes,
        "recursion": SWITCH[recursion],
    }
    for one, _, value in (text.partition("=") for text in as_list(setting)):
        settings[xml_name(one.strip().lower().replace("_", "-"))] = value
    learner = add_method(statement, method, settings, class_weight)
    kind = {None: None, True: "REGRESSION-TREE", False: "CLASSIFICATION-TREE"}[regression]
    default = default_name(source, "tree" if learner.get("Name") == "TILDE" else "classifier")
    add(statement, "OUTPUT", Type=kind, Name=name or default)
    return statement_from(statement, None, None)


def setting_statement(
    operator: str,
    source: Source,
    key: str | None,
    background: str | None,
    ignore: Fields,
    mode: Fields,
    limits: Mapping[str, object],
    target: Fields = (),
) -> XmlElement:
    """With the clauses that all relational statements have. A bare column to `ignore` is the individuals' own."""
    statement = etree.Element(operator)
    add(statement, "SOURCE", item=source.name)
    relation, column = _relation_and_column(source, key or "".join(as_list(target)[:1]))
    if key is not None:
        add(statement, "KEY", relation=relation, column=column)
    if background:
        set_text(add(statement, "BACKGROUND"), background)
    bias = add(statement, "BIAS", **limits)
    for ignored in as_list(ignore):
        add(
            bias, "IGNORE", column=ignored if "." in ignored or source.layout.kind == TABLE else f"{relation}.{ignored}"
        )
    for text in as_list(mode):
        set_text(add(bias, "MODE"), text)
    return statement


def _relation_and_column(source: Source, text: str) -> tuple[str, str | None]:
    tables = [table.name for table in source.layout.tables] if isinstance(source.layout, TabularLayout) else []
    relation, _, column = text.rpartition(".") if "." in text and text not in tables else (text, "", "")
    return relation, column or None


def _class_path(text: str, relation: str) -> str:
    if text.startswith("@") or "/" in text:
        return text
    table, _, column = text.rpartition(".")
    if table and table.casefold() != relation.casefold():
        raise InputError(
            f"The class {text} is outside the key relation {relation}. Make {table} the --key, or define the class "
            "with --background and --class-predicate."
        )
    return f"@{xml_name(column)}"
