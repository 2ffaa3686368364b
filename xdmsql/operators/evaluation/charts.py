"""How predictions and scores are shown."""

from xdmsql.compile import summaries
from xdmsql.language.statement import XmlElement
from xdmsql.mining.class_spellings import shown_order
from xdmsql.operators.model_charts import MOST_CLASSES
from xdmsql.results.drawing import plots
from xdmsql.results.drawing.markup import Child, figure, shortened
from xdmsql.results.drawing.shared_charts import histogram, scores, tally
from xdmsql.results.presentation import Presentation, Subject


def predicted_classes(subject: Subject) -> Child:
    return tally("Units of each class", "class")(subject) if "class" in subject.own_columns() else None


def predicted_numbers(subject: Subject) -> Child:
    name = "confidence" if "class" in subject.own_columns() else "value"
    return histogram(name.capitalize(), name, "units")(subject)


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


CLASSIFIED_DATA = Presentation([predicted_classes, predicted_numbers], own_columns=3)  # the rest are parameters
EVALUATION = Presentation([scores(""), confusion], holds_records=False)
