"""From a statement to its frequent, closed or maximal itemsets."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from xdmsql.compile.association import closed_itemsets
from xdmsql.compile.association import itemset_results as results
from xdmsql.compile.association.eclat_walk import unfolded
from xdmsql.compile.association.grouping.ranked_baskets import without_ancestors
from xdmsql.compile.association.postings import every
from xdmsql.errors import LimitError
from xdmsql.language.statement import Clause
from xdmsql.mining.eclat import FrequentItemsets, search
from xdmsql.operators.association.basket_reading import Details, read_baskets
from xdmsql.operators.association.item_ranking import RankedItems, rank_baskets, support_note
from xdmsql.operators.association.plain_baskets import is_plain, rank_plain
from xdmsql.operators.protocol import Context
from xdmsql.steps import Sql

_WORK_TO_UNFOLD = 6  # rows handled for each itemset


def rank_items(
    statement: Clause, context: Context, schemas: Sequence[Clause], details: Details | None = None
) -> RankedItems:
    if is_plain(statement):
        ranked = rank_plain(statement, context, schemas)
    else:
        ranked = rank_baskets(statement, context, schemas, read_baskets(statement, context, schemas, details=details))
    context.note_support(support_note(ranked), [one.weight for one in ranked.totals.partitions])
    return ranked


def find_frequent(
    context: Context,
    ranked: RankedItems,
    max_size: int | None,
    family: str = "FREQUENT",
    check: Callable[[FrequentItemsets], None] = lambda _: None,
) -> tuple[Sql, int]:
    """Select the members, labels and count of the frequent, closed or maximal itemsets, and say how many they are.

    Closed and maximal sets may be larger than `max_size`. `check` can refuse them before they are written out.
    """
    try:
        if family == "FREQUENT":
            encoding = replace(ranked.encoding, exclusions=ranked.related)
            found = search(context.runner, encoding, max_size, context.limit)
        else:
            found = _closed(context, ranked, max_size, maximal=family == "MAXIMAL")
    except LimitError as error:
        error.message += _advice(ranked)
        raise
    check(found)
    if not found.itemsets:
        context.note(ranked.why_empty())
    itemsets = unfolded(found.rows, ranked.numbers, [one.text for one in ranked.members])
    if context.runner.parts_for(work := found.itemsets * _WORK_TO_UNFOLD) > 1:
        itemsets = every(context.runner.run(results.written_out(itemsets).with_work(work)))
    return itemsets, found.itemsets


def with_required(ranked: RankedItems, itemsets: Sql) -> Sql:
    return results.such_that(itemsets, results.has_required([one.required for one in ranked.members], ranked.members))


def _closed(context: Context, ranked: RankedItems, max_size: int | None, *, maximal: bool) -> FrequentItemsets:
    """Find the closed or maximal itemsets. `max_size` only filters: a set is closed or maximal among all."""
    runner, encoding = context.runner, ranked.encoding
    walk = closed_itemsets.maximal_walk if maximal else closed_itemsets.closed_walk
    if ranked.related:  # the sets shrink when they lose their ancestors
        max_size = None
    if maximal and encoding.mixed:
        kept = closed_itemsets.uncontained(search(runner, encoding, None, context.limit, walk).rows, max_size)
    else:
        found = search(runner, encoding, max_size, context.limit, walk)
        kept = closed_itemsets.unextended(found.rows, max_size, maximal=maximal)
    rows = runner.run(kept)
    if ranked.related:
        rows = runner.run(without_ancestors(rows, ranked.implied, ranked.related))
    return FrequentItemsets(rows, {0: rows.rows})


def _advice(ranked: RankedItems) -> str:
    if not ranked.totals.partitioned:
        return ""
    # One that weighs less than its least count has no itemsets, so it is not the cause.
    reaching = (one for one, least in zip(ranked.totals.partitions, ranked.least, strict=True) if one.weight >= least)
    if not (smallest := min(reaching, key=lambda one: one.groups, default=None)):
        return ""
    return (
        f" The smallest partition that is searched, {smallest.value}, has only {smallest.groups:,} of the groups. "
        "Leave small ones out with --min-groups, or give a higher --count beside --support (min-groups and min-count "
        "of PARTITION)."
    )
