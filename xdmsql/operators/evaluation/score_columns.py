"""The columns of classified data, which stay the same when the model is learned again."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from xdmsql.compile.evaluation import predictions
from xdmsql.compile.private_values import private_fields
from xdmsql.compile.selection import Selection
from xdmsql.compile.units.fields import all_paths, field_at, is_read_by, last_name
from xdmsql.compile.units.unit_keys import key_parts, name_path
from xdmsql.errors import InputError
from xdmsql.language.statement import Clause
from xdmsql.language.xpath import XPath
from xdmsql.mining.amounts import KEY_NAME
from xdmsql.operators.models import BOOSTED_TREES, SCORECARD, Model, Scores
from xdmsql.operators.prediction_columns import prediction_columns, taken_names
from xdmsql.operators.protocol import Context
from xdmsql.operators.units.grammar import FORMER_ID
from xdmsql.operators.units.identifiers import FIRST_UNITS
from xdmsql.operators.units.last_version import earlier_version, recorded
from xdmsql.operators.units.outline import compiled_only
from xdmsql.operators.units.unit_fields import named_params
from xdmsql.schema.layout import FLOAT, INTEGER_TYPES, Column, TabularLayout
from xdmsql.schema.names import sql_name, unused
from xdmsql.schema.state import ItemVersion
from xdmsql.steps import Sql, identifier, union_of

T = TypeVar("T")

MOST_UNTESTED = 200

_APART = "_2"
_EVER_WIDER = (*INTEGER_TYPES, "numeric", FLOAT)


class ScoreColumns:
    """A result's columns: those of its last version, if that came from the same statements, and then any new."""

    def __init__(self, statement: Clause, model: Model, context: Context) -> None:
        self._model, self._context, self._extension = model, context, statement.find("EXTEND-WITH-CLASS")
        self._before = _columns_before(statement, context)
        self._own = prediction_columns(model, self._extension, self._before)
        self._taken = taken_names(self._own, self._extension)
        self._keys: set[str] = set()
        self._is_named = True
        self.constants: dict[str, Sql] = {}  # by field, for the columns that this run has no values for

    def wanted(self, data: Clause) -> dict[str, XPath]:
        """Choose the columns of a composite key, and every parameter that the model might have tested."""
        unit = data.find("CLASSIFICATION-UNIT")
        if not unit or self._extension:
            return {}

        def build(selection: Selection) -> tuple[dict[str, XPath], dict[str, XPath]]:
            name = name_path(data, unit, selection)
            parts = key_parts(name) if name else []
            return {last_name(p) or "key": p for p in parts if len(parts) > 1}, _parameters(selection, unit, parts)

        keys, parameters = compiled_only(data.one("SOURCE"), unit, self._context, build)
        if self._before:
            shown = {sql_name(column.name) for column in self._before}
            parameters = {name: path for name, path in parameters.items() if sql_name(self._apart(name)) in shown}
        elif len(parameters) > MOST_UNTESTED:
            parameters = {}
        spellings = {sql_name(name): name for name in self._model.parameters}
        self._keys = set(keys)
        self._is_named = bool(named_params(unit))
        return {spellings.get(sql_name(name), name): path for name, path in (keys | parameters).items()}

    def of(self, scores: Scores) -> tuple[list[Column], set[str]]:
        """List the result's columns, and the names of those that hold the units' own values."""
        left_out = self._unfit(scores)
        values = [
            replace(_roomy(one), name=self._apart(one.name), field=one.held_as)
            for one in scores.parameters
            if one.name not in left_out
        ]
        own = [replace(one, type=scores.unit_type) if one.name == "unit" else one for one in self._own]
        now = {sql_name(column.name): column for column in own}
        for column in values:
            now[unused(sql_name(column.name), now)] = column
        kept, seen = [], set[str]()
        for number, old in enumerate(self._before):
            seen.add(name := unused(sql_name(old.name), seen))
            kept.append(self._like(old, now.pop(name), scores) if name in now else self._absent(old, number))
        return [*kept, *now.values()], {column.name for column in values}

    def _apart(self, name: str) -> str:
        return name + _APART if _clashes(name, self._taken) else name

    def _unfit(self, scores: Scores) -> set[str]:
        """Name the untested values that would be no parameters: secrets, contact details and names of units."""
        untested = [one for one in scores.parameters if one.name not in {*self._model.parameters, *self._keys}]
        if self._before or self._extension or not untested or self._is_named:
            return set()
        runner, fields = self._context.runner, [(one.name, identifier(one.held_as)) for one in untested]
        sample = runner.run(predictions.first_values(scores.query, untested, FIRST_UNITS))
        private = runner.fetch(private_fields(union_of([sample]), fields))
        texts = [one for one in untested if one.type in ("text", "uuid")]
        unique = runner.fetch(predictions.nearly_unique_words(sample, texts)) if texts else []
        return {untested[place].name for (place,) in private} | {texts[place].name for (place,) in unique}

    def _like(self, old: Column, new: Column, scores: Scores) -> Column:
        """Give a new column the old one's type, if that holds the new values."""
        if old.type == new.type:
            return new
        if {old.type, new.type} <= set(_EVER_WIDER):
            fits = _EVER_WIDER.index(old.type) > _EVER_WIDER.index(new.type)
        elif new.name == "unit":
            fits = False  # it is another key, which users' joins must notice
        else:
            fits = old.type == "text" or not self._context.runner.fetch(predictions.any_value(scores.query, new))
            if fits and old.type != "text":
                self.constants[new.held_as] = Sql("NULL")
        return replace(new, type=old.type, as_text=False) if fits else new

    def _absent(self, old: Column, number: int) -> Column:
        """Keep a column without values. A class that the model now lacks has the probability 0, and others null."""
        is_class = old.type == FLOAT and old.name.startswith("p_") and not re.fullmatch(r"[cv]\d+", old.field)
        field = f"{'q' if is_class else 'v'}{number}"
        self.constants[field] = Sql("0" if is_class else "NULL")
        return Column(old.name, old.type, field)


def parameter_values(cells: Mapping[str, T], own: Sequence[Column], extension: Clause | None) -> dict[str, T]:
    """Give the other cells of a classified row, under the names that the model has for them."""
    taken, names = taken_names(own, extension), {column.name for column in own}
    others = ((name, value) for name, value in cells.items() if name not in names)
    return {name.removesuffix(_APART) if _clashes(name, taken) else name: value for name, value in others}


def _clashes(name: str, taken: Collection[str]) -> bool:
    """Tell whether a parameter must step aside, as one called id must. Then id_2 moves too, so it can be undone."""
    while sql_name(name) not in taken and name.endswith(_APART):
        name = name.removesuffix(_APART)
    return sql_name(name) in taken


def _roomy(column: Column) -> Column:
    """Widen a file's whole numbers, since the next file may have decimals there."""
    return replace(column, type="numeric") if column.as_text and column.type in INTEGER_TYPES else column


def _parameters(selection: Selection, unit: Clause, key: Sequence[XPath]) -> dict[str, XPath]:
    if params := named_params(unit):
        present = {}
        for name, param in params.items():
            with suppress(InputError):  # the units need have only what the model tests
                field_at(selection, name, param["select"])
                present[name] = param["select"]
        return present
    hidden = [*key, *selection.key_columns(), *filter(None, [unit.get(FORMER_ID)])]
    hidden += [child["select"] for child in unit.children if child.get("select")]
    simple = all_paths(selection).items()
    return {name: path for name, path in simple if not is_read_by(path, hidden) and not KEY_NAME.search(name)}


def _columns_before(statement: Clause, context: Context) -> Sequence[Column]:
    """List the last version's columns, unless it was asked for in another way, or its model was."""
    item, (model,) = earlier_version(statement, context), context.items(statement.one("CLASSIFICATION-MODEL"))
    if not item or not isinstance(item.layout, TabularLayout):
        return ()
    old = next((one for one in context.state.inputs(item) if one.name == model.name), None)
    if not old or _asked(old) != _asked(model):
        return ()
    extension, then = statement.find("EXTEND-WITH-CLASS"), recorded(item, "EXTEND-WITH-CLASS")
    is_alike = (extension and extension["Name"]) == (None if then is None else then.get("Name"))
    return item.layout.tables[0].columns if is_alike else ()


def _asked(model: ItemVersion) -> object:
    """Extract what a model's statement says of its class and parameters."""
    clauses = (recorded(model, tag) for tag in ("CLASSIFICATION-UNIT", "TREE-UNIT", "KEY", "CLASS-PARAM", "TARGET"))
    parts = (part for clause in clauses if clause is not None for part in clause.iter())
    # Validation chooses between these two, and may choose otherwise on the next data.
    kind = SCORECARD if model.kind == BOOSTED_TREES else model.kind
    return kind, [(part.tag, dict(part.attrib)) for part in parts if not str(part.tag).endswith("-UNIT")]
