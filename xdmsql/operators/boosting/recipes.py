"""LightGBM's settings for a scorecard and for trees, by the size and shape of the sample."""

import numpy as np

from xdmsql.operators.boosting.training_sample import LARGE, Sample
from xdmsql.operators.boosting.validation import (
    Recipe,
)

SMALL = 10_000  # units, below which blending several kinds of trees is worth its time
_FEW_IN_TIME, _MANY_IN_TIME = 1000, 40_000  # units
# Of one recipe's trees: for each score, the same for a large table, which takes longer to score, and in all.
_LEAVES, _LEAVES_IF_LARGE, _MOST_LEAVES = 8000, 2500, 25_000


def scorecard_recipe(sample: Sample) -> Recipe:
    """Describe trees that test one parameter each. With many units they cut it several times, and so finish sooner."""
    is_small = sample.size < SMALL or may_drift(sample)
    leaves, rate = (2, 0.3) if is_small else (4, 0.4) if sample.size < LARGE else (8, 0.6)
    settings = {
        "num_leaves": leaves,
        "learning_rate": rate,
        "interaction_constraints": [[number] for number in range(len(sample.bins))],
        "feature_fraction": min(0.5, _seen_share(sample)),
    }
    if may_drift(sample):
        settings["min_data_in_leaf"] = _leaf_in_time(sample)
    most = min(max(600, 10 * len(sample.bins)), _MOST_LEAVES // 2 // sample.score_count)
    return Recipe(settings, most, is_additive=True, fewest_rounds=min(_fewest_rounds(sample), most // 5 * 5))


def tree_recipes(sample: Sample) -> list[Recipe]:
    """Describe trees that grow with the sample. A small one also gets some with random cuts, which are smoother."""
    room = min(_LEAVES if sample.size < LARGE else _LEAVES_IF_LARGE, _MOST_LEAVES // sample.score_count)
    if may_drift(sample):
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
    return [greedy, random] if sample.size < SMALL else [greedy]


def may_drift(sample: Sample) -> bool:
    """Tell whether units have times, and are enough for smooth trees, but too few for greedy ones to hold later."""
    return bool(sample.folds) and _FEW_IN_TIME <= sample.size < _MANY_IN_TIME


def _fewest_rounds(sample: Sample) -> int:
    """Say how long to boost at least. Under drift, the held-out loss turns up before that of the final model would."""
    return min(sample.size // 500 * 5, 50) if may_drift(sample) else 0


def _leaf_in_time(sample: Sample) -> int:
    """Give the fewest units in a leaf: enough that it cannot single out one individual, but not of a rare class."""
    rare = sample.size - int(sample.class_sizes.max()) if sample.class_count else sample.size
    return min(max(min(sample.size // 100, rare // 4), 5), 80)


def _seen_share(sample: Sample) -> float:
    """Say what share of the parameters one tree chooses from."""
    return min(1.0, float(np.sqrt(16 / len(sample.bins))))
