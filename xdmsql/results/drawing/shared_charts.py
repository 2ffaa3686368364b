"""The charts that several families draw. Each is left out where an item lacks its columns."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from xdmsql.compile import summaries
from xdmsql.errors import counted
from xdmsql.language.statement import XmlElement
from xdmsql.results.drawing import plots
from xdmsql.results.drawing.markup import figure, note, number, selection, shortened
from xdmsql.results.drawing.scales import fitting, linear, ramp
from xdmsql.results.presentation import Chart, Record, Subject
from xdmsql.results.wording import per_cent

MOST_BARS = 12
MOST_FINDINGS = 50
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
        bars = [
            plots.Bar(_worded(values), count, colour and colour(values[0]), selects=_rows_with(shown, values))
            for *values, count, _ in rows
        ]
        remark = f"The {len(rows)} commonest of {total:,}." if (total := rows[0][-1]) > len(rows) else ""
        return figure(subject.noun.filled_in(title), plots.bars(bars), remark)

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
        heights = plots.Axis(subject.noun.filled_in(noun), linear(0, max(*counts.values(), 5)))
        return figure(subject.noun.filled_in(title), plots.columns(plots.Axis(name, scale), heights, counts, bands))

    return chart


def rule_plot(x: str, y: str, shade: str, title: str, reading: str = "", *, same_scale: bool = False) -> Chart:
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
        cells = {rule: cell for rule, *cell in subject.fetch(summaries.grid(content, x, y, shade, bands))}
        subject.pictured.update(cells)
        rules = subject.with_ids(["id", x, y, shade, *sides, *_partition(subject)], list(cells))
        shades = {rule["id"]: rule[shade] for rule in rules if 0 < (rule[shade] or 0) < math.inf}
        low, high = min(shades.values(), default=1), max(shades.values(), default=1)

        def dot(rule: Record) -> plots.Dot:
            # By ratio, so that one very high lift does not leave all others the same colour.
            share = math.log(rule[shade] / low) / (math.log(high / low) or 1) if rule["id"] in shades else None
            members, left, right, bottom, top = cells[rule["id"]]
            words = shortened(_words(rule, [rule[side] for side in sides]), 120)
            more = f"\n+{members - 1:,} more" if members > 1 else ""
            title = f"{rule['id']}: {words}\n{_spoken(shade)} {number(rule[shade])}{more}"
            return plots.Dot(
                rule[x], rule[y], members, ramp(share), title, selection({x: (left, right), y: (bottom, top)})
            )

        dots = [dot(rule) for rule in sorted(rules, key=lambda rule: shades.get(rule["id"], 0))]
        plot = plots.scatter(plots.Axis(_spoken(x), across), plots.Axis(_spoken(y), up), dots, diagonal=same_scale)
        remark = f"{subject.noun.filled_in(reading)} "
        if len(dots) < plotted:
            remark += f"{counted(plotted, 'rule')} in {counted(len(dots), 'dot')}: close ones share a larger dot. "
        if missing := subject.count() - plotted:
            remark += f"Left out: {counted(missing, 'rule')} without {_spoken(x)} or {_spoken(y)}."
        key = plots.ramp_legend(_spoken(shade), low, high) if shades else None
        return figure(title, [key, plot], remark.strip())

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
            words, support = _words(row, [next(filter(None, map(row.get, names)), None)]), row["support"]
            bars.append(plots.Bar(words, support, shown=per_cent(support or 0)))
        remark = shown_of_all(len(bars), subject, "with the highest support")
        return figure(subject.noun.filled_in(title), plots.bars(bars), remark) if bars else None

    return chart


def findings(sentence: Callable[[Subject, str], str] = lambda _, text: text, caveat: str = "") -> Chart:
    """List findings as sentences, each with a bar of its confidence and a mark at what would be expected."""

    def chart(subject: Subject) -> XmlElement | None:
        bars = []
        for row in subject.complete(["id", "finding", "count", "confidence", "expected", "variants"], MOST_FINDINGS):
            share, variants = row["confidence"], row["variants"]
            bars.append(
                plots.Bar(
                    f"{row['id']}. {sentence(subject, row['finding'])}",
                    share,
                    remark=f"+{counted(variants, 'variant')}" if variants else "",
                    reference=share * row["expected"] / float(row["count"] or 1),
                    shown=per_cent(share),
                    selects=selection({"finding_id": (row["id"], row["id"])}, "variants") if variants else None,
                )
            )
        key = note(
            f"The bar is what was seen. The mark is what would be expected without a link, among {subject.noun.many} "
            f"that are as large. A variant is a weaker rule that says much the same. {subject.noun.filled_in(caveat)}"
        )
        picture, remark = plots.bars(bars, whole=1, stacked=True), shown_of_all(len(bars), subject, "that come first")
        return figure("Findings", [key, picture], remark, wide=True) if bars else None

    return chart


def scores(table: str, meanings: Mapping[str, str]) -> Chart:
    """Chart those of a table's first scores that have a meaning, as tiles."""

    def chart(subject: Subject) -> XmlElement | None:
        rows = subject.complete(["metric", "value"], MOST_BARS, table=table)
        named = [(row["metric"], row["value"]) for row in rows if row["metric"] in meanings]
        tiles = [(name, value, subject.noun.filled_in(meanings[name])) for name, value in named]
        return figure("Scores", plots.tiles(tiles), wide=True) if tiles else None

    return chart


def shown_of_all(shown: int, subject: Subject, choice: str) -> str:
    """Say how the rows of a chart were chosen, unless it shows them all."""
    return f"The {shown} of {total:,} {choice}." if (total := subject.count()) > shown else ""


def labelled(subject: Subject, names: Sequence[str]) -> list[str]:
    """Replace each column of codes by its column of labels, where the item has one."""
    labels = {"items": "labels", "body": "body_labels", "head": "head_labels"}
    return [labels[name] if name in labels and subject.has(labels[name]) else name for name in names]


def _rows_with(names: Sequence[str], values: Sequence[object]) -> str | None:
    if None in values:
        return None
    wanted = zip(names, values, strict=True)
    return selection({name: (value, value) if isinstance(value, int) else str(value) for name, value in wanted})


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
    rule_plot(
        "support",
        "confidence",
        "lift",
        "Support, confidence and lift",
        "To the right, a rule is about more {units}. Higher up, it holds more often.",
    ),
    tally("What most rules lead to", "head"),
    tally("Rules in each partition", "partition"),
)
PATTERN_SIZES = tally("Patterns of each size", "size", ordered=True)
