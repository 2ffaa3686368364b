"""Relational rules as a model. The first rule that holds for an individual decides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lxml import etree

from xdmsql.compile.relational.atomsets import Atomset, independent_parts
from xdmsql.compile.relational.learning import decisions as deciding
from xdmsql.compile.relational.learning.aggregates import Aggregate, Question
from xdmsql.errors import InputError
from xdmsql.language.statement import XmlElement, elements_in, tag_of
from xdmsql.mining.trees.decision_tree import Leaf, Target
from xdmsql.mining.trees.tree_xml import read_leaf, read_target, write_leaf, write_target
from xdmsql.operators.models import Rule
from xdmsql.operators.relational.learning.task import Task
from xdmsql.operators.relational.models.relational_model import RelationalModel
from xdmsql.operators.relational.models.signature import Signature, text_of
from xdmsql.operators.tree_models import leaf_rule, leaf_words
from xdmsql.schema.stand_ins import restorable
from xdmsql.steps import Sql, all_of

KIND = "RELATIONAL-RULES"


@dataclass(frozen=True)
class Decision:
    body: Atomset  # empty for the default
    counts: Sequence[int]  # of the training individuals that it decides, by class
    prediction: str | None = None  # the commonest class, unless given


class DecisionList(RelationalModel):
    def __init__(self, signature: Signature, target: Target, decisions: Sequence[tuple[Question, Leaf]]) -> None:
        self.signature, self.target, self.classes = signature, target, target.classes
        self.decisions, self.timeline = decisions, signature.perspective.timeline

    @classmethod
    def learned(cls, task: Task, decisions: Sequence[Decision], definitions: str = "") -> "DecisionList":
        """Make the model of some decisions, the default last. Their bodies may use the Datalog `definitions`."""
        target = Target(task.name, task.classes)
        leaves = [
            (one.body, Leaf(one.prediction or target.best(tuple(one.counts)), tuple(one.counts))) for one in decisions
        ]
        return cls(task.signature((one.body for one in decisions), definitions), target, leaves)

    @classmethod
    def read(cls, root: XmlElement) -> "DecisionList":
        signature, target, decisions = Signature.from_xml(root), read_target(root, regression=False), []
        for rule in (child for child in elements_in(root, None) if tag_of(child) not in ("SCHEMA", "CLASS-PARAM")):
            parts = elements_in(rule, None)
            if [tag_of(rule), *map(tag_of, parts)] != ["RULE", "CONDITION", "CLASS"]:
                raise InputError("Beside its SCHEMA, the model holds RULEs, each with one CONDITION and one CLASS.")
            decisions.append((signature.read(text_of(parts[0])), read_leaf(target, parts[1])))
        if not decisions or decisions[-1][0]:
            raise InputError("The last RULE is the default, so its CONDITION must be true.")
        return cls(signature, target, decisions)

    def xml(self) -> XmlElement:
        root = etree.Element("CLASSIFICATION-RULES", Kind=KIND)
        root.append(self.signature.xml())
        write_target(self.target, root)
        for body, leaf in self.decisions:
            rule = etree.SubElement(root, "RULE")
            etree.SubElement(rule, "CONDITION").text = restorable(self.signature.text(body))
            write_leaf(self.target, leaf, rule)
        return root

    def rules(self) -> list[Rule]:
        return [leaf_rule(self.target, self._words(body), leaf) for body, leaf in self.decisions]

    def text(self) -> str:
        lines = [
            f"{number}. {self._words(body)}: {leaf_words(self.target, leaf)}"
            for number, (body, leaf) in enumerate(self.decisions, 1)
        ]
        learned = ["", "Where:", self.signature.definitions] if self.signature.definitions else []
        return "\n".join([f"Predicts {self.target.name}. The first rule that holds decides.", "", *lines, *learned])

    def questions(self) -> list[Question]:
        return list(dict.fromkeys(part for parts, _ in self.decision_list() for part in parts))

    def rule_number(self, holds: Callable[[Question], Sql]) -> Sql:
        return deciding.first_that_holds([all_of(map(holds, parts)) for parts, _ in self.decision_list()[:-1]])

    def decision_list(self) -> list[tuple[list[Question], Leaf]]:
        key = range(len(self.signature.key.columns))
        return [
            ([body] if isinstance(body, Aggregate) else list(map(tuple, independent_parts(body, key))), leaf)
            for body, leaf in self.decisions
        ]

    def _words(self, body: Question) -> str:
        return self.signature.speech.words(body) if body else "otherwise"
