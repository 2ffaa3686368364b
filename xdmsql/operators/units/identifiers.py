"""Telling the fields that name a unit, and say nothing of other units, from parameters."""

import re
from collections.abc import Sequence

from xdmsql.compile.units import parameter_checks as checks
from xdmsql.compile.units.fields import Field
from xdmsql.compile.units.typed_parameters import INTEGER, REAL, STRING
from xdmsql.mining.amounts import KEY_NAME
from xdmsql.operators.units.unit_fields import UnitFields
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Sql

_FIRST_UNITS = 1000  # that are enough to suspect an identifier
_NEARLY_ALL = 0.9
_MOST_CATEGORIES = 200_000  # of one text, above which it names records even if some repeat
_SERIAL_NAME = re.compile(r"(^|[\W_])(?i:no|nr|num|number)[\W_]?$|[a-z](No|Nr|Number)$")


def identifiers(runner: Runner, units: UnitFields, typed: Sequence[tuple[Field, str]]) -> list[str]:
    """Find nearly unique texts, keys by their name, and row numbers."""
    suspects = [(one, kind) for one, kind in typed if kind in (STRING, INTEGER, REAL)]
    if not suspects:
        return []
    rows, by_lot = units.rows, units.is_live
    ((seen, *counts),) = runner.fetch(checks.variety(rows, suspects, _FIRST_UNITS, by_lot=by_lot))
    found, unique = set(), []
    for (one, kind), (values, different, fractions) in zip(suspects, counts, strict=True):
        if fractions:
            continue
        named = KEY_NAME.search(one.name) and (different > values / 2 or different > 100)
        is_serial = _SERIAL_NAME.search(one.name) and different == values >= 20
        is_varied = kind == STRING and different >= max(_NEARLY_ALL * values, 6)
        if named or is_serial or (is_varied and (seen < _FIRST_UNITS or _stays_varied(runner, rows, one))):
            found.add(one)
        elif kind != STRING and different == values >= 20:
            unique.append(one)
    if unique and len(typed) > len(found) + len(unique):
        answers = runner.fetch(checks.consecutive(rows, unique, 10 * _FIRST_UNITS, by_lot=by_lot))[0]
        found |= {one for one, counts_rows in zip(unique, answers, strict=True) if counts_rows}
    return [one.name for one, _ in typed if one in found]


def _stays_varied(runner: Runner, rows: Sql, one: Field) -> bool:
    """Look at all the units, since a text of many categories may first repeat far down."""
    ((values, different, weight),) = runner.fetch(checks.whole_variety(rows, one))
    return bool(different >= _NEARLY_ALL * values or weight * checks.VALUES_A_DRAW > _MOST_CATEGORIES)
