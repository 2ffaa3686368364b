"""The commands that put rules and queries to use."""

from typing import Any

import click

from xdmsql.cli.association import basket_options, rule_options
from xdmsql.cli.connecting import options
from xdmsql.cli.running import result_options, run_shortcut, source_argument

_measure = click.option("--measure", multiple=True, help="One more measure of each rule, such as jaccard.")
_given_rules = options(
    basket_options,
    click.option("--body", multiple=True, help="Like --item, for the rules' bodies only."),
    click.option("--head", multiple=True, help="Like --item, for the rules' heads only."),
    click.option("--rule", multiple=True, metavar="ID", help="Take only this rule."),
)

rule_evaluation_options = options(
    _given_rules,
    click.option("--feature", help="List the values for which each rule holds, such as the customers."),
    _measure,
)


@click.command()
@click.argument("rules")
@source_argument
@_given_rules
@click.option("--top", help="How many heads each basket gets (3).")
@click.option("--by", help="The rules' measure that ranks them (confidence).")
@result_options
def recommend(**arguments: Any) -> None:
    """Offer each basket of an item the best heads of a rule set.

    Baskets and items are those that the rules were mined from, unless options say otherwise.
    """
    run_shortcut("recommend", **arguments)


@click.command()
@click.argument("source", metavar="OLD")
@click.argument("new", required=False)
@click.option("--old-where", help="Mine the units that meet this condition as the old side.")
@click.option("--new-where", help="Likewise for the new side.")
@rule_options
@result_options
def compare(**arguments: Any) -> None:
    """Show which rules are new, gone and kept.

    Give two rule sets. Or give --old-where and --new-where, with either data and the options to mine it, or a rule
    set, whose data is then mined as it was.
    """
    run_shortcut("compare", **arguments)


@click.command()
@source_argument
@click.argument("queries", metavar="QUERY...", nargs=-1, required=True)
@basket_options
@_measure
@result_options
def query(**arguments: Any) -> None:
    """Count the baskets for which queries hold, or measure rules between queries.

    A query is like "beer AND NOT milk", and a rule like "beer => NOT milk".
    """
    run_shortcut("query", **arguments)


COMMANDS = (recommend, compare, query)
