"""Bars, scatter plots, histograms and heat maps. Places are percentages, so each is legible at any width."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from xdmsql.language.statement import XmlElement
from xdmsql.results.drawing.markup import Child, number, percent, scrolling, shortened, tag
from xdmsql.results.drawing.scales import RAMP, Scale

Point = tuple[float, float]


class Bar(NamedTuple):
    label: str
    value: float | None
    colour: str | None = None
    remark: str = ""
    reference: float | None = None  # marked on the bar, to compare it with
    shown: str | None = None  # in place of the value
    selects: str | None = None  # a `selection`, made by the remark if there is one, and else by the label


class Dot(NamedTuple):
    x: float
    y: float
    members: int
    colour: str
    title: str
    selects: str | None = None  # a `selection`


class Axis(NamedTuple):
    name: str
    scale: Scale

    @property
    def label(self) -> str:
        return f"{self.name} (logarithmic)" if self.scale.logarithmic else self.name


def bars(rows: Sequence[Bar], *, whole: float | None = None, stacked: bool = False) -> XmlElement:
    """Draw bars, of which the longest or the `whole` fills the room. If `stacked`, each label stands above its bar."""
    values = [one for bar in rows for one in (bar.value, bar.reference) if one is not None and math.isfinite(one)]
    low, high = float(min([0, *values])), float(whole or max([0, *values]))

    def place(value: float | None) -> float:
        known = float(value) if value is not None and math.isfinite(value) else 0
        return min((known - low) / (high - low or 1), 1)

    def drawn(bar: Bar) -> list[XmlElement]:
        start, end = sorted([place(0), place(bar.value)])
        extent = f"margin-left:{percent(start)};width:{percent(end - start)};{_background(bar.colour)}"
        mark = None if bar.reference is None else tag("u", style=f"left:{percent(place(bar.reference))}")
        track = tag("span", None if bar.value is None else tag("i", style=extent), mark)
        amount = tag(
            "b",
            number(bar.value) if bar.shown is None else bar.shown,
            bar.remark and tag("small", " ", _selecting(bar.remark, bar.selects)),
        )
        label = bar.label if stacked else shortened(bar.label, 160)
        return [tag("dt", label if bar.remark else _selecting(label, bar.selects)), tag("dd", track, amount)]

    return tag("dl", map(drawn, rows), class_="bars stacked" if stacked else "bars")


def scatter(
    x: Axis, y: Axis, dots: Sequence[Dot], *, diagonal: bool = False, strokes: Iterable[tuple[Point, Point]] = ()
) -> XmlElement:
    """Draw a scatter plot, in which later dots lie on top. The `strokes` are lines beneath them."""

    def place(point: Point) -> tuple[str, str]:
        return percent(x.scale.place(point[0])), percent(1 - y.scale.place(point[1]))

    lines = (line(*place(start), *place(end), style="stroke") for start, end in strokes)
    smallest = 6 if len(dots) < 60 else 3
    circles = (
        tag(
            "circle",
            tag("title", dot.title),
            cx=percent(x.scale.place(dot.x)),
            cy=percent(1 - y.scale.place(dot.y)),
            r=f"{smallest + math.log10(dot.members) * 1.3:.2g}",
            fill=dot.colour,
            data_select=dot.selects,
        )
        for dot in dots
    )
    return _plot(x, y, [line(0, "100%", "100%", 0, style="guide") if diagonal else None, lines, circles])


def columns(x: Axis, y: Axis, counts: Mapping[int, int], bands: int) -> XmlElement:
    """Draw a histogram from the counts by band."""
    width = (x.scale.high - x.scale.low) / bands
    shapes = (
        tag(
            "rect",
            tag("title", f"{count:,} from {number(x.scale.low + band * width)}"),
            x=percent((band + 0.04) / bands),
            y=percent(1 - y.scale.place(count)),
            width=percent(0.92 / bands),
            height=percent(y.scale.place(count)),
        )
        for band, count in counts.items()
    )
    return _plot(x, y, shapes, "plot low")


def heat_table(
    label: str, corner: str, across: Iterable[str], rows: Iterable[tuple[str, Iterable[XmlElement]]], style: str
) -> XmlElement:
    head = tag("tr", tag("td", corner), (tag("th", name, scope="col") for name in across))
    body = (tag("tr", tag("th", name, scope="row"), cells) for name, cells in rows)
    return scrolling(label, tag("table", tag("thead", head), tag("tbody", body), class_=f"heat {style}"))


def heat_cell(share: float, text: str | None = None, title: str | None = None, *, wrong: bool = False) -> XmlElement:
    return tag("td", text, style=f"--share:{share:.2f}", title=title, class_="wrong" if wrong else None)


def tiles(figures: Iterable[tuple[str, float | None, *tuple[str, ...]]]) -> XmlElement:
    """Show named numbers side by side, each with any remarks beneath it."""
    boxes = (
        tag("div", tag("dt", name), tag("dd", number(value)), (tag("dd", text, class_="note") for text in remarks))
        for name, value, *remarks in figures
    )
    return tag("dl", boxes, class_="tiles")


def legend(colours: Iterable[tuple[str, str]]) -> XmlElement:
    entries = (tag("span", tag("i", style=_background(colour)), shortened(name, 60)) for name, colour in colours)
    return tag("p", entries, class_="legend")


def ramp_legend(name: str, low: float, high: float) -> XmlElement:
    steps = tag("span", (tag("i", style=_background(colour)) for colour in RAMP), class_="ramp")
    return tag("p", tag("span", f"{name} {number(low)}"), steps, tag("span", number(high)), class_="legend")


def line(x1: object, y1: object, x2: object, y2: object, *, style: str | None = None) -> XmlElement:
    return tag("line", x1=x1, y1=y1, x2=x2, y2=y2, class_=style)


def _plot(x: Axis, y: Axis, marks: Child, style: str = "plot") -> XmlElement:
    grid: list[Child] = []
    for tick in x.scale.ticks:
        at = percent(x.scale.place(tick))
        grid += line(at, 0, at, "100%"), tag("text", number(tick), x=at, y="100%", dy=20, text_anchor="middle")
    for tick in y.scale.ticks:
        at = percent(1 - y.scale.place(tick))
        grid += line(0, at, "100%", at), tag("text", number(tick), x=-10, y=at, dy=4, text_anchor="end")
    grid += (
        tag("text", x.label, x="100%", y="100%", dy=38, text_anchor="end"),
        tag("text", y.label, x=-44, y=-16),
    )
    picture = tag("svg", tag("g", grid, class_="grid"), marks, role="group", aria_label=f"{y.name} against {x.name}")
    return tag("div", picture, class_=style)


def _selecting(text: str, selects: str | None) -> Child:
    return tag("span", text, data_select=selects) if selects else text


def _background(colour: str | None) -> str:
    return f"background:{colour}" if colour else ""
