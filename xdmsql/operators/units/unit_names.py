"""Giving a statement's units the key that names them in its result."""

from collections.abc import Collection
from dataclasses import replace

from xdmsql.compile.units.unit_keys import BY_POSITION, POSITION, key_text, parsed_key
from xdmsql.errors import InputError
from xdmsql.language.statement import Clause, written
from xdmsql.operators.protocol import Context
from xdmsql.operators.units.grammar import UNIT_NAME
from xdmsql.operators.units.key_search import KeySearch
from xdmsql.operators.units.last_version import earlier_version, recorded
from xdmsql.steps import Relation


def unit_clause(statement: Clause) -> Clause | None:
    return statement.find("CLASSIFICATION-UNIT") or statement.find("TREE-UNIT")


def with_name(statement: Clause, path: str) -> Clause:
    """Return the statement with a UNIT-NAME that selects this path."""
    others = (child for child in statement.children if child.name != UNIT_NAME.name)
    return replace(statement, children=(*others, Clause(UNIT_NAME.name, {"select": parsed_key(path)}, (), None)))


def named_units(
    data: Clause,
    context: Context,
    *,
    writing: Clause | None = None,
    explaining: Clause | None = None,
    tested: Collection[str] = (),
    checking: bool = True,
) -> Clause:
    """Give a statement a UNIT-NAME, where its units have no name of their own.

    `writing` is the statement whose result will hold the names. It records the choice, and its next run keeps to it.
    `explaining` is the derivation of a result that holds them already.
    `tested` are the names of values that a model takes for traits, and that therefore identify nothing.
    Without `checking`, the caller is to `check_given_name`.
    """
    if not (unit := unit_clause(data)):
        return data
    if given := unit.get("id"):
        if given == BY_POSITION or (writing and checking):
            KeySearch(data.one("SOURCE"), unit, context, "--id").check(given)
        return data
    found = _chosen(KeySearch(data.one("SOURCE"), unit, context, "--id", tested), context, writing, explaining)
    return with_name(data, found) if found else data


def check_given_name(data: Clause, context: Context, copy: tuple[Relation, str] | None = None) -> None:
    """Refuse an `id` that is no key: see `KeySearch.check`."""
    if (unit := unit_clause(data)) and (given := unit.get("id")) and given != BY_POSITION:
        KeySearch(data.one("SOURCE"), unit, context, "--id").check(given, copy)


def named_groups(
    section: Clause, context: Context, *, writing: Clause | None = None, explaining: Clause | None = None
) -> Clause:
    """Give a GROUPING in which each element is a group its key as the common value. See `named_units`."""
    grouping = section.one("GROUPING")
    if grouping.get("common-value"):
        return section
    found = _chosen(KeySearch(section.one("SOURCE"), grouping, context, "--group"), context, writing, explaining)
    if not found or found == POSITION:
        return section
    keyed = replace(grouping, values={**grouping.values, "common-value": parsed_key(found)})
    return replace(section, children=tuple(keyed if child is grouping else child for child in section.children))


def _chosen(search: KeySearch, context: Context, writing: Clause | None, explaining: Clause | None) -> str | None:
    """Choose the key, and record it in a statement that is being written. None leaves the units their own name."""
    if search.outline.own_name:
        return None
    if not (statement := writing or explaining):
        return search.found()
    stated = statement.find(UNIT_NAME.name)
    usual = key_text(stated["select"]) if stated else None
    if stated and not usual:
        raise InputError("UNIT-NAME takes an attribute or a child. For another expression, use id.", stated.place)
    if explaining:
        if search.is_live and usual in (None, POSITION):
            raise InputError("This result names live rows by their position, which may have changed. Refresh it.")
        return usual
    if not usual and (before := recorded(earlier_version(statement, context), UNIT_NAME.name)) is not None:
        usual = before.get("select")
    found = search.found(usual)
    context.complete_statement(written(UNIT_NAME.name, {"select": found}))
    if note := search.note(found):
        context.note(note)
    return found
