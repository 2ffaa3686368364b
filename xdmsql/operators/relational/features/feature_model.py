"""A scorecard or boosted trees over features along the key paths: the model of `mine model --key`."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from typing import Self

from lxml import etree

from xdmsql.compile.relational.atomsets import Atom
from xdmsql.compile.relational.features import results
from xdmsql.compile.relational.features.definitions import Feature
from xdmsql.compile.relational.features.queries import columns_read
from xdmsql.compile.relational.learning import decisions
from xdmsql.compile.relational.learning.aggregates import Question
from xdmsql.compile.relational.learning.public_forms import only_reads
from xdmsql.compile.relational.time.timeline import Timeline
from xdmsql.compile.units.typed_parameters import Parameter, UnitRows
from xdmsql.errors import InputError
from xdmsql.language.statement import XmlElement, elements_in, tag_of
from xdmsql.operators.boosting.additive_model import AdditiveModel
from xdmsql.operators.boosting.ensemble_models import read_additive
from xdmsql.operators.exported_scores import SQL_SCORES
from xdmsql.operators.flat.flat_models import FlatModel
from xdmsql.operators.models import BOOSTED_TREES, SCORECARD, Data, Model, Prediction, Rule, Scores
from xdmsql.operators.protocol import Context, Reasons
from xdmsql.operators.relational.features.feature_tables import FeatureTables
from xdmsql.operators.relational.features.feature_xml import features_xml, read_features
from xdmsql.operators.relational.features.public_sql import query_writer
from xdmsql.operators.relational.learning.example_source import ExampleSource
from xdmsql.operators.relational.models.relational_model import scoring_setting
from xdmsql.operators.relational.models.signature import Signature
from xdmsql.operators.relational.setting import Setting
from xdmsql.postgres.runner import Runner
from xdmsql.results.kind import Kind, Rows
from xdmsql.schema.layout import Column

KIND = "FEATURE-MODEL"


class FeatureModel(Model):
    """An additive model whose parameters are features. Each goes by its words, and has its name as its column."""

    has_importance = True

    def __init__(
        self, points: AdditiveModel, features: Mapping[str, Feature], signature: Signature, timeline: Timeline | None
    ) -> None:
        self.points, self.signature, self.timeline, self.classes = points, signature, timeline, points.classes
        self.features = {name: features[name] for name in self.parameters}
        self._scorer: AdditiveModel | FlatModel = points

    @classmethod
    def read(cls, root: XmlElement) -> Self:
        signature, timeline = Signature.from_xml(root), Timeline.read(root)
        features = read_features(root, signature.key, signature.relations, timeline)
        if len(inner := [one for one in elements_in(root, None) if tag_of(one) in (SCORECARD, BOOSTED_TREES)]) != 1:
            raise InputError(f"{KIND} holds one {SCORECARD} or {BOOSTED_TREES}.")
        points = read_additive(inner[0])
        for one in points.parameters.values():
            if one.column not in features or one.type != results.parameter_type(features[one.column]):
                raise InputError(f"The PARAM {one.name} needs a FEATURE {one.column} of its type.")
        return cls(points, features, signature, timeline)

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {one.column: one for one in self.points.parameters.values()}

    def xml(self) -> XmlElement:
        root = etree.Element(KIND)
        times = [self.timeline.xml()] if self.timeline else []
        root.extend([self.signature.xml(), *times, features_xml(self.features), self.points.xml()])
        return root

    def rules(self) -> Iterable[Rule]:
        return self.points.rules()

    def rule_table(self) -> tuple[Kind, Rows]:
        return self.points.rule_table()

    def importance(self) -> Mapping[str, float]:
        return self.points.importance()

    def text(self) -> str:
        when = ", as of the moment of the prediction" if self.timeline else ""
        return f"Each parameter is computed for a row of {self.signature.key.relation}{when}.\n{self.points.text()}"

    def deciding(self, rule: int) -> tuple[Model, int]:
        other, (scorer, rule) = copy(self), self.points.deciding(rule)
        assert isinstance(scorer, FlatModel)
        other._scorer = scorer
        return other, rule

    @contextmanager
    def scores(self, data: Data, context: Context) -> Iterator[Scores]:
        setting = scoring_setting(self.signature, data, context)
        source = ExampleSource.for_scoring(data, setting, context, self.timeline)
        reading = as_questions(self.features.values(), self.signature, self.timeline)
        engine = setting.engine([*self.signature.wanted(reading, setting), *source.wanted])
        examples = source.examples(engine).table
        source.refuse_shared_names(examples)
        yield self.scores_of(FeatureTables(setting, engine, context.runner, examples), context.runner)

    def scores_of(self, tables: FeatureTables, runner: Runner) -> Scores:
        """Score some examples, for which only the features that the model uses are computed."""
        parameters = tuple(self._scorer.parameters.values())
        features = [self.features[one.column] for one in parameters]
        query = results.as_units(tables.joined(features), parameters, features, is_timed=self.is_timed)
        if runner.is_distributed(query):  # each path's features lie with its own owners
            query = results.gathered(runner.run(results.stored_units(query)))
        carried = [
            Column(one.column, results.column_type(feature), f"c{place}")
            for place, (one, feature) in enumerate(zip(parameters, features, strict=True))
        ]
        around = tables.queries.tables
        units = UnitRows(query, parameters, decisions.unit_type(around.key, around.relations))
        time = [Column("time", "timestamp")] if self.is_timed else []
        return replace(self._scorer.scores_of(units, [*time, *carried]), parameters=carried)

    def why(self, prediction: Prediction, runner: Runner) -> Reasons:
        fields = prediction.fields
        worded = {one.name: results.rounded(fields[name]) for name, one in self.parameters.items() if name in fields}
        return self.points.why(replace(prediction, fields=worded), runner)

    def written(self, format: str) -> str:
        if format not in ("sql", SQL_SCORES):
            raise InputError(f"A model over features cannot be written as {format}. Choose sql or text.")
        for name, relation in self.signature.relations.items():
            if relation.public and not only_reads(relation.public):
                raise InputError(f"An Sql of the RELATION {name} is more than a name. Name a table or a column there.")
        features = query_writer(self.signature, self.timeline)(self.features)
        return str(results.scored(features, self.signature.key, self.points.written(SQL_SCORES)))


def as_questions(features: Iterable[Feature], schema: Setting | Signature, timeline: Timeline | None) -> list[Question]:
    """Say which columns some features read in the form that a `Signature` takes: an atom for each relation."""
    read = columns_read(list(features), schema.key, schema.relations, timeline)
    return [(Atom(name, tuple((column, 0) for column in columns)),) for name, columns in read.items()]


def signature_of(features: Iterable[Feature], setting: Setting) -> tuple[Signature, Timeline | None]:
    """Keep of a setting the relations and times that some features need, and those that tell who exists when."""
    timeline = setting.timeline
    questions = as_questions(features, setting, timeline)
    questions += [(Atom(name, ()),) for name in (timeline.rows if timeline else ())]
    return Signature.of(setting, questions), timeline
