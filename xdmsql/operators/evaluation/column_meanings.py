"""What the columns of predictions and of their evaluation mean."""

from xdmsql.operators.result_meanings import ROW_ID, UNIT, Result, View
from xdmsql.results import models

_PREDICTION = {**ROW_ID, **UNIT, "class": "The predicted class.", "confidence": "The probability of that class."}
_PREDICTION_DETAILS = {
    "time": "After `unit`, for a model that predicts at a moment: that moment, in UTC. A unit may then recur.",
    "value": "For a regression, in place of `class` and `confidence`: the predicted number.",
    "rule": "The `id` of the leaf or rule that decided. It is null for a scorecard and for boosted trees.",
    "p_<class>": "The probability of each class.",
    "<parameter>": "The columns of a composite key, and the unit's parameters or features.",
}
_SCORE = {
    **ROW_ID,
    "metric": "What is measured, such as `auc` or `recall`.",
    "class": "The class that the score is about. It is null for an overall figure.",
    "value": "The score. It is null where it is undefined.",
    "low": "The lower end of its 95% interval.",
    "high": "The upper end of that interval.",
    "baseline": "What chance gives without a model: the commonest class, the classes' shares, or the mean.",
}
_CELL = {
    **ROW_ID,
    "actual": "The true class.",
    "predicted": "The predicted class.",
    "count": "How many units have both.",
}
_DECILE = {
    **ROW_ID,
    "class": "The class of interest. Without one it is null, and a case is a right prediction.",
    "decile": "The tenth's number. The first has the highest predictions.",
    "count": "How many units it has.",
    "cases": "How many of them have the class. Ties at its ends are shared, so this may be a fraction.",
    "rate": "The share of its units that are cases.",
    "lift": "That rate over the rate of all units.",
    "gains": "The share of all cases that this tenth and the earlier ones hold.",
    "cutoff": "Its lowest probability.",
}
_VALUE_DECILE = {
    "predicted": "For a regression, in place of the class and its cases: the mean predicted value.",
    "actual": "For a regression, the mean true value.",
}
_BAND = {
    **_DECILE,
    "predicted": "The mean probability of its units.",
    "observed": "The share of its units that have the class.",
    "low": "The lower end of that share's 95% interval.",
    "high": _SCORE["high"],
}

RESULTS = (
    Result(
        "Predictions",
        ["CLASSIFIED-DATA"],
        "`classify`",
        [View(models.CLASSIFIED_DATA, "One row is a unit.", _PREDICTION, _PREDICTION_DETAILS)],
    ),
    Result(
        "Evaluations",
        ["EVALUATION"],
        "`evaluate` of a model",
        [
            View(models.SCORES, "One row is a score.", _SCORE),
            View(models.SUMMARY, "It has the main scores, for the class of interest.", _SCORE, table="summary"),
            View(models.CONFUSION, "One row is a cell of the confusion matrix.", _CELL, table="confusion"),
            View(models.CLASS_DECILES, "One row is a tenth of the units.", _DECILE, _VALUE_DECILE, "deciles"),
            View(models.CALIBRATION, "One row is a band of probability.", _BAND, table="calibration"),
        ],
    ),
)
