"""MINE-RELATIONAL-CLASSIFICATION, its methods, and the kinds of model that they give."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pkgutil import resolve_name

from xdmsql.errors import InputError, listed
from xdmsql.language.grammar import Attribute, Element, output
from xdmsql.language.statement import Clause
from xdmsql.language.values import SEED, TEXT, YES_OR_NO, keyword
from xdmsql.mining.trees.tree_settings import CLASS_WEIGHT, TREE_SETTINGS
from xdmsql.operators.models import Data, model_kind
from xdmsql.operators.protocol import Context, Operator
from xdmsql.operators.relational.learning.leaks import ALLOW
from xdmsql.operators.relational.learning.targets import TARGET
from xdmsql.operators.relational.learning.task import Task
from xdmsql.operators.relational.models import decision_list
from xdmsql.operators.relational.rule_learning.rule_settings import RULE_SETTINGS
from xdmsql.operators.relational.setting import SETTING
from xdmsql.operators.relational.tilde import logical_tree
from xdmsql.operators.units.grammar import CLASS_PARAM, KEY
from xdmsql.schema.layout import Layout

TREE, REGRESSION, RULES = "CLASSIFICATION-TREE", "REGRESSION-TREE", "CLASSIFICATION-RULES"


@dataclass(frozen=True)
class Learner:
    attributes: tuple[Attribute, ...]  # of METHOD. Two methods' attributes of one name must have one type.
    function: str  # a `task.Learn`, by name so that it is imported only to run
    outputs: tuple[str, ...] = (RULES,)
    children: tuple[Element, ...] = ()


LEARNERS = {
    "TILDE": Learner(
        (*TREE_SETTINGS, Attribute("lookahead", SEED), Attribute("aggregates", YES_OR_NO)),
        "xdmsql.operators.relational.tilde.tilde:learn_tree",
        (TREE, REGRESSION),
        (CLASS_WEIGHT,),
    ),
    **{
        name: Learner(own, "xdmsql.operators.relational.rule_learning.rule_learners:learn_rules")
        for name, own in RULE_SETTINGS.items()
    },
}


def _task(data: Data, context: Context, *, regression: bool | None) -> Task:
    method = _method(data.statement)
    return Task(data, context, method, resolve_name(LEARNERS[method["Name"]].function), regression=regression)


def _method(statement: Clause) -> Clause:
    method = statement.find("METHOD") or Clause("METHOD", {}, (), statement.place)
    method = replace(method, values={"Name": "TILDE", **method.values})
    learner = LEARNERS[method["Name"]]
    known = [part.name for parts in (learner.attributes, learner.children) for part in parts]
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
    name, outputs, wanted = method["Name"], LEARNERS[method["Name"]].outputs, result.get("Type")
    if wanted and wanted not in outputs:
        raise InputError(f"{name} gives {' or '.join(outputs)}, and no {wanted}. Change or drop Type.", result.place)
    regression = wanted == REGRESSION if wanted or REGRESSION not in outputs else _implies_regression(statement, method)
    model = _task(Data(statement), context, regression=regression).learn(None)
    return {result["Name"]: _KINDS[outputs[0] if model.classes else REGRESSION].layout(model, context)}


def _implies_regression(statement: Clause, method: Clause) -> bool | None:
    kind = next((clause.get("Type") for clause in statement.all("CLASS-PARAM")), None)
    if method.get("criterion") == "VARIANCE" or kind == "REAL":
        return True
    weighs_classes = method.get("criterion") or method.get("balance") == "YES" or method.children
    return False if weighs_classes or kind not in (None, "INTEGER") else None


METHOD = Element(
    "METHOD",
    "The learner, by default TILDE, and its settings.",
    (
        Attribute("Name", keyword(*LEARNERS)),
        *{one.name: one for learner in LEARNERS.values() for one in learner.attributes}.values(),
    ),
    tuple({one.name: one for learner in LEARNERS.values() for one in learner.children}.values()),
    optional=True,
)
# `types` are those of the key's variables in modes, and `otherwise` is the class of individuals that have none.
_KEY = replace(KEY, attributes=(*KEY.attributes, Attribute("types", TEXT)), optional=True)
_CLASS_PARAM = replace(CLASS_PARAM, attributes=(*CLASS_PARAM.attributes, Attribute("otherwise", TEXT)))
MINE_RELATIONAL_CLASSIFICATION = Operator(
    Element(
        "MINE-RELATIONAL-CLASSIFICATION",
        "Learns a tree or rules that predict a property of each individual from all the relations around it.",
        children=(
            *(_KEY if one is KEY else one for one in SETTING),
            TARGET,
            _CLASS_PARAM,
            ALLOW,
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
