"""The `id` of a statement's units, from `--id`."""

import re

from xdmsql.compile.units.unit_keys import composite
from xdmsql.operators.shortcuts.named_units import Units


def id_path(units: Units, given: str | None) -> str | None:
    """Write the path of an id that is a field, several with commas between them, or XPath."""
    if not given or units.has(given) or "," not in given or re.search(r"[(\[]", given):
        return given and units.field(given)
    return composite([units.field(part.strip()) for part in given.split(",")])


def inherited_id(units: Units, learned: str) -> str | None:
    """Spell a model's id as `--id` would, if these units have its fields."""
    fields = learned.removeprefix("concat(").removesuffix(")").split(", ',', ")
    return ",".join(fields) if all(map(units.has, fields)) else None
