"""Reading the parameters that a model knows from the data that it is applied to."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal

from xdmsql.compile.classification.conditions import Condition
from xdmsql.compile.selection import Selection
from xdmsql.compile.units import parameter_checks as checks
from xdmsql.compile.units import typed_parameters as steps
from xdmsql.compile.units.fields import Field, all_paths, field_at, is_plain, is_read_by, last_name, simple_paths
from xdmsql.compile.units.typed_parameters import INTEGER, REAL, STRING, WHOLE_FLOATS, Parameter, UnitRows
from xdmsql.errors import InputError, did_you_mean, listed
from xdmsql.language.statement import Clause
from xdmsql.language.xpath import Call, XPath
from xdmsql.operators.models import Data
from xdmsql.operators.protocol import Context
from xdmsql.operators.units.unit_fields import check_types, field_batches, named_params
from xdmsql.schema.layout import FLOAT, INTEGER_TYPES, Column
from xdmsql.schema.names import sql_name
from xdmsql.steps import Sql

# A look at the common categories pays from so many units, and so many more for each of the model's tests.
_SAMPLE_FROM, _UNITS_A_TEST = 20_000, 100
_ADVICE = "The model needs that type: mend the value, or map another with PARAM."


@contextmanager
def read_known(
    parameters: Sequence[Parameter],
    data: Data,
    context: Context,
    *,
    tests: Sequence[Condition] = (),
    numeric_class: bool = False,
) -> Iterator[tuple[UnitRows, list[Column]]]:
    """Read a model's parameters from the data, and give the columns of that query that a result should show.

    A parameter comes from the PARAM of its name, or else from the attribute or child of that name.
    """
    unit = data.statement.one("CLASSIFICATION-UNIT")
    params = named_params(unit)

    def choose(selection: Selection) -> dict[str, XPath]:
        simple = simple_paths(selection)
        known = simple if all(one.name in simple or one.name in params for one in parameters) else all_paths(selection)
        alike = {sql_name(name): path for name, path in (known | simple).items()}
        paths = {one.name: _parameter_path(selection, one.name, params, known, alike, unit) for one in parameters}
        if not data.carried:
            return {**data.shown, **paths}
        # In the source's order, under the model's names.
        names = {_simple_name(path, simple): name for name, path in paths.items()}
        return {names.get(name, name): path for name, path in simple.items()} | paths

    with field_batches(data.statement, context, choose, labelled=data.labelled) as (found,):
        by_name = {one.name: one for one in found.fields}
        pairs = [(by_name[one.name], _compared_exactly(by_name[one.name], one, tests)) for one in parameters]
        is_costly = any(one.type is None for one in found.fields)
        rows = steps.fenced(found.rows) if is_costly else found.rows
        trees = {name: param["select"].tree for name, param in params.items()}
        as_strings = {name for name, tree in trees.items() if isinstance(tree, Call) and tree.name == "string"}
        wanted = [(one, REAL if parameter.type == INTEGER else parameter.type) for one, parameter in pairs]
        label = (found.label, REAL if numeric_class else _class_type(unit)) if found.label else None
        check_types(context, replace(found, rows=rows), [*wanted, *filter(None, [label])], _ADVICE, unit.place)
        named = [one for one, known in pairs if known.type == STRING and not (known.mixed or one.name in as_strings)]
        _check_words(context, rows, named, unit)
        for one, known in pairs:
            if known.type == STRING and steps.column_type(one) in (INTEGER, REAL):
                _check_codes(context, rows, one, tests, unit)
        if not is_costly:
            pairs = _for_cheaper_tests(context, rows, pairs, len(tests))
        query = steps.typed_query(rows, pairs, label, None, found.fields)
        columns = [Column(one.name, one.shown[1], f"c{n}", one.as_text) for n, one in enumerate(found.fields)]
        own = tuple(parameter for _, parameter in pairs)
        yield UnitRows(steps.fenced(query) if is_costly else query, own, found.unit_type), columns


def _for_cheaper_tests(
    context: Context, rows: Sql, pairs: Sequence[tuple[Field, Parameter]], tests: int
) -> list[tuple[Field, Parameter]]:
    """Give text parameters their common categories, where the units are so many that the longer SQL pays."""
    texts = [one for one, parameter in pairs if parameter.type == STRING and not one.is_trimmed]
    common: dict[Field, list[str]] = {}
    if texts and context.estimated_rows(rows) >= _SAMPLE_FROM + _UNITS_A_TEST * tests:
        (found,) = context.runner.fetch(checks.common_texts(rows, texts, first=1000, most=64))
        common = dict(zip(texts, found, strict=True))
    return [(one, replace(known, common=tuple(common.get(one, ())))) for one, known in pairs]


def _compared_exactly(one: Field, parameter: Parameter, tests: Sequence[Condition]) -> Parameter:
    """Read a number as a numeric, unless a float8 is sure to pass the same tests."""
    if parameter.type not in (INTEGER, REAL):
        return parameter
    bounds = [value for test in tests if test.parameter.name == parameter.name for value in test.values]
    if any(isinstance(bound, Decimal) for bound in bounds):
        return replace(parameter, exact=True)
    if one.type in INTEGER_TYPES:
        return replace(parameter, exact=any(abs(float(bound)) >= WHOLE_FLOATS for bound in bounds))
    return replace(parameter, exact=bool(bounds) and one.type not in ("real", FLOAT))


def _class_type(unit: Clause) -> str:
    """Choose the type to read the class as, so that true and false are spelled as they were in training."""
    return steps.BOOLEAN if unit.one("CLASS-PARAM").get("Type") == steps.BOOLEAN else STRING


def _simple_name(path: XPath, simple: Mapping[str, XPath]) -> str | None:
    name = last_name(path)
    return name if name and name in simple and is_plain(path) and is_read_by(simple[name], [path]) else None


def _parameter_path(
    selection: Selection,
    name: str,
    params: Mapping[str, Clause],
    simple: Mapping[str, XPath],
    alike: Mapping[str, XPath],
    unit: Clause,
) -> XPath:
    param = params.get(name) or next((one for own, one in params.items() if sql_name(own) == sql_name(name)), None)
    by_name = simple.get(name) or alike.get(sql_name(name))
    if param:
        path: XPath = param["select"]
        try:
            field_at(selection, name, path)
        except InputError:
            # The training data may have had as an attribute what is a child here.
            if not by_name or not is_plain(path) or sql_name(last_name(path) or "") != sql_name(name):
                raise
        else:
            return path
    if not by_name:
        raise InputError(
            f"The model needs the parameter {name}, which the units lack. They have {listed(simple) or 'no values'}."
            f'{did_you_mean(name, simple)} To map another to it, add <PARAM name="{name}" select="…"/>.',
            unit.place,
        )
    return by_name


def _check_codes(context: Context, rows: Sql, one: Field, tests: Sequence[Condition], unit: Clause) -> None:
    """Refuse codes that became numbers, as 01067 becomes 1067 in a spreadsheet. They would pass as unseen."""
    known = {str(value) for test in tests if test.parameter.name == one.name for value in test.values}
    codes = {int(code): code for code in sorted(known) if re.fullmatch("[0-9]{1,15}", code)}
    if steps.column_type(one) == INTEGER:
        codes = {number: code for number, code in codes.items() if str(number) not in known}
    if codes and (misspelled := context.runner.fetch(checks.misspelled_code(rows, one, codes))):
        ((value, number),) = misspelled
        raise InputError(
            f"{one.name} holds numbers here, such as {value}, where the model knows the code {codes[number]}. "
            "Spell the codes as in training.",
            unit.place,
        )


def _check_words(context: Context, rows: Sql, fields: Sequence[Field], unit: Clause) -> None:
    """Refuse numbers where the model knows only words, since in that coding every category would be unseen."""
    unsure = [one for one in fields if steps.column_type(one) != STRING]
    if unsure and (wordless := context.runner.fetch(checks.without_words(rows, unsure))):
        number, value = wordless[0]
        raise InputError(
            f"{unsure[number].name} holds another type than in the model, which knows it as words: here it has only "
            f'values like {value!r}. Use the same coding, or for new categories a PARAM with select="string(…)".',
            unit.place,
        )
