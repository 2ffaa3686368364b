"""What an evaluation has found, and the tables that it is stored in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdmsql.postgres.runner import Runner
from xdmsql.results.kind import Kind, Rows
from xdmsql.results.models import CALIBRATION, CONFUSION, EVALUATION, SCORES, SUMMARY
from xdmsql.schema.layout import Layout

Cell = tuple[str, str, int]  # the true class, the predicted one, and how many units

# The summary's rows, in order. True marks those that it has for the class of interest, where there is one.
_SUMMARY = {
    "auc": True,
    "average_precision": True,
    "log_loss": False,
    "accuracy": False,
    "cost_weighted_accuracy": False,
    "calibration_error": True,
    "top_precision": True,
    "top_recall": True,
    "threshold_share": True,
    "threshold_precision": True,
    "threshold_recall": True,
    "r2": False,
    "rmse": False,
    "mae": False,
}


class Metric(NamedTuple):
    """A score with its 95% interval, and what it would be without a model. Each is None where it is undefined."""

    name: str
    of_class: str | None  # None for all classes
    value: float | None
    low: float | None = None
    high: float | None = None
    baseline: float | None = None


@dataclass
class Findings:
    """The rows of an evaluation's tables."""

    metrics: list[Metric]
    doubt: str | None  # why the model earns no trust
    deciles_kind: Kind
    deciles: Rows
    calibration: Rows = ()
    cells: Sequence[Cell] = ()
    positive: str | None = None  # the class of interest

    def stored(self, runner: Runner) -> Layout:
        """Store the tables. The scores for all classes come first."""
        named = {(one.name, one.of_class): one for one in self.metrics}
        wanted = ((name, self.positive if by_class else None) for name, by_class in _SUMMARY.items())
        return EVALUATION.layout(
            SCORES.filled(runner, sorted(self.metrics, key=lambda one: one.of_class is not None)),
            CONFUSION.filled(runner, self.cells),
            SUMMARY.filled(runner, [named[key] for key in wanted if key in named]),
            self.deciles_kind.filled(runner, self.deciles),
            CALIBRATION.filled(runner, self.calibration),
        )
