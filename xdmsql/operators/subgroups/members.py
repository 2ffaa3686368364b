"""The units of a subgroup, for `why`."""

from collections.abc import Sequence

from xdmsql.compile.classification.conditions import Condition
from xdmsql.compile.clustering.row_profiles import shown
from xdmsql.compile.contents import contents
from xdmsql.compile.subgroups import outcomes
from xdmsql.compile.units.typed_parameters import UnitRows
from xdmsql.errors import InputError
from xdmsql.operators.protocol import Context, Reasons
from xdmsql.postgres.runner import Row
from xdmsql.steps import identifier


def stored_conditions(context: Context, subgroup: int) -> list[Row]:
    """Read the parameter, comparison and value of each condition of a subgroup of the result that is explained."""
    assert context.explained
    return context.runner.fetch(outcomes.stored_conditions(contents(context.explained)["conditions"].query(), subgroup))


def members(context: Context, units: UnitRows, stored: Sequence[Row], columns: Sequence[str] = ()) -> Reasons:
    """List the units that meet stored conditions, with their class, some other `columns` and the tested values."""
    units = units.with_parameters(names := dict.fromkeys(name for name, *_ in stored))
    parameters = {one.name: one for one in units.parameters}
    if lacking := names.keys() - parameters.keys():
        raise InputError(f"The units no longer have the parameter {min(lacking)}. Refresh the subgroups.")
    conditions = [Condition(parameters[name], op, () if value is None else (value,)) for name, op, value in stored]
    values = [*map(identifier, columns), *(shown(parameters[name], parameters[name].field.code) for name in names)]
    found = context.runner.run(outcomes.members(units, conditions, values))
    return Reasons(("unit", str(units.class_name), *columns, *names), outcomes.listing(found, len(values)))
