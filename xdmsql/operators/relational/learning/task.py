"""A relational learning task: the individuals, their classes, and a bias from which the class cannot be reached."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from xdmsql.compile import storing
from xdmsql.compile.relational.learning import decisions
from xdmsql.compile.relational.learning.aggregates import Question
from xdmsql.errors import InputError, counted, listed
from xdmsql.language.statement import Clause
from xdmsql.operators.models import Data, Scores
from xdmsql.operators.protocol import Context
from xdmsql.operators.relational.bias.automatic_bias import infer_modes
from xdmsql.operators.relational.bias.modes import check_reachable
from xdmsql.operators.relational.features.feature_task import FeatureTask, wanted_columns
from xdmsql.operators.relational.learning.example_source import ExampleSource
from xdmsql.operators.relational.learning.example_view import derived_from, example_view
from xdmsql.operators.relational.learning.feature_view import with_features
from xdmsql.operators.relational.learning.targets import infer_typed_modes, needs_types, with_examples
from xdmsql.operators.relational.models.relational_model import RelationalModel, analyze
from xdmsql.operators.relational.models.signature import Signature
from xdmsql.operators.relational.setting import Setting
from xdmsql.schema.names import sql_name
from xdmsql.steps import Relation, Step

# From the task, a table of `Task.labelled`, and METHOD.
Learn = Callable[["Task", Relation, Clause], RelationalModel]


class Task:
    """The `Examples` of every relational method, from which models are learned and scored."""

    def __init__(self, data: Data, context: Context, method: Clause, learn: Learn, *, regression: bool | None) -> None:
        """Read the data and the classes. If `regression` is None, it is one where the class holds amounts."""
        statement = with_examples(data.statement, context)
        self.statement, self.context, self.method, self._learn = statement, context, method, learn
        self.setting = setting = Setting(statement, context, learning=True)
        if not statement.find("CLASS-PARAM"):
            raise InputError(f"{statement.name} needs CLASS-PARAM, which says what to predict.", statement.place)
        data = replace(data, statement=statement)
        self.source = source = ExampleSource.for_learning(data, setting, context, now_is_timeless=True)
        self.name, self.barred = source.name, source.barred
        has_modes = bool(setting.modes)
        is_typed = not has_modes and needs_types(statement, setting)
        derives = setting.bias.get("derived", "NO" if has_modes or is_typed else "YES") == "YES"
        if has_modes:
            self._drop_leaking_modes()
        wanted = [*source.wanted, *(derived_from(setting) if derives else ())]
        has_features = derives and bool(source.timeline) and method.get("aggregates") != "NO"
        if has_features:
            wanted += wanted_columns(setting, source)
        if has_modes:
            engine = setting.engine([*((mode.relation, mode.columns) for mode in setting.modes), *wanted])
        elif is_typed:
            engine = infer_typed_modes(statement, setting, context, wanted)
        else:
            limits = {**setting.bias.values, "derived": "YES" if derives else "NO"}
            engine = infer_modes(setting, context, limits, wanted, learning=True)
        analyze(setting, engine, context)
        source.refuse_future(engine, {mode.relation for mode in setting.modes})
        self.examples = source.examples(engine)
        self.units, self.timeline = self.examples.table, source.timeline
        self.classes = source.classes(self.examples, regression)
        self._stored = setting
        self._features = FeatureTask(context, setting, source, engine, self.examples) if has_features else None
        self._view = example_view(
            setting, engine, context, self.examples, self.barred, derives=derives, has_features=has_features
        )
        self._perspective, self.setting, self.engine = self._view
        if not self.setting.modes and not has_features:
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
        if self._features:
            view = with_features(self._view, self._features, training, regression=not self.classes)
            self._perspective, self.setting, self.engine = view
        return self._learn(self, self.labelled(training), self.method)

    def scores(self, model: RelationalModel, testing: Relation) -> Scores:
        self.source.refuse_shared_names(self.units)
        return self.scores_among(model, testing)

    def scores_among(self, model: RelationalModel, chosen: Relation, *, are_few: bool = False) -> Scores:
        engine, derive = self.engine, partial(self.setting.derive, rows=self.engine.rows)
        units = decisions.among(self.units, chosen)
        if are_few:  # each question joins with them
            units = self.context.runner.run(Step("held_out_units", "SELECT * FROM {units} unit", units=units))
            self.context.runner.fetch(storing.analyze(units))
        return model.scores_of(units, engine.key, engine.relations, engine.sources, derive, are_few=are_few)

    def signature(self, questions: Iterable[Question], definitions: str = "") -> Signature:
        """Describe what a model with these questions reads."""
        return Signature.of(self._stored, questions, definitions, self._perspective)

    def _drop_leaking_modes(self) -> None:
        setting = self.setting
        check_reachable(setting.modes, setting.key_types)
        # A mode for a target only declares its types: a body reaches it through what is learned.
        targets = {sql_name(target["relation"].strip()) for target in self.statement.all("TARGET")}
        others = (mode for mode in setting.modes if sql_name(mode.relation) not in targets)
        if leaking := [mode.text for mode in others if not self.barred.admits(mode)]:
            self.context.note(f"Left out {counted(len(leaking), 'mode')} that would read it: {listed(leaking)}.")
        setting.modes = list(filter(self.barred.admits, setting.modes))
