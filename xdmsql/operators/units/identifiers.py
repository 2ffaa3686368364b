"""Telling the fields that name a unit, and say nothing of other units, from parameters."""

import re
from collections.abc import Collection, Sequence

from xdmsql.compile.units import parameter_checks as checks
from xdmsql.compile.units.fields import Field
from xdmsql.compile.units.typed_parameters import INTEGER, REAL, STRING
from xdmsql.mining.amounts import KEY_NAME
from xdmsql.postgres.runner import Runner
from xdmsql.schema.names import sql_name
from xdmsql.steps import Sql

FIRST_UNITS = 1000  # that are enough to suspect an identifier
FEWEST_UNITS = 20  # among fewer, a category may be unique by chance
NEARLY_ALL = 0.9
_MOST_CATEGORIES = 200_000  # of one text, above which it names records even if some repeat
SERIAL_NAME = re.compile(r"(^|[\W_])(?i:no|nr|num|number)[\W_]?$|[a-z](No|Nr|Number)$")


def identifiers(runner: Runner, rows: Sql, typed: Sequence[tuple[Field, str]], *, by_lot: bool) -> list[str]:
    """Find nearly unique texts, keys by their name, and row numbers."""
    suspects = [(one, kind) for one, kind in typed if kind in (STRING, INTEGER, REAL)]
    if not suspects:
        return []
    ((seen, *counts),) = runner.fetch(checks.variety(rows, suspects, FIRST_UNITS, by_lot=by_lot))
    found, unique = set(), []
    for (one, kind), (values, different, fractions) in zip(suspects, counts, strict=True):
        if fractions:
            continue
        named = KEY_NAME.search(one.name) and (different > values / 2 or different > 100)
        is_serial = SERIAL_NAME.search(one.name) and different == values >= FEWEST_UNITS
        is_varied = kind == STRING and different >= max(NEARLY_ALL * values, 6)
        if named or is_serial or (is_varied and (seen < FIRST_UNITS or _stays_varied(runner, rows, one))):
            found.add(one)
        elif kind != STRING and different == values >= FEWEST_UNITS:
            unique.append(one)
    if unique and len(typed) > len(found) + len(unique):
        answers = runner.fetch(checks.consecutive(rows, unique, 10 * FIRST_UNITS, by_lot=by_lot))[0]
        found |= {one for one, counts_rows in zip(unique, answers, strict=True) if counts_rows}
    return [one.name for one, _ in typed if one in found]


def own_id_names(nouns: Collection[str]) -> set[str]:
    """List what SQL may call the key of a table with one of these names: for customers, id and customer_id."""
    stems = {stem for noun in map(sql_name, nouns) for stem in (noun, noun.removesuffix("s"))}
    return {"id", *(f"{stem}{gap}id" for stem in stems for gap in ("", "_"))}


def _stays_varied(runner: Runner, rows: Sql, one: Field) -> bool:
    """Look at all the units, since a text of many categories may first repeat far down."""
    ((values, different, weight),) = runner.fetch(checks.whole_variety(rows, one))
    return bool(different >= NEARLY_ALL * values or weight * checks.VALUES_A_DRAW > _MOST_CATEGORIES)
