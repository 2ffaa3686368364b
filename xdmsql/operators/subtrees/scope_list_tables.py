"""The scope lists of one search or one matching, as tables on the server."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

from xdmsql.compile.subtrees import node_arrays, occurrences, scope_lists
from xdmsql.compile.subtrees.scope_lists import LIST_ARRAYS, LIST_NUMBERS, Join, Minima, Tally
from xdmsql.compile.units.tree_scans import Scan, extent
from xdmsql.errors import LimitError
from xdmsql.operators.subtrees.subtree_patterns import Pattern, by_size
from xdmsql.operators.units.forest import Forest
from xdmsql.postgres.runner import Row, Runner
from xdmsql.steps import Relation, Sql, Step

T = TypeVar("T")

_ENTRIES_A_ROW = 2  # of a scope list, that are read in the time of one row
_NODES_FOR_WORKERS = 200_000  # from which on the server's parallel workers help to count labels
_WORTH_ONE_PASS = 1 / 3  # of the node table
_UPWARD_COST = 1.5  # of an entry of the branch, in entries of the other list
JOIN_OVERHEAD = 40  # what starting one join costs, in entries


class TreeReader:
    """Reads the nodes of some of a forest's trees, in one pass or by index, whichever is cheaper."""

    def __init__(self, runner: Runner, forest: Forest, trees: Relation) -> None:
        self.runner, self._forest, self._queries, self.table = runner, forest, forest.queries, trees
        ((self._rows, longest, apart, in_order),) = runner.fetch(extent(trees).kept())
        if self._rows > node_arrays.MAX_ROWS:
            raise LimitError(
                f"The trees have over {node_arrays.MAX_ROWS:,} elements in all. Select fewer, with --where."
            )
        self.scan = Scan(trees, apart and self._rows >= _WORTH_ONE_PASS * self._queries.rows.rows)
        self._keys_rise = apart and in_order
        self.key_bits = self._queries.key_bits(longest)

    def among(self, trees: Relation) -> "TreeReader":
        return TreeReader(self.runner, self._forest, trees)

    def common_labels(self, least: int, most: int) -> dict[str, int]:
        """Find the labels that are on at least `least` nodes, or of too many the `most` commonest, with those nodes."""
        # Counting all rows, within the trees or not, is cheaper and misses no label. It cannot rank them.
        if self.scan.in_one_pass and len(labels := self._common_labels(Scan(None), least, most)) < most:
            return labels
        return self._common_labels(self.scan, least, most)

    def scopes(self, leaves: Iterable[Pattern]) -> Sql:
        """Make the query for `fill_nodes`: the nodes that have a leaf's label, for which the leaf's id stands."""
        scopes = self.unmoved_scopes(leaves)
        return scopes if self._keys_rise else node_arrays.end_to_end(scopes, self.table)

    def unmoved_scopes(self, leaves: Iterable[Pattern], sample: Relation | None = None) -> Sql:
        """Make `scopes` with keys that are in order only within each tree."""
        return self._queries.scopes_named(Scan(sample) if sample else self.scan, {one.label: one.id for one in leaves})

    def _common_labels(self, scan: Scan, least: int, most: int) -> dict[str, int]:
        queries = self._queries
        step = node_arrays.label_counts(
            queries.scopes(scan, None), queries.texts(scan) if queries.form.values else None
        )
        if self._rows >= _NODES_FOR_WORKERS:
            step = self.runner.with_workers(step)
        common = self.runner.fetch(node_arrays.common_labels(self.runner.run(step.kept()), least, most))
        return {value or queries.names[label - 1]: nodes for label, value, nodes in common}


class ScopeLists:
    """The scope lists of the patterns that have been found frequent so far, with each one's `Tally`."""

    def __init__(self, trees: TreeReader, leaves: Iterable[Pattern], minima: Minima, *, induced: bool) -> None:
        """Start with the lists of the `leaves`, and drop the nodes that have other labels."""
        self._runner = runner = trees.runner
        self._minima = minima
        self.nodes = node_arrays.Nodes(
            runner.run(node_arrays.array_table("nodes", (), node_arrays.NODE_ARRAYS)), induced
        )
        self.table = runner.run(node_arrays.array_table("scope_lists", LIST_NUMBERS, LIST_ARRAYS))
        runner.fetch(scope_lists.prepare_tables(self.table, self.nodes))
        ((self.node_count,),) = runner.fetch(node_arrays.fill_nodes(self.nodes, trees.scopes(leaves)))
        self.tallies: dict[int, Tally] = {}  # of the frequent patterns, by id
        self._keep(runner.fetch(scope_lists.label_lists(self.table, self.nodes, minima)))

    def cost(self, joins: Iterable[Join]) -> int:
        """Estimate how many entries some joins read."""
        read = (join.branch if self._goes_up(join) else join.driver for join in joins)
        return sum(self.tallies[pattern].length + JOIN_OVERHEAD for pattern in read)

    def join(self, joins: Sequence[Join]) -> None:
        """Make the lists of new patterns, and keep those that are frequent."""

        def step(part: Sequence[Join]) -> Step:
            downwards, upwards = list[Join](), list[Join]()
            for join in part:
                (upwards if self._goes_up(join) else downwards).append(join)
            return scope_lists.joined_lists(self.table, self.nodes, self._minima, downwards, upwards)

        self._keep(self._fetch(step, joins, self.cost(joins)))

    def following_labels(self, patterns: Sequence[int]) -> dict[int, list[int]]:
        """Find, for each pattern, the labels that may be frequent as one more child of its root."""
        step = partial(scope_lists.following_labels, self.table, self.nodes, self._minima)
        return dict(self._fetch(step, patterns, sum(self.tallies[pattern].span for pattern in patterns)))

    def ways(self, patterns: Iterable[Pattern]) -> Relation:
        """Count the embeddings of patterns into a table that `compile.subtrees.occurrences` reads."""
        leaves, *levels = by_size(pattern for pattern in patterns if pattern.id in self.tallies)
        ways = self._runner.run(occurrences.ways_of_labels(self.table, [leaf.id for leaf in leaves]))
        for level in levels:
            grafts = [(one.id, one.parts[0].id, one.parts[1].id) for one in level if one.parts]
            self._runner.fetch(occurrences.add_ways(ways, self.table, self.nodes, grafts))
        return ways

    def _goes_up(self, join: Join) -> bool:
        """Tell whether to read the branch's list and search the other, which pays where it is much the shorter."""
        driver, branch = self.tallies[join.driver], self.tallies[join.branch]
        return _UPWARD_COST * branch.length < driver.length and not (driver.nests or self.nodes.induced)

    def _fetch(self, step: Callable[[Sequence[T]], Step], tasks: Sequence[T], entries: int) -> list[Row]:
        return fetched_in_parts(self._runner, step, tasks, entries / _ENTRIES_A_ROW)

    def _keep(self, rows: Iterable[Row]) -> None:
        self.tallies |= {row[0]: Tally(*row[1:]) for row in rows}


def fetched_in_parts(runner: Runner, step: Callable[[Sequence[T]], Step], tasks: Sequence[T], work: float) -> list[Row]:
    """Deal tasks out to as many steps as their work is worth, and give the rows of all."""
    parts = min(runner.parts_for(work), len(tasks))
    answers = runner.fetch_all([step(tasks[part::parts]).with_work(work / parts) for part in range(parts)])
    return [row for rows in answers for row in rows]


def join_for(id: int, trunk: Pattern, branch: Pattern, prefix: Pattern | None) -> Join:
    """Plan a pattern's join, from its prefix if that is known, since it has no more roots than the trunk."""
    driver = prefix or trunk
    return Join(id, driver.id, driver is not trunk, branch.id)


def matched(
    runner: Runner, forest: Forest, trees: Relation, patterns: Iterable[Pattern], *, induced: bool
) -> ScopeLists:
    """Make the scope lists of given patterns in some of a forest's trees, with one statement for each size."""
    leaves, *levels = by_size(patterns)
    lists = ScopeLists(TreeReader(runner, forest, trees), leaves, Minima([forest.trees.rows], [1]), induced=induced)
    wanted = {pattern for level in levels for pattern in level}
    for level in levels:
        joins = (
            join_for(one.id, *one.parts, prefix if (prefix := one.prefix()) in wanted else None)
            for one in level
            if one.parts
        )
        lists.join([join for join in joins if join.driver in lists.tallies and join.branch in lists.tallies])
    return lists
