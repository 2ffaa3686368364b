"""MINE-SUBGROUPS, which finds the flat units in which a class or a number is unusually high or low."""

from collections.abc import Mapping
from typing import Any

from xdmsql.compile.units.typed_parameters import INTEGER, REAL
from xdmsql.language.grammar import SOURCE, Element, output
from xdmsql.language.statement import Clause
from xdmsql.mining.amounts import are_amounts
from xdmsql.operators.boosting.model_learner import stated_regression
from xdmsql.operators.classification.flat_learner import REGRESSION, TREE, Learner, method_of
from xdmsql.operators.flat.census import census_of, spelled_once
from xdmsql.operators.protocol import Context, Operator, Reasons
from xdmsql.operators.subgroups.kinds import SEARCH, search_of
from xdmsql.operators.subgroups.members import members, stored_conditions
from xdmsql.operators.units.grammar import CLASSIFICATION_UNIT
from xdmsql.operators.units.parameters import read_units
from xdmsql.operators.units.unit_names import named_units
from xdmsql.schema.layout import Layout


def mine_subgroups(statement: Clause, context: Context) -> dict[str, Layout]:
    # These import NumPy, which reading the grammar does not need.
    from xdmsql.operators.classification.parameter_screening import screened
    from xdmsql.operators.subgroups.discovery import Discovery

    search = search_of(statement)
    stated = stated_regression(search, statement.one("CLASSIFICATION-UNIT").find("CLASS-PARAM"))
    with read_units(statement, context, identified=False, class_type=REAL if stated else None, to_learn=True) as units:
        census = census_of(units, context, regression=bool(stated))
        may_be_amounts = stated is None and units.class_type in (INTEGER, REAL) and "positive" not in search.values
        if may_be_amounts and are_amounts(units.class_name, census.target.classes):
            census = census_of(units, context, regression=True)
        units, census = spelled_once(units, census, context)
        parameters, census = len(units.all_parameters), census.checked()
        if units.batches:
            tree = Learner(method_of(statement), TREE if census.target.classes else REGRESSION, context)
            units = screened(context.runner, units, census, tree.settings.for_growing, None)
        discovery = Discovery(search, context, units, census)
    return {statement.one("OUTPUT")["Name"]: discovery.result(parameters)}


def _why(statement: Clause, context: Context, row: Mapping[str, Any]) -> Reasons:
    conditions = stored_conditions(context, row["id"])
    named = named_units(statement, context, tested=[name for name, *_ in conditions])
    with read_units(named, context, to_learn=True) as units:
        return members(context, units, conditions)


MINE_SUBGROUPS = Operator(
    Element(
        "MINE-SUBGROUPS",
        "Finds the conditions under which a unit's class, or a number, is unusually high or low.",
        children=(SOURCE, CLASSIFICATION_UNIT, SEARCH, output("SUBGROUPS")),
    ),
    mine_subgroups,
    """
    <MINE-SUBGROUPS>
      <SOURCE item="purchases"/>
      <CLASSIFICATION-UNIT select="ROW">
        <PARAM name="price" select="@price" Type="REAL"/>
        <CLASS-PARAM select="@product"/>
      </CLASSIFICATION-UNIT>
      <SEARCH min-count="3"/>
      <OUTPUT Name="where products sell"/>
    </MINE-SUBGROUPS>
    """,
    _why,
)
