"""A first-order tree as a model. Each test holds all the atoms above it that it shares variables with."""

from collections.abc import Callable, Sequence

from xdmsql.compile.relational.atomsets import Atom
from xdmsql.compile.relational.learning.aggregates import Aggregate, Question
from xdmsql.language.statement import XmlElement
from xdmsql.mining.trees.decision_tree import Leaf, Path, Tree
from xdmsql.mining.trees.tree_xml import read_tree, tree_xml
from xdmsql.operators.relational.logic.subsumption import folds_into, unchanged
from xdmsql.operators.relational.models.relational_model import RelationalModel
from xdmsql.operators.relational.models.signature import Signature, text_of
from xdmsql.operators.tree_models import TreeModel
from xdmsql.schema.stand_ins import restorable
from xdmsql.steps import Sql

KIND, REGRESSION_KIND = "RELATIONAL-TREE", "RELATIONAL-REGRESSION-TREE"


class LogicalTree(TreeModel[Question], RelationalModel):
    def __init__(self, signature: Signature, tree: Tree[Question]) -> None:
        super().__init__(tree)
        self.signature, self.target = signature, tree.target
        self.timeline = signature.perspective.timeline

    @classmethod
    def read(cls, root: XmlElement) -> "LogicalTree":
        signature = Signature.from_xml(root)
        return cls(signature, read_tree(root, lambda condition: signature.read(text_of(condition)), ["SCHEMA"]))

    def xml(self) -> XmlElement:
        def write(test: Question, condition: XmlElement) -> None:
            condition.text = restorable(self.signature.text(test))

        root = tree_xml(self.tree, write)
        root.set("Kind", KIND if self.classes else REGRESSION_KIND)
        root.insert(0, self.signature.xml())
        return root

    def words(self, test: Question, holds: bool) -> str:
        return self.signature.speech.words(test) if holds else self.signature.speech.denial(test)

    def subjects(self, test: Question) -> Sequence[str]:
        subject = self.signature.speech.subject(test)
        return [f"{test.function}({subject})" if isinstance(test, Aggregate) else subject]

    def condition(self, path: Path[Question]) -> str:
        return "; ".join(self.words(*step) for step in self._without_implied(path)) or "true"

    def questions(self) -> list[Question]:
        return list(dict.fromkeys(self.tree.tests()))

    def rule_number(self, holds: Callable[[Question], Sql]) -> Sql:
        return self.leaf_number(holds)

    def decision_list(self) -> list[tuple[list[Question], Leaf]]:
        """List the leaves with their passed tests. Whoever passes a failed test is taken by an earlier leaf."""
        return [
            ([test for test, holds in self._without_implied(path) if holds and test], leaf)
            for path, leaf in self.tree.leaves()
        ]

    def _without_implied(self, path: Path[Question]) -> Path[Question]:
        """Drop from a path the passed tests that a later passed test repeats."""
        key = unchanged((), len(self.signature.key.columns))

        def implies(specific: Question, general: Question) -> bool:
            atoms = [[literal for literal in side if isinstance(literal, Atom)] for side in (general, specific)]
            is_plain = len(atoms[0]) == len(general) and not isinstance(specific, Aggregate)
            return is_plain and folds_into(atoms[0], atoms[1], key)

        return tuple(
            (test, holds)
            for at, (test, holds) in enumerate(path)
            if not (holds and any(passed and implies(later, test) for later, passed in path[at + 1 :]))
        )
