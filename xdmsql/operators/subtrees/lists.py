"""The scope lists of one search or one matching, as tables on the server."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

from xdmsql.compile.subtrees import nodes, occurrences, scope_lists
from xdmsql.compile.subtrees.scope_lists import LIST_ARRAYS, LIST_NUMBERS, Join, Minima, Tally
from xdmsql.compile.units.tree_scans import Scan, extent
from xdmsql.errors import LimitError
from xdmsql.operators.subtrees.patterns import Pattern, by_size
from xdmsql.operators.units.forest import Forest
from xdmsql.postgres.runner import Row, Runner
from xdmsql.steps import Relation, Sql, Step

T = TypeVar("T")

_WORTH_SPLITTING = 200_000  # entries or nodes read
_WORTH_ONE_PASS = 1 / 3  # of the node table
_UPWARD_COST = 1.5  # of an entry of the branch, in entries of the other list
JOIN_OVERHEAD = 40  # what starting one join costs, in entries


class Trees:
    """Some of a forest's trees, and the cheapest way to read them."""

    def __init__(self, runner: Runner, forest: Forest, trees: Relation) -> None:
        self.runner, self._queries, self._trees = runner, forest.queries, trees
        ((self._rows, apart, in_order),) = runner.fetch(extent(trees).kept())
        if self._rows > nodes.MAX_ROWS:
            raise LimitError(f"The trees have over {nodes.MAX_ROWS:,} elements in all. Select fewer, with --where.")
        self.scan = Scan(trees, apart and self._rows >= _WORTH_ONE_PASS * self._queries.rows.rows)
        self._keys_rise = apart and in_order

    def common_labels(self, least: int, most: int) -> list[str]:
        """Those that may be frequent. If they are too many, the `most` commonest."""
        # Counting all rows, within the trees or not, is cheaper and misses no label. It cannot rank them.
        if self.scan.in_one_pass and len(labels := self._common_labels(Scan(None), least, most)) < most:
            return labels
        return self._common_labels(self.scan, least, most)

    def scopes(self, leaves: Iterable[Pattern]) -> Sql:
        """For `fill_nodes`: the nodes that have the label of a leaf, whose id stands for it."""
        scopes = self._queries.scopes_named(self.scan, {leaf.label: leaf.id for leaf in leaves})
        return scopes if self._keys_rise else nodes.end_to_end(scopes, self._trees)

    def _common_labels(self, scan: Scan, least: int, most: int) -> list[str]:
        queries = self._queries
        step = nodes.label_counts(queries.scopes(scan, None), queries.texts(scan) if queries.form.values else None)
        if self._rows >= _WORTH_SPLITTING:
            step = self.runner.with_workers(step)
        common = self.runner.fetch(nodes.common_labels(self.runner.run(step.kept()), least, most))
        return [value or queries.names[label - 1] for label, value in common]


class ScopeLists:
    def __init__(self, trees: Trees, leaves: Iterable[Pattern], minima: Minima, *, induced: bool) -> None:
        """Starts with the lists of the `leaves`. Nodes with other labels are dropped."""
        self._runner = runner = trees.runner
        self._minima = minima
        self.nodes = nodes.Nodes(runner.run(nodes.array_table("nodes", (), nodes.NODE_ARRAYS), share=True), induced)
        self.table = runner.run(nodes.array_table("scope_lists", LIST_NUMBERS, LIST_ARRAYS), share=True)
        runner.fetch(scope_lists.prepare_tables(self.table, self.nodes))
        ((self.node_count,),) = runner.fetch(nodes.fill_nodes(self.nodes, trees.scopes(leaves)))
        self.tallies: dict[int, Tally] = {}  # of the frequent patterns, by id
        self._keep(runner.fetch(scope_lists.label_lists(self.table, self.nodes, minima)))

    def cost(self, joins: Iterable[Join]) -> int:
        return sum(self.tallies[join[3 if self._goes_up(join) else 1]].length + JOIN_OVERHEAD for join in joins)

    def join(self, joins: Sequence[Join]) -> None:
        def step(part: Sequence[Join]) -> Step:
            ways: tuple[list[Join], list[Join]] = [], []
            for join in part:
                ways[self._goes_up(join)].append(join)
            return scope_lists.joined_lists(self.table, self.nodes, self._minima, *ways)

        self._keep(self._fetch(step, joins, self.cost(joins)))

    def following_labels(self, patterns: Sequence[int]) -> dict[int, list[int]]:
        step = partial(scope_lists.following_labels, self.table, self.nodes, self._minima)
        return dict(self._fetch(step, patterns, sum(self.tallies[pattern].span for pattern in patterns)))

    def ways(self, patterns: Iterable[Pattern]) -> Relation:
        """For `compile.subtrees.occurrences`."""
        leaves, *levels = by_size(pattern for pattern in patterns if pattern.id in self.tallies)
        ways = self._runner.run(occurrences.ways_of_labels(self.table, [leaf.id for leaf in leaves]))
        for level in levels:
            grafts = [(one.id, one.parts[0].id, one.parts[1].id) for one in level if one.parts]
            self._runner.fetch(occurrences.add_ways(ways, self.table, self.nodes, grafts))
        return ways

    def _goes_up(self, join: Join) -> bool:
        """Whether to read the branch's list and search the other, which pays where it is much the shorter."""
        driver, branch = self.tallies[join[1]], self.tallies[join[3]]
        return _UPWARD_COST * branch.length < driver.length and not (driver.nests or self.nodes.induced)

    def _fetch(self, step: Callable[[Sequence[T]], Step], tasks: Sequence[T], work: int) -> list[Row]:
        parts = min(self._runner.connections() if work >= _WORTH_SPLITTING else 1, len(tasks))
        answers = self._runner.fetch_all([step(tasks[part::parts]) for part in range(parts)], split=True)
        return [row for rows in answers for row in rows]

    def _keep(self, rows: Iterable[Row]) -> None:
        self.tallies |= {row[0]: Tally(*row[1:]) for row in rows}


def join_for(id: int, trunk: Pattern, branch: Pattern, prefix: Pattern | None) -> Join:
    """The prefix has no more roots than the trunk, so it is the better start."""
    driver = prefix or trunk
    return id, driver.id, driver is not trunk, branch.id


def matched(
    runner: Runner, forest: Forest, trees: Relation, patterns: Iterable[Pattern], *, induced: bool
) -> ScopeLists:
    """The lists of given patterns in some of a forest's trees. Patterns of one size share a statement."""
    leaves, *levels = by_size(patterns)
    lists = ScopeLists(Trees(runner, forest, trees), leaves, Minima([forest.trees.rows], [1]), induced=induced)
    wanted = {pattern for level in levels for pattern in level}
    for level in levels:
        joins = (
            join_for(one.id, *one.parts, prefix if (prefix := one.prefix()) in wanted else None)
            for one in level
            if one.parts
        )
        lists.join([join for join in joins if join[1] in lists.tallies and join[3] in lists.tallies])
    return lists
