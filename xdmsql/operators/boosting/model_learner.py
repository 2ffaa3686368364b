"""Learning a scorecard or boosted trees as a statement's METHOD asks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from xdmsql.compile.units.typed_parameters import REAL, UnitRows
from xdmsql.errors import counted, listed
from xdmsql.language.grammar import Element
from xdmsql.language.statement import Clause, written
from xdmsql.mining.amounts import are_amounts
from xdmsql.mining.trees.tree_settings import Settings
from xdmsql.operators.boosting.additive_model import AdditiveModel
from xdmsql.operators.boosting.ensemble_models import fitted_model
from xdmsql.operators.boosting.options import ModelOptions
from xdmsql.operators.flat.census import Census, check_bins
from xdmsql.operators.protocol import Context
from xdmsql.operators.shared_options import GrowthOptions
from xdmsql.operators.tree_growth import CLASS_WEIGHT, growth_settings
from xdmsql.operators.units.last_version import earlier_version, recorded

if TYPE_CHECKING:
    from xdmsql.operators.boosting.training_sample import Sample

METHOD = Element(
    "METHOD",
    "Without a Name, a SCORECARD unless BOOSTED trees are clearly better.",
    ModelOptions.grammar_attributes("METHOD"),
    (CLASS_WEIGHT,),
    optional=True,
)


@dataclass(frozen=True)
class ModelLearner:
    """A statement's METHOD, and whether it is to predict a number."""

    method: Clause
    regression: bool
    context: Context

    def __post_init__(self) -> None:
        check_bins(self.method)

    @property
    def weights(self) -> Settings:
        return growth_settings(self.method, GrowthOptions, regression=self.regression)

    @property
    def seed(self) -> int:
        return int(self.method.get("seed", ModelOptions.seed))

    def started(self, units: UnitRows, census: Census) -> Callable[[], AdditiveModel]:
        """Draw the sample, and return the rest of the learning, which may run when a live table is free again."""
        from xdmsql.operators.boosting.training_sample import draw, fetch_sample

        runner, bins = self.context.runner, self.method.get("bins")
        drawn = draw(runner, units, census, self.seed)
        return lambda: self.fitted(fetch_sample(runner, drawn, census, bins, self.context.note), census)

    def fitted(self, sample: "Sample", census: Census) -> AdditiveModel:
        """Fit a model to a sample of the units that the census counts."""
        from xdmsql.operators.boosting.model_choice import FEWEST_MEMBERS, fit

        note, settings = self.context.note, self.weights
        target = settings.weighing(census.target, census.statistics)
        if sample.size < census.labelled:
            note(f"Fitted on a random sample of {counted(sample.size, 'unit')}.")
        result = fit(sample, target, census.statistics, self.method.get("Name"), self.seed, settings.budget)
        for message in result.notes:
            note(message)
        settings.budget.note_stop(note)
        sizes = zip(target.classes, census.statistics, strict=False)
        if rare := [name for name, size in sizes if size < FEWEST_MEMBERS]:
            note(f"Warning: fewer than {FEWEST_MEMBERS} units have the class {listed(rare)}, too few to learn it.")
        return fitted_model(result.ensemble)

    def record_regression(self) -> None:
        """Write into METHOD what the class turned out to be, so that folds and later versions keep to it."""
        element = written("METHOD", {**self.method.values, "regression": "YES" if self.regression else "NO"})
        element.extend(written(weight.name, weight.values) for weight in self.method.children)
        self.context.complete_statement(element)


def stated_regression(method: Clause, class_param: Clause | None) -> bool | None:
    """Tell whether a number is to be predicted, if the statement says or implies it."""
    if "regression" in method.values:
        return bool(method["regression"] == "YES")
    if class_param and class_param.get("Type") == REAL:
        return True
    return False if method.get("balance") == "YES" or method.children else None


def holds_amounts(statement: Clause, context: Context, name: str, classes: Sequence[str]) -> bool:
    """Tell whether a class of numbers calls for regression. A model that is learned again stays what it was."""
    earlier = earlier_version(statement, context)
    method, class_param = recorded(earlier, "METHOD"), recorded(earlier, "CLASS-PARAM")
    is_same = class_param is not None and class_param.get("select", "").removeprefix("@") == name
    if is_same and method is not None and method.get("regression"):
        is_regression = method.get("regression") == "YES"
    else:
        is_regression = are_amounts(name, classes)
    if is_regression:
        context.note(f"{name} holds amounts, so this is a regression. For classes, use --no-regression.")
    return is_regression
