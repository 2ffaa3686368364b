"""What a tree does as a model, whatever its tests are."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Generic

from xdmsql.compile.classification import tree_expressions as tree_sql
from xdmsql.errors import counted
from xdmsql.mining.trees.decision_tree import Fork, Leaf, Path, Statistics, T, Target, Tree, added
from xdmsql.operators.models import Model, Prediction, Rule
from xdmsql.steps import Sql, literal


class TreeModel(Model, Generic[T]):
    """A tree as a model. A subclass words its tests, and supplies `xml` and `scores`."""

    has_importance = True

    def __init__(self, tree: Tree[T]) -> None:
        self.tree = tree
        self.classes = tree.target.classes

    @abstractmethod
    def words(self, test: T, holds: bool) -> str:
        """Word a test, or its opposite."""

    @abstractmethod
    def subjects(self, test: T) -> Sequence[str]:
        """Name the parameters that share the credit for what a test gains."""

    def condition(self, path: Path[T]) -> str:
        """Word all that holds at a leaf."""
        return " and ".join(self.words(*step) for step in path) or "true"

    def rules(self) -> list[Rule]:
        return [leaf_rule(self.tree.target, self.condition(path), leaf) for path, leaf in self.tree.leaves()]

    def explain(self, prediction: Prediction) -> Sequence[str]:
        return [self.words(*step) for step in self.tree.leaves()[prediction.rule - 1][0]] or ["the model has no test"]

    def text(self) -> str:
        target = self.tree.target

        def lines(node: Fork[T], indent: str) -> Iterator[str]:
            for holds, child in ((True, node.yes), (False, node.no)):
                line = indent + self.words(node.test, holds)
                if isinstance(child, Leaf):
                    yield f"{line}: {leaf_words(target, child)}"
                else:
                    yield line
                    yield from lines(child, indent + "|   ")

        root = self.tree.root
        body = [f"always: {leaf_words(target, root)}"] if isinstance(root, Leaf) else lines(root, "")
        ranked = sorted(self.importance().items(), key=lambda pair: -pair[1])
        importance = ["", "Importance:", *(f"{share:7.1%}  {name}" for name, share in ranked)] if ranked else []
        return "\n".join([f"Predicts {target.name}.", "", *body, *importance])

    def importance(self) -> Mapping[str, float]:
        splits: list[tuple[T, Statistics, Statistics]] = []

        def joined(test: T, yes: Statistics, no: Statistics) -> Statistics:
            splits.append((test, yes, no))
            return added(yes, no) if yes and no else ()

        if not self.tree.folded(lambda _, leaf: leaf.statistics, joined) or not splits:
            return {}
        import numpy as np

        from xdmsql.mining.trees.impurity import gains

        tests, yes, no = zip(*splits, strict=True)
        sides = np.array([yes, no], float)
        if not self.classes:
            # Shares do not depend on the target's scale, and the squares of tiny values would be 0.
            sides[:, :, 1] = np.ldexp(sides[:, :, 1], -np.frexp(np.abs(sides[:, :, 1]).max())[1])
        gained = gains(self.tree.target, self.tree.criterion, sides[0], sides[1]).tolist()
        credit: dict[str, float] = defaultdict(float)
        for test, gain in zip(tests, gained, strict=True):
            for subject in (subjects := self.subjects(test)):
                credit[subject] += max(gain, 0) / len(subjects)
        total = sum(credit.values())
        return {name: round(gain / total, 12) for name, gain in credit.items()} if total else {}

    def leaf_number(self, holds: Callable[[T], Sql]) -> Sql:
        """Write the nested CASE that gives the column `rule`."""
        return self.tree.folded(lambda n, _: literal(n), lambda test, yes, no: tree_sql.fork(holds(test), yes, no))


def outcome_columns(target: Target, leaves: Sequence[Leaf], rule: Sql) -> Sql:
    """Write the columns of `Scores` that follow from the column `rule`."""
    shares = [target.probabilities(leaf) for leaf in leaves] if target.classes else []
    return tree_sql.outcome_columns(rule, target.classes, [leaf.prediction for leaf in leaves], shares)


def leaf_rule(target: Target, condition: str, leaf: Leaf) -> Rule:
    count = round(target.count(leaf.statistics)) if leaf.statistics else None
    return Rule(condition, leaf.prediction, count, None if count == 0 else target.confidence(leaf))


def leaf_words(target: Target, leaf: Leaf) -> str:
    rule = leaf_rule(target, "", leaf)
    outcome = rule.prediction if isinstance(rule.prediction, str) else f"{rule.prediction:.7g}"
    if rule.count is None:
        return outcome
    share = "" if rule.confidence is None else f", {rule.confidence:.0%}"
    return f"{outcome} ({counted(int(rule.count), 'unit')}{share})"
