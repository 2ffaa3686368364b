"""What the classifiers of trees share: their classes, their default, and the frame of their XML."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import Any, ClassVar, TypeVar

from lxml import etree

from xdmsql.compile.subtrees import tree_decisions
from xdmsql.errors import InputError, counted, listed, located
from xdmsql.language.statement import XmlElement, attributes_of, elements_in, tag_of
from xdmsql.language.values import COUNT, NUMBER, ValueType
from xdmsql.operators.models import Data, Model, Prediction, Rule, Scores
from xdmsql.operators.protocol import Context
from xdmsql.operators.subtrees.training_set import MAX_CLASSES, Classes
from xdmsql.operators.units.forest import Forest, read_forest
from xdmsql.postgres.runner import Runner
from xdmsql.schema.stand_ins import restorable, restored
from xdmsql.steps import Relation, Step

ROOT = "STRUCTURAL-MODEL"
N = TypeVar("N", int, float)


class TreeModel(Model):
    """A classifier of trees, whose last rule gives the default class."""

    method: ClassVar[str]

    def __init__(self, known: Classes, default: int, left: Sequence[int]) -> None:
        """`left` counts, by class, the training trees that were left to the `default` class."""
        self.known, self.classes, self.default, self.left = known, known.names, default, left

    @abstractmethod
    def own_rules(self) -> Iterable[Rule]:
        """List all rules but the default."""

    @abstractmethod
    def summary(self) -> str:
        """Say in a sentence how the model decides."""

    @abstractmethod
    def rule_count(self) -> int: ...

    @abstractmethod
    def fill(self, root: XmlElement) -> None:
        """Add the method's own settings and rules to the model's XML."""

    @abstractmethod
    def decisions(self, runner: Runner, forest: Forest, trees: Relation) -> Step:
        """Make the step that decides the classes of trees, in the form that `compile.subtrees.tree_decisions` gives."""

    def rules(self) -> Iterator[Rule]:
        yield from self.own_rules()
        yield Rule("otherwise", self.classes[self.default], self.left[self.default], self._shares()[self.default])

    def text(self) -> str:
        lines = [self.summary()]
        for number, rule in enumerate(self.rules(), 1):
            confidence = "" if rule.confidence is None else f", confidence {rule.confidence:.3g}"
            lines.append(
                f"{number}. {rule.condition} => {rule.prediction} ({counted(int(rule.count or 0), 'tree')}{confidence})"
            )
        return "\n".join(lines) + "\n"

    def explain(self, prediction: Prediction) -> Sequence[str]:
        if prediction.rule > self.rule_count():
            return ["no rule decides, which leaves the default class"]
        return self.reasons(list(self.own_rules())[prediction.rule - 1], prediction)

    def reasons(self, rule: Rule, prediction: Prediction) -> Sequence[str]:
        return [rule.condition]

    def xml(self) -> XmlElement:
        root = etree.Element(ROOT, method=self.method)
        for name, size, weight in zip(self.classes, self.known.sizes, self.known.weights, strict=True):
            etree.SubElement(root, "CLASS", name=restorable(name), count=str(size), weight=f"{float(weight):.15g}")
        self.fill(root)
        etree.SubElement(
            root, "DEFAULT", {"class": restorable(self.classes[self.default]), "counts": spaced(self.left)}
        )
        return root

    def class_weights(self, counts: Mapping[str, int]) -> Mapping[str, float] | None:
        """Weigh each class as in training. A class that was not seen there weighs its share of these units."""
        total, weights = sum(counts.values()), dict(zip(self.classes, self.known.weights, strict=True))
        if not (present := sum(weights.get(name, 0) for name in counts)):
            return None
        share = Fraction(sum(count for name, count in counts.items() if name in weights), total)
        return {
            name: float(weights[name] / present * share) if name in weights else count / total
            for name, count in counts.items()
        }

    @contextmanager
    def scores(self, data: Data, context: Context) -> Iterator[Scores]:
        if not data.statement.find("TREE-UNIT"):
            raise InputError("This model classifies trees, so it takes a TREE-UNIT.")
        forest = read_forest(data.statement, context, labelled=data.labelled, fold=data.fold, carried=data.carried)
        yield self.scores_of(context.runner, forest, forest.trees)

    def scores_of(self, runner: Runner, forest: Forest, trees: Relation) -> Scores:
        decided = runner.run(self.decisions(runner, forest, trees))
        last = self.rule_count() + 1
        query = tree_decisions.scores(trees, decided, self.classes, self.default, last, self._shares(), forest.carried)
        return Scores(query, forest.unit_type, forest.carried)

    def _shares(self) -> list[float]:
        counts = self.left if any(self.left) else self.known.sizes
        return [count / sum(counts) for count in counts]


class ModelXml:
    """Reads and checks a model's XML, which may have been written by hand."""

    def __init__(self, root: XmlElement, settings: Sequence[str], child: str) -> None:
        self.settings = attributes_of(root, ["method", *settings], None)
        self._children: dict[str, list[XmlElement]] = {"CLASS": [], child: [], "DEFAULT": []}
        for element in elements_in(root, None):
            if tag_of(element) not in self._children:
                raise InputError(f"{ROOT} has no element {tag_of(element)}. It takes {listed(self._children)}.")
            self._children[tag_of(element)].append(element)
        self.classes = self._classes()
        defaults = self.all("DEFAULT", ["class"], ["counts"])
        if len(defaults) != 1:
            raise InputError(f'{ROOT} needs one <DEFAULT class="…"/>.')
        self.default = self.class_number(defaults[0]["class"])
        self.left = self.by_class(defaults[0].get("counts", spaced(self.classes.sizes)), int)

    def all(self, tag: str, required: Sequence[str], optional: Sequence[str] = ()) -> list[dict[str, str]]:
        found = [attributes_of(element, [*required, *optional], None) for element in self._children[tag]]
        if missing := [name for name in required if not all(name in one for one in found)]:
            raise InputError(f"Each {tag} needs {listed(missing)}.")
        return found

    def setting(self, name: str, type: ValueType, default: object) -> Any:
        return parsed(name, self.settings[name], type) if name in self.settings else default

    def class_number(self, name: str) -> int:
        if restored(name) not in self.classes.names:
            raise InputError(f"There is no CLASS {name}, only {listed(self.classes.names)}.")
        return self.classes.names.index(restored(name))

    def by_class(self, text: str, number: Callable[[str], N]) -> list[N]:
        try:
            numbers = list(map(number, text.split()))
        except ValueError:
            numbers = []
        if len(numbers) != len(self.classes.names) or not all(0 <= one < 2**31 for one in numbers):
            raise InputError(f"{text[:200]!r} must be one number for each CLASS, and none negative.")
        return numbers

    def rule_counts(self, text: str) -> list[int]:
        if not any(counts := self.by_class(text, int)):
            raise InputError("A rule's counts cannot all be 0.")
        return counts

    def _classes(self) -> Classes:
        given = self.all("CLASS", ["name", "count"], ["weight"])
        names = [restored(one["name"]) for one in given]
        if not 2 <= len(set(names)) == len(names) <= MAX_CLASSES:
            raise InputError(f"{ROOT} needs 2 to {MAX_CLASSES} CLASS elements, each with a name of its own.")
        weights = [parsed("weight", one.get("weight", one["count"]), NUMBER) for one in given]
        if min(weights) < 0:
            raise InputError("No class may weigh less than 0.")
        return Classes(names, [parsed("count", one["count"], COUNT) for one in given], weights)


def parsed(name: str, text: str, type: ValueType) -> Any:
    with located(None, f'{name}="{text[:200]}"'):
        return type.parse(text)


def spaced(numbers: Iterable[object]) -> str:
    return " ".join(map(str, numbers))
