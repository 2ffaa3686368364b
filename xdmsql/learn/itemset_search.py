"""The search for frequent itemsets: encode the groups, choose a plan from the data, and run it."""

from collections.abc import Callable
from dataclasses import dataclass

from xdmsql.compile import itemsets as steps
from xdmsql.compile.itemsets import Bounds, Groups, Item
from xdmsql.errors import LimitError
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation

DEFAULT_LIMIT = 5_000_000  # itemsets or rules in one search; the two below grow with it
_MAX_FREQUENT_ITEMS = 200_000
_MAX_BITMAP_BYTES = 8 * 2**30

# Below these, opening a second connection and sharing tables with it costs more than it gains.
SPLIT_ROWS = 30_000
SPLIT_MICROSECONDS = 20_000

ADVICE = "Raise the support, cap the size (CARD, --max-size or --max-body), or raise the limit with --limit."


@dataclass(frozen=True)
class Encoding:
    """All that is read of the source."""

    groups: int
    min_count: int
    ranked: list[Item]  # from rarest to commonest
    baskets: Relation | None  # None where no item is frequent


@dataclass(frozen=True)
class Found:
    rows: Relation
    itemsets: int
    certain_rules: int  # with one item as head and a confidence of 1


@dataclass(frozen=True)
class Costs:
    """Microseconds to find the frequent pairs, by the measured cost of each row."""

    dense: float
    sparse: float


def choose_dense(costs: Costs) -> bool:
    return costs.dense <= costs.sparse


def encode(
    runner: Runner, groups: Groups, min_count_of: Callable[[int], int], estimated_rows: int, limit: int
) -> Encoding:
    split = estimated_rows >= SPLIT_ROWS
    counts, ((total,),) = runner.run_and_fetch(steps.item_counts(groups), steps.group_count(groups), split=split)
    min_count, most = min_count_of(total), _scaled(_MAX_FREQUENT_ITEMS, limit)
    frequent = runner.fetch(steps.frequent_items(counts, min_count, most + 1)) if total else []
    if len(frequent) > most:
        raise LimitError(f"More than {most:,} items reach a count of {min_count:,}. {ADVICE}")
    ranked = [Item(channel, value) for channel, value, _ in frequent]
    baskets = runner.run(steps.baskets(groups, ranked), split=split, share=True) if ranked else None
    return Encoding(total, min_count, ranked, baskets)


def search(runner: Runner, encoding: Encoding, max_size: int | None, limit: int) -> Found:
    baskets = encoding.baskets or runner.run(steps.no_baskets())
    ((width, memberships, pairs),) = runner.fetch(steps.basket_statistics(baskets))
    costs = Costs(
        dense=0.5 * memberships + len(encoding.ranked) ** 2 / 2 * (0.25 + width / 11_000),
        sparse=0.45 * memberships + 0.11 * pairs,
    )
    bounds = Bounds(encoding.min_count, max_size, limit, _scaled(_MAX_BITMAP_BYTES, limit))
    # Long baskets mean a deep search, however quickly the pairs are found.
    split = costs.sparse >= SPLIT_MICROSECONDS
    if choose_dense(costs):
        bitmaps = runner.run(steps.item_bitmaps(baskets, width), split=memberships >= SPLIT_ROWS, share=split)
        step = steps.search_dense(bitmaps, bounds)
    else:
        step = steps.search_sparse(baskets, bounds)
    too_many = LimitError(
        f"The search for itemsets with a count of {encoding.min_count:,} or more would pass its limit of "
        f"{limit:,} itemsets or {bounds.max_bitmap_bytes / 2**30:.0f} GB of bitmaps. {ADVICE}"
    )
    rows = runner.run(step.refusing_with(too_many), split=split)
    found = Found(rows, *runner.fetch(steps.found_totals(rows))[0])
    if found.itemsets > limit:
        raise too_many
    return found


def _scaled(default: int, limit: int) -> int:
    return default * max(limit, DEFAULT_LIMIT) // DEFAULT_LIMIT
