"""MINE-MODEL, which learns a scorecard or boosted trees from flat units."""

from xdmsql.compile.units.typed_parameters import INTEGER, REAL
from xdmsql.language.grammar import SOURCE, Element, output
from xdmsql.language.statement import Clause
from xdmsql.operators.boosting.additive_model import AdditiveModel
from xdmsql.operators.boosting.ensemble_models import read_additive
from xdmsql.operators.boosting.model_learner import METHOD, ModelLearner, holds_amounts, stated_regression
from xdmsql.operators.classification.flat_learner import method_of, stored_units
from xdmsql.operators.classification.mine_classification import note_units
from xdmsql.operators.flat.census import census_of, spelled_once
from xdmsql.operators.models import BOOSTED_TREES, SCORECARD, Data, Scores, model_kind
from xdmsql.operators.protocol import Context, Operator
from xdmsql.operators.units.grammar import CLASSIFICATION_UNIT
from xdmsql.operators.units.parameters import read_units
from xdmsql.schema.layout import Layout
from xdmsql.steps import Relation, subquery


class ModelExamples:
    """Flat units in a work table, to learn a model from each fold's complement."""

    def __init__(self, data: Data, context: Context) -> None:
        method = method_of(data.statement)
        self._learner = ModelLearner(method, method.get("regression") == "YES", context)
        self._rows = stored_units(data, context, regression=self._learner.regression)

    @property
    def units(self) -> Relation:
        return subquery(self._rows.query)

    def learn(self, training: Relation | None) -> AdditiveModel:
        learner, units = self._learner, self._rows.among(training) if training else self._rows
        return learner.started(units, census_of(units, learner.context, regression=learner.regression).checked())()

    def scores(self, model: AdditiveModel, testing: Relation) -> Scores:
        return model.scores_of(self._rows.among(testing).with_parameters(model.parameters))


SCORECARD_KIND = model_kind(SCORECARD, SCORECARD, read_additive, ModelExamples)
BOOSTED_TREES_KIND = model_kind(BOOSTED_TREES, BOOSTED_TREES, read_additive, ModelExamples)


def mine_model(statement: Clause, context: Context) -> dict[str, Layout]:
    method = method_of(statement)
    stated = stated_regression(method, statement.one("CLASSIFICATION-UNIT").find("CLASS-PARAM"))
    learner = ModelLearner(method, bool(stated), context)
    weights = learner.weights
    with read_units(statement, context, identified=False, class_type=REAL if stated else None, to_learn=True) as units:
        census = census_of(units, context, regression=learner.regression)
        is_number = units.class_type in (INTEGER, REAL)
        if stated is None and is_number and holds_amounts(statement, context, units.class_name, census.target.classes):
            learner = ModelLearner(method, True, context)
            census = census_of(units, context, regression=True)
        units, census = spelled_once(units, census, context)
        weights.check_classes(census.checked().target.classes)
        note_units(context, units, census)
        finish = learner.started(units, census)
    if "regression" not in method.values and (is_number or learner.regression):
        learner.record_regression()
    model = finish()
    kind = SCORECARD_KIND if model.kind_name == SCORECARD else BOOSTED_TREES_KIND
    return {statement.one("OUTPUT")["Name"]: kind.layout(model, context)}


MINE_MODEL = Operator(
    Element(
        "MINE-MODEL",
        "Learns the model that best predicts a unit's class, or a number, on held-out units.",
        children=(SOURCE, CLASSIFICATION_UNIT, METHOD, output()),
    ),
    mine_model,
    """
    <MINE-MODEL>
      <SOURCE item="purchases"/>
      <CLASSIFICATION-UNIT select="ROW">
        <PARAM name="price" select="@price" Type="REAL"/>
        <CLASS-PARAM select="@product"/>
      </CLASSIFICATION-UNIT>
      <METHOD Name="SCORECARD" seed="1"/>
      <OUTPUT Name="product model"/>
    </MINE-MODEL>
    """,
)
