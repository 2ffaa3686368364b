"""A learner's note agrees with scikit-learn, and 95% intervals hold the truth about that often."""

import re

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics

from xdmsql.mining import estimates
from xdmsql.mining.held_out_score import classification_note, regression_note


def figures(note):
    """The score, its two limits, the loss and the baseline's loss."""
    found = re.search(r"(?:AUC|R²) (\S+) \(95% interval (\S+) to (\S+)\), and \D+(\S+) against (\S+)", note)
    return [float(text) for text in found.groups()]


def coverage(intervals, truth):
    return np.mean([low <= truth <= high for low, high in intervals])


@pytest.mark.parametrize("classes", [2, 5])
def test_rows_counts_and_leaves_give_scikit_learns_scores(classes):
    draw = np.random.default_rng(0)
    leaves = draw.dirichlet([1] * classes, 12)
    counts = np.array([draw.multinomial(30, leaf) for leaf in leaves])
    leaf, label = np.indices(counts.shape).reshape(2, -1)
    p, y = leaves[leaf.repeat(counts.ravel())], label.repeat(counts.ravel())
    note = classification_note(p, y)
    assert note == classification_note(leaves, counts) == classification_note(leaves[leaf], label, counts.ravel())
    area, _, _, loss, baseline = figures(note)
    expected = metrics.roc_auc_score(np.eye(classes)[y], p), metrics.log_loss(y, p), stats.entropy(np.bincount(y))
    assert (area, loss, baseline) == pytest.approx(expected, abs=5e-4) and note.startswith("On 360 held-out units")
    weights = np.arange(1, classes + 1)
    weighted = metrics.log_loss(y, p, sample_weight=weights[y]), stats.entropy(np.bincount(y) * weights)
    assert figures(classification_note(p, y, class_weights=weights))[3:] == pytest.approx(weighted, abs=5e-4)


def test_leaves_of_a_regression_stand_for_their_rows():
    draw = np.random.default_rng(0)
    guess = np.arange(8.0)
    y = guess[:, None] + draw.normal(0, 2, (8, 200))
    by_row = figures(regression_note(guess.repeat(200), y.ravel()))
    assert by_row[0] == pytest.approx(metrics.r2_score(y.ravel(), guess.repeat(200)), abs=5e-4)
    assert figures(regression_note(guess, y.mean(1), [200] * 8, y.var(1))) == pytest.approx(by_row, abs=0.003)


@pytest.mark.parametrize(
    ("note", "warning"),
    [
        (classification_note([], []), "no units could be held out"),
        (classification_note([[1, 0], [0, 1]], [[500, 0], [0, 2]]), "a class has 2 units"),
        (classification_note([[0.9, 0.1]], [[40, 0]]), "one class only"),
        (classification_note([[0.6, 0.4], [0.4, 0.6]], [[52, 48], [48, 52]]), "better than chance"),
        (regression_note([1, 2, 3], [1, 2, 3]), "too few"),
        (regression_note([1] * 30, [2] * 30), "one value only"),
        (regression_note([0.5] * 30, [0, 1] * 15), "better than the mean"),
    ],
)
def test_a_score_that_earns_no_trust_is_a_warning(note, warning):
    assert note.startswith("Warning") and warning in note


@pytest.mark.parametrize(("area", "cases", "others"), [(0.5, 15, 15), (0.75, 150, 400), (0.9, 20, 400), (0.98, 8, 50)])
def test_the_coverage_of_an_auc(area, cases, others):
    draw, y = np.random.default_rng(0), np.repeat([1, 0], [cases, others])
    samples = special.expit(draw.normal(size=(400, len(y))) + stats.norm.ppf(area) * 2**0.5 * y)
    assert 0.92 < coverage((figures(classification_note(np.c_[1 - p, p], y))[1:3] for p in samples), area) < 0.99


def test_the_coverage_of_r2():
    guesses, noise = np.random.default_rng(0).normal(size=(2, 400, 100))
    assert coverage((figures(regression_note(x, x + e))[1:3] for x, e in zip(guesses, noise, strict=True)), 0.5) > 0.92


@pytest.mark.parametrize(("centre", "spread", "top"), [(-1.5, 1.5, 0.1), (-3, 4, 0.3)])
def test_the_coverage_of_a_campaigns_figures(centre, spread, top):
    draw = np.random.default_rng(0)

    def sample(count):
        p = np.sort(special.expit(draw.normal(centre, spread, count)))[::-1]
        y, chosen, margin = draw.random(count) < p, round(top * count), count // 20
        loss, found = -np.log(np.where(y, p, 1 - p)), y[:chosen].sum()
        return [
            estimates.top_precision(found, chosen, count, y[chosen - margin : chosen + margin].mean()),
            estimates.share(found, y.sum()),
            estimates.share((y * y.cumsum() / np.arange(1, count + 1)).sum(), y.sum()),  # average precision
            estimates.mean_loss(loss.mean(), loss.std(), count),
            estimates.f1_score((y & (p > 0.5)).sum(), y.sum(), (p > 0.5).sum()),
        ]

    for truth, *found in zip(sample(400_000), *(sample(500) for _ in range(500)), strict=True):
        assert coverage((one[1:] for one in found), truth.value) > 0.92
