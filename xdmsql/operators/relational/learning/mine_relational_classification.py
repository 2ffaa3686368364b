"""MINE-RELATIONAL-CLASSIFICATION, its methods, and the kinds of model that they give."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from xdmsql.errors import InputError, listed
from xdmsql.language.grammar import Attribute, Element, output
from xdmsql.language.statement import Clause
from xdmsql.language.values import COUNT, SEED, SHARE, TEXT, YES_OR_NO, keyword
from xdmsql.operators.models import Data, model_kind
from xdmsql.operators.protocol import Context, Operator
from xdmsql.operators.relational.grammar import EXAMPLES, SETTING
from xdmsql.operators.relational.learning.targets import TARGET
from xdmsql.operators.relational.learning.task import Task
from xdmsql.operators.relational.models import decision_list
from xdmsql.operators.relational.options import MineRelationalRules, MineRelationalTree
from xdmsql.operators.relational.tilde import logical_tree
from xdmsql.operators.tree_growth import CLASS_WEIGHT, TREE_SETTINGS
from xdmsql.operators.units.grammar import KEY
from xdmsql.schema.layout import Layout

TREE, REGRESSION, RULES = "CLASSIFICATION-TREE", "REGRESSION-TREE", "CLASSIFICATION-RULES"

_RULE_SETTINGS = tuple(one for one in MineRelationalRules.grammar_attributes("METHOD") if one.name != "Name")
_NEGATION, _BEAM = Attribute("negation", YES_OR_NO), Attribute("beam", COUNT)
_BOTTOM_CLAUSE = (Attribute("depth", SEED), Attribute("recall", COUNT))

# What each learner takes as attributes of METHOD. Those of one name must have one type.
_SETTINGS = {
    "TILDE": tuple(dict.fromkeys((*TREE_SETTINGS, *MineRelationalTree.grammar_attributes("METHOD")))),
    "FOIL": (*_RULE_SETTINGS, _NEGATION),
    "ICL": (
        *_RULE_SETTINGS,
        _NEGATION,
        _BEAM,
        Attribute("significance", SHARE),
        Attribute("form", keyword("DNF", "CNF")),
    ),
    "PROGOL": (*_RULE_SETTINGS, *_BOTTOM_CLAUSE, Attribute("noise", SEED)),
    "ATRE": (*_RULE_SETTINGS, *_BOTTOM_CLAUSE, _BEAM, Attribute("seeds", COUNT)),
}


def _task(data: Data, context: Context, *, regression: bool | None) -> Task:
    # The learners need numpy, which reading a model does not.
    from xdmsql.operators.relational.rule_learning.rule_learners import learn_rules
    from xdmsql.operators.relational.tilde.tilde import learn_tree

    method = _method(data.statement)
    return Task(data, context, method, learn_tree if method["Name"] == "TILDE" else learn_rules, regression=regression)


def _method(statement: Clause) -> Clause:
    """Return METHOD with its Name filled in, and refuse the settings of other learners."""
    method = statement.find("METHOD") or Clause("METHOD", {}, (), statement.place)
    method = replace(method, values={"Name": "TILDE", **method.values})
    known = [attribute.name for attribute in _SETTINGS[method["Name"]]]
    if method["Name"] == "TILDE":
        known.append(CLASS_WEIGHT.name)
    for name in (*method.values, *(child.name for child in method.children)):
        if name not in ("Name", *known):
            raise InputError(f"{method['Name']} has no setting {name}. It takes {listed(known, 20)}.", method.place)
    return method


RELATIONAL_TREE = model_kind(logical_tree.KIND, TREE, logical_tree.LogicalTree.read, partial(_task, regression=False))
RELATIONAL_REGRESSION_TREE = model_kind(
    logical_tree.REGRESSION_KIND, REGRESSION, logical_tree.LogicalTree.read, partial(_task, regression=True)
)
RELATIONAL_RULES = model_kind(
    decision_list.KIND, RULES, decision_list.DecisionList.read, partial(_task, regression=False)
)
_KINDS = {TREE: RELATIONAL_TREE, REGRESSION: RELATIONAL_REGRESSION_TREE, RULES: RELATIONAL_RULES}


def mine_classification(statement: Clause, context: Context) -> Mapping[str, Layout]:
    result, method = statement.one("OUTPUT"), _method(statement)
    name, wanted = method["Name"], result.get("Type")
    outputs = (TREE, REGRESSION) if name == "TILDE" else (RULES,)
    if wanted and wanted not in outputs:
        raise InputError(f"{name} gives {' or '.join(outputs)}, and no {wanted}. Change or drop Type.", result.place)
    regression = wanted == REGRESSION if wanted or REGRESSION not in outputs else _implies_regression(statement, method)
    model = _task(Data(statement), context, regression=regression).learn(None)
    return {result["Name"]: _KINDS[outputs[0] if model.classes else REGRESSION].layout(model, context)}


def _implies_regression(statement: Clause, method: Clause) -> bool | None:
    """Tell whether the statement asks for a regression, or give None if the class is to decide."""
    kind = next((clause.get("Type") for clause in statement.all("CLASS-PARAM")), None)
    if method.get("criterion") == "VARIANCE" or kind == "REAL":
        return True
    weighs_classes = method.get("criterion") or method.get("balance") == "YES" or method.children
    return False if weighs_classes or kind not in (None, "INTEGER") else None


METHOD = Element(
    "METHOD",
    "The learner, by default TILDE, and its settings.",
    (
        Attribute("Name", keyword(*_SETTINGS)),
        *{one.name: one for own in _SETTINGS.values() for one in own}.values(),
    ),
    (CLASS_WEIGHT,),
    optional=True,
)
# `types` are those of the key's variables in modes.
_KEY = replace(KEY, attributes=(*KEY.attributes, Attribute("types", TEXT)), optional=True)
MINE_RELATIONAL_CLASSIFICATION = Operator(
    Element(
        "MINE-RELATIONAL-CLASSIFICATION",
        "Learns a tree or rules that predict a property of each individual from all the relations around it.",
        children=(
            *(_KEY if one is KEY else one for one in SETTING),
            TARGET,
            *EXAMPLES,
            METHOD,
            output(TREE, REGRESSION, RULES),
        ),
    ),
    mine_classification,
    """
    <MINE-RELATIONAL-CLASSIFICATION>
      <SOURCE item="purchases"/>
      <KEY relation="purchases" column="receipt"/>
      <BACKGROUND>dear(R) :- purchases(receipt: R, price: P), P > 4.</BACKGROUND>
      <CLASS-PARAM predicate="dear(R)"/>
      <METHOD Name="TILDE"/>
      <OUTPUT Type="CLASSIFICATION-TREE" Name="relational tree"/>
    </MINE-RELATIONAL-CLASSIFICATION>
    """,
)
