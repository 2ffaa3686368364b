"""Counting a search's candidates: by bitmaps in the trees that allow it, and by scope lists in all others."""

from collections.abc import Mapping, Sequence
from operator import add, ge, sub
from typing import NamedTuple

from xdmsql.compile.subtrees import occurrences
from xdmsql.compile.subtrees.scope_lists import Join, Minima
from xdmsql.operators.subtrees.plain_trees import PlainTrees, are_worth_bitmaps
from xdmsql.operators.subtrees.scope_list_tables import JOIN_OVERHEAD, ScopeLists, TreeReader, join_for
from xdmsql.operators.subtrees.subtree_patterns import Pattern


class Graft(NamedTuple):
    """A candidate, with the id that it gets if it is frequent."""

    id: int
    trunk: Pattern
    branch: Pattern
    prefix: Pattern

    @property
    def join(self) -> Join:
        return join_for(*self)


class PatternCounts:
    """Has the trees of each class that hold each frequent pattern, in `frequent` by its id."""

    def __init__(self, trees: TreeReader, nodes: Mapping[Pattern, int], minima: Minima, *, induced: bool) -> None:
        """Start with some single nodes, of which each is given with about how often it occurs."""
        self._runner, self._minima, self._none = trees.runner, minima, [0] * len(minima.sizes)
        self.frequent: dict[int, Sequence[int]] = {}
        self.plain: PlainTrees | None = None
        if are_worth_bitmaps(trees, nodes, minima):
            self.plain = PlainTrees(trees, nodes, minima, induced=induced)
            # What is rare in the other trees may be frequent in all.
            trees, minima = trees.among(self.plain.others), Minima(minima.sizes, [1] * len(minima.sizes))
        self.lists = ScopeLists(trees, nodes, minima, induced=induced)
        self.node_count = self.lists.node_count + sum(sum(self._in_plain(leaf.id)) for leaf in nodes)
        self._keep([leaf.id for leaf in nodes])

    def cost(self, grafts: Sequence[Graft]) -> int:
        """Estimate how many entries of scope lists it takes to count some candidates. A plain tree counts as one."""
        if not self.plain:
            return self.lists.cost(graft.join for graft in grafts)
        plain = sum(min(sum(self._in_plain(one.prefix.id)), sum(self._in_plain(one.branch.id))) for one in grafts)
        joins = [graft.join for graft in grafts if any(self._most_in_lists(graft))]
        return plain + self.lists.cost(joins) + JOIN_OVERHEAD * (len(grafts) - len(joins))

    def count(self, grafts: Sequence[Graft]) -> None:
        if plain := self.plain:
            bounded = [(one, self._most_in_lists(one)) for one in grafts if plain.may_take(one.trunk, one.branch)]
            plain.meet([plain.meeting(one.id, one.trunk, one.branch, self._lacking(most)) for one, most in bounded])
            hopeful = [(one, most) for one, most in bounded if self._is_frequent(self._with_plain(one.id, most))]
            self.lists.join([one.join for one, most in hopeful if any(most)])
            self._keep([one.id for one, _ in hopeful])
        else:
            self.lists.join([graft.join for graft in grafts])
            self._keep([graft.id for graft in grafts])

    def embeddings(self, patterns: Sequence[Pattern]) -> dict[int, int]:
        """Count the embeddings of frequent patterns. A plain tree has one."""
        listed = dict[int, int](self._runner.fetch(occurrences.totals(self.lists.ways(patterns))))
        return {one.id: listed.get(one.id, 0) + sum(self._in_plain(one.id)) for one in patterns}

    def _keep(self, ids: Sequence[int]) -> None:
        totals = ((id, self._with_plain(id, self._in_lists(id))) for id in ids)
        self.frequent |= {id: counts for id, counts in totals if self._is_frequent(counts)}

    def _is_frequent(self, counts: Sequence[int]) -> bool:
        return any(map(ge, counts, self._minima.least))

    def _lacking(self, counts: Sequence[int]) -> int:
        """Give the fewest further trees that could make some counts frequent."""
        return int(min(map(sub, self._minima.least, counts)))

    def _in_lists(self, id: int) -> Sequence[int]:
        tally = self.lists.tallies.get(id)
        return tally.counts if tally else self._none

    def _most_in_lists(self, graft: Graft) -> Sequence[int]:
        return list(map(min, self._in_lists(graft.prefix.id), self._in_lists(graft.branch.id)))

    def _in_plain(self, id: int) -> Sequence[int]:
        return self.plain.counts.get(id, self._none) if self.plain else self._none

    def _with_plain(self, id: int, counts: Sequence[int]) -> Sequence[int]:
        return list(map(add, self._in_plain(id), counts)) if self.plain else counts
