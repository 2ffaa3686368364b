"""The search for frequent subtrees, one size at a time, by joining scope lists.

It is TreeMiner's search with a support for each class, which Zaki and Aggarwal call XMiner. The SQL of the joins is
in `compile.subtrees.scope_lists`. Where most trees repeat no label, those are counted by `tree_bitmaps` instead.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from xdmsql.compile.subtrees.scope_lists import Minima
from xdmsql.errors import LimitError, counted
from xdmsql.language.statement import Clause
from xdmsql.operators.protocol import Context
from xdmsql.operators.subtrees.options import MAX_PATTERNS
from xdmsql.operators.subtrees.pattern_counts import Graft, PatternCounts
from xdmsql.operators.subtrees.scope_list_tables import JOIN_OVERHEAD, TreeReader
from xdmsql.operators.subtrees.subtree_patterns import MAX_SIZE, Pattern, Patterns

# What a search may spend, for each pattern that its limit allows and for each node that it reads.
_CANDIDATES_PER_PATTERN = 2
_ENTRIES_PER_PATTERN = 1000
_ENTRIES_PER_NODE = 200

# A pattern's trunk, branch and prefix, and the patterns that lack one node of it other than the root.
Candidate = tuple[Pattern, Pattern, Pattern, list[Pattern]]


@dataclass(frozen=True)
class Bounds:
    """Which subtrees a search considers, and where it stops."""

    induced: bool = False
    max_size: int | None = None
    enough: int | None = None  # stop, and do not refuse, before a size that has more candidates than this
    repeats: bool = True  # whether siblings may have one label. Only an induced search can do without.


def bounds_of(statement: Clause, *, induced: bool, enough: int) -> Bounds:
    """A statement that gives neither a support nor a greatest size leaves the size to the search."""
    card = statement.find("CARD")
    is_set = any(one.name == "SUPPORT" for one in statement.walk()) or (card and "max" in card.values)
    return Bounds(induced, card.get("max") if card else None, None if is_set else enough)


class SubtreeSearch:
    """Finds the frequent subtrees as it is made, and has them in `found` by rising size.

    A candidate is counted only if each pattern with one node fewer is frequent, and in one same class.
    """

    def __init__(self, context: Context, trees: TreeReader, minima: Minima, bounds: Bounds) -> None:
        self._context, self._bounds, self._minima, self._patterns = context, bounds, minima, Patterns()
        self._most = context.given_limit or MAX_PATTERNS
        self._room = max(self._most, MAX_PATTERNS)
        self.found: list[Pattern] = []
        self._stopped_at: int | None = None  # the size after which `Bounds.enough` ended the search
        self._smaller: dict[Pattern, Sequence[Pattern]] = {}
        self._classes: dict[Pattern, int] = {}  # one bit for each class in which it is frequent
        self._extensions: dict[Pattern, list[Pattern]] = defaultdict(list)  # those that it is the prefix of
        self._last_leaves: dict[Pattern, set[Pattern]] = defaultdict(set)  # the single nodes that it takes as a branch

        room = min(bounds.enough, self._most) if bounds.enough else self._room + 1
        labels = trees.common_labels(min(minima.least), room)
        if bounds.enough and len(labels) == room:
            context.note(f"Kept the {room:,} commonest labels. For all, give a support.")
        if len(labels) > self._room:
            raise self._refusal(f"over {self._room:,} labels may be frequent", 0)
        nodes = {self._patterns.leaf(label): count for label, count in labels.items()}
        self.counted = PatternCounts(trees, nodes, minima, induced=bounds.induced)
        self._leaves = {leaf.id: leaf for leaf in nodes if leaf.id in self.counted.frequent}
        self._entries = self._room * _ENTRIES_PER_PATTERN + self.counted.node_count * _ENTRIES_PER_NODE
        level = [self._add(leaf, ()) for leaf in self._leaves.values()]
        while level:
            size = level[0].size
            if len(self.found) > self._most:
                cause = f"over {self._most:,} subtrees of up to {counted(size, 'node')} are frequent"
                raise self._refusal(cause, size - 1)
            level = [] if size == bounds.max_size else self._next_level(level, size)

    def note_stop(self) -> None:
        if self._stopped_at:
            size = counted(self._stopped_at, "node")
            self._context.note(f"Stopped at {size}, because larger subtrees are many. To go on, set --max-size.")

    def counts(self, pattern: Pattern) -> Sequence[int]:
        """Give the number of trees in each class that hold a frequent pattern."""
        return self.counted.frequent[pattern.id]

    def within(self, pattern: Pattern) -> Sequence[Pattern]:
        """List a pattern's subtrees of one node fewer."""
        return [*self._smaller[pattern], *(pattern.children if len(pattern.children) == 1 else ())]

    def _next_level(self, level: Sequence[Pattern], size: int) -> list[Pattern]:
        enough = self._bounds.enough
        most = min(enough, self._most - len(self.found)) if enough else self._room * _CANDIDATES_PER_PATTERN
        candidates = list(islice(self._candidates(level), most + 1))
        ids = self._patterns.new_ids(len(candidates))
        grafts = [Graft(id, *candidate[:3]) for id, candidate in zip(ids, candidates, strict=True)]
        self._entries -= self.counted.cost(grafts)
        if candidates and (len(candidates) > most or self._entries < 0 or size == MAX_SIZE):
            if enough:
                self._stopped_at = size
                return []
            raise self._refusal(self._excess(len(candidates), most, size), size)
        self.counted.count(grafts)
        found = []
        for id, (trunk, branch, prefix, smaller) in zip(ids, candidates, strict=True):
            if id in self.counted.frequent:
                found.append(self._add(self._patterns.graft(trunk, branch, id), smaller))
                self._extensions[prefix].append(found[-1])
                if not branch.parts:
                    self._last_leaves[trunk].add(branch)
        return found

    def _add(self, pattern: Pattern, smaller: Sequence[Pattern]) -> Pattern:
        pairs = zip(self.counts(pattern), self._minima.least, strict=True)
        self._classes[pattern] = sum(1 << number for number, (count, least) in enumerate(pairs) if count >= least)
        self._smaller[pattern] = smaller
        self.found.append(pattern)
        return pattern

    def _candidates(self, level: Sequence[Pattern]) -> Iterator[Candidate]:
        """Extend each pattern by one node at the end: as a child of its root, or within its last branch."""
        for prefix, leaves in self._possible_leaves(level):
            grafts = [(prefix, leaf) for leaf in leaves]
            if prefix.parts:
                grafts += [(prefix.parts[0], longer) for longer in self._extensions.get(prefix.parts[1], ())]
            for trunk, branch in grafts:
                is_allowed = self._bounds.repeats or all(child.label != branch.label for child in trunk.children)
                if is_allowed and (smaller := self._frequent_parts(trunk, branch)):
                    yield trunk, branch, prefix, smaller

    def _possible_leaves(self, level: Sequence[Pattern]) -> Iterator[tuple[Pattern, set[Pattern]]]:
        """Where many labels are possible and few nodes are there, reading the nodes is cheaper than trying each."""
        every, lists = set(self._leaves.values()), self.counted.lists

        def possible(pattern: Pattern) -> set[Pattern]:
            if not pattern.parts:
                return every
            return set.intersection(*(self._last_leaves[one] for one in self._smaller[pattern]))

        def is_worth_reading(pattern: Pattern) -> bool:
            tally = lists.tallies[pattern.id]
            one_join = tally.length + JOIN_OVERHEAD
            return 2 * (tally.span + one_join) < len(possible(pattern)) * one_join

        if plain := self.counted.plain:
            yield from ((one, {leaf for leaf in possible(one) if plain.may_take(one, leaf)}) for one in level)
            return
        read = [pattern.id for pattern in level if is_worth_reading(pattern)]
        self._entries -= sum(lists.tallies[id].span for id in read)
        seen = lists.following_labels(read) if self._entries >= 0 else {}
        for pattern in level:
            leaves = possible(pattern)
            if pattern.id in seen:
                leaves = leaves & {self._leaves[id] for id in seen[pattern.id] if id in self._leaves}
            yield pattern, leaves

    def _frequent_parts(self, trunk: Pattern, branch: Pattern) -> list[Pattern] | None:
        """List what is left without each node but the root, if all are frequent. Induced ones lose only leaves."""
        parts = [trunk.grafts.get(smaller) for smaller in self._smaller[branch]]
        parts += [smaller.grafts.get(branch) for smaller in self._smaller[trunk]]
        if not (self._bounds.induced and branch.parts):
            lifted: Pattern | None = trunk
            for child in branch.children:
                lifted = lifted and lifted.grafts.get(child)
            parts.append(lifted)
        classes, distinct = self._classes[branch], []
        for part in dict.fromkeys(parts):
            if not part:
                return None
            classes &= self._classes[part]
            distinct.append(part)
        return distinct if classes else None

    @staticmethod
    def _excess(candidates: int, most: int, size: int) -> str:
        if size == MAX_SIZE:
            return f"subtrees of {MAX_SIZE} nodes are frequent, and none may be larger"
        if candidates > most:
            return f"over {most:,} subtrees of {size + 1} nodes may be frequent"
        return f"the {candidates:,} candidates of {size + 1} nodes occur in too many places"

    def _refusal(self, cause: str, size: int) -> LimitError:
        remedies = ["Raise the support"]
        if size:
            remedies.append(f'limit the size (--max-size {size}, or CARD max="{size}")')
        if size and not self._bounds.induced:
            remedies.append("mine induced subtrees (--induced)")
        return LimitError(f"The search is too large: {cause}. {', '.join(remedies)}, or raise --limit.")
