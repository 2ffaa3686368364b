"""The commands that mine itemsets and rules."""

from typing import Any

import click

from xdmsql.cli.connecting import options
from xdmsql.cli.measure_options import measure_options
from xdmsql.cli.running import (
    limit_of,
    mine,
    name_option,
    run_shortcut,
    selection_options,
    shortcut_options,
    source_argument,
)

_result = options(name_option, limit_of("The most itemsets or rules that a search may find"), shortcut_options)

basket_options = options(
    selection_options,
    click.option("--group", help="What the units of one basket share. Without it, each unit is a basket."),
    click.option("--item", multiple=True, help="What the items are: a name, an XPath, or @* for every column."),
    click.option("--ignore", multiple=True, help="A column that @* leaves out."),
    click.option("--label", multiple=True, help="What to show beside each item, such as a product's name."),
    click.option("--bins", multiple=True, help="Cut numbers into ranges: 4, age=4, or at bounds, age=18,30,65."),
    click.option("--having", help='A condition on each basket, such as "count(.) > 2 and sum(@price) < 100".'),
    click.option("--weight", help='What a basket counts for: distinct, size, or a sum, like "quantity * price".'),
    click.option("--partition", help="Take the baskets of each value apart, such as those of each country."),
    click.option("--min-groups", help="Leave out partitions with fewer baskets."),
    click.option("--taxonomy", help="An item with the categories of the items."),
    click.option("--taxonomy-unit", help="Like --unit, for the taxonomy."),
    click.option("--member", help="The taxonomy's column of items, if it has not their name and is not the first."),
    click.option("--level", multiple=True, help="A column of categories, from the lowest up. By default, all others."),
    click.option("--parent", help="In place of --level, the column with each member's parent."),
)
_frequent = options(
    click.option("--support", help="The least share of baskets, such as 0.01 or 1%."),
    click.option("--count", help="The least number of baskets, or weight. With --partition, --support may join it."),
    click.option("--level-support", multiple=True, help="The support or count of each level, from the lowest up."),
    click.option("--same-level", is_flag=True, help="Put only items of one level of the taxonomy together."),
    click.option("--bar", multiple=True, help="An item to leave out."),
    click.option("--closed", is_flag=True, help="Only from itemsets to which no item can be added at the same count."),
    click.option("--maximal", is_flag=True, help="Only from itemsets with no frequent superset."),
    click.option("--top", help="Keep only so many of the best, in each partition."),
)
rule_options = options(
    basket_options,
    _frequent,
    click.option("--confidence", help="The least confidence (0.5)."),
    click.option("--lift", help="The least lift."),
    measure_options,
    click.option("--non-redundant", is_flag=True, help="Drop rules that are no more confident than a shorter one."),
    click.option("--body", multiple=True, help="Like --item, for the body only."),
    click.option("--head", multiple=True, help="Like --item, for the head only."),
    click.option("--body-where", help="A condition on the units that give the body's items."),
    click.option("--head-where", help="A condition on the units that give the head's items."),
    click.option("--require-body", multiple=True, help="An item that every body has."),
    click.option("--require-head", multiple=True, help="An item that every head has."),
    click.option("--bar-body", multiple=True, help="An item that no body has."),
    click.option("--bar-head", multiple=True, help="An item that no head has."),
    click.option("--min-body", help="The fewest items in a body (1)."),
    click.option("--max-body", help="The most items in a body (N, any number)."),
    click.option("--min-head", help="The fewest items in a head (1)."),
    click.option("--max-head", help="The most items in a head (1), or N."),
    click.option("--cluster", help="What parts a basket into occasions, such as a date. A side lies within one."),
    click.option(
        "--head-cluster", help="Beside the body's: later (the default), not-earlier, earlier, not-later, same or any."
    ),
    click.option("--condition", help='Between each item of body and head, like "BODY/@price > HEAD/@price".'),
    click.option("--connectives", help='Find Boolean rules with these, such as "AND OR NOT".'),
    click.option("--max-literals", help="The most items in a Boolean rule (3)."),
    click.option("--gain", help="How much better than any simpler one a Boolean rule must be (0.25)."),
    click.option("--partners", help="From how many of an item's best partners longer Boolean rules are made (10)."),
    click.option("--keep-redundant", is_flag=True, help="Keep Boolean rules that say no more than a simpler one."),
)


@mine.command()
@source_argument
@rule_options
@_result
def rules(**arguments: Any) -> None:
    """Find association rules."""
    run_shortcut("rules", **arguments)


@mine.command()
@source_argument
@basket_options
@_frequent
@click.option("--require", multiple=True, help="An item that every itemset has.")
@click.option("--min-size", help="The fewest items in an itemset (1).")
@click.option("--max-size", help="The most items in an itemset (N, any number).")
@_result
def itemsets(**arguments: Any) -> None:
    """Find frequent itemsets."""
    run_shortcut("itemsets", **arguments)


COMMANDS: tuple[click.Command, ...] = ()
