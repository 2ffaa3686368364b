"""The charts that several families draw. Each is left out where an item lacks its columns."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from xdmsql.compile import summaries
from xdmsql.errors import counted
from xdmsql.language.statement import XmlElement
from xdmsql.results.drawing import plots
from xdmsql.results.drawing.markup import figure, number, shortened
from xdmsql.results.drawing.scales import fitting, linear, ramp
from xdmsql.results.presentation import Chart, Record, Subject

MOST_BARS = 12
GRID = (60, 30)  # the cells of a plot of rules, across and up


def tally(title: str, *names: str, colour: Callable[[Any], str] | None = None, ordered: bool = False) -> Chart:
    """Chart how many rows have each of the commonest values. Where a column has labels, those stand for it."""

    def chart(subject: Subject) -> XmlElement | None:
        shown = labelled(subject, names)
        most = MOST_BARS * (2 if ordered else 1)
        if not subject.has(*shown) or not (rows := subject.fetch(summaries.tally(subject.tables[""], shown, most))):
            return None
        if ordered:
            rows.sort(key=lambda row: (row[0] is None, row[0]))
        bars = [plots.Bar(_worded(values), count, colour and colour(values[0])) for *values, count, _ in rows]
        total = rows[0][-1]
        return figure(title, plots.bars(bars), f"The {len(rows)} commonest of {total:,}." if total > len(rows) else "")

    return chart


def histogram(title: str, name: str, noun: str) -> Chart:
    """Chart how a column's numbers are spread. The `noun` says what its rows are."""

    def chart(subject: Subject) -> XmlElement | None:
        if not subject.has(name):
            return None
        ((rows, low, high),) = subject.fetch(summaries.extents(subject.tables[""], [name]))
        if not rows:
            return None
        scale = linear(low, high)
        bands = 5 * (len(scale.ticks) - 1)
        step = summaries.histogram(subject.tables[""], name, scale.bands(name, bands))
        counts: dict[int, int] = dict(subject.fetch(step))
        heights = plots.Axis(noun, linear(0, max(*counts.values(), 5)))
        return figure(title, plots.columns(plots.Axis(name, scale), heights, counts, bands))

    return chart


def rule_plot(x: str, y: str, shade: str, title: str, *, same_scale: bool = False) -> Chart:
    """Chart every rule as a dot. Those in one cell of a fine grid share the dot of the one with the highest `shade`."""

    def chart(subject: Subject) -> XmlElement | None:
        sides, content = labelled(subject, ["body", "head"]), subject.tables[""]
        if not subject.has("id", x, y, shade, *sides):
            return None
        ((plotted, *ends),) = subject.fetch(summaries.extents(content, [x, y]))
        if not plotted:
            return None
        across, up = (fitting(min(ends), max(ends)),) * 2 if same_scale else (fitting(*ends[:2]), linear(*ends[2:]))
        bands = across.bands(x, GRID[0]), up.bands(y, GRID[1])
        counts = {rule: count for count, rule in subject.fetch(summaries.grid(content, x, y, shade, bands))}
        rules = subject.with_ids(["id", x, y, shade, *sides, *_partition(subject)], list(counts))
        shades = {rule["id"]: rule[shade] for rule in rules if 0 < (rule[shade] or 0) < math.inf}
        low, high = min(shades.values(), default=1), max(shades.values(), default=1)

        def dot(rule: Record) -> plots.Dot:
            # By ratio, so that one very high lift does not leave all others the same colour.
            share = math.log(rule[shade] / low) / (math.log(high / low) or 1) if rule["id"] in shades else None
            words, others = shortened(_words(rule, [rule[side] for side in sides]), 120), counts[rule["id"]] - 1
            more = f"\n+{others:,} more" if others else ""
            title = f"{rule['id']}: {words}\n{_spoken(shade)} {number(rule[shade])}{more}"
            return plots.Dot(rule[x], rule[y], others + 1, ramp(share), title)

        dots = [dot(rule) for rule in sorted(rules, key=lambda rule: shades.get(rule["id"], 0))]
        plot = plots.scatter(plots.Axis(_spoken(x), across), plots.Axis(_spoken(y), up), dots, diagonal=same_scale)
        remark = ""
        if len(dots) < plotted:
            remark = (
                f"{counted(plotted, 'rule')} in {counted(len(dots), 'dot')}. Rules that lie close together share a "
                f"larger dot, which shows the one with the highest {_spoken(shade)}. "
            )
        if missing := subject.count() - plotted:
            remark += f"Left out: {counted(missing, 'rule')} without {_spoken(x)} or {_spoken(y)}."
        key = plots.ramp_legend(_spoken(shade), low, high) if shades else None
        return figure(title, [key, plot], remark.strip(), wide=True)

    return chart


def most_frequent(title: str, *candidates: str) -> Chart:
    """Chart the patterns with the highest support, each named by the first candidate column that has a value."""

    def chart(subject: Subject) -> XmlElement | None:
        names = [name for name in labelled(subject, candidates) if subject.has(name)]
        if not names or not subject.has("support"):
            return None
        shown = [*names, "support", *_partition(subject)]
        bars = []
        for row in subject.first(shown, MOST_BARS, by="support"):
            bars.append(plots.Bar(_words(row, [next(filter(None, map(row.get, names)), None)]), row["support"]))
        return (
            figure(title, plots.bars(bars), shown_of_all(len(bars), subject, "with the highest support"))
            if bars
            else None
        )

    return chart


def scores(table: str) -> Chart:
    """Chart a table's overall scores, which are its first rows, as tiles."""

    def chart(subject: Subject) -> XmlElement | None:
        names = ["metric", "value", "class"] if subject.has("class", table=table) else ["metric", "value"]
        if not subject.has(*names, table=table):
            return None
        rows = subject.first(names, MOST_BARS, table=table)
        overall = [(str(row["metric"]), row["value"]) for row in rows if row.get("class") is None]
        return figure("Scores", plots.tiles(overall), wide=True) if overall else None

    return chart


def shown_of_all(shown: int, subject: Subject, choice: str) -> str:
    """Say how the rows of a chart were chosen, unless it shows them all."""
    return f"The {shown} of {total:,} {choice}." if (total := subject.count()) > shown else ""


def labelled(subject: Subject, names: Sequence[str]) -> list[str]:
    """Replace each column of codes by its column of labels, where the item has one."""
    labels = {"items": "labels", "body": "body_labels", "head": "head_labels"}
    return [labels[name] if name in labels and subject.has(labels[name]) else name for name in names]


def _worded(sides: Sequence[object]) -> str:
    """Write one value, or a rule's body and head."""
    return " ⇒ ".join("(none)" if side is None else str(side) for side in sides)


def _partition(subject: Subject) -> list[str]:
    return ["partition"] if subject.has("partition") else []


def _words(row: Record, sides: list[object]) -> str:
    return (f"{_worded([row['partition']])}: " if "partition" in row else "") + _worded(sides)


def _spoken(column: str) -> str:
    return column.replace("_", " ")


RULE_CHARTS = (
    rule_plot("support", "confidence", "lift", "Support, confidence and lift"),
    tally("Rules for each head", "head"),
    tally("Rules in each partition", "partition"),
)
PATTERN_SIZES = tally("Patterns of each size", "size", ordered=True)
