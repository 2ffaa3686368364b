"""MINE-STRUCTURAL-CLASSIFICATION, and the kind of its models."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from xdmsql.compile.subtrees import tree_decisions
from xdmsql.errors import counted, listed
from xdmsql.language.grammar import SOURCE, Attribute, Element, output
from xdmsql.language.statement import Clause, XmlElement
from xdmsql.language.values import COUNT_OR_N, NUMBER, TEXT, keyword
from xdmsql.mining.score_advice import SCORE_ADVICE
from xdmsql.operators.measures import SUPPORT
from xdmsql.operators.models import Data, Scores, model_kind
from xdmsql.operators.protocol import Context, Operator
from xdmsql.operators.subtrees.irc import learn_irc, read_irc
from xdmsql.operators.subtrees.label_cba import learn_cba, read_cba
from xdmsql.operators.subtrees.options import MineDocumentClassifier
from xdmsql.operators.subtrees.structural_model import ROOT, TreeModel, parsed
from xdmsql.operators.subtrees.training_set import Training, method_of, training_set
from xdmsql.operators.subtrees.xrules import learn_xrules, read_xrules
from xdmsql.operators.units.forest import read_forest
from xdmsql.operators.units.grammar import CLASS_PARAM, TREE_UNIT
from xdmsql.schema.layout import Layout
from xdmsql.steps import Relation


class _Method(NamedTuple):
    learn: Callable[[Training], TreeModel]
    read: Callable[[XmlElement], TreeModel]
    settings: set[str]  # the attributes and clauses that it has a use for, of those that not every method has


_METHODS = {
    "XRULES": _Method(learn_xrules, read_xrules, {"strength", "combine", "k", "subtrees", "CARD", "STRENGTH"}),
    "IRC": _Method(learn_irc, read_irc, {"max-terms"}),
    "CBA": _Method(learn_cba, read_cba, {"CARD", "STRENGTH"}),
}
_METHOD_NAME = keyword(*_METHODS)
_SETTINGS = [one for one in MineDocumentClassifier.grammar_attributes("METHOD") if one.name != "Name"]


class LabelledTrees:
    """The trees of a statement, from which a model can be learned and scored fold by fold."""

    def __init__(self, data: Data, context: Context) -> None:
        self._statement, self._context = data.statement, context
        self._forest = read_forest(data.statement, context, fold=data.fold)
        self.units = self._forest.trees

    def learn(self, training: Relation | None) -> TreeModel:
        known = training_set(self._statement, self._context, self._forest, training)
        name, classes = known.method["Name"], known.classes
        trees = counted(known.trees.rows, "tree")
        sizes = listed(f"{label} ({size:,})" for label, size in zip(classes.names, classes.sizes, strict=True))
        self._context.note(f"Learned from {trees} of the classes {sizes}.")
        if not training and (unlabelled := self.units.rows - known.trees.rows):
            self._context.note(f"Left out {counted(unlabelled, 'tree')} without a class.")
        if name != "IRC" or known.has_support:
            least = listed(f"{label} ({count:,})" for label, count in zip(classes.names, known.least, strict=True))
            is_same = len(set(known.least)) == 1
            said = f"count within each class is {known.least[0]:,}" if is_same else f"counts within a class are {least}"
            self._context.note(f"The least {said}.")
        model = _METHODS[name].learn(known)
        if not model.rule_count():
            self._context.note("Warning: there is no rule, so every tree gets the default class. Lower the support.")
        self._context.note(SCORE_ADVICE)
        return model

    def scores(self, model: TreeModel, testing: Relation) -> Scores:
        runner = self._context.runner
        return model.scores_of(runner, self._forest, runner.run(tree_decisions.chosen_trees(self.units, testing)))


def _read(root: XmlElement) -> TreeModel:
    given = next((value for name, value in root.items() if name.lower() == "method"), "XRULES")
    return _METHODS[parsed("method", given, _METHOD_NAME)].read(root)


STRUCTURAL_MODEL = model_kind(ROOT, ROOT, _read, LabelledTrees)


def mine_classifier(statement: Clause, context: Context) -> dict[str, Layout]:
    method = method_of(statement)
    given = {*method.values, *(clause.name for clause in statement.walk())}
    of_others = set.union(*(one.settings for one in _METHODS.values())) - _METHODS[method["Name"]].settings
    if unused := sorted(given & of_others):
        context.note(f"Warning: {method['Name']} has no use for {listed(unused)}.")
    model = LabelledTrees(Data(statement), context).learn(None)
    return {statement.one("OUTPUT")["Name"]: STRUCTURAL_MODEL.layout(model, context)}


MINE_STRUCTURAL_CLASSIFICATION = Operator(
    Element(
        "MINE-STRUCTURAL-CLASSIFICATION",
        "Learns to classify trees: by their subtrees, by their tags and words, or by their labels.",
        children=(
            SOURCE,
            replace(TREE_UNIT, children=(replace(CLASS_PARAM, optional=False),)),
            Element(
                "METHOD",
                "XRULES by default. cost weighs the classes; max-terms is for IRC, and the others are for XRULES.",
                (Attribute("Name", _METHOD_NAME, required=True), *_SETTINGS),
                (
                    Element(
                        "COST",
                        "A class's weight in the cost CUSTOM. A class without one weighs 1.",
                        (Attribute("class", TEXT, required=True), Attribute("weight", NUMBER, required=True)),
                        optional=True,
                        repeats=True,
                    ),
                ),
                optional=True,
            ),
            Element(
                "CARD",
                "The most nodes in a subtree, or labels in a rule of CBA.",
                (Attribute("max", COUNT_OR_N, required=True),),
                optional=True,
            ),
            Element(
                "MEASURES",
                "Without a SUPPORT: 1% of a class and two trees, up to a size that keeps the rules few.",
                children=(
                    replace(
                        SUPPORT,
                        purpose="The least share or number of a class's trees, for each class or for one.",
                        attributes=(Attribute("class", TEXT), *SUPPORT.attributes),
                        optional=True,
                        repeats=True,
                    ),
                    Element(
                        "STRENGTH",
                        "What a rule of XRULES must exceed, by default chance; the least confidence for CBA.",
                        (Attribute("threshold", NUMBER, required=True),),
                        optional=True,
                        aliases=("CONFIDENCE",),
                    ),
                ),
                optional=True,
            ),
            output("CLASSIFICATION-RULES"),
        ),
    ),
    mine_classifier,
    """
    <MINE-STRUCTURAL-CLASSIFICATION>
      <SOURCE item="purchases"/>
      <TREE-UNIT select="ROW" values="YES"><CLASS-PARAM select="@product"/></TREE-UNIT>
      <METHOD Name="XRULES" subtrees="INDUCED"/>
      <CARD max="2"/>
      <MEASURES><SUPPORT threshold="50%"/></MEASURES>
      <OUTPUT Name="products"/>
    </MINE-STRUCTURAL-CLASSIFICATION>
    """,
)
