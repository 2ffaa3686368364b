"""Learning a model from flat units as a statement asks: once, or again on each fold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from xdmsql.compile.units.typed_parameters import REAL, UnitRows
from xdmsql.errors import InputError, listed
from xdmsql.language.statement import Clause
from xdmsql.mining.score_advice import SCORE_ADVICE
from xdmsql.mining.trees.decision_tree import Leaf
from xdmsql.mining.trees.tree_settings import Settings
from xdmsql.operators.classification.flat_cba import CBA_SETTINGS, cba
from xdmsql.operators.classification.options import MineTree
from xdmsql.operators.flat.census import Census, census_of, check_bins, spelled_once
from xdmsql.operators.flat.flat_models import FlatModel, FlatTree, RuleList
from xdmsql.operators.models import Data, Scores
from xdmsql.operators.protocol import Context
from xdmsql.operators.tree_growth import CLASS_WEIGHT, TREE_SETTINGS, growth_settings
from xdmsql.operators.units.parameters import read_units
from xdmsql.steps import Relation, subquery

TREE, RULES, REGRESSION = "CLASSIFICATION-TREE", "CLASSIFICATION-RULES", "REGRESSION-TREE"
_OWN_SETTINGS = {
    "TREE": [*(setting.name for setting in TREE_SETTINGS), "bins", CLASS_WEIGHT.name],
    "CBA": [setting.name for setting in CBA_SETTINGS],
}


@dataclass(frozen=True)
class Learner:
    """A statement's method, checked, and the kind of model that it is to give."""

    method: Clause
    kind: str
    context: Context

    def __post_init__(self) -> None:
        name, place = self.method.get("Name", "TREE"), self.method.place
        given = [*self.method.values, *(child.name for child in self.method.children)]
        if setting := next((one for one in given if one not in ("Name", *_OWN_SETTINGS[name])), None):
            raise InputError(f"{name} has no setting {setting}. It takes {listed(_OWN_SETTINGS[name])}.", place)
        if name != "TREE" and self.kind != RULES:
            raise InputError(f"{name} gives {RULES}, and no {self.kind}. Change the OUTPUT's Type.", place)
        if "count" in given and ("support" in given or self.method.get("per-class") == "YES"):
            raise InputError("A count replaces support and per-class. Give one or the other.", place)
        check_bins(self.method)

    @property
    def settings(self) -> Settings:
        return growth_settings(self.method, MineTree, regression=self.kind == REGRESSION)

    def census(self, units: UnitRows) -> Census:
        return census_of(units, self.context, regression=self.kind == REGRESSION)

    def started(self, units: UnitRows, census: Census) -> Callable[[], FlatModel]:
        """Read the units, and return the rest of the learning, which may run when a live table is free again."""
        screened = len(units.all_parameters) if units.batches else 0
        if screened:
            units = self._screened(units, census)
        if self.method.get("Name") == "CBA":
            return partial(self._by_association, units.over(self.context.runner.run(units.labelled().copy())), census)
        from xdmsql.mining.trees.validation import learned_tree
        from xdmsql.operators.classification.flat_folds import FlatFolds
        from xdmsql.operators.flat.binning import encode, learn_bins

        runner, settings = self.context.runner, self.settings
        if not (bins := learn_bins(runner, units, census, self.method.get("bins"), self.context.note)):
            names = listed(parameter.name for parameter in units.parameters)
            raise InputError(f"There is no usable parameter: no unit with a class has a value for {names}.")
        encoded = encode(runner, units, census, bins, in_folds=settings.prune)
        folds = FlatFolds(runner, encoded, census, settings.for_growing, screened)

        def grown() -> FlatModel:
            tree = FlatTree(learned_tree(census.target, census.statistics, folds, settings, self.context.note))
            folds.drop()
            return tree.checked().as_rules().checked() if self.kind == RULES else tree.checked()

        return grown

    def _screened(self, units: UnitRows, census: Census) -> UnitRows:
        from xdmsql.operators.classification.parameter_screening import screened

        chosen = screened(self.context.runner, units, census, self.settings.for_growing, self.method.get("bins"))
        self.context.note(
            f"Tried each of the {len(units.all_parameters):,} parameters alone, and learned from the best "
            f"{len(chosen.parameters)}. To combine others, name them."
        )
        return chosen

    def _by_association(self, units: UnitRows, census: Census) -> FlatModel:
        """Learn rules by CBA. A default that no unit was left to takes its probabilities from all of them."""
        rules = []
        for conditions, prediction, counts in cba(self.context, units, census, self.method):
            statistics = tuple(counts.get(name, 0) for name in census.target.classes)
            rules.append((conditions, Leaf(prediction, statistics if any(statistics) else census.statistics)))
        self.context.note(SCORE_ADVICE)
        return RuleList(census.target, rules).checked()


def method_of(statement: Clause) -> Clause:
    return statement.find("METHOD") or Clause("METHOD", {}, (), statement.place)


def stored_units(data: Data, context: Context, *, regression: bool) -> UnitRows:
    """Copy labelled units to a work table, with each class in one spelling."""
    class_type = REAL if regression else None
    with read_units(data.statement, context, fold=data.fold, class_type=class_type, to_learn=True) as units:
        stored = units if units.batches else units.over(context.runner.run(units.copy()))
    return stored if regression else spelled_once(stored, census_of(stored, context, regression=False), context)[0]


class FlatExamples:
    """Flat units in a work table, to learn from each fold's complement."""

    def __init__(self, kind: str, data: Data, context: Context) -> None:
        self._learner = Learner(method_of(data.statement), kind, context)
        self.unit_rows = stored_units(data, context, regression=kind == REGRESSION)

    @property
    def units(self) -> Relation:
        return subquery(self.unit_rows.query)

    def learn(self, training: Relation | None) -> FlatModel:
        units = self.unit_rows.among(training) if training else self.unit_rows
        return self._learner.started(units, self._learner.census(units).checked())()

    def scores(self, model: FlatModel, testing: Relation) -> Scores:
        return model.scores_of(self.unit_rows.among(testing).with_parameters(model.parameters))
