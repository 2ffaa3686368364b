"""The search for frequent itemsets: encode the groups, choose a plan from the data, and run it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from xdmsql.compile import itemsets as steps
from xdmsql.compile.itemsets import Bounds, Groups, Item
from xdmsql.errors import LimitError
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation

DEFAULT_LIMIT = 5_000_000  # itemsets or rules in one search; the two below grow with it
_MAX_FREQUENT_ITEMS = 200_000
_MAX_BITMAP_BYTES = 8 * 2**30

SPLIT_ROWS = 30_000  # below this, a second connection costs more than it gains

ADVICE = "Raise the support, cap the size (CARD, --max-size or --max-body), or raise the limit with --limit."


@dataclass(frozen=True)
class Encoding:
    """All that is read of the source. It has baskets or bitmaps, unless no item is frequent."""

    groups: int
    min_count: int
    ranked: list[Item]  # from rarest to commonest
    memberships: int
    baskets: Relation | None = None
    bitmaps: Relation | None = None


@dataclass(frozen=True)
class Found:
    rows: Relation
    itemsets: int
    certain_rules: int  # with one item as head and a confidence of 1


def prefers_bitmaps(items: int, width: int, memberships: float, pairs: float) -> bool:
    """Compare the microseconds that the two plans take to find the frequent pairs, by their measured costs a row."""
    dense = 0.3 * memberships + items * width / 1200 + items**2 / 2 * (0.3 + width / 20_000)
    return dense <= 0.6 * memberships + 0.13 * pairs


def encode(
    runner: Runner, groups: Groups, min_count_of: Callable[[int], int], estimated_rows: int, limit: int
) -> Encoding:
    split = estimated_rows >= SPLIT_ROWS
    counts, keys = runner.run_and_fetch(steps.item_counts(groups), steps.group_count(groups), split=split)
    ((total, least_key, greatest_key, trim_keys),) = keys
    min_count, most = min_count_of(total), _scaled(_MAX_FREQUENT_ITEMS, limit)
    frequent = runner.fetch(steps.frequent_items(groups, counts, min_count, most + 1)) if total else []
    if len(frequent) > most:
        raise LimitError(f"More than {most:,} items reach a count of {min_count:,}. {ADVICE}")
    ranked = [Item(channel, value, tuple(spellings)) for channel, value, spellings, _ in frequent]
    encoding = Encoding(total, min_count, ranked, sum(count for *_, count in frequent))
    if not ranked:
        return encoding
    memberships = steps.ranked_memberships(groups, ranked)
    width = greatest_key - least_key + 1 if isinstance(least_key, int) else None
    # Groups of equal size have the fewest pairs, so bitmaps that win against those win anyway.
    fewest_pairs = encoding.memberships * (encoding.memberships / total - 1) / 2
    if width and width <= 2 * total and prefers_bitmaps(len(ranked), width, encoding.memberships, fewest_pairs):
        step = steps.item_bitmaps(steps.positions_from_keys(memberships, least_key), width)
        return replace(encoding, bitmaps=runner.run(step, split=split, share=True))
    step = steps.baskets(groups, memberships, trim_keys=trim_keys)
    return replace(encoding, baskets=runner.run(step, split=split, share=True))


def search(runner: Runner, encoding: Encoding, max_size: int | None, limit: int) -> Found:
    bounds = Bounds(encoding.min_count, max_size, limit, _scaled(_MAX_BITMAP_BYTES, limit))
    split = encoding.memberships >= SPLIT_ROWS
    bitmaps = encoding.bitmaps
    if not bitmaps:
        baskets = encoding.baskets or runner.run(steps.no_baskets())
        ((width, memberships, pairs),) = runner.fetch(steps.basket_statistics(baskets))
        if prefers_bitmaps(len(encoding.ranked), width, memberships, pairs):
            # Sorting the baskets pays where there are many more pairs of items than baskets.
            positions = steps.positions_in_baskets(baskets, longest_first=len(encoding.ranked) ** 2 > 4 * width)
            bitmaps = runner.run(steps.item_bitmaps(positions, width), split=split)
    step = steps.search_dense(bitmaps, bounds) if bitmaps else steps.search_sparse(baskets, bounds)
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
