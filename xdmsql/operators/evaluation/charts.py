"""How predictions and scores are shown."""

from itertools import accumulate, pairwise

from xdmsql.compile import summaries
from xdmsql.language.statement import XmlElement
from xdmsql.mining.class_spellings import shown_order
from xdmsql.operators.evaluation import score_wording as wording
from xdmsql.operators.model_charts import MOST_CLASSES
from xdmsql.results.drawing import plots
from xdmsql.results.drawing.markup import Child, figure, number, shortened
from xdmsql.results.drawing.scales import category, linear
from xdmsql.results.drawing.shared_charts import histogram, tally
from xdmsql.results.presentation import Presentation, Record, Subject
from xdmsql.results.wording import in_a_row

_MOST_ROWS = 30  # more than a summary, deciles or calibration has
_MOST_NAMED = 3
_SHARES = linear(0, 1)


def predictions_headline(subject: Subject) -> str | None:
    content, noun = subject.tables[""], subject.noun
    if _outcome(subject) == "class" and (rows := subject.fetch(summaries.tally(content, ["class"], _MOST_NAMED))):
        parts = [f"{name} for {count:,}" for name, count, _ in rows]
        parts += ["other classes for the rest"] if rows[0][-1] > len(rows) else []
        return f"Of {noun.counted(subject.count())}, it predicts {in_a_row(parts)}."
    if _outcome(subject) != "value":
        return None
    count, low, high = subject.fetch(summaries.extents(content, ["value"]))[0]
    return f"Its predictions for {noun.counted(count)} run from {number(low)} to {number(high)}." if count else None


def predicted_classes(subject: Subject) -> Child:
    return tally("{Units} of each class", "class")(subject) if _outcome(subject) == "class" else None


def predicted_numbers(subject: Subject) -> Child:
    if _outcome(subject) == "class":
        return histogram("Confidence: the probability of the predicted class", "confidence", "{units}")(subject)
    return histogram("Predicted values", "value", "{units}")(subject)


def main_scores(subject: Subject) -> Child:
    """Chart the summary's scores, and the precision and recall of the class of interest, each with its meaning."""
    known, name = subject.once(wording.all_scores), wording.class_of_interest(subject)
    summary = subject.complete(["metric", "value"], _MOST_ROWS, also=["class"], table="summary")
    keys = [(row["metric"], row["class"]) for row in summary] or [key for key in known if key[1] is None]
    keys += [(metric, name) for metric in ("precision", "recall")]

    def remarks(row: Record) -> list[str]:
        interval = [] if row.get("low") is None else [f"{number(row['low'])} to {number(row['high'])}"]
        chance = [] if row.get("baseline") is None else [f"baseline {number(row['baseline'])}"]
        return ["; ".join(interval + chance), wording.score_meaning(subject, row["metric"], row.get("class"))]

    shown = [key for key in dict.fromkeys(keys) if key in known]
    tiles = plots.tiles((wording.score_name(*key), known[key]["value"], *remarks(known[key])) for key in shown)
    remark = "With 95% intervals. The baseline is what chance gives, without a model."
    return figure("Scores", tiles, remark, wide=True) if shown else None


def gains(subject: Subject) -> XmlElement | None:
    """Chart the share of the cases that the first deciles hold."""
    if not (rows := subject.complete(["count", "gains", "lift"], _MOST_ROWS, also=["class"], table="deciles")):
        return None
    reached, name = list(accumulate(row["count"] for row in rows)), rows[0]["class"]
    points = [(units / (reached[-1] or 1), row["gains"]) for units, row in zip(reached, rows, strict=True)]
    dots = [plots.Dot(x, y, 1, category(0), f"The first {x:.0%} hold {y:.1%}") for x, y in points]
    across = plots.Axis(f"share of {subject.noun.many}, the likeliest first", _SHARES)
    up = plots.Axis("share of right predictions" if name is None else f"share of {shortened(name, 40)} found", _SHARES)
    plot = plots.scatter(across, up, dots, diagonal=True, strokes=pairwise([(0, 0), *points]))
    return figure(
        "Cumulative gains", plot, "How much is found by going down the list. The dashed line is a choice at random."
    )


def calibration(subject: Subject) -> XmlElement | None:
    """Chart how often the class occurs against its predicted probability."""
    names = ["count", "predicted", "observed", "low", "high"]
    if not (rows := subject.complete(names, _MOST_ROWS, also=["class"], table="calibration")):
        return None
    scale, name = linear(0, max(max(row["predicted"], row["high"]) for row in rows)), rows[0]["class"]
    across = plots.Axis("confidence" if name is None else f"predicted probability of {shortened(name, 40)}", scale)
    up = plots.Axis("share that is right" if name is None else "observed share", scale)
    intervals = [((row["predicted"], row["low"]), (row["predicted"], row["high"])) for row in rows]
    plot = plots.scatter(across, up, _dots(rows, "observed"), diagonal=True, strokes=intervals)
    return figure("Calibration", plot, "Right probabilities lie on the dashed line. The bars are 95% intervals.")


def predicted_against_actual(subject: Subject) -> XmlElement | None:
    """Chart a regression's deciles."""
    if not (rows := subject.complete(["count", "predicted", "actual"], _MOST_ROWS, table="deciles")):
        return None
    values = [row[side] for row in rows for side in ("predicted", "actual")]
    axes = (plots.Axis(f"mean {side}", linear(min(values), max(values))) for side in ("predicted", "actual"))
    plot = plots.scatter(next(axes), next(axes), _dots(rows, "actual"), diagonal=True)
    return figure(
        "Predicted against actual", plot, f"Each dot is a tenth of the {subject.noun.many}. Right ones lie on the line."
    )


def confusion(subject: Subject) -> XmlElement | None:
    if not subject.has("actual", "predicted", "count", table="confusion"):
        return None
    if not (rows := subject.fetch(summaries.largest_confusion(subject.tables["confusion"], MOST_CLASSES))):
        return None
    cells = {(actual, predicted): (units or 0, whole or 1) for actual, predicted, units, whole, _ in rows}
    classes, total = list(shown_order(name for pair in cells for name in pair)), rows[0][-1]

    def cell(actual: str, predicted: str) -> XmlElement:
        units, whole = cells.get((actual, predicted), (0, 1))
        return plots.heat_cell(units / whole, f"{units:,}", f"{units / whole:.1%}", wrong=actual != predicted)

    lines = [(shortened(actual, 40), [cell(actual, predicted) for predicted in classes]) for actual in classes]
    matrix = plots.heat_table("Confusion matrix", "true ↓ predicted →", (name for name, _ in lines), lines, "counts")
    remark = "The shade is the share of the true class."
    if total > len(classes):
        remark += f" The {len(classes)} commonest of {total:,} classes."
    return figure("Confusion matrix", matrix, remark, wide=len(classes) > 5)


def _outcome(subject: Subject) -> str | None:
    """Name the column of the prediction, which follows the unit and any moment. A parameter may have its name too."""
    return next((name for name in list(subject.tables[""].columns)[2:] if name != "time"), None)


def _dots(rows: list[Record], y: str) -> list[plots.Dot]:
    def title(row: Record) -> str:
        return f"{row['count']:,}: predicted {number(row['predicted'])}, {y} {number(row[y])}"

    return [plots.Dot(row["predicted"], row[y], 1, category(0), title(row)) for row in rows]


CLASSIFIED_DATA = Presentation(
    [predicted_classes, predicted_numbers],
    own_columns=3,  # the rest are parameters
    headline=predictions_headline,
)
EVALUATION = Presentation(
    [main_scores, gains, calibration, predicted_against_actual, confusion],
    holds_records=False,
    headline=wording.headline,
    terms=wording.SCORE_TERMS,
    reworded=wording.with_means_named,
)
