"""Eclat: the search for frequent itemsets, by intersecting the bitmaps of the groups that have each item.

This file chooses the dense or the sparse plan and keeps the search within its limits. `basket_encoding` prepares its
input, and `compile.association.eclat_walk` has the SQL of the walk.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import comb

from xdmsql.compile.association import dense_plan as plans
from xdmsql.compile.association import eclat_walk as steps
from xdmsql.compile.association import groups as grouping_steps
from xdmsql.compile.association import sparse_plan as sparse
from xdmsql.compile.association.eclat_walk import Bounds, Plan, Walk
from xdmsql.compile.association.grouping import weight_planes
from xdmsql.compile.association.grouping.weight_planes import Scale
from xdmsql.compile.association.groups import Item
from xdmsql.compile.placement import on_shards
from xdmsql.errors import LimitError
from xdmsql.mining.basket_encoding import Encoding, Postings, encode_postings
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation, Sql

DEFAULT_LIMIT = 5_000_000  # itemsets or rules in one search; the two below grow with it
_MAX_FREQUENT_ITEMS = 200_000
_MAX_BITMAP_BYTES = 8 * 2**30
_PAIR_BYTES = 4  # the sparse plan holds, for each item, what follows it in each basket
_LONGEST_BOUNDED = 64  # sets longer than this add nothing to a bound that matters

ADVICE = "Raise the support, cap the size (CARD, --max-size or --max-body), or raise the limit with --limit."


@dataclass(frozen=True)
class FrequentItemsets:
    """The search's rows. Each stands for its items with any subset of its perfect extensions."""

    rows: Relation
    folded: Mapping[int, int]  # how many rows have each number of perfect extensions

    @property
    def itemsets(self) -> int:
        return sum(rows << size for size, rows in self.folded.items())

    def certain_rules(self, max_head: int | None) -> int:
        """Count the rules with only perfect extensions as their head, whose confidence is 1."""
        return sum(
            rows * comb(size, head) << size - head
            for size, rows in self.folded.items()
            for head in range(1, min(size, max_head or size) + 1)
        )


def scale_of(runner: Runner, positions: Sql) -> Scale:
    extent = weight_planes.Extent(*runner.fetch(weight_planes.extent(positions).kept())[0])
    return Scale(runner.run(weight_planes.masks(positions, extent).kept()), extent)


def encode(
    runner: Runner,
    postings: Postings,
    min_count_of: Callable[[int], int],
    limit: int,
    withholds: Callable[[Item], bool] = lambda _: False,
) -> tuple[Encoding, list[Item]]:
    """Encode the groups for the search, and list the frequent items from rarest to commonest."""
    most = max_frequent_items(limit)
    encoding, ranked = encode_postings(runner, postings, min_count_of, most, withholds)
    if len(ranked) > most:
        raise LimitError(f"More than {most:,} items reach a count of {encoding.min_count:,}. {ADVICE}")
    return encoding, ranked


def search(
    runner: Runner, encoding: Encoding, max_size: int | None, limit: int, walk: Walk = steps.frequent_walk
) -> FrequentItemsets:
    """Find the itemsets that reach the encoding's counts, or refuse as soon as they would pass the limit."""
    most_bytes = max_bitmap_bytes(limit)
    bounds = encoding.bounds(max_size, limit, most_bytes)
    is_count = not (encoding.min_counts or encoding.weight_bits or encoding.scale)
    wanted = f"itemsets with a count of {encoding.min_count:,} or more" if is_count else "itemsets"
    too_many = LimitError(
        f"The search for {wanted} would pass its limit of {limit:,} itemsets or {most_bytes / 2**30:.0f} GB of work "
        f"tables. {ADVICE}"
    )
    lists_all = walk is steps.frequent_walk and is_count and not (encoding.exclusions or encoding.partition_ends)
    plan = _chosen_plan(runner, encoding, bounds, lists_all)
    if plan is None:
        raise too_many
    step = on_shards(walk(plan, bounds)).with_work(encoding.memberships)
    rows = runner.run(step.refusing_with(too_many).kept())
    found = FrequentItemsets(rows, dict(runner.fetch(steps.folded_sizes(rows))))
    if found.itemsets > limit:
        raise too_many
    return found


def fewest_itemsets(items: int, groups: int, memberships: int, min_count: int, max_size: int | None) -> int:
    """Give a lower bound on the number of frequent itemsets, however the memberships are spread.

    Groups of equal size hold the fewest sets of k items. The sets that are not frequent can take up only
    `min_count - 1` of those each, and a frequent one at most one a group.
    """
    if groups < min_count:
        return 0
    size, rare = memberships // groups, min_count - 1
    lengths = range(1, min(size, max_size or size, _LONGEST_BOUNDED) + 1)
    return sum(max(0, groups * comb(size, k) - rare * comb(items, k)) // (groups - rare) for k in lengths)


def _chosen_plan(runner: Runner, encoding: Encoding, bounds: Bounds, lists_all: bool) -> Plan | None:
    """Make the plan that fits the encoding, or None where the search is sure to pass its bounds."""
    items = len(encoding.counts)

    def explodes(groups: int, memberships: int) -> bool:
        fewest = fewest_itemsets(items, groups, memberships, bounds.min_count, bounds.max_size)
        return lists_all and fewest > bounds.max_itemsets

    if bitmaps := encoding.bitmaps:
        # The encoding counts an item each time that it repeats in a group, so it can only raise the suspicion.
        suspect = explodes(encoding.groups, encoding.memberships)
        if suspect and explodes(encoding.groups, runner.fetch(plans.bits_set(bitmaps))[0][0]):
            return None
        width = encoding.scale.extent.width if encoding.scale else encoding.groups
        folds = not encoding.scale and plans.repays_folding(encoding.counts, width, bounds.min_count)
        return plans.dense_plan(bitmaps, items, width, encoding.scale, bounds, folds=folds)
    baskets = encoding.baskets or runner.run(grouping_steps.no_baskets())
    ((memberships, pairs, longest),) = runner.fetch(grouping_steps.basket_statistics(baskets))
    if explodes(baskets.rows, memberships) or explodes(1, longest) or pairs * _PAIR_BYTES > bounds.max_bitmap_bytes:
        return None
    if sparse.may_overflow(encoding.counts, longest):
        members = max((most for (most,) in runner.fetch(sparse.most_members(baskets))), default=0)
        if members > sparse.MOST_MEMBERS:
            raise LimitError(
                f"The groups of one item have {members:,} occurrences of it and of commoner items, and the limit is "
                f"{sparse.MOST_MEMBERS:,}. Raise the support, leave out the commonest items, or mine fewer groups."
            )
    return sparse.sparse_plan(baskets, encoding.counts, pairs, runner.parts_for(encoding.memberships), bounds)


def max_frequent_items(limit: int) -> int:
    return _scaled(_MAX_FREQUENT_ITEMS, limit)


def max_bitmap_bytes(limit: int) -> int:
    return _scaled(_MAX_BITMAP_BYTES, limit)


def _scaled(default: int, limit: int) -> int:
    return default * max(limit, DEFAULT_LIMIT) // DEFAULT_LIMIT
