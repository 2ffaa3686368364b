"""IRC, the text classifier that XRules is measured against: tags and words as terms, and the nearest centroid."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from lxml import etree

from xdmsql.compile.subtrees import centroids
from xdmsql.compile.units.tree_scans import Scan
from xdmsql.errors import InputError, counted
from xdmsql.language.statement import XmlElement
from xdmsql.language.values import NUMBER
from xdmsql.operators.models import Prediction, Rule
from xdmsql.operators.subtrees.options import MineDocumentClassifier
from xdmsql.operators.subtrees.structural_model import ModelXml, TreeModel, parsed, spaced
from xdmsql.operators.subtrees.training_set import Classes, Training
from xdmsql.operators.units.forest import Forest
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation, Step

_SHOWN_TERMS = 5


class Term(NamedTuple):
    idf: float
    weights: list[float]  # in each class's centroid


class Centroids(TreeModel):
    """IRC's model has a centroid of weighted terms for each class."""

    method = "IRC"

    def __init__(self, known: Classes, terms: Mapping[str, Term], default: int, left: Sequence[int]) -> None:
        super().__init__(known, default, left)
        self._terms = terms

    def rule_count(self) -> int:
        return len(self.classes)

    def own_rules(self) -> Iterator[Rule]:
        for number, (name, size) in enumerate(zip(self.classes, self.known.sizes, strict=True)):
            weighted = ((-term.weights[number], text) for text, term in self._terms.items() if term.weights[number])
            heaviest = (text for _, text in heapq.nsmallest(_SHOWN_TERMS, weighted))
            yield Rule(f"nearest to the centroid of {', '.join(heaviest)}, …", name, size)

    def summary(self) -> str:
        return (
            f"IRC, on {counted(len(self._terms), 'term')}. A tree gets the class whose centroid is nearest by cosine."
        )

    def reasons(self, rule: Rule, prediction: Prediction) -> Sequence[str]:
        return [f"its tags and words are {rule.condition}"]

    def fill(self, root: XmlElement) -> None:
        for text, term in self._terms.items():
            weights = spaced(f"{weight:g}" for weight in term.weights)
            etree.SubElement(root, "TERM", text=text, idf=repr(term.idf), weights=weights)

    def decisions(self, runner: Runner, forest: Forest, trees: Relation) -> Step:
        terms = self._terms.values()
        weights = [[term.idf * term.weights[number] for term in terms] for number in range(len(self.classes))]
        return centroids.nearest(_term_counts(runner, forest, trees), list(self._terms), weights)


def learn_irc(training: Training) -> Centroids:
    runner, classes, trees = training.context.runner, training.classes, training.trees
    counts = _term_counts(runner, training.forest, trees)
    # Rare terms cost a centroid nothing, so only a support that was asked for leaves them out.
    least = training.least if training.has_support else [1] * len(classes.names)
    most = training.method.get("max-terms", MineDocumentClassifier.max_terms)
    known = runner.run(centroids.vocabulary(counts, trees, least, most))
    if known.rows == most:
        training.context.note(f"Kept the {most:,} terms that most trees have. For more, set max-terms.")
    terms: dict[str, Term] = {}
    for text, idf, number, weight in runner.fetch(centroids.centroids(counts, trees, known)):
        terms.setdefault(text, Term(idf, [0.0] * len(classes.names))).weights[number] = float(f"{weight:g}")
    return Centroids(classes, terms, classes.default(classes.sizes), classes.sizes)


def read_irc(root: XmlElement) -> Centroids:
    xml = ModelXml(root, [], "TERM")
    terms = {
        term["text"]: Term(float(parsed("idf", term["idf"], NUMBER)), xml.by_class(term["weights"], float))
        for term in xml.all("TERM", ["text", "idf", "weights"])
    }
    if any(term.idf < 0 for term in terms.values()):
        raise InputError("No idf may be negative.")
    return Centroids(xml.classes, terms, xml.default, xml.left)


def _term_counts(runner: Runner, forest: Forest, trees: Relation) -> Relation:
    scan, queries = Scan(trees), forest.queries
    counts = centroids.term_counts(queries.scopes(scan, None), forest.labels, forest.prose(scan))
    return runner.run(counts.kept())
