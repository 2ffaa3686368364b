"""The settings by which a tree is grown."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from xdmsql.errors import InputError, Place, did_you_mean, listed
from xdmsql.mining.time_budget import TimeBudget
from xdmsql.mining.trees.decision_tree import Statistics, Target


@dataclass(frozen=True)
class Settings:
    criterion: str  # for classes; regression always goes by variance
    max_depth: int
    min_leaf: int
    prune: bool
    balance: bool = False
    weights: Mapping[str, float] = field(default_factory=dict)
    place: Place | None = None
    budget: TimeBudget = field(default_factory=TimeBudget, compare=False)

    def check_classes(self, classes: tuple[str, ...]) -> None:
        """Refuse a weight for a class that no unit has. Give the classes of all the data, as a fold may lack one."""
        if (name := min(self.weights.keys() - set(classes), default=None)) is not None:
            raise InputError(
                f"No unit has the weighted class {name}. There are {listed(classes)}.{did_you_mean(name, classes)}",
                self.place,
            )

    def criterion_for(self, target: Target) -> str:
        return self.criterion if target.classes else "VARIANCE"

    @property
    def for_growing(self) -> "Settings":
        """The settings that tests are chosen by. A pruned tree's weights act on its leaves alone."""
        return replace(self, balance=False, weights={}) if self.prune else self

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
