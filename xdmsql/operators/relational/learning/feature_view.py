"""The features that a learner tests at moments: those of `mine features`, chosen on its training examples."""

from copy import copy
from dataclasses import replace

from xdmsql.compile.relational.features.definitions import DATE
from xdmsql.compile.relational.learning import decisions, feature_relation
from xdmsql.compile.relational.learning.feature_relation import FEATURES
from xdmsql.compile.time_splits import part_of
from xdmsql.operators.relational.bias.key_bias import FEW_VALUES, mode_text
from xdmsql.operators.relational.features.feature_task import FeatureTask
from xdmsql.operators.relational.features.wording import described
from xdmsql.operators.relational.learning.example_view import ExampleView, engine_of
from xdmsql.operators.relational.learning.seen_relations import feature_source
from xdmsql.steps import Relation

MOST_FEATURES = 60


def with_features(view: ExampleView, task: FeatureTask, among: Relation | None, *, regression: bool) -> ExampleView:
    """Add the best features of some examples, or of all, as a relation with its modes.

    The latest examples have no say in the choice, since a tree is validated on them, unless the others are alike.
    """
    context, examples, key = task.context, task.examples, view.setting.key
    (split,) = examples.splits(1, among)
    earlier = context.runner.run(part_of(Relation(decisions.among(examples.table, among).code), split.training))
    varies = len(context.runner.fetch(decisions.class_counts(decisions.among(examples.table, earlier), 2))) > 1
    chosen = task.chosen(task.training(earlier if varies else among, regression), 0, MOST_FEATURES)
    # The individual's own row has modes already.
    chosen = [feature for feature in chosen if feature.path and feature.reading != DATE]
    if not (features := {name: one for (name, _), one in zip(described(chosen, key), chosen, strict=True)}):
        return view
    setting, relation = copy(view.setting), feature_relation.schema(features, key, view.setting.relations[key.relation])
    setting.relations = {**setting.relations, FEATURES: relation}
    source = feature_source(features, key, task.tables(examples.table), context.runner)
    engine = engine_of(setting, {**view.engine.sources, FEATURES: source}, context, view.engine.people)
    inputs = {column: f"+{kind}" for column, kind in zip(key.columns, setting.key_types, strict=True)}
    modes = [
        replace(
            setting.read_mode(mode_text(relation, inputs | {name: test}), setting.bias),
            most_constants=FEW_VALUES if test == "#" else 0,
        )
        for name in features
        for test in (["#"] if relation.types[name] == "text" else [">= #", "< #"])
    ]
    setting.modes = [*modes, *setting.modes]
    return ExampleView(replace(view.perspective, features=features), setting, engine)
