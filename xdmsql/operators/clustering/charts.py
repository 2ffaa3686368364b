"""How clusters and similarities are shown."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xdmsql.compile import summaries
from xdmsql.errors import counted
from xdmsql.language.statement import XmlElement
from xdmsql.results.drawing import box_trees, plots
from xdmsql.results.drawing.markup import Child, figure, number, percent, shortened, tag
from xdmsql.results.drawing.scales import category, linear
from xdmsql.results.drawing.shared_charts import MOST_BARS, histogram, scores, tally
from xdmsql.results.presentation import Presentation, Subject

MOST_BRANCHES = 30
MOST_UNITS = 40

_NEIGHBOURS = 3
_LINE = 20  # pixels, as in the style sheet


class _Node(NamedTuple):
    id: int
    parent: int | None
    height: float
    size: int
    cluster: int | None
    unit: str | None
    condition: str | None

    def words(self) -> str:
        cluster = f"cluster {self.cluster}: " if self.cluster else ""
        if self.unit is None:
            return cluster + counted(self.size, "unit")
        return cluster + self.unit + (f" and {self.size - 1:,} like it" if self.size > 1 else "")


def cluster_colour(cluster: int | None) -> str:
    return category(cluster - 1 if cluster else None)


def sizes(subject: Subject) -> XmlElement | None:
    names = ["cluster", "size", "paths"]
    if not subject.has(*names, table="summary") or not (rows := subject.first(names, MOST_BARS, table="summary")):
        return None
    marks = {row["cluster"]: row["paths"] or "" for row in rows}
    if subject.has("cluster", "description", table="segments"):
        described = subject.first(["cluster", "description"], MOST_BARS, table="segments")
        marks |= {row["cluster"]: row["description"] for row in described}
    bars = [
        plots.Bar(
            shortened(f"{row['cluster']}: {marks[row['cluster']]}", 100), row["size"], cluster_colour(row["cluster"])
        )
        for row in rows
    ]
    total = subject.count("summary")
    remark = f"The first {len(bars)} of {total:,} clusters." if total > len(bars) else ""
    return figure("Units of each cluster, and what marks it", plots.bars(bars), remark, wide=True)


def dendrogram(subject: Subject) -> XmlElement | None:
    if not subject.has(*_Node._fields, table="dendrogram"):
        return None
    children: dict[int | None, list[_Node]] = defaultdict(list)
    for row in subject.fetch(summaries.top_merges(subject.tables["dendrogram"], MOST_BRANCHES - 1)):
        node = _Node(*row)
        children[node.parent].append(node if subject.with_data else node._replace(unit=None))
    if not children[None] or not children[(root := children[None][0]).id]:
        return None
    for siblings in children.values():
        siblings.sort(key=lambda node: (-node.size, node.id))
    if children[root.id][0].condition:
        return figure("Concept tree", box_trees.tree("Concept tree", _concept(root, children)), wide=True)
    return _merges(root, children)


def similarity_map(subject: Subject) -> XmlElement | None:
    content = subject.tables[""]
    if not subject.has("a", "b", "similarity") or not (
        drawn := subject.fetch(summaries.drawn_units(content, MOST_UNITS))
    ):
        return None
    units, total = [unit for unit, _ in drawn], drawn[0][1]
    remark = "Similar units stand together. The stronger the colour, the more similar the pair."
    if total > MOST_UNITS:
        # Where only close pairs are listed, units that were drawn apart would leave the map empty.
        seeds = units[: MOST_UNITS // (_NEIGHBOURS + 1)]
        nearest = [unit for (unit,) in subject.fetch(summaries.nearest_units(content, seeds, _NEIGHBOURS))]
        units = list(dict.fromkeys([*seeds, *nearest, *units]))[:MOST_UNITS]
        remark += f" {MOST_UNITS} of {total:,} units: some drawn at random, and their nearest."
    known = {(unit, unit): 1.0 for unit in units}
    for a, b, similarity in subject.fetch(summaries.pairs_among(content, units)):
        known[a, b] = known[b, a] = min(max(similarity, 0), 1)
    units = _seriated(sorted(units), known)

    def cell(a: str, b: str) -> XmlElement:
        return plots.heat_cell(known[a, b], title=number(known[a, b])) if (a, b) in known else tag("td", "·")

    def label(place: int, unit: str) -> str:
        return f"{_ending(unit)} · {place}" if subject.with_data else str(place)

    rows = [(label(place, a), [cell(a, b) for b in units]) for place, a in enumerate(units, 1)]
    across = [str(place) if place % 5 == 1 or len(units) < 10 else "" for place in range(1, len(units) + 1)]
    if len(known) < len(units) ** 2:
        remark += " A dot is a pair that the result does not list."
    return figure("Similarity map", plots.heat_table("Similarity map", "", across, rows, "map"), remark, wide=True)


def _concept(node: _Node, children: Mapping[int | None, list[_Node]]) -> XmlElement:
    below = [_concept(child, children) for child in children[node.id] if node.cluster is None]
    box = [tag("b", node.condition or "all"), tag("small", node._replace(unit=None).words())]
    return box_trees.branch(box, below, cluster_colour(node.cluster) if node.cluster else None)


def _merges(root: _Node, children: Mapping[int | None, list[_Node]]) -> XmlElement:
    scale = linear(0, max(node.height for siblings in children.values() for node in siblings))
    leaves: list[_Node] = []
    lines: list[Child] = []

    def across(node: _Node) -> str:
        return percent(1 - scale.place(node.height if children[node.id] else 0))

    def stroke(node: _Node, *ends: object) -> None:
        lines.append(tag("g", plots.line(*ends), stroke=cluster_colour(node.cluster)))

    def place(node: _Node) -> float:
        """Draw all below a node, and return the node's distance from the top."""
        if not children[node.id]:
            leaves.append(node)
            return (len(leaves) - 0.5) * _LINE
        places = [place(child) for child in children[node.id]]
        for child, down in zip(children[node.id], places, strict=True):
            stroke(child, across(node), down, across(child), down)
        stroke(node, across(node), places[0], across(node), places[-1])
        return round((places[0] + places[-1]) / 2, 1)

    place(root)
    bottom = len(leaves) * _LINE
    grid: list[Child] = []
    for tick in scale.ticks:
        at = percent(1 - scale.place(tick))
        grid += plots.line(at, 0, at, bottom), tag("text", number(tick), x=at, y=bottom + 15, text_anchor="middle")
    drawing = tag("svg", tag("g", grid, class_="grid"), lines, height=bottom + _LINE, aria_hidden="true")
    labels = tag("ol", (tag("li", leaf.words(), title=leaf.words()) for leaf in leaves))
    remark = "Branches join at their distance."
    if any(leaf.height > 0 for leaf in leaves):
        remark += f" Only the last {counted(len(leaves) - 1, 'merge')} of {counted(root.size, 'unit')}."
    return figure("Dendrogram", tag("div", drawing, labels, class_="dendrogram"), remark, wide=True)


def _seriated(units: Sequence[str], similarities: Mapping[tuple[str, str], float]) -> list[str]:
    """Order units so that similar ones stand together."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    distances = [1 - similarities.get((a, b), 0) for place, a in enumerate(units) for b in units[place + 1 :]]
    return [units[place] for place in leaves_list(linkage(distances, "average"))] if distances else list(units)


def _ending(unit: str) -> str:
    """Shorten a unit's name at its start, since paths of files differ at their ends."""
    return shortened(unit[::-1], 28)[::-1]


SIMILARITIES = Presentation([similarity_map, histogram("Similarity", "similarity", "pairs")])
CLUSTERS = Presentation(
    [scores("scores"), sizes, dendrogram],
    summary_tables=("segments", "summary", "profile", "paths", "scores"),
    identifying_columns=("representative",),
    internal_tables=("dendrogram", "exemplars", "scales"),
)
CLUSTER_ASSIGNMENTS = Presentation(
    [
        tally("Units of each cluster", "cluster", colour=cluster_colour),
        histogram("Similarity to the cluster", "similarity", "units"),
    ]
)
