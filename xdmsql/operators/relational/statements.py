"""The statements of `mine atomsets` and `mine clauses`, and of `mine tree` and `mine classifier` with --key."""

from collections.abc import Sequence

from xdmsql.errors import InputError
from xdmsql.language.statement import XmlElement, set_attribute, set_text
from xdmsql.operators.relational.options import (
    BiasOptions,
    ExampleOptions,
    MineAtomsets,
    MineClauses,
    MineRelationalRules,
    MineRelationalTree,
)
from xdmsql.operators.shortcuts.draft import Source, add, add_by_class, as_list, default_name, new_statement
from xdmsql.operators.shortcuts.measures_clause import add_rule_choice, add_support
from xdmsql.operators.shortcuts.places import placed
from xdmsql.results.wording import in_a_row
from xdmsql.schema.layout import TABLE, TabularLayout
from xdmsql.schema.names import xml_name


def atomsets_statement(source: Source, options: MineAtomsets, *, as_rules: bool = False) -> XmlElement:
    """Write a MINE-RELATIONAL-RULE, which gives findings without a support, and rules with any measure beside it."""
    statement = _setting("MINE-RELATIONAL-RULE", source, options, options.key)
    has_support = options.support is not None or options.count is not None
    measures = add_support(statement, options.support, options.count) if has_support else add(statement, "MEASURES")
    add_rule_choice(measures, options)
    placed(statement, options)
    kind, result = ("RULE-SET", "rules") if as_rules or len(measures) > 1 else ("ATOMSETS", "atomsets")
    kind, result = (kind, result) if has_support else ("FINDINGS", "findings")
    add(statement, "OUTPUT", Type=kind, Name=options.name or default_name(source, result))
    return statement


def clauses_statement(source: Source, options: MineClauses) -> XmlElement:
    """Write a MINE-CLAUSES."""
    statement = _setting("MINE-CLAUSES", source, options, options.key)
    add(statement, "HEAD")
    add_support(statement, options.support if options.count is None else options.given.get("support"), options.count)
    add(statement, "OUTPUT", Type="CLAUSES", Name=options.name or default_name(source, "clauses"))
    return placed(statement, options)


def tree_statement(source: Source, options: MineRelationalTree) -> XmlElement:
    """Write a MINE-RELATIONAL-CLASSIFICATION with TILDE."""
    statement = _learning(source, options, "tilde", [])
    kind = {None: None, True: "REGRESSION-TREE", False: "CLASSIFICATION-TREE"}[options.regression]
    add(statement, "OUTPUT", Type=kind, Name=options.name or default_name(source, "tree"))
    return placed(statement, options)


def rules_statement(source: Source, options: MineRelationalRules) -> XmlElement:
    """Write a MINE-RELATIONAL-CLASSIFICATION with a rule learner, by default FOIL."""
    method, targets = options.method or "foil", as_list(options.target)
    if options.key is None and not targets:
        raise InputError(
            f"The method {method} is relational, so name the table of the individuals with --key, or a --target."
        )
    statement = _learning(source, options, method, targets)
    if options.negatives and (options.key or not targets):
        raise InputError("--negatives goes with --target, and in place of --key.")
    for target in targets:
        add(statement, "TARGET", relation=target, negatives=options.negatives)
    add(statement, "OUTPUT", Name=options.name or default_name(source, "tree" if method == "tilde" else "classifier"))
    placed(statement, options)
    for name, _, value in (text.partition("=") for text in as_list(options.setting)):
        set_attribute(next(statement.iter("METHOD")), xml_name(name.strip().lower().replace("_", "-")), value)
    return statement


def example_statement(
    operator: str, source: Source, options: ExampleOptions, *, needs_class: bool = True, targets: Sequence[str] = ()
) -> XmlElement:
    """Start a statement with its setting, its class, what it is allowed to use, and its tables' times."""
    classes = [options.class_, options.class_item, options.class_predicate, options.predict, targets or None]
    if (given := len(classes) - classes.count(None)) > 1 or (needs_class and not given):
        ways = ["--class", "--predict", "--class-predicate", "--class-item"]
        if "target" in options.declared:
            ways.append("--target")
        raise InputError(f"Say what to predict, with one of {in_a_row(ways)}.")
    individuals = options.key or "".join(targets[:1])
    statement = _setting(operator, source, options, individuals, is_key=options.key is not None)
    own = _relation_and_column(source, individuals)[0]
    if given and not targets:
        path = options.class_ and _class_path(options.class_.strip(), own)
        sources = {"item": options.class_item, "predicate": options.class_predicate, "predict": options.predict}
        add(statement, "CLASS-PARAM", select=path, **sources)
    for relation, column in (_relation_and_column(source, allowed) for allowed in as_list(options.allow)):
        add(statement, "ALLOW", relation=relation, column=column)
    if options.time:
        times = add(statement, "TIMES")
        for time in as_list(options.time):
            is_bare = "." not in time and source.layout.kind == TABLE
            relation, column = (own, time) if is_bare else _relation_and_column(source, time)
            add(times, "TIME", relation=relation, column=column)
    return statement


def _learning(
    source: Source, options: MineRelationalTree | MineRelationalRules, method: str, targets: list[str]
) -> XmlElement:
    """Start a learner's statement with its examples and its METHOD."""
    statement = example_statement("MINE-RELATIONAL-CLASSIFICATION", source, options, targets=targets)
    learner = add(statement, "METHOD", Name=method.upper())
    add_by_class(learner, "CLASS-WEIGHT", "weight", options.class_weight, "--class-weight")
    return statement


def _setting(
    operator: str, source: Source, options: BiasOptions, individuals: str, *, is_key: bool = True
) -> XmlElement:
    """Start a statement with its KEY and BIAS. A bare column to ignore is the individuals' own."""
    statement = new_statement(operator, source)
    relation, column = _relation_and_column(source, individuals)
    if is_key:
        add(statement, "KEY", relation=relation, column=column)
    if isinstance(source.layout, TabularLayout) and source.layout.task and source.layout.task.background:
        set_text(add(statement, "BACKGROUND"), source.layout.task.background)
    bias = add(statement, "BIAS")
    for ignored in as_list(options.ignore):
        is_whole = "." in ignored or source.layout.kind == TABLE
        add(bias, "IGNORE", column=ignored if is_whole else f"{relation}.{ignored}")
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
