"""How subgroups are shown."""

from xdmsql.language.statement import XmlElement
from xdmsql.results.drawing import plots
from xdmsql.results.drawing.markup import figure
from xdmsql.results.drawing.scales import category
from xdmsql.results.drawing.shared_charts import MOST_BARS
from xdmsql.results.presentation import Presentation, Subject


def against_the_average(subject: Subject) -> XmlElement | None:
    """Draw the subgroups of each class from the highest to the lowest, with the average in its place among them."""
    measure = "share" if subject.has("share", "class") else "mean"
    names = ["condition", "count", "average", measure, *(["class"] if measure == "share" else [])]
    if not subject.has(*names):
        return None
    by_class: dict[str, list[plots.Bar]] = {}
    for row in subject.first(names, MOST_BARS):
        label, average = f"{row['class']}: " if measure == "share" else "", row["average"] or 0
        bars = by_class.setdefault(label, [plots.Bar(f"{label}the average", average, category(None))])
        colour = category(int((row[measure] or 0) > average))
        bars.append(plots.Bar(f"{label}{row['condition']}", row[measure], colour, f"of {row['count'] or 0:,}"))
    ordered = [bar for bars in by_class.values() for bar in sorted(bars, key=lambda bar: -(bar.value or 0))]
    return figure(f"Each subgroup's {measure} against the average", plots.bars(ordered), wide=True) if ordered else None


SUBGROUPS = Presentation(
    [against_the_average], holds_records=False, sentence="sentence", internal_tables=("conditions",)
)
