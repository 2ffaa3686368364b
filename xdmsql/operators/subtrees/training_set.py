"""The trees that a classifier learns from: their classes, and each class's support and cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from xdmsql.compile.measures import support_count
from xdmsql.compile.subtrees import tree_decisions
from xdmsql.errors import InputError, LimitError, did_you_mean, listed
from xdmsql.language.statement import Clause
from xdmsql.operators.measures import min_count
from xdmsql.operators.protocol import Context
from xdmsql.operators.subtrees.options import MineDocumentClassifier
from xdmsql.operators.units.forest import Forest
from xdmsql.steps import Relation

MAX_CLASSES = 500
_DEFAULT_SUPPORT = Fraction(1, 100)


@dataclass(frozen=True)
class Classes:
    """The classes of a training set, in the order in which a model numbers them."""

    names: Sequence[str]
    sizes: Sequence[int]  # training trees
    weights: Sequence[Fraction]  # what each one's recall counts in the accuracy; they sum to 1

    def default(self, undecided: Sequence[int]) -> int:
        """Choose the class whose undecided trees cost most: on a tie the second of two, or the weightiest of more."""

        def cost(number: int) -> tuple[Fraction, Fraction | bool, int]:
            weight = self.weights[number]
            return weight * undecided[number] / self.sizes[number], len(self.names) > 2 and weight, number

        return max(range(len(self.names)), key=cost)


@dataclass(frozen=True)
class Training:
    """What each method of classifying trees learns from."""

    statement: Clause
    context: Context
    forest: Forest
    trees: Relation  # see `tree_decisions.training_trees`
    classes: Classes
    least: Sequence[int]  # each class's support, as a count

    @property
    def method(self) -> Clause:
        return method_of(self.statement)

    @property
    def has_support(self) -> bool:
        return any(clause.name == "SUPPORT" for clause in self.statement.walk())

    @property
    def strength(self) -> Clause | None:
        measures = self.statement.find("MEASURES")
        return measures.find("STRENGTH") if measures else None


def method_of(statement: Clause) -> Clause:
    return statement.find("METHOD") or Clause("METHOD", {"Name": "XRULES"}, (), statement.place)


def training_set(statement: Clause, context: Context, forest: Forest, chosen: Relation | None) -> Training:
    """Prepare to learn from the `chosen` trees that have a class, or from all that have one."""
    trees = context.runner.run(tree_decisions.training_trees(forest.trees, chosen).kept())
    sizes: dict[str, int] = dict(context.runner.fetch(tree_decisions.class_sizes(trees, MAX_CLASSES + 1)))
    place = statement.one("TREE-UNIT").place
    if len(sizes) > MAX_CLASSES:
        raise LimitError(f"The trees have over {MAX_CLASSES} classes. Check that CLASS-PARAM selects the class.", place)
    if len(sizes) < 2:
        found = (
            f"All trees have the class {listed(sizes)}" if sizes else "The training set is empty: no tree has a class"
        )
        raise InputError(f"{found}, and a classifier needs two or more. In a folder, each subfolder is a class.", place)
    measures, method = statement.find("MEASURES"), method_of(statement)
    # A fold may lack a class that the whole has.
    supports = _by_class(measures.all("SUPPORT") if measures else [], sizes, check=chosen is None)
    costs = _by_class(method.all("COST"), sizes, check=chosen is None)
    least = []
    for name, size in sizes.items():
        support = supports.get(name) or supports.get(None)
        least.append(min_count(support, size) if support else max(min(2, size), support_count(_DEFAULT_SUPPORT, size)))
    classes = Classes(list(sizes), list(sizes.values()), _weights(method, costs, sizes))
    return Training(statement, context, forest, trees, classes, least)


def _by_class(clauses: Sequence[Clause], sizes: dict[str, int], *, check: bool) -> dict[str | None, Clause]:
    found: dict[str | None, Clause] = {}
    for clause in clauses:
        name = clause["class"].strip() if "class" in clause.values else None
        if name in found:
            raise InputError(f"There is a {clause.name} for {name or 'all classes'} already. Remove one.", clause.place)
        if check and name is not None and name not in sizes:
            raise InputError(
                f"No tree has the class {name}, only {listed(sizes)}.{did_you_mean(name, sizes)}", clause.place
            )
        found[name] = clause
    return found


def _weights(method: Clause, costs: dict[str | None, Clause], sizes: dict[str, int]) -> list[Fraction]:
    cost = method.get("cost", "CUSTOM" if costs else MineDocumentClassifier.cost)
    if (cost == "CUSTOM") != bool(costs):
        raise InputError(
            "The cost CUSTOM, and no other, takes weights: COST elements, or --class-weight.", method.place
        )
    if cost == "CUSTOM":
        weights = [costs[name]["weight"] if name in costs else Fraction(1) for name in sizes]
    else:
        power = {"PROPORTIONAL": 1, "EQUAL": 0, "INVERSE": -1}[cost]
        weights = [Fraction(size) ** power for size in sizes.values()]
    if min(weights) < 0 or not any(weights):
        raise InputError("No class may weigh less than 0, and one must weigh more.", method.place)
    total = sum(weights)
    return [weight / total for weight in weights]
