"""The examples of `mine features` and `mine model --key`, and the choice of their features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, zip_longest
from typing import Any, Self

from xdmsql.compile.classification.bin_encoding import class_number, target_from
from xdmsql.compile.relational.features import samples
from xdmsql.compile.relational.features.definitions import Feature
from xdmsql.compile.relational.features.results import parameter_type
from xdmsql.compile.relational.learning import decisions
from xdmsql.compile.units.typed_parameters import Parameter, UnitRows
from xdmsql.errors import InputError, counted, listed
from xdmsql.operators.flat.census import Census, census_of
from xdmsql.operators.models import Data
from xdmsql.operators.protocol import Context
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.features.candidates import Family, families
from xdmsql.operators.relational.features.feature_tables import FeatureTables
from xdmsql.operators.relational.features.path_values import ValueChoice
from xdmsql.operators.relational.features.paths import MAX_PATHS, KeyPaths
from xdmsql.operators.relational.features.wording import described
from xdmsql.operators.relational.learning.example_source import MAX_CLASSES, ExampleSource
from xdmsql.operators.relational.setting import Setting
from xdmsql.operators.relational.time.moments import ExampleTable
from xdmsql.steps import Relation, Sql, literal, subquery

MAX_PROBES = 8000  # candidates that screening computes
SCREENED_EXAMPLES = 2000
# By default there are as many features as make so many values, within these bounds.
_VALUES, _FEWEST_FEATURES, _MOST_FEATURES = 500_000, 60, 600
_FEWEST_INDIVIDUALS = 300  # of a sample that takes each with all its examples, so that fewer rows are read
_TESTS, _TESTS_IN_TIME = 12, 4  # of a column's values


@dataclass(frozen=True)
class Training:
    """Some of the examples that have a class, or all examples where there is none."""

    rows: Sql
    census: Census | None
    size: int
    individuals: int


def wanted_columns(setting: Setting, source: ExampleSource) -> list[tuple[str, list[str]]]:
    """List the relations and columns that an engine must have for features to be chosen."""
    setting.arrays = [(name, one) for name, one in setting.arrays if not source.barred.covers(name, [one])]
    return KeyPaths(setting).wanted()


class FeatureTask:
    """Chooses and computes features for any of the examples, from relations that were read once."""

    def __init__(
        self, context: Context, setting: Setting, source: ExampleSource, engine: CoverageEngine, examples: ExampleTable
    ) -> None:
        self.context, self.setting, self.source, self.engine, self.examples = context, setting, source, engine, examples
        self.candidates = 0  # the features that the last choice was made from
        profile, key = engine.profile, setting.key
        without_key = sum(profile.nulls.get((key.relation, column), 0) for column in key.columns)
        self._key_repeats = profile.sizes[key.relation] - without_key > engine.people.rows
        self._paths = KeyPaths(setting, key_repeats=self._key_repeats)

    @classmethod
    def read(cls, data: Data, context: Context) -> Self:
        """Read the examples of a statement, and the relations around them."""
        setting = Setting(data.statement, context, learning=True)
        if modes := setting.bias.all("MODE"):
            raise InputError("Features follow the keys, and take no MODE. Use IGNORE to narrow them.", modes[0].place)
        source = ExampleSource.for_learning(data, setting, context)
        wanted = wanted_columns(setting, source)
        engine, reached = setting.engine([*wanted, *source.wanted]), {name for name, _ in wanted}
        source.refuse_future(engine, reached)
        task = cls(context, setting, source, engine, source.examples(engine))
        task._note_unreached(reached)
        return task

    def parameters(self, features: Sequence[Feature]) -> list[Parameter]:
        """Make features a model's parameters, each of which goes by its words and has its name as its column."""
        pairs = zip(features, described(features, self.setting.key), strict=True)
        return [
            Parameter(words, parameter_type(feature), name, number=number)
            for number, (feature, (name, words)) in enumerate(pairs)
        ]

    def tables(self, examples: Relation) -> FeatureTables:
        return FeatureTables(self.setting, self.engine, self.context.runner, examples)

    def training(self, among: Relation | None, regression: bool | None) -> Training:
        """Count some of the examples, or all. If `regression` is None, they have no class."""
        table, census = self.examples.table, None
        rows = decisions.among(table, among)
        if regression is not None:
            rows = subquery(samples.labelled(rows, regression=regression))
            units = UnitRows(samples.all_of_them(rows), (), "text", self.source.name)
            census = census_of(units, self.context, regression=regression).checked()
        size = census.labelled if census else table.rows
        is_timed = self.examples.is_timed
        individuals = self.context.runner.fetch(samples.extent(rows, is_timed=False))[0][0] if is_timed else size
        return Training(rows, census, size, individuals)

    def drawn(self, training: Training, rates: Sequence[float], seed: int) -> FeatureTables:
        """Draw examples with their classes' chances. Where individuals are many, each comes with all its examples."""
        by_individual = not self.examples.is_timed or training.individuals * min(rates) >= _FEWEST_INDIVIDUALS
        outcome = literal(0)
        if target := training.census and training.census.target:
            outcome = class_number(target.classes) if target.classes else target_from(target.origin, target.scale)
        step = samples.drawn_examples(training.rows, outcome, rates, seed, by_individual=by_individual)
        return self.tables(self.context.runner.run(step))

    def chosen(self, training: Training, seed: int, most: int | None = None) -> list[Feature]:
        """Choose features from what the training examples see, the most promising first."""
        from xdmsql.operators.boosting.training_sample import class_rates

        context, census = self.context, training.census
        most = most or min(max(_VALUES // training.size, _FEWEST_FEATURES), _MOST_FEATURES)
        recent = self._recent(training)
        counts = recent.census.statistics if recent.census and recent.census.target.classes else (recent.size,)
        sample = self.drawn(recent, class_rates(counts, SCREENED_EXAMPLES), seed)
        found = self._families(sample)
        if not (count := sum(len(family.probes) + len(family.others) for family in found)):
            without = f", without {self.source.barred}" if str(self.source.barred) else ""
            raise InputError(
                f"There is no feature{without}: no column of {self.setting.key.relation} or of the rows around it "
                "varies in what the examples see. Declare foreign keys, or check the moments."
            )
        self.candidates = count
        ranks = zip_longest(*([*family.probes, *family.others] for family in found))
        features = [feature for rank in ranks for feature in rank if feature][:most]
        if count > most and census:
            from xdmsql.operators.relational.features.screening import screened

            classes = len(census.target.classes)
            features = screened(context.runner, sample, found, classes, seed, most) or features
            size = counted(sample.examples.rows, "example")
            context.note(f"Screened {count:,} candidate features on {size}, and kept {len(features):,}.")
        elif count > most:
            context.note(f"Of {count:,} candidate features, kept the {most:,} plainest. With a class, the best are.")
        return features

    def _recent(self, training: Training) -> Training:
        """Keep the later part of many examples in time, which is most like what is to be predicted."""
        if not self.examples.is_timed or training.size < 2 * SCREENED_EXAMPLES:
            return training
        rows = self.context.runner.run(samples.latest(training.rows, max(training.size // 4, SCREENED_EXAMPLES)))
        share, census = rows.rows / training.size, training.census
        if census and census.target.classes:  # which may lack a class now
            counts = dict[Any, int](self.context.runner.fetch(decisions.class_counts(rows, MAX_CLASSES + 2)))
            census = replace(census, statistics=tuple(counts.get(name, 1) for name in census.target.classes))
        return Training(rows, census, rows.rows, round(training.individuals * share))

    def _families(self, sample: FeatureTables) -> list[Family]:
        timeline, horizon, note = self.setting.timeline, self.examples.horizon, self.context.note
        branches = [inner for branch in self._paths.branches for inner in branch.walk()]
        tests = _TESTS_IN_TIME if timeline else _TESTS
        choice = ValueChoice(self.setting, self.context.runner, sample.queries, tests=tests)
        values = dict(zip((one.path for one in branches), choice.of(branches, self._key_repeats), strict=True))
        if choice.private:
            note(f"Left out as secrets or contact details: {listed(sorted(choice.private), most=100)}.")
        found = list(families(self._paths.branches, values, timeline, horizon.total_seconds() if horizon else None))
        fitting = sum(total <= MAX_PROBES for total in accumulate(len(family.probes) for family in found))
        if fitting < len(found):
            note(f"Warning: only the first {MAX_PROBES:,} candidate features were tried. Narrow them with --ignore.")
        return found[:fitting]

    def _note_unreached(self, reached: set[str]) -> None:
        relations, note = self.setting.relations, self.context.note
        apart = sorted(self.setting.stored - reached - self.source.barred.relations)
        if apart := [name for name in apart if relations[name].types.keys() - relations[name].ignored]:
            note(f"Left out, since no path of foreign keys that is followed leads there: {listed(apart)}.")
        if self._paths.is_cut_short:
            note(f"Warning: only the nearest {MAX_PATHS} paths were followed. Attach fewer tables, or use --ignore.")
