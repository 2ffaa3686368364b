"""The distinct structures of a forest."""

from dataclasses import dataclass
from functools import cached_property

from xdmsql.compile import storing
from xdmsql.compile.clustering import features, shapes
from xdmsql.compile.tree_scans import Scan
from xdmsql.operators.clustering.measure import ORDERED, Measure
from xdmsql.operators.forest import Forest
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation, Sql

WORTH_SPLITTING = 1000  # trees, structures or points


@dataclass(frozen=True)
class Structural:
    structures: Relation
    paths: Relation
    profiles: Relation


class Structures:
    """Makes each table once, however many measures are tried."""

    def __init__(self, forest: Forest, runner: Runner) -> None:
        self._forest, self._runner = forest, runner
        self._distinct: dict[bool, Relation] = {}
        self._paths: dict[bool, Relation] = {}
        self._seen: dict[tuple[str, bool], Structural] = {}

    def distinct(self, *, ordered: bool) -> Relation:
        """Unless `ordered`, trees with one set of paths are one structure."""
        if ordered not in self._distinct:
            trees, steps = self._forest.trees, self._forest.queries.path_steps
            step = (
                shapes.summary_shapes(trees, self._routes(steps, ordered=ordered))
                if steps
                else shapes.walked_shapes(trees, self._walked, ordered=ordered)
            )
            found = self._runner.run(step, split=trees.rows >= WORTH_SPLITTING)
            self._distinct[ordered] = self._runner.run(shapes.structures(found), share=True)
        return self._distinct[ordered]

    def paths(self, structures: Relation, *, summary: bool) -> Relation:
        if summary not in self._paths:
            steps = self._forest.queries.path_steps
            links = self._runner.run(
                shapes.summary_links(structures, steps) if steps else shapes.walked_links(self._walked)
            )
            self._runner.fetch(storing.analyze(links))
            self._paths[summary] = self._runner.run(
                shapes.paths(links, self._forest.labels, summary=summary), share=True
            )
        return self._paths[summary]

    def seen_by(self, measure: Measure) -> Structural:
        key = measure.features or "", measure.summary
        if key not in self._seen:
            structures = self.distinct(ordered=measure.name in ORDERED)
            paths = self.paths(structures, summary=measure.summary)
            step = (
                features.feature_profiles(structures, paths, measure.features)
                if measure.features
                else features.tree_profiles(structures, paths, summary=measure.summary)
            )
            self._seen[key] = Structural(
                structures, paths, self._runner.run(step, split=structures.rows >= WORTH_SPLITTING)
            )
        return self._seen[key]

    def _routes(self, steps: shapes.PathSteps, *, ordered: bool) -> Sql:
        attributes = self._forest.queries.path_attributes
        if ordered or not attributes or not any(attributes):
            return shapes.routes_of_nodes(self._forest.scopes(Scan(shapes.ONE_TREE)), steps, ordered=ordered)
        return shapes.routes_of_rows(self._forest.queries.stored_rows(shapes.ONE_TREE), steps, attributes)

    @cached_property
    def _walked(self) -> Relation:
        nodes = self._runner.run(shapes.numbered_nodes(self._forest.scopes(Scan(self._forest.trees))))
        self._runner.fetch(shapes.index_children(nodes))
        return self._runner.run(shapes.walked_nodes(nodes))
