"""Computing features in work tables, with the work shared among connections or a cluster's shards."""

from collections.abc import Callable, Sequence
from functools import partial

from xdmsql.compile.placement import on_shards
from xdmsql.compile.relational.features import samples
from xdmsql.compile.relational.features.definitions import Feature
from xdmsql.compile.relational.features.queries import Batch, FeatureQueries, Part, batches, with_features
from xdmsql.compile.relational.features.row_values import Tables
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.setting import Setting
from xdmsql.postgres.runner import Runner
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, sql, united

_SPLIT_ROWS = 50_000  # of one path, from which connections share it. Smaller paths go to a connection each.
_VALUES_A_ROW = 10  # that are computed in the time that a scan handles one row


class FeatureTables:
    """Computes features for a table of examples, which has `id`, `unit`, k0, k1, … and with a timeline `time`."""

    def __init__(self, setting: Setting, engine: CoverageEngine, runner: Runner, examples: Relation) -> None:
        self._runner, self._sizes, self.examples = runner, setting.sizes, examples
        ((individuals, first, last),) = runner.fetch(samples.extent(examples, is_timed=bool(setting.timeline)))
        self.queries = FeatureQueries(
            Tables(setting.key, setting.relations, engine.sources, setting.timeline),
            examples,
            sql("{last}::timestamp", last=last),
            self._stored,
            is_one_moment=first == last,
            are_few=individuals < engine.people.rows / 2,
        )

    def computed(self, features: Sequence[Feature]) -> list[tuple[Batch, Relation]]:
        """Make a table for each batch, with `id` and the features under their places in the list: f0, f1, …"""
        groups = list(batches({f"f{place}": feature for place, feature in enumerate(features)}))
        steps = []
        for batch in groups:
            path = next(iter(batch.values())).path
            relation = path[-1].table if path else self.queries.tables.key.relation
            steps.append(self._steps("features", relation, partial(self.queries.query, batch), len(batch)))
        order = sorted((step for own in steps for step in own), key=lambda step: -step.work)
        tables = dict(zip(order, self._runner.run_all(order), strict=True))
        return [(batch, united([tables[step] for step in own])) for batch, own in zip(groups, steps, strict=True)]

    def joined(self, features: Sequence[Feature]) -> Sql:
        """Compute features, and write the FROM that has them beside the examples' own columns."""
        return with_features(self.examples, [table for _, table in self.computed(features)])

    def _stored(self, name: str, relation: str, query: Callable[[Part], Sql]) -> Sql:
        return united(self._runner.run_all(self._steps(name, relation, query, _VALUES_A_ROW)))

    def _steps(self, name: str, relation: str, query: Callable[[Part], Sql], values: int) -> list[Step]:
        rows = self._sizes.get(relation, 0) + self.examples.rows
        work = rows * (1 + values / _VALUES_A_ROW)
        count = self._runner.parts_for(work) if rows >= _SPLIT_ROWS else 1
        steps = (on_shards(Step(name, "{query}", query=query(Part(number, count)))) for number in range(count))
        return [step.with_work(work / count).with_settings(**HASH_JOINS) for step in steps]
