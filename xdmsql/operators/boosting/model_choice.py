"""Fitting a scorecard and boosted trees to a sample, and choosing between them by their held-out loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, product

import numpy as np

from xdmsql.mining import held_out_score
from xdmsql.mining.trees.decision_tree import Target
from xdmsql.mining.trees.impurity import Floats
from xdmsql.operators.boosting.booster_trees import summed_points, trees_of
from xdmsql.operators.boosting.ensemble import BoostedTrees, Ensemble, Node, Scorecard
from xdmsql.operators.boosting.range_merging import readable
from xdmsql.operators.boosting.training_sample import LARGE, Sample
from xdmsql.operators.boosting.validation import (
    FOLDS,
    Recipe,
    Run,
    Validation,
    base_scores,
    probabilities,
    validation_of,
)

FEWEST_UNITS, FEWEST_MEMBERS = 20, FOLDS  # of a class, so that each fold has one
_SMALL = 10_000  # units, below which blending several kinds of trees is worth its time
_FEW_IN_TIME, _MANY_IN_TIME = 1000, 40_000  # units
_CLEAR_GAIN = 0.01  # of the scorecard's loss, by which trees must beat it
_MERGING_LOSS = 0.002  # of what a scorecard gains, which it gives up for fewer ranges
# Of one recipe's trees: for each score, the same for a large table, which takes longer to score, and in all.
_LEAVES, _LEAVES_IF_LARGE, _MOST_LEAVES = 8000, 2500, 25_000

Blend = Sequence[tuple[Run, float]]  # each with its weight


@dataclass(frozen=True)
class Fitted:
    ensemble: Ensemble
    notes: Sequence[str]


def fit(sample: Sample, target: Target, class_sizes: Sequence[float], method: str | None, seed: int) -> Fitted:
    """Fit the model that `method` names, or else the better one. `class_sizes` are those that were drawn from."""
    thinning = np.asarray(class_sizes) / sample.class_sizes.clip(1) if target.classes else np.ones(1)
    base = _unsampled(base_scores(sample), thinning) if target.classes else _in_units(base_scores(sample), target)
    constant = Scorecard(target, base.tolist(), [])
    if not sample.bins:
        return Fitted(constant, [f"Warning: no parameter varies, so the model {_only(target)}."])
    if sample.size < FEWEST_UNITS or (target.classes and np.sort(sample.class_sizes)[-2] < FEWEST_MEMBERS):
        needs = f"{FEWEST_UNITS} units" + (f", with {FEWEST_MEMBERS} in each of two classes" if target.classes else "")
        return Fitted(constant, [f"Warning: it takes {needs} to validate a model, so this one {_only(target)}."])
    with validation_of(sample, seed) as validation:
        additive = [_stumps(sample)] if method != "BOOSTED" or sample.size < _SMALL else []
        runs = validation.runs([*additive, *(_trees(sample) if method != "SCORECARD" else ())])
        blend = _best_blend(validation, runs, first_tree=len(additive)) if method != "SCORECARD" else []
        scores = _scores(blend)
        notes = []
        errors = 2 + 50 / sample.size  # on few units, the best of many blends is often only lucky
        # Later examples differ from earlier ones, and smooth trees bear that better than a scorecard that is as good.
        errors, share = (0, 0) if _may_drift(sample) else (errors, _CLEAR_GAIN)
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
            warning = f"Warning: on held-out units no parameter tells more than chance, so the model {_only(target)}."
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


def _stumps(sample: Sample) -> Recipe:
    """Describe trees that test one parameter each. With many units they cut it several times, and so finish sooner."""
    is_small = sample.size < _SMALL or _may_drift(sample)
    leaves, rate = (2, 0.3) if is_small else (4, 0.4) if sample.size < LARGE else (8, 0.6)
    settings = {
        "num_leaves": leaves,
        "learning_rate": rate,
        "interaction_constraints": [[number] for number in range(len(sample.bins))],
        "feature_fraction": min(0.5, _seen_share(sample)),
    }
    if _may_drift(sample):
        settings["min_data_in_leaf"] = _leaf_in_time(sample)
    most = min(max(600, 10 * len(sample.bins)), _MOST_LEAVES // 2 // sample.score_count)
    return Recipe(settings, most, is_additive=True, fewest_rounds=min(_fewest_rounds(sample), most // 5 * 5))


def _trees(sample: Sample) -> list[Recipe]:
    """Describe trees that grow with the sample. A small one also gets some with random cuts, which are smoother."""
    room = min(_LEAVES if sample.size < LARGE else _LEAVES_IF_LARGE, _MOST_LEAVES // sample.score_count)
    if _may_drift(sample):
        smooth = {"num_leaves": 12, "learning_rate": 0.12, "feature_fraction": _seen_share(sample) * 0.7}
        settings = smooth | {"min_data_in_leaf": _leaf_in_time(sample), "extra_trees": True}
        most = min(room // 12, 300)
        return [Recipe(settings, most, fewest_rounds=min(_fewest_rounds(sample), most // 5 * 5))]
    leaves = min(max(round(sample.size**0.5 / 3), 6), 31, max(room // 40, 3))
    rate = 0.15 if sample.size < LARGE else 0.3
    settings = {
        "num_leaves": leaves,
        "learning_rate": max(rate, 10 * leaves / room),
        "min_data_in_leaf": min(max(sample.size // 500, 5), 20),
        "feature_fraction": _seen_share(sample),
    }
    greedy, random = (Recipe(settings | {"extra_trees": flag}, min(room // leaves, 300)) for flag in (False, True))
    return [greedy, random] if sample.size < _SMALL else [greedy]


def _may_drift(sample: Sample) -> bool:
    """Tell whether units have times, and are enough for smooth trees, but too few for greedy ones to hold later."""
    return bool(sample.folds) and _FEW_IN_TIME <= sample.size < _MANY_IN_TIME


def _fewest_rounds(sample: Sample) -> int:
    """Say how long to boost at least. Under drift, the held-out loss turns up before that of the final model would."""
    return min(sample.size // 500 * 5, 50) if _may_drift(sample) else 0


def _leaf_in_time(sample: Sample) -> int:
    """Give the fewest units in a leaf: enough that it cannot single out one individual, but not of a rare class."""
    rare = sample.size - int(sample.class_sizes.max()) if sample.class_count else sample.size
    return min(max(min(sample.size // 100, rare // 4), 5), 80)


def _seen_share(sample: Sample) -> float:
    """Say what share of the parameters one tree chooses from."""
    return min(1.0, float(np.sqrt(16 / len(sample.bins))))


def _best_blend(validation: Validation, runs: Sequence[Run], first_tree: int) -> Blend:
    """Find the weights, in quarters, at which the runs are best for their size. Real trees get at least one."""
    if validation.sample.size >= _SMALL or _may_drift(validation.sample):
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
    characteristics = [readable(sample.bins[n], table, sample.bin_counts(n), tolerance) for n, table in tables.items()]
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


def _only(target: Target) -> str:
    return "gives every unit the classes' shares" if target.classes else "predicts the mean for every unit"
