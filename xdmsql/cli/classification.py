"""The commands that learn, apply and score models."""

from typing import Any

import click

from xdmsql.cli.connecting import options
from xdmsql.cli.relational import rule_options
from xdmsql.cli.relational_options import relational_options, setting_option, tilde_options
from xdmsql.cli.rule_use import rule_evaluation_options
from xdmsql.cli.running import mine, result_options, run_shortcut, source_argument, unit_options
from xdmsql.cli.subtrees import xrules_options

_id = click.option("--id", help="What names each unit in a result.")
_class = options(
    click.option("--class", "class_", help="What to predict: a name or an XPath."),
    click.option("--class-item", metavar="ITEM", help="Take the class from a result, such as clusters."),
)
_examples = options(
    unit_options,
    _class,
    _id,
    click.option("--param", multiple=True, help="A parameter, perhaps with a type: zip:string. By default, all."),
    click.option("--ignore", multiple=True, help="Leave a column out."),
    click.option("--bins", help="The most ranges that a number is cut into (255 to 1,024; for CBA, by entropy)."),
)


@mine.command()
@_examples
@click.option("--criterion", help="gini (the default), entropy or gain-ratio (the default with --key).")
@click.option("--max-depth", help="The most tests on the way to a leaf (10; 20 with --key), or N.")
@click.option("--min-leaf", help="The fewest units in a leaf (1; 2 with --key).")
@click.option("--prune/--no-prune", default=None, help="Cut branches that would not hold on new data (the default).")
@click.option("--balance", is_flag=True, help="Let every class weigh the same.")
@click.option("--class-weight", metavar="CLASS=W", multiple=True, help="What a class weighs. Others weigh 1.")
@click.option("--regression/--no-regression", default=None, help="Predict a number. By default, the class decides.")
@click.option("--rules", is_flag=True, help="Store the tree as rules.")
@relational_options
@tilde_options
@result_options
def tree(**arguments: Any) -> None:
    """Learn a decision or regression tree."""
    run_shortcut("tree", **arguments)


@mine.command()
@_examples
@click.option(
    "--method", help="cba (for flat units), xrules (for documents) or irc. With --key: foil, icl, progol or atre."
)
@click.option("--support", help="The least share of units for a rule, such as 0.01 or 1% (1%).")
@click.option("--count", help="The least number of units, in place of --support.")
@click.option("--per-class/--no-per-class", default=None, help="CBA: the support is a share of each class.")
@click.option("--confidence", help="CBA: the least confidence of a rule (0.5).")
@click.option("--max-conditions", help="The most conditions in a rule, or N (for CBA, as many as the data affords).")
@click.option("--max-size", help="The most nodes in a rule on documents, or N (as many as the data affords).")
@xrules_options
@relational_options
@rule_options
@setting_option
@result_options
def classifier(**arguments: Any) -> None:
    """Learn rules that classify rows or documents. A folder's classes are its subfolders."""
    run_shortcut("classifier", **arguments)


@click.command()
@click.argument("model")
@unit_options
@_id
@click.option("--extend", metavar="NAME", help="Keep all of each unit's values, and add the class under this name.")
@result_options
def classify(**arguments: Any) -> None:
    """Apply a model to an item."""
    run_shortcut("classify", **arguments)


@click.command()
@click.argument("model", metavar="MODEL|RULES")
@source_argument
@_class
@click.option("--folds", help="Cross-validate: a number of folds, or the column that names each unit's.")
@click.option("--seed", help="Of the random draw of the folds (0).")
@rule_evaluation_options
@result_options
def evaluate(**arguments: Any) -> None:
    """Score a model on an item, or measure a rule set on it.

    --class, --class-item, --folds and --seed are for a model. The options about baskets and rules are for a rule set,
    which by default sees the data as its derivation did.
    """
    run_shortcut("evaluate", tables=("", "confusion"), **arguments)


COMMANDS = (classify, evaluate)
