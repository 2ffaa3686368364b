"""MINE-FEATURE-MODEL, which learns a scorecard or boosted trees from the tables around the individuals."""

from dataclasses import replace

from xdmsql.compile.relational.features import results, samples
from xdmsql.compile.relational.learning import decisions
from xdmsql.errors import InputError, counted
from xdmsql.language.grammar import Element, output
from xdmsql.language.statement import Clause, XmlElement
from xdmsql.operators.boosting.model_learner import METHOD, ModelLearner, stated_regression
from xdmsql.operators.models import Data, ModelKind, Scores
from xdmsql.operators.protocol import Context, Operator
from xdmsql.operators.relational.features.feature_model import KIND, FeatureModel, signature_of
from xdmsql.operators.relational.features.feature_task import FeatureTask
from xdmsql.operators.relational.features.mine_features import DEFINITIONS, FEATURES, definitions, most_features
from xdmsql.operators.relational.grammar import EXAMPLES, SETTING
from xdmsql.results.kind import Kind, Rows
from xdmsql.results.models import IMPORTANCE
from xdmsql.schema.layout import Layout
from xdmsql.steps import Relation

_ENOUGH_FOR_ONE_SPLIT = 5000  # examples. Fewer are validated on several blocks of time.


class FeatureExamples:
    """The examples of a statement, from any part of which features are chosen and a model is learned."""

    def __init__(self, data: Data, context: Context) -> None:
        statement = data.statement
        if not statement.find("CLASS-PARAM"):
            raise InputError(f"{statement.name} needs CLASS-PARAM, which says what to predict.", statement.place)
        method = statement.find("METHOD") or Clause("METHOD", {}, (), statement.place)
        stated = stated_regression(method, statement.find("CLASS-PARAM"))
        weights, self._most = ModelLearner(method, bool(stated), context).weights, most_features(statement)
        self._task = task = FeatureTask.read(data, context)
        self.examples, self.units = task.examples, task.examples.table
        weights.check_classes(classes := task.source.classes(task.examples, stated))
        self.learner = ModelLearner(method, not classes, context)

    def learn(self, training: Relation | None) -> FeatureModel:
        from xdmsql.operators.boosting.training_sample import sampling_rates
        from xdmsql.operators.relational.features.training_matrix import binned_sample

        task, learner, context = self._task, self.learner, self.learner.context
        examples = task.training(training, learner.regression)
        census, chosen = examples.census, task.chosen(examples, learner.seed, self._most)
        assert census
        parameters = task.parameters(chosen)
        drawn = task.drawn(examples, sampling_rates(census, len(chosen)), learner.seed)
        splits = self.examples.splits(1 if drawn.examples.rows >= _ENOUGH_FOR_ONE_SPLIT else 3, training)
        if examples.individuals == examples.size:
            splits = [split for split in splits if split.in_time]  # else the usual folds go by individual already
        elif not self.examples.span:
            # The classes may look further ahead than was guessed, and then an individual's earlier ones tell its later.
            splits = [one for split in splits for one in samples.crossed(split, drawn.examples)]
        pairs, classes = list(zip(chosen, parameters, strict=True)), len(census.target.classes)
        sample = binned_sample(context.runner, drawn, pairs, splits, classes, learner.method.get("bins"))
        points = learner.fitted(sample, census)
        features = {parameter.column: feature for feature, parameter in pairs}
        used = [features[parameter.column] for parameter in points.parameters.values()]
        context.note(
            f"Learned from {counted(census.labelled, 'example')} and {counted(len(chosen), 'feature')}, "
            f"of which the model uses {len(used):,}."
        )
        return FeatureModel(points, features, *signature_of(used, task.setting))

    def scores(self, model: FeatureModel, testing: Relation) -> Scores:
        runner = self.learner.context.runner
        self._task.source.refuse_shared_names(self.units)
        examples = runner.run(results.stored_units(samples.all_of_them(decisions.among(self.units, testing))))
        return model.scores_of(self._task.tables(examples), runner)


def _tables(document: XmlElement) -> list[tuple[Kind, Rows]]:
    model = FeatureModel.read(document)
    ranked = sorted(model.importance().items(), key=lambda pair: -pair[1])
    texts = [(name, parameter.name) for name, parameter in model.parameters.items()]
    return [
        model.rule_table(),
        (IMPORTANCE, ranked),
        (DEFINITIONS, definitions(model.features, texts, model.signature, model.timeline)),
    ]


FEATURE_MODEL = ModelKind(KIND, KIND, _tables, FeatureModel.read, FeatureExamples)


def mine_feature_model(statement: Clause, context: Context) -> dict[str, Layout]:
    examples = FeatureExamples(Data(statement), context)
    if "regression" not in examples.learner.method.values:
        examples.learner.record_regression()
    return {statement.one("OUTPUT")["Name"]: FEATURE_MODEL.layout(examples.learn(None), context)}


MINE_FEATURE_MODEL = Operator(
    Element(
        "MINE-FEATURE-MODEL",
        "Learns a scorecard or boosted trees from aggregates of the rows around each individual.",
        children=(
            *SETTING,
            *EXAMPLES,
            replace(FEATURES, attributes=tuple(one for one in FEATURES.attributes if one.name != "seed")),
            METHOD,
            output(),
        ),
    ),
    mine_feature_model,
    """
    <MINE-FEATURE-MODEL>
      <SOURCE item="purchases"/>
      <KEY relation="purchases" column="receipt"/>
      <BACKGROUND>dear(R) :- purchases(receipt: R, price: P), P > 4.</BACKGROUND>
      <CLASS-PARAM predicate="dear(R)"/>
      <OUTPUT Name="receipt model"/>
    </MINE-FEATURE-MODEL>
    """,
)
