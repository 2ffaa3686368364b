"""ATRE (Malerba): separate and parallel conquer. All concepts are searched side by side, from their seeds.

The best consistent clause of any concept is taken, so the order in which concepts depend on each other is found too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any, ClassVar

from xdmsql.operators.relational.rule_learning.strategy import Search, Strategy, information
from xdmsql.operators.relational.rule_learning.training_examples import Concept, Scored


@dataclass(frozen=True, kw_only=True)
class Atre(Strategy):
    accuracy: Fraction = Fraction(1)
    beam: int = 5
    seeds: int = 3
    depth: int = 2
    recall: int = 50
    patience: ClassVar[int] = 2

    def find(self, search: Search, concepts: Sequence[Concept]) -> tuple[Sequence[Concept], Scored | None]:
        beams, seen = {}, [set[Any]() for _ in concepts]
        for at, concept in enumerate(concepts):
            seeds = search.training.seeds(concept, self.seeds)
            concept.seed = seeds[-1].individual if seeds else concept.seed
            beams[at] = [(search.below(seed, self.depth, self.recall), search.start(concept)) for seed in seeds]
        consistent: list[tuple[Concept, Scored]] = []
        for _ in range(self.conditions):
            found = {at: search.refine(beam, concepts[at]) for at, beam in beams.items() if beam}
            consistent += (
                (concepts[at], one) for at in found for _, one in found[at] if self.accepts(one, concepts[at])
            )
            to_beat = max((one.positives for _, one in consistent), default=0)
            for at, children in found.items():
                hopeful = (pair for pair in children if pair[1].negatives and pair[1].positives > to_beat)
                beams[at] = search.beam(hopeful, partial(_gain, concepts[at]), self.beam, seen[at])
            if search.is_over:
                break
        if not consistent:
            return concepts, None
        concept, best = max(
            consistent, key=lambda pair: (self.quality(pair[1], pair[0]), search.space.plainness(pair[1].body))
        )
        return [concept], best

    def quality(self, clause: Scored, concept: Concept) -> int:
        return clause.positives - clause.negatives


def _gain(concept: Concept, clause: Scored) -> float:
    before = information(concept.uncovered.size, concept.negatives.size)
    return clause.positives * (before - information(clause.positives, clause.negatives))
