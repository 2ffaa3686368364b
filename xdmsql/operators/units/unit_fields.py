"""The fields of a statement's CLASSIFICATION-UNIT, as one query before any has a type."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from xdmsql.compile.selection import Selection
from xdmsql.compile.units import parameter_checks as checks
from xdmsql.compile.units import typed_parameters as steps
from xdmsql.compile.units import unit_order
from xdmsql.compile.units.fields import Field, field_at, last_name
from xdmsql.compile.units.unit_keys import name_path, unit_name
from xdmsql.errors import InputError, LimitError, Place
from xdmsql.language.statement import Clause
from xdmsql.language.xpath import XPath
from xdmsql.operators.protocol import Context
from xdmsql.operators.units.class_items import named_like_classes, read_classes
from xdmsql.steps import Sql, sql

MAX_PARAMETERS = 500  # a query has at most 1,664 columns, and a parameter takes up to three
MAX_SCREENED = 2000  # above any table's columns; in XML, compiling takes quadratic time
_BATCH = 250  # fields, so that a row of them always fits a page


@dataclass(frozen=True)
class UnitFields:
    rows: Sql  # with `id`, `unit` and what the fields read
    fields: Sequence[Field]
    label: Field | None
    fold: Field | None
    unit_type: str
    has_ids: bool
    has_lot: bool  # whether `rows` are live, and so have a `lot` to be drawn by
    may_repeat: bool
    is_citable: bool  # whether a message may name a unit by `unit`: a live row's position says nothing


@contextmanager
def field_batches(
    statement: Clause,
    context: Context,
    choose: Callable[[Selection], Mapping[str, XPath]],
    *,
    labelled: bool,
    fold: XPath | None = None,
    identified: bool = True,
    most: int = MAX_PARAMETERS,
) -> Iterator[list[UnitFields]]:
    """Read the paths that `choose` names from the selected units. The queries may be run only within the block.

    Fields that are too many for one query come in several, which give each unit the same id.
    """
    unit = statement.one("CLASSIFICATION-UNIT")
    class_param = unit.find("CLASS-PARAM") if labelled else None
    if labelled and (not class_param or class_param.get("predicate")):
        raise InputError('CLASSIFICATION-UNIT needs a class, such as <CLASS-PARAM select="@risk"/>.', unit.place)
    classes = None
    if class_param and class_param.get("item"):
        classes, statement = read_classes(class_param, context), named_like_classes(statement, class_param, context)
    class_path: XPath | None = class_param["select"] if class_param and not classes else None
    is_live = any(item.live for item in context.items(statement.one("SOURCE")))

    def build(selection: Selection) -> list[UnitFields]:
        selection.descend(unit["select"])
        paths = list(choose(selection).items())
        if len(paths) > most:
            advice = "Choose some with PARAM or --param, or leave out a part with --ignore."
            raise LimitError(f"The units have over {most:,} values. {advice}", unit.place)
        if len(paths) <= MAX_PARAMETERS:
            return [batch(selection, dict(paths), identified)]
        return [batch(selection, dict(paths[n : n + _BATCH]), True) for n in range(0, len(paths), _BATCH)]

    def batch(selection: Selection, paths: Mapping[str, XPath], has_ids: bool) -> UnitFields:
        label = [field_at(selection, last_name(class_path) or "class", class_path)] if class_path else []
        dealt = [field_at(selection, "fold", fold)] if fold else []
        columns, read = steps.as_columns([*(field_at(selection, *named) for named in paths.items()), *label, *dealt])
        name = name_path(statement, unit, selection)
        needed = has_ids or classes is not None
        number = unit_order.numbering(selection, needed=needed, as_position=not name)
        shown, kind = unit_name(selection, name) if name else (number, "bigint")
        lot = unit_order.lot(selection)
        columns += [sql("{lot} AS lot", lot=lot)] if lot else []
        rows = unit_order.unit_query(selection, number or lot, shown, columns)
        own = read[len(paths)] if label else None
        traits = number is not None, lot is not None, number is None and unit_order.may_repeat(selection)
        return UnitFields(
            rows, read[: len(paths)], own, read[-1] if fold else None, kind, *traits, bool(name) or not is_live
        )

    def with_class(found: UnitFields) -> UnitFields:
        if classes and class_param:
            given = Field(class_param["item"].name, Sql("given_label"), False, "text")
            found = replace(found, rows=classes.given_to(found.rows, found.unit_type), label=given)
        if found.label and class_param and class_param.get("name"):
            found = replace(found, label=replace(found.label, name=class_param["name"].strip()))
        return found

    with context.select(statement.one("SOURCE"), build) as batches:
        yield list(map(with_class, batches))


def named_params(unit: Clause) -> dict[str, Clause]:
    """List the PARAMs by name. Those of a statement that applies a model replace those of its derivation."""
    params: dict[str, Clause] = {}
    for param in unit.all("PARAM"):
        if not (name := param.get("name", "").strip() or last_name(param["select"])):
            raise InputError("This PARAM needs a name, since its select has none to give.", param.place)
        earlier = params.setdefault(name, param)
        if earlier is not param and _file_of(earlier) == _file_of(param):
            raise InputError(f"Two PARAMs are called {name}. Give one another name.", param.place)
    return params


def _file_of(clause: Clause) -> str | None:
    return clause.place.file if clause.place else None


def check_types(
    context: Context, found: UnitFields, wanted: Sequence[tuple[Field, str]], advice: str, at: Place | None
) -> None:
    """Refuse the first value that does not fit the type that its field must have."""
    unsure = [pair for pair in wanted if not steps.surely_fits(*pair)]
    if unsure and (misfits := context.runner.fetch(checks.misfits(found.rows, unsure))):
        ((number, value, unit),) = misfits
        one, kind = unsure[number]
        where = f" in the unit {unit}" if found.is_citable and unit is not None else ""
        expected = "a number" if kind == steps.REAL else f"of the type {kind.title()}"
        raise InputError(f"{one.name} is {value[:80]!r}{where}, which is not {expected}. {advice}", at)
