"""The scores of a model, from what SQL has counted of its outcomes."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

from xdmsql.compile.evaluation import outcome_counts
from xdmsql.errors import LimitError
from xdmsql.mining.class_spellings import shown_order
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Sql

Metric = tuple[str, str | None, float | None]  # its name, the class or None for all, and None where it is undefined
Cell = tuple[str, str, int]  # the true class, the predicted one, and how many units
Weights = Callable[[Mapping[str, int]], Mapping[str, float] | None]


def confusion(runner: Runner, outcomes: Sql, most_classes: int) -> list[Cell]:
    if runner.fetch(outcome_counts.class_count(outcomes))[0][0] > most_classes:
        raise LimitError(f"The data has over {most_classes:,} classes. Check that CLASS-PARAM selects the class.")
    cells = runner.fetch(outcome_counts.confusion(outcomes))
    places = shown_order(name for cell in cells for name in cell[:2])
    return sorted(cells, key=lambda cell: (places[cell[0]], places[cell[1]]))


def class_metrics(runner: Runner, outcomes: Sql, cells: Sequence[Cell], weights_for: Weights) -> list[Metric]:
    """Compute the scores of a classifier. Overall precision, recall, F1 and AUC are means over the classes."""
    actual, predicted, right = Counter[str](), Counter[str](), Counter[str]()
    for truth, prediction, count in cells:
        actual[truth] += count
        predicted[prediction] += count
        right[truth] += count * (truth == prediction)
    total, classes = actual.total(), list(shown_order(actual | predicted))
    areas: dict[str, float | None] = dict(runner.fetch(outcome_counts.areas_under_curve(outcomes, sorted(actual))))
    by_class: dict[str, dict[str, float | None]] = {
        "precision": {name: _share(right[name], predicted[name]) for name in classes},
        "recall": {name: _share(right[name], actual[name]) for name in classes},
        "f1": {name: _share(2 * right[name], actual[name] + predicted[name]) for name in classes},
    }
    metrics: list[Metric] = [
        ("accuracy", None, right.total() / total),
        ("baseline", None, max(actual.values()) / total),
    ]
    if weights := weights_for(actual):
        weighted = sum(weights.get(name, 0) * right[name] / count for name, count in actual.items())
        metrics.append(("cost_weighted_accuracy", None, weighted))
    # A class that is never predicted counts as 0, or leaving it out would raise the mean.
    metrics += [(metric, None, fmean(value or 0 for value in values.values())) for metric, values in by_class.items()]
    defined = [area for area in areas.values() if area is not None]
    metrics.append(("auc", None, fmean(defined) if defined else None))
    by_class |= {"auc": {name: areas.get(name) for name in classes}, "count": {name: actual[name] for name in classes}}
    return metrics + [(metric, name, values[name]) for name in classes for metric, values in by_class.items()]


def regression_metrics(runner: Runner, outcomes: Sql) -> list[Metric]:
    ((error, absolute, deviation),) = runner.fetch(outcome_counts.regression_errors(outcomes))
    return [
        ("rmse", None, error),
        ("baseline", None, deviation),
        ("mae", None, absolute),
        ("r2", None, 1 - (error / deviation) * (error / deviation) if deviation else None),
    ]


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
