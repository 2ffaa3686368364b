"""The commands that mine patterns across tables, and the options of the rule learners."""

from typing import Any

import click

from xdmsql.cli.connecting import options
from xdmsql.cli.measure_options import measure_options
from xdmsql.cli.relational_options import bias_options
from xdmsql.cli.running import (
    limit_of,
    mine,
    name_option,
    result_options,
    run_shortcut,
    shortcut_options,
    source_argument,
)

_setting = options(
    source_argument,
    click.option("--key", required=True, help="The table of the individuals, or TABLE.COLUMN."),
    click.option("--support", help="The least share of individuals, such as 0.1 or 10%."),
    click.option("--count", help="The least number of individuals, in place of --support."),
    bias_options,
    click.option("--ignore", metavar="TABLE.COLUMN", multiple=True, help="Leave a column out."),
    click.option("--identity", is_flag=True, help="Different variables stand for different objects."),
)
_limit = limit_of("The most patterns to try", "100,000")

rule_options = options(
    click.option("--target", metavar="RELATION", multiple=True, help="Learn this relation, in place of a --class."),
    click.option("--negatives", metavar="RELATION", help="Where no --target holds. By default, all other tuples."),
    click.option("--positive", metavar="CLASS", help="With --key: learn rules for this class only."),
    click.option("--min-cover", help="With --key: the fewest new positives for a rule."),
    click.option("--accuracy", help="With --key: the least share of positives among those that a rule covers."),
    click.option("--nodes", help="With --key: the most bodies to try for one rule."),
    click.option("--recursion/--no-recursion", default=None, help="With --key: let rules use what is learned."),
)


@mine.command()
@_setting
@click.option("--confidence", help="Find rules, with this least confidence.")
@click.option("--lift", help="Find rules, with this least lift.")
@click.option("--top", help="Find rules, and keep only so many of the best.")
@measure_options
@click.option("--max-conditions", help="The most conditions in a pattern (2 without --mode).")
@name_option
@_limit
@shortcut_options
def atomsets(**arguments: Any) -> None:
    """Find patterns across tables, or with --confidence rules."""
    run_shortcut("atomsets", **arguments)


@mine.command()
@_setting
@click.option("--confidence", help="Also find clauses that hold for only this share, and so their violations.")
@click.option("--min-head", help="The fewest alternatives in a head (0, which denies the body).")
@click.option("--max-head", help="The most alternatives in a head (2).")
@click.option("--equality", is_flag=True, help="A head may say that two variables are equal.")
@click.option("--nodes", help="The most bodies and clauses to try (50,000).")
@result_options
def clauses(**arguments: Any) -> None:
    """Find the constraints that hold across tables, and the rows that break them."""
    run_shortcut("clauses", **arguments)


COMMANDS: tuple[click.Command, ...] = ()
