"""A first screening of a bias with very many modes: each is scored by its best test on all the training examples."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from xdmsql.mining.trees import impurity
from xdmsql.mining.trees.decision_tree import Statistics, Target
from xdmsql.mining.trees.grower import Candidates, run_starts
from xdmsql.mining.trees.pruning import Bud
from xdmsql.mining.trees.tree_settings import Settings
from xdmsql.operators.relational.learning.mode_routes import ModeRoutes
from xdmsql.operators.relational.tilde.candidate_tests import Split
from xdmsql.operators.relational.tilde.lookahead import Lookahead
from xdmsql.operators.relational.tilde.probe_passes import Prober
from xdmsql.operators.relational.tilde.split import LogicalSplitter
from xdmsql.steps import Relation

MAX_MODES = 600  # that a learner searches without a screening
BEST_MODES = 200  # that a screening keeps, beside the joins that lead to them

_MODES_A_ROUND = 200
_UNPRUNED = Settings(criterion="ENTROPY", max_depth=1, min_leaf=1, prune=False)


def best_modes(
    lookahead: Lookahead, routes: ModeRoutes, prober: Prober, members: Relation, target: Target, statistics: Statistics
) -> list[int]:
    """Give the places of the best moves, the best first, each after the joins that it needs."""
    moves, merits = lookahead.moves, dict[int, float]()
    places = {id(move.declared): place for place, move in enumerate(moves)}

    def with_links(chosen: Sequence[int]) -> list[int]:
        own = (moves[place].declared for place in chosen)
        return list(dict.fromkeys(places[id(one)] for mode in own for one in (*routes.links(mode), mode)))

    for start in range(0, len(moves), _MODES_A_ROUND):
        own = [moves[place] for place in with_links(range(len(moves))[start : start + _MODES_A_ROUND])]
        splitter = LogicalSplitter(prober, replace(lookahead, moves=own, depth=None), members, target, _UNPRUNED)
        for candidates in splitter([Bud(statistics)]):
            for split, gain in _best_of_each_family(candidates, target, statistics):
                place = places[id(split.option.moves[-1].declared)]
                merits[place] = max(gain, merits.get(place, gain))
        prober.forget()
    return with_links(sorted(merits, key=lambda place: (-merits[place], place))[:BEST_MODES])


def _best_of_each_family(
    candidates: Candidates[Split], target: Target, statistics: Statistics
) -> Iterator[tuple[Split, float]]:
    if not len(candidates.nodes):
        return
    assert candidates.families is not None
    yes = candidates.statistics
    gains = impurity.gains(target, "ENTROPY", yes, np.array(statistics, float) - yes)
    order = np.lexsort((-gains, candidates.families))
    for index in order[run_starts(candidates.families[order])]:
        yield candidates.test(index)[0], float(gains[index])
