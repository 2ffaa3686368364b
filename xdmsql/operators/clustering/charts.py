"""How clusters and similarities are shown."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xdmsql.compile import summaries
from xdmsql.errors import counted
from xdmsql.language.statement import XmlElement
from xdmsql.operators.clustering import cluster_cards
from xdmsql.operators.clustering.cluster_cards import cluster_colour
from xdmsql.results.drawing import box_trees, plots
from xdmsql.results.drawing.markup import Child, figure, number, percent, shortened, tag
from xdmsql.results.drawing.scales import linear
from xdmsql.results.drawing.shared_charts import histogram, scores, tally
from xdmsql.results.presentation import Presentation, Subject
from xdmsql.results.wording import Noun

MOST_BRANCHES = 30
MOST_UNITS = 40

_NEIGHBOURS = 3
_LINE = 20  # pixels, as in the style sheet
_SCORE_MEANINGS = {
    "silhouette": "How far apart the clusters are. Above 0.5 they are clear, and below 0.25 they run together.",
    "purity": "The share of {units} that have their cluster's commonest class.",
    "ari": "How well clusters and classes agree. 0 is chance, and 1 is perfect.",
    "nmi": "How much the cluster tells of the class, from 0 to 1.",
}
_TERMS = {
    "membership": "How much it belongs to the cluster, from 0 to 1.",
    "similarity": "How like the cluster's typical member it is, from 0 to 1.",
    "silhouette": "How much nearer to the own cluster than to the next, from -1 to 1.",
    "inside": "The share of the cluster's {units} that have it.",
    "outside": "The share of all other {units} that have it.",
}


class _Node(NamedTuple):
    id: int
    parent: int | None
    height: float
    size: int
    cluster: int | None
    unit: str | None
    condition: str | None

    def words(self, noun: Noun) -> str:
        cluster = f"cluster {self.cluster}: " if self.cluster else ""
        if self.unit is None:
            return cluster + noun.counted(self.size)
        return cluster + self.unit + (f" and {self.size - 1:,} like it" if self.size > 1 else "")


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
        return figure("Concept tree", box_trees.tree("Concept tree", _concept(root, children, subject.noun)), wide=True)
    return _merges(root, children, subject.noun)


def similarity_map(subject: Subject) -> XmlElement | None:
    content = subject.tables[""]
    if not subject.has("a", "b", "similarity") or not (
        drawn := subject.fetch(summaries.drawn_units(content, MOST_UNITS))
    ):
        return None
    units, total = [unit for unit, _ in drawn], drawn[0][1]
    remark = f"Similar {subject.noun.many} stand together. The stronger the colour, the more similar the pair."
    if total > MOST_UNITS:
        # Where only close pairs are listed, units that were drawn apart would leave the map empty.
        seeds = units[: MOST_UNITS // (_NEIGHBOURS + 1)]
        nearest = [unit for (unit,) in subject.fetch(summaries.nearest_units(content, seeds, _NEIGHBOURS))]
        units = list(dict.fromkeys([*seeds, *nearest, *units]))[:MOST_UNITS]
        remark += f" {MOST_UNITS} of {subject.noun.counted(total)}: some drawn at random, and their nearest."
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


def _concept(node: _Node, children: Mapping[int | None, list[_Node]], noun: Noun) -> XmlElement:
    below = [_concept(child, children, noun) for child in children[node.id] if node.cluster is None]
    box = [tag("b", node.condition or "all"), tag("small", node._replace(unit=None).words(noun))]
    return box_trees.branch(box, below, cluster_colour(node.cluster) if node.cluster else None)


def _merges(root: _Node, children: Mapping[int | None, list[_Node]], noun: Noun) -> XmlElement:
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
    labels = tag("ol", (tag("li", leaf.words(noun), title=leaf.words(noun)) for leaf in leaves))
    remark = "Branches join at their distance."
    if any(leaf.height > 0 for leaf in leaves):
        remark += f" Only the last {counted(len(leaves) - 1, 'merge')} of {noun.counted(root.size)}."
    return figure("Dendrogram", tag("div", drawing, labels, class_="dendrogram"), remark, wide=True)


def _seriated(units: Sequence[str], similarities: Mapping[tuple[str, str], float]) -> list[str]:
    """Order units so that similar ones stand together."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    distances = [1 - similarities.get((a, b), 0) for place, a in enumerate(units) for b in units[place + 1 :]]
    return [units[place] for place in leaves_list(linkage(distances, "average"))] if distances else list(units)


def _ending(unit: str) -> str:
    """Shorten a unit's name at its start, since paths of files differ at their ends."""
    return shortened(unit[::-1], 28)[::-1]


def _pairs_headline(subject: Subject) -> str | None:
    if not subject.has("similarity"):
        return None
    count, low, high = subject.fetch(summaries.extents(subject.tables[""], ["similarity"]))[0]
    said = f"It compares {counted(count, 'pair')} of {subject.noun.many}."
    return f"{said} Their similarity runs from {number(low)} to {number(high)}, where 1 is alike." if count else None


def _assignments_headline(subject: Subject) -> str | None:
    if not subject.has("cluster") or not (rows := subject.fetch(summaries.tally(subject.tables[""], ["cluster"], 1))):
        return None
    cluster, count, _ = rows[0]
    place = f"cluster {cluster}" if cluster else "no cluster"
    return f"Of {subject.noun.counted(subject.count())}, the largest part, {count:,}, is in {place}."


SIMILARITIES = Presentation(
    [similarity_map, histogram("Similarity", "similarity", "pairs")],
    headline=_pairs_headline,
    terms={"similarity": "How alike the two are, from 0 to 1."},
)
CLUSTERS = Presentation(
    [cluster_cards.profiles, cluster_cards.outliers, scores("scores", _SCORE_MEANINGS), dendrogram],
    summary_tables=("summary", "segments", "profile", "paths", "scores"),
    identifying_columns=("representative",),
    internal_tables=("dendrogram", "exemplars", "scales"),
    headline=cluster_cards.headline,
    terms=_TERMS,
)
CLUSTER_ASSIGNMENTS = Presentation(
    [
        tally("{Units} of each cluster", "cluster", colour=cluster_colour),
        histogram("Similarity to the cluster", "similarity", "{units}"),
    ],
    headline=_assignments_headline,
    terms=_TERMS,
)
