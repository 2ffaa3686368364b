"""The settings by which a tree is grown."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from xdmsql.errors import InputError, Place, did_you_mean, listed
from xdmsql.language.grammar import Attribute, Element
from xdmsql.language.statement import Clause
from xdmsql.language.values import COUNT, COUNT_OR_N, NUMBER, TEXT, keyword
from xdmsql.mining.trees.criteria import CRITERION
from xdmsql.mining.trees.decision_tree import MAX_DEPTH, Statistics, Target

# For a METHOD element: its attributes, and its child.
TREE_SETTINGS = (
    Attribute("criterion", CRITERION),
    Attribute("max-depth", COUNT_OR_N),
    Attribute("min-leaf", COUNT),
    Attribute("prune", keyword("YES", "NO")),
    Attribute("balance", keyword("YES", "NO")),
)
CLASS_WEIGHT = Element(
    "CLASS-WEIGHT",
    'What each unit of a class counts for, in place of 1. With balance="YES", all classes first weigh the same.',
    (Attribute("class", TEXT, required=True), Attribute("weight", NUMBER, required=True)),
    optional=True,
    repeats=True,
)


@dataclass(frozen=True)
class Settings:
    criterion: str = "GINI"  # for classes; regression always goes by variance
    max_depth: int = 10
    min_leaf: int = 1
    prune: bool = True
    balance: bool = False
    weights: Mapping[str, float] = field(default_factory=dict)
    place: Place | None = None

    def given(self, method: Clause | None, *, regression: bool) -> "Settings":
        """These defaults, with what METHOD says in their place."""
        if method is None:
            return self
        weights = {one["class"].strip(): float(one["weight"]) for one in method.all("CLASS-WEIGHT")}
        depth = method.get("max-depth", self.max_depth) or MAX_DEPTH
        if depth > MAX_DEPTH:
            raise InputError(f"max-depth is at most {MAX_DEPTH}. Lower it, or write N.", method.place)
        if any(weight <= 0 for weight in weights.values()) or len(weights) < len(method.all("CLASS-WEIGHT")):
            raise InputError("Give each class at most one weight, and make it more than 0.", method.place)
        if (criterion := method.get("criterion")) and regression != (criterion == "VARIANCE"):
            what = "a regression tree, which goes by VARIANCE" if regression else "classes, but for a REGRESSION-TREE"
            raise InputError(f"The criterion {criterion} is not for {what}. Remove it.", method.place)
        balance = method.get("balance", "YES" if self.balance else "NO") == "YES"
        if regression and (weights or balance):
            raise InputError("A regression tree has no classes to weigh. Remove the weights.", method.place)
        prune = method.get("prune", "YES" if self.prune else "NO") == "YES"
        min_leaf = method.get("min-leaf", self.min_leaf)
        return Settings(criterion or self.criterion, depth, min_leaf, prune, balance, weights, method.place)

    def check_classes(self, classes: tuple[str, ...]) -> None:
        """Refuse a weight for a class that no unit has. Give the classes of all the data, as a fold may lack one."""
        if (name := min(self.weights.keys() - set(classes), default=None)) is not None:
            raise InputError(
                f"No unit has the weighted class {name}. There are {listed(classes)}.{did_you_mean(name, classes)}",
                self.place,
            )

    def criterion_for(self, target: Target) -> str:
        return self.criterion if target.classes else "VARIANCE"

    def weighing(self, target: Target, statistics: Statistics) -> Target:
        """Return the target with the weight of one unit of each class."""
        if not target.classes or not (self.weights or self.balance):
            return target
        even = sum(statistics) / len(statistics)
        weights = (
            self.weights.get(name, 1.0) * (even / count if self.balance and count else 1.0)
            for name, count in zip(target.classes, statistics, strict=True)
        )
        return replace(target, weights=tuple(weights))
