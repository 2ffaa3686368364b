"""The short way, for groups that count 1 each and items that stand as they are: it encodes straight from the source."""

from collections.abc import Sequence
from functools import partial

from xdmsql.compile.association import groups as steps
from xdmsql.compile.association.basket_tables import Channel, Partition, Totals
from xdmsql.compile.association.grouping.gaps import gaps_of
from xdmsql.compile.association.grouping.source_lines import lines, unit_keys
from xdmsql.compile.association.itemset_results import Member
from xdmsql.compile.selection import Selection
from xdmsql.language.statement import Clause
from xdmsql.mining.basket_encoding import read_groups
from xdmsql.mining.eclat import encode
from xdmsql.operators.association.basket_reading import READ_BASKETS
from xdmsql.operators.association.item_ranking import COMMONEST_ITEMS, RankedItems, empty_result_warning
from xdmsql.operators.association.omissions import note_gaps, note_withheld, withholding
from xdmsql.operators.association.rule_elements import channels_of, names_of, paths_of
from xdmsql.operators.measures import min_count
from xdmsql.operators.protocol import Context
from xdmsql.steps import Step

_LONG_WAY_CLAUSES = ("PARTITION", "TAXONOMY", "REQUIRE", "BAR", "CLUSTER", "CONDITION")
_LONG_WAY_ATTRIBUTES = {"having", "label", "bins", "cuts", READ_BASKETS}


def is_plain(statement: Clause) -> bool:
    return not any(
        clause.name in _LONG_WAY_CLAUSES
        or clause.values.keys() & _LONG_WAY_ATTRIBUTES
        or clause.get("itemsets", "FREQUENT") != "FREQUENT"
        or (clause.name == "WEIGHT" and clause.values != {"Type": "FREQUENCY"})
        for clause in statement.walk()
    )


def rank_plain(statement: Clause, context: Context, schemas: Sequence[Clause]) -> RankedItems:
    support = statement.one("MEASURES").one("SUPPORT")
    build = partial(_groups, statement.one("GROUPING"), schemas)
    source = statement.one("SOURCE")
    with context.select(source, build) as (groups, channels):
        postings = read_groups(context.runner, groups, context.estimated_rows(groups.memberships.query))
    withholds = withholding(channels, statement)
    encoding, ranked = encode(
        context.runner,
        postings,
        partial(min_count, support),
        context.limit,
        lambda item: withholds(channels[item.channel].name, item.value),
    )
    key = {"group_key": statement.one("GROUPING").get("common-value")}
    note_gaps(context, statement, key, dict(zip(groups.gaps, encoding.gaps, strict=True)))
    note_withheld(context, ((channels[item.channel].name, item.count) for item in encoding.withheld))
    totals = Totals([Partition(None, encoding.groups, encoding.groups)])

    def why_empty() -> str:
        with context.select(source, build) as (groups, _):
            commonest = context.runner.fetch(steps.commonest_items(groups, COMMONEST_ITEMS))
        shown = [(value, 0, count) for n, value, count in commonest if not withholds(channels[n].name, value)]
        return empty_result_warning(totals, shown[:1], has_withheld=len(shown) < len(commonest))

    in_order = sorted(ranked, key=lambda item: (item.channel, str(item.value)))
    numbers = {item: number for number, item in enumerate(in_order)}
    names = names_of(channels)
    prefixes = [f"{channel.name}=" if len(names) > 1 else "" for channel in channels]
    members = [Member(f"{prefixes[item.channel]}{item.value}", channels[item.channel].schemas) for item in in_order]
    ranks = [numbers[item] for item in ranked]
    return RankedItems(totals, [encoding.min_count], encoding, members, ranks, channels, names, why_empty)


def groups_holding(
    statement: Clause, context: Context, schemas: Sequence[Clause], sides: Sequence[Sequence[str]]
) -> Step:
    """List the groups that have all the items of `sides`, each under its own schema."""
    grouping = statement.one("GROUPING")

    def build(selection: Selection) -> Step:
        groups, channels = _groups(grouping, schemas, selection, named=True)
        several = len(names_of(channels)) > 1
        wanted = [
            (number, label.removeprefix(f"{channel.name}=") if several else label)
            for side, labels in enumerate(sides)
            for label in labels
            for number, channel in enumerate(channels)
            if channel.schemas[side] and (not several or label.startswith(f"{channel.name}="))
        ]
        by_position = not grouping.get("common-value") and not selection.unit_name()
        return steps.groups_holding(groups, wanted, by_position=by_position)

    with context.select(statement.one("SOURCE"), build) as step:
        return steps.listed_groups(context.runner.run(step))


def _groups(
    grouping: Clause, schemas: Sequence[Clause], selection: Selection, *, named: bool = False
) -> tuple[steps.Groups, list[Channel]]:
    """Compile the queries for groups and their items. `named` asks for keys by which users know the groups."""
    selection.descend(grouping["select"])
    channels = channels_of(selection, schemas)
    key = {"group_key": grouping.get("common-value") or (selection.unit_name() if named else None)}
    memberships = lines(selection, key, channels, {})
    gaps = {} if named else gaps_of(selection, key, paths_of(channels))
    return steps.Groups(unit_keys(selection, key, gaps), memberships, len(channels), list(gaps)), channels
