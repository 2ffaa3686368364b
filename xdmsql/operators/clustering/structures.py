"""The distinct structures of a forest."""

from functools import cached_property

from xdmsql.compile import storing
from xdmsql.compile.clustering import features, shapes, walks
from xdmsql.compile.units.tree_scans import Scan
from xdmsql.operators.clustering.measure import ORDERED, Measure
from xdmsql.operators.units.forest import Forest
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation, Sql, Step

WORTH_SPLITTING = 1000  # trees, structures or points
_FEW_NODES = 40  # of a tree, on average
_FEW_ATTRIBUTES = 100  # of one path. Searching for each of them takes time with the square of their number.

# The `members` of each `key`, and two queries: see `shapes.route_traits`.
Traits = tuple[Relation, Sql, Sql | None]


class Structures:
    """Makes each table once, however many measures are tried, and keeps it for later runs."""

    def __init__(self, forest: Forest, runner: Runner) -> None:
        self._forest, self._queries, self._runner = forest, forest.queries, runner
        self._distinct: dict[bool, Relation] = {}
        self._found_links: Relation | None = None
        self._paths: dict[bool, Relation] = {}
        self._seen: dict[tuple[str, bool], tuple[Relation, Relation]] = {}

    def distinct(self, *, ordered: bool) -> Relation:
        """Unless `ordered`, trees with one set of paths are one structure."""
        if ordered not in self._distinct:
            trees, steps = self._forest.trees, self._queries.path_steps
            self._distinct[ordered] = self._merged(
                shapes.summary_shapes(trees, self._routes(steps, ordered=ordered))
                if steps
                else walks.walked_shapes(trees, self._walked, ordered=ordered)
            )
        return self._distinct[ordered]

    def paths(self, structures: Relation, *, summary: bool) -> Relation:
        if summary not in self._paths:
            links = self._links(structures)
            self._paths[summary] = self._made(shapes.paths(links, self._forest.labels, summary=summary))
        return self._paths[summary]

    def paths_for(self, measure: Measure) -> tuple[Relation, Relation]:
        """The structures that it tells apart, and their paths."""
        structures = self.distinct(ordered=measure.name in ORDERED)
        return structures, self.paths(structures, summary=measure.summary)

    def traits(self, measure: Measure) -> Traits:
        if measure.summary or measure.name in ORDERED:
            structures, paths = self.paths_for(measure)
            return structures, *shapes.path_traits(structures, paths)
        structures = self.distinct(ordered=False)
        return structures, *shapes.route_traits(structures, self._links(structures), self._forest.labels)

    def seen_by(self, measure: Measure) -> tuple[Relation, Relation]:
        """The profiles, and their points."""
        key = measure.features or "", measure.summary and measure.name != "TAG"
        if key not in self._seen:
            profiles, queries = self._profiles(measure), self._queries
            all_differ = measure.name == "TAG" and not (queries.form.values or queries.path_steps)
            points = features.as_points(profiles) if all_differ else self._made(features.points(profiles))
            self._seen[key] = profiles, points
        return self._seen[key]

    def _profiles(self, measure: Measure) -> Relation:
        queries = self._queries
        if measure.name == "TAG" and not queries.form.values:
            if queries.path_steps:
                structures = self.distinct(ordered=False)
            else:
                few = queries.rows.rows <= _FEW_NODES * self._forest.trees.rows
                labels = shapes.labels_of_nodes(queries.scopes(Scan(shapes.ONE_TREE), None), few=few)
                structures = self._merged(shapes.summary_shapes(self._forest.trees, labels))
            return self._made(
                features.tag_profiles(structures, queries.names, len(queries.path_steps or [0])), structures
            )
        structures, paths = self.paths_for(measure)
        if measure.features:
            return self._made(features.feature_profiles(structures, paths, measure.features), structures)
        return self._made(features.tree_profiles(structures, paths, summary=measure.summary), structures)

    def _links(self, structures: Relation) -> Relation:
        """They are the same for ordered structures and others."""
        if not self._found_links:
            steps = self._queries.path_steps
            step = shapes.summary_links(structures, steps) if steps else walks.walked_links(self._walked)
            self._found_links = self._made(step)
            if not self._found_links.reused:
                self._runner.fetch(storing.analyze(self._found_links))
        return self._found_links

    def _routes(self, steps: shapes.PathSteps, *, ordered: bool) -> Sql:
        attributes = self._queries.path_attributes
        if ordered or not attributes or not 0 < max(map(len, attributes)) <= _FEW_ATTRIBUTES:
            return shapes.routes_of_nodes(self._queries.scopes(Scan(shapes.ONE_TREE), None), steps, ordered=ordered)
        return shapes.routes_of_rows(self._queries.stored_rows(shapes.ONE_TREE), steps, attributes)

    @cached_property
    def _walked(self) -> Relation:
        trees, labels = self._forest.trees, self._forest.labels if self._queries.form.values else None
        return self._made(walks.walked_nodes(self._queries, trees, labels), trees)

    def _merged(self, step: Step) -> Relation:
        return self._made(shapes.structures(self._made(step, self._forest.trees)))

    def _made(self, step: Step, split_by: Relation | None = None) -> Relation:
        return self._runner.run(step.kept(), split=bool(split_by and split_by.rows >= WORTH_SPLITTING), share=True)
