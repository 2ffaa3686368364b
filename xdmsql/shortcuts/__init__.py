"""The everyday statements, written from keyword arguments."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from xdmsql.errors import InputError, listed
from xdmsql.language.statement import Statement
from xdmsql.shortcuts.arguments import written
from xdmsql.shortcuts.clauses import Source
from xdmsql.shortcuts.units import separate_fields

# By name, so that a command imports only its own.
_STATEMENTS = {
    "rules": "association:rules_statement",
    "itemsets": "association:itemsets_statement",
    "recommend": "rule_use:recommendation_statement",
    "compare": "rule_use:comparison_statement",
    "query": "rule_use:query_statement",
    "tree": "learners:tree_statement",
    "classifier": "learners:classifier_statement",
    "classify": "model_use:classification_statement",
    "evaluate": "model_use:evaluation_statement",
    "atomsets": "relational:atomsets_statement",
    "clauses": "clause_discovery:clauses_statement",
    "subtrees": "subtrees:subtrees_statement",
    "similarity": "clustering:similarity_statement",
    "clusters": "clustering:clusters_statement",
    "assign": "clustering:assignment_statement",
    "select": "selection:selection_statement",
}
_LISTS_OF_FIELDS = ("item", "body", "head", "param", "ignore")


def statement_for(kind: str, source: Source, arguments: Mapping[str, Any]) -> Statement:
    """An argument that is None counts as not given."""
    if kind not in _STATEMENTS:
        raise InputError(f"There is no shortcut {kind}, only {listed(_STATEMENTS, 20)}.")
    write = resolve_name(f"{__name__}.{_STATEMENTS[kind]}")
    given = {name: value for name, value in arguments.items() if value is not None}
    given |= {name: separate_fields(source, given[name]) for name in _LISTS_OF_FIELDS if name in given}
    return written(write, source, given, kind)
