"""The statement of `mine classifier` on a task of Aleph or Popper, which has its own examples, modes and settings."""

from collections.abc import Mapping
from typing import Any

from xdmsql.language.prolog import written_symbol
from xdmsql.language.statement import XmlElement
from xdmsql.operators.relational.options import MineRelationalRules
from xdmsql.operators.relational.statements import rules_statement
from xdmsql.operators.shortcuts.draft import Source, add, as_list
from xdmsql.schema.layout import TabularLayout, Task
from xdmsql.schema.names import sql_name, unused

_METHOD = "progol"
_FOR_ALL_METHODS = ("min-cover", "accuracy", "recursion")
_OTHER_EXAMPLES = {"key", "negatives", "class_", "class_item", "class_predicate", "predict"}


def task_of(source: Source, given: Mapping[str, Any]) -> Task | None:
    """Give the source's task, unless the options name other examples."""
    task = source.layout.task if isinstance(source.layout, TabularLayout) else None
    if not (task and task.target) or _OTHER_EXAMPLES & given.keys():
        return None
    return task if as_list(given.get("target", task.target)) == [task.target] else None


def task_statement(source: Source, options: MineRelationalRules, task: Task) -> XmlElement:
    """Write a learner's statement, in which the options that are given replace what the task says."""
    defaults = {"target": task.target, "negatives": task.negatives or None, "mode": task.modes, "method": _METHOD}
    options = MineRelationalRules(**{**defaults, **options.given})
    statement = rules_statement(source, options)
    bias, method = next(statement.iter("BIAS")), next(statement.iter("METHOD"))
    for name, value in task.settings.items():
        clause = bias if name == "max-literals" else method
        if clause is bias or name in _FOR_ALL_METHODS or options.method == _METHOD:
            clause.set(name, clause.get(name, value))
    if task.negatives and options.mode == task.modes != ():
        _add_key(statement, source, task)
    return statement


def _add_key(statement: XmlElement, source: Source, task: Task) -> None:
    """Give the examples their declared types. Types from the data would merge those that share values."""
    assert isinstance(source.layout, TabularLayout)
    name = unused(sql_name(f"{task.target}_example"), {table.name for table in source.layout.tables})
    places = range(1, len(task.types) + 1)
    add(statement, "KEY", relation=name, column=", ".join(f"arg{at}" for at in places), types=", ".join(task.types))
    background = statement.find("BACKGROUND")
    background = add(statement, "BACKGROUND") if background is None else background
    arguments = ", ".join(f"X{at}" for at in places)
    for table in (task.target, task.negatives):
        rule = f"{written_symbol(name)}({arguments}) :- {written_symbol(table)}({arguments})."
        background.text = f"{background.text or ''}\n{rule}"
