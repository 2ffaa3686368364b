"""How subgroups are shown."""

from xdmsql.language.statement import XmlElement
from xdmsql.results.drawing import plots
from xdmsql.results.drawing.markup import figure, number
from xdmsql.results.drawing.scales import category
from xdmsql.results.drawing.shared_charts import MOST_FINDINGS, shown_of_all
from xdmsql.results.headlines import first_finding
from xdmsql.results.presentation import Presentation, Subject
from xdmsql.results.wording import per_cent

_TERMS = {
    "count": "How many {units} meet the condition.",
    "share": "The share of them that have the class.",
    "mean": "Their mean.",
    "average": "The same among all {units}.",
    "lift": "How many times the average that is. 1 is no difference.",
    "p_value": "The chance of so clear a difference if there were none, allowing for the search.",
}


def against_the_average(subject: Subject) -> XmlElement | None:
    """List the subgroups as sentences, each with a bar of its share or mean and a mark at the average."""
    measure = "share" if subject.has("share") else "mean"
    bars = [
        plots.Bar(
            f"{row['id']}. {row['sentence']}",
            row[measure],
            category(int(row[measure] > row["average"])),
            reference=row["average"],
            shown=(per_cent if measure == "share" else number)(row[measure]),
        )
        for row in subject.complete(["id", "sentence", measure, "average"], MOST_FINDINGS)
    ]
    if not bars:
        return None
    key = plots.legend([("above the average", category(1)), ("below the average", category(0))])
    picture = plots.bars(bars, whole=1 if measure == "share" else None, stacked=True)
    remark = (
        f"The mark is the average of all {subject.noun.many}. {shown_of_all(len(bars), subject, 'that come first')}"
    )
    return figure(f"Each subgroup's {measure} against the average", [key, picture], remark.strip(), wide=True)


SUBGROUPS = Presentation(
    [against_the_average],
    holds_records=False,
    internal_tables=("conditions",),
    headline=first_finding("sentence"),
    terms=_TERMS,
)
