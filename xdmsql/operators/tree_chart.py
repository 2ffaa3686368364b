"""A decision tree as boxes, of which the largest are in sight and the others unfold."""

from heapq import heappop, heappush
from itertools import count
from typing import Any

from xdmsql.language.statement import XmlElement
from xdmsql.mining.class_spellings import shown_order
from xdmsql.mining.trees.decision_tree import Fork, Leaf, Statistics, added
from xdmsql.operators.tree_models import TreeModel
from xdmsql.results.drawing import box_trees
from xdmsql.results.drawing.markup import Child, number, percent, shortened, tag
from xdmsql.results.drawing.scales import category
from xdmsql.results.wording import Noun, per_cent

Node = Fork[Any] | Leaf

_IN_SIGHT = (15, 5)  # the most splits, and levels of them
_UNFOLDED = (3, 2)  # the same, for each branch that is opened
_ON_THE_PAGE = (1000, 60)
_MOST_SHARES = 3


class TreeChart:
    def __init__(self, model: TreeModel[Any], noun: Noun) -> None:
        self._model, self._target, self._noun = model, model.tree.target, noun
        self._below: dict[int, tuple[Statistics, int]] = {}  # by the node's identity: its statistics and its leaves
        self._splits = self._total(model.tree.root)[1] - 1
        self._on_the_page = self._largest_forks(model.tree.root, *_ON_THE_PAGE)

    def drawn(self) -> XmlElement:
        root = self._model.tree.root
        return box_trees.tree("Decision tree", self._branch(root, "all", self._largest_forks(root, *_IN_SIGHT)))

    def remark(self) -> str:
        text = f"Each box has the {self._noun.many} that meet its condition and those before it. "
        text += "A coloured box is a leaf, where a prediction is made."
        if len(self._on_the_page) < self._splits:
            text += f" The page has the {len(self._on_the_page):,} largest of {self._splits:,} splits."
        return text

    def _branch(self, node: Node, condition: str, in_sight: set[int]) -> XmlElement:
        statistics, leaves = self._below[id(node)]
        box: list[Child] = [tag("b", shortened(condition, 200)), self._numbers(statistics, is_leaf=leaves == 1)]
        if isinstance(node, Leaf):
            classes, outcome = self._target.classes, node.prediction
            words = shortened(outcome, 80) if isinstance(outcome, str) else number(outcome)
            colour = category(classes.index(str(outcome)) if classes else 0)
            return box_trees.branch([box, tag("strong", f"⇒ {words}")], colour=colour)
        if id(node) not in self._on_the_page:
            return box_trees.branch([box, tag("small", f"{leaves:,} leaves")])
        is_folded = id(node) not in in_sight
        in_sight = self._largest_forks(node, *_UNFOLDED) if is_folded else in_sight
        sides = ((True, node.yes), (False, node.no))
        children = [self._branch(child, self._model.words(node.test, holds), in_sight) for holds, child in sides]
        return box_trees.branch(box, children, folded_as=f"{leaves:,} leaves" if is_folded else None)

    def _numbers(self, statistics: Statistics, *, is_leaf: bool) -> Child:
        """Give a node's size, and its mean or its largest classes' shares."""
        target = self._target
        if not statistics or not (whole := target.count(statistics)):
            return None
        size = self._noun.counted(whole)
        if not target.classes:
            return tag("small", size, None if is_leaf else f", mean {number(float(target.best(statistics)))}")
        shares = {name: statistics[target.classes.index(name)] / whole for name in shown_order(target.classes)}
        parts = (
            tag("i", style=f"width:{percent(share)};background:{category(target.classes.index(name))}")
            for name, share in shares.items()
            if share > 0.005
        )
        largest = sorted(shares, key=lambda name: -shares[name])[:_MOST_SHARES]
        named = [name for name, share in shares.items() if share and name in largest]
        lines = (tag("small", f"{per_cent(shares[name])} {shortened(name, 30)}") for name in named)
        return [tag("span", parts, class_="shares"), tag("span", tag("small", size), lines, class_="numbers")]

    def _total(self, node: Node) -> tuple[Statistics, int]:
        if isinstance(node, Leaf):
            self._below[id(node)] = node.statistics, 1
        else:
            (yes, first), (no, second) = self._total(node.yes), self._total(node.no)
            self._below[id(node)] = added(yes, no) if yes and no else (), first + second
        return self._below[id(node)]

    def _largest_forks(self, root: Node, most: int, levels: int) -> set[int]:
        """Choose the forks with the most units, from the root down."""
        chosen: set[int] = set()
        arrival = count()
        waiting: list[tuple[float, int, int, Node]] = [(0, 1, next(arrival), root)]
        while waiting and len(chosen) < most:
            _, level, _, node = heappop(waiting)
            if isinstance(node, Fork) and level <= levels:
                chosen.add(id(node))
                for child in (node.yes, node.no):
                    statistics = self._below[id(child)][0]
                    size = self._target.count(statistics) if statistics else 0
                    heappush(waiting, (-size, level + 1, next(arrival), child))
        return chosen
