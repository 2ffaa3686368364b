"""From a statement to its frequent, closed or maximal itemsets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from xdmsql.compile.association import itemset_results as results
from xdmsql.compile.association.eclat_walk import unfolded
from xdmsql.compile.association.grouping.ranked_baskets import without_ancestors
from xdmsql.compile.association.postings import every
from xdmsql.errors import LimitError
from xdmsql.language.statement import Clause
from xdmsql.mining.eclat import Found, search
from xdmsql.operators.association.basket_reading import Details, read_baskets
from xdmsql.operators.association.closed_search import search_closed
from xdmsql.operators.association.item_ranking import Ranked, rank_baskets, summary
from xdmsql.operators.association.plain_baskets import is_plain, rank_plain
from xdmsql.operators.protocol import Context
from xdmsql.steps import Sql

_SPLIT_UNFOLDING = 10_000  # itemsets; below this, writing them out costs more than a second connection gains


@dataclass(frozen=True)
class Frequent:
    found: Found
    itemsets: Sql  # members, labels and count


def rank(statement: Clause, context: Context, schemas: Sequence[Clause], details: Details | None = None) -> Ranked:
    if is_plain(statement):
        ranked = rank_plain(statement, context, schemas)
    else:
        ranked = rank_baskets(statement, context, schemas, read_baskets(statement, context, schemas, details=details))
    context.note_support(summary(ranked), [one.weight for one in ranked.totals.partitions])
    return ranked


def find_frequent(
    context: Context,
    ranked: Ranked,
    max_size: int | None,
    family: str = "FREQUENT",
    check: Callable[[Found], None] = lambda _: None,
) -> Frequent:
    """Closed and maximal sets may be larger than `max_size`. `check` can refuse them before they are written out."""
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
    if found.itemsets >= _SPLIT_UNFOLDING and not found.rows.temporary and context.runner.connections() > 1:
        itemsets = every(context.runner.run(results.written_out(itemsets), split=True))
    return Frequent(found, itemsets)


def with_required(ranked: Ranked, itemsets: Sql) -> Sql:
    return results.such_that(itemsets, results.has_required([one.required for one in ranked.members], ranked.members))


def _closed(context: Context, ranked: Ranked, max_size: int | None, *, maximal: bool) -> Found:
    runner = context.runner
    found = search_closed(
        runner,
        ranked.encoding,
        None if ranked.related else max_size,
        context.limit,
        maximal=maximal,
        by_level=ranked.encoding.mixed,
    )
    if not ranked.related:
        return found
    rows = runner.run(without_ancestors(found.rows, ranked.implied, ranked.related))
    return Found(rows, {0: rows.rows})


def _advice(ranked: Ranked) -> str:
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
