"""`mine tree` and `mine classifier`: choosing the family of learners."""

from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any

from xdmsql.binding.references import summary_of
from xdmsql.errors import InputError, did_you_mean, listed
from xdmsql.language.statement import Statement
from xdmsql.schema.layout import DocumentLayout
from xdmsql.schema.nodes import ELEMENT
from xdmsql.shortcuts.arguments import written
from xdmsql.shortcuts.classification import flat_statement
from xdmsql.shortcuts.clauses import Source
from xdmsql.shortcuts.relational import relational_statement
from xdmsql.shortcuts.subtrees import structural_statement
from xdmsql.shortcuts.trees import is_folder
from xdmsql.shortcuts.units import Units

_FLAT, _STRUCTURAL = ("tree", "cba"), ("xrules", "irc")
_RELATIONAL = ("tilde", "foil", "icl", "progol", "atre")


def tree_statement(source: Source, **arguments: Any) -> Statement:
    if "key" in arguments:
        return _written(relational_statement, source, "tilde", arguments)
    return _written(flat_statement, source, "tree", arguments)


def classifier_statement(source: Source, *, method: str | None = None, **arguments: Any) -> Statement:
    """By default XRules for documents, CBA for flat units, and FOIL with a key."""
    methods = (*_FLAT, *_STRUCTURAL, *_RELATIONAL)
    if method and (method := method.strip().lower()) not in methods:
        raise InputError(f"There is no method {method}, only {listed(methods)}.{did_you_mean(method, methods)}")
    is_relational = "key" in arguments or "target" in arguments
    if method in _RELATIONAL and not is_relational:
        raise InputError(
            f"The method {method} is relational, so name the table of the individuals with --key, or a --target."
        )
    if method in _RELATIONAL or (is_relational and not method):
        return _written(relational_statement, source, method or "foil", arguments)
    flat, structural = (signature(write).parameters.keys() for write in (flat_statement, structural_statement))
    asks_flat, asks_structure = method == "tree" or arguments.keys() - structural, arguments.keys() - flat
    asks_structure = asks_structure if isinstance(source.layout, DocumentLayout) else set()
    if method in _STRUCTURAL or (not asks_flat and (asks_structure or _has_structure(source, arguments))):
        return _written(structural_statement, source, method or "xrules", arguments)
    return _written(flat_statement, source, method or "cba", arguments)


def _has_structure(source: Source, arguments: Mapping[str, Any]) -> bool:
    """Whether the units' children have children."""
    if is_folder(source) or not isinstance(source.layout, DocumentLayout):
        return is_folder(source)
    summary = summary_of(source.layout)
    units = Units(source, arguments.get("unit") or "*", None, ())
    below = units.paths if arguments.get("unit") else summary.children(units.root)
    return bool(summary.children(summary.children(below)) & summary.of_kind(ELEMENT))


def _written(write: Callable[..., Statement], source: Source, method: str, arguments: Mapping[str, Any]) -> Statement:
    return written(write, source, {"method": method, **arguments}, f"the method {method} on these units")
