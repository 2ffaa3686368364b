"""Taking the units of new data from the statement that learned on other data."""

import re
from contextlib import suppress

from xdmsql.errors import InputError
from xdmsql.language.statement import XmlElement
from xdmsql.operators.shortcuts.draft import Source, add, inherit_time_zone
from xdmsql.operators.shortcuts.named_units import Units
from xdmsql.operators.shortcuts.unit_ids import id_path, inherited_id

_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")


def units_like(source: Source, unit: str | None, select: str) -> Units:
    """Take the given units, or else those of the training data if the source has them, or else the root's children."""
    if not unit and select:
        with suppress(InputError):
            if (units := Units(source, select, None, ())).exist:
                return units
    return Units(source, unit, None, ())


def unfiltered(path: str) -> str:
    """Remove the predicates at the end of a path."""
    bare, depth = _QUOTED.sub(lambda match: "_" * len(match[0]), path), 0
    for place in reversed(range(len(bare))):
        if not depth and bare[place] not in "] ":
            return path[: place + 1]
        depth += (bare[place] == "]") - (bare[place] == "[")
    return path


def add_units(
    statement: XmlElement,
    source: Source,
    model: str,
    unit: str | None,
    where: str | None,
    id: str | None,
    *,
    as_learned: bool = False,
) -> Units:
    """Add a clause for the source's units that are like those which the model was learned from."""
    learned = source.other(model).derived_by
    own = None if learned is None else next(learned.iter("CLASSIFICATION-UNIT", "TREE-UNIT", "KEY"), None)
    if own is not None and own.tag == "KEY":
        if where or id:
            raise InputError(f"'{model}' is relational, so its units are all rows of its key. Drop --where and --id.")
        if unit:
            add(statement, "KEY", relation=unit)
        return _key_units(source, unit or own.attrib["relation"])
    select = "" if own is None else own.attrib["select"]
    units = units_like(source, unit, unfiltered(select))
    path = select if as_learned else units.restricted(where)
    if not id and own is not None:
        id = inherited_id(units, own.get("id", ""))
    tag = "CLASSIFICATION-UNIT" if own is None else str(own.tag)
    clause = add(statement, tag, select=path, id=id_path(units, id))
    if as_learned and own is not None:
        inherit_time_zone(clause, own)
    return units


def _key_units(source: Source, relation: str) -> Units:
    """Find the rows of a key's table. A single table goes by its item's name, which is no element."""
    units = Units(source, relation, None, ()) if relation.isidentifier() else None
    return units if units and units.exist else Units(source, "*", None, ())
