"""MINE-MODEL, which learns a scorecard or boosted trees from flat units."""

from xdmsql.compile.units.typed_parameters import INTEGER, REAL
from xdmsql.language.grammar import SOURCE, Element, output
from xdmsql.language.statement import Clause, XmlElement, written
from xdmsql.mining.amounts import are_amounts
from xdmsql.operators.classification.boosting.ensemble_models import read_additive
from xdmsql.operators.classification.boosting.model_learner import ModelExamples, ModelLearner
from xdmsql.operators.classification.census import Census
from xdmsql.operators.classification.flat_learner import method_of
from xdmsql.operators.classification.mine_classification import note_units
from xdmsql.operators.classification.options import MineModel
from xdmsql.operators.models import BOOSTED_TREES, SCORECARD, model_kind
from xdmsql.operators.protocol import Context, Operator
from xdmsql.operators.tree_growth import CLASS_WEIGHT
from xdmsql.operators.units.grammar import CLASSIFICATION_UNIT
from xdmsql.operators.units.last_version import earlier_version, recorded
from xdmsql.operators.units.parameters import read_units
from xdmsql.schema.layout import Layout

SCORECARD_KIND = model_kind(SCORECARD, SCORECARD, read_additive, ModelExamples)
BOOSTED_TREES_KIND = model_kind(BOOSTED_TREES, BOOSTED_TREES, read_additive, ModelExamples)


def mine_model(statement: Clause, context: Context) -> dict[str, Layout]:
    method, stated = method_of(statement), _stated_regression(statement)
    learner = ModelLearner(method, bool(stated), context)
    weights = learner.weights
    with read_units(statement, context, identified=False, class_type=REAL if stated else None, to_learn=True) as units:
        census = learner.counter.census(units)
        is_number = units.class_type in (INTEGER, REAL)
        if stated is None and is_number and _are_amounts(statement, context, units.class_name, census):
            context.note(
                f"{units.class_name} holds amounts, so this is a regression. For classes, use --no-regression."
            )
            learner = ModelLearner(method, True, context)
            census = learner.counter.census(units)
        units, census = learner.counter.spelled_once(units, census)
        weights.check_classes(census.checked().target.classes)
        note_units(context, units, census)
        finish = learner.started(units, census)
    if "regression" not in method.values and (is_number or learner.regression):
        context.complete_statement(_settled(method, learner.regression))
    model = finish()
    kind = SCORECARD_KIND if model.kind_name == SCORECARD else BOOSTED_TREES_KIND
    return {statement.one("OUTPUT")["Name"]: kind.layout(model, context)}


def _stated_regression(statement: Clause) -> bool | None:
    """Tell whether a number is to be predicted, if the statement says or implies it."""
    method, class_param = method_of(statement), statement.one("CLASSIFICATION-UNIT").find("CLASS-PARAM")
    if "regression" in method.values:
        return bool(method["regression"] == "YES")
    if class_param and class_param.get("Type") == REAL:
        return True
    return False if method.get("balance") == "YES" or method.children else None


def _are_amounts(statement: Clause, context: Context, name: str, census: Census) -> bool:
    """Tell whether a class of numbers calls for regression. A model that is learned again stays what it was."""
    earlier = earlier_version(statement, context)
    method, class_param = recorded(earlier, "METHOD"), recorded(earlier, "CLASS-PARAM")
    is_same = class_param is not None and class_param.get("select", "").removeprefix("@") == name
    if is_same and method is not None and method.get("regression"):
        return method.get("regression") == "YES"
    return are_amounts(name, census.target.classes)


def _settled(method: Clause, regression: bool) -> XmlElement:
    """Write METHOD with what the class turned out to be, so that folds and later versions keep to it."""
    element = written(method.name, {**method.values, "regression": "YES" if regression else "NO"})
    element.extend(written(weight.name, weight.values) for weight in method.children)
    return element


MINE_MODEL = Operator(
    Element(
        "MINE-MODEL",
        "Learns the model that best predicts a unit's class, or a number, on held-out units.",
        children=(
            SOURCE,
            CLASSIFICATION_UNIT,
            Element(
                "METHOD",
                "Without a Name, a SCORECARD unless BOOSTED trees are clearly better.",
                MineModel.grammar_attributes("METHOD"),
                (CLASS_WEIGHT,),
                optional=True,
            ),
            output(),
        ),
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
