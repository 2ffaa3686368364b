"""The charts that any model gets: its tree or first rules, and the importance of its parameters."""

from collections.abc import Callable, Sequence
from heapq import heappop, heappush
from itertools import count
from typing import Any

from xdmsql.errors import counted
from xdmsql.language.statement import XmlElement
from xdmsql.mining.class_spellings import shown_order
from xdmsql.mining.trees.decision_tree import Fork, Leaf, Statistics, Target, added
from xdmsql.operators.models import Model, Rule, stored_model
from xdmsql.operators.tree_models import TreeModel, leaf_words
from xdmsql.results.drawing import box_trees, plots
from xdmsql.results.drawing.markup import Child, figure, percent, shortened, tag
from xdmsql.results.drawing.scales import category
from xdmsql.results.drawing.shared_charts import MOST_BARS
from xdmsql.results.presentation import Presentation, Subject

MOST_LEAVES = 16
MOST_LEVELS = 6
MOST_CLASSES = 20

Node = Fork[Any] | Leaf


def model_presentation(*charts: Callable[[Model], Child]) -> Presentation:
    """Present a kind of model by charts that are drawn from the model itself, which is read once."""

    def all_charts(subject: Subject) -> Child:
        _, model = stored_model(subject.runner, subject.item.name, subject.item.layout)
        return [chart(model) for chart in charts]

    return Presentation([all_charts], holds_records=False)


def decisions(model: Model) -> XmlElement | None:
    """Draw a model's tree, or the first rules of its list."""
    if isinstance(model, TreeModel):
        return _tree(model)
    rules, colours = list(model.rules()), _colours(model.classes)
    bars = [
        plots.Bar(
            f"{place}. {_condition(rule)} ⇒ {rule.prediction}",
            rule.count,
            colours.get(rule.prediction),
            "" if rule.confidence is None else f"({rule.confidence:.0%} right)",
        )
        for place, rule in enumerate(rules[:MOST_BARS], 1)
    ]
    remark = f"The first {len(bars)} of {len(rules):,} rules." if len(rules) > len(bars) else ""
    return figure("Training units of each rule", [_legend(colours), plots.bars(bars)], remark, wide=True)


def importance(model: Model) -> XmlElement | None:
    ranked = sorted(model.importance().items(), key=lambda pair: -pair[1])
    remark = f"The {MOST_BARS} highest of {len(ranked):,}." if len(ranked) > MOST_BARS else ""
    return figure("Importance", plots.bars([plots.Bar(*one) for one in ranked[:MOST_BARS]]), remark) if ranked else None


def _condition(rule: Rule) -> str:
    return "otherwise" if rule.condition == "true" else shortened(rule.condition, 110)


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
            return box_trees.branch(box, colour=colours.get(node.prediction, category(0)))
        facts = [counted(round(target.count(statistics)), "unit")] if statistics else []
        if id(node) not in opened:
            return box_trees.branch([box, tag("small", ", ".join([*facts, f"{hidden:,} leaves"]))])
        children = [
            drawn(child, model.words(node.test, holds)) for holds, child in ((True, node.yes), (False, node.no))
        ]
        return box_trees.branch([box, tag("small", facts)], children)

    remark = f"{len(opened)} of {leaves - 1:,} splits: the largest near the root. A grey box at an end stands for more."
    picture = [_legend(colours), box_trees.tree("Decision tree", drawn(model.tree.root, "all"))]
    is_whole = len(opened) >= leaves - 1
    return figure(f"Tree for {shortened(target.name, 80)}", picture, "" if is_whole else remark, wide=True)


def _opened(root: Node, sizes: dict[int, float]) -> set[int]:
    """Choose the forks whose branches are drawn: those with the most units, as far as there is room."""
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
    return plots.legend(shown) if 0 < len(shown) <= MOST_CLASSES else None


ANY_MODEL = model_presentation(decisions, importance)
