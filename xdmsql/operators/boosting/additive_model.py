"""What a model that adds up points does, whether they come from a scorecard or from trees."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from math import floor, fsum, log, log10

from xdmsql.compile.classification import additive_scores as steps
from xdmsql.compile.classification.bin_encoding import Bins
from xdmsql.compile.classification.conditions import Condition
from xdmsql.compile.units.typed_parameters import INTEGER, REAL, Parameter, UnitRows
from xdmsql.errors import InputError, LimitError
from xdmsql.language.statement import XmlElement
from xdmsql.mining.trees.decision_tree import Leaf, Target
from xdmsql.operators.boosting.ensemble import Characteristic, Ensemble, scored_classes
from xdmsql.operators.boosting.ensemble_pmml import EnsemblePmml
from xdmsql.operators.boosting.ensemble_xml import ensemble_xml
from xdmsql.operators.exported_scores import SQL_SCORES, lateral_scores
from xdmsql.operators.flat.flat_models import MAX_CONSTANTS, RuleList
from xdmsql.operators.models import Data, Model, Prediction, Rule, Scores
from xdmsql.operators.protocol import Context, Reasons
from xdmsql.operators.units.known_parameters import read_known
from xdmsql.postgres.runner import Runner
from xdmsql.results.kind import Kind, Rows, flat_kind
from xdmsql.schema.layout import FLOAT, Column
from xdmsql.steps import Sql, literal, sql

POINTS = flat_kind(
    "POINTS",
    "TERM",
    {"parameter": "text", "condition": "text", "class": "text", "points": FLOAT, "count": "numeric", "tree": "integer"},
)
_WHY_DIGITS = 9  # of a unit's largest contribution
_MOST_COLUMNS = 1400  # of a layer, which has two for each parameter and three for each class
_LEAST_WEIGHT = 1e-300  # stands for 0, which has no logarithm


@dataclass(frozen=True)
class Term:
    """Points that the units get which meet some conditions: a row of the model's SQL view."""

    conditions: Sequence[Condition]
    words: str
    score: int
    points: float
    count: float
    parameter: str | None = None
    tree: int | None = None


class AdditiveModel(Model):
    """A base and points for each score, with the weights of the classes in the base."""

    has_importance = True
    explains_zeros = True  # whether `why` lists the parameters that add nothing
    kind_name: str

    def __init__(self, ensemble: Ensemble, bins: Sequence[Bins], constants: int) -> None:
        """`constants` is about how many numbers and texts its SQL holds."""
        if constants > MAX_CONSTANTS:
            raise LimitError(
                f"The model holds over {MAX_CONSTANTS:,} numbers and categories, too many for one statement. "
                "Use fewer classes, or leave out a parameter with many categories by --ignore."
            )
        if 2 * len(bins) + 3 * len(ensemble.target.classes) > _MOST_COLUMNS:
            raise LimitError(
                f"A model of {len(bins):,} parameters and {len(ensemble.target.classes):,} classes needs more columns "
                "than a query can have. Use fewer of either, or a tree."
            )
        self.ensemble, self.target, self.classes = ensemble, ensemble.target, ensemble.target.classes
        self.bins = [replace(one, parameter=replace(one.parameter, number=n)) for n, one in enumerate(bins)]
        self.base = _weighted(ensemble.base, ensemble.target)

    @abstractmethod
    def parts(self) -> Iterator[Term]:
        """List the terms that follow the base."""

    @abstractmethod
    def score_layers(self, bins: Sequence[Bins], carried: Sequence[Column]) -> tuple[list[Sql], list[Sql]]:
        """Write the layers that the scores read, and the scores, over units with the parameters of these bins."""

    @abstractmethod
    def exported_terms(self, score: int) -> list[Sql]:
        """Write what is added to a score's base, over the columns of the user's own table."""

    @abstractmethod
    def pmml_score(self, writer: EnsemblePmml, score: int) -> XmlElement: ...

    @abstractmethod
    def contributions(self, bins: Sequence[int], score: int) -> tuple[float, Sequence[float]]:
        """Divide the score of a unit in these bins into what any unit starts with, and each parameter's part."""

    @abstractmethod
    def profile(self, parameter: int) -> Characteristic:
        """Give the points that each bin of a parameter brings, on average over the other parameters."""

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        return {one.parameter.name: one.parameter for one in self.bins}

    @cached_property
    def terms(self) -> list[Term]:
        return [*(Term((), "true", score, base, 0) for score, base in enumerate(self.base)), *self.parts()]

    @property
    def meaning(self) -> str:
        """What the sum of a unit's points is, in a sentence."""
        if not self.classes:
            return "The sum is the prediction."
        if len(self.classes) == 2:
            return f"The sum is the log odds of {self.classes[1]}: 0 is an even chance, and 0.69 more doubles the odds."
        return "Each class has its own sum, and the highest wins. The probabilities are the softmax of the sums."

    def xml(self) -> XmlElement:
        return ensemble_xml(self.ensemble)

    def rules(self) -> list[Rule]:
        return [Rule(term.words, term.points, term.count or None) for term in self.terms]

    def rule_table(self) -> tuple[Kind, Rows]:
        names = scored_classes(self.target)
        rows = (
            (one.parameter, one.words, names[one.score], one.points, round(one.count) or None, one.tree)
            for one in self.terms
        )
        return POINTS, rows

    def deciding(self, rule: int) -> tuple[Model, int]:
        conditions, leaf = self.terms[rule - 1].conditions, Leaf(self.classes[0] if self.classes else 0.0)
        return RuleList(self.target, [(conditions, leaf), ((), leaf)] if conditions else [((), leaf)]), 1

    @contextmanager
    def scores(self, data: Data, context: Context) -> Iterator[Scores]:
        parameters = list(self.parameters.values())
        with read_known(parameters, data, context, tests=self._constants(), numeric_class=not self.classes) as read:
            yield self.scores_of(*read)

    def scores_of(self, units: UnitRows, carried: Sequence[Column] = ()) -> Scores:
        read = {parameter.name: parameter for parameter in units.parameters}
        bins = [replace(one, parameter=read[one.parameter.name]) for one in self.bins]
        layers, scores = self.score_layers(bins, carried)
        query = steps.scored(units.query, [*layers, *steps.outcome_layers(scores, self.classes)], carried)
        return Scores(query, units.unit_type, carried)

    def why(self, prediction: Prediction, runner: Runner) -> Reasons:
        """List the base and each parameter's contribution, largest first. With many classes, to the winner's score."""
        if absent := [name for name in self.parameters if name not in prediction.fields]:
            raise InputError(f"The rows do not hold {absent[0]}, which the model reads. Classify the data again.")
        fields = [prediction.fields[name] for name in self.parameters]
        read = [(field, _as_scored(bins, field.type)) for field, bins in zip(fields, self.bins, strict=True)]
        bins, texts = runner.fetch(steps.row_bins(prediction.row, read))[0] if read else ([], [])
        score = self.classes.index(str(prediction.outcome)) if len(self.classes) > 2 else 0
        base, points = self.contributions(bins, score)
        decimals = _WHY_DIGITS - 1 - floor(log10(max(map(abs, points), default=0) or abs(base) or 1))
        parts = (
            (f"{name} is {(text or '').strip() if bin else 'missing'}", name, round(own, decimals) + 0.0)
            for name, bin, text, own in zip(self.parameters, bins, texts, points, strict=True)
            if own or self.explains_zeros
        )
        name, end = scored_classes(self.target)[score], prediction.ending
        start = f"{'score' if len(self.classes) > 2 else 'log odds'} of {name}" if name else "prediction"
        if name:
            end = f"the sum is {fsum([base, *points]):.6g}, {end}, with probability {prediction.confidence:.4g}"
        first = (f"the {start} before any parameter is known", None, round(base, decimals) + 0.0)
        listing = steps.listed_contributions([first, *sorted(parts, key=lambda part: -abs(part[2])), (end, None, None)])
        return Reasons(["step", "reason", "parameter", "points"], listing)

    def written(self, format: str) -> str:
        if format == "pmml":
            writer = EnsemblePmml(self.target, list(self.parameters.values()), self._constants())
            return writer.chained([self.pmml_score(writer, score) for score in range(len(self.base))])
        if format not in ("sql", SQL_SCORES):
            return super().written(format)
        sums = (steps.total([literal(base), *self.exported_terms(score)]) for score, base in enumerate(self.base))
        scores = [sql("(\n  {sum}\n)::float8", sum=one) for one in sums]
        query = lateral_scores(self, steps.outcome_layers(scores, self.classes))
        if format == SQL_SCORES:
            return query
        return f"(SELECT class FROM (\n{query}\n) score)" if self.classes else str(scores[0])

    def importance_lines(self) -> list[str]:
        ranked = sorted(self.importance().items(), key=lambda pair: -pair[1])
        return ["", "Importance:", *(f"{share:7.1%}  {name}" for name, share in ranked)] if ranked else []

    def _constants(self) -> list[Condition]:
        """List all edges and categories, as one condition for each parameter."""
        return [Condition(one.parameter, "in", (*one.edges, *one.categories)) for one in self.bins]


def shares(amounts: Mapping[str, float]) -> dict[str, float]:
    whole = sum(amounts.values())
    return {name: round(amount / whole, 12) for name, amount in amounts.items()} if whole else {}


def _weighted(base: Sequence[float], target: Target) -> list[float]:
    """Multiply each class's odds by its weight, which moves every unit's score alike."""
    if not target.weights:
        return list(base)
    logs = [log(max(weight, _LEAST_WEIGHT)) for weight in target.weights]
    shifts = [logs[1] - logs[0]] if len(logs) == 2 else logs
    return [own + shift for own, shift in zip(base, shifts, strict=True)]


def _as_scored(bins: Bins, column_type: str | None) -> Bins:
    """Compare a number as a decimal, unless it is a float that scoring compared as one."""
    is_float = column_type == FLOAT and not any(isinstance(edge, Decimal) for edge in bins.edges)
    exact = bins.parameter.type in (INTEGER, REAL) and not is_float
    return replace(bins, parameter=replace(bins.parameter, exact=exact))
