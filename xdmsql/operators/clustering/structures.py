"""The distinct structures of a forest."""

from functools import cached_property

from xdmsql.compile.clustering import tree_routes, unit_profiles, walked_routes
from xdmsql.compile.units.tree_scans import Scan
from xdmsql.operators.clustering.similarity_measure import ORDERED, Measure
from xdmsql.operators.units.forest import Forest, kept_table
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation, Sql, Step

_FEW_NODES = 40  # of a tree, on average
_FEW_ATTRIBUTES = 100  # of one path. Searching for each of them takes time with the square of their number.

# The `members` of each `key`, and two queries: see `tree_routes.route_traits`.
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
        """Make the table of distinct structures. Unless `ordered`, trees with one set of paths are one."""
        if ordered not in self._distinct:
            trees, steps = self._forest.trees, self._queries.path_steps
            self._distinct[ordered] = self._merged(
                tree_routes.summary_shapes(trees, self._routes(steps, ordered=ordered))
                if steps
                else walked_routes.walked_shapes(trees, self._walked, ordered=ordered)
            )
        return self._distinct[ordered]

    def paths(self, structures: Relation, *, summary: bool) -> Relation:
        if summary not in self._paths:
            links = self._links(structures)
            self._paths[summary] = self._made(tree_routes.paths(links, self._forest.labels, summary=summary))
        return self._paths[summary]

    def paths_for(self, measure: Measure) -> tuple[Relation, Relation]:
        """Give the structures that a measure tells apart, and their paths."""
        structures = self.distinct(ordered=measure.name in ORDERED)
        return structures, self.paths(structures, summary=measure.summary)

    def traits(self, measure: Measure) -> Traits:
        if measure.summary or measure.name in ORDERED:
            structures, paths = self.paths_for(measure)
            return structures, *tree_routes.path_traits(structures, paths)
        structures = self.distinct(ordered=False)
        return structures, *tree_routes.route_traits(structures, self._links(structures), self._forest.labels)

    def seen_by(self, measure: Measure) -> tuple[Relation, Relation]:
        """Give the profiles of the structures under a measure, and their points."""
        key = measure.features or "", measure.summary and measure.name != "TAG"
        if key not in self._seen:
            profiles, queries = self._profiles(measure), self._queries
            all_differ = measure.name == "TAG" and not (queries.form.values or queries.path_steps)
            points = unit_profiles.as_points(profiles) if all_differ else self._made(unit_profiles.points(profiles))
            self._seen[key] = profiles, points
        return self._seen[key]

    def _profiles(self, measure: Measure) -> Relation:
        queries = self._queries
        if measure.name == "TAG" and not queries.form.values:
            if queries.path_steps:
                structures = self.distinct(ordered=False)
            else:
                few = queries.rows.rows <= _FEW_NODES * self._forest.trees.rows
                labels = tree_routes.labels_of_nodes(queries.scopes(Scan(tree_routes.ONE_TREE), None), few=few)
                structures = self._merged(tree_routes.summary_shapes(self._forest.trees, labels))
            return self._made(
                unit_profiles.tag_profiles(structures, queries.names, len(queries.path_steps or [0])), structures
            )
        structures, paths = self.paths_for(measure)
        if measure.features:
            return self._made(unit_profiles.feature_profiles(structures, paths, measure.features), structures)
        return self._made(unit_profiles.tree_profiles(structures, paths, summary=measure.summary), structures)

    def _links(self, structures: Relation) -> Relation:
        """Make the table of each route's parent, which is the same for ordered structures and others."""
        if not self._found_links:
            steps = self._queries.path_steps
            step = tree_routes.summary_links(structures, steps) if steps else walked_routes.walked_links(self._walked)
            self._found_links = kept_table(step, self._runner)
        return self._found_links

    def _routes(self, steps: tree_routes.PathSteps, *, ordered: bool) -> Sql:
        attributes = self._queries.path_attributes
        if ordered or not attributes or not 0 < max(map(len, attributes)) <= _FEW_ATTRIBUTES:
            return tree_routes.routes_of_nodes(
                self._queries.scopes(Scan(tree_routes.ONE_TREE), None), steps, ordered=ordered
            )
        return tree_routes.routes_of_rows(self._queries.stored_rows(tree_routes.ONE_TREE), steps, attributes)

    @cached_property
    def _walked(self) -> Relation:
        trees, labels = self._forest.trees, self._forest.labels if self._queries.form.values else None
        return self._made(walked_routes.walked_nodes(self._queries, trees, labels), trees)

    def _merged(self, step: Step) -> Relation:
        return self._made(tree_routes.structures(self._made(step, self._forest.trees)))

    def _made(self, step: Step, for_each: Relation | None = None) -> Relation:
        """Run and keep a step, which may handle the nodes of each tree or structure in a table."""
        return self._runner.run(
            (step.with_work(for_each.rows * unit_profiles.WORK_A_TREE) if for_each else step).kept()
        )
