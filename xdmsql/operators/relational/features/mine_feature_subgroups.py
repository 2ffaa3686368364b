"""MINE-FEATURE-SUBGROUPS, which finds subgroups of individuals by the tables around them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from xdmsql.compile.relational.features import results
from xdmsql.compile.subgroups import examples as steps
from xdmsql.compile.units.typed_parameters import UnitRows
from xdmsql.errors import InputError, counted
from xdmsql.language.grammar import Element, output
from xdmsql.language.statement import Clause, written
from xdmsql.operators.boosting.model_learner import stated_regression
from xdmsql.operators.models import Data
from xdmsql.operators.protocol import Context, Operator, Reasons
from xdmsql.operators.relational.features.feature_task import FeatureTask, Training
from xdmsql.operators.relational.features.mine_features import FEATURES, most_features
from xdmsql.operators.relational.grammar import EXAMPLES, SETTING
from xdmsql.operators.subgroups.kinds import SEARCH, search_of
from xdmsql.operators.subgroups.members import members, stored_conditions
from xdmsql.schema.layout import Layout
from xdmsql.steps import Relation

_USUAL_FEATURES = 60


class _Examples:
    """A statement's examples that have a class, and the features that were chosen for them."""

    def __init__(self, statement: Clause, context: Context) -> None:
        if not (class_param := statement.find("CLASS-PARAM")):
            raise InputError(f"{statement.name} needs CLASS-PARAM, which says what to look at.", statement.place)
        search = search_of(statement)
        if (stated := stated_regression(search, class_param)) is None and "positive" in search.values:
            stated = False
        self.task = task = FeatureTask.read(Data(statement), context)
        self._regression = not task.source.classes(task.examples, stated)
        self.training: Training = task.training(None, self._regression)
        seed = next((one.get("seed", 0) for one in statement.all("FEATURES")), 0)
        self._features = task.chosen(self.training, seed, most_features(statement) or _USUAL_FEATURES)

    def units(self) -> tuple[UnitRows, Relation]:
        """Compute the features, and give the examples as units and as the table that holds them."""
        task, features = self.task, self._features
        parameters = task.parameters(features)
        joined = task.tables(task.examples.table).joined(features)
        query = results.as_units(joined, parameters, features, is_timed=task.examples.is_timed)
        table = task.context.runner.run(steps.with_class(query))
        query = steps.with_outcome(table, regression=self._regression)
        return UnitRows(query, tuple(parameters), "text", task.source.name), table


def mine_feature_subgroups(statement: Clause, context: Context) -> dict[str, Layout]:
    from xdmsql.operators.subgroups.discovery import Discovery

    examples = _Examples(statement, context)
    (units, table), training, independent = examples.units(), examples.training, None
    assert training.census
    if training.individuals < training.size:
        independent = units.among(context.runner.run(steps.one_of_each(table)))
        context.note(
            f"An individual recurs at several moments, so the search and its tests see one example of each of the "
            f"{counted(training.individuals, 'individual')}. The counts are of all examples."
        )
    # With a recorded Type, the next run tells amounts from classes by their values, and not by this result's kind.
    context.complete_statement(written("OUTPUT", {**statement.one("OUTPUT").values, "Type": "SUBGROUPS"}))
    search = search_of(statement)
    if "predict" in statement.one("CLASS-PARAM").values and "true" in training.census.target.classes:
        search = replace(search, values={"positive": "true", **search.values})
    discovery = Discovery(search, context, units, training.census, independent)
    # The features were screened by the class, so the correction counts every candidate.
    return {statement.one("OUTPUT")["Name"]: discovery.result(examples.task.candidates)}


def _why(statement: Clause, context: Context, row: Mapping[str, Any]) -> Reasons:
    examples = _Examples(statement, context)
    conditions = stored_conditions(context, row["id"])
    return members(context, examples.units()[0], conditions, ["time"] if examples.task.examples.is_timed else [])


MINE_FEATURE_SUBGROUPS = Operator(
    Element(
        "MINE-FEATURE-SUBGROUPS",
        "Finds where a class or a number is unusually high or low, by aggregates of the rows around each individual.",
        children=(*SETTING, *EXAMPLES, FEATURES, SEARCH, output("SUBGROUPS")),
    ),
    mine_feature_subgroups,
    """
    <XDM-TRANSITION>
      <XDM-STATEMENT>
        <MINE-SIMILARITY>
          <SOURCE item="purchases"/>
          <CLASSIFICATION-UNIT select="ROW"><PARAM select="@price"/></CLASSIFICATION-UNIT>
          <OUTPUT Name="pairs"/>
        </MINE-SIMILARITY>
      </XDM-STATEMENT>
      <XDM-STATEMENT>
        <MINE-FEATURE-SUBGROUPS>
          <SOURCE item="pairs"/>
          <KEY relation="pairs" column="id"/>
          <CLASS-PARAM select="@distance"/>
          <OUTPUT Name="distant pairs"/>
        </MINE-FEATURE-SUBGROUPS>
      </XDM-STATEMENT>
    </XDM-TRANSITION>
    """,
    _why,
)
