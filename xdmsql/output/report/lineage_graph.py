"""The lineage, drawn from left to right. Each item links to its section."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, pairwise
from statistics import fmean

from xdmsql.language.statement import XmlElement
from xdmsql.language.values import ItemName
from xdmsql.output.export.lineage import edges_of
from xdmsql.results.drawing.markup import scrolling, shortened, tag
from xdmsql.schema.state import ItemVersion

_WIDTH, _HEIGHT, _GAP, _ROW = 200, 44, 52, 54

Node = ItemName | int  # a number is a place that is kept free for a passing edge
Edge = tuple[Node, Node]


def lineage_graph(items: Sequence[ItemVersion], anchors: Mapping[ItemName, str]) -> XmlElement:
    known = {item.key: item for item in items}
    edges = list(dict.fromkeys((source, target) for source, _, target in edges_of(items) if source != target))
    levels = _levels(list(dict.fromkeys([*known, *(source for source, _ in edges)])), edges)
    routes, passing = [], count()
    for source, target in edges:
        between: dict[Node, int] = {next(passing): level for level in range(levels[source] + 1, levels[target])}
        levels |= between
        routes.append([source, *between, target])
    rows = _rows(levels, [step for route in routes for step in pairwise(route)])
    places = {node: (1 + levels[node] * (_WIDTH + _GAP), 1 + round(rows[node] * _ROW)) for node in levels}
    boxes = (_box(key, known.get(key), anchors.get(key), *places[key]) for key in levels if isinstance(key, ItemName))
    width, height = (max(place[axis] for place in places.values()) for axis in (0, 1))
    arrows = (_arrow([places[node] for node in route]) for route in routes)
    width, height = width + _WIDTH + 1, height + _HEIGHT + 1
    return scrolling("Lineage", tag("svg", arrows, boxes, width=width, height=height, viewBox=f"0 0 {width} {height}"))


def _levels(nodes: Sequence[Node], edges: Sequence[Edge]) -> dict[Node, int]:
    """Give each item a column right of its inputs, and data the column just left of its first reader."""
    levels = dict.fromkeys(nodes, 0)
    for source, target in edges:
        levels[target] = max(levels[target], levels[source] + 1)
    for node in set(nodes) - {target for _, target in edges}:
        levels[node] = min((levels[target] for source, target in edges if source == node), default=1) - 1
    return levels


def _rows(levels: Mapping[Node, int], edges: Sequence[Edge]) -> dict[Node, float]:
    """Give each node a row as near to its inputs as there is room. Unconnected processes lie one below another."""
    inputs, readers = defaultdict[Node, list[Node]](list), defaultdict[Node, list[Node]](list)
    for source, target in edges:
        inputs[target].append(source)
        readers[source].append(target)
    rows: dict[Node, float] = {}
    for first in levels:
        if first in rows:
            continue
        top, process = max(rows.values(), default=-1.2) + 1.2, list(_reached(first, inputs, readers))
        for level in sorted({levels[node] for node in process}):
            column = [node for node in process if levels[node] == level]
            wanted = {node: fmean([rows.get(one, top) for one in inputs[node]] or [top]) for node in column}
            free = top
            for node in sorted(column, key=lambda node: (not inputs[node], wanted[node])):
                rows[node] = max(wanted[node], free)
                free = rows[node] + 1
    return rows


def _reached(first: Node, inputs: Mapping[Node, list[Node]], readers: Mapping[Node, list[Node]]) -> Iterator[Node]:
    waiting, seen = [first], {first}
    for node in waiting:
        yield node
        waiting += (fresh := [one for one in (*readers[node], *inputs[node]) if one not in seen])
        seen.update(fresh)


def _arrow(places: Sequence[tuple[int, int]]) -> XmlElement:
    path = f"M{places[0][0] + _WIDTH} {places[0][1] + _HEIGHT // 2}"
    for (_, above), (left, top) in pairwise(places):
        middle, start, end = left - _GAP // 2, above + _HEIGHT // 2, top + _HEIGHT // 2
        path += f"H{left - _GAP}C{middle} {start} {middle - 6} {end} {left - 8} {end}"
    return tag("path", d=f"{path}h7m-5 -4l5 4l-5 4")


def _box(key: ItemName, item: ItemVersion | None, anchor: str | None, left: int, top: int) -> XmlElement:
    derivation = item.derivation if item else None
    origin = "absent" if not item else derivation.operator if derivation else "attached" if item.live else "loaded"
    version = f"@{key.version}" if key.version else ""
    # An inner svg cuts off what is too wide, which counting letters cannot tell.
    words = tag(
        "svg",
        tag("text", shortened(key.name, 22), tag("tspan", version), y=18),
        tag("text", shortened(origin, 31), y=35, class_="origin"),
        x=left + 10,
        y=top,
        width=_WIDTH - 14,
        height=_HEIGHT,
    )
    frame = tag("rect", x=left, y=top, width=_WIDTH, height=_HEIGHT, rx=6, class_="derived" if derivation else None)
    return tag("a" if anchor else "g", tag("title", f"{key}, {origin}"), frame, words, href=anchor and f"#{anchor}")
