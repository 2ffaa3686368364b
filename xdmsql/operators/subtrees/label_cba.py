"""CBA on trees, which XRules is measured against: a tree is only the set of its labels."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lxml import etree

from xdmsql.compile.subtrees import label_sets
from xdmsql.compile.units.tree_scans import Scan
from xdmsql.errors import InputError, counted
from xdmsql.language.statement import XmlElement
from xdmsql.mining import cba
from xdmsql.operators.models import Prediction, Rule
from xdmsql.operators.subtrees.structural_model import ModelXml, TreeModel, spaced
from xdmsql.operators.subtrees.subtree_patterns import Patterns
from xdmsql.operators.subtrees.training_set import Classes, Training
from xdmsql.operators.units.forest import Forest
from xdmsql.postgres.runner import Runner
from xdmsql.schema.stand_ins import restorable
from xdmsql.steps import Relation, Step

_MANY_LABELS = 20  # in a tree. Documents of one kind share dozens, and so all subsets of them.
_ABSENT = 0


class LabelRule(NamedTuple):
    labels: Sequence[str]
    favoured: int
    counts: Sequence[int]


class LabelRules(TreeModel):
    """A list of CBA's rules, of which the first whose labels a tree has gives its class."""

    method = "CBA"

    def __init__(self, known: Classes, rules: Sequence[LabelRule], default: int, left: Sequence[int]) -> None:
        super().__init__(known, default, left)
        self._rules = rules

    def rule_count(self) -> int:
        return len(self._rules)

    def own_rules(self) -> Iterator[Rule]:
        for labels, favoured, counts in self._rules:
            yield Rule(" and ".join(labels), self.classes[favoured], counts[favoured], counts[favoured] / sum(counts))

    def summary(self) -> str:
        return f"CBA, with {counted(len(self._rules), 'rule')}. The first whose labels a tree has gives its class."

    def reasons(self, rule: Rule, prediction: Prediction) -> Sequence[str]:
        return [f"it has {rule.condition}, and matches no earlier rule"]

    def fill(self, root: XmlElement) -> None:
        for labels, favoured, counts in self._rules:
            name = restorable(self.classes[favoured])
            etree.SubElement(root, "RULE", {"labels": ",".join(labels), "class": name, "counts": spaced(counts)})

    def decisions(self, runner: Runner, forest: Forest, trees: Relation) -> Step:
        wanted = sorted({label for rule in self._rules for label in rule.labels})
        ids = {name: id for id, name in runner.fetch(label_sets.labels_named(forest.labels, wanted))}
        return label_sets.first_decisions(
            trees,
            runner.run(label_sets.label_items(forest.scopes(Scan(trees)))),
            [[ids.get(label, _ABSENT) for label in rule.labels] for rule in self._rules],
            [rule.favoured for rule in self._rules],
            [[rule.counts[number] for rule in self._rules] for number in range(len(self.classes))],
        )


def learn_cba(training: Training) -> LabelRules:
    context, classes, card = training.context, training.classes, training.statement.find("CARD")
    confidence = training.strength["threshold"] if training.strength else cba.Settings.confidence
    if not 0 <= confidence <= 1:
        raise InputError(f"A confidence is between 0 and 1, and not {float(confidence):g}.")
    items = context.runner.run(label_sets.label_items(training.forest.scopes(Scan(training.trees))).kept())
    max_size = card["max"] if card else 2 if items.rows > _MANY_LABELS * training.trees.rows else 3
    if not card:
        context.note(f"A rule has at most {max_size} labels. For more, set --max-size.")
    least = dict(zip(classes.names, training.least, strict=True))
    settings = cba.Settings(confidence=confidence, max_size=max_size, class_counts=least)
    found = cba.learn_cba(context.runner, training.trees, items, settings, context.limit)
    used = sorted({item for rule in found.rules for item in rule.items})
    names = dict[int, str](context.runner.fetch(label_sets.label_names(training.forest.labels, used)))

    def as_rule(rule: cba.ClassRule) -> LabelRule:
        counts = [rule.class_counts.get(name, 0) for name in classes.names]
        return LabelRule([names[item] for item in rule.items], classes.names.index(rule.label), counts)

    _, default, left = as_rule(found.default)
    return LabelRules(classes, [as_rule(rule) for rule in found.rules], default, left)


def read_cba(root: XmlElement) -> LabelRules:
    xml, patterns = ModelXml(root, [], "RULE"), Patterns()
    rules = []
    for rule in xml.all("RULE", ["labels", "class", "counts"]):
        labels = patterns.parse(f"labels({rule['labels']})").labels()[1:]
        rules.append(LabelRule(labels, xml.class_number(rule["class"]), xml.rule_counts(rule["counts"])))
    return LabelRules(xml.classes, rules, xml.default, xml.left)
