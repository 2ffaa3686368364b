"""Counting the bodies and heads that the search for itemsets did not find."""

from xdmsql.compile.association.basket_tables import Baskets
from xdmsql.compile.association.grouping import set_counts as steps
from xdmsql.compile.association.grouping.cluster_pairs import Bitmaps
from xdmsql.compile.association.item_bitmaps import item_bitmaps
from xdmsql.errors import LimitError
from xdmsql.mining import eclat
from xdmsql.mining.eclat import ADVICE, max_bitmap_bytes
from xdmsql.operators.association.item_ranking import RankedItems
from xdmsql.operators.protocol import Context
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation, Sql


def bitmaps_of(context: Context, marks: Sql, positions: Sql, items: int) -> Bitmaps:
    """Make bitmaps that can be weighed, within the limit. `marks` has rows of position and item."""
    runner, most = context.runner, max_bitmap_bytes(context.limit)
    scale = eclat.scale_of(runner, positions)
    if items * scale.extent.bytes > most:
        raise LimitError(f"Counting the rules would pass the limit of {most / 2**30:.0f} GB of work tables. {ADVICE}")
    return Bitmaps(indexed_bitmaps(runner, marks, scale.extent.width), scale)


def indexed_bitmaps(runner: Runner, marks: Sql, width: int) -> Relation:
    rows = runner.run(item_bitmaps(marks, width))
    # Split, they are several tables, and an index needs one.
    rows = rows if rows.name else runner.run(steps.gathered_bitmaps(rows))
    runner.fetch(steps.index_bitmaps(rows))
    return rows


def group_bitmaps(context: Context, baskets: Baskets, ranked: RankedItems) -> Bitmaps:
    marks = steps.group_marks(baskets.lines, ranked.members)
    return bitmaps_of(context, marks, steps.group_positions(baskets), len(ranked.members))


def with_subsets(context: Context, baskets: Baskets, ranked: RankedItems, itemsets: Sql, max_head: int | None) -> Sql:
    """Adds the bodies and heads that are not among the itemsets themselves."""
    runner = context.runner
    too_many = LimitError(f"The bodies and heads of the rules would pass the limit of {context.limit:,}. {ADVICE}")
    known = [runner.run(steps.listed_itemsets(itemsets))]
    while known[-1].rows and (len(known) == 1 or max_head != 1):
        room = context.limit - sum(one.rows for one in known[1:])
        lacking = steps.lacking_subsets(known[-1], known, room, with_singles=max_head == 1)
        known.append(runner.run(lacking.refusing_with(too_many)))
    if not any(one.rows for one in known[1:]):
        return steps.together(known[0])
    bitmaps = group_bitmaps(context, baskets, ranked)
    counting = steps.counted_subsets(known[1:], ranked.members, bitmaps.rows, bitmaps.scale)
    return steps.together(known[0], runner.run(counting.with_work(baskets.lines.size)))
