"""Choosing among too many candidates on a sample: by what they gain in quick boosting, and by what they tell alone."""

from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest
from math import log

import numpy as np

from xdmsql.compile.relational.features.definitions import CATEGORY, Feature
from xdmsql.mining.trees.impurity import Floats
from xdmsql.operators.boosting.lightgbm_setup import SETTINGS, lightgbm, objective
from xdmsql.operators.relational.features.candidates import Family
from xdmsql.operators.relational.features.feature_tables import FeatureTables
from xdmsql.operators.relational.features.training_matrix import feature_columns, moments_of, outcomes_of
from xdmsql.postgres.runner import Runner

_ROUNDS = 40
_FIRST_OTHER, _NEXT_OTHER = 0.3, 0.75  # of its family's gain, which is credited to a feature that was not tried
_LIKE_THE_CLOCK = 0.8  # the squared correlation with the moment, from which a feature's values will not come again


def screened(
    runner: Runner, tables: FeatureTables, families: Sequence[Family], class_count: int, seed: int, most: int
) -> list[Feature]:
    """Take in turn the features that gain most beside others, and those that go most with the class.

    Boosting credits one of several that are alike, by chance. A model that has them all bears a change in any one.
    """
    probes = [probe for family in families for probe in family.probes]
    matrix = np.empty((len(probes), tables.examples.rows), np.float32)
    for place, values in feature_columns(runner, tables, probes):
        matrix[place] = values.clip(-1e30, 1e30)
    is_number = np.array([probe.reading != CATEGORY for probe in probes])
    outcomes, ranks = outcomes_of(runner, tables.examples)[0], _standard_ranks(matrix) * is_number[:, None]
    targets = np.equal.outer(np.arange(class_count), outcomes) if class_count else outcomes[None]
    alone = _squared_correlations(ranks, targets)
    # Of many candidates, one goes with the class by chance up to about twice the logarithm of their number.
    alone[alone * len(outcomes) < 2 * log(len(probes) * len(targets)) + 4] = 0
    if tables.queries.tables.timeline:
        is_clock = _squared_correlations(ranks, moments_of(runner, tables.examples)[None]) > _LIKE_THE_CLOCK
        matrix[is_clock], alone[is_clock] = 0, 0
    gains = _gains(matrix, np.flatnonzero(~is_number).tolist(), outcomes, class_count, seed)
    merits = dict(zip(probes, gains.tolist(), strict=True))
    for family in families:
        gain = sum(merits[probe] for probe in family.probes)
        merits |= {one: gain * _FIRST_OTHER * _NEXT_OTHER**place for place, one in enumerate(family.others)}
    turns = zip_longest(_best_first(merits), _best_first(dict(zip(probes, alone.tolist(), strict=True))))
    return [feature for feature in dict.fromkeys(chain.from_iterable(turns)) if feature][:most]


def _best_first(merits: Mapping[Feature, float]) -> list[Feature]:
    return sorted((feature for feature in merits if merits[feature]), key=lambda feature: -merits[feature])


def _standard_ranks(rows: np.ndarray) -> np.ndarray:
    """Rank each row's values, and scale the ranks to a mean of 0 and a length of 1. A missing value gets 0."""
    ranks = np.zeros(rows.shape, np.float32)
    for row, ranked in zip(rows, ranks, strict=True):
        is_known = ~np.isnan(row)
        _, places, counts = np.unique(row[is_known], return_inverse=True, return_counts=True)
        if len(counts) > 1:
            centred = (np.cumsum(counts) - (counts + len(places)) / 2)[places]
            ranked[is_known] = centred / np.linalg.norm(centred)
    return ranks


def _squared_correlations(ranks: np.ndarray, targets: np.ndarray) -> Floats:
    """Give each row's highest squared rank correlation with any of the targets, to six decimals."""
    return np.asarray(np.square(np.einsum("fe,te->ft", ranks, _standard_ranks(targets))).max(axis=1), float).round(6)


def _gains(matrix: np.ndarray, categorical: list[int], outcomes: Floats, class_count: int, seed: int) -> Floats:
    """Boost small trees that each see a part of the features, so that one which repeats another still shows."""
    labels = outcomes if class_count else (outcomes - outcomes.mean()) / (outcomes.std() or 1)
    settings: dict[str, object] = {
        "num_leaves": 8,
        "learning_rate": 0.15,
        "max_bin": 15,
        "feature_fraction": 0.25,
        "min_data_in_leaf": min(max(len(labels) // 100, 2), 20),
        "enable_bundle": False,
        "seed": seed,
    }
    settings = {**SETTINGS, **objective(class_count), **settings}
    data = lightgbm.Dataset(matrix.T, labels, categorical_feature=categorical, params=settings)
    booster = lightgbm.Booster(settings, data)
    for _ in range(max(_ROUNDS // max(class_count - 1, 1), 4)):
        booster.update()
    return np.asarray(booster.feature_importance("gain"), float)
