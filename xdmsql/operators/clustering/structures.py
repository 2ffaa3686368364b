"""The distinct structures of a forest."""

from collections.abc import Sequence
from functools import cached_property

from xdmsql.compile.clustering import label_sets, members, tree_routes, unit_profiles, walked_routes
from xdmsql.compile.units.tree_scans import ONE_TREE, Scan
from xdmsql.operators.clustering.similarity_measure import ORDERED, Measure
from xdmsql.operators.units.forest import Forest, kept_table
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation, Sql, Step

_FEW_NODES = 40  # of a tree, on average
_FEW_ATTRIBUTES = 100  # of one path. Searching for each of them takes time with the square of their number.

_FEW_LOOSE = 1 / 4  # of the stored rows. With more, walking down whole trees is faster.

Traits = tuple[Relation, Sql | None]  # `members.trait_counts`, and the query for their names


class Structures:
    """Makes each table once, however many measures are tried, and keeps it for later runs."""

    def __init__(self, forest: Forest, runner: Runner) -> None:
        self._forest, self._queries, self._runner = forest, forest.queries, runner
        self._found_shapes: dict[bool, Relation] = {}
        self._distinct: dict[bool, Relation] = {}
        self._loose: Relation | None = None  # `tree_routes.loose_nodes`, once `_steps` has looked
        self._found_links: Relation | None = None
        self._paths: dict[bool, Relation] = {}
        self._seen: dict[tuple[str, bool], tuple[Relation, Relation]] = {}

    def distinct(self, *, ordered: bool) -> Relation:
        """Make the table of distinct structures. Unless `ordered`, trees with one set of paths are one."""
        if ordered not in self._distinct:
            self._distinct[ordered] = self._merged(self._shapes(ordered=ordered), "routes")
        return self._distinct[ordered]

    def label_names(self, measure: Measure) -> Sequence[str] | None:
        """Give the names of the labels from 1, if the measure's points are `label_sets`."""
        return self._queries.names if measure.name == "TAG" and not self._queries.form.values else None

    def paths(self, structures: Relation, *, summary: bool) -> Relation:
        if summary not in self._paths:
            links = self._links(tree_routes.all_routes(structures))
            self._paths[summary] = self._made(tree_routes.paths(links, self._forest.labels, summary=summary))
        return self._paths[summary]

    def paths_for(self, measure: Measure) -> tuple[Relation, Relation]:
        """Give the structures that a measure tells apart, and their paths."""
        structures = self.distinct(ordered=measure.name in ORDERED)
        return structures, self.paths(structures, summary=measure.summary)

    def traits(self, measure: Measure, placed: Relation) -> Traits:
        """Count the units of each cluster that have each path."""
        runner = self._runner
        if measure.summary or measure.name in ORDERED:
            structures, paths = self.paths_for(measure)
            having, names = tree_routes.path_traits(structures, paths)
            return runner.run(members.trait_counts(placed, structures, having)), names
        if measure.content:
            structures = self.distinct(ordered=False)
            counts = runner.run(members.trait_counts(placed, structures, tree_routes.route_traits(structures)))
        else:
            counts = runner.run(members.route_counts(placed, self._shapes(ordered=False)))
        return counts, tree_routes.route_names(self._links(tree_routes.counted_routes(counts)), self._forest.labels)

    def seen_by(self, measure: Measure, *, once: bool = False) -> tuple[Relation, Relation]:
        """Give the profiles of the structures under a measure, and their points.

        If they are to be read only `once`, by `label_sets.as_numbers`, small trees are not worth merging.
        """
        key = measure.features or "", measure.summary and measure.name != "TAG"
        if key not in self._seen:
            if (names := self.label_names(measure)) is not None:
                profiles = label_sets.profiles(self._label_sets(once=once), names)
                self._seen[key] = profiles, unit_profiles.as_points(profiles)
            else:
                profiles = self._profiles(measure)
                self._seen[key] = profiles, self._made(unit_profiles.points(profiles))
        return self._seen[key]

    def _label_sets(self, *, once: bool) -> Relation:
        trees = self._forest.trees
        if once and self._are_small:
            return label_sets.of_each_tree(trees, self._scopes)
        if self._steps:
            return self._merged(self._shapes(ordered=False), "labels")
        shapes = self._made(tree_routes.label_shapes(trees, self._scopes, few=self._are_small), trees)
        return self._merged(shapes, "labels")

    def _profiles(self, measure: Measure) -> Relation:
        structures, paths = self.paths_for(measure)
        if measure.features:
            return self._made(unit_profiles.feature_profiles(structures, paths, measure.features), structures)
        return self._made(unit_profiles.tree_profiles(structures, paths, summary=measure.summary), structures)

    def _shapes(self, *, ordered: bool) -> Relation:
        """Make the table of the trees' routes, in which equal trees may still have several rows."""
        if ordered not in self._found_shapes:
            trees = self._forest.trees
            step = (
                tree_routes.summary_shapes(trees, self._routes(self._steps, ordered=ordered), ordered=ordered)
                if self._steps
                else walked_routes.walked_shapes(trees, self._walked, ordered=ordered)
            )
            self._found_shapes[ordered] = self._made(step, trees)
        return self._found_shapes[ordered]

    def _links(self, used: Sql) -> Relation:
        """Make the table of each route's parent, which is the same for ordered structures and others."""
        if not self._found_links:
            self._found_links = kept_table(
                tree_routes.summary_links(used, self._steps, self._loose_places)
                if self._steps
                else walked_routes.walked_links(self._walked),
                self._runner,
            )
        return self._found_links

    def _routes(self, steps: tree_routes.PathSteps, *, ordered: bool) -> Sql:
        attributes = self._queries.path_attributes
        if ordered or not attributes or not 0 < max(map(len, attributes)) <= _FEW_ATTRIBUTES:
            loose = self._loose_places
            return tree_routes.routes_of_nodes(self._scopes, steps, loose, ordered=ordered, few=self._are_small)
        return tree_routes.routes_of_rows(self._queries.stored_rows(ONE_TREE), steps, attributes)

    @property
    def _scopes(self) -> Sql:
        return self._queries.scopes(Scan(ONE_TREE), None)

    @property
    def _are_small(self) -> bool:
        return self._queries.rows.rows <= _FEW_NODES * self._forest.trees.rows

    @cached_property
    def _steps(self) -> tree_routes.PathSteps | None:
        """The steps of the item's summary, if it knows the ways to all trees and to most nodes."""
        if not self._queries.path_steps:
            return None
        steps, rows = tree_routes.PathSteps(self._queries.path_steps), self._queries.rows
        if steps.loose:
            self._loose = loose = self._made(self._runner.with_workers(tree_routes.loose_nodes(rows, steps)))
            if loose.rows > _FEW_LOOSE * rows.rows:
                return None
            if self._runner.fetch(tree_routes.any_loose(self._forest.trees, loose).kept())[0][0]:
                return None
        return steps

    @cached_property
    def _loose_places(self) -> Relation | None:
        if not (self._steps and self._loose):
            return None
        queries = self._queries
        places = self._made(tree_routes.loose_places(self._loose, queries.rows, queries.element()[0], self._steps))
        if not places.reused:
            self._runner.fetch(tree_routes.index_places(places))
        return places

    @cached_property
    def _walked(self) -> Relation:
        trees, labels = self._forest.trees, self._forest.labels if self._queries.form.values else None
        return self._made(walked_routes.walked_nodes(self._queries, trees, labels), trees)

    def _merged(self, shapes: Relation, by: str) -> Relation:
        return self._made(tree_routes.structures(shapes, by))

    def _made(self, step: Step, for_each: Relation | None = None) -> Relation:
        """Run and keep a step, which may handle the nodes of each tree or structure in a table."""
        return self._runner.run(
            (step.with_work(for_each.rows * unit_profiles.WORK_A_TREE) if for_each else step).kept()
        )
