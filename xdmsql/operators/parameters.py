"""A CLASSIFICATION-UNIT as typed parameters to learn from."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from xdmsql.compile import parameter_checks as checks
from xdmsql.compile import parameters as steps
from xdmsql.compile.fields import Field, is_plain, is_read_by, key_path, simple_paths
from xdmsql.compile.parameters import BOOLEAN, INTEGER, STRING, UnitRows
from xdmsql.compile.selection import Selection
from xdmsql.compile.tree_units import folder_names
from xdmsql.errors import InputError, listed
from xdmsql.language.statement import Clause
from xdmsql.language.xpath import XPath
from xdmsql.learn.amounts import KEY_NAME
from xdmsql.operators.protocol import Context
from xdmsql.operators.unit_fields import UnitFields, check_types, named_params, unit_fields
from xdmsql.operators.units import FORMER_ID
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Sql

_FIRST_UNITS = 1000  # that are enough to tell an identifier
_SERIAL_NAME = re.compile(r"(^|[\W_])(?i:no|nr|num|number)[\W_]?$|[a-z](No|Nr|Number)$")


@contextmanager
def read_units(
    statement: Clause,
    context: Context,
    *,
    labelled: bool = True,
    fold: XPath | None = None,
    identified: bool = True,
    class_type: str | None = None,
) -> Iterator[UnitRows]:
    """The query may be run only within the block. Unless `identified`, live rows are not sorted to be numbered."""
    unit = statement.one("CLASSIFICATION-UNIT")
    params, class_param = named_params(unit), unit.find("CLASS-PARAM")
    class_paths = [class_param["select"]] if class_param and not class_param.get("item") else []
    ignored = [one["select"] for one in unit.all("IGNORE")]
    keys: list[str] = []

    def choose(selection: Selection) -> dict[str, XPath]:
        for path in ignored:
            selection.value(path)  # refuses a name that the source lacks
        simple = simple_paths(selection)
        unseen = [*class_paths, *ignored, *filter(None, [fold])]
        if params:
            return _given(params, list(simple.values()), class_paths, unseen)
        ids = filter(None, (unit.get("id"), unit.get(FORMER_ID), key_path(selection)))
        names = [*ids, *selection.key_columns(), *folder_names(selection)]
        keys[:] = (name for name, path in simple.items() if is_read_by(path, names) and not is_read_by(path, unseen))
        return {name: path for name, path in simple.items() if not is_read_by(path, [*unseen, *names])}

    with unit_fields(statement, context, choose, labelled=labelled, fold=fold, identified=identified) as found:
        if any(one.type is None for one in (*found.fields, found.label) if one):
            table = context.runner.run(steps.stored_fields(found.rows), share=not found.is_live)
            found = replace(found, rows=steps.all_rows(table))
        declared = {name: param["Type"] for name, param in params.items() if param.get("Type")}
        wanted = [(one, declared.get(one.name)) for one in _single_valued(context, found, params, unit)]
        if found.label and class_param:
            wanted.append((found.label, class_type or class_param.get("Type")))
        advice = "Mend the value, or choose another type."
        check_types(context, found.rows, [(one, kind) for one, kind in wanted if kind], advice, unit.place)
        typed = _with_types(context.runner, found.rows, wanted)
        label = typed.pop() if found.label else None
        if label and label[1] == BOOLEAN and not wanted[-1][1]:
            label = (label[0], STRING)  # a class keeps its spelling
        if not params:
            keys += _identifiers(context.runner, found, typed)
            typed = [(one, kind) for one, kind in typed if one.name not in keys]
        if keys:
            context.note(f"Left out as identifiers: {listed(keys, 30)}. To use one, name the parameters.")
        if not typed:
            cause = f", only the identifiers {listed(keys)}" if keys else ""
            raise InputError(
                f"The units have no usable parameter{cause}, or the source is empty. Name some with PARAM or --param.",
                unit.place,
            )
        pairs = [(one, steps.parameter_of(one, kind, n)) for n, (one, kind) in enumerate(typed)]
        query = steps.typed_query(found.rows, pairs, label, found.fold)
        parameters = tuple(parameter for _, parameter in pairs)
        units = UnitRows(query, parameters, found.unit_type, has_ids=found.has_ids, may_repeat=found.may_repeat)
        yield replace(units, class_name=label[0].name, class_type=label[1]) if label else units


def kept(units: UnitRows, runner: Runner) -> UnitRows:
    """In a work table, which outlasts the block and which any connection can read."""
    return units.over(runner.run(units.copy(), share=True))


def _given(
    params: Mapping[str, Clause], simple: Sequence[XPath], classes: Sequence[XPath], unseen: Sequence[XPath]
) -> dict[str, XPath]:
    def is_among(path: XPath, others: Sequence[XPath]) -> bool:
        return path in others or (
            is_plain(path)
            and any(is_read_by(one, [path]) and is_read_by(one, filter(is_plain, others)) for one in simple)
        )

    for name, param in params.items():
        if is_among(param["select"], classes):
            raise InputError(f"{name} is the class, so it cannot also be a parameter. Remove the PARAM.", param.place)
    return {name: param["select"] for name, param in params.items() if not is_among(param["select"], unseen)}


def _single_valued(context: Context, found: UnitFields, params: Mapping[str, Clause], unit: Clause) -> list[Field]:
    unsure = [one for one in (*found.fields, found.label) if one and one.occurrences]
    answers = context.runner.fetch(checks.repeating(found.rows, unsure))[0] if unsure else ()
    repeated = [one for one, repeats in zip(unsure, answers, strict=True) if repeats]
    for one in repeated:
        if params or one is found.label:
            raise InputError(
                f"{one.name} has several values in one unit. Pick one with [1], or use count() or sum().",
                (params.get(one.name) or unit).place,
            )
    if repeated:
        context.note(f"Left out, since a unit may have several: {listed(one.name for one in repeated)}.")
    return [one for one in found.fields if one not in repeated]


def _with_types(runner: Runner, rows: Sql, wanted: Sequence[tuple[Field, str | None]]) -> list[tuple[Field, str]]:
    types = {one: kind or steps.column_type(one) for one, kind in wanted}
    if unknown := [one for one, kind in types.items() if not kind]:
        for one, (is_there, *fits) in zip(unknown, runner.fetch(checks.likely_types(rows, unknown))[0], strict=True):
            types[one] = next((kind for kind, fit in zip(steps.LIKELY, fits, strict=True) if is_there and fit), None)
    return [(one, types[one] or STRING) for one, _ in wanted]


def _identifiers(runner: Runner, units: UnitFields, typed: Sequence[tuple[Field, str]]) -> list[str]:
    """Values that name a unit and say nothing of others: nearly unique texts, keys by their name, and row numbers."""
    suspects = [(one, kind) for one, kind in typed if kind in (STRING, INTEGER)]
    if not suspects:
        return []
    rows, by_lot = units.rows, units.is_live
    (counts,) = runner.fetch(checks.variety(rows, [one for one, _ in suspects], _FIRST_UNITS, by_lot=by_lot))
    found, unique = set(), []
    for (one, kind), (values, different) in zip(suspects, counts, strict=True):
        named = KEY_NAME.search(one.name) and (different > values / 2 or different > 100)
        is_serial = _SERIAL_NAME.search(one.name) and different == values >= 20
        if named or is_serial or (kind == STRING and different >= max(0.9 * values, 6)):
            found.add(one)
        elif kind == INTEGER and different == values >= 20:
            unique.append(one)
    if unique and len(typed) > len(found) + len(unique):
        answers = runner.fetch(checks.consecutive(rows, unique, 10 * _FIRST_UNITS, by_lot=by_lot))[0]
        found |= {one for one, counts_rows in zip(unique, answers, strict=True) if counts_rows}
    return [one.name for one, _ in typed if one in found]
