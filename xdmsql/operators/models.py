"""What every model can do: predict in SQL, explain itself, and be learned again."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from xdmsql.compile.evaluation import predictions
from xdmsql.compile.relational.time.timeline import Timeline
from xdmsql.compile.time_splits import Split
from xdmsql.compile.units.fields import Field
from xdmsql.errors import InputError
from xdmsql.language.statement import Clause, XmlElement
from xdmsql.language.xpath import XPath
from xdmsql.operators.protocol import Context, Reasons
from xdmsql.operators.units.unit_names import named_units
from xdmsql.postgres.runner import Runner
from xdmsql.results.kind import DocumentKind, Kind, Rows, kind_of
from xdmsql.results.models import CLASS_RULES, IMPORTANCE, VALUE_RULES
from xdmsql.results.reading import apparent_kind, whole_document
from xdmsql.schema.layout import Column, DocumentLayout, Layout
from xdmsql.steps import Relation, Sql

SCORECARD, BOOSTED_TREES = "SCORECARD", "BOOSTED-TREES"
# In `Data.statement`, the MOMENT of the statement that applies a model, beside that of the one that learned it.
APPLIED_MOMENT = "APPLIED-MOMENT"


@dataclass(frozen=True)
class Data:
    """The units that a model learns from or is applied to."""

    # The statement that learned the model, with the SOURCE and any unit clause of the one that applies it.
    # For a model that was written by hand, it has only those.
    statement: Clause
    labelled: bool = True  # whether the class is read. If not, the source need not have it.
    fold: XPath | None = None  # read from each unit, and like the class never part of what a model sees
    carried: bool = False  # whether `Scores.parameters` are to be all of a unit's simple values, used or not
    shown: Mapping[str, XPath] = field(default_factory=dict)  # what they are to have beside those that are used


@dataclass(frozen=True)
class Scores:
    """A query with exactly one row for each unit. Its columns:

    - `id`: a bigint that rises in the order of the units;
    - `unit`: what users join by, of the type `unit_type`;
    - `time`: the moment, as a timestamp. Only where the model `is_timed`, and then a unit may recur;
    - `label`: the true class as trimmed text, or null. Only where the data is labelled;
    - `prediction`: a class as text, or for regression a float8;
    - `confidence`, and `p0`, `p1`, … for the model's classes, as float8. Not for regression;
    - `rule`: the number, from 1, of the `Model.rules` that decided, or null in a model that adds them up;
    - each of the `parameters`, under its `held_as`.
    """

    query: Sql
    unit_type: str
    parameters: Sequence[Column] = ()
    counts: Sql | None = None  # a faster query, if any, for a `count` of units beside their `label` and outcome


@dataclass(frozen=True)
class Rule:
    """A leaf or a rule, as the model's SQL view shows it."""

    condition: str
    prediction: str | float
    count: float | None = None
    confidence: float | None = None


@dataclass(frozen=True)
class Prediction:
    """One row of classified data."""

    rule: int  # the number, from 1, of the `Model.rules` that decided
    outcome: str | float
    confidence: float | None
    values: Mapping[str, Any]  # of the unit's parameters, under the names that the model has for them
    row: Sql  # a query for the row, which has `id` and `unit`
    fields: Mapping[str, Field]  # how that query's rows give the same values

    @property
    def ending(self) -> str:
        """The last step of its explanation."""
        outcome = self.outcome
        return f"so the class is {outcome}" if isinstance(outcome, str) else f"so the value is {outcome:g}"


class Model(ABC):
    """Something that predicts a class or a number for each unit, in SQL."""

    classes: Sequence[str]  # empty for regression
    has_importance = False  # whether its kind of model measures that
    timeline: Timeline | None = None  # of one that predicts at a moment

    @property
    def is_timed(self) -> bool:
        """Whether it predicts at a moment, which its scores then have as `time`."""
        return self.timeline is not None

    @property
    def parameters(self) -> Mapping[str, object]:
        """The values of a unit that it tests, by name."""
        return {}

    @abstractmethod
    def xml(self) -> XmlElement:
        """Write all that applying the model needs, but for the unit. Reading this back gives the same predictions."""

    @abstractmethod
    def rules(self) -> Iterable[Rule]:
        """List the leaves or rules. The default, if there is one, comes last."""

    @abstractmethod
    def text(self) -> str:
        """Describe the model in plain words."""

    @abstractmethod
    def scores(self, data: Data, context: Context) -> AbstractContextManager[Scores]:
        """Open the query that applies the model to the data. It may be run only within the block."""

    def explain(self, prediction: Prediction) -> Sequence[str]:
        """List the steps that led to a prediction."""
        return [list(self.rules())[prediction.rule - 1].condition]

    def why(self, prediction: Prediction, runner: Runner) -> Reasons:
        """List the steps that led to a prediction, and then the outcome."""
        return Reasons(["step", "reason"], predictions.numbered_texts([*self.explain(prediction), prediction.ending]))

    def deciding(self, rule: int) -> tuple["Model", int]:
        """Give a model and the number of its rule that decides just the units to which this model's rule applies."""
        return self, rule

    def rule_table(self) -> tuple[Kind, Rows]:
        """Give the model's own SQL view."""
        width = 4 if self.classes else 3
        rules = [(rule.condition, rule.prediction, rule.count, rule.confidence)[:width] for rule in self.rules()]
        return CLASS_RULES if self.classes else VALUE_RULES, rules

    def importance(self) -> Mapping[str, float]:
        """Give each parameter's share of what the model gains. The shares sum to 1."""
        return {}

    def class_weights(self, counts: Mapping[str, int]) -> Mapping[str, float] | None:
        """Say what each class's recall counts in the cost-weighted accuracy on such units, summing to 1."""
        return None

    def written(self, format: str) -> str:
        """Write the model as sql, pmml or prolog."""
        raise InputError(f"This kind of model cannot be written as {format}.")


class Examples(Protocol):
    """Labelled units that were read once, to learn from any part of them."""

    @property
    def units(self) -> Relation:
        """The units' table, with `id`, `unit` and `label` as in `Scores`, and `fold` as text where the data has one."""

    def learn(self, training: Relation | None) -> Model:
        """Learn from the labelled units whose `id` is in `training`, or from all, and see nothing of the others."""

    def scores(self, model: Any, testing: Relation) -> Scores:
        """Score the units whose `id` is in `testing` by a model from `learn`. Their labels stay hidden from it."""


class Splitter(Protocol):
    def splits(self, count: int, among: Relation | None = None, share: float = ...) -> Sequence[Split]:
        """Split the latest `share` of the examples into up to `count` tests, or give none if they have no moments."""


@runtime_checkable
class TimedExamples(Protocol):
    """`Examples` that may have moments, which their folds then follow."""

    @property
    def examples(self) -> Splitter: ...


@dataclass(frozen=True)
class ModelKind(DocumentKind):
    """A kind of model, which says how one is read back and how it is learned again."""

    read: Callable[[XmlElement], Model]  # raises InputError on what it cannot use
    examples: Callable[[Data, Context], Examples]

    def layout(self, model: Model, context: Context) -> Layout:
        return self.stored(context.runner, model.xml())


def model_kind(
    name: str, root: str, read: Callable[[XmlElement], Model], examples: Callable[[Data, Context], Examples]
) -> ModelKind:
    """Declare a kind of model. Where `name` differs from `root`, its root element has the attribute Kind=name."""
    return ModelKind(name, root, lambda document: _tables(read(document)), read, examples)


def stored_model(runner: Runner, name: str, layout: Layout) -> tuple[ModelKind, Model]:
    """Read an item as a model, whether it was mined or written by hand."""
    if isinstance(layout, DocumentLayout) and isinstance(apparent_kind(layout), ModelKind):
        document = whole_document(runner, layout)
        if isinstance(kind := kind_of(document), ModelKind):
            try:
                return kind, kind.read(document)
            except InputError as error:
                raise InputError(f"In the model '{name}': {error.message}") from None
    raise InputError(f"'{name}' is no model, but of the kind {layout.kind}. Name a tree or a classifier.")


def units_decided_by(model: Model, rule: int, statement: Clause, context: Context) -> Reasons:
    """List the training units that reach a leaf or rule."""
    names = ["unit", "time"] if model.is_timed else ["unit"]
    model, rule = model.deciding(rule)
    with model.scores(Data(named_units(statement, context)), context) as scores:
        units = context.runner.run(predictions.decided_by(scores.query, rule, names))
    return Reasons([*names, "class" if model.classes else "value"], predictions.listed_units(units, names))


def _tables(model: Model) -> list[tuple[Kind, Rows]]:
    tables = [model.rule_table()]
    if (importance := model.importance()) or model.has_importance:  # also if empty, or its view would come and go
        tables.append((IMPORTANCE, sorted(importance.items(), key=lambda pair: -pair[1])))
    return tables
