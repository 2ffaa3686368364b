"""Pictures of models and of their scores."""

from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import count
from typing import Any

from xdmsql.compile import summaries
from xdmsql.errors import counted
from xdmsql.language.statement import XmlElement
from xdmsql.mining.class_spellings import shown_order
from xdmsql.mining.trees.decision_tree import Fork, Leaf, Statistics, Target, added
from xdmsql.operators.models import Rule
from xdmsql.operators.tree_models import TreeModel, leaf_words
from xdmsql.output.report import charts, trees
from xdmsql.output.report.counts import MOST_BARS, histogram, tally
from xdmsql.output.report.markup import Child, figure, number, percent, shortened, tag
from xdmsql.output.report.scales import category
from xdmsql.output.report.subject import Picture, Subject

MOST_LEAVES = 16
MOST_LEVELS = 6
MOST_CLASSES = 20

Node = Fork[Any] | Leaf


def decisions(subject: Subject) -> XmlElement | None:
    """A tree drawn, or a list's first rules."""
    model = subject.model
    if isinstance(model, TreeModel):
        return _tree(model)
    rules, colours = list(model.rules()), _colours(model.classes)
    bars = [
        charts.Bar(
            f"{place}. {_condition(rule)} ⇒ {rule.prediction}",
            rule.count,
            colours.get(rule.prediction),
            "" if rule.confidence is None else f"({rule.confidence:.0%} right)",
        )
        for place, rule in enumerate(rules[:MOST_BARS], 1)
    ]
    remark = f"The first {len(bars)} of {len(rules):,} rules." * (len(rules) > len(bars))
    return figure("Training units of each rule", [_legend(colours), charts.bars(bars)], remark, wide=True)


def _condition(rule: Rule) -> str:
    return "otherwise" if rule.condition == "true" else shortened(rule.condition, 110)


def subtree_rules(subject: Subject) -> XmlElement | None:
    if getattr(subject.model, "method", None) != "XRULES":
        return decisions(subject)
    *rules, _ = subject.model.rules()
    drawn = trees.gallery(
        [
            (rule.condition, f"{place}: class {rule.prediction}, confidence {number(rule.confidence)}")
            for place, rule in enumerate(rules[: trees.MOST_PATTERNS], 1)
        ]
    )
    remark = f"The first {trees.MOST_PATTERNS} of {len(rules):,} rules." * (len(rules) > trees.MOST_PATTERNS)
    return decisions(subject) if drawn is None else figure("Subtrees that decide", drawn, remark, wide=True)


def importance(subject: Subject) -> XmlElement | None:
    ranked = sorted(subject.model.importance().items(), key=lambda pair: -pair[1])
    remark = f"The {MOST_BARS} highest of {len(ranked):,}." * (len(ranked) > MOST_BARS)
    return (
        figure("Importance", charts.bars([charts.Bar(*one) for one in ranked[:MOST_BARS]]), remark) if ranked else None
    )


def predicted_classes(subject: Subject) -> XmlElement | None:
    return tally("Units of each class", "class")(subject) if "class" in subject.own_columns() else None


def predicted_numbers(subject: Subject) -> XmlElement | None:
    name = "confidence" if "class" in subject.own_columns() else "value"
    return histogram(name.capitalize(), name, "units")(subject)


def scores(table: str) -> Picture:
    """The overall ones, which come first."""

    def picture(subject: Subject) -> XmlElement | None:
        names = ["metric", "value", *["class"] * subject.has("class", table=table)]
        if not subject.has(*names, table=table):
            return None
        rows = subject.first(names, MOST_BARS, table=table)
        overall = [(str(row["metric"]), row["value"]) for row in rows if row.get("class") is None]
        return figure("Scores", charts.tiles(overall), wide=True) if overall else None

    return picture


def confusion(subject: Subject) -> XmlElement | None:
    if not subject.has("actual", "predicted", "count", table="confusion"):
        return None
    if not (rows := subject.fetch(summaries.largest_confusion(subject.tables["confusion"], MOST_CLASSES))):
        return None
    cells = {(actual, predicted): (units or 0, whole or 1) for actual, predicted, units, whole, _ in rows}
    classes, total = list(shown_order(name for pair in cells for name in pair)), rows[0][-1]

    def cell(actual: str, predicted: str) -> XmlElement:
        units, whole = cells.get((actual, predicted), (0, 1))
        return charts.heat_cell(units / whole, f"{units:,}", f"{units / whole:.1%}", wrong=actual != predicted)

    lines = [(shortened(actual, 40), [cell(actual, predicted) for predicted in classes]) for actual in classes]
    matrix = charts.heat_table("Confusion matrix", "true ↓ predicted →", (name for name, _ in lines), lines, "counts")
    remark = "The shade is the share of the true class."
    remark += f" The {len(classes)} commonest of {total:,} classes." * (total > len(classes))
    return figure("Confusion matrix", matrix, remark, wide=len(classes) > 5)


def _tree(model: TreeModel[Any]) -> XmlElement:
    target, colours = model.tree.target, _colours(model.classes)
    below: dict[int, tuple[Statistics, int]] = {}  # by the node's identity: its statistics and its leaves

    def total(node: Node) -> tuple[Statistics, int]:
        if isinstance(node, Leaf):
            below[id(node)] = node.statistics, 1
        else:
            (yes, first), (no, second) = total(node.yes), total(node.no)
            below[id(node)] = added(yes, no) if yes and no else (), first + second
        return below[id(node)]

    leaves = total(model.tree.root)[1]
    opened = _opened(model.tree.root, {key: target.count(sums) if sums else 0 for key, (sums, _) in below.items()})

    def drawn(node: Node, condition: str) -> XmlElement:
        statistics, hidden = below[id(node)]
        box: list[Child] = [tag("b", shortened(condition, 200)), _shares(target, statistics)]
        if isinstance(node, Leaf):
            box.append(tag("span", shortened(leaf_words(target, node), 120)))
            return trees.branch(box, colour=colours.get(node.prediction, category(0)))
        facts = [counted(round(target.count(statistics)), "unit")] if statistics else []
        if id(node) not in opened:
            return trees.branch([box, tag("small", ", ".join([*facts, f"{hidden:,} leaves"]))])
        children = [
            drawn(child, model.words(node.test, holds)) for holds, child in ((True, node.yes), (False, node.no))
        ]
        return trees.branch([box, tag("small", facts)], children)

    remark = f"{len(opened)} of {leaves - 1:,} splits: the largest near the root. A grey box at an end stands for more."
    picture = [_legend(colours), trees.tree("Decision tree", drawn(model.tree.root, "all"))]
    return figure(f"Tree for {shortened(target.name, 80)}", picture, remark * (len(opened) < leaves - 1), wide=True)


def _opened(root: Node, sizes: dict[int, float]) -> set[int]:
    """The forks whose branches are drawn: those with the most units, as far as there is room."""
    opened: set[int] = set()
    arrival = count()
    waiting: list[tuple[float, int, int, Node]] = [(0, 1, next(arrival), root)]
    while waiting and len(opened) + 1 < MOST_LEAVES:
        _, level, _, node = heappop(waiting)
        if isinstance(node, Fork) and level < MOST_LEVELS:
            opened.add(id(node))
            for child in (node.yes, node.no):
                heappush(waiting, (-sizes[id(child)], level + 1, next(arrival), child))
    return opened


def _shares(target: Target, statistics: Statistics) -> XmlElement | None:
    if not target.classes or not (whole := sum(statistics)):
        return None
    parts = (
        tag("i", style=f"width:{percent(statistics[place] / whole)};background:{category(place)}")
        for place in map(target.classes.index, shown_order(target.classes))
        if statistics[place] > whole / 200
    )
    return tag("span", parts, class_="shares")


def _colours(classes: Sequence[str]) -> dict[object, str]:
    return {name: category(classes.index(name)) for name in shown_order(classes)}


def _legend(colours: dict[object, str]) -> XmlElement | None:
    shown = [(str(name), colour) for name, colour in colours.items()]
    return charts.legend(shown) if 0 < len(shown) <= MOST_CLASSES else None
