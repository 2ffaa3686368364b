"""The scores of a model, from what SQL has counted of its outcomes."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from math import isfinite, sqrt
from typing import NamedTuple

from xdmsql.compile.evaluation import outcome_counts, rankings
from xdmsql.errors import LimitError
from xdmsql.mining import estimates
from xdmsql.mining.class_spellings import shown_order
from xdmsql.mining.estimates import Estimate, Ranking, mean_loss, mean_of, share
from xdmsql.operators.evaluation.campaign import Campaign, Slice, decile_ends, tenths
from xdmsql.operators.evaluation.findings import Cell, Findings, Metric
from xdmsql.postgres.runner import Runner
from xdmsql.results.models import CLASS_DECILES, VALUE_DECILES
from xdmsql.steps import Sql

FEWEST_FOR_DECILES = 50  # true values; with fewer, a decile's mean would tell of single records

_MOST_RANKED_APART = 12  # classes, each in a step of its own, which sorts faster and lets connections share the work

Weights = Callable[[Mapping[str, int]], Mapping[str, float] | None]


class ClassSums(NamedTuple):
    """What `rankings.class_rankings` sums up for a class."""

    others_above: float
    others_above_squared: float
    cases_above_squared: float
    precision: float
    loss: float
    loss_squared: float

    def ranking(self, cases: int, others: int) -> Ranking:
        """Give the mean and the variances of the placements."""
        missed = self.others_above / (cases * others)
        case_variance = self.others_above_squared / (cases * others**2) - missed**2
        other_variance = self.cases_above_squared / (others * cases**2) - (1 - missed) ** 2
        return Ranking(cases, others, 1 - missed, case_variance, other_variance)


def confusion(runner: Runner, outcomes: Sql, most_classes: int) -> list[Cell]:
    """Count the units of each true and predicted class."""
    if runner.fetch(outcome_counts.class_count(outcomes))[0][0] > most_classes:
        raise LimitError(f"The data has over {most_classes:,} classes. Check that CLASS-PARAM selects the class.")
    cells = runner.fetch(outcome_counts.confusion(outcomes))
    places = shown_order(name for cell in cells for name in cell[:2])
    return sorted(cells, key=lambda cell: (places[cell[0]], places[cell[1]]))


def class_sizes(cells: Sequence[Cell]) -> Counter[str]:
    """Count the units of each true class."""
    sizes = Counter[str]()
    for truth, _, count in cells:
        sizes[truth] += count
    return sizes


def class_findings(
    runner: Runner, outcomes: Sql, cells: Sequence[Cell], campaign: Campaign, weights_for: Weights
) -> Findings:
    """Compute the scores of a classifier. Overall precision, recall, F1 and the areas are means over the classes."""
    actual, predicted = class_sizes(cells), class_sizes([(guess, truth, count) for truth, guess, count in cells])
    right = class_sizes([cell for cell in cells if cell[0] == cell[1]])
    total, classes = actual.total(), list(shown_order(actual | predicted))
    sums, slices = _ranked(runner, outcomes, sorted(actual), campaign)
    ranked = {name: one.ranking(actual[name], total - actual[name]) for name, one in sums.items() if len(sums) > 1}
    by_class = {
        "precision": {name: share(right[name], predicted[name]) for name in classes},
        "recall": {name: share(right[name], actual[name]) for name in classes},
        "f1": {name: estimates.f1_score(right[name], actual[name], predicted[name]) for name in classes},
    }
    commonest = max(actual.values()) / total
    metrics = [Metric("accuracy", None, *share(right.total(), total), commonest), Metric("baseline", None, commonest)]
    if weights := weights_for(actual):
        weighted = sum(weights.get(name, 0) * right[name] / count for name, count in actual.items())
        metrics.append(Metric("cost_weighted_accuracy", None, weighted))
    # A class that is never predicted counts as 0, or leaving it out would raise the mean.
    metrics += [Metric(metric, None, *mean_of(list(values.values()))) for metric, values in by_class.items()]
    area = estimates.area_under_curve(list(ranked.values()))
    precisions = {name: share(one.precision, actual[name]) for name, one in sums.items()}
    loss = sum(one.loss for one in sums.values()) / total
    deviation = _deviation(loss, sum(one.loss_squared for one in sums.values()) / total)
    metrics += [
        Metric("auc", None, *area, 0.5),
        Metric("average_precision", None, *mean_of(list(precisions.values())), 1 / len(actual)),
        Metric("log_loss", None, *mean_loss(loss, deviation, total), estimates.entropy(actual.values())),
    ]
    for name in classes:
        metrics += [Metric(metric, name, *values[name]) for metric, values in by_class.items()]
        metrics += [
            Metric("auc", name, *estimates.area_under_curve([ranked[name]] if name in ranked else []), 0.5),
            Metric("count", name, actual[name]),
            Metric("average_precision", name, *precisions.get(name, Estimate(None)), actual[name] / total),
        ]
    metrics += campaign.metrics(slices)
    doubt = estimates.ranking_doubt(area, list(actual.values()))
    tables = campaign.deciles(slices), campaign.calibration(slices)
    return Findings(metrics, doubt, CLASS_DECILES, *tables, cells, campaign.positive)


def regression_findings(runner: Runner, outcomes: Sql, total: int) -> Findings:
    """Compute the scores of a regression, and its deciles of predicted against actual values."""
    slicing = rankings.slices(rankings.value_ties(outcomes), decile_ends(total), ())
    (moments,), rows = runner.fetch_all([outcome_counts.regression_errors(outcomes), slicing])
    most_error, most_distance, e1, e2, e4, d1, d2, d4, e2d2 = moments
    error, spread = most_error * sqrt(e2), most_distance * sqrt(d2)
    explained = Estimate(None)
    if spread:
        ratio = (error / spread) * (error / spread)
        relative_variance = e4 / e2**2 - 2 * e2d2 / (e2 * d2) + d4 / d2**2 if error else 0
        deviation = ratio * sqrt(max(0, relative_variance))
        explained = estimates.explained_share(ratio, deviation, total) if isfinite(ratio) else Estimate(1 - ratio)
    squared, absolute = mean_loss(e2, _deviation(e2, e4), total), mean_loss(e1, _deviation(e1, e2), total)
    rmse = Estimate(*(one and most_error * sqrt(one) for one in squared))
    mae = Estimate(*(one and most_error * one for one in absolute))
    metrics = [
        Metric("rmse", None, *rmse, spread),
        Metric("baseline", None, spread),
        Metric("mae", None, *mae, most_distance * d1),
        Metric("r2", None, *explained, 0),
    ]
    parts = tenths([Slice(*row) for row in rows], total) if total >= FEWEST_FOR_DECILES else ()
    deciles = [(number, round(one.units), one.scores / one.units, one.cases / one.units) for number, one in parts]
    return Findings(metrics, estimates.regression_doubt(explained, total), VALUE_DECILES, deciles)


def _ranked(
    runner: Runner, outcomes: Sql, classes: Sequence[str], campaign: Campaign
) -> tuple[dict[str, ClassSums], list[Slice]]:
    groups = [[name] for name in classes] if len(classes) <= _MOST_RANKED_APART else [list(classes)]
    steps = [rankings.class_rankings(outcomes, group, estimates.LEAST_PROBABILITY) for group in groups]
    *found, slices = runner.fetch_all([*steps, campaign.slices(outcomes)])
    sums = {name: ClassSums(*row) for rows in found for name, *row in sorted(rows)}
    return sums, [Slice(*row) for row in slices]


def _deviation(mean: float, mean_square: float) -> float:
    return sqrt(max(0, mean_square - mean * mean))
