"""What the covering loop asks of a strategy, and the steps of a search that strategies share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice
from typing import Any, ClassVar

from xdmsql.mining.time_budget import TimeBudget
from xdmsql.operators.relational.rule_learning.body_space import BodySpace
from xdmsql.operators.relational.rule_learning.bottom_clause import BottomClause
from xdmsql.operators.relational.rule_learning.training_examples import Concept, Scored, Seed, Training

_BOTTOMS_KEPT = 32
_FIRST_CONDITIONS = 100_000


class Search:
    """The search for one clause, with its allowance of nodes."""

    def __init__(
        self, training: Training, space: BodySpace, nodes: int, bottoms: dict[Seed, BottomClause], budget: TimeBudget
    ) -> None:
        """Start a search. `bottoms` keeps the bottom clauses of earlier searches in the same space."""
        self._bottoms = bottoms
        self.training = training
        self.space = space
        self.nodes = nodes  # below 0 once the limit has cut something off
        self._budget = budget

    @property
    def is_over(self) -> bool:
        """Whether the search has used up its nodes, or the learner its time."""
        return self.nodes < 0 or self._budget.stops()

    def start(self, concept: Concept) -> Scored:
        return Scored(self.space.top, concept.uncovered.size, concept.negatives.size)

    def below(self, seed: Seed, depth: int, recall: int) -> BodySpace:
        """Narrow the space to the bodies that subsume a seed's bottom clause."""
        bottom = self._bottoms.pop(seed, None) or BottomClause(self.training, self.space.bias, seed, depth, recall)
        self._bottoms[seed] = bottom
        if len(self._bottoms) > _BOTTOMS_KEPT:
            del self._bottoms[next(iter(self._bottoms))]
        return replace(self.space, bottom=bottom)

    def refine(self, parents: Sequence[tuple[BodySpace, Scored]], concept: Concept) -> list[tuple[BodySpace, Scored]]:
        """Count all children at once. A step that excludes no negative must bring a variable, and the next must pay."""
        found = ((space, parent, child) for space, parent in parents for child in space.children(parent.body))
        # Every first condition is counted, so that none loses by its place among the modes.
        most = self.nodes if any(parent.body.literals for _, parent in parents) else max(self.nodes, _FIRST_CONDITIONS)
        children = list(islice(found, max(most, 0) + 1))
        self.nodes -= len(children)
        scored = self.training.score([child for *_, child in children], concept)
        kept = []
        for (space, parent, _), one in zip(children, scored, strict=True):
            is_idle = one.negatives == parent.negatives
            may_idle = not parent.is_idle and len(one.body.types) > len(parent.body.types)
            if one.positives >= concept.min_cover and (may_idle or not is_idle):
                kept.append((space, one._replace(is_idle=is_idle)))
        return kept

    def best(self, found: Iterable[Scored], quality: Callable[[Scored], Any]) -> Scored | None:
        return max(found, key=self.ranking(quality), default=None)

    def ranking(self, quality: Callable[[Scored], Any]) -> Callable[[Scored], Any]:
        return lambda one: (quality(one), self.space.plainness(one.body))

    def beam(
        self, found: Iterable[tuple[BodySpace, Scored]], quality: Callable[[Scored], Any], width: int, seen: set[Any]
    ) -> list[tuple[BodySpace, Scored]]:
        """Pick the best bodies that are not in `seen`."""
        rank = self.ranking(quality)
        ranked = sorted(found, key=lambda pair: rank(pair[1]), reverse=True)
        return list(islice((pair for pair in ranked if self.space.is_new(pair[1].body, seen)), width))


@dataclass(frozen=True, kw_only=True)
class Strategy(ABC):
    """A way to find one clause. Its fields are the settings of the method, with their defaults."""

    accuracy: Fraction = Fraction(4, 5)
    nodes: int = 20_000
    negation: bool = False
    conditions: int = 5  # the most steps to one clause
    patience: ClassVar[int] = 1  # the searches in a row that may fail before a concept is given up

    @abstractmethod
    def find(self, search: Search, concepts: Sequence[Concept]) -> tuple[Sequence[Concept], Scored | None]:
        """Give the best clause with its concept, or else None with the concepts for which none was found."""

    @abstractmethod
    def quality(self, clause: Scored, concept: Concept) -> Any:
        """Rate a clause. Its thresholds are tuned for this."""

    def accepts(self, clause: Scored, concept: Concept) -> bool:
        covered = clause.positives + clause.negatives
        is_accurate = clause.positives >= self.accuracy * covered
        return bool(clause.body.literals) and clause.positives >= concept.min_cover and is_accurate

    def is_significant(self, clause: Scored, concept: Concept, search: Search) -> bool:
        """Tell whether a clause is better than the search would find by chance, if the strategy tests this."""
        return True


def information(positives: int, negatives: int) -> float:
    """Count the bits that it takes to say that a covered example is positive."""
    return -math.log2(positives / (positives + negatives))


def m_estimate(clause: Scored, concept: Concept, m: int = 2) -> float:
    """Estimate a clause's accuracy, drawn toward the share of positives."""
    prior = concept.uncovered.size / (concept.uncovered.size + concept.negatives.size)
    return (clause.positives + m * prior) / (clause.positives + clause.negatives + m)
