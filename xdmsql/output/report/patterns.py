"""Pictures of rules, itemsets, atomsets and subtrees."""

import math

from xdmsql.compile import summaries
from xdmsql.errors import counted
from xdmsql.language.statement import XmlElement
from xdmsql.output.report import charts, trees
from xdmsql.output.report.counts import MOST_BARS, labelled, worded
from xdmsql.output.report.markup import figure, number, shortened
from xdmsql.output.report.scales import fitting, linear, ramp
from xdmsql.output.report.subject import Picture, Record, Subject

GRID = (60, 30)


def rule_plot(x: str, y: str, shade: str, title: str, *, same_scale: bool = False) -> Picture:
    """Every rule counts: those in one cell of a fine grid share a dot, at the one with the highest `shade`."""

    def picture(subject: Subject) -> XmlElement | None:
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

        def dot(rule: Record) -> charts.Dot:
            # By ratio, so that one very high lift does not leave all others the same colour.
            share = math.log(rule[shade] / low) / (math.log(high / low) or 1) if rule["id"] in shades else None
            words, others = shortened(_words(rule, [rule[side] for side in sides]), 120), counts[rule["id"]] - 1
            more = f"\n+{others:,} more" if others else ""
            title = f"{rule['id']}: {words}\n{_spoken(shade)} {number(rule[shade])}{more}"
            return charts.Dot(rule[x], rule[y], others + 1, ramp(share), title)

        dots = [dot(rule) for rule in sorted(rules, key=lambda rule: shades.get(rule["id"], 0))]
        plot = charts.scatter(charts.Axis(_spoken(x), across), charts.Axis(_spoken(y), up), dots, diagonal=same_scale)
        remark = ""
        if len(dots) < plotted:
            remark = (
                f"{counted(plotted, 'rule')} in {counted(len(dots), 'dot')}. Rules that lie close together share a "
                f"larger dot, which shows the one with the highest {_spoken(shade)}. "
            )
        if missing := subject.count() - plotted:
            remark += f"Left out: {counted(missing, 'rule')} without {_spoken(x)} or {_spoken(y)}."
        key = charts.ramp_legend(_spoken(shade), low, high) if shades else None
        return figure(title, [key, plot], remark.strip(), wide=True)

    return picture


def most_frequent(title: str, *candidates: str) -> Picture:
    """Each is named by the first of the candidate columns that it has a value in."""

    def picture(subject: Subject) -> XmlElement | None:
        names = [name for name in labelled(subject, candidates) if subject.has(name)]
        if not names or not subject.has("support"):
            return None
        shown = [*names, "support", *_partition(subject)]
        bars = []
        for row in subject.first(shown, MOST_BARS, by="support"):
            bars.append(charts.Bar(_words(row, [next(filter(None, map(row.get, names)), None)]), row["support"]))
        return (
            figure(title, charts.bars(bars), _of_all(len(bars), subject, "with the highest support")) if bars else None
        )

    return picture


def subtrees(subject: Subject) -> XmlElement | None:
    if not subject.has("id", "pattern", "size", "support"):
        return None
    ids = subject.fetch(summaries.leading_ids(subject.tables[""], ["support"], "size", trees.MOST_PATTERNS))
    rows = subject.with_ids(["id", "pattern", "support"], [one for (one,) in ids])
    drawn = trees.gallery([(row["pattern"] or "", f"{row['id']}: support {number(row['support'])}") for row in rows])
    remark = _of_all(len(rows), subject, "with the highest support, from each size in turn")
    return None if drawn is None else figure("Subtrees", drawn, remark, wide=True)


def _partition(subject: Subject) -> list[str]:
    return ["partition"] * subject.has("partition")


def _words(row: Record, sides: list[object]) -> str:
    return (f"{worded([row['partition']])}: " if "partition" in row else "") + worded(sides)


def _of_all(shown: int, subject: Subject, choice: str) -> str:
    return f"The {shown} of {total:,} {choice}." if (total := subject.count()) > shown else ""


def _spoken(column: str) -> str:
    return column.replace("_", " ")
