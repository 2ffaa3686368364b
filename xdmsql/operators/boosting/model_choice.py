"""Fitting a scorecard and boosted trees to a sample, and choosing between them by their held-out loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, product

import numpy as np

from xdmsql.mining import held_out_score
from xdmsql.mining.time_budget import TimeBudget
from xdmsql.mining.trees.decision_tree import Target
from xdmsql.mining.trees.impurity import Floats
from xdmsql.operators.boosting.booster_trees import summed_points, trees_of
from xdmsql.operators.boosting.ensemble import BoostedTrees, Ensemble, Node, Scorecard
from xdmsql.operators.boosting.range_merging import with_merged_ranges
from xdmsql.operators.boosting.recipes import SMALL, may_drift, scorecard_recipe, tree_recipes
from xdmsql.operators.boosting.training_sample import LARGE, Sample
from xdmsql.operators.boosting.validation import (
    FOLDS,
    Run,
    Validation,
    base_scores,
    probabilities,
    validation_of,
)

FEWEST_UNITS, FEWEST_MEMBERS = 20, FOLDS  # of a class, so that each fold has one
_CLEAR_GAIN = 0.01  # of the scorecard's loss, by which trees must beat it
_MERGING_LOSS = 0.002  # of what a scorecard gains, which it gives up for fewer ranges
_VALIDATION_TIME = 0.5  # of the budget. The rest is for boosting on the whole sample.

Blend = Sequence[tuple[Run, float]]  # each with its weight


@dataclass(frozen=True)
class Fitted:
    ensemble: Ensemble
    notes: Sequence[str]


def fit(
    sample: Sample, target: Target, class_sizes: Sequence[float], method: str | None, seed: int, budget: TimeBudget
) -> Fitted:
    """Fit the model that `method` names, or else the better one. `class_sizes` are those that were drawn from."""
    thinning = np.asarray(class_sizes) / sample.class_sizes.clip(1) if target.classes else np.ones(1)
    base = _unsampled(base_scores(sample), thinning) if target.classes else _in_units(base_scores(sample), target)
    constant = Scorecard(target, base.tolist(), [])
    fallback = "gives every unit the classes' shares" if target.classes else "predicts the mean for every unit"
    if not sample.bins:
        return Fitted(constant, [f"Warning: no parameter varies, so the model {fallback}."])
    if sample.size < FEWEST_UNITS or (target.classes and np.sort(sample.class_sizes)[-2] < FEWEST_MEMBERS):
        needs = f"{FEWEST_UNITS} units" + (f", with {FEWEST_MEMBERS} in each of two classes" if target.classes else "")
        return Fitted(constant, [f"Warning: it takes {needs} to validate a model, so this one {fallback}."])
    with validation_of(sample, seed, budget) as validation:
        additive = [scorecard_recipe(sample)] if method != "BOOSTED" or sample.size < SMALL else []
        with budget.share(_VALIDATION_TIME):
            runs = validation.runs([*additive, *(tree_recipes(sample) if method != "SCORECARD" else ())])
        blend = _best_blend(validation, runs, first_tree=len(additive)) if method != "SCORECARD" else []
        scores = _scores(blend)
        notes = []
        errors = 2 + 50 / sample.size  # on few units, the best of many blends is often only lucky
        # Later examples differ from earlier ones, and smooth trees bear that better than a scorecard that is as good.
        errors, share = (0, 0) if may_drift(sample) else (errors, _CLEAR_GAIN)
        if not method and not _is_better(validation, scores, runs[0].scores, errors=errors, share=share):
            blend = []
        if not blend:
            scores = runs[0].scores
        elif not method:
            gain = 1 - validation.losses(scores).mean() / runs[0].loss
            notes.append(
                f"Chose boosted trees, whose held-out loss is {gain:.{int(gain < 0.01)}%} below a scorecard's."
            )
        if not _is_better(validation, scores, validation.no_scores, errors=0.5, share=0):
            warning = f"Warning: on held-out units no parameter tells more than chance, so the model {fallback}."
            return Fitted(constant, [warning])
        unit = validation.spread * target.scale
        ensemble: Ensemble = (
            _boosted(validation, blend, constant, unit) if blend else _scorecard(validation, runs[0], constant, unit)
        )
    actual = sample.outcomes[validation.held_out]
    if target.classes:
        shares = probabilities(_unsampled(scores, thinning))
        score = held_out_score.classification_note(shares, actual, class_weights=thinning)
    else:
        score = held_out_score.regression_note(base + scores[:, 0] * unit, _in_units(actual, target))
    how = "That is by cross-validation, which" if validation.fold_count > 1 and not sample.folds else "Those units"
    weights = " It is before the class weights, which shift the probabilities." if target.weights else ""
    return Fitted(ensemble, [*notes, f"{score} {how} also chose the model's size.{weights}"])


def _best_blend(validation: Validation, runs: Sequence[Run], first_tree: int) -> Blend:
    """Find the weights, in quarters, at which the runs are best for their size. Real trees get at least one."""
    if validation.sample.size >= SMALL or may_drift(validation.sample):
        return [(runs[-1], 1.0)]
    quarters = (one for one in product(range(5), repeat=len(runs)) if sum(one) == 4 and any(one[first_tree:]))
    blends = ([(run, share / 4) for run, share in zip(runs, one, strict=True) if share] for one in quarters)

    def cost(blend: Blend) -> float:
        price = sum(validation.price(run.recipe, run.rounds) for run, _ in blend)
        return float(validation.losses(_scores(blend)).mean()) + price

    return min(blends, key=cost)


def _scores(blend: Blend) -> Floats:
    return sum((weight * run.scores for run, weight in blend), np.zeros(1))


def _is_better(validation: Validation, scores: Floats, others: Floats, *, errors: float, share: float) -> bool:
    """Tell whether some scores beat others by so many standard errors, and by a share of the others' loss."""
    losses = validation.losses(others)
    gains = losses - validation.losses(scores)
    return bool(gains.mean() > max(errors * gains.std() / len(gains) ** 0.5, share * losses.mean()))


def _scorecard(validation: Validation, run: Run, constant: Scorecard, unit: float) -> Scorecard:
    """Average the folds' boosters, which costs a scorecard nothing, and merge its ranges."""
    sample = validation.sample
    if sample.folds or (validation.fold_count < FOLDS and sample.size < LARGE):
        trees = list(trees_of(validation.refitted([run])[0], sample, unit))
    else:
        folds = zip(run.boosters, run.lengths, strict=True)
        trees = [tree for one, length in folds for tree in trees_of(one, sample, unit / len(run.boosters), length)]
    tables = summed_points(trees, sample)
    # How the loss grows with the square of an error in the points.
    shares = sample.class_sizes / sample.size if sample.class_count else None
    curvature = 1 / unit**2 if shares is None else float((shares * (1 - shares)).mean()) / 2
    tolerance = _MERGING_LOSS * (validation.base_loss - run.loss) / curvature / max(len(tables), 1)
    characteristics = [
        with_merged_ranges(sample.bins[n], table, sample.bin_counts(n), tolerance) for n, table in tables.items()
    ]
    return Scorecard(constant.target, constant.base, characteristics)


def _boosted(validation: Validation, blend: Blend, constant: Scorecard, unit: float) -> BoostedTrees:
    sample = validation.sample
    if sample.folds or sample.size < LARGE:
        boosters = validation.refitted([run for run, _ in blend])
        parts = [trees_of(one, sample, weight * unit) for one, (_, weight) in zip(boosters, blend, strict=True)]
    else:
        parts = [trees_of(run.boosters[0], sample, weight * unit, run.lengths[0]) for run, weight in blend]
    trees: list[list[Node]] = [[] for _ in constant.base]
    for score, root in chain(*parts):
        trees[score].append(root)
    return BoostedTrees(constant.target, constant.base, sample.bins, trees)


def _unsampled(scores: Floats, thinning: Floats) -> Floats:
    """Correct scores for the classes' different chances of being drawn."""
    shifts = np.log(thinning)
    corrected: Floats = scores + (np.diff(shifts) if len(shifts) == 2 else shifts)
    return corrected


def _in_units(values: Floats, target: Target) -> Floats:
    return target.origin + values * target.scale
