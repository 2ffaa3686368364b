"""What an evaluation says, in words for a reader who is no miner."""

from xdmsql.results.drawing.markup import number
from xdmsql.results.presentation import Record, Subject
from xdmsql.results.wording import per_cent

SCORE_TERMS = {
    "low": "With high, the 95% interval: how far the score could move on other {units}.",
    "baseline": "What chance gives, without a model.",
    "cases": "How many of them have the class.",
    "rate": "The share of them that have the class.",
    "lift": "That rate over the rate of all {units}.",
    "gains": "The share of all cases that this tenth and the earlier ones hold.",
    "cutoff": "The lowest probability in this tenth.",
    "observed": "The share of these {units} that do have the class.",
}

_MOST_SCORES = 500
_MEANS = ("precision", "recall", "f1", "auc", "average_precision")  # without a class, these are means over the classes
_MEANINGS = {
    "accuracy": "The share of {units} that it gets right.",
    "auc": "How often one that is {class} ranks above one that is not. 1 is perfect.",
    "average_precision": "The precision, averaged over every length of the list.",
    "precision": "Of those that it calls {class}, the share that are.",
    "recall": "Of those that are {class}, the share that it finds.",
    "f1": "Precision and recall in one number.",
    "log_loss": "How wrong its probabilities are. Lower is better.",
    "calibration_error": "How far its probabilities lie from what happens. Lower is better.",
    "top_precision": "Of the top of its list, the share that are {class}.",
    "top_recall": "Of all that are {class}, the share in the top of its list.",
    "threshold_share": "The share of {units} at or above the threshold.",
    "threshold_precision": "Of those at or above the threshold, the share that are {class}.",
    "threshold_recall": "Of all that are {class}, the share at or above the threshold.",
    "cost_weighted_accuracy": "The accuracy, with each class counted by its cost.",
    "rmse": "The typical error, in which large ones count more.",
    "mae": "The mean error.",
    "r2": "The share of the variation that it explains. 1 is perfect.",
}


def all_scores(subject: Subject) -> dict[tuple[str, str | None], Record]:
    """Read the scores by their metric and class."""
    also = [name for name in ("class", "low", "high", "baseline") if subject.has(name)]
    rows = subject.complete(["metric", "value"], _MOST_SCORES, also=also)
    rows += subject.complete(["metric", "value"], _MOST_SCORES, also=also, table="summary")
    return {(row["metric"], row.get("class")): row for row in rows}


def class_of_interest(subject: Subject) -> str | None:
    return next((name for metric, name in subject.once(all_scores) if metric == "top_precision"), None)


def with_means_named(subject: Subject, row: Record) -> Record:
    is_mean = row.get("metric") in _MEANS and "class" in row and row["class"] is None
    return row | {"class": "(mean of the classes)"} if is_mean else row


def score_name(metric: str, name: str | None) -> str:
    words = metric.replace("_", " ")
    return f"{words}, of {name}" if name else f"{words}, mean of the classes" if metric in _MEANS else words


def score_meaning(subject: Subject, metric: str, name: str | None) -> str:
    return subject.noun.filled_in(_MEANINGS.get(metric, "")).replace("{class}", name or "a given class")


def headline(subject: Subject) -> str | None:
    scores, noun, name = subject.once(all_scores), subject.noun, class_of_interest(subject)
    if (count := scores.get(("count", None))) is None:
        return None
    said = f"On {noun.counted(count['value'])}"
    if ("folds", None) in scores:
        said += ", each predicted without having been seen"
    elif ("on_training_data", None) in scores:
        said += " that it may have learned from"
    if error := scores.get(("mae", None)):
        chance = f", against {number(error['baseline'])} without a model" if error.get("baseline") is not None else ""
        return f"{said}, its predictions are off by {number(error['value'])} on average{chance}."
    if (accuracy := scores.get(("accuracy", None))) is None:
        return None
    said += f", it is right for {per_cent(accuracy['value'])}"
    if usual := scores.get(("baseline", None)):
        said += f", against {per_cent(usual['value'])} by always naming the commonest class"
    share, precision, recall = (scores.get((f"top_{metric}", name)) for metric in ("share", "precision", "recall"))
    if not (share and precision and recall and precision.get("baseline") is not None):
        return f"{said}."
    return (
        f"{said}. Of the {per_cent(share['value'])} that it ranks likeliest to be {name}, "
        f"{per_cent(precision['value'])} are, against {per_cent(precision['baseline'])} of all. "
        f"They are {per_cent(recall['value'])} of all that are {name}."
    )
