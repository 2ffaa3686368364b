"""Choosing among too many candidates by what they gain in a quick run of boosting on a sample."""

from collections.abc import Sequence

import numpy as np

from xdmsql.compile.relational.features.definitions import CATEGORY, Feature
from xdmsql.mining.trees.impurity import Floats
from xdmsql.operators.boosting.library import SETTINGS, lightgbm, objective
from xdmsql.operators.relational.features.candidates import Family
from xdmsql.operators.relational.features.feature_tables import FeatureTables
from xdmsql.operators.relational.features.training_matrix import feature_columns, outcomes_of
from xdmsql.postgres.runner import Runner

_ROUNDS = 40
_FIRST_OTHER, _NEXT_OTHER = 0.3, 0.75  # of its family's gain, which is credited to a feature that was not tried


def screened(
    runner: Runner, tables: FeatureTables, families: Sequence[Family], class_count: int, seed: int, most: int
) -> list[Feature]:
    """Keep the probes that gain most, and the other features of the families that do."""
    probes = [probe for family in families for probe in family.probes]
    matrix = np.empty((len(probes), tables.examples.rows), np.float32)
    for place, values in feature_columns(runner, tables, probes):
        matrix[place] = values.clip(-1e30, 1e30)
    categorical = [place for place, probe in enumerate(probes) if probe.reading == CATEGORY]
    gains = _gains(matrix, categorical, outcomes_of(runner, tables.examples)[0], class_count, seed)
    merits = dict(zip(probes, gains.tolist(), strict=True))
    for family in families:
        gain = sum(merits[probe] for probe in family.probes)
        merits |= {one: gain * _FIRST_OTHER * _NEXT_OTHER**place for place, one in enumerate(family.others)}
    return sorted((feature for feature in merits if merits[feature]), key=lambda feature: -merits[feature])[:most]


def _gains(matrix: np.ndarray, categorical: list[int], outcomes: Floats, class_count: int, seed: int) -> Floats:
    """Boost small trees that each see a part of the features, so that one which repeats another still shows."""
    labels = outcomes if class_count else (outcomes - outcomes.mean()) / (outcomes.std() or 1)
    settings = {
        "num_leaves": 8,
        "learning_rate": 0.15,
        "max_bin": 15,
        "feature_fraction": 0.25,
        "min_data_in_leaf": min(max(len(labels) // 100, 2), 20),
        "enable_bundle": False,
        "seed": seed,
    }
    settings |= {**SETTINGS, **objective(class_count), **settings}
    data = lightgbm.Dataset(matrix.T, labels, categorical_feature=categorical, params=settings)
    booster = lightgbm.Booster(settings, data)
    for _ in range(max(_ROUNDS // max(class_count - 1, 1), 4)):
        booster.update()
    return np.asarray(booster.feature_importance("gain"), float)
