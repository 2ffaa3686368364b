"""How predictions and scores are shown."""

from itertools import accumulate, pairwise

from xdmsql.compile import summaries
from xdmsql.language.statement import XmlElement
from xdmsql.mining.class_spellings import shown_order
from xdmsql.operators.model_charts import MOST_CLASSES
from xdmsql.results.drawing import plots
from xdmsql.results.drawing.markup import Child, figure, number, shortened
from xdmsql.results.drawing.scales import category, linear
from xdmsql.results.drawing.shared_charts import histogram, scores, tally
from xdmsql.results.presentation import Presentation, Record, Subject

_MOST_ROWS = 30  # more than a summary, deciles or calibration has
_SHARES = linear(0, 1)


def predicted_classes(subject: Subject) -> Child:
    return tally("Units of each class", "class")(subject) if "class" in subject.own_columns() else None


def predicted_numbers(subject: Subject) -> Child:
    name = "confidence" if "class" in subject.own_columns() else "value"
    return histogram(name.capitalize(), name, "units")(subject)


def main_scores(subject: Subject) -> Child:
    """Chart the summary's scores with their intervals. An evaluation without a summary shows its overall scores."""
    if not (rows := _complete_rows(subject, "summary", ["metric", "value"], ["class", "low", "high", "baseline"])):
        return scores("")(subject)

    def remarks(row: Record) -> list[str]:
        interval = [] if row["low"] is None else [f"{number(row['low'])} to {number(row['high'])}"]
        return interval + ([] if row["baseline"] is None else [f"baseline {number(row['baseline'])}"])

    tiles = plots.tiles((row["metric"], row["value"], *remarks(row)) for row in rows)
    return figure("Scores", tiles, "With 95% intervals. The baseline is what chance gives, without a model.", wide=True)


def gains(subject: Subject) -> XmlElement | None:
    """Chart the share of the cases that the first deciles hold."""
    if not (rows := _complete_rows(subject, "deciles", ["count", "gains", "lift"], ["class"])):
        return None
    reached, name = list(accumulate(row["count"] for row in rows)), rows[0]["class"]
    points = [(units / (reached[-1] or 1), row["gains"]) for units, row in zip(reached, rows, strict=True)]
    dots = [plots.Dot(x, y, 1, category(0), f"The first {x:.0%} of the units hold {y:.1%}") for x, y in points]
    across = plots.Axis("share of units, the likeliest first", _SHARES)
    up = plots.Axis("share of right predictions" if name is None else f"share of {shortened(name, 40)} found", _SHARES)
    plot = plots.scatter(across, up, dots, diagonal=True, strokes=pairwise([(0, 0), *points]))
    return figure("Cumulative gains", plot, "The dashed line is a choice at random.")


def calibration(subject: Subject) -> XmlElement | None:
    """Chart how often the class occurs against its predicted probability."""
    if not (
        rows := _complete_rows(subject, "calibration", ["count", "predicted", "observed", "low", "high"], ["class"])
    ):
        return None
    scale, name = linear(0, max(max(row["predicted"], row["high"]) for row in rows)), rows[0]["class"]
    across = plots.Axis("confidence" if name is None else f"predicted probability of {shortened(name, 40)}", scale)
    up = plots.Axis("share that is right" if name is None else "observed share", scale)
    intervals = [((row["predicted"], row["low"]), (row["predicted"], row["high"])) for row in rows]
    plot = plots.scatter(across, up, _dots(rows, "observed"), diagonal=True, strokes=intervals)
    return figure("Calibration", plot, "Right probabilities lie on the dashed line. The bars are 95% intervals.")


def predicted_against_actual(subject: Subject) -> XmlElement | None:
    """Chart a regression's deciles."""
    if not (rows := _complete_rows(subject, "deciles", ["count", "predicted", "actual"], [])):
        return None
    values = [row[side] for row in rows for side in ("predicted", "actual")]
    axes = (plots.Axis(f"mean {side}", linear(min(values), max(values))) for side in ("predicted", "actual"))
    plot = plots.scatter(next(axes), next(axes), _dots(rows, "actual"), diagonal=True)
    return figure("Predicted against actual", plot, "Each dot is a tenth of the units. Right ones lie on the line.")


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


def _complete_rows(subject: Subject, table: str, needed: list[str], others: list[str]) -> list[Record]:
    """Read those rows of a small table that have the `needed` values."""
    rows = subject.first(needed + others, _MOST_ROWS, table=table) if subject.has(*needed, *others, table=table) else []
    return [row for row in rows if all(row[name] is not None for name in needed)]


def _dots(rows: list[Record], y: str) -> list[plots.Dot]:
    def title(row: Record) -> str:
        return f"{row['count']:,} units: predicted {number(row['predicted'])}, {y} {number(row[y])}"

    return [plots.Dot(row["predicted"], row[y], 1, category(0), title(row)) for row in rows]


CLASSIFIED_DATA = Presentation([predicted_classes, predicted_numbers], own_columns=3)  # the rest are parameters
EVALUATION = Presentation([main_scores, gains, calibration, predicted_against_actual, confusion], holds_records=False)
