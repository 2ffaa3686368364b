"""ICL (De Raedt and Van Laer): CN2's beam search with its test of significance, over first-order bodies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache, partial
from statistics import NormalDist
from typing import Any

from xdmsql.operators.relational.rule_learning.strategy import Search, Strategy, m_estimate
from xdmsql.operators.relational.rule_learning.training_examples import Concept, Scored

_TELLING = 0.1 * 2 * math.log(2)  # a tenth of a bit for each example, in the units of the likelihood ratio statistic


@dataclass(frozen=True, kw_only=True)
class Icl(Strategy):
    accuracy: Fraction = Fraction(1, 2)
    beam: int = 5
    significance: Fraction = Fraction(9, 10)

    def find(self, search: Search, concepts: Sequence[Concept]) -> tuple[Sequence[Concept], Scored | None]:
        concept, seen = concepts[0], set[Any]()
        quality = partial(self.quality, concept=concept)
        best: Scored | None = None
        beam = [(search.space, search.start(concept))]
        for _ in range(self.conditions):
            found = search.refine(beam, concept)
            # The level rises as more bodies are counted, so the best so far is tested again.
            rivals = [*([best] if best else []), *(one for _, one in found)]
            best = search.best((one for one in rivals if self.is_significant(one, concept, search)), quality)
            # No refinement does better than one that keeps all the positives and loses all the negatives.
            hopeful = (
                (space, one)
                for space, one in found
                if one.negatives
                and self.is_significant(ideal := one._replace(negatives=0), concept, search)
                and (best is None or quality(ideal) > quality(best))
            )
            beam = search.beam(hopeful, quality, self.beam, seen)
            if not beam or search.is_over:
                break
        return [concept], best

    def quality(self, clause: Scored, concept: Concept) -> float:
        return m_estimate(clause, concept)

    def is_significant(self, clause: Scored, concept: Concept, search: Search) -> bool:
        """Test the likelihood ratio statistic against chi-squared with one degree of freedom.

        The best of many bodies passes a single test by chance, so the level is for all that the search has counted
        (Sidak). Few examples could never reach that level, so there it is enough to tell much about each.
        """
        total, level = concept.uncovered.size + concept.negatives.size, float(self.significance)
        share = (clause.positives + clause.negatives) / total
        cells = ((clause.positives, share * concept.uncovered.size), (clause.negatives, share * concept.negatives.size))
        statistic = 2 * sum(found * math.log(found / expected) for found, expected in cells if found)
        for_all = _critical(level ** (1 / max(self.nodes - search.nodes, 1)))
        return cells[0][0] > cells[0][1] and statistic >= min(for_all, max(_critical(level), _TELLING * total))


@lru_cache(maxsize=16)
def _critical(level: float) -> float:
    return NormalDist().inv_cdf(min((1 + level) / 2, 1 - 1e-15)) ** 2
