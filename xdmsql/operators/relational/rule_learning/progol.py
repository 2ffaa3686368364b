"""Progol (Muggleton): a best-first search for the most compression among the bodies above a seed's bottom clause."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from heapq import heappop, heappush
from itertools import count
from typing import Any, ClassVar

from xdmsql.operators.relational.rule_learning.body_space import BodySpace
from xdmsql.operators.relational.rule_learning.strategy import Search, Strategy
from xdmsql.operators.relational.rule_learning.training_examples import Concept, Scored

_NODES_A_BATCH = 4  # that are expanded together


@dataclass(frozen=True, kw_only=True)
class Progol(Strategy):
    nodes: int = 3000
    noise: int | None = None  # the most negatives that a clause may cover
    depth: int = 2
    recall: int = 50
    patience: ClassVar[int] = 5

    def find(self, search: Search, concepts: Sequence[Concept]) -> tuple[Sequence[Concept], Scored | None]:
        concept = concepts[0]
        if not (seeds := search.training.seeds(concept, 1)):
            return [concept], None
        concept.seed = seeds[0].individual
        return [concept], self._best_above(search.below(seeds[0], self.depth, self.recall), search, concept)

    def _best_above(self, space: BodySpace, search: Search, concept: Concept) -> Scored | None:
        compression = partial(self.quality, concept=concept)
        best: Scored | None = None
        waiting: list[tuple[int, int, Scored]] = []
        batch, seen, arrivals = [search.start(concept)], set[Any](), count()
        while batch and not (seen and search.is_over):
            found = [one for _, one in search.refine([(space, parent) for parent in batch], concept)]
            rivals = (one for one in found if self.accepts(one, concept))
            best = search.best([*([best] if best else []), *rivals], compression)
            for one in (one for one in found if one.negatives):
                heappush(waiting, (-compression(one), next(arrivals), one))
            # A long search takes more nodes at a time, since each batch costs statements.
            size, batch = _NODES_A_BATCH + len(seen) // 4, []
            while waiting and len(batch) < size:
                *_, one = heappop(waiting)
                # A refinement has one more literal, and at best loses all the negatives and no positive.
                is_hopeful = compression(one) + one.negatives - 1 > (compression(best) if best else 0)
                if is_hopeful and space.is_new(one.body, seen):
                    batch.append(one)
        return best

    def quality(self, clause: Scored, concept: Concept) -> int:
        return clause.positives - clause.negatives - len(clause.body.literals)

    def accepts(self, clause: Scored, concept: Concept) -> bool:
        is_quiet = self.noise is None or clause.negatives <= self.noise
        return is_quiet and self.quality(clause, concept) > 0 and super().accepts(clause, concept)
