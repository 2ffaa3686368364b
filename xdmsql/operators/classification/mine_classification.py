"""MINE-CLASSIFICATION, which learns a tree or rules from flat units."""

from xdmsql.compile.units.typed_parameters import INTEGER, REAL, UnitRows
from xdmsql.errors import counted, listed
from xdmsql.language.grammar import SOURCE, Attribute, Element, output
from xdmsql.language.statement import Clause
from xdmsql.language.values import keyword
from xdmsql.mining.amounts import warning_on_dates
from xdmsql.mining.class_spellings import alike_but_for_case
from xdmsql.operators.classification.flat_cba import CBA_SETTINGS
from xdmsql.operators.classification.flat_learner import REGRESSION, RULES, TREE, Learner, method_of
from xdmsql.operators.classification.kinds import KINDS
from xdmsql.operators.classification.options import MineTree
from xdmsql.operators.flat.census import Census, spelled_once
from xdmsql.operators.flat.flat_models import FlatModel, FlatTree
from xdmsql.operators.protocol import Context, Operator
from xdmsql.operators.tree_growth import CLASS_WEIGHT, TREE_SETTINGS
from xdmsql.operators.units.grammar import CLASSIFICATION_UNIT
from xdmsql.operators.units.last_version import stays_amounts
from xdmsql.operators.units.parameters import read_units
from xdmsql.schema.layout import Layout


def mine_classification(statement: Clause, context: Context) -> dict[str, Layout]:
    method, stated = method_of(statement), _stated_kind(statement)
    learner = Learner(method, stated or TREE, context)
    settings = learner.settings
    class_type = REAL if stated == REGRESSION else None
    with read_units(statement, context, identified=False, class_type=class_type, to_learn=True) as units:
        census = learner.census(units)
        if not stated and _are_amounts(statement, context, units, census):
            context.note(
                f"{units.class_name} holds amounts, so this is a regression tree. For classes, use --no-regression."
            )
            learner = Learner(method, REGRESSION, context)
            census = learner.census(units)
        units, census = spelled_once(units, census, context)
        settings.check_classes(census.checked().target.classes)
        note_units(context, units, census)
        finish = learner.started(units, census)
    model = finish()
    if method.get("Name", "TREE") == "TREE":
        _note_if_constant(context, model)
    if isinstance(model, FlatTree) and "max-depth" not in method.values:
        _note_depth(context, model, settings.max_depth)
    return {statement.one("OUTPUT")["Name"]: KINDS[learner.kind].layout(model, context)}


def _stated_kind(statement: Clause) -> str | None:
    """Give the kind of model that OUTPUT names, or else the one that follows from the method, if any does."""
    method, class_param = method_of(statement), statement.one("CLASSIFICATION-UNIT").find("CLASS-PARAM")
    if kind := statement.one("OUTPUT").get("Type"):
        return str(kind)
    if method.get("Name", "TREE") != "TREE":
        return RULES
    if method.get("criterion") == "VARIANCE" or (class_param and class_param.get("Type") == REAL):
        return REGRESSION
    return TREE if method.get("criterion") or method.get("balance") == "YES" or method.children else None


def _are_amounts(statement: Clause, context: Context, units: UnitRows, census: Census) -> bool:
    is_number = units.class_type in (INTEGER, REAL)
    return is_number and stays_amounts(statement, context, units.class_name, census.target.classes)


def note_units(context: Context, units: UnitRows, census: Census) -> None:
    classes = f" in {len(census.target.classes)} classes" if census.target.classes else ""
    parameters = counted(len(units.all_parameters), "parameter")
    context.note(f"Learned from {counted(census.labelled, 'unit')}{classes}, with {parameters}.")
    if census.unlabelled:
        context.note(f"Left out {counted(census.unlabelled, 'unit')} with no class.")
    if warning := warning_on_dates(units.class_name, census.target.classes):
        context.note(warning)
    if alike := alike_but_for_case(census.target.classes):
        context.note(
            f"Warning: these are separate classes, though only their letter case differs: "
            f"{listed(' / '.join(names) for names in alike)}. If they mean the same, spell them alike."
        )


def _note_depth(context: Context, model: FlatTree, depth: int) -> None:
    deepest = (leaf.statistics for path, leaf in model.tree.leaves() if len(path) == depth)
    if any(not model.classes or sum(map(bool, statistics)) > 1 for statistics in deepest):
        context.note(f"Some branches stop at the default depth of {depth}. For a deeper tree, set max-depth.")


def _note_if_constant(context: Context, model: FlatModel) -> None:
    if model.classes and model.conditions and len(predictions := {leaf.prediction for leaf in model.outcomes}) == 1:
        context.note(
            f"The model always predicts {predictions.pop()}, and tells units apart by their probabilities. "
            "Rank by those, and judge a cut with evaluate --top or --threshold."
        )


MINE_CLASSIFICATION = Operator(
    Element(
        "MINE-CLASSIFICATION",
        "Learns a tree or rules that predict a unit's class, or a number, from its parameters.",
        children=(
            SOURCE,
            CLASSIFICATION_UNIT,
            Element(
                "METHOD",
                f"The learner, by default a pruned TREE at most {MineTree.max_depth} deep. The settings from support "
                "on are CBA's; bins is for both.",
                (Attribute("Name", keyword("TREE", "CBA")), *TREE_SETTINGS, *CBA_SETTINGS),
                (CLASS_WEIGHT,),
                optional=True,
            ),
            output(*KINDS),
        ),
    ),
    mine_classification,
    """
    <MINE-CLASSIFICATION>
      <SOURCE item="purchases"/>
      <CLASSIFICATION-UNIT select="ROW">
        <PARAM name="price" select="@price" Type="REAL"/>
        <CLASS-PARAM select="@product"/>
      </CLASSIFICATION-UNIT>
      <METHOD Name="TREE" max-depth="4"/>
      <OUTPUT Type="CLASSIFICATION-TREE" Name="product tree"/>
    </MINE-CLASSIFICATION>
    """,
)
