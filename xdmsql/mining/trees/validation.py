"""Learning a tree whose size and smoothing are chosen by its loss on held-out units.

The units are dealt into folds, which are held out in turn until they are enough to judge by. A large table needs
one, and its leaves are then fitted to all units. Otherwise the tree is grown once more, on all of them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from math import log
from typing import Generic, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from xdmsql.errors import counted, listed
from xdmsql.mining import held_out_score
from xdmsql.mining.score_advice import SCORE_ADVICE
from xdmsql.mining.time_budget import TimeBudget
from xdmsql.mining.trees import smoothing
from xdmsql.mining.trees.decision_tree import Fork, Leaf, Statistics, T, Target, Tree
from xdmsql.mining.trees.held_out_loss import PENALTIES, GrownTree, moments, strengths_for
from xdmsql.mining.trees.impurity import Floats, Integers
from xdmsql.mining.trees.pruning import Bud, finished, splits_by_estimated_error, unpruned
from xdmsql.mining.trees.tree_settings import Settings

FEWEST_UNITS = 30  # to hold any out
MANY_UNITS = 20_000  # from which a tree loses little by growing without a fold
FOLDS, FOLDS_OF_MANY = 5, 10

_CLEAR_GAIN = 30  # nats, on the held-out units, after which further folds would only repeat the verdict
_CLEAR_CASES = 1000  # held-out units outside the commonest class, which would have shown any gain
_MOST_HELD_OUT = 200_000  # units, which bounds the work where a class is very rare
_CLEAR_LOSS = 10  # nats, which held-out units must lose by vetted tests to speak against them
_NEGLIGIBLE = 0.01  # of the held-out gain or loss, which a smaller tree may give up
_NEIGHBOURS = 2  # penalties on each side
_ROUNDING = 1e-12


class Folds(ABC, Generic[T]):
    """The training units, from which trees are grown with or without one fold."""

    enough = 2000  # held-out units to choose by
    least_gain = 3.0  # nats by which a tree must beat one leaf. Noise seldom gets so far.
    has_vetted_tests = False  # each test has beaten chance already, so it stays unless held-out units speak against it
    is_blind = True  # nothing was chosen with the held-out units' classes in view
    may_refit = True  # a fold and the units that its tree is grown on are all the units

    @abstractmethod
    def deal(self, count: int) -> Floats:
        """Deal the units into folds, whatever order they lie in, and give the statistics of each."""

    def training(self, dealt: Floats, fold: int) -> Statistics:
        """Give the statistics of the units that a tree is grown on while a fold is held out."""
        return tuple(np.delete(dealt, fold, axis=0).sum(axis=0).tolist())

    @abstractmethod
    def grow(self, statistics: Statistics, without: int | None) -> Bud[T]:
        """Grow a tree on the units outside a fold, which have these statistics."""

    @abstractmethod
    def held_out(self, root: Bud[T], fold: int) -> Floats:
        """Give the statistics of a fold's units in each leaf of the tree that was last grown."""


class _Choice(NamedTuple):
    penalty: float
    strength: float


def learned_tree(
    target: Target, statistics: Statistics, folds: Folds[T], settings: Settings, note: Callable[[str], None]
) -> Tree[T]:
    """Grow, prune and smooth a tree, and tell how good it is. Its target has the settings' class weights."""
    weighted = settings.weighing(target, statistics)
    if not settings.prune:
        root = unpruned(folds.grow(statistics, None), weighted)
    elif target.count(statistics) < FEWEST_UNITS:
        grown = folds.grow(statistics, None)
        kept = splits_by_estimated_error(grown, target) | splits_by_estimated_error(grown, weighted)
        root = finished(grown, lambda node: smoothing.cautious_leaf(weighted, node.statistics), kept)
        note(f"Warning: {counted(round(target.count(statistics)), 'unit')} cannot show how good the model is.")
    else:
        root = _validated(target, weighted, statistics, folds, settings.budget, note)
    settings.budget.note_stop(note)
    if isinstance(root, Leaf):
        cause = "no test tells more than chance would" if settings.prune else "no test can part the units"
        note(f"Warning: {cause}, so the tree is one leaf.")
    return Tree(weighted, root, settings.criterion_for(target))


def _validated(
    target: Target,
    weighted: Target,
    statistics: Statistics,
    folds: Folds[T],
    budget: TimeBudget,
    note: Callable[[str], None],
) -> Fork[T] | Leaf:
    are_many = target.count(statistics) >= MANY_UNITS
    with budget.share(0.5):
        trials, losses = _trials(target, folds, FOLDS_OF_MANY if are_many else FOLDS, budget)
    choice = _chosen(target, folds, losses, _count(target, trials))
    if choice is None:
        return unpruned(Bud(statistics), weighted)
    score = _score_note(target, trials, choice) if folds.is_blind else SCORE_ADVICE
    if folds.is_blind and weighted.weights:
        score += " The score is that before the classes' weights."
    if folds.may_refit and ((are_many and len(trials) == 1) or budget.stops()):
        tree = trials[-1]
        tree.refit()
    else:
        tree = GrownTree(folds.grow(statistics, None), target)
    estimates = dict(zip(tree.nodes, tree.estimates(choice.strength), strict=True))
    is_split = tree.kept_splits(np.array([choice.penalty]))[:, 0]
    kept = {node for node, stays in zip(tree.nodes, is_split, strict=True) if stays}
    if kept:
        note(score)
        if scarce := smoothing.scarce_classes(target, statistics):
            note(f"Warning: too few units have the class {listed(scarce)} to be sure of it anywhere.")
    return finished(
        tree.nodes[0],
        lambda node: smoothing.smoothed_leaf(weighted, node.statistics, estimates[node].tolist(), statistics),
        kept,
    )


def _trials(target: Target, folds: Folds[T], most: int, budget: TimeBudget) -> tuple[list[GrownTree[T]], Floats]:
    """Hold out one fold after another, until they are enough. Give their trees, and the total of their losses."""
    dealt, trials = folds.deal(most), list[GrownTree[T]]()
    losses = np.zeros((len(PENALTIES), len(strengths_for(target))))
    for fold in range(len(dealt)):
        if fold and budget.stops():
            break
        root = folds.grow(folds.training(dealt, fold), fold)
        trials.append(tree := GrownTree(root, target))
        tree.hold_out(folds.held_out(root, fold) if root.children else dealt[fold : fold + 1])
        losses += tree.losses()
        count, seen = _count(target, trials), dealt[: fold + 1].sum(axis=0)
        cases = count - seen.max() if target.classes else count
        is_clear = cases >= _CLEAR_CASES or _gain(target, losses, count) >= _CLEAR_GAIN
        if count >= (folds.enough if is_clear else _MOST_HELD_OUT):
            break
    return trials, losses


def _count(target: Target, trials: Sequence[GrownTree[T]]) -> float:
    return sum(target.count(tuple(tree.held_out[0].tolist())) for tree in trials)


def _gain(target: Target, losses: Floats, count: float) -> float:
    """Measure in nats by how much the best choice beats one leaf. Squared errors count as those of a normal law."""
    alone, best = float(losses[-1, 0]), float(losses.min())
    if target.classes:
        return alone - best
    return count / 2 * -log(max(best / alone, _ROUNDING)) if alone else 0.0


def _chosen(target: Target, folds: Folds[T], losses: Floats, count: float) -> _Choice | None:
    """Choose the smallest tree that is about as good as the best, with the least smoothing that is. None is a leaf."""
    if _gain(target, losses, count) < folds.least_gain:
        return None
    alone, best = losses[-1, 0], max(losses.min(), 0)
    nat = 1 if target.classes else 2 * best / count + alone * _ROUNDING
    gain = alone - best
    # The least loss often lies by chance just before a penalty that cuts too much, so neighbours are averaged.
    padded = np.pad(losses[:-1], ((_NEIGHBOURS, _NEIGHBOURS), (0, 0)), "edge")
    steady = sliding_window_view(padded, 2 * _NEIGHBOURS + 1, axis=0).mean(axis=2)
    if folds.has_vetted_tests:
        slack = min(_CLEAR_LOSS * nat, gain / 4)
        size = _near_least(steady.min(axis=1), slack)[0]
    else:
        slack = min(nat, gain / 10)
        size = _near_least(steady.min(axis=1), max(slack, _NEGLIGIBLE * min(best, gain)))[-1]
    # Less smoothing lets more small leaves predict their own class, which is no concern in regression.
    strength = _near_least(steady[size], slack if target.classes else slack / 10)[0]
    return _Choice(PENALTIES[size], strengths_for(target)[strength])


def _near_least(losses: Floats, slack: float) -> Integers:
    return np.flatnonzero(losses <= losses.min() + slack)


def _score_note(target: Target, trials: Sequence[GrownTree[T]], choice: _Choice) -> str:
    leaves = [(tree, tree.pruned_leaves(choice.penalty)) for tree in trials]
    estimates = np.concatenate([tree.estimates(choice.strength)[own] for tree, own in leaves])
    held_out = np.concatenate([tree.held_out[own] for tree, own in leaves])
    if target.classes:
        score = held_out_score.classification_note(estimates, held_out)
    else:
        counts, means, variances = moments(held_out)
        scale = target.scale
        score = held_out_score.regression_note(estimates[:, 0] * scale, means * scale, counts, variances * scale**2)
    return f"{score} The same units chose the tree's size."
