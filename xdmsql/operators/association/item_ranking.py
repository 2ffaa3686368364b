"""Which items of the baskets take part in the search, in which roles, and with what support."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from xdmsql.compile.association.basket_tables import Baskets, Channel, Lines, Totals
from xdmsql.compile.association.grouping import ranked_baskets as steps
from xdmsql.compile.association.grouping.set_counts import group_marks, group_positions
from xdmsql.compile.association.item_bitmaps import item_bitmaps
from xdmsql.compile.association.itemset_results import Member
from xdmsql.errors import InputError, LimitError, counted, listed
from xdmsql.language.statement import Clause
from xdmsql.mining import basket_encoding as encodings
from xdmsql.mining import eclat
from xdmsql.mining.basket_encoding import Encoding
from xdmsql.mining.eclat import ADVICE, max_frequent_items
from xdmsql.operators.association.basket_reading import items_named, min_weights
from xdmsql.operators.association.grammar import has_own_support
from xdmsql.operators.association.omissions import note_withheld, withholding
from xdmsql.operators.protocol import Context
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Sql

COMMONEST_ITEMS = 100  # among which the warning of an empty result looks for one that it may show


@dataclass(frozen=True)
class RankedItems:
    totals: Totals
    least: Sequence[int]  # what SUPPORT comes to in each partition
    encoding: Encoding
    members: Sequence[Member]  # those of the first schema only, then those that schemas share, then the rest
    numbers: Sequence[int]  # the member of each rank
    channels: Sequence[Channel]
    element_names: Sequence[str]
    why_empty: Callable[[], str]
    related: Sequence[tuple[int, int]] = ()  # the ranks of an item and of an ancestor
    implied: Sequence[tuple[int, int]] = ()  # those of them where the item never comes without the ancestor

    @property
    def labelled(self) -> bool:
        return isinstance(self.totals, Baskets) and self.totals.labelled


class _CountedItem(NamedTuple):
    part: int
    item: int
    groups: int
    heaviest: int
    channel: int
    text: str
    label: str
    level: int
    ancestors: list[int]
    name: str
    value: str
    weight: int


def rank_baskets(statement: Clause, context: Context, schemas: Sequence[Clause], baskets: Baskets) -> RankedItems:
    """Rank and encode the frequent items. With CLUSTER no baskets are encoded, as the search goes by clusters."""
    runner, by_clusters = context.runner, bool(statement.find("CLUSTER"))
    required, barred = _required_and_barred(context, schemas, baskets)
    lines, weighed = _counted_lines(runner, baskets, [] if by_clusters else sorted(required))
    supports, most = _level_supports(statement, baskets), max_frequent_items(context.limit)
    counts = [_CountedItem(*row) for row in runner.fetch(steps.frequent_items(baskets, weighed, supports[0], most + 1))]
    if len(counts) > most:
        raise LimitError(f"More than {most:,} items reach the support. {ADVICE}")
    withholds = withholding(baskets.channels, statement)
    withheld = [one for one in counts if one.item not in required and withholds(one.name, one.value)]
    note_withheld(context, ((one.name, one.weight) for one in withheld))
    private = {one.item for one in withheld}
    counts = [one for one in counts if one.item not in private]
    taxonomy = statement.find("TAXONOMY")
    by_level = bool(taxonomy and taxonomy.get("cross-level") == "NO")
    levels = 1 + max((one.level for one in counts), default=0)

    def member(one: _CountedItem) -> Member:
        takers = enumerate(baskets.channels[one.channel].schemas)
        roles = (takes and (one.item, n) not in barred and required.get(one.item, n) == n for n, takes in takers)
        least = supports[min(one.level, len(supports) - 1)][one.part]
        realm = one.part * levels + (one.level if by_level else 0)
        return Member(one.text, tuple(roles), one.item, one.part, realm, least, one.label, one.item in required)

    # Without all the required items, a partition has no itemsets.
    present = {(one.part, one.item) for one in counts}
    whole = (one for one in counts if all((one.part, item) in present for item in required))
    pairs = [(candidate, one) for one in whole if any((candidate := member(one)).roles)]
    # An itemset needs the lowest support among its items, so the item with that one comes first.
    pairs.sort(key=lambda pair: (pair[0].realm, pair[0].least, pair[1].groups, pair[1].item))
    ranked = [one for one, _ in pairs]
    members = sorted(ranked, key=lambda one: (not one.roles[0], one.roles[-1], one.part, one.item))
    numbers = {one: number for number, one in enumerate(members)}
    # Under CLUSTER a body is found alone, and its rule may have the lower support of the head.
    least = [supports[0][one.part] if by_clusters and not by_level else one.least for one in ranked]
    related, implied = _ancestry(pairs)
    heaviest = max((one.heaviest for _, one in pairs), default=1)
    ends = list({one.realm: rank for rank, one in enumerate(ranked, 1)}.values())
    encoding = Encoding(
        sum(one.groups for one in baskets.partitions),
        min(least, default=1),
        [one.groups for _, one in pairs],
        min_counts=least if len(set(least)) > 1 else (),
        weight_bits=heaviest.bit_length() if heaviest > 1 else 0,
        partition_ends=ends if len(ends) > 1 else (),
        mixed=any(a.realm == b.realm and a.least != b.least for a, b in pairwise(ranked)),
    )
    if not by_clusters:
        encoding = _encoded(runner, baskets, lines, ranked, encoding)

    def why_empty() -> str:
        if required and baskets.items.rows:
            return "Warning: the result is empty, because too few groups have all the required items."
        allowed = {
            item
            for (item, _), channel in barred.items()
            for side, takes in enumerate(baskets.channels[channel].schemas)
            if takes and (item, side) not in barred
        }
        nowhere = {item for item, _ in barred} - allowed
        commonest = runner.fetch(steps.commonest_items(baskets, nowhere, COMMONEST_ITEMS))
        shown = [row[2:] for row in commonest if not withholds(*row[:2])]
        return empty_result_warning(
            baskets, shown[:1], has_barred=bool(nowhere), has_withheld=len(shown) < len(commonest)
        )

    in_ranks = [numbers[one] for one in ranked]
    names = baskets.element_names
    return RankedItems(
        baskets, supports[0], encoding, members, in_ranks, baskets.channels, names, why_empty, related, implied
    )


def support_note(ranked: RankedItems) -> str:
    totals, least = ranked.totals, ranked.least or [1]
    groups = counted(sum(one.groups for one in totals.partitions), "group")
    if totals.partitioned:
        groups += f" in {counted(len(totals.partitions), 'partition')}"
    if totals.weighted:
        groups += f", which weigh {totals.written(sum(one.weight for one in totals.partitions))}"
    amounts = " to ".join(dict.fromkeys(map(totals.written, (min(least), max(least)))))
    return f"Counted {groups}; the support comes to a {totals.noun} of {amounts}."


def empty_result_warning(
    totals: Totals, commonest: Sequence[tuple[str, int, int]], *, has_barred: bool = False, has_withheld: bool = False
) -> str:
    """Say why nothing is frequent. `commonest` has the text, part and weight of any best item."""
    if not any(one.groups for one in totals.partitions):
        return "Warning: the result is empty, because GROUPING selects no groups."
    if not any(one.weight for one in totals.partitions):
        return "Warning: the result is empty, because every group weighs 0."
    if not commonest and has_withheld:
        return "Warning: the result is empty. The commonest items are secrets or contact details, which take no part."
    if not commonest:
        allowed = " and BAR allows" if has_barred else ""
        return f"Warning: the result is empty, because no group has an item that RULE-ELEMENT selects{allowed}."
    ((text, part, weight),) = commonest
    partition = totals.partitions[part]
    where = f" in {partition.value}" if totals.partitioned else ""
    return (
        f"Warning: the result is empty. The highest support is {weight / partition.weight:.4g} "
        f"(a {totals.noun} of {totals.written(weight)}), of {text}{where}."
    )


def _counted_lines(runner: Runner, baskets: Baskets, required: Sequence[int]) -> tuple[Lines, Sql]:
    """Keep the lines of groups that can count for an itemset with the required items, and weigh each item."""
    lines = baskets.lines
    if not (baskets.weighted or baskets.filtered or required):
        return lines, steps.counted_postings(lines)
    if baskets.weighted:
        lines = replace(lines, groups=steps.weighty_groups(baskets))
    if required:
        lines = replace(lines, groups=runner.run(steps.groups_with(lines, required).kept()))
    return lines, runner.run(steps.weighed_items(lines).kept())


def _encoded(runner: Runner, baskets: Baskets, lines: Lines, ranked: Sequence[Member], empty: Encoding) -> Encoding:
    width = baskets.groups.rows
    mean_weight = sum(one.weight for one in baskets.partitions) / max(width, 1)
    if not ranked or not encodings.prefers_bitmaps(empty, width, mean_weight):
        return replace(empty, baskets=runner.run(steps.ranked_baskets(lines, ranked).kept()))
    bitmaps = runner.run(item_bitmaps(group_marks(lines, ranked, first=1), width).kept())
    scale = eclat.scale_of(runner, group_positions(baskets)) if empty.weight_bits else None
    return replace(empty, bitmaps=bitmaps, scale=scale)


def _level_supports(statement: Clause, baskets: Baskets) -> list[list[int]]:
    """Give the least weights by level and partition. A level that states none has that of the one under it."""
    partition, taxonomy = statement.find("PARTITION"), statement.find("TAXONOMY")
    supports = [min_weights(baskets, statement.one("MEASURES").one("SUPPORT"), partition)]
    for level in taxonomy.all("LEVEL") if taxonomy else ():
        own = min_weights(baskets, level, partition) if has_own_support(level) else supports[-1]
        if any(high < low for low, high in zip(supports[-1], own, strict=True)):
            raise InputError(
                "LEVEL has a lower support than the level under it, though categories are commoner than their members. "
                "Raise it, or lower SUPPORT, which is that of the lowest level.",
                level.place,
            )
        supports.append(own)
    return supports


def _required_and_barred(
    context: Context, schemas: Sequence[Clause], baskets: Baskets
) -> tuple[Mapping[int, int], Mapping[tuple[int, int], int]]:
    """Find the schema that requires each required item, and the channel of each item barred from one."""
    barred = {
        (item, side): channel
        for side, schema in enumerate(schemas)
        for clause in schema.all("BAR")
        for item, channel, _ in items_named(context, baskets, clause)
    }
    required: dict[int, int] = {}
    for side, schema in enumerate(schemas):
        for clause in schema.all("REQUIRE") if baskets.items.rows else ():
            subject, named = f'REQUIRE value="{clause["value"]}"', items_named(context, baskets, clause)
            found = {item: text for item, channel, text in named if baskets.channels[channel].schemas[side]}
            if len(found) > 1:
                raise InputError(f"{subject} may be {listed(found.values())}. Write the one you mean.", clause.place)
            if not found:
                raise InputError(f"{subject} is no item of {schema.name}. Check its RULE-ELEMENTs.", clause.place)
            (item,) = found
            if (item, side) in barred or required.setdefault(item, side) != side:
                raise InputError(f"{subject} is also barred, or required on the other side. Remove one.", clause.place)
    return required, barred


def _ancestry(ranked: Sequence[tuple[Member, _CountedItem]]) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    ranks = {(member.realm, member.item): rank for rank, (member, _) in enumerate(ranked, 1)}
    related = [
        (rank, ranks[member.realm, ancestor])
        for rank, (member, one) in enumerate(ranked, 1)
        for ancestor in one.ancestors
        if (member.realm, ancestor) in ranks
    ]
    return related, [(low, high) for low, high in related if ranked[low - 1][1].channel == ranked[high - 1][1].channel]
