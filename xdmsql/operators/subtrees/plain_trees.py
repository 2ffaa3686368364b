"""The bitmaps of one search, for the trees in which no frequent label repeats."""

from collections.abc import Mapping, Sequence
from functools import partial

from xdmsql.compile.subtrees import tree_bitmaps
from xdmsql.compile.subtrees.scope_lists import Minima
from xdmsql.compile.subtrees.tree_bitmaps import Meeting, Tables
from xdmsql.operators.subtrees.scope_list_tables import TreeReader, fetched_in_parts
from xdmsql.operators.subtrees.subtree_patterns import Pattern
from xdmsql.steps import Relation, Step, subquery

Pair = tuple[int, int, bool]  # the ids of two leaves, and whether the second lies below the first, or else after it

_FEWEST_NODES = 20_000  # with fewer, the bitmaps' tables cost more than they save
_MOST_LABELS = 256  # every two of which are compared
_MOST_BITS_A_NODE = 64
_MOST_BITS_A_HOLDER = 512  # of the rarest frequent pattern
_LEAST_PLAIN = 0.6  # of the nodes
_SAMPLED_TREES = 200
_BITS_A_ROW = 500  # of a bitmap, that are fetched, combined and stored in the time of one row


def are_worth_bitmaps(trees: TreeReader, nodes: Mapping[Pattern, int], minima: Minima) -> bool:
    """Tell whether the bitmaps would be dense, and a sample of the trees is mostly plain. `nodes` is by leaf."""
    total, count = trees.table.rows, sum(nodes.values())
    if not (count >= _FEWEST_NODES and 0 < len(nodes) <= _MOST_LABELS):
        return False
    if len(nodes) * total > _MOST_BITS_A_NODE * count or total > _MOST_BITS_A_HOLDER * min(minima.least):
        return False
    nth = total // _SAMPLED_TREES + 1
    sample = subquery(tree_bitmaps.every_nth(trees.table, nth))
    ((share,),) = trees.runner.fetch(tree_bitmaps.plain_share(trees.unmoved_scopes(nodes, sample)))
    return bool(share >= _LEAST_PLAIN)


class PlainTrees:
    """Counts patterns in the plain trees, and leaves the `others`."""

    def __init__(self, trees: TreeReader, nodes: Mapping[Pattern, int], minima: Minima, *, induced: bool) -> None:
        self._runner = runner = trees.runner
        self._minima, self._leaves = minima, {leaf.label: leaf for leaf in nodes}
        self._work_a_bitmap = trees.table.rows / _BITS_A_ROW
        runner.expect(sum(nodes.values()))
        self._tables = tables = Tables(*map(runner.run, tree_bitmaps.empty_tables()))
        runner.fetch(tree_bitmaps.prepare_tables(tables))
        key_bits = trees.key_bits

        def slices(leaves: Sequence[Pattern]) -> Step:
            ids, scopes = [leaf.id for leaf in leaves], trees.unmoved_scopes(leaves)
            return tree_bitmaps.label_slices(tables, ids, scopes, trees.table.rows, key_bits, induced=induced)

        fetched_in_parts(runner, slices, list(nodes), sum(nodes.values()))
        self.counts: dict[int, Sequence[int]] = dict(runner.fetch(tree_bitmaps.label_bitmaps(tables, minima)))
        self.others = runner.run(tree_bitmaps.repeating_trees(tables, trees.table))
        pairs = partial(tree_bitmaps.label_pairs, tables, least=min(minima.least), width=len(key_bits), induced=induced)
        work = len(nodes) ** 2 * self._work_a_bitmap
        self._pairs = set(fetched_in_parts(runner, pairs, [leaf.id for leaf in nodes], work))

    @property
    def table(self) -> Relation:
        return self._tables.patterns

    def may_take(self, trunk: Pattern, branch: Pattern) -> bool:
        """Tell whether enough trees, plain or not, may have the branch's root where a graft would put it."""
        return self._pair(trunk, branch) in self._pairs

    def meeting(self, id: int, trunk: Pattern, branch: Pattern, fewest: int) -> Meeting:
        """Plan a graft's bitmap. Beside other branches, it reads that of the root with only this one."""
        other = self._leaves[trunk.label].grafts[branch] if trunk.parts else branch
        return Meeting(id, trunk.id, other.id, *self._pair(trunk, branch), max(fewest, 1))

    def meet(self, meetings: Sequence[Meeting]) -> None:
        """Make the bitmaps of new patterns, and keep the `counts` of those that have their fewest trees."""
        possible = [one for one in meetings if one.one in self.counts and one.other in self.counts]
        step = partial(tree_bitmaps.met_bitmaps, self._tables, self._minima)
        self.counts |= dict(fetched_in_parts(self._runner, step, possible, len(possible) * self._work_a_bitmap))

    def _pair(self, trunk: Pattern, branch: Pattern) -> Pair:
        earlier = trunk.children[-1] if trunk.parts else trunk
        return self._leaves[earlier.label].id, self._leaves[branch.label].id, not trunk.parts
