"""XRules (Zaki and Aggarwal) learns the subtrees that are frequent in a class, as rules that vote.

The vote itself is counted in `compile.subtrees.xrules_vote`.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from lxml import etree

from xdmsql.compile.subtrees import xrules_vote
from xdmsql.compile.subtrees.scope_lists import Minima
from xdmsql.errors import InputError, counted
from xdmsql.language.statement import XmlElement
from xdmsql.language.values import COUNT, NUMBER
from xdmsql.operators.models import Prediction, Rule
from xdmsql.operators.subtrees.options import STRENGTH, SUBTREE_KIND, MineDocumentClassifier
from xdmsql.operators.subtrees.scope_list_tables import TreeReader, matched
from xdmsql.operators.subtrees.structural_model import ModelXml, TreeModel, spaced
from xdmsql.operators.subtrees.subtree_patterns import Pattern, Patterns
from xdmsql.operators.subtrees.training_set import Classes, Training
from xdmsql.operators.subtrees.tree_miner import SubtreeSearch, bounds_of
from xdmsql.operators.units.forest import Forest
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation, Step

_CERTAIN_LIKELIHOOD = 1000  # of a subtree that no other class has
_ENOUGH_CANDIDATES = 50_000

Ratio = tuple[int, int]


class SubtreeRule(NamedTuple):
    pattern: Pattern
    counts: Sequence[int]
    strengths: Sequence[Ratio]
    favoured: int


@dataclass(frozen=True)
class Vote:
    """The settings by which rules get their strengths, and by which those that match a tree are combined."""

    classes: Classes
    strength: str
    given_threshold: Fraction | None
    best: int | None  # how many of the first matching rules count, if not all
    induced: bool

    def __post_init__(self) -> None:
        highest = math.inf if self.strength == "LIKELIHOOD" else 1
        if not self.neutral <= self.threshold < highest:
            raise InputError(
                f"A rule's {self.measure} must exceed the threshold, which must be at least {float(self.neutral):.3g}, "
                f"that of chance{'' if highest > 1 else ', and below 1'}. It is {float(self.threshold):g}."
            )

    @property
    def measure(self) -> str:
        return self.strength.lower().replace("-", " ").replace("likelihood", "likelihood ratio")

    @property
    def neutral(self) -> Fraction:
        """The strength of a rule that is no better than chance."""
        return Fraction(1, 1 if self.strength == "LIKELIHOOD" else len(self.classes.names))

    @property
    def threshold(self) -> Fraction:
        return self.neutral if self.given_threshold is None else self.given_threshold

    def rules(self, found: Sequence[tuple[Pattern, Sequence[int]]]) -> list[SubtreeRule]:
        """Make a rule of each pattern and its counts by class, with its strength for each class."""
        sizes, known = self.classes.sizes, dict[tuple[int, ...], tuple[list[Ratio], int]]()
        total, multiple = sum(sizes), math.lcm(*sizes)
        for counts in {tuple(counts) for _, counts in found}:
            pairs = list(zip(counts, sizes, strict=True))
            if self.strength == "LIKELIHOOD":
                held = sum(counts)
                ratios = [(count * (total - size), (held - count) * size) for count, size in pairs]
                ratios = [ratio if ratio[1] else (_CERTAIN_LIKELIHOOD, 1) for ratio in ratios]
            else:
                parts = (
                    counts if self.strength == "CONFIDENCE" else [count * (multiple // size) for count, size in pairs]
                )
                whole = sum(parts)
                ratios = [(part, whole) for part in parts]
            values = [above / below for above, below in ratios]
            known[counts] = ratios, values.index(max(values))
        return [SubtreeRule(pattern, counts, *known[tuple(counts)]) for pattern, counts in found]


class XRules(TreeModel):
    method = "XRULES"

    def __init__(self, vote: Vote, rules: Sequence[SubtreeRule], default: int, left: Sequence[int]) -> None:
        super().__init__(vote.classes, default, left)
        self._vote, self._rules = vote, rules

    def rule_count(self) -> int:
        return len(self._rules)

    def own_rules(self) -> Iterator[Rule]:
        for pattern, counts, _, favoured in self._rules:
            yield Rule(pattern.text, self.classes[favoured], counts[favoured], counts[favoured] / sum(counts))

    def summary(self) -> str:
        kind = "induced" if self._vote.induced else "embedded"
        return f"XRules, on {counted(len(self._rules), kind + ' subtree')}. A tree's class comes from {self._how()}."

    def reasons(self, rule: Rule, prediction: Prediction) -> Sequence[str]:
        _, _, strengths, favoured = self._rules[prediction.rule - 1]
        above, below = strengths[favoured]
        return [
            f"it holds {rule.condition}, with {self._vote.measure} {above / below:.3g} for {rule.prediction}",
            f"{self._how()} gives {prediction.outcome} a share of {prediction.confidence:.3g}",
        ]

    def fill(self, root: XmlElement) -> None:
        vote = self._vote
        root.set("subtrees", "INDUCED" if vote.induced else "EMBEDDED")
        root.set("strength", vote.strength)
        if vote.given_threshold is not None:
            root.set("threshold", repr(float(vote.given_threshold)))
        if vote.best:
            root.set("k", str(vote.best))
        for rule in self._rules:
            etree.SubElement(root, "RULE", pattern=rule.pattern.text, counts=spaced(rule.counts))

    def decisions(self, runner: Runner, forest: Forest, trees: Relation) -> Step:
        lists = matched(runner, forest, trees, (rule.pattern for rule in self._rules), induced=self._vote.induced)
        step = _votes(self._vote, self._rules, xrules_vote.Holders(lists.table, None, forest.trees.rows))
        return step.with_work(sum(sum(tally.counts) for tally in lists.tallies.values()))

    def _how(self) -> str:
        measure, best = self._vote.measure, self._vote.best
        if best == 1:
            return f"the {measure} of the first rule that it matches"
        return f"the mean {measure} of {f'the first {best}' if best else 'all the'} rules that it matches"


def learn_xrules(training: Training) -> XRules:
    method, classes, context = training.method, training.classes, training.context
    combine = method.get("combine", "BEST-K" if method.get("k") else MineDocumentClassifier.combine)
    if method.get("k") and combine != "BEST-K":
        raise InputError(f"k is for the combination BEST-K, and not for {combine}. Drop one.", method.place)
    best = {"AVERAGE": None, "BEST": 1, "BEST-K": method.get("k", MineDocumentClassifier.best)}[combine]
    threshold = training.strength["threshold"] if training.strength else None
    strength = method.get("strength", MineDocumentClassifier.strength)
    vote = Vote(classes, strength, threshold, best, method.get("subtrees") == "INDUCED")

    bounds = bounds_of(training.statement, induced=vote.induced, enough=_ENOUGH_CANDIDATES)
    trees = TreeReader(context.runner, training.forest, training.trees)
    search = SubtreeSearch(context, trees, Minima(classes.sizes, training.least), bounds)
    top, bottom = vote.threshold.as_integer_ratio()
    rules = [
        rule
        for rule in vote.rules([(pattern, search.counts(pattern)) for pattern in search.found])
        if rule.strengths[rule.favoured][0] * bottom > top * rule.strengths[rule.favoured][1]
    ]
    rules.sort(key=_precedence)
    lists, plain = search.counted.lists, search.counted.plain
    holders = xrules_vote.Holders(lists.table, plain.table if plain else None, training.trees.rows)
    matches = sum(sum(rule.counts) for rule in rules)
    decided = context.runner.run(_votes(vote, rules, holders).with_work(matches))
    undecided = dict[int, int](context.runner.fetch(xrules_vote.undecided_counts(training.trees, decided)))
    left = [undecided.get(number, 0) for number in range(len(classes.names))]
    context.note(f"Of {counted(len(search.found), 'frequent subtree')}, {len(rules):,} are strong enough to be rules.")
    search.note_stop()
    return XRules(vote, rules, classes.default(left), left)


def read_xrules(root: XmlElement) -> XRules:
    xml, patterns = ModelXml(root, ["subtrees", "strength", "threshold", "k"], "RULE"), Patterns()
    vote = Vote(
        xml.classes,
        xml.setting("strength", STRENGTH, MineDocumentClassifier.strength),
        xml.setting("threshold", NUMBER, None),
        xml.setting("k", COUNT, None),
        xml.setting("subtrees", SUBTREE_KIND, None) == "INDUCED",
    )
    given = xml.all("RULE", ["pattern", "counts"])
    rules = vote.rules([(patterns.parse(rule["pattern"]), xml.rule_counts(rule["counts"])) for rule in given])
    return XRules(vote, rules, xml.default, xml.left)


def _precedence(rule: SubtreeRule) -> tuple[float, int, int, str]:
    """Order rules: the stronger first, then the commoner, then the longer encoding of labels and steps back."""
    (above, below), last, encoding = rule.strengths[rule.favoured], rule.pattern, 2 * rule.pattern.size - 1
    while last.children:
        last, encoding = last.children[-1], encoding - 1
    return -above / below, -max(rule.counts), -encoding, rule.pattern.text


def _votes(vote: Vote, rules: Sequence[SubtreeRule], holders: xrules_vote.Holders) -> Step:
    strengths = [
        [round(rule.strengths[number][0] / rule.strengths[number][1] * xrules_vote.UNIT) for rule in rules]
        for number in range(len(vote.classes.names))
    ]
    patterns, favoured = [rule.pattern.id for rule in rules], [rule.favoured for rule in rules]
    return xrules_vote.votes(holders, patterns, favoured, strengths, vote.threshold, vote.best)
