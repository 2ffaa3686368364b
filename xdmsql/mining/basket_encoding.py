"""From a source's groups to what the search for itemsets starts from: a bitmap for each item, or sorted baskets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from xdmsql.compile.association import groups as grouping_steps
from xdmsql.compile.association import postings as steps
from xdmsql.compile.association.dense_plan import MOST_BITS
from xdmsql.compile.association.eclat_walk import Bounds
from xdmsql.compile.association.grouping.weight_planes import Scale
from xdmsql.compile.association.groups import Groups, Item
from xdmsql.compile.association.item_bitmaps import item_bitmaps, posting_bitmaps
from xdmsql.compile.placement import on_shards
from xdmsql.compile.selection import Values
from xdmsql.mining.source_scan import SourceScan
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation, Sql, Step, united

_SPREAD_OF_KEYS = 2  # the most positions a group, where integer keys serve as positions
_TOP_BAND = 64  # the items in more than one group in this many are always encoded together
_SPARE_ITEMS = 3  # for each frequent one, the most that are encoded only to fill the last band

# The measured costs of the search's two plans, in microseconds.
_DENSE_US_PER_MEMBERSHIP = 0.3
_DENSE_BITS_BUILT_PER_US = 1000
_DENSE_US_PER_INTERSECTION = 0.3
_DENSE_BITS_INTERSECTED_PER_US = 11_000
_SPARSE_US_PER_MEMBERSHIP = 1.15
_SPARSE_US_PER_PAIR = 0.3
# The intersections that the dense plan makes with bundles: for each item, and for each partner that may be frequent.
_INTERSECTIONS_PER_ITEM, _INTERSECTIONS_PER_PARTNER = 10, 4
_FEWEST_COMPANIONS = 4  # that an item is taken to have in a group


@dataclass(frozen=True)
class Encoding:
    """The groups as the search takes them: it has baskets or bitmaps, unless no item is frequent."""

    groups: int
    min_count: int
    counts: Sequence[int]  # of each item's groups, by rank. Upper bounds, since an item may repeat in a group.
    baskets: Relation | None = None
    bitmaps: Sql | None = None
    min_counts: Sequence[int] = ()  # these four are as in `Bounds`
    weight_bits: int = 0
    exclusions: Sequence[tuple[int, int]] = ()
    partition_ends: Sequence[int] = ()
    scale: Scale | None = None  # for bitmaps of groups that have weights
    mixed: bool = False  # items of one basket may differ in their `min_counts`
    gaps: Sequence[int] = ()  # the units with each of the source's
    withheld: Sequence[Item] = ()  # frequent items that take no part

    @property
    def memberships(self) -> int:
        return sum(self.counts)

    def bounds(self, max_size: int | None, max_itemsets: int, max_bytes: int) -> Bounds:
        shared = self.min_counts, self.weight_bits, self.exclusions, self.partition_ends
        return Bounds(self.min_count, max_size, max_itemsets, max_bytes, *shared)


@dataclass(frozen=True)
class Postings:
    """For each item of a source, the keys of the groups that have it."""

    source: Groups
    rows: Relation
    groups: int
    keys: range | Relation | None  # those that are positions already, or their positions, if they are known
    size: int  # about how many lines they hold
    gaps: Sequence[int] = ()  # the units with each of the source's, unless `keys` is a table that counts them


def read_groups(runner: Runner, source: Groups, estimated_rows: int) -> Postings:
    """Read the source into postings. No later step of the search reads it."""
    are_integers = "group_key" in source.keys.integers
    scan = SourceScan(runner, source.memberships, estimated_rows, may_sort_keys=are_integers)
    reads = list(map(on_shards, scan.postings("value", ["group_key"], source.channels)))
    if not are_integers:
        numbered, *tables = runner.run_all([scan.of_keys(steps.numbered_keys(source.keys, source.gaps)), *reads])
        return Postings(source, united(tables), 0, numbered, estimated_rows)
    counting = scan.of_keys(steps.key_range(source.keys, source.gaps, by_sorting=scan.sorts_keys))
    ((groups, least, greatest, *gaps),), tables = runner.fetch_and_run(counting, reads)
    rows = united(tables)
    are_close = groups and greatest - least < _SPREAD_OF_KEYS * groups
    return Postings(source, rows, groups, range(least, greatest + 1) if are_close else None, estimated_rows, gaps)


def encode_postings(
    runner: Runner,
    postings: Postings,
    min_count_of: Callable[[int], int],
    most_items: int,
    withholds: Callable[[Item], bool],
) -> tuple[Encoding, list[Item]]:
    """Encode the frequent items, and list them from the rarest. More than `most_items` are only listed."""
    keys, gaps = postings.keys, postings.gaps
    groups, width = postings.groups, len(keys) if isinstance(keys, range) else postings.groups
    if isinstance(keys, Relation):
        ((groups, width, *gaps),) = runner.fetch(steps.key_count(keys, postings.source.gaps))
    min_count = min_count_of(groups)
    floors = _band_floors(groups, min_count) if postings.rows.kept else [min_count]
    listing = grouping_steps.frequent_items(postings.source, postings.rows, floors[-1], most_items + 1)
    known = [Item(channel, value, tuple(spelt), count) for channel, value, spelt, count in runner.fetch(listing)]
    is_cut_short = len(known) > most_items and known[-1].count >= min_count
    withheld = set() if is_cut_short else set(filter(withholds, known))
    known = [item for item in known if item not in withheld]
    ranked = [item for item in reversed(known) if item.count >= min_count and groups]
    frequent = [item for item in withheld if item.count >= min_count]
    encoding = Encoding(groups, min_count, [item.count for item in ranked], gaps=gaps, withheld=frequent)
    if not 0 < len(ranked) <= most_items:
        return encoding, ranked
    if keys is None:
        lines = replace(postings.source.keys, query=steps.unpacked(steps.every(postings.rows), [], ["group_key"]))
        keys = runner.run(steps.numbered_keys(lines))
        ((_, width),) = runner.fetch(steps.key_count(keys))

    numbered = partial(grouping_steps.numbered_postings, postings.source, postings.rows)
    if not prefers_bitmaps(encoding, width):
        step = on_shards(grouping_steps.baskets(steps.positions(numbered(ranked, 1), keys, postings.source.keys)))
        return replace(encoding, baskets=runner.run(step.with_work(postings.size).kept())), ranked
    if len(known) - len(ranked) > _SPARE_ITEMS * len(ranked) + _TOP_BAND:
        floors[-1] = min_count
    ends = sorted({0, *(sum(item.count >= floor for item in known) for floor in floors)})
    chosen = (numbered(known[start:end], start + 1) for start, end in pairwise(ends))
    bands = [runner.run(_bitmaps(one, keys, postings.source.keys, width).with_work(postings.size)) for one in chosen]
    return replace(encoding, bitmaps=steps.rarest_first(bands, len(ranked))), ranked


def prefers_bitmaps(encoding: Encoding, width: int, mean_weight: float = 1) -> bool:
    """Tell whether the dense plan would be faster than the sparse one, with bitmaps of this width."""
    items, memberships = len(encoding.counts), encoding.memberships
    # Groups of equal size would have the fewest pairs. Real ones have more, most of all where they are small.
    partners = max(memberships / max(encoding.groups, 1) - 1, _FEWEST_COMPANIONS) / 2
    needs = zip(encoding.counts, encoding.min_counts or [encoding.min_count] * items, strict=True)
    frequent_partners = partners * max(mean_weight, 1) * sum(count / least for count, least in needs)
    by_bundles = _INTERSECTIONS_PER_ITEM * items + _INTERSECTIONS_PER_PARTNER * frequent_partners
    by_pairs = sum((end - start) ** 2 / 2 for start, end in pairwise([0, *(encoding.partition_ends or [items])]))
    intersection = (_DENSE_US_PER_INTERSECTION + width / _DENSE_BITS_INTERSECTED_PER_US) * (1 + encoding.weight_bits)
    building = _DENSE_US_PER_MEMBERSHIP * memberships + items * width / _DENSE_BITS_BUILT_PER_US
    dense = building + min(by_bundles, by_pairs) * intersection
    sparse = (_SPARSE_US_PER_MEMBERSHIP + _SPARSE_US_PER_PAIR * partners) * memberships
    return items * width <= MOST_BITS and dense <= sparse


def _bitmaps(postings: Sql, keys: range | Relation, source: Values, width: int) -> Step:
    if isinstance(keys, range):
        return on_shards(posting_bitmaps(postings, keys)).kept()
    return on_shards(item_bitmaps(steps.positions(postings, keys, source), width)).kept()


def _band_floors(groups: int, min_count: int) -> list[int]:
    """Bitmaps that are kept are made in bands of counts, so that a run with a lower support only adds some bands."""
    lowest = min_count.bit_length() - 1
    return [2**power for power in range(max(lowest, (groups // _TOP_BAND).bit_length() - 1), lowest - 1, -1)]
