"""The covering loop: find a clause, set aside the positives that it covers, and go on."""

from collections.abc import Sequence

from xdmsql.mining.time_budget import TimeBudget
from xdmsql.operators.relational.rule_learning.body_space import BodySpace
from xdmsql.operators.relational.rule_learning.bottom_clause import BottomClause
from xdmsql.operators.relational.rule_learning.clause_simplification import simplified, tuned, without_needless_negation
from xdmsql.operators.relational.rule_learning.strategy import Search, Strategy
from xdmsql.operators.relational.rule_learning.theory import Theory
from xdmsql.operators.relational.rule_learning.training_examples import Concept, Scored, Seed, Training


def cover(
    training: Training, concepts: Sequence[Concept], strategy: Strategy, theory: Theory, budget: TimeBudget
) -> tuple[int, int]:
    """Fill the theory, and give the number of searches, and of those that the limit of nodes cut short."""
    searches = cut_short = 0
    bottoms: dict[Seed, BottomClause] = {}
    while waiting := [c for c in concepts if c.uncovered.size >= c.min_cover and c.failures < strategy.patience]:
        if searches and budget.stops():
            break
        bias = theory.bias
        space = BodySpace(bias, training.kinds(bias.modes), theory.predicates, strategy.negation)
        search = Search(training, space, strategy.nodes, {} if theory.predicates else bottoms, budget)
        searched, clause = strategy.find(search, waiting)
        searches, cut_short = searches + 1, cut_short + (search.nodes < 0)
        clause = clause and _polished(clause, searched[0], search, strategy)
        if clause is None or not _is_good(clause, searched[0], search, strategy):
            for concept in searched:
                concept.failures, concept.tried_up_to = concept.failures + 1, concept.seed
            continue
        theory.add(searched[0], clause.body.literals, concepts)
        # With recursion, any concept may now cover more, or have a clause that it had not.
        for concept in concepts if theory.predicates else searched:
            concept.uncovered = training.united([concept.positives], theory.bodies(concept))
            concept.failures, concept.tried_up_to = 0, -1 if theory.predicates else concept.tried_up_to
    theory.reduce(concepts)
    return searches, cut_short


def _is_good(clause: Scored, concept: Concept, search: Search, strategy: Strategy) -> bool:
    return strategy.accepts(clause, concept) and strategy.is_significant(clause, concept, search)


def _polished(clause: Scored, concept: Concept, search: Search, strategy: Strategy) -> Scored:
    def quality(one: Scored) -> tuple[bool, float]:
        return _is_good(one, concept, search, strategy), strategy.quality(one, concept)

    shorter = without_needless_negation(simplified(clause, concept, search), concept, search)
    better = tuned(shorter, concept, search, quality)
    return shorter if better == shorter else simplified(better, concept, search)
