"""A CLASSIFICATION-UNIT as typed parameters to learn from."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import compress

from xdmsql.compile.private_values import private_fields, private_note
from xdmsql.compile.selection import Selection
from xdmsql.compile.units import parameter_checks as checks
from xdmsql.compile.units import typed_parameters as steps
from xdmsql.compile.units.fields import Field, all_paths, is_plain, is_read_by, simple_paths
from xdmsql.compile.units.tree_units import folder_names
from xdmsql.compile.units.typed_parameters import BOOLEAN, INTEGER, REAL, STRING, UnitRows
from xdmsql.compile.units.unit_order import key_path
from xdmsql.errors import InputError, listed
from xdmsql.language.statement import Clause
from xdmsql.language.xpath import XPath
from xdmsql.operators.protocol import Context
from xdmsql.operators.units.grammar import FORMER_ID
from xdmsql.operators.units.identifiers import identifiers
from xdmsql.operators.units.unit_fields import (
    MAX_PARAMETERS,
    MAX_SCREENED,
    UnitFields,
    check_types,
    field_batches,
    named_params,
)
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Sql, sql


@dataclass
class _LeftOut:
    """The names of the fields that are no parameters, by the reason."""

    repeated: list[str] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)
    private: list[str] = field(default_factory=list)

    def notes(self) -> Iterator[str]:
        if self.repeated:
            yield f"Left out, since a unit may have several: {listed(self.repeated, 30)}."
        if self.keys:
            yield f"Left out as identifiers: {listed(self.keys, 30)}. To use one, name the parameters."
        if self.private:
            yield private_note(self.private)


@contextmanager
def read_units(
    statement: Clause,
    context: Context,
    *,
    labelled: bool = True,
    fold: XPath | None = None,
    identified: bool = True,
    class_type: str | None = None,
    to_learn: bool = False,
) -> Iterator[UnitRows]:
    """Read the units as a query that may be run only within the block.

    Unless `identified`, live rows are not sorted to be numbered. If they are `to_learn` from, numbers keep all their
    digits, and very many parameters come in batches.
    """
    unit = statement.one("CLASSIFICATION-UNIT")
    class_param, left_out = unit.find("CLASS-PARAM"), _LeftOut()
    params, runner = named_params(unit), context.runner

    def choose(selection: Selection) -> dict[str, XPath]:
        class_paths = [class_param["select"]] if class_param and not class_param.get("item") else []
        ignored = [one["select"] for one in unit.all("IGNORE")]
        for path in ignored:
            selection.value(path)  # refuses a name that the source lacks
        unseen = [*class_paths, *ignored, *filter(None, [fold])]
        if params:
            return _named_paths(params, list(simple_paths(selection).values()), class_paths, unseen)
        paths = {name: path for name, path in all_paths(selection).items() if not is_read_by(path, unseen)}
        ids = filter(None, (unit.get("id"), unit.get(FORMER_ID), key_path(selection)))
        keys = [*ids, *selection.key_columns(), *folder_names(selection)]
        left_out.keys = [name for name, path in paths.items() if is_read_by(path, keys)]
        return {name: path for name, path in paths.items() if name not in left_out.keys}

    def typed_units(found: UnitFields, first_number: int) -> UnitRows:
        if any(one.type is None for one in (*found.fields, found.label) if one):
            found = replace(found, rows=sql("TABLE {table}", table=runner.run(steps.stored_fields(found.rows))))
        repeated = _repeated(runner, found, params, unit)
        left_out.repeated += repeated
        declared = {name: param.get("Type") for name, param in params.items()}
        wanted = [(one, declared.get(one.name)) for one in found.fields if one.name not in repeated]
        if found.label and class_param:
            wanted.append((found.label, class_type or class_param.get("Type")))
        advice = "Mend the value, or choose another type."
        check_types(context, found, [(one, kind) for one, kind in wanted if kind], advice, unit.place)
        typed = _with_types(runner, found.rows, wanted)
        label = typed.pop() if found.label else None
        if label and label[1] == BOOLEAN and not wanted[-1][1]:
            label = (label[0], STRING)  # a class keeps its spelling
        if not params:
            left_out.keys += identifiers(runner, found.rows, typed, by_lot=found.has_lot)
            typed = [(one, kind) for one, kind in typed if one.name not in left_out.keys]
            left_out.private += _private(runner, found.rows, typed)
            typed = [(one, kind) for one, kind in typed if one.name not in left_out.private]
        exact = _beyond_floats(runner, found.rows, typed) if to_learn else ()
        pairs = [
            (one, replace(steps.parameter_of(one, kind, number), exact=one in exact, named=bool(params)))
            for number, (one, kind) in enumerate(typed, first_number)
        ]
        query = steps.typed_query(found.rows, pairs, label, found.fold)
        parameters = tuple(parameter for _, parameter in pairs)
        units = UnitRows(query, parameters, found.unit_type, has_ids=found.has_ids, may_repeat=found.may_repeat)
        return replace(units, class_name=label[0].name, class_type=label[1]) if label else units

    most = MAX_SCREENED if to_learn else MAX_PARAMETERS
    with field_batches(
        statement, context, choose, labelled=labelled, fold=fold, identified=identified, most=most
    ) as found:
        batches = [typed_units(one, number * MAX_PARAMETERS) for number, one in enumerate(found)]
        for note in left_out.notes():
            context.note(note)
        if not any(one.parameters for one in batches):
            causes = {"identifiers": left_out.keys, "secrets or contact details": left_out.private}
            cause = "".join(f", only the {what} {listed(names)}" for what, names in causes.items() if names)
            raise InputError(
                f"The units have no usable parameter{cause}, or the source is empty. Name some with PARAM or --param.",
                unit.place,
            )
        if len(batches) == 1:
            yield batches[0]
            return
        tables = [(runner.run(one.copy()), one.parameters) for one in batches]
    yield batches[0].in_batches(tables)  # after the block, where any connection may read the tables


def _named_paths(
    params: Mapping[str, Clause], simple: Sequence[XPath], classes: Sequence[XPath], unseen: Sequence[XPath]
) -> dict[str, XPath]:
    """Give the paths of the PARAMs that the model may see, and refuse one that is the class."""

    def among(others: Sequence[XPath]) -> list[str]:
        read = [one for one in simple if is_read_by(one, filter(is_plain, others))]
        paths = {name: param["select"] for name, param in params.items()}
        return [
            name
            for name, path in paths.items()
            if path in others or (is_plain(path) and any(is_read_by(one, [path]) for one in read))
        ]

    if names := among(classes):
        message = f"{names[0]} is the class, so it cannot also be a parameter. Remove the PARAM."
        raise InputError(message, params[names[0]].place)
    hidden = among(unseen)
    return {name: param["select"] for name, param in params.items() if name not in hidden}


def _repeated(runner: Runner, found: UnitFields, params: Mapping[str, Clause], unit: Clause) -> list[str]:
    """Name the fields that a unit has several of. That is an error for the class and for a named parameter."""
    unsure = [one for one in (*found.fields, found.label) if one and one.occurrences]
    repeated = list(compress(unsure, runner.fetch(checks.repeating(found.rows, unsure))[0])) if unsure else []
    if needed := next((one for one in repeated if params or one is found.label), None):
        raise InputError(
            f"{needed.name} has several values in one unit. Pick one with [1], or use count() or sum().",
            (params.get(needed.name) or unit).place,
        )
    return [one.name for one in repeated]


def _with_types(runner: Runner, rows: Sql, wanted: Sequence[tuple[Field, str | None]]) -> list[tuple[Field, str]]:
    """Give each field its declared type, or else its column's, or else the one that its values suggest."""
    types = {one: kind or steps.column_type(one) for one, kind in wanted}
    if unknown := [one for one, kind in types.items() if not kind]:
        for one, (is_there, *fits) in zip(unknown, runner.fetch(checks.likely_types(rows, unknown))[0], strict=True):
            types[one] = next((kind for kind, fit in zip(steps.LIKELY, fits, strict=True) if is_there and fit), None)
    return [(one, types[one] or STRING) for one, _ in wanted]


def _private(runner: Runner, rows: Sql, typed: Sequence[tuple[Field, str]]) -> list[str]:
    fields = [(one.name, one.clean) for one, kind in typed if kind in (STRING, INTEGER, REAL)]
    return [fields[place][0] for (place,) in runner.fetch(private_fields(rows, fields).kept())] if fields else []


def _beyond_floats(runner: Runner, rows: Sql, typed: Sequence[tuple[Field, str]]) -> list[Field]:
    unsure = [one for one, kind in typed if kind in (INTEGER, REAL) and one.type in ("bigint", "numeric", "text", None)]
    if not unsure:
        return []
    return list(compress(unsure, runner.fetch(runner.with_workers(checks.beyond_floats(rows, unsure)))[0]))
