"""Boosting with LightGBM on each fold of a sample, until the held-out loss stops falling.

Each booster has one thread, and several run side by side, so no result depends on the number of cores.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xdmsql.mining.time_budget import TimeBudget
from xdmsql.mining.trees.impurity import Floats
from xdmsql.operators.boosting.lightgbm_setup import SETTINGS, lightgbm, objective
from xdmsql.operators.boosting.training_sample import LARGE, Fold, Sample

FOLDS = 5
_ENOUGH_UNITS, _ENOUGH_RARE = 5000, 500  # held out: in all, and outside the commonest class
_MOST_WORK = 5_000_000  # units times parameters times scores, over all folds
_STRIDE = 5  # rounds between two looks at the loss
_PATIENCE, _PATIENCE_IF_LARGE = 25, 10  # rounds without a gain. A large sample's loss is steadier.
_LEAST_GAIN = 3e-4  # of the loss without a model, for which more rounds are worth having
_LEAF_PRICE = 1e-6  # in the same measure. Scoring trees in SQL costs by the leaf.
_MANY_CATEGORIES = 32


@dataclass(frozen=True)
class Recipe:
    """LightGBM's settings for one kind of ensemble, and the most rounds that it may take."""

    settings: Mapping[str, Any]
    most_rounds: int
    is_additive: bool = False  # its trees merge into a scorecard, whose cost does not grow with them
    fewest_rounds: int = 0


@dataclass
class Run:
    """A recipe's booster for each fold, and the best of its rounds so far."""

    recipe: Recipe
    boosters: list[lightgbm.Booster]
    scores: Floats  # of the held-out units after `rounds`, by unit and then by score
    loss: float
    rounds: int = 0
    lengths: Sequence[int] = ()  # of the boosters after `rounds`, as a round that finds no split adds nothing
    tried: int = 0

    def is_done(self, patience: int) -> bool:
        return self.tried >= min(self.recipe.most_rounds, max(self.rounds + patience, self.recipe.fewest_rounds))


class Validation:
    """A sample in the folds that it brings, or else dealt into some, of which a large one holds out only the first."""

    def __init__(self, sample: Sample, seed: int, threads: Executor, budget: TimeBudget) -> None:
        self.sample = sample
        self._threads, self._budget = threads, budget
        self.spread = 1.0 if sample.class_count else float(sample.outcomes.std()) or 1.0
        self.base = base_scores(sample)
        labels = sample.outcomes if sample.class_count else (sample.outcomes - self.base) / self.spread
        self._start = self.base if sample.class_count else np.zeros(1)
        random = np.random.default_rng(seed)
        self._settings = SETTINGS | objective(sample.class_count) | _table_settings(sample, labels)
        self._settings["seed"] = int(random.integers(2**31))
        self._whole = lightgbm.Dataset(
            features(sample),
            labels,
            init_score=np.repeat(self._start, sample.size),
            categorical_feature=[number for number, one in enumerate(sample.bins) if not one.parameter.ordered],
            params=self._settings,
        ).construct()
        folds = sample.folds or _drawn_folds(sample, labels, random)
        self.fold_count = len(folds)
        self._folds = [(self._subset(training), self._subset(held)) for training, held in folds]
        self.held_out = np.concatenate([held for _, held in folds])
        self._labels = labels[self.held_out]
        self.no_scores = np.tile(self._start, (len(self.held_out), 1))
        self.base_loss = float(self.losses(self.no_scores).mean())

    def runs(self, recipes: Sequence[Recipe]) -> list[Run]:
        """Boost by each recipe on all folds in step, and stop each where its pooled held-out loss was least."""
        runs = [
            Run(recipe, [self._booster(recipe, *fold) for fold in self._folds], self.no_scores, self.base_loss)
            for recipe in recipes
        ]
        patience = _PATIENCE if self.sample.size < LARGE and not self.sample.folds else _PATIENCE_IF_LARGE
        while live := [run for run in runs if not run.is_done(patience)]:
            if live[0].tried and self._budget.stops():
                break
            for run, folds in [(run, self._threads.map(self._advanced, run.boosters)) for run in live]:
                scores, run.tried = np.concatenate(list(folds)), run.tried + _STRIDE
                price = 0 if run.recipe.is_additive else self.price(run.recipe, run.tried - run.rounds)
                loss = float(self.losses(scores).mean())
                if run.tried <= run.recipe.fewest_rounds or loss < run.loss - max(price, _LEAST_GAIN * self.base_loss):
                    run.scores, run.loss, run.rounds = scores, loss, run.tried
                    run.lengths = [booster.current_iteration() for booster in run.boosters]
        return runs

    def refitted(self, runs: Sequence[Run]) -> list[lightgbm.Booster]:
        """Boost on the whole sample for the rounds that each run found best, and some more for the added units."""
        boosters = [lightgbm.Booster(self._settings | dict(run.recipe.settings), self._whole) for run in runs]
        wanted = [min(run.rounds + run.rounds // FOLDS // _STRIDE * _STRIDE, run.recipe.most_rounds) for run in runs]
        for done in range(0, max(wanted), _STRIDE):
            if done and self._budget.stops():
                break
            live = [booster for booster, rounds in zip(boosters, wanted, strict=True) if rounds > done]
            list(self._threads.map(_boost, live))
        return boosters

    def losses(self, scores: Floats) -> Floats:
        """Give each held-out unit's log loss, or squared error in units of the target's variance."""
        if not self.sample.class_count:
            return np.asarray(np.square(scores[:, 0] - self._labels))
        if self.sample.class_count == 2:
            return np.asarray(np.logaddexp(0, scores[:, 0] * (1 - 2 * self._labels)))
        own = probabilities(scores)[np.arange(len(scores)), self._labels.astype(int)]
        return np.asarray(-np.log(own.clip(1e-15)))

    def price(self, recipe: Recipe, rounds: int) -> float:
        """Say by how much the loss must fall to pay for the leaves of so many rounds."""
        return float(
            _LEAF_PRICE * self.base_loss * recipe.settings["num_leaves"] * rounds * self.sample.score_count**0.5
        )

    def _subset(self, units: NDArray[np.intp]) -> lightgbm.Dataset:
        return self._whole.subset(units.tolist()).construct()

    def _booster(self, recipe: Recipe, training: lightgbm.Dataset, held_out: lightgbm.Dataset) -> lightgbm.Booster:
        return lightgbm.Booster(self._settings | dict(recipe.settings), training).add_valid(held_out, "held out")

    def _advanced(self, booster: lightgbm.Booster) -> Floats:
        """Boost some more rounds, and give the scores of the held-out units, which LightGBM shows only to a metric."""
        shown: list[Floats] = []

        def keep(predictions: Floats, _: lightgbm.Dataset) -> tuple[str, float, bool]:
            shown.append(np.array(predictions).reshape(len(predictions), -1))
            return "unused", 0.0, False

        _boost(booster)
        booster.eval_valid(keep)
        if not self.sample.class_count:
            return shown[0]
        shares = shown[0].clip(1e-15, 1 - 1e-15)
        return np.asarray(np.log(shares / (1 - shares) if self.sample.class_count == 2 else shares))


@contextmanager
def validation_of(sample: Sample, seed: int, budget: TimeBudget) -> Iterator[Validation]:
    with ThreadPoolExecutor(os.cpu_count(), initializer=_silence) as threads:
        yield Validation(sample, seed, threads, budget)


def base_scores(sample: Sample) -> Floats:
    """Give the scores that are best without any parameter: the mean, or the logarithms of the classes' odds."""
    if not sample.class_count:
        return np.array([sample.outcomes.mean()])
    logs: Floats = np.log(sample.class_sizes.clip(1) / sample.size)
    return np.diff(logs) if sample.class_count == 2 else logs


def probabilities(scores: Floats) -> Floats:
    """Turn each unit's scores into a probability for each class."""
    if scores.shape[1] == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    shares: Floats = powers / powers.sum(axis=1, keepdims=True)
    return shares


def features(sample: Sample) -> NDArray[np.float32]:
    """Give the bins as LightGBM takes them. NaN stands for a missing number, and for a category that is not listed."""
    values = sample.codes.astype(np.float32)
    for row, bins in zip(values, sample.bins, strict=True):
        row[row == (0 if bins.parameter.ordered else bins.size - 1)] = np.nan
    return values.T


def _silence() -> None:
    """Stop LightGBM's printing in this thread. Each has its own verbosity, which any settings that it reads set."""
    lightgbm.Dataset(np.zeros((1, 1)), params=SETTINGS).construct()


def _boost(booster: lightgbm.Booster) -> None:
    for _ in range(_STRIDE):
        booster.update()


def _table_settings(sample: Sample, labels: Floats) -> dict[str, Any]:
    return {
        "max_bin": max(255, *(len(one.edges) + 2 for one in sample.bins)),
        "bin_construct_sample_cnt": 2_000_000 // max(len(sample.bins), 20),
        "feature_contri": [_reliability(sample, number, labels) for number in range(len(sample.bins))],
    }


def _reliability(sample: Sample, parameter: int, labels: Floats) -> float:
    """Say what share of a split's gain to believe: of many categories, some subset fits any labels.

    It is the share of the variance between the categories that lies clearly above what chance gives.
    """
    if len(sample.bins[parameter].categories) <= _MANY_CATEGORIES or not labels.std():
        return 1.0
    codes, counts = sample.codes[parameter], sample.bin_counts(parameter)
    if sample.class_count:
        sizes = sample.class_sizes
        cells, units = np.unique(codes * np.int64(len(sizes)) + labels.astype(int), return_counts=True)
        category, label = np.divmod(cells, len(sizes))
        chi_square = sample.size * ((units**2 / counts[category] / sizes[label]).sum() - 1)
    else:
        chi_square = (np.bincount(codes, labels, len(counts)) ** 2 / counts.clip(1)).sum()
    freedom = (np.count_nonzero(counts) - 1) * max(sample.class_count - 1, 1)
    by_chance = freedom + 2 * (2 * freedom) ** 0.5
    return float(1 - by_chance / max(chi_square, by_chance))


def _drawn_folds(sample: Sample, labels: Floats, random: np.random.Generator) -> list[Fold]:
    dealt = _dealt(labels, random)
    return [(np.flatnonzero(dealt != fold), np.flatnonzero(dealt == fold)) for fold in range(_fold_count(sample))]


def _dealt(labels: Floats, random: np.random.Generator) -> NDArray[np.intp]:
    """Deal the units into folds in the order of their labels, so that each fold has its share of every class."""
    shuffled = random.permutation(len(labels))
    hands = random.permuted(np.tile(np.arange(FOLDS), (ceil(len(labels) / FOLDS), 1)), axis=1)
    folds = np.empty(len(labels), np.intp)
    folds[shuffled[np.argsort(labels[shuffled], kind="stable")]] = hands.ravel()[: len(labels)]
    return folds


def _fold_count(sample: Sample) -> int:
    """Say how many of the folds it takes to hold out enough units, if that many are affordable."""
    share = _ENOUGH_UNITS / sample.size
    if sample.class_count:
        share = max(share, _ENOUGH_RARE / (sample.size - int(sample.class_sizes.max())))
    affordable = _MOST_WORK // (sample.size * max(len(sample.bins), 10) * sample.score_count)
    return max(min(ceil(share * FOLDS), affordable, FOLDS), 1)
