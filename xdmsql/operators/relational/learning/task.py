"""A relational learning task: the individuals, their classes, and a bias from which the class cannot be reached."""

from collections.abc import Callable, Collection
from typing import Any

from xdmsql.compile import storing
from xdmsql.compile.relational.learning import decisions
from xdmsql.errors import InputError, LimitError, counted, listed, located
from xdmsql.language.statement import Clause
from xdmsql.mining.amounts import warning_on_dates
from xdmsql.operators.models import Data, Scores
from xdmsql.operators.protocol import Context
from xdmsql.operators.relational.bias.automatic_bias import infer_modes
from xdmsql.operators.relational.bias.modes import check_reachable
from xdmsql.operators.relational.learning.class_sources import TRUTH_VALUES, ClassSource
from xdmsql.operators.relational.learning.leaks import bar
from xdmsql.operators.relational.learning.targets import infer_typed_modes, needs_types, with_examples
from xdmsql.operators.relational.learning.view_definitions import ViewDefinitions
from xdmsql.operators.relational.models.relational_model import RelationalModel, analyze
from xdmsql.operators.relational.setting import Setting
from xdmsql.operators.units.last_version import stays_amounts
from xdmsql.schema.names import sql_name
from xdmsql.steps import Relation

MAX_CLASSES = 1000

# From the task, a table of `Task.labelled`, and METHOD.
Learn = Callable[["Task", Relation, Clause], RelationalModel]


class Task:
    """The `Examples` of every relational method, from which models are learned and scored."""

    def __init__(self, data: Data, context: Context, method: Clause, learn: Learn, *, regression: bool | None) -> None:
        """Read the data and the classes. If `regression` is None, it is one where the class holds amounts."""
        statement = with_examples(data.statement, context)
        self.statement, self.context, self.method, self._learn = statement, context, method, learn
        self.setting = setting = Setting(statement, context, learning=True)
        if not (clause := statement.find("CLASS-PARAM")):
            raise InputError(f"{statement.name} needs CLASS-PARAM, which says what to predict.", statement.place)
        self._class_source = class_source = ClassSource(setting, context, clause, data.fold)
        self.name = class_source.name
        views = ViewDefinitions(statement, context)
        self.barred = bar(setting, views, class_source.label_atoms, class_source.fold_atoms, statement.all("ALLOW"))
        if str(self.barred):
            context.note(f"Barred from the model, since the class would leak: {self.barred}.")
        if setting.modes:
            self._drop_leaking_modes()
            self.engine = setting.engine([*((m.relation, m.columns) for m in setting.modes), *class_source.wanted])
        elif needs_types(statement, setting):
            self.engine = infer_typed_modes(statement, setting, context, class_source.wanted)
        else:
            self.engine = infer_modes(setting, context, setting.bias.values, class_source.wanted, learning=True)
        analyze(setting, self.engine, context)
        self.units = class_source.units(self.engine)
        with located(clause.place):
            self.classes = self._checked_classes(regression)
        if not setting.modes:
            raise self.no_test

    @property
    def no_test(self) -> InputError:
        without = f", without {self.barred}" if str(self.barred) else ""
        return InputError(
            f"The bias yields no test{without}. Declare foreign keys, or write a MODE.",
            self.setting.bias.place,
        )

    def labelled(self, training: Relation | None) -> Relation:
        """Make the table of examples: `individual`, and `class` as a place in `classes` or a regression's `value`."""
        runner = self.context.runner
        examples = runner.run(decisions.examples(decisions.among(self.units, training), self.classes))
        runner.fetch(storing.analyze(examples))
        return examples

    def learn(self, training: Relation | None) -> RelationalModel:
        return self._learn(self, self.labelled(training), self.method)

    def scores(self, model: RelationalModel, testing: Relation) -> Scores:
        self._class_source.refuse_shared_names(self.units)
        return model.scores_of(decisions.among(self.units, testing), self.setting, self.engine)

    def _drop_leaking_modes(self) -> None:
        setting = self.setting
        check_reachable(setting.modes, setting.key_types)
        # A mode for a target only declares its types: a body reaches it through what is learned.
        targets = {sql_name(target["relation"].strip()) for target in self.statement.all("TARGET")}
        others = (mode for mode in setting.modes if sql_name(mode.relation) not in targets)
        if leaking := [mode.text for mode in others if not self.barred.admits(mode)]:
            self.context.note(f"Left out {counted(len(leaking), 'mode')} that would read it: {listed(leaking)}.")
        setting.modes = list(filter(self.barred.admits, setting.modes))

    def _are_amounts(self, numbers: Collection[str]) -> bool:
        return stays_amounts(self.statement, self.context, self.name, numbers)

    def _checked_classes(self, regression: bool | None) -> tuple[str, ...]:
        """List the classes, which a regression has none of, and refuse those that cannot be learned."""
        runner, key, class_source = self.context.runner, self.setting.key.relation, self._class_source
        counts = dict[Any, int](runner.fetch(decisions.class_counts(self.units, MAX_CLASSES + 2)))
        if unlabelled := counts.pop(None, 0):
            self.context.note(f"Left out {counted(unlabelled, 'individual')} without a class.")
        if not counts:
            raise InputError(f"No individual of {key} has a class." if unlabelled else f"{key} is empty.")
        if regression is None and (regression := class_source.is_number and self._are_amounts(counts)):
            self.context.note(f"{self.name} holds amounts, so this is a regression. For classes, set OUTPUT's Type.")
        if regression:
            if unfit := runner.fetch(decisions.no_number(self.units)):
                ((unit, label),) = unfit
                raise InputError(f"A regression needs numbers, but {self.name} is {label[:40]!r} for {unit}.")
            return ()
        if len(counts) > MAX_CLASSES:
            raise LimitError(f"{self.name} has over {MAX_CLASSES:,} classes. For a number, learn a REGRESSION-TREE.")
        if len(counts) == 1 and class_source.is_truth:
            side, which = ("positive", "no") if TRUTH_VALUES[0] in counts else ("negative", "every")
            raise InputError(f"There are no {side} examples: {self.name} holds for {which} individual of {key}.")
        if len(counts) == 1:
            raise InputError(f"Every individual has the class {next(iter(counts))}, so there is nothing to learn.")
        if warning := warning_on_dates(self.name, counts):
            self.context.note(warning)
        return tuple(counts)
