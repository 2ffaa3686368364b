"""Learning a scorecard or boosted trees as a statement asks: once, or again on each fold."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from xdmsql.compile.units.typed_parameters import UnitRows
from xdmsql.errors import counted, listed
from xdmsql.language.statement import Clause
from xdmsql.mining.trees.tree_settings import Settings
from xdmsql.operators.classification.boosting.additive_model import AdditiveModel
from xdmsql.operators.classification.boosting.ensemble_models import fitted_model
from xdmsql.operators.classification.census import Census
from xdmsql.operators.classification.flat_learner import REGRESSION, TREE, FlatExamples, Learner, method_of
from xdmsql.operators.classification.options import MineModel, MineTree
from xdmsql.operators.models import Data, Scores
from xdmsql.operators.protocol import Context
from xdmsql.operators.tree_growth import growth_settings
from xdmsql.steps import Relation


@dataclass(frozen=True)
class ModelLearner:
    """A statement's METHOD, and whether it is to predict a number."""

    method: Clause
    regression: bool
    context: Context

    @property
    def weights(self) -> Settings:
        return growth_settings(self.method, MineTree, regression=self.regression)

    @property
    def counter(self) -> Learner:
        """The learner of trees, which checks the number of bins, and counts and spells the classes."""
        bins = {name: value for name, value in self.method.values.items() if name == "bins"}
        return Learner(
            Clause("METHOD", bins, (), self.method.place), REGRESSION if self.regression else TREE, self.context
        )

    def started(self, units: UnitRows, census: Census) -> Callable[[], AdditiveModel]:
        """Draw the sample, and return the rest of the learning, which may run when a live table is free again."""
        from xdmsql.operators.classification.boosting.model_choice import FEWEST_MEMBERS, fit
        from xdmsql.operators.classification.boosting.training_sample import draw, fetch_sample

        runner, note, seed = self.context.runner, self.context.note, self.method.get("seed", MineModel.seed)
        target = self.weights.weighing(census.target, census.statistics)
        drawn = draw(runner, units, census, seed)

        def fitted() -> AdditiveModel:
            sample = fetch_sample(runner, drawn, census, self.method.get("bins"), note)
            if sample.size < census.labelled:
                note(f"Fitted on a random sample of {counted(sample.size, 'unit')}.")
            result = fit(sample, target, census.statistics, self.method.get("Name"), seed)
            for message in result.notes:
                note(message)
            sizes = zip(target.classes, census.statistics, strict=False)
            if rare := [name for name, size in sizes if size < FEWEST_MEMBERS]:
                note(f"Warning: fewer than {FEWEST_MEMBERS} units have the class {listed(rare)}, too few to learn it.")
            return fitted_model(result.ensemble)

        return fitted


class ModelExamples:
    """Flat units in a work table, to learn a model from each fold's complement."""

    def __init__(self, data: Data, context: Context) -> None:
        method = method_of(data.statement)
        self._learner = ModelLearner(method, method.get("regression") == "YES", context)
        rest = tuple(clause for clause in data.statement.children if clause is not method)
        plain = replace(data, statement=replace(data.statement, children=rest))
        self._flat = FlatExamples(self._learner.counter.kind, plain, context)

    @property
    def units(self) -> Relation:
        return self._flat.units

    def learn(self, training: Relation | None) -> AdditiveModel:
        units = self._flat.unit_rows.among(training) if training else self._flat.unit_rows
        return self._learner.started(units, self._learner.counter.census(units).checked())()

    def scores(self, model: AdditiveModel, testing: Relation) -> Scores:
        return model.scores_of(self._flat.unit_rows.among(testing).with_parameters(model.parameters))
