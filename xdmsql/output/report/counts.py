"""Pictures that many kinds share: how many rows have each value."""

from collections.abc import Callable, Sequence
from typing import Any

from xdmsql.compile import summaries
from xdmsql.language.statement import XmlElement
from xdmsql.output.report import charts
from xdmsql.output.report.markup import figure
from xdmsql.output.report.scales import linear
from xdmsql.output.report.subject import Picture, Subject

MOST_BARS = 12


def tally(title: str, *names: str, colour: Callable[[Any], str] | None = None, ordered: bool = False) -> Picture:
    """A bar for each of the commonest values. Where a column has labels, those stand for it."""

    def picture(subject: Subject) -> XmlElement | None:
        shown = labelled(subject, names)
        most = MOST_BARS * (2 if ordered else 1)
        if not subject.has(*shown) or not (rows := subject.fetch(summaries.tally(subject.tables[""], shown, most))):
            return None
        if ordered:
            rows.sort(key=lambda row: (row[0] is None, row[0]))
        bars = [charts.Bar(worded(values), count, colour and colour(values[0])) for *values, count, _ in rows]
        total = rows[0][-1]
        return figure(title, charts.bars(bars), f"The {len(rows)} commonest of {total:,}." * (total > len(rows)))

    return picture


def histogram(title: str, name: str, noun: str) -> Picture:
    def picture(subject: Subject) -> XmlElement | None:
        if not subject.has(name):
            return None
        ((rows, low, high),) = subject.fetch(summaries.extents(subject.tables[""], [name]))
        if not rows:
            return None
        scale = linear(low, high)
        bands = 5 * (len(scale.ticks) - 1)
        step = summaries.histogram(subject.tables[""], name, scale.bands(name, bands))
        counts: dict[int, int] = dict(subject.fetch(step))
        heights = charts.Axis(noun, linear(0, max(*counts.values(), 5)))
        return figure(title, charts.columns(charts.Axis(name, scale), heights, counts, bands))

    return picture


def labelled(subject: Subject, names: Sequence[str]) -> list[str]:
    labels = {"items": "labels", "body": "body_labels", "head": "head_labels"}
    return [labels[name] if name in labels and subject.has(labels[name]) else name for name in names]


def worded(sides: Sequence[object]) -> str:
    """One value, or a rule's body and head."""
    return " ⇒ ".join("(none)" if side is None else str(side) for side in sides)
